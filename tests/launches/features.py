"""Launches that use the breadth of Numba. Their results and counters are in features_h100.json."""

import cmath
import math
from collections import namedtuple

import numba
import numpy as np
from case import Case, data, scattered
from numba import complex64, cuda, float32, float64, int8, int32, int64, njit, uint8, uint32, uint64
from numba import cuda as gpu

CASES: dict[str, Case] = {}
FULL = 0xFFFFFFFF
TAPS = data(5)
Box = namedtuple("Box", "values scale")
PARTICLE = np.dtype([("id", np.int32), ("mass", np.float32), ("speed", np.float64)], align=True)


def case(grid, block, make_args, shared_bytes=0):
    def register(kernel):
        CASES[kernel.__name__] = Case(kernel, grid, block, make_args, shared_bytes)
        return kernel

    return register


def ints(*shape):
    return data(*shape, dtype=np.int32)


def zeros(*shape, dtype=np.float64):
    return np.zeros(shape, dtype)


@cuda.jit(device=True)
def clamped(x, at, low=0):
    if at < low:
        return x[low]
    if at >= x.size:
        return float32(-1)
    return x[at]


@njit
def halves(n):
    return n // 2, n % 2


@case(2, 48, lambda: (data(70), data(96)))
@cuda.jit
def device_functions(x, y):
    i = cuda.grid(1)
    half, odd = halves(i)
    y[i] = clamped(x, i - 3) if odd else float32(half)


@case((2, 2, 2), (4, 3, 5), lambda: (data(10, 6, 8), data(10, 6, 8)))
@cuda.jit
def three_axes_and_other_spellings(x, y):
    col, row, plane = numba.cuda.grid(3)
    where = plane, row, col
    y[where] = x[plane][row][gpu.blockIdx.x * gpu.blockDim.x + gpu.threadIdx.x] + float32(
        gpu.laneid
    )


@case(1, 64, lambda: (scattered(64, 60), zeros(64, dtype=np.int32)))
@cuda.jit
def while_break_continue_else(x, y):
    i = cuda.grid(1)
    n, steps = x[i] + 1, 0
    while n != 1:
        steps += 1
        if steps > 30:
            break
        if n % 2 == 0:
            n //= 2
            continue
        n = 3 * n + 1
    else:
        steps += 100
    y[i] = steps


@case(1, 32, lambda: (data(32, 3), data(3), data(32)))
@cuda.jit
def loops_over_arrays_and_tuples(x, w, y):
    i = cuda.grid(1)
    total = float32(0)
    for k, (value, weight) in enumerate(zip(x[i], w), 1):  # noqa: B905
        total += float32(k) * value * weight
    for dx, dy in ((1, 2), (3, 4)):
        total += float32(dx * dy)
    y[i] = total


@case(1, 64, lambda: (data(200), data(64)))
@cuda.jit
def short_circuits(x, y):
    i = cuda.grid(1)
    if (i % 3 == 0 and x[i] > 4) or 10 < i < x[100 + i] * 6:
        y[i] = (i in (3, 12, 13)) + (i % 5 or 7)


@case(1, 32, lambda: (data(40, 12), data(32)))
@cuda.jit
def slices_and_negative_indices(x, y):
    i = cuda.grid(1)
    column = x[::-1, 1:-1:3][:, -2]
    y[i] = column[i] + x.T[2, i:][-1 - i % 2] + float32(len(x[i : 2 * i : 4]))


@case(1, 32, lambda: (data(32), (Box(data(64), 2), (1.5, data(32)))))
@cuda.jit
def tuple_arguments(y, nested):
    i = cuda.grid(1)
    box, (shift, z) = nested
    y[i] = box.values[i * box.scale] + shift + z[i]


