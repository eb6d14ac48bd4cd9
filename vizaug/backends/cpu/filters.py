"""Separable blurs. The image is reflected at its edges."""

from collections.abc import Sequence

import numpy as np
from numpy import uint64

from vizaug.backends.cpu.arithmetic import as_pixel, as_weight, sum_type, weigh_pixel, weigh_sum, zero
from vizaug.backends.cpu.image import Array, Floats, Image, Shape
from vizaug.backends.cpu.jit import helper, kernel

_IDENTITY = np.ones(1, np.float32)


def separable_filter(image: Image, kernels: Sequence[Floats]) -> Image:
    """Correlates the last axes with kernels of odd lengths. The pixels of a row must be adjacent."""
    along_z, along_y, along_x = [_IDENTITY, _IDENTITY, *kernels][-3:]
    output = Image.empty(image.shape, image.data.dtype)
    if len(along_z) > 1:
        source, image = image, Image.empty(image.shape, np.float32)
        _filter_slices(
            *source.permute((1, 0, 2)), along_z, _IDENTITY, image.data[:0], *image.permute((1, 0, 2))
        )
    weights = along_y.tolist() + along_x.tolist()
    is_average = min(weights) >= 0 and abs(sum(along_y.tolist()) - 1) + abs(sum(weights) - 2) < 1e-4
    like = sum_type(image.data, len(weights), has_negative_weights=not is_average)
    _filter_slices(*image, along_y, along_x, like, *output)
    return output


@helper
def _reflect(index: int, side: int) -> int:
    period = max(2 * side - 2, 1)
    return min(index % period, period - index % period) if not 0 <= index < side else index


@kernel
def _filter_slices(
    data: Array, shape: Shape, strides: Shape,
    down: Floats, across: Floats, like: Array,
    out: Array, out_shape: Shape, out_strides: Shape,
) -> None:  # fmt: skip
    """For each output row: sums source rows into a line, pads that, and sums shifted copies of it."""
    channels, depth, height, width = shape
    margin = len(across) // 2
    line, sums = np.empty(width + 2 * margin, like.dtype), np.empty(width, like.dtype)
    # LLVM multiplies in 16 bits only if it loads the weight, and so each is repeated.
    weights = np.empty((len(across), width), like.dtype)
    for tap in range(len(across)):
        for i in range(width):
            weights[tap, i] = as_weight(across[tap], like)
    for row in range(channels * depth * height):
        c, z, y = row // height // depth, row // height % depth, row % height
        for i in range(len(line)):
            line[i] = zero(like)
        for tap in range(len(down)):
            start = c * strides[0] + z * strides[1] + _reflect(y + tap - len(down) // 2, height) * strides[2]
            weight = as_weight(down[tap], like)
            for i in range(width if weight else 0):
                line[uint64(margin + i)] += weigh_pixel(data[uint64(start + i)], weight)
        for i in range(margin):
            line[i] = line[margin + _reflect(i - margin, width)]
            line[margin + width + i] = line[margin + _reflect(width + i, width)]
        for i in range(width):
            sums[i] = 0
        for tap in range(len(across)):
            for i in range(width if across[tap] else 0):
                sums[i] += weigh_sum(line[uint64(tap + i)], weights[tap, i])
        start = c * out_strides[0] + z * out_strides[1] + y * out_strides[2]
        for i in range(width):
            out[uint64(start + i)] = as_pixel(sums[i], out)
