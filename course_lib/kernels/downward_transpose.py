"""`transpose_large` for the fastest memories: all of a thread's loads are in flight together.

It takes blocks of `(LARGE, ROWS)` threads. The grid's x axis runs down `x`, so that blocks which
start together write neighbouring bytes. Its y axis runs across, and its z axis continues that.
"""

from numba import cuda, float32, uint32

from .arrays import Matrix
from .large_transpose import LARGE, LARGE_PADDED
from .transpose import ROWS

TURNS = LARGE // ROWS


@cuda.jit(launch_bounds=LARGE * ROWS)
def transpose_downward(x: Matrix, y: Matrix) -> None:
    tile = cuda.shared.array((LARGE, LARGE_PADDED), float32)
    values = cuda.local.array(TURNS, float32)
    rows, cols = uint32(x.shape[0]), uint32(x.shape[1])
    tx, ty = uint32(cuda.threadIdx.x), uint32(cuda.threadIdx.y)
    band = cuda.blockIdx.y + cuda.gridDim.y * cuda.blockIdx.z
    top, left = uint32(cuda.blockIdx.x * LARGE), uint32(band * LARGE)
    col = min(uint32(left + tx), uint32(cols - 1))
    for turn in range(TURNS):  # past an edge, read the edge again: a branch would hold up the loads
        values[turn] = x[min(uint32(top + turn * ROWS + ty), uint32(rows - 1)), col]
    for turn in range(TURNS):
        tile[turn * ROWS + ty, tx] = values[turn]
    cuda.syncthreads()
    for turn in range(TURNS):
        row, col = uint32(top + tx), uint32(left + turn * ROWS + ty)
        if row < rows and col < cols:
            y[col, row] = tile[tx, turn * ROWS + ty]
