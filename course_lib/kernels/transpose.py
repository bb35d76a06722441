"""Chapter 03: y = x.T, written both ways round."""

from numba import cuda

from .arrays import Matrix


@cuda.jit
def transpose_strided_stores(x: Matrix, y: Matrix) -> None:
    col, row = cuda.grid(2)
    if row < x.shape[0] and col < x.shape[1]:
        y[col, row] = x[row, col]


@cuda.jit
def transpose_strided_loads(x: Matrix, y: Matrix) -> None:
    row, col = cuda.grid(2)
    if row < x.shape[0] and col < x.shape[1]:
        y[col, row] = x[row, col]
