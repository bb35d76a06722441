"""Casts, and Python's built-in functions."""

import ast
import functools
from typing import Any

import numpy as np

from .. import indexing
from ..diagnostics import not_traceable, would_not_compile
from ..machine import make_complex
from ..operators import arithmetic
from ..scope import Code, Frame, Scope, constant
from ..threads import Lanes
from ..types import BOOL, FLOAT32, FLOAT64, INT64, NONE, Array, Number, Static, Tuple, unify
from .registry import FUNCTIONS, dtype_of, elementwise, function


def cast(scope: Scope, dtype: np.dtype, *values: Code) -> Code:
    if len(values) != 1:
        raise not_traceable(f"`{dtype.name}` with {len(values)} arguments")
    dtype_of(values[0])
    if dtype == FLOAT64:
        scope.machine.wants_float64 = True
    return values[0].converted(Number(dtype))


@function(int)
def _int(scope: Scope, node: ast.Call, value: Code) -> Code:
    dtype = dtype_of(value, "biuf")
    return value.converted(Number(dtype if dtype.kind in "iu" else INT64))


@function(float)
def _float(scope: Scope, node: ast.Call, value: Code) -> Code:
    if isinstance(value.type, Static) and value.type.value in ("inf", "-inf", "nan"):
        return constant(Number(FLOAT64), np.float64(value.type.value))
    dtype = dtype_of(value, "biuf")
    return value.converted(Number(dtype if dtype.kind == "f" else FLOAT64))


@function(bool)
def _bool(scope: Scope, node: ast.Call, value: Code) -> Code:
    return cast(scope, BOOL, value)


@function(complex)
def _complex(scope: Scope, node: ast.Call, real: Code, imag: Code | None = None) -> Code:
    if imag is None and dtype_of(real).kind == "c":
        return real
    parts = real, imag or constant(Number(FLOAT32), np.float32(0))
    single = all(dtype_of(part, "biuf") == FLOAT32 for part in parts)
    half, whole = (FLOAT32, "complex64") if single else (FLOAT64, "complex128")
    return elementwise(make_complex, np.dtype(whole), *parts, via=half)


@function(abs)
def _abs(scope: Scope, node: ast.Call, value: Code) -> Code:
    return elementwise(np.abs, dtype_of(value).type(0).real.dtype, value)


@function(round)
def _round(scope: Scope, node: ast.Call, value: Code, digits: Code | None = None) -> Code:
    dtype = dtype_of(value, "iuf")
    dtype = dtype if dtype.kind == "f" else FLOAT64
    if digits is None:
        return elementwise(np.rint, dtype, value, via=dtype).converted(Number(INT64))
    return elementwise(lambda x, n: np.rint(x * 10**n) / 10**n, dtype, value, digits, via=FLOAT64)


def _extreme(pick: Any, scope: Scope, node: ast.Call, *values: Code) -> Code:
    if len(values) == 1 and isinstance(values[0].type, Tuple):
        whole, types = values[0], values[0].type.items
    elif len(values) > 1:
        types = tuple(Number(dtype_of(value, "biuf")) for value in values)
        whole = Code(Tuple(types), lambda frame, lanes: [v.run(frame, lanes) for v in values])
    else:
        raise not_traceable("`min` or `max` of anything but numbers or a tuple")
    result = functools.reduce(unify, types)
    result = Number(dtype_of(constant(result), "biuf"))
    run = whole.converted(Tuple((result,) * len(types))).run
    return Code(result, lambda frame, lanes: functools.reduce(pick, run(frame, lanes)))


FUNCTIONS[min] = functools.partial(_extreme, np.fmin)
FUNCTIONS[max] = functools.partial(_extreme, np.fmax)


def _through_operators(ops: tuple[Any, ...], scope: Scope, node: Any, a: Code, b: Code) -> Code:
    types, applies = zip(*(arithmetic(scope, node, op, a.type, b.type) for op in ops), strict=True)

    def run(frame: Frame, lanes: Lanes) -> Any:
        left, right = a.run(frame, lanes), b.run(frame, lanes)
        results = tuple(apply(left, right, lanes) for apply in applies)
        return results if len(ops) > 1 else results[0]

    return Code(Tuple(types) if len(ops) > 1 else types[0], run)


FUNCTIONS[pow] = functools.partial(_through_operators, (ast.Pow(),))
FUNCTIONS[divmod] = functools.partial(_through_operators, (ast.FloorDiv(), ast.Mod()))


@function(len)
def _len(scope: Scope, node: ast.Call, value: Code) -> Code:
    if isinstance(value.type, Tuple):
        return Code(Number(INT64), lambda frame, lanes: np.int64(len(value.run(frame, lanes))))
    if not isinstance(value.type, Array) or not value.type.ndim:
        raise would_not_compile(f"{value.type} has no length.")
    return Code(Number(INT64), lambda frame, lanes: indexing.length(value.run(frame, lanes), lanes))


@function(print)
def _print(scope: Scope, node: ast.Call, *values: Code) -> Code:
    for value in values:
        if not (isinstance(value.type, Static) and isinstance(value.type.value, str)):
            for item in value.type.items if isinstance(value.type, Tuple) else [value.type]:
                dtype_of(constant(item), "biuf")

    def run(frame: Frame, lanes: Lanes) -> None:
        columns = [_texts(value.type, value.run(frame, lanes), lanes) for value in values]
        scope.machine.print(
            " ".join(row) for row in zip(*columns or [[""] * lanes.count], strict=True)
        )

    return Code(NONE, run)


def _texts(type_: Any, value: Any, lanes: Lanes) -> list[str]:
    """Each active thread's text for a value, as a GPU's printf writes it."""
    if isinstance(type_, Static):
        return [type_.value] * lanes.count
    if isinstance(type_, Tuple):
        items = [_texts(*pair, lanes) for pair in zip(type_.items, value, strict=True)]
        return [f"({', '.join(row)}{',' * (len(row) == 1)})" for row in zip(*items, strict=True)]
    return [f"{x:f}" if type_.dtype.kind == "f" else str(x) for x in lanes.pick(value).tolist()]
