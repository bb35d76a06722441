"""Chooses the launch for a matrix-vector product, and for quantizing its matrix."""

from course_lib.kernels import matvec as kernels
from course_lib.kernels.launches import Launch
from course_lib.kernels.quantization import GROUP, make_quantize
from course_lib.support.aliases import DeviceArray

from .queue import Queue

_LOADS_FOR_A_THREAD = 4  # fewer, and adding up the threads' sums takes much of the time
_FEWEST_THREADS, _MOST_THREADS = 64, 256


def threads_for(row_bytes: int) -> int:
    """A power of two that gives each thread a few of the row's 16-byte loads."""
    wanted = max(row_bytes // 16 // _LOADS_FOR_A_THREAD, 1)
    return min(max(1 << (wanted - 1).bit_length(), _FEWEST_THREADS), _MOST_THREADS)


def dense_launch(
    rows: int, cols: int, w_bytes: int = 2, x_bytes: int = 2, aligned: bool = True
) -> Launch:
    if not aligned or cols % 8:  # some rows would not start at a multiple of 16 bytes
        return Launch(kernels.matvec_by_warp, -(-rows // 4), 4 * 32)
    threads = threads_for(cols * w_bytes)
    return Launch(kernels.make_matvec_wide(threads, w_bytes, x_bytes), rows, threads)


def quantized_launch(rows: int, cols: int, bits: int, x_bytes: int = 2) -> Launch:
    threads = threads_for(cols * bits // 8)
    kernel = kernels.make_matvec_quantized(bits, threads, x_bytes)
    return Launch(kernel, -(-rows // kernels.ROWS), threads)


def matvec(queue: Queue, w: DeviceArray, x: DeviceArray, y: DeviceArray) -> None:
    rows, cols = w.shape
    launch = dense_launch(rows, cols, w.dtype.itemsize, x.dtype.itemsize, queue.aligned(w, x))
    queue.launch(launch, w, x, y)


def matvec_quantized(
    queue: Queue, words: DeviceArray, scales: DeviceArray, bits: int, x: DeviceArray, y: DeviceArray
) -> None:
    if not queue.aligned(words):
        raise ValueError("The words must start at a multiple of 16 bytes. Give a copy of them.")
    rows, cols = scales.shape[0], scales.shape[1] * GROUP
    if x.size != cols or not queue.aligned(x):
        padded = queue.scratch(cols)
        queue.launch(Launch(kernels.pad_with_zeros, cols // GROUP, GROUP), x, padded)
        x = padded
    queue.launch(quantized_launch(rows, cols, bits, x.dtype.itemsize), words, scales, x, y)


def quantize(
    queue: Queue, w: DeviceArray, bits: int, words: DeviceArray, scales: DeviceArray
) -> None:
    queue.launch(Launch(make_quantize(bits), -(-words.size // 128), 128), w, words, scales)
