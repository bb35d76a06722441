"""Chapter 14: the product `y = w @ x` of a matrix and a vector, with sums in float32.

The annotations say float16, but the arrays may also hold float32 or bfloat16.
"""

import functools

from numba import cuda, float32, int32, uint32

from ..intrinsics import load_once, load_wide, store_wide, unpack_int4, unpack_int8
from ..support.aliases import Jitted, Kernel
from .arrays import HalfMatrix, HalfVector, Matrix, Vector, Words
from .quantization import GROUP
from .reduction import warp_sum
from .rows import block_sum

ROWS = 4  # that a block takes in the quantized product, so that each load of `x` serves four
_RESIDENT_THREADS = 1024  # on an SM, which leaves each of them 64 registers


@cuda.jit
def matvec_by_thread(w: HalfMatrix, x: HalfVector, y: Vector) -> None:
    row = cuda.grid(1)
    if row < w.shape[0]:
        total = float32(0)
        for col in range(w.shape[1]):
            total += float32(w[row, col]) * float32(x[col])
        y[row] = total


@cuda.jit
def matvec_by_warp(w: HalfMatrix, x: HalfVector, y: Vector) -> None:
    row, lane = cuda.grid(1) // 32, cuda.threadIdx.x % 32
    if row < w.shape[0]:
        total = float32(0)
        for col in range(lane, w.shape[1], 32):
            total += float32(w[row, col]) * float32(x[col])
        total = warp_sum(total)
        if lane == 0:
            y[row] = total


@functools.cache
def _reader(itemsize: int) -> Jitted:
    per_load = 16 // itemsize

    @cuda.jit(device=True)
    def read(vector: HalfVector, col: int, part: Vector) -> None:
        """Fills the float32 array `part` from `vector[col]` on, 16 bytes at a time."""
        for load in range(len(part) // per_load):
            values = load_wide(vector, col + load * per_load)
            for n in range(per_load):
                part[load * per_load + n] = values[n]

    return read


@functools.cache
def make_matvec_wide(threads: int = 256, w_bytes: int = 2, x_bytes: int = 2) -> Kernel:
    """A block of `threads` to a row, whose length must be a multiple of 8.

    `w_bytes` and `x_bytes` are the sizes of those arrays' elements.
    """
    read_w, read_x, step = _reader(w_bytes), _reader(x_bytes), 16 // min(w_bytes, x_bytes)

    @cuda.jit(launch_bounds=(threads, 1))
    def matvec_wide(w: HalfMatrix, x: HalfVector, y: Vector) -> None:
        w_part, x_part = cuda.local.array(step, float32), cuda.local.array(step, float32)
        row, col = uint32(cuda.blockIdx.x), uint32(step * cuda.threadIdx.x)
        total = float32(0)
        while col < uint32(len(x)):
            read_w(w[row], col, w_part)  # one `load_wide`, converted to float32
            read_x(x, col, x_part)
            for n in range(step):
                total += w_part[n] * x_part[n]
            col = uint32(col + step * threads)
        total = block_sum(total, cuda.shared.array(32, float32))
        if cuda.threadIdx.x == 0:
            y[row] = total

    return matvec_wide


@cuda.jit(device=True)
def write_sums(totals: Vector, by_warp: Matrix, top: int, y: Vector) -> None:
    """Adds up each of `totals` over the block, into `y[top]` and on. `by_warp` is shared."""
    t = uint32(cuda.threadIdx.x)
    for r in range(ROWS):
        total = warp_sum(totals[r])
        if t % 32 == 0:
            by_warp[t // 32, r] = total
    cuda.syncthreads()
    if t < ROWS and top + t < len(y):
        total = float32(0)
        for warp in range(len(by_warp)):
            total += by_warp[warp, t]
        y[top + t] = total


@functools.cache
def make_matvec_quantized(
    bits: int = 4, threads: int = 128, x_bytes: int = 2, unpacker: Jitted | None = None
) -> Kernel:
    """A block of `threads` to ROWS rows. `x` must have an element for every code.

    `unpacker` takes the place of the intrinsic that turns a word into floats.
    """
    unpack, read_x = unpacker or {8: unpack_int8, 4: unpack_int4}[bits], _reader(x_bytes)
    per_word, warps = 32 // bits, threads // 32
    step = 4 * per_word  # the codes in 16 bytes

    @cuda.jit(device=True)
    def add_word(packed: Words, word: int, x_part: Vector, sums: Vector) -> None:
        for r in range(ROWS):
            codes = unpack(packed[r, word])
            for n in range(per_word):
                sums[r] += codes[n] * x_part[word * per_word + n]

    @cuda.jit(launch_bounds=(threads, _RESIDENT_THREADS // threads))
    def matvec_quantized(words: Words, scales: HalfMatrix, x: HalfVector, y: Vector) -> None:
        packed = cuda.local.array((ROWS, 4), int32, alignment=16)
        x_part, scale = cuda.local.array(step, float32), cuda.local.array(ROWS, float32)
        sums, totals = cuda.local.array(ROWS, float32), cuda.local.array(ROWS, float32)
        for r in range(ROWS):
            totals[r] = 0
        top, col = uint32(cuda.blockIdx.x * ROWS), uint32(step * cuda.threadIdx.x)
        while col < uint32(len(x)):
            for r in range(ROWS):  # Load 16 bytes of codes from each row, and their scale.
                row = min(uint32(top + r), uint32(len(words) - 1))
                store_wide(packed, (r, 0), load_once(words, (row, col // per_word)))
                scale[r], sums[r] = scales[row, col // GROUP], 0
            read_x(x, col, x_part)
            add_word(packed, 0, x_part, sums)  # Unpack them, and multiply by x.
            add_word(packed, 1, x_part, sums)
            add_word(packed, 2, x_part, sums)
            add_word(packed, 3, x_part, sums)
            for r in range(ROWS):  # Scale each sum once, and not each weight.
                totals[r] += sums[r] * scale[r]
            col = uint32(col + step * threads)
        write_sums(totals, cuda.shared.array((warps, ROWS), float32), top, y)

    return matvec_quantized


@cuda.jit
def pad_with_zeros(x: HalfVector, padded: Vector) -> None:
    i = cuda.grid(1)
    if i < len(padded):
        padded[i] = float32(x[i]) if i < len(x) else float32(0)
