"""The course's one timer. Nothing is timed until its result has been checked."""

import time
from collections.abc import Callable, Sequence

from course_lib import backend
from course_lib.kernels.support import keep_busy

import numpy as np
from numba import cuda

from .results import Timing

_MIN_RUNS, _MAX_RUNS = 5, 25
_BUDGET = 0.25  # seconds of timed work, after which _MIN_RUNS is enough
_WARM_UP = 0.02  # seconds, to let the clock speed rise
_MIN_BUSY_STEPS, _MAX_BUSY_STEPS = 1 << 17, 1 << 28


class MeasurementError(RuntimeError):
    """A measurement cannot be made, or its kernel gave the wrong result."""


def time_gpu(launch: Callable[[], object], check: Callable[[], object]) -> Timing:
    """Time `launch()`, which must only queue work on device arrays.

    `check()` runs after the first launch and must return true if the result is right.
    """
    require_gpu()
    run_checked(launch, check)
    began = time.perf_counter()
    while time.perf_counter() - began < _WARM_UP:
        launch()
        cuda.synchronize()
    return _repeat(_Stopwatch(launch))


def time_host(call: Callable[[], object], check: Callable[[], object]) -> Timing:
    """Time `call()` with the CPU's clock, after one checked call."""
    run_checked(call, check)
    return _repeat(lambda: host_seconds(call))


def host_seconds(call: Callable[[], object]) -> float:
    began = time.perf_counter()
    call()
    return time.perf_counter() - began


def require_gpu() -> None:
    chosen = backend.current()
    if chosen.name != "gpu":
        raise MeasurementError(
            f"Timing a kernel needs a GPU, but {chosen.reason}. The simulator's speed says nothing "
            "about a GPU's: use `trace` to count the kernel's traffic instead."
        )


class _Stopwatch:
    """Times one launch between two events, with the cost of launching kept out.

    Python takes tens of microseconds to queue a kernel, and an idle GPU would count that wait. So
    a busy kernel goes first, and a run counts only if the GPU was still on it when all was queued.
    """

    def __init__(self, launch: Callable[[], object]) -> None:
        self._launch = launch
        self._scratch = cuda.to_device(np.zeros(1, np.float32))
        self._steps = _MIN_BUSY_STEPS

    def __call__(self) -> float:
        start, stop = cuda.event(), cuda.event()
        while self._steps <= _MAX_BUSY_STEPS:
            keep_busy[1, 1](self._scratch, self._steps)
            start.record()
            self._launch()
            stop.record()
            queued_in_time = not start.query()
            stop.synchronize()
            if queued_in_time:
                return start.elapsed_time(stop) / 1000
            self._steps *= 2
        raise MeasurementError(
            "The launch waits for the GPU, so its own cost cannot be kept out of the time. Pass "
            "device arrays (`cuda.to_device`), do not synchronize, and unset CUDA_LAUNCH_BLOCKING."
        )


def run_checked(run: Callable[[], object], check: Callable[[], object]) -> None:
    run()
    if not check():
        raise MeasurementError("The result failed its check, so it was not timed.")


def _repeat(once: Callable[[], float]) -> Timing:
    seconds: list[float] = []
    while len(seconds) < _MIN_RUNS or (len(seconds) < _MAX_RUNS and sum(seconds) < _BUDGET):
        seconds.append(once())
    return summary(seconds)


def summary(seconds: Sequence[float]) -> Timing:
    median, low, high = map(rounded, np.percentile(seconds, [50, 10, 90]))
    return Timing(median, low, high, len(seconds))


def rounded(value: float) -> float:
    """Five digits are more than the clocks resolve, and keep recordings readable."""
    return float(f"{value:.5g}")
