"""Timings: live on a GPU, and otherwise from a labelled recording. Never from the simulator."""

from .hierarchy import levels
from .recording import RecordingError
from .results import Result
from .runner import run, use_recording
from .timer import MeasurementError, time_gpu

__all__ = [
    "MeasurementError",
    "RecordingError",
    "Result",
    "levels",
    "run",
    "time_gpu",
    "use_recording",
]
