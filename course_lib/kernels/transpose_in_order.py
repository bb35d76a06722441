"""`transpose_large` with all of a thread's loads in flight, and a choice of the order of tiles.

It takes blocks of `(LARGE, ROWS)` threads. Blocks start in order along the grid's x axis, which
runs `down` the columns of `x`, or else across its rows. The grid's z axis continues its y axis.
"""

from numba import cuda, float32, uint32

from .arrays import Matrix
from .large_transpose import LARGE, LARGE_PADDED
from .transpose import ROWS

TURNS = LARGE // ROWS


@cuda.jit(launch_bounds=LARGE * ROWS)
def transpose_in_order(x: Matrix, y: Matrix, down: bool) -> None:
    tile = cuda.shared.array((LARGE, LARGE_PADDED), float32)
    values = cuda.local.array(TURNS, float32)
    rows, cols = uint32(x.shape[0]), uint32(x.shape[1])
    tx, ty = uint32(cuda.threadIdx.x), uint32(cuda.threadIdx.y)
    band = cuda.blockIdx.y + cuda.gridDim.y * cuda.blockIdx.z
    fast, slow = uint32(cuda.blockIdx.x * LARGE), uint32(band * LARGE)
    top, left = (fast, slow) if down else (slow, fast)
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
