"""The picture to resize: a test pattern, or as much of the open one as a slider can keep up with."""

import functools
import math

from vizaug.core.errors import format_size
from vizaug.core.sample import Sample
from vizaug.ops.resizing.patterns import make_pattern

_LONGEST_SIDE = 1024
_MOST_VALUES = 4 * _LONGEST_SIDE**2


@functools.cache
def pattern_sample(name: str) -> Sample:
    image = make_pattern(name)
    # Ids with a gap, so that a blend of them is no class.
    return Sample(image, (image[0] > 127).byte() * 3, classes={0: "dark", 3: "light"})


def source_crop_size(sample: Sample) -> tuple[int, ...]:
    side = max(min(_LONGEST_SIDE, math.isqrt(_MOST_VALUES // len(sample.image))), 1)
    return tuple(min(own, side) for own in sample.size)


def crop_source(picture: Sample, place: tuple[float, ...]) -> tuple[Sample, str]:
    """A part at full resolution, since a preview would be a resize of its own; and a note on which part.

    `place` is how far across and down it lies, from 0 to 1.
    """
    size = source_crop_size(picture)
    top, left = (
        round(share * (whole - part))
        for share, whole, part in zip(place[::-1], picture.size, size, strict=True)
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
