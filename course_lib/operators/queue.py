"""What a rule may do with the device: launch on the caller's stream, and borrow memory there."""

import threading

from course_lib import backend
from course_lib.backend import device_arrays
from course_lib.kernels.launches import Launch
from course_lib.support.aliases import Argument, DeviceArray

import numpy as np
from numba import cuda

_kept = threading.local()


class Queue:
    """One stream of the current device. Nothing here waits for the GPU."""

    def __init__(self, stream: Argument = 0) -> None:
        self.stream = stream

    @property
    def multiprocessors(self) -> int:
        """The device's count of SMs. The simulator gives an H100's, so it takes the same paths."""
        if backend.current().name != "gpu":
            return 132
        return int(cuda.get_current_device().MULTIPROCESSOR_COUNT)

    def launch(self, launch: Launch, *args: Argument) -> None:
        launch.kernel[launch.grid, launch.block, self.stream](*args)

    def scratch(self, count: int) -> DeviceArray:
        """A float32 vector with any contents, which starts at a multiple of 16 bytes.

        It is for one operator's launches. Ask once: the next call may return the same memory.
        """
        buffers = vars(_kept).setdefault(str(self.stream), [])
        if not buffers or buffers[-1].size < count:
            buffers.append(cuda.device_array(1 << (count - 1).bit_length(), np.float32))
        return buffers[-1][:count]

    @staticmethod
    def aligned(*arrays: DeviceArray) -> bool:
        """Whether each starts at a multiple of 16 bytes."""
        return all(address(each) % 16 == 0 for each in arrays)


def address(array: DeviceArray) -> int:
    found = device_arrays.device_bytes(array)
    assert found is not None
    return found.address
