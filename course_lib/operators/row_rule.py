"""Chooses the kernels for softmax, the norms and the transpose, on row-major device matrices."""

import math
from dataclasses import dataclass

from course_lib.kernels import launches, rows_in_pieces, rows_in_registers
from course_lib.kernels.downward_transpose import transpose_downward
from course_lib.kernels.large_transpose import LARGE, transpose_large
from course_lib.kernels.launches import Launch
from course_lib.kernels.support import fill
from course_lib.kernels.transpose import ROWS
from course_lib.support.aliases import Argument, DeviceArray, Kernel

import numpy as np
from numba import cuda

from .queue import Queue

_IN_REGISTERS = {
    "softmax": rows_in_registers.make_softmax_in_registers,
    "layernorm": rows_in_registers.make_layernorm_in_registers,
    "rmsnorm": rows_in_registers.make_rmsnorm_in_registers,
}
_IN_PIECES = {
    "softmax": rows_in_pieces.make_softmax_in_pieces,
    "layernorm": rows_in_pieces.make_layernorm_in_pieces,
    "rmsnorm": rows_in_pieces.make_rmsnorm_in_pieces,
}
_HEADLINE_ROW = 4096
_H100_BUS_BITS = 5120


@dataclass(frozen=True)
class Plan:
    """How rows of one length are shared out among threads and blocks."""

    width: int  # elements in one load or store
    count: int  # elements that a thread keeps in registers
    threads: int  # that share a row, or a piece of one
    rows_per_block: int = 1
    pieces: int = 1  # blocks that share a row


def plan(cols: int, itemsize: int = 4, aligned: bool = True) -> Plan:
    """`aligned` says that the arrays start at multiples of 16 bytes."""
    width = 16 // itemsize if aligned and cols * itemsize % 16 == 0 else 1
    count = max(8, 2 * width)

    if cols <= 32 * count:  # a short row: a warp or less, and several rows to a block
        threads = max(math.ceil(cols / count), 32 // (width * itemsize))  # a sector at least
        threads = 2 ** math.ceil(math.log2(threads))
        return Plan(width, count, threads, rows_per_block=128 // threads)

    if cols <= 32 * 1024:  # a row that fits in one block's registers
        enough_threads = {8: 256, 16: 512} if width == 4 else {8: 128, 16: 128}  # by count
        while count < 32 and cols > count * enough_threads[count]:
            count *= 2
        return Plan(width, count, threads=32 * math.ceil(cols / count / 32))

    count, threads = 32, rows_in_pieces.THREADS  # a long row: a block for each piece
    return Plan(width, count, threads, pieces=math.ceil(cols / (count * threads)))


def lag(rows: int, pieces: int, multiprocessors: int) -> int:
    """The rows between a piece's two reads. Few are best: it must still be in L2 for the second."""
    return min(rows, math.ceil(multiprocessors / 4 / pieces))


def row_launch(name: str, rows: int, chosen: Plan, behind: int = 1, **options: bool) -> Launch:
    """For the named operator. A kernel for pieces also takes `notes`, and its lag, `behind`."""
    if chosen.pieces > 1:
        kernel = _IN_PIECES[name](chosen.count, chosen.width, **options)
        return Launch(kernel, (rows + behind) * chosen.pieces, chosen.threads)
    kernel = _IN_REGISTERS[name](chosen.count, chosen.width, chosen.threads > 32, **options)
    together = min(chosen.rows_per_block, rows)
    return Launch(kernel, math.ceil(rows / together), (chosen.threads, together))


def transpose_launch(rows: int, cols: int, bus_bits: int) -> Launch:
    """`bus_bits` is the width of the GPU's memory bus.

    `transpose_large` keeps enough bytes in flight for an H100's memory, but not for an H200's. It
    also suits rows that do not start at whole cache lines, since tiles that share one run together.
    """
    if bus_bits <= _H100_BUS_BITS or cols % 32:
        return launches.transpose_launch(rows, cols)
    return Launch(transpose_downward, launches.transpose_launch(cols, rows).grid, (LARGE, ROWS))


def softmax(queue: Queue, x: DeviceArray, y: DeviceArray) -> None:
    _launch_rows(queue, "softmax", (x, y), queue.aligned(x, y))


def layernorm(
    queue: Queue, x: DeviceArray, scale: DeviceArray, shift: DeviceArray, y: DeviceArray
) -> None:
    _launch_rows(queue, "layernorm", (x, scale, shift, y), queue.aligned(x, scale, shift, y))


def rmsnorm(
    queue: Queue,
    x: DeviceArray,
    scale: DeviceArray,
    eps: float,
    y: DeviceArray,
    residual: DeviceArray | None = None,
    total: DeviceArray | None = None,
) -> None:
    """With a `residual`, `total` gets `x + residual`, and `y` gets the norm of that."""
    fused = residual is not None
    if residual is None:
        residual, total = x, y  # which the kernel ignores
    assert total is not None
    args = x, residual, scale, np.float32(eps), y, total
    _launch_rows(queue, "rmsnorm", args, queue.aligned(x, residual, scale, y, total), fused=fused)


def transpose(queue: Queue, x: DeviceArray, y: DeviceArray) -> None:
    rows, cols = x.shape
    bus_bits = cuda.get_current_device().GLOBAL_MEMORY_BUS_WIDTH
    queue.launch(transpose_launch(rows, cols, bus_bits), x, y)


def headline_kernels() -> list[Kernel]:
    """The kernels that the experiment `library_speed` times."""
    chosen = plan(_HEADLINE_ROW)
    return [
        transpose_large,
        transpose_downward,
        row_launch("softmax", 1, chosen).kernel,
        row_launch("layernorm", 1, chosen).kernel,
    ]


def _launch_rows(
    queue: Queue, name: str, args: tuple[Argument, ...], aligned: bool, **options: bool
) -> None:
    rows, cols = args[0].shape
    chosen = plan(cols, args[0].dtype.itemsize, aligned)
    if chosen.pieces == 1:
        queue.launch(row_launch(name, rows, chosen, **options), *args)
        return
    notes = queue.scratch(2 * rows * chosen.pieces)
    queue.launch(Launch(fill, math.ceil(notes.size / 128), 128), notes, 0.0)
    behind = lag(rows, chosen.pieces, queue.multiprocessors)
    queue.launch(row_launch(name, rows, chosen, behind, **options), *args, notes, behind)
