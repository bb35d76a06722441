"""The lesson kernels. Launch them as any Numba kernel: `kernels.gather[grid, block](x, index, y)`.

A `make_` function builds a kernel around sizes that the compiler must know in advance.
"""

from .arrays import Indices, Matrix, Vector
from .coalescing import (
    column_sums,
    copy_strided,
    copy_x_along_rows,
    copy_x_down_columns,
    gather,
    load_unused,
    load_used,
    momentum_from_arrays,
    momentum_from_structures,
    row_sums,
)
from .convolution import convolve_naive, make_convolve_tiled
from .first import negate_dealt, negate_in_runs
from .locality import (
    cpu_sum_by_columns,
    cpu_sum_by_rows,
    reread,
    serial_matmul_ijk,
    serial_matmul_ikj,
    serial_matmul_jki,
    serial_matmul_tiled,
    serial_softmax,
)
from .matmul import make_matmul_lean, make_matmul_tiled, matmul_naive
from .transpose import transpose_strided_loads, transpose_strided_stores

__all__ = [
    "Indices",
    "Matrix",
    "Vector",
    "column_sums",
    "convolve_naive",
    "copy_strided",
    "copy_x_along_rows",
    "copy_x_down_columns",
    "cpu_sum_by_columns",
    "cpu_sum_by_rows",
    "gather",
    "load_unused",
    "load_used",
    "make_convolve_tiled",
    "make_matmul_lean",
    "make_matmul_tiled",
    "matmul_naive",
    "momentum_from_arrays",
    "momentum_from_structures",
    "negate_dealt",
    "negate_in_runs",
    "reread",
    "row_sums",
    "serial_matmul_ijk",
    "serial_matmul_ikj",
    "serial_matmul_jki",
    "serial_matmul_tiled",
    "serial_softmax",
    "transpose_strided_loads",
    "transpose_strided_stores",
]
