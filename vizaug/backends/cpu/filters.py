"""Separable blurs. The image is reflected at its edges."""

from collections.abc import Sequence

import numpy as np
from numpy import float32, uint64

from vizaug.backends.cpu.image import Array, Floats, Image, Shape
from vizaug.backends.cpu.jit import helper, kernel
from vizaug.backends.cpu.rows import cast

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
    line, sums = np.empty(width + 2 * margin, np.float32), np.empty(width, np.float32)
    for plane in range(channels * depth):
        c, z = divmod(plane, depth)
        for y in range(height):
            for i in range(width):
                line[uint64(margin + i)] = sums[i] = 0
            # Two taps at a time, since these loops are bound by their stores.
            plane_start = c * strides[0] + z * strides[1]
            for tap in range(len(down) // 2 + 1):
                reach = len(down) // 2 - tap
                above = plane_start + _reflect(y - reach, height) * strides[2]
                below = plane_start + _reflect(y + reach, height) * strides[2]
                first, second = _pair_weights(down, tap)
                for i in range(width if first or second else 0):
                    line[uint64(margin + i)] += (
                        first * data[uint64(above + i)] + second * data[uint64(below + i)]
                    )
            for i in range(margin):
                line[i] = line[margin + _reflect(i - margin, width)]
                line[margin + width + i] = line[margin + _reflect(width + i, width)]
            for tap in range(margin + 1):
                first, second = _pair_weights(across, tap)
                for i in range(width if first or second else 0):
                    sums[i] += first * line[uint64(tap + i)] + second * line[uint64(2 * margin - tap + i)]
            start = c * out_strides[0] + z * out_strides[1] + y * out_strides[2]
            for i in range(width):
                out[uint64(start + i)] = cast(sums[i], out)


@helper
def _pair_weights(weights: Floats, tap: int) -> tuple[float32, float32]:
    """Those of a tap and of its mirror image. The middle tap is both, with half of its weight each."""
    share = float32(0.5 if 2 * tap + 1 == len(weights) else 1)
    return weights[tap] * share, weights[len(weights) - 1 - tap] * share
