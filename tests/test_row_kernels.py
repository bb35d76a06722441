"""The row operators' kernels and the transpose, as the rule launches them, for any shape."""

from course_lib import backend, trace
from course_lib.kernels import launches
from course_lib.operators import row_rule
from course_lib.operators.queue import Queue

import numpy as np
import pytest
from ml_dtypes import bfloat16
from numba import cuda

NAMES = ["softmax", "layernorm", "rmsnorm", "rmsnorm with a residual"]
TOLERANCES = {np.float32: 2e-5, np.float16: 1e-3, bfloat16: 8e-3}
EPS = 1e-3
H200_BUS_BITS = 6144
LONG = 32 * 1024 + 8  # the shortest aligned row that is cut into pieces


class TracedQueue:
    """Traces each launch on NumPy arrays, and allows it no finding but those in `excused`."""

    multiprocessors = 4

    def __init__(self, aligned=True, excused=()):
        self.aligned, self.excused, self.reports = lambda *arrays: aligned, excused, []

    def launch(self, launch, *args):
        self.reports.append(trace(*launch, *args))
        assert {(each.kind, each.function) for each in self.reports[-1].findings} <= {*self.excused}

    def scratch(self, count):
        return np.full(count, 7, np.float32)


def normal(*shape, seed=0, dtype=np.float32):
    values = np.random.default_rng([seed, *shape]).standard_normal(shape, dtype=np.float32)
    return values.astype(dtype)


def reference(name, x, residual, scale, shift):
    x, residual, scale, shift = (each.astype(np.float64) for each in (x, residual, scale, shift))
    if name == "softmax":
        powers = np.exp(x - x.max(axis=1, keepdims=True))
        return [powers / powers.sum(axis=1, keepdims=True)]
    if name == "layernorm":
        centred = x - x.mean(axis=1, keepdims=True)
        return [centred / np.sqrt(x.var(axis=1, keepdims=True) + 1e-5) * scale + shift]
    total = x if name == "rmsnorm" else x + residual
    y = total / np.sqrt(np.mean(total**2, axis=1, keepdims=True) + EPS) * scale
    return [y] if name == "rmsnorm" else [y, total]


def results(name, inputs, queue, place):
    x, residual, scale, shift = map(place, inputs)
    y, total = (place(np.full_like(inputs[0], np.nan)) for _ in range(2))
    if name == "softmax":
        row_rule.softmax(queue, x, y)
    elif name == "layernorm":
        row_rule.layernorm(queue, x, scale, shift, y)
    else:
        row_rule.rmsnorm(queue, x, scale, EPS, y, *([] if name == "rmsnorm" else [residual, total]))
    return [each if isinstance(each, np.ndarray) else each.copy_to_host() for each in (y, total)]


def assert_right(name, x, queue=None, place=np.asarray, weights=None, tolerance=None):
    weights, tolerance = weights or x.dtype, tolerance or TOLERANCES[x.dtype.type]
    scale, shift = (normal(x.shape[1], seed=seed, dtype=weights) for seed in (1, 2))
    inputs = x, normal(*x.shape, seed=3, dtype=x.dtype), scale, shift
    found = results(name, inputs, queue or TracedQueue(), place)
    for got, expected in zip(found, reference(name, *inputs), strict=False):
        slack = tolerance * np.sqrt(np.mean(expected**2)) + 2.0**-24 * (x.dtype == np.float16)
        assert np.all(abs(got.astype(np.float64) - expected) <= tolerance * abs(expected) + slack)


def assert_right_traced_and_on_any_gpu(name, x, **options):
    assert_right(name, x, **options)
    if backend.current().name == "gpu":
        assert_right(name, x, Queue(), cuda.to_device, **options)


@pytest.mark.parametrize("itemsize", [2, 4])
@pytest.mark.parametrize("aligned", [False, True])
def test_every_plan_covers_its_row_and_suits_its_kernel(itemsize, aligned):
    variants = set()
    for cols in [*range(1, 4200), *range(4200, 70_000, 101), 32_768, 32_769, 2**26]:
        plan = row_rule.plan(cols, itemsize, aligned)
        assert plan.count * plan.threads * plan.pieces >= cols
        assert cols % plan.width == 0
        assert plan.threads * plan.rows_per_block <= 1024
        if plan.threads > 32:
            assert (plan.threads % 32, plan.rows_per_block) == (0, 1)
            assert cols >= 32 * plan.count
        else:
            assert plan.threads.bit_count() == 1
        variants.add(row_rule.row_launch("softmax", 1, plan).kernel)
    assert len(variants) <= 5 * (1 + aligned)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("shape", [(1, 1), (35, 32), (5, 127), (2, 772), (2, 4097), (3, LONG)])
def test_each_kind_of_plan_is_right_and_has_no_findings(name, shape):
    assert_right(name, normal(*shape))


@pytest.mark.parametrize(
    ("name", "shape", "dtype", "weights", "aligned"),
    [
        ("softmax", (9, 40), bfloat16, None, True),
        ("softmax", (1, 50_257), np.float16, None, True),
        ("layernorm", (2, 2056), np.float16, np.float32, True),
        ("layernorm", (2, 1000), bfloat16, None, False),
        ("rmsnorm", (3, 512), bfloat16, np.float32, True),
        ("rmsnorm with a residual", (1, LONG), np.float16, None, True),
    ],
)
def test_storage_may_have_16_bits_or_be_unaligned(name, shape, dtype, weights, aligned):
    # Eight float32 weights take two loads, and each load uses half of every sector that it touches.
    queue = TracedQueue(aligned, [("uncoalesced", "read_eight")] if weights else [])
    assert_right(name, normal(*shape, dtype=dtype), queue, weights=weights)


