"""Pure models of the hardware: they take numbers, and neither run nor time anything."""

from .caches import miss_rates, reuse_distances
from .warps import SECTOR_BYTES, WARP, sectors, wavefronts

__all__ = ["SECTOR_BYTES", "WARP", "miss_rates", "reuse_distances", "sectors", "wavefronts"]
