"""Chapter 04: what shared memory costs when it is read badly, or for no reason."""

from numba import cuda, float32

from .arrays import Vector

WORDS = 2048
READS_PER_LAP = 32
THREADS = 256


@cuda.jit
def read_banks(x: Vector, sums: Vector, stride: int, laps: int) -> None:
    words = cuda.shared.array(WORDS, float32)
    for at in range(cuda.threadIdx.x, WORDS, cuda.blockDim.x):
        words[at] = x[at]
    cuda.syncthreads()
    total = float32(0)
    while laps > 0:
        # Every lap starts somewhere new, so that the compiler cannot keep the values.
        mine = words[cuda.laneid * stride + laps % 32 :]
        for k in range(READS_PER_LAP):
            total += mine[32 * k]
        laps -= 1
    sums[cuda.grid(1)] = total


@cuda.jit
def negate_staged(x: Vector, y: Vector) -> None:
    stage = cuda.shared.array(THREADS, float32)
    i = cuda.blockIdx.x * cuda.blockDim.x + cuda.threadIdx.x
    if i < x.size:
        stage[cuda.threadIdx.x] = x[i]
    cuda.syncthreads()
    if i < x.size:
        y[i] = -stage[cuda.threadIdx.x]
