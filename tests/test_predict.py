"""`predict` as people call it: its forms, GPUs, labels, caveats and errors."""

import functools
import json
import tracemalloc

from course_lib import KernelError, compiler, kernels, measure, predict
from course_lib.hardware.cards import CARDS
from course_lib.measure import recording
from course_lib.prediction import rates

import numpy as np
import pytest
from numba import cuda, float32
from tracing_helpers import cell, kernel_of, line_of

quick = functools.partial(predict, use_compiler=False)
N = 1 << 26
VECTOR = (N, np.float32)
SQUARE = ((8192, 8192), np.float32)


def copy(**options):
    return quick(kernel_of("y[i] = x[i] + x[i]"), N // 256, 256, VECTOR, VECTOR, **options)


def test_every_form_of_launch_and_of_array_gives_one_answer():
    kernel, x = kernel_of("y[i] = x[i] + x[i]"), np.ones(1 << 16, np.float32)
    forms = [x, cuda.to_device(x), (x.size, "float32"), (x.shape, float32), ([x.size], x.dtype)]
    times = {quick(kernel, 256, 256, each, (x.size, np.float32)).seconds for each in forms}
    assert times == {quick(kernel[256, 256], x, x.copy()).seconds}


def test_a_copy_is_limited_by_dram_and_sits_just_above_its_floor():
    p = copy()
    assert (p.limiter, p.caveats, p.flops) == ("DRAM", (), N)
    assert p.dram_bytes == pytest.approx(8 * N, rel=0.01) == p.compulsory_bytes
    assert p.floor_seconds == pytest.approx(8 * N / p.dram_rate, rel=0.01)
    assert p.floor_seconds < max(p.times.values()) < p.seconds < 1.5 * p.floor_seconds


@pytest.mark.parametrize(
    ("limiter", "body", "grid", "block"),
    [
        ("L2", "y[i * 32 % 2**21] = 1", N // 256, 256),
        ("L1 and shared", "for k in range(64): y[i] += x[32 * t + k]", 1 << 14, 256),
        ("instruction issue", "y[i] = math.pow(x[i], x[i]) + math.sin(x[i])", N // 256, 256),
        ("latency", "for k in range(i, x.size, cuda.gridsize(1)): y[k] = x[k]", 16, 256),
        ("atomics", "cuda.atomic.add(y, 0, x[i])", N // 256, 256),
        ("block dispatch", "y[i] = x[i]", N // 32, 32),
        ("launch", "y[i] = x[i]", 4, 256),
    ],
)
def test_each_resource_can_be_the_limiter(limiter, body, grid, block):
    assert quick(kernel_of(body), grid, block, VECTOR, VECTOR).limiter == limiter


def test_the_costliest_line_is_the_one_with_the_conflict():
    launch = (256, 256), (32, 8), SQUARE, SQUARE
    tiled, padded = (quick(k, *launch) for k in (kernels.transpose_tiled, kernels.transpose_padded))
    assert tiled.lines[0].place.line == line_of(kernels.transpose_tiled, "= tile[")
    assert (tiled.limiter, padded.limiter) == ("L1 and shared", "DRAM")
    assert tiled.counts["global_load_sectors"] == padded.counts["global_load_sectors"]


def test_arguments_are_neither_changed_nor_copied():
    kernel = kernel_of(
        "if x[i] > 0:\n    x[i] = 0\n    cuda.atomic.add(y, 0, 1)\n    y[y[0] % 4] = 1"
    )
    x, y = np.ones(1 << 25, np.float32), np.zeros(4, np.int32)
    quick(kernel, 4, 256, x[:1024], y)
    tracemalloc.start()
    p = quick(kernel, x.size // 256, 256, x, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert x.all() and not y.any() and peak < x.nbytes
    assert p.counts["global_atomics"] == x.size


def test_values_are_used_if_they_decide_addresses_and_missed_if_they_are_absent():
    kernel, size = kernel_of("y[i] = x[index[i]]", "x, index, y"), 1 << 22
    rising = np.arange(size, dtype=np.int32)
    shuffled = np.random.default_rng(0).integers(N, size=size, dtype=np.int32)
    first, second, third = (
        quick(kernel, size // 256, 256, VECTOR, index, (size, np.float32))
        for index in (rising, shuffled, (size, np.int32))
    )
    assert second.seconds > 5 * first.seconds and not first.caveats + second.caveats
    assert "`index`" in third.caveats[0] and "`x`" not in third.caveats[0]


@pytest.mark.parametrize(
    ("words", "body", "blocks"),
    [
        ("grid-wide", "cuda.cg.this_grid().sync()\ny[i] = 1", 64),
        ("atomics", "while cuda.atomic.add(y, 0, 1) < 9999: x[i] = 1", 1024),
        ("atomics", "if i > y[0]: cuda.atomic.max(y, 0, i)", 1024),
        ("too long", "s = 0\nfor v in y: s += v * v\nx[s] = 1", 1),
        ("stop early", "for k in range(10**8):\n    if x[0]: break", 1),
        ("different amounts", "for k in range((cuda.blockIdx.x % 11 == 0) * 999): y[i] += k", 4099),
    ],
)
def test_a_launch_outside_the_model_says_so(words, body, blocks):
    x, y = np.zeros(1 << 20, np.float32), np.zeros(1 << 20, np.int32)
    p = quick(kernel_of(body), blocks, 32, x, y)
    assert any(words in each for each in p.caveats), p.caveats
    assert all(each in repr(p) for each in p.caveats)


def test_a_loop_runs_whole_if_an_address_depends_on_its_result():
    body = "s = 0\nfor k in range(512): s += x[k, i]\ny[s // 512 - 100, i] = 1"
    x = np.random.default_rng(0).integers(100, 150, (512, 64), np.int32)
    p = quick(kernel_of(body), 2, 32, x, ((50, 64), np.int32))
    assert p.counts["global_store_bytes"] == 4 * 64 and not p.caveats


def test_a_loop_that_was_cut_short_is_named_though_the_neighbours_never_ran_it():
    body = "s = 0\nif cuda.blockIdx.x == cuda.gridDim.x - 1:\n    for v in y: s += v * v\nx[s] = 1"
    x, y = np.zeros(1 << 20, np.float32), np.zeros(1 << 20, np.int32)
    assert any("too long" in each for each in quick(kernel_of(body), 1 << 16, 32, x, y).caveats)


def test_an_error_that_may_come_from_assumed_zeros_says_so():
    with pytest.raises(KernelError, match=r"may not be the kernel's fault.*`x`"):
        quick(kernel_of("y[x[i] - 100] = 1"), 2, 32, (64, np.int32), (50, np.int32))


def test_it_is_shown_as_a_prediction_with_one_picture_and_one_sentence():
    p = quick(kernel_of("y[i] = x[i]  # <b>$x^$"), N // 256, 256, VECTOR, VECTOR)
    shown = p._repr_mimebundle_()
    assert shown["text/html"].count("<img") == 1 and "<b>" not in shown["text/html"]
    assert p.sentence in shown["text/html"] and "predicted" in p.sentence
    assert "Predicted, not measured" in shown["text/plain"] and "×" in p.origin
    assert "Registers and instructions are estimated" in p.origin


@pytest.mark.compiler
def test_a_compiler_gives_the_registers_and_refuses_a_block_that_has_too_many():
    kernel, matrices = kernels.make_matmul_registers(128), [((1024, 1024), np.float32)] * 3
    p = predict(kernel, (8, 8), (16, 16), *matrices)
    assert p.occupancy.registers == compiler.report(kernel, capability="9.0").registers
    assert "Registers" not in p.origin
    with pytest.raises(KernelError, match=r"does not fit the H100.*registers"):
        predict(kernel, (8, 8), (32, 32), *matrices)


@pytest.mark.parametrize("name", CARDS)
def test_a_copy_follows_each_cards_dram_and_only_two_are_validated(name):
    p = copy(gpu=name.lower().replace(" ", ""))
    assert p.gpu == name and 1 < p.seconds / (8 * N / CARDS[name].dram_rate) < 2
    assert ("not validated" in p.origin) == (name not in ("H100", "H200"))


def own_recording(folder, change):
    data = json.loads((recording.SHIPPED / "h100.json").read_bytes())
    data["gpu"]["name"] = "My card"
    change(data["experiments"])
    (folder / "mine.json").write_text(json.dumps(data), encoding="utf-8")
    return folder / "mine.json"


def test_a_recording_calibrates_it(tmp_path):
    def slow_dram(experiments):
        for sample in experiments["memory_rates"]["samples"]:
            if sample["label"] in ("read", "copy"):
                sample["timing"] |= {k: 4 * sample["timing"][k] for k in ("median", "low", "high")}

    path, usual = own_recording(tmp_path, slow_dram), copy()
    mine = copy(gpu=path)
    assert mine.times["DRAM"] == pytest.approx(4 * usual.times["DRAM"], rel=0.02)
    assert mine.gpu == "My card" and "own recording but not validated" in mine.origin
    measure.use_recording(path)
    try:
        assert (copy().seconds, copy(gpu="H100").seconds) == (mine.seconds, usual.seconds)
    finally:
        measure.use_recording(None)


def test_a_recording_without_the_microbenchmarks_is_refused_only_by_name(tmp_path, monkeypatch):
    path = own_recording(tmp_path, lambda experiments: experiments.pop("atomic_rates"))
    with pytest.raises(ValueError, match=f"--only {' '.join(rates.EXPERIMENTS)}"):
        copy(gpu=str(path))
    monkeypatch.setenv("GPU_COURSE_RECORDING", str(path))
    assert copy().gpu == "H100"


@pytest.mark.gpu
def test_this_gpu_can_be_calibrated(tmp_path):
    path = tmp_path / "mine.json"
    assert list(measure.runner.record(path, rates.EXPERIMENTS)) == list(rates.EXPERIMENTS)
    mine, gpu = rates.rates_of(path), measure.machine.this_gpu()
    assert (mine.name, mine.multiprocessors) == (gpu.name, gpu.multiprocessors)
    assert mine.latencies == tuple(sorted(mine.latencies))
    assert copy(gpu=path).dram_bytes == pytest.approx(8 * N, rel=0.01)


@pytest.mark.parametrize("gpu", ["H1000", "", 90, "9.0"])
def test_an_unknown_gpu_gets_the_list(gpu):
    with pytest.raises(ValueError, match=r"There is no GPU .* H100, H200, T4"):
        copy(gpu=gpu)


def test_a_launch_that_does_not_fit_names_the_cause():
    kernel, huge = kernel_of("y[i] = x[i]"), (1 << 32, np.float32)
    assert quick(kernel, 1 << 24, 256, huge, huge).limiter == "DRAM"
    with pytest.raises(KernelError, match="does not fit the T4: its arrays take 32 GiB"):
        quick(kernel, 1 << 24, 256, huge, huge, gpu="T4")
    with pytest.raises(KernelError, match="block 2048 is past"):
        quick(kernel, 1, 2048, VECTOR, VECTOR)
    together = kernel_of("cuda.cg.this_grid().sync()\ny[i] = 1")
    with pytest.raises(KernelError, match="does not fit the T4: a grid-wide sync"):
        quick(together, 500, 256, VECTOR, VECTOR, gpu="T4")


def test_a_fault_in_the_last_block_of_a_huge_grid_is_found():
    with pytest.raises(KernelError, match=f"Thread 255 of block {N // 256 - 1} uses index {N}"):
        quick(kernel_of("y[i] = x[i + 1]"), N // 256, 256, VECTOR, VECTOR)


def test_bad_calls_and_an_endless_loop_get_clear_errors():
    kernel = kernel_of("y[i] = x[i]")
    with pytest.raises(TypeError, match="predict needs a grid and a block"):
        quick(kernel, VECTOR, VECTOR)
    with pytest.raises(ValueError, match=r"1000000\.0 is not a shape"):
        quick(kernel, 1, 32, (1e6, np.float32), VECTOR)
    with pytest.raises(ValueError, match="put the shape first"):
        quick(kernel, 1, 32, (np.float32, (64,)), VECTOR)
    with pytest.raises(KernelError, match="its length cannot be predicted"):
        quick(kernel_of("while i < 40: i -= 1\ny[0] = i"), 1, 32, VECTOR, VECTOR)


def test_a_kernel_that_does_nothing_costs_a_launch():
    p = quick(cell("@cuda.jit\ndef kernel():\n    pass"), 1, 1)
    assert (p.limiter, p.dram_bytes, p.floor_seconds, p.lines) == ("launch", 0, 0, ())
    assert p.picture().png
