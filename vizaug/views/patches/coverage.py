"""Counts which pixels and classes many patches cover, from their outlines, without extracting any."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from vizaug.core.sample import Sample
from vizaug.render import background_id
from vizaug.render.class_stats import class_id_map, run_lengths

FloatArray = NDArray[np.float64]
# (N, 4) boxes as x0, y0, x1, y1, or N polygons of (x, y) corners.
Footprints = FloatArray | Sequence[FloatArray]

_POLYGONS_AT_ONCE = 200


@dataclass(frozen=True, eq=False)
class Coverage:
    """What a set of patches covers.

    Attributes:
        seen: How many patches hold each counted pixel.
        class_shares: Each id's share of what a patch shows of the picture, averaged over the patches.
        empty_fraction: The share of patches with no foreground; None without a mask.
    """

    seen: NDArray[np.int32]
    class_shares: dict[int, float]
    empty_fraction: float | None


class CoverageCounter:
    """Counts on every pixel of a picture, or, if it has more than `max_pixels`, on every `stride`th.

    Foreground is every id but the background's and the ignored one.
    """

    def __init__(self, sample: Sample, max_pixels: int) -> None:
        self.stride = math.ceil(math.sqrt(math.prod(sample.size) / max_pixels))
        self._first = np.array([min(self.stride // 2, side // 2) for side in sample.size])
        top, left = self._first
        rows, columns = range(top, sample.size[0], self.stride), range(left, sample.size[1], self.stride)
        self.size = (len(rows), len(columns))
        self._foreground: NDArray[np.int32] | None = None
        if sample.mask is not None:
            ids, ignore = class_id_map(sample)
            ids = ids[top :: self.stride, left :: self.stride]
            values, lengths = run_lengths(ids.ravel())
            self._ids, self._run_classes = np.unique(values, return_inverse=True)
            self._run_starts = lengths.cumsum() - lengths
            is_foreground = (ids != background_id(sample.classes)) & (ids != ignore)
            self._foreground = _cumsum_2d(np.pad(is_foreground, ((1, 0), (1, 0))).astype(np.int32))

    def of(self, footprints: Footprints) -> Coverage:
        # Each patch adds +1 and -1 at its corners or edges. Cumulative sums then fill its area.
        marks = _DifferenceArray(self.size, self._foreground)
        down = isinstance(footprints, np.ndarray)  # a polygon marks every row, and a box only two
        if isinstance(footprints, np.ndarray):
            marks.add_boxes(np.ceil(self._to_grid(footprints.reshape(-1, 2, 2))))
        else:
            for first in range(0, len(footprints), _POLYGONS_AT_ONCE):
                chunk = footprints[first : first + _POLYGONS_AT_ONCE]
                marks.add_polygons([self._to_grid(polygon) for polygon in chunk])
        seen = _cumsum_2d(marks.counts, down)[:-1, :-1]
        if self._foreground is None:
            return Coverage(seen, {}, None)
        weights = _cumsum_2d(marks.weights, down)[:-1, :-1] if marks.weights is not None else seen
        totals = np.add.reduceat(weights.ravel(), self._run_starts, dtype=np.float64)
        totals = np.bincount(self._run_classes, totals).clip(min=0)
        shares = dict(zip(self._ids.tolist(), (totals / (totals.sum() or 1)).tolist(), strict=True))
        return Coverage(seen, shares, 1 - marks.with_foreground / len(footprints))

    def _to_grid(self, points: FloatArray) -> FloatArray:
        """(x, y) in units where the counted pixels' centres are the whole numbers."""
        return np.asarray((points - 0.5 - self._first[::-1]) / self.stride)


class _DifferenceArray:
    def __init__(self, size: tuple[int, int], foreground: NDArray[np.int32] | None) -> None:
        self._size = size
        self._foreground = foreground  # a summed-area table
        self.counts = np.zeros((size[0] + 1, size[1] + 1), np.int32)
        self.weights: FloatArray | None = None  # counts weighted by 1 / area, if the patches' areas differ
        self.with_foreground = 0

    def add_boxes(self, ends: FloatArray) -> None:
        (left, top), (right, bottom) = ends.clip(0, self._size[::-1]).astype(np.int64).transpose(1, 2, 0)
        rows, columns = np.concatenate([top, bottom, top, bottom]), np.concatenate([left, right, right, left])
        signs = np.repeat(np.array([1, 1, -1, -1], np.int32), len(ends))
        patch_ids = np.tile(np.arange(len(ends)), 4)
        areas = (bottom - top) * (right - left)
        self._add(rows, columns, signs, None if np.ptp(areas) == 0 else areas[patch_ids])
        if self._foreground is not None:
            foreground_pixels = np.bincount(patch_ids, signs * self._foreground[rows, columns])
            self.with_foreground += int(np.count_nonzero(foreground_pixels))

    def add_polygons(self, polygons: Sequence[FloatArray]) -> None:
        """Adds +1 or -1 wherever an edge crosses a row of pixel centres."""
        (x0, y0), (x1, y1) = (
            np.concatenate([np.roll(polygon, by, 0) for polygon in polygons]).T for by in (0, -1)
        )
        first, stop = (
            np.ceil(pick(y0, y1)).clip(0, self._size[0]).astype(int) for pick in (np.minimum, np.maximum)
        )
        lengths = stop - first
        rows = np.arange(lengths.sum()) + (first - lengths.cumsum() + lengths).repeat(lengths)
        slopes = (x1 - x0) / np.where(lengths, y1 - y0, 1)
        columns = (x0 - y0 * slopes).repeat(lengths) + rows * slopes.repeat(lengths)
        columns = np.ceil(columns).clip(0, self._size[1]).astype(int)
        patch_ids = np.arange(len(polygons)).repeat([len(polygon) for polygon in polygons])
        # A flip reverses the order of the corners.
        winding = np.sign(np.bincount(patch_ids, x0 * y1 - x1 * y0))[patch_ids]
        signs = (winding * np.sign(y0 - y1)).astype(np.int32).repeat(lengths)
        patch_ids = patch_ids.repeat(lengths)
        self._add(rows, columns, signs, -np.bincount(patch_ids, signs * columns)[patch_ids])
        if self._foreground is not None:
            before = self._foreground[rows + 1, columns] - self._foreground[rows, columns]
            self.with_foreground += int(np.count_nonzero(np.bincount(patch_ids, signs * before)))

    def _add(
        self, rows: NDArray[Any], columns: NDArray[Any], signs: NDArray[Any], areas: NDArray[Any] | None
    ) -> None:
        places = rows * self.counts.shape[1] + columns
        np.add.at(self.counts.reshape(-1), places, signs)
        if areas is not None and self._foreground is not None:
            if self.weights is None:
                self.weights = np.zeros(self.counts.shape)
            np.add.at(self.weights.reshape(-1), places, signs / areas.clip(min=1))


def _cumsum_2d(marks: NDArray[Any], down: bool = True) -> NDArray[Any]:
    """Running sums along the rows, then down the columns, in place."""
    torch.from_numpy(marks).cumsum_(1)
    if down:  # several times faster than cumsum across the rows
        for above, row in itertools.pairwise(marks):
            row += above
    return marks
