"""The operators on each library's arrays: no copy, the caller's stream, and the caller's kind."""

import contextlib
import dataclasses
import gc
import re
from concurrent.futures import ThreadPoolExecutor

from course_lib import operators
from course_lib.backend import device_views
from course_lib.kernels import quantization
from course_lib.kernels.support import keep_busy
from course_lib.operators.queue import Queue
from course_lib.support.dtypes import BFLOAT16

import numpy as np
import pytest
from numba import cuda
from test_operators import TOLERANCES, assert_near, layernorm, normal, product, rmsnorm, softmax


class NumbaArrays:
    module, packing, conversion = cuda, "numpy.ascontiguousarray(x", ".astype(numpy.float32)"

    def put(self, host):
        return cuda.to_device(host)

    def get(self, array):
        return array.copy_to_host()

    def address(self, array):
        return device_views.address(array)

    @contextlib.contextmanager
    def side_stream(self):
        yield cuda.stream()

    def bind(self, array, stream):
        return array.bind(stream)


class TorchArrays(NumbaArrays):
    packing, conversion = "x.contiguous()", "x.float()"

    def __init__(self, device="cuda"):
        self.module, self.device = pytest.importorskip("torch"), device
        if device == "cuda" and not self.module.cuda.is_available():
            pytest.skip("needs a CUDA build of PyTorch")

    def put(self, host):
        as_bytes = self.module.tensor(host.view(np.uint8), device=self.device)
        return as_bytes.view(getattr(self.module, host.dtype.name))

    def get(self, array):
        as_bytes = array.contiguous().view(self.module.uint8).cpu().numpy()
        return as_bytes.view(str(array.dtype).removeprefix("torch."))

    def address(self, array):
        return array.data_ptr()

    @contextlib.contextmanager
    def side_stream(self):
        with self.module.cuda.stream(stream := self.module.cuda.Stream()):
            yield cuda.external_stream(stream.cuda_stream)

    def bind(self, array, stream):
        return array

    def allocated(self):
        return self.module.cuda.memory_stats()["allocated_bytes.all.allocated"]


class CupyArrays(TorchArrays):
    packing, conversion = "cupy.ascontiguousarray(x)", "x.astype(cupy.float32)"

    def __init__(self):
        self.module = pytest.importorskip("cupy")

    def put(self, host):
        if host.dtype == BFLOAT16:
            pytest.importorskip("cupy", "14", "CuPy has bfloat16 from version 14")
        return self.module.asarray(host)

    def get(self, array):
        return array.get()

    def address(self, array):
        return array.data.ptr

    @contextlib.contextmanager
    def side_stream(self):
        with self.module.cuda.Stream(non_blocking=True) as stream:
            yield cuda.external_stream(stream.ptr)

    def allocated(self):
        return self.module.get_default_memory_pool().used_bytes()


KINDS = {"numba": NumbaArrays, "torch": TorchArrays, "cupy": CupyArrays}


@pytest.fixture(params=[pytest.param(name, marks=pytest.mark.gpu) for name in KINDS])
def kind(request):
    return KINDS[request.param]()


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def tensors(request):
    return TorchArrays(request.param)


@pytest.fixture
def launched(monkeypatch):
    """The stream of each launch that an operator makes, and the addresses of its arrays."""
    streams, addresses, launch = set(), set(), Queue.launch

    def noting(queue, chosen, *args):
        streams.add(device_views.stream_handle(queue.stream))
        addresses.update(device_views.address(each) for each in args if cuda.is_cuda_array(each))
        launch(queue, chosen, *args)

    monkeypatch.setattr(Queue, "launch", noting)
    return streams, addresses


def reversed_matvec(x, w, out=None):
    return operators.matvec(w, x, out)


X, SCALE = normal(6, 256), normal(256)
# Each operator, its inputs, and its reference. The long row and the long sum may need scratch.
CALLS = {
    "softmax": (operators.softmax, [X], softmax),
    "long softmax": (operators.softmax, [normal(2, 1 << 18)], softmax),
    "layernorm": (operators.layernorm, [X, SCALE, normal(256, seed=1)], layernorm),
    "rmsnorm": (operators.rmsnorm, [X, SCALE], rmsnorm),
    "transpose": (operators.transpose, [X], np.transpose),
    "matmul": (operators.matmul, [normal(64, 8192), normal(8192, 64)], product),
    "matvec": (reversed_matvec, [SCALE, X], lambda x, w: product(w, x)),
}


