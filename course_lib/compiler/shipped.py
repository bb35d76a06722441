"""The reports that the chapters ask for, stored for machines that have no compiler."""

import functools
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from .. import chapters
from .._files import write_whole

PATH = Path(__file__).with_name("reports.json")

_SET_UP = """import os
os.environ["GPU_COURSE_BACKEND"] = "simulator"
os.environ.pop("GPU_COURSE_REPORTS", None)"""
_COLLECT = "import json, course_lib.compiler.asking as asking; print(json.dumps(asking.built))"


@functools.cache
def load() -> dict[str, dict[str, Any]]:
    return json.loads(PATH.read_text(encoding="utf-8"))


def renew(paths: Iterable[Path]) -> int:
    """Runs the chapters that use the compiler, stores what they asked for, and says how many."""
    import nbformat

    reports: dict[str, Any] = {}
    for path in paths:
        notebook = nbformat.read(path, as_version=4)
        if any("compiler.report" in cell.source for cell in notebook.cells):
            notebook.cells.insert(0, nbformat.v4.new_code_cell(_SET_UP))
            notebook.cells.append(nbformat.v4.new_code_cell(_COLLECT))
            chapters.execute(notebook, path.parent)
            reports |= json.loads("".join(output.text for output in notebook.cells[-1].outputs))
    lines = (f"{json.dumps(key)}: {json.dumps(reports[key])}" for key in sorted(reports))
    write_whole(PATH, "{\n" + ",\n".join(lines) + "\n}\n")
    return len(reports)
