"""The kernels that follow a tile's pixel centres through a warp.

Points are (rank, rows, width) floats, x first, or None while they are still the centres. Every kernel maps
them by a homogeneous matrix itself, a row at a time, so that the result never leaves the first-level cache.
"""

import numpy as np
from numpy import float32, int32

from vizaug.backends.cpu.image import Array, Floats
from vizaug.backends.cpu.jit import helper, kernel
from vizaug.backends.warp_plan import EDGE_TIE_BREAK

Tile = tuple[int, int, int, int, int, int]  # the z, y and x of its corner, then its depth, height and width

BORDERS = ("edge", "symmetric", "reflect")


@helper
def project_row(points: Floats | None, tile: Tile, row: int, matrix: Array, mapped: Floats) -> None:
    """Maps one row of points into `mapped`, which is (rank + 1, width)."""
    rank, width = len(matrix) - 1, tile[5]
    is_perspective = (
        matrix[rank, rank] != 1 or matrix[rank, 0] != 0 or matrix[rank, 1] != 0 or matrix[rank, rank - 1] != 0
    )
    for c in range(rank + is_perspective):
        of_x, of_y, of_z = matrix[c, 0], matrix[c, 1], matrix[c, 2] if rank == 3 else 0.0
        if points is None:
            z, y, x = tile[0] + row // tile[4] + 0.5, tile[1] + row % tile[4] + 0.5, tile[2] + 0.5
            start = float32(of_x * x + of_y * y + of_z * z + matrix[c, rank])
            for i in range(width):
                mapped[c, i] = start + float32(of_x) * float32(int32(i))
        else:
            start = float32(matrix[c, rank])
            for i in range(width):
                total = start + float32(of_x) * points[0, row, i] + float32(of_y) * points[1, row, i]
                mapped[c, i] = total + float32(of_z) * points[rank - 1, row, i]
    for c in range(rank if is_perspective else 0):
        for i in range(width):
            mapped[c, i] /= mapped[rank, i]


@helper
def clamp(position: float32, high: float32) -> float32:
    """Limits to 0..high. NaN becomes 0, so that no position can lead outside an array."""
    position = position if position > float32(0) else float32(0)
    return position if position < high else high


@kernel
def mark_outside(
    points: Floats | None, tile: Tile, matrix: Array, extent: tuple[float, ...], inside: Array
) -> None:
    """Clears `inside` for the points that the matrix maps beyond a canvas of this extent."""
    mapped = np.empty((len(matrix), tile[5]), np.float32)
    for row in range(len(inside)):
        project_row(points, tile, row, matrix, mapped)
        for c in range(len(matrix) - 1):
            low, high = float32(-extent[c] * EDGE_TIE_BREAK), float32(extent[c] * (1 - EDGE_TIE_BREAK))
            for i in range(tile[5]):
                inside[row, i] &= (mapped[c, i] >= low) & (mapped[c, i] < high)


@kernel
def apply_border(
    points: Floats | None, tile: Tile, matrix: Array, extent: tuple[float, ...], border: int
) -> Floats:
    """The mapped points, moved onto a canvas of this extent by the rule `BORDERS[border]`."""
    mapped = np.empty((len(matrix), tile[5]), np.float32)
    result = np.empty((len(matrix) - 1, tile[3] * tile[4], tile[5]), np.float32)
    for row in range(result.shape[1]):
        project_row(points, tile, row, matrix, mapped)
        for c in range(len(result)):
            # "reflect" mirrors about the centres of the outermost pixels, not about the edges.
            side, first = float32(extent[c]), float32(0.5 if border == 2 else 0)
            period = float32(max(2 * (side - 2 * first), 1e-9))
            for i in range(tile[5]):
                position = mapped[c, i]
                nearest = clamp(position, side)
                mirrored = first + abs(position - first - np.rint((position - first) / period) * period)
                result[c, row, i] = nearest if border == 0 or nearest == position else mirrored
    return result
