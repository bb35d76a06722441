"""The experiments of chapter 10."""

from collections.abc import Callable, Iterator

from course_lib import kernels
from course_lib.kernels.launches import Launch
from course_lib.lessons.common import workloads
from course_lib.measure.experiment import experiment
from course_lib.measure.results import Gpu, Sample
from course_lib.measure.sizes import gibibyte_floats
from course_lib.operators import row_rule
from course_lib.support.aliases import DeviceArray, Dims, Kernel

import numpy as np
from numba import cuda

_LENGTHS = (64, 256, 1024, 4096, 16384, 65536, 262144)
_MODEL_LENGTHS = (32, 64, 128, 768, 4096, 5120, 16384, 32000, 50257, 131072)
_ROW_OPERATORS = ("softmax", "layernorm")
_PARAMS = ("cols", "bytes")


def _kernels(launches: Callable[[int, int], dict[str, Launch]]) -> list[Kernel]:
    return [launch.kernel for cols in _LENGTHS for launch in launches(1, cols).values()]


def _in_steps(rows: int, threads: Dims) -> Callable[[DeviceArray, DeviceArray], None]:
    scratch = cuda.device_array(rows, np.float32)

    def launch(x: DeviceArray, y: DeviceArray) -> None:
        for kernel, args in kernels.softmax_steps(x, y, scratch):
            kernel[rows, threads](*args)

    return launch


_STEPS = [kernel for kernel, _ in kernels.softmax_steps(*np.empty((3, 0)))]


@experiment(
    [*_STEPS, *_kernels(kernels.softmax_launches)],
    ["five kernels", "fused", "online", "held", "copy"],
    _PARAMS,
)
def softmax_passes(gpu: Gpu) -> Iterator[Sample]:
    for cols in _LENGTHS:
        rows = gibibyte_floats(gpu) // cols
        workload, launches = workloads.softmax(rows, cols), kernels.softmax_launches(rows, cols)
        yield workload.sample("five kernels", _in_steps(rows, launches["fused"].block))
        yield from (workload.sample(label, launch) for label, launch in launches.items())
        yield from workload.baseline("PyTorch")
        yield workloads.copy(rows, cols)


@experiment(_kernels(kernels.layernorm_launches), ["fused", "online", "held", "copy"], _PARAMS)
def layernorm_passes(gpu: Gpu) -> Iterator[Sample]:
    for cols in _LENGTHS:
        rows = gibibyte_floats(gpu) // cols
        workload, launches = workloads.layernorm(rows, cols), kernels.layernorm_launches(rows, cols)
        yield from (workload.sample(label, launch) for label, launch in launches.items())
        yield from workload.baseline("PyTorch")
        yield workloads.copy(rows, cols)


@experiment(
    [
        row_rule.row_launch(name, 1, row_rule.plan(cols)).kernel
        for name in _ROW_OPERATORS
        for cols in _MODEL_LENGTHS
    ],
    [*_ROW_OPERATORS, "copy"],
    ["rows", *_PARAMS],
)
def row_shapes(gpu: Gpu) -> Iterator[Sample]:
    """The operators at the row lengths of real models, and PyTorch's as "softmax: PyTorch"."""
    for cols in _MODEL_LENGTHS:
        rows = gibibyte_floats(gpu) // cols
        for name in _ROW_OPERATORS:
            yield from getattr(workloads, name)(rows, cols).beside_library(name, "PyTorch")
        yield workloads.copy(rows, cols)
