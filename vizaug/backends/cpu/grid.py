"""Warps that need a source position for every pixel. They are done a tile at a time, which stays in cache."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy import float32, int32, uint32, uint64

from vizaug.backends.cpu.image import Array, Floats, Image, Shape
from vizaug.backends.cpu.jit import helper, kernel
from vizaug.backends.cpu.rows import kernel_weight, write_pixels
from vizaug.backends.cpu.separable import warp_separable
from vizaug.backends.warp_plan import EDGE_TIE_BREAK, TIE_BREAK, AxisPlan, GridWarp
from vizaug.core.move import Interpolation, Matrix, is_perspective
from vizaug.ops.resizing.kernels import TORCH_CUBIC_A

_TILE_PIXELS = 2**16
_TILE_WIDTH = 512
_BORDERS = ("edge", "symmetric", "reflect")
_TIE_BREAK = float32(TIE_BREAK)
_FAR = float32(2**30)


class GridInput(NamedTuple):
    """An image or a mask, and how to read it. `fill` has a value for each channel, in its dtype."""

    image: Image
    interpolation: Interpolation
    antialias: bool
    fill: Array


def warp_grid(warp: GridWarp, inputs: Sequence[GridInput]) -> list[Image]:
    """Resamples the image and mask of one sample. They share the work of mapping positions."""
    (footprint,) = warp.footprints
    starts, stops, shrunk = zip(*[(0, 1, 1), *footprint][-3:], strict=True)
    extent = stops[0] - starts[0], stops[1] - starts[1], stops[2] - starts[2]
    size = (1, *warp.size)[-3:]
    jobs = []
    for image, interpolation, antialias, fill in inputs:
        if antialias and interpolation != "nearest" and shrunk != extent:
            axes = list(map(AxisPlan.from_window, starts, stops, shrunk))
            source = warp_separable(image, axes, interpolation, True, fill, as_prefilter=True)
        else:
            source = image.crop(starts, extent)
        output = Image.empty((image.shape[0], *size), image.data.dtype)  # type: ignore[arg-type]
        scales = tuple([side / full for side, full in zip(source.shape[:0:-1], extent[::-1], strict=True)])
        jobs.append((source, scales, interpolation, fill, output))
    for corner, shape in _tiles(size):
        points, inside = _source_positions(warp, corner, shape)
        for source, scales, interpolation, fill, output in jobs:
            tile, like_offsets = output.crop(corner, shape), _offset_type(source)
            if interpolation == "nearest":
                _sample_nearest(*source, points, like_offsets, *tile)
            elif interpolation == "bilinear":
                _sample_linear(*source, points, scales, -0.5, inside, like_offsets, *tile)
            else:
                _sample_cubic(*source, points, scales, inside, *tile)
            if not inside.all():
                _fill_outside(inside, fill, *tile)
    return [output for *_, output in jobs]


def _tiles(size: tuple[int, ...]) -> Iterator[tuple[tuple[int, ...], tuple[int, ...]]]:
    """The corner and shape of each tile."""
    width = -(-size[2] // -(-size[2] // _TILE_WIDTH))
    height = min(size[1], _TILE_PIXELS // width)
    depth = _TILE_PIXELS // (width * height)
    for z, y, x in itertools.product(*map(range, (0, 0, 0), size, (depth, height, width))):
        yield (z, y, x), (min(depth, size[0] - z), min(height, size[1] - y), min(width, size[2] - x))


def _source_positions(
    warp: GridWarp, corner: tuple[int, ...], shape: tuple[int, ...]
) -> tuple[Floats, Array]:
    """Where a tile's pixels lie in the footprint, as (rank, rows, width), and which are not fill."""
    rank, rows = len(warp.size), (shape[0] * shape[1], shape[2])
    points, inside = None, np.ones(rows, np.bool)

    def project(matrix: Matrix) -> Floats:
        mapped = np.empty((rank + is_perspective(matrix[-1].tolist()), *rows), np.float32)
        _project(points, corner, shape[1], matrix.copy(), mapped)
        return mapped[:rank]

    for matrices, extents, action in warp.segments:
        mapped, extent = project(matrices[0]), (*extents[0].tolist(), 1.0)[:3]
        if isinstance(action, np.ndarray):
            points = np.add(mapped, _sample_field(action[0], mapped, extent), out=mapped)
        elif action == "constant":
            _mark_outside(mapped.reshape(rank, -1), extent, inside.reshape(-1))
        else:
            _apply_border(mapped.reshape(rank, -1), extent, _BORDERS.index(action))
            points = mapped
    return project(warp.matrices[0]), inside


