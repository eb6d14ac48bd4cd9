"""The kernels that change values. Each takes a (channels, pixels) block and the index of its first pixel."""

import math

import numpy as np
import torch
from numpy import float32, int32, uint32, uint64

from vizaug.backends.cpu.image import Array, Floats, Shape
from vizaug.backends.cpu.jit import helper, kernel
from vizaug.backends.cpu.rows import ONE, TWO, write_pixels
from vizaug.ops.colour import GREY_CHROMA, TINY
from vizaug.ops.noise import SCRAMBLE_ROUNDS

_0, _1, _HALF, _TINY, _LOG_2 = float32(0), float32(1), float32(0.5), float32(TINY), float32(math.log(2))
# Polynomials, highest power first: of 2 atanh(s) / s in s², and of exp(x).
_LOG_SERIES = tuple(float32(2 / (2 * power + 1)) for power in range(4, -1, -1))
_EXP_SERIES = tuple(float32(1 / math.factorial(power)) for power in range(6, -1, -1))


def _fit_quantile_series() -> tuple[float32, ...]:
    """A polynomial for the normal quantile of (u + 1) / 2, over u, in sqrt(-log(1 - u²)) / 2 - 1."""

    def ratio(x: Array) -> Array:
        u = np.sqrt(-np.expm1(-4 * (x + 1) ** 2))
        return np.asarray(math.sqrt(2) * torch.from_numpy(u).erfinv().numpy() / u)

    series = np.polynomial.chebyshev.cheb2poly(np.polynomial.chebyshev.chebinterpolate(ratio, 12))
    return tuple(map(float32, series[::-1]))


_QUANTILE_SERIES = _fit_quantile_series()


@kernel
def read_block(data: Array, shape: Shape, strides: Shape, start: int, values: Floats) -> None:
    """Fills `values` with an image's pixels from number `start` on, counting row by row."""
    channels, count = values.shape
    _, depth, height, width = shape
    step = strides[3]
    if strides[2] == width * step and (depth == 1 or strides[1] == height * width * step):
        height, width = 1, depth * height * width  # one long row
    done = 0
    while done < count:
        row, x = divmod(start + done, width)
        first, run = (
            row // height * strides[1] + row % height * strides[2] + x * step,
            min(width - x, count - done),
        )
        if channels == 3 and strides[0] == 1 and step == 3:
            for i in range(run):
                at, to = uint64(first + 3 * i), uint64(done + i)
                values[0, to], values[1, to], values[2, to] = data[at], data[at + ONE], data[at + TWO]
        else:
            for c in range(channels):
                for i in range(run):
                    values[c, uint64(done + i)] = data[uint64(first + c * strides[0] + i * step)]
        done += run


@kernel
def write_block(values: Floats, out: Array, start: int, channel_step: int) -> None:
    write_pixels(values, len(values), values.shape[1], out, start, channel_step, 1)


@kernel
def add_sums_and_counts(values: Floats, totals: Array) -> None:
    """Adds each channel's finite values to `totals[0]`, and their number to `totals[1]`."""
    # A sum for each of 256 columns, since a single one would have to add in order, and not be vectorised.
    sums, counts = np.empty(256, np.float32), np.empty(256, np.float32)
    for c in range(len(values)):
        for i in range(256):
            sums[i] = counts[i] = 0
        for start in range(0, values.shape[1], 256):
            for i in range(min(256, values.shape[1] - start)):
                value = values[c, uint64(start + i)]
                sums[i] += value if value - value == _0 else _0
                counts[i] += _1 if value - value == _0 else _0
        for i in range(256):
            totals[0, c] += sums[i]
            totals[1, c] += counts[i]


@kernel
def scale(values: Floats, start: int, gains: Floats, offsets: Floats) -> None:
    for c in range(len(values)):
        gain, offset = gains[c % len(gains)], offsets[c % len(offsets)]
        for i in range(values.shape[1]):
            values[c, i] = values[c, i] * gain + offset


@kernel
def to_unit(values: Floats, start: int, blacks: Floats, spans: Floats) -> None:
    for c in range(len(values)):
        black, span = blacks[c % len(blacks)], spans[c % len(spans)]
        for i in range(values.shape[1]):
            values[c, i] = (values[c, i] - black) / span


@kernel
def mix_rgb(values: Floats, start: int, matrix: Floats, offsets: Floats) -> None:
    reds = matrix[0, 0], matrix[0, 1], matrix[0, 2], offsets[0]
    greens = matrix[1, 0], matrix[1, 1], matrix[1, 2], offsets[1 % len(offsets)]
    blues = matrix[2, 0], matrix[2, 1], matrix[2, 2], offsets[2 % len(offsets)]
    for i in range(values.shape[1]):
        r, g, b = values[0, i], values[1, i], values[2, i]
        values[0, i] = reds[3] + reds[0] * r + reds[1] * g + reds[2] * b
        values[1, i] = greens[3] + greens[0] * r + greens[1] * g + greens[2] * b
        values[2, i] = blues[3] + blues[0] * r + blues[1] * g + blues[2] * b


