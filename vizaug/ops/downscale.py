"""The pixels of `Downscale`: shrinks each sample to a different size, and enlarges it again."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from vizaug.core.tensors import working_dtype
from vizaug.core.transfer import LazyTensor, TransferBuffer
from vizaug.ops.resizing.filtering import filter_axis, gather_axis
from vizaug.ops.resizing.kernels import TORCH_CUBIC_A, kernel_taps


def downscale(images: Tensor, sizes: Sequence[Sequence[int]], interpolation: str) -> Tensor:
    """Shrinks sample i to `sizes[i]` with nearest neighbours, and enlarges it with `interpolation`."""
    small_sides = np.array(sizes).T[..., None]
    axes = list(zip(range(2, images.ndim), images.shape[2:], small_sides, strict=True))
    transfer, dtype = TransferBuffer(images.device), working_dtype(images.dtype)
    passes: list[tuple[int, LazyTensor, LazyTensor | None]] = []
    for dim, side, small in axes:  # smaller samples are padded with rows that are never read
        nearest = np.minimum((2 * np.arange(small.max()) + 1) * side // (2 * small), side - 1)
        passes.append((dim, transfer.add(nearest, torch.int64), None))
    for dim, side, small in reversed(axes):
        positions = (np.arange(side) + 0.5) * small / side
        if interpolation == "nearest":
            passes.append((dim, transfer.add(positions, torch.int64), None))
            continue
        pixels, taps = kernel_taps(positions - 0.5, None if interpolation == "bilinear" else TORCH_CUBIC_A)
        pixels = np.where(taps == 0, np.floor(positions), pixels)  # so that no unweighted tap spreads a NaN
        passes.append((dim, transfer.add(pixels.clip(0, small - 1), torch.int64), transfer.add(taps, dtype)))
    for dim, indices, weights in passes:
        if weights is None:
            images = gather_axis(images, dim, indices())
        else:
            images = filter_axis(images, dim, indices(), weights())
    return images
