"""Replaces regions of images and masks, such as the rectangular holes of the erasing and dropout steps."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from vizaug.core.tensors import upload, view_as_dtype, view_as_signed


class Hole(NamedTuple):
    """A box in array order. With a `period` it repeats in both directions along every axis."""

    start: tuple[int, ...]
    size: tuple[int, ...]
    period: tuple[int, ...] | None = None


def fill_holes(images: Tensor, holes: Sequence[Sequence[Hole]], fill: Tensor) -> Tensor:
    """A copy with `fill` in each sample's holes. `fill` has the images' dtype, and broadcasts to them."""
    return select(_hole_mask(holes, images.shape[2:], images.device), fill, images)


def select(region: Tensor, inside: Tensor, outside: Tensor) -> Tensor:
    """`torch.where` for any dtype. The result has the shape of `outside`."""
    if outside.dtype == torch.uint8:  # arithmetic on bytes is several times faster than `where`
        return (inside - outside).mul_(region.view(torch.uint8)).add_(outside)
    return view_as_dtype(torch.where(region, view_as_signed(inside), view_as_signed(outside)), outside.dtype)


def in_holes(points: Tensor, holes: Sequence[Hole]) -> Tensor:
    """Whether each of the (..., rank) points, as (x, y) or (x, y, z), lies in a hole."""
    rank = points.shape[-1]
    start, size, period = upload(hole_table([holes], rank)[0], points.device, torch.int64).unbind(-2)
    pixels = points.flip(-1).floor().long()[..., None, :]
    return ((pixels - start) % period < size).all(-1).any(-1)


def _hole_mask(holes: Sequence[Sequence[Hole]], size: Sequence[int], device: torch.device) -> Tensor:
    """(B, 1, *size) bools."""
    table = upload(hole_table(holes, len(size)), device, torch.int64)
    start, length, period = table[..., None].permute(2, 3, 0, 1, 4)
    *leading, last = (
        ((torch.arange(side, device=device) - start[axis]) % period[axis] < length[axis]).float()
        for axis, side in enumerate(size)
    )
    rows = leading[0] if len(leading) == 1 else (leading[0][..., None] * leading[1][:, :, None]).flatten(2)
    # The product counts the holes over each pixel, and no rounding makes a count 0.
    return torch.bmm(rows.mT, last).bool().view(len(holes), 1, *size)


def hole_table(holes: Sequence[Sequence[Hole]], rank: int) -> NDArray[np.int64]:
    """(B, most holes, 3, rank) starts, sizes and periods. Holes with fewer axes get a first one of size 1."""
    table = np.zeros((len(holes), max(1, *map(len, holes)), 3, rank), np.int64)
    table[:, :, 1, :-1] = 1  # the last size stays 0, so spare rows are empty holes
    table[:, :, 2] = 2**40  # a period so long that a single hole never repeats
    for row, sample_holes in enumerate(holes):
        for place, (start, size, period) in enumerate(sample_holes):
            numbers = (start, size, period) if period else (start, size)
            table[row, place, : len(numbers), -len(start) :] = numbers
    return table
