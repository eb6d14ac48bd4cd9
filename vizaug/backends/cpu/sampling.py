"""The kernels that read an image at a tile's points, one for each interpolation. They take the same arguments:

- `data`, `shape`, `strides`: the source `Image`. Positions beyond it read its edge.
- `points`, `tile`, `matrix`: the positions, as `positions.project_row` takes them.
- `inside`, `fill`: (rows, width) bools, and each channel's value where they are False.
- `like`: an empty array of the unsigned dtype in which to index `data`.
- `out`, `out_shape`, `out_strides`: the tile of the output `Image`.
"""

import numpy as np
from numpy import float32, int32, uint32, uint64

from vizaug.backends.cpu.arithmetic import as_pixel, kernel_weight
from vizaug.backends.cpu.image import Array, Floats, Shape
from vizaug.backends.cpu.jit import helper, kernel
from vizaug.backends.cpu.positions import Tile, clamp, project_row
from vizaug.backends.warp_plan import TIE_BREAK
from vizaug.ops.resizing.kernels import TORCH_CUBIC_A

_TIE_BREAK, _FAR = float32(TIE_BREAK), float32(2**30)


@kernel
def sample_nearest(
    data: Array, shape: Shape, strides: Shape,
    points: Floats | None, tile: Tile, matrix: Array,
    inside: Array, fill: Array, like: Array,
    out: Array, out_shape: Shape, out_strides: Shape,
) -> None:  # fmt: skip
    rank, width = len(matrix) - 1, tile[5]
    mapped, offsets = np.empty((rank + 1, width), np.float32), np.empty(width, like.dtype)
    for row in range(len(inside)):
        project_row(points, tile, row, matrix, mapped)
        for c in range(rank):
            last, step = int32(shape[3 - c] - 1), strides[3 - c]
            for i in range(width):
                pixel = min(int32(clamp(mapped[c, i] + _TIE_BREAK, _FAR)), last)
                offsets[i] = (offsets[i] if c else 0) + pixel * step
        for channel in range(shape[0]):
            start, value = _row_start(channel, row, out_shape, out_strides), fill[channel]
            for i in range(width):
                out[uint64(start + i)] = data[uint64(channel * strides[0]) + offsets[i]]
            for i in range(width):
                current = out[uint64(start + i)]
                out[uint64(start + i)] = current if inside[row, i] else value


@kernel
def sample_linear(
    data: Array, shape: Shape, strides: Shape,
    points: Floats | None, tile: Tile, matrix: Array,
    inside: Array, fill: Array, like: Array,
    out: Array, out_shape: Shape, out_strides: Shape,
) -> None:  # fmt: skip
    rank, width, channels = len(matrix) - 1, tile[5], shape[0]
    mapped, values = np.empty((rank + 1, width), np.float32), np.empty((channels + 1, width), np.float32)
    # For each pixel: where the first of its neighbours is, and how far towards the others it lies.
    offsets, shares = np.empty(width, like.dtype), np.empty((rank, width), np.float32)
    corners, words = np.empty((2, 2 * width), data.dtype), np.empty((2, width), np.uint64)
    right = uint64(strides[3] if shape[3] > 1 else 0)
    down = uint64(strides[2] if shape[2] > 1 else 0)
    behind = strides[1] if shape[1] > 1 else 0
    is_rgb_bytes = data.itemsize == 1 and rank == 2 and channels == 3 and strides[0] == 1 and right <= 4
    for row in range(len(inside)):
        project_row(points, tile, row, matrix, mapped)
        first, count = _visible_span(inside, row)
        for c in range(rank):
            last, step = shape[3 - c] - 1, strides[3 - c]
            for i in range(count):
                position = clamp(mapped[c, uint64(first + i)] - float32(0.5), float32(last))
                pixel = min(int32(position), int32(max(last - 1, 0)))
                shares[c, i] = position - float32(pixel)
                offsets[i] = (offsets[i] if c else 0) + pixel * step
        if is_rgb_bytes and _largest(offsets, count) + down + uint64(8) <= uint64(len(data)):
            _blend_rgb_bytes(data, right, down, offsets, shares, count, words, values, first)
        else:
            for c in range(channels):
                for z in range(rank - 1):
                    _blend_plane(
                        data,
                        c * strides[0] + z * behind,
                        right,
                        down,
                        offsets,
                        shares,
                        count,
                        corners,
                        values,
                        c + z,
                        first,
                    )
                for i in range(count if rank == 3 else 0):
                    at = uint64(first + i)
                    values[c, at] = _lerp(values[c, at], values[c + 1, at], shares[2, i])
        _write_row(values, inside, row, fill, out, out_shape, out_strides)