def hold_up(stream):
    """Keeps the stream busy for about 0.1 s, and returns an event that follows that."""
    memory, event = cuda.to_device(np.zeros(1, np.float32)), cuda.event()
    keep_busy[1, 1, stream](memory, 1)
    gc.collect()
    cuda.current_context().deallocations.clear()  # or Numba might do it later, and wait
    keep_busy[1, 1, stream](memory, 1 << 26)
    event.record(stream)
    event.memory = memory
    return event


def copy_on(stream, kind, source, target):
    shape, dtype = tuple(source.shape), np.dtype(np.float32)
    source, target = (device_views.view_at(kind.address(x), shape, dtype) for x in (source, target))
    target.copy_to_device(source, stream=stream)


@pytest.mark.parametrize("name", CALLS)
def test_the_kernels_get_the_callers_memory_and_return_their_kind(name, kind, launched):
    operator, inputs, reference = CALLS[name]
    given = [kind.put(each) for each in inputs]
    got = operator(*given)
    assert type(got) is type(given[0])
    assert {kind.address(each) for each in (*given, got)} <= launched[1]
    assert_near(kind.get(got), reference(*inputs), 1e-4)


@pytest.mark.gpu
@pytest.mark.parametrize("library", ["torch", "cupy"])
def test_the_callers_library_allocates_the_result_and_nothing_else(library, monkeypatch):
    kind = KINDS[library]()
    x = kind.put(X)
    operators.softmax(x)
    monkeypatch.setattr(type(cuda.current_context()), "memalloc", None)
    before = kind.allocated()
    y = operators.softmax(x)
    assert kind.allocated() - before == X.nbytes
    assert operators.softmax(x, y) is y
    assert kind.allocated() - before == X.nbytes


@pytest.mark.parametrize("name", ["long softmax", "rmsnorm", "matmul", "matvec"])
def test_a_call_follows_a_slow_producer_and_does_not_wait_for_it(name, kind, launched):
    operator, inputs, reference = CALLS[name]
    with kind.side_stream() as stream:
        source, *rest = (kind.put(each) for each in inputs)
        x = kind.bind(kind.put(np.zeros_like(inputs[0])), stream)
        out = operator(x, *rest)
        operator(x, *rest)  # so that a pool has memory ready
        busy = hold_up(stream)
        copy_on(stream, kind, source, x)
        for _ in range(12):  # Numba frees memory once it has more than 10 things to free
            operator(x, *rest, out)
        new = operator(x, *rest)
        assert not busy.query()
        assert launched[0] == {device_views.stream_handle(stream)}
        for got in (new, out):
            assert_near(kind.get(got), reference(*inputs), 1e-4)


@pytest.mark.gpu
@pytest.mark.parametrize("pair", ["torch cupy", "cupy torch", "torch numba", "numba cupy"])
@pytest.mark.parametrize("slow", [0, 1])
def test_two_libraries_streams_are_put_in_order(pair, slow):
    first, second = (KINDS[name]() for name in pair.split())
    with first.side_stream() as ours, second.side_stream() as theirs:
        x, source = first.bind(first.put(X), ours), second.put(SCALE)
        scale, out = (second.bind(second.put(0 * each), theirs) for each in (SCALE, X))
        operators.rmsnorm(x, scale, out)
        busy = hold_up((ours, theirs)[slow])
        copy_on(theirs, second, source, scale)
        for _ in range(12):
            assert operators.rmsnorm(x, scale, out) is out
        assert not busy.query()
        assert_near(second.get(out), rmsnorm(X, SCALE))


