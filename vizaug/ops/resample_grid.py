"""Runs a `GridPlan`: rotations, perspectives, displacement fields and non-constant borders.

The output's pixel centres are mapped back to the source, which gives a sampling grid. The source region that
they read (the footprint) is cut out, shrunk first if it needs antialiasing, and then sampled once.
"""

import math
from collections.abc import Callable, Sequence
from itertools import takewhile

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from vizaug.core.borders import FillValues, apply_border, fill_tensor
from vizaug.core.move import Interpolation, Matrix, is_perspective, sample_field
from vizaug.core.tensors import view_as_dtype, view_as_signed, working_dtype
from vizaug.core.transfer import TransferBuffer
from vizaug.ops.fill_mask import FillMask
from vizaug.ops.grid_sampling import sample_with_border
from vizaug.ops.resample_plan import AxisPlan, GridPlan, WarpSegment
from vizaug.ops.resample_separable import prepare_axis_resample
from vizaug.ops.resizing.filtering import filter_axis
from vizaug.ops.resizing.kernels import kernel_taps

# px: sends a position exactly between two pixels to the later one, despite float32 rounding.
_TIE_BREAK = 1e-3
_MAX_EXACT_FLOAT32 = 2**24

# One tensor for each coordinate. They broadcast, and stay 1-D until a field or a border rule needs more.
Points = Sequence[Tensor]


