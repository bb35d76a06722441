"""Teaches Numba's simulator what the compiler accepts, so that each kernel has one source.

It adds warp shuffles, `syncwarp`, `alignment=` on arrays, and the `jit` options that only concern
the compiler. Like `_numba.py`, it reaches past Numba's public interface.
"""

import functools
import inspect
import math
import threading
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import cuda
from numba.cuda.simulator import kernel, kernelapi

from .hardware.warps import SHUFFLES, WARP

_COMPILER_OPTIONS = (
    "max_registers",
    "launch_bounds",
    "shared_memory_carveout",
    "forceinline",
    "lineinfo",
    "lto",
)
_PATIENCE = 0.5  # seconds between looks for a deadlock


class _Warp:
    """Where a warp's simulated threads wait for each other."""

    def __init__(self, size: int) -> None:
        self.changed = threading.Condition()
        self.running = set(range(size))
        self.at_barrier: set[int] = set()
        self.meetings: dict[int, dict[int, Any]] = {}  # by mask: what each lane has brought

    def meet(self, lane: int, mask: int, value: Any) -> dict[int, Any]:
        named = {other for other in range(WARP) if mask >> other & 1}
        with self.changed:
            offers = self.meetings.setdefault(mask, {})
            offers[lane], stuck = value, 0
            while missing := named & self.running - offers.keys():
                if not self.changed.wait(_PATIENCE):
                    waiting = self.at_barrier.union(*self.meetings.values())
                    stuck = stuck + 1 if self.running <= waiting else 0
                if stuck > 1:
                    raise RuntimeError(
                        f"Lane {min(missing)} is in this shuffle's or syncwarp's mask, but waits "
                        "elsewhere. Every lane in the mask must make the call, with the same mask."
                    )
            if self.meetings.get(mask) is offers:
                del self.meetings[mask]
                self.changed.notify_all()
        return offers

    def leave(self, lane: int) -> None:
        with self.changed:
            self.running.discard(lane)
            self.changed.notify_all()


def _seat(thread: Any) -> tuple[_Warp, int]:
    block, (number, lane) = thread._manager, divmod(thread.thread_id, WARP)
    warps = vars(block).setdefault("warps", {})
    size = min(WARP, math.prod(block._block_dim) - number * WARP)
    return warps.get(number) or warps.setdefault(number, _Warp(size)), lane


def _syncwarp(module: Any, mask: int = -1) -> None:
    warp, lane = _seat(threading.current_thread())
    warp.meet(lane, int(mask) & 0xFFFFFFFF, None)


def _shuffle(
    module: Any, source: Callable[[int, int], int], mask: int, value: Any, *rest: int, **named: int
) -> Any:
    [by] = *rest, *named.values()  # each shuffle has its own name for it
    warp, lane = _seat(threading.current_thread())
    offers = warp.meet(lane, int(mask) & 0xFFFFFFFF, value)
    wanted = source(lane, int(by) % WARP)
    undefined = type(value)(np.nan if isinstance(value, float | np.floating) else 0)
    return offers.get(wanted, undefined) if 0 <= wanted < WARP else value


def _add_warps() -> None:
    run, syncthreads = kernel.BlockThread.run, kernel.BlockThread.syncthreads

    def run_and_leave(thread: Any) -> None:
        warp, lane = _seat(thread)
        try:
            run(thread)
        finally:
            warp.leave(lane)

    def wait_at_barrier(thread: Any) -> None:
        warp, lane = _seat(thread)
        warp.at_barrier.add(lane)
        try:
            syncthreads(thread)
        finally:
            warp.at_barrier.discard(lane)

    kernel.BlockThread.run, kernel.BlockThread.syncthreads = run_and_leave, wait_at_barrier
    kernelapi.FakeCUDAModule.syncwarp = _syncwarp
    for name, source in SHUFFLES.items():
        setattr(kernelapi.FakeCUDAModule, name, functools.partialmethod(_shuffle, source))


def _add_alignment() -> None:
    shared, local = kernelapi.FakeCUDAShared.array, kernelapi.FakeCUDALocal.array

    def local_array(space: Any, shape: Any, dtype: Any, alignment: int | None = None) -> Any:
        return local(space, shape, dtype)

    def shared_array(space: Any, shape: Any, dtype: Any, alignment: int | None = None) -> Any:
        if shape == 0:
            return shared(space, shape, dtype)
        # One array for each call in the source. Numba's own key is the line that calls it.
        caller: Any = inspect.currentframe().f_back  # type: ignore[union-attr]
        fresh = local(None, shape, dtype)
        return space._allocations.setdefault((caller.f_code, caller.f_lasti), fresh)

    kernelapi.FakeCUDAShared.array, kernelapi.FakeCUDALocal.array = shared_array, local_array


def _add_options() -> None:
    simulated = cuda.jit

    @functools.wraps(simulated)
    def jit(func_or_sig: Any = None, *args: Any, **options: Any) -> Any:
        known = {name: v for name, v in options.items() if name not in _COMPILER_OPTIONS}

        def noted(made: Any) -> Any:
            made.targetoptions = options  # as on a real kernel, for the compiler's report
            given = [] if func_or_sig in (None, made.py_func) else func_or_sig
            made.given_signatures = given if isinstance(given, list) else [given]
            return made

        made = simulated(func_or_sig, *args, **known)
        return noted(made) if hasattr(made, "py_func") else lambda function: noted(made(function))

    cuda.jit = jit


def install() -> None:
    if not hasattr(cuda.jit, "__wrapped__"):
        _add_warps()
        _add_alignment()
        _add_options()
