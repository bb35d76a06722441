"""The kernels that only chapter 14 uses."""

from course_lib.intrinsics import load4, store4
from course_lib.kernels import Vector

from numba import cuda, float32


@cuda.jit(device=True)
def code_of(word: int, n: int) -> float:
    """The nth 4-bit code in a word."""
    field = (word >> 4 * n) & 15
    return float32((field ^ 8) - 8)  # 0 to 7 stay as they are, and 8 to 15 become -8 to -1


@cuda.jit(device=True)
def unpack_by_converting(word: int) -> tuple[float, ...]:
    low = code_of(word, 0), code_of(word, 1), code_of(word, 2), code_of(word, 3)
    high = code_of(word, 4), code_of(word, 5), code_of(word, 6), code_of(word, 7)
    return low + high


@cuda.jit
def add_residual(x: Vector, residual: Vector, total: Vector) -> None:
    """For a length that is a multiple of 4, with a thread for each four."""
    i = 4 * cuda.grid(1)
    if i < x.size:
        a, b = load4(x, i), load4(residual, i)
        store4(total, i, (a[0] + b[0], a[1] + b[1], a[2] + b[2], a[3] + b[3]))
