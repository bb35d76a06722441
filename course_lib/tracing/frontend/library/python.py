"""Casts, and Python's built-in functions."""

import ast
import functools

from course_lib.backend import numba_types
from course_lib.support.dtypes import BFLOAT16, kind_of
from course_lib.tracing.diagnostics import not_traceable, would_not_compile
from course_lib.tracing.frontend import indexing
from course_lib.tracing.frontend.operators import arithmetic
from course_lib.tracing.frontend.scope import Expression, Scope, constant, integer, tuple_of
from course_lib.tracing.frontend.types import (
    BOOL,
    FLOAT32,
    FLOAT64,
    INT64,
    NONE,
    RANGE_FIELDS,
    Array,
    Number,
    Static,
    Tuple,
    Type,
    at_run_time,
    is_range,
    layout,
    unify,
)
from course_lib.tracing.runtime.frames import CallFrame
from course_lib.tracing.runtime.machine import make_complex
from course_lib.tracing.runtime.threads import Lanes, PerThread
from course_lib.tracing.runtime.values import Value, range_length

import numpy as np

from .allocation import element_dtype
from .registry import FUNCTIONS, Compute, dtype_of, elementwise, function, with_flops_counted


def cast(scope: Scope, dtype: np.dtype, *values: Expression) -> Expression:
    if len(values) != 1:
        raise would_not_compile(f"`{dtype.name}` converts one number, not {len(values)}.")
    dtype_of(values[0])
    if dtype == FLOAT64 and not scope.stands_for:
        scope.machine.wants_float64 = True
    return values[0].converted(Number(dtype))


def _castable(value: Expression, kinds: str) -> np.dtype:
    if dtype_of(value, kinds) == BFLOAT16:
        raise would_not_compile("`int` and `float` do not take a bfloat16. Use `float32(...)`.")
    return dtype_of(value)


@function(int)
def _int(scope: Scope, node: ast.Call, value: Expression) -> Expression:
    dtype = _castable(value, "biuf")
    if getattr(value.type, "is_enum", False):
        raise would_not_compile("`int` does not take a member of an IntEnum. Use its `.value`.")
    return value.converted(Number(dtype if dtype.kind in "iu" else INT64))


@function(float)
def _float(scope: Scope, node: ast.Call, value: Expression) -> Expression:
    if isinstance(value.type, Static) and value.type.value in ("inf", "-inf", "nan"):
        return constant(Number(FLOAT64), np.float64(value.type.value))
    dtype = _castable(value, "iuf")
    return value.converted(Number(dtype if dtype.kind == "f" else FLOAT64))


@function(bool)
def _bool(scope: Scope, node: ast.Call, value: Expression) -> Expression:
    return cast(scope, BOOL, value)


@function(complex)
def _complex(
    scope: Scope, node: ast.Call, real: Expression, imag: Expression | None = None
) -> Expression:
    if imag is None and dtype_of(real).kind == "c":
        return real
    parts = real, imag or constant(Number(FLOAT32), np.float32(0))
    single = {dtype_of(part, "iuf") for part in parts} == {FLOAT32}
    half, whole = (FLOAT32, "complex64") if single else (FLOAT64, "complex128")
    return elementwise(make_complex, np.dtype(whole), *parts, via=half)


@function(abs)
def _abs(scope: Scope, node: ast.Call, value: Expression) -> Expression:
    dtype = np.dtype(np.int8) if dtype_of(value) == BOOL else dtype_of(value)
    return elementwise(np.abs, FLOAT32 if dtype == BFLOAT16 else dtype.type(0).real.dtype, value)


@function(round)
def _round(
    scope: Scope, node: ast.Call, value: Expression, digits: Expression | None = None
) -> Expression:
    dtype = dtype_of(value, "biuf")
    dtype = dtype if dtype.kind == "f" else np.result_type(dtype, FLOAT32)
    if digits is None:
        return elementwise(np.rint, dtype, value, via=dtype).converted(Number(INT64))
    return elementwise(lambda x, n: np.rint(x * 10**n) / 10**n, dtype, value, digits, via=FLOAT64)


@function(range)
def _range(scope: Scope, node: ast.Call, *given: Expression) -> Expression:
    dtype = numba_types.range_type(*(dtype_of(code, "biuf") for code in given))
    if dtype is None:
        types = ", ".join(str(code.type) for code in given)
        raise would_not_compile(f"`range` takes one to three integers, not ({types}).")
    bounds = [*[integer(0)] * (len(given) == 1), *given, integer(1)][:3]
    return tuple_of([code.converted(Number(dtype)) for code in bounds], RANGE_FIELDS)


