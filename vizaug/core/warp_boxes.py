"""Takes the boxes of a whole batch through their samples' moves.

A box is enclosed once, after all moves, so repeated rotations do not inflate it. It is then clipped to the
part of the output that shows the source. One that is cropped away entirely has no area.
"""

from collections.abc import Callable, Sequence
from functools import cache, reduce

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from vizaug.core.move import Move
from vizaug.core.move_arrays import MoveArrays, corner_indices, identity_move, stack_moves
from vizaug.core.point_maps import (
    Matrices,
    PointMap,
    Points,
    add_table,
    displace,
    functions_for,
    has_perspective,
    load_points,
    prepare_field_inversion,
    prepare_projection,
    store_points,
)
from vizaug.core.transfer import TransferBuffer

# One box for each sample, (B, rank + 1, 2): the minimum and maximum of each homogeneous coordinate.
Bounds = NDArray[np.float64]

# A displacement field bends straight lines, so a box is sampled this finely first.
_POINTS_PER_AXIS = 17


def prepare_box_warp(
    chains: Sequence[Sequence[Move]], transfer: TransferBuffer
) -> Callable[[Tensor], Tensor]:
    """Returns a function that maps (B, N, 2 * rank) boxes by B chains with equal `object_batch_key`s."""
    moves, aligned = _stack_aligned_first(chains)
    rank, inverses = moves.extents.shape[-1], np.linalg.inv(moves.matrices)
    keeps_axes, has_field = aligned == len(inverses), any(field is not None for field in moves.fields)
    maps = _prepare_maps(moves, inverses, transfer)
    bounds = np.array(_plan_bounds(moves, inverses, aligned, has_field))
    limit_table = add_table(bounds[:, :, :rank, :, None, None].transpose(0, 3, 1, 2, 4, 5), transfer)
    lattice = (
        None if keeps_axes else add_table(_unit_lattice(rank, _POINTS_PER_AXIS if has_field else 2), transfer)
    )

    @np.errstate(all="ignore")
    def warp_boxes(boxes: Tensor) -> Tensor:
        ends = points = load_points(boxes, (len(chains), -1, 2, rank))
        xp, limits = functions_for(ends), limit_table(ends)
        if lattice is not None:
            ends = ends.clip(limits[1, 0], limits[1, 1])
            points = xp.lerp(ends[:, :, :1], ends[:, :, 1:], lattice(ends))
        for to_output in maps:
            points = to_output(points)
        result = _min_and_max(points).clip(limits[0, 0], limits[0, 1])
        if lattice is not None:
            # The box around a rotated box can overlap the output even though the object does not.
            read = ends.clip(limits[2, 0], limits[2, 1])
            is_seen = (read[:, :, :1] != read[:, :, 1:]).all(1)[:, None]
            result = xp.where(is_seen, result, result[:, :, :1])
        return store_points(result, boxes)

    return warp_boxes


@np.errstate(all="ignore")
def unclipped_boxes(boxes: Tensor, chain: Sequence[Move]) -> Tensor:
    """Where one sample's (N, 2 * rank) boxes would be if no move cropped them."""
    moves, rank, transfer = stack_moves([chain]), boxes.shape[1] // 2, TransferBuffer(boxes.device)
    maps = _prepare_maps(moves, np.linalg.inv(moves.matrices), transfer)
    lattice, ends = add_table(_unit_lattice(rank, 3), transfer), load_points(boxes, (1, -1, 2, rank))
    points = functions_for(ends).lerp(ends[:, :, :1], ends[:, :, 1:], lattice(ends))
    for to_output in maps:
        points = to_output(points)
    return store_points(_min_and_max(points), boxes)


def _stack_aligned_first(chains: Sequence[Sequence[Move]]) -> tuple[MoveArrays, int]:
    """Stacks the chains so that all start with equally many axis-aligned moves, and returns that number."""
    counts = [[*[move.axes is None for move in chain], True].index(True) for chain in chains]
    most = max(counts)
    padded = [
        chain if count == most else [identity_move(chain[0].source_size)] * (most - count) + list(chain)
        for chain, count in zip(chains, counts, strict=True)
    ]
    return stack_moves(padded, borders=False), most


