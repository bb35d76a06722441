"""Chapter 09: the CPU's side of the comparison."""

import numpy as np
from numba import njit, uint64


@njit
def cpu_chase(ring: np.ndarray, at: int, steps: int) -> int:
    for _ in range(steps):
        at = ring[uint64(at)]  # unsigned, so that Numba adds no check for a negative index
    return at


@njit
def cpu_spin(value: int, added: int, flipped: int, steps: int) -> int:
    # An add and an exclusive-or, each waiting for the last: two cycles a step on current CPUs.
    for _ in range(steps):
        value = (value + added) ^ flipped
    return value


@njit
def cpu_laps(x: np.ndarray, laps: int) -> int:
    total = 0
    for lap in range(laps):
        for i in range(x.size):
            total += x[i] ^ lap  # differs by lap, so that the compiler cannot keep the sum
    return total
