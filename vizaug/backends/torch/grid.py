"""Warps that need a source position for every pixel: rotations, perspectives, fields and borders.

The source region that a sample reads (its footprint) is cut out, shrunk first if it needs antialiasing, and
then sampled once.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from vizaug.backends.torch.separable import ResampleFn, prepare_axes
from vizaug.backends.warp_plan import EDGE_TIE_BREAK, TIE_BREAK, AxisPlan, GridWarp, WarpSegment
from vizaug.core.borders import FillValues, apply_border, fill_outside
from vizaug.core.move import Interpolation, Matrix, sample_field
from vizaug.core.point_maps import has_perspective
from vizaug.core.tensors import view_as_dtype, view_as_signed
from vizaug.core.transfer import TransferBuffer
from vizaug.ops.grid_sampling import sample_with_border

_STRIP_PIXELS = 2**21  # of one sample: bounds the memory that positions take

# One tensor for each coordinate. They broadcast, and stay 1-D until a field or a border rule needs more.
Points = Sequence[Tensor]
# (B, rank, *size) positions in the footprints, and (B, 1, *size) bools or None for where there is no fill.
Positions = tuple[Tensor, Tensor | None]


class GridResampler:
    """Resamples images and masks by one warp. If they fit one strip, they share its positions."""

    def __init__(self, warp: GridWarp, dtype: torch.dtype, transfer: TransferBuffer) -> None:
        self._warp, self._dtype, self._transfer = warp, dtype, transfer
        self._per_coordinate = (..., *(None,) * len(warp.size))
        self._segments = [self._prepare_segment(segment) for segment in warp.segments]
        self._to_footprint = self._prepare_projection(warp.matrices)
        self._latest: dict[range, Positions] = {}

    def prepare(self, interpolation: Interpolation, antialias: bool) -> ResampleFn:
        is_nearest, size = interpolation == "nearest", self._warp.size
        starts, stops, shrunk = np.array(self._warp.footprints).transpose(2, 0, 1)
        lengths = shrunk if antialias and not is_nearest else stops - starts
        # All footprints go into one tensor, in which the smaller ones are padded by repeating their edge.
        spans, zeros = stops - starts, np.zeros_like(starts)
        fields = {"scale": spans / lengths, "offset": starts, "length": lengths, "low": starts, "high": stops}
        fields |= {"first": zeros, "stop": lengths, "is_whole": spans == lengths}
        axes = np.stack([fields[name] for name in AxisPlan._fields], -1)
        cut_out = prepare_axes(axes, self._dtype, self._transfer, interpolation, True)
        to_unit = (lengths / spans / lengths.max(0))[:, ::-1]
        to_grid = self._transfer.add(2 * to_unit[self._per_coordinate], self._dtype)

        def sample(patches: Tensor, rows: range, fill: FillValues) -> Tensor:
            points, inside = self._positions(rows)
            if is_nearest:
                result = _sample_nearest(patches, points)
            else:
                grid = (points * to_grid()).sub_(1).movedim(1, -1)
                result = sample_with_border(patches, grid, interpolation)
            return result if inside is None else fill_outside(result, inside, fill)

        def resample(images: Tensor, fill: FillValues) -> Tensor:
            patches = cut_out(images).contiguous() if is_nearest else cut_out(images).to(self._dtype)
            step = max(_STRIP_PIXELS // math.prod(size[1:]), 1)
            strips = [sample(patches, range(size[0])[at : at + step], fill) for at in range(0, size[0], step)]
            if len(strips) == 1:
                return strips[0]
            return view_as_dtype(torch.cat([view_as_signed(strip) for strip in strips], 2), patches.dtype)

        return resample

    def _positions(self, rows: range) -> Positions:
        """For the output's pixel centres, within these rows of its first axis."""
        if rows not in self._latest:
            spans = [(rows.start, rows.stop), *((0, side) for side in self._warp.size[1:])]
            points: Points = [
                torch.arange(start + 0.5, stop, device=self._transfer.device, dtype=self._dtype).view(
                    -1, *(1,) * coordinate
                )
                for coordinate, (start, stop) in enumerate(reversed(spans))
            ]
            inside = None
            for segment in self._segments:
                points, within = segment(points)
                if within is not None:
                    inside = within if inside is None else inside & within
            self._latest = {rows: (self._to_footprint(points), inside)}
        return self._latest[rows]

    def _prepare_segment(self, segment: WarpSegment) -> Callable[[Points], tuple[Points, Tensor | None]]:
        """Returns a function that gives the points after a segment, and which of them it does not cut off."""
        project, action = self._prepare_projection(segment.matrices), segment.action
        extents = self._transfer.add(segment.extents[self._per_coordinate].copy(), self._dtype)
        fields = self._transfer.add(action, self._dtype) if isinstance(action, np.ndarray) else None

        def follow(points: Points) -> tuple[Points, Tensor | None]:
            mapped, extent = project(points), extents()
            if fields is not None:
                return mapped.add_(sample_field(fields(), mapped / extent)).split(1, 1), None
            assert isinstance(action, str)
            if action != "constant":
                return apply_border(mapped / extent, action, extent).mul_(extent).split(1, 1), None
            mapped.add_(extent, alpha=EDGE_TIE_BREAK)
            return points, ((mapped >= 0) & (mapped < extent)).all(1, keepdim=True)

        return follow

    def _prepare_projection(self, matrices: Matrix) -> Callable[[Points], Tensor]:
        """Returns a function that maps points by each sample's matrix, to (B, rank, *size)."""
        is_perspective = has_perspective(matrices)
        rows = matrices if is_perspective else matrices[:, :-1]
        # Clipped, so that no product overflows: NaN would have to be filtered out of every position.
        table = self._transfer.add(np.nan_to_num(rows).clip(-1e15, 1e15)[self._per_coordinate], self._dtype)

        def project(points: Points) -> Tensor:
            *columns, total = table().unbind(2)
            # Not a matmul, which autocast and TF32 would round by whole pixels.
            for column, coordinates in zip(columns, points, strict=True):
                total = torch.addcmul(total, column, coordinates)
            return (
                (total[:, :-1] / total[:, -1:]).nan_to_num_(-1.0).clamp_(-1e15, 1e15)
                if is_perspective
                else total
            )

        return project


def _sample_nearest(images: Tensor, points: Tensor) -> Tensor:
    batch, channels, *size = images.shape
    index = None
    for side, positions in zip(size, reversed((points + TIE_BREAK).unbind(1)), strict=True):
        pixels = positions.long().clamp_(0, side - 1)
        index = pixels if index is None else pixels.add_(index, alpha=side)
    assert index is not None
    picked = view_as_signed(images).flatten(2).gather(2, index.view(batch, 1, -1).expand(-1, channels, -1))
    return view_as_dtype(picked.view(batch, channels, *index.shape[1:]), images.dtype)
