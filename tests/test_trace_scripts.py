"""`gpu-course trace` and `%%trace`, on the programs in `scripts/` and on the short ones here."""

import json
import os
import re
import shutil
from pathlib import Path
from types import SimpleNamespace

from course_lib import backend
from course_lib.tracing.observers.counting import COUNTERS

import pytest

TESTS = Path(__file__).parent
# Each short script starts with this, so its own first line is line 7.
PRELUDE = """import sys
import numpy as np
from numba import cuda
from common import add_one, unset
x = cuda.device_array(64, np.float32)
add_one[2, 32](x)
"""
COMMON = """from numba import cuda
@cuda.jit
def add_one(x):
    x[cuda.grid(1)] += 1
@cuda.jit
def unset(x):
    if x.size == 0:
        a = b = 1
    x[0] = a + b
"""
SHORT = {
    "arguments": "print(sys.argv, sys.path[0], __name__, sys.modules['__main__'].x is x)",
    "cooperative": "print(add_one.overloads['f4[:]'].max_cooperative_grid_blocks(256))",
    "exits_well": "sys.exit()",
    "exits_badly": "sys.exit(3)",
    "exits_with_words": "sys.exit('No data')",
    "raises": "def load():\n    cuda.to_device(np.ones((4, 4))[:, ::2])\nload()",
    "raises_after_an_error": "unset[1, 1](x)\n1 / 0",
    "wrong_arguments": "add_one[1, 32](x, x)",
    "no_brackets": "add_one(x)",
    "interrupted": """import signal
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts by ignoring it
signal.raise_signal(signal.SIGINT)""",
    "out_of_bounds": "add_one[3, 32](x)\nprint('went on')",
    "stops": """try:
    add_one[3, 32](x)
except Exception:
    print('went on')""",
    "swallowed": """try:
    add_one[3, 32](x)
except:
    pass
print(x.copy_to_host(), 'went on')""",
    "unsupported": """exec('@cuda.jit\\ndef hidden(x):\\n    x[0] = 1')
hidden[1, 1](x)""",
    "bare_name": """from numba.cuda import threadIdx
@cuda.jit(device=True)
def index():
    return threadIdx.x
@cuda.jit
def fill(x):
    x[index()] = 1
fill[1, 32](x)""",
    "bad_reduction": "cuda.reduce(lambda a, b: [a, b])(x)",
    "namesakes": """@cuda.jit
def add_one(x):
    x[0] = 1
add_one[1, 1](x)
add_one.forall(0)(x)""",
    "threads": """import concurrent.futures, threading
pool = concurrent.futures.ThreadPoolExecutor(thread_name_prefix='worker')
pool.submit(add_one[2, 32], x).result()
threading.Timer(0.1, add_one[2, 32], [x]).start()""",
    "many_launches": """import gc
from unittest import mock
from course_lib.backend import validity
from course_lib.tracing import TraceReport
@cuda.jit
def put(x, value):
    x[0] = value
with mock.patch.object(validity, 'opinion', return_value=None) as asked:
    for i in range(100):
        put[1, 1](x, i)
        put[1, 1](x, 0.5 * i)
gc.collect()
print(asked.call_count, sum(type(each) is TraceReport for each in gc.get_objects()))""",
    "copies": """host = np.arange(12, dtype=np.float32).reshape(3, 4)
a = cuda.to_device(host)  # 48 bytes there
b = cuda.to_device(host, copy=False)
assert cuda.to_device(a) is a and cuda.as_cuda_array(a) is a and not cuda.is_cuda_array(host)
assert not cuda.is_cuda_array(cuda.managed_array(4).copy())
b.copy_to_device(a)
b[0] = a[1]
b[2, 3] = np.float32(7)  # 4 there
assert b[0, 0] == 4  # 4 back
assert np.asarray(b[2]).tolist() == [8, 9, 10, 7]  # 16 back
assert a.T.is_c_contiguous() and a.T.shape[-1] == 3 and cuda.is_cuda_array(a[:1].squeeze())
np.asarray(a)[:] = 0  # 48 back
assert a[1, 1] == 5  # 4 back
cuda.to_device(host[:0]).copy_to_host()""",
    "records": """points = cuda.to_device(np.array([(1, 2), (3, 4)], [('a', 'f4'), ('b', 'f4')]))
LAST = cuda.managed_array(1, np.float32)
@cuda.jit
def pick(every, one):
    every[1].a = LAST[0] = one.b
pick.configure(1, 1)(points, points[0])
print(points[1]['a'], LAST[0])""",
    "device": """from numba.cuda import cg, libdevice
with cuda.gpus[0]:
    device, (free, total) = cuda.get_current_device(), cuda.current_context().get_memory_info()
assert [*cuda.list_devices()] == [device] == [cuda.gpus.current] and 0 < free <= total < 2**40
print(device.name, device.MAX_THREADS_PER_BLOCK, device.MULTIPROCESSOR_COUNT)
cuda.select_device(1)""",
}
OTHERS = {
    "saxpy": ["saxpy.py", "--size", "1024"],
    **{name: [f"{name}.py"] for name in ("homework", "pipeline", "monte_carlo")},
    "missing": ["absent.py"],
    "folder": ["."],
    "notebook": ["chapter.ipynb"],
    "syntax": ["syntax.py"],
    "no_launch": ["common.py"],
    "json_after": ["arguments.py", "-h", "--json", "late.json", "a", "--", "--json", "b"],
}
MISUSES = {
    "no script": ([], "Name a script"),
    "no file": (["saxpy.py", "--json"], "--json needs the name of a file"),
    "no folder": (["--json", "absent/a.json", "saxpy.py"], "does not exist"),
    "over the script": (["--json", "saxpy.py", "homework.py"], "would overwrite saxpy.py"),
}


