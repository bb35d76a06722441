"""Products of a few rows with a large matrix: by the number of rows, and by the splits of K."""

import functools
from collections.abc import Iterator

from course_lib import operators
from course_lib.kernels.matmul_shapes import SHORT, make_add_partials, make_matmul_split
from course_lib.lessons.common import workloads
from course_lib.measure.experiment import experiment
from course_lib.measure.results import Gpu, Sample
from course_lib.measure.sizes import largest_product
from course_lib.operators import product_rule
from course_lib.operators.queue import Queue

_BATCHES = [2**power for power in range(10)]
_SPLITS = [2**power for power in range(8)]


@experiment(
    product_rule.kernels_for(*((m, 8192, 8192) for m in _BATCHES)),
    ["matmul"],
    ["m", "k", "n", "flops"],
)
def batch_size(gpu: Gpu) -> Iterator[Sample]:
    n = 2 * largest_product(gpu)
    whole = workloads.product(_BATCHES[-1], n, n)
    a, b = whole.inputs
    for m in _BATCHES:
        params = whole.params | {"m": m, "flops": 2 * m * n * n}
        part = workloads.Workload("matmul", (a[:m], b), (m, n), whole.answer[:m], params)
        yield part.sample("matmul", operators.matmul)


def _in_splits(workload: workloads.Workload, splits: int) -> Sample:
    run = functools.partial(product_rule.run, Queue(), product_rule.Plan(SHORT, splits))
    params = workload.params | {"splits": splits, "blocks": splits * SHORT.count(*workload.shape)}
    return Sample("split", params, workload.sample("split", run).timing)


@experiment(
    [make_matmul_split(SHORT, False), make_add_partials(False)], ["split"], ["splits", "blocks"]
)
def split_k(gpu: Gpu) -> Iterator[Sample]:
    workload = workloads.product(SHORT.rows, 4096, 4096)
    yield from (_in_splits(workload, splits) for splits in _SPLITS)
