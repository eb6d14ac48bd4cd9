"""The first half of a resample: reduces one sample's moves to a plan, on the CPU and without any pixels.

A plan depends on that sample alone, so a batch gives the same pixels as single calls. `resample` runs it.
"""

import itertools
import math
import operator
from collections.abc import Hashable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vizaug.core.borders import Border
from vizaug.core.move import EPSILON, Matrix, Move, is_perspective

# The shrink factor from which to antialias. Below it, a prefilter would only add blur.
_PREFILTER_FROM = 1.2
_SLACK = 1e-6  # px: rounding noise in a position


class AxisPlan(NamedTuple):
    """How one axis is resampled: output position p reads source position `scale * p + offset`."""

    scale: float
    offset: float
    length: int  # of the output
    window: tuple[int, int]  # the (start, stop) of the source pixels that may be read
    visible: tuple[int, int]  # the (start, stop) of the output pixels that are not fill
    is_whole: bool  # output pixels are copies of source pixels, with no interpolation

    @classmethod
    def from_window(cls, window: tuple[int, int], length: int) -> "AxisPlan":
        """The whole of `window`, stretched to `length`."""
        first, stop = window
        return cls((stop - first) / length, first, length, window, (0, length), stop - first == length)

    def visible_part(self) -> "AxisPlan":
        """This plan, cropped to the output pixels that are not fill."""
        first, stop = self.visible
        return self._replace(
            offset=self.offset + self.scale * first, length=stop - first, visible=(0, stop - first)
        )


class SeparablePlan(NamedTuple):
    """An axis-aligned warp, done one axis at a time: crops, pads, flips, resizes and quarter turns."""

    axes: tuple[AxisPlan, ...]  # for the source's axes, in array order
    order: tuple[int, ...]  # the source axis behind each output axis

    @property
    def batch_key(self) -> Hashable:
        """Plans with equal keys can run as one batch."""
        return self.order, all(axis.is_whole for axis in self.axes)


class WarpSegment(NamedTuple):
    """A point in a warp, going from output to source, where a border rule or displacement field applies.

    All the matrices between two such points are multiplied into one.
    """

    matrix: Matrix  # from the previous segment's coordinates to this canvas, scaled to 0..1
    size: tuple[int, ...]  # of this canvas
    action: Border | NDArray[np.float32]  # its border rule, or its displacement field

    @property
    def is_affine_crop(self) -> bool:
        return isinstance(self.action, str) and self.action == "constant" and not self._is_perspective()

    @property
    def is_aligned_field(self) -> bool:
        """Whether it is a field that is only scaled and shifted, so can be interpolated axis by axis."""
        if isinstance(self.action, str) or min(self.action.shape) == 1 or self._is_perspective():
            return False
        linear = self.matrix[:-1, :-1]
        return bool(np.count_nonzero(linear) == np.count_nonzero(linear.diagonal()))

    @property
    def batch_key(self) -> Hashable:
        if isinstance(self.action, str):
            return self.action, self.is_affine_crop
        return self.action.shape, self.is_aligned_field

    def _is_perspective(self) -> bool:
        return is_perspective(self.matrix[-1].tolist())


class GridPlan(NamedTuple):
    """Any other warp, such as a rotation. It needs a sampling grid: a source position for every pixel."""

    size: tuple[int, ...]
    segments: tuple[WarpSegment, ...]
    matrix: Matrix  # from the last segment's coordinates to the footprint, scaled to 0..1
    footprint: tuple[tuple[int, int], ...]  # the (start, stop) of the source region read, in array order
    prefiltered_size: tuple[int, ...]  # the size that the footprint is first shrunk to, for antialiasing

    @property
    def batch_key(self) -> Hashable:
        return tuple(segment.batch_key for segment in self.segments)


ResamplePlan = SeparablePlan | GridPlan


def plan_resample(moves: Sequence[Move]) -> ResamplePlan:
    """The cheapest plan for a chain of at least one move."""
    source = moves[0].source_size
    # For each coordinate of the current canvas: the source axis that it reads, with scale and offset; the
    # interval of that axis that no crop has removed; and the window of pixels that a filter may read.
    reads = [(axis, 1.0, 0.0, 0.0, float(side), (0, side)) for axis, side in enumerate(source)][::-1]
    whole_so_far = True
    for move in moves:
        if move.axes is None or move.border != "constant":
            return _plan_grid(moves, [read[-1] for read in sorted(reads, reverse=True)])
        earlier, reads = reads, []
        for (old, step, shift), extent in zip(move.axes, reversed(move.size), strict=True):
            axis, scale, offset, low, high, window = earlier[old]
            scale, offset = scale * step, scale * shift + offset
            far = offset + scale * extent
            start, end = (offset, far) if scale > 0 else (far, offset)
            low, high = max(low, start), min(high, end)
            whole_so_far = whole_so_far and _is_whole(scale, offset)
            if whole_so_far:  # not even a filter's tail may read what the leading crops removed
                window = round(low), round(high)
            reads.append((axis, scale, offset, low, high, window))

    axes, order = {}, []
    for (axis, scale, offset, low, high, window), length in zip(reversed(reads), moves[-1].size, strict=True):
        start, end = ((low - offset) / scale, (high - offset) / scale)[:: 1 if scale > 0 else -1]
        first, stop = max(math.ceil(start - 0.5 - EPSILON), 0), min(math.ceil(end - 0.5 - EPSILON), length)
        if first < stop:
            axes[axis] = AxisPlan(scale, offset, length, window, (first, stop), _is_whole(scale, offset))
        else:  # all fill: any pixel will do
            axes[axis] = AxisPlan(1.0, 0.0, length, (0, 1), (0, 0), True)
        order.append(axis)
    return SeparablePlan(tuple(map(axes.__getitem__, range(len(source)))), tuple(order))


