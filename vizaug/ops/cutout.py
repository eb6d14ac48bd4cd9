"""The pixels of the erasing and dropout steps: fills rectangular holes in images and masks."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from vizaug.core.tensors import upload, view_as_dtype, view_as_signed
from vizaug.ops.filters import crop_view


class Hole(NamedTuple):
    """A box in array order. With a `period` it repeats in both directions along every axis."""

    start: tuple[int, ...]
    size: tuple[int, ...]
    period: tuple[int, ...] | None = None


def fill_holes(images: Tensor, holes: Sequence[Sequence[Hole]], fill: Tensor) -> Tensor:
    """A copy with `fill` in each sample's holes. `fill` has the images' dtype, and broadcasts to them."""
    if images.device.type != "cpu" or any(hole.period for sample_holes in holes for hole in sample_holes):
        return batched_fill_holes(images, holes, fill)
    result, source = view_as_signed(images).clone(), view_as_signed(fill).expand(images.shape)
    for row, sample_holes in enumerate(holes):
        for start, size, _ in sample_holes:
            crop_view(result[row], start, size).copy_(crop_view(source[row], start, size))
    return view_as_dtype(result, images.dtype)


def batched_fill_holes(images: Tensor, holes: Sequence[Sequence[Hole]], fill: Tensor) -> Tensor:
    """`fill_holes` in a fixed number of kernels."""
    signed, inside = view_as_signed(images), _hole_mask(holes, images.shape[2:], images.device)
    if signed.dtype == torch.uint8:  # arithmetic on bytes is many times faster than `where`
        inside = inside.to(torch.uint8)
        signed = signed.contiguous()
        return (fill - signed).mul_(inside).add_(signed)
    return view_as_dtype(torch.where(inside, view_as_signed(fill), signed), images.dtype)


def in_holes(points: Tensor, holes: Sequence[Hole]) -> Tensor:
    """Whether each of the (..., rank) points, as (x, y) or (x, y, z), lies in a hole."""
    rank = points.shape[-1]
    start, size, period = upload(_hole_table([holes], rank)[0], points.device, torch.int64).unbind(-2)
    pixels = points.flip(-1).floor().long()[..., None, :]
    return ((pixels - start) % period < size).all(-1).any(-1)


def _hole_mask(holes: Sequence[Sequence[Hole]], size: Sequence[int], device: torch.device) -> Tensor:
    """(B, 1, *size) bools."""
    table = upload(_hole_table(holes, len(size)), device, torch.int64)
    start, length, period = table[..., None].permute(2, 3, 0, 1, 4)
    *leading, last = (
        ((torch.arange(side, device=device) - start[axis]) % period[axis] < length[axis]).float()
        for axis, side in enumerate(size)
    )
    rows = leading[0] if len(leading) == 1 else (leading[0][..., None] * leading[1][:, :, None]).flatten(2)
    # The product counts the holes over each pixel, and no rounding makes a count 0.
    return torch.bmm(rows.mT, last).bool().view(len(holes), 1, *size)


def _hole_table(holes: Sequence[Sequence[Hole]], rank: int) -> NDArray[np.int64]:
    """(B, most holes, 3, rank) starts, sizes and periods. Spare rows are empty holes."""
    table = np.zeros((len(holes), max(1, *map(len, holes)), 3, rank), np.int64)
    table[:, :, 2] = 2**40  # a period so long that a single hole never repeats
    for row, sample_holes in enumerate(holes):
        for place, (start, size, period) in enumerate(sample_holes):
            table[row, place, : 3 if period else 2] = (start, size, period) if period else (start, size)
    return table
