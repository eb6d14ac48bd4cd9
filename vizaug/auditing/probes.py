"""Probes: synthetic samples with the size and dtypes of the user's, each built to make one fault visible."""

import colorsys
import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import interpolate, pad

from vizaug.auditing.sample_stats import Array, SampleStats
from vizaug.auditing.source_map import PARTNER_ID, CoordinateMask
from vizaug.core.sample import Sample

# Feature sizes, in pixels of the pipeline's output.
_BLOB_SIZE = 10
_SLOW_WAVE_PERIOD = 24
_RAMP_LENGTH = 160
_MARK_SPACING = 18
_DISC_SPACING = 36

_MAX_FREQUENCY = 0.43  # cycles per pixel; finer stripes would alias in the source itself
_MAX_OBJECTS_ACROSS = 6
_MAX_DISCS_ACROSS = 12
_NARROW_RAMP_LEVELS = 500
_GOLDEN_RATIO = 0.618  # its multiples spread most evenly over a period
_CORNERS = [0, 1, 2, 1, 2, 3, 0, 3]  # of a box given as x0, y0, x1, y1
DISTANT_IDS = (0, 100)  # far enough apart for interpolation to make new ids between them

# Index ranges in the colour probe's table. The other entries join the two sweeps into a loop.
SATURATIONS, HUES, _COLOUR_COUNT = range(84), range(126, 210), 252


class StripeFrequencies(NamedTuple):
    """In cycles per source pixel: the fine stripes along each axis, and one slow diagonal wave."""

    stripes: tuple[float, ...]
    low_frequency: float


class DiscParams(NamedTuple):
    inverted: Sample  # the same probe with light and dark swapped
    radius: float


