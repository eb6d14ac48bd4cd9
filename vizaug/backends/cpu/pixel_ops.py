"""Runs `PixelOp`s fused: each block of pixels is read once, goes through all kernels, and is written."""

from collections.abc import Callable, Sequence
from typing import Any, assert_type

import numpy as np
from numpy.typing import DTypeLike

from vizaug.backends import plan
from vizaug.backends.cpu import curves, noise
from vizaug.backends.cpu import pixel_kernels as kernels
from vizaug.backends.cpu.filter_ops import apply_filter
from vizaug.backends.cpu.holes import copy_holes
from vizaug.backends.cpu.image import Array, Floats, Image, Shape
from vizaug.ops.colour import LUMA
from vizaug.ops.cutout import hole_table

_BLOCK_VALUES = 40_000  # so that a block stays in the second-level cache

# A kernel, the channels that it gets (None for all), and its further arguments.
Call = tuple[Callable[..., None], slice | None, tuple[Any, ...]]

_BYTES, _NO_OFFSET = np.arange(256, dtype=np.float32), np.zeros(1, np.float32)
# The kernels whose result depends only on a value and its channel.
_PER_VALUE = {kernels.scale, kernels.to_unit, kernels.clamp, curves.look_up, curves.raise_to}
# The kernels that `write_block` includes, last first, with the arguments that change nothing.
_FUSED_WITH_WRITING = [
    (kernels.scale, (_NO_OFFSET + 1, _NO_OFFSET)),
    (kernels.clamp, (-np.inf, np.inf, False)),
    (kernels.mix_rgb, (None, _NO_OFFSET)),
]


def apply_ops(image: Image, ops: Sequence[plan.PixelOp], dtype: DTypeLike) -> Image:
    """A new image of `dtype`, channels first. There must be at least one op."""
    calls: list[Call] = []
    for op in ops:
        if isinstance(op, plan.Filter):  # it reads a pixel's neighbours, so needs the whole image
            if calls or image.strides[3] != 1:
                image, calls = _write(image, calls, image.data.dtype), []
            image = apply_filter(image, op)
        else:
            _add_calls(calls, op, image, None)
    return _write(image, calls, dtype) if calls else image


def channel_moments(image: Image, centres: Floats, calls: Sequence[Call] = ()) -> Array:
    """What `add_moments` finds in the image after the calls, as (C, 3)."""
    totals, planes = np.zeros((image.shape[0], 3)), None if calls else image.planes()
    if planes is not None and planes.dtype == np.float32:
        kernels.add_moments(planes, centres, totals)
    else:
        _for_each_block(
            image, [*calls, (lambda values, _: kernels.add_moments(values, centres, totals), None, ())]
        )
    return totals


def _write(image: Image, calls: list[Call], dtype: DTypeLike) -> Image:
    """The image after the calls, which it may remove from the list."""
    output, channels = Image.empty(image.shape, dtype), image.shape[0]
    used = {call[0] for call in calls}
    if image.data.itemsize == 1 and curves.look_up in used and used <= _PER_VALUE:
        # A byte has only 256 values, so all the calls come down to one table.
        tables = _write(Image(_BYTES, (channels, 1, 1, 256), (0, 0, 0, 1)), calls, dtype)
        curves.look_up_bytes(*image, tables.data.reshape(channels, -1), output.data)
        return output
    last: tuple[Any, ...] = (output.data,)
    for kernel, unchanged in _FUSED_WITH_WRITING:
        is_fused = calls and calls[-1][0] is kernel and calls[-1][1] is None
        last = (calls.pop()[2] if is_fused else unchanged) + last
    if not calls and (planes := image.planes()) is not None:
        kernels.write_block(planes, 0, *last)
    else:
        _for_each_block(image, [*calls, (kernels.write_block, None, last)])
    return output


def _for_each_block(image: Image, calls: Sequence[Call]) -> None:
    data, shape, strides = image
    channels, total = shape[0], shape[1] * shape[2] * shape[3]
    count = min(_block_pixels(channels), total)
    values = np.empty((channels, count), np.float32)
    for start in range(0, total, count):
        if start + count > total:
            values = values.ravel()[: channels * (total - start)].reshape(channels, -1)
        kernels.read_block(data, shape, strides, start, values)
        _run_calls(calls, values, start)


def _run_calls(calls: Sequence[Call], values: Floats, start: int) -> None:
    for kernel, part, arguments in calls:
        kernel(values if part is None else values[part], start, *arguments)


