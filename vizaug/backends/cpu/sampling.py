"""The kernels that read an image at a tile's points, one for each interpolation. Their arguments are:

- `data`, `shape`, `strides`: the source `Image`. Positions beyond it read its edge.
- `points`, `tile`, `matrix`: the positions, as `positions` describes them.
- `spans`, `fill`: the start and stop of the pixels to read in each row, and each channel's value elsewhere.
- `index_type`: an empty array of the unsigned dtype in which to index `data`.
- `out`, `out_strides`: the output `Image`, from the tile's corner on.
"""

import numpy as np
from numpy import float32, int32, uint32, uint64

from vizaug.backends.cpu.arithmetic import ONE, THREE, TWO, as_pixel, kernel_weight
from vizaug.backends.cpu.image import Array, Floats, Shape
from vizaug.backends.cpu.jit import helper, kernel
from vizaug.backends.cpu.positions import Tile, clamp_position, position, row_coefficients
from vizaug.backends.cpu.vectors import prefetch
from vizaug.backends.warp_plan import TIE_BREAK
from vizaug.ops.resizing.kernels import TORCH_CUBIC_A

_ROWS_AHEAD = 4
_TIE_BREAK, _FAR = float32(TIE_BREAK), float32(2**30)


@kernel
def sample_nearest(
    data: Array, shape: Shape, strides: Shape, points: Floats | None, tile: Tile, matrix: Array,
    spans: Array, fill: Array, index_type: Array, out: Array, out_strides: Shape,
) -> None:  # fmt: skip
    offsets = np.empty(tile[5], index_type.dtype)
    for row in range(len(spans)):
        first, count = spans[row, 0], spans[row, 1] - spans[row, 0]
        for c in range(len(matrix) - 1):
            terms = row_coefficients(points, tile, row, matrix, c)
            last, step = int32(shape[3 - c] - 1), strides[3 - c]
            for x in range(first, first + count):
                pixel = min(int32(clamp_position(position(points, terms, row, x) + _TIE_BREAK, _FAR)), last)
                offsets[uint64(x - first)] = (offsets[uint64(x - first)] if c else 0) + pixel * step
        _prefetch_ahead(data, shape, strides, matrix, offsets, count)
        start = _row_start(row, tile, out_strides)
        for c in range(shape[0]):
            source, target = uint64(c * strides[0]), start + c * out_strides[0] + first
            for i in range(count):
                out[uint64(target + i)] = data[source + offsets[i]]
        _fill_around(first, first + count, tile[5], fill, out, start, out_strides[0])


@kernel
def sample_linear(
    data: Array, shape: Shape, strides: Shape, points: Floats | None, tile: Tile, matrix: Array,
    spans: Array, fill: Array, index_type: Array, out: Array, out_strides: Shape,
) -> None:  # fmt: skip
    rank, width = len(matrix) - 1, tile[5]
    # For each pixel: where the first of its neighbours is, and how far towards the others it lies.
    offsets, fractions = np.empty(width, index_type.dtype), np.empty((rank, width), np.float32)
    corners, words = np.empty((4, 2 * width), data.dtype), np.empty((2, 2 * width), np.uint32)
    right, down = uint64(strides[3] * (shape[3] > 1)), uint64(strides[2] * (shape[2] > 1))
    behind = uint64(strides[1] * (shape[1] > 1))
    is_rgb_bytes = data.itemsize == 1 and rank == 2 and shape[0] == 3 and strides[0] == 1
    for row in range(len(spans)):
        first, count = spans[row, 0], spans[row, 1] - spans[row, 0]
        for c in range(rank):
            terms = row_coefficients(points, tile, row, matrix, c)
            last, step = shape[3 - c] - 1, strides[3 - c]
            for x in range(first, first + count):
                i = uint64(x - first)
                place = clamp_position(position(points, terms, row, x) - float32(0.5), float32(last))
                pixel = min(int32(place), int32(max(last - 1, 0)))
                fractions[c, i] = place - float32(pixel)
                offsets[i] = (offsets[i] if c else 0) + pixel * step
        _prefetch_ahead(data, shape, strides, matrix, offsets, count)
        start = _row_start(row, tile, out_strides)
        # A pixel of RGB is read as four bytes, which the last one in memory may not have.
        if is_rgb_bytes and _largest(offsets, count) + down + right + uint64(4) <= uint64(len(data)):
            _blend_rgb_bytes(
                data, offsets, right, down, fractions, count, words, out, start + first, out_strides[0]
            )
        else:
            for c in range(shape[0]):
                for z in range(rank - 1):
                    plane = uint64(c * strides[0]) + uint64(z) * behind
                    _gather_corners(data, plane, offsets, right, down, count, corners, 2 * z)
                _blend_corners(corners, fractions, count, out, start + first + c * out_strides[0])
        _fill_around(first, first + count, tile[5], fill, out, start, out_strides[0])


