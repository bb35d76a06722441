"""What a trace returns."""

import functools
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from . import display
from .counting import COUNTERS, Counting
from .diagnostics import Finding, Place
from .history import Accesses, ArrayInfo, History
from .machine import Machine
from .memory import Site
from .threads import Geometry

Counters = dict[str, int]


@dataclass(frozen=True)
class Line:
    """One source line of the kernel or of a device function, with its share of the counters."""

    function: str
    number: int
    text: str
    counters: Counters


@dataclass(frozen=True, repr=False, eq=False)
class Report:
    """Every counter is in `counters`, and again for each of `arrays` and each of `lines`."""

    kernel: str
    geometry: Geometry
    counters: Counters
    arrays: Mapping[str, Counters]
    lines: tuple[Line, ...]
    findings: tuple[Finding, ...]
    array_info: tuple[ArrayInfo, ...]
    sites: tuple[Site, ...]
    _accesses: Callable[[], Accesses] = field(repr=False)

    def accesses(self) -> Accesses:
        """Every single access. Raises ValueError if the launch was too large to keep them."""
        return self._accesses()

    def __repr__(self) -> str:
        return display.text(self)

    def _repr_html_(self) -> str:
        return display.html(self)


def build_report(machine: Machine, counting: Counting, history: History) -> Report:
    roots = list(machine.roots.values())
    by_array: dict[str, Counter[str]] = {root.name: Counter() for root in roots}
    by_line: defaultdict[Place, Counter[str]] = defaultdict(Counter)
    for (site, root), cost in counting.costs.items():
        counters = cost.counters(root.memory.space, site.operation)
        by_array[root.name].update(counters)
        by_line[site.place].update(counters)
    for (place, name), count in machine.tallies.items():
        by_line[place][name] += count
    for place, count in counting.barriers.items():
        by_line[place]["barriers"] += count
    places = dict.fromkeys(
        Place(function.__name__, number, text)
        for function, source in machine.sources.items()
        for number, text in source.lines.items()
    )
    layouts = tuple(
        ArrayInfo(
            root.name,
            root.memory.space,
            root.dtype,
            root.shape,
            root.strides,
            root.offset,
            machine.memories.index(root.memory),
        )
        for root in roots
    )
    return Report(
        next(iter(machine.sources)).__name__,
        machine.geometry,
        _complete(sum(by_line.values(), Counter())),
        {name: _complete(counters) for name, counters in by_array.items()},
        tuple(Line(p.function, p.line, p.text, _complete(by_line[p])) for p in places),
        machine.findings.ordered(),
        layouts,
        tuple(machine.sites),
        functools.cache(functools.partial(history.table, machine.geometry, roots)),
    )


def _complete(counters: Counter[str]) -> Counters:
    return {name: counters[name] for name in COUNTERS}