def drive(python, kind, jobs, folder, **variables):
    file = folder / "jobs.json"
    file.write_text(json.dumps(jobs), encoding="utf-8")
    done = python(TESTS / "program_driver.py", kind, file, cwd=folder, **variables)
    assert done.returncode == 0, done.stderr
    return {name: SimpleNamespace(**run) for name, run in json.loads(file.read_bytes()).items()}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    made = shutil.copytree(TESTS / "scripts", tmp_path_factory.mktemp("trace").resolve() / "é x")
    files = {f"{name}.py": PRELUDE + text for name, text in SHORT.items()}
    files |= {"common.py": COMMON, "syntax.py": "def f(:", "chapter.ipynb": "{}"}
    for name, text in files.items():
        (made / name).write_text(text + "\n", encoding="utf-8")
    return made


@pytest.fixture(scope="module")
def runs(python, folder):
    commands = {name: [f"{name}.py"] for name in SHORT} | OTHERS
    jobs = {name: ["--json", f"{name}.json", *words] for name, words in commands.items()}
    jobs |= {name: words for name, (words, _) in MISUSES.items()}
    done = drive(python, "scripts", jobs, folder)
    for file in folder.glob("*.json"):
        if file.stem in done:
            done[file.stem].data = json.loads(file.read_bytes())
    return done


def per_kernel(run, *keys):
    return {each["name"]: tuple(each[key] for key in keys) for each in run.data["kernels"]}


def explicit_copies(run):
    return tuple(run.data["explicit_copies"][f"bytes_{way}_device"] for way in ("to", "from"))


def test_a_first_program_runs_unchanged_and_is_counted(runs):
    run = runs["saxpy"]
    assert (run.status, run.err, run.data["findings"]) == (0, "", [])
    [kernel] = run.data["kernels"]
    assert (kernel["launches"], kernel["threads"]) == (2, 2048)
    assert kernel["counters"]["global_load_sectors"] == 2 * 2 * 1024 // 8
    assert explicit_copies(run) == (8192, 4096)
    assert run.out.index("Running on Simulated GPU") < run.out.index(
        "Trace of saxpy.py: 2 launches"
    )
    assert re.search(r"^saxpy +2 +24,576 +768 +0 +0$", run.out, re.MULTILINE)
    assert run.out.endswith("No errors found.\n")


