"""After a warp, shrinks boxes to their objects' outlines: the box around a rotated box is too loose."""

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
    """Returns a function of the (B, count, 2 * rank) boxes before and after B warps with equal keys.

    It shrinks the latter to `outlines`, which are already warped. A box that was only shifted, scaled or
    mirrored is left as it is.
    """
    rank = len(warps[0].size)
    limits = np.tile(np.repeat([-np.inf, np.inf], rank), (len(warps) * count, 1))
    masks = {}
    for row, sample_outlines in enumerate(outlines):
        for slot, outline in enumerate(sample_outlines, start=row * count):
            if isinstance(outline, Tensor):
                masks[slot] = outline
            elif outline is not None:
                corners = np.concatenate([np.empty((0, 2)), *(polygon.numpy() for polygon in outline)])
                limits[slot, :2] = corners.min(0, initial=np.inf)
                limits[slot, rank : rank + 2] = corners.max(0, initial=-np.inf)
    polygon_limits = transfer.add(limits, torch.float32)
    groups = group_by(masks, lambda slot: (masks[slot].shape, masks[slot].dtype, masks[slot].device))
    indices = [transfer.add(slots, torch.int64) for slots in groups]
    warp_points = prepare_point_warp(warps, transfer)
    keeps_axes = all(move.axes is not None for move in warps[0]._moves)

    def tighten(before: Tensor, after: Tensor) -> Tensor:
        boxes = after.flatten(0, 1)
        tight = _intersect(boxes, polygon_limits().to(boxes.dtype))
        for slots, index in zip(groups, indices, strict=True):
            stacked = torch.stack([masks[slot] for slot in slots]).to(boxes.device)
            tight = tight.index_copy(0, index(), fit_boxes_to_masks(boxes[index()], stacked))
        tight = tight.view(after.shape)
        low, high = before[:, :, None].chunk(2, dim=-1)
        corner_weights = cached_constant(
            list(itertools.product((0, 1), repeat=rank)), before.device, before.dtype
        )
        _, inside = warp_points(low.lerp(high, corner_weights).flatten(1, 2))
        keep = inside.view(*after.shape[:2], -1).all(-1, keepdim=True)
        if not keeps_axes:  # keep the box of an object too small to retain a pixel of its mask
            keep &= (tight[..., rank:] <= tight[..., :rank]).any(-1, keepdim=True)
        return torch.where(keep, after, tight)

    return tighten


def fit_boxes_to_masks(boxes: Tensor, masks: Tensor) -> Tensor:
    """Shrinks (N, 2 * rank) boxes to their (N, *size) masks. An empty mask gives a box of no area."""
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
    return _intersect(boxes, torch.stack(lows + highs, dim=1).to(boxes.dtype))


def _intersect(boxes: Tensor, limits: Tensor) -> Tensor:
    """The intersection of each pair of boxes. It has no area if they are disjoint."""
    (low, high), (least, most) = boxes.chunk(2, dim=1), limits.chunk(2, dim=1)
    low = low.maximum(least).minimum(high)
    return torch.cat([low, high.minimum(most).maximum(low)], dim=1)
