"""Each `PixelOp` in torch. Images are (B, C, *size) floats, and the first is never modified."""

import math
from collections.abc import Callable, Sequence
from typing import assert_never

import torch
from torch import Tensor

from vizaug.backends import plan
from vizaug.core.tensors import round_to_dtype
from vizaug.core.transfer import TransferBuffer
from vizaug.ops import colour
from vizaug.ops.filters import correlate_axis
from vizaug.ops.noise import normal_noise

Change = Callable[[Tensor], Tensor]


def prepare_ops(
    ops: Sequence[plan.PixelOp | Change], dtype: torch.dtype, working: torch.dtype, transfer: TransferBuffer
) -> Change:
    """Returns a function that applies `ops` to `working` floats, which stand for images of `dtype`."""
    excess: list[Tensor] = []

    def table(rows: plan.Rows) -> Callable[[Tensor], Tensor]:
        """Returns a function that gives `rows` on the device, with an axis for each spatial one of an image."""
        get = (lambda: rows) if isinstance(rows, Tensor) else transfer.add(rows, working)
        return lambda images: get()[..., *(None,) * (images.ndim - 2)]

    def column(values: Sequence[float]) -> Callable[[Tensor], Tensor]:
        return table([[value] for value in values])

    def prepare_matrix(op: plan.ColourMatrix) -> Change:
        matrices = table(op.matrices)
        offsets = None if op.offsets is None else table(op.offsets)
        mean_weights = None if op.mean_weights is None else column(op.mean_weights)

        def apply_matrix(images: Tensor) -> Tensor:
            matrix = matrices(images)
            result = images * matrix if matrix.ndim == images.ndim else colour.mix_channels(images, matrix)
            if mean_weights is not None:
                result = result.add_(colour.mean_grey(images, dtype.is_floating_point) * mean_weights(images))
            return result if offsets is None else result.add_(offsets(images))

        return apply_matrix

    def prepare_op(op: plan.PixelOp) -> Change:
        match op:
            case plan.ColourMatrix():
                return prepare_matrix(op)
            case plan.LookupTable(tables):
                entries = transfer.add(tables, working)
                return lambda x: entries().expand(len(x), -1).gather(1, x.long().flatten(1)).view(x.shape)
            case plan.Clamp(low, high, rounds):
                return lambda x: x.clamp(low, high).round_() if rounds else x.clamp(low, high)
            case plan.Gamma(exponents):
                powers = column(exponents)
                return lambda x: colour.fast_pow(x, powers(x))
            case plan.HueShift(turns):
                angles = column(turns)
                return lambda x: colour.shift_hue(x, angles(x))
            case plan.HsvShift(shifts, white):
                amounts = table(shifts)
                return lambda x: colour.shift_hsv(x, *amounts(x).split(1, 1), white)
            case plan.NormalNoise(seeds, means, sigmas):
                mean, sigma = column(means), column(sigmas)
                return lambda x: normal_noise(seeds, x).mul_(sigma(x)).add_(mean(x)).add_(x)
            case plan.SeparableFilter(kernels):
                weights = [transfer.add(rows, working) for rows in kernels]

                def apply_filter(images: Tensor) -> Tensor:
                    for dim, rows in enumerate(weights, start=images.ndim - len(weights)):
                        images = correlate_axis(images, rows(), dim)
                    return round_to_dtype(images, dtype)

                return apply_filter
            case plan.ToUnit(black, white):
                return lambda x: (x - black) / (white - black)
            case plan.FromUnit(black, white):
                return lambda x: x * (white - black) + black
            case plan.SplitExcess(low, high):

                def split_excess(images: Tensor) -> Tensor:
                    within = images.clamp(low, high)
                    excess.append((images - within).nan_to_num_(0.0, math.inf, -math.inf))
                    return within

                return split_excess
            case plan.AddExcess():
                return lambda x: x + excess.pop()
            case plan.OnChannels(channels, inner):
                change = prepare_ops(inner, dtype, working, transfer)
                return lambda x: torch.cat(
                    [x[:, : channels.start], change(x[:, channels]), x[:, channels.stop :]], 1
                )
            case _:
                assert_never(op)

    changes = [op if callable(op) else prepare_op(op) for op in ops]

    def apply_ops(images: Tensor) -> Tensor:
        for change in changes:
            images = change(images)
        return images

    return apply_ops
