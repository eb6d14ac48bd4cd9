"""Runs a `SeparablePlan`, one axis at a time. It also antialiases for `resample_grid`, and builds pyramids.

A single sample on the CPU uses slices and `F.interpolate` where it can; everything else uses tables of taps.
The result keeps its dtype if pixels were only copied, or went through the CPU's uint8 kernel, and is float
otherwise.
"""

import math
import sys
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from vizaug.core.borders import FillValues, fill_tensor
from vizaug.core.move import EPSILON, Interpolation
from vizaug.core.tensors import view_as_dtype, view_as_signed, working_dtype
from vizaug.core.transfer import LazyTensor, TransferBuffer
from vizaug.ops.resample_plan import AxisPlan, SeparablePlan
from vizaug.ops.resizing.filtering import broadcast_along, filter_axis, gather_axis
from vizaug.ops.resizing.kernels import TORCH_CUBIC_A, kernel_taps, renormalize_taps

# `F.interpolate` on the whole window, then a crop, beats taps until it computes this many times too much.
_MAX_NATIVE_WASTE = 4


def prepare_separable(
    plans: Sequence[SeparablePlan],
    transfer: TransferBuffer,
    dtype: torch.dtype,
    interpolation: Interpolation,
    antialias: bool,
) -> Callable[[Tensor, FillValues], Tensor]:
    """Returns a function of (images, fill) that runs plans with equal keys. It always makes a copy."""
    axes, order = [plan.axes for plan in plans], plans[0].order
    is_padded = any(axis.visible != (0, axis.length) for sample in axes for axis in sample)
    # For one CPU sample, pasting the visible part onto the fill is several times faster than masking.
    is_inset = is_padded and _is_single_cpu_sample(axes, transfer)
    is_inset = is_inset and all(axis.visible[0] < axis.visible[1] for axis in axes[0])
    parts = [[axis.visible_part() for axis in axes[0]]] if is_inset else axes
    resample_axes = prepare_axis_resample(parts, transfer, dtype, interpolation, antialias)
    visible = None
    if is_padded and not is_inset:
        visible = transfer.add([[axis.visible for axis in sample] for sample in axes], torch.int64)

    def resample(images: Tensor, fill: FillValues) -> Tensor:
        result = resample_axes(images)
        if is_inset:
            result = _paste_on_fill(result, axes[0], fill)
        elif visible is not None:
            result = _fill_around(result, visible(), fill)
        if order != (0, 1, 2)[: len(order)]:
            result = result.permute(0, 1, *(2 + axis for axis in order)).contiguous()
        return result.clone() if result.untyped_storage() is images.untyped_storage() else result

    return resample


def prepare_axis_resample(
    axes: Sequence[Sequence[AxisPlan]],
    transfer: TransferBuffer,
    dtype: torch.dtype,
    interpolation: Interpolation,
    antialias: bool,
    *,
    any_order: bool = False,
) -> Callable[[Tensor], Tensor]:
    """Like `prepare_separable`, but without fill or transposition, and the result may be a view.

    Each axis gets the longest length in the batch, and pixels beyond `visible` repeat the edge. uint8 is
    rounded after each axis, in torch's order of axes unless `any_order` allows a faster one.
    """
    prepare_tables = partial(_prepare_tables, axes, transfer, dtype, interpolation, antialias)
    if not _is_single_cpu_sample(axes, transfer):
        return prepare_tables()

    def resample(image: Tensor) -> Tensor:
        result = _resample_natively(image, axes[0], interpolation, antialias, any_order)
        return prepare_tables()(image) if result is None else result

    return resample


def _is_single_cpu_sample(axes: Sequence[Sequence[AxisPlan]], transfer: TransferBuffer) -> bool:
    return len(axes) == 1 and transfer.device.type == "cpu"


