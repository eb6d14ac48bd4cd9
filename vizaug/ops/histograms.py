"""Histograms of 256 levels, and the tone tables made from them.

Images come as `levels` from 0 to 255: integers, or floats, which are read between a table's entries and
so keep their depth.
"""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from vizaug.core.transfer import cached_constant
from vizaug.ops.filters import reflect_pad_axis

LEVELS = 256
_WORTH_PAIRING = 2**16  # values: as many as the table of pairs has


def apply_lut(tables: Tensor, index: Tensor) -> Tensor:
    """Each channel's own (B, C, N) table at (B, C, *size) places."""
    return tables.gather(2, index.flatten(2)).view(index.shape)


def apply_lut_uint8(tables: Tensor, images: Tensor) -> Tensor:
    """uint8 images through each sample's own (B, LEVELS) uint8 table."""
    if not images.is_cpu or len(images) > 1 or images.numel() % 2 or images.numel() < _WORTH_PAIRING:
        return apply_lut(tables[:, None].expand(-1, images.shape[1], -1), images.long())
    # The CPU looks values up one by one, so it takes two bytes at a time, in the order that they lie in.
    is_interleaved = images.stride(1) == 1
    ordered = images.movedim(1, -1) if is_interleaved else images
    flat = ordered.contiguous().view(-1)
    pairs = (flat.clone() if flat.storage_offset() % 2 else flat).view(torch.uint16)
    wide = tables[0].short()
    both = ((wide[:, None] << 8) | wide).flatten()
    result = both.index_select(0, pairs.int()).view(torch.uint8).view(ordered.shape)
    return result.movedim(-1, 1) if is_interleaved else result


def equalise_histogram(levels: Tensor) -> Tensor:
    """Flattens each channel's histogram, by the whole-number rule of Pillow and torchvision."""
    nearest = _nearest(levels)
    counts = _counted(nearest, LEVELS)
    total = counts.cumsum(2)
    # The brightest level that occurs is left out, so that it becomes white.
    step = (math.prod(levels.shape[2:]) - counts.gather(2, total.argmax(2, keepdim=True))) // (LEVELS - 1)
    tables = ((total - counts + step // 2) // step.clamp(min=1)).clamp(max=LEVELS - 1)
    tables = torch.where(step == 0, torch.arange(LEVELS, device=levels.device), tables)
    if not levels.is_floating_point():
        return apply_lut(tables.byte(), nearest)
    below, share = _between(levels)
    return _read(tables.to(levels.dtype), below, share)


def clahe(levels: Tensor, grid: Sequence[int], clip_limits: Tensor) -> Tensor:
    """CLAHE as in OpenCV, with `grid` tiles along each spatial axis and (B,) limits."""
    size, device = levels.shape[2:], levels.device
    tile = [-(-side // count) for side, count in zip(size, grid, strict=True)]
    strides = [LEVELS * math.prod(grid[axis + 1 :]) for axis in range(len(grid))]

    def along(axis: int, values: object, dtype: torch.dtype = torch.int64) -> Tensor:
        return cached_constant(values, device, dtype).view(-1, *(1,) * (len(size) - 1 - axis))

    places = nearest = _nearest(levels)
    for axis, (side, count, length) in enumerate(zip(size, grid, tile, strict=True)):
        places = reflect_pad_axis(places, 2 + axis, 0, count * length - side)
        places = places + along(axis, np.arange(count * length) // length * strides[axis])
    counts = _counted(places, LEVELS * math.prod(grid)).unflatten(2, (-1, LEVELS))
    dtype = levels.dtype if levels.is_floating_point() else torch.float32
    total = _limited(counts, clip_limits, math.prod(tile)).cumsum(3)
    tables = (total.to(dtype) * ((LEVELS - 1) / math.prod(tile))).flatten(2)
    below, share = _between(levels) if levels.is_floating_point() else (nearest, None)

    def blended(index: Tensor, axis: int) -> Tensor:
        """Reads the tables of the nearest tiles along this axis and the later ones."""
        if axis == len(size):
            return _read(tables, index, share)
        if grid[axis] == 1:
            return blended(index, axis + 1)
        position = (np.arange(size[axis]) / tile[axis] - 0.5).clip(0, grid[axis] - 1)
        first, second = (
            blended(index + along(axis, tiles * strides[axis]), axis + 1)
            for tiles in (np.floor(position), np.ceil(position))
        )
        return torch.lerp(first, second, along(axis, position % 1, dtype))

    return blended(below, 0)


def _limited(counts: Tensor, clip_limits: Tensor, area: int) -> Tensor:
    """(B, C, tiles, LEVELS) counts cut at the limit, with what was cut spread over all levels."""
    kept = counts.minimum((clip_limits * (area / LEVELS)).clamp(1, area).long().view(-1, 1, 1, 1))
    excess = area - kept.sum(3, keepdim=True)
    # What does not divide evenly goes one at a time, at equal distances from black.
    rest = torch.arange(LEVELS, device=counts.device)[:, None]
    level, gap = rest.T, LEVELS // rest.clamp(min=1)
    extra = (level % gap == 0) & (level < gap * rest)
    return kept + excess // LEVELS + extra[excess[..., 0] % LEVELS]


def _nearest(levels: Tensor) -> Tensor:
    return (levels.detach().nan_to_num().round_() if levels.is_floating_point() else levels).long()


def _between(levels: Tensor) -> tuple[Tensor, Tensor]:
    below = levels.detach().nan_to_num().floor_().clamp_(max=LEVELS - 2)
    return below.long(), levels - below


def _read(tables: Tensor, index: Tensor, share: Tensor | None) -> Tensor:
    entries = apply_lut(tables, index)
    return entries if share is None else torch.lerp(entries, apply_lut(tables[..., 1:], index), share)


def _counted(index: Tensor, bins: int) -> Tensor:
    """(B, C, bins) counts. `bincount` would wait for the device, to learn the largest index."""
    index = index.flatten(2)
    return index.new_zeros(*index.shape[:2], bins).scatter_add_(2, index, index.new_ones(()).expand_as(index))
