"""Finds the levels of a memory hierarchy in a sweep, from the data alone."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from .results import Result

_LEAST_POINTS, _LEAST_SPAN = 3, 1.25
# The most that one plateau's values differ by, and the least that two levels do. A CPU's levels
# drift upward as its TLBs run out.
_GPU_FACTORS, _CPU_FACTORS = (1.2, 1.2), (1.4, 1.8)


@dataclass(frozen=True)
class Level:
    """One plateau: its first and last working set, its latency, and its read bytes per second."""

    name: str
    first: int
    last: int
    cycles: float
    seconds: float
    bandwidth: float | None = None


def plateaus(
    sizes: Sequence[float], values: Sequence[float], rise: float, step: float
) -> list[range]:
    """The flat stretches of a curve, as ranges of positions. `sizes` must be rising.

    Within one, values differ by a factor of `rise` at most, and the widest is taken first.
    Neighbours whose heights differ by less than `step` are joined.
    """
    # The middle of each three, so that one disturbed point does not cut a plateau in two.
    calm = [
        statistics.median(values[at - 1 : at + 2]) if 0 < at < len(values) - 1 else values[at]
        for at in range(len(values))
    ]
    flat = [
        range(first, last + 1)
        for first in range(len(sizes))
        for last in range(first + _LEAST_POINTS - 1, len(sizes))
        if sizes[last] >= _LEAST_SPAN * sizes[first]
        and max(calm[first : last + 1]) <= rise * min(calm[first : last + 1])
    ]
    taken: list[range] = []
    for stretch in sorted(flat, key=lambda each: sizes[each[0]] / sizes[each[-1]]):
        if all(stretch[-1] < other[0] or other[-1] < stretch[0] for other in taken):
            taken.append(stretch)
    joined: list[range] = []
    for stretch in sorted(taken, key=lambda each: each[0]):
        heights = [statistics.median(calm[at] for at in each) for each in (*joined[-1:], stretch)]
        if joined and max(heights) < step * min(heights):
            stretch = range(joined.pop().start, stretch.stop)
        joined.append(stretch)
    return joined


def levels(latency: Result, bandwidth: Result | None = None) -> tuple[Level, ...]:
    """The plateaus of a latency sweep, each with the median read bandwidth over the same sizes.

    They are named by their order. The only size that is looked up is a GPU's L2, to tell a second
    L2 plateau from DRAM.
    """
    if not isinstance(latency, Result):
        raise TypeError(f"Give the result of measure.run, not a {type(latency).__name__}.")
    if not all({"working_set", "cycles"} <= sample.params.keys() for sample in latency.samples):
        raise ValueError(f"{latency.experiment} is not a sweep of latency against working set.")
    samples = sorted(latency.samples, key=lambda sample: sample.params["working_set"])
    sizes = [int(sample.params["working_set"]) for sample in samples]
    cycles = [sample.params["cycles"] for sample in samples]
    found = plateaus(sizes, cycles, *(_GPU_FACTORS if latency.gpu else _CPU_FACTORS))
    if latency.gpu:
        names = _gpu_names([sizes[each[-1]] <= 1.5 * latency.gpu.l2_bytes for each in found])
    else:
        names = [*(f"L{number}" for number in range(1, len(found))), "DRAM"]
    return tuple(
        Level(
            name,
            sizes[each[0]],
            sizes[each[-1]],
            statistics.median(cycles[at] for at in each),
            statistics.median(samples[at].timing.median for at in each),
            _rate(bandwidth, sizes[each[0]], sizes[each[-1]]) if bandwidth else None,
        )
        for name, each in zip(names, found, strict=False)
    )


def _gpu_names(cached: list[bool]) -> list[str]:
    """Plateaus after DRAM's come from the TLB, and get no name."""
    in_l2 = sum(cached) - 1
    l2 = {1: ["L2"], 2: ["near L2", "far L2"]}.get(in_l2) or [f"L2 ({n + 1})" for n in range(in_l2)]
    return [*["L1"] * any(cached), *l2, "DRAM"]


def _rate(bandwidth: Result, first: int, last: int) -> float:
    reads, middle = bandwidth.select("read"), (first * last) ** 0.5
    inside = [sample for sample in reads if first <= sample.params["working_set"] <= last]
    nearest = min(reads, key=lambda s: max(r := s.params["working_set"] / middle, 1 / r))
    return statistics.median(sample.rate() for sample in inside or [nearest])
