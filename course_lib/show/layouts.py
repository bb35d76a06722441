"""Diagrams of how a 2-D array can be laid out in memory. They are models, and say so."""

import math
from collections.abc import Callable, Mapping

import numpy as np

from ..hardware import WARP
from . import style
from .picture import Frame, boxes, drawing

_TOY_BANKS = 8
_SECTOR_SHAPES = {"rows: 8 × 1": (8, 1), "tiled: 4 × 2": (4, 2)}  # texels across, and down


@drawing
def bank_maps(layouts: Mapping[str, Callable[[int, int], int]], column: int = 0) -> Frame:
    """Each element's bank, for an 8 × 8 tile in 8 banks. A layout maps (row, col) to a word."""
    side, gap = _TOY_BANKS, 1.6
    banks = {
        name: np.array([[word(row, col) % side for col in range(side)] for row in range(side)])
        for name, word in layouts.items()
    }
    spread = ", ".join(f"{len(set(each[:, column]))} {name}" for name, each in banks.items())
    frame = Frame(
        f"Banks that column {column} lies in: {spread}",
        "A diagram, scaled down from 32 banks and a 32 × 32 tile",
        "Each element of the tile shows its bank, and one column is picked out.",
        2.9,
    )
    axes = frame.sheet(len(banks) * (side + gap), side + 1.2)
    for at, (name, numbers) in enumerate(banks.items()):
        left = gap / 2 + at * (side + gap)
        axes.text(left + side / 2, 0.45, name, ha="center", va="center", weight="bold")
        places = list(np.ndindex(side, side))
        fills = [style.SHARED if col == column else "#f0f0f0" for _, col in places]
        cells = [(left + col, 1 + row, 1, 1) for row, col in places]
        boxes(axes, cells, facecolor=fills, edgecolor="white")
        for row, col in places:
            ink = "white" if col == column else style.MUTED
            text = str(numbers[row, col])
            axes.text(left + col + 0.5, row + 1.55, text, ha="center", va="center", color=ink)
    return frame


@drawing
def texel_layouts(degrees: float) -> Frame:
    """The sectors under a warp whose lanes read along a line, in rows and in small tiles."""
    along = np.arange(WARP)
    cols = np.floor(0.5 + along * math.cos(math.radians(degrees))).astype(int)
    rows = np.floor(0.5 + along * math.sin(math.radians(degrees))).astype(int)
    cols, rows = cols - cols.min(), rows - rows.min()
    touched = {
        name: set(zip(cols // across * across, rows // down * down, strict=True))
        for name, (across, down) in _SECTOR_SHAPES.items()
    }
    by_rows, tiled = map(len, touched.values())
    frame = Frame(
        f"At {degrees:g}°, a warp touches {by_rows} sectors in rows, and {tiled} in tiles",
        "A model: NVIDIA's real tiled layout is not part of CUDA's documentation",
        "The same 32 texels on an image cut into sectors in two ways.",
        3.9,
    )
    panels = frame.panels([1, 1], left=0.3, right=0.3, top=0.7, bottom=0.35, gap=0.4)
    for axes, (name, (across, down)) in zip(panels, _SECTOR_SHAPES.items(), strict=True):
        every = [(x, y, across, down) for x in range(0, WARP, across) for y in range(0, WARP, down)]
        boxes(axes, every, facecolor="white", edgecolor="#dddddd")
        boxes(axes, [(x, y, across, down) for x, y in touched[name]], **style.WASTE)
        texels = [(x, y, 1, 1) for x, y in zip(cols, rows, strict=True)]
        boxes(axes, texels, facecolor=style.DRAM, edgecolor="white", linewidth=0.3)
        axes.set(xlim=(-0.1, WARP + 0.1), ylim=(WARP + 0.1, -0.1), aspect="equal")
        axes.set_title(f"{name} texels in a sector")
        axes.set_axis_off()
    return frame
