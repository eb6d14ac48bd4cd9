"""Blurs that are not separable. The pixels of an image's row must be adjacent."""

import numpy as np
import torch
from numpy import float32, int32, uint64

from vizaug.backends.cpu.arithmetic import as_pixel
from vizaug.backends.cpu.filters import reflect, strips
from vizaug.backends.cpu.functions import hashed_uniform
from vizaug.backends.cpu.image import Array, Floats, Image, Shape
from vizaug.backends.cpu.jit import kernel
from vizaug.core.tensors import round_to_dtype
from vizaug.ops import filters

# A Fourier transform and its inverse cost about as much as a sum of this many shifted copies.
_MAX_DIRECT_TAPS = 400
_SLOW_PRODUCTS = 8  # what a scattered read or a hash costs, in products


def correlate(image: Image, weights: filters.Kernel) -> Image:
    """As `ops.filters.correlate`. Only the weights that are not 0 take time."""
    output, weights = Image.empty(image.shape, image.data.dtype), weights[(None,) * (3 - weights.ndim)]
    places = np.argwhere(weights)
    if len(places) > _MAX_DIRECT_TAPS:
        source, target = torch.from_numpy(image.to_array()), torch.from_numpy(output.to_array())
        result = filters.correlate(source[None].float(), [weights], not np.isfinite(source.numpy()).all())[0]
        target.copy_(round_to_dtype(result, target.dtype))
        return output
    padded = np.empty(np.add(image.shape[1:], weights.shape) - 1, np.float32)
    # The spare taps read the middle, where a NaN stays anyway.
    middle = np.ravel_multi_index([side // 2 for side in weights.shape], padded.shape)
    offsets, taps = np.full(len(places) + 3, middle, np.int64), np.zeros(len(places) + 3, np.float32)
    offsets[:-3], taps[:-3] = np.ravel_multi_index(tuple(places.T), padded.shape), weights[*places.T]
    for channel in range(image.shape[0]):
        _reflect_pad(*image, channel, padded)
        _sum_shifted(*image, channel, padded, offsets, taps, output.data)
    return output


def shuffle_pixels(image: Image, seed: int, reach: int, rounds: int) -> Image:
    """As `ops.camera_blur.shuffle_pixels`."""
    output, (channels, depth, height, width) = Image.empty(image.shape, image.data.dtype), image.shape
    for strip in strips(height, width, _SLOW_PRODUCTS * (rounds + channels * depth)):
        _shuffle_rows(*image, seed, reach, rounds, strip, output.data)
    return output


def zoom_blur(image: Image, factors: Floats, weights: Floats) -> Image:
    """As `ops.camera_blur.zoom_blur`."""
    output, (channels, depth, height, width) = Image.empty(image.shape, image.data.dtype), image.shape
    factors, weights = factors[weights != 0], weights[weights != 0]
    for strip in strips(channels * depth * height, width, _SLOW_PRODUCTS * len(factors)):
        _sum_zooms(*image, factors, weights, strip, output.data)
    return output


@kernel
def _reflect_pad(data: Array, shape: Shape, strides: Shape, channel: int, padded: Floats) -> None:
    """Puts a channel in the middle of `padded`, with NaN for each value that is not finite."""
    _, depth, height, width = shape
    front, top, left = (
        (len(padded) - depth) // 2,
        (padded.shape[1] - height) // 2,
        (padded.shape[2] - width) // 2,
    )
    for z in range(len(padded)):
        for y in range(padded.shape[1]):
            start = channel * strides[0] + reflect(z - front, depth) * strides[1]
            start += reflect(y - top, height) * strides[2]
            for i in range(width):
                value = float32(data[uint64(start + i)])
                padded[z, y, uint64(left + i)] = value + (value - value)
            for i in range(left):
                padded[z, y, i] = padded[z, y, left + reflect(i - left, width)]
                padded[z, y, left + width + i] = padded[z, y, left + reflect(width + i, width)]


@kernel
def _sum_shifted(
    data: Array,
    shape: Shape,
    strides: Shape,
    channel: int,
    padded: Floats,
    offsets: Array,
    taps: Floats,
    out: Array,
) -> None:
    """Sums the copies of `padded` at flat `offsets`, four at a time. So the last three taps must be 0."""
    _, depth, height, width = shape
    flat, sums = padded.ravel(), np.empty(width, np.float32)
    for row in range(depth * height):
        z, y = divmod(row, height)
        start = channel * strides[0] + z * strides[1] + y * strides[2]
        for i in range(width):
            sums[i] = float32(data[uint64(start + i)]) * float32(0)  # keeps NaN
        start = (z * padded.shape[1] + y) * padded.shape[2]
        for tap in range(0, len(taps) - 3, 4):
            at = offsets[tap], offsets[tap + 1], offsets[tap + 2], offsets[tap + 3]
            weights = taps[tap], taps[tap + 1], taps[tap + 2], taps[tap + 3]
            for i in range(width):
                total = sums[i]
                for index in range(4):
                    total += weights[index] * flat[uint64(start + at[index] + i)]
                sums[i] = total
        for i in range(width):
            out[uint64((channel * depth * height + row) * width + i)] = as_pixel(sums[i], out)


@kernel
def _shuffle_rows(
    data: Array,
    shape: Shape,
    strides: Shape,
    seed: int,
    reach: int,
    rounds: int,
    strip: tuple[int, int],
    out: Array,
) -> None:
    """Follows each row's pixels back through all rounds, and reads once."""
    channels, depth, height, width = shape
    rows, columns, span = np.empty(width, np.int32), np.empty(width, np.int32), float32(2 * reach)
    for y in range(*strip):
        for i in range(width):
            rows[i], columns[i] = y, i
        for turn in range(rounds - 1, -1, -1):
            for i in range(width):
                position = (2 * turn * height + rows[i]) * width + columns[i]
                down = np.rint((hashed_uniform(seed, position) - float32(0.5)) * span)
                across = np.rint((hashed_uniform(seed, position + height * width) - float32(0.5)) * span)
                rows[i] = min(max(int32(rows[i] + int32(down)), int32(0)), int32(height - 1))
                columns[i] = min(max(int32(columns[i] + int32(across)), int32(0)), int32(width - 1))
        for plane in range(channels * depth):
            source, target = (
                plane // depth * strides[0] + plane % depth * strides[1],
                (plane * height + y) * width,
            )
            for i in range(width):
                out[uint64(target + i)] = data[uint64(source + rows[i] * strides[2] + columns[i])]


@kernel
def _sum_zooms(
    data: Array,
    shape: Shape,
    strides: Shape,
    factors: Floats,
    weights: Floats,
    strip: tuple[int, int],
    out: Array,
) -> None:
    """For each row and copy: blends two rows, then pairs of columns."""
    _, depth, height, width = shape
    columns, shares = np.empty((len(factors), width), np.uint32), np.empty((len(factors), width), np.float32)
    for copy in range(len(factors)):
        for i in range(width):
            position = (i - (width - 1) / 2) / factors[copy] + (width - 1) / 2
            columns[copy, i], shares[copy, i] = int(position), position - int(position)
    line, sums = np.zeros(width + 1, np.float32), np.empty(width, np.float32)
    for row in range(*strip):
        plane, y = divmod(row, height)
        start = plane // depth * strides[0] + plane % depth * strides[1]
        for i in range(width):
            sums[i] = 0
        for copy in range(len(factors)):
            position = (y - (height - 1) / 2) / factors[copy] + (height - 1) / 2
            upper, lower = start + int(position) * strides[2], start + int(np.ceil(position)) * strides[2]
            of_lower = float32(weights[copy] * (position - int(position)))
            of_upper = weights[copy] - of_lower
            for i in range(width):
                line[i] = of_upper * data[uint64(upper + i)] + of_lower * data[uint64(lower + i)]
            for i in range(width):
                share, column = shares[copy, i], columns[copy, i]
                left, right = line[column], line[column + uint64(1)]
                sums[i] += left + share * (right - left) if share > 0 else left
        for i in range(width):
            out[uint64(row * width + i)] = as_pixel(sums[i], out)
