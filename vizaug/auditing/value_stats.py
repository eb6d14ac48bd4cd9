"""Measures and describes the range of an image's values."""

import numpy as np
from torch import Tensor

from vizaug.auditing.sample_stats import Array, as_array, subsample, without_alpha
from vizaug.core.sample import Sample
from vizaug.core.tensors import dtype_name


def for_display(sample: Sample, masks: bool = True) -> Sample:
    """`sample` with a value range that fits its values, whatever a pipeline has done to them."""
    sample = sample if masks else sample._replace_unchecked(mask=None, planes=None)
    if not sample.image.is_floating_point() or isinstance(sample.value_range[0], Tensor):
        return sample
    low, high = finite_min_max(subsample(sample))
    black, white = (float(level) for level in sample.value_range)
    slack = 0.25 * abs(white - black)
    fits = min(black, white) - slack <= low and high <= max(black, white) + slack
    return sample if fits else sample._replace_unchecked(value_range=(low, high if high > low else low + 1))


def finite_min_max(values: Array) -> tuple[float, float]:
    finite = values[np.isfinite(values)]
    return (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)


def image_min_max(sample: Sample) -> tuple[float, float]:
    """The extremes of all pixels, for a message. A subsample would miss them."""
    return finite_min_max(as_array(without_alpha(sample)))


def describe_values(sample: Sample) -> str:
    """Such as "uint8 values from 3 to 250"."""
    low, high = image_min_max(sample)
    return f"{dtype_name(sample.image.dtype)} values from {low:.4g} to {high:.5g}"


def max_channel_range(values: Array) -> float:
    """The widest range of any channel of (C, N) values."""
    return max(high - low for low, high in map(finite_min_max, values))


def saturated_fraction(values: Array) -> float:
    """The share of (C, N) values that equal their channel's minimum or maximum."""
    return float(np.mean((values == values.min(1, keepdims=True)) | (values == values.max(1, keepdims=True))))
