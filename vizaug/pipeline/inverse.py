"""Resamples a prediction from a warp's output back onto its source, for `Run.invert`.

Each source pixel is followed forwards through the moves, and reads the prediction where it lands.
"""

import math
from collections.abc import Mapping, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from vizaug.core.borders import fill_outside
from vizaug.core.errors import InputError, format_size
from vizaug.core.move import POSITION_SLACK
from vizaug.core.point_maps import precise_dtype
from vizaug.core.tensors import can_hold, dtype_name, view_as_dtype, view_as_signed, working_dtype
from vizaug.core.warp import Warp

_POINTS_AT_ONCE = 2**20  # a whole volume's positions would take gigabytes


def invert_warp(
    warp: Warp, prediction: Tensor, fill: float, class_swaps: Sequence[Mapping[int, int]]
) -> tuple[Tensor, Tensor]:
    """The (..., *source size) prediction, and the source pixels that the output shows."""
    _check_size(tuple(prediction.shape), warp.size)
    if not (can_hold(prediction.dtype, fill) or (prediction.is_floating_point() and not math.isfinite(fill))):
        raise InputError(f"A {dtype_name(prediction.dtype)} prediction cannot hold the fill {fill:g}.")
    rank = len(warp.size)
    for partners in reversed(class_swaps):
        prediction = _swap_classes(prediction, rank, partners)
    planes = view_as_signed(prediction).reshape(-1, *prediction.shape[-rank:])
    is_aligned = all(move.axes is not None for move in warp._moves)
    restored, seen = _read_by_axis(warp, planes) if is_aligned else _read_by_point(warp, planes)
    restored = view_as_dtype(restored.to(planes.dtype), prediction.dtype)
    restored = fill_outside(restored[None], seen, [fill])
    return restored.reshape(*prediction.shape[:-rank], *warp.source_size), seen


def _swap_classes(prediction: Tensor, rank: int, partners: Mapping[int, int]) -> Tensor:
    """Swaps pairs of classes: the values of ids, or the channels of logits and of one-hot planes."""
    if not prediction.is_floating_point() and prediction.dtype != torch.bool:
        ids = prediction.long()
        swapped = ids
        for old, new in partners.items():
            swapped = swapped.masked_fill(ids == old, new)
        return swapped.to(prediction.dtype)
    channels = prediction.shape[-rank - 1] if prediction.ndim > rank else 1
    if channels <= max(partners):
        raise InputError(
            f"A flip swapped the classes {sorted(partners)}, but the prediction has no channel "
            f"{max(partners)}. If its channels are not the class ids, pass swap_classes=False."
        )
    order = torch.tensor([partners.get(channel, channel) for channel in range(channels)])
    return prediction.index_select(-rank - 1, order.to(prediction.device))


def _check_size(shape: tuple[int, ...], size: tuple[int, ...]) -> None:
    """Raises unless the last axes of `shape` are `size`, or could be that at another stride."""
    rank = len(size)
    sides = shape[-rank:]
    if len(shape) < rank or 0 in shape:
        fits = False
    elif sides == size or shape[-rank - 1 : -1] == size:  # the latter has its channels last
        fits = sides == size
    elif rank == 2:  # one stride for both axes, with each side rounded either way
        fits = abs(sides[0] * size[1] - sides[1] * size[0]) < sum(size)
    else:  # networks for thick slices have a stride for each axis
        fits = all(side <= full for side, full in zip(sides, size, strict=True))
    if not fits:
        raise InputError(
            f"The prediction is {format_size(shape)}, but the output's size is {format_size(size)}. Its last "
            "axes must be that size, or cover it at a coarser stride. Batch and channel axes come first."
        )


def _read_by_axis(warp: Warp, planes: Tensor) -> tuple[Tensor, Tensor]:
    """For flips, quarter turns, crops, pads and resizes. Whole pixels are copied, and so stay exact."""
    rank, device = len(warp.size), planes.device
    seen, order = torch.ones((), dtype=torch.bool, device=device), []
    for axis, side in enumerate(warp.source_size):
        coordinate, positions = rank - 1 - axis, torch.arange(side, dtype=torch.float64) + 0.5
        inside = torch.ones(side, dtype=torch.bool)
        for move in warp._moves:
            assert move.axes is not None
            coordinate = [old for old, _, _ in move.axes].index(coordinate)
            _, scale, offset = move.axes[coordinate]
            positions = (positions - offset) / scale
            inside &= (positions >= -POSITION_SLACK) & (
                positions <= move.size[-1 - coordinate] + POSITION_SLACK
            )
        dim = rank - coordinate
        planes = _read_axis(planes, dim, positions * (planes.shape[dim] / warp.size[dim - 1]))
        seen = seen[..., None] & inside.to(device)
        order.append(dim)
    return planes.permute(0, *order), seen


def _read_axis(planes: Tensor, dim: int, positions: Tensor) -> Tensor:
    def read(indices: Tensor) -> Tensor:
        return planes.index_select(dim, indices.long().clamp(0, planes.shape[dim] - 1).to(planes.device))

    indices = (positions - 0.5).clamp(0, planes.shape[dim] - 1)
    if not planes.is_floating_point() or (indices - indices.round()).abs().max() < POSITION_SLACK:
        return read(positions.floor())
    dtype = working_dtype(planes.dtype)
    weights = indices.frac().to(dtype).to(planes.device).view(-1, *(1,) * (planes.ndim - 1 - dim))
    blended = read(indices.floor()).to(dtype).lerp(read(indices.ceil()).to(dtype), weights)
    return _finite_or(blended, read(positions.floor()))


def _finite_or(blended: Tensor, nearest: Tensor) -> Tensor:
    """Infinite logits cannot be blended: they give NaN, or spread until a pixel has no class left."""
    return torch.where(blended.isfinite(), blended, nearest)


def _read_by_point(warp: Warp, planes: Tensor) -> tuple[Tensor, Tensor]:
    """For any warp: a few rows or slices of the source at a time."""
    device, precise = planes.device, precise_dtype(planes.device)
    first, *others = (torch.arange(side, device=device, dtype=precise) + 0.5 for side in warp.source_size)
    extent, cells = torch.tensor([warp.size[::-1], planes.shape[:0:-1]], dtype=precise).to(device)
    values = planes.to(working_dtype(planes.dtype)) if planes.is_floating_point() else planes
    parts, seen = [], []
    for rows in first.split(max(_POINTS_AT_ONCE // math.prod(warp.source_size[1:]), 1)):
        centres = torch.stack(torch.meshgrid(rows, *others, indexing="ij")[::-1], dim=-1)
        positions, inside = warp.to_output(centres)
        # Clamped to the outermost centres here, since Apple's GPUs lack the "border" padding in older torch.
        positions = (positions * (cells / extent)).nan_to_num().clamp(min=0.5).minimum(cells - 0.5)
        part = values[:, *positions.long().unbind(-1)[::-1]]
        if values.is_floating_point():
            grid = (positions * (2 / cells) - 1).to(values.dtype)
            part = _finite_or(F.grid_sample(values[None], grid[None], align_corners=False)[0], part)
        parts.append(part)
        seen.append(inside)
    return torch.cat(parts, dim=1), torch.cat(seen)
