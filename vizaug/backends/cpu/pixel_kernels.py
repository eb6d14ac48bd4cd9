"""The kernels that change values. Each takes a (channels, pixels) block and the index of its first pixel."""

import math

import numpy as np
import torch
from numpy import float32, int32, uint32, uint64

from vizaug.backends.cpu.arithmetic import ONE, TWO, as_pixel
from vizaug.backends.cpu.image import Array, Floats, Shape
from vizaug.backends.cpu.jit import helper, kernel, summing_kernel
from vizaug.ops.colour import GREY_CHROMA, TINY
from vizaug.ops.noise import SCRAMBLE_ROUNDS

SUM_RUN = 4096  # values that are summed in 32 bits, which is exact for bytes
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
def write_block(
    values: Array, start: int, mix: Floats | None, shifts: Floats,
    low: float, high: float, rounds: bool, gains: Floats, offsets: Floats, out: Array,
) -> None:  # fmt: skip
    """Does `mix_rgb`, `clamp` and `scale`, which end most plans, on the way into a contiguous image."""
    channels, count = values.shape
    for left in range(0, count, 2048):  # so that RGB is in cache for the second and third channel
        for c in range(channels):
            first, gain, offset = (
                c * (len(out) // channels) + start,
                gains[c % len(gains)],
                offsets[c % len(offsets)],
            )
            if mix is not None:
                of_red, of_green, of_blue, shift = mix[c, 0], mix[c, 1], mix[c, 2], shifts[c % len(shifts)]
            for i in range(min(2048, count - left)):
                at = uint64(left + i)
                if mix is None:
                    value = float32(values[c, at])
                else:
                    value = (
                        shift + of_red * values[0, at] + of_green * values[1, at] + of_blue * values[2, at]
                    )
                value = _limit(value, float32(low), float32(high))
                out[uint64(first) + at] = as_pixel((np.rint(value) if rounds else value) * gain + offset, out)


@kernel
def look_up_bytes(data: Array, shape: Shape, strides: Shape, tables: Array, out: Array) -> None:
    """Replaces each byte by its entry in its channel's table, into a contiguous image."""
    channels, depth, height, width = shape
    for row in range(depth * height):
        for c in range(channels):
            source = c * strides[0] + row // height * strides[1] + row % height * strides[2]
            for i in range(width):
                out[uint64((c * depth * height + row) * width + i)] = tables[
                    c, data[uint64(source + i * strides[3])]
                ]


@summing_kernel
def add_moments(values: Array, centres: Floats, totals: Array) -> None:
    """Adds to `totals[c]`: the number of finite values, their distances from a centre, and those squared."""
    for c in range(len(values)):
        for start in range(0, values.shape[1], SUM_RUN):
            count, total, squares, centre = _0, _0, _0, centres[c]
            for i in range(min(SUM_RUN, values.shape[1] - start)):
                value = float32(values[c, uint64(start + i)])
                is_finite = abs(value) < np.float32(np.inf)
                distance = value - centre if is_finite else _0
                count += _1 if is_finite else _0
                total += distance
                squares += distance * distance
            totals[c, 0] += count
            totals[c, 1] += total
            totals[c, 2] += squares


@kernel
def sum_bytes(planes: Array, totals: Array) -> None:
    """The first two of `add_moments` about 0, quickly, for a whole image of bytes."""
    for c in range(len(planes)):
        for start in range(0, planes.shape[1], SUM_RUN):
            total = uint32(0)
            for i in range(min(SUM_RUN, planes.shape[1] - start)):
                total = uint32(total + planes[c, uint64(start + i)])
            totals[c, 1] += total
        totals[c, 0] = planes.shape[1]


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


@helper
def _larger(first: float32, second: float32) -> float32:
    return first if first > second else second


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
        top, bottom = _larger(_larger(r, g), b), -_larger(_larger(-r, -g), -b)
        from_red = (top - r) + (g - bottom) + (b - bottom)
        chroma = top - bottom
        hue = (from_red if g >= b else -from_red) / _larger(chroma * float32(6), _TINY) + float32(turns)
        if white is not None:
            is_coloured = _limit(chroma * float32(1 / (GREY_CHROMA * white)), _0, _1)
            share = _limit(chroma / _larger(top, _TINY) + is_coloured * float32(saturation), _0, _1)
            top = _limit(top + float32(brightness * white), _0, float32(white))
            chroma = share * top
        values[0, i] = top - chroma * _lost_chroma(hue)
        values[1, i] = top - chroma * _lost_chroma(hue - float32(1 / 3))
        values[2, i] = top - chroma * _lost_chroma(hue - float32(2 / 3))


@helper
def _lost_chroma(turns: float32) -> float32:
    """The share that a primary loses, this far from the hue on the colour wheel."""
    return _limit(abs(turns - np.rint(turns)) * float32(6) - _1, _0, _1)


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
def _quantile_depth(share: float32) -> float32:
    """How far into a tail a probability lies, from -1 to 1."""
    return np.sqrt(abs(_log(float32(4) * share * (_1 - share)))) * _HALF - _1


@helper
def _normal_quantile(share: float32, depth: float32) -> float32:
    return (share + share - _1) * _polynomial(_QUANTILE_SERIES, depth)


@kernel
def add_normal_noise(values: Floats, start: int, pixels: int, seed: int, mean: float, sigma: float) -> None:
    # Three short loops, since the processor overlaps too few rounds of one long one.
    shares, depths = np.empty(1024, np.float32), np.empty(1024, np.float32)
    for c in range(len(values)):
        for first in range(0, values.shape[1], len(shares)):
            count = min(len(shares), values.shape[1] - first)
            number = c * pixels + start + first
            for i in range(number, number + count):
                shares[uint64(i - number)] = _uniform(seed, i)
            for i in range(count):
                depths[i] = _quantile_depth(shares[i])
            for i in range(count):
                noise = _normal_quantile(shares[i], depths[i])
                values[c, uint64(first + i)] += noise * float32(sigma) + float32(mean)
