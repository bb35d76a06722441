"""Reads and writes recordings. docs/measurements.md describes the format."""

import dataclasses
import functools
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from course_lib.support.aliases import Json
from course_lib.support.files import write_atomically

from .recording_schema import fault_in
from .results import Gpu, RecordedRun, Sample, Timing

FORMAT = "gpu-memory-course recording"
VERSION = 1
MAX_BYTES = 16 << 20
SHIPPED = Path(__file__).parent / "recordings"

GpuOrTiming = TypeVar("GpuOrTiming", Gpu, Timing)


class RecordingError(ValueError):
    """A recording is missing, damaged, or lacks what was asked of it."""


class NotRecordedError(RecordingError):
    """A sound recording lacks an experiment."""


@dataclass(frozen=True)
class Recording:
    gpu: Gpu
    experiments: Mapping[str, RecordedRun]


def locate(name: str | os.PathLike[str]) -> Path:
    """A file's path, or the shipped recording of that name, such as `h100`."""
    shipped = {path.stem: path for path in SHIPPED.glob("*.json")}
    return shipped[name] if isinstance(name, str) and name in shipped else Path(name).expanduser()


def load(path: Path) -> Recording:
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise RecordingError(f"Cannot read the recording {path}: {error.strerror}.") from None
    if len(raw) > MAX_BYTES:
        raise RecordingError(f"{path} is over {MAX_BYTES >> 20} MiB, too large for a recording.")
    return _parsed(path, raw)


@functools.lru_cache(4)
def _parsed(path: Path, raw: bytes) -> Recording:
    """Every replay and every prediction loads a recording, and checking one is the slow part."""
    try:
        # From bytes, so that UTF-16 is understood. NaN stays text, which the schema then refuses.
        data = json.loads(raw, parse_constant=str)
    except (ValueError, RecursionError) as error:
        raise _damaged(path, f"it is not valid JSON ({error})") from None
    if not isinstance(data, dict) or data.get("format") != FORMAT:
        raise RecordingError(f'{path} is not a recording: it lacks "format": "{FORMAT}".')
    if isinstance(version := data.get("version"), int) and version > VERSION:
        raise RecordingError(
            f"{path} has format version {version}, and this copy of the course reads up to "
            f"version {VERSION}. Update the course."
        )
    if fault := fault_in(data):
        raise _damaged(path, fault)
    runs = {name: _run(path, name, run) for name, run in data["experiments"].items()}
    return Recording(_from_fields(Gpu, data["gpu"]), runs)


def save(recording: Recording, path: Path) -> None:
    data = {"format": FORMAT, "version": VERSION, **dataclasses.asdict(recording)}
    try:
        write_atomically(path, _json(data) + "\n")
    except OSError as error:
        raise RecordingError(f"Cannot write the recording {path}: {error.strerror}.") from None


def _json(value: Json, indent: str = "") -> str:
    """JSON with one sample to a line, so that a new recording makes a readable diff."""
    inner = indent + " "
    if isinstance(value, tuple):
        return "[\n" + ",\n".join(inner + json.dumps(item) for item in value) + f"\n{indent}]"
    if isinstance(value, dict) and any(isinstance(v, dict | tuple) for v in value.values()):
        lines = (f"{inner}{json.dumps(key)}: {_json(item, inner)}" for key, item in value.items())
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    return json.dumps(value)


def _damaged(path: Path, cause: str) -> RecordingError:
    return RecordingError(
        f"The recording {path} is damaged: {cause}. Get a fresh copy, or make a new file with "
        "`gpu-course record`."
    )


def _from_fields(kind: type[GpuOrTiming], data: Json) -> GpuOrTiming:
    """Unknown fields are ignored, so that a later version may add some."""
    # JSON Schema takes 25.0 for a whole number.
    values: list[Json] = [
        int(data[field.name]) if field.type is int else data[field.name]
        for field in dataclasses.fields(kind)
    ]
    return kind(*values)


def _run(path: Path, name: str, run: Json) -> RecordedRun:
    samples = []
    for at, sample in enumerate(run["samples"]):
        timing = _from_fields(Timing, sample["timing"])
        if not timing.low <= timing.median <= timing.high:  # a schema cannot compare two fields
            where = f"experiments.{name}.samples[{at}].timing.median"
            raise _damaged(path, f"{where} should be between low and high, not {timing.median}")
        samples.append(Sample(sample["label"], sample["params"], timing))
    return RecordedRun(run["date"], run["software"], run["fingerprint"], tuple(samples))
