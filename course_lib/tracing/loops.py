"""Compiles loops. A loop runs until no lane is left in it."""

import ast
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .iteration import sequence
from .operators import condition
from .scope import Edge, Frame, LoopExits, Scope, Step, joined, rule
from .statements import assigner, rejoined
from .threads import Lanes, union
from .watchdog import Watchdog, gauge

# Given a lap's number and the lanes in the loop, splits them into those that stay and leave.
Gate = Callable[[int, Lanes], tuple[Lanes | None, Lanes | None]]


@dataclass(frozen=True)
class _Header:
    """`start` gives the gate, and the most laps that any lane has ahead of it if that is known."""

    start: Callable[[Frame, Lanes], tuple[Gate, int | None]]
    out: Edge  # taken by lanes that the gate turns away


@rule(ast.For)
def _for(scope: Scope, node: ast.For) -> Step:
    items = sequence(scope, node.iter)

    def header() -> _Header:
        out = Edge(dict(scope.variables))
        assign = assigner(scope, node.target, items.item)

        def start(frame: Frame, lanes: Lanes) -> tuple[Gate, int]:
            count, item = items.start(frame, lanes)
            counts = lanes.pick(count) if count.ndim else count
            least, most = (counts.min(), counts.max()) if count.ndim else (count, count)

            def gate(lap: int, lanes: Lanes) -> tuple[Lanes | None, Lanes | None]:
                stay, leave = (lanes, None) if lap < least else lanes.split(lap < count)
                if stay:
                    assign(frame, stay, item(lap, stay))
                return stay, leave

            return gate, int(most)

        return _Header(start, out)

    return _loop(scope, node, header)


@rule(ast.While)
def _while(scope: Scope, node: ast.While) -> Step:
    def header() -> _Header:
        test = condition(scope, node.test)
        endless = isinstance(node.test, ast.Constant) and bool(node.test.value)

        def start(frame: Frame, lanes: Lanes) -> tuple[Gate, None]:
            return lambda lap, lanes: lanes.split(test.run(frame, lanes)), None

        return _Header(start, Edge(None if endless else dict(scope.variables)))

    return _loop(scope, node, header)


def _loop(scope: Scope, node: ast.For | ast.While, compile_header: Callable[[], _Header]) -> Step:
    # A variable's type at the top covers every lap, so compile until the types stop widening.
    entry = Edge(dict(scope.variables))
    top, returns = entry.variables, len(scope.returns)
    while True:
        scope.enter(top)
        del scope.returns[returns:]
        distance = gauge(scope, node)
        header, exits = compile_header(), LoopExits()
        scope.loops.append(exits)
        try:
            body = scope.block(node.body)
        finally:
            scope.loops.pop()
        back = scope.leave()
        widened = joined([Edge(top), entry, back, *exits.continues])
        if widened == top:
            break
        top = widened
    if exits.unbound:
        if not scope.loops:
            raise exits.unbound
        scope.loops[-1].unbound = exits.unbound
    may_stop_early = bool(exits.breaks) or len(scope.returns) > returns
    scope.enter(header.out.variables)
    otherwise = scope.block(node.orelse)
    done = scope.leave()
    scope.enter(joined([done, *exits.breaks]))
    machine, place = scope.machine, scope.place(node)

    def run(frame: Frame, lanes: Lanes) -> Lanes | None:
        gate, laps = header.start(frame, lanes)
        entry.follow(frame, lanes)
        outer = frame.broke, frame.continued
        frame.broke = frame.continued = None
        watchdog = Watchdog(machine, node, laps, may_stop_early, distance)
        going: Lanes | None = lanes
        finished, lap = None, 0
        while going:
            machine.place = place
            if lap >= watchdog.next_lap:
                watchdog.check(lap, frame, going)
            stay, leave = gate(lap, going)
            finished = union(finished, leave)
            if stay is None:
                break
            going = body(frame, stay)
            back.follow(frame, going)
            if frame.continued:
                going, frame.continued = rejoined(stay, going, frame.continued), None
            lap += 1
        broke, (frame.broke, frame.continued) = frame.broke, outer
        finished = finished and otherwise(frame, finished)
        done.follow(frame, finished)
        return rejoined(lanes, finished, broke)

    return run


@rule(ast.Break, ast.Continue)
def _jump(scope: Scope, node: ast.Break | ast.Continue) -> Step:
    edge, breaking = scope.leave(), isinstance(node, ast.Break)
    (scope.loops[-1].breaks if breaking else scope.loops[-1].continues).append(edge)

    def run(frame: Frame, lanes: Lanes) -> Any:
        edge.follow(frame, lanes)
        if breaking:
            frame.broke = union(frame.broke, lanes)
        else:
            frame.continued = union(frame.continued, lanes)

    return run
