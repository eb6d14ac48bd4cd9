"""A mask of coordinates, and what it tells after a pipeline: where each pixel came from."""

import math
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from vizaug.auditing.sample_stats import Array, class_id_mask, subsample_slices
from vizaug.core.sample import Sample

_FIRST = 1024  # whatever lies below does not show the source
PARTNER_ID = 1000  # marks the pixels that a mixing step takes from another sample
_STRIDE = 3  # px between the pixels that slopes are taken from


class CoordinateMask:
    """Numbers the pixels of one size. The rows are shuffled, so that interpolating them gives nonsense."""

    def __init__(self, size: tuple[int, ...]) -> None:
        self.size = size
        width = size[-1]
        rows = np.random.default_rng(0).permutation(math.prod(size[:-1])).astype(np.int32)
        self._row_of = np.argsort(rows).astype(np.int32)
        codes = _FIRST + rows[:, None] * width + np.arange(width, dtype=np.int32)
        self.mask: Tensor = torch.from_numpy(codes.reshape(size))

    def read(self, sample: Sample) -> "SourceMap | None":
        """None unless the mask still holds coordinates."""
        codes = class_id_mask(sample)
        if codes is None or codes.ndim != len(self.size):
            return None
        if codes.dtype.kind == "f":
            some = codes[subsample_slices(codes.shape)]
            if not np.isfinite(some).all() or (np.abs(some - some.round()) > 0.01).mean() > 0.2:
                return None
        with np.errstate(invalid="ignore"):
            codes = codes.astype(np.int32, copy=False) - _FIRST
        row = codes // self.size[-1]
        shown = (codes >= 0) & (row < len(self._row_of))
        flat = codes + (self._row_of.take(row, mode="clip") - row) * self.size[-1]
        source_map = SourceMap(np.where(shown, flat, -1), self.size)
        return source_map if source_map.slopes is not None else None


class SourceMap:
    """For each pixel of an output, the flat index of the source's pixel that it shows; -1 in padding."""

    def __init__(self, flat: Array, source_size: tuple[int, ...]) -> None:
        self.flat = flat
        self.source_size = source_size

    def coords(self, flat: Array) -> Array:
        """(rank, ...) indices along the source's axes."""
        return np.stack(np.unravel_index(flat, self.source_size))

    @cached_property
    def slopes(self) -> Array | None:
        """(source axes, output axes, N): how far a step in the output goes. None if that jumps about."""
        size = np.array(self.flat.shape)
        stride = np.minimum(_STRIDE, (size - 1) // 2)
        starts = np.random.default_rng(0).integers(0, size - 2 * stride, (600, len(size))).T
        # Each start, and one and two strides from it along every axis.
        steps = np.diag(stride)[:, :, None, None] * np.arange(3)[:, None]
        flat = self.flat[tuple(starts[:, None, None] + steps)]
        flat = flat[..., (flat >= 0).all((0, 1))]
        if flat.shape[-1] < 12:
            return None
        first, second = np.moveaxis(np.diff(self.coords(flat), axis=2), 2, 0)
        is_smooth = (np.abs(second - first) <= 2 + np.abs(first) / 2).all((0, 1))
        if is_smooth.mean() < 0.6 or not (first.any() or second.any()):
            return None
        slopes: Array = (first + second)[..., is_smooth] / np.maximum(2 * stride, 1)[:, None]
        return slopes

    @cached_property
    def downscale(self) -> Array:
        """How many source pixels one output pixel spans, along each of the source's axes."""
        assert self.slopes is not None
        spans: Array = np.maximum(np.sqrt(np.square(self.slopes).sum(1)).mean(-1), 0.05)
        return spans

    @cached_property
    def _signed_areas(self) -> Array:
        assert self.slopes is not None
        areas: Array = np.linalg.det(np.moveaxis(self.slopes, -1, 0))
        return areas

    @property
    def pixel_area(self) -> float:
        """How many source pixels one output pixel covers."""
        return max(float(np.abs(self._signed_areas).mean()), 1e-3)

    @property
    def is_mirrored(self) -> bool:
        return bool((self._signed_areas < 0).sum() > 9 * (self._signed_areas > 0).sum())

    def pairs(self, sample: Sample, most: int = 128**2) -> tuple[Array, Array]:
        """For a subset of the pixels that are not padding: their origins, and their (C, N) values."""
        subset = subsample_slices(self.flat.shape, most)
        flat = self.flat[subset]
        values = sample.image[(slice(None), *subset)].float().numpy()
        shown = flat.ravel() >= 0
        return flat.ravel()[shown], values.reshape(len(values), -1).compress(shown, axis=1)

    def outline(self) -> Tensor:
        """The (P, 2) convex polygon around all that a picture shows of its source, as x, y."""
        rows, columns = self.coords(self.flat[self.flat >= 0])
        left, right = np.full(self.source_size[0], np.inf), np.full(self.source_size[0], -np.inf)
        np.minimum.at(left, rows, columns.astype(float))
        np.maximum.at(right, rows, columns.astype(float))
        shown = np.isfinite(left).nonzero()[0]
        # A pixel that was picked stands for those around it.
        down, across = np.maximum(self.downscale, 1) / 2
        corners = {
            (float(ends[row] + 0.5 + side * across), float(row + 0.5 + way * down))
            for ends, side in ((left, -1), (right, 1))
            for row in shown
            for way in (-1, 1)
        }
        hull = torch.tensor(_half_hull(sorted(corners)) + _half_hull(sorted(corners, reverse=True)))
        return hull.clamp(torch.zeros(2), torch.tensor(self.source_size[::-1], dtype=torch.float32))


def _half_hull(points: list[tuple[float, float]]) -> list[tuple[float, float]]:
    hull: list[tuple[float, float]] = []
    for x, y in points:
        while len(hull) > 1:
            (ax, ay), (bx, by) = hull[-2:]
            if (bx - ax) * (y - ay) > (by - ay) * (x - ax):
                break
            hull.pop()
        hull.append((x, y))
    return hull[:-1]
