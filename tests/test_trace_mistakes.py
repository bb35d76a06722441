"""Mistakes that people really make, each with the kind and the line that a trace must name."""

from course_lib import KernelError, trace

import pytest
from mistakes import MISTAKES
from tracing_helpers import line_of

# Text on the offending line, and for a two-line fault on the other.
LINES = {
    "no_barrier_after_loading": ("y[t] = staged[63 - t]", "staged[t] = x[t]"),
    "no_barrier_before_refilling": ("tile[t] = x", "total += tile"),
    "sum_without_atomics": ("total[0] +=", "total[0] +="),
    "last_block_sums_unwritten_slots": ("total += staged[k]",),
    "barrier_in_each_branch": ("cuda.syncthreads()",),
    "no_guard_on_ragged_end": ("y[i] = x[i]",),
    "shared_sized_by_argument": ("cuda.shared.array",),
    "padding_computed_in_shape": ("cuda.shared.array",),
    "block_of_1056_threads": ("@expect",),
    "store_to_constant": ("weights[cuda.threadIdx.x] =",),
    "stride_never_halved": ("while stride",),
    "accumulator_starts_as_python_float": ("total += x",),
    "x_walks_down_rows": ("y[row, col] =",),
    "column_of_square_tile": ("tile[t, 0] =",),
    "left_neighbour_of_first": ("y[i] =",),
}


@pytest.mark.parametrize("name", MISTAKES)
def test_kind_and_line(name):
    kind, case = MISTAKES[name]
    try:
        found = trace(case.kernel, case.grid, case.block, *case.make_args()).findings
    except KernelError as error:
        found = (error,)
    assert {each.kind for each in found} == ({kind} if kind else set())
    if kind:
        lines = [line_of(case.kernel, text) for text in LINES[name]]
        assert [found[0].line, getattr(found[0], "other_line", None)][: len(lines)] == lines
