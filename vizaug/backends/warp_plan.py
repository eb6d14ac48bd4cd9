"""Reduces chains of moves to the numbers that a resample needs, on the CPU and without any pixels.

A sample's row depends on that sample alone, so a batch gives the same pixels as single calls.
"""

import math
import operator
from collections.abc import Hashable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vizaug.core.borders import Border
from vizaug.core.move import EPSILON, POSITION_SLACK, Matrix, Move
from vizaug.core.move_arrays import chain_key, corner_indices, stack_moves
from vizaug.core.point_maps import has_perspective

# px: sends a position exactly between two pixels to the later one, despite float32 rounding.
TIE_BREAK = 1e-3
# Likewise for a position on the edge of a canvas, as a fraction of its side.
EDGE_TIE_BREAK = 2**-21
# The shrink factor from which to antialias. Below it, a prefilter would only add blur.
_PREFILTER_FROM = 1.2


class AxisPlan(NamedTuple):
    """How one axis is resampled: output position p reads source position `scale * p + offset`."""

    scale: float
    offset: float
    length: int  # of the output
    low: int  # the first source pixel that may be read
    high: int  # and the one after the last
    first: int  # the first output pixel that is not fill
    stop: int  # and the one after the last
    is_whole: bool  # output pixels are copies of source pixels, with no interpolation

    @classmethod
    def from_window(cls, low: int, high: int, length: int) -> "AxisPlan":
        """The source pixels from `low` up to `high`, stretched to `length`."""
        return cls((high - low) / length, low, length, low, high, 0, length, high - low == length)


class SeparableWarp(NamedTuple):
    """Axis-aligned warps, done one axis at a time: crops, pads, flips, resizes and quarter turns."""

    axes: Sequence[Sequence[AxisPlan]]  # for each sample, for each output axis
    order: tuple[int, ...]  # the source axis behind each output axis


class WarpSegment(NamedTuple):
    """A point in a warp, going from output to source, where a border rule or displacement field applies."""

    matrices: Matrix  # (B, rank + 1, rank + 1): onto this canvas, from the last segment that moved points
    extents: NDArray[np.float64]  # (B, rank): this canvas's size, x first
    action: Border | NDArray[np.float32]  # "constant" only marks fill. A field is (B, rank, *nodes).


class GridWarp(NamedTuple):
    """Any other warps, such as rotations. They need a source position for every output pixel."""

    size: tuple[int, ...]
    segments: Sequence[WarpSegment]
    matrices: Matrix  # onto the footprint, likewise
    # For each sample and axis: the (start, stop) of the source region that is read, and the length that
    # antialiasing first shrinks it to.
    footprints: Sequence[Sequence[Sequence[int]]]


WarpPlan = SeparableWarp | GridWarp
# The source axis that a coordinate reads, with scale and offset; the interval of that axis that no crop has
# removed; and the window of pixels that a filter may read.
_Read = tuple[int, float, float, float, float, int, int]


class AlignedMoves(NamedTuple):
    """One sample's moves, followed axis by axis for as long as they are axis-aligned."""

    moves: Sequence[Move]
    reads: list[_Read]  # for each coordinate after the moves that were followed
    is_separable: bool  # all moves were

    def batch_key(self) -> Hashable:
        """Samples with equal keys, and equal sizes before and after, can share a plan."""
        if not self.is_separable:
            return chain_key(self.moves)
        is_whole = all(_is_whole(scale, offset) for _, scale, offset, *_ in self.reads)
        return is_whole, *[axis for axis, *_ in self.reads]


