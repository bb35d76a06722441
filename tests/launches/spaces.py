"""Launches that use local memory, textures and 16-byte accesses. See spaces_h100.json."""

import functools

from course_lib.intrinsics import load4, store4, tex2d
from course_lib.textures import Texture

import numpy as np
from case import Case, data, scattered
from numba import cuda, float32, float64, uint8

CASES: dict[str, Case] = {}
LANES = np.arange(64, dtype=np.int32) % 32


def make_local(dtype):
    @cuda.jit
    def local(x, order, index, y):
        t = cuda.threadIdx.x
        mine = cuda.local.array(128, dtype)
        for k in range(order.size):  # an order from data keeps the stores apart
            mine[order[k]] = x[k]
        at = index[t]
        if at >= 0:
            mine[at] = t
            y[t] = mine[at + order[1]]

    return local


def local_arguments(index):
    return data(128), np.arange(128, dtype=np.int32), index, np.zeros(64, np.float32)


for dtype in (float32, float64, uint8):
    for name, index in {
        "same": 0 * LANES + 5,
        "lane": LANES,
        "pairs": LANES // 2,
        "alternate": LANES % 2,
        "eights": LANES // 8,
        "scattered": scattered(64, 127),
        "some_idle": np.where(LANES < 11, LANES // 3, -1),
    }.items():
        arguments = functools.partial(local_arguments, index)
        CASES[f"local_{dtype}_{name}"] = Case(make_local(dtype), 1, 64, arguments)


@cuda.jit
def wide(x, index, y):
    t = cuda.threadIdx.x
    tile = cuda.shared.array((256, 4), float32, alignment=16)
    for turn in range(4):
        store4(tile, (t + 64 * turn, 0), load4(x, 4 * (t + 64 * turn)))
    cuda.syncthreads()
    at = index[t]
    a, b, c, d = load4(tile, (at, 0))
    store4(y, (at % 2 + 2 * t, 0), (d, c, b, a))


def wide_arguments(index):
    return data(1024), index, np.zeros((128, 4), np.float32)


for name, index in {
    "lane": LANES,
    "same": 0 * LANES,
    "pairs": LANES // 2,
    "fours": LANES % 4,
    "stride_2": 2 * LANES,
    "stride_8": 8 * LANES,
    "scattered": scattered(64, 256),
}.items():
    CASES[f"wide_{name}"] = Case(wide, 1, 64, functools.partial(wide_arguments, index))


@cuda.jit
def fetches(image, y):
    i = cuda.grid(1)
    if i < y.size:
        y[i] = tex2d(image, i % 9, i // 9) + tex2d(image, i * 0.25, 1.5)


CASES["fetches"] = Case(fetches, 2, 64, lambda: (Texture(data(8, 8)).handle, data(70)))