@pytest.mark.parametrize("name", ["saxpy", "homework", "pipeline", "monte_carlo", "records"])
def test_every_launch_of_an_ordinary_program_is_predicted(runs, name):
    for kernel in runs[name].data["kernels"]:
        assert kernel["prediction_failure"] is None
        assert kernel["prediction"]["launches"] == kernel["launches"]


def test_no_time_passes_for_a_gpus(runs):
    assert "Took nan ms, or nan" in runs["saxpy"].out
    assert "Event times are NaN" in runs["saxpy"].out
    assert "is the tracer's, and not a GPU's" in runs["homework"].out
    assert "Event times" not in runs["homework"].out


def test_each_finding_comes_once_with_its_file_and_line(runs, folder):
    run = runs["homework"]
    found = [(f["kind"], f["file"], f["line"], f["launches"]) for f in run.data["findings"]]
    file = str(folder / "transposes.py")
    assert found == [("race", file, 18, {"tiled": 3}), ("uncoalesced", file, 9, {"naive": 3})]
    assert run.out.count("Error: race, transposes.py:18, in tiled (3 launches).") == 1
    assert (run.status, run.data["problem"]) == (1, None)


def test_two_faults_on_one_line_are_both_kept(runs):
    assert [f["line"] for f in runs["raises_after_an_error"].data["findings"]] == [9, 9]


def test_only_host_arrays_are_copied_at_a_launch(runs):
    run = runs["pipeline"]
    assert (run.status, run.err) == (0, "")
    copies = per_kernel(run, "launches", "bytes_to_device", "bytes_from_device")
    assert copies == {"square": (9, 0, 0), "double": (2, 3 * 4096, 3 * 4096)}
    assert explicit_copies(run) == (4096, 4096)
    assert re.search(r"^\(total\) +11 .* 16,384 +16,384$", run.out, re.MULTILINE)


def test_device_arrays_copy_what_they_would_on_a_gpu(runs):
    assert runs["copies"].err == ""
    assert explicit_copies(runs["copies"]) == (52, 72)


def test_a_kernel_takes_a_device_record_and_names_a_managed_array(runs):
    assert (runs["records"].status, runs["records"].out.splitlines()[0]) == (0, "2.0 2.0")


def test_numbas_reductions_are_traced_and_its_ufuncs_are_owned_up_to(runs):
    run = runs["monte_carlo"]
    assert (run.status, run.err, run.data["findings"]) == (0, "", [])
    assert float(run.out.split()[3]) == pytest.approx(3.14, abs=0.04)
    assert {Path(each["file"]).name for each in run.data["kernels"]} == {"monte_carlo.py"}
    assert per_kernel(run, "counters")["cuda.reduce"][0]["shared_load_wavefronts"] > 0
    assert [note.split("`")[1] for note in run.data["notes"]] == ["inside", "row_sum"]


def test_there_is_one_device_and_it_says_that_it_is_simulated(runs):
    assert runs["device"].out.startswith("Simulated GPU 1024 40\n")
    assert "IndexError: There is no device 1" in runs["device"].err


def test_a_cooperative_grid_may_fill_the_simulated_device(runs):
    assert runs["cooperative"].out.startswith("160\n")  # 40 SMs of 1,024 threads


def test_the_script_sees_what_python_would_show_it(runs, folder):
    assert runs["arguments"].out.startswith(f"['arguments.py'] {folder} __main__ True\n")
    assert runs["json_after"].out.startswith("['arguments.py', '-h', 'a', '--json', 'b'] ")
    assert json.loads((folder / "late.json").read_bytes()) == runs["arguments"].data


