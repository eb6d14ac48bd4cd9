"""Warps that need a source position for every pixel. They are done a tile at a time, which bounds memory."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from vizaug.backends.cpu import positions, sampling
from vizaug.backends.cpu.image import Array, Floats, Image
from vizaug.backends.cpu.positions import Tile
from vizaug.backends.cpu.separable import warp_separable
from vizaug.backends.warp_plan import AxisPlan, GridWarp
from vizaug.core.move import Interpolation, Matrix, is_perspective

_TILE_PIXELS = 2**18
_TILE_WIDTH = 512
# The narrowest type that can index an image is the fastest.
_NARROW, _WIDE = np.empty(0, np.uint32), np.empty(0, np.uint64)

# An image or a mask, its interpolation and antialiasing, and a fill for each channel, in its dtype.
WarpInput = tuple[Image, Interpolation, bool, Array]


def warp_grid(warp: GridWarp, inputs: Sequence[WarpInput]) -> list[Image]:
    """Resamples the image and mask of one sample. They share the work of following fields and borders."""
    starts, stops, shrunk = zip(*[(0, 1, 1), *warp.footprints[0]][-3:], strict=True)
    extent = stops[0] - starts[0], stops[1] - starts[1], stops[2] - starts[2]
    depth, height, width = size = (1, *warp.size)[-3:]
    sources: list[tuple[Image, Matrix, Interpolation, Array]] = []
    outputs = []
    for image, interpolation, antialias, fill in inputs:
        if antialias and interpolation != "nearest" and shrunk != extent:
            axes = list(map(AxisPlan.from_window, starts, stops, shrunk))
            source = warp_separable(image, interpolation, True, fill, axes, as_prefilter=True)
            scales = [small / full for small, full in zip(shrunk[::-1], extent[::-1], strict=True)]
            sources.append((source, _scaled(warp.matrices[0], scales), interpolation, fill))
        else:
            sources.append((image.crop(starts, extent), warp.matrices[0], interpolation, fill))
        outputs.append(Image.empty((image.shape[0], depth, height, width), image.data.dtype))
    for tile in _tiles(size):
        points, spans, inside = _follow_segments(warp, tile)
        for (source, matrix, interpolation, fill), output in zip(sources, outputs, strict=True):
            sample, index_type = (
                sampling.KERNELS[interpolation],
                _NARROW if len(source.data) < 2**32 else _WIDE,
            )
            out, _, out_strides = output.crop(tile[:3], tile[3:])
            sample(*source, *_as_affine(points, tile, matrix), spans, fill, index_type, out, out_strides)
            if inside is not None:
                sampling.fill_outside(inside, tile, fill, out, out_strides)
    return outputs


def _tiles(size: tuple[int, ...]) -> Iterator[Tile]:
    width = -(-size[2] // -(-size[2] // _TILE_WIDTH))
    # In a volume, a tile that is as deep as it is high reads the fewest source voxels.
    height = min(size[1], _TILE_PIXELS // width // min(size[0], 16))
    depth = _TILE_PIXELS // (width * height)
    for z, y, x in itertools.product(*map(range, (0, 0, 0), size, (depth, height, width))):
        yield z, y, x, min(depth, size[0] - z), min(height, size[1] - y), min(width, size[2] - x)


def _follow_segments(warp: GridWarp, tile: Tile) -> tuple[Floats | None, Array, Array | None]:
    """A tile's points after the last segment, and which are not fill.

    Affine maps leave one span of each row. Any other edge needs (rows, width) bools as well.
    """
    points, inside, spans = None, None, np.zeros((tile[3] * tile[4], 2), np.int64)
    spans[:, 1] = tile[5]
    for matrices, extents, action in warp.segments:
        matrix, extent = matrices[0].copy(), (*extents[0].tolist(), 1.0)[:3]
        if isinstance(action, np.ndarray):
            points = _displace(points, tile, matrix, extent, action[0], spans)
        elif action == "constant":
            mapped, _, matrix = _as_affine(points, tile, matrix)
            if mapped is None:
                positions.narrow_spans(tile, matrix, extent, spans)
                continue
            inside = np.full((len(spans), tile[5]), True) if inside is None else inside
            positions.mark_outside(mapped, tile, matrix, extent, inside)
        else:
            points = _project(points, tile, matrix)
            positions.apply_border(points.reshape(len(points), -1), extent, positions.BORDERS.index(action))
    return points, spans, inside


def _project(points: Floats | None, tile: Tile, matrix: Matrix) -> Floats:
    mapped = np.empty((len(matrix) - 1, tile[3] * tile[4], tile[5]), np.float32)
    positions.project(points, tile, matrix, mapped)
    return mapped


def _as_affine(points: Floats | None, tile: Tile, matrix: Matrix) -> tuple[Floats | None, Tile, Matrix]:
    """The same positions, as the kernels take them."""
    if is_perspective(matrix[-1].tolist()):
        return _project(points, tile, matrix), tile, np.eye(len(matrix))
    return points, tile, matrix


def _displace(
    points: Floats | None, tile: Tile, matrix: Matrix, extent: tuple[float, ...], field: Floats, spans: Array
) -> Floats:
    """The points on a field's canvas, after the field. Only those within `spans` are right."""
    rank = len(field)
    counts = [max(count, 2) for count in field.shape[1:]]
    nodes = Image.empty((rank, *[1, *counts][-3:]), np.float32)  # type: ignore[arg-type]
    gaps = [side / (count - 1) for side, count in zip(extent, counts[::-1], strict=False)]
    # With each node's position added, interpolating the nodes gives the displaced point.
    for coordinate, plane in enumerate(nodes.data.reshape(rank, *counts)):
        line = np.arange(counts[-1 - coordinate], dtype=np.float32) * gaps[coordinate]
        np.add(field[coordinate], line.reshape(-1, *(1,) * coordinate), out=plane)
    matrix = _scaled(matrix, [1 / gap for gap in gaps])
    matrix[:-1] += 0.5 * matrix[-1]  # the first node is the centre of the first pixel
    fill, rows = np.zeros(rank, np.float32), matrix.tolist()
    if (
        points is None
        and not is_perspective(rows[-1])
        and not any(any(row[:at] + row[at + 1 : -1]) for at, row in enumerate(rows[:-1]))
    ):
        output = _upsample_nodes(nodes, tile, rows[:-1], fill)
    else:
        output = Image.empty((rank, *tile[3:]), np.float32)
        sampling.sample_linear(
            *nodes, *_as_affine(points, tile, matrix), spans, fill, _NARROW, output.data, output.strides
        )
    return output.data.reshape(rank, -1, tile[5])


