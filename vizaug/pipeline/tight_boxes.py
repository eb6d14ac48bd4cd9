"""After a warp, shrinks boxes to their objects' outlines: the box around a rotated box is too loose."""

import itertools
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from vizaug.core.instance_mask import InstanceMask, MaskCrop
from vizaug.core.instances import StoredOutline
from vizaug.core.move import Move
from vizaug.core.tensors import upload, view_as_signed
from vizaug.core.transfer import TransferBuffer, cached_constant
from vizaug.core.warp_points import prepare_point_warp
from vizaug.ops.mask_crops import bucket_by_shape, read_crops, window_coordinates


def prepare_box_tightening(
    outlines: Sequence[Sequence[StoredOutline]],
    chains: Sequence[Sequence[Move]],
    count: int,
    transfer: TransferBuffer,
) -> Callable[[Tensor, Tensor], Tensor]:
    """Returns a function of the (B, count, 2 * rank) boxes before and after B chains with equal keys.

    It shrinks the latter to `outlines`, which are already warped. A box that was only shifted, scaled or
    mirrored is left as it is.
    """
    rank = len(chains[0][0].size)
    limits = np.tile(np.repeat([-np.inf, np.inf], rank), (len(chains) * count, 1))
    masks = {}
    for row, sample_outlines in enumerate(outlines):
        for slot, outline in enumerate(sample_outlines, start=row * count):
            if isinstance(outline, InstanceMask):
                masks[slot] = outline
            elif outline is not None:
                corners = np.concatenate([np.empty((0, 2)), *(polygon.numpy() for polygon in outline)])
                limits[slot, :2] = corners.min(0, initial=np.inf)
                limits[slot, rank : rank + 2] = corners.max(0, initial=-np.inf)
    polygon_limits = transfer.add(limits, torch.float32)
    mask_slots = transfer.add(list(masks), torch.int64)
    warp_points = prepare_point_warp(chains, transfer)
    keeps_axes = all(move.axes is not None for move in chains[0])

    def tighten(before: Tensor, after: Tensor) -> Tensor:
        boxes = after.flatten(0, 1)
        tight = _intersect(boxes, polygon_limits().to(boxes.dtype))
        if masks:
            fitted = fit_boxes_to_masks(boxes[mask_slots()], list(masks.values()))
            tight = tight.index_copy(0, mask_slots(), fitted)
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


def fit_boxes_to_masks(boxes: Tensor, masks: Sequence[InstanceMask]) -> Tensor:
    """Shrinks (N, 2 * rank) boxes to their N masks. An empty mask gives a box of no area."""
    crops = [crop for mask in masks for crop in mask.crops]
    rows = [row for row, mask in enumerate(masks) for _ in mask.crops]
    lows = upload([mask.size[::-1] for mask in masks], boxes.device)
    highs = torch.zeros_like(lows)
    for bucket in bucket_by_shape(crops, [pixels.shape for _, pixels in crops]):
        table = upload([(rows[at], *crops[at].start) for at in bucket], boxes.device, torch.int64)
        filled = _stack_padded([crops[at] for at in bucket]).to(boxes.device)
        low, high = _bounds_within(boxes[table[:, 0]], filled, table[:, 1:])
        index = table[:, :1].expand_as(low)
        lows, highs = lows.scatter_reduce(0, index, low, "amin"), highs.scatter_reduce(0, index, high, "amax")
    return _intersect(boxes, torch.cat([lows, highs], dim=1).to(boxes.dtype))


def _stack_padded(crops: Sequence[MaskCrop]) -> Tensor:
    """The crops as one bool tensor, padded at their ends."""
    shapes = {pixels.shape for _, pixels in crops}
    if len(shapes) == 1:
        return torch.stack([view_as_signed(pixels) for _, pixels in crops]).bool()
    starts = upload([start for start, _ in crops], crops[0].pixels.device, torch.int32)
    return read_crops(crops, window_coordinates(starts, np.max(list(shapes), axis=0).tolist())).bool()


def _bounds_within(boxes: Tensor, filled: Tensor, starts: Tensor) -> tuple[Tensor, Tensor]:
    """The (K, rank) minima and maxima of the pixels of K crops that lie in `boxes`. Infinite for none."""
    rank = filled.ndim - 1
    edges = window_coordinates(starts.float(), filled.shape[1:])[::-1]
    ends = boxes.T[..., *(None,) * rank].unbind()
    # Only within the box, since a reflecting border shows an object more than once.
    for coordinate, edge in enumerate(edges):
        filled = filled & ((edge + 1 > ends[coordinate]) & (edge < ends[rank + coordinate]))
    lows, highs = [], []
    for coordinate, edge in enumerate(edges):
        others = [axis for axis in range(1, rank + 1) if axis != rank - coordinate]
        unused = filled.view(torch.uint8).amax(others) == 0
        lows.append(edge.flatten(1).masked_fill(unused, torch.inf).amin(1))
        highs.append(edge.flatten(1).masked_fill(unused, -torch.inf).amax(1))
    return torch.stack(lows, dim=1), torch.stack(highs, dim=1) + 1


def _intersect(boxes: Tensor, limits: Tensor) -> Tensor:
    """The intersection of each pair of boxes. It has no area if they are disjoint."""
    (low, high), (least, most) = boxes.chunk(2, dim=1), limits.chunk(2, dim=1)
    low = low.maximum(least).minimum(high)
    return torch.cat([low, high.minimum(most).maximum(low)], dim=1)
