"""Traces where each output pixel came from, by sending a mask of pixel numbers through the pipeline."""

import math
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from vizaug.auditing.sample_stats import Array, class_id_mask, subsample_slices
from vizaug.core.sample import Sample

_FIRST_CODE = 1024  # lower values are padding or another sample
PARTNER_ID = 1000  # marks the pixels that a mixing step takes from another sample
_STRIDE = 3  # px between the pixels of a finite difference


class CoordinateMask:
    """A mask that numbers its pixels. The rows are shuffled, so that interpolation is easy to detect."""

    def __init__(self, size: tuple[int, ...]) -> None:
        self.size = size
        width = size[-1]
        rows = np.random.default_rng(0).permutation(math.prod(size[:-1])).astype(np.int32)
        self._row_of = np.argsort(rows).astype(np.int32)
        codes = _FIRST_CODE + rows[:, None] * width + np.arange(width, dtype=np.int32)
        self.mask: Tensor = torch.from_numpy(codes.reshape(size))

    def read(self, sample: Sample) -> "SourceMap | None":
        """Decodes a pipeline's output mask. None unless it still holds coordinates."""
        codes = class_id_mask(sample)
        if codes is None or codes.ndim != len(self.size):
            return None
        if codes.dtype.kind == "f":
            subset = codes[subsample_slices(codes.shape)]
            if not np.isfinite(subset).all() or (np.abs(subset - subset.round()) > 0.01).mean() > 0.2:
                return None
        with np.errstate(invalid="ignore"):
            codes = codes.astype(np.int32, copy=False) - _FIRST_CODE
        row = codes // self.size[-1]
        shown = (codes >= 0) & (row < len(self._row_of))
        flat = codes + (self._row_of.take(row, mode="clip") - row) * self.size[-1]
        source_map = SourceMap(np.where(shown, flat, -1), self.size)
        return source_map if source_map.jacobians is not None else None


class SourceMap:
    """For each pixel of an output, the flat index of the source's pixel that it shows; -1 in padding."""

    def __init__(self, flat_index: Array, source_size: tuple[int, ...]) -> None:
        self.flat_index = flat_index
        self.source_size = source_size

    @property
    def shown(self) -> Array:
        """The flat source indices of all output pixels but padding."""
        shown: Array = self.flat_index[self.flat_index >= 0]
        return shown

    def coords(self, flat: Array) -> Array:
        """(rank, ...) indices along the source's axes."""
        return np.stack(np.unravel_index(flat, self.source_size))

    @cached_property
    def jacobians(self) -> Array | None:
        """(source axes, output axes, N) derivatives at random pixels. None if the map is not smooth."""
        size = np.array(self.flat_index.shape)
        stride = np.minimum(_STRIDE, (size - 1) // 2)
        starts = np.random.default_rng(0).integers(0, size - 2 * stride, (600, len(size))).T
        # Each start, and one and two strides from it along every axis.
        steps = np.diag(stride)[:, :, None, None] * np.arange(3)[:, None]
        flat = self.flat_index[tuple(starts[:, None, None] + steps)]
        flat = flat[..., (flat >= 0).all((0, 1))]
        if flat.shape[-1] < 12:
            return None
        first, second = np.moveaxis(np.diff(self.coords(flat), axis=2), 2, 0)
        is_smooth = (np.abs(second - first) <= 2 + np.abs(first) / 2).all((0, 1))
        if is_smooth.mean() < 0.6 or not (first.any() or second.any()):
            return None
        jacobians: Array = (first + second)[..., is_smooth] / np.maximum(2 * stride, 1)[:, None]
        return jacobians

    @cached_property
    def downscale(self) -> Array:
        """How many source pixels one output pixel spans, along each of the source's axes."""
        assert self.jacobians is not None
        spans: Array = np.maximum(np.sqrt(np.square(self.jacobians).sum(1)).mean(-1), 0.05)
        return spans

    @cached_property
    def _signed_areas(self) -> Array:
        assert self.jacobians is not None
        areas: Array = np.linalg.det(np.moveaxis(self.jacobians, -1, 0))
        return areas

    @property
    def pixel_area(self) -> float:
        """How many source pixels one output pixel covers."""
        return max(float(np.abs(self._signed_areas).mean()), 1e-3)

    @property
    def is_mirrored(self) -> bool:
        return bool((self._signed_areas < 0).sum() > 9 * (self._signed_areas > 0).sum())

    def sample_pixels(self, sample: Sample, max_pixels: int = 128**2) -> tuple[Array, Array]:
        """The flat source indices and (C, N) values of a subset of the pixels, without padding."""
        subset = subsample_slices(self.flat_index.shape, max_pixels)
        flat = self.flat_index[subset]
        values = sample.image[(slice(None), *subset)].float().numpy()
        shown = flat.ravel() >= 0
        return flat.ravel()[shown], values.reshape(len(values), -1).compress(shown, axis=1)

    def outline(self) -> Tensor:
        """The (P, 2) convex hull, as x, y, of the part of a 2D source that the output shows."""
        from scipy.spatial import ConvexHull

        rows, columns = self.coords(self.shown)
        left, right = np.full(self.source_size[0], np.inf), np.full(self.source_size[0], -np.inf)
        np.minimum.at(left, rows, columns.astype(float))
        np.maximum.at(right, rows, columns.astype(float))
        shown = np.isfinite(left).nonzero()[0]
        # After downscaling, each sampled pixel stands for those around it.
        down, across = np.maximum(self.downscale, 1) / 2
        corners = [
            (ends[row] + 0.5 + side * across, row + 0.5 + end * down)
            for ends, side in ((left, -1), (right, 1))
            for row in shown
            for end in (-1, 1)
        ]
        hull = torch.tensor(corners, dtype=torch.float32)[ConvexHull(corners).vertices.tolist()]
        return hull.clamp(torch.zeros(2), torch.tensor(self.source_size[::-1], dtype=torch.float32))
