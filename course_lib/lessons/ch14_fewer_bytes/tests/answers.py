"""Other answers to chapter 14's kernel exercises: right ones in several styles, and wrong ones."""

from course_lib.intrinsics import load_once, load_wide, store4, store_wide, unpack_int4
from course_lib.kernels import warp_sum

import numpy as np
from numba import cuda, float32


@cuda.jit
def mean_squares(x, means):
    row, lane = cuda.grid(1) // 32, cuda.threadIdx.x % 32
    if row < x.shape[0]:
        total = np.float32(0)
        for col in range(lane, x.shape[1], 32):
            total += np.float32(x[row, col]) * x[row, col]
        total = warp_sum(total)
        if lane == 0:
            means[row] = total / float32(x.shape[1])


@cuda.jit
def mean_squares_from_a_slice(x, means):
    row, total = 4 * cuda.blockIdx.x + cuda.threadIdx.x // 32, float32(0)
    if row >= len(x):
        return
    for value in x[row, cuda.laneid :: 32]:
        total += float32(value) ** 2
    total = warp_sum(total)
    if cuda.laneid == 0:
        means[row] = total / float32(x.shape[1])


@cuda.jit
def mean_squares_dividing_first(x, means):
    row, col = divmod(cuda.grid(1), 32)
    if row < len(x):
        share, mean = float32(1) / float32(x.shape[1]), float32(0)
        while col < x.shape[1]:
            value = x[row, col]
            mean += share * value * value
            col += 32
        mean = warp_sum(mean)
        if cuda.laneid == 31:
            means[row] = mean


@cuda.jit
def two_products(w, x, y):
    row, lane = divmod(cuda.grid(1), 32)
    if row >= len(w):
        return
    totals = cuda.local.array(2, float32)
    totals[:] = 0
    for col in range(8 * lane, w.shape[1], 256):
        weights = load_once(w, (row, col))
        for token in range(2):
            values = load_wide(x[token], col)
            for n in range(8):
                totals[token] += float32(weights[n]) * values[n]
    for token in range(2):
        total = warp_sum(totals[token])
        if lane == 0:
            y[token, row] = total


@cuda.jit(device=True)
def dot(these, those):
    total = 0.0
    for this, that in zip(these, those):  # noqa: B905, as Numba's `zip` has no `strict`
        total += float32(this) * float32(that)
    return total


@cuda.jit
def two_products_with_a_helper(w, x, y):
    row, col = cuda.grid(1) // 32, 8 * cuda.laneid
    if row < w.shape[0]:
        first = second = 0.0
        while col < w.shape[1]:
            weights = load_wide(w[row], col)
            first += dot(weights, load_wide(x[0], col))
            second += dot(weights, load_wide(x[1], col))
            col += 256
        first, second = warp_sum(first), warp_sum(second)
        if cuda.laneid < 2:
            y[cuda.laneid, row] = second if cuda.laneid else first


@cuda.jit
def two_products_with_x_in_shared_memory(w, x, y):
    tile, t = cuda.shared.array((2, 256), float32), cuda.threadIdx.x
    row, lane, first, second = cuda.grid(1) // 32, t % 32, float32(0), float32(0)
    for left in range(0, w.shape[1], 256):
        for col in range(t, min(256, w.shape[1] - left), 128):
            tile[0, col], tile[1, col] = x[0, left + col], x[1, left + col]
        cuda.syncthreads()
        if row < len(w) and left + 8 * lane < w.shape[1]:
            for n, weight in enumerate(load_wide(w, (row, left + 8 * lane))):
                first += weight * tile[0, 8 * lane + n]
                second += weight * tile[1, 8 * lane + n]
        cuda.syncthreads()
    first, second = warp_sum(first), warp_sum(second)
    if row < len(w) and lane == 0:
        y[0, row], y[1, row] = first, second


