"""Chapter 01."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from ... import kernels
from ...kernels.locality import READS_PER_THREAD
from ..experiment import experiment
from ..results import Gpu, Sample, Timing
from ..timer import time_host
from .bench import random, timed_kernel
from .sizes import BLOCK, FLOAT_BYTES, stream_floats

_ORDERS = {"by rows": kernels.cpu_sum_by_rows, "by columns": kernels.cpu_sum_by_columns}


@experiment(_ORDERS.values(), _ORDERS, ["bytes"], on_cpu=True)
def cpu_order() -> Iterator[Sample]:
    x = np.random.default_rng(0).integers(0, 100, (4000, 4000), dtype=np.int32)
    for label, function in _ORDERS.items():
        yield Sample(label, {"bytes": x.nbytes}, _timed_sum(function, x))


def _timed_sum(function: Callable[[np.ndarray], int], x: np.ndarray) -> Timing:
    return time_host(lambda: function(x), lambda: function(x) == x.sum(dtype=np.int64))


@experiment([kernels.reread], ["reread"], ["working_set", "bytes"])
def working_set(gpu: Gpu) -> Iterator[Sample]:
    """The same number of reads, spread over ever more distinct data."""
    host, x = random(stream_floats(gpu))
    chunk = BLOCK * READS_PER_THREAD
    grid = 8 * x.size // chunk
    chunk_sums = host.reshape(-1, READS_PER_THREAD, BLOCK).sum(axis=1, dtype=np.float64)
    l2_chunks = gpu.l2_bytes / (chunk * FLOAT_BYTES)
    wanted = (math.ceil(l2_chunks * 2 ** (step / 3)) for step in range(-9, 10))  # L2/8 to 8·L2
    for chunks in sorted({min(count, len(chunk_sums)) for count in wanted}):
        expected = chunk_sums[np.arange(grid) % chunks].ravel()
        inputs = (x[: chunks * chunk],)
        timing = timed_kernel(kernels.reread, grid, BLOCK, inputs, expected, rtol=1e-5)
        sizes = {"working_set": chunks * chunk * FLOAT_BYTES, "bytes": grid * chunk * FLOAT_BYTES}
        yield Sample("reread", sizes, timing)
