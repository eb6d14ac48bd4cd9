"""Gets small tables (matrices, indices, weights) from the CPU to a GPU in as few copies as possible.

Each copy has a fixed cost that exceeds the work of many kernels. So functions named `prepare_*`, here and
in `backends` and `pipeline`, all work in two phases:

    transfer = TransferBuffer(device)
    resample = prepare_something(plans, transfer)  # computes tables on the CPU, and adds them to `transfer`
    select = prepare_another(rows, transfer)
    result = resample(select(images))  # the first use of a table uploads all of them, in one copy

Tables that do not depend on random values use `cached_constant` instead, and stay on the device.
"""

import itertools
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from vizaug.core.tensors import upload

# Returns a table as a tensor on its device, uploading it first if need be.
LazyTensor = Callable[[], Tensor]

_NUMPY = {torch.float32: np.float32, torch.float64: np.float64, torch.int64: np.int64}
_ALIGNMENT = 16  # bytes: the widest load of a vectorised kernel


class TransferBuffer:
    """Collects CPU arrays, and uploads them in one copy when the first of them is needed.

    An array that is added after that goes with the next copy. A buffer is for one call, and not thread-safe.
    """

    __slots__ = ("_queued", "_uploaded", "device")

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self._queued: list[tuple[NDArray[Any], torch.dtype]] = []
        self._uploaded: list[Tensor] = []

    def add(self, values: object, dtype: torch.dtype) -> LazyTensor:
        """Queues `values` as float32, float64 or int64. Do not modify them, or the tensor, afterwards."""
        array = np.asarray(values, dtype=_NUMPY[dtype])
        if not packs_transfers(self.device):
            return lambda: torch.from_numpy(array)
        position = len(self._uploaded) + len(self._queued)
        self._queued.append((array, dtype))

        def table() -> Tensor:
            if position >= len(self._uploaded):
                self._upload()
            return self._uploaded[position]

        return table

    def _upload(self) -> None:
        queued, self._queued = self._queued, []
        lengths = (-(-array.nbytes // _ALIGNMENT) * _ALIGNMENT for array, _ in queued)
        *starts, total = itertools.accumulate(lengths, initial=0)
        # torch does not reuse this pinned memory until the copy has finished.
        is_cuda = self.device.type == "cuda"
        packed = torch.empty(max(total, _ALIGNMENT), dtype=torch.uint8, device="cpu", pin_memory=is_cuda)
        memory, layouts = packed.numpy(), []
        for (array, _), start in zip(queued, starts, strict=True):
            slot: NDArray[Any] = np.ndarray(array.shape, array.dtype, memory, start)
            slot[...] = array
            strides = [stride // slot.itemsize for stride in slot.strides]
            layouts.append((slot.shape, strides, start // slot.itemsize))
        on_device = packed.to(self.device, non_blocking=is_cuda)
        typed = {dtype: on_device.view(dtype) for dtype in {dtype for _, dtype in queued}}
        for (_, dtype), layout in zip(queued, layouts, strict=True):
            self._uploaded.append(typed[dtype].as_strided(*layout))


class TransferBuffers(dict[torch.device, TransferBuffer]):
    """A `TransferBuffer` for each device, made on first use."""

    def __missing__(self, device: torch.device) -> TransferBuffer:
        return self.setdefault(device, TransferBuffer(device))


def packs_transfers(device: torch.device) -> bool:
    """False for the CPU, which needs no copy."""
    return device.type != "cpu"


def cached_constant(values: object, device: torch.device, dtype: torch.dtype = torch.float32) -> Tensor:
    """A small table as a tensor that is cached on the device. Never modify it."""
    if not packs_transfers(device):
        return upload(values, device, dtype)
    host = upload(values, torch.device("cpu"), dtype)
    return _device_constant(tuple(host.flatten().tolist()), host.shape, device, dtype)


@lru_cache(maxsize=256)
@torch.inference_mode(False)  # so that a later call may save it for backward
def _device_constant(
    values: tuple[float, ...], shape: torch.Size, device: torch.device, dtype: torch.dtype
) -> Tensor:
    # A blocking copy, since any CUDA stream may read it next.
    return torch.tensor(values, dtype=dtype, device="cpu").view(shape).to(device)
