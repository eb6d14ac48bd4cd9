"""Shrinking and enlarging again, to a size of each sample's own."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from vizaug.core.tensors import working_dtype
from vizaug.core.transfer import LazyTensor, TransferBuffer
from vizaug.ops.resizing.filtering import filter_axis, gather_axis

_CUBIC = -0.75  # the slope that torch and OpenCV give Keys' kernel at 1


def downscale(images: Tensor, sizes: Sequence[Sequence[int]], interpolation: str) -> Tensor:
    """Picks the nearest pixels for each sample's small size, and interpolates back to the full one."""
    if not images.is_cpu or len(sizes) == 1:
        return batched_downscale(images, sizes, interpolation)
    # One sample has the CPU's faster filter, and a batch must round as its singles do.
    samples = zip(images.split(1), sizes, strict=True)
    return torch.cat([batched_downscale(image, [size], interpolation) for image, size in samples])


def batched_downscale(images: Tensor, sizes: Sequence[Sequence[int]], interpolation: str) -> Tensor:
    """The same in a fixed number of kernels."""
    full = images.shape[2:]
    axes = [
        (2 + axis, full[axis], np.array(small)[:, None])
        for axis, small in enumerate(zip(*sizes, strict=True))
    ]
    transfer = TransferBuffer(images.device)
    passes: list[tuple[int, LazyTensor, LazyTensor | None]] = []
    for dim, side, small in axes:  # the smaller samples end in rows that are never read
        nearest = np.minimum((2 * np.arange(small.max()) + 1) * side // (2 * small), side - 1)
        passes.append((dim, transfer.add(nearest, torch.int64), None))
    for dim, side, small in reversed(axes):
        position = (np.arange(side) + 0.5) * small / side
        if interpolation == "nearest":
            passes.append((dim, transfer.add(position, torch.int64), None))
            continue
        offsets = (0, 1) if interpolation == "bilinear" else (-1, 0, 1, 2)
        taps = np.floor(position - 0.5) + np.reshape(offsets, (-1, 1, 1))
        distance = np.abs(taps + 0.5 - position)
        shares = transfer.add(
            1 - distance if interpolation == "bilinear" else _cubic(distance), working_dtype(images.dtype)
        )
        passes.append((dim, transfer.add(taps.clip(0, small - 1), torch.int64), shares))
    for dim, indices, weights in passes:
        images = (
            gather_axis(images, dim, indices())
            if weights is None
            else filter_axis(images, dim, indices(), weights())
        )
    return images


def _cubic(distance: NDArray[np.float64]) -> NDArray[np.float64]:
    near = ((_CUBIC + 2) * distance - _CUBIC - 3) * distance**2 + 1
    return np.where(distance <= 1, near, _CUBIC * (distance - 1) * (distance - 2) ** 2)
