"""The products for small, thin and uneven shapes, and the rule that chooses among them."""

from course_lib import operators, trace
from course_lib.kernels import launches, matmul_shapes
from course_lib.kernels.matmul_shapes import LARGE, NARROW, SHORT, SMALL, Tile
from course_lib.operators import product_rule
from course_lib.operators.product_rule import TOP_RUNG, Plan, choose
from course_lib.operators.queue import Queue

import numpy as np
import pytest
from numba import cuda

TILES = [LARGE, SHORT, NARROW, SMALL]


def problem(m, k, n):
    rng = np.random.default_rng([m, k, n])
    return rng.standard_normal((m, k), np.float32), rng.standard_normal((k, n), np.float32)


def assert_product(c, a, b):
    expected = a.astype(np.float64) @ b
    np.testing.assert_allclose(c, expected, 1e-4, 1e-4 * np.sqrt(a.shape[1]), equal_nan=False)


def traced(plan, m, k, n):
    """Checks the plan's result, and returns the findings of its launches."""
    a, b = problem(m, k, n)
    c = partials = np.full((plan.splits * m, n), np.nan, np.float32)
    report = trace(*plan.launch(m, n), a, b, partials)
    assert not report.run_time_subscripts  # or else a local array could not stay in registers
    findings = report.findings
    if plan.splits > 1:
        c = np.full((m, n), np.nan, np.float32)
        findings += trace(*matmul_shapes.add_launch(m, n, plan.checked), partials, c).findings
    assert_product(c, a, b)
    return findings


def launched(plan, a, b):
    c = cuda.to_device(np.full((len(a), b.shape[1]), np.nan, np.float32))
    product_rule.run(Queue(), plan, cuda.to_device(a), cuda.to_device(b), c)
    return c.copy_to_host()


def random_shapes(count, longest):
    sizes = np.exp(np.random.default_rng(0).uniform(0, np.log(longest), (count, 3)))
    return [tuple(shape) for shape in sizes.astype(int).tolist()]


@pytest.mark.parametrize("tile", TILES, ids=str)
def test_a_tile_is_right_at_its_edges_and_has_no_conflicts(tile):
    assert traced(Plan(tile, splits=2), tile.rows + 3, 36, tile.cols + 8) == ()


@pytest.mark.parametrize(("m", "splits"), [(1, 1), (3, 2)])
def test_the_streaming_kernel_is_right_at_its_edges(m, splits):
    assert traced(Plan(None, splits), m, 1036, 40) == ()


@pytest.mark.parametrize(
    ("tile", "splits", "shape"), [(SMALL, 9, (17, 131, 67)), (None, 3, (4, 515, 33))]
)
def test_checked_kernels_fit_any_shape(tile, splits, shape):
    findings = traced(Plan(tile, splits, checked=True), *shape)
    assert not any(finding.is_error for finding in findings)


@pytest.mark.parametrize(
    ("plan", "shape"), [(Plan(SMALL, 2), (3, 20, 8)), (Plan(None, checked=True), (2, 9, 3))]
)
def test_a_plan_runs_on_either_backend(plan, shape):
    a, b = problem(*shape)
    assert_product(launched(plan, a, b), a, b)


def test_sizes_that_a_kernel_cannot_take_are_refused():
    with pytest.raises(ValueError, match="Use LARGE"):
        Plan(TOP_RUNG, splits=2).launch(128, 128)
    with pytest.raises(ValueError, match="Use LARGE"):
        matmul_shapes.split_launch(64, 64, Tile(16, 128, 4, 4))
    with pytest.raises(ValueError, match="use 1 to 4"):
        matmul_shapes.streaming_launch(5, 64)


def test_large_products_keep_the_top_rung():
    assert choose(4096, 4096, 4096) == choose(8192, 8192, 8192) == Plan(TOP_RUNG)
    assert choose(4001, 4099, 4059) == Plan(TOP_RUNG, checked=True)
    assert choose(4096, 4096, 4096, aligned=False) == Plan(TOP_RUNG, checked=True)


def test_the_tile_grows_with_the_batch():
    tiles = [choose(2**power, 8192, 8192).tile for power in range(10)]
    assert list(dict.fromkeys(tiles)) == [None, SMALL, SHORT, LARGE, TOP_RUNG]


def test_k_is_split_only_where_sms_would_be_idle():
    assert choose(256, 16384, 256).splits > 16
    assert choose(1, 16384, 256).splits > 1
    assert choose(256, 16384, 256, multiprocessors=2) == Plan(TOP_RUNG)


@pytest.mark.parametrize("multiprocessors", [1, 40, 132])
def test_every_plan_fits_its_shape(multiprocessors):
    for m, k, n in random_shapes(300, 2_000_000):
        for aligned, cut in ((True, 1), (True, 4), (False, 4)):
            k, n = -(-k // cut) * cut, -(-n // cut) * cut
            plan = choose(m, k, n, aligned, multiprocessors)
            assert plan.checked or (aligned and k % 4 == n % 4 == 0)
            assert max(plan.launch(m, n).grid[1:]) <= launches.MOST_BLOCKS
            assert plan.splits == 1 or 4 * plan.splits * m * n <= multiprocessors * 300_000


def test_matmul_launch_needs_no_second_kernel():
    assert choose(256, 16384, 256).splits > 1
    assert operators.matmul_launch(256, 16384, 256, True).grid[2] == 1
    assert operators.matmul_launch(1, 16384, 32, True).grid[2] == 1
    (a, b), c = problem(5, 7, 3), np.full((5, 3), np.nan, np.float32)
    trace(*operators.matmul_launch(5, 7, 3, True), a, b, c)
    assert_product(c, a, b)


@pytest.mark.gpu
@pytest.mark.parametrize("checked", [False, True])
@pytest.mark.parametrize("tile", [*TILES, None], ids=str)
def test_every_kernel_is_right_with_any_splits_and_repeats_exactly(tile, checked):
    for m, k, n in random_shapes(10, 1500):
        k, n = (k, n) if checked else (4 * k, -(-n // 4) * 4)
        a, b = problem(m if tile else m % 4 + 1, k, n)
        for splits in (1, 3, 20):
            c = launched(Plan(tile, splits, checked), a, b)
            assert_product(c, a, b)
        assert np.array_equal(c, launched(Plan(tile, splits, checked), a, b))


@pytest.mark.gpu
def test_the_operator_is_right_for_many_shapes():
    thin = [(1, 4096, 1000), (4, 70_000, 36), (8, 2048, 2048), (64, 65_536, 64), (3000, 2000, 1)]
    for m, k, n in [*random_shapes(40, 2500), *thin]:
        for a, b in (problem(m, k, n), problem(m, -(-k // 4) * 4, -(-n // 4) * 4)):
            assert_product(operators.matmul(a, b), a, b)


@pytest.mark.gpu
@pytest.mark.parametrize("shape", [(2, 4096, 64), (100, 2048, 128)])
def test_an_infinity_spoils_only_its_own_row_and_column(shape):
    a, b = problem(*shape)
    a[-1, -1] = b[-1, -1] = np.inf
    assert_product(operators.matmul(a, b)[:-1, :-1], a[:-1], b[:, :-1])