@helper
def _limit(value: float32, low: float32, high: float32) -> float32:
    """Clamps, and keeps NaN."""
    value = low if value < low else value
    return high if value > high else value


@kernel
def clamp(values: Floats, start: int, low: float, high: float, rounds: bool) -> None:
    for c in range(len(values)):
        for i in range(values.shape[1]):
            value = _limit(values[c, i], float32(low), float32(high))
            values[c, i] = np.rint(value) if rounds else value


@kernel
def split_excess(values: Floats, start: int, low: float, high: float, excess: Floats) -> None:
    channels, count = values.shape
    for c in range(channels):
        for i in range(count):
            value = values[c, i]
            values[c, i] = _limit(value, float32(low), float32(high))
            excess[uint64(c * count + i)] = value - values[c, i] if value == value else _0


@kernel
def add_excess(values: Floats, start: int, excess: Floats) -> None:
    channels, count = values.shape
    for c in range(channels):
        for i in range(count):
            values[c, i] += excess[uint64(c * count + i)]


@kernel
def look_up(values: Floats, start: int, table: Floats) -> None:
    for c in range(len(values)):
        for i in range(values.shape[1]):
            values[c, i] = table[uint32(int32(values[c, i])) & uint32(255)]


@helper
def _polynomial(series: tuple[float32, ...], x: float32) -> float32:
    total = series[0]
    for index in range(1, len(series)):
        total = total * x + series[index]
    return total


@helper
def _log(x: float32) -> float32:
    """For positive numbers. The C library's would stop a loop from being vectorised, as would its `exp`."""
    bits = float32(x).view(np.int32)
    exponent = int32(int32(bits - 0x3F3504F3) >> 23)  # these bits are √½
    mantissa = int32(bits - (exponent << 23)).view(np.float32)
    ratio = (mantissa - _1) / (mantissa + _1)
    return float32(exponent) * _LOG_2 + ratio * _polynomial(_LOG_SERIES, ratio * ratio)


@helper
def _exp(x: float32) -> float32:
    x = _limit(x, float32(-87), float32(87))
    exponent = np.rint(x * float32(1 / _LOG_2))
    return _polynomial(_EXP_SERIES, x - exponent * _LOG_2) * int32((int32(exponent) + 127) << 23).view(
        np.float32
    )


@kernel
def raise_to(values: Floats, start: int, exponent: float) -> None:
    for c in range(len(values)):
        for i in range(values.shape[1]):
            value = values[c, i]
            values[c, i] = value * _exp(_log(value if value > _TINY else _TINY) * float32(exponent - 1))


@kernel
def shift_hsv(
    values: Floats, start: int, turns: float, saturation: float, brightness: float, white: float | None
) -> None:
    """As `ops.colour.shift_hsv`. Without `white`, only the hue changes."""
    for i in range(values.shape[1]):
        r, g, b = values[0, i], values[1, i], values[2, i]
        top, bottom = max(r, g, b), min(r, g, b)
        from_red = (top - r) + (g - bottom) + (b - bottom)
        chroma = top - bottom
        hue = (from_red if g >= b else -from_red) / max(chroma * float32(6), _TINY) + float32(turns)
        if white is not None:
            is_coloured = min(chroma * float32(1 / (GREY_CHROMA * white)), _1)
            share = _limit(chroma / max(top, _TINY) + is_coloured * float32(saturation), _0, _1)
            top = _limit(top + float32(brightness * white), _0, float32(white))
            chroma = share * top
        for c in range(3):
            away = hue - float32(c / 3)
            values[c, i] = top - chroma * _limit(abs(away - np.rint(away)) * float32(6) - _1, _0, _1)


@helper
def _scramble(word: uint32) -> uint32:
    for shift, factor in SCRAMBLE_ROUNDS:
        word = uint32(uint32(word ^ uint32(word >> uint32(shift))) * uint32(factor))
    return uint32(word ^ uint32(word >> uint32(15)))


@helper
def _uniform(seed: int, position: int) -> float32:
    """As `ops.noise.uniform_noise`."""
    word = _scramble(
        uint32(_scramble(uint32(_scramble(uint32(position)) ^ uint32(seed))) ^ uint32(seed >> 32))
    )
    return (float32(int32(word >> uint32(9))) + _HALF) * float32(2.0**-23)


@helper
def _normal_quantile(share: float32) -> float32:
    depth = np.sqrt(abs(_log(float32(4) * share * (_1 - share))))
    return (share + share - _1) * _polynomial(_QUANTILE_SERIES, depth * _HALF - _1)


@kernel
def add_normal_noise(values: Floats, start: int, pixels: int, seed: int, mean: float, sigma: float) -> None:
    for c in range(len(values)):
        for i in range(values.shape[1]):
            noise = _normal_quantile(_uniform(seed, c * pixels + start + i))
            values[c, i] += noise * float32(sigma) + float32(mean)
