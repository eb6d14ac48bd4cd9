"""Reads many windows of one size at once, for `patches`. The cost depends on the windows, not the image."""

from collections.abc import Sequence

import torch
from torch import Tensor

from vizaug.core.tensors import view_as_dtype, view_as_signed


def window_indices(
    starts: Tensor, size: Sequence[int], shape: Sequence[int], strides: Sequence[int]
) -> tuple[Tensor, Tensor]:
    """For (B, K, n) int64 `starts`: each pixel's (B, K, *size) flat index, and whether it is outside.

    A pixel outside `shape` gets the index of the nearest one inside.
    """
    rank = len(size)
    indices = starts.new_zeros(())
    outside = starts.new_zeros((), dtype=torch.bool)
    for axis, (length, side, stride) in enumerate(zip(size, shape, strides, strict=True)):
        wanted = starts[..., axis, None] + torch.arange(length, device=starts.device)
        wanted = wanted.unflatten(-1, [length if other == axis else 1 for other in range(rank)])
        nearest = wanted.clamp(0, side - 1)
        indices = indices + nearest * stride
        outside = outside | (nearest != wanted)
    return indices, outside


def gather_windows(images: Tensor, starts: Tensor, size: Sequence[int], fill: float) -> Tensor:
    """(B, K, C, *size) windows of (B, C, *shape) images, with `fill` where they overhang."""
    count, channels, *shape = images.shape
    strides = images.stride()
    indices, outside = window_indices(starts, size, shape, strides[2:])
    # Views each channel as the flat memory that it spans. `flatten` would copy a non-contiguous image.
    span = 1 + sum((side - 1) * stride for side, stride in zip(shape, strides[2:], strict=True))
    lines = view_as_signed(images).as_strided((count, channels, span), (*strides[:2], 1))
    pixels = lines.gather(2, indices.flatten(1)[:, None].expand(-1, channels, -1))
    windows = pixels.unflatten(2, indices.shape[1:]).transpose(1, 2).contiguous()
    value = view_as_signed(torch.tensor(fill, dtype=images.dtype)).item()
    return view_as_dtype(windows.masked_fill_(outside[:, :, None], value), images.dtype)
