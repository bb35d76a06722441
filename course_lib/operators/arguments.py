"""Checks an operator's arguments, with errors that say what to give instead."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from course_lib.support.dtypes import HALF_FLOATS

import numpy as np

from .libraries import NUMBA, Array, DeviceLibrary, Library, Shape, library_of
from .queue import FLOAT32

FLOATS = (FLOAT32, *HALF_FLOATS)
_LONGEST_AXIS, _LONGEST_ROW = 2**31 - 1, 2**26


@dataclass(slots=True)
class Operand:
    """An argument that the kernels can take. They see it with the shape `seen_as`."""

    name: str
    array: Array
    library: Library
    dtype: np.dtype
    shape: Shape
    seen_as: Shape


@dataclass(slots=True)
class Output:
    """A result to compute, in the caller's array `out` if there is one."""

    shape: Shape
    dtype: np.dtype
    out: Array = None
    name: str = "out"
    seen_as: Shape | None = None

    @classmethod
    def like(cls, x: Operand, out: Array, name: str = "out") -> "Output":
        return cls(x.shape, x.dtype, out, name, x.seen_as)


def operand(
    name: str,
    array: Array,
    axes: int | None,
    dtypes: Sequence[np.dtype] = (FLOAT32,),
    drops_gradient: bool = False,
) -> Operand:
    """An input with that many axes, or with any number. The first dtype is the one to suggest."""
    library = library_of(name, array)
    library.check(name, array)
    if not drops_gradient:
        _check_gradient(name, array, library)
    dtype, shape = library.dtype(array), tuple(array.shape)
    if dtype is None or dtype not in dtypes:
        names = [each.name for each in dict.fromkeys(dtypes)]
        allowed = " or ".join(filter(None, (", ".join(names[:-1]), names[-1])))
        raise TypeError(
            f"{name} is {array.dtype}, and must be {allowed}. "
            f"Give {library.conversion(name, dtypes[0])}."
        )
    if axes is not None and len(shape) != axes:
        raise ValueError(f"{name} has the shape {shape}; it must be {axes}-D.")
    if not shape or shape[-1] == 0 or max(shape[-1], math.prod(shape[:-1])) > _LONGEST_AXIS:
        raise ValueError(
            f"{name} has the shape {shape}; it must have 1 to {_LONGEST_AXIS:,} elements along its "
            "last axis, and no more than that many rows."
        )
    if isinstance(library, DeviceLibrary) and not library.is_packed(array):
        raise ValueError(
            f"{name} is a strided view on the device; it must be row-major, with no gaps. "
            f"Give {library.packing(name)}."
        )
    return Operand(name, array, library, dtype, shape, shape)


def rows(name: str, array: Array, dtypes: Sequence[np.dtype] = FLOATS) -> Operand:
    """A row operator's input. The kernels see all its leading axes as one."""
    x = operand(name, array, None, dtypes)
    if x.shape[-1] > _LONGEST_ROW:
        raise ValueError(
            f"A row of {name} has {x.shape[-1]:,} elements. The longest that sums accurately in "
            f"float32 here is {_LONGEST_ROW:,}."
        )
    x.seen_as = math.prod(x.shape[:-1]), x.shape[-1]
    return x


def row_weights(name: str, array: Array, x: Operand) -> Operand:
    """A vector with an element for each of a row's, such as a LayerNorm's scale."""
    vector = operand(name, array, 1, (FLOAT32, x.dtype))
    if vector.shape != x.shape[-1:]:
        raise ValueError(
            f"{name} has {vector.shape[0]:,} elements, and a row of {x.name} has {x.shape[-1]:,}."
        )
    return vector


def destination(output: Output) -> Operand:
    """The caller's `out`. A converted copy would be no use to them, so the cures differ."""
    name, array, cure = output.name, output.out, "Leave it out to get a new array."
    # Numba's managed and mapped arrays are NumPy's too.
    library = NUMBA if hasattr(array, "copy_to_host") else library_of(name, array)
    library.check(name, array)
    if not isinstance(library, DeviceLibrary):
        raise TypeError(f"{name} must be a device array. {cure}")
    _check_gradient(name, array, library)
    if (dtype := library.dtype(array)) is None or dtype != output.dtype:
        raise TypeError(f"{name} is {array.dtype}, and the result is {output.dtype}. {cure}")
    if (shape := tuple(array.shape)) != output.shape:
        raise ValueError(f"{name} has the shape {shape}, and the result's is {output.shape}.")
    if not library.is_packed(array):
        raise ValueError(f"{name} is a strided view; it must be row-major, with no gaps. {cure}")
    return Operand(name, array, library, dtype, shape, output.seen_as or shape)


def common_device(operands: Sequence[Operand]) -> int | None:
    """The GPU that holds those that are on one."""
    names = {
        each.library.device(each.array): each.name
        for each in operands
        if isinstance(each.library, DeviceLibrary)
    }
    if len(names) > 1:
        places = " and ".join(f"{name} is on GPU {device}" for device, name in names.items())
        raise ValueError(f"{places}. Move them to one GPU.")
    return next(iter(names), None)


def check_apart(out: Operand, others: Sequence[Operand]) -> None:
    written = _bytes(out)
    for other in others:
        used = _bytes(other)
        if other is not out and max(written.start, used.start) < min(written.stop, used.stop):
            raise ValueError(
                f"{out.name} overlaps {other.name}, which would be overwritten while it is in use."
            )


def _bytes(each: Operand) -> range:
    if not isinstance(each.library, DeviceLibrary):
        return range(0)
    start = each.library.address(each.array)
    return range(start, start + math.prod(each.shape) * each.dtype.itemsize)


def _check_gradient(name: str, array: Array, library: Library) -> None:
    if library.needs_gradient(array):
        raise ValueError(
            f"{name} requires grad, and these operators have no autograd. Call them under "
            f"torch.no_grad(), or give {name}.detach()."
        )
