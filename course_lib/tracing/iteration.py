"""What a `for` loop can run over: ranges, tuples and arrays, under `enumerate` and `zip`."""

import ast
import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import indexing
from .diagnostics import Refusal, not_traceable, would_not_compile
from .scope import Code, Frame, Scope, integer
from .threads import Lanes
from .types import INT64, Array, Number, Static, Tuple, Type, is_range
from .values import converter, range_length

Item = Callable[[int, Lanes], Any]


@dataclass(frozen=True)
class Sequence:
    """`start` gives each thread's number of items, and the function that gets the nth."""

    item: Type
    start: Callable[[Frame, Lanes], tuple[Any, Item]]


def sequence(scope: Scope, node: ast.expr) -> Sequence:
    if isinstance(node, ast.Call):
        callee = scope.expression(node.func).type
        for builtin, build in ((enumerate, _enumerate), (zip, _zip)):
            if callee == Static(builtin):
                if node.keywords:
                    raise would_not_compile(f"`{builtin.__name__}` takes no keywords in a kernel.")
                return build(scope, node.args)
    return items_of(scope, node, scope.collection(node))


def items_of(scope: Scope, node: ast.expr, code: Code) -> Sequence:
    if isinstance(code.type, Tuple) and is_range(code.type):
        return _range(code, code.type.items[0])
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


def _range(code: Code, item: Type) -> Sequence:
    bounds = code.converted(Tuple((Number(INT64),) * 3)).run
    narrow = converter(Number(INT64), item)

    def start(frame: Frame, lanes: Lanes) -> tuple[Any, Item]:
        first, stop, step = bounds(frame, lanes)
        if stuck := lanes.where(step == 0):
            raise Refusal(f"{stuck.first_name} has a range with a step of zero.", "runaway")
        return range_length(first, stop, step), lambda at, lanes: narrow(first + at * step)

    return Sequence(item, start)


def _enumerate(scope: Scope, nodes: list[ast.expr]) -> Sequence:
    inner = sequence(scope, nodes[0])
    first = (scope.number(nodes[1]) if len(nodes) > 1 else integer(0)).converted(Number(INT64))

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
