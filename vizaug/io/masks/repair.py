"""Assigns blended and noisy mask pixels to classes."""

import numpy as np

from vizaug.io.masks.colour_distance import (
    NOISE_TOLERANCE,
    find_nearest,
    find_uniform_blocks,
    scan_neighbourhood,
    to_colour_space,
    vector_norm,
)
from vizaug.io.masks.raw_mask import RawMask
from vizaug.io.raster import NumpyArray

_CHUNK = 1 << 16


def assign_nearest_class(mask: RawMask, classes: NumpyArray, is_noisy: bool) -> NumpyArray:
    """Returns (H, W): each pixel's index in `classes`, which holds stored values.

    An edge pixel joins the most similar of the classes that meet there. Choosing among all classes would give
    a grey class an outline wherever black meets white.
    """
    centres = to_colour_space(classes, mask.is_colour)
    closest, distances = find_nearest(to_colour_space(mask.distinct, mask.is_colour), centres)
    result = mask.lookup(closest)
    class_map = mask.lookup(np.where(distances <= (NOISE_TOLERANCE / 2 if is_noisy else 1e-3), closest, -1))
    if is_noisy:  # noise can land on another class's value, but not for a whole block
        class_map[~_is_in_uniform_block(class_map)] = -1
    unassigned = np.flatnonzero(class_map < 0)
    for start in range(0, len(unassigned), _CHUNK):
        positions = unassigned[start : start + _CHUNK]
        points = to_colour_space(mask.values.flat[positions], mask.is_colour)
        nearby = scan_neighbourhood(class_map, centres, positions, points)
        nearest = result.flat[positions]
        is_thin_class = ~nearby.is_between & (vector_norm(points - centres[nearest]) < 0.3 * nearby.distance)
        result.flat[positions] = np.where(nearby.is_edge & ~is_thin_class, nearby.closest, nearest)
    return result


def _is_in_uniform_block(values: NumpyArray) -> NumpyArray:
    blocks = np.pad(find_uniform_blocks(values), 1)
    inside: NumpyArray = blocks[1:, 1:] | blocks[1:, :-1] | blocks[:-1, 1:] | blocks[:-1, :-1]
    return inside
