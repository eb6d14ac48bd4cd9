"""Filters an image by a table of taps for each axis.

For each output row, a kernel sums source rows into a line, which reads contiguous memory, and filters that.
"""

import numpy as np
from numpy import uint64

from vizaug.backends.cpu.arithmetic import (
    ONE,
    THREE,
    TWO,
    as_pixel,
    as_weight,
    sum_type,
    weigh_pixel,
    weigh_sum,
    zero,
)
from vizaug.backends.cpu.image import Array, Floats, Image, Shape
from vizaug.backends.cpu.jit import helper, kernel
from vizaug.backends.cpu.taps import Taps
from vizaug.backends.cpu.vectors import LANES, sum_four_taps


def resize(image: Image, along_z: Taps, along_y: Taps, along_x: Taps, out: Image, *, in_floats: bool) -> None:
    """`image` must have dense rows. `out` is channels first or, if `image` is not, from `Image.empty_rgb`."""
    data, _, strides = image
    like = sum_type(data, len(along_z[0]) * len(along_y[0]) + len(along_x[0]), in_floats=in_floats)
    run = _resize_colour_bytes if like.itemsize == 2 and 3 <= strides[3] <= 4 else _resize
    run(data, strides, along_z + along_y, *along_x, like, out.data, out.shape, out.strides)


def has_dense_rows(image: Image) -> bool:
    """Whether a row is one run of memory for each channel, or a single one with few gaps."""
    channels, (channel_step, _, _, step) = image.shape[0], image.strides
    return step == 1 or (channel_step == 1 and 1 < channels <= step <= 2 * channels)


