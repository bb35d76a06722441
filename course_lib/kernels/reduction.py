"""Chapter 04: adds the sum of `x` to `total[0]`, with any number of blocks.

A block's size must be a power of two, from 32 up. `sum_neighbours` and `sum_halves` need 4 bytes
of dynamic shared memory for each thread.
"""

from numba import cuda, float32

from .arrays import Vector

ALL_LANES = 0xFFFFFFFF


@cuda.jit(device=True)
def my_share(x: Vector) -> float:
    value, i = float32(0), cuda.grid(1)
    while i < x.size:
        value += x[i]
        i += cuda.gridsize(1)
    return value


@cuda.jit
def sum_neighbours(x: Vector, total: Vector) -> None:
    part, t = cuda.shared.array(0, float32), cuda.threadIdx.x
    part[t] = my_share(x)
    gap = 1
    while gap < cuda.blockDim.x:
        cuda.syncthreads()
        if 2 * gap * t < cuda.blockDim.x:
            part[2 * gap * t] += part[2 * gap * t + gap]
        gap *= 2
    if t == 0:
        cuda.atomic.add(total, 0, part[0])


@cuda.jit
def sum_halves(x: Vector, total: Vector) -> None:
    part, t = cuda.shared.array(0, float32), cuda.threadIdx.x
    part[t] = my_share(x)
    gap = cuda.blockDim.x // 2
    while gap > 0:
        cuda.syncthreads()
        if t < gap:
            part[t] += part[t + gap]
        gap //= 2
    if t == 0:
        cuda.atomic.add(total, 0, part[0])


@cuda.jit(device=True)
def warp_sum(value: float) -> float:
    for level in range(5):  # the gaps are 16, 8, 4, 2 and 1
        value += cuda.shfl_xor_sync(ALL_LANES, value, 16 >> level)
    return value


@cuda.jit
def sum_shuffles(x: Vector, total: Vector) -> None:
    part, t = cuda.shared.array(32, float32), cuda.threadIdx.x
    value = warp_sum(my_share(x))
    if t % 32 == 0:
        part[t // 32] = value
    cuda.syncthreads()
    if t < 32:  # the first warp adds up the warps' sums
        value = warp_sum(part[t] if t < cuda.blockDim.x // 32 else float32(0))
        if t == 0:
            cuda.atomic.add(total, 0, value)