def _prepare_tables(
    axes: Sequence[Sequence[AxisPlan]],
    transfer: TransferBuffer,
    dtype: torch.dtype,
    interpolation: Interpolation,
    antialias: bool,
) -> Callable[[Tensor], Tensor]:
    passes: list[tuple[Sequence[AxisPlan], tuple[int, int], bool, LazyTensor]] = []
    for column in zip(*axes, strict=True):
        origin, _ = span = _source_span(column)
        is_nearest = interpolation == "nearest" or all(axis.is_whole for axis in column)
        if is_nearest:
            table = transfer.add(_nearest_indices(column) - origin, torch.int64)
        else:
            numbers = _plan_table(column)
            numbers[1:4] -= origin
            table = transfer.add(numbers, working_dtype(dtype))
        passes.append((column, span, is_nearest, table))

    def resample(images: Tensor) -> Tensor:
        images = images[:, :, *(slice(*span) for _, span, _, _ in passes)]
        for dim, (column, _, is_nearest, table) in enumerate(passes, start=2):
            if is_nearest:
                images = gather_axis(images, dim, table())
            else:
                taps = _batch_taps(column, table(), images.shape[dim], interpolation, antialias)
                images = filter_axis(images, dim, *taps)
        return images

    return resample


def _resample_natively(
    image: Tensor, axes: Sequence[AxisPlan], interpolation: Interpolation, antialias: bool, any_order: bool
) -> Tensor | None:
    """One CPU sample by slices and `F.interpolate`, or None if those cannot express the plan."""
    windows, size, cuts, flipped = [], [], [], []
    whole, kept = True, 1
    for dim, (scale, offset, length, (low, high), (first, stop), is_whole) in enumerate(axes, start=2):
        # The window's start and extent in output pixels.
        start, extent = ((low if scale > 0 else high) - offset) / scale, (high - low) / abs(scale)
        if stop - first < length or abs(start - round(start)) + abs(extent - round(extent)) > 1e3 * EPSILON:
            return None
        start, extent = round(start), round(extent)
        windows.append(slice(low, high))
        size.append(extent)
        whole, kept = whole and is_whole, kept * length
        if stop - first < extent:
            cuts.append((dim, first - start if scale > 0 else start + extent - stop, stop - first))
        if scale < 0:
            flipped.append(dim)

    result = image[:, :, *windows]
    if not whole:
        if interpolation == "nearest" or len(size) != 2 or size[0] * size[1] > _MAX_NATIVE_WASTE * kept:
            return None
        if size[1] == 1:  # torch's antialiasing is wrong for an output that is one pixel wide
            return None
        result = _interpolate(result, size, interpolation, antialias, any_order)
    for cut in cuts:
        result = result.narrow(*cut)
    if flipped:
        result = view_as_dtype(view_as_signed(result).flip(flipped), result.dtype)
    return result


def _interpolate(
    image: Tensor, size: list[int], interpolation: Interpolation, antialias: bool, any_order: bool
) -> Tensor:
    # The 8-bit kernel is several times faster, but clips bicubic's overshoot between its two passes.
    if image.dtype != torch.uint8 or interpolation != "bilinear":
        floats = image.to(working_dtype(image.dtype))
        return F.interpolate(floats, size, mode=interpolation, antialias=antialias)
    # The 8-bit kernel needs channels-last memory with 3 or 4 channels, and is slow to convert to that.
    _, channels, height, width = shape = image.shape
    _, *strides = image.stride()
    if channels in (3, 4) and strides[0] == 1:
        # torch also looks at the batch axis's stride to recognise channels-last.
        image = image.as_strided(shape, (height * strides[1], *strides))
    elif channels <= 4 and sys.byteorder == "little":
        words = image[:, 0].to(torch.int32, memory_format=torch.contiguous_format)
        for channel in range(1, channels):
            words |= image[:, channel].int() << (8 * channel)
        image = words[..., None].view(torch.uint8).permute(0, 3, 1, 2)
    # The horizontal pass comes first and is far slower, so reduce the number of rows before it.
    if any_order and size[0] < height and size[1] != width > 1:
        image = F.interpolate(image, (size[0], width), mode="bilinear", antialias=antialias)
    image = F.interpolate(image, size, mode="bilinear", antialias=antialias)
    return image if image.shape[1] == channels else image[:, :channels]


