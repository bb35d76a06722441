"""Chapter 02."""

from collections.abc import Iterator

import numpy as np

from ... import kernels
from ...kernels.support import CHAINS, FACTOR, STEPS_PER_ROUND, multiply_add_chains
from ..experiment import experiment
from ..results import Gpu, Sample
from .bench import random, timed_copy, timed_kernel
from .sizes import BLOCK, blocks, largest_product, stream_floats

_SIZES = (64, 128, 256, 512, 1024, 2048, 4096)
# Each kernel with the side of its square block.
_PRODUCTS = {
    "naive": (kernels.matmul_naive, 16),
    **{f"T = {tile}": (kernels.make_matmul_tiled(tile), tile) for tile in (8, 16, 32)},
}
_KERNELS = [*(kernel for kernel, _ in _PRODUCTS.values()), *map(kernels.make_matmul_lean, _SIZES)]


@experiment(_KERNELS, [*_PRODUCTS, "lean"], ["n", "flops"])
def matmul(gpu: Gpu) -> Iterator[Sample]:
    for n in (n for n in _SIZES if n <= largest_product(gpu)):
        (host_a, a), (host_b, b) = random(n, n), random(n, n, seed=1)
        product = host_a.astype(np.float64) @ host_b.astype(np.float64)
        runs = [(label, *launch, (n, n)) for label, launch in _PRODUCTS.items()]
        for label, kernel, side, shape in [
            *runs,
            ("lean", kernels.make_matmul_lean(n), 16, (n * n,)),
        ]:
            grid, inputs = (n // side, n // side), (a.reshape(shape), b.reshape(shape))
            expected = product.reshape(shape)
            timing = timed_kernel(kernel, grid, (side, side), inputs, expected, rtol=1e-4)
            yield Sample(label, {"n": n, "flops": 2 * n**3}, timing)


@experiment([multiply_add_chains], ["copy", "multiply-add"], ["bytes"])
def ceilings(gpu: Gpu) -> Iterator[Sample]:
    """The two roofs of the roofline: bytes per second, and float32 operations per second."""
    host, x = random(stream_floats(gpu))
    yield Sample("copy", {"bytes": 2 * host.nbytes}, timed_copy(host, x))
    yield multiply_adds(gpu)


def multiply_adds(gpu: Gpu) -> Sample:
    host, x = random(gpu.multiprocessors * 8192)
    rounds = 256
    steps = rounds * STEPS_PER_ROUND
    # Each chain is a geometric series, so one missing round would show in the sum.
    decay, terms = FACTOR**steps, CHAINS * host.astype(np.float64)
    expected = decay * (terms + sum(range(CHAINS))) + terms * (1 - decay) / (1 - FACTOR)
    timing = timed_kernel(
        multiply_add_chains, blocks(x.size), BLOCK, (x,), expected, (rounds,), rtol=1e-3
    )
    work = {"bytes": 2 * host.nbytes, "flops": 2 * CHAINS * steps * x.size}
    return Sample("multiply-add", work, timing)