def _prepare_maps(moves: MoveArrays, inverses: Matrices, transfer: TransferBuffer) -> list[PointMap]:
    """The maps from source to output, in order. Matrices with no field between them become one."""
    maps, product = [], None
    for at, fields in enumerate(moves.fields):
        product = inverses[at] if product is None else inverses[at] @ product
        if fields is not None:
            maps.append(prepare_projection(product, transfer))
            maps.append(prepare_field_inversion(fields, moves.extents[at + 1], transfer))
            product = None
    return maps if product is None else [*maps, prepare_projection(product, transfer)]


def _plan_bounds(moves: MoveArrays, inverses: Matrices, aligned: int, has_field: bool) -> list[Bounds]:
    """Starts with the bounds of what the output shows of the source.

    Unless all moves are axis-aligned, two bounds on the source follow: of what the first `aligned` moves
    keep, and of what the output reads. Under those moves a box stays a box, so it can be clipped exactly.
    """
    count, is_projective = len(inverses), has_perspective(moves.matrices)
    canvases = np.empty((count + 1, *inverses.shape[1:3], 2))
    canvases[..., :-1, 0], canvases[..., :-1, 1], canvases[..., -1, :] = 0.0, moves.extents, 1.0
    first = 0 if aligned == count else aligned
    visible = canvases[first]
    for at in range(first, count):
        visible = _map_bounds(visible, inverses[at], is_projective)
        if (fields := moves.fields[at]) is not None:
            visible[:, :-1] += np.abs(fields).reshape(len(fields), 1, -1).max(2, keepdims=True) * (-1, 1)
        visible = visible.clip(0.0, canvases[at + 1, :, :, 1:])
    if aligned == count:
        return [visible]
    kept = canvases[aligned]
    for at in reversed(range(aligned)):
        kept = _map_bounds(kept, moves.matrices[at], is_projective=False).clip(0.0, canvases[at, :, :, 1:])
    if has_field:
        return [visible, kept, _bounds_through_fields(visible, moves)]
    product = reduce(np.matmul, [moves.matrices[at] for at in range(count)])
    return [visible, kept, _map_bounds(visible, product, is_projective)]


def _map_bounds(bounds: Bounds, matrices: Matrices, is_projective: bool) -> Bounds:
    corners = matrices @ bounds.reshape(len(bounds), -1).take(corner_indices(bounds.shape[1] - 1), 1)
    if is_projective:
        corners = corners / corners[:, -1:]
    corners.sort()  # one call for both ends
    return corners[..., :: corners.shape[-1] - 1]


def _bounds_through_fields(bounds: Bounds, moves: MoveArrays) -> Bounds:
    """Maps `bounds` from the output to the source."""
    low, high, transfer = (
        bounds[:, :-1, :1, None],
        bounds[:, :-1, 1:, None],
        TransferBuffer(torch.device("cpu")),
    )
    points = low + (high - low) * _unit_lattice(low.shape[1], _POINTS_PER_AXIS)
    for at, fields in reversed(list(enumerate(moves.fields))):
        if fields is not None:
            points = displace(points, fields, moves.extents[at + 1], transfer)
        points = prepare_projection(moves.matrices[at], transfer)(points)
    return np.concatenate([_min_and_max(points)[..., 0], bounds[:, -1:]], axis=1)


def _min_and_max(points: Points) -> Points:
    xp = functions_for(points)
    return xp.cat([xp.amin(points, 2, keepdim=True), xp.amax(points, 2, keepdim=True)], 2)


@cache
def _unit_lattice(rank: int, count: int) -> NDArray[np.float64]:
    """(rank, count**rank, 1): `count` points along each axis of the unit box."""
    return np.indices((count,) * rank).reshape(rank, -1, 1) / (count - 1)
