"""The compiler's report: live, offline and shipped."""

import dataclasses
import pickle
from types import ModuleType

from course_lib import backend, compiler, hardware, kernels
from course_lib.backend import compilation, compiler_process, dispatchers, gpu_probe
from course_lib.compiler import query, worker

import numpy as np
import pytest
from numba import cuda
from tracing_helpers import cell, floats, kernel_of

needs_compiler = pytest.mark.compiler
LEARNERS = """
TABLE, SIZE = np.arange(8, dtype=np.float32), 48
@njit
def twice(v):
    return 2 * v
@cuda.jit(device=True)
def helper(x, at):
    return twice(load4(x, 0)[1]) + TABLE[at % 8] + math.sqrt(x[at])
def make(entries):
    @cuda.jit(fastmath=True)
    def kernel(x, index, scale):
        tile, mine = cuda.shared.array(SIZE, float32), cuda.local.array(entries, float32)
        for at in range(index.size):
            mine[index[at]] = tile[index[at]] = helper(x, at)
        cuda.syncthreads()
        x[0] = mine[index[0]] * tile[index[1]] * scale[0]
    return kernel
kernel = make(100)
"""


@needs_compiler
def test_a_learners_cell_is_compiled_with_all_that_it_names():
    arguments = cuda.to_device(floats(8)), np.zeros(4, np.int32), (2.0, 1)
    report = compiler.report(cell(LEARNERS), *arguments)
    assert (report.stack_bytes, report.shared_bytes, report.spill_store_bytes) == (400, 192, 0)
    assert report.status == ("live" if backend.current().name == "gpu" else "offline")
    edited = compiler.report(cell(LEARNERS.replace(", 48", ", 50")), *arguments, capability="7.5")
    assert (edited.shared_bytes, edited.capability) == (200, "7.5")


@needs_compiler
@pytest.mark.parametrize(
    ("parameters", "scale", "given"),
    [("x, scale=2.0", "scale", ()), ("x, *scales", "scales[1]", (1.0, 2.0))],
    ids=["default", "starred"],
)
def test_default_and_starred_arguments_compile_as_plain_ones_do(parameters, scale, given):
    body = "s = cuda.shared.array(32, float32)\ns[t] = x[i] * {}\nx[i] = s[0]"
    report = compiler.report(kernel_of(body.format(scale), parameters), floats(32), *given)
    plain = compiler.report(kernel_of(body.format("scale"), "x, scale"), floats(32), 2.0)
    assert (report.shared_bytes, report.registers) == (128, plain.registers)


@needs_compiler
def test_a_cap_is_kept_by_spilling_whether_given_here_or_in_the_decorator():
    free = compiler.report(kernels.make_power_sums())
    capped = compiler.report(kernels.make_power_sums(), max_registers=24)
    assert free.registers > 32 and free.stack_bytes == free.spill_load_bytes == 0
    assert capped.registers == 24
    assert min(capped.stack_bytes, capped.spill_load_bytes, capped.spill_store_bytes) > 0
    assert compiler.report(kernels.make_power_sums(24)) == capped


@needs_compiler
@pytest.mark.parametrize(
    ("body", "capability", "complaint"),
    [
        ("y[0] = missing", "9.0", r"(?s)does not compile.*missing"),
        ("s = cuda.shared.array(16384, float32)\ns[t] = 1\ny[0] = s[i]", "7.5", "shared data"),
        ("y[0] = 1", "1.0", "does not compile"),
    ],
)
def test_a_failure_names_its_cause_and_the_next_report_works(body, capability, complaint):
    with pytest.raises(compiler.CompilerError, match=complaint):
        compiler.report(kernel_of(body), floats(2), floats(2), capability=capability)
    assert compiler.report(kernels.negate_staged, capability="7.5").shared_bytes == 1024


@needs_compiler
def test_a_report_follows_a_change_to_a_value_that_the_kernel_names():
    body = "s = cuda.shared.array(SIZE, float32)\ns[t] = x[i]\ncuda.syncthreads()\ny[i] = s[i]"
    kernel, found = kernel_of(body), []
    for size in (32, 64, 32):
        kernel.py_func.__globals__["SIZE"] = size
        found.append(compiler.report(kernel, floats(2), floats(2), capability="7.5").shared_bytes)
    assert found == [128, 256, 128]


@needs_compiler
def test_a_compiler_that_died_is_replaced():
    compiler_process._process().kill()
    with pytest.raises(compiler.CompilerError, match="process ended"):
        compiler.report(kernels.negate_staged, capability="7.5")
    assert compiler.report(kernels.negate_staged, capability="7.5").shared_bytes == 1024


SIGNED = """
@cuda.jit("int32(float32)", device=True)
def index(v):
    return v
@cuda.jit("void(float32[::1], float32)")
def kernel(x, angle):
    x[index(x[0])] = math.sin(angle)
"""


@needs_compiler
def test_signatures_in_decorators_decide_the_types():
    kernel = cell(SIGNED)
    assert compiler.report(kernel, floats(2), 1.0) == compiler.report(kernel)
    with pytest.raises(TypeError, match="does not fit"):
        compiler.report(kernel, np.ones((2, 2)), 1.0)


@needs_compiler
def test_helper_libraries_are_linked_and_text_annotations_are_read():
    halves = np.ones(64, np.float16)
    body = "y.reshape(8, 8)[t, 1] = math.sqrt(x[t] * x[i])"
    assert compiler.report(kernel_of(body), halves, halves).registers > 0
    quoted = kernel_of("x[0] = y", "x: 'Vector', y: 'np.float32'", Vector=kernels.Vector)
    assert compiler.report(quoted) == compiler.report(quoted, floats(1), np.float32(1))