def align_moves(moves: Sequence[Move]) -> AlignedMoves:
    """The first half of planning a chain of at least one move."""
    is_separable = True
    for move in moves:
        is_separable = is_separable and move.axes is not None and move.border == "constant"
    reads, whole_so_far = _whole_source(moves[0].source_size), True
    for move in moves:
        # Of a warp that is not separable, only the leading crops matter here.
        if (
            move.axes is None
            or move.border != "constant"
            or not (is_separable or _is_whole(*move.axes[0][1:]))
        ):
            break
        earlier, reads, size = reads, [], move.size
        for old, step, shift in move.axes:
            axis, scale, offset, low, high, first, stop = earlier[old]
            scale, offset = scale * step, scale * shift + offset
            far = offset + scale * size[-1 - len(reads)]
            start, end = (offset, far) if scale > 0 else (far, offset)
            low, high = start if start > low else low, end if end < high else high
            # Not even a filter's tail may read what the leading crops removed.
            if whole_so_far := whole_so_far and _is_whole(scale, offset):
                first, stop = round(low), round(high)
            reads.append((axis, scale, offset, low, high, first, stop))
    return AlignedMoves(moves, reads, is_separable)


@lru_cache(maxsize=256)
def _whole_source(size: tuple[int, ...]) -> list[_Read]:
    return [(axis, 1.0, 0.0, 0.0, float(side), 0, side) for axis, side in enumerate(size)][::-1]


def plan_warp(samples: Sequence[AlignedMoves]) -> WarpPlan:
    """The cheapest plan for samples with equal keys."""
    if not samples[0].is_separable:
        return _plan_grid(samples)
    order = tuple([read[0] for read in samples[0].reads][::-1])
    return SeparableWarp([_plan_axes(sample) for sample in samples], order)


def _plan_axes(sample: AlignedMoves) -> list[AxisPlan]:
    axes = []
    for read, length in zip(sample.reads[::-1], sample.moves[-1].size, strict=True):
        _, scale, offset, low, high, window_start, window_stop = read
        start, end = (low, high) if scale > 0 else (high, low)
        first = max(math.ceil((start - offset) / scale - 0.5 - EPSILON), 0)
        stop = min(math.ceil((end - offset) / scale - 0.5 - EPSILON), length)
        if first < stop:
            is_whole = _is_whole(scale, offset)
            axes.append(AxisPlan(scale, offset, length, window_start, window_stop, first, stop, is_whole))
        else:  # all fill: any pixel will do
            axes.append(AxisPlan(1.0, 0.0, length, 0, 1, 0, 0, True))
    return axes


@np.errstate(all="ignore")  # a perspective's horizon divides by 0
def _plan_grid(samples: Sequence[AlignedMoves]) -> GridWarp:
    """Follows the output's corners back through the moves, to find the segments and the footprint."""
    moves = stack_moves([sample.moves for sample in samples])
    size = samples[0].moves[-1].size
    bounds = _projective_bounds if has_perspective(moves.matrices) else _affine_bounds
    matrices = overall = identity = _identities(len(size), len(samples))
    segments = []
    # The corners of a convex region that holds every position that is not known to be fill.
    hull = _corner_centres(size)
    for index in reversed(range(len(moves.borders))):
        step, field, border = moves.matrices[index], moves.fields[index], moves.borders[index]
        if field is not None:
            segments.append(WarpSegment(matrices, moves.extents[index + 1], field))
            reach = np.abs(field).reshape(len(field), 1, -1).max(2, keepdims=True)
            matrices, hull = identity, _corners(bounds(hull) + reach * (-1, 1))
        matrices, overall, hull = step @ matrices, step @ overall, step @ hull
        if border == "constant" and not moves.may_pad[index]:
            continue
        ends, extents = bounds(hull), moves.extents[index]
        clipped = np.fmin(np.fmax(ends, 0), extents[..., None])
        stays = (abs(ends - clipped) <= POSITION_SLACK).all((1, 2), keepdims=True)
        staying = np.count_nonzero(stays)
        if border != "constant":
            segments.append(WarpSegment(matrices, extents, border))
            matrices, clipped = identity, clipped if border == "edge" else extents[..., None] * (0, 1)
        elif staying < len(samples):
            # A sample that stays on the canvas is mapped to its origin, so that rounding cannot cut it.
            onto = np.where(stays, identity[:, -1:] * identity, matrices) if staying else matrices
            segments.append(WarpSegment(onto, extents, border))
        hull = np.where(stays, hull, _corners(clipped)) if staying else _corners(clipped)

    footprints = list(map(_footprint, samples, bounds(hull).tolist(), overall.tolist()))
    to_footprint = identity.copy()
    to_footprint[:, :-1, -1] = [[-start for start, _, _ in axes[::-1]] for axes in footprints]
    return GridWarp(size, segments, to_footprint @ matrices, footprints)


