"""Chapter 14's kernels, the format of quantized weights, and the rule that chooses a launch."""

from course_lib import operators, trace
from course_lib.kernels import matvec
from course_lib.kernels.quantization import GROUP, dequantized, make_quantize, quantized
from course_lib.lessons.ch14_fewer_bytes import model, rounding
from course_lib.lessons.ch14_fewer_bytes.kernels import unpack_by_converting
from course_lib.operators.matvec_rule import dense_launch, quantized_launch

import numpy as np
import pytest
from ml_dtypes import bfloat16
from numba import cuda

FLOATS = [np.float32, np.float16, bfloat16]


def normal(dtype, *shape):
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)


def traced(launch, inputs, w, x):
    """Checks the traced product against `w @ x` in float64."""
    y, wide = np.full(len(w), np.nan, np.float32), x.astype(np.float64)
    report = trace(*launch, *inputs, x, y)
    np.testing.assert_allclose(y, w.astype(np.float64) @ wide, atol=1e-5 * len(x) ** 0.5)
    assert [finding for finding in report.findings if finding.is_error] == []
    return report


@pytest.mark.parametrize("seed", range(9))
def test_a_dense_product_is_right_and_reads_each_weight_once(seed):
    rng = np.random.default_rng(seed)
    rows, cols = int(rng.integers(1, 8)), int(rng.integers(1, 700)) * (8 if seed % 4 else 1)
    w, x = normal(FLOATS[seed % 3], rows, cols), normal(FLOATS[seed // 3], cols)
    report = traced(dense_launch(rows, cols, w.itemsize, x.itemsize), [w], w, x)
    assert report.arrays["w"]["global_load_bytes"] == w.nbytes


@pytest.mark.parametrize("seed", range(6))
def test_a_quantized_product_is_right(seed):
    rng, bits = np.random.default_rng(seed), (8, 4)[seed % 2]
    rows, cols = int(rng.integers(1, 11)), int(rng.integers(1, 40)) * GROUP
    stored, x = quantized(normal(np.float32, rows, cols), bits), normal(FLOATS[seed // 2], cols)
    traced(
        quantized_launch(rows, cols, bits, x.itemsize), stored, dequantized(*stored, bits, cols), x
    )


def test_the_slower_kernels_are_right_too():
    w, x = normal(np.float16, 5, 256), normal(np.float16, 256)
    traced((matvec.matvec_by_thread, 1, 32), [w], w, x)
    stored, converting = (
        quantized(w, 4),
        matvec.make_matvec_quantized(4, 32, 2, unpack_by_converting),
    )
    traced((converting, 2, 32), stored, dequantized(*stored, 4, 256), x)


def test_codes_are_signed_and_packed_lowest_first():
    words, scales = quantized(np.float32([[1, -1, 7, -7, 0, 2, 0, -3, 5]]), 4)
    assert words.view(np.uint32).tolist() == [[0xD02097F1, 5, *[0] * 14]]
    assert scales.tolist() == [[1]]


def awkward_weights():
    """Rows of every size, with a ragged last group. The last three cannot be stored."""
    w = normal(np.float32, 9, 200) * np.float32([1, 0, 1e-9, 1e-6, 1e-3, 1e5, 1e9, 1, 1])[:, None]
    w[7, 3], w[8, 150] = np.nan, -np.inf
    return w


@pytest.mark.parametrize("bits", [8, 4])
def test_no_weight_moves_by_more_than_half_its_scale(bits):
    w = awkward_weights()
    words, scales = quantized(w, bits)
    near = dequantized(words, scales, bits, 200)
    assert (np.abs(near - w)[:6] <= 0.5001 * scales[:6].astype("f").repeat(GROUP, 1)[:, :200]).all()
    assert np.isnan(near[6:]).any(axis=1).all()
    np.testing.assert_array_equal(near[:6], rounding.rounded(w[:6], bits, GROUP))


@pytest.mark.parametrize("bits", [8, 4])
def test_the_kernel_quantizes_as_numpy_does(bits):
    w = awkward_weights()
    words, scales = wanted = quantized(w, bits)
    got = np.ones_like(words), np.ones_like(scales)
    report = trace(make_quantize(bits), -(-words.size // 128), 128, w, *got)
    assert not [finding for finding in report.findings if finding.is_error]
    assert [each.tobytes() for each in got] == [each.tobytes() for each in wanted]


def test_the_model_has_the_size_that_the_chapter_states():
    sizes = [sum(model.matrix_bytes(*m, bits) for m in model.MATRICES) for bits in (16, 8, 4)]
    assert [round(size / 1e9, 1) for size in sizes] == [15.0, 7.6, 3.9]
    assert model.matrix_bytes(2, 256, 4) == sum(a.nbytes for a in quantized(np.ones((2, 256)), 4))


@pytest.mark.gpu
@pytest.mark.parametrize("bits", [8, 4])
def test_a_gpu_quantizes_as_numpy_does(bits):
    for w in (awkward_weights(), normal(np.float16, 301, 1000), normal(bfloat16, 7, 129)):
        got, wanted = operators.quantize(w, bits), quantized(w, bits)
        assert [got.words.tobytes(), got.scales.tobytes()] == [each.tobytes() for each in wanted]


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", FLOATS)
def test_the_operator_is_right_for_any_shape_and_alignment(dtype):
    rounds = 2.0 ** {np.float32: -15, np.float16: -10, bfloat16: -7}[dtype]
    shapes = [(1, 1), (3, 8), (70_001, 24), (5, 127), (1027, 768), (33, 4096), (2, 300_000)]
    for at, (rows, cols) in enumerate(shapes):
        w, longer = normal(dtype, rows, cols), normal(dtype, cols + at % 2)
        x, on_device = longer[at % 2 :].astype(np.float64), cuda.to_device(longer)[at % 2 :]
        for stored in (w, operators.quantize(w, 8), operators.quantize(w, 4)):
            wanted = (w if stored is w else stored.dequantize()).astype(np.float64) @ x
            got = operators.matvec(stored, on_device).copy_to_host().astype(np.float64)
            np.testing.assert_allclose(got, wanted, rounds, rounds * cols**0.5)
