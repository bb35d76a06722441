"""Reads the finished counts for waste that is large enough to be worth a change."""

from ..counting import Cost, Counting
from ..machine import Machine
from ..memory import Root, Site

# Misalignment and narrow blocks cost a sector or two a request, and are not worth a remark.
_SECTOR_RATIO, _SPARE_SECTORS = 2, 3
_WAVEFRONT_RATIO = 1.25


def advise(machine: Machine, counting: Counting) -> None:
    for (site, root), cost in counting.costs.items():
        if root.memory.space == "global":
            _coalescing(machine, site, root, cost)
        elif root.memory.space == "shared":
            _banks(machine, site, root, cost)
    if not machine.wants_float64:
        _float64(machine)


def _coalescing(machine: Machine, site: Site, root: Root, cost: Cost) -> None:
    spare = cost.passes - cost.least
    if cost.passes >= _SECTOR_RATIO * cost.least and spare > _SPARE_SECTORS * cost.requests:
        message = (
            f"Each warp's {site.operation} of `{root.name}` touches "
            f"{cost.passes / cost.requests:.3g} sectors on average, where "
            f"{cost.least / cost.requests:.3g} would hold its data. Make neighbouring values of "
            "threadIdx.x use neighbouring addresses: the last index, in a C-ordered array."
        )
        machine.findings.add(("uncoalesced", site.place, root), "uncoalesced", site.place, message)


def _banks(machine: Machine, site: Site, root: Root, cost: Cost) -> None:
    if cost.least and cost.passes >= _WAVEFRONT_RATIO * cost.least:
        message = (
            f"Each warp's {site.operation} of `{root.name}` takes "
            f"{cost.passes / cost.requests:.3g} wavefronts on average, where "
            f"{cost.least / cost.requests:.3g} would do, because its lanes want different words of "
            "one bank. Pad the array's rows, or let neighbouring lanes use neighbouring elements."
        )
        machine.findings.add(("banks", site.place, root), "bank_conflict", site.place, message)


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
