"""Plans on the host how one sample's warp will be resampled. A plan depends on that warp alone."""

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

# A milder shrink hardly aliases, and a prefilter would only soften it a second time.
_PREFILTER_FROM = 1.2
_SLACK = 1e-6  # px: rounding noise in a position


class AxisPlan(NamedTuple):
    """How one axis of the source is read: position p of the output reads `scale * p + offset`."""

    scale: float
    offset: float
    length: int  # of the output
    window: tuple[int, int]  # the source pixels that may be read
    visible: tuple[int, int]  # the output pixels that show the source; the rest are fill
    is_whole: bool  # whether output pixels are source pixels

    @classmethod
    def from_window(cls, window: tuple[int, int], length: int) -> "AxisPlan":
        """The whole of `window`, stretched to `length`."""
        first, stop = window
        return cls((stop - first) / length, first, length, window, (0, length), stop - first == length)

    def visible_part(self) -> "AxisPlan":
        """This reading without its fill."""
        first, stop = self.visible
        return self._replace(
            offset=self.offset + self.scale * first, length=stop - first, visible=(0, stop - first)
        )


class SeparablePlan(NamedTuple):
    """A warp that keeps axes on axes: crops, pads, flips, resizes and quarter turns."""

    axes: tuple[AxisPlan, ...]  # for the source's axes, in array order
    order: tuple[int, ...]  # the source axis behind each output axis

    @property
    def batch_key(self) -> Hashable:
        """Routes of one kind can run as one batch."""
        return self.order, all(axis.is_whole for axis in self.axes)


class WarpSegment(NamedTuple):
    """A canvas on the way back to the source at which something other than a matrix happens."""

    matrix: Matrix  # from the current coordinates to that canvas, which spans 0..1
    size: tuple[int, ...]  # that canvas's
    action: Border | NDArray[np.float32]  # its border rule, or its displacement field

    @property
    def is_affine_crop(self) -> bool:
        return isinstance(self.action, str) and self.action == "constant" and not self._is_perspective()

    @property
    def is_aligned_field(self) -> bool:
        """Whether it is a field on which each coordinate depends on that coordinate alone."""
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
    """Any other warp: it needs a position for every pixel."""

    size: tuple[int, ...]
    segments: tuple[WarpSegment, ...]
    matrix: Matrix  # from the coordinates after the legs to the footprint, which spans 0..1
    footprint: tuple[tuple[int, int], ...]  # the source pixels that are read, in array order
    prefiltered_size: tuple[int, ...]  # the footprint's size after the prefilter

    @property
    def batch_key(self) -> Hashable:
        return tuple(segment.batch_key for segment in self.segments)


def plan_resample(moves: Sequence[Move]) -> SeparablePlan | GridPlan:
    """The cheapest way to read a chain of at least one move."""
    source = moves[0].source_size
    # For each coordinate of the current canvas: the source axis that it reads, with scale and offset; the
    # stretch of that axis that no canvas has cut off; and the window of it that may be read.
    reads = [(axis, 1.0, 0.0, 0.0, float(side), (0, side)) for axis, side in enumerate(source)][::-1]
    whole_so_far = True
    for move in moves:
        if move.axes is None or move.border != "constant":
            return _dense(moves, [read[-1] for read in sorted(reads, reverse=True)])
        earlier, reads = reads, []
        for (old, step, shift), extent in zip(move.axes, reversed(move.size), strict=True):
            axis, scale, offset, low, high, window = earlier[old]
            scale, offset = scale * step, scale * shift + offset
            far = offset + scale * extent
            low, high = (
                (max(low, offset), min(high, far)) if scale > 0 else (max(low, far), min(high, offset))
            )
            whole_so_far = whole_so_far and _is_whole(scale, offset)
            # Not even a filter's tail may read what the first crops removed.
            reads.append(
                (axis, scale, offset, low, high, (round(low), round(high)) if whole_so_far else window)
            )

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


def _dense(moves: Sequence[Move], window: list[tuple[int, int]]) -> GridPlan:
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
        bounds = _bounds(hull)
        if any(
            low < -_SLACK or high > side + _SLACK for (low, high), side in zip(bounds, canvas, strict=True)
        ):
            segments.append(WarpSegment(_to_unit(move.source_size) @ matrix, move.source_size, move.border))
            if move.border in ("reflect", "symmetric"):
                bounds = [(0, side) for side in canvas]
            if move.border != "constant":
                matrix = _from_unit(move.source_size)
            hull = _corners(
                [
                    tuple(min(max(end, 0), side) for end in ends)
                    for ends, side in zip(bounds, canvas, strict=True)
                ]
            )

    shrinks = _shrinks(overall, size)
    if max(shrinks) < _PREFILTER_FROM:
        shrinks = [1.0] * rank
    footprint, prefiltered_size = [], []
    to_footprint = identity.copy()
    for coordinate, ((low, high), (first, stop)) in enumerate(zip(_bounds(hull), window, strict=True)):
        shrink = max(shrinks[coordinate], 1.0)
        margin = 4 * shrink  # the prefilter's reach and then the interpolation's, at their widest
        first, stop = max(first, math.floor(low - margin)), min(stop, math.ceil(high + margin))
        first, stop = (first, stop) if first < stop else (0, 1)  # all fill: any pixel will do
        footprint.append((first, stop))
        prefiltered_size.append(max(round((stop - first) / shrink), 1))
        to_footprint[coordinate, coordinate] = 1 / (stop - first)
        to_footprint[coordinate, -1] = -first / (stop - first)
    return GridPlan(
        size, tuple(segments), to_footprint @ matrix, tuple(footprint[::-1]), tuple(prefiltered_size[::-1])
    )


def _shrinks(matrix: Matrix, size: tuple[int, ...]) -> list[float]:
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