def _upsample_nodes(nodes: Image, tile: Tile, rows: list[list[float]], fill: Array) -> Image:
    """Interpolates nodes along their own axes, which is a resize. Rows go first, while there are few."""
    along_rows, across_rows = [], []
    for coordinate, row in enumerate(rows):
        count, length, scale = nodes.shape[3 - coordinate], tile[5 - coordinate], row[coordinate]
        offset = row[-1] + scale * tile[2 - coordinate]
        if coordinate == 0:
            along_rows.append(AxisPlan(scale, offset, length, 0, count, 0, length, False))
            across_rows.append(AxisPlan.from_window(0, length, length))
            continue
        start, end = sorted([offset, offset + scale * length])
        low, high = int(min(count - 1, max(0, start - 1))), int(min(count, max(1, end + 2)))
        along_rows.append(AxisPlan.from_window(low, high, high - low))
        across_rows.append(AxisPlan(scale, offset - low, length, 0, high - low, 0, length, False))
    wide = warp_separable(nodes, "bilinear", False, fill, along_rows[::-1])
    return warp_separable(wide, "bilinear", False, fill, across_rows[::-1])


def _scaled(matrix: Matrix, scales: Sequence[float]) -> Matrix:
    """A map that ends by multiplying each coordinate by its scale."""
    return matrix * [[scale] for scale in (*scales[: len(matrix) - 1], 1)]