def _footprint(
    sample: AlignedMoves, bounds: list[list[float]], matrix: list[list[float]]
) -> list[tuple[int, int, int]]:
    shrinks = _shrink_factors(matrix, sample.moves[-1].size)
    is_prefiltered = max(shrinks) >= _PREFILTER_FROM
    axes = []
    for read, (low, high), shrink in zip(sorted(sample.reads), bounds[::-1], shrinks[::-1], strict=True):
        *_, window_start, window_stop = read
        shrink = shrink if is_prefiltered and shrink > 1 else 1
        margin = 4 * shrink  # the radius of the prefilter plus that of the interpolation, at most
        low, high = max(window_start, low - margin), min(window_stop, high + margin)
        start, stop = (
            (math.floor(low), math.ceil(high)) if low < high else (0, 1)
        )  # all fill: any pixel will do
        axes.append((start, stop, round((stop - start) / shrink) or 1))
    return axes


def _shrink_factors(matrix: list[list[float]], size: tuple[int, ...]) -> list[float]:
    """Source pixels for each output pixel along every source coordinate, at the output's centre."""
    *rows, (*tilts, depth) = matrix
    if depth == 1 and not any(tilts):
        return [math.hypot(*row[:-1]) for row in rows]
    *centre, depth = (row[-1] + sum(map(operator.mul, row, size[::-1])) / 2 for row in matrix)
    depth = depth if abs(depth) > EPSILON else EPSILON
    return [
        math.dist(row[:-1], [position / depth * tilt for tilt in tilts]) / abs(depth)
        for row, position in zip(rows, centre, strict=True)
    ]


def _corners(bounds: Matrix) -> Matrix:
    """The (B, rank + 1, 2 ** rank) homogeneous corners of (B, rank, 2) boxes."""
    count, rank, _ = bounds.shape
    corners = np.empty((count, rank + 1, 2**rank))
    corners[:, :-1], corners[:, -1] = bounds.reshape(count, -1).take(corner_indices(rank)[:-1], 1), 1
    return corners


def _affine_bounds(hull: Matrix) -> Matrix:
    """The (B, rank, 2) least and largest coordinates of homogeneous points whose last one is 1."""
    return np.sort(hull[:, :-1])[..., :: hull.shape[-1] - 1]


def _projective_bounds(hull: Matrix) -> Matrix:
    # Where a perspective's horizon crosses the region, it has no bounds.
    is_bounded = (hull[:, -1:] * hull[:, -1:, :1] > 0).all(2, keepdims=True)
    return np.where(is_bounded, _affine_bounds(hull / hull[:, -1:]), (-np.inf, np.inf))


@lru_cache(maxsize=64)
def _corner_centres(size: tuple[int, ...]) -> Matrix:
    return _corners(np.array([[(0.5, side - 0.5) for side in size[::-1]]]))


@lru_cache(maxsize=64)
def _identities(rank: int, count: int) -> Matrix:
    return np.broadcast_to(np.eye(rank + 1), (count, rank + 1, rank + 1))


def _is_whole(scale: float, offset: float) -> bool:
    return -EPSILON < abs(scale) - 1 < EPSILON and (offset + POSITION_SLACK) % 1 < 2 * POSITION_SLACK
