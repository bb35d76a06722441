"""Chapter 02."""

from collections.abc import Iterator

import numpy as np

from ... import kernels
from ...kernels.support import CHAINS, STEPS_PER_ROUND, multiply_add_chains
from ..experiment import experiment
from ..results import Gpu, Sample
from .bench import random, timed_copy, timed_kernel
from .sizes import BLOCK, blocks, largest_product, stream_floats

# Each kernel with the side of its square block.
_PRODUCTS = {
    "naive": (kernels.matmul_naive, 16),
    "chunked": (kernels.make_matmul_chunked(16), 16),
    **{f"T = {tile}": (kernels.make_matmul_tiled(tile), tile) for tile in (8, 16, 32)},
}


@experiment([kernel for kernel, _ in _PRODUCTS.values()], _PRODUCTS, ["n", "flops"])
def matmul(gpu: Gpu) -> Iterator[Sample]:
    n = 64
    while n <= largest_product(gpu):
        (host_a, a), (host_b, b) = random(n, n), random(n, n, seed=1)
        expected = host_a.astype(np.float64) @ host_b.astype(np.float64)
        for label, (kernel, side) in _PRODUCTS.items():
            grid = blocks(n, side), blocks(n, side)
            timing = timed_kernel(kernel, grid, (side, side), (a, b), expected, rtol=1e-4)
            yield Sample(label, {"n": n, "flops": 2 * n**3}, timing)
        n *= 2


@experiment([multiply_add_chains], ["copy", "multiply-add"], ["bytes"])
def ceilings(gpu: Gpu) -> Iterator[Sample]:
    """The two roofs of the roofline: bytes per second, and float32 operations per second."""
    host, x = random(stream_floats(gpu))
    yield Sample("copy", {"bytes": 2 * host.nbytes}, timed_copy(host, x))

    host, x = random(gpu.multiprocessors * 8192)
    rounds, scale = 64, 1 - 2.0**-12
    steps = rounds * STEPS_PER_ROUND
    # Each chain is a geometric series, so one missing round would show in the sum.
    decay = scale**steps
    expected = decay * sum(range(CHAINS)) + CHAINS * (1 - decay) / (1 - scale) * host.astype(float)
    timing = timed_kernel(
        multiply_add_chains, blocks(x.size), BLOCK, (x,), expected, (scale, rounds), rtol=1e-3
    )
    work = {"bytes": 2 * host.nbytes, "flops": 2 * CHAINS * steps * x.size}
    yield Sample("multiply-add", work, timing)
