"""Gives blended and noisy pixels back to their classes."""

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
    """(H, W): for each pixel, the index of its class among the stored values `classes`.

    A pixel on an edge joins the most similar of the classes that meet there. The most similar of all
    classes would draw a grey outline wherever black meets white.
    """
    keys, shades = to_colour_space(classes, mask.is_colour), to_colour_space(mask.distinct, mask.is_colour)
    closest, distances = find_nearest(shades, keys)
    result = mask.lookup(closest)
    known = mask.lookup(np.where(distances <= (NOISE_TOLERANCE / 2 if is_noisy else 1e-3), closest, -1))
    if is_noisy:  # noise can land on another class's value, but not for a whole block
        known[~_in_flat_block(known)] = -1
    unsure = np.flatnonzero(known < 0)
    for start in range(0, len(unsure), _CHUNK):
        positions = unsure[start : start + _CHUNK]
        shade = to_colour_space(mask.values.flat[positions], mask.is_colour)
        around = scan_neighbourhood(known, keys, positions, shade)
        anywhere = result.flat[positions]
        is_thin_class = ~around.is_between & (vector_norm(shade - keys[anywhere]) < 0.3 * around.distance)
        result.flat[positions] = np.where(around.is_edge & ~is_thin_class, around.closest, anywhere)
    return result


def _in_flat_block(values: NumpyArray) -> NumpyArray:
    blocks = np.pad(find_uniform_blocks(values), 1)
    inside: NumpyArray = blocks[1:, 1:] | blocks[1:, :-1] | blocks[:-1, 1:] | blocks[:-1, :-1]
    return inside
