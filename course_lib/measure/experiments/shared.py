"""Chapter 04."""

import functools
from collections.abc import Iterator

import numpy as np
from numba import cuda

from ... import kernels
from ...kernels import banks
from ...kernels.transpose import ROWS, TILE
from ..experiment import experiment
from ..results import Gpu, Sample
from ..timer import time_gpu
from .bench import matches, random, timed_copy, timed_kernel
from .sizes import BLOCK, FLOAT_BYTES, blocks, stream_floats, stream_shape

_LAPS = 64
_SUM_THREADS = 1024  # with smaller blocks, the queue of atomics on one address hides all else


@experiment([kernels.read_banks], ["read"], ["stride", "bytes"])
def bank_stride(gpu: Gpu) -> Iterator[Sample]:
    host, x = random(banks.WORDS)
    grid, lanes = 16 * gpu.multiprocessors, np.arange(32)[:, None, None]
    offsets = np.arange(1, _LAPS + 1)[:, None] % 32 + 32 * np.arange(banks.READS_PER_LAP)
    for stride in range(1, 34):
        warp = host[lanes * stride + offsets].sum(axis=(1, 2), dtype=np.float64)
        expected = np.tile(warp, grid * BLOCK // 32)
        timing = timed_kernel(
            kernels.read_banks, grid, BLOCK, (x,), expected, (stride, _LAPS), 1e-4
        )
        read = expected.size * offsets.size * FLOAT_BYTES
        yield Sample("read", {"stride": stride, "bytes": read}, timing)


_TRANSPOSES = {
    "strided stores": kernels.transpose_strided_stores,
    "strided loads": kernels.transpose_strided_loads,
    "tiled": kernels.transpose_tiled,
    "padded": kernels.transpose_padded,
    "swizzled": kernels.transpose_swizzled,
}


@experiment(_TRANSPOSES.values(), [*_TRANSPOSES, "copy"], ["bytes"])
def transpose_ladder(gpu: Gpu) -> Iterator[Sample]:
    rows, cols = stream_shape(gpu)
    host, x = random(rows, cols)
    expected, moved = np.ascontiguousarray(host.T), {"bytes": 2 * host.nbytes}
    for label, kernel in _TRANSPOSES.items():
        grid = {
            "strided stores": (cols // TILE, rows // ROWS),
            "strided loads": (rows // TILE, cols // ROWS),
        }.get(label, (cols // TILE, rows // TILE))
        yield Sample(label, moved, timed_kernel(kernel, grid, (TILE, ROWS), (x,), expected))
    yield Sample("copy", moved, timed_copy(host, x))


_SUMS = {
    "neighbours": kernels.sum_neighbours,
    "halves": kernels.sum_halves,
    "shuffles": kernels.sum_shuffles,
}


@experiment([*_SUMS.values()], _SUMS, ["per_thread", "bytes"])
def block_sums(gpu: Gpu) -> Iterator[Sample]:
    # Small whole numbers of both signs, so that the sum is exact in any order.
    host = np.random.default_rng(0).integers(-3, 4, stream_floats(gpu), np.int8).astype(np.float32)
    x, expected = cuda.to_device(host), np.array([0.5 + host.sum(dtype=np.float64)])
    for per_thread in (1, 2, 4, 8, 16, 32, 64):
        grid = host.size // per_thread // _SUM_THREADS
        for label, kernel in _SUMS.items():
            total = cuda.to_device(np.full(1, 0.5, np.float32))
            launch = functools.partial(kernel[grid, _SUM_THREADS, 0, 4 * _SUM_THREADS], x, total)
            timing = time_gpu(launch, functools.partial(matches, total, expected))
            yield Sample(label, {"per_thread": per_thread, "bytes": host.nbytes}, timing)


_NEGATIONS = {"direct": kernels.negate_in_runs, "staged": kernels.negate_staged}


@experiment(_NEGATIONS.values(), _NEGATIONS, ["bytes"])
def staging(gpu: Gpu) -> Iterator[Sample]:
    host, x = random(stream_floats(gpu))
    for label, kernel in _NEGATIONS.items():
        timing = timed_kernel(kernel, blocks(x.size), banks.THREADS, (x,), -host)
        yield Sample(label, {"bytes": 2 * host.nbytes}, timing)