def _sample_field(field: Floats, points: Floats, extent: tuple[float, ...]) -> Floats:
    rank, rows, width = points.shape
    nodes = Image.from_tensor(torch.from_numpy(field.astype(np.float32, copy=False))[None])
    scales = tuple((count - 1) / side for count, side in zip(nodes.shape[:0:-1], extent, strict=True))
    shifts, everywhere = Image.empty((rank, 1, rows, width), np.float32), np.ones((rows, width), np.bool)
    _sample_linear(*nodes, points, scales, 0.0, everywhere, _offset_type(nodes), *shifts)
    return shifts.data.reshape(points.shape)


def _offset_type(image: Image) -> Array:
    """An empty array of the narrowest type that can index the image, since that is the fastest."""
    return np.empty(0, np.uint32 if len(image.data) < 2**32 else np.uint64)


@kernel
def _project(points: Floats | None, corner: tuple[int, ...], height: int, matrix: Array, out: Floats) -> None:
    """Maps `points` by a homogeneous matrix. None stands for the pixel centres of a tile."""
    rank, (_, rows, width) = len(matrix) - 1, out.shape
    for c in range(len(out)):
        of_x, of_y, of_z = matrix[c, 0], matrix[c, 1], matrix[c, 2] if rank == 3 else 0.0
        for row in range(rows):
            if points is None:
                z, y, x = corner[0] + row // height + 0.5, corner[1] + row % height + 0.5, corner[2] + 0.5
                start = float32(of_x * x + of_y * y + of_z * z + matrix[c, rank])
                for i in range(width):
                    out[c, row, i] = start + float32(of_x) * float32(int32(i))
            else:
                start = float32(matrix[c, rank])
                for i in range(width):
                    total = start + float32(of_x) * points[0, row, i] + float32(of_y) * points[1, row, i]
                    out[c, row, i] = total + float32(of_z) * points[rank - 1, row, i]
    for c in range(rank if len(out) > rank else 0):
        for row in range(rows):
            for i in range(width):
                out[c, row, i] /= out[rank, row, i]


@kernel
def _mark_outside(points: Floats, extent: tuple[float, ...], inside: Array) -> None:
    for c in range(len(points)):
        side, nudge = float32(extent[c]), float32(extent[c] * EDGE_TIE_BREAK)
        for i in range(len(inside)):
            position = points[c, i] + nudge
            inside[i] &= (position >= float32(0)) & (position < side)


@kernel
def _apply_border(points: Floats, extent: tuple[float, ...], border: int) -> None:
    """Moves points onto the canvas, by the rule `_BORDERS[border]`."""
    for c in range(len(points)):
        # "reflect" mirrors about the centres of the outermost pixels, not about the edges.
        side, first = float32(extent[c]), float32(0.5 if border == 2 else 0)
        period = float32(max(2 * (side - 2 * first), 1e-9))
        for i in range(points.shape[1]):
            position = points[c, i]
            nearest = _clamp(position, side)
            mirrored = first + abs(position - first - np.rint((position - first) / period) * period)
            points[c, i] = nearest if border == 0 or nearest == position else mirrored


@helper
def _clamp(position: float32, high: float32) -> float32:
    """Limits to 0..high. NaN becomes 0, so that no position can lead outside an array."""
    position = position if position > float32(0) else float32(0)
    return position if position < high else high


@kernel
def _fill_outside(inside: Array, fill: Array, out: Array, shape: Shape, strides: Shape) -> None:
    for row in range(len(inside)):
        for channel in range(shape[0]):
            start, value = _row_start(row, shape, strides) + channel * strides[0], fill[channel]
            for i in range(shape[3]):
                current = out[uint64(start + i)]
                out[uint64(start + i)] = current if inside[row, i] else value


@helper
def _row_start(row: int, shape: Shape, strides: Shape) -> int:
    return row // shape[2] * strides[1] + row % shape[2] * strides[2]


@kernel
def _sample_nearest(
    data: Array,
    shape: Shape,
    strides: Shape,
    points: Floats,
    like_offsets: Array,
    out: Array,
    out_shape: Shape,
    out_strides: Shape,
) -> None:
    rank, rows, width = points.shape
    offsets = np.empty(width, like_offsets.dtype)
    for row in range(rows):
        for c in range(rank):
            last, step = int32(shape[3 - c] - 1), strides[3 - c]
            for i in range(width):
                pixel = min(int32(_clamp(points[c, row, i] + _TIE_BREAK, _FAR)), last)
                offsets[i] = (offsets[i] if c else 0) + pixel * step
        for channel in range(shape[0]):
            start = _row_start(row, out_shape, out_strides) + channel * out_strides[0]
            for i in range(width):
                out[uint64(start + i)] = data[uint64(channel * strides[0]) + offsets[i]]


@helper
def _visible_span(inside: Array, row: int) -> tuple[int, int]:
    """The start and stop of a row's pixels that are not fill."""
    first, stop = 0, inside.shape[1]
    while first < stop and not inside[row, first]:
        first += 1
    while first < stop and not inside[row, stop - 1]:
        stop -= 1
    return first, stop


