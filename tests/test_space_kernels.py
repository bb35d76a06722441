"""The kernels of chapters 04 to 09: right launched and traced, with the counts that we teach."""

from course_lib import hardware, kernels, trace
from course_lib.kernels import bandwidth, constant, registers, texture
from course_lib.textures import Texture

import numpy as np
import pytest
from numba import cuda
from numpy.lib.stride_tricks import sliding_window_view
from tracing_helpers import floats, kernel_of

RNG = np.random.default_rng(0)
V, M, C = (RNG.random(shape, dtype=np.float32) for shape in (2048, (37, 41), 5))
VALUES = RNG.integers(0, 8, (20, 40), np.uint8)
MOST = np.array([np.bincount(column).max() for column in VALUES.T], np.int32)
FIRST = RNG.integers(0, 64, 32, np.int32)
TABLE = kernels.lookup_table(64)
LOOKED_UP = TABLE[(FIRST[:, None] + constant.STEP * np.arange(5)) % 64].sum(axis=1)
SMOOTHED = np.correlate(V[:60], constant.WEIGHTS)
POWERS = np.array([(M[:3] ** (p + 1)).sum(axis=0) for p in range(registers.POWERS)])
LANES = np.arange(32)

# The kernel, its grid and block, its inputs, its expected output, and any arguments after that.
LAUNCHES = [
    *((k, (2, 2), (32, 8), [M], M.T) for k in (kernels.transpose_tiled, kernels.transpose_padded)),
    (kernels.transpose_swizzled, (2, 2), (32, 8), [M], M.T),
    (kernels.negate_staged, 1, 256, [V[:70]], -V[:70]),
    (kernels.read_banks, 1, 32, [V], V[1 + 3 * LANES[:, None] + 32 * LANES].sum(axis=1), 3, 1),
    (kernels.sum_neighbours, 2, 64, [V[:300]], V[:300].sum(keepdims=True)),
    (kernels.sum_halves, 2, 64, [V[:300]], V[:300].sum(keepdims=True)),
    (kernels.sum_shuffles, 2, 64, [V[:300]], V[:300].sum(keepdims=True)),
    (kernels.polynomial_in_memory, 1, 32, [V[:20], C], np.polyval(C, V[:20])),
    (kernels.polynomial_in_register, 1, 32, [V[:20], C], np.polyval(C, V[:20])),
    (kernels.polynomial_in_float64, 1, 32, [V[:20], C], np.polyval(C, V[:20])),
    (kernels.make_sum_in_flight(4), 1, 32, [V], V.reshape(-1, 32).sum(axis=0)),
    (kernels.make_power_sums(24), 2, 32, [M[:3]], POWERS),
    (kernels.make_count_indexed(8), 2, 32, [VALUES], MOST),
    (kernels.make_count_compared(8), 2, 32, [VALUES], MOST),
    (kernels.make_count_shared(8), 2, 32, [VALUES], MOST),
    (kernels.make_count_part(8), 2, 32, [VALUES + 8], MOST, 8),
    (kernels.smooth_constant, 2, 32, [V[:60]], SMOOTHED),
    (kernels.smooth_global, 2, 32, [V[:60], constant.WEIGHTS], SMOOTHED),
    (kernels.make_lookup_constant(64), 1, 32, [FIRST], LOOKED_UP, 5),
    (kernels.make_lookup_global(64), 1, 32, [TABLE, FIRST], LOOKED_UP, 5),
    (kernels.add_to_lines, 1, 128, [V[:128]], V[:128].reshape(4, 32).sum(axis=0)),
    (bandwidth.lap_shared, 1, 32, [V], V[128:640].reshape(4, 32, 4).sum(axis=(0, 2)), 1),
    (bandwidth.lap_local, 1, 2, [V], V[4:20].sum().repeat(2), 1),
    (
        kernels.make_lap_reading(50),
        1,
        512,
        [np.tile(V, (1, 2))],
        6 * V.reshape(-1, 4).sum(axis=1),
        3,
    ),
]