def test_host_and_device_arguments_mix(kind):
    expected = rmsnorm(X, SCALE)
    with kind.side_stream() as stream:
        x, scale, out = (kind.bind(kind.put(each), stream) for each in (X, SCALE, 0 * X))
        assert_near(kind.get(operators.rmsnorm(x, SCALE)), expected)
        assert_near(kind.get(operators.rmsnorm(X, SCALE, out)), expected)
        on_the_host = operators.rmsnorm(X, scale)
        assert isinstance(on_the_host, np.ndarray)
        assert_near(on_the_host, expected)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_half_floats_keep_their_dtype_and_their_leading_axes(dtype, kind):
    x, residual = (normal(2, 3, 256, seed=seed).astype(dtype) for seed in (0, 1))
    scale = SCALE.astype(dtype)
    given = kind.put(x)
    y, total = operators.rmsnorm(given, kind.put(scale), residual=kind.put(residual))
    added = x.astype(float) + residual.astype(float)
    for got, expected in [
        (operators.softmax(given), softmax(x)),
        (operators.layernorm(given, kind.put(scale), kind.put(SCALE)), layernorm(x, scale, SCALE)),
        (y, rmsnorm(added, scale)),
        (total, added),
    ]:
        assert (type(got), got.dtype, got.shape) == (type(given), given.dtype, given.shape)
        assert_near(kind.get(got).astype(float), expected, TOLERANCES[dtype])


@pytest.mark.parametrize("bits", [8, 4])
def test_quantized_weights_stay_with_their_library(bits, kind):
    w, x = kind.put(X), SCALE.astype(np.float16)
    stored = operators.quantize(w, bits)
    assert {type(each) for each in (stored.words, stored.scales, stored.dequantize())} == {type(w)}
    assert stored.nbytes == X.size * bits // 8 + X.size // 64
    weights = quantization.dequantized(*quantization.quantized(X, bits), bits, 256)
    assert np.array_equal(kind.get(stored.dequantize()), weights)
    got = operators.matvec(stored, kind.put(x))
    assert_near(kind.get(got), product(weights, x), TOLERANCES["float16"])
    assert isinstance(operators.matvec(stored, x), np.ndarray)


def test_views_are_taken_if_they_have_no_gaps(kind):
    x = kind.put(X)
    assert_near(kind.get(operators.softmax(x[2:5])), softmax(X[2:5]))
    assert_near(kind.get(operators.softmax(x[1, 1:])), softmax(X[1, 1:]))
    assert operators.softmax(kind.put(X[:0])).shape == (0, 256)


def test_an_error_names_the_cure_in_the_librarys_words(kind):
    x = kind.put(X)
    with pytest.raises(ValueError, match=re.escape(kind.packing)):
        operators.softmax(x[:, :100])
    with pytest.raises(TypeError, match=re.escape(kind.conversion)):
        operators.softmax(kind.put(X.astype(np.float64)))
    with pytest.raises(TypeError, match="must be float32"):
        operators.transpose(kind.put(X.astype(np.float16)))
    with pytest.raises(ValueError, match=r"out is a strided view.*Leave it out"):
        operators.softmax(X[:, :100], x[:, :100])
    with pytest.raises(ValueError, match="out overlaps x"):
        operators.softmax(x[:2], x[1:3])


def test_a_new_thread_finds_the_device(kind):
    x = kind.put(X)
    with ThreadPoolExecutor(1) as pool:
        assert_near(kind.get(pool.submit(operators.softmax, x).result()), softmax(X))


@pytest.mark.gpu
def test_a_managed_array_can_be_an_input_and_an_output():
    x, out = (cuda.managed_array(X.shape, np.float32) for _ in range(2))
    np.asarray(x)[:] = X
    assert operators.softmax(x, out) is out
    cuda.synchronize()
    assert_near(np.asarray(out), softmax(X))


@pytest.mark.gpu
def test_tensors_on_another_gpu_are_used_there():
    torch = TorchArrays().module
    if torch.cuda.device_count() < 2:
        pytest.skip("needs two GPUs")
    x = torch.tensor(X, device="cuda:1")
    got = operators.softmax(x)
    assert (got.device, torch.cuda.current_device()) == (x.device, 0)
    assert_near(got.cpu().numpy(), softmax(X))
    with pytest.raises(ValueError, match="x is on GPU 1 and scale is on GPU 0"):
        operators.rmsnorm(x, torch.tensor(SCALE, device="cuda:0"))


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["rmsnorm", "matmul"])
def test_a_call_can_be_captured_in_a_cuda_graph(name):
    kind, (operator, inputs, reference) = TorchArrays(), CALLS[name]
    x, *rest = (kind.put(each) for each in (0 * inputs[0], *inputs[1:]))
    operator(x, *rest)
    with kind.module.cuda.graph(graph := kind.module.cuda.CUDAGraph()):
        got = operator(x, *rest)
    x.copy_(kind.put(inputs[0]))
    graph.replay()
    assert_near(kind.get(got), reference(*inputs), 1e-4)


