"""Made-up samples of the user's size and types, each built so that one fault shows."""

import colorsys
import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import interpolate, pad

from vizaug.auditing.sample_stats import Array, SampleStats
from vizaug.auditing.source_map import PARTNER_ID, CoordinateMask
from vizaug.core.sample import Sample

# All in pixels of the output.
_BLOB = 10
_SWELL = 24
_RAMP = 160
_MARK_SPACING = 18
_DISC_SPACING = 36

_FINEST = 0.43  # cycles a pixel; stripes any finer would beat against the source's own grid
_MOST_OBJECTS_ACROSS = 6
_MOST_DISCS_ACROSS = 12
_FINE_LEVELS = 500
_GOLDEN = 0.618  # its multiples spread most evenly over a period
DISTANT_IDS = (0, 100)  # with room between them for what interpolation invents

# Places on the loop of colours. The rest of it joins these two sweeps.
SATURATIONS, HUES, _LOOP = range(84), range(126, 210), 252


class StripeFrequencies(NamedTuple):
    """Cycles for each source pixel: of the fine stripes along each axis, and of one slow diagonal swell."""

    stripes: tuple[float, ...]
    low_frequency: float


class DiscParams(NamedTuple):
    inverted: Sample  # the same probe with light and dark traded
    radius: float


