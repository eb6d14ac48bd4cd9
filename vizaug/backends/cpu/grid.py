"""Warps that need a source position for every pixel. They are done a tile at a time, which stays in cache."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch

from vizaug.backends.cpu import positions, sampling
from vizaug.backends.cpu.image import Array, Floats, Image
from vizaug.backends.cpu.positions import Tile
from vizaug.backends.cpu.separable import warp_separable
from vizaug.backends.warp_plan import AxisPlan, GridWarp
from vizaug.core.move import Interpolation, Matrix

_TILE_PIXELS = 2**18
_TILE_WIDTH = 512
# The narrowest type that can index an image is the fastest.
_NARROW, _WIDE = np.empty(0, np.uint32), np.empty(0, np.uint64)


class WarpInput(NamedTuple):
    """An image or a mask, and how to read it. `fill` has a value for each channel, in its dtype."""

    image: Image
    interpolation: Interpolation
    antialias: bool
    fill: Array


def warp_grid(warp: GridWarp, inputs: Sequence[WarpInput]) -> list[Image]:
    """Resamples the image and mask of one sample. They share the work of following fields and borders."""
    starts, stops, shrunk = zip(*[(0, 1, 1), *warp.footprints[0]][-3:], strict=True)
    extent = stops[0] - starts[0], stops[1] - starts[1], stops[2] - starts[2]
    depth, height, width = size = (1, *warp.size)[-3:]
    jobs = []
    for image, interpolation, antialias, fill in inputs:
        matrix = warp.matrices[0]
        if antialias and interpolation != "nearest" and shrunk != extent:
            axes = list(map(AxisPlan.from_window, starts, stops, shrunk))
            source = warp_separable(image, interpolation, True, fill, axes, as_prefilter=True)
            matrix = _scaled(matrix, [small / full for small, full in zip(shrunk, extent, strict=True)][::-1])
        else:
            source = image.crop(starts, extent)
        output = Image.empty((image.shape[0], depth, height, width), image.data.dtype)
        jobs.append((source, sampling.KERNELS[interpolation], matrix, fill, output))
    for tile in _tiles(size):
        points, inside = _follow_segments(warp, tile)
        for source, sample, matrix, fill, output in jobs:
            like = _NARROW if len(source.data) < 2**32 else _WIDE
            sample(
                *source,
                points,
                tile,
                matrix,
                inside,
                fill,
                like,
                *output.crop(tile[:3], tile[3:]),
            )
    return [job[-1] for job in jobs]


def _tiles(size: tuple[int, ...]) -> Iterator[Tile]:
    width = -(-size[2] // -(-size[2] // _TILE_WIDTH))
    height = min(size[1], _TILE_PIXELS // width)
    depth = _TILE_PIXELS // (width * height)
    for z, y, x in itertools.product(*map(range, (0, 0, 0), size, (depth, height, width))):
        yield z, y, x, min(depth, size[0] - z), min(height, size[1] - y), min(width, size[2] - x)


def _follow_segments(warp: GridWarp, tile: Tile) -> tuple[Floats | None, Array]:
    """A tile's points after the last segment, and which of them are not fill."""
    points, inside = None, np.ones((tile[3] * tile[4], tile[5]), np.bool)
    for matrices, extents, action in warp.segments:
        matrix, extent = matrices[0].copy(), (*extents[0].tolist(), 1.0)[:3]
        if isinstance(action, np.ndarray):
            points = _displace(points, tile, matrix, extent, action[0], inside)
        elif action == "constant":
            positions.mark_outside(points, tile, matrix, extent, inside)
        else:
            points = positions.apply_border(points, tile, matrix, extent, positions.BORDERS.index(action))
    return points, inside


def _displace(
    points: Floats | None, tile: Tile, matrix: Matrix, extent: tuple[float, ...], field: Floats, inside: Array
) -> Floats:
    """The points on a field's canvas, after the field. Only those `inside` are right."""
    rank, *counts = field.shape
    # With each node's position added, interpolating the nodes gives the displaced point.
    nodes, to_nodes = field.astype(np.float32), []
    for coordinate, count in enumerate(counts[::-1]):
        if count == 1:
            nodes, count = nodes.repeat(2, -1 - coordinate), 2
        line = np.arange(count, dtype=np.float32) * (extent[coordinate] / (count - 1))
        nodes[coordinate] += line.reshape(-1, *(1,) * coordinate)
        to_nodes.append((count - 1) / extent[coordinate])
    image, matrix = Image.from_tensor(torch.from_numpy(nodes)[None]), _scaled(matrix, to_nodes)
    matrix[:-1] += 0.5 * matrix[-1]  # the first node is the centre of the first pixel
    fill = np.zeros(rank, np.float32)
    if points is None and np.count_nonzero(matrix[:, :-1]) == rank == np.count_nonzero(
        matrix.diagonal()[:-1]
    ):
        output = _upsample_nodes(image, tile, matrix / matrix[-1, -1], fill)
    else:
        output = Image.empty((rank, *tile[3:]), np.float32)
        sampling.sample_linear(*image, points, tile, matrix, inside, fill, _NARROW, *output)
    return output.data.reshape(rank, -1, tile[5])


def _upsample_nodes(nodes: Image, tile: Tile, matrix: Matrix, fill: Array) -> Image:
    """Interpolates a field along its own axes, which is a resize. Rows go first, while there are few."""
    rank, axes, kept = len(fill), [], []
    for coordinate, row in enumerate(matrix[:-1].tolist()):
        count, start, length = nodes.shape[3 - coordinate], tile[2 - coordinate], tile[5 - coordinate]
        scale, offset = row[coordinate], row[-1] + row[coordinate] * start
        low, high = sorted([offset, offset + scale * length])
        low, high = int(min(max(low - 1, 0), count - 1)), int(min(max(high + 2, 1), count))
        kept.append(AxisPlan.from_window(low, high, high - low))
        axes.append(
            AxisPlan(
                scale,
                offset - low * (coordinate > 0),
                length,
                0,
                high - low if coordinate else count,
                0,
                length,
                False,
            )
        )
    wide = warp_separable(nodes, "bilinear", False, fill, [*kept[:0:-1], axes[0]])
    return warp_separable(
        wide, "bilinear", False, fill, [*axes[:0:-1], AxisPlan.from_window(0, tile[5], tile[5])]
    )


def _scaled(matrix: Matrix, scales: Sequence[float]) -> Matrix:
    """A map that ends by multiplying each coordinate by its scale."""
    return matrix * [[scale] for scale in (*scales[: len(matrix) - 1], 1)]
