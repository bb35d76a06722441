"""The table of callable things, and helpers for writing its entries."""

import ast
from collections.abc import Callable, Hashable

from course_lib.hardware.warps import SHUFFLES
from course_lib.support.dtypes import kind_of
from course_lib.tracing.diagnostics import would_not_compile
from course_lib.tracing.frontend import hints
from course_lib.tracing.frontend.operators import float_work
from course_lib.tracing.frontend.scope import Expression, RuleFunction, Scope
from course_lib.tracing.frontend.types import Number, Type
from course_lib.tracing.runtime.frames import CallFrame
from course_lib.tracing.runtime.threads import Lanes, PerThread
from course_lib.tracing.runtime.values import Value

import numpy as np

Compute = Callable[..., PerThread]  # a NumPy function of per-thread values

# Keyed by the Python object, by the path under `cuda`, or by ("method", name). An entry takes the
# scope, the call's node and the compiled arguments.
FUNCTIONS: dict[Hashable, Callable[..., Expression]] = {}
# Numba refuses keywords for all the others.
TAKES_KEYWORDS: set[Hashable] = {
    *("shared.array", "local.array", "const.array_like", "grid", "gridsize", *SHUFFLES),
    *("syncthreads_count", "syncthreads_and", "syncthreads_or"),
}


def function(*keys: Hashable) -> Callable[[RuleFunction], RuleFunction]:
    def register(entry: RuleFunction) -> RuleFunction:
        FUNCTIONS.update(dict.fromkeys(keys, entry))
        return entry

    return register


def dtype_of(code: Expression, kinds: str = "biufc") -> np.dtype:
    if not isinstance(code.type, Number) or kind_of(code.type.dtype) not in kinds:
        wanted = "a number" if "c" in kinds else "a real number" if "f" in kinds else "an integer"
        hint = hints.for_a_number(code.type)
        raise would_not_compile(f"this function takes {wanted}, not {code.type}.{hint}")
    return code.type.dtype


def elementwise(
    compute: Compute, result: np.dtype, *arguments: Expression, via: np.dtype | None = None
) -> Expression:
    """`compute` on the arguments, which are first converted to the dtype `via` if there is one."""
    runs = [
        code.converted(Number(dtype_of(code) if via is None else via)).run for code in arguments
    ]

    def run(frame: CallFrame, lanes: Lanes) -> Value:
        return np.asarray(compute(*[each(frame, lanes) for each in runs])).astype(result)[()]

    return Expression(Number(result), run)


def with_flops_counted(
    scope: Scope, node: ast.Call, flops: int, code: Expression, *operands: Type
) -> Expression:
    """`code`, with its floating-point operations counted and any widening to float64 noticed."""
    assert isinstance(code.type, Number)
    note = float_work(scope, node, flops, code.type, *operands)

    def run(frame: CallFrame, lanes: Lanes) -> Value:
        note(lanes)
        return code.run(frame, lanes)

    return Expression(code.type, run)
