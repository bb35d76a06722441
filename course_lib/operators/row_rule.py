"""Chooses the kernels for softmax, LayerNorm and the transpose, on row-major device matrices."""

from course_lib.kernels import launches
from course_lib.support.aliases import DeviceArray, Kernel

from .queue import Queue

_HEADLINE_ROW = 4096


def softmax(queue: Queue, x: DeviceArray, y: DeviceArray) -> None:
    queue.launch(_fewest_passes(launches.softmax_launches(*x.shape)), x, y)


def layernorm(
    queue: Queue, x: DeviceArray, scale: DeviceArray, shift: DeviceArray, y: DeviceArray
) -> None:
    queue.launch(_fewest_passes(launches.layernorm_launches(*x.shape)), x, scale, shift, y)


def transpose(queue: Queue, x: DeviceArray, y: DeviceArray) -> None:
    queue.launch(launches.transpose_launch(*x.shape), x, y)


def headline_kernels() -> list[Kernel]:
    """The kernels that `gpu-course bench` times."""
    return [
        launches.transpose_launch(1, 1).kernel,
        launches.softmax_launches(1, _HEADLINE_ROW)["held"].kernel,
        launches.layernorm_launches(1, _HEADLINE_ROW)["held"].kernel,
    ]


def _fewest_passes(versions: dict[str, launches.Launch]) -> launches.Launch:
    return versions.get("held", versions["online"])
