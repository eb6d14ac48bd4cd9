"""Reads masks that show one class or one object."""

import numpy as np

from vizaug.io.masks.raw_mask import RawMask
from vizaug.io.raster import NumpyArray

# A brighter value than this was chosen to be seen, and is not an id.
_BRIGHT = 127


def foreground(mask: RawMask) -> NumpyArray:
    """True where the mask is not black. Blended edges and JPEG noise are cut at half the brightness."""
    levels = _levels(mask)
    return mask.lookup(levels > (levels.max() / 2 if levels.max() > _BRIGHT else 0))


def is_binary(mask: RawMask) -> bool:
    """Whether it has one value beside the background, apart from blended edges and JPEG noise."""
    levels = _levels(mask)
    if np.count_nonzero(levels) <= 1:
        return True
    high = mask.counts[levels > 0.75 * levels.max()].sum()
    middle = mask.counts[levels > 0.25 * levels.max()].sum() - high
    return bool(len(levels) > 8 and levels.max() > _BRIGHT and 2 * middle < high)


def _levels(mask: RawMask) -> NumpyArray:
    """The brightness of each distinct value: a colour's brightest band, or the stored number."""
    if not mask.is_colour:
        return mask.distinct
    levels: NumpyArray = np.max([mask.distinct >> shift & 255 for shift in (0, 8, 16)], axis=0)
    return levels
