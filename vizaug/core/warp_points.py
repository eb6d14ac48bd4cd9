"""Takes the points and keypoints of a whole batch through their samples' moves."""

from collections.abc import Callable, Hashable, Sequence

import numpy as np
import torch
from torch import Tensor

from vizaug.core.move import Move
from vizaug.core.move_arrays import chain_key, stack_moves
from vizaug.core.point_maps import (
    Points,
    add_table,
    functions_for,
    load_points,
    prepare_field_inversion,
    prepare_projection,
    store_points,
)
from vizaug.core.transfer import TransferBuffer

EDGE_SLACK = 1e-4  # px: a point on the very edge survives rounding


def object_batch_key(chain: Sequence[Move]) -> Hashable:
    """Chains of one rank and with equal keys can map their points and boxes in one batch."""
    return chain_key(chain, borders=False), all(move.axes is not None for move in chain)


def prepare_point_warp(
    chains: Sequence[Sequence[Move]], transfer: TransferBuffer
) -> Callable[[Tensor], tuple[Tensor, Tensor]]:
    """Returns a function that maps (B, P, rank) points, and tells which (B, P) were never cropped away."""
    follow = _prepare_path(chains, transfer)

    @np.errstate(all="ignore")
    def warp_points(points: Tensor) -> tuple[Tensor, Tensor]:
        count, length, rank = points.shape
        mapped, inside = follow(load_points(points, (count, length, 1, rank)))
        inside = inside[:, 0]
        return store_points(mapped, points), inside if isinstance(inside, Tensor) else torch.from_numpy(
            inside
        )

    return warp_points


def prepare_keypoint_warp(
    chains: Sequence[Sequence[Move]], transfer: TransferBuffer
) -> Callable[[Tensor], Tensor]:
    """Returns a function that maps (B, N, K, rank + 1) keypoints, and hides those that are cropped away."""
    follow = _prepare_path(chains, transfer)

    @np.errstate(all="ignore")
    def warp_keypoints(keypoints: Tensor) -> Tensor:
        count, objects, length, width = keypoints.shape
        values = load_points(keypoints, (count, objects, length, width))
        mapped, inside = follow(values[:, :-1])
        return store_points(
            functions_for(values).cat([mapped, values[:, -1:] * inside[:, None]], 1), keypoints
        )

    return warp_keypoints


def _prepare_path(
    chains: Sequence[Sequence[Move]], transfer: TransferBuffer
) -> Callable[[Points], tuple[Points, Points]]:
    """Returns a function that maps points, and tells which (B, K, N) stayed on every canvas."""
    moves = stack_moves(chains, borders=False)
    projections = [prepare_projection(inverse, transfer) for inverse in np.linalg.inv(moves.matrices)]
    inversions = {
        at: prepare_field_inversion(fields, moves.extents[at + 1], transfer)
        for at, fields in enumerate(moves.fields)
        if fields is not None
    }
    limit_table = add_table(moves.extents[..., None, None] + EDGE_SLACK, transfer)

    def follow(points: Points) -> tuple[Points, Points]:
        limits = limit_table(points)
        inside = (points >= -EDGE_SLACK) & (points <= limits[0])
        for at, project in enumerate(projections):
            points = inversions[at](project(points)) if at in inversions else project(points)
            inside &= (points >= -EDGE_SLACK) & (points <= limits[at + 1])
        return points, inside.all(1)

    return follow
