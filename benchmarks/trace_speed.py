"""How fast the tracer is, with every check on: `python benchmarks/trace_speed.py`."""

import os
import statistics
import time
import tracemalloc
from collections.abc import Callable
from typing import Any

os.environ["GPU_COURSE_BACKEND"] = "simulator"

from course_lib import kernels, trace

import numpy as np

TILE = 16


def seconds(call: Callable[[], Any], runs: int) -> float:
    times = []
    for _ in range(runs):
        began = time.perf_counter()
        call()
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def product(kernel: Any, n: int) -> tuple[Any, ...]:
    a, b, c = np.random.default_rng(0).random((3, n, n), dtype=np.float32)
    return kernel, (n // TILE, n // TILE), (TILE, TILE), a, b, c


def copy(threads: int) -> tuple[Any, ...]:
    return kernels.copy_strided, threads // 256, 256, *np.ones((2, threads), np.float32), 1, 0


def row(name: str, launch: tuple[Any, ...]) -> None:
    tracemalloc.start()
    counters = trace(*launch).counters
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    accesses = sum(count for key, count in counters.items() if key.endswith("_elements"))
    taken = seconds(lambda: trace(*launch), 3)
    print(f"{name:24}{accesses:14,}{taken:10.3f}{taken / accesses * 1e9:12.1f}{peak / 2**20:10.0f}")


def main() -> None:
    tiled = kernels.make_matmul_tiled(TILE)
    launch = _, grid, block, *arrays = product(tiled, 64)
    simulated = seconds(lambda: tiled[grid, block](*arrays), 1)
    expected = arrays[2].copy()
    arrays[2][:] = np.nan
    traced = seconds(lambda: trace(*launch), 9)
    np.testing.assert_allclose(arrays[2], expected, rtol=1e-5)
    print(f"64x64 tiled product: simulator {simulated:.2f} s, tracer {traced * 1000:.1f} ms")
    print(f"The tracer is {simulated / traced:,.0f} times as fast.\n")
    print(f"{'Launch':24}{'Accesses':>14}{'Seconds':>10}{'ns/access':>12}{'Peak MiB':>10}")
    for n in (128, 256, 512):
        row(f"tiled product, {n}", product(tiled, n))
    for n in (128, 256):
        row(f"naive product, {n}", product(kernels.matmul_naive, n))
    for threads in (1 << 20, 1 << 22):
        row(f"copy, {threads:,}", copy(threads))


if __name__ == "__main__":
    main()
