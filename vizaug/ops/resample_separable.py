"""Resampling one axis at a time.

The result has the input's dtype where pixels were only picked (or came through the CPU's 8-bit filter), and
its working float dtype otherwise.
"""

import math
import sys
from collections.abc import Callable, Sequence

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
from vizaug.ops.resizing.kernels import kernel_taps, renormalize_taps

# Resizing a whole window natively, to keep a part, beats a table of taps up to about this much waste.
_WORTHWHILE_WASTE = 4


def resample_separable(
    plans: Sequence[SeparablePlan],
    images: Tensor,
    interpolation: Interpolation,
    antialias: bool,
    fill: FillValues,
) -> Tensor:
    """Reads `images` along routes of one kind. Always a copy."""
    return prepare_separable(plans, TransferBuffer(images.device), images.dtype, interpolation, antialias)(
        images, fill
    )


def prepare_separable(
    plans: Sequence[SeparablePlan],
    transfer: TransferBuffer,
    dtype: torch.dtype,
    interpolation: Interpolation,
    antialias: bool,
) -> Callable[[Tensor, FillValues], Tensor]:
    """`resample_separable` for images of `dtype`, with its tables in `transfer`."""
    axes, order = [plan.axes for plan in plans], plans[0].order
    is_padded = any(axis.visible != (0, axis.length) for sample in axes for axis in sample)
    # Alone on the CPU, the part that shows is read and copied into the fill, which is several times faster.
    is_inset = (
        is_padded and _is_alone(axes, transfer) and all(axis.visible[0] < axis.visible[1] for axis in axes[0])
    )
    parts = [[axis.visible_part() for axis in axes[0]]] if is_inset else axes
    read_axes = prepare_axis_resample(parts, transfer, dtype, interpolation, antialias)
    visible = None
    if is_padded and not is_inset:
        visible = transfer.add([[axis.visible for axis in sample] for sample in axes], torch.int64)

    def read(images: Tensor, fill: FillValues) -> Tensor:
        result = read_axes(images)
        if is_inset:
            result = _inset(result, axes[0], fill)
        elif visible is not None:
            result = _fill_around(result, visible(), fill)
        if order != (0, 1, 2)[: len(order)]:
            result = result.permute(0, 1, *(2 + axis for axis in order)).contiguous()
        return result.clone() if result.untyped_storage() is images.untyped_storage() else result

    return read


def prepare_axis_resample(
    axes: Sequence[Sequence[AxisPlan]],
    transfer: TransferBuffer,
    dtype: torch.dtype,
    interpolation: Interpolation,
    antialias: bool,
    *,
    any_order: bool = False,
) -> Callable[[Tensor], Tensor]:
    """Reads the longest length of each axis, in which pixels beyond `visible` repeat its ends. May give a view.

    Bytes are rounded after each axis, in torch's own order unless `any_order` will do.
    """
    if not _is_alone(axes, transfer):
        return _by_tables(axes, transfer, dtype, interpolation, antialias)

    def read(image: Tensor) -> Tensor:
        result = _read_natively(image, axes[0], interpolation, antialias, any_order)
        return (
            _by_tables(axes, transfer, dtype, interpolation, antialias)(image) if result is None else result
        )

    return read


def _is_alone(axes: Sequence[Sequence[AxisPlan]], transfer: TransferBuffer) -> bool:
    return len(axes) == 1 and transfer.device.type == "cpu"


def _by_tables(
    axes: Sequence[Sequence[AxisPlan]],
    transfer: TransferBuffer,
    dtype: torch.dtype,
    interpolation: Interpolation,
    antialias: bool,
) -> Callable[[Tensor], Tensor]:
    passes: list[tuple[Sequence[AxisPlan], tuple[int, int], bool, LazyTensor]] = []
    for column in zip(*axes, strict=True):
        origin, _ = reach = _reach(column)
        picks = interpolation == "nearest" or all(axis.is_whole for axis in column)
        if picks:
            table = transfer.add(_nearest(column) - origin, torch.int64)
        else:
            numbers = _table(column)
            numbers[1:4] -= origin
            table = transfer.add(numbers, working_dtype(dtype))
        passes.append((column, reach, picks, table))

    def read(images: Tensor) -> Tensor:
        images = images[:, :, *(slice(*reach) for _, reach, _, _ in passes)]
        for dim, (column, _, picks, table) in enumerate(passes, start=2):
            if picks:
                images = gather_axis(images, dim, table())
            else:
                taps = _taps(column, table(), images.shape[dim], interpolation, antialias)
                images = filter_axis(images, dim, *taps)
        return images

    return read