@pytest.mark.parametrize(
    ("name", "status", "problem"),
    [
        ("exits_well", 0, None),
        ("exits_badly", 2, "The script exited with status 3."),
        ("exits_with_words", 2, "The script exited with status 1."),
        ("raises", 2, "The script raised ValueError."),
        ("raises_after_an_error", 1, "The script raised ZeroDivisionError."),
        ("wrong_arguments", 2, "The script raised TypeError."),
        ("no_brackets", 2, "The script raised ValueError."),
        ("interrupted", 130, "The run was interrupted."),
    ],
)
def test_however_a_script_ends_what_ran_is_reported(runs, name, status, problem):
    run = runs[name]
    assert (run.status, run.data["exit_status"], run.data["problem"]) == (status, status, problem)
    assert per_kernel(run, "launches")["add_one"] == (1,)
    assert (problem or "No errors found.") in run.out


def test_a_traceback_has_only_the_scripts_frames(runs):
    frames = re.findall(r'File ".*?(\w+\.py)", line (\d+)', runs["raises"].err)
    assert frames == [("raises.py", "9"), ("raises.py", "8")]
    assert runs["exits_with_words"].err == "No data\n"


@pytest.mark.parametrize(
    ("name", "status", "kind", "launch"),
    [
        ("out_of_bounds", 1, "out_of_bounds", "add_one[3, 32], launched at out_of_bounds.py:7"),
        ("stops", 1, "out_of_bounds", "add_one[3, 32], launched at stops.py:8"),
        ("swallowed", 1, "out_of_bounds", "add_one[3, 32], launched at swallowed.py:8"),
        ("unsupported", 2, "unsupported", "hidden[1, 1], launched at unsupported.py:8"),
        ("bad_reduction", 1, "invalid", "cuda.reduce[1, 64], launched at bad_reduction.py:7"),
    ],
)
def test_a_launch_that_cannot_be_traced_is_named_and_ends_the_run(runs, name, status, kind, launch):
    run = runs[name]
    assert (run.status, run.data["stopped"]["kind"], run.err) == (status, kind, "")
    assert f"Stopped: {launch}." in run.out and "went on" not in run.out
    assert per_kernel(run, "launches") == {"add_one": (1,)}
    assert "site-packages" not in run.data["stopped"]["file"]
    assert ("Do not trust what it printed" in run.out) == (name == "swallowed")


@pytest.mark.compiler
def test_a_kernel_that_only_the_compiler_refuses_is_invalid(runs):
    run = runs["bare_name"]
    stop = run.data["stopped"]
    assert (run.status, stop["kind"], stop["function"], stop["line"]) == (1, "invalid", "index", 10)
    assert "`cuda.threadIdx`" in stop["message"]


def test_kernels_of_one_name_are_told_apart(runs):
    rows = re.findall(r"^add_one \((.*)\) +(\d+)", runs["namesakes"].out, re.MULTILINE)
    assert rows == [("common.py:2", "1"), ("namesakes.py:7", "1")]


def test_launches_from_other_threads_are_traced(runs):
    assert per_kernel(runs["threads"], "launches") == {"add_one": (3,)}


def test_a_loop_asks_the_compiler_once_for_each_type_and_keeps_no_report(runs):
    assert runs["many_launches"].out.startswith("2 0\n")
    assert per_kernel(runs["many_launches"], "launches")["put"] == (200,)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("missing", "There is no file absent.py."),
        ("folder", "is a folder"),
        ("notebook", "%%trace"),
        ("syntax", "The script raised SyntaxError."),
        ("no_launch", "launched no kernel"),
        *((name, words) for name, (_, words) in MISUSES.items()),
    ],
)
def test_bad_input_gets_a_clear_line(runs, name, words):
    run = runs[name]
    assert (run.status, run.out) == (2, "")
    assert words in run.err.splitlines()[-1] and "course_lib/" not in run.err
    assert name in MISUSES or words in run.data["problem"]


