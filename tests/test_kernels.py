"""Each lesson kernel gives the right answer, launched and traced, and the counts that we teach."""

from course_lib import kernels, trace

import numpy as np
import pytest
from numba import cuda
from numpy.lib.stride_tricks import sliding_window_view

RNG = np.random.default_rng(0)


def random(*shape):
    return RNG.random(shape, dtype=np.float32)


V, M, A, B, S, W = (
    random(70),
    random(9, 13),
    random(6, 10),
    random(10, 7),
    random(5, 5),
    random(3, 3),
)
INDEX = RNG.integers(0, 70, 40, dtype=np.int32)
CHUNKS = random(2 * kernels.locality.CHUNK)
CONVOLVED = (sliding_window_view(M, (3, 3)) * W).sum(axis=(2, 3))

# The kernel, its grid and block, its inputs, its expected output, and any arguments after that.
LAUNCHES = [
    (kernels.negate_in_runs, 3, 32, [V], -V),
    (kernels.negate_dealt, 3, 32, [V], -V),
    (kernels.serial_softmax, 1, 1, [S], np.exp(S) / np.exp(S).sum(axis=1, keepdims=True)),
    (kernels.serial_matmul_ijk, 1, 1, [S, S.T.copy()], S @ S.T),
    (kernels.serial_matmul_ikj, 1, 1, [S, S.T.copy()], S @ S.T),
    (kernels.serial_matmul_jki, 1, 1, [S, S.T.copy()], S @ S.T),
    (kernels.serial_matmul_tiled, 1, 1, [S, S], S @ S, 2),
    (kernels.reread, 3, 256, [CHUNKS], CHUNKS.reshape(2, -1, 256).sum(1)[[0, 1, 0]].ravel(), 2),
    (kernels.matmul_naive, (2, 2), (4, 4), [A, B], A @ B),
    (kernels.make_matmul_tiled(4), (2, 2), (4, 4), [A, B], A @ B),
    (kernels.make_matmul_tiled(8), (1, 1), (8, 8), [A, B], A @ B),
    (kernels.make_matmul_lean(5), (1, 1), (5, 5), [S.ravel(), S.ravel()], (S @ S).ravel()),
    (kernels.convolve_naive, (3, 2), (4, 4), [M, W], CONVOLVED),
    (kernels.make_convolve_tiled(4, 3), (3, 2), (4, 4), [M, W], CONVOLVED),
    (kernels.copy_strided, 1, 32, [V], V[2::3], 3, 2),
    (kernels.row_sums, 1, 32, [M], M.sum(axis=1)),
    (kernels.column_sums, 1, 32, [M], M.sum(axis=0)),
    (kernels.copy_x_along_rows, (2, 3), (8, 4), [M], M),
    (kernels.copy_x_down_columns, (2, 4), (8, 4), [M], M),
    (kernels.momentum_from_structures, 1, 32, [M], M[:, 0] * M[:, 1]),
    (kernels.momentum_from_arrays, 1, 32, [M], M[0] * M[1]),
    (kernels.gather, 2, 32, [V, INDEX], V[INDEX]),
    (kernels.transpose_strided_stores, (2, 3), (8, 4), [M], M.T),
    (kernels.transpose_strided_loads, (2, 4), (8, 4), [M], M.T),
]


@pytest.mark.parametrize("launch", LAUNCHES, ids=lambda launch: launch[0].py_func.__name__)
def test_right_when_launched_and_when_traced(launch):
    kernel, grid, block, inputs, expected, *scalars = launch
    traced = np.zeros(expected.shape, np.float32)
    launched = cuda.to_device(traced)
    kernel[grid, block](*map(cuda.to_device, inputs), launched, *scalars)
    report = trace(kernel, grid, block, *inputs, traced, *scalars)
    np.testing.assert_allclose(launched.copy_to_host(), expected, rtol=1e-5)
    np.testing.assert_allclose(traced, expected, rtol=1e-5)
    assert {finding.kind for finding in report.findings} <= {"uncoalesced", "bank_conflict"}


@pytest.mark.parametrize("tile", [8, 16, 32])
def test_tiling_cuts_loads_by_the_tile_and_moves_the_reads(tile):
    n = 64
    launch = (n // tile, n // tile), (tile, tile), random(n, n), random(n, n), random(n, n)
    naive, tiled = (
        trace(kernels.matmul_naive, *launch),
        trace(kernels.make_matmul_tiled(tile), *launch),
    )
    assert naive.counters["flops"] == tiled.counters["flops"] == 2 * n**3
    assert naive.counters["global_load_elements"] == 2 * n**3
    assert tiled.counters["global_load_elements"] == 2 * n**3 // tile
    assert tiled.counters["shared_load_elements"] == 2 * n**3
    assert tiled.counters["barriers"] == 2 * (n // tile) ** 3
    assert naive.findings == tiled.findings == ()


@pytest.mark.parametrize(("tile", "k"), [(4, 7), (8, 3), (32, 5)])
def test_a_halo_tile_reuses_by_the_formula(tile, k):
    launch = (32 // tile,) * 2, (tile, tile), random(31 + k, 31 + k), random(k, k), random(32, 32)
    naive, tiled = (
        trace(kernel, *launch).arrays["image"]["global_load_elements"]
        for kernel in (kernels.convolve_naive, kernels.make_convolve_tiled(tile, k))
    )
    assert naive / tiled == pytest.approx(k**2 * tile**2 / (tile + k - 1) ** 2)


def test_a_tile_that_no_block_can_hold_is_refused():
    with pytest.raises(ValueError, match="1,024 threads"):
        kernels.make_matmul_tiled(33)
