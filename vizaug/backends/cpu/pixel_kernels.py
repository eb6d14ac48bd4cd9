"""The kernels that read and write blocks of pixels, sum them, and map their values linearly.

A block is (channels, pixels) floats. A kernel that changes one also gets the number of its first pixel.
"""

import numpy as np
from numba.extending import register_jitable
from numpy import float32, uint32, uint64

from vizaug.backends.cpu.arithmetic import ONE, TWO, as_pixel
from vizaug.backends.cpu.functions import clamp_value
from vizaug.backends.cpu.image import Array, Floats, Shape
from vizaug.backends.cpu.jit import kernel, summing_kernel

SUM_RUN = 4096  # values that are summed in 32 bits, which is exact for bytes
_0, _1 = float32(0), float32(1)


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


@register_jitable(fastmath=False)
def _scaled(value: float32, gain: float32, offset: float32) -> float32:
    """Rounds twice, as torch does. A fused multiply-add would normalise 255 to 1.0000001, not to 1."""
    return value * gain + offset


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
                    red, green, blue = float32(values[0, at]), float32(values[1, at]), float32(values[2, at])
                    value = shift + of_red * red + of_green * green + of_blue * blue
                value = clamp_value(value, float32(low), float32(high))
                value = _scaled(np.rint(value) if rounds else value, gain, offset)
                out[uint64(first) + at] = as_pixel(value, out)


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
            values[c, i] = _scaled(values[c, i], gain, offset)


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


@kernel
def clamp(values: Floats, start: int, low: float, high: float, rounds: bool) -> None:
    for c in range(len(values)):
        for i in range(values.shape[1]):
            value = clamp_value(values[c, i], float32(low), float32(high))
            values[c, i] = np.rint(value) if rounds else value


@kernel
def split_excess(values: Floats, start: int, low: float, high: float, excess: Floats) -> None:
    channels, count = values.shape
    for c in range(channels):
        for i in range(count):
            value = values[c, i]
            values[c, i] = clamp_value(value, float32(low), float32(high))
            excess[uint64(c * count + i)] = value - values[c, i] if value == value else _0


@kernel
def add_excess(values: Floats, start: int, excess: Floats) -> None:
    channels, count = values.shape
    for c in range(channels):
        for i in range(count):
            values[c, i] += excess[uint64(c * count + i)]