def test_the_manual_names_every_key_of_the_json(runs):
    manual = (TESTS.parent / "docs" / "scripts.md").read_text(encoding="utf-8")
    data, stopped = runs["homework"].data, runs["stops"].data["stopped"]
    keys = [*data, *data["kernels"][0], *data["findings"][0], *data["explicit_copies"], *stopped]
    keys += [*data["prediction"], *data["kernels"][0]["prediction"]]
    assert [key for key in keys if f"`{key}`" not in manual] == []
    assert (data["format_version"], tuple(data["kernels"][0]["counters"])) == (1, COUNTERS)


@pytest.mark.parametrize("launcher", ["gpu_course", "course_lib"])
def test_the_command_uses_the_simulator_whatever_was_chosen(python, folder, launcher):
    script, report = folder / f"by_{launcher}.py", folder / f"by_{launcher}.json"
    script.write_text(
        "import sys, course_lib\nprint(course_lib.backend.current().name, sys.argv[1:])",
        encoding="utf-8",
    )
    words = "trace", script, "--json", report, "--", "--json"
    done = python("-m", launcher, *words, GPU_COURSE_BACKEND="none")
    assert (done.returncode, done.stdout) == (2, "simulator ['--json']\n"), done.stderr
    assert json.loads(report.read_bytes())["exit_status"] == 2


def test_random_states_are_numbas_bit_for_bit(python):
    code = """import course_lib, hashlib, numpy as np
from numba.cuda import random
for count, seed, start in [(0, 1, 0), (1, 0, 0), (10_000, 42, 0), (77, 2**62 + 5, 13), (3, -1, 1)]:
    states = np.zeros(count, random.xoroshiro128p_dtype)
    random.init_xoroshiro128p_states_cpu(states, seed, start)
    print(hashlib.sha256(states.tobytes()).hexdigest())"""
    ours, numbas = (python("-c", code, GPU_COURSE_BACKEND=name) for name in ("simulator", "none"))
    assert (ours.stdout, ours.stderr) == (numbas.stdout, "")
    assert len(set(ours.stdout.split())) == 5


CELLS = {
    "import": """import sys
import course_lib
import numpy as np
from numba import cuda
from numba.cuda import to_device
print('course_lib.tracing' in sys.modules)""",
    "program": """%%trace

@cuda.jit
def evens(x, y):
    i = cuda.grid(1)
    y[i] = x[16 * i]
x = to_device(np.arange(1024, dtype=np.float32))
y = cuda.device_array(64, np.float32)
start, end = cuda.event(), cuda.event()
start.record()
evens[2, 32](x, y)
end.record()
end.synchronize()
print(start.elapsed_time(end), cuda.event_elapsed_time(start, end))
float(y.copy_to_host()[2] + y[1])""",
    "forall": """%%trace
host = np.zeros(64, np.float32)
evens.forall(64, tpb=32)(x, host)
print(host[3])""",
    "raises": "%%trace\nevens[2, 32](x, y)\n\n1 / 0",
    "stops": """%%trace
@cuda.jit
def stray(x):
    x[cuda.grid(1) + 1] = 1 if x.size<99 else 2  # <script>
try:
    stray[2, 32](y)
except Exception:
    print('went on')""",
    "nothing": "%%trace\n2 + 2;",
    "options": "%%trace --json\nprint('ran')",
    # A trace would call this a race, and the simulator and a GPU both run it.
    "afterwards": """@cuda.jit
def clash(x):
    x[0] = cuda.grid(1) + 1
clash[1, 2](y)
print(y[0] in (1, 2), sys.modules['course_lib.backend.activity'].listener)""",
}


@pytest.fixture(scope="module")
def cells(python, tmp_path_factory):
    """These run on the GPU if there is one."""
    folder, name = tmp_path_factory.mktemp("cells"), backend.current().name
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", "0")
    variables = {"CUDA_VISIBLE_DEVICES": visible, "IPYTHONDIR": str(folder), backend.VARIABLE: name}
    return drive(python, "cells", CELLS, folder, **variables)


