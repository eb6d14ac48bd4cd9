"""Colours for pixels that are no picture: values such as depth, optical flow, and ids.

Each colour map takes a Sample whose image holds the data, and gives (H, W, 3) uint8.
"""

import numpy as np
from numpy.typing import NDArray

from vizaug.core.sample import Sample
from vizaug.render.display import mark_missing, to_numpy
from vizaug.render.overlays import colourise_heatmap
from vizaug.render.palette import colourise_mask


def colourise_values(sample: Sample) -> NDArray[np.uint8]:
    """The first channel in the heat map's colours, from one end of `value_range` to the other."""
    values, (low, high) = to_numpy(sample.image)[0].astype(np.float64), map(float, sample.value_range)
    return mark_missing(colourise_heatmap((values - low) / (high - low)), np.isnan(values))


def colourise_flow(sample: Sample) -> NDArray[np.uint8]:
    """Direction as hue, with red to the right, and length as saturation, up to the top of `value_range`."""
    x, y = to_numpy(sample.image).astype(np.float32)
    length = np.hypot(x, y) / float(sample.value_range[1])
    # The usual conversion from HSV, for a value of 1.
    sector = (np.arctan2(y, x)[..., None] * (3 / np.pi) + np.array([5, 3, 1], np.float32)) % 6
    levels = 1 - np.minimum(length, 1)[..., None] * np.minimum(sector, 4 - sector).clip(0, 1)
    return mark_missing((np.nan_to_num(levels) * 255).round().astype(np.uint8), ~np.isfinite(length))


def colourise_ids(sample: Sample) -> NDArray[np.uint8]:
    """The first channel in the classes' colours, with the sample's ignore id hatched."""
    return colourise_mask(np.nan_to_num(to_numpy(sample.image)[0]).astype(np.int64), sample.ignore)