class GridResampler:
    """A `Resampler` for plans with equal keys. Images and masks share the work of mapping positions."""

    def __init__(self, plans: Sequence[GridPlan], transfer: TransferBuffer, dtype: torch.dtype) -> None:
        self._plans = plans
        self._transfer = transfer
        self._device = transfer.device
        self._may_hold_nan = dtype.is_floating_point
        self._dtype = dtype = working_dtype(dtype)
        columns = list(zip(*(plan.segments for plan in plans), strict=True))  # one segment of every sample
        affine_crops = list(takewhile(lambda segments: segments[0].is_affine_crop, columns))
        self._fill_mask = FillMask(plans[0].size, list(map(_stack_matrices, affine_crops)), transfer, dtype)
        self._points: Points = ()
        self._segments, at_centres = [], True  # the points are still the output's pixel centres
        for segments in columns[len(affine_crops) :]:
            self._segments.append(self._prepare_segment(segments, at_centres))
            at_centres &= isinstance(segments[0].action, str) and segments[0].action == "constant"

    def __call__(
        self, dtype: torch.dtype, interpolation: Interpolation, antialias: bool
    ) -> Callable[[Tensor, FillValues], Tensor]:
        """Returns a function of (images, fill). "nearest" keeps `dtype`; other interpolations give floats."""
        is_nearest = interpolation == "nearest"
        prefilter = antialias and not is_nearest
        sizes = [plan.prefiltered_size if prefilter else _footprint_size(plan) for plan in self._plans]
        # All footprints go into one tensor, in which the smaller ones are padded by repeating their edge.
        pairs = zip(self._plans, sizes, strict=True)
        axes = [list(map(AxisPlan.from_window, plan.footprint, size)) for plan, size in pairs]
        cut_out = prepare_axis_resample(axes, self._transfer, dtype, interpolation, True, any_order=True)
        if is_nearest:
            to_pixels = self._prepare_to_footprint(np.array(sizes), _TIE_BREAK)
            return lambda images, fill: self._gather(cut_out(images), to_pixels(self._source_points()), fill)
        to_grid = self._prepare_to_footprint(2 * np.array(sizes) / np.max(sizes, axis=0), -1)
        return lambda images, fill: self._interpolate(
            cut_out(images).to(self._dtype), to_grid(self._source_points()), interpolation, fill
        )

    def _prepare_segment(
        self, segments: Sequence[WarpSegment], at_centres: bool
    ) -> Callable[[Points], Points]:
        """Returns a function that maps points through one segment of each plan."""
        matrices, action, rank = _stack_matrices(segments), segments[0].action, len(segments[0].size)
        if at_centres and segments[0].is_aligned_field:
            displace = self._prepare_aligned_field(np.array([part.action for part in segments]), matrices)
            return lambda _: displace().chunk(rank, dim=1)
        project = self._prepare_matrices(matrices)
        if isinstance(action, np.ndarray):
            fields = self._transfer.add([segment.action for segment in segments], self._dtype)
            return lambda points: sample_field(fields(), unit := project(points)).add_(unit).chunk(rank, 1)
        if action != "constant":
            sizes = np.array([segment.size[::-1] for segment in segments])
            extent = self._transfer.add(sizes[..., *(None,) * rank], self._dtype)
            return lambda points: apply_border(project(points), action, extent()).chunk(rank, dim=1)

        def mark_fill(points: Points) -> Points:
            self._fill_mask.cut(project(points))
            return points

        return mark_fill

    def _source_points(self) -> Points:
        """The output's pixel centres, mapped through all segments. Computed once."""
        if not self._points:
            self._points = self._fill_mask.start()
            while self._segments:  # popped, since they refer to `self` and the cycle would hold on to memory
                self._points = self._segments.pop(0)(self._points)
        return self._points

    def _interpolate(
        self, patches: Tensor, grid: Tensor, interpolation: Interpolation, fill: FillValues
    ) -> Tensor:
        result = sample_with_border(patches, grid.movedim(1, -1), interpolation)
        colours = fill_tensor(fill, self._device, self._dtype)
        return self._fill_mask.fill(result, colours, is_finite=not self._may_hold_nan)

    def _gather(self, images: Tensor, positions: Tensor, fill: FillValues) -> Tensor:
        patches = view_as_signed(images)
        batch, channels, *size = patches.shape
        count = math.prod(size)
        index_dtype = torch.int32 if count < 2**31 and batch * channels == 1 else torch.int64
        index = self._flat_indices(positions, size)
        # The fill is appended as one more pixel, so that a single lookup pads any dtype exactly.
        index = self._fill_mask.fill(index, index.new_full((1, 1), count), is_finite=True).to(index_dtype)
        pixels = patches.new_empty((batch, channels, count + 1))
        pixels[..., :count].unflatten(-1, size).copy_(patches)
        pixels[..., count] = view_as_signed(fill_tensor(fill, self._device, images.dtype))
        if index_dtype == torch.int32:
            picked = pixels.view(-1).index_select(0, index.view(-1))
        else:
            picked = pixels.gather(2, index.view(batch, 1, -1).expand(-1, channels, -1))
        return view_as_dtype(picked.view(batch, channels, *index.shape[2:]), images.dtype)

    @staticmethod
    def _flat_indices(positions: Tensor, size: Sequence[int]) -> Tensor:
        """The (B, 1, ...) flat index of the pixel at each position. Overwrites `positions`."""
        for pixels, side in zip(positions.unbind(1), size[::-1], strict=True):
            pixels.clamp_(0, side - 1)
        whole = positions.floor_() if math.prod(size) < _MAX_EXACT_FLOAT32 else positions.long()
        index, *others = whole.chunk(len(size), dim=1)
        for coordinate, pixels in enumerate(others, start=1):
            index.add_(pixels, alpha=math.prod(size[-coordinate:]))
        return index

    def _prepare_aligned_field(self, fields: NDArray[np.float32], matrices: Matrix) -> Callable[[], Tensor]:
        """Returns a function that gives the displaced pixel centres, interpolating axis by axis.

        It overwrites `fields`. A centre outside the field is fill anyway, and is clamped to its edge.
        """
        # Add each node's position: interpolating that sum equals adding the interpolated displacement.
        for coordinate, count in enumerate(fields.shape[:1:-1]):
            fields[:, coordinate] += (np.arange(count) / (count - 1)).reshape(-1, *(1,) * coordinate)
        nodes, taps = self._transfer.add(fields, self._dtype), []
        for coordinate, part in enumerate(self._fill_mask.box[::-1]):
            row, last = matrices[:, coordinate], fields.shape[-1 - coordinate] - 1
            unit = row[:, coordinate, None] * np.arange(part.start + 0.5, part.stop) + row[:, -1:]
            indices, weights = kernel_taps(unit.clip(0, 1) * last)
            indices = indices.clip(0, last)
            taps.append((self._transfer.add(indices, torch.int64), self._transfer.add(weights, self._dtype)))

        def displace() -> Tensor:
            moved = nodes()
            for coordinate, (indices, weights) in enumerate(taps):
                dim = moved.ndim - 1 - coordinate
                if coordinate == 0:  # transposed, since whole rows filter much faster, and it is still small
                    moved = filter_axis(moved.mT, dim - 1, indices(), weights()).mT
                else:
                    moved = filter_axis(moved, dim, indices(), weights())
            return moved

        return displace

    def _prepare_to_footprint(self, scales: np.ndarray, offset: float) -> Callable[[Points], Tensor]:
        """Returns a function that maps points into the footprints, scaled to `offset + scales * (0..1)`."""
        matrices = _stack_matrices(self._plans)
        matrices[:, :-1] = matrices[:, :-1] * scales[:, ::-1, None] + offset * matrices[:, -1:]
        return self._prepare_matrices(matrices)

    def _prepare_matrices(self, matrices: Matrix) -> Callable[[Points], Tensor]:
        """Returns a function that maps points by each sample's matrix, to (B, rank, *size)."""
        projective = any(map(is_perspective, matrices[:, -1].tolist()))
        rows = self._transfer.add(matrices if projective else matrices[:, :-1], self._dtype)
        return lambda points: _apply_matrices(points, rows())


def _apply_matrices(coordinates: Points, rows: Tensor) -> Tensor:
    """Maps points by (B, rank, rank + 1) affine matrices, or square projective ones."""
    *columns, total = rows.view(*rows.shape, *(1,) * len(coordinates)).unbind(2)
    # Not a matmul, which autocast and TF32 would round by whole pixels.
    (first_column, first), *others = zip(columns, coordinates, strict=True)
    if first.ndim == 1:  # only the last sum is of full size
        total = torch.addcmul(total, first_column, first)
        for column, points in others:
            total = total + column * points
    else:
        # Expanded to a whole row, since the CPU does not vectorise an operation with two broadcast inputs.
        offsets = total.expand(*total.shape[:-1], first.shape[-1]).contiguous()
        total = torch.addcmul(offsets, first_column, first)
        for column, points in others:
            total.addcmul_(column, points)
    is_projective = rows.shape[1] > len(coordinates)
    return (total[:, :-1] / total[:, -1:]).nan_to_num_(-1.0) if is_projective else total


def _stack_matrices(parts: Sequence[WarpSegment | GridPlan]) -> Matrix:
    return np.array([part.matrix for part in parts])


def _footprint_size(plan: GridPlan) -> tuple[int, ...]:
    return tuple(stop - first for first, stop in plan.footprint)
