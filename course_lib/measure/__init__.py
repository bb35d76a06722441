"""Timings: live on a GPU, and otherwise from a labelled recording. Never from the simulator."""

from .recording import RecordingError
from .results import Result
from .runner import run, use_recording
from .timer import MeasurementError, time_gpu

__all__ = ["MeasurementError", "RecordingError", "Result", "run", "time_gpu", "use_recording"]
