"""Matrix-vector products: one at a time, and all that a token needs."""

from collections.abc import Iterator

from course_lib import operators
from course_lib.kernels import matvec
from course_lib.kernels.launches import Launch
from course_lib.lessons.common import baselines, workloads
from course_lib.measure.experiment import experiment
from course_lib.measure.results import Gpu, Sample
from course_lib.measure.sizes import FLOAT_BYTES, gibibyte_floats, nearly_square
from course_lib.measure.timer import time_gpu
from course_lib.operators.matvec_rule import dense_launch, quantized_launch
from course_lib.support.aliases import Kernel

from .. import model
from ..kernels import unpack_by_converting
from .residual import ROW, rmsnorm_kernel
from .weights import PERIOD, Product, Weights

_SIDE = 16384
_FORMATS = ("float32", "float16", "bfloat16", "int8", "int4")
_CONVERTING = matvec.make_matvec_quantized(4, 128, 2, unpack_by_converting)


def _square(gpu: Gpu, stored_as: str) -> Product:
    rows, cols = nearly_square(gibibyte_floats(gpu))
    return Weights(stored_as, rows * cols).product(rows, cols)


def _chosen(cols: int) -> list[Kernel]:
    launches = dense_launch(1, cols), quantized_launch(1, cols, 8), quantized_launch(1, cols, 4)
    return [launch.kernel for launch in launches]


def _cublas(label: str, product: Product) -> Iterator[Sample]:
    if not baselines.missing():
        timing = baselines.timed("matvec", (product.w, product.x), product.solved_by)
        yield Sample(label, product.params, timing)


@experiment(
    [matvec.matvec_by_thread, matvec.matvec_by_warp, dense_launch(1, _SIDE).kernel, _CONVERTING],
    ["a thread to a row", "a warp to a row", "16-byte loads", "int4, converting", "copy"],
    ["rows", "cols", "bytes"],
)
def matvec_ladder(gpu: Gpu) -> Iterator[Sample]:
    product = _square(gpu, "float16")
    rows, cols = product.w.shape
    yield product.sample("a thread to a row", Launch(matvec.matvec_by_thread, rows // 128, 128))
    yield product.sample("a warp to a row", Launch(matvec.matvec_by_warp, rows // 4, 128))
    yield product.sample("16-byte loads", dense_launch(rows, cols))
    yield from _cublas("cuBLAS", product)
    converting = Launch(_CONVERTING, rows // matvec.ROWS, 128)
    yield _square(gpu, "int4").sample(
        "int4, converting", lambda w, x, y: converting(w.words, w.scales, x, y)
    )
    yield workloads.copy(rows, cols)


@experiment(
    [*_chosen(_SIDE), dense_launch(1, _SIDE, 4, 4).kernel, rmsnorm_kernel(fused=False)],
    [*(f"matvec_{name}" for name in _FORMATS), "rmsnorm", "copy"],
    ["rows", "cols", "bytes"],
)
def decoding_speed(gpu: Gpu) -> Iterator[Sample]:
    """The operators `matvec` and `rmsnorm`, and their baselines."""
    for name in _FORMATS:
        yield _square(gpu, name).sample(f"matvec_{name}")
    yield from _cublas("matvec: cuBLAS", _square(gpu, "float16"))
    rows = gibibyte_floats(gpu) // ROW
    yield from workloads.rmsnorm(rows, ROW).beside_library("rmsnorm", "PyTorch")
    yield workloads.copy(rows, ROW)


def _products_of_a_token(stored_as: str, count: int) -> list[Product]:
    """The model's matrices, one after another round a ring of `count` weights.

    That is less than the model has, but far more than L2 holds. If a matrix is larger than the
    ring, as on a small GPU, it is taken in bands.
    """
    weights, products, start = Weights(stored_as, count), [], 0
    for height, cols in model.MATRICES:
        for top in range(0, height, count // cols):
            rows = min(height - top, count // cols)
            start = start if start + rows * cols <= count else 0
            products.append(weights.product(rows, cols, start))
            start += -(-rows * cols // PERIOD) * PERIOD
    return products


def _token(stored_as: str, count: int) -> Sample:
    products = _products_of_a_token(stored_as, count)
    for each in products:
        each.poison()
    timing = time_gpu(
        lambda: [operators.matvec(each.w, each.x, each.y) for each in products],
        lambda: all(each.solved_by(each.y) for each in products),
    )
    moved = sum(each.params["bytes"] for each in products)
    return Sample(stored_as, {"bytes": moved, "launches": len(products)}, timing)


@experiment([*_chosen(4096), *_chosen(14336)], model.BITS, ["bytes", "launches"])
def token_time(gpu: Gpu) -> Iterator[Sample]:
    for name, bits in model.BITS.items():
        yield _token(name, gibibyte_floats(gpu) * FLOAT_BYTES * 8 // bits)
