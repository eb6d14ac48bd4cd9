"""Each `PixelOp` in torch. Images are (B, C, *size), and those that come in are never modified."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import assert_never

import torch
from torch import Tensor

from vizaug.backends import plan
from vizaug.core.tensors import round_to_dtype
from vizaug.core.transfer import LazyTensor, TransferBuffer, cached_constant
from vizaug.ops import colour, noise
from vizaug.ops.camera_blur import shuffle_pixels, zoom_blur
from vizaug.ops.cutout import Hole, fill_holes
from vizaug.ops.downscale import downscale
from vizaug.ops.filters import clamp_to_extremes, correlate, correlate_axis

Change = Callable[[Tensor], Tensor]


def prepare_ops(
    ops: Sequence[plan.PixelOp | Change], dtype: torch.dtype, working: torch.dtype, transfer: TransferBuffer
) -> Change:
    """Returns a function that applies `ops`, in `working` floats, to images that stand for `dtype`."""
    change = _Preparer(dtype, working, transfer).sequence(ops)
    if all(isinstance(op, plan.FillHoles | plan.ShrinkAndEnlarge) for op in ops):  # these take any dtype
        return change
    return lambda images: change(images.to(working, memory_format=torch.contiguous_format))


@dataclass
class _Preparer:
    """Turns ops into functions that return new images. It adds the ops' tables to `transfer`."""

    dtype: torch.dtype
    working: torch.dtype
    transfer: TransferBuffer
    excess: list[Tensor] = field(default_factory=list)

    def sequence(self, ops: Sequence[plan.PixelOp | Change]) -> Change:
        changes = [
            op if callable(op) else self.change(op, is_first=not index) for index, op in enumerate(ops)
        ]
        return partial(_apply_in_order, changes)

    def change(self, op: plan.PixelOp, *, is_first: bool) -> Change:
        match op:
            case plan.ColourMatrix(matrices, offsets, mean_weights):
                return self.with_tables(self.apply_matrix, matrices, offsets, mean_weights)
            case plan.LookupTable(tables):
                return self.with_tables(_look_up, tables)
            case plan.Clamp():
                return partial(_clamp, op, may_overwrite=not is_first)
            case plan.Gamma(exponents):
                return self.with_tables(colour.fast_pow, exponents)
            case plan.Log():
                return torch.log
            case plan.Exp():
                return torch.exp
            case plan.Posterize(counts):
                return self.with_tables(colour.posterize, counts)
            case plan.Solarize(thresholds, total):
                return self.with_tables(partial(colour.solarize, total=total), thresholds)
            case plan.HueShift(turns):
                return self.with_tables(colour.shift_hue, turns)
            case plan.HsvShift(shifts, white):
                return self.with_tables(partial(_shift_hsv, white=white), shifts)
            case plan.NormalNoise(seeds, means, sigmas):
                return self.with_tables(partial(noise.add_normal_noise, seeds), means, sigmas)
            case plan.PoissonNoise(seeds, gains):
                return self.with_tables(partial(noise.add_poisson_noise, seeds), gains)
            case plan.ImpulseNoise(seeds, amounts, white_amounts, white):
                add_noise = partial(noise.add_impulse_noise, seeds, white=white)
                return self.with_tables(add_noise, amounts, white_amounts)
            case plan.ToUnit(black, white):
                return self.with_tables(lambda x, low, span: (x - low).div_(span), black, white - black)
            case plan.FromUnit(black, white):
                return self.with_tables(lambda x, low, span: (x * span).add_(low), black, white - black)
            case plan.SplitExcess(low, high):
                return partial(self.split_excess, low, high)
            case plan.AddExcess():
                return lambda x: x + self.excess.pop()
            case plan.OnChannels(channels, inner):
                return partial(_on_channels, channels, self.sequence(inner))
            case plan.FillHoles(holes, values, inner):
                change = self.sequence(inner) if inner else None
                return self.with_tables(partial(_fill_holes, holes, change), (values,))
            case _:
                apply_filter = self.filter(op)
                return lambda x: round_to_dtype(apply_filter(x), self.dtype)

    def filter(self, op: plan.Filter) -> Change:
        match op:
            case plan.SeparableFilter(kernels):
                return self.with_tables(_correlate_axes, *kernels)
            case plan.Correlate(kernels):
                return partial(correlate, kernels=kernels, may_hold_nan=self.dtype.is_floating_point)
            case plan.ShrinkAndEnlarge(sizes, interpolation):
                return partial(downscale, sizes=sizes, interpolation=interpolation)
            case plan.ShufflePixels(seeds, reach, rounds):
                return partial(shuffle_pixels, seeds=seeds, reach=reach, rounds=rounds)
            case plan.SumOfZooms(factors, weights):
                return self.with_tables(zoom_blur, factors, weights)
            case plan.WithinExtremes(inner):
                change = self.filter(inner)
                return lambda x: clamp_to_extremes(change(x), x, self.dtype.is_floating_point)
            case _:
                assert_never(op)

    def with_tables(self, function: Callable[..., Tensor], *tables: plan.Rows | None) -> Change:
        """`function(images, *tables)`, with each table on the device, and shaped by `_broadcastable`."""
        lazy = [
            rows if rows is None or isinstance(rows, float | int) else self.table(rows) for rows in tables
        ]
        return lambda x: function(x, *[_broadcastable(get(), x) if callable(get) else get for get in lazy])

    def table(self, rows: plan.Rows) -> LazyTensor:
        if isinstance(rows, Tensor):
            return lambda: rows
        if isinstance(rows, tuple):
            return lambda: cached_constant(rows, self.transfer.device, self.working)
        return self.transfer.add(rows, self.working)

    def apply_matrix(
        self, images: Tensor, matrices: Tensor, offsets: Tensor | None, mean_weights: Tensor | None
    ) -> Tensor:
        result = images * matrices if matrices.ndim == images.ndim else colour.mix_channels(images, matrices)
        if mean_weights is not None:
            result.add_(colour.mean_grey(images, self.dtype.is_floating_point) * mean_weights)
        return result if offsets is None else result.add_(offsets)

    def split_excess(self, low: float, high: float, images: Tensor) -> Tensor:
        within = images.clamp(low, high)
        self.excess.append((images - within).nan_to_num_(0.0, math.inf, -math.inf))
        return within


