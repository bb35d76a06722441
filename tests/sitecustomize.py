"""Run by each Python that the `python` fixture starts, since this folder is on its path."""

import atexit
import gc

# Taking Numba's modules apart at the exit would be a quarter of a short run's time.
atexit.register(gc.freeze)
