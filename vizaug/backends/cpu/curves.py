"""Kernels for tone curves and hue. Most take blocks like those of `pixel_kernels`."""

import numpy as np
from numpy import float32, int32, uint32, uint64

from vizaug.backends.cpu.functions import clamp_value, exp, larger, log
from vizaug.backends.cpu.image import Array, Floats, Shape
from vizaug.backends.cpu.jit import helper, kernel
from vizaug.ops.colour import GREY_CHROMA, TINY

_0, _1, _TINY = float32(0), float32(1), float32(TINY)


@kernel
def logarithm(values: Floats, start: int) -> None:
    for c in range(len(values)):
        for i in range(values.shape[1]):
            value = values[c, i]
            values[c, i] = log(value) if value == value else value


@kernel
def exponential(values: Floats, start: int) -> None:
    for c in range(len(values)):
        for i in range(values.shape[1]):
            value = values[c, i]
            values[c, i] = exp(value) if value == value else value


@kernel
def posterize(values: Floats, start: int, count: float) -> None:
    for c in range(len(values)):
        for i in range(values.shape[1]):
            level = clamp_value(np.floor(values[c, i] * float32(count)), float32(0), float32(count - 1))
            values[c, i] = level * float32(1 / count)


@kernel
def solarize(values: Floats, start: int, threshold: float, total: float) -> None:
    for c in range(len(values)):
        for i in range(values.shape[1]):
            value = values[c, i]
            values[c, i] = float32(total) - value if value >= float32(threshold) else value


@kernel
def look_up_bytes(data: Array, shape: Shape, strides: Shape, tables: Array, out: Array) -> None:
    """Writes a whole uint8 image, channels first, through a table for each channel."""
    channels, depth, height, width = shape
    for row in range(depth * height):
        z, y = divmod(row, height)
        for c in range(channels):
            source, target = (
                c * strides[0] + z * strides[1] + y * strides[2],
                (c * depth * height + row) * width,
            )
            for i in range(width):
                out[uint64(target + i)] = tables[c, data[uint64(source + i * strides[3])]]


@kernel
def look_up(values: Floats, start: int, table: Floats) -> None:
    for c in range(len(values)):
        for i in range(values.shape[1]):
            values[c, i] = table[uint32(int32(values[c, i])) & uint32(255)]


@kernel
def raise_to(values: Floats, start: int, exponent: float) -> None:
    for c in range(len(values)):
        for i in range(values.shape[1]):
            value = values[c, i]
            values[c, i] = value * exp(log(value if value > _TINY else _TINY) * float32(exponent - 1))


@kernel
def shift_hsv(
    values: Floats, start: int, turns: float, saturation: float, brightness: float, white: float | None
) -> None:
    """As `ops.colour.shift_hsv`. Without `white`, only the hue changes."""
    for i in range(values.shape[1]):
        r, g, b = values[0, i], values[1, i], values[2, i]
        top, bottom = larger(larger(r, g), b), -larger(larger(-r, -g), -b)
        from_red = (top - r) + (g - bottom) + (b - bottom)
        chroma = top - bottom
        hue = (from_red if g >= b else -from_red) / larger(chroma * float32(6), _TINY) + float32(turns)
        if white is not None:
            is_coloured = clamp_value(chroma * float32(1 / (GREY_CHROMA * white)), _0, _1)
            share = clamp_value(chroma / larger(top, _TINY) + is_coloured * float32(saturation), _0, _1)
            top = clamp_value(top + float32(brightness * white), _0, float32(white))
            chroma = share * top
        values[0, i] = top - chroma * _lost_chroma(hue)
        values[1, i] = top - chroma * _lost_chroma(hue - float32(1 / 3))
        values[2, i] = top - chroma * _lost_chroma(hue - float32(2 / 3))


@helper
def _lost_chroma(turns: float32) -> float32:
    """The share that a primary loses, this far from the hue on the colour wheel."""
    return clamp_value(abs(turns - np.rint(turns)) * float32(6) - _1, _0, _1)