@needs_compiler
def test_a_users_module_is_taken_as_it_is_now(tmp_path):
    module = ModuleType("helpers")
    module.__file__ = str(tmp_path / "helpers.py")
    body, helper = (
        "y[t] = helpers.staged(x, t)",
        """
        @cuda.jit(device=True)
        def kernel(x, t):
            tile = cuda.shared.array(N, float32)
            tile[t] = x[t]
            return tile[t // 2]
    """,
    )
    for size in (8, 64):
        module.staged = cell(helper, N=size)
        report = compiler.report(
            kernel_of(body, helpers=module), floats(8), floats(8), capability="7.5"
        )
        assert report.shared_bytes == 4 * size


def test_with_no_compiler_the_lessons_have_reports_and_nothing_is_guessed(monkeypatch):
    monkeypatch.setattr(gpu_probe, "has_compiler", lambda: False)
    report = compiler.report(kernels.make_count_indexed(64))
    assert (report.stack_bytes, report.status) == (256, "shipped")
    assert "not compiled here" in repr(report)
    for unknown in (kernels.make_count_indexed(65), kernels.row_sums):
        with pytest.raises(compiler.CompilerError, match=r"no stored report.*numba-cuda"):
            compiler.report(unknown)


@pytest.mark.parametrize(
    ("arguments", "options", "error", "complaint"),
    [
        ((len,), {}, TypeError, "@cuda.jit"),
        ((kernels.cpu_chase,), {}, TypeError, "@cuda.jit"),
        ((kernels.warp_sum, 1.0), {}, TypeError, "device function"),
        ((kernel_of("pass"), 1, [2]), {}, TypeError, "cannot take a list"),
        ((kernel_of("pass"),), {}, TypeError, "type of `x` is not known"),
        ((kernel_of("pass"), 1), {}, TypeError, "do not fit"),
        ((kernel_of("pass"), 1, object()), {}, TypeError, "cannot take"),
        ((kernels.gather,), {"max_registers": 256}, ValueError, "1 to 255"),
        ((kernels.gather,), {"capability": "H100"}, ValueError, '"9.0"'),
    ],
)
def test_bad_requests(arguments, options, error, complaint):
    with pytest.raises(error, match=complaint):
        compiler.report(*arguments, **options)


@pytest.mark.gpu
@pytest.mark.parametrize(
    "kernel",
    [
        *map(kernels.make_power_sums, (None, 72, 40, 24)),
        kernels.make_count_indexed(64),
        kernels.make_count_compared(64),
        kernels.make_count_shared(64),
        kernels.sum_shuffles,
        kernels.rotate_texture,
    ],
    ids=lambda kernel: kernel.py_func.__name__,
)
def test_the_report_and_the_calculator_agree_with_the_driver(kernel):
    report, types = compiler.report(kernel), query.argument_types(kernel, ())
    options = dispatchers.jit_options(kernel)
    offline = worker.build_in_worker(kernel.py_func, options, types, report.capability)
    assert offline.items() <= dataclasses.asdict(report).items()
    loaded = cuda.jit(**options)(kernel.py_func)
    loaded.compile(types)
    rng = np.random.default_rng(0)
    for threads, dynamic in rng.integers((1, 0), (1025, 16_000), (300, 2)).tolist():
        dynamic *= threads % 2
        driver = compilation.loaded_resources(loaded, types, threads, dynamic)
        shared = report.shared_bytes + dynamic
        ours = hardware.occupancy(threads, report.registers, shared, report.capability)
        assert driver.pop("blocks") == ours.blocks, (threads, dynamic)
        assert driver == {name: getattr(report, name) for name in driver}


@needs_compiler
@pytest.mark.parametrize("capability", ["10.0", "12.0"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_float_atomics_compile_for_blackwell(capability, dtype):
    body = """
        tile = cuda.shared.array(32, x.dtype)
        tile[t] = cuda.atomic.add(y, 0, x[t])
        y[1] = cuda.atomic.add(tile, 0, x[i])
    """
    x = np.ones(32, dtype)
    report = compiler.report(kernel_of(body), x, x, capability=capability)
    assert (report.capability, report.shared_bytes) == (capability, x.nbytes)


FALSE_ALARM = """error: Error: :  Function `kernel' Basic Block `B0':
  context:   %0 = atomicrmw fadd ptr %.95, float %.75 seq_cst, align 4
  atomicrmw does not support operation: 'fadd'.
"""


@needs_compiler
def test_the_verifier_is_overruled_on_that_alone(python):
    logs = [2 * FALSE_ALARM, FALSE_ALARM + "error: another", FALSE_ALARM.replace("add", "sub"), ""]
    code = "import course_lib.backend.float_atomics as f; print(*map(f.only_false_alarms, {!r}))"
    done = python("-c", code.format(logs), GPU_COURSE_BACKEND="none")
    assert done.stdout.split() == ["True", "False", "False", "False"], done.stderr


def test_a_report_can_be_pickled():
    report = compiler.CompilerReport("k", "9.0", 32, 0, 0, 0, 128, "12.9", "shipped")
    assert pickle.loads(pickle.dumps(report)) == report


@needs_compiler
def test_the_top_rung_keeps_its_totals_in_registers_on_blackwell():
    kernel = kernels.matmul_launches(128, 128)["reordered"].kernel
    assert compiler.report(kernel, capability="12.0").stack_bytes == 0
