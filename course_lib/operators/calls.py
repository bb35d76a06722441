"""Runs a rule on the caller's arrays: on their device, on their stream, and into their kind."""

from collections.abc import Callable, Sequence

from course_lib.backend import device_views
from course_lib.support.aliases import Argument, DeviceArray

import numpy as np
from numba import cuda

from . import arguments
from .arguments import Operand, Output
from .libraries import NUMBA, Array, DeviceLibrary, HostLibrary, Shape
from .queue import FLOAT32, Queue


def run(rule: Callable[..., None], inputs: Sequence[Operand], *outputs: Output) -> list[Array]:
    """Calls `rule(queue, *inputs, *outputs)` on Numba's views of them, and returns the outputs.

    A new output is of the first input's kind. The stream is that of the first device array.
    """
    given = {each.name: arguments.destination(each) for each in outputs if each.out is not None}
    operands = [*inputs, *given.values()]
    for out in given.values():
        arguments.check_apart(out, operands)
    device = arguments.common_device(operands)
    with device_views.on_device(device):
        call = _Call(operands, device)
        results = [given.get(each.name) or call.allocate(each) for each in outputs]
        if 0 not in outputs[0].shape:
            with call.queue.in_order_with(call.streams):
                rule(call.queue, *map(call.view, (*inputs, *results)))
        return [call.returned(each, is_new=each.name not in given) for each in results]


class _Call:
    """The views that a rule gets keep no memory alive, so this holds whatever it allocates."""

    def __init__(self, operands: Sequence[Operand], device: int | None) -> None:
        arrays: dict[DeviceLibrary, list[Array]] = {}
        for each in operands:
            if isinstance(each.library, DeviceLibrary):
                arrays.setdefault(each.library, []).append(each.array)
        self.streams = [s for library, own in arrays.items() for s in library.streams(own)]
        self._kind, self._device = operands[0].library, device
        self._stream: Argument = self.streams[0] if self.streams else 0
        self._pool = next(iter(arrays), NUMBA)
        self._temporaries: list[Array] = []

    @property
    def queue(self) -> Queue:
        return Queue(self._stream, self._scratch if self._pool.has_pool else None)

    def allocate(self, output: Output) -> Operand:
        library = self._kind if isinstance(self._kind, DeviceLibrary) else NUMBA
        shape, dtype = output.shape, output.dtype
        array = library.empty(shape, dtype, self._device, self._stream)
        return Operand(output.name, array, library, dtype, shape, output.seen_as or shape)

    def view(self, each: Operand) -> DeviceArray:
        if isinstance(each.library, DeviceLibrary):
            return each.library.view(each.array, each.seen_as, each.dtype)
        assert isinstance(each.library, HostLibrary)
        return self._uploaded(each.library.to_numpy(each.array), each.seen_as)

    def returned(self, result: Operand, is_new: bool) -> Array:
        assert isinstance(result.library, DeviceLibrary)
        if not is_new:
            result.library.mark_changed(result.array)
        elif isinstance(self._kind, HostLibrary):
            host = result.array.copy_to_host()
            self._wait()
            return self._kind.from_numpy(host)
        return result.array

    def _scratch(self, count: int) -> DeviceArray:
        self._temporaries.append(self._pool.empty((count,), FLOAT32, self._device, self._stream))
        return self._pool.view(self._temporaries[-1], (count,), FLOAT32)

    def _uploaded(self, host: np.ndarray, shape: Shape) -> DeviceArray:
        self._temporaries.append(cuda.to_device(np.ascontiguousarray(host), self._stream))
        self._wait()  # so that the caller may change or free their array
        return NUMBA.view(self._temporaries[-1], shape, host.dtype)

    def _wait(self) -> None:
        """For a copy to or from the host. On the default stream, the copy itself has waited."""
        if self._stream:
            self._stream.synchronize()