@kernel
def sample_cubic(
    data: Array, shape: Shape, strides: Shape, points: Floats | None, tile: Tile, matrix: Array,
    spans: Array, fill: Array, index_type: Array, out: Array, out_strides: Shape,
) -> None:  # fmt: skip
    """In 2D only."""
    offsets, weights = np.empty((2, 4), np.uint64), np.empty((2, 4), np.float32)
    for row in range(len(spans)):
        first, count, start = spans[row, 0], spans[row, 1] - spans[row, 0], _row_start(row, tile, out_strides)
        terms = row_coefficients(points, tile, row, matrix, 0), row_coefficients(points, tile, row, matrix, 1)
        for i in range(first, first + count):
            for c in range(2):
                side = shape[3 - c]
                place = (
                    clamp_position(position(points, terms[c], row, i) + float32(1.5), float32(side + 3)) - 2
                )
                for tap in range(4):
                    pixel = int(np.floor(place)) + tap - 1
                    offsets[c, tap] = min(max(pixel, 0), side - 1) * strides[3 - c]
                    weights[c, tap] = kernel_weight(float(pixel - place), TORCH_CUBIC_A)
            for channel in range(shape[0]):
                total = float32(0)
                for y in range(4):
                    at, across = uint64(channel * strides[0]) + offsets[1, y], float32(0)
                    for x in range(4):
                        across += weights[0, x] * data[at + offsets[0, x]]
                    total += weights[1, y] * across
                out[uint64(start + channel * out_strides[0] + i)] = as_pixel(total, out)
        _fill_around(first, first + count, tile[5], fill, out, start, out_strides[0])


@kernel
def fill_outside(inside: Array, tile: Tile, fill: Array, out: Array, out_strides: Shape) -> None:
    """Fills wherever the (rows, width) bools `inside` are False."""
    for row in range(len(inside)):
        for c in range(len(fill)):
            start, outside = _row_start(row, tile, out_strides) + c * out_strides[0], fill[c]
            for i in range(tile[5]):
                value = out[uint64(start + i)]
                out[uint64(start + i)] = value if inside[row, i] else outside


KERNELS = {"nearest": sample_nearest, "bilinear": sample_linear, "bicubic": sample_cubic}


@helper
def _prefetch_ahead(
    data: Array, shape: Shape, strides: Shape, matrix: Array, offsets: Array, count: int
) -> None:
    """Asks for the pixels of a later row. The processor cannot foresee reads that cross an image's rows."""
    ahead = np.int64(0)
    for c in range(len(matrix) - 1):
        # The shift along this coordinate, rounded, and within 64 pixels even for a non-finite matrix.
        pixels = int32(clamp_position(float32(_ROWS_AHEAD * matrix[c, 1] + 64.5), float32(128))) - 64
        ahead += pixels * strides[3 - c]
    for channel in range(shape[0] if strides[0] > 1 else 1):
        start = np.int64(data.ctypes.data) + (channel * strides[0] + ahead) * data.itemsize
        for i in range(0, count, 4):
            prefetch(start + np.int64(offsets[uint64(i)]) * data.itemsize)


