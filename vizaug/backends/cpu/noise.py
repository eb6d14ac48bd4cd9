"""Kernels for noise, on blocks like those of `pixel_kernels`. Each is like its namesake in `ops.noise`."""

import numpy as np
from numpy import float32, uint64

from vizaug.backends.cpu.functions import clamp_value, exp, hashed_uniform, normal_quantile, tail_distance
from vizaug.backends.cpu.image import Floats
from vizaug.backends.cpu.jit import kernel
from vizaug.ops.noise import EXACT_COUNTS, UNLIKELY_RATE

_0, _1, _INFINITY = float32(0), float32(1), float32(np.inf)
_RECIPROCALS = tuple(float32(1 / count) for count in range(1, EXACT_COUNTS + 1))


@kernel
def add_poisson_noise(values: Floats, start: int, pixels: int, seed: int, gain: float) -> None:
    uniform, normal = np.empty(values.shape[1], np.float32), np.empty(values.shape[1], np.float32)
    for c in range(len(values)):
        for i in range(values.shape[1]):  # a loop of its own, since short ones run faster
            uniform[i] = hashed_uniform(seed, c * pixels + start + i)
        for i in range(values.shape[1]):
            normal[i] = normal_quantile(uniform[i], tail_distance(uniform[i]))
        for i in range(values.shape[1]):
            rate = clamp_value(values[c, i] * float32(gain), _0, _INFINITY)
            estimate = np.floor(
                (np.sqrt(rate) + normal[i] * float32(1 / 6)) * normal[i] + rate + float32(1 / 3)
            )
            low_rate = min(rate, float32(UNLIKELY_RATE))
            count, rest, chance = _0, uniform[i], exp(-low_rate)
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
        uniform[i] = hashed_uniform(seed, start + i)
    for c in range(len(values)):
        for i in range(values.shape[1]):
            gain = _1 if uniform[i] >= float32(amount) else _0
            values[c, i] = values[c, i] * gain + (
                float32(white) if uniform[i] < float32(white_amount) else _0
            )


@kernel
def add_normal_noise(values: Floats, start: int, pixels: int, seed: int, mean: float, sigma: float) -> None:
    # Three short loops, since the processor overlaps too few rounds of one long one.
    uniforms, distances = np.empty(1024, np.float32), np.empty(1024, np.float32)
    for c in range(len(values)):
        for first in range(0, values.shape[1], len(uniforms)):
            count = min(len(uniforms), values.shape[1] - first)
            number = c * pixels + start + first
            for i in range(number, number + count):
                uniforms[uint64(i - number)] = hashed_uniform(seed, i)
            for i in range(count):
                distances[i] = tail_distance(uniforms[i])
            for i in range(count):
                noise = normal_quantile(uniforms[i], distances[i])
                values[c, uint64(first + i)] += noise * float32(sigma) + float32(mean)
