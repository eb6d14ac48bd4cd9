"""Many windows of one size, read or addressed at once. The cost follows the windows, not the picture."""

from collections.abc import Sequence

import torch
from torch import Tensor

from vizaug.core.tensors import view_as_dtype, view_as_signed


def window_indices(
    starts: Tensor, size: Sequence[int], shape: Sequence[int], strides: Sequence[int]
) -> tuple[Tensor, Tensor]:
    """For (B, K, n) int64 `starts`: each pixel's (B, K, *size) address, and whether it lies outside `shape`.

    A pixel outside has the address of the nearest one inside.
    """
    rank = len(size)
    addresses = starts.new_zeros(())
    outside = starts.new_zeros((), dtype=torch.bool)
    for axis, (length, side, stride) in enumerate(zip(size, shape, strides, strict=True)):
        wanted = starts[..., axis, None] + torch.arange(length, device=starts.device)
        wanted = wanted.unflatten(-1, [length if other == axis else 1 for other in range(rank)])
        nearest = wanted.clamp(0, side - 1)
        addresses = addresses + nearest * stride
        outside = outside | (nearest != wanted)
    return addresses, outside


def gather_windows(images: Tensor, starts: Tensor, size: Sequence[int], fill: float) -> Tensor:
    """(B, K, C, *size) windows of (B, C, *shape) images, with `fill` where they overhang."""
    count, channels, *shape = images.shape
    strides = images.stride()
    addresses, outside = window_indices(starts, size, shape, strides[2:])
    # Each channel as the stretch of memory that it spans. Flattening would copy a picture that is a view.
    span = 1 + sum((side - 1) * stride for side, stride in zip(shape, strides[2:], strict=True))
    lines = view_as_signed(images).as_strided((count, channels, span), (*strides[:2], 1))
    pixels = lines.gather(2, addresses.flatten(1)[:, None].expand(-1, channels, -1))
    windows = pixels.unflatten(2, addresses.shape[1:]).transpose(1, 2).contiguous()
    value = view_as_signed(torch.tensor(fill, dtype=images.dtype)).item()
    return view_as_dtype(windows.masked_fill_(outside[:, :, None], value), images.dtype)
