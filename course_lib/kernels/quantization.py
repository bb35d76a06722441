"""Chapter 14: weights as small integers, with one scale for each group of 128 along a row.

A weight is its code times its group's scale. The codes are signed, and are packed into int32 words
with the first in the lowest bits. A row's last group is filled up with zeros. A group that holds
NaN, or a weight too large for a float16 scale, gets an infinite scale and codes of zero.
"""

import functools
import math

import numpy as np
from numba import cuda, float32, int32

from ..support.aliases import Kernel
from .arrays import HalfMatrix, Words
from .reduction import ALL_LANES

GROUP = 128
TINY = 2.0**-24  # the least float16. Adding it keeps a scale from being rounded to nothing.


def quantized(w: np.ndarray, bits: int) -> tuple[np.ndarray, np.ndarray]:
    """The words and the scales of a matrix, worked out with NumPy."""
    padded = np.pad(w.astype(np.float32), ((0, 0), (0, -w.shape[1] % GROUP)))
    groups, top_code = padded.reshape(len(w), -1, GROUP), np.float32(2 ** (bits - 1) - 1)
    largest = np.nan_to_num(np.abs(groups).max(axis=2), nan=np.inf, posinf=np.inf)
    with np.errstate(over="ignore", invalid="ignore"):
        scales = (largest / top_code + np.float32(TINY)).astype(np.float16)
        codes = np.nan_to_num(np.rint(groups / scales[..., None])).astype(np.int32)
    fields = codes.reshape(len(w), -1, 32 // bits) & (1 << bits) - 1
    return np.bitwise_or.reduce(fields << np.arange(0, 32, bits, dtype=np.int32), axis=2), scales


def dequantized(words: np.ndarray, scales: np.ndarray, bits: int, cols: int) -> np.ndarray:
    """The float32 matrix that those words and scales stand for."""
    at_top = words[..., None] << np.arange(32 - bits, -1, -bits, dtype=np.int32)
    codes = (at_top >> 32 - bits).reshape(len(words), -1, GROUP)  # this shift keeps the sign
    with np.errstate(invalid="ignore"):
        weights = codes.astype(np.float32) * scales[..., None]
    return weights.reshape(len(words), -1)[:, :cols]


@functools.cache
def make_quantize(bits: int = 4) -> Kernel:
    """`quantized` on the GPU, with a thread for each word. A block must be whole warps."""
    per_word, top_code, mask = 32 // bits, 2 ** (bits - 1) - 1, 2**bits - 1
    lanes = GROUP // per_word  # that share a group
    levels = lanes.bit_length() - 1

    @cuda.jit
    def quantize(w: HalfMatrix, words: Words, scales: HalfMatrix) -> None:
        row, word = divmod(cuda.grid(1), words.shape[1])
        mine, largest = cuda.local.array(per_word, float32), float32(0)
        for n in range(per_word):
            col = word * per_word + n
            mine[n] = float32(w[row, col]) if row < len(w) and col < w.shape[1] else float32(0)
            largest = max(largest, float32(math.inf) if math.isnan(mine[n]) else abs(mine[n]))
        for level in range(levels):
            largest = max(largest, cuda.shfl_xor_sync(ALL_LANES, largest, 1 << level))
        scale, packed = float32(np.float16(largest / float32(top_code) + float32(TINY))), 0
        if scale < math.inf:
            for n in range(per_word):
                packed |= (round(mine[n] / scale) & mask) << bits * n
        if row < len(w):
            words[row, word] = int32((packed ^ 2**31) - 2**31)  # the top bit is the word's sign
            if word % lanes == 0:
                scales[row, word // lanes] = scale

    return quantize
