"""GPU instructions that Numba has no name for. Call them inside a kernel.

Each is defined once, with `@intrinsic`, for the compiler, the simulator and the tracer.
"""

from .addresses import address_of, follow
from .texture_fetch import tex2d
from .timing import clock
from .unpacking import unpack_int4, unpack_int8
from .wide_access import load4, load_once, load_wide, store4, store_wide

__all__ = [
    "address_of",
    "clock",
    "follow",
    "load4",
    "load_once",
    "load_wide",
    "store4",
    "store_wide",
    "tex2d",
    "unpack_int4",
    "unpack_int8",
]
