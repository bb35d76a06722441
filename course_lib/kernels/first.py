"""Chapter 00: two ways to deal an array's elements out to threads."""

from numba import cuda

from .arrays import Vector


@cuda.jit
def negate_in_runs(x: Vector, y: Vector) -> None:
    i = cuda.blockIdx.x * cuda.blockDim.x + cuda.threadIdx.x
    if i < x.size:
        y[i] = -x[i]


@cuda.jit
def negate_dealt(x: Vector, y: Vector) -> None:
    i = cuda.threadIdx.x * cuda.gridDim.x + cuda.blockIdx.x
    if i < x.size:
        y[i] = -x[i]