@kernel
def sample_cubic(
    data: Array, shape: Shape, strides: Shape,
    points: Floats | None, tile: Tile, matrix: Array,
    inside: Array, fill: Array, like: Array,
    out: Array, out_shape: Shape, out_strides: Shape,
) -> None:  # fmt: skip
    """In 2D only."""
    mapped, values = np.empty((3, tile[5]), np.float32), np.empty((shape[0], tile[5]), np.float32)
    offsets, weights = np.empty((2, 4), np.uint64), np.empty((2, 4), np.float32)
    for row in range(len(inside)):
        project_row(points, tile, row, matrix, mapped)
        first, count = _visible_span(inside, row)
        for i in range(first, first + count):
            for c in range(2):
                side = shape[3 - c]
                position = clamp(mapped[c, i] + float32(1.5), float32(side + 3)) - 2
                for tap in range(4):
                    pixel = int(np.floor(position)) + tap - 1
                    offsets[c, tap] = min(max(pixel, 0), side - 1) * strides[3 - c]
                    weights[c, tap] = kernel_weight(pixel - position, TORCH_CUBIC_A)
            for channel in range(shape[0]):
                total = float32(0)
                for y in range(4):
                    start, across = uint64(channel * strides[0]) + offsets[1, y], float32(0)
                    for x in range(4):
                        across += weights[0, x] * data[start + offsets[0, x]]
                    total += weights[1, y] * across
                values[channel, i] = total
        _write_row(values, inside, row, fill, out, out_shape, out_strides)


KERNELS = {"nearest": sample_nearest, "bilinear": sample_linear, "bicubic": sample_cubic}


@helper
def _row_start(channel: int, row: int, shape: Shape, strides: Shape) -> int:
    return channel * strides[0] + row // shape[2] * strides[1] + row % shape[2] * strides[2]


@helper
def _write_row(
    values: Floats, inside: Array, row: int, fill: Array, out: Array, shape: Shape, strides: Shape
) -> None:
    for channel in range(shape[0]):
        start, outside = _row_start(channel, row, shape, strides), fill[channel]
        for i in range(shape[3]):
            value = as_pixel(values[channel, i], out)
            out[uint64(start + i)] = value if inside[row, i] else outside


@helper
def _visible_span(inside: Array, row: int) -> tuple[int, int]:
    """The first of a row's pixels that is not fill, and how many follow up to the last."""
    first, stop = 0, inside.shape[1]
    while first < stop and not inside[row, uint64(first)]:
        first += 1
    while first < stop and not inside[row, uint64(stop - 1)]:
        stop -= 1
    return first, stop - first


@helper
def _largest(offsets: Array, count: int) -> uint64:
    largest = offsets.dtype.type(0)
    for i in range(count):
        largest = max(largest, offsets[i])
    return uint64(largest)


@helper
def _lerp(first: float32, second: float32, share: float32) -> float32:
    return first + (second - first) * share


@helper
def _blend_plane(
    data: Array, start: int, right: uint64, down: uint64, offsets: Array, shares: Floats, count: int,
    corners: Array, values: Floats, channel: int, first: int,
) -> None:  # fmt: skip
    """Interpolates between four pixels. Scattered reads are not vectorised, so have a loop of their own."""
    for i in range(count):
        at = uint64(start) + offsets[i]
        corners[0, 2 * i], corners[0, 2 * i + 1] = data[at], data[at + right]
        corners[1, 2 * i], corners[1, 2 * i + 1] = data[at + down], data[at + down + right]
    for i in range(count):
        top = _lerp(float32(corners[0, 2 * i]), float32(corners[0, 2 * i + 1]), shares[0, i])
        bottom = _lerp(float32(corners[1, 2 * i]), float32(corners[1, 2 * i + 1]), shares[0, i])
        values[channel, uint64(first + i)] = _lerp(top, bottom, shares[1, i])


@helper
def _blend_rgb_bytes(
    data: Array, right: uint64, down: uint64, offsets: Array, shares: Floats, count: int,
    words: Array, values: Floats, first: int,
) -> None:  # fmt: skip
    """`_blend_plane` for all of RGB at once, with the same result. One load holds two neighbouring pixels."""
    for i in range(count):
        at = uint64(offsets[i])
        words[0, i], words[1, i] = _load_word(data, at), _load_word(data, at + down)
    for i in range(count):
        top, bottom, x, y = words[0, i], words[1, i], shares[0, i], shares[1, i]
        top_right, bottom_right = top >> uint64(8) * right, bottom >> uint64(8) * right
        for byte in range(3):
            upper = _lerp(_byte(top, byte), _byte(top_right, byte), x)
            lower = _lerp(_byte(bottom, byte), _byte(bottom_right, byte), x)
            values[byte, uint64(first + i)] = _lerp(upper, lower, y)


@helper
def _load_word(data: Array, at: uint64) -> uint64:
    """Eight bytes, lowest first. LLVM makes this one load."""
    word = uint64(0)
    for byte in range(8):
        word |= uint64(data[at + uint64(byte)]) << uint64(8 * byte)
    return word


@helper
def _byte(word: uint64, index: int) -> float32:
    return float32(int32(uint32(uint32(word) >> uint32(8 * index)) & uint32(255)))
