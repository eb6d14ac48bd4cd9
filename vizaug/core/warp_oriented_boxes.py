"""Takes the oriented boxes of a whole batch through their samples' moves.

Each corner is mapped as a point and never clipped, since a cut rectangle would lose its angle or a corner.
The upright box encloses the corners as far as the image reaches. A box that is cut off shrinks to a point.
"""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from vizaug.core.move import Move
from vizaug.core.move_arrays import stack_moves
from vizaug.core.point_maps import (
    add_table,
    has_perspective,
    precise_dtype,
    prepare_field_inversion,
    prepare_projection,
    store_points,
)
from vizaug.core.transfer import TransferBuffer
from vizaug.core.warp_boxes import prepare_box_warp
from vizaug.core.warp_points import EDGE_SLACK

# A perspective sends its horizon to infinity. A corner is too near that if it is enlarged this much more
# than the image's centre.
_MAX_ENLARGEMENT = 20


def prepare_oriented_box_warp(
    chains: Sequence[Sequence[Move]], transfer: TransferBuffer
) -> Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]:
    """Returns a function that maps (B, N, 4, 2) corners and their (B, N, 4) upright boxes by B chains."""
    warp_boxes, follow = prepare_box_warp(chains, transfer), _prepare_corner_path(chains, transfer)

    def warp_oriented_boxes(corners: Tensor, boxes: Tensor) -> tuple[Tensor, Tensor]:
        precise = precise_dtype(corners.device)
        points, before, after = (
            table.to(corners.device).reshape(*boxes.shape[:2], -1, 2).swapaxes(1, 3).to(precise)
            for table in (corners, boxes, warp_boxes(boxes))
        )
        path, extents = follow(points)
        mapped = path[-1]
        low, high = mapped.amin(2, keepdim=True), mapped.amax(2, keepdim=True)
        # The warped upright box knows what the output shows, and what earlier steps cut or covered.
        cut_low = low.maximum(after[:, :, :1]).minimum(after[:, :, 1:])
        cut_high = high.minimum(after[:, :, 1:]).maximum(cut_low)

        # The corners are compared with every canvas, and with the upright box before and after.
        polygons = torch.cat([path, points[None], mapped[None]])
        extents = extents.expand(-1, -1, -1, -1, points.shape[-1])
        lows = torch.cat([torch.zeros_like(extents), before[None, :, :, :1], cut_low[None]])
        highs = torch.cat([extents, before[None, :, :, 1:], cut_high[None]])
        is_within = (polygons >= lows - EDGE_SLACK) & (polygons <= highs + EDGE_SLACK)
        is_whole = is_within[:-1].all(0).flatten(1, 2).all(1)[:, None, None]
        is_seen = (cut_high > cut_low).all(1, keepdim=True) & ~_an_edge_separates(polygons, lows, highs).any(
            0
        )

        enclosing = torch.cat([low, high], 2).clamp(min=0).minimum(extents[-1])
        ends = enclosing.where(is_whole, torch.cat([cut_low, cut_high.where(is_seen, cut_low)], 2))
        return store_points(mapped.where(is_whole | is_seen, cut_low), corners), store_points(ends, boxes)

    return warp_oriented_boxes


def _prepare_corner_path(
    chains: Sequence[Sequence[Move]], transfer: TransferBuffer
) -> Callable[[Tensor], tuple[Tensor, Tensor]]:
    """Returns a function that stacks (B, 2, 4, N) corners on each canvas, and the canvases' extents."""
    moves = stack_moves(chains, borders=False)
    extent_table = add_table(moves.extents[..., None, None].copy(), transfer)
    maps = []
    for at, inverses in enumerate(np.linalg.inv(moves.matrices)):
        maps.append([prepare_projection(inverses, transfer)])
        if has_perspective(inverses):
            maps[at].insert(0, _prepare_horizon_clamp(inverses, moves.extents[at], transfer))
        if (fields := moves.fields[at]) is not None:
            maps[at].append(prepare_field_inversion(fields, moves.extents[at + 1], transfer))

    def follow(points: Tensor) -> tuple[Tensor, Tensor]:
        path = [points]
        for maps_of_move in maps:
            for to_output in maps_of_move:
                points = to_output(points)
            path.append(points)
        return torch.stack(path), extent_table(points)

    return follow


def _prepare_horizon_clamp(
    matrices: np.ndarray, extents: np.ndarray, transfer: TransferBuffer
) -> Callable[[Tensor], Tensor]:
    """Returns a function that pulls corners near or beyond a perspective's horizon onto the canvas."""
    rows = matrices[:, -1]
    at_centre = (rows[:, :2] * extents / 2).sum(1, keepdims=True) + rows[:, 2:]
    table = add_table(np.concatenate([rows / at_centre, extents], axis=1)[..., None, None], transfer)

    def clamp(points: Tensor) -> Tensor:
        slopes, offset, extent = table(points).split([2, 1, 2], dim=1)
        divisor = (points * slopes).sum(1, keepdim=True) + offset
        return points.where(divisor > 1 / _MAX_ENLARGEMENT, points.clamp(min=0).minimum(extent))

    return clamp


def _an_edge_separates(polygons: Tensor, lows: Tensor, highs: Tensor) -> Tensor:
    """The separating axis test of (..., 2, 4, N) polygons and upright boxes, along the polygons' normals."""
    dx, dy = (polygons.roll(1, -2) - polygons).unbind(-3)
    normals = torch.stack([dy, -dx], dim=-3)
    centred = polygons - (lows + highs) / 2
    distances = (normals.unsqueeze(-2) * centred.unsqueeze(-3)).sum(-4)  # (..., edge, corner, N)
    reach = (normals.abs() * (highs - lows) / 2).sum(-3)
    is_apart = (distances.amin(-2) > reach) | (distances.amax(-2) < -reach)
    return is_apart.any(-2)[..., None, None, :]
