"""Axis-aligned warps, one axis at a time, by tables of taps. This also antialiases for `grid`."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from vizaug.backends.warp_plan import AxisPlan, SeparableWarp
from vizaug.core.borders import FillValues, fill_outside
from vizaug.core.move import POSITION_SLACK, Interpolation
from vizaug.core.tensors import working_dtype
from vizaug.core.transfer import TransferBuffer
from vizaug.ops.resizing.filtering import broadcast_along, filter_axis, gather_axis
from vizaug.ops.resizing.kernels import cubic_parameter, kernel_taps, renormalize_taps
from vizaug.ops.resizing.taps import TapTable

# From images and a fill to a copy of the images: in their dtype if pixels are only copied, else as floats.
ResampleFn = Callable[[Tensor, FillValues], Tensor]


def prepare_separable(
    warp: SeparableWarp,
    dtype: torch.dtype,
    transfer: TransferBuffer,
    interpolation: Interpolation,
    antialias: bool,
) -> ResampleFn:
    """`dtype` is the float type to compute in."""
    resample_axes = prepare_axes(warp.axes, dtype, transfer, interpolation, antialias)
    spans = None
    if any(axis.stop - axis.first < axis.length for axes in warp.axes for axis in axes):
        spans = transfer.add([[(axis.first, axis.stop) for axis in axes] for axes in warp.axes], torch.int64)

    def resample(images: Tensor, fill: FillValues) -> Tensor:
        images = resample_axes(images.permute(0, 1, *(2 + axis for axis in warp.order))).contiguous()
        if spans is None:
            return images
        inside = torch.ones((), dtype=torch.bool, device=images.device)
        for dim, (first, stop) in enumerate(spans().permute(1, 2, 0)[..., None], start=2):
            pixels = torch.arange(images.shape[dim], device=images.device)
            inside = inside & broadcast_along((pixels >= first) & (pixels < stop), dim, images.ndim)
        return fill_outside(images, inside, fill)

    return resample


def prepare_axes(
    axes: Sequence[Sequence[AxisPlan]] | NDArray[np.float64],
    dtype: torch.dtype,
    transfer: TransferBuffer,
    interpolation: Interpolation,
    antialias: bool,
) -> Callable[[Tensor], Tensor]:
    """Resamples without fill. Each axis gets the batch's longest length, by repeating the edge."""
    passes = []
    for dim, table in enumerate(np.array(axes, np.float64).transpose(1, 2, 0)[..., None], start=2):
        passes.append(_prepare_axis(dim, table, dtype, transfer, interpolation, antialias))
    windows, functions = zip(*passes, strict=True)

    def resample(images: Tensor) -> Tensor:
        images = images[:, :, *windows]
        for function in functions:
            images = function(images)
        return images

    return resample


def apply_taps(images: Tensor, tables: Mapping[int, TapTable]) -> Tensor:
    """Resizes each axis in `tables` by its table, which is the same for all samples."""
    transfer, dtype = TransferBuffer(images.device), working_dtype(images.dtype)
    passes = [
        (dim, transfer.add(pixels[:, None], torch.int64), transfer.add(weights[:, None], dtype))
        for dim, (pixels, weights) in sorted(tables.items())
    ]
    # The last axis is the slowest to filter, so do it when there are fewest rows.
    if tables[min(tables)][0].shape[1] > images.shape[min(tables)]:
        passes.reverse()
    for dim, indices, weights in passes:
        images = filter_axis(images, dim, indices(), weights())
    return images


def _prepare_axis(
    dim: int,
    table: NDArray[np.float64],
    dtype: torch.dtype,
    transfer: TransferBuffer,
    interpolation: Interpolation,
    antialias: bool,
) -> tuple[slice, Callable[[Tensor], Tensor]]:
    """The source pixels that any sample reads, and a function of those. `table` is (fields, B, 1)."""
    scale, offset, lengths, low, high, first, stop, is_whole = table
    length, last = int(lengths.max()), np.maximum(stop - 1, first)
    ends, margin = scale * [first, stop] + offset, 2 * np.maximum(abs(scale), 1) + 1
    origin = int(np.floor(ends.min(0) - margin).clip(low, high - 1).min())
    window = slice(origin, int(np.ceil(ends.max(0) + margin).clip(low + 1, high).max()))
    if interpolation == "nearest" or is_whole.all():
        # In float64 on the CPU, so that every device breaks a tie between two pixels in the same way.
        positions = scale * (np.arange(length).clip(first, last) + 0.5) + offset + POSITION_SLACK
        indices = transfer.add(np.floor(positions).clip(low, high - 1) - origin, torch.int64)
        return window, lambda images: gather_axis(images, dim, indices())

    numbers = transfer.add([scale, offset - origin, low - origin, high - 1 - origin, first, last], dtype)
    widest = max(float(abs(scale).max()), 1) if antialias else 1

    def filter(images: Tensor) -> Tensor:
        scale, offset, low, high, first, last = numbers()
        pixels = torch.arange(length, device=images.device, dtype=dtype)
        positions = scale * (pixels.clamp(first, last) + 0.5) + offset - 0.5
        cubic = cubic_parameter(interpolation, antialias)
        indices, weights = kernel_taps(positions, cubic, scale.abs().clamp(1, widest), widest)
        if antialias:  # taps beyond the window are dropped; without antialiasing they read its edge
            weights = renormalize_taps(weights, (indices >= low) & (indices <= high))
        # A tap without weight reads the nearest pixel, so that it cannot spread a NaN.
        indices = indices.where(weights != 0, positions.round()).clamp(low, high)
        return filter_axis(images, dim, indices.clamp(0, images.shape[dim] - 1).long(), weights)

    return window, filter