@case(1, 32, lambda: (ints(32), zeros(16, 32)))
@cuda.jit
def integer_operators(x, y):
    i = cuda.grid(1)
    a, b = x[i] - 6, i - 16
    y[0, i], y[1, i], y[2, i] = a // 4, b % -5, a / 8
    y[3, i], y[4, i], y[5, i] = b >> 1, a << 3, ~a & b ^ 5 | 16
    y[6, i], y[7, i] = a**3, (uint32(b) + uint32(1)) % 1000
    y[8, i], y[9, i] = uint8(b * 20), int8(i * 9)
    y[10, i], y[11, i] = (uint32(i) - uint32(5)) >> 60, int32(2**31 - 1) + int32(i)
    y[12, i], y[13, i] = divmod(b, 3)
    y[14, i] = min(a, b, 2) + max(a, -1) + abs(b) + (a // b if b else 0)
    y[15, i] = (
        cuda.popc(int32(b)) + cuda.clz(int32(i)) + cuda.ffs(i) + cuda.brev(uint32(i)) // 2**27
    )


@case(1, 32, lambda: (data(32), zeros(8, 32)))
@cuda.jit
def floats_and_casts(x, y):
    i = cuda.grid(1)
    v = x[i] / float32(4) - float32(1.5)
    y[0, i] = math.exp(v) + math.sqrt(abs(v)) + math.erf(v) + math.atan2(v, float32(2))
    y[1, i] = math.floor(v) + math.ceil(v) + round(v) + int(v)
    y[2, i] = v // 0.7 + v % 0.7 + math.fmod(v, float32(0.7))
    y[3, i] = (float32(2**24) + v - float32(2**24)) + (2.0**24 + v - 2.0**24)
    y[4, i] = int32(v * 1e10) / 2**28 + uint32(v * 4)
    y[5, i] = max(v, float32(math.nan)) + math.isnan(math.log(v)) + v**2
    y[6, i] = cuda.fma(v, v, v) + cuda.selp(v > 0, v, -v) + np.tanh(v)
    y[7, i] = float32(v).view(int32) >> 23


@case(1, 32, lambda: (zeros(2, 32),))
@cuda.jit
def types_join_where_paths_do(y):
    i = cuda.grid(1)
    wide = float32(2**24)
    if i > 1000:
        wide = 0.0  # no thread comes here, and yet the sum below is a float64
    y[0, i] = wide + float32(1) - wide
    mixed = uint64(i)
    for _ in range(i % 2):
        mixed = int64(-7)
    y[1, i] = mixed // 2


@case(1, 64, lambda: (data(64, dtype=np.float16), data(64, dtype=np.float16)))
@cuda.jit
def half_precision(x, y):
    i = cuda.grid(1)
    v = x[i] / np.float16(7)
    y[i] = cuda.fp16.hfma(v, v, v) + v * np.float16(1000)


@case(1, 32, lambda: (data(32) + 1j * data(64)[32:], zeros(32, dtype=np.complex64)))
@cuda.jit
def complex_numbers(x, y):
    i = cuda.grid(1)
    z = x[i]
    y[i] = z * z.conjugate() / complex64(1 + 2j) + cmath.exp(z / 8) + abs(z) + complex(z.imag, 1)


@case(1, 32, lambda: (data(32).astype(np.complex64), zeros(32, dtype=np.complex128)))
@cuda.jit
def complex_numbers_move_as_two_floats(x, y):
    i = cuda.grid(1)
    y[i] = x[i] * 1j


@cuda.jit(device=True)
def staged_sum(size, *values):
    scratch = cuda.local.array(2, float32)
    scratch[0], scratch[1] = values
    return scratch[0] + scratch[1] * float32(size)


@case(1, 32, lambda: (data(32, 2), zeros(5, 32)))
@cuda.jit
def less_common_python(x, y):
    i = cuda.grid(1)
    first, second = x[..., 0][i], x[i, 1]

    def scaled(v):
        return v * first + i

    evens = range(0, i, 2)
    total = 0
    for k in evens:
        total += k
    for k in [1, 5]:
        total += k
    y[0, i] = scaled(total) + (lambda v: v - second)(3)
    y[1, i] = (i in range(3, 20, 4)) + 2 * (i not in [1, 2]) + 4 * ((i % 3, i % 2) < (1, 1))
    y[2, i] = min(np.finfo(np.float32).max, first) + np.iinfo(np.int16).max
    y[3, i] = cuda.libdevice.rsqrtf(first + float32(1)) + cuda.libdevice.fast_expf(-second)
    y[4, i] = staged_sum(3, first, second) + cuda.shfl_up_sync(mask=FULL, value=i, delta=1)


def particles():
    made = np.zeros(64, PARTICLE)
    made["mass"], made["speed"] = data(64), data(128)[64:]
    return made


@case(1, 64, lambda: (particles(), zeros(64)))
@cuda.jit
def records(p, y):
    i = cuda.grid(1)
    y[i] = p[i].mass * p[i]["speed"]


@case(3, 64, lambda: (ints(192), zeros(13, dtype=np.int32), zeros(8, dtype=np.uint32), zeros(2)))
@cuda.jit
def atomics(x, bins, words, reals):
    i = cuda.grid(1)
    v = x[i]
    cuda.atomic.add(bins, v, 1)
    cuda.atomic.max(words, 0, v)
    cuda.atomic.or_(words, 1, 1 << v)
    cuda.atomic.xor(words, 2, i * 7)
    cuda.atomic.inc(words, 3, 50)
    cuda.atomic.dec(words, 4, 50)
    cuda.atomic.add(words, 5, cuda.atomic.add(words, 6, 1))
    cuda.atomic.add(reals, 0, cuda.atomic.cas(words, 7, 0, 9) == 0)
    cuda.atomic.sub(reals, 1, v)


@case(2, 64, lambda: (data(128), zeros(6, 128)))
@cuda.jit
def shuffles_and_votes(x, y):
    i = cuda.grid(1)
    v = total = x[i]
    for offset in (16, 8, 4, 2, 1):
        total += cuda.shfl_down_sync(FULL, total, offset)
    y[0, i] = total
    y[1, i] = cuda.shfl_up_sync(FULL, v, 3) + cuda.shfl_xor_sync(FULL, v, 5)
    y[2, i] = cuda.shfl_sync(FULL, i, cuda.laneid + 40)
    y[3, i] = cuda.ballot_sync(FULL, v > 5) / 2**24 + cuda.match_any_sync(FULL, int32(v)) / 2**24
    y[4, i] = cuda.all_sync(FULL, i < 40) + 2 * cuda.any_sync(FULL, i == 70)
    over = int32(v > 11)
    y[5, i] = cuda.syncthreads_count(over) + cuda.syncthreads_and(over) + cuda.syncthreads_or(over)


@case(1, 64, lambda: (data(68), data(64)))
@cuda.jit
def local_and_constant_arrays(x, y):
    i = cuda.grid(1)
    taps, window = cuda.const.array_like(TAPS), cuda.local.array(5, float32)
    window[:] = 1
    for k in range(5):
        window[k] += x[i + k]
    y[i] = window[0] * taps[0] + window[1] * taps[1] + window[2] + window[3] + window[4] * TAPS[4]


@case(2, 64, lambda: (data(128), zeros(128)), shared_bytes=768)
@cuda.jit
def dynamic_shared_carved_up(x, y):
    t, i = cuda.threadIdx.x, cuda.grid(1)
    wide = cuda.shared.array(0, float64)[:64]
    narrow = cuda.shared.array(0, float32)[128:]
    wide[t], narrow[t] = i, x[i]
    cuda.syncthreads()
    y[i] = wide[63 - t] + narrow[t // 2]


@case(2, 32, lambda: (data(32), data(64), data(64)))
@cuda.jit
def arrays_chosen_at_run_time(a, b, y):
    source = a if cuda.blockIdx.x == 0 else b
    y[cuda.grid(1)] = source[cuda.threadIdx.x]


def partial_warp(name, dtype, active, pattern):
    @cuda.jit
    def kernel(x, on, index, y):
        table = cuda.shared.array(256, dtype)
        t = cuda.threadIdx.x
        if on[t]:
            at = index[t]
            table[at] = x[at]
        cuda.syncthreads()
        if on[t + 32]:
            y[t] = table[index[t + 32]]

    lane = np.arange(32, dtype=np.int32)
    on, index = np.tile(active(lane), 2), np.tile(pattern(lane), 2)
    CASES[f"partial_{name}"] = Case(
        kernel, 1, 32, lambda: (data(256, dtype=dtype), on.copy(), index.copy(), zeros(32))
    )


for name, active in {
    "low_half": lambda lane: lane < 16,
    "middle": lambda lane: (lane >= 8) & (lane < 24),
    "even": lambda lane: lane % 2 == 0,
    "thirds": lambda lane: lane % 3 == 0,
    "one": lambda lane: lane == 19,
}.items():
    partial_warp(f"f64_{name}_linear", np.float64, active, lambda lane: lane)
    partial_warp(f"f64_{name}_stride4", np.float64, active, lambda lane: 4 * lane)
    partial_warp(f"i16_{name}_stride8", np.int16, active, lambda lane: 8 * lane)
