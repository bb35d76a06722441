"""GPU instructions that Numba has no name for. Call them inside a kernel.

The definitions here are what the simulator runs. For the real compiler, `_ptx.py` replaces each
with one instruction, and the tracer has its own rule for each.
"""

from typing import Any

import numpy as np

from . import _numba, _probe, backend, textures

__all__ = ["address_of", "clock", "follow", "load4", "store4", "tex2d"]

Index = int | tuple[int, ...]


def _for_the_compiler(function: Any) -> Any:
    if backend.current().name == "simulator" or not _probe.has_compiler():
        return function
    from . import _ptx

    return _ptx.intrinsic_for(function)


@_for_the_compiler
def clock() -> int:
    """This SM's count of clock cycles. It exists only on a GPU."""
    raise RuntimeError("clock() reads a real GPU's cycle counter, and the simulator has none.")


@_for_the_compiler
def tex2d(texture: np.uint64, x: float, y: float) -> np.float32:
    """One filtered sample of a `Texture`, given its `handle`. x runs along a row."""
    return textures.find(texture).sample(x, y)


@_for_the_compiler
def load4(array: np.ndarray, index: Index) -> tuple[np.float32, ...]:
    """Four neighbouring float32 values from `index` on, in one 16-byte load.

    They must lie along a row, and start at a multiple of 16 bytes.
    """
    return tuple(_four(array, index))


@_for_the_compiler
def store4(array: np.ndarray, index: Index, values: tuple[float, ...]) -> None:
    """Stores a tuple of four values in one 16-byte store, under the rules of `load4`."""
    first, second, third, fourth = values
    _four(array, index)[:] = first, second, third, fourth


@_for_the_compiler
def address_of(array: np.ndarray) -> np.int64:
    """The address of an array's first element, for `follow`.

    Without a GPU, addresses count from the start of the array's allocation.
    """
    return np.int64(_numba.offset_in_allocation(_numba.simulated_array(array)))


@_for_the_compiler
def follow(ring: np.ndarray, address: int) -> np.int64:
    """The element of the global int64 vector `ring` at `address`, with no index arithmetic."""
    if ring.dtype != np.int64 or ring.ndim != 1:
        raise TypeError("follow takes a 1-D int64 array, and an address inside it.")
    at, stray = divmod(address - address_of(ring), ring.strides[0])
    if stray or not 0 <= at < ring.size:
        raise IndexError(f"{address} is not the address of an element of this array.")
    return ring[at]


def _four(array: Any, index: Index) -> np.ndarray:
    whole = _numba.simulated_array(array)
    *rows, first = index if isinstance(index, tuple) else (index,)
    if whole.dtype != np.float32 or whole.ndim != len(rows) + 1:
        raise TypeError("A 16-byte access takes a float32 array, and one index for each axis.")
    four = whole[tuple(rows)][first : first + 4]
    if min(*rows, first, 0) < 0 or four.size < 4:
        raise IndexError(f"Four elements from {index} on are outside the shape {whole.shape}.")
    if four.strides != (4,) or _numba.offset_in_allocation(four) % 16:
        raise ValueError(f"The four elements at {index} are not one aligned run of 16 bytes.")
    return four
