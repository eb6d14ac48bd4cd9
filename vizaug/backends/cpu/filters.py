"""Separable blurs. The image is reflected at its edges."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from numpy import uint64

from vizaug.backends.cpu.arithmetic import as_pixel, as_weight, sum_type, weigh_pixel, weigh_sum, zero
from vizaug.backends.cpu.image import Array, Floats, Image, Shape
from vizaug.backends.cpu.jit import helper, kernel

_IDENTITY = np.ones(1, np.float32)
_STRIP_PRODUCTS = 2**28  # some tens of milliseconds


def separable_filter(image: Image, kernels: Sequence[Floats]) -> Image:
    """Correlates the last axes with kernels of odd lengths. The pixels of a row must be adjacent."""
    along_z, along_y, along_x = [_IDENTITY, _IDENTITY, *kernels][-3:]
    output = Image.empty(image.shape, image.data.dtype)
    if len(along_z) > 1:
        source, image = image, Image.empty(image.shape, np.float32)
        _filter_in_strips(source.permute((1, 0, 2)), along_z, _IDENTITY, image.permute((1, 0, 2)))
    _filter_in_strips(image, along_y, along_x, output)
    return output


def strips(rows: int, width: int, products: int) -> Iterator[tuple[int, int]]:
    """The first row and the stop of each strip, for a filter that costs so many products for each value.

    A long filter can take minutes, and Ctrl+C or a time limit only stops it between calls of its kernel.
    """
    step = max(_STRIP_PRODUCTS // (products * max(width, 64)), 1)
    for first in range(0, rows, step):
        if first:
            torch.empty(0)  # the app checks its time limit in each call to torch
        yield first, min(first + step, rows)


def _filter_in_strips(image: Image, down: Floats, across: Floats, output: Image) -> None:
    (channels, depth, height, width), weights = image.shape, [down.tolist(), across.tolist()]
    is_average = all(min(row) >= 0 and abs(sum(row) - 1) < 1e-5 for row in weights)
    like = sum_type(output.data, len(down) + len(across), in_floats=not is_average or image.data.itemsize > 1)
    for strip in strips(channels * depth * height, width, len(down) + len(across)):
        _filter_slices(*image, down, across, like, strip, *output)


@helper
def reflect(index: int, side: int) -> int:
    period = max(2 * side - 2, 1)
    return min(index % period, period - index % period) if not 0 <= index < side else index


@kernel
def _filter_slices(
    data: Array, shape: Shape, strides: Shape,
    down: Floats, across: Floats, like: Array, strip: tuple[int, int],
    out: Array, out_shape: Shape, out_strides: Shape,
) -> None:  # fmt: skip
    """For each output row: sums source rows into a line, pads that, and sums shifted copies of it."""
    _, depth, height, width = shape
    margin = len(across) // 2
    line, sums = np.empty(width + 2 * margin, like.dtype), np.empty(width, like.dtype)
    # LLVM multiplies in 16 bits only if it loads the weight, and so each is repeated.
    weights = np.empty((len(across), width), like.dtype)
    for tap in range(len(across)):
        for i in range(width):
            weights[tap, i] = as_weight(across[tap], like)
    for row in range(*strip):
        c, z, y = row // height // depth, row // height % depth, row % height
        for i in range(len(line)):
            line[i] = zero(like)
        for tap in range(len(down)):
            start = c * strides[0] + z * strides[1] + reflect(y + tap - len(down) // 2, height) * strides[2]
            weight = as_weight(down[tap], like)
            for i in range(width if weight else 0):
                line[uint64(margin + i)] += weigh_pixel(data[uint64(start + i)], weight)
        for i in range(margin):
            line[i] = line[margin + reflect(i - margin, width)]
            line[margin + width + i] = line[margin + reflect(width + i, width)]
        for i in range(width):
            sums[i] = 0
        for tap in range(len(across)):
            for i in range(width if across[tap] else 0):
                sums[i] += weigh_sum(line[uint64(tap + i)], weights[tap, i])
        start = c * out_strides[0] + z * out_strides[1] + y * out_strides[2]
        for i in range(width):
            out[uint64(start + i)] = as_pixel(sums[i], out)
