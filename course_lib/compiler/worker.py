"""Builds a kernel in the compiler's own process."""

from types import FunctionType

from course_lib.backend import compiler_process
from course_lib.support.aliases import JitOptions, NumbaType

from .build import build
from .reports import CompilerError, ReportFields

# Numba numbers a type anew once nothing holds it, and a repeated request would then look different.
_held_types: set[NumbaType] = set()


def build_in_worker(
    function: FunctionType, options: JitOptions, types: tuple[NumbaType, ...], capability: str
) -> ReportFields:
    _held_types.update(types)
    try:
        return compiler_process.ask(build, capability, function, options, types, capability)
    except compiler_process.NoAnswerError as error:
        raise CompilerError(str(error)) from None
