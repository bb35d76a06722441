"""Kernels that serve measurements: they keep the GPU busy, poison an output or find a ceiling."""

from numba import cuda, float32

from .arrays import Vector

CHAINS = 8
STEPS_PER_ROUND = 64


@cuda.jit
def keep_busy(x: Vector, steps: int) -> None:
    value = x[0]
    for _ in range(steps):
        value = value * float32(0.5) + float32(1)
    x[0] = value


@cuda.jit
def fill(x: Vector, value: float) -> None:
    for i in range(cuda.grid(1), x.size, cuda.gridsize(1)):
        x[i] = value


@cuda.jit
def multiply_add_chains(x: Vector, y: Vector, scale: float, rounds: int) -> None:
    # Independent chains held in registers: arithmetic with no memory to wait for.
    i = cuda.grid(1)
    factor, term = float32(scale), x[i]
    chains = cuda.local.array(CHAINS, float32)
    for chain in range(CHAINS):
        chains[chain] = chain
    for _ in range(rounds):
        for _step in range(STEPS_PER_ROUND):
            for chain in range(CHAINS):
                chains[chain] = chains[chain] * factor + term
    total = float32(0)
    for chain in range(CHAINS):
        total += chains[chain]
    y[i] = total
