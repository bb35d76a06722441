"""Compiles and links as a launch would, but asks the linker for its log. It needs no GPU."""

import functools
from collections.abc import Mapping
from types import FunctionType
from typing import Any

from numba import cuda

from .. import _numba
from .reports import CompilerError, figures_in

_COMPILE_OPTIONS = ("fastmath", "debug", "opt", "lineinfo", "launch_bounds")


def build(
    function: FunctionType, options: Mapping[str, Any], types: tuple[Any, ...], capability: str
) -> dict[str, Any]:
    """The fields of a report that come from the compiler."""
    from cuda.bindings import nvjitlink

    major, minor = map(int, capability.split("."))
    target = major, minor, "a" * (major >= 9)  # as numba-cuda chooses
    lto = options.get("lto") is not False and not options.get("debug")
    flags = ["-arch=sm_{}{}{}".format(*target), "-Xptxas=-v", "-verbose", "-no-cache"]
    flags += ["-lto"] * lto
    if cap := options.get("max_registers"):
        flags.append(f"-maxrregcount={cap}")
    chosen = {name: options[name] for name in _COMPILE_OPTIONS if name in options}
    try:
        with _numba.compiling_for((major, minor)):
            code, _ = cuda.compile(
                function,
                types,
                device=False,
                abi="numba",
                cc=target,
                output="ltoir" if lto else "ptx",
                **chosen,
            )
        linker = nvjitlink.create(len(flags), flags)
    except Exception as error:
        raise CompilerError(f"{function.__name__} does not compile: {error}") from None
    log = functools.partial(_log, nvjitlink, linker)
    try:
        data, kind = (code, "LTOIR") if lto else (code.encode(), "PTX")
        nvjitlink.add_data(
            linker, getattr(nvjitlink.InputType, kind), data, len(data), function.__name__
        )
        nvjitlink.complete(linker)
        return {**figures_in(log("info")), "version": "{}.{}".format(*nvjitlink.version())}
    except nvjitlink.nvJitLinkError as error:
        cause = log("error") or error
        raise CompilerError(f"{function.__name__} does not link: {cause}") from None
    finally:
        nvjitlink.destroy(linker)


def _log(nvjitlink: Any, linker: int, kind: str) -> str:
    text = bytearray(getattr(nvjitlink, f"get_{kind}_log_size")(linker))
    if text:
        getattr(nvjitlink, f"get_{kind}_log")(linker, text)
    return text.decode("utf-8", "replace").strip("\0 \n")
