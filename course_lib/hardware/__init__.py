"""Pure models of the hardware: they take numbers, and neither run nor time anything."""

from .caches import miss_rates, reuse_distances
from .gpus import GPUS
from .residency import occupancy
from .warps import SECTOR_BYTES, WARP, constant_passes, local_sectors, sectors, wavefronts

__all__ = [
    "GPUS",
    "SECTOR_BYTES",
    "WARP",
    "constant_passes",
    "local_sectors",
    "miss_rates",
    "occupancy",
    "reuse_distances",
    "sectors",
    "wavefronts",
]
