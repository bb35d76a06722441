"""The course's fastest kernels as functions that choose a kernel and a launch for any shape.

Each takes float32 arrays: NumPy's or device arrays. The result goes into the device array `out` if
there is one. Otherwise it is new, and on the device only if the first argument was.
"""

from collections.abc import Callable

from course_lib.support.aliases import DeviceArray, HostOrDeviceArray

import numpy as np
from numba import cuda

from . import product_rule, row_rule
from .product_rule import matmul_launch as matmul_launch
from .queue import Queue, address

__all__ = ["layernorm", "matmul", "softmax", "transpose"]

_LONGEST_AXIS, _LONGEST_ROW = 2**31 - 1, 2**26


def matmul(
    a: HostOrDeviceArray, b: HostOrDeviceArray, out: DeviceArray | None = None
) -> HostOrDeviceArray:
    """`a @ b`."""
    (m, k), (b_rows, n) = _shape("a", a, 2), _shape("b", b, 2)
    if k != b_rows:
        raise ValueError(f"a has {k:,} columns and b has {b_rows:,} rows; they must be equal.")
    return _apply(product_rule.matmul, (a, b), (m, n), out)


def transpose(x: HostOrDeviceArray, out: DeviceArray | None = None) -> HostOrDeviceArray:
    """`x.T`, as a new row-major matrix."""
    rows, cols = _shape("x", x, 2)
    return _apply(row_rule.transpose, (x,), (cols, rows), out)


def softmax(x: HostOrDeviceArray, out: DeviceArray | None = None) -> HostOrDeviceArray:
    """The softmax of each row."""
    shape = _rows(x)
    return _apply(row_rule.softmax, (x,), shape, out)


def layernorm(
    x: HostOrDeviceArray,
    scale: HostOrDeviceArray,
    shift: HostOrDeviceArray,
    out: DeviceArray | None = None,
) -> HostOrDeviceArray:
    """`(row - mean) / sqrt(variance + 1e-5) * scale + shift` for each row."""
    _, cols = shape = _rows(x)
    for name, vector in (("scale", scale), ("shift", shift)):
        if _shape(name, vector, 1) != (cols,):
            raise ValueError(f"{name} has {vector.size:,} elements, and a row of x has {cols:,}.")
    return _apply(row_rule.layernorm, (x, scale, shift), shape, out)


def _rows(x: HostOrDeviceArray) -> tuple[int, ...]:
    shape = _shape("x", x, 2)
    if shape[1] > _LONGEST_ROW:
        raise ValueError(
            f"A row of x has {shape[1]:,} elements. The longest that sums accurately in float32 "
            f"here is {_LONGEST_ROW:,}."
        )
    return shape


def _shape(name: str, array: HostOrDeviceArray, axes: int) -> tuple[int, ...]:
    """The shape of an argument, once it is known to be one that the kernels can take."""
    on_device = hasattr(array, "copy_to_host")
    if not (on_device or isinstance(array, np.ndarray)) or np.ma.isMaskedArray(array):
        raise TypeError(f"{name} is a {type(array).__name__}; give a plain NumPy or device array.")
    if array.dtype != np.float32:
        raise TypeError(f"{name} is {array.dtype}, and must be float32.")
    shape = tuple(array.shape)
    if len(shape) != axes or not all(0 < size <= _LONGEST_AXIS for size in shape):
        raise ValueError(
            f"{name} has the shape {shape}; it must be {axes}-D, with 1 to "
            f"{_LONGEST_AXIS:,} elements along each axis."
        )
    packed = zip(shape, array.strides, (4 * shape[-1], 4)[-axes:], strict=True)
    if on_device and any(size > 1 and stride != wanted for size, stride, wanted in packed):
        raise ValueError(f"{name} is a strided view on the device; it must be row-major, no gaps.")
    return shape


def _apply(
    run: Callable[..., None],
    inputs: tuple[HostOrDeviceArray, ...],
    shape: tuple[int, ...],
    out: DeviceArray | None,
) -> HostOrDeviceArray:
    given = [
        cuda.to_device(np.ascontiguousarray(each)) if isinstance(each, np.ndarray) else each
        for each in inputs
    ]
    if out is not None:
        _check_out(out, shape, given)
        run(Queue(), *given, out)
        return out
    result = cuda.device_array(shape, np.float32)
    run(Queue(), *given, result)
    return result.copy_to_host() if isinstance(inputs[0], np.ndarray) else result


def _check_out(out: DeviceArray, shape: tuple[int, ...], inputs: list[DeviceArray]) -> None:
    if not hasattr(out, "copy_to_host"):
        raise TypeError("out must be a device array. Leave it out to get a new array.")
    if _shape("out", out, 2) != shape:
        raise ValueError(f"out has the shape {out.shape}, and the result's is {shape}.")
    start = address(out)
    if any(-4 * out.size < start - address(each) < 4 * each.size for each in inputs):
        raise ValueError("out overlaps an input, which would be overwritten while it is read.")
