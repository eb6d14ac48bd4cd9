"""Histograms of an image's stored values, for each channel."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vizaug.core.nodata import nodata_to_nan
from vizaug.core.sample import Sample
from vizaug.render.display import to_numpy
from vizaug.render.palette import class_colour

_MAX_PIXELS = 1 << 20
_BINS = 256


class ChannelHistogram(NamedTuple):
    """`shares` is (C, bins): the fraction of each channel's pixels between neighbouring `edges`."""

    edges: NDArray[np.float64]
    shares: NDArray[np.float64]
    names: list[str]
    colours: list[str]


def compute_histogram(sample: Sample) -> ChannelHistogram:
    """Each channel's finite values, in at most 256 bins. Past a megapixel, a regular subset is counted.

    Bins for integers are a whole number of levels wide, or some would hold more levels than others and show
    as spikes. Floats, which were often 8-bit before, get a quarter as many bins for the same reason. The bins
    of a uint8 image always span 0 to 255, so that histograms are easy to compare.
    """
    step = math.ceil((math.prod(sample.size) / _MAX_PIXELS) ** (1 / len(sample.size)))
    image = to_numpy(
        nodata_to_nan(sample).image[(slice(None), *[slice(None, None, step)] * len(sample.size))]
    )
    values = image.reshape(len(image), -1).astype(np.float64)
    finite = values[np.isfinite(values)]
    low, high = (finite.min(), finite.max()) if finite.size and image.dtype != np.uint8 else (0, 255)
    if image.dtype.kind != "f":
        width = math.ceil((high - low + 1) / _BINS)
        edges = low - 0.5 + width * np.arange(math.ceil((high - low + 1) / width) + 1)
    else:
        margin = 0.0 if high > low else max(0.5, abs(low) / 2)
        edges = np.linspace(low - margin, high + margin, _BINS // 4 + 1)
    shares = np.stack([np.histogram(channel, edges)[0] for channel in values]) / values.shape[1]
    if len(image) == 3:
        return ChannelHistogram(edges, shares, ["red", "green", "blue"], [class_colour(k) for k in (6, 3, 2)])
    channels = range(len(image))
    return ChannelHistogram(
        edges, shares, [f"channel {k}" for k in channels], [class_colour(k + 1) for k in channels]
    )