def check(kernel, grid, block, inputs, expected, *scalars, **tolerance):
    traced = np.zeros(expected.shape, np.int32 if expected.dtype.kind == "i" else np.float32)
    launched = cuda.to_device(traced)
    on_device = [cuda.to_device(each) if each.ndim else each for each in inputs]
    kernel[grid, block, 0, 256](*on_device, launched, *scalars)
    report = trace(kernel, grid, block, *inputs, traced, *scalars, shared_bytes=256)
    for got in (launched.copy_to_host(), traced):
        np.testing.assert_allclose(got, expected, rtol=1e-5, **tolerance)
    assert not [finding for finding in report.findings if finding.is_error]


@pytest.mark.parametrize("launch", LAUNCHES, ids=lambda launch: launch[0].py_func.__name__)
def test_right_when_launched_and_when_traced(launch):
    check(*launch)


def test_plain_loads_and_textures_read_the_same():
    image, tiles = M[:9, :12].copy(), ((2, 2), (8, 8))
    rows, cols = RNG.integers(0, 9, (2, 20), np.int32)
    stencil = sliding_window_view(image, (3, 3)).sum(axis=(2, 3))
    dy, dx = np.indices(image.shape) + 0.5 - np.array([4.5, 6])[:, None, None]
    with Texture(image) as made:
        turned = made.sample(6 + 0.75 * dx - 0.5 * dy, 4.5 + 0.5 * dx + 0.75 * dy)
        for source, suffix in ((image, "plain"), (made.handle, "texture")):
            named = {
                n: getattr(texture, f"{n}_{suffix}") for n in ("rotate", "stencil", "shift", "pick")
            }
            check(named["rotate"], *tiles, [source], turned, 0.75, 0.5)
            check(named["stencil"], *tiles, [source], stencil)
            check(named["shift"], *tiles, [source], image[:, 1:])
            check(named["pick"], 1, 32, [source, rows, cols], image[rows, cols])


def test_padding_and_swizzling_each_remove_a_32_way_conflict():
    ladder = kernels.transpose_tiled, kernels.transpose_padded, kernels.transpose_swizzled
    reports = [trace(kernel, 1, (32, 8), floats(32, 32), floats(32, 32)) for kernel in ladder]
    assert [report.counters["shared_load_wavefronts"] for report in reports] == [1024, 32, 32]
    assert [[f.kind for f in report.findings] for report in reports] == [["bank_conflict"], [], []]


@pytest.mark.parametrize("addresses", [1, 2, 3, 8, 32])
def test_constant_memory_takes_a_pass_for_each_address(addresses):
    first = (np.arange(64) % 32 % addresses).astype(np.int32)
    report = trace(kernels.make_lookup_constant(64), 2, 32, first, floats(64), 5)
    assert report.counters["constant_load_requests"] == 10
    assert report.arrays["values"]["constant_load_passes"] == 10 * addresses
    assert [f.kind for f in report.findings] == ["serialised_constant"] * (addresses >= 4)


def test_local_sectors_follow_the_interleaving_for_any_indices():
    kernel = kernel_of("mine = cuda.local.array(40, float32)\nif x[i] >= 0:\n    mine[x[i]] = 1")
    for spread in (1, 2, 5, 41):
        index = RNG.integers(-1, spread - 1, 96, endpoint=True).clip(max=39)
        touched = {(i // 32, at, i % 32 // 8) for i, at in enumerate(index) if at >= 0}
        report = trace(kernel, 3, 32, index, floats(1))
        assert report.counters["local_store_sectors"] == len(touched)
    assert [hardware.local_sectors(4 * index) for index in (0 * LANES, LANES)] == [4, 32]


def test_a_table_that_constant_memory_cannot_hold_is_refused():
    with pytest.raises(ValueError, match="64 KiB"):
        kernels.make_lookup_constant(32768)