class Probes:
    """The probes for one sample. `downscale` is how many of its pixels an output pixel spans."""

    def __init__(self, stats: SampleStats) -> None:
        self.stats = stats
        self.sample = stats.sample
        self._blobs: dict[tuple[int, int], tuple[Sample, Tensor]] = {}

    @cached_property
    def coordinates(self) -> CoordinateMask:
        return CoordinateMask(self.sample.size)

    @cached_property
    def traced(self) -> Sample:
        """The real image, a mask of coordinates, and boxes that are labelled with their rows."""
        rows = None if self.sample.boxes is None else torch.arange(len(self.sample.boxes))
        return self.sample._replace_unchecked(mask=self.coordinates.mask, planes=None, box_labels=rows)

    @property
    def class_pair(self) -> tuple[int, int]:
        """The classes that lie farthest apart."""
        first, last = self.stats.classes[0], self.stats.classes[-1]
        return (first, last) if first != last else (0, last) if last else (0, 1)

    def flat(self, level: float) -> Sample:
        return self.sample._replace_unchecked(
            image=self._image(torch.full((1,) * len(self.sample.size), level))
        )

    def blobs(self, downscale: float, seed: int) -> tuple[Sample, Tensor]:
        """One random pattern in image and mask alike, in two mid greys and two ids; and that pattern."""
        side = round(_BLOB * 2 ** round(math.log2(max(downscale, 0.5))))
        side = max(_BLOB // 2, min(side, min(self.sample.size) // 6))
        # Few blobs can match their own mirror image by luck, so a small sample gets several patterns.
        key = side, seed % (8 if min(self.sample.size) < 24 * side else 1)
        if key not in self._blobs:
            inside = _pattern(self.sample.size, *key)
            self._blobs[key] = self._patterned(inside, inside), inside
        return self._blobs[key]

    def inverted_blobs(self, inside: Tensor) -> Sample:
        """The blobs with their greys traded, over the same mask."""
        return self._patterned(~inside, inside)

    def distant_ids(self, blobs: Sample, inside: Tensor) -> Sample:
        """The blobs with ids far apart, for data whose own ids have no whole number between them."""
        assert blobs.mask is not None
        dtype = torch.uint8 if blobs.mask.dtype == torch.bool else blobs.mask.dtype
        return blobs._replace_unchecked(mask=(inside * DISTANT_IDS[1]).to(dtype).view(blobs.mask.shape))

    def _patterned(self, bright: Tensor, inside: Tensor) -> Sample:
        return self.sample._replace_unchecked(
            image=self._image(0.3 + 0.3 * bright), mask=self._two_classes(inside)
        )

    def ramp(self, number: int) -> tuple[Sample, bool]:
        """Grey that rises and falls, over coordinates; and whether it spans the data's whole range.

        Every third has only a few hundred levels of a wide range, which a cast to 8 bits wraps too often to
        follow. Each starts at another level, so that a small fixed crop meets them all.
        """
        low, high = self.stats.limits
        share = _FINE_LEVELS / (high - low) if number % 3 == 1 and high - low > 2 * _FINE_LEVELS else 1.0
        unit = (_sawtooth(self.sample.size, number * _GOLDEN) - 1).abs()
        return self.traced._replace_unchecked(image=self._image((unit - 0.5) * share + 0.5)), share == 1

    @cached_property
    def colours(self) -> tuple[Sample, Array]:
        """For 8-bit RGB, over coordinates: all saturations, then all hues; and each pixel's place among them.

        Grey has neither, so a ramp cannot show them overflow. The colours form a closed loop, since a seam
        would look like a jump if the image were moved without its mask.
        """
        stops = (0, SATURATIONS[-1], HUES[0], HUES[-1], _LOOP)
        # Hue overflows at red, which therefore lies in the middle of its sweep.
        hues = np.interp(range(_LOOP), stops, (0.3, 0.3, 0.5, 1.5, 1.3)) % 1
        saturations = np.interp(range(_LOOP), stops, (0, 1, 0.6, 0.6, 0))
        rgb = [colorsys.hsv_to_rgb(*each, 0.8) for each in zip(hues, saturations, strict=True)]
        table = (255 * np.array(rgb)).round().astype(np.uint8)
        places = _sawtooth(self.sample.size).mul_(_LOOP / 2).clamp_(max=_LOOP - 1).byte().numpy()
        image = torch.empty_like(self.sample.image)
        for plane, levels in zip(image.numpy(), table.T, strict=True):
            plane[...] = levels.take(places)
        return self.traced._replace_unchecked(image=image), places

    def stripes(self, downscale: Sequence[float]) -> tuple[Sample, StripeFrequencies]:
        """Stripes too fine for the output, on a swell that any filter keeps, over coordinates."""
        waves = StripeFrequencies(
            tuple(min(_FINEST, 0.85 / each) for each in downscale), 1 / (_SWELL * max(downscale))
        )
        axes = _axes(self.sample.size)
        parts = [torch.cos(math.tau * rate * axis) for rate, axis in zip(waves.stripes, axes, strict=True)]
        low_frequency = torch.cos(
            torch.as_tensor(sum(math.tau * waves.low_frequency * axis for axis in axes))
        )
        unit = low_frequency.add_(sum(parts[1:], parts[0])).mul_(0.3 / (len(axes) + 1)).add_(0.5)
        return self.traced._replace_unchecked(image=self._image(unit)), waves

    def marks(self, downscale: float) -> tuple[Sample, float]:
        """Square objects with a bright dot at each keypoint, over coordinates; and the dots' radius."""
        height, width = self.sample.size
        count = 1 if self.sample.keypoints is None else max(1, self.sample.keypoints.shape[1])
        across = math.ceil(math.sqrt(count))
        spacing = max(4, min(round(_MARK_SPACING * max(downscale, 0.7)), min(height, width) // (across + 2)))
        cell = (max(across, 2) + 1) * spacing
        ys, xs = (_lattice(side, cell) for side in (height, width))
        centres = torch.cartesian_prod(xs, ys).view(-1, 2).floor() + 0.5
        order = torch.arange(count)
        offsets = (torch.stack([order % across, order // across], dim=1) - (across - 1) / 2) * spacing
        points = centres[:, None] + offsets.round()
        reach = (cell - spacing) // 2 + 0.5
        radius = spacing / 4.5
        image = self._image(0.3 + 0.3 * _dots(self.sample.size, points.flatten(0, 1), radius))
        return self._with_objects(self.traced._replace_unchecked(image=image), centres, reach, points), radius

    def discs(self, downscale: float, seed: int) -> tuple[Sample, DiscParams]:
        """Light and dark discs at random places, each an object.

        All of an object's keypoints lie at its centre, so their order does not matter.
        """
        size, random = self.sample.size, np.random.default_rng(seed % 2**32)
        spacing = max(_DISC_SPACING * downscale, max(size) / _MOST_DISCS_ACROSS)
        cell = max(1, int(min(spacing, min(size) / 3)))
        radius = cell / 6
        corners = torch.cartesian_prod(*(torch.arange(side // cell) * cell for side in size[::-1]))
        offsets = torch.from_numpy(random.uniform(radius, cell - radius, corners.shape)).float()
        centres = (corners + offsets).floor() + 0.5
        pattern = _dots(size, centres[::2], radius) - _dots(size, centres[1::2], radius)
        count = 1 if self.sample.keypoints is None else self.sample.keypoints.shape[1]
        probe = self._with_objects(self.sample, centres, radius, centres[:, None].expand(-1, count, -1))
        first, second = (
            probe._replace_unchecked(image=self._image(0.45 + gain * pattern)) for gain in (0.2, -0.2)
        )
        return first, DiscParams(second, radius)

    def _with_objects(self, probe: Sample, centres: Tensor, radius: float, points: Tensor) -> Sample:
        """Round objects, labelled with their rows, in those fields that the sample's own objects have."""
        sample, unflagged = self.sample, torch.zeros(len(centres), dtype=torch.bool)
        boxes = torch.cat([centres - radius, centres + radius], dim=1).clamp(min=0)
        # A box follows its outline, so outlines would hide what happens to an object that has none.
        has_outlines = sample.instances is not None and all(each is not None for each in sample.instances)
        return probe._replace_unchecked(
            boxes=None if sample.boxes is None else boxes.minimum(torch.tensor(sample.size[::-1] * 2)),
            box_labels=None if sample.boxes is None else torch.arange(len(boxes)),
            keypoints=None if sample.keypoints is None else pad(points, (0, 1), value=1),
            instances=tuple((_circle(centre, radius),) for centre in centres) if has_outlines else None,
            crowd=None if sample.crowd is None else unflagged,
            difficult=None if sample.difficult is None else unflagged,
        )

    def _image(self, unit: Tensor) -> Tensor:
        """Values from 0 to 1 as a grey image like the sample's."""
        low, high = self.stats.limits
        image = self.sample.image
        values = (unit * (high - low)).add_(low)
        values = (values if image.is_floating_point() else values.round_().int()).to(image.dtype)
        grey = torch.empty_like(image)  # in its layout too, on which speed depends
        for plane in grey:  # one broadcast is far slower if the channels lie last
            plane.copy_(values)
        return grey

    def _two_classes(self, inside: Tensor) -> Tensor | None:
        mask = self.sample.mask
        if mask is None:
            return None
        if mask.numel() == inside.numel():
            first, last = self.class_pair if self.stats.classes else (0, 1)
            return (inside.int() * (last - first) + first).to(mask.dtype).view(mask.shape)
        planes = torch.zeros(mask.shape, dtype=torch.bool)
        planes[0], planes[-1] = ~inside, inside
        return planes.to(mask.dtype)


def with_single_class(sample: Sample, class_id: int) -> Sample:
    """The real image, all of one class: any other id that comes out is padding."""
    assert sample.mask is not None
    return sample._replace_unchecked(mask=torch.full_like(sample.mask, class_id))


def mark_as_partner(partner: Sample) -> Sample:
    """A mixing step's partner for `Probes.traced`. Its pixels and boxes cannot pass for the probe's."""
    rows = None if partner.boxes is None else torch.full((len(partner.boxes),), -1)
    mask = torch.full(partner.size, PARTNER_ID, dtype=torch.int32)
    return partner._replace_unchecked(mask=mask, planes=None, box_labels=rows)


def _axes(size: tuple[int, ...]) -> list[Tensor]:
    """Each axis's indices, shaped to broadcast."""
    return [torch.arange(float(side)).view(-1, *(1,) * (len(size) - 1 - at)) for at, side in enumerate(size)]


def _sawtooth(size: tuple[int, ...], phase: float = 0) -> Tensor:
    """Rises from 0 to 2, again and again."""
    length = min(_RAMP, max(size) // 2 + 1)
    # Unequal slopes give each level its pixels, even on a short ramp.
    way = sum(slope * axis for slope, axis in zip((0.37, 0.93, 0.61), _axes(size), strict=False))
    return torch.as_tensor(way).div_(2 * length).add_(phase % 1).frac_().mul_(2)


def _pattern(size: tuple[int, ...], side: int, seed: int) -> Tensor:
    """Blobs about `side` wide that cover half, with edges in every direction and no symmetry."""
    coarse = [math.ceil(each / side) + 1 for each in size]
    noise = torch.from_numpy(np.random.default_rng(seed).standard_normal((1, 1, *coarse), np.float32))
    return interpolate(noise, size, mode="bicubic" if len(size) == 2 else "trilinear")[0, 0] > 0


def _lattice(side: int, cell: int) -> Tensor:
    count = max(1, min(side // cell, _MOST_OBJECTS_ACROSS))
    return (torch.arange(count) + 0.5) * side / count


def _dots(size: tuple[int, ...], centres: Tensor, radius: float) -> Tensor:
    reach = math.ceil(radius) + 1
    ys, xs = np.mgrid[-reach : reach + 1, -reach : reach + 1]
    dot: Array = (radius + 0.5 - np.hypot(ys, xs)).clip(0, 1)
    unit = np.zeros(size, np.float32)
    for x, y in centres.floor().long().tolist():
        unit[(ys + y).clip(0, size[0] - 1), (xs + x).clip(0, size[1] - 1)] = dot
    return torch.from_numpy(unit)


def _circle(centre: Tensor, radius: float) -> Tensor:
    angles = torch.arange(48) * math.tau / 48
    return centre + radius * torch.stack([angles.cos(), angles.sin()], dim=1)
