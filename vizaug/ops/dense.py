"""Resampling at a position for every pixel: rotations, perspectives, fields and folded borders."""

import math
from collections.abc import Sequence
from itertools import takewhile

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from vizaug.core.borders import FillValues, fill_table, fold
from vizaug.core.move import Interpolation, Matrix, is_perspective, read_field
from vizaug.core.tensors import as_dtype, as_signed, upload, working_dtype
from vizaug.ops.outside import Outside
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
        straight = [_matrices(legs) for legs in takewhile(_are_affine_cuts, columns)]
        self._outside = Outside(size, straight, device, dtype)
        # One tensor for each coordinate. They broadcast, and stay 1-D until a field or a fold needs more.
        self._points: Sequence[Tensor] = self._outside.centres
        for legs in columns[len(straight) :]:
            unit, action = self._mapped(_matrices(legs)), legs[0].action
            if isinstance(action, np.ndarray):
                fields = upload(np.stack([leg.action for leg in legs]), device, dtype)
                self._points = read_field(fields, unit).add_(unit).split(1, dim=1)
            elif action != "constant":
                extent = upload([leg.size[::-1] for leg in legs], device, dtype)
                self._points = fold(unit, action, extent[..., *(None,) * len(size)]).split(1, dim=1)
            else:
                self._outside.cut(unit)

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
        index, *others = whole.split(1, dim=1)
        for coordinate, pixels in enumerate(others, start=1):
            index.add_(pixels, alpha=math.prod(size[-coordinate:]))
        return index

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
        projective = _is_projective(matrices)
        rows = upload(matrices if projective else matrices[:, :-1], self._device, self._dtype)
        *columns, total = rows.view(*rows.shape, *(1,) * len(self._points)).unbind(2)
        is_dense = self._points[0].ndim > 1
        # Products and sums, not a matmul: autocast and TF32 would cost whole pixels.
        for column, points in zip(columns, self._points, strict=True):
            term = column * points
            total = term.add_(total) if is_dense else total + term
        return (total[:, :-1] / total[:, -1:]).nan_to_num_(-1.0) if projective else total


def _matrices(parts: Sequence[Leg | Dense]) -> Matrix:
    return np.array([part.matrix for part in parts])


def _are_affine_cuts(legs: Sequence[Leg]) -> bool:
    action = legs[0].action
    return isinstance(action, str) and action == "constant" and not _is_projective(_matrices(legs))


def _is_projective(matrices: Matrix) -> bool:
    return any(map(is_perspective, matrices[:, -1].tolist()))


def _lengths(route: Dense) -> tuple[int, ...]:
    return tuple(stop - first for first, stop in route.footprint)
