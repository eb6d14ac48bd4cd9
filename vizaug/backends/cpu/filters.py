"""Separable blurs. The image is reflected at its edges."""

from collections.abc import Sequence

import numpy as np
from numpy import uint64

from vizaug.backends.cpu.image import Array, Floats, Image, Shape
from vizaug.backends.cpu.jit import helper, kernel
from vizaug.backends.cpu.rows import write_pixels

_IDENTITY = np.ones(1, np.float32)


def separable_filter(image: Image, kernels: Sequence[Floats]) -> Image:
    """Correlates the last axes with kernels of odd lengths. The pixels of a row must be adjacent."""
    along_z, along_y, along_x = [_IDENTITY, _IDENTITY, *kernels][-3:]
    output = Image.empty(image.shape, image.data.dtype)
    if len(along_z) > 1:
        source, image = image, Image.empty(image.shape, np.float32)
        _filter_slices(*source.permute((1, 0, 2)), along_z, _IDENTITY, *image.permute((1, 0, 2)))
    _filter_slices(*image, along_y, along_x, *output)
    return output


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
    out: Array,
    out_shape: Shape,
    out_strides: Shape,
) -> None:
    """For each output row: sums source rows into a line, pads that, and sums shifted copies of it."""
    channels, depth, height, width = shape
    margin = len(across) // 2
    line, sums = np.empty(width + 2 * margin, np.float32), np.empty((1, width), np.float32)
    for plane in range(channels * depth):
        c, z = divmod(plane, depth)
        for y in range(height):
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
