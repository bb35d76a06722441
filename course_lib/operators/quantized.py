"""A matrix stored as small integers, with a scale for each group of them."""

from dataclasses import dataclass

from course_lib.kernels import quantization
from course_lib.support.aliases import DeviceArray

import numpy as np
from numba import cuda

from . import arguments, calls
from .arguments import Operand, Output
from .libraries import Array
from .queue import FLOAT32, Queue

_WORD_BITS = 32


@dataclass(frozen=True, eq=False, repr=False)
class Quantized:
    """What `quantize` makes of a matrix of `shape`. A weight is its code times its group's scale.

    `words` is int32, and holds each row's two's-complement codes of `bits` bits, lowest bits first,
    with zeros to fill the last group. `scales` is float16, with a column for each group of 128.
    """

    words: Array
    scales: Array
    bits: int
    shape: tuple[int, int]

    @property
    def nbytes(self) -> int:
        return int(self.words.nbytes + self.scales.nbytes)

    def dequantize(self) -> Array:
        """The weights as a float32 matrix of the same kind as `words`.

        It is for checking accuracy: the CPU does the work, and the call waits for the GPU.
        """

        def rule(queue: Queue, words: DeviceArray, scales: DeviceArray, w: DeviceArray) -> None:
            cuda.synchronize()
            stored = words.copy_to_host(), scales.copy_to_host()
            w.copy_to_device(quantization.dequantized(*stored, self.bits, self.shape[1]).copy())
            cuda.synchronize()

        return calls.run(rule, operands(self, "self"), Output(tuple(self.shape), FLOAT32))[0]

    def __repr__(self) -> str:
        return f"Quantized(shape={self.shape}, bits={self.bits}, nbytes={self.nbytes:,})"


def layout(shape: tuple[int, ...], bits: int) -> tuple[Output, Output]:
    """The words and the scales for a matrix of that shape."""
    if bits not in (8, 4):
        raise ValueError(f"bits is {bits!r}, and must be 8 or 4.")
    rows, groups = shape[0], -(-shape[1] // quantization.GROUP)
    words = groups * quantization.GROUP * int(bits) // _WORD_BITS
    return (
        Output((rows, words), np.dtype(np.int32), name="words"),
        Output((rows, groups), np.dtype(np.float16), name="scales"),
    )


def operands(w: Quantized, name: str) -> list[Operand]:
    """Its words and scales. They are checked, since a caller may have loaded or moved them."""
    found = []
    for part in layout(w.shape, w.bits):
        each = arguments.operand(f"{name}.{part.name}", getattr(w, part.name), 2, (part.dtype,))
        if each.shape != part.shape:
            raise ValueError(
                f"{each.name} has the shape {each.shape}, and a matrix of {w.shape} in "
                f"{w.bits} bits needs {part.shape}."
            )
        found.append(each)
    return found
