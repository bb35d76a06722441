"""Run-time values: per-thread numbers, tuples of values, and views of arrays."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .diagnostics import not_traceable, would_not_compile
from .memory import Root
from .threads import Lanes
from .types import Number, Tuple, Type, layout

Convert = Callable[[Any], Any]


@dataclass(slots=True)
class View:
    """An array or a part of one. Its offset, shape and strides are per-thread int64 values."""

    root: Root
    offset: Any
    shape: tuple[Any, ...]
    strides: tuple[Any, ...]

    @classmethod
    def of(cls, root: Root) -> "View":
        shape, strides = (tuple(map(np.int64, sizes)) for sizes in (root.shape, root.strides))
        return cls(root, np.int64(root.offset), shape, strides)


@dataclass(slots=True)
class Views:
    """A variable that names different arrays in different threads: a view and a mask for each."""

    choices: list[tuple[View, np.ndarray]]


def merge(lanes: Lanes, new: Any, old: Any) -> Any:
    """`new` in those lanes and `old` in the others."""
    if new is old or old is None or new is None:
        return new
    if isinstance(new, tuple):
        return tuple(merge(lanes, *pair) for pair in zip(new, old, strict=True))
    if isinstance(new, View | Views):
        return _merge_views(lanes, new, old)
    if not new.ndim and not old.ndim and new.tobytes() == old.tobytes():
        return new
    return np.where(lanes.bits, new, old)


def _merge_views(lanes: Lanes, new: View | Views, old: View | Views) -> View | Views:
    by_root: dict[Root, tuple[View, np.ndarray]] = {}
    for value, side in ((old, ~lanes.bits), (new, lanes.bits)):
        for view, bits in value.choices if isinstance(value, Views) else [(value, side)]:
            bits = bits & side
            if view.root in by_root:
                other, others = by_root[view.root]
                fields = (view.offset, view.shape, view.strides)
                kept = (other.offset, other.shape, other.strides)
                view = View(view.root, *merge(Lanes(lanes.batch, bits), fields, kept))
                bits = bits | others
            by_root[view.root] = view, bits
    choices = list(by_root.values())
    return choices[0][0] if len(choices) == 1 else Views(choices)


def each_view(
    array: View | Views, lanes: Lanes, action: Callable[[View, Lanes], Any], accesses: bool = False
) -> Any:
    """`action` on whichever array each lane names, with the results merged."""
    if isinstance(array, View):
        return action(array, lanes)
    parts = [(view, part) for view, bits in array.choices if (part := lanes.where(bits))]
    if accesses and sum(part.warps for _, part in parts) > lanes.warps:
        raise not_traceable("one subscript that reaches different arrays within a warp")
    result = None
    for view, part in parts:
        result = merge(part, action(view, part), result)
    return result


def range_length(start: Any, stop: Any, step: Any) -> Any:
    """How many items each thread's range has. An empty one gives zero or less."""
    return -((start - stop) // step)


def unchanged(value: Any) -> Any:
    return value


def converter(source: Type, target: Type) -> Convert:
    """The function that turns a value of one type into the other."""
    if layout(source) == layout(target):
        return unchanged
    if isinstance(source, Tuple) and isinstance(target, Tuple):
        parts = [converter(*pair) for pair in zip(source.items, target.items, strict=True)]
        return lambda value: tuple(part(item) for part, item in zip(parts, value, strict=True))
    if isinstance(source, Number) and isinstance(target, Number):
        return _number_converter(source.dtype, target.dtype)
    raise would_not_compile(f"{source} cannot be converted to {target}.")


def _number_converter(source: np.dtype, target: np.dtype) -> Convert:
    if source.kind == "c" and target.kind not in "cb":
        raise would_not_compile(f"{source} does not fit in {target}. Take `.real` or `abs`.")
    if source.kind == "f" and target.kind in "iu":
        return lambda value: _saturated(value, target)
    return lambda value: value.astype(target)


def _saturated(value: Any, target: np.dtype) -> Any:
    """A GPU clamps a float that is out of an integer's range. 8-bit types go through 16 bits."""
    through = np.dtype(f"{target.kind}{max(target.itemsize, 2)}")
    limits, wide = np.iinfo(through), np.nan_to_num(value.astype(np.float64))
    inside = np.clip(wide, limits.min, np.nextafter(limits.max + 1.0, 0)).astype(through)
    return np.where(wide >= limits.max, through.type(limits.max), inside).astype(target)[()]