def _block_pixels(channels: int) -> int:
    return max(_BLOCK_VALUES // channels // kernels.SUM_RUN, 1) * kernels.SUM_RUN


def _add_calls(calls: list[Call], op: plan.PixelOp, image: Image, part: slice | None) -> None:
    """Appends the calls that apply `op` to the channels `part`, after the calls so far."""
    match op:
        case plan.Clamp(low, high, rounds):
            calls.append((kernels.clamp, part, (float(low), float(high), rounds)))
        case plan.ColourMatrix(matrices, offsets, mean_weights):
            matrix, offset = _row(matrices), _NO_OFFSET if offsets is None else _row(offsets)
            if mean_weights is not None and mean_weights[0] != 0:
                offset = offset + mean_weights[0] * _mean_grey(image, calls, part)
            calls.append((kernels.scale if matrix.ndim == 1 else kernels.mix_rgb, part, (matrix, offset)))
        case plan.LookupTable(tables):
            calls.append((curves.look_up, part, (_row(tables),)))
        case plan.Gamma(exponents):
            calls.append((curves.raise_to, part, (float(exponents[0]),)))
        case plan.Log():
            calls.append((curves.logarithm, part, ()))
        case plan.Exp():
            calls.append((curves.exponential, part, ()))
        case plan.Posterize(counts):
            calls.append((curves.posterize, part, (float(counts[0]),)))
        case plan.Solarize(thresholds, total):
            calls.append((curves.solarize, part, (float(thresholds[0]), float(total))))
        case plan.HueShift(turns):
            calls.append((curves.shift_hsv, part, (float(turns[0]), 0.0, 0.0, None)))
        case plan.HsvShift(shifts, white):
            calls.append((curves.shift_hsv, part, (*map(float, shifts[0]), float(white))))
        case plan.NormalNoise(seeds, means, sigmas):
            pixels = image.shape[1] * image.shape[2] * image.shape[3]
            calls.append(
                (noise.add_normal_noise, part, (pixels, seeds[0], float(means[0]), float(sigmas[0])))
            )
        case plan.PoissonNoise(seeds, gains):
            pixels = image.shape[1] * image.shape[2] * image.shape[3]
            calls.append((noise.add_poisson_noise, part, (pixels, seeds[0], float(gains[0]))))
        case plan.ImpulseNoise(seeds, amounts, white_amounts, white):
            numbers = map(float, (amounts[0], white_amounts[0], white))
            calls.append((noise.add_impulse_noise, part, (seeds[0], *numbers)))
        case plan.ToUnit(black, white):
            calls.append((kernels.to_unit, part, (_levels(black), _levels(white - black))))
        case plan.FromUnit(black, white):
            calls.append((kernels.scale, part, (_levels(white - black), _levels(black))))
        case plan.SplitExcess(low, high):
            excess = np.empty(_block_pixels(image.shape[0]) * image.shape[0], np.float32)
            calls.append((kernels.split_excess, part, (float(low), float(high), excess)))
        case plan.AddExcess():
            excess = next(
                arguments[-1] for kernel, _, arguments in calls[::-1] if kernel is kernels.split_excess
            )
            calls.append((kernels.add_excess, part, (excess,)))
        case plan.OnChannels(channels, inner):
            for inner_op in inner:
                _add_calls(calls, inner_op, image, channels)
        case plan.FillHoles(holes, values, inner):
            within: list[Call] = []
            for inner_op in inner:
                _add_calls(within, inner_op, image, None)
            table = hole_table(holes, 3)[0]
            calls.append((_fill_holes, part, (image.shape, table, _levels(values)[:, None], within)))
        case _:
            assert_type(op, plan.Filter)
            raise NotImplementedError("A filter takes the whole image.")


def _fill_holes(
    values: Floats, start: int, shape: Shape, holes: Array, fill: Floats, calls: Sequence[Call]
) -> None:
    filled = np.empty_like(values)
    filled[:] = fill
    _run_calls(calls, filled, start)
    copy_holes(values, start, shape, holes, filled)


def _mean_grey(image: Image, calls: Sequence[Call], part: slice | None) -> float:
    """That of the image after the calls. It skips values that are not finite."""
    channels = image.shape[0]
    if not calls and image.data.itemsize == 1 and (planes := image.planes()) is not None:
        totals = np.zeros((channels, 3))
        kernels.sum_bytes(planes, totals)
    else:
        totals = channel_moments(image, np.zeros(channels, np.float32), calls)
    means = [total / max(count, 1) for count, total, _ in totals.tolist()[part or slice(None)]]
    return float(sum(map(float.__mul__, LUMA, means)) if len(means) == 3 else sum(means) / len(means))


def _row(rows: plan.Rows) -> Floats:
    return np.asarray(rows, np.float32)[0]  # type: ignore[no-any-return]


def _levels(bound: plan.Rows) -> Floats:
    """One value, or one for each channel."""
    return np.asarray(bound, np.float32).flatten()
