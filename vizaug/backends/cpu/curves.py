"""Kernels for tone curves. Most take blocks like those of `pixel_kernels`."""

import numpy as np
from numpy import float32, uint64

from vizaug.backends.cpu.image import Array, Floats, Shape
from vizaug.backends.cpu.jit import kernel
from vizaug.backends.cpu.pixel_kernels import _exp, _limit, _log


@kernel
def logarithm(values: Floats, start: int) -> None:
    for c in range(len(values)):
        for i in range(values.shape[1]):
            value = values[c, i]
            values[c, i] = _log(value) if value == value else value


@kernel
def exponential(values: Floats, start: int) -> None:
    for c in range(len(values)):
        for i in range(values.shape[1]):
            value = values[c, i]
            values[c, i] = _exp(value) if value == value else value


@kernel
def posterize(values: Floats, start: int, count: float) -> None:
    for c in range(len(values)):
        for i in range(values.shape[1]):
            level = _limit(np.floor(values[c, i] * float32(count)), float32(0), float32(count - 1))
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