def report_of(cell):
    return " ".join(cell.shown[-1]["text/plain"].split())


def test_registering_the_magic_does_not_load_the_tracer(cells):
    assert (cells["import"].raised, cells["import"].out) == (None, "False\n")


def test_a_cell_runs_and_shows_its_value_and_then_the_report(cells):
    cell = cells["program"]
    assert (cell.raised, cell.out, cell.shown[0]["text/plain"]) == (None, "nan nan\n", "48.0")
    assert "evens 1 512 72 0 0 (explicit copies) 4,096 260" in report_of(cell)
    assert "Advice: uncoalesced, line 6, in evens." in report_of(cell)
    assert "<table" in cell.shown[1]["text/html"]


def test_a_cell_uses_the_notebooks_names_and_starts_a_new_count(cells):
    assert (cells["forall"].raised, cells["forall"].out) == (None, "48.0\n")
    assert "evens 1 512 72 256 256 Counted" in report_of(cells["forall"])


def test_a_cell_that_raises_still_reports(cells):
    cell = cells["raises"]
    assert cell.raised == "ZeroDivisionError" and "recorder" not in cell.out
    assert "1 launch of 1 kernel" in report_of(cell) and "Incomplete" in report_of(cell)


def test_a_stopped_launch_fails_the_cell_and_its_source_is_escaped(cells):
    cell = cells["stops"]
    assert cell.raised == "CellStoppedError" and "went on" not in cell.out
    assert "out_of_bounds, line 4, in stray" in report_of(cell)
    assert "stray[2, 32], launched at line 6" in report_of(cell)
    assert "x.size&lt;99 else 2  # &lt;script&gt;" in cell.shown[-1]["text/html"]


def test_a_cell_with_nothing_to_trace_says_so(cells):
    assert len(cells["nothing"].shown) == 1 and "launched no kernel" in report_of(cells["nothing"])
    assert (cells["options"].raised, cells["options"].out) == ("UsageError", "")


def test_launches_are_ordinary_again_afterwards(cells):
    cell = cells["afterwards"]
    assert (cell.raised, cell.out, cell.shown) == (None, "True None\n", [])


@pytest.mark.compiler
def test_numba_cudas_launches_and_copies_are_caught_and_then_let_go(python, tmp_path):
    code = """import course_lib
from unittest import mock
import numpy as np
from numba import cuda
from numba.cuda import dispatcher
from numba.cuda.cudadrv import devicearray, driver
from course_lib.programs.recorder import launches_traced
from course_lib.programs.summary import Summary
@cuda.jit
def fill(x):
    x[cuda.grid(1)] = 7
driver.host_to_device, driver.device_to_host = mock.Mock(), mock.Mock()
driver._to_core_stream, dispatcher.CUDADispatcher.call = mock.Mock(), mock.Mock()
owners = driver, cuda, dispatcher.ForAll, dispatcher._LaunchConfiguration
before, x = [dict(vars(owner)) for owner in owners], np.zeros(1024)
with launches_traced(summary := Summary()):
    fill[1, 32](x)
    fill.forall(1024)(cuda.Out(x))
    devicearray._assign_kernel(1)[1, 1](x, x)  # Numba's own, which is launched as usual
    driver.host_to_device(None, None, 8, stream=0)
    driver.device_to_host(dst=None, src=None, size=4)
    assert np.isnan(driver.Event(0).elapsed_time(None))
assert all(vars(o)[name] is v for o, old in zip(owners, before) for name, v in old.items())
[kernel] = summary.kernels.values()
print(x[-1], kernel.launches, *kernel.copied.values(), *summary.copied.values())
print(dispatcher.CUDADispatcher.call.call_count)"""
    (tmp_path / "real.py").write_text(code, encoding="utf-8")
    done = python(tmp_path / "real.py", GPU_COURSE_BACKEND="none")
    assert done.stdout == "7.0 2 8192 16384 8 4\n1\n", done.stderr
