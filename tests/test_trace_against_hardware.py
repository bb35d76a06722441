"""The tracer against the counters that Nsight Compute read on an H100."""

import json
from pathlib import Path

from course_lib import trace

import pytest
from cases import CASES
from record import METRICS, checksum

RECORDED = json.loads((Path(__file__).parent / "launches/h100.json").read_text(encoding="utf-8"))


def test_every_launch_has_been_profiled():
    assert list(RECORDED) == list(CASES)
    assert len(CASES) == 64


@pytest.mark.parametrize("name", CASES)
def test_result_and_counters_match(name):
    case, expected = CASES[name], RECORDED[name]
    args = case.make_args()
    report = trace(case.kernel, case.grid, case.block, *args, shared_bytes=case.shared_bytes)
    # The compiler unrolls grid_stride's loop, which splits some of its requests.
    keys = [key for key in METRICS if name != "grid_stride" or "requests" not in key]
    assert {key: report.counters[key] for key in keys} == {k: expected["counters"][k] for k in keys}
    assert checksum(args) == expected["checksum"]
    assert not [finding for finding in report.findings if finding.is_error]
