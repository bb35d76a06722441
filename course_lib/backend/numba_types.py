"""Asks Numba's type system about values, operators and signatures."""

import contextlib
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from course_lib.support.aliases import Argument, NumbaSignature, NumbaType
from course_lib.support.dtypes import BFLOAT16, HALF_FLOATS

import numpy as np
from numba import cuda, typeof
from numba.core import sigutils, types
from numba.core.errors import NumbaError
from numba.core.typing import Context
from numba.np.numpy_support import from_dtype

from . import gpu_probe


def number_dtype(value: object) -> np.dtype | None:
    """The dtype that `value` names, if it is a number type of Numba's or NumPy's."""
    if isinstance(value, type) and issubclass(value, (np.number, np.bool_, BFLOAT16.type)):
        return np.dtype(value)
    if isinstance(value, np.dtype):
        return value
    # numba-cuda may carry its own copy of Numba's type classes.
    if any(base.__name__ in ("Number", "Boolean") for base in type(value).__mro__):
        name = getattr(value, "name", "").removeprefix("__nv_")  # as it calls bfloat16
        return np.dtype(name) if name in np.sctypeDict else None
    return None


@functools.cache
def _context() -> Context:
    context = Context()
    context.refresh()
    return context


def _resolved(function: Callable[..., object], dtypes: tuple[np.dtype, ...]) -> NumbaSignature:
    try:
        return _context().resolve_function_type(function, tuple(map(from_dtype, dtypes)), {})
    except (NumbaError, NotImplementedError, TypeError):
        return None


@functools.cache
def operator_types(
    operator: Callable[..., object], *dtypes: np.dtype
) -> tuple[np.dtype, ...] | None:
    """The result and operand types that Numba picks for an operator, or None if it refuses."""
    found = _resolved(operator, dtypes)
    return found and tuple(np.dtype(t.name) for t in (found.return_type, *found.args))


def ufunc_fills(ufunc: np.ufunc, *arguments: tuple[np.dtype, int]) -> bool:
    """Whether it takes these inputs and this output, each given as a dtype and a number of axes."""
    if any(dtype in HALF_FLOATS for dtype, _ in arguments):  # Numba's CPU side has neither
        return True
    given = [types.Array(from_dtype(d), n, "A") if n else from_dtype(d) for d, n in arguments]
    try:
        return _context().resolve_function_type(ufunc, given, {}) is not None
    except (NumbaError, NotImplementedError, TypeError):
        return False


@functools.cache
def range_type(*dtypes: np.dtype) -> np.dtype | None:
    """The type that `range` counts in. Numba accepts floats here, and truncates them."""
    found = _resolved(range, dtypes)
    return found and np.dtype(found.args[0].name)


@functools.cache
def unified(first: np.dtype, second: np.dtype) -> np.dtype:
    """The type that Numba gives a variable which may hold either."""
    if np.float16 in (first, second):  # Numba's CPU side has no float16
        return np.promote_types(first, second)
    return np.dtype(_context().unify_types(from_dtype(first), from_dtype(second)).name)


@dataclass(frozen=True)
class DeclaredType:
    """One type in a `jit` signature: a number when `ndim` is None, else an array."""

    dtype: np.dtype | None
    ndim: int | None


def declared_types(signature: NumbaSignature) -> list[DeclaredType]:
    """The return type and then the argument types of a signature, given as text or as an object."""
    arguments, result = sigutils.normalize_signature(signature)
    return [
        DeclaredType(number_dtype(getattr(t, "dtype", t)), getattr(t, "ndim", None))
        for t in (result or types.none, *arguments)
    ]


def signature_types(signature: NumbaSignature) -> tuple[NumbaType, ...]:
    return tuple(sigutils.normalize_signature(signature)[0])


def named_types(names: Sequence[str]) -> tuple[NumbaType, ...]:
    """Numba's types for names such as `float32[::1]`."""
    return signature_types(f"void({', '.join(names)})")


def type_of(value: Argument) -> NumbaType:
    """The type that a launch gives an argument, which may be a simulated device array."""
    if type(value) is tuple:
        return types.containers.BaseTuple.from_types([type_of(item) for item in value])
    array = getattr(value, "_ary", value)
    if isinstance(array, np.ndarray) and array.dtype == BFLOAT16 and gpu_probe.has_compiler():
        return typeof(array.view(np.uint16)).copy(dtype=cuda.types.bfloat16)
    with contextlib.suppress(NumbaError, ValueError):
        if not isinstance(value, list | set | dict):
            return typeof(array)
    raise TypeError(f"A kernel cannot take a {type(value).__name__}. Pass arrays and numbers.")