@cuda.jit
def look_up_tokens(words, scales, tokens, y):
    i = cuda.blockIdx.x
    for k in range(cuda.threadIdx.x, words.shape[1], cuda.blockDim.x):
        a, b, c, d, e, f, g, h = unpack_int4(words[tokens[i], k])
        s = scales[tokens[i], 8 * k // 128]
        store4(y[i], 8 * k, (a * s, b * s, c * s, d * s))
        store4(y[i], 8 * k + 4, (e * s, f * s, g * s, h * s))


@cuda.jit
def look_up_tokens_with_masks(words, scales, tokens, y):
    row, k, out = tokens[cuda.blockIdx.x], cuda.threadIdx.x, cuda.local.array(8, float32)
    while k < words.shape[1]:
        word, scale = words[row, k], scales[row, k >> 4]
        for n in range(8):
            code = (word >> 4 * n) & 15
            if code >= 8:
                code -= 16
            out[n] = code * scale
        store_wide(y, (cuda.blockIdx.x, 8 * k), (out[0], out[1], out[2], out[3]))
        store_wide(y, (cuda.blockIdx.x, 8 * k + 4), (out[4], out[5], out[6], out[7]))
        k += 128


@cuda.jit
def look_up_tokens_by_half_words(words, scales, tokens, y):
    i, row = cuda.blockIdx.x, tokens[cuda.blockIdx.x]
    for col in range(4 * cuda.threadIdx.x, y.shape[1], 512):
        codes = unpack_int4(words[row, col // 8] >> 4 * (col % 8))
        s = float32(scales[row, col // 128])
        store_wide(y, (i, col), (codes[0] * s, codes[1] * s, codes[2] * s, codes[3] * s))


@cuda.jit
def look_up_tokens_through_shared_memory(words, scales, tokens, y):
    staged, t = cuda.shared.array(128, np.int32), cuda.threadIdx.x
    i, row = cuda.blockIdx.x, tokens[cuda.blockIdx.x]
    for first in range(0, words.shape[1], 128):
        if first + t < words.shape[1]:
            staged[t] = words[row, first + t]
        cuda.syncthreads()
        for col in range(8 * first + t, min(8 * first + 1024, y.shape[1]), 128):
            field = staged[col // 8 - first] >> 4 * (col % 8) & 15
            y[i, col] = ((field ^ 8) - 8) * float32(scales[row, col // 128])
        cuda.syncthreads()


# fmt: off
WIDEN, START = "value = float32(x[row, col])", "total = np.float32(0)"
LOOP, UNPACK = "range(8 * lane, w.shape[1], 256)", "codes = unpack_int4(words[row, k])"


def by_hand(code):
    """The change that unpacks each word with this expression of `word` and `n`."""
    loop = f"for n in range(8):\n            codes[n] = {code}"
    return UNPACK, f"word, codes = words[row, k], cuda.local.array(8, float32)\n        {loop}"


# The exercise, the mistake, its cause, and a new body or pairs of texts to replace in the solution.
WRONG = [
    ("mean_squares", "sum in float16", "wrong", (START, "total = np.float16(0)", "total += value * value", "total = np.float16(total + value * value)")),
    ("mean_squares", "squares in float16", "wrong", (WIDEN, "value = x[row, col]")),
    ("mean_squares", "sum in float64", "lines that compute in float64", (START, "total = 0.0")),
    ("two_products", "products in float16", "wrong", ("float32(weights[n])", "weights[n]", "float32(x_first[n])", "x_first[n]")),
    ("two_products", "one token twice", "wrong", ("(x, (1, col))", "(x, (0, col))")),
    ("two_products", "no sum over the warp", "wrong", ("warp_sum(first), warp_sum(second)", "first, second")),
    ("two_products", "lanes one element apart", "misaligned", (LOOP, "range(lane, w.shape[1] - 7, 256)")),
    ("two_products", "weights loaded twice", "elements loaded from w", ("second += weight *", "second += float32(again[n]) *", "weights = load_wide(w, (row, col))", "weights, again = load_wide(w, (row, col)), load_wide(w, (row, col))")),
    ("two_products", "narrow loads", "global requests", "row, first, second = cuda.grid(1) // 32, float32(0), float32(0)\nif row < len(w):\n    for col in range(cuda.laneid, w.shape[1], 32):\n        weight = float32(w[row, col])\n        first, second = first + weight * x[0, col], second + weight * x[1, col]\n    first, second = warp_sum(first), warp_sum(second)\n    if cuda.laneid == 0:\n        y[0, row], y[1, row] = first, second"),
    ("two_products", "a run for each lane", "global sectors", (LOOP, "range(lane * run, min(lane * run + run, w.shape[1]), 8)", "if row < w.shape[0]:", "run = (w.shape[1] + 255) // 256 * 8\n    if row < w.shape[0]:")),
    ("look_up_tokens", "sign forgotten", "wrong", by_hand("word >> 4 * n & 15")),
    ("look_up_tokens", "8 is positive", "wrong", by_hand("((word >> 4 * n) + 7 & 15) - 7")),
    ("look_up_tokens", "8 taken from every code", "wrong", by_hand("(word >> 4 * n & 15) - 8")),
    ("look_up_tokens", "highest bits first", "wrong", by_hand("(word >> 28 - 4 * n & 15 ^ 8) - 8")),
    ("look_up_tokens", "no mask", "wrong", by_hand("word << 28 - 4 * n >> 28")),
    ("look_up_tokens", "groups of 128 words", "wrong", ("k // 16", "k // 128")),
    ("look_up_tokens", "a thread for each weight", "elements loaded from words", "i, row = cuda.blockIdx.x, tokens[cuda.blockIdx.x]\nfor col in range(cuda.threadIdx.x, y.shape[1], 128):\n    y[i, col] = unpack_int4(words[row, col // 8] >> 4 * (col % 8))[0] * scales[row, col // 128]"),
    ("look_up_tokens", "narrow stores", "global sectors", "i, row = cuda.blockIdx.x, tokens[cuda.blockIdx.x]\nfor k in range(cuda.threadIdx.x, words.shape[1], 128):\n    for n, code in enumerate(unpack_int4(words[row, k])):\n        y[i, 8 * k + n] = code * scales[row, k // 16]"),
]
# fmt: on
