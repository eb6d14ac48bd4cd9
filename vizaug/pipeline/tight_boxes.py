"""Boxes that follow their objects' outlines. The box around a rotated or cropped box is too loose."""

import itertools
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from vizaug.core.sample import Outline
from vizaug.core.transfer import TransferBuffer, cached_constant
from vizaug.core.warp import Warp, prepare_point_warp
from vizaug.pipeline.grouping import group_by


def prepare_box_tightening(
    outlines: Sequence[Sequence[Outline]], warps: Sequence[Warp], count: int, transfer: TransferBuffer
) -> Callable[[Tensor, Tensor], Tensor]:
    """Gives a function of (B, count, 2 * rank) boxes before and after B warps of one kind.

    It shrinks the latter to the `outlines`, which are warped already. A box that was only shifted, scaled
    or mirrored stays as exact as it was given.
    """
    rank = len(warps[0].size)
    limits = np.tile(np.repeat([-np.inf, np.inf], rank), (len(warps) * count, 1))
    masks = {}
    for row, own in enumerate(outlines):
        for place, outline in enumerate(own, start=row * count):
            if isinstance(outline, Tensor):
                masks[place] = outline
            elif outline is not None:
                corners = np.concatenate([np.empty((0, 2)), *(polygon.numpy() for polygon in outline)])
                limits[place, :2] = corners.min(0, initial=np.inf)
                limits[place, rank : rank + 2] = corners.max(0, initial=-np.inf)
    polygon_limits = transfer.add(limits, torch.float32)
    groups = group_by(masks, lambda place: (masks[place].shape, masks[place].dtype, masks[place].device))
    indices = [transfer.add(places, torch.int64) for places in groups]
    carry_points = prepare_point_warp(warps, transfer)
    keeps_axes = all(move.axes is not None for move in warps[0]._moves)

    def tighten(before: Tensor, after: Tensor) -> Tensor:
        boxes = after.flatten(0, 1)
        tight = _within(boxes, polygon_limits().to(boxes.dtype))
        for places, index in zip(groups, indices, strict=True):
            stacked = torch.stack([masks[place] for place in places]).to(boxes.device)
            tight = tight.index_copy(0, index(), fit_boxes_to_masks(boxes[index()], stacked))
        tight = tight.view(after.shape)
        low, high = before[:, :, None].chunk(2, dim=-1)
        shares = cached_constant(list(itertools.product((0, 1), repeat=rank)), before.device, before.dtype)
        _, inside = carry_points(low.lerp(high, shares).flatten(1, 2))
        stays = inside.view(*after.shape[:2], -1).all(-1, keepdim=True)
        if not keeps_axes:  # an object too small to keep a pixel of its mask is still there
            stays &= (tight[..., rank:] <= tight[..., :rank]).any(-1, keepdim=True)
        return torch.where(stays, after, tight)

    return tighten


def fit_boxes_to_masks(boxes: Tensor, masks: Tensor) -> Tensor:
    """(N, 2 * rank) boxes around what of their (N, *size) masks lies in them. An empty one has no area."""
    rank = masks.ndim - 1
    edges = [torch.arange(side, device=masks.device) for side in masks.shape[:0:-1]]
    # Only within the box, since a reflecting border shows an object more than once.
    filled = masks.bool()
    for coordinate, edge in enumerate(edges):
        in_box = (edge + 1 > boxes[:, coordinate, None]) & (edge < boxes[:, rank + coordinate, None])
        filled = filled & in_box.view(-1, *(1,) * (rank - 1 - coordinate), len(edge), *(1,) * coordinate)
    lows, highs = [], []
    for coordinate, edge in enumerate(edges):
        others = [axis for axis in range(1, rank + 1) if axis != rank - coordinate]
        unused = filled.view(torch.uint8).amax(others) == 0
        lows.append(edge.masked_fill(unused, len(edge)).amin(1))
        highs.append((edge + 1).masked_fill(unused, 0).amax(1))
    return _within(boxes, torch.stack(lows + highs, dim=1).to(boxes.dtype))


def _within(boxes: Tensor, limits: Tensor) -> Tensor:
    """The intersections, which have no area where there is none."""
    (low, high), (least, most) = boxes.chunk(2, dim=1), limits.chunk(2, dim=1)
    low = low.maximum(least).minimum(high)
    return torch.cat([low, high.minimum(most).maximum(low)], dim=1)
