"""Compiles and links as a launch would, but asks the linker for its log. It needs no GPU."""

import functools
from collections.abc import Mapping
from types import FunctionType
from typing import Any

from .. import _numba
from .reports import CompilerError, figures_in


def build(
    function: FunctionType, options: Mapping[str, Any], types: tuple[Any, ...], capability: str
) -> dict[str, Any]:
    """The fields of a report that come from the compiler."""
    from cuda.bindings import nvjitlink

    try:
        with _numba.compiling_for(capability) as target:
            parts = _numba.linker_inputs(function, options, types, target)
        flags = ["-arch=sm_{}{}{}".format(*target), "-Xptxas=-v", "-verbose", "-no-cache"]
        flags += ["-lto"] * any(kind == "ltoir" for kind, _ in parts)
        if cap := options.get("max_registers"):
            flags.append(f"-maxrregcount={cap}")
        linker = nvjitlink.create(len(flags), flags)
    except Exception as error:
        raise CompilerError(f"{function.__name__} does not compile: {error}") from None
    log = functools.partial(_log, nvjitlink, linker)
    try:
        for kind, code in parts:
            nvjitlink.add_data(
                linker, getattr(nvjitlink.InputType, kind.upper()), code, len(code), kind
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
