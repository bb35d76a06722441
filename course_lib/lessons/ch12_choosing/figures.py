"""The figures that only chapter 12 draws."""

from course_lib.measure.results import Result
from course_lib.support.table import Table

from .benchmark import COPY, benchmark_rows, notes

_SHORT = 2e-5  # seconds. Below this, a time in ms needs a fourth decimal.


def bench(result: Result, *more: Result) -> Table:
    """The table of `gpu-course bench`, from `library_speed` or the command's other experiments."""
    results = result, *more
    rows = [row for each in results for row in benchmark_rows(each)]
    decimals = 4 if min(row.seconds for row in rows) < _SHORT else 3
    columns = {
        "Name": [row.name for row in rows],
        "Work": [row.work for row in rows],
        "Baseline": [row.baseline for row in rows],
        "Ratio": [_ratio(row.ratio, 3) for row in rows],
        "PyTorch": [_ratio(row.pytorch_ratio, 2) for row in rows],
        "Copy": [_ratio(row.copy_ratio, 2) for row in rows],
        "ms": [f"{row.seconds * 1e3:.{decimals}f}" for row in rows],
        "Rate": [f"{row.rate:,.0f} {row.unit}" for row in rows],
    }
    key = ["Ratio is the baseline's time over ours, and PyTorch is its time over ours."]
    if any(row.copy_ratio and row.baseline != COPY for row in rows):
        key.append("Copy, and any ratio to a device copy, is our bytes a second over a copy's.")
    else:
        del columns["Copy"]  # it would only repeat the ratios
    cells = list(zip(*columns.values(), strict=True))
    return Table(list(columns), cells, "\n".join([*key, *notes(results)]), text_columns=3)


def _ratio(value: float | None, decimals: int) -> str:
    return "-" if value is None else f"{value:.{decimals}f}"
