"""A residual's addition and the RMSNorm after it, as two kernels and as one."""

from collections.abc import Iterator

from course_lib import operators
from course_lib.lessons.common import workloads
from course_lib.measure.experiment import experiment
from course_lib.measure.results import Gpu, Sample
from course_lib.measure.sizes import BLOCK, blocks, stream_floats
from course_lib.operators import row_rule
from course_lib.support.aliases import DeviceArray, Kernel

import numpy as np
from numba import cuda

from ..kernels import add_residual

ROW = 4096


def rmsnorm_kernel(fused: bool) -> Kernel:
    """The one that `operators.rmsnorm` takes for float32 rows of that length."""
    return row_rule.row_launch("rmsnorm", 1, row_rule.plan(ROW), fused=fused).kernel


def _both_ways(rows: int) -> Iterator[Sample]:
    (host, x), (other, residual) = (workloads.repeated_rows(rows, ROW, seed) for seed in (0, 2))
    scale, total = workloads.signed(ROW, seed=1), cuda.device_array((rows, ROW), np.float32)
    answer = workloads.normalised(host + other, scale).astype(np.float32)
    inputs, params = (x, residual, cuda.to_device(scale)), {"rows": float(rows), "cols": ROW}
    workload = workloads.Workload("rmsnorm", inputs, (rows, ROW), answer, params)

    def apart(x: DeviceArray, residual: DeviceArray, scale: DeviceArray, y: DeviceArray) -> None:
        add_residual[blocks(x.size // 4), BLOCK](x.ravel(), residual.ravel(), total.ravel())
        operators.rmsnorm(total, scale, y)

    def fused(x: DeviceArray, residual: DeviceArray, scale: DeviceArray, y: DeviceArray) -> None:
        operators.rmsnorm(x, scale, (y, total), residual=residual)

    yield workload.sample("two kernels", apart)
    yield workload.sample("fused", fused)


@experiment([add_residual, *map(rmsnorm_kernel, (False, True))], ["two kernels", "fused"], ["rows"])
def residual_fusion(gpu: Gpu) -> Iterator[Sample]:
    yield from _both_ways(1)
    yield from _both_ways(stream_floats(gpu) // ROW)