def _read_natively(
    image: Tensor, axes: Sequence[AxisPlan], interpolation: Interpolation, antialias: bool, any_order: bool
) -> Tensor | None:
    """The CPU's way for one sample, by slices and `interpolate`; None where those cannot express it."""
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
        # torch's antialiasing is wrong for an output that is one pixel wide.
        if (
            interpolation == "nearest"
            or len(size) != 2
            or size[1] == 1
            or size[0] * size[1] > _WORTHWHILE_WASTE * kept
        ):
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
        return F.interpolate(
            image.to(working_dtype(image.dtype)), size, mode=interpolation, antialias=antialias
        )
    # It wants a pixel's three or four bytes side by side, and is slow at arranging that itself.
    _, channels, height, width = shape = image.shape
    _, *strides = image.stride()
    if channels in (3, 4) and strides[0] == 1:
        image = image.as_strided(
            shape, (height * strides[1], *strides)
        )  # torch judges by the batch's stride too
    elif channels <= 4 and sys.byteorder == "little":
        words = image[:, 0].to(torch.int32, memory_format=torch.contiguous_format)
        for channel in range(1, channels):
            words |= image[:, channel].int() << (8 * channel)
        image = words[..., None].view(torch.uint8).permute(0, 3, 1, 2)
    # Its pass along the rows is by far the slower, and comes first. Better to leave it fewer rows.
    if any_order and size[0] < height and size[1] != width > 1:
        image = F.interpolate(image, (size[0], width), mode="bilinear", antialias=antialias)
    image = F.interpolate(image, size, mode="bilinear", antialias=antialias)
    return image if image.shape[1] == channels else image[:, :channels]


def _reach(column: Sequence[AxisPlan]) -> tuple[int, int]:
    """The source pixels that any sample reads along one axis."""
    firsts, stops = [], []
    for axis in column:
        low, high = sorted(axis.scale * end + axis.offset for end in axis.visible)
        margin = 2 * max(abs(axis.scale), 1) + 1
        firsts.append(min(max(axis.window[0], math.floor(low - margin)), axis.window[1] - 1))
        stops.append(max(min(axis.window[1], math.ceil(high + margin)), axis.window[0] + 1))
    return min(firsts), max(stops)


def _table(column: Sequence[AxisPlan]) -> np.ndarray:
    """(6, B, 1): scale, offset, and the first and last pixels of the window and of what is shown."""
    rows = [
        (a.scale, a.offset, a.window[0], a.window[1] - 1, a.visible[0], max(a.visible[1] - 1, a.visible[0]))
        for a in column
    ]
    return np.array(rows, dtype=np.float64).T[..., None]


def _nearest(column: Sequence[AxisPlan]) -> np.ndarray:
    # In float64 on the host, so that a position between two pixels goes the same way on every device.
    scale, offset, low, high, first, last = _table(column)
    centres = np.arange(max(axis.length for axis in column)).clip(first, last) + 0.5
    return np.asarray(np.floor(scale * centres + offset + 1e3 * EPSILON).clip(low, high))


def _taps(
    column: Sequence[AxisPlan], table: Tensor, extent: int, interpolation: Interpolation, antialias: bool
) -> tuple[Tensor, Tensor]:
    """Indices below `extent` and weights, each (taps, B, length)."""
    scale, offset, low, high, first, last = table
    widest = max(max(abs(axis.scale) for axis in column), 1) if antialias else 1
    pixels = torch.arange(max(axis.length for axis in column), device=table.device, dtype=table.dtype)
    positions = scale * (pixels.clamp(first, last) + 0.5) + offset - 0.5
    a = None if interpolation == "bilinear" else -0.5 if antialias else -0.75
    indices, weights = kernel_taps(positions, a, scale.abs().clamp(1, widest), widest)
    if antialias:  # taps beyond the window are dropped; without antialiasing they read its edge
        weights = renormalize_taps(weights, (indices >= low) & (indices <= high))
    return indices.clamp(low, high).clamp(0, extent - 1).long(), weights


def _inset(part: Tensor, axes: Sequence[AxisPlan], fill: FillValues) -> Tensor:
    colour = view_as_signed(broadcast_along(fill_tensor(fill, part.device, part.dtype), 1, part.ndim))
    canvas = colour.expand(*part.shape[:2], *(axis.length for axis in axes)).clone(
        memory_format=torch.contiguous_format
    )
    canvas[:, :, *(slice(*axis.visible) for axis in axes)] = view_as_signed(part)
    return view_as_dtype(canvas, part.dtype)


def _fill_around(images: Tensor, bounds: Tensor, fill: FillValues) -> Tensor:
    """`bounds` are the (B, rank, 2) ends of what is shown."""
    visible = torch.ones((), dtype=torch.bool, device=images.device)
    for dim in range(2, images.ndim):
        pixels = torch.arange(images.shape[dim], device=images.device)
        first, stop = bounds[:, dim - 2, :, None].unbind(1)
        visible = visible & broadcast_along((pixels >= first) & (pixels < stop), dim, images.ndim)
    colour = broadcast_along(fill_tensor(fill, images.device, images.dtype), 1, images.ndim)
    return view_as_dtype(torch.where(visible, view_as_signed(images), view_as_signed(colour)), images.dtype)
