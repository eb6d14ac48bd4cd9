"""Resampling at a position for every pixel: rotations, perspectives, fields and folded borders."""

import math
from collections.abc import Callable, Sequence
from itertools import takewhile

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from vizaug.core.borders import FillValues, fill_table, fold
from vizaug.core.move import Interpolation, Matrix, is_perspective, read_field
from vizaug.core.tensors import as_dtype, as_signed, working_dtype
from vizaug.core.uploads import Parcel
from vizaug.ops.grid_sampling import sample_with_border
from vizaug.ops.outside import Outside
from vizaug.ops.resizing.filtering import filter_axis
from vizaug.ops.routes import Axis, Dense, Leg
from vizaug.ops.separable import axes_reading

# A centre that falls between two pixels goes to the later one, whatever float32 made of it.
_TIE_BREAK = 1e-3
_WHOLE_IN_FLOAT32 = 2**24

# One tensor for each coordinate. They broadcast, and stay 1-D until a field or a fold needs more.
Points = Sequence[Tensor]


class DenseReader:
    """Follows routes of one kind back to the source once, then reads image and masks at those positions."""

    def __init__(self, routes: Sequence[Dense], parcel: Parcel, dtype: torch.dtype) -> None:
        self._routes = routes
        self._parcel = parcel
        self._device = parcel.device
        self._may_hold_nan = dtype.is_floating_point
        self._dtype = dtype = working_dtype(dtype)
        columns = list(zip(*(route.legs for route in routes), strict=True))
        straight = [_matrices(legs) for legs in takewhile(lambda legs: legs[0].is_affine_cut, columns)]
        self._outside = Outside(routes[0].size, straight, parcel, dtype)
        self._points: Points = ()
        self._legs, at_centres = [], True
        for legs in columns[len(straight) :]:
            self._legs.append(self._following(legs, at_centres))
            at_centres = at_centres and isinstance(legs[0].action, str) and legs[0].action == "constant"

    def __call__(
        self, dtype: torch.dtype, interpolation: Interpolation, antialias: bool
    ) -> Callable[[Tensor, FillValues], Tensor]:
        """Reads images of `dtype`. Nearest keeps that dtype; the other interpolations give floats."""
        picks = interpolation == "nearest"
        sizes = [route.reduced if antialias and not picks else _lengths(route) for route in self._routes]
        # Each sample's footprint at its size, in one buffer; a smaller one repeats its edge to fill it.
        axes = [
            [Axis.across(window, length) for window, length in zip(route.footprint, size, strict=True)]
            for route, size in zip(self._routes, sizes, strict=True)
        ]
        footprints = axes_reading(axes, self._parcel, dtype, interpolation, antialias=True, any_order=True)
        if picks:
            to_pixels = self._placing(np.array(sizes), _TIE_BREAK)
            return lambda images, fill: self._pick(footprints(images), to_pixels(self._traced()), fill)
        to_grid = self._placing(2 * np.array(sizes) / list(map(max, zip(*sizes, strict=True))), -1)
        return lambda images, fill: self._sample(
            footprints(images).to(self._dtype), to_grid(self._traced()), interpolation, fill
        )

    def _following(self, legs: Sequence[Leg], at_centres: bool) -> Callable[[Points], Points]:
        """Takes points along one leg of each route."""
        matrices, action, rank = _matrices(legs), legs[0].action, len(legs[0].size)
        if at_centres and legs[0].is_aligned_field:
            displaced = self._displacing_by_axis(np.array([leg.action for leg in legs]), matrices)
            return lambda _: displaced().chunk(rank, dim=1)
        mapped = self._mapping(matrices)
        if isinstance(action, np.ndarray):
            fields = self._parcel.add([leg.action for leg in legs], self._dtype)
            return lambda points: read_field(fields(), unit := mapped(points)).add_(unit).chunk(rank, dim=1)
        if action != "constant":
            extent = self._parcel.add([leg.size[::-1] for leg in legs], self._dtype)
            return lambda points: fold(mapped(points), action, extent()[..., *(None,) * rank]).chunk(
                rank, dim=1
            )

        def cut(points: Points) -> Points:
            self._outside.cut(mapped(points))
            return points

        return cut

    def _traced(self) -> Points:
        """The output's centres after the last leg."""
        if not self._points:
            self._points = self._outside.start()
            while self._legs:  # which refer to this reader, and would leave its memory to the cycle collector
                self._points = self._legs.pop(0)(self._points)
        return self._points

    def _sample(
        self, patches: Tensor, grid: Tensor, interpolation: Interpolation, fill: FillValues
    ) -> Tensor:
        result = sample_with_border(patches, grid.movedim(1, -1), interpolation)
        colours = fill_table(fill, self._device, self._dtype)
        return self._outside.fill(result, colours, is_finite=not self._may_hold_nan)

    def _pick(self, images: Tensor, positions: Tensor, fill: FillValues) -> Tensor:
        patches = as_signed(images)
        batch, channels, *size = patches.shape
        count = math.prod(size)
        index_dtype = torch.int32 if count < 2**31 and batch * channels == 1 else torch.int64
        index = self._addresses(positions, size)
        # The fill is one more pixel after the last, so that any dtype is padded exactly by the one lookup.
        index = self._outside.fill(index, index.new_full((1, 1), count), is_finite=True).to(index_dtype)
        pixels = patches.new_empty((batch, channels, count + 1))
        pixels[..., :count].unflatten(-1, size).copy_(patches)
        pixels[..., count] = as_signed(fill_table(fill, self._device, images.dtype))
        if index_dtype == torch.int32:
            picked = pixels.view(-1).index_select(0, index.view(-1))
        else:
            picked = pixels.gather(2, index.view(batch, 1, -1).expand(-1, channels, -1))
        return as_dtype(picked.view(batch, channels, *index.shape[2:]), images.dtype)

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
        nodes, taps = self._parcel.add(fields, self._dtype), []
        for coordinate, part in enumerate(self._outside.box[::-1]):
            row, last = matrices[:, coordinate], fields.shape[-1 - coordinate] - 1
            unit = row[:, coordinate, None] * np.arange(part.start + 0.5, part.stop) + row[:, -1:]
            before, share = np.divmod(unit.clip(0, 1) * last, 1)
            indices = self._parcel.add([before, np.minimum(before + 1, last)], torch.int64)
            taps.append((indices, self._parcel.add([1 - share, share], self._dtype)))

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
        matrices = _matrices(self._routes)
        matrices[:, :-1] = matrices[:, :-1] * scales[:, ::-1, None] + offset * matrices[:, -1:]
        return self._mapping(matrices)

    def _mapping(self, matrices: Matrix) -> Callable[[Points], Tensor]:
        """Takes points through each sample's matrix, to (B, rank, *size)."""
        projective = any(map(is_perspective, matrices[:, -1].tolist()))
        rows = self._parcel.add(matrices if projective else matrices[:, :-1], self._dtype)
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


def _matrices(parts: Sequence[Leg | Dense]) -> Matrix:
    return np.array([part.matrix for part in parts])


def _lengths(route: Dense) -> tuple[int, ...]:
    return tuple(stop - first for first, stop in route.footprint)
