"""Separable blurs. The image is reflected at its edges."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from numpy import uint64

from vizaug.backends.cpu.image import Array, Floats, Image, Shape
from vizaug.backends.cpu.jit import helper, kernel
from vizaug.backends.cpu.rows import write_pixels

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
    channels, depth, height, width = image.shape
    for first, stop in strips(channels * depth * height, width, len(down) + len(across)):
        _filter_slices(*image, down, across, first, stop, *output)


@helper
def _reflect(index: int, side: int) -> int:
    period = max(2 * side - 2, 1)
    return min(index % period, period - index % period) if not 0 <= index < side else index


@kernel
def _filter_slices(
    data: Array,
    shape: Shape,
    strides: Shape,
    down: Floats,
    across: Floats,
    first: int,
    stop: int,
    out: Array,
    out_shape: Shape,
    out_strides: Shape,
) -> None:
    """For each output row: sums source rows into a line, pads that, and sums shifted copies of it."""
    _, depth, height, width = shape
    margin = len(across) // 2
    line, sums = np.empty(width + 2 * margin, np.float32), np.empty((1, width), np.float32)
    for plane in range(first // height, -(-stop // height)):
        c, z = divmod(plane, depth)
        for y in range(max(first - plane * height, 0), min(stop - plane * height, height)):
            for i in range(width):
                line[uint64(margin + i)] = sums[0, i] = 0
            for tap in range(len(down)):
                start = (
                    c * strides[0] + z * strides[1] + _reflect(y + tap - len(down) // 2, height) * strides[2]
                )
                weight = down[tap]
                for i in range(width if weight else 0):
                    line[uint64(margin + i)] += weight * data[uint64(start + i)]
            for i in range(margin):
                line[i] = line[margin + _reflect(i - margin, width)]
                line[margin + width + i] = line[margin + _reflect(width + i, width)]
            for tap in range(len(across)):
                weight = across[tap]
                for i in range(width if weight else 0):
                    sums[0, i] += weight * line[uint64(tap + i)]
            write_pixels(
                sums, 1, width, out, c * out_strides[0] + z * out_strides[1] + y * out_strides[2], 0, 1
            )
