"""What one instruction of one warp costs in each memory space.

Each function takes byte addresses with a warp's 32 lanes on the last axis, where a negative
address marks an idle lane, and returns one count for each warp.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

WARP = 32
SECTOR_BYTES = 32
BANKS = 32
BANK_BYTES = 4

# For each shuffle, the lane that is read, from a lane's own number and the call's last argument.
SHUFFLES: dict[str, Callable[[Any, Any], Any]] = {
    "shfl_sync": lambda lane, source: source,
    "shfl_up_sync": operator.sub,
    "shfl_down_sync": operator.add,
    "shfl_xor_sync": operator.xor,
}

_LANES = np.arange(WARP)


def sectors(addresses: ArrayLike) -> np.ndarray:
    """The distinct 32-byte sectors that each warp touches."""
    return _distinct(_warps(addresses) // SECTOR_BYTES)[1].sum(axis=-1)


def local_addresses(offsets: ArrayLike) -> np.ndarray:
    """Where each lane's byte `offset` of its own local memory is. Words interleave by lane."""
    own = _warps(offsets)
    word, byte = own // BANK_BYTES, own & (BANK_BYTES - 1)  # many times quicker than `%`
    return np.where(own < 0, -1, (word * WARP + _LANES) * BANK_BYTES + byte)


def local_sectors(offsets: ArrayLike, itemsize: int = 4) -> np.ndarray:
    """The sectors that each warp touches, given byte offsets into each lane's own local memory."""
    own, words = _warps(offsets), -(-itemsize // BANK_BYTES)
    if own.size and 0 <= own.min() == own.max():  # the usual case, which needs no sorting
        return np.full(own.shape[:-1], WARP * BANK_BYTES // SECTOR_BYTES) * words
    return sectors(local_addresses(own)) * words


def constant_passes(addresses: ArrayLike) -> np.ndarray:
    """The passes that the constant cache needs to serve each warp: one for each address."""
    return _distinct(_warps(addresses))[1].sum(axis=-1)


def wavefronts(addresses: ArrayLike, itemsize: int = 4, store: bool = False) -> np.ndarray:
    """The passes that shared memory needs to serve each warp."""
    return wavefronts_and_least(addresses, itemsize, store)[0]


def wavefronts_and_least(
    addresses: ArrayLike, itemsize: int, store: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Each warp's wavefronts, and what they would be with no bank conflict."""
    if itemsize not in (1, 2, 4, 8, 16):
        raise ValueError(f"itemsize is {itemsize}; one access moves 1, 2, 4, 8 or 16 bytes.")
    warps = _warps(addresses)
    width = max(itemsize, BANK_BYTES)
    slots = BANKS * BANK_BYTES // width  # elements in one wavefront, and so lanes in one group
    units = warps.reshape(-1, WARP) // width
    counts = _passes(units, slots, slots)
    if slots < WARP and not store:
        # Loads whose lanes agree in pairs are served for twice as many lanes at once.
        paired = _agrees(units, 1) | _agrees(units, 2)
        counts[:, paired] = _passes(units[paired], 2 * slots, slots)
    return counts[0].reshape(warps.shape[:-1]), counts[1].reshape(warps.shape[:-1])


def _warps(addresses: ArrayLike) -> np.ndarray:
    warps = np.asarray(addresses)
    if warps.shape[-1:] != (WARP,) or warps.dtype.kind not in "iu":
        raise ValueError(
            f"Give {WARP} whole-number addresses for each warp (-1 for an idle lane), not "
            f"{warps.dtype} of shape {warps.shape}."
        )
    return warps if warps.dtype.kind == "i" and warps.itemsize >= 4 else warps.astype(np.int64)


def _distinct(units: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row sorted, and a flag on the first of each value that an active lane holds."""
    ordered = np.sort(units, axis=-1)
    first = ordered >= 0
    first[..., 1:] &= ordered[..., 1:] != ordered[..., :-1]
    return ordered, first


def _passes(units: np.ndarray, group: int, slots: int) -> np.ndarray:
    ordered, first = _distinct(units.reshape(-1, group))
    bins = np.arange(len(ordered))[:, None] * slots + (ordered & (slots - 1))
    per_bank = np.bincount(bins[first], minlength=len(ordered) * slots)
    worst = per_bank.reshape(len(units), WARP // group, slots).max(axis=-1)
    return np.stack([worst.sum(axis=-1), (worst > 0).sum(axis=-1)])


def _agrees(units: np.ndarray, partner: int) -> np.ndarray:
    other = units[:, _LANES ^ partner]
    return ((units == other) | (units < 0) | (other < 0)).all(axis=-1)