def _plan_grid(moves: Sequence[Move], window: list[tuple[int, int]]) -> GridPlan:
    """Follows the output's corners back through the moves, to find the segments and the footprint."""
    size = moves[-1].size
    rank = len(size)
    segments: list[WarpSegment] = []
    matrix = overall = identity = np.eye(rank + 1)
    # The corners of a convex region that holds every position that is not known to be fill.
    hull = _corners([(0.5, side - 0.5) for side in size[::-1]])
    for move in reversed(moves):
        if move.field is not None:
            extent = np.array(move.size[::-1], dtype=np.float32).reshape(-1, *(1,) * rank)
            segments.append(WarpSegment(_to_unit(move.size) @ matrix, move.size, move.field / extent))
            matrix = _from_unit(move.size)
            reach = float(np.abs(move.field).max())
            hull = _corners([(low - reach, high + reach) for low, high in _bounds(hull)])
        matrix, overall, hull = move.matrix @ matrix, move.matrix @ overall, move.matrix @ hull
        canvas = move.source_size[::-1]
        limits = list(zip(_bounds(hull), canvas, strict=True))
        if any(low < -_SLACK or high > side + _SLACK for (low, high), side in limits):
            segments.append(WarpSegment(_to_unit(move.source_size) @ matrix, move.source_size, move.border))
            if move.border in ("reflect", "symmetric"):
                limits = [((0, side), side) for side in canvas]
            if move.border != "constant":
                matrix = _from_unit(move.source_size)
            hull = _corners([[min(max(end, 0), side) for end in ends] for ends, side in limits])

    shrinks = _shrink_factors(overall, size)
    if max(shrinks) < _PREFILTER_FROM:
        shrinks = [1.0] * rank
    footprint, prefiltered_size = [], []
    to_footprint = identity.copy()
    for coordinate, ((low, high), (first, stop)) in enumerate(zip(_bounds(hull), window, strict=True)):
        shrink = max(shrinks[coordinate], 1.0)
        margin = 4 * shrink  # the radius of the prefilter plus that of the interpolation, at most
        first, stop = max(first, math.floor(low - margin)), min(stop, math.ceil(high + margin))
        first, stop = (first, stop) if first < stop else (0, 1)  # all fill: any pixel will do
        footprint.append((first, stop))
        prefiltered_size.append(max(round((stop - first) / shrink), 1))
        to_footprint[coordinate, coordinate] = 1 / (stop - first)
        to_footprint[coordinate, -1] = -first / (stop - first)
    matrix = to_footprint @ matrix
    return GridPlan(size, tuple(segments), matrix, tuple(footprint[::-1]), tuple(prefiltered_size[::-1]))


def _shrink_factors(matrix: Matrix, size: tuple[int, ...]) -> list[float]:
    """Source pixels for each output pixel along every source coordinate, at the output's centre."""
    *rows, last = matrix.tolist()
    *centre, depth = (matrix @ [*(side / 2 for side in size[::-1]), 1.0]).tolist()
    depth = depth if abs(depth) > EPSILON else EPSILON
    return [
        math.dist(row[:-1], [position / depth * tilt for tilt in last[:-1]]) / abs(depth)
        for row, position in zip(rows, centre, strict=True)
    ]


def _corners(bounds: Sequence[Sequence[float]]) -> Matrix:
    return np.array([(*corner, 1.0) for corner in itertools.product(*bounds)]).T


def _bounds(hull: Matrix) -> list[tuple[float, float]]:
    *rows, depths = hull.tolist()
    if min(depths) * max(depths) <= 0:  # a perspective's horizon crosses the region
        return [(-math.inf, math.inf)] * len(rows)
    positions = [list(map(operator.truediv, row, depths)) for row in rows]
    return [(min(values), max(values)) for values in positions]


@lru_cache(maxsize=64)
def _to_unit(size: tuple[int, ...]) -> Matrix:
    return np.diag([*(1 / side for side in size[::-1]), 1.0])


@lru_cache(maxsize=64)
def _from_unit(size: tuple[int, ...]) -> Matrix:
    return np.diag([*size[::-1], 1.0])


def _is_whole(scale: float, offset: float) -> bool:
    return abs(abs(scale) - 1) < EPSILON and abs(offset - round(offset)) < _SLACK
