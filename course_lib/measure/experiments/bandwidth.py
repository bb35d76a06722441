"""Chapters 04 and 09: the GPU's bandwidths. `bytes` is what all the threads receive or store."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numba import cuda

from ...kernels import bandwidth as kernels
from ...kernels.bandwidth import CONSTANTS, LOADS_PER_LAP, ROW, THREADS
from ...kernels.support import multiply_add_chains
from ...textures import Texture
from ..experiment import experiment
from ..machine import sm_limit
from ..results import Gpu, Sample, Timing
from ..timer import time_gpu
from .bench import matches, random, timed_kernel
from .sizes import BLOCK, FLOAT_BYTES, KIB, blocks, doublings, stream_floats
from .tiling import multiply_adds

_ROW_BYTES = ROW * FLOAT_BYTES


def _shape(gpu: Gpu, size: int) -> tuple[int, int]:
    """A working set as parts × rows. All SMs lap a small one, and each has a part of a large one.

    A part must be well past L1. Without parts, an SM could follow another through DRAM, and hit.
    """
    parts = gpu.multiprocessors if size >= 512 * KIB * gpu.multiprocessors else 1
    return parts, size // parts // _ROW_BYTES


def _sample(gpu: Gpu, label: str, size: int, timing: Timing, **sizes: int) -> Sample:
    parts, rows = _shape(gpu, size)
    moved = gpu.multiprocessors * _steps(gpu) * _ROW_BYTES
    return Sample(
        label, {"working_set": parts * rows * _ROW_BYTES, **sizes, "bytes": moved}, timing
    )


def _steps(gpu: Gpu) -> int:
    """Enough to lap the largest working set several times."""
    return max(2048, 4 * stream_floats(gpu) // ROW // gpu.multiprocessors)


def _reader(gpu: Gpu, largest: int) -> Callable[[Any, int], Timing]:
    host, x = random(largest // _ROW_BYTES, 2, THREADS, 4)
    row_sums = (host[:, 0] + host[:, 1]) @ np.ones(4, np.float32)
    grid, steps, flat = gpu.multiprocessors, _steps(gpu), x.ravel()

    def read(kernel: Any, size: int) -> Timing:
        parts, rows = _shape(gpu, size)
        expected = np.empty((grid, THREADS), np.float32)
        for block in range(grid):
            visits = np.bincount((block * rows // grid + np.arange(steps)) % rows, minlength=rows)
            expected[block] = visits.astype(np.float32) @ row_sums[block % parts * rows :][:rows]
        inputs = (flat[: parts * rows * ROW].reshape(parts, rows * ROW),)
        return timed_kernel(kernel, grid, THREADS, inputs, expected.ravel(), (steps,), 1e-3)

    return read


_CARVE_OUTS = {"least shared": 0, "half": 50, "most shared": 100}


@experiment(
    map(kernels.make_lap_reading, _CARVE_OUTS.values()),
    _CARVE_OUTS,
    ["working_set", "carve_out", "bytes"],
)
def carve_out(gpu: Gpu) -> Iterator[Sample]:
    read = _reader(gpu, 512 * KIB)
    for size in doublings(_ROW_BYTES, 512 * KIB, 4, _ROW_BYTES):
        for label, percent in _CARVE_OUTS.items():
            timing = read(kernels.make_lap_reading(percent), size)
            yield _sample(gpu, label, size, timing, carve_out=percent)


def _written(gpu: Gpu, size: int) -> Timing:
    row = np.tile(np.arange(THREADS, dtype=np.float32).repeat(4), 2)
    expected = np.tile(row, _shape(gpu, size))
    return timed_kernel(
        kernels.lap_writing, gpu.multiprocessors, THREADS, (), expected, (_steps(gpu),)
    )


@experiment(
    [kernels.make_lap_reading(), kernels.lap_writing], ["read", "write"], ["working_set", "bytes"]
)
def bandwidth_sweep(gpu: Gpu) -> Iterator[Sample]:
    largest = FLOAT_BYTES * stream_floats(gpu)
    read = _reader(gpu, largest)
    for size in doublings(_ROW_BYTES, largest, 2, _ROW_BYTES):
        yield _sample(gpu, "read", size, read(kernels.make_lap_reading(), size))
    for size in doublings(max(gpu.l2_bytes / 16, _ROW_BYTES), largest, 1, _ROW_BYTES):
        yield _sample(gpu, "write", size, _written(gpu, size))


_LAPS = 1024
_LAPPERS = {
    "shared": kernels.lap_shared,
    "global": kernels.lap_global,
    "local": kernels.lap_local,
    "constant": kernels.lap_constant,
    "texture": kernels.lap_texture,
}


def _lap_sums(table: np.ndarray, first: Any, step: int) -> np.ndarray:
    """What the kernels' `lap` returns, for each of `first`."""
    starts = (np.arange(4)[:, None] + np.arange(LOADS_PER_LAP)).ravel() * step
    offsets = (starts[:, None] + np.arange(4)).ravel()
    return table[np.add.outer(first, offsets)].sum(axis=-1, dtype=np.float64) * _LAPS / 4


