"""Gets a kernel's report from the best source that this machine has."""

import inspect
import operator
import os
import re
from numbers import Integral
from types import FunctionType
from typing import Any

import numpy as np
from numba import cuda

from .. import _numba, _probe, _source, backend
from .._fingerprint import fingerprint
from ..hardware.residency import MAX_REGISTERS
from . import shipped
from .build import build
from .reports import CompilerError, Report, Status
from .worker import build_apart

VARIABLE = "GPU_COURSE_REPORTS"
DEFAULT_CAPABILITY = "9.0"  # the GPU of the default recording
_SCALARS: dict[Any, str] = {int: "int64", float: "float64", bool: "boolean"}
_SCALARS |= {
    kind: kind.__name__ for kind in (np.int32, np.int64, np.uint32, np.float32, np.float64)
}

built: dict[str, dict[str, Any]] = {}  # what this process has compiled, as `shipped` stores it


def report(
    kernel: Any, *args: Any, max_registers: int | None = None, capability: str | None = None
) -> Report:
    """The compiler's report on `kernel`, for arguments like `args`, or else for its annotations.

    `max_registers` replaces the kernel's own cap. `capability` is this GPU's, or else "9.0".
    """
    function = _source.python_function(kernel)
    if function is None or not _numba.is_cuda(kernel):
        raise TypeError(f"report needs a function decorated with @cuda.jit, not {kernel!r}.")
    options = _numba.jit_options(kernel)
    if options.get("device"):
        raise TypeError(
            f"{function.__name__} is a device function. Ask about a kernel that calls it."
        )
    if max_registers is not None:
        options["max_registers"] = max_registers
    cap = options.get("max_registers")
    if cap is not None and not (isinstance(cap, Integral) and 1 <= int(cap) <= MAX_REGISTERS):
        raise ValueError(
            f"max_registers is {cap!r}; it must be a whole number from 1 to {MAX_REGISTERS}."
        )
    if capability is not None and not re.fullmatch(r"\d+\.\d", str(capability)):
        raise ValueError(f'capability is {capability!r}; give one such as "7.5" or "9.0".')
    types = argument_types(kernel, args)
    only_shipped = os.environ.get(VARIABLE) == "shipped" or not _probe.has_compiler()
    here = None if only_shipped else _this_capability()
    capability = str(capability or here or DEFAULT_CAPABILITY)
    key = _key(kernel, types, cap, capability)
    status: Status = "shipped" if only_shipped else "live" if capability == here else "offline"
    if only_shipped:
        figures = shipped.load().get(key)
        if figures is None:
            raise CompilerError(
                f"There is no stored report for this {function.__name__}, and "
                + (f"{VARIABLE} is shipped." if _probe.has_compiler() else _NO_COMPILER)
            )
    else:
        make = build if status == "live" else build_apart
        figures = built[key] = make(function, options, types, capability)
    return Report(function.__name__, capability, status=status, **figures)


_NO_COMPILER = (
    "numba-cuda, which holds the compiler, is not installed. It exists for Linux and Windows, and "
    "needs no GPU. Elsewhere, only the chapters' own kernels have reports; `trace` still works."
)


def _this_capability() -> str | None:
    if backend.current().name != "gpu":
        return None
    return "{}.{}".format(*cuda.get_current_device().compute_capability)


def _key(kernel: Any, types: tuple[Any, ...], cap: Any, capability: str) -> str:
    try:
        code = fingerprint([kernel])
    except _source.NoSourceError:
        code = "no source"
    return f"{kernel.py_func.__name__} {code} {capability} cap={cap} {', '.join(map(str, types))}"


def argument_types(kernel: Any, args: tuple[Any, ...]) -> tuple[Any, ...]:
    """From the decorator's signature if it has one, then from `args`, then from annotations."""
    function = kernel.py_func
    declared = [_numba.signature_types(each) for each in _numba.jit_signatures(kernel)]
    if declared and not args:
        return declared[0]
    given = _given_types(function, args)
    fitting = [types for types in declared if [*map(_shape, types)] == [*map(_shape, given)]]
    if declared and not fitting:
        raise TypeError(f"The signature of {function.__name__} does not fit {given}.")
    return max(fitting, key=lambda types: sum(map(operator.eq, types, given)), default=given)


def _shape(type_: Any) -> tuple[Any, Any]:
    """Equal for two types if a launch would accept one as the other."""
    return getattr(type_, "dtype", None), getattr(type_, "ndim", None)


def _given_types(function: FunctionType, args: tuple[Any, ...]) -> tuple[Any, ...]:
    signature = inspect.signature(function)
    if args:
        try:
            signature.bind(*args)
        except TypeError as error:
            raise TypeError(f"The arguments do not fit {function.__name__}: {error}.") from None
        return tuple(map(_numba.type_of, args))
    names = []
    try:
        notes = inspect.get_annotations(function, eval_str=True)
    except (NameError, SyntaxError):
        notes = {}
    for name in signature.parameters:
        note = notes.get(name)
        names.append(_SCALARS.get(note) or getattr(note, "__metadata__", [None])[0])
        if not isinstance(names[-1], str):
            raise TypeError(
                f"The type of `{name}` is not known. Pass example arguments, as in "
                f"report({function.__name__}, x, y), or annotate it as Vector, Matrix, int or so."
            )
    return _numba.named_types(names)
