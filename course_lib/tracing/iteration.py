"""What a `for` loop can run over: ranges, tuples and arrays, under `enumerate` and `zip`."""

import ast
import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _numba
from . import indexing
from .diagnostics import Refusal, not_traceable, would_not_compile
from .scope import Code, Frame, Scope, constant
from .threads import Lanes
from .types import INT64, Array, Number, Static, Tuple, Type

Item = Callable[[int, Lanes], Any]


@dataclass(frozen=True)
class Sequence:
    """`start` gives each thread's number of items, and the function that gets the nth."""

    item: Type
    start: Callable[[Frame, Lanes], tuple[Any, Item]]


def sequence(scope: Scope, node: ast.expr) -> Sequence:
    if isinstance(node, ast.Call):
        callee = scope.expression(node.func).type
        for builtin, build in ((range, _range), (enumerate, _enumerate), (zip, _zip)):
            if callee == Static(builtin):
                if node.keywords:
                    raise would_not_compile(f"`{builtin.__name__}` takes no keywords in a kernel.")
                return build(scope, node.args)
    code = scope.expression(node)
    if isinstance(code.type, Tuple):
        count = np.int64(len(code.type.items))

        def start_tuple(frame: Frame, lanes: Lanes) -> tuple[Any, Item]:
            items = code.run(frame, lanes)
            return count, lambda at, lanes: items[at]

        return Sequence(indexing.common_item(code.type), start_tuple)
    if isinstance(code.type, Array) and code.type.ndim:
        item, get = indexing.item_getter(scope, node, code.type)

        def start_array(frame: Frame, lanes: Lanes) -> tuple[Any, Item]:
            view = code.run(frame, lanes)
            return indexing.length(view, lanes), functools.partial(get, view)

        return Sequence(item, start_array)
    raise not_traceable(f"a loop over {code.type}")


def _integer(value: int) -> Code:
    return constant(Number(INT64, value), np.int64(value))


def _range(scope: Scope, nodes: list[ast.expr]) -> Sequence:
    given = [scope.number(node) for node in nodes]
    dtype = _numba.range_type(*(code.type.dtype for code in given if isinstance(code.type, Number)))
    if dtype is None:
        types = ", ".join(str(code.type) for code in given)
        raise would_not_compile(f"`range` takes one to three integers, not ({types}).")
    given = [code.converted(Number(dtype)) for code in given]
    given = [_integer(0), *given] if len(given) == 1 else given
    bounds = [code.converted(Number(INT64)).run for code in [*given, _integer(1)][:3]]

    def start(frame: Frame, lanes: Lanes) -> tuple[Any, Item]:
        first, stop, step = [bound(frame, lanes) for bound in bounds]
        if stuck := lanes.where(step == 0):
            raise Refusal(f"{stuck.first_name} has a range with a step of zero.", "runaway")
        count = -((first - stop) // step)
        if dtype == INT64:
            return count, lambda at, lanes: first + at * step
        return count, lambda at, lanes: (first + at * step).astype(dtype)

    return Sequence(Number(dtype), start)


def _enumerate(scope: Scope, nodes: list[ast.expr]) -> Sequence:
    inner = sequence(scope, nodes[0])
    first = (scope.number(nodes[1]) if len(nodes) > 1 else _integer(0)).converted(Number(INT64))

    def start(frame: Frame, lanes: Lanes) -> tuple[Any, Item]:
        (count, item), base = inner.start(frame, lanes), first.run(frame, lanes)
        return count, lambda at, lanes: (base + at, item(at, lanes))

    return Sequence(Tuple((Number(INT64), inner.item)), start)


def _zip(scope: Scope, nodes: list[ast.expr]) -> Sequence:
    inners = [sequence(scope, node) for node in nodes]

    def start(frame: Frame, lanes: Lanes) -> tuple[Any, Item]:
        counts, items = zip(*(inner.start(frame, lanes) for inner in inners), strict=True)
        shortest = functools.reduce(np.minimum, counts)
        return shortest, lambda at, lanes: tuple(item(at, lanes) for item in items)

    return Sequence(Tuple(tuple(inner.item for inner in inners)), start)
