"""One request of one warp: lanes above, the memory that they touch below, waste hatched."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from .._table import many
from ..hardware.warps import BANK_BYTES, BANKS, SECTOR_BYTES, WARP, sectors, wavefronts_and_least
from ..tracing import Report
from ..tracing.history import Accesses
from . import style
from .picture import Frame, Picture, boxes, drawing
from .selection import array_named, in_space
from .sliders import Explorer, explore

_LEFT = 2.9  # room for the row's name, in lane widths
_LANES_END, _MEMORY_TOP, _BOTTOM = 2.0, 5.6, 9.0
_CENTRED: dict[str, Any] = {"size": 7, "ha": "center", "va": "center"}


def warp(
    report: Report, array: str, store: bool = False, warp: int = 0, iteration: int = 0
) -> Picture:
    """A warp's first load of (or store to) an array, or a later one with `iteration`."""
    accesses = array_named(report, array)[1]
    accesses = accesses[accesses.is_store == store]
    if not len(accesses):
        raise ValueError(f"{report.kernel} never {'stores to' if store else 'loads'} {array!r}.")
    return _request(report, accesses, warp, iteration)


def warp_explorer(report: Report) -> Explorer:
    """Sliders over a trace's global and shared requests: by line, warp and iteration.

    They start at the most wasteful subscript.
    """
    accesses = in_space(report, "global", "shared")
    subscripts: dict[str, Accesses] = {}
    pairs = np.unique(accesses.site.astype(np.int64) << 32 | accesses.array)
    for site, array in sorted(
        (divmod(int(pair), 1 << 32) for pair in pairs), key=lambda p: report.sites[p[0]].place.line
    ):
        where = report.sites[site]
        name = f"{where.place.line}: {where.operation} {report.array_info[array].name}"
        while name in subscripts:
            name += "'"
        subscripts[name] = accesses[(accesses.site == site) & (accesses.array == array)]

    worst = max(subscripts, key=lambda name: _first_cost(report, subscripts[name]))

    def draw(line: str = worst, warp: int = 0, iteration: int = 0) -> Picture:
        return _request(report, subscripts[line], warp, iteration)

    laps = max(_most_requests(report, chosen) for chosen in subscripts.values())
    warps = report.geometry.blocks * report.geometry.width // WARP
    return explore(draw, line=subscripts, warp=_thinned(warps), iteration=_thinned(laps))


def _first_cost(report: Report, accesses: Accesses) -> float:
    """The sectors or wavefronts of a subscript's first request, as a multiple of the least."""
    head = accesses[:WARP]
    request = head[
        (head.step == head.step[0]) & (head.block == head.block[0]) & (head.warp == head.warp[0])
    ]
    size, addresses = int(request.size[0]), _by_lane(request)
    if report.array_info[request.array[0]].space == "global":
        return float(sectors(addresses) / size)
    passes, least = wavefronts_and_least(addresses, size, bool(request.is_store[0]))
    return float(passes / least)


def _by_lane(request: Accesses) -> np.ndarray:
    addresses = np.full(WARP, -1)
    addresses[request.lane] = request.address
    return addresses


def _thinned(count: int) -> list[int]:
    """Every number below `count`, or as many as a slider has pixels for."""
    return sorted(
        {*range(min(count, 128)), *np.linspace(0, count - 1, min(count, 128)).astype(int).tolist()}
    )