@kernel
def _resize(
    data: Array, strides: Shape, across_rows: tuple[Array, ...], columns: Array, column_weights: Floats,
    like: Array, out: Array, out_shape: Shape, out_strides: Shape,
) -> None:  # fmt: skip
    channels, depth, height, count = out_shape
    # Each channel is a plane of its own. Or all are interleaved, and four share each scattered read.
    planes, lanes, step = (channels, 1, 1) if strides[3] == 1 else (1, 4, strides[3])
    (left, right), is_shift = _extremes(columns), len(columns) == 1 and lanes == 1 and like.itemsize == 4
    places, weights = np.empty(columns.shape, np.uint32), np.empty((len(columns), lanes * count), like.dtype)
    for tap in range(len(columns)):
        for i in range(count):
            places[tap, i] = (columns[tap, i] - left) * step
            is_shift &= places[tap, i] == i and column_weights[tap, i] == 1
            weight, at = as_weight(column_weights[tap, i], like), uint64(lanes * i)
            weights[tap, at] = weight
            if lanes == 4:
                weights[tap, at + ONE] = weights[tap, at + TWO] = weights[tap, at + THREE] = weight
    length = (right - left) * step + channels // planes
    line, pixels = np.empty(length + 3, like.dtype), np.empty((4, count), out.dtype)
    picked = np.empty(lanes * count, like.dtype)
    sums = line[:count] if is_shift else np.empty(lanes * count, like.dtype)
    for plane, z, y in np.ndindex(planes, depth, height):
        _sum_rows(data, plane * strides[0] + left * step, strides, across_rows, z, y, length, line)
        for first in range(0, channels // planes, lanes):
            if not is_shift:
                _filter_line(line, first, places, weights, picked, sums)
            start = (plane + first) * out_strides[0] + z * out_strides[1] + y * out_strides[2]
            _write_row(sums, min(lanes, channels - first), pixels, out, start, out_strides)


@kernel
def _resize_colour_bytes(
    data: Array, strides: Shape, across_rows: tuple[Array, ...], columns: Array, column_weights: Floats,
    like: Array, out: Array, out_shape: Shape, out_strides: Shape,
) -> None:  # fmt: skip
    """`_resize` for photos, with the same result. An output pixel's taps must be neighbours."""
    (channels, depth, height, count), step, (left, right) = out_shape, strides[3], _extremes(columns)
    groups = (len(columns) + 3) // 4
    starts, weights = np.empty(count, np.uint64), np.zeros(groups * count * LANES, np.uint16)
    for i in range(count):
        first = columns[0, i]
        for tap in range(len(columns)):
            first = min(first, columns[tap, i])
        starts[i] = (first - left) * step
        for tap in range(len(columns)):
            weight, place = as_weight(column_weights[tap, i], like), np.int64(columns[tap, i] - first)
            for lane in range(step if weight else 0):
                weights[uint64(((place >> 2) * count + i) * LANES + (place & 3) * step + lane)] = weight
    length = (right - left) * step + channels
    line, pixels = np.empty(length + groups * LANES, np.uint16), np.empty((4, count), np.uint8)
    words = np.empty(count, np.uint64)
    sums = words.view(np.uint16)
    for z, y in np.ndindex(depth, height):
        _sum_rows(data, left * step, strides, across_rows, z, y, length, line)
        for group in range(groups):
            for i in range(count):
                start, at = starts[i] + uint64(4 * group * step), uint64((group * count + i) * LANES)
                words[i] = (words[i] if group else uint64(0)) + sum_four_taps(line, start, step, weights, at)
        _write_row(sums, channels, pixels, out, z * out_strides[1] + y * out_strides[2], out_strides)


@helper
def _extremes(columns: Array) -> tuple[int, int]:
    left = right = columns[0, 0]
    for column in columns.flat:
        left, right = min(left, column), max(right, column)
    return np.int64(left), np.int64(right)  # type: ignore[return-value]


@helper
def _sum_rows(
    data: Array, start: int, strides: Shape, taps: tuple[Array, ...], z: int, y: int, length: int, line: Array
) -> None:
    """Fills `line` with the weighted sum of the source rows behind output row (z, y)."""
    slices, slice_weights, rows, row_weights = taps
    for i in range(len(line)):
        line[i] = zero(line)
    for z_tap in range(len(slices)):
        for y_tap in range(len(rows)):
            weight = as_weight(slice_weights[z_tap, z] * row_weights[y_tap, y], line)
            first = start + slices[z_tap, z] * strides[1] + rows[y_tap, y] * strides[2]
            for i in range(length if weight else 0):
                line[i] += weigh_pixel(data[uint64(first + i)], weight)


@helper
def _filter_line(
    line: Array, channel: int, places: Array, weights: Array, picked: Array, sums: Array
) -> None:
    """Filters one channel, or four from `channel` on. Scattered reads get a loop of their own."""
    taps, count = places.shape
    for i in range(len(sums)):
        sums[i] = 0
    for tap in range(taps):
        if len(sums) == count:
            for i in range(count):
                picked[i] = line[places[tap, i]]
        else:
            for i in range(count):
                at = uint64(places[tap, i] + channel)
                four = line[at], line[at + ONE], line[at + TWO], line[at + THREE]  # LLVM makes this one load
                picked[4 * i], picked[4 * i + 1], picked[4 * i + 2], picked[4 * i + 3] = four
        for i in range(len(sums)):
            sums[i] += weigh_sum(picked[i], weights[tap, i])


@helper
def _write_row(sums: Array, channels: int, pixels: Array, out: Array, start: int, strides: Shape) -> None:
    """`sums` has one value for each pixel, or four. `pixels` is room to sort those by channel."""
    count = pixels.shape[1]
    if len(sums) == count * strides[3]:
        for i in range(len(sums)):
            out[uint64(start + i)] = as_pixel(sums[i], out)
        return
    for i in range(count):
        pixels[0, i], pixels[1, i] = as_pixel(sums[4 * i], out), as_pixel(sums[4 * i + 1], out)
        pixels[2, i], pixels[3, i] = as_pixel(sums[4 * i + 2], out), as_pixel(sums[4 * i + 3], out)
    for c in range(channels):
        for i in range(count):
            out[uint64(start + c * strides[0] + i)] = pixels[c, i]