@helper
def _row_start(row: int, tile: Tile, strides: Shape) -> int:
    z, y = divmod(row, tile[4])
    return z * strides[1] + y * strides[2]


@helper
def _fill_around(
    first: int, stop: int, width: int, fill: Array, out: Array, start: int, channel_step: int
) -> None:
    for c in range(len(fill)):
        at, value = start + c * channel_step, fill[c]
        for i in range(first):
            out[uint64(at + i)] = value
        for i in range(width - stop):
            out[uint64(at + stop + i)] = value


@helper
def _largest(offsets: Array, count: int) -> uint64:
    largest = offsets.dtype.type(0)
    for i in range(count):
        largest = max(largest, offsets[i])
    return uint64(largest)


@helper
def _lerp(first: float32, second: float32, fraction: float32) -> float32:
    # Not by their difference, which an infinite or huge no-data value would ruin.
    return first * (float32(1) - fraction) + second * fraction


@helper
def _gather_corners(
    data: Array,
    start: uint64,
    offsets: Array,
    right: uint64,
    down: uint64,
    count: int,
    corners: Array,
    top: int,
) -> None:
    """Scattered reads are not vectorised, so they have a loop of their own."""
    for i in range(count):
        at = start + offsets[i]
        corners[top, 2 * i], corners[top, 2 * i + 1] = data[at], data[at + right]
        corners[top + 1, 2 * i], corners[top + 1, 2 * i + 1] = data[at + down], data[at + down + right]


@helper
def _blend_corners(corners: Array, fractions: Floats, count: int, out: Array, start: int) -> None:
    for i in range(count):
        value = _blend_square(corners, 0, i, fractions)
        if len(fractions) == 3:
            value = _lerp(value, _blend_square(corners, 2, i, fractions), fractions[2, i])
        out[uint64(start + i)] = as_pixel(value, out)


@helper
def _blend_square(corners: Array, top: int, i: int, fractions: Floats) -> float32:
    left, right = uint64(2 * i), uint64(2 * i + 1)
    upper = _lerp(float32(corners[top, left]), float32(corners[top, right]), fractions[0, i])
    lower = _lerp(float32(corners[top + 1, left]), float32(corners[top + 1, right]), fractions[0, i])
    return _lerp(upper, lower, fractions[1, i])


@helper
def _blend_rgb_bytes(
    data: Array, offsets: Array, right: uint64, down: uint64, fractions: Floats, count: int,
    words: Array, out: Array, start: int, channel_step: int,
) -> None:  # fmt: skip
    """Gathers and blends all of RGB at once, with the same result."""
    for i in range(count):
        at = uint64(offsets[i])
        below = at + down
        words[0, 2 * i], words[0, 2 * i + 1] = _load_word(data, at), _load_word(data, at + right)
        words[1, 2 * i], words[1, 2 * i + 1] = _load_word(data, below), _load_word(data, below + right)
    for i in range(count):
        a, b, c, d = words[0, 2 * i], words[0, 2 * i + 1], words[1, 2 * i], words[1, 2 * i + 1]
        x, y = fractions[0, i], fractions[1, i]
        for byte in range(3):
            upper, lower = _lerp(_byte(a, byte), _byte(b, byte), x), _lerp(_byte(c, byte), _byte(d, byte), x)
            out[uint64(start + byte * channel_step + i)] = int32(np.rint(_lerp(upper, lower, y)))


@helper
def _load_word(data: Array, at: uint64) -> uint32:
    """Four bytes, lowest first. LLVM makes this one load."""
    low = uint32(data[at]) | uint32(data[at + ONE]) << 8
    return uint32(low | uint32(data[at + TWO]) << 16 | uint32(data[at + THREE]) << 24)


@helper
def _byte(word: uint32, index: int) -> float32:
    return float32(int32(uint32(word >> uint32(8 * index)) & uint32(255)))
