"""bfloat16, which NumPy knows only as two opaque bytes."""

import ml_dtypes
import numpy as np

BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
HALF_FLOATS = np.dtype(np.float16), BFLOAT16


def kind_of(dtype: np.dtype) -> str:
    """NumPy's letter for the kind of number, with bfloat16 counted as a float."""
    return "f" if dtype == BFLOAT16 else dtype.kind
