"""Histograms of 256 levels and lookup tables, for the equalising and tone curve steps.

Images are passed as `levels` from 0 to 255. Float ones are interpolated between a table's entries, and so
keep their precision.
"""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from vizaug.core.transfer import cached_constant
from vizaug.ops.filters import reflect_pad_axis

LEVELS = 256


def apply_lut(tables: Tensor, index: Tensor) -> Tensor:
    """Looks up (B, C, *size) indices in (B, C, N) tables, one for each channel."""
    return tables.gather(2, index.flatten(2)).view(index.shape)


def equalise_histogram(levels: Tensor) -> Tensor:
    """Flattens each channel's histogram, by the whole-number rule of Pillow and torchvision."""
    nearest = _round_levels(levels)
    counts = _histograms(nearest, LEVELS)
    total = counts.cumsum(2)
    # The brightest level that occurs is left out, so that it becomes white.
    step = (math.prod(levels.shape[2:]) - counts.gather(2, total.argmax(2, keepdim=True))) // (LEVELS - 1)
    tables = ((total - counts + step // 2) // step.clamp(min=1)).clamp(max=LEVELS - 1)
    tables = torch.where(step == 0, torch.arange(LEVELS, device=levels.device), tables)
    if not levels.is_floating_point():
        return apply_lut(tables.byte(), nearest)
    below, fraction = _split_levels(levels)
    return _look_up(tables.to(levels.dtype), below, fraction)


def clahe(levels: Tensor, grid: Sequence[int], clip_limits: Tensor) -> Tensor:
    """CLAHE as in OpenCV, with `grid` tiles along each spatial axis and (B,) limits."""
    size, device = levels.shape[2:], levels.device
    tile = [-(-side // count) for side, count in zip(size, grid, strict=True)]
    strides = [LEVELS * math.prod(grid[axis + 1 :]) for axis in range(len(grid))]

    def along(axis: int, values: object, dtype: torch.dtype = torch.int64) -> Tensor:
        return cached_constant(values, device, dtype).view(-1, *(1,) * (len(size) - 1 - axis))

    places = nearest = _round_levels(levels)
    for axis, (side, count, length) in enumerate(zip(size, grid, tile, strict=True)):
        places = reflect_pad_axis(places, 2 + axis, 0, count * length - side)
        places = places + along(axis, np.arange(count * length) // length * strides[axis])
    counts = _histograms(places, LEVELS * math.prod(grid)).unflatten(2, (-1, LEVELS))
    dtype = levels.dtype if levels.is_floating_point() else torch.float32
    total = _clip_histograms(counts, clip_limits, math.prod(tile)).cumsum(3)
    tables = (total.to(dtype) * ((LEVELS - 1) / math.prod(tile))).flatten(2)
    below, fraction = _split_levels(levels) if levels.is_floating_point() else (nearest, None)

    def blend_tiles(index: Tensor, axis: int) -> Tensor:
        """Reads the tables of the nearest tiles along this axis and the later ones."""
        if axis == len(size):
            return _look_up(tables, index, fraction)
        if grid[axis] == 1:
            return blend_tiles(index, axis + 1)
        position = (np.arange(size[axis]) / tile[axis] - 0.5).clip(0, grid[axis] - 1)
        first, second = (
            blend_tiles(index + along(axis, tiles * strides[axis]), axis + 1)
            for tiles in (np.floor(position), np.ceil(position))
        )
        return torch.lerp(first, second, along(axis, position % 1, dtype))

    return blend_tiles(below, 0)


def _clip_histograms(counts: Tensor, clip_limits: Tensor, area: int) -> Tensor:
    """Clips (B, C, tiles, LEVELS) counts at the limit, and spreads the excess over all levels."""
    kept = counts.minimum((clip_limits * (area / LEVELS)).clamp(1, area).long().view(-1, 1, 1, 1))
    excess = area - kept.sum(3, keepdim=True)
    # As in OpenCV, the remainder goes to evenly spaced levels, starting at black.
    rest = torch.arange(LEVELS, device=counts.device)[:, None]
    level, gap = rest.T, LEVELS // rest.clamp(min=1)
    extra = (level % gap == 0) & (level < gap * rest)
    return kept + excess // LEVELS + extra[excess[..., 0] % LEVELS]


def _round_levels(levels: Tensor) -> Tensor:
    return (levels.detach().nan_to_num().round_() if levels.is_floating_point() else levels).long()


def _split_levels(levels: Tensor) -> tuple[Tensor, Tensor]:
    below = levels.detach().nan_to_num().floor_().clamp_(max=LEVELS - 2)
    return below.long(), levels - below


def _look_up(tables: Tensor, index: Tensor, fraction: Tensor | None) -> Tensor:
    entries = apply_lut(tables, index)
    return entries if fraction is None else torch.lerp(entries, apply_lut(tables[..., 1:], index), fraction)


def _histograms(index: Tensor, bins: int) -> Tensor:
    """(B, C, bins) counts. `bincount` would block on a GPU, to learn the largest index."""
    index = index.flatten(2)
    return index.new_zeros(*index.shape[:2], bins).scatter_add_(2, index, index.new_ones(()).expand_as(index))
