"""Stops a loop that will never end, or that would take too long."""

import ast
from collections.abc import Callable
from typing import Any

import numpy as np

from . import limits
from .diagnostics import KernelError, Refusal, not_traceable
from .machine import Machine
from .scope import Frame, Scope
from .threads import Lanes
from .types import FLOAT64, Number

Gauge = Callable[[Frame, Lanes], Any]
_CHECK_EVERY = 64  # laps, once the loop is under way
_WAITS = {"cas", "compare_and_swap", "exch", "nanosleep"}


def gauge(scope: Scope, node: ast.For | ast.While) -> Gauge | None:
    """For `while a < b` and its like, the distance left, if reading it touches no memory."""
    test = getattr(node, "test", None)
    if not isinstance(test, ast.Compare) or len(test.ops) != 1:
        return None
    for part in ast.walk(test):
        of_shape = getattr(getattr(part, "value", None), "attr", "") == "shape"
        is_len = getattr(getattr(part, "func", None), "id", "") == "len"
        if isinstance(part, ast.Subscript | ast.Call) and not (of_shape or is_len):
            return None
    try:
        left, right = (
            scope.number(side).converted(Number(FLOAT64)).run
            for side in (test.left, test.comparators[0])
        )
    except (KernelError, Refusal):
        return None

    def distance(frame: Frame, lanes: Lanes) -> Any:
        tallies = scope.machine.tallies
        counted = dict(tallies)
        gap = np.abs(left(frame, lanes) - right(frame, lanes))
        tallies.clear()  # this look is ours, and not the kernel's work
        tallies.update(counted)
        return gap

    return distance


class Watchdog:
    """Watches one entry into a loop. `check` is due at lap `next_lap`."""

    def __init__(
        self, machine: Machine, node: ast.AST, laps: int | None, may_stop: bool, gap: Gauge | None
    ) -> None:
        self._machine, self._node, self._laps, self._gauge = machine, node, laps, gap
        self._counted = laps is not None and not may_stop
        self._start = self._last_steps = machine.budget.steps
        self._last_lap = 0
        self._lap_steps = 0.0
        self._gap: Any = None
        self._allowed = float(limits.LOOP_STEPS)
        self.next_lap = 2

    def check(self, lap: int, frame: Frame, lanes: Lanes) -> None:
        budget, laps = self._machine.budget, lap - self._last_lap
        lap_steps = max((budget.steps - self._last_steps) / laps, 1)
        # The lesser of two samples, so that one costly lap does not condemn the loop.
        lap_cost = min(lap_steps, self._lap_steps) * budget.weight
        self._last_lap, self._last_steps, self._lap_steps = lap, budget.steps, lap_steps
        self.next_lap = lap + min(lap, _CHECK_EVERY if lap_cost < 1000 else 1)
        ahead = self._laps - lap if self._laps is not None else self._trend(laps, frame, lanes)
        if self._counted:
            budget.expect(ahead * lap_cost)
        elif (budget.steps - self._start) * budget.weight > self._allowed:
            if not budget.affords(ahead * lap_cost):
                self._judge(lap, lanes)
            self._allowed += limits.LOOP_STEPS / 4
        budget.expect()

    def _trend(self, laps: int, frame: Frame, lanes: Lanes) -> float:
        """The laps left if every lane keeps closing on the loop's bound as it has been."""
        if self._gauge is None:
            return np.inf
        before, self._gap = self._gap, self._gauge(frame, lanes)
        if before is None:
            return np.inf
        closed, left = lanes.pick(before - self._gap), lanes.pick(self._gap)
        return float((left / closed).max() * laps) if (closed > 0).all() else np.inf

    def _judge(self, lap: int, lanes: Lanes) -> None:
        machine = self._machine
        width = machine.geometry.width
        alone = (machine.budget.steps - self._start) * limits.step_weight(width)
        if alone <= limits.LOOP_STEPS:
            # The limit is for one block, and the rest of the batch has been using it up.
            machine.budget.retry_alone(int(lanes.threads[0]) // width)
            return
        others = machine.geometry.blocks * machine.geometry.block_threads > lanes.count
        if others and any(getattr(n, "attr", "") in _WAITS for n in ast.walk(self._node)):
            raise not_traceable("a loop in which threads wait for each other, such as a lock")
        raise Refusal(
            f"{lanes.first_name} is still in this loop after {lap:,} laps, with no end in sight. "
            "Check that each lap moves toward the exit. If the loop does end, trace a smaller "
            "problem, or write it as `for ... in range(...)`.",
            "runaway",
        )
