"""Converts a value from one static type to another, as a GPU would."""

from collections.abc import Callable

from course_lib.support.dtypes import kind_of
from course_lib.tracing.diagnostics import would_not_compile
from course_lib.tracing.runtime.threads import PerThread
from course_lib.tracing.runtime.values import Value

import numpy as np

from .types import NONE, Maybe, Number, Tuple, Type, layout

Convert = Callable[[Value], Value]
ENUM_WITH_FLOAT = "a member of an IntEnum does not mix with floats. Use its `.value`."


def unchanged(value: PerThread) -> Value:
    return value


def converter(source: Type, target: Type) -> Convert:
    """The function that turns a value of one type into the other."""
    if isinstance(source, Number) and isinstance(target, Number):
        if source.is_enum and target.dtype.kind in "fc":
            raise would_not_compile(ENUM_WITH_FLOAT)
        if target.dtype != np.float32 or source.is_joined:
            for widening in source.widenings - target.widenings:
                widening.kept = True
        same = source.dtype == target.dtype
        return unchanged if same else _number_converter(source.dtype, target.dtype)
    if isinstance(source, Tuple) and isinstance(target, Tuple):
        parts = [converter(*pair) for pair in zip(source.items, target.items, strict=True)]
        if all(part is unchanged for part in parts):
            return unchanged
        return lambda value: tuple(part(item) for part, item in zip(parts, value, strict=True))
    if layout(source) == layout(target):
        return unchanged
    if isinstance(target, Maybe):
        return _maybe_converter(source, target)
    raise would_not_compile(f"{source} cannot be converted to {target}.")


def _maybe_converter(source: Type, target: Maybe) -> Convert:
    if source == NONE:
        return lambda value: (None, np.False_)
    if not isinstance(source, Maybe):
        convert = converter(source, target.item)
        return lambda value: (convert(value), np.True_)
    convert = converter(source.item, target.item)
    return lambda pair: pair if pair[0] is None else (convert(pair[0]), pair[1])


def _number_converter(source: np.dtype, target: np.dtype) -> Convert:
    if source.kind == "c" and target.kind not in "cb":
        raise would_not_compile(f"{source} does not fit in {target}. Take `.real` or `abs`.")
    if kind_of(source) == "f" and target.kind in "iu":
        return lambda value: _saturated(value, target)
    return lambda value: value.astype(target)


def _saturated(value: PerThread, target: np.dtype) -> PerThread:
    """A GPU clamps a float that is out of an integer's range. 8-bit types go through 16 bits."""
    through = np.dtype(f"{target.kind}{max(target.itemsize, 2)}")
    limits, wide = np.iinfo(through), np.nan_to_num(value.astype(np.float64))
    inside = np.clip(wide, limits.min, np.nextafter(limits.max + 1.0, 0)).astype(through)
    return np.where(wide >= limits.max, through.type(limits.max), inside).astype(target)[()]
