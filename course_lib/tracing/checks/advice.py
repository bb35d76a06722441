"""Reads the finished counts for waste that is large enough to be worth a change."""

from collections import defaultdict

from ..counting import Cost, Counting
from ..diagnostics import Place
from ..machine import Machine
from ..memory import Space

# Misalignment and narrow blocks cost a sector or two a request, and are not worth a remark.
_SECTOR_RATIO, _SPARE_SECTORS = 2, 3
_WAVEFRONT_RATIO = 1.25

# For each space: the kind of finding, the unit of cost, and the cure.
_WASTE = {
    "global": (
        "uncoalesced",
        "sectors",
        "Make neighbouring threads (by threadIdx.x) use neighbouring addresses: in a matrix, "
        "along a row.",
    ),
    "shared": (
        "bank_conflict",
        "wavefronts",
        "Its lanes want different words of one bank. Pad the array's rows, or make neighbouring "
        "threads use neighbouring elements.",
    ),
}


def advise(machine: Machine, counting: Counting) -> None:
    wasteful: defaultdict[tuple[Place, Space], list[str]] = defaultdict(list)
    for (site, root), cost in counting.costs.items():
        if _is_wasteful(space := root.memory.space, cost):
            wasteful[site.place, space].append(
                f"{cost.passes / cost.requests:.3g} {_WASTE[space][1]} to {site.operation} "
                f"`{root.name}`, where {cost.least / cost.requests:.3g} would do"
            )
    for (place, space), costs in wasteful.items():
        kind, _, cure = _WASTE[space]
        message = f"On average a warp takes {'; and '.join(dict.fromkeys(costs))}. {cure}"
        machine.findings.add((kind, place), kind, place, message)
    if not machine.wants_float64:
        _float64(machine)


def _is_wasteful(space: str, cost: Cost) -> bool:
    if space == "global":
        spare = cost.passes - cost.least
        return cost.passes >= _SECTOR_RATIO * cost.least and spare > _SPARE_SECTORS * cost.requests
    return cost.passes >= _WAVEFRONT_RATIO * cost.least > 0


def _float64(machine: Machine) -> None:
    for (place, name), count in machine.tallies.items():
        if name == "widened" and count:
            message = (
                "This line widens float32 data to float64, which most GPUs compute far more "
                "slowly. In Numba 0.0 is a float64, a Python float argument is too, and so is a "
                "float32 times an integer. Wrap the other operand in float32(); for a running "
                "total, start from float32(0)."
            )
            machine.findings.add(("float64", place), "float64", place, message)
