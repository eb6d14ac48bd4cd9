"""Resampling at a position for every pixel: rotations, perspectives, fields and folded borders."""

import math
from collections.abc import Sequence
from itertools import takewhile

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from vizaug.core.borders import FillValues, fill_table, fold
from vizaug.core.move import Interpolation, Matrix, is_perspective, read_field
from vizaug.core.tensors import as_dtype, as_signed, upload, working_dtype
from vizaug.ops.outside import Outside
from vizaug.ops.resizing.filtering import filter_axis
from vizaug.ops.routes import Axis, Dense, Leg
from vizaug.ops.separable import read_axes

# A centre that falls between two pixels goes to the later one, whatever float32 made of it.
_TIE_BREAK = 1e-3
_WHOLE_IN_FLOAT32 = 2**24


class DenseReader:
    """Follows routes of one kind back to the source once, then reads image and masks at those positions."""

    def __init__(self, routes: Sequence[Dense], device: torch.device, dtype: torch.dtype) -> None:
        self._routes = routes
        self._device = device
        self._may_hold_nan = dtype.is_floating_point
        self._dtype = dtype = working_dtype(dtype)
        size = routes[0].size
        columns = list(zip(*(route.legs for route in routes), strict=True))
        straight = [_matrices(legs) for legs in takewhile(lambda legs: legs[0].is_affine_cut, columns)]
        self._outside = Outside(size, straight, device, dtype)
        # One tensor for each coordinate. They broadcast, and stay 1-D until a field or a fold needs more.
        self._points: Sequence[Tensor] = self._outside.centres
        for legs in columns[len(straight) :]:
            matrices, action = _matrices(legs), legs[0].action
            if isinstance(action, np.ndarray):
                fields = np.array([leg.action for leg in legs])
                if self._points[0].ndim == 1 and legs[0].is_aligned_field:
                    moved = self._displaced_by_axis(fields, matrices)
                else:
                    unit = self._mapped(matrices)
                    moved = read_field(upload(fields, device, dtype), unit).add_(unit)
                self._points = moved.chunk(len(size), dim=1)
            elif action != "constant":
                extent = upload([leg.size[::-1] for leg in legs], device, dtype)
                folded = fold(self._mapped(matrices), action, extent[..., *(None,) * len(size)])
                self._points = folded.chunk(len(size), dim=1)
            else:
                self._outside.cut(self._mapped(matrices))

    def __call__(
        self, images: Tensor, interpolation: Interpolation, antialias: bool, fill: FillValues
    ) -> Tensor:
        """Nearest keeps the images' dtype; the other interpolations give floats."""
        if interpolation == "nearest":
            return self._pick(images, fill)
        sizes = [route.reduced if antialias else _lengths(route) for route in self._routes]
        patches = self._footprints(images, sizes, interpolation).to(self._dtype)
        grid = self._positions(2 * np.array(sizes) / patches.shape[2:], -1).movedim(1, -1)
        padding = "border"
        if self._device.type == "mps":  # which lacks that mode before torch 2.13
            reach = upload([1 - 1 / side for side in patches.shape[:1:-1]], self._device, self._dtype)
            grid, padding = grid.clamp(-reach, reach), "zeros"
        result = F.grid_sample(patches, grid, interpolation, padding_mode=padding, align_corners=False)
        colours = fill_table(fill, self._device, self._dtype)
        return self._outside.fill(result, colours, is_finite=not self._may_hold_nan)

    def _pick(self, images: Tensor, fill: FillValues) -> Tensor:
        sizes = [_lengths(route) for route in self._routes]
        patches = as_signed(self._footprints(images, sizes, "nearest"))
        batch, channels, *size = patches.shape
        count = math.prod(size)
        index_dtype = torch.int32 if count < 2**31 and batch * channels == 1 else torch.int64
        index = self._addresses(self._positions(np.array(sizes), _TIE_BREAK), size)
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

    def _displaced_by_axis(self, fields: NDArray[np.float32], matrices: Matrix) -> Tensor:
        """The output's centres moved by fields whose axes lie along its own, one axis at a time.

        It overwrites `fields`. A centre beyond their canvas, which is fill, stops at the edge.
        """
        # Where the nodes move to, between which positions are as linear as the shifts are.
        for coordinate, count in enumerate(fields.shape[:1:-1]):
            fields[:, coordinate] += (np.arange(count) / (count - 1)).reshape(-1, *(1,) * coordinate)
        moved = upload(fields, self._device, self._dtype)
        for coordinate, part in enumerate(self._outside.box[::-1]):
            row, dim = matrices[:, coordinate], moved.ndim - 1 - coordinate
            unit = row[:, coordinate, None] * np.arange(part.start + 0.5, part.stop) + row[:, -1:]
            last = moved.shape[dim] - 1
            before, share = np.divmod(unit.clip(0, 1) * last, 1)
            indices = upload(np.array([before, np.minimum(before + 1, last)]), self._device, torch.int64)
            weights = upload(np.array([1 - share, share]), self._device, self._dtype)
            if coordinate == 0:  # rows are filtered much faster than columns, and the field is still small
                moved = filter_axis(moved.mT, dim - 1, indices, weights).mT
            else:
                moved = filter_axis(moved, dim, indices, weights)
        return moved

    def _footprints(
        self, images: Tensor, sizes: Sequence[tuple[int, ...]], interpolation: Interpolation
    ) -> Tensor:
        """Each sample's footprint at its size, in one buffer; a smaller one repeats its edge to fill it."""
        axes = [
            [Axis.across(window, length) for window, length in zip(route.footprint, size, strict=True)]
            for route, size in zip(self._routes, sizes, strict=True)
        ]
        return read_axes(images, axes, interpolation, antialias=True, any_order=True)

    def _positions(self, scales: np.ndarray, offset: float) -> Tensor:
        """Positions in the footprints, on which 0..1 becomes `offset + scales * (0..1)`."""
        matrices = _matrices(self._routes)
        matrices[:, :-1] = matrices[:, :-1] * scales[:, ::-1, None] + offset * matrices[:, -1:]
        return self._mapped(matrices)

    def _mapped(self, matrices: Matrix) -> Tensor:
        """The current points through each sample's matrix, as (B, rank, *size)."""
        projective = any(map(is_perspective, matrices[:, -1].tolist()))
        rows = upload(matrices if projective else matrices[:, :-1], self._device, self._dtype)
        *columns, total = rows.view(*rows.shape, *(1,) * len(self._points)).unbind(2)
        # Products and sums, not a matmul: autocast and TF32 would cost whole pixels.
        (first_column, first), *others = zip(columns, self._points, strict=True)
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
        return (total[:, :-1] / total[:, -1:]).nan_to_num_(-1.0) if projective else total


def _matrices(parts: Sequence[Leg | Dense]) -> Matrix:
    return np.array([part.matrix for part in parts])


def _lengths(route: Dense) -> tuple[int, ...]:
    return tuple(stop - first for first, stop in route.footprint)
