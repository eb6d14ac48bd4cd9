"""Filters an image by a table of taps for each axis."""

import math

import numpy as np
from numpy import uint64

from vizaug.backends.cpu.arithmetic import (
    ONE,
    THREE,
    TWO,
    as_pixel,
    as_weight,
    kernel_weight,
    sum_type,
    weigh_pixel,
    weigh_sum,
    zero,
)
from vizaug.backends.cpu.image import Array, Floats, Image, Shape
from vizaug.backends.cpu.jit import helper, kernel
from vizaug.backends.warp_plan import AxisPlan

# The source pixels that each output pixel sums, as uint32, and their weights. Both are (taps, pixels).
Taps = tuple[Array, Floats]

_ONE_TAP = np.zeros((1, 1), np.uint32), np.ones((1, 1), np.float32)


def resize(image: Image, along_z: Taps, along_y: Taps, along_x: Taps, out: Image, *, in_floats: bool) -> None:
    """`image` must have dense rows. `out` is channels first or, if `image` is not, from `Image.empty_rgb`."""
    like = sum_type(image.data, len(along_z[0]) * len(along_y[0]) + len(along_x[0]), in_floats=in_floats)
    _resize(*image, *along_z, *along_y, *along_x, like, out.data, out.shape, out.strides)


def has_dense_rows(image: Image) -> bool:
    """Whether a row is one run of memory for each channel, or a single one with few gaps."""
    channels, (channel_step, _, _, step) = image.shape[0], image.strides
    return step == 1 or (channel_step == 1 and 1 < channels <= step <= 2 * channels)


def axis_taps(axis: AxisPlan, cubic: float, antialias: bool) -> Taps:
    """The taps of the visible pixels. `cubic` is as in `kernel_weight`."""
    scale, offset, _, low, high, first, stop, is_whole = axis
    if high == stop - first == 1:
        return _ONE_TAP
    stretch = abs(scale) if antialias and abs(scale) > 1 else 1.0
    reach = 0.5 if is_whole else 2 * stretch if cubic else stretch
    shape = math.ceil(min(2 * reach, high - low) if antialias else 2 * reach), stop - first
    taps = np.empty(shape, np.uint32), np.empty(shape, np.float32)
    _fill_taps(
        scale + 0.0, scale * (first + 0.5) + offset - 0.5, low, high, reach, stretch, cubic, antialias, *taps
    )
    return taps


@kernel
def _fill_taps(
    scale: float, origin: float, low: int, high: int,
    reach: float, stretch: float, cubic: float, antialias: bool,
    pixels: Array, weights: Floats,
) -> None:  # fmt: skip
    shape, squeeze = pixels.shape, 1 / stretch
    totals = np.zeros(shape[1], np.float32)
    # With antialiasing, taps beyond the window are dropped. Without it, they read its edge.
    least, end = (float(low), float(high)) if antialias else (-math.inf, math.inf)
    for tap in range(shape[0]):
        for i in range(shape[1]):
            position = origin + scale * i
            pixel = max(np.floor(position - reach) + 1, least) + tap
            weight = kernel_weight((pixel - position) * squeeze, cubic) if pixel < end else 0.0
            # A tap without weight reads the nearest pixel, so that it cannot spread a NaN.
            pixel = pixel if weight != 0 else np.rint(position)
            pixels[tap, i], weights[tap, i] = min(pixel if pixel > low else low, high - 1), weight
            totals[i] += weight
    for tap in range(shape[0]):
        for i in range(shape[1]):
            weights[tap, i] /= totals[i]


@kernel
def _resize(
    data: Array, shape: Shape, strides: Shape,
    slices: Array, slice_weights: Floats,
    rows: Array, row_weights: Floats,
    columns: Array, column_weights: Floats,
    like: Array, out: Array, out_shape: Shape, out_strides: Shape,
) -> None:  # fmt: skip
    """For each output row: sums source rows into a line, which reads contiguous memory, then filters that."""
    channels, count, left, right = shape[0], out_shape[3], shape[3], 0
    for column in columns.flat:
        left, right = min(left, column), max(right, column)
    # Each channel is a plane of its own. Or all are interleaved, and four share each scattered read.
    planes, lanes, step = (channels, 1, 1) if strides[3] == 1 else (1, 4, strides[3])
    length, is_shift = (right - left) * step + channels // planes, len(columns) == 1 and lanes == 1
    places, weights = np.empty(columns.shape, np.uint32), np.empty((len(columns), lanes * count), like.dtype)
    for tap in range(len(columns)):
        for i in range(count):
            places[tap, i] = (columns[tap, i] - left) * step
            is_shift &= places[tap, i] == i
            weight, at = as_weight(column_weights[tap, i], like), uint64(lanes * i)
            weights[tap, at] = weight
            if lanes == 4:
                weights[tap, at + ONE] = weights[tap, at + TWO] = weights[tap, at + THREE] = weight
    line, pixels = np.empty(length + 3, like.dtype), np.empty((4, count), out.dtype)
    picked, sums = np.empty(lanes * count, like.dtype), np.empty(lanes * count, like.dtype)
    for plane, z, y in np.ndindex(planes, out_shape[1], out_shape[2]):
        for i in range(len(line)):
            line[i] = zero(like)
        for z_tap in range(len(slices)):
            for y_tap in range(len(rows)):
                weight = as_weight(slice_weights[z_tap, z] * row_weights[y_tap, y], like)
                start = plane * strides[0] + slices[z_tap, z] * strides[1] + rows[y_tap, y] * strides[2]
                for i in range(length if weight else 0):
                    line[i] += weigh_pixel(data[uint64(start + left * step + i)], weight)
        for first in range(0, channels // planes, lanes):
            _filter_line(line, first, places, weights, is_shift, picked, sums)
            start = (plane + first) * out_strides[0] + z * out_strides[1] + y * out_strides[2]
            if lanes == out_strides[3]:
                for i in range(len(sums)):
                    out[uint64(start + i)] = as_pixel(sums[i], out)
                continue
            for i in range(count):
                pixels[0, i], pixels[1, i] = as_pixel(sums[4 * i], out), as_pixel(sums[4 * i + 1], out)
                pixels[2, i], pixels[3, i] = as_pixel(sums[4 * i + 2], out), as_pixel(sums[4 * i + 3], out)
            for lane in range(min(4, channels - first)):
                for i in range(count):
                    out[uint64(start + lane * out_strides[0] + i)] = pixels[lane, i]


@helper
def _filter_line(
    line: Array, channel: int, places: Array, weights: Array, is_shift: bool, picked: Array, sums: Array
) -> None:
    """Filters one channel, or four from `channel` on. Scattered reads get a loop of their own."""
    taps, count = places.shape
    for i in range(len(sums)):
        sums[i] = 0
    for tap in range(taps):
        if is_shift:
            for i in range(count):
                picked[i] = line[i]
        elif len(sums) == count:
            for i in range(count):
                picked[i] = line[places[tap, i]]
        else:
            for i in range(count):
                at = uint64(places[tap, i] + channel)
                four = line[at], line[at + ONE], line[at + TWO], line[at + THREE]  # LLVM makes this one load
                picked[4 * i], picked[4 * i + 1], picked[4 * i + 2], picked[4 * i + 3] = four
        for i in range(len(sums)):
            sums[i] += weigh_sum(picked[i], weights[tap, i])