def _warp_numbers(report: Report, accesses: Accesses) -> np.ndarray:
    return accesses.block.astype(np.int64) * (report.geometry.width // WARP) + accesses.warp


def _most_requests(report: Report, accesses: Accesses) -> int:
    requests = np.unique(_warp_numbers(report, accesses) << 32 | accesses.step)
    return int(np.bincount(requests >> 32).max())


@drawing
def _request(report: Report, accesses: Accesses, number: int, iteration: int) -> Frame:
    mine = accesses[_warp_numbers(report, accesses) == number]
    steps = np.unique(mine.step)
    block, within = divmod(number, report.geometry.width // WARP)
    who = f"warp {within} of block {report.geometry.block_name(block)}"
    if not 0 <= iteration < len(steps):
        title = f"No such request: {who} makes {many(len(steps), 'request')} here"
        frame = Frame(title, style.COUNTED, "All 32 lanes are idle.", 2.7)
        _lanes(frame.sheet(_LEFT + WARP + 0.2, _BOTTOM), np.zeros(0, int))
        return frame
    request = mine[mine.step == steps[iteration]]
    array, site = report.array_info[request.array[0]], report.sites[request.site[0]]
    if array.space not in ("global", "shared"):
        raise ValueError(f"{array.name!r} is in {array.space} memory, which has no such picture.")
    verb = {"load": "Loading", "store": "Storing", "atomic": "Updating"}[site.operation]
    cost, paint = (_sectors if array.space == "global" else _banks)(request)
    frame = Frame(
        f"{verb} {array.name}: {cost}",
        f"Counted from a trace of {report.kernel}: {who}, line {site.place.line}",
        f"A warp's 32 lanes are above, each joined to its place in {array.space} memory below.",
        2.7,
    )
    axes = frame.sheet(_LEFT + WARP + 0.2, _BOTTOM)
    axes.text(_LEFT, 0.4, site.place.text.strip()[:85], family="monospace", size=8.5, va="center")
    _lanes(axes, request.lane)
    targets = paint(axes)
    links = [
        [(_LEFT + lane + 0.5, _LANES_END), (x, _MEMORY_TOP)]
        for lane, x in zip(request.lane, targets, strict=True)
    ]
    axes.add_collection(LineCollection(links, color=style.SPACE[array.space], linewidth=0.7))
    return frame


def _lanes(axes: Axes, active: np.ndarray) -> None:
    axes.text(0, _LANES_END - 0.5, "lanes", va="center")
    shades = ["#e4e4e4" if lane in active else "white" for lane in range(WARP)]
    cells = [(_LEFT + lane, _LANES_END - 1, 1, 1) for lane in range(WARP)]
    boxes(axes, cells, facecolor=shades, edgecolor=style.MUTED)
    for lane in range(WARP):
        colour = style.INK if lane in active else "#bbbbbb"
        axes.text(_LEFT + lane + 0.5, _LANES_END - 0.45, str(lane), **_CENTRED, color=colour)


def _sectors(request: Accesses) -> tuple[str, Any]:
    size, wanted = int(request.size[0]), np.unique(request.address)
    touched = np.unique(wanted // SECTOR_BYTES)
    used, moved = len(wanted) * size, len(touched) * SECTOR_BYTES
    gaps, seam = np.diff(touched) > 1, 0.004 * max(len(touched), 4)
    starts = np.append(0, np.cumsum(1 + seam + 0.45 * gaps))
    width = WARP / max(starts[-1] + 1, 4)
    lefts = _LEFT + starts * width

    def position(address: np.ndarray) -> np.ndarray:
        sector = np.searchsorted(touched, address // SECTOR_BYTES)
        return lefts[sector] + address % SECTOR_BYTES / SECTOR_BYTES * width

    def paint(axes: Axes) -> np.ndarray:
        top, height, item = _MEMORY_TOP, 1.4, size / SECTOR_BYTES * width
        outlines = [(left, top, width, height) for left in lefts]
        boxes(axes, outlines, **style.WASTE)
        needed = [(left, top, item, height) for left in position(wanted)]
        boxes(axes, needed, facecolor=style.DRAM, edgecolor="white", linewidth=0.4 * (item > 0.2))
        axes.text(0, top + height / 2, "sectors", va="center")
        axes.text(0, top + height + 0.5, "byte", va="center", size=7, color=style.MUTED)
        for left in lefts[:-1][gaps]:
            axes.text(
                left + (1.225 + seam / 2) * width,
                top + height / 2,
                "⋯" if width > 2 else "·",
                **_CENTRED,
            )
        room = 0.32 * len(str(touched[-1] * SECTOR_BYTES)) + 0.4
        every = 1 << max(0, int(np.ceil(np.log2(room / width))))
        for left, sector in zip(lefts[::every], touched[::every], strict=True):
            if left + room <= _LEFT + WARP + 0.5:
                label = str(sector * SECTOR_BYTES)
                axes.text(left, top + height + 0.5, label, va="center", size=7, color=style.MUTED)
        key = "Blue: bytes that a lane asked for.  Hatched: moved, but not wanted."
        axes.text(
            _LEFT, _BOTTOM - 0.45, key + "  Dots: sectors left out." * int(gaps.any()), size=8
        )
        return position(request.address) + item / 2

    share = f"{used:,} of {moved:,} bytes wanted ({100 * used / moved:.3g}%)"
    return f"{many(len(touched), 'sector')}, {share}", paint


def _banks(request: Accesses) -> tuple[str, Any]:
    size, addresses = int(request.size[0]), _by_lane(request)
    passes, least = map(int, wavefronts_and_least(addresses, size, bool(request.is_store[0])))
    words = np.unique((request.address[:, None] + np.arange(0, size, BANK_BYTES)) // BANK_BYTES)
    depths = np.bincount(words % BANKS, minlength=BANKS)

    def paint(axes: Axes) -> np.ndarray:
        top, height = _MEMORY_TOP + 0.7, 1.7 / max(depths.max(), 2)
        boxes(
            axes,
            [(_LEFT + b, _MEMORY_TOP, 1, 0.7) for b in range(BANKS)],
            facecolor="white",
            edgecolor=style.MUTED,
        )
        for bank in range(BANKS):
            axes.text(_LEFT + bank + 0.5, _MEMORY_TOP + 0.4, str(bank), **_CENTRED)
        cells = [(bank, row) for bank in range(BANKS) for row in range(depths[bank])]
        for waiting, look in (
            (False, {"facecolor": style.SHARED, "edgecolor": "white"}),
            (True, style.WASTE),
        ):
            chosen = [
                (_LEFT + b, top + row * height, 1, height)
                for b, row in cells
                if (row >= least) == waiting
            ]
            boxes(axes, chosen, **look)
        axes.text(0, _MEMORY_TOP + 0.35, "banks", va="center")
        axes.text(0, top + 0.6, "words", va="center")
        key = "Green: words served at once.  Hatched: words that wait for their bank."
        axes.text(_LEFT, _BOTTOM - 0.3, key, size=8)
        return _LEFT + request.address // BANK_BYTES % BANKS + 0.5

    conflict = f", where {least} would do" if passes > least else ", with no bank conflict"
    return many(passes, "wavefront") + conflict, paint
