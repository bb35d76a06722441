"""The checks that turn a launch into findings."""

from ..machine import Machine
from ..memory import Observer
from .advice import advise
from .barriers import DivergentBarriers
from .races import Races
from .unwritten import UnwrittenReads

__all__ = ["advise", "hazard_checks"]


def hazard_checks(machine: Machine) -> list[Observer]:
    checks: list[Observer] = [UnwrittenReads(machine)]
    if machine.geometry.blocks * machine.geometry.block_threads > 1:
        checks += [Races(machine), DivergentBarriers(machine)]
    return checks
