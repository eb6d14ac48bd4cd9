"""Resampling at a position for every pixel: rotations, perspectives, fields and folded borders."""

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

# A centre that falls between two pixels goes to the later one, whatever float32 made of it.
_TIE_BREAK = 1e-3
_WHOLE_IN_FLOAT32 = 2**24

# One tensor for each coordinate. They broadcast, and stay 1-D until a field or a fold needs more.
Points = Sequence[Tensor]


class GridResampler:
    """Follows routes of one kind back to the source once, then reads image and masks at those positions."""

    def __init__(self, plans: Sequence[GridPlan], transfer: TransferBuffer, dtype: torch.dtype) -> None:
        self._plans = plans
        self._transfer = transfer
        self._device = transfer.device
        self._may_hold_nan = dtype.is_floating_point
        self._dtype = dtype = working_dtype(dtype)
        columns = list(zip(*(plan.segments for plan in plans), strict=True))
        straight = [
            _matrices(segments)
            for segments in takewhile(lambda segments: segments[0].is_affine_crop, columns)
        ]
        self._fill_mask = FillMask(plans[0].size, straight, transfer, dtype)
        self._points: Points = ()
        self._segments, at_centres = [], True
        for segments in columns[len(straight) :]:
            self._segments.append(self._following(segments, at_centres))
            at_centres = (
                at_centres and isinstance(segments[0].action, str) and segments[0].action == "constant"
            )

    def __call__(
        self, dtype: torch.dtype, interpolation: Interpolation, antialias: bool
    ) -> Callable[[Tensor, FillValues], Tensor]:
        """Reads images of `dtype`. Nearest keeps that dtype; the other interpolations give floats."""
        picks = interpolation == "nearest"
        sizes = [plan.prefiltered_size if antialias and not picks else _lengths(plan) for plan in self._plans]
        # Each sample's footprint at its size, in one buffer; a smaller one repeats its edge to fill it.
        axes = [
            [
                AxisPlan.from_window(window, length)
                for window, length in zip(plan.footprint, size, strict=True)
            ]
            for plan, size in zip(self._plans, sizes, strict=True)
        ]
        footprints = prepare_axis_resample(
            axes, self._transfer, dtype, interpolation, antialias=True, any_order=True
        )
        if picks:
            to_pixels = self._placing(np.array(sizes), _TIE_BREAK)
            return lambda images, fill: self._pick(footprints(images), to_pixels(self._traced()), fill)
        to_grid = self._placing(2 * np.array(sizes) / list(map(max, zip(*sizes, strict=True))), -1)
        return lambda images, fill: self._sample(
            footprints(images).to(self._dtype), to_grid(self._traced()), interpolation, fill
        )

    def _following(self, segments: Sequence[WarpSegment], at_centres: bool) -> Callable[[Points], Points]:
        """Takes points along one leg of each route."""
        matrices, action, rank = _matrices(segments), segments[0].action, len(segments[0].size)
        if at_centres and segments[0].is_aligned_field:
            displaced = self._displacing_by_axis(np.array([segment.action for segment in segments]), matrices)
            return lambda _: displaced().chunk(rank, dim=1)
        mapped = self._mapping(matrices)
        if isinstance(action, np.ndarray):
            fields = self._transfer.add([segment.action for segment in segments], self._dtype)
            return lambda points: sample_field(fields(), unit := mapped(points)).add_(unit).chunk(rank, dim=1)
        if action != "constant":
            extent = self._transfer.add([segment.size[::-1] for segment in segments], self._dtype)
            return lambda points: apply_border(mapped(points), action, extent()[..., *(None,) * rank]).chunk(
                rank, dim=1
            )

        def cut(points: Points) -> Points:
            self._fill_mask.cut(mapped(points))
            return points

        return cut

    def _traced(self) -> Points:
        """The output's centres after the last leg."""
        if not self._points:
            self._points = self._fill_mask.start()
            while (
                self._segments
            ):  # which refer to this reader, and would leave its memory to the cycle collector
                self._points = self._segments.pop(0)(self._points)
        return self._points

    def _sample(
        self, patches: Tensor, grid: Tensor, interpolation: Interpolation, fill: FillValues
    ) -> Tensor:
        result = sample_with_border(patches, grid.movedim(1, -1), interpolation)
        colours = fill_tensor(fill, self._device, self._dtype)
        return self._fill_mask.fill(result, colours, is_finite=not self._may_hold_nan)

    def _pick(self, images: Tensor, positions: Tensor, fill: FillValues) -> Tensor:
        patches = view_as_signed(images)
        batch, channels, *size = patches.shape
        count = math.prod(size)
        index_dtype = torch.int32 if count < 2**31 and batch * channels == 1 else torch.int64
        index = self._addresses(positions, size)
        # The fill is one more pixel after the last, so that any dtype is padded exactly by the one lookup.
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
    def _addresses(positions: Tensor, size: Sequence[int]) -> Tensor:
        """The (B, 1, ...) flat index of the pixel under each position. Floats need no new memory for it."""
        for pixels, side in zip(positions.unbind(1), size[::-1], strict=True):
            pixels.clamp_(0, side - 1)
        whole = positions.floor_() if math.prod(size) < _WHOLE_IN_FLOAT32 else positions.long()
        index, *others = whole.chunk(len(size), dim=1)
        for coordinate, pixels in enumerate(others, start=1):
            index.add_(pixels, alpha=math.prod(size[-coordinate:]))
        return index

    def _displacing_by_axis(self, fields: NDArray[np.float32], matrices: Matrix) -> Callable[[], Tensor]:
        """The output's centres moved by fields whose axes lie along its own, one axis at a time.

        It overwrites `fields`. A centre beyond their canvas, which is fill, stops at the edge.
        """
        # Where the nodes move to, between which positions are as linear as the shifts are.
        for coordinate, count in enumerate(fields.shape[:1:-1]):
            fields[:, coordinate] += (np.arange(count) / (count - 1)).reshape(-1, *(1,) * coordinate)
        nodes, taps = self._transfer.add(fields, self._dtype), []
        for coordinate, part in enumerate(self._fill_mask.box[::-1]):
            row, last = matrices[:, coordinate], fields.shape[-1 - coordinate] - 1
            unit = row[:, coordinate, None] * np.arange(part.start + 0.5, part.stop) + row[:, -1:]
            before, share = np.divmod(unit.clip(0, 1) * last, 1)
            indices = self._transfer.add([before, np.minimum(before + 1, last)], torch.int64)
            taps.append((indices, self._transfer.add([1 - share, share], self._dtype)))

        def displaced() -> Tensor:
            moved = nodes()
            for coordinate, (indices, weights) in enumerate(taps):
                dim = moved.ndim - 1 - coordinate
                if (
                    coordinate == 0
                ):  # rows are filtered much faster than columns, and the field is still small
                    moved = filter_axis(moved.mT, dim - 1, indices(), weights()).mT
                else:
                    moved = filter_axis(moved, dim, indices(), weights())
            return moved

        return displaced

    def _placing(self, scales: np.ndarray, offset: float) -> Callable[[Points], Tensor]:
        """To positions in the footprints, on which 0..1 becomes `offset + scales * (0..1)`."""
        matrices = _matrices(self._plans)
        matrices[:, :-1] = matrices[:, :-1] * scales[:, ::-1, None] + offset * matrices[:, -1:]
        return self._mapping(matrices)

    def _mapping(self, matrices: Matrix) -> Callable[[Points], Tensor]:
        """Takes points through each sample's matrix, to (B, rank, *size)."""
        projective = any(map(is_perspective, matrices[:, -1].tolist()))
        rows = self._transfer.add(matrices if projective else matrices[:, :-1], self._dtype)
        return lambda points: _mapped(points, rows())


def _mapped(coordinates: Points, rows: Tensor) -> Tensor:
    """Through (B, rank, rank + 1) affine maps, or square projective ones."""
    *columns, total = rows.view(*rows.shape, *(1,) * len(coordinates)).unbind(2)
    # Products and sums, not a matmul: autocast and TF32 would cost whole pixels.
    (first_column, first), *others = zip(columns, coordinates, strict=True)
    if first.ndim == 1:  # only the last sum is of full size
        total = torch.addcmul(total, first_column, first)
        for column, points in others:
            total = total + column * points
    else:
        # As a whole row, since the CPU vectorises no operation that has two constants.
        offsets = total.expand(*total.shape[:-1], first.shape[-1]).contiguous()
        total = torch.addcmul(offsets, first_column, first)
        for column, points in others:
            total.addcmul_(column, points)
    is_projective = rows.shape[1] > len(coordinates)
    return (total[:, :-1] / total[:, -1:]).nan_to_num_(-1.0) if is_projective else total


def _matrices(parts: Sequence[WarpSegment | GridPlan]) -> Matrix:
    return np.array([part.matrix for part in parts])


def _lengths(plan: GridPlan) -> tuple[int, ...]:
    return tuple(stop - first for first, stop in plan.footprint)
