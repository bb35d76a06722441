"""Figures, sliders, listings and tables. These draw results, and never produce them."""

from .diagrams import memory_map, thread_grid
from .listings import diff, line_costs, source, table
from .maps import read_counts, readers, tile_walk
from .measured import roofline, size_sweep, sweep, timings, working_set
from .reuse import address_time, miss_curves, reuse
from .sliders import explore
from .warps import warp, warp_explorer

__all__ = [
    "address_time",
    "diff",
    "explore",
    "line_costs",
    "memory_map",
    "miss_curves",
    "read_counts",
    "readers",
    "reuse",
    "roofline",
    "size_sweep",
    "source",
    "sweep",
    "table",
    "thread_grid",
    "tile_walk",
    "timings",
    "warp",
    "warp_explorer",
    "working_set",
]
