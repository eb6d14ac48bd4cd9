"""Kernels for tone curves, on blocks like those of `pixel_kernels`."""

import numpy as np
from numpy import float32

from vizaug.backends.cpu.image import Floats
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
