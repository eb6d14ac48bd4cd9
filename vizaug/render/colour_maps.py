"""Colours for pixels that are no picture: values such as depth, optical flow, and ids.

Each colour map takes a Sample whose image holds the data, and gives (H, W, 3) uint8.
"""

import numpy as np
from numpy.typing import NDArray

from vizaug.core.sample import Sample
from vizaug.render.display import mark_missing, to_numpy
from vizaug.render.overlays import colourise_heatmap
from vizaug.render.palette import colourise_mask

# Colours are looked up, which is several times quicker than computing each pixel's.
_HEAT = colourise_heatmap(np.linspace(0, 1, 1021))
_HUE_COUNT = 6 * 255
# For each angle from -180 to 180 degrees, how far full saturation lowers red, green and blue from white.
_SECTORS = (np.linspace(-3, 3, _HUE_COUNT + 1) + np.array([[5], [3], [1]])) % 6
_HUES = 255 * np.minimum(_SECTORS, 4 - _SECTORS).clip(0, 1).astype(np.float32)


def colourise_values(sample: Sample) -> NDArray[np.uint8]:
    """The first channel in the heat map's colours, from one end of `value_range` to the other."""
    values, (low, high) = to_numpy(sample.image)[0], map(float, sample.value_range)
    fractions = np.fmin(np.fmax((values - low) / (high - low), 0), 1)  # unlike `clip`, they remove NaN
    return mark_missing(_HEAT.take((fractions * (len(_HEAT) - 1) + 0.5).astype(int), 0), np.isnan(values))


def colourise_flow(sample: Sample) -> NDArray[np.uint8]:
    """Direction as hue, with red to the right, and length as saturation, up to the top of `value_range`."""
    x, y = to_numpy(sample.image).astype(np.float32) / np.float32(float(sample.value_range[1]))
    length = np.sqrt(x * x + y * y)
    hue = (np.fmax(np.arctan2(y, x) / (2 * np.pi) + 0.5, 0) * _HUE_COUNT + 0.5).astype(int)
    planes = (255.5 - np.fmin(length, 1) * _HUES.take(hue, 1)).astype(np.uint8)
    return mark_missing(np.stack(list(planes), axis=-1), np.isnan(length))


def colourise_ids(sample: Sample) -> NDArray[np.uint8]:
    """The first channel in the classes' colours, with the sample's ignore id hatched."""
    return colourise_mask(np.nan_to_num(to_numpy(sample.image)[0]).astype(np.int64), sample.ignore)
