"""Stops a loop that will never end, or that would take too long."""

import ast
import functools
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
    calls = (part for part in ast.walk(test) if isinstance(part, ast.Call))
    if any(ast.unparse(call.func) != "len" for call in calls):
        return None
    try:
        left, right = (
            scope.number(side).converted(Number(FLOAT64)).run
            for side in (test.left, test.comparators[0])
        )
    except (KernelError, Refusal):
        return None
    if any(map(scope.machine.is_load, ast.walk(test))):
        return None

    def distance(frame: Frame, lanes: Lanes) -> Any:
        tallies = scope.machine.tallies
        counted = dict(tallies)
        gap = np.abs(left(frame, lanes) - right(frame, lanes))
        tallies.clear()  # this look is ours, and not the kernel's work
        tallies.update(counted)
        return gap

    return distance


@functools.lru_cache(256)
def _names(loop: Any) -> tuple[set[str], set[str]]:
    tested = {node.id for node in ast.walk(loop.test) if isinstance(node, ast.Name)}
    names = (node for node in ast.walk(loop) if isinstance(node, ast.Name))
    return tested, {node.id for node in names if isinstance(node.ctx, ast.Store)}


class Watchdog:
    """Watches one entry into a loop. `check` is due at lap `next_lap`."""

    def __init__(
        self, machine: Machine, node: ast.AST, laps: int | None, may_stop: bool, gap: Gauge | None
    ) -> None:
        self._machine, self._node, self._laps, self._gauge = machine, node, laps, gap
        self._may_stop = may_stop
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
        if self._gauge and not self._may_stop and (fixed := self._fixed_names()):
            raise Refusal(
                f"{lanes.first_name} never leaves this loop, because nothing in it changes "
                f"{fixed}. Make each lap move toward the exit.",
                "runaway",
            )
        ahead = self._laps - lap if self._laps is not None else self._trend(laps, frame, lanes)
        if self._counted:
            budget.expect(ahead * lap_cost)
        elif (budget.steps - self._start) * budget.weight > self._allowed:
            if not budget.affords(ahead * lap_cost):
                self._judge(lap, lanes)
            self._allowed += limits.LOOP_STEPS / 4
        budget.expect()

    def _fixed_names(self) -> str:
        """The names in the loop's test, if the loop assigns none of them."""
        tested, assigned = _names(self._node)
        return "" if tested & assigned else " or ".join(f"`{name}`" for name in sorted(tested))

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
