"""Large random matrices on the device, in each format, with their products in float64."""

import gc
import math
from collections.abc import Callable

from course_lib import operators
from course_lib.kernels.quantization import GROUP, dequantized, quantized
from course_lib.kernels.support import repeat
from course_lib.lessons.common.workloads import signed
from course_lib.measure.results import Sample
from course_lib.measure.timer import time_gpu
from course_lib.operators.libraries import Array
from course_lib.support.aliases import DeviceArray

import numpy as np
from numba import cuda

# The weights recur after this many, which is a whole number of rows of every length that we time.
PERIOD = 9 * math.lcm(16384, 14336)
# Of an element's size plus the typical size: four times what rounding to 16 bits can do.
_TOLERANCE = {"float32": 1e-4, "float16": 2**-9, "bfloat16": 2**-6}


def _recurring(pattern: np.ndarray, count: int) -> DeviceArray:
    flat = cuda.device_array(count, pattern.dtype)
    repeat[4096, 256](cuda.to_device(pattern.ravel()), flat)
    return flat


class Weights:
    """`count` weights of a dtype, or of "int8" or "int4", to cut matrices from."""

    def __init__(self, stored_as: str, count: int) -> None:
        gc.collect()  # compiling can leave the last format's arrays in a cycle
        self.bits = {"int8": 8, "int4": 4}.get(stored_as)
        self.vector_dtype = np.dtype("float16" if self.bits else stored_as)
        pattern = np.random.default_rng(0).standard_normal((1, PERIOD)).astype(self.vector_dtype)
        parts: list[tuple[np.ndarray, int]] = [(pattern, 1)]  # each with the weights in an element
        if self.bits:
            words, scales = quantized(pattern, self.bits)
            pattern = dequantized(words, scales, self.bits, PERIOD)
            parts = [(words, 32 // self.bits), (scales, GROUP)]
        self._values = pattern.astype(np.float64)
        self._arrays = [(_recurring(part, count // each), each) for part, each in parts]

    def product(self, rows: int, cols: int, start: int = 0) -> "Product":
        """With the matrix that begins at `start`, which is a multiple of PERIOD."""
        arrays = [
            flat[start // each : (start + rows * cols) // each].reshape(rows, cols // each)
            for flat, each in self._arrays
        ]
        x = signed(cols, seed=1).astype(self.vector_dtype)
        answer = np.resize(self._values.reshape(-1, cols) @ x.astype(np.float64), rows)
        return Product(arrays, self.bits, x, answer)


class Product:
    """`w @ x`. `params` go into every sample, whose `bytes` are those of `w`, `x` and `y`."""

    def __init__(
        self, arrays: list[DeviceArray], bits: int | None, x: np.ndarray, answer: np.ndarray
    ) -> None:
        shape = len(answer), len(x)
        self.w: Array = (
            operators.Quantized(arrays[0], arrays[1], bits, shape) if bits else arrays[0]
        )
        self.x, self.y = cuda.to_device(x), cuda.device_array(len(answer), x.dtype)
        moved = sum(each.nbytes for each in (*arrays, self.x, self.y))
        self.params: dict[str, float] = {"rows": shape[0], "cols": shape[1], "bytes": moved}
        self._answer = answer

    def poison(self) -> None:
        self.y.copy_to_device(np.full(self.y.shape, np.nan, self.y.dtype))

    def solved_by(self, out: DeviceArray) -> bool:
        tolerance, typical = _TOLERANCE[out.dtype.name], np.sqrt(np.mean(self._answer**2))
        got = out.copy_to_host().astype(np.float64)
        return np.allclose(got, self._answer, tolerance, tolerance * typical)

    def sample(self, label: str, launch: Callable[..., object] = operators.matvec) -> Sample:
        """Times `launch(w, x, y)`."""
        self.poison()
        timing = time_gpu(lambda: launch(self.w, self.x, self.y), lambda: self.solved_by(self.y))
        return Sample(label, self.params, timing)