def _source_span(column: Sequence[AxisPlan]) -> tuple[int, int]:
    """The (start, stop) of the source pixels that any sample reads. `column` is one axis of each sample."""
    firsts, stops = [], []
    for axis in column:
        low, high = sorted(axis.scale * end + axis.offset for end in axis.visible)
        margin = 2 * max(abs(axis.scale), 1) + 1
        firsts.append(min(max(axis.window[0], math.floor(low - margin)), axis.window[1] - 1))
        stops.append(max(min(axis.window[1], math.ceil(high + margin)), axis.window[0] + 1))
    return min(firsts), max(stops)


def _plan_table(column: Sequence[AxisPlan]) -> np.ndarray:
    """(6, B, 1): scale, offset, and the first and last pixel of the window and of the visible part."""
    rows = [
        (a.scale, a.offset, a.window[0], a.window[1] - 1, a.visible[0], max(a.visible[1] - 1, a.visible[0]))
        for a in column
    ]
    return np.array(rows, dtype=np.float64).T[..., None]


def _nearest_indices(column: Sequence[AxisPlan]) -> np.ndarray:
    # In float64 on the CPU, so that every device breaks a tie between two pixels in the same way.
    scale, offset, low, high, first, last = _plan_table(column)
    centres = np.arange(max(axis.length for axis in column)).clip(first, last) + 0.5
    return np.asarray(np.floor(scale * centres + offset + 1e3 * EPSILON).clip(low, high))


def _batch_taps(
    column: Sequence[AxisPlan], table: Tensor, extent: int, interpolation: Interpolation, antialias: bool
) -> tuple[Tensor, Tensor]:
    """Indices below `extent` and weights, each (taps, B, length)."""
    scale, offset, low, high, first, last = table
    widest = max(max(abs(axis.scale) for axis in column), 1) if antialias else 1
    pixels = torch.arange(max(axis.length for axis in column), device=table.device, dtype=table.dtype)
    positions = scale * (pixels.clamp(first, last) + 0.5) + offset - 0.5
    a = None if interpolation == "bilinear" else -0.5 if antialias else TORCH_CUBIC_A
    indices, weights = kernel_taps(positions, a, scale.abs().clamp(1, widest), widest)
    if antialias:  # taps beyond the window are dropped; without antialiasing they read its edge
        weights = renormalize_taps(weights, (indices >= low) & (indices <= high))
    return indices.clamp(low, high).clamp(0, extent - 1).long(), weights


def _paste_on_fill(part: Tensor, axes: Sequence[AxisPlan], fill: FillValues) -> Tensor:
    colour = view_as_signed(broadcast_along(fill_tensor(fill, part.device, part.dtype), 1, part.ndim))
    shape = (*part.shape[:2], *(axis.length for axis in axes))
    canvas = colour.expand(shape).clone(memory_format=torch.contiguous_format)
    canvas[:, :, *(slice(*axis.visible) for axis in axes)] = view_as_signed(part)
    return view_as_dtype(canvas, part.dtype)


def _fill_around(images: Tensor, bounds: Tensor, fill: FillValues) -> Tensor:
    """Fills everything outside `bounds`, the (B, rank, 2) start and stop of the visible part."""
    visible = torch.ones((), dtype=torch.bool, device=images.device)
    for dim in range(2, images.ndim):
        pixels = torch.arange(images.shape[dim], device=images.device)
        first, stop = bounds[:, dim - 2, :, None].unbind(1)
        visible = visible & broadcast_along((pixels >= first) & (pixels < stop), dim, images.ndim)
    colour = broadcast_along(fill_tensor(fill, images.device, images.dtype), 1, images.ndim)
    return view_as_dtype(torch.where(visible, view_as_signed(images), view_as_signed(colour)), images.dtype)
