"""Distances between a mask's values, and between a pixel and the classes around it."""

from dataclasses import dataclass

import numpy as np

from vizaug.io.raster import NumpyArray

# Values this close cannot be told apart once compression has added noise.
NOISE_TOLERANCE = 24.0

# Blue, green, red and transparency to luma, chroma and transparency, which is how JPEG's noise falls.
_METRIC = np.array(
    [[0.114, 0.5, -0.081, 0], [0.587, -0.331, -0.419, 0], [0.299, -0.169, 0.5, 0], [0, 0, 0, 1]], np.float32
)
_AROUND = [
    (dy * step, dx * step) for step in (1, 2, 3, 4) for dy in (-1, 0, 1) for dx in (-1, 0, 1) if dy or dx
]
# Beyond this many classes, almost every colour lies between some two of them.
_MOST_ENDS = 64
_CHUNK = 1 << 14


def to_channels(values: NumpyArray, is_colour: bool) -> NumpyArray:
    """(N,) values as (N, 4) bytes of colours, or (N, 1) greys."""
    return np.ascontiguousarray(values, "<u4")[:, None].view(np.uint8) if is_colour else values[:, None]


def to_colour_space(values: NumpyArray, is_colour: bool) -> NumpyArray:
    """(N,) values as points whose distances count in grey levels. A blend lies on a line between two."""
    bands = to_channels(values, is_colour).astype(np.float32)
    return bands @ _METRIC if is_colour else bands


def vector_norm(vectors: NumpyArray) -> NumpyArray:
    lengths: NumpyArray = np.sqrt(np.einsum("...c,...c->...", vectors, vectors))
    return lengths


def find_nearest(shades: NumpyArray, keys: NumpyArray) -> tuple[NumpyArray, NumpyArray]:
    """For each point, the index of the nearest key and the distance to it."""
    indices, distances = np.zeros(len(shades), np.int32), np.full(len(shades), np.inf, np.float32)
    for index, key in enumerate(keys):
        distance = vector_norm(shades - key)
        indices[distance < distances] = index
        np.minimum(distances, distance, out=distances)
    return indices, distances


def distance_to_blends(shades: NumpyArray, keys: NumpyArray) -> NumpyArray:
    """For each point, the distance to the nearest mixture of two keys."""
    distances = np.full(len(shades), np.inf)
    for index, key in enumerate(keys):
        ends = keys[index : max(index + 1, _MOST_ENDS)]
        np.minimum(distances, distance_to_segments(shades, key, ends), out=distances)
    return distances


def distance_to_segments(shades: NumpyArray, start: NumpyArray, ends: NumpyArray) -> NumpyArray:
    """For each point, the distance to the nearest of the straight lines from `start` to each of `ends`."""
    offsets, lines = (shades - start).astype(np.float64), (ends - start).astype(np.float64)
    squares = np.square(lines).sum(axis=1)
    distances = np.empty(len(shades))
    for first in range(0, len(shades), _CHUNK):
        part = offsets[first : first + _CHUNK]
        along = part @ lines.T
        share = np.clip(along / np.maximum(squares, 1e-9), 0, 1)
        gained = (share * (2 * along - share * squares)).max(axis=1)
        distances[first : first + _CHUNK] = np.sqrt(np.maximum(np.square(part).sum(axis=1) - gained, 0))
    return distances


def find_uniform_blocks(values: NumpyArray) -> NumpyArray:
    """(H - 1, W - 1): whether the 2 × 2 block that starts at a pixel holds one value."""
    across = values[:, 1:] == values[:, :-1]
    flat: NumpyArray = across[1:] & across[:-1] & (values[1:, 1:] == values[:-1, 1:])
    return flat


@dataclass(frozen=True)
class Neighbourhood:
    """What lies within four pixels of each of some pixels.

    Attributes:
        closest: The index of the most similar key there, or -1 if there is none.
        distance: How far the pixel's value is from that key.
        is_edge: Several keys are there.
        is_between: Several keys are there, and a mixture of them could give the pixel's value.
    """

    closest: NumpyArray
    distance: NumpyArray
    is_edge: NumpyArray
    is_between: NumpyArray


def scan_neighbourhood(
    known: NumpyArray, keys: NumpyArray, positions: NumpyArray, shades: NumpyArray
) -> Neighbourhood:
    """Looks around flat `positions`, whose values are `shades`. `known` is (H, W): a key's index, or -1."""
    height, width = known.shape
    rows, columns = np.divmod(positions, width)
    keys = np.concatenate([keys, np.full_like(keys[:1], np.nan)])  # so that index -1 is never chosen
    closest, distances = np.full(len(shades), -1, np.int32), np.full(len(shades), np.inf, np.float32)
    low, high = np.full_like(shades, np.nan), np.full_like(shades, np.nan)
    for dy, dx in _AROUND:
        index = known[(rows + dy).clip(0, height - 1), (columns + dx).clip(0, width - 1)]
        key = keys[index]
        distance = vector_norm(key - shades)
        closest = np.where(distance < distances, index, closest)
        distances, low, high = np.fmin(distances, distance), np.fmin(low, key), np.fmax(high, key)
    span = (high - low).max(axis=1, keepdims=True)
    overshoot = 0.15 * span  # of bicubic and Lanczos filters
    is_inside = ((shades >= low - overshoot) & (shades <= high + overshoot)).all(axis=1)
    return Neighbourhood(closest, distances, span[:, 0] > 0, (span[:, 0] > 0) & is_inside)
