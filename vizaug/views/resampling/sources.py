"""The image to resize: a test pattern, or a part of the open picture small enough for live updates."""

import functools
import math

from vizaug.core.errors import format_size
from vizaug.core.sample import Sample
from vizaug.resizing.patterns import make_pattern

_MAX_SIDE = 1024
_MAX_VALUES = 4 * _MAX_SIDE**2


@functools.cache
def pattern_sample(name: str) -> Sample:
    image = make_pattern(name)
    # Ids with a gap, so that a blend of them is no class.
    return Sample(image, (image[0] > 127).byte() * 3, classes={0: "dark", 3: "light"})


def source_crop_size(sample: Sample) -> tuple[int, ...]:
    side = max(min(_MAX_SIDE, math.isqrt(_MAX_VALUES // len(sample.image))), 1)
    return tuple(min(length, side) for length in sample.size)


def crop_source(picture: Sample, place: tuple[float, ...]) -> tuple[Sample, str]:
    """Returns a crop, and a note if it is not the whole picture. Shrinking instead would add a resize.

    `place` is the crop's (x, y) position, each from 0 to 1.
    """
    size = source_crop_size(picture)
    top, left = (
        round(fraction * (whole - part))
        for fraction, whole, part in zip(place[::-1], picture.size, size, strict=True)
    )
    area = (..., slice(top, top + size[0]), slice(left, left + size[1]))
    part = Sample(
        picture.image[area],
        None if picture.mask is None else picture.mask[area],
        classes=picture.classes,
        ignore=picture.ignore,
        value_range=picture.value_range,
        alpha=picture.alpha,
        planes=picture.planes,
    )
    return part, "" if size == picture.size else f"Part of {format_size(picture.size)}"
