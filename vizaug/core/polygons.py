"""Any number of polygons as one array on the host, so that a thousand cost little more than one."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Polygon = NDArray[np.float64]  # (P, 2) corners as (x, y)


class Polygons(NamedTuple):
    corners: Polygon  # those of all, polygon after polygon
    polygon_ids: NDArray[np.intp]  # (P,), ascending: the number of each corner's polygon

    @classmethod
    def of(cls, polygons: Sequence[NDArray[np.floating]]) -> "Polygons":
        polygon_ids = np.repeat(np.arange(len(polygons)), [len(polygon) for polygon in polygons])
        return cls(np.concatenate(polygons, dtype=np.float64), polygon_ids)

    def lengths(self, count: int) -> list[int]:
        """How many corners each of the first `count` polygons has."""
        return list(np.bincount(self.polygon_ids, minlength=count).tolist())

    def clipped(self, size: tuple[int, ...]) -> "Polygons":
        """Their parts on a canvas of (height, width). One that has none loses all its corners."""
        for coordinate, extent in enumerate(size[::-1]):
            self = self._cut(self.corners[:, coordinate])
            self = self._cut(extent - self.corners[:, coordinate])
        return self

    def subdivide(self, longest: float) -> "Polygons":
        """The same shapes with no side over `longest`, so that they can bend."""
        sides = self.corners[self._following()] - self.corners
        counts = np.maximum(np.ceil(np.hypot(*sides.T) / longest), 1).astype(np.intp)
        side = np.repeat(np.arange(len(sides)), counts)
        along = (np.arange(len(side)) - (np.cumsum(counts) - counts)[side]) / counts[side]
        return Polygons(self.corners[side] + sides[side] * along[:, None], self.polygon_ids[side])

    def _following(self) -> NDArray[np.intp]:
        """The index of each corner's successor in its own polygon."""
        following = np.arange(1, len(self.polygon_ids) + 1)
        lasts = np.flatnonzero(np.diff(self.polygon_ids, append=-1))
        following[lasts] = np.append(0, lasts + 1)[:-1]
        return following

    def _cut(self, depth: NDArray[np.float64]) -> "Polygons":
        """Keeps the side of a line on which `depth`, a signed distance for each corner, is not negative."""
        kept = depth >= -1e-9
        if kept.all():
            return self
        following = self._following()
        crosses = kept != kept[following]
        # Each corner is followed by the point at which its side crosses the line, if it does.
        source = np.repeat(np.arange(len(kept)), kept.astype(np.intp) + crosses)
        corners = self.corners.take(source, axis=0)
        start = np.flatnonzero(crosses)
        end = following[start]
        along = depth[start] / (depth[start] - depth[end])
        crossings = self.corners[start] + (self.corners[end] - self.corners[start]) * along[:, None]
        corners[np.searchsorted(source, start, side="right") - 1] = crossings
        return Polygons(corners, self.polygon_ids[source])