@helper
def _lerp(a: float32, b: float32, share: float32) -> float32:
    return a + (b - a) * share


@kernel
def _sample_linear(
    data: Array,
    shape: Shape,
    strides: Shape,
    points: Floats,
    scales: tuple[float, ...],
    shift: float,
    inside: Array,
    like_offsets: Array,
    out: Array,
    out_shape: Shape,
    out_strides: Shape,
) -> None:
    """Reads the image at `scales * points + shift`, with pixel centres at whole numbers."""
    (rank, rows, width), channels = points.shape, shape[0]
    # For each pixel: where the first of its neighbours is, and how far towards the others it lies.
    offsets, shares = np.empty(width, like_offsets.dtype), np.empty((rank, width), np.float32)
    values, pairs = np.empty((channels, width), np.float32), np.empty((2, width), np.uint64)
    right = uint64(strides[3] if shape[3] > 1 else 0)
    down = uint64(strides[2] if shape[2] > 1 else 0)
    behind = uint64(strides[1] if shape[1] > 1 else 0)
    is_rgb_bytes = data.itemsize == 1 and rank == 2 and channels == 3 and strides[0] == 1 and right == 3
    for row in range(rows):
        first, stop = _visible_span(inside, row)
        count, furthest = stop - first, like_offsets.dtype.type(0)
        for c in range(rank):
            scale, last, step = float32(scales[c]), shape[3 - c] - 1, strides[3 - c]
            for i in range(count):
                position = _clamp(points[c, row, uint64(first + i)] * scale + float32(shift), float32(last))
                pixel = min(int32(position), int32(max(last - 1, 0)))
                shares[c, i] = position - float32(pixel)
                offsets[i] = (offsets[i] if c else 0) + pixel * step
                furthest = max(furthest, offsets[i])
        if is_rgb_bytes and furthest + down + uint64(8) <= uint64(len(data)):
            _blend_rgb_bytes(data, down, offsets, shares, count, pairs, values)
        else:
            for channel in range(channels):
                start = uint64(channel * strides[0])
                for i in range(count):
                    at, x, y = start + offsets[i], shares[0, i], shares[1, i]
                    value = _bilinear(data, at, right, down, x, y)
                    if rank == 3:
                        value = _lerp(value, _bilinear(data, at + behind, right, down, x, y), shares[2, i])
                    values[channel, i] = value
        write_pixels(
            values, channels, count, out, _row_start(row, out_shape, out_strides) + first, out_strides[0], 1
        )


@helper
def _bilinear(data: Array, at: uint64, right: uint64, down: uint64, x: float32, y: float32) -> float32:
    top = _lerp(float32(data[at]), float32(data[at + right]), x)
    return _lerp(top, _lerp(float32(data[at + down]), float32(data[at + down + right]), x), y)


@helper
def _load_word(data: Array, at: uint64) -> uint64:
    """Eight bytes, lowest first. LLVM makes one load of this."""
    word = uint64(0)
    for byte in range(8):
        word |= uint64(data[at + uint64(byte)]) << uint64(8 * byte)
    return word


@helper
def _byte(word: uint64, index: int) -> float32:
    return float32(int32(uint32(word >> uint64(32 * (index // 4))) >> uint32(8 * (index % 4)) & uint32(255)))


@helper
def _blend_rgb_bytes(data, down, offsets, shares, count, pairs, values):
    for i in range(count):
        at = uint64(offsets[i])
        pairs[0, i], pairs[1, i] = _load_word(data, at), _load_word(data, at + down)
    for i in range(count):
        top, bottom, x, y = pairs[0, i], pairs[1, i], shares[0, i], shares[1, i]
        for c in range(3):
            values[c, i] = _lerp(
                _lerp(_byte(top, c), _byte(top, c + 3), x),
                _lerp(_byte(bottom, c), _byte(bottom, c + 3), x),
                y,
            )


@kernel
def _sample_cubic(
    data: Array,
    shape: Shape,
    strides: Shape,
    points: Floats,
    scales: tuple[float, ...],
    inside: Array,
    out: Array,
    out_shape: Shape,
    out_strides: Shape,
) -> None:
    """Like `_sample_linear`, in 2D. Taps beyond the image read its edge."""
    _, rows, width = points.shape
    offsets, weights = np.empty((2, 4), np.uint64), np.empty((2, 4), np.float32)
    values = np.empty((shape[0], width), np.float32)
    for row in range(rows):
        first, stop = _visible_span(inside, row)
        for i in range(stop - first):
            for c in range(2):
                side = shape[3 - c]
                position = (
                    _clamp(points[c, row, first + i] * float32(scales[c]) + float32(1.5), float32(side + 3))
                    - 2
                )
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
        write_pixels(
            values,
            shape[0],
            stop - first,
            out,
            _row_start(row, out_shape, out_strides) + first,
            out_strides[0],
            1,
        )
