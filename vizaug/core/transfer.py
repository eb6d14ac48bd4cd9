"""Sparing a GPU small uploads: tables travel together, and constants stay there."""

import itertools
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from vizaug.core.tensors import upload

# Gives a table on its device.
LazyTensor = Callable[[], Tensor]

_NUMPY = {torch.float32: np.float32, torch.float64: np.float64, torch.int64: np.int64}
_ALIGNMENT = 16  # bytes: the widest load of a vectorised kernel


class TransferBuffer:
    """Host tables that go to one device in one copy, when the first of them is read.

    So work is done in two halves: one adds every table and returns a function, which reads them and launches.
    A table that is added later goes with the next copy. A parcel belongs to one call, and so to one thread.
    """

    __slots__ = ("_arrived", "_waiting", "device")

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self._waiting: list[tuple[NDArray[Any], torch.dtype]] = []
        self._arrived: list[Tensor] = []

    def add(self, values: object, dtype: torch.dtype) -> LazyTensor:
        """`dtype` is float32, float64 or int64. Neither `values` nor the table may be changed afterwards."""
        array = np.asarray(values, dtype=_NUMPY[dtype])
        if not packs_transfers(self.device):
            return lambda: torch.from_numpy(array)
        place = len(self._arrived) + len(self._waiting)
        self._waiting.append((array, dtype))

        def table() -> Tensor:
            if place >= len(self._arrived):
                self._send()
            return self._arrived[place]

        return table

    def _send(self) -> None:
        waiting, self._waiting = self._waiting, []
        lengths = (-(-array.nbytes // _ALIGNMENT) * _ALIGNMENT for array, _ in waiting)
        *starts, total = itertools.accumulate(lengths, initial=0)
        # torch lends this pinned memory to nobody else until the copy is done.
        is_cuda = self.device.type == "cuda"
        packed = torch.empty(max(total, _ALIGNMENT), dtype=torch.uint8, device="cpu", pin_memory=is_cuda)
        memory, layouts = packed.numpy(), []
        for (array, _), start in zip(waiting, starts, strict=True):
            slot: NDArray[Any] = np.ndarray(array.shape, array.dtype, memory, start)
            slot[...] = array
            strides = [stride // slot.itemsize for stride in slot.strides]
            layouts.append((slot.shape, strides, start // slot.itemsize))
        sent = packed.to(self.device, non_blocking=is_cuda)
        typed = {dtype: sent.view(dtype) for dtype in {dtype for _, dtype in waiting}}
        for (_, dtype), layout in zip(waiting, layouts, strict=True):
            self._arrived.append(typed[dtype].as_strided(*layout))


class TransferBuffers(dict[torch.device, TransferBuffer]):
    """A parcel for each device."""

    def __missing__(self, device: torch.device) -> TransferBuffer:
        return self.setdefault(device, TransferBuffer(device))


def packs_transfers(device: torch.device) -> bool:
    """The CPU reads each table where it lies."""
    return device.type != "cpu"


def cached_constant(values: object, device: torch.device, dtype: torch.dtype = torch.float32) -> Tensor:
    """`upload` for a small table that no draw changes. It stays on the device, so never modify it."""
    if not packs_transfers(device):
        return upload(values, device, dtype)
    host = upload(values, torch.device("cpu"), dtype)
    return _kept(tuple(host.flatten().tolist()), host.shape, device, dtype)


@lru_cache(maxsize=256)
@torch.inference_mode(False)  # so that a later call may save it for backward
def _kept(values: tuple[float, ...], shape: torch.Size, device: torch.device, dtype: torch.dtype) -> Tensor:
    # This copy is waited for, since any stream may read it next.
    return torch.tensor(values, dtype=dtype, device="cpu").view(shape).to(device)