def _apply_in_order(changes: Sequence[Change], images: Tensor) -> Tensor:
    for change in changes:
        images = change(images)
    return images


def _broadcastable(table: Tensor, images: Tensor) -> Tensor:
    """(B,), (B, N) or (B, N, M) rows with a 1 for each spatial axis, and (B,) with one for the channels."""
    if table.ndim == images.ndim:  # a batch's black or white
        return table
    return table[..., *(None,) * (images.ndim - min(table.ndim, 2))]


def _look_up(images: Tensor, tables: Tensor) -> Tensor:
    return tables.flatten(1).expand(len(images), -1).gather(1, images.long().flatten(1)).view(images.shape)


def _clamp(op: plan.Clamp, images: Tensor, *, may_overwrite: bool) -> Tensor:
    in_place = may_overwrite and not images.requires_grad  # else the backward pass may need the images
    clamped = images.clamp_(op.low, op.high) if in_place else images.clamp(op.low, op.high)
    return clamped.round_() if op.rounds else clamped


def _shift_hsv(images: Tensor, shifts: Tensor, white: float) -> Tensor:
    turns, saturation, brightness = shifts.split(1, 1)
    return colour.shift_hsv(images, turns, saturation, brightness, white)


def _on_channels(channels: slice, change: Change, images: Tensor) -> Tensor:
    return torch.cat(
        [images[:, : channels.start], change(images[:, channels]), images[:, channels.stop :]], 1
    )


def _fill_holes(
    holes: Sequence[Sequence[Hole]], change: Change | None, images: Tensor, values: Tensor
) -> Tensor:
    fill = values if change is None else change(values.expand(images.shape))
    return fill_holes(images, holes, fill.to(images.dtype))


def _correlate_axes(images: Tensor, *kernels: Tensor) -> Tensor:
    for dim, rows in enumerate(kernels, start=images.ndim - len(kernels)):
        images = correlate_axis(images, rows.flatten(1), dim)
    return images
