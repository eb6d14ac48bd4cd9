"""The kernels that follow a tile's pixel centres through a warp.

Points are (rank, rows, width) floats, x first, or None while they are still the centres. A kernel maps them
by an affine matrix as it goes, so an affine warp never stores its positions.
"""

import numpy as np
from numpy import float32, int32

from vizaug.backends.cpu.image import Array, Floats
from vizaug.backends.cpu.jit import helper, kernel
from vizaug.backends.warp_plan import EDGE_TIE_BREAK

Tile = tuple[int, int, int, int, int, int]  # the z, y and x of its corner, then its depth, height and width
Coefficients = tuple[float32, float32, float32, float32]  # an offset, and the factors on x, y and z

BORDERS = ("edge", "symmetric", "reflect")
_EDGE, _REFLECT = BORDERS.index("edge"), BORDERS.index("reflect")


@helper
def row_coefficients(
    points: Floats | None, tile: Tile, row: int, matrix: Array, coordinate: int
) -> Coefficients:
    """What `position` needs to give one coordinate along a row of the tile."""
    rank = len(matrix) - 1
    of_x, of_y, offset = matrix[coordinate, 0], matrix[coordinate, 1], matrix[coordinate, rank]
    of_z = matrix[coordinate, 2] if rank == 3 else 0.0
    if points is None:
        z, y = divmod(row, tile[4])
        offset += of_x * (tile[2] + 0.5) + of_y * (tile[1] + y + 0.5) + of_z * (tile[0] + z + 0.5)
    return float32(offset), float32(of_x), float32(of_y), float32(of_z)


@helper
def position(points: Floats | None, terms: Coefficients, row: int, i: int) -> float32:
    if points is None:
        return terms[0] + terms[1] * float32(int32(i))
    at = np.uint64(i)
    return float32(
        terms[0]
        + terms[1] * points[0, row, at]
        + terms[2] * points[1, row, at]
        + terms[3] * points[-1, row, at]
    )


@helper
def clamp_position(value: float32, high: float32) -> float32:
    """Limits to 0..high. NaN becomes 0, so that no position can lead outside an array."""
    value = value if value > float32(0) else float32(0)
    return value if value < high else high


@kernel
def project(points: Floats | None, tile: Tile, matrix: Array, out: Floats) -> None:
    """Maps points by any homogeneous matrix, a perspective too."""
    for row in range(out.shape[1]):
        depths = row_coefficients(points, tile, row, matrix, len(out))
        for c in range(len(out)):
            terms = row_coefficients(points, tile, row, matrix, c)
            for i in range(tile[5]):
                out[c, row, i] = position(points, terms, row, i) / position(points, depths, row, i)


@kernel
def narrow_spans(tile: Tile, matrix: Array, extent: tuple[float, ...], spans: Array) -> None:
    """Narrows each row's (start, stop) to the centres that an affine matrix maps onto a canvas."""
    for row in range(len(spans)):
        first, stop = float(spans[row, 0]), float(spans[row, 1])
        for c in range(len(matrix) - 1):
            offset, slope, _, _ = row_coefficients(None, tile, row, matrix, c)
            start = offset + extent[c] * EDGE_TIE_BREAK
            at_zero, at_extent = -start / (slope or 1e-30), (extent[c] - start) / (slope or 1e-30)
            # Written so that NaN leaves no pixel.
            low, high = (at_zero, at_extent) if at_zero < at_extent else (at_extent, at_zero)
            first, stop = (max(first, np.ceil(low)), min(stop, np.ceil(high))) if low < high else (0.0, 0.0)
        spans[row, 0], spans[row, 1] = (first, stop) if first < stop else (0.0, 0.0)


@kernel
def mark_outside(points: Floats, tile: Tile, matrix: Array, extent: tuple[float, ...], inside: Array) -> None:
    """Clears `inside` for the points that an affine matrix maps beyond a canvas."""
    for row in range(len(inside)):
        for c in range(len(matrix) - 1):
            terms = row_coefficients(points, tile, row, matrix, c)
            low, high = float32(-extent[c] * EDGE_TIE_BREAK), float32(extent[c] * (1 - EDGE_TIE_BREAK))
            for i in range(tile[5]):
                mapped = position(points, terms, row, i)
                inside[row, i] &= (mapped >= low) & (mapped < high)


@kernel
def apply_border(points: Floats, extent: tuple[float, ...], border: int) -> None:
    """Moves (rank, count) points onto a canvas of this extent, by the rule `BORDERS[border]`."""
    for c in range(len(points)):
        # "reflect" mirrors about the centres of the outermost pixels, not about the edges.
        side, first = float32(extent[c]), float32(0.5 if border == _REFLECT else 0)
        period = float32(max(2 * (extent[c] - 2 * float(first)), 1e-9))
        for i in range(points.shape[1]):
            point = points[c, i]
            nearest = clamp_position(point, side)
            mirrored = first + abs(point - first - np.rint((point - first) / period) * period)
            points[c, i] = nearest if border == _EDGE or nearest == point else mirrored
