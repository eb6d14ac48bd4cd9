"""Many polygons in one NumPy array, so that clipping a thousand costs little more than clipping one."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Polygon = NDArray[np.float64]  # (P, 2) corners as (x, y)


class Polygons(NamedTuple):
    corners: Polygon  # of all polygons, concatenated
    polygon_ids: NDArray[np.intp]  # (P,), ascending: the polygon that each corner belongs to

    @classmethod
    def of(cls, polygons: Sequence[NDArray[np.floating]]) -> "Polygons":
        polygon_ids = np.repeat(np.arange(len(polygons)), [len(polygon) for polygon in polygons])
        return cls(np.concatenate(polygons, dtype=np.float64), polygon_ids)

    def lengths(self, count: int) -> list[int]:
        """How many corners each of the first `count` polygons has."""
        return list(np.bincount(self.polygon_ids, minlength=count).tolist())

    def clipped(self, size: tuple[int, ...]) -> "Polygons":
        """Clips them to an image of (height, width). A polygon that is wholly outside loses all corners."""
        for coordinate, extent in enumerate(size[::-1]):
            self = self._clip_by_line(self.corners[:, coordinate])
            self = self._clip_by_line(extent - self.corners[:, coordinate])
        return self

    def clipped_to_boxes(self, boxes: NDArray[np.float64]) -> "Polygons":
        """Clips each polygon to its row of (N, 4) boxes."""
        for side, sign in enumerate((1, 1, -1, -1)):
            self = self._clip_by_line(sign * (self.corners[:, side % 2] - boxes[self.polygon_ids, side]))
        return self

    def areas(self, count: int) -> NDArray[np.float64]:
        """The areas of the first `count` polygons."""
        (x, y), (next_x, next_y) = self.corners.T, self.corners[self._next_corners()].T
        return np.abs(np.bincount(self.polygon_ids, x * next_y - y * next_x, minlength=count)) / 2

    def subdivide(self, longest: float) -> "Polygons":
        """Splits sides longer than `longest`, so that a displacement field can bend them."""
        sides = self.corners[self._next_corners()] - self.corners
        counts = np.maximum(np.ceil(np.hypot(*sides.T) / longest), 1).astype(np.intp)
        side = np.repeat(np.arange(len(sides)), counts)
        along = (np.arange(len(side)) - (np.cumsum(counts) - counts)[side]) / counts[side]
        return Polygons(self.corners[side] + sides[side] * along[:, None], self.polygon_ids[side])

    def _next_corners(self) -> NDArray[np.intp]:
        """For each corner, the index of the next one in its polygon."""
        ids = self.polygon_ids
        following = np.arange(1, len(ids) + 1)
        if len(ids):
            bounds = np.concatenate(([0], (ids[1:] != ids[:-1]).nonzero()[0] + 1, [len(ids)]))
            following[bounds[1:] - 1] = bounds[:-1]
        return following

    def _clip_by_line(self, distance: NDArray[np.float64]) -> "Polygons":
        """Keeps the side of a line where each corner's signed `distance` to it is not negative."""
        kept = distance >= -1e-9
        if kept.all():
            return self
        following = self._next_corners()
        crosses = kept != kept[following]
        # Each corner is followed by the point at which its side crosses the line, if it does.
        source = np.arange(len(kept)).repeat(kept.view(np.int8) + crosses)
        corners = self.corners.take(source, axis=0)
        (start,) = crosses.nonzero()
        end, first = following[start], self.corners[start]
        along = distance[start] / (distance[start] - distance[end])
        corners[source.searchsorted(start, side="right") - 1] = (
            first + (self.corners[end] - first) * along[:, None]
        )
        return Polygons(corners, self.polygon_ids[source])
