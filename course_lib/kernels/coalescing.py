"""Chapter 03: pairs of kernels that do the same work, with lanes side by side or far apart."""

from numba import cuda, float32

from .arrays import Indices, Matrix, Vector


@cuda.jit
def copy_strided(x: Vector, y: Vector, stride: int, offset: int) -> None:
    i = cuda.grid(1)
    if i < y.size:
        y[i] = x[i * stride + offset]


@cuda.jit
def row_sums(x: Matrix, sums: Vector) -> None:
    i = cuda.grid(1)
    if i < sums.size:
        total = float32(0)
        for k in range(x.shape[1]):
            total += x[i, k]
        sums[i] = total


@cuda.jit
def column_sums(x: Matrix, sums: Vector) -> None:
    i = cuda.grid(1)
    if i < sums.size:
        total = float32(0)
        for k in range(x.shape[0]):
            total += x[k, i]
        sums[i] = total


@cuda.jit
def copy_x_along_rows(x: Matrix, y: Matrix) -> None:
    col, row = cuda.grid(2)
    if row < x.shape[0] and col < x.shape[1]:
        y[row, col] = x[row, col]


@cuda.jit
def copy_x_down_columns(x: Matrix, y: Matrix) -> None:
    row, col = cuda.grid(2)
    if row < x.shape[0] and col < x.shape[1]:
        y[row, col] = x[row, col]


@cuda.jit
def momentum_from_structures(particles: Matrix, out: Vector) -> None:
    i = cuda.grid(1)
    if i < out.size:
        out[i] = particles[i, 0] * particles[i, 1]  # mass times speed


@cuda.jit
def momentum_from_arrays(particles: Matrix, out: Vector) -> None:
    i = cuda.grid(1)
    if i < out.size:
        out[i] = particles[0, i] * particles[1, i]  # mass times speed


@cuda.jit
def gather(x: Vector, index: Indices, y: Vector) -> None:
    i = cuda.grid(1)
    if i < y.size:
        y[i] = x[index[i]]


@cuda.jit
def load_unused(x: Vector, stride: int) -> None:
    i = cuda.grid(1)
    _value = x[i * stride]


@cuda.jit
def load_used(x: Vector, stride: int) -> None:
    i = cuda.grid(1)
    _value = x[i * stride]
    if _value < 0:  # never true of our data, but the compiler cannot know that
        x[i * stride] = 0
