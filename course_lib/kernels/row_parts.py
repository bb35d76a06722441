"""The device functions that the row operators' kernels share.

The threads along a block's x axis share a row. Either they are a power of two up to 32, and the
block takes `blockDim.y` rows, or they are several whole warps, and the block takes one row.

Each thread keeps `count` elements in a float32 local array, `values`, and moves them in vectors of
`width` neighbours. `width` is the elements in 16 bytes, or 1 if the rows are not aligned for that.
"""

import functools

from numba import cuda, float32, int32, uint32

from ..intrinsics import load_once, load_wide, store_wide
from ..support.aliases import Jitted
from .arrays import Vector
from .reduction import ALL_LANES
from .rows import LOWEST


@cuda.jit(device=True)
def my_row() -> int:
    return uint32(cuda.blockIdx.x * cuda.blockDim.y + cuda.threadIdx.y)


def _across_row(combine: Jitted, neutral: float) -> Jitted:
    @cuda.jit(device=True)
    def reduce(value: float, part: Vector) -> float:
        """Every thread of a row gets the result. `part` is 32 shared floats, for this call only."""
        t, threads = uint32(cuda.threadIdx.x), uint32(cuda.blockDim.x)
        for level in range(5):
            if 16 >> level < threads:
                value = combine(value, cuda.shfl_xor_sync(ALL_LANES, value, 16 >> level))
        if threads > 32:
            if t % 32 == 0:
                part[t // 32] = value
            cuda.syncthreads()
            value = part[t % 32] if t % 32 < threads // 32 else float32(neutral)
            for level in range(5):
                value = combine(value, cuda.shfl_xor_sync(ALL_LANES, value, 16 >> level))
        return value

    return reduce


@cuda.jit(device=True)
def _add(a: float, b: float) -> float:
    return a + b


@cuda.jit(device=True)
def _larger(a: float, b: float) -> float:
    return max(a, b)


row_sum, row_max = _across_row(_add, 0.0), _across_row(_larger, LOWEST)


@cuda.jit(device=True)
def row_first(row: Vector, values: Vector) -> float:
    """`row[0]`. In a warp that has several rows, a shuffle gets it for less than a load would."""
    if cuda.blockDim.x >= 32:
        return float32(row[0])
    return cuda.shfl_sync(ALL_LANES, values[0], cuda.threadIdx.y * cuda.blockDim.x % 32)


def _vector_reader(width: int, once: bool) -> Jitted:
    """A function that copies one vector from `row[col:]` to `v[i:]`."""
    load = load_once if once else load_wide

    @cuda.jit(device=True)
    def read_one(row: Vector, col: int, v: Vector, i: int) -> None:
        v[i] = float32(row[col])

    @cuda.jit(device=True)
    def read_four(row: Vector, col: int, v: Vector, i: int) -> None:
        v[i], v[i + 1], v[i + 2], v[i + 3] = load(row, col)

    @cuda.jit(device=True)
    def read_eight(row: Vector, col: int, v: Vector, i: int) -> None:
        loaded = load(row, col)
        for n in range(len(loaded)):
            v[i + n] = float32(loaded[n])
        if len(loaded) == 4:  # float32 weights, for a row of 16-bit elements
            loaded = load(row, col + 4)
            for n in range(4):
                v[i + 4 + n] = float32(loaded[n])

    return {1: read_one, 4: read_four, 8: read_eight}[width]


@cuda.jit(device=True)
def _write_one(row: Vector, col: int, v: Vector, i: int) -> None:
    row[col] = v[i]


@cuda.jit(device=True)
def _write_four(row: Vector, col: int, v: Vector, i: int) -> None:
    store_wide(row, col, (v[i], v[i + 1], v[i + 2], v[i + 3]))


@cuda.jit(device=True)
def _write_eight(row: Vector, col: int, v: Vector, i: int) -> None:
    store_wide(
        row, col, (v[i], v[i + 1], v[i + 2], v[i + 3], v[i + 4], v[i + 5], v[i + 6], v[i + 7])
    )


def _interleaved(count: int, width: int) -> tuple[Jitted, Jitted]:
    """A row's threads take a vector each, in turn. Those past its end repeat the last vector."""

    @cuda.jit(device=True)
    def wanted(vector: int) -> int:
        return uint32((vector * cuda.blockDim.x + cuda.threadIdx.x) * width)

    @cuda.jit(device=True)
    def column(vector: int, cols: int) -> int:
        return min(wanted(vector), uint32(cols - width))

    @cuda.jit(device=True)
    def is_mine(i: int, cols: int) -> bool:
        return wanted(i // width) < uint32(cols)

    return column, is_mine


def _in_runs(count: int, width: int) -> tuple[Jitted, Jitted]:
    """Each warp takes a run of the row. One that would pass the end is moved back to end there.

    A row must be at least one run long. In return, a thread's vectors are a constant distance
    apart, and so one register holds all their addresses.
    """
    run, step = 32 * count, 32 * width

    @cuda.jit(device=True)
    def wanted() -> int:
        return uint32(uint32(cuda.threadIdx.x) // 32 * run)

    @cuda.jit(device=True)
    def column(vector: int, cols: int) -> int:
        start = min(wanted(), uint32(cols - run))
        return uint32(start + uint32(cuda.threadIdx.x) % 32 * width) + vector * step

    @cuda.jit(device=True)
    def is_mine(i: int, cols: int) -> bool:
        return int32(int32(wanted()) - int32(column(0, cols))) <= int32(i // width * step)

    return column, is_mine


@functools.cache
def row_access(count: int, width: int, in_runs: bool, once: bool = False) -> tuple[Jitted, ...]:
    """`load(row, values)`, `store(row, values)` and `is_mine(i, cols)`.

    No access has a branch around it, so all of a thread's loads are in flight together. Instead,
    threads with room to spare repeat other threads' elements, and store the same results. A sum
    must take only the `values[i]` for which `is_mine` holds.

    With `once`, wide loads tell the caches that the data will not be needed again.
    """
    read = _vector_reader(width, once)
    write = {1: _write_one, 4: _write_four, 8: _write_eight}[width]
    column, is_mine = (_in_runs if in_runs else _interleaved)(count, width)

    @cuda.jit(device=True)
    def load(row: Vector, values: Vector) -> None:
        for vector in range(count // width):
            read(row, column(vector, row.size), values, vector * width)

    @cuda.jit(device=True)
    def store(row: Vector, values: Vector) -> None:
        for vector in range(count // width):
            write(row, column(vector, row.size), values, vector * width)

    return load, store, is_mine
