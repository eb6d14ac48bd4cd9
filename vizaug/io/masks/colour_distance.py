"""Distances between a mask's values (`points`) and those of its classes (`centres`)."""

from dataclasses import dataclass

import numpy as np

from vizaug.io.raster import NumpyArray

# Values this close cannot be told apart once compression has added noise.
NOISE_TOLERANCE = 24.0

# From BGR and transparency to YCbCr and transparency, the space in which JPEG adds its noise.
_TO_YCBCR = np.array(
    [[0.114, 0.5, -0.081, 0], [0.587, -0.331, -0.419, 0], [0.299, -0.169, 0.5, 0], [0, 0, 0, 1]], np.float32
)
_OFFSETS = [
    (dy * step, dx * step) for step in (1, 2, 3, 4) for dy in (-1, 0, 1) for dx in (-1, 0, 1) if dy or dx
]
# Beyond this many classes, almost every colour lies between some two of them.
_MAX_BLENDED_CLASSES = 64
_CHUNK = 1 << 14


def to_channels(values: NumpyArray, is_colour: bool) -> NumpyArray:
    """Unpacks (N,) values to (N, 4) colour bytes, or to (N, 1) greys."""
    return np.ascontiguousarray(values, "<u4")[:, None].view(np.uint8) if is_colour else values[:, None]


def to_colour_space(values: NumpyArray, is_colour: bool) -> NumpyArray:
    """Maps (N,) values to points whose distances are in grey levels. Blends lie on straight lines."""
    bands = to_channels(values, is_colour).astype(np.float32)
    return bands @ _TO_YCBCR if is_colour else bands


def vector_norm(vectors: NumpyArray) -> NumpyArray:
    lengths: NumpyArray = np.sqrt(np.einsum("...c,...c->...", vectors, vectors))
    return lengths


def find_nearest(points: NumpyArray, centres: NumpyArray) -> tuple[NumpyArray, NumpyArray]:
    """For each point, the index of the nearest centre and the distance to it."""
    indices, distances = np.zeros(len(points), np.int32), np.full(len(points), np.inf, np.float32)
    for index, centre in enumerate(centres):
        distance = vector_norm(points - centre)
        indices[distance < distances] = index
        np.minimum(distances, distance, out=distances)
    return indices, distances


def distance_to_blends(points: NumpyArray, centres: NumpyArray) -> NumpyArray:
    """For each point, the distance to the nearest mixture of two centres."""
    distances = np.full(len(points), np.inf)
    for index, centre in enumerate(centres):
        ends = centres[index : max(index + 1, _MAX_BLENDED_CLASSES)]
        np.minimum(distances, distance_to_segments(points, centre, ends), out=distances)
    return distances


def distance_to_segments(points: NumpyArray, start: NumpyArray, ends: NumpyArray) -> NumpyArray:
    """For each point, the distance to the nearest of the straight lines from `start` to each of `ends`."""
    offsets, lines = (points - start).astype(np.float64), (ends - start).astype(np.float64)
    squares = np.square(lines).sum(axis=1)
    distances = np.empty(len(points))
    for first in range(0, len(points), _CHUNK):
        part = offsets[first : first + _CHUNK]
        along = part @ lines.T
        fraction = np.clip(along / np.maximum(squares, 1e-9), 0, 1)
        reduction = (fraction * (2 * along - fraction * squares)).max(axis=1)
        distances[first : first + _CHUNK] = np.sqrt(np.maximum(np.square(part).sum(axis=1) - reduction, 0))
    return distances


def find_uniform_blocks(values: NumpyArray) -> NumpyArray:
    """(H - 1, W - 1): whether the 2 × 2 block that starts at a pixel holds one value."""
    across = values[:, 1:] == values[:, :-1]
    flat: NumpyArray = across[1:] & across[:-1] & (values[1:, 1:] == values[:-1, 1:])
    return flat


@dataclass(frozen=True)
class Neighbourhood:
    """The classes within four pixels of each queried pixel.

    Attributes:
        closest: The index of the most similar class there, or -1 if there is none.
        distance: The distance from the pixel's value to that class.
        is_edge: Several classes are there.
        is_between: Several classes are there, and a mixture of them could give the pixel's value.
    """

    closest: NumpyArray
    distance: NumpyArray
    is_edge: NumpyArray
    is_between: NumpyArray


def scan_neighbourhood(
    class_map: NumpyArray, centres: NumpyArray, positions: NumpyArray, points: NumpyArray
) -> Neighbourhood:
    """Scans around the flat `positions`, whose values are `points`. `class_map` is (H, W), -1 if unknown."""
    height, width = class_map.shape
    rows, columns = np.divmod(positions, width)
    centres = np.concatenate([centres, np.full_like(centres[:1], np.nan)])  # so that index -1 is never chosen
    closest, distances = np.full(len(points), -1, np.int32), np.full(len(points), np.inf, np.float32)
    low, high = np.full_like(points, np.nan), np.full_like(points, np.nan)
    for dy, dx in _OFFSETS:
        index = class_map[(rows + dy).clip(0, height - 1), (columns + dx).clip(0, width - 1)]
        centre = centres[index]
        distance = vector_norm(centre - points)
        closest = np.where(distance < distances, index, closest)
        distances, low, high = np.fmin(distances, distance), np.fmin(low, centre), np.fmax(high, centre)
    span = (high - low).max(axis=1, keepdims=True)
    overshoot = 0.15 * span  # of bicubic and Lanczos filters
    is_inside = ((points >= low - overshoot) & (points <= high + overshoot)).all(axis=1)
    return Neighbourhood(closest, distances, span[:, 0] > 0, (span[:, 0] > 0) & is_inside)
