"""How the operators read and make each library's arrays.

PyTorch and CuPy are looked for among the modules that the caller has imported. Their arrays are not
read through CUDA's array interface, which has no name for bfloat16, refuses a tensor that requires
grad, and says nothing of PyTorch's stream.
"""

import functools
import sys
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, TypeAlias

from course_lib.backend import device_views
from course_lib.support.aliases import Argument, DeviceArray
from course_lib.support.dtypes import BFLOAT16

import numpy as np
from numba import config, cuda

Array: TypeAlias = Any  # NumPy's, Numba's, PyTorch's or CuPy's
Shape: TypeAlias = tuple[int, ...]


class Library(ABC):
    """One kind of array."""

    def check(self, name: str, array: Array) -> None:  # noqa: B027
        """Raises an error if no operator could take this array, whatever its dtype and shape."""

    def dtype(self, array: Array) -> np.dtype | None:
        return array.dtype

    def needs_gradient(self, array: Array) -> bool:
        return False

    @abstractmethod
    def conversion(self, name: str, dtype: np.dtype) -> str:
        """The code that would convert the argument `name`, for an error message."""


class HostLibrary(Library):
    """Its arrays are copied to the device and back."""

    @abstractmethod
    def to_numpy(self, array: Array) -> np.ndarray: ...

    @abstractmethod
    def from_numpy(self, array: np.ndarray) -> Array: ...


class DeviceLibrary(Library):
    """Its arrays are used where they are."""

    has_pool = True  # whether allocating and freeing follow the stream, and so never wait

    @abstractmethod
    def packing(self, name: str) -> str:
        """The code that would make the argument `name` row-major, for an error message."""

    @abstractmethod
    def is_packed(self, array: Array) -> bool: ...

    @abstractmethod
    def address(self, array: Array) -> int: ...

    @abstractmethod
    def device(self, array: Array) -> int: ...

    @abstractmethod
    def streams(self, arrays: Sequence[Array]) -> list[Argument]:
        """Numba's objects for the streams that use these arrays. Launch on the first."""

    @abstractmethod
    def empty(self, shape: Shape, dtype: np.dtype, device: int | None, stream: Argument) -> Array:
        """A new array on the current device, for use on the first of `streams`."""

    def view(self, array: Array, shape: Shape, dtype: np.dtype) -> DeviceArray:
        return device_views.view_at(self.address(array), shape, dtype)

    def mark_changed(self, array: Array) -> None:
        """Tells the library that a kernel has written to this array."""


class _NumPy(HostLibrary):
    def conversion(self, name: str, dtype: np.dtype) -> str:
        return f"{name}.astype({_spelled(dtype, 'numpy')})"

    def to_numpy(self, array: Array) -> np.ndarray:
        return array

    def from_numpy(self, array: np.ndarray) -> Array:
        return array


class _Numba(DeviceLibrary):
    has_pool = False

    def check(self, name: str, array: Array) -> None:
        if array.dtype == "V2":
            raise TypeError(
                f"{name} is {array.dtype}, which is what cuda.as_cuda_array makes of bfloat16. "
                "Give the PyTorch or CuPy array itself."
            )

    def conversion(self, name: str, dtype: np.dtype) -> str:
        return f"cuda.to_device({name}.copy_to_host().astype({_spelled(dtype, 'numpy')}))"

    def packing(self, name: str) -> str:
        return f"cuda.to_device(numpy.ascontiguousarray({name}.copy_to_host()))"

    def is_packed(self, array: Array) -> bool:
        wanted = array.dtype.itemsize
        for size, stride in zip(tuple(array.shape)[::-1], array.strides[::-1], strict=True):
            if size > 1 and stride != wanted:
                return array.size == 0
            wanted *= size
        return True

    def address(self, array: Array) -> int:
        return device_views.address(array)

    def device(self, array: Array) -> int:
        return device_views.device_of(array)

    def streams(self, arrays: Sequence[Array]) -> list[Argument]:
        streams = [getattr(each, "stream", 0) for each in arrays]
        own = [each for each in streams if each]
        # CUDA itself keeps a stream that Numba made in order with the default stream. To do that
        # again with events would make all such streams take turns.
        if own and not getattr(own[0], "external", True):
            return own
        return own + streams

    def empty(self, shape: Shape, dtype: np.dtype, device: int | None, stream: Argument) -> Array:
        return cuda.device_array(shape, dtype, stream=stream)

    def view(self, array: Array, shape: Shape, dtype: np.dtype) -> DeviceArray:
        return device_views.view(array, shape, dtype)


class _PyTorch(Library):
    @property
    def torch(self) -> Any:
        return sys.modules["torch"]

    def check(self, name: str, array: Array) -> None:
        if array.is_nested:
            raise TypeError(f"{name} is a nested tensor. Call the operator on each of its parts.")
        if array.layout != self.torch.strided:
            raise TypeError(f"{name} has the layout {array.layout}. Give {name}.to_dense().")
        if not (array.is_cuda or array.is_cpu):
            raise TypeError(f"{name} is on {array.device}, not a CUDA device. Give {name}.cpu().")
        if array.is_cuda:
            _require_gpu(name, f"{name}.cpu()")

    def dtype(self, array: Array) -> np.dtype | None:
        return _TORCH_DTYPES.get(str(array.dtype))

    def needs_gradient(self, array: Array) -> bool:
        return array.requires_grad and self.torch.is_grad_enabled()

    def conversion(self, name: str, dtype: np.dtype) -> str:
        method = {"float32": "float", "float16": "half", "int32": "int"}.get(dtype.name, dtype.name)
        return f"{name}.{method}()"


