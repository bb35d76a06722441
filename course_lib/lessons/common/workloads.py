"""Large random problems, each with its answer in float64, for our kernels and for the baselines.

Results are compared on the device, since bringing a gibibyte back would take most of the time.
"""

import gc
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from course_lib import operators
from course_lib.kernels.layernorm import EPSILON
from course_lib.kernels.support import flag_far, repeat
from course_lib.measure.harness import poisoned
from course_lib.measure.results import Sample
from course_lib.measure.sizes import FLOAT_BYTES
from course_lib.measure.timer import time_gpu
from course_lib.support.aliases import DeviceArray

import numpy as np
from numba import cuda

from . import baselines

TOLERANCE = 1e-4  # of an element's size plus the typical size. TF32 fails it.
_PATTERN_FLOATS = 1 << 22


@dataclass(frozen=True)
class Workload:
    """The result has `shape`, and is `answer` over and over. `params` go into every sample."""

    name: str
    inputs: tuple[DeviceArray, ...]
    shape: tuple[int, ...]
    answer: np.ndarray
    params: dict[str, float]

    def solved_by(self, out: DeviceArray) -> bool:
        return _near(out, self.answer, TOLERANCE)

    def sample(self, label: str, launch: Callable[..., object]) -> Sample:
        """Times `launch(*inputs, out)`."""
        out = poisoned(self.shape)
        timing = time_gpu(lambda: launch(*self.inputs, out), lambda: self.solved_by(out))
        return Sample(label, self.params, timing)

    def baseline(self, label: str) -> Iterator[Sample]:
        """The library's time, or nothing if it is not installed."""
        if not baselines.missing():
            yield Sample(
                label, self.params, baselines.timed(self.name, self.inputs, self.solved_by)
            )

    def beside_library(self, label: str, library: str) -> Iterator[Sample]:
        """The time of our operator, and the library's under a label such as "matmul: cuBLAS"."""
        yield self.sample(label, getattr(operators, self.name))
        yield from self.baseline(f"{label}: {library}")


def _near(out: DeviceArray, answer: np.ndarray, tolerance: float) -> bool:
    flag, pattern = cuda.to_device(np.zeros(1, np.float32)), cuda.to_device(answer.ravel())
    typical = float(np.sqrt(np.mean(np.square(answer))))
    flag_far[4096, 256](out.reshape(out.size), pattern, tolerance, tolerance * typical, flag)
    return not flag.copy_to_host()[0]


def signed(*shape: int, seed: int = 0) -> np.ndarray:
    """In [−1, 1). Sums of these cancel, so their rounding errors show."""
    return 2 * np.random.default_rng(seed).random(shape, dtype=np.float32) - 1


def repeated_rows(rows: int, cols: int, seed: int = 0) -> tuple[np.ndarray, DeviceArray]:
    """An odd number of random rows as float64, and a device matrix in which they recur."""
    gc.collect()  # compiling can leave the last problem's arrays in a cycle, and they are large
    pattern = 4 * signed(min(_PATTERN_FLOATS // cols | 1, rows), cols, seed=seed)
    x = cuda.device_array(rows * cols, np.float32)
    repeat[4096, 256](cuda.to_device(pattern.ravel()), x)
    return pattern.astype(np.float64), x.reshape(rows, cols)


def product(m: int, k: int, n: int) -> Workload:
    a, b = signed(m, k), signed(k, n, seed=1)
    answer = (a.astype(np.float64) @ b.astype(np.float64)).astype(np.float32)
    params: dict[str, float] = {"m": m, "k": k, "n": n, "flops": 2 * m * k * n}
    return Workload("matmul", (cuda.to_device(a), cuda.to_device(b)), (m, n), answer, params)


def softmax(rows: int, cols: int) -> Workload:
    host, x = repeated_rows(rows, cols)
    powers = np.exp(host - host.max(axis=1, keepdims=True))
    return _streaming("softmax", (x,), powers / powers.sum(axis=1, keepdims=True))


def layernorm(rows: int, cols: int) -> Workload:
    (host, x), scale, shift = repeated_rows(rows, cols), signed(cols, seed=1), signed(cols, seed=2)
    mean, variance = host.mean(axis=1, keepdims=True), host.var(axis=1, keepdims=True)
    answer = (host - mean) / np.sqrt(variance + EPSILON) * scale + shift
    return _streaming("layernorm", (x, cuda.to_device(scale), cuda.to_device(shift)), answer)


def rmsnorm(rows: int, cols: int) -> Workload:
    (host, x), scale = repeated_rows(rows, cols), signed(cols, seed=1)
    return _streaming("rmsnorm", (x, cuda.to_device(scale)), normalised(host, scale))


def normalised(rows: np.ndarray, scale: np.ndarray) -> np.ndarray:
    return rows / np.sqrt(np.mean(np.square(rows), axis=1, keepdims=True) + EPSILON) * scale


def copy(rows: int, cols: int) -> Sample:
    """The driver's own device-to-device copy of a matrix of that shape."""
    host, x = repeated_rows(rows, cols)
    return _streaming("copy", (x,), host).sample("copy", lambda x, out: out.copy_to_device(x))


def streamed(rows: int, cols: int) -> dict[str, float]:
    """`bytes` is the least that must move: the matrix in, and the result out."""
    return {"rows": rows, "cols": cols, "bytes": 2 * FLOAT_BYTES * rows * cols}


def _streaming(name: str, inputs: tuple[DeviceArray, ...], answer: np.ndarray) -> Workload:
    shape = inputs[0].shape
    return Workload(name, inputs, shape, answer.astype(np.float32), streamed(*shape))