@pytest.mark.parametrize(("cols", "reads"), [(32, 1), (4096, 1), (32_768, 1), (40_960, 2)])
def test_a_row_is_read_once_if_it_fits_and_otherwise_twice(cols, reads):
    x, queue = normal(2, cols), TracedQueue()
    assert_right("softmax", x, queue)
    counts = queue.reports[-1].arrays
    assert counts["x"]["global_load_elements"] == reads * x.size
    assert counts["y"]["global_store_elements"] == x.size


@pytest.mark.filterwarnings("ignore:overflow encountered")
@pytest.mark.parametrize("cols", [72, LONG])
def test_softmax_survives_huge_values_and_masks(cols):
    x = normal(6, cols) * np.float32([[1e4], [1], [1], [1], [1], [0]])
    x[1] -= 1e4
    x[2, : cols * 2 // 3] = -np.inf  # whole pieces, whose sums are zero
    x[3, :3] = 3e38, -3e38, 3e38
    x[4] = np.finfo(np.float32).min
    assert_right_traced_and_on_any_gpu("softmax", x)


@pytest.mark.parametrize("name", ["softmax", "layernorm"])
def test_a_long_row_that_is_not_finite_gives_nan_and_holds_nobody_up(name):
    x = normal(4, LONG)
    x[0], x[1, 9000], x[2, -1] = -np.inf, np.inf, np.nan
    inputs = x, x, normal(LONG), normal(LONG)
    on_gpu = backend.current().name == "gpu"
    y, _ = results(
        name, inputs, *((Queue(), cuda.to_device) if on_gpu else (TracedQueue(), np.copy))
    )
    assert np.isnan(y[:3]).all()
    assert np.isfinite(y[3]).all()


@pytest.mark.parametrize("cols", [64, 1000, LONG])
def test_layernorm_is_stable(cols):
    x = normal(5, cols) * np.float32([[1], [1e15], [1], [0], [0]])
    x += np.float32([[1e6], [0], [0], [123456.7], [1e36]])
    x[2, 0] = 1e6
    assert_right_traced_and_on_any_gpu("layernorm", x, tolerance=1e-4)


@pytest.mark.parametrize("name", NAMES)
def test_the_kernels_launch_on_this_backend(name):
    assert_right(name, normal(3, 24, dtype=np.float16), Queue(), cuda.to_device)


@pytest.mark.system
def test_pieces_wait_only_for_blocks_that_the_simulator_has_already_run():
    assert_right("softmax", normal(1, LONG), Queue(), cuda.to_device)


@pytest.mark.parametrize("shape", [(1, 32), (130, 96), (3, 704), (700, 32)])
def test_the_downward_transpose_continues_along_z(shape, monkeypatch):
    monkeypatch.setattr(launches, "MOST_BLOCKS", 4)
    x, y = normal(*shape), np.full(shape[::-1], np.nan, np.float32)
    launch = row_rule.transpose_launch(*shape, H200_BUS_BITS)
    assert (launch.kernel, launch.grid[1] <= 4) == (row_rule.transpose_downward, True)
    TracedQueue().launch(launch, x, y)
    assert np.array_equal(y, x.T)


@pytest.mark.parametrize(("cols", "bus_bits"), [(64, 256), (64, 5120), (65, H200_BUS_BITS)])
def test_other_transposes_go_across(cols, bus_bits):
    assert row_rule.transpose_launch(9, cols, bus_bits) == launches.transpose_launch(9, cols)


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("name", "dtype", "weights", "lengths"),
    [
        ("softmax", np.float32, None, [1, 4, 33, 252, 260, 4092, 4097, 32_768, LONG, 50_257]),
        ("layernorm", np.float32, None, [3, 20, 255, 768, 5120, 20_000, 32_769, 131_072]),
        ("rmsnorm", np.float32, None, [8, 4096, 70_000]),
        ("softmax", bfloat16, None, [8, 504, 2056, 32_000, 50_257]),
        ("layernorm", np.float16, np.float32, [40, 8192, 65_544]),
        ("rmsnorm with a residual", bfloat16, None, [24, 1001, 4096, 40_000]),
    ],
)
def test_many_shapes_on_a_gpu(name, dtype, weights, lengths):
    for cols in lengths:
        for rows in (1, 3_000_000 // cols | 1):
            assert_right(name, normal(rows, cols, dtype=dtype), Queue(), cuda.to_device, weights)


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["softmax", "layernorm"])
def test_the_longest_row_on_a_gpu(name):
    assert_right(name, normal(1, 2**26), Queue(), cuda.to_device)


@pytest.mark.gpu
@pytest.mark.parametrize("cols", [8, 32_000, 50_257])
def test_more_than_two_billion_elements_on_a_gpu(cols):
    if cuda.current_context().get_memory_info().free < 10 * 2**30:
        pytest.skip("needs 10 GiB of GPU memory")
    rows, last = 2**31 // cols + 4, normal(3, cols, dtype=bfloat16)
    x, y = (cuda.device_array((rows, cols), bfloat16) for _ in range(2))
    x[-3:].copy_to_device(last)
    row_rule.softmax(Queue(), x, y)
    [expected] = reference("softmax", last, last, last, last)
    np.testing.assert_allclose(y[-3:].copy_to_host().astype(np.float64), expected, rtol=8e-3)


@pytest.mark.gpu
@pytest.mark.parametrize("shape", [(1, 32), (1000, 96), (257, 4128), (1, 5_000_000)])
def test_the_downward_transpose_on_a_gpu(shape):
    x, y = normal(*shape), cuda.to_device(np.full(shape[::-1], np.nan, np.float32))
    row_rule.transpose_launch(*shape, H200_BUS_BITS)(cuda.to_device(x), y)
    assert np.array_equal(y.copy_to_host(), x.T)