@pytest.mark.gpu
def test_autograd_learns_that_out_has_changed():
    kind = TorchArrays()
    x, out = kind.put(X), kind.put(X)
    loss = (kind.put(X).requires_grad_() * out).sum()
    operators.softmax(x, out)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()
    with kind.module.inference_mode():
        operators.softmax(x, x.clone())


def test_a_parameter_is_taken_only_where_no_gradient_is_expected(tensors):
    torch, x = tensors.module, tensors.put(X[:1])
    scale = torch.nn.Parameter(tensors.put(SCALE))
    with pytest.raises(ValueError, match=r"scale requires grad.*no autograd.*torch.no_grad\(\)"):
        operators.rmsnorm(x, scale)
    with torch.no_grad():
        got = operators.rmsnorm(x, scale)
    assert (type(got), got.device, got.requires_grad) == (torch.Tensor, x.device, False)
    assert_near(tensors.get(got), rmsnorm(X[:1], SCALE))
    assert operators.quantize(torch.nn.Parameter(x)).words.device == x.device


def test_cpu_tensors_work_as_numpy_arrays_do():
    kind, x = TorchArrays("cpu"), normal(5, 2).astype(BFLOAT16)
    got = operators.softmax(kind.put(x).T)
    assert (got.dtype, got.device.type) == (kind.module.bfloat16, "cpu")
    assert_near(kind.get(got).astype(float), softmax(x.T), TOLERANCES["bfloat16"])
    with pytest.raises(TypeError, match="out must be a device array"):
        operators.softmax(got, got.clone())


def test_tensors_that_no_kernel_can_read_are_refused(tensors):
    x = tensors.put(X)
    for given, cure in [
        (
            x.double(),
            "x is torch.float64, and must be float32, float16 or bfloat16. Give x.float()",
        ),
        (x.to_sparse(), "x.to_dense()"),
        (x.to("meta"), "x.cpu()"),
    ]:
        with pytest.raises(TypeError, match=re.escape(cure)):
            operators.softmax(given)
    with pytest.raises(TypeError, match=re.escape("Give residual.half()")):
        operators.rmsnorm(x.half(), x[0], residual=x)


@pytest.mark.gpu
def test_quantized_weights_can_be_moved_to_the_gpu():
    kind, stored = TorchArrays(), operators.quantize(X)
    moved = dataclasses.replace(
        stored, words=kind.put(stored.words), scales=kind.put(stored.scales)
    )
    got = operators.matvec(moved, kind.put(SCALE))
    assert_near(kind.get(got), product(stored.dequantize(), SCALE))


def test_scratch_is_kept_for_its_stream():
    queue = Queue()
    large, small = queue.scratch(1000), Queue().scratch(10)
    assert (large.shape, small.shape, small.dtype) == ((1000,), (10,), np.float32)
    assert device_views.address(large) == device_views.address(small)
    assert queue.aligned(large, small) and not queue.aligned(large, small[1:])


@pytest.mark.gpu
def test_two_streams_do_not_share_scratch():
    queues = Queue(), Queue(cuda.stream()), Queue(cuda.stream())
    assert len({device_views.address(queue.scratch(10)) for queue in queues}) == 3


def test_neither_library_is_imported_for_a_caller_who_has_not(python, tmp_path):
    for library in ("torch", "cupy"):
        (tmp_path / f"{library}.py").write_text("raise SystemExit('imported')", encoding="utf-8")
    code = (
        "from course_lib import operators; import numpy; operators.softmax(numpy.ones((0, 2), 'f'))"
    )
    done = python("-c", code, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
