"""Kernels for noise, on blocks like those of `pixel_kernels`. Each is like its namesake in `ops.noise`."""

import numpy as np
from numpy import float32

from vizaug.backends.cpu.image import Floats
from vizaug.backends.cpu.jit import kernel
from vizaug.backends.cpu.pixel_kernels import _exp, _limit, _normal_quantile, _uniform
from vizaug.ops.noise import EXACT_COUNTS, UNLIKELY_RATE

_0, _1, _INFINITY = float32(0), float32(1), float32(np.inf)
_RECIPROCALS = tuple(float32(1 / count) for count in range(1, EXACT_COUNTS + 1))


@kernel
def add_poisson_noise(values: Floats, start: int, pixels: int, seed: int, gain: float) -> None:
    uniform, normal = np.empty(values.shape[1], np.float32), np.empty(values.shape[1], np.float32)
    for c in range(len(values)):
        for i in range(values.shape[1]):  # a loop of its own, since short ones run faster
            uniform[i] = _uniform(seed, c * pixels + start + i)
        for i in range(values.shape[1]):
            normal[i] = _normal_quantile(uniform[i])
        for i in range(values.shape[1]):
            rate = _limit(values[c, i] * float32(gain), _0, _INFINITY)
            estimate = np.floor(
                (np.sqrt(rate) + normal[i] * float32(1 / 6)) * normal[i] + rate + float32(1 / 3)
            )
            low_rate = min(rate, float32(UNLIKELY_RATE))
            count, rest, chance = _0, uniform[i], _exp(-low_rate)
            for index in range(EXACT_COUNTS):
                rest -= chance
                count += _1 if rest > _0 else _0
                chance *= low_rate * _RECIPROCALS[index]
            count = max(estimate, count) if rest > _0 else count
            values[c, i] += (count - rate) / float32(gain)


@kernel
def add_impulse_noise(
    values: Floats, start: int, seed: int, amount: float, white_amount: float, white: float
) -> None:
    uniform = np.empty(values.shape[1], np.float32)
    for i in range(values.shape[1]):
        uniform[i] = _uniform(seed, start + i)
    for c in range(len(values)):
        for i in range(values.shape[1]):
            gain = _1 if uniform[i] >= float32(amount) else _0
            values[c, i] = values[c, i] * gain + (
                float32(white) if uniform[i] < float32(white_amount) else _0
            )
