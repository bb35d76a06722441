"""Chooses the kernel for a product of row-major device matrices."""

from course_lib.kernels import launches
from course_lib.kernels.matmul_parts import DEPTH, TILE
from course_lib.support.aliases import DeviceArray, Kernel

import numpy as np

from .queue import Queue

_FEWEST_TILES = 32  # with fewer large tiles than this, most SMs would have no block


def matmul(queue: Queue, a: DeviceArray, b: DeviceArray, c: DeviceArray) -> None:
    (m, k), (_, n), aligned = a.shape, b.shape, queue.aligned(a, b, c)
    band = TILE * (launches.MOST_BLOCKS // 4)  # rows that one grid covers, with any tile
    for top in range(0, m, band):
        parts = (a, b, c) if m <= band else (a[top : top + band], b, c[top : top + band])
        queue.launch(matmul_launch(min(band, m - top), k, n, aligned), *parts)


def matmul_launch(m: int, k: int, n: int, aligned: bool) -> launches.Launch:
    whole = aligned and m % TILE == n % TILE == k % DEPTH == 0
    large = launches.top_rung(m, n, checked=not whole)
    return large if np.prod(large.grid) >= _FEWEST_TILES else launches.register_tiles(m, n, 32)


def headline_kernels() -> list[Kernel]:
    """The kernels that `gpu-course bench` times."""
    rungs = [launches.top_rung(1, 1, checked) for checked in (False, True)]
    return [each.kernel for each in (*rungs, launches.register_tiles(1, 1, 32))]