def _extreme(pick: Compute, scope: Scope, node: ast.Call, *values: Expression) -> Expression:
    whole = values[0] if len(values) == 1 else tuple_of(list(values))
    if is_range(whole.type):
        raise not_traceable("`min` or `max` of a range")
    if not isinstance(whole.type, Tuple) or not whole.type.items:
        raise would_not_compile("`min` and `max` need two numbers, a tuple or a 1-D array.")
    types = whole.type.items
    mixed = len({*map(layout, types)}) > 1
    for type_ in types:
        dtype_of(constant(type_), "iuf" if mixed else "biuf")
    result = Number(dtype_of(constant(functools.reduce(unify, types)), "biuf"))
    run = whole.converted(Tuple((result,) * len(types))).run
    code = Expression(result, lambda frame, lanes: functools.reduce(pick, run(frame, lanes)))
    return with_flops_counted(scope, node, 0, code, *types)


FUNCTIONS[min] = functools.partial(_extreme, np.fmin)
FUNCTIONS[max] = functools.partial(_extreme, np.fmax)


@function(sum)
def _sum(
    scope: Scope, node: ast.Call, items: Expression, start: Expression | None = None
) -> Expression:
    """Of a tuple, whose items may differ in type."""
    if not isinstance(items.type, Tuple):
        raise would_not_compile(f"`sum` takes a tuple or a 1-D array, not {items.type}.")
    first = start or integer(0)
    type_, adds = first.type, []
    for item in items.type.items:
        type_, add = arithmetic(scope, node, ast.Add(), type_, item)
        adds.append(add)

    def run(frame: CallFrame, lanes: Lanes) -> Value:
        values, total = items.run(frame, lanes), first.run(frame, lanes)
        for add, value in zip(adds, values, strict=True):
            total = add(total, value, lanes)
        return total

    return Expression(type_, run)


@function(np.finfo, np.iinfo)
def _limits_of(scope: Scope, node: ast.Call, of: Expression) -> Expression:
    dtype = element_dtype(of)
    return constant(Static(np.finfo(dtype) if dtype.kind == "f" else np.iinfo(dtype)))


def _through_operators(
    ops: tuple[ast.operator, ...], scope: Scope, node: ast.expr, a: Expression, b: Expression
) -> Expression:
    types, applies = zip(*(arithmetic(scope, node, op, a.type, b.type) for op in ops), strict=True)

    def run(frame: CallFrame, lanes: Lanes) -> Value:
        left, right = a.run(frame, lanes), b.run(frame, lanes)
        results = tuple(apply(left, right, lanes) for apply in applies)
        return results if len(ops) > 1 else results[0]

    return Expression(Tuple(types) if len(ops) > 1 else types[0], run)


FUNCTIONS[pow] = functools.partial(_through_operators, (ast.Pow(),))
FUNCTIONS[divmod] = functools.partial(_through_operators, (ast.FloorDiv(), ast.Mod()))


@function(len)
def _len(scope: Scope, node: ast.Call, value: Expression) -> Expression:
    if isinstance(value.type, Tuple) and is_range(value.type):
        bounds = value.converted(Tuple((Number(INT64),) * 3)).run
        count = Expression(
            Number(INT64), lambda frame, lanes: np.maximum(range_length(*bounds(frame, lanes)), 0)
        )
        return count.converted(at_run_time(value.type.items[0]))
    if isinstance(value.type, Tuple):
        return Expression(
            Number(INT64), lambda frame, lanes: np.int64(len(value.run(frame, lanes)))
        )
    if not isinstance(value.type, Array) or not value.type.ndim:
        raise would_not_compile(f"{value.type} has no length.")
    return Expression(
        Number(INT64), lambda frame, lanes: indexing.length(value.run(frame, lanes), lanes)
    )


@function(print)
def _print(scope: Scope, node: ast.Call, *values: Expression) -> Expression:
    for value in values:
        if not (isinstance(value.type, Static) and isinstance(value.type.value, str)):
            for item in value.type.items if isinstance(value.type, Tuple) else [value.type]:
                dtype_of(constant(item), "biuf")

    def run(frame: CallFrame, lanes: Lanes) -> None:
        results = [(value.type, value.run(frame, lanes)) for value in values]
        if scope.machine.lines_to_print < 0:
            return
        columns = [_texts(*result, lanes) for result in results]
        scope.machine.print(
            " ".join(row) for row in zip(*columns or [[""] * lanes.count], strict=True)
        )

    return Expression(NONE, run)


def _texts(type_: Type, value: PerThread, lanes: Lanes) -> list[str]:
    """Each active thread's text for a value, as a GPU's printf writes it."""
    if isinstance(type_, Static):
        return [type_.value] * lanes.count
    if isinstance(type_, Tuple):
        items = [_texts(*pair, lanes) for pair in zip(type_.items, value, strict=True)]
        return [f"({', '.join(row)}{',' * (len(row) == 1)})" for row in zip(*items, strict=True)]
    assert isinstance(type_, Number)
    return [f"{x:f}" if kind_of(type_.dtype) == "f" else str(x) for x in lanes.pick(value).tolist()]
