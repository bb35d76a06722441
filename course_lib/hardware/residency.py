"""Occupancy: how many of a kernel's blocks an SM holds at once, and what stops it holding more."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral

from .gpus import Sm, sm_of
from .warps import WARP

MAX_THREADS, MAX_REGISTERS = 1024, 255
SM_REGISTERS = 65_536
_QUARTERS = 4  # an SM's registers are in four parts, and a warp's must all be in one
_REGISTER_GRANULE = 256  # for each warp


@dataclass(frozen=True, repr=False)
class Occupancy:
    """`limits` holds the blocks that each resource alone has room for, if it sets a limit."""

    gpu: str
    threads: int
    registers: int
    shared_bytes: int
    limits: Mapping[str, int]

    @property
    def sm(self) -> Sm:
        return sm_of(self.gpu)

    @property
    def blocks(self) -> int:
        return min(self.limits.values())

    @property
    def warps(self) -> int:
        return self.blocks * -(-self.threads // WARP)

    @property
    def fraction(self) -> float:
        return self.warps / self.sm.warps

    @property
    def limiters(self) -> tuple[str, ...]:
        return tuple(name for name, blocks in self.limits.items() if blocks == self.blocks)

    def __repr__(self) -> str:
        return (
            f"{self.fraction:.0%} occupancy: {self.warps} of {self.sm.warps} warps, limited by "
            + " and ".join(self.limiters)
        )


def occupancy(threads: int, registers: int, shared_bytes: int = 0, gpu: str = "H100") -> Occupancy:
    """For blocks of that many threads, registers for each thread, and shared bytes for each block.

    `gpu` is a name in `GPUS`, or a compute capability. A block that cannot run gives 0 blocks.
    """
    given = {
        "threads": (threads, 1),
        "registers": (registers, 0),
        "shared_bytes": (shared_bytes, 0),
    }
    for name, (value, least) in given.items():
        if not isinstance(value, Integral) or value < least:
            raise ValueError(f"{name} is {value!r}; it must be a whole number, {least} or more.")
    threads, registers, shared_bytes = int(threads), int(registers), int(shared_bytes)
    sm, warps = sm_of(gpu), -(-threads // WARP)
    limits = {}
    if per_warp := _round_up(WARP * registers, _REGISTER_GRANULE):
        room = _QUARTERS * (SM_REGISTERS // _QUARTERS // per_warp)
        limits["registers"] = room // warps if registers <= MAX_REGISTERS else 0
    if per_block := _round_up(shared_bytes + sm.reserve, sm.granule):
        limits["shared memory"] = sm.shared_bytes // per_block
    limits["warp slots"] = sm.warps // warps if threads <= MAX_THREADS else 0
    limits["block slots"] = sm.blocks
    return Occupancy(gpu, threads, registers, shared_bytes, limits)


def _round_up(count: int, step: int) -> int:
    return -(-count // step) * step
