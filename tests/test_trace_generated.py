"""Seeded random kernels: the tracer against a real launch, and its races against brute force."""

import itertools
import random

from course_lib import trace

import numpy as np
import pytest
from generated_kernels import Writer
from tracing_helpers import cell, kernel_of


@pytest.mark.parametrize("seed", range(40))
def test_results_match_a_launch(seed):
    source = Writer(seed).source()
    kernel = cell(source)
    x = np.random.default_rng(seed).integers(0, 12, (8, 8))
    launched, traced = np.zeros((2, 72, 5), np.int64)
    kernel[2, 36](x, launched)
    report = trace(kernel, 2, 36, x, traced)
    assert np.array_equal(traced, launched), source
    assert not [finding for finding in report.findings if finding.is_error], source


BLOCKS, THREADS = 2, 64


def random_program(rng):
    """Steps of a straight-line kernel. An access maps a few threads to (element, value)."""
    cast = rng.sample(range(BLOCKS * THREADS), 1)
    cast += [cast[0] ^ rng.choice([1, 2, 17, 32, 64]) for _ in range(2)]
    steps = []
    for _ in range(rng.randint(2, 7)):
        kind = rng.choice(["load", "store", "store", "atomic", "syncthreads", "syncwarp", "halves"])
        who = rng.sample(cast, rng.choice([1, 1, 2]))
        steps.append((kind, {i: (rng.randrange(2), rng.randrange(2)) for i in who}))
    return steps


def has_race(steps, space):
    events = [
        (at, kind, i, *what)
        for at, (kind, who) in enumerate(steps)
        if kind in ("load", "store", "atomic")
        for i, what in who.items()
    ]
    reach = {"syncthreads": THREADS, "syncwarp": 32, "halves": 16}
    for (at, kind, i, element, value), (later, other, j, same, also) in itertools.combinations(
        events, 2
    ):
        apart = space == "shared" and i // THREADS != j // THREADS
        harmless = kind == other and (kind != "store" or value == also)
        between = [reach[sync] for sync, _ in steps[at:later] if sync in reach]
        ordered = any(i // span == j // span for span in between)
        if i != j and element == same and not (apart or harmless or ordered):
            return True
    return False


@pytest.mark.parametrize("space", ["global", "shared"])
def test_races_match_brute_force(space):
    verdicts = set()
    for seed in range(250):
        steps = random_program(random.Random(seed))
        plan = np.full((len(steps), BLOCKS * THREADS, 2), -1, np.int32)
        lines = ["s = cuda.shared.array(2, int32)" if space == "shared" else "s = y"]
        for at, (kind, who) in enumerate(steps):
            for i, what in who.items():
                plan[at, i] = what
            element, guard = f"x[{at}, i, 0]", f"if x[{at}, i, 0] >= 0:"
            lines.append(
                {
                    "load": f"{guard} v = s[{element}]",
                    "store": f"{guard} s[{element}] = x[{at}, i, 1]",
                    "atomic": f"{guard} cuda.atomic.add(s, {element}, 1)",
                    "syncthreads": "cuda.syncthreads()",
                    "syncwarp": "cuda.syncwarp()",
                    "halves": "cuda.syncwarp(0xFFFF << (t & 16))",
                }[kind]
            )
        report = trace(kernel_of("\n".join(lines)), BLOCKS, THREADS, plan, np.zeros(2, np.int32))
        found = any(finding.kind == "race" for finding in report.findings)
        assert found == has_race(steps, space), (seed, steps)
        verdicts.add(found)
    assert verdicts == {True, False}
