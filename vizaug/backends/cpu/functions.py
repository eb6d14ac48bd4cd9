"""Functions of one number, for kernels. Unlike the C library's, they can be vectorised."""

import math

import numpy as np
import torch
from numpy import float32, int32, uint32

from vizaug.backends.cpu.jit import helper
from vizaug.ops.noise import SCRAMBLE_ROUNDS

_1, _HALF, _LOG_2 = float32(1), float32(0.5), float32(math.log(2))
# Polynomials, highest power first: of 2 atanh(s) / s in s², and of exp(x).
_LOG_SERIES = tuple(float32(2 / (2 * power + 1)) for power in range(4, -1, -1))
_EXP_SERIES = tuple(float32(1 / math.factorial(power)) for power in range(6, -1, -1))


def _fit_quantile_series() -> tuple[float32, ...]:
    """A polynomial for the normal quantile of (u + 1) / 2, over u, in sqrt(-log(1 - u²)) / 2 - 1."""

    nodes = np.polynomial.chebyshev.chebpts1(13)
    u = np.sqrt(-np.expm1(-4 * (nodes + 1) ** 2))
    ratios = math.sqrt(2) * torch.from_numpy(u).erfinv().numpy() / u
    return tuple(map(float32, np.polyfit(nodes, ratios, len(nodes) - 1)))


_QUANTILE_SERIES = _fit_quantile_series()


@helper
def clamp_value(value: float32, low: float32, high: float32) -> float32:
    """Clamps, and keeps NaN."""
    value = low if value < low else value
    return high if value > high else value


@helper
def larger(first: float32, second: float32) -> float32:
    return first if first > second else second


@helper
def _polynomial(series: tuple[float32, ...], x: float32) -> float32:
    total = series[0]
    for index in range(1, len(series)):
        total = total * x + series[index]
    return total


@helper
def log(x: float32) -> float32:
    """For positive numbers."""
    bits = float32(x).view(np.int32)
    exponent = int32(int32(bits - 0x3F3504F3) >> 23)  # these bits are √½
    mantissa = int32(bits - (exponent << 23)).view(np.float32)
    ratio = (mantissa - _1) / (mantissa + _1)
    return float32(exponent) * _LOG_2 + ratio * _polynomial(_LOG_SERIES, ratio * ratio)


@helper
def exp(x: float32) -> float32:
    x = clamp_value(x, float32(-87), float32(87))
    exponent = np.rint(x * float32(1 / _LOG_2))
    return _polynomial(_EXP_SERIES, x - exponent * _LOG_2) * int32((int32(exponent) + 127) << 23).view(
        np.float32
    )


@helper
def _scramble(word: uint32) -> uint32:
    for shift, factor in SCRAMBLE_ROUNDS:
        word = uint32(uint32(word ^ uint32(word >> uint32(shift))) * uint32(factor))
    return uint32(word ^ uint32(word >> uint32(15)))


@helper
def hashed_uniform(seed: int, position: int) -> float32:
    """As `ops.noise.uniform_noise`."""
    word = _scramble(
        uint32(_scramble(uint32(_scramble(uint32(position)) ^ uint32(seed))) ^ uint32(seed >> 32))
    )
    return (float32(int32(word >> uint32(9))) + _HALF) * float32(2.0**-23)


@helper
def tail_distance(probability: float32) -> float32:
    """How far into a tail a probability lies, from -1 to 1."""
    return float32(np.sqrt(abs(log(float32(4) * probability * (_1 - probability))))) * _HALF - _1


@helper
def normal_quantile(probability: float32, distance: float32) -> float32:
    return (probability + probability - _1) * _polynomial(_QUANTILE_SERIES, distance)
