"""Rasterises polygons and run lengths, using memory only for each object's bounding box."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Polygon = NDArray[np.float64]  # (P, 2) as x, y
Size = tuple[int, int]  # height, width

_CROSSINGS_AT_ONCE = 2**18


class CroppedMask(NamedTuple):
    """A binary mask, stored as a window within the image and that window's top left corner."""

    top: int
    left: int
    pixels: NDArray[np.bool_]

    def paint(self, canvas: NDArray[Any], value: int) -> None:
        height, width = self.pixels.shape
        window = canvas[self.top : self.top + height, self.left : self.left + width]
        np.copyto(window, canvas.dtype.type(value), where=self.pixels)

    def box(self) -> tuple[int, int, int, int] | None:
        """x0, y0, x1, y1 on pixel edges; None if no pixel is set."""
        rows, columns = np.flatnonzero(self.pixels.any(1)), np.flatnonzero(self.pixels.any(0))
        if not len(rows):
            return None
        x, y = columns + self.left, rows + self.top
        return int(x[0]), int(y[0]), int(x[-1]) + 1, int(y[-1]) + 1


_EMPTY_MASK = CroppedMask(0, 0, np.zeros((0, 0), bool))


def paint(canvas: NDArray[Any], outline: Sequence[Polygon] | CroppedMask, value: int) -> None:
    """Sets an object's pixels on an (H, W) canvas. Its polygons are united."""
    if isinstance(outline, CroppedMask):
        outline.paint(canvas, value)
        return
    for polygon in outline:
        fill_polygon(polygon, (canvas.shape[0], canvas.shape[1])).paint(canvas, value)


def fill_polygon(polygon: Polygon, size: Size) -> CroppedMask:
    """The pixels whose centres lie inside, by the even-odd rule.

    A centre on a left or top side is inside, and one on a right or bottom side is not, so polygons that
    share a side neither overlap nor leave a gap.
    """
    if len(polygon) < 3:
        return _EMPTY_MASK
    left, top = _first_centre(polygon.min(0), 0, size[::-1]).tolist()
    right, bottom = _first_centre(polygon.max(0), 0, size[::-1]).tolist()
    height, width = bottom - top, right - left
    if not height or not width:
        return _EMPTY_MASK
    inside = None
    for rows, x in _crossings(polygon, top, bottom):
        switches = np.sort((rows - top) * width + _first_centre(x, left, right) - left)
        part = _expand_runs(np.diff(switches, prepend=0, append=height * width))
        inside = part if inside is None else np.logical_xor(inside, part, out=inside)
    return _EMPTY_MASK if inside is None else CroppedMask(top, left, inside.reshape(height, width))


def decode_rle(counts: NDArray[np.int64], height: int) -> CroppedMask:
    """Decodes COCO's run lengths: alternating runs of 0 and 1, column by column, over the whole image."""
    ends = np.cumsum(counts)
    filled = np.flatnonzero(counts[1::2]) * 2 + 1
    if not len(filled):
        return _EMPTY_MASK
    first_column, first_row = np.divmod(ends[filled - 1], height)
    last_column, last_row = np.divmod(ends[filled] - 1, height)
    wraps = (first_column != last_column).any()
    top, bottom = (0, height) if wraps else (int(first_row.min()), int(last_row.max()) + 1)
    left, width, depth = int(first_column[0]), int(last_column[-1] - first_column[0]) + 1, bottom - top
    starts = (first_column - left) * depth + first_row - top
    switches = np.stack([starts, starts + counts[filled]], axis=1).ravel()
    columns = _expand_runs(np.diff(switches, prepend=0, append=width * depth))
    return CroppedMask(top, left, columns.reshape(width, depth).T)


def crop_mask(pixels: NDArray[np.bool_]) -> CroppedMask:
    """Keeps a copy of the part of a whole image's mask that lies within its bounding box."""
    if (box := CroppedMask(0, 0, pixels).box()) is None:
        return _EMPTY_MASK
    left, top, right, bottom = box
    return CroppedMask(top, left, pixels[top:bottom, left:right].copy())


def place_mask(pixels: NDArray[np.bool_], top: int, left: int, size: Size) -> CroppedMask:
    """Places `pixels` at (top, left) in an image of `size`, and crops what lies outside."""
    inside = pixels[max(-top, 0) : max(size[0] - top, 0), max(-left, 0) : max(size[1] - left, 0)]
    return CroppedMask(max(top, 0), max(left, 0), inside) if inside.size else _EMPTY_MASK


def circle_polygon(centre: NDArray[np.float64], radius: float) -> Polygon:
    """A polygon within 0.01 px of the circle, up to a radius of 8,000 px."""
    corners = 4 * min(max(math.ceil(5.6 * math.sqrt(radius)), 4), 512)
    angles = np.arange(corners) * (2 * math.pi / corners)
    return np.asarray(centre + radius * np.stack([np.cos(angles), np.sin(angles)], axis=1))


def stroke_polygons(points: NDArray[np.float64], width: float) -> list[Polygon]:
    """A line through `points`, with flat ends and round joints, as polygons to unite."""
    parts = [circle_polygon(joint, width / 2) for joint in points[1:-1]]
    for start, end in zip(points[:-1], points[1:], strict=True):  # noqa: RUF007
        if length := math.dist(start, end):
            across = (end - start)[::-1] * [-1, 1] / length * (width / 2)
            parts.append(np.array([start + across, end + across, end - across, start - across]))
    return parts


def _first_centre(position: NDArray[np.float64], low: int, high: int | Size) -> NDArray[np.int64]:
    """The first pixel whose centre is at or past each position."""
    first: NDArray[np.int64] = np.minimum(np.maximum(np.ceil(position - 0.5), low), high).astype(np.int64)
    return first


def _crossings(
    polygon: Polygon, top: int, bottom: int
) -> Iterator[tuple[NDArray[np.int64], NDArray[np.float64]]]:
    """Yields the row and x at which each side crosses each row of pixel centres, in chunks of sides."""
    following = np.concatenate([polygon[1:], polygon[:1]])
    # Every side runs downwards, so that it rounds alike in both polygons that share it.
    rises = polygon[:, 1:] > following[:, 1:]
    x0, y0 = np.where(rises, following, polygon).T
    x1, y1 = np.where(rises, polygon, following).T
    first = _first_centre(y0, top, bottom)
    counts = _first_centre(y1, top, bottom) - first
    before = np.cumsum(counts) - counts
    for sides in np.split(np.arange(len(polygon)), np.flatnonzero(np.diff(before // _CROSSINGS_AT_ONCE)) + 1):
        side = np.repeat(sides, counts[sides])
        rows = first[side] + np.arange(len(side)) - (before[side] - before[sides[0]])
        yield rows, x0[side] + (rows + 0.5 - y0[side]) * (x1 - x0)[side] / (y1 - y0)[side]


def _expand_runs(lengths: NDArray[np.int64]) -> NDArray[np.bool_]:
    return np.repeat(np.arange(len(lengths)) % 2 == 1, lengths)