class Probes:
    """Builds the probes for one sample. `downscale` is the number of source pixels per output pixel."""

    def __init__(self, stats: SampleStats) -> None:
        self.stats = stats
        self.sample = stats.sample
        self._blobs: dict[tuple[int, int], tuple[Sample, Tensor]] = {}

    @cached_property
    def coordinates(self) -> CoordinateMask:
        return CoordinateMask(self.sample.size)

    @cached_property
    def traced(self) -> Sample:
        """The real image with a coordinate mask, and with each box labelled by its row."""
        rows = None if self.sample.boxes is None else torch.arange(len(self.sample.boxes))
        return self.sample._replace_unchecked(mask=self.coordinates.mask, planes=None, box_labels=rows)

    @property
    def class_pair(self) -> tuple[int, int]:
        """The lowest and the highest class id. A second id is made up if there is only one."""
        first, last = self.stats.classes[0], self.stats.classes[-1]
        return (first, last) if first != last else (0, last) if last else (0, 1)

    def constant(self, level: float) -> Sample:
        unit = torch.full((1,) * len(self.sample.size), level)
        return self.sample._replace_unchecked(image=self.to_image(unit))

    def blobs(self, downscale: float, seed: int) -> tuple[Sample, Tensor]:
        """A random pattern as two greys in the image and two ids in the mask; and the boolean pattern."""
        side = round(_BLOB_SIZE * 2 ** round(math.log2(max(downscale, 0.5))))
        side = max(_BLOB_SIZE // 2, min(side, min(self.sample.size) // 6))
        # Few blobs can match their own mirror image by luck, so a small sample gets several patterns.
        key = side, seed % (8 if min(self.sample.size) < 24 * side else 1)
        if key not in self._blobs:
            inside = _blob_pattern(self.sample.size, *key)
            self._blobs[key] = self._with_pattern(inside, inside), inside
        return self._blobs[key]

    def inverted_blobs(self, inside: Tensor) -> Sample:
        """The blob probe with its greys swapped, over the same mask."""
        return self._with_pattern(~inside, inside)

    def distant_ids(self, blobs: Sample, inside: Tensor) -> Sample:
        """The blob probe with `DISTANT_IDS`, for data whose ids are consecutive."""
        assert blobs.mask is not None
        dtype = torch.uint8 if blobs.mask.dtype == torch.bool else blobs.mask.dtype
        return blobs._replace_unchecked(mask=(inside * DISTANT_IDS[1]).to(dtype).view(blobs.mask.shape))

    def _with_pattern(self, bright: Tensor, inside: Tensor) -> Sample:
        image = self.to_image(0.3 + 0.3 * bright)
        return self.sample._replace_unchecked(image=image, mask=self._two_classes(inside))

    def ramp(self, number: int) -> tuple[Sample, bool]:
        """A grey ramp with a coordinate mask, and whether it spans the data's whole range.

        In a wide range, every third ramp spans only a few hundred levels, since a cast to 8 bits wraps a full
        one too often to follow. Each starts at another level, so that a small fixed crop sees them all.
        """
        low, high = self.stats.limits
        is_narrow = number % 3 == 1 and high - low > 2 * _NARROW_RAMP_LEVELS
        share = _NARROW_RAMP_LEVELS / (high - low) if is_narrow else 1.0
        unit = (_sawtooth(self.sample.size, number * _GOLDEN_RATIO) - 1).abs()
        return self.traced._replace_unchecked(image=self.to_image((unit - 0.5) * share + 0.5)), share == 1

    @cached_property
    def colours(self) -> tuple[Sample, Array]:
        """An 8-bit RGB sweep of saturation and hue with a coordinate mask, and each pixel's colour index.

        A grey ramp cannot show these two overflow. The colours form a closed loop, since a seam would look
        like a jump if the image moved without its mask.
        """
        stops = (0, SATURATIONS[-1], HUES[0], HUES[-1], _COLOUR_COUNT)
        # Hue overflows at red, which therefore lies in the middle of its sweep.
        hues = np.interp(range(_COLOUR_COUNT), stops, (0.3, 0.3, 0.5, 1.5, 1.3)) % 1
        saturations = np.interp(range(_COLOUR_COUNT), stops, (0, 1, 0.6, 0.6, 0))
        rgb = [colorsys.hsv_to_rgb(*pair, 0.8) for pair in zip(hues, saturations, strict=True)]
        table = (255 * np.array(rgb)).round().astype(np.uint8)
        positions = _sawtooth(self.sample.size).mul_(_COLOUR_COUNT / 2)
        indices = positions.clamp_(max=_COLOUR_COUNT - 1).byte().numpy()
        image = torch.empty_like(self.sample.image)
        for plane, levels in zip(image.numpy(), table.T, strict=True):
            plane[...] = levels.take(indices)
        return self.traced._replace_unchecked(image=image), indices

    def stripes(self, downscale: Sequence[float]) -> tuple[Sample, StripeFrequencies]:
        """Stripes too fine for the output, on a slow wave that any filter keeps, with a coordinate mask."""
        rates = tuple(min(_MAX_FREQUENCY, 0.85 / factor) for factor in downscale)
        waves = StripeFrequencies(rates, 1 / (_SLOW_WAVE_PERIOD * max(downscale)))
        axes = _axis_indices(self.sample.size)
        parts = [torch.cos(math.tau * rate * axis) for rate, axis in zip(waves.stripes, axes, strict=True)]
        slow_wave = torch.cos(torch.as_tensor(sum(math.tau * waves.low_frequency * axis for axis in axes)))
        unit = slow_wave.add_(sum(parts[1:], parts[0])).mul_(0.3 / (len(axes) + 1)).add_(0.5)
        return self.traced._replace_unchecked(image=self.to_image(unit)), waves

    def marks(self, downscale: float) -> tuple[Sample, float]:
        """Square objects with a bright dot at each keypoint, with a coordinate mask; and the dots' radius."""
        height, width = self.sample.size
        count = 1 if self.sample.keypoints is None else max(1, self.sample.keypoints.shape[1])
        across = math.ceil(math.sqrt(count))
        spacing = max(4, min(round(_MARK_SPACING * max(downscale, 0.7)), min(height, width) // (across + 2)))
        cell = (max(across, 2) + 1) * spacing
        ys, xs = (_grid_positions(side, cell) for side in (height, width))
        centres = torch.cartesian_prod(xs, ys).view(-1, 2).floor() + 0.5
        order = torch.arange(count)
        offsets = (torch.stack([order % across, order // across], dim=1) - (across - 1) / 2) * spacing
        points = centres[:, None] + offsets.round()
        reach = (cell - spacing) // 2 + 0.5
        radius = spacing / 4.5
        image = self.to_image(0.3 + 0.3 * _draw_dots(self.sample.size, points.flatten(0, 1), radius))
        return self._with_objects(self.traced._replace_unchecked(image=image), centres, reach, points), radius

    def discs(self, downscale: float, seed: int) -> tuple[Sample, DiscParams]:
        """Light and dark discs as objects. All keypoints lie at the centres, so their order is free."""
        size, random = self.sample.size, np.random.default_rng(seed % 2**32)
        spacing = max(_DISC_SPACING * downscale, max(size) / _MAX_DISCS_ACROSS)
        cell = max(1, int(min(spacing, min(size) / 3)))
        radius = cell / 6
        corners = torch.cartesian_prod(*(torch.arange(side // cell) * cell for side in size[::-1]))
        offsets = torch.from_numpy(random.uniform(radius, cell - radius, corners.shape)).float()
        centres = (corners + offsets).floor() + 0.5
        pattern = _draw_dots(size, centres[::2], radius) - _draw_dots(size, centres[1::2], radius)
        count = 1 if self.sample.keypoints is None else self.sample.keypoints.shape[1]
        probe = self._with_objects(self.sample, centres, radius, centres[:, None].expand(-1, count, -1))
        first, second = (
            probe._replace_unchecked(image=self.to_image(0.45 + gain * pattern)) for gain in (0.2, -0.2)
        )
        return first, DiscParams(second, radius)

    def with_oriented_objects(self, corners: Tensor) -> Sample:
        """The sample with these (N, 4, 2) oriented boxes as its objects."""
        centres = corners.mean(1)
        count = 1 if self.sample.keypoints is None else self.sample.keypoints.shape[1]
        probe = self._with_objects(self.sample, centres, 1, centres[:, None].expand(-1, count, -1))
        return probe._replace_unchecked(
            oriented_boxes=corners,
            boxes=torch.cat([corners.amin(1), corners.amax(1)], dim=1),
            instances=probe.instances and tuple((box,) for box in corners),
        )

    def _with_objects(self, probe: Sample, centres: Tensor, radius: float, points: Tensor) -> Sample:
        """Adds round objects, labelled by row, with the same fields as the sample's real objects."""
        sample, unflagged = self.sample, torch.zeros(len(centres), dtype=torch.bool)
        boxes = torch.cat([centres - radius, centres + radius], dim=1).clamp(min=0)
        # A box follows its outline, so outlines would hide what happens to an object that has none.
        has_outlines = sample.instances is not None and None not in sample._outlines
        return probe._replace_unchecked(
            boxes=None if sample.boxes is None else boxes.minimum(torch.tensor(sample.size[::-1] * 2)),
            oriented_boxes=None if sample.oriented_boxes is None else boxes[:, _CORNERS].view(-1, 4, 2),
            box_labels=None if sample.boxes is None else torch.arange(len(boxes)),
            keypoints=None if sample.keypoints is None else pad(points, (0, 1), value=1),
            instances=tuple((_circle_outline(centre, radius),) for centre in centres)
            if has_outlines
            else None,
            crowd=None if sample.crowd is None else unflagged,
            difficult=None if sample.difficult is None else unflagged,
        )

    def to_image(self, unit: Tensor) -> Tensor:
        """Maps values from 0 to 1 to a grey image with the sample's shape, dtype and range."""
        low, high = self.stats.limits
        image = self.sample.image
        values = (unit * (high - low)).add_(low)
        values = (values if image.is_floating_point() else values.round_().int()).to(image.dtype)
        grey = torch.empty_like(image)  # keeps the memory layout, which affects a pipeline's speed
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


def with_single_class(samples: Sequence[Sample], class_id: int) -> Iterator[Sample]:
    """The real images with masks of one class, so that any other id in the output is padding."""
    for sample in samples:
        assert sample.mask is not None
        yield sample._replace_unchecked(mask=torch.full_like(sample.mask, class_id))


def mark_as_partner(partner: Sample) -> Sample:
    """Marks a mixing step's other sample, so that its pixels and boxes differ from `Probes.traced`'s."""
    rows = None if partner.boxes is None else torch.full((len(partner.boxes),), -1)
    mask = torch.full(partner.size, PARTNER_ID, dtype=torch.int32)
    return partner._replace_unchecked(mask=mask, planes=None, box_labels=rows)


def _axis_indices(size: tuple[int, ...]) -> list[Tensor]:
    """Each axis's indices, shaped to broadcast."""
    shapes = [(-1, *(1,) * later) for later in reversed(range(len(size)))]
    return [torch.arange(float(side)).view(shape) for side, shape in zip(size, shapes, strict=True)]


def _sawtooth(size: tuple[int, ...], phase: float = 0) -> Tensor:
    """Rises from 0 to 2, again and again."""
    length = min(_RAMP_LENGTH, max(size) // 2 + 1)
    # Unequal slopes give each level its pixels, even on a short ramp.
    distance = sum(slope * axis for slope, axis in zip((0.37, 0.93, 0.61), _axis_indices(size), strict=False))
    return torch.as_tensor(distance).div_(2 * length).add_(phase % 1).frac_().mul_(2)


def _blob_pattern(size: tuple[int, ...], side: int, seed: int) -> Tensor:
    """Blobs about `side` wide that cover half, with edges in every direction and no symmetry."""
    coarse = [math.ceil(length / side) + 1 for length in size]
    noise = torch.from_numpy(np.random.default_rng(seed).standard_normal((1, 1, *coarse), np.float32))
    return interpolate(noise, size, mode="bicubic" if len(size) == 2 else "trilinear")[0, 0] > 0


def _grid_positions(side: int, cell: int) -> Tensor:
    count = max(1, min(side // cell, _MAX_OBJECTS_ACROSS))
    return (torch.arange(count) + 0.5) * side / count


def _draw_dots(size: tuple[int, ...], centres: Tensor, radius: float) -> Tensor:
    reach = math.ceil(radius) + 1
    ys, xs = np.mgrid[-reach : reach + 1, -reach : reach + 1]
    dot: Array = (radius + 0.5 - np.hypot(ys, xs)).clip(0, 1)
    unit = np.zeros(size, np.float32)
    for x, y in centres.floor().long().tolist():
        unit[(ys + y).clip(0, size[0] - 1), (xs + x).clip(0, size[1] - 1)] = dot
    return torch.from_numpy(unit)


def _circle_outline(centre: Tensor, radius: float) -> Tensor:
    angles = torch.arange(48) * math.tau / 48
    return centre + radius * torch.stack([angles.cos(), angles.sin()], dim=1)