@experiment([multiply_add_chains, *_LAPPERS.values()], ["register", *_LAPPERS], ["bytes"])
def space_bandwidth(gpu: Gpu) -> Iterator[Sample]:
    """Tables small enough to hit. A multiply-add reads two registers, and so counts as 8 bytes."""
    arithmetic = multiply_adds(gpu)
    yield Sample("register", {"bytes": 4 * arithmetic.params["flops"]}, arithmetic.timing)

    (host, x), lanes, full = (
        random(kernels.FLOATS),
        np.arange(32),
        (32 * gpu.multiprocessors, BLOCK),
    )
    # One block to an SM, with few enough threads that their local arrays fit in L1.
    local_threads = (
        sm_limit("SHARED_MEMORY") // 2 // (kernels.LOCAL_FLOATS * FLOAT_BYTES) // 32 * 32
    )
    image = host.reshape(32, 32)
    texels = sum(image[top : top + 4 * LOADS_PER_LAP].sum(axis=0) for top in range(4)) * _LAPS / 4
    with Texture(image, filter="nearest") as texture:
        for label, (grid, block), inputs, sums in (
            ("shared", full, (x,), _lap_sums(host, 4 * lanes, 128)),
            ("global", full, (x,), _lap_sums(host, 4 * lanes, 128)),
            ("local", (gpu.multiprocessors, local_threads), (x,), _lap_sums(host, 0, 4)),
            ("constant", full, (), CONSTANTS[:64].sum() * _LAPS / 4),
            ("texture", full, (texture.handle,), texels),
        ):
            expected = np.resize(sums, grid * block)
            timing = timed_kernel(_LAPPERS[label], grid, block, inputs, expected, (_LAPS,), 1e-3)
            yield Sample(label, {"bytes": expected.size * _LAPS * LOADS_PER_LAP * 16}, timing)


def _added(host: np.ndarray, x: Any, lines: int) -> Timing:
    counts = cuda.to_device(np.zeros(32 * lines, np.float32))
    launch = functools.partial(kernels.add_to_lines[blocks(x.size), BLOCK], x, counts)
    return time_gpu(launch, lambda: matches(counts, host.reshape(-1, counts.size).sum(axis=0)))


@experiment([kernels.add_to_lines], ["atomics"], ["lines", "updates"])
def hot_line(gpu: Gpu) -> Iterator[Sample]:
    host = np.random.default_rng(0).integers(1, 4, 1 << 23).astype(np.float32)  # sums stay exact
    x = cuda.to_device(host)
    for lines in (1 << power for power in range(13)):
        yield Sample("atomics", {"lines": lines, "updates": x.size}, _added(host, x, lines))
