"""Names for the arrays that kernels take. The compile test derives signatures from them."""

from typing import Annotated

import numpy as np

Vector = Annotated[np.ndarray, "float32[::1]"]
Matrix = Annotated[np.ndarray, "float32[:, ::1]"]
Indices = Annotated[np.ndarray, "int32[::1]"]
