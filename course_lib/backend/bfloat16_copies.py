"""Lets `cuda.to_device` and `copy_to_host` take bfloat16 on a GPU, as they do in the simulator.

numba-cuda compiles kernels for that type, but finds a host array's address through a Python buffer,
which cannot describe it. It has the same trouble with dates, so we extend its cure for those.
"""

from course_lib.support.aliases import Argument
from course_lib.support.dtypes import BFLOAT16

import numpy as np
from numba.cuda.cudadrv import driver


def install() -> None:
    for_dates = driver._workaround_for_datetime

    def with_a_buffer(host: Argument) -> Argument:
        is_bfloat16 = isinstance(host, np.ndarray) and host.dtype == BFLOAT16
        return host.view(np.uint16) if is_bfloat16 else for_dates(host)

    driver._workaround_for_datetime = with_a_buffer