class _PyTorchOnCpu(_PyTorch, HostLibrary):
    # PyTorch does not hand bfloat16 to NumPy, or take it back, so those pass as integers.
    def to_numpy(self, array: Array) -> np.ndarray:
        array = array.detach().resolve_neg()
        if array.dtype == self.torch.bfloat16:
            return array.view(self.torch.int16).numpy().view(BFLOAT16)
        return array.numpy()

    def from_numpy(self, array: np.ndarray) -> Array:
        if array.dtype == BFLOAT16:
            return self.torch.from_numpy(array.view(np.int16)).view(self.torch.bfloat16)
        return self.torch.from_numpy(array)


class _PyTorchOnGpu(_PyTorch, DeviceLibrary):
    def packing(self, name: str) -> str:
        return f"{name}.contiguous()"

    def is_packed(self, array: Array) -> bool:
        return array.is_contiguous()

    def address(self, array: Array) -> int:
        return array.data_ptr()

    def device(self, array: Array) -> int:
        return array.get_device()

    def streams(self, arrays: Sequence[Array]) -> list[Argument]:
        return [_stream(self.torch.cuda.current_stream(self.device(arrays[0])).cuda_stream)]

    def empty(self, shape: Shape, dtype: np.dtype, device: int | None, stream: Argument) -> Array:
        where = self.torch.device("cuda", device)
        return self.torch.empty(shape, dtype=getattr(self.torch, dtype.name), device=where)

    def mark_changed(self, array: Array) -> None:
        """Autograd then refuses a backward pass that needed the old values."""
        if not array.is_inference():
            self.torch.autograd.graph.increment_version(array)


class _CuPy(DeviceLibrary):
    @property
    def cupy(self) -> Any:
        return sys.modules["cupy"]

    def check(self, name: str, array: Array) -> None:
        _require_gpu(name, f"{name}.get()")

    def conversion(self, name: str, dtype: np.dtype) -> str:
        return f"{name}.astype({_spelled(dtype, 'cupy')})"

    def packing(self, name: str) -> str:
        return f"cupy.ascontiguousarray({name})"

    def is_packed(self, array: Array) -> bool:
        return array.flags.c_contiguous

    def address(self, array: Array) -> int:
        return array.data.ptr

    def device(self, array: Array) -> int:
        return array.data.device_id

    def streams(self, arrays: Sequence[Array]) -> list[Argument]:
        return [_stream(self.cupy.cuda.get_current_stream().ptr)]

    def empty(self, shape: Shape, dtype: np.dtype, device: int | None, stream: Argument) -> Array:
        return self.cupy.empty(shape, dtype)


NUMPY, NUMBA, CUPY = _NumPy(), _Numba(), _CuPy()
PYTORCH_ON_CPU, PYTORCH_ON_GPU = _PyTorchOnCpu(), _PyTorchOnGpu()
_TORCH_DTYPES = {
    f"torch.{dtype}": np.dtype(dtype) for dtype in ("float32", "float16", BFLOAT16, "int32")
}


def library_of(name: str, array: object) -> Library:
    if isinstance(array, np.ndarray):
        if not np.ma.isMaskedArray(array):
            return NUMPY
    elif isinstance(array, _class("torch", "Tensor")):
        return PYTORCH_ON_GPU if array.is_cuda else PYTORCH_ON_CPU
    elif isinstance(array, _class("cupy", "ndarray")):
        return CUPY
    elif hasattr(array, "copy_to_host"):
        return NUMBA
    has_interface = hasattr(array, "__cuda_array_interface__")
    cure = f"cuda.as_cuda_array({name})" if has_interface else f"numpy.asarray({name}, 'float32')"
    raise TypeError(
        f"{name} is a {type(array).__name__}; give a plain NumPy, Numba, PyTorch or CuPy array, "
        f"such as {cure}."
    )


def _class(module: str, name: str) -> Any:
    """For `isinstance`. Nothing is an instance if the module has not been imported."""
    return getattr(sys.modules.get(module), name, ())


def _spelled(dtype: np.dtype, module: str) -> str:
    return f"{'ml_dtypes' if dtype == BFLOAT16 else module}.{dtype}"


def _require_gpu(name: str, cure: str) -> None:
    if config.ENABLE_CUDASIM:
        raise ValueError(
            f"{name} is on a GPU, and this process uses the simulator. Give {cure}, or run "
            "`gpu-course doctor` to see why."
        )


@functools.lru_cache(maxsize=256)
def _stream(handle: int) -> Argument:
    """One object for each handle, since Numba stores a launch's settings under that object."""
    return cuda.external_stream(handle) if handle else 0
