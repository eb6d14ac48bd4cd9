"""Probes for extras and oriented boxes. Each is run twice, the second time with light and dark swapped."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from vizaug.auditing.probes import Probes
from vizaug.auditing.sample_stats import Array, as_array, without_alpha
from vizaug.core.extra import Extra
from vizaug.core.sample import Sample
from vizaug.labels.rasterise import paint

PROBE_IDS = (20, 120)  # every integer dtype holds them, and padding seldom lies between them
MISALIGNED_BELOW, ALIGNED_ABOVE = 0.6, 0.85  # limits on the agreement; in between, it is unclear
_FLOAT_LEVELS = (0.3, 0.6)
_FLOW_LENGTHS = (1.0, 2.0)
_FLOW_DIRECTION = (2.0, 1.0, -1.5)  # every flip and every swap of axes changes it
_BAR_SPACING = 56  # px in the pipeline's output
_MAX_BARS_ACROSS = 8
_MIN_CLEAR_PIXELS = 100


class SwappedProbe(NamedTuple):
    inverted: Sample  # the same probe with light and dark swapped
    bright: Tensor  # bool: where the first of the two is light


class ProbePattern(NamedTuple):
    """What is left of a probe's pattern in a pipeline's result."""

    bright: Array
    clear: Array  # False in padding, in erased parts, and on blurred edges
    is_sharp: bool = True  # blur swallows small shapes, so only a sharp pattern can prove a fault

    @classmethod
    def between(cls, first: Array, second: Array) -> "ProbePattern | None":
        """Noise, erasing and padding are alike in both runs, so their difference shows the pattern alone."""
        if first.shape != second.shape:
            return None
        difference = np.nan_to_num(first - second, False, 0, 0, 0)
        bright, strength = difference > 0, np.abs(difference)
        for side in (bright, difference < 0):  # normalising can make one side the stronger
            if side.any():
                strength[side] /= np.quantile(strength[side], 0.9)
        clear = strength > 0.5
        # Unseeded noise differs between the runs too, but not in solid patches.
        is_solid = np.mean((bright[..., 1:] != bright[..., :-1]) & clear[..., 1:]) < 0.3 * clear.mean()
        is_sharp = bool(np.sum(strength > 0.8) >= 0.5 * np.sum(strength > 0.1))
        return cls(bright, clear, is_sharp) if is_solid and clear.sum() >= _MIN_CLEAR_PIXELS else None

    @classmethod
    def in_image(cls, first: Sample, second: Sample) -> "ProbePattern | None":
        return cls.between(
            *(as_array(without_alpha(run)).mean(0, dtype=np.float32) for run in (first, second))
        )

    def agreement(self, other: "ProbePattern") -> float | None:
        """1 if both have the same shapes, even with inverted tones, and about 0 by chance."""
        clear = self.clear & other.clear
        first, second = self.bright[clear], other.bright[clear]
        if len(first) < _MIN_CLEAR_PIXELS or not all(0.1 < side.mean() < 0.9 for side in (first, second)):
            return None
        agreement = abs(float(np.corrcoef(first, second)[0, 1]))
        return agreement if agreement > ALIGNED_ABOVE or (self.is_sharp and other.is_sharp) else None


def extra_levels(extra: Extra, size: tuple[int, ...]) -> Array:
    """One float for each pixel: the length of a flow's vectors, or else the mean of the channels."""
    planes = as_array(extra.data).astype(np.float32).reshape(-1, *size)
    return np.asarray(np.linalg.norm(planes, axis=0) if extra.kind == "flow" else planes.mean(0))


def flow_vectors(bright: Array, rank: int) -> Array:
    """(rank, *bright.shape): the probe's flow where its pattern is as given."""
    return np.multiply.outer(_FLOW_DIRECTION[:rank], np.where(bright, _FLOW_LENGTHS[1], _FLOW_LENGTHS[0]))


def extras_probe(probes: Probes, downscale: float, seed: int, traced: bool) -> tuple[Sample, SwappedProbe]:
    """The same blobs in the image and in every extra. `traced` adds a coordinate mask."""
    base, (_, inside) = probes.traced if traced else probes.sample, probes.blobs(downscale, seed)
    first, second = (
        base._replace_unchecked(
            image=probes.to_image(0.3 + 0.3 * bright),
            extras={name: _with_pattern(extra, bright) for name, extra in base.extras.items()},
        )
        for bright in (inside, ~inside)
    )
    return first, SwappedProbe(second, inside)


def bars_probe(probes: Probes, downscale: float, seed: int) -> tuple[Sample, SwappedProbe]:
    """Slanted bars, each with its oriented box."""
    size, random = probes.sample.size, np.random.default_rng(seed % 2**32)
    cell = max(1, int(min(max(_BAR_SPACING * downscale, max(size) / _MAX_BARS_ACROSS), min(size) / 2)))
    cells = torch.cartesian_prod(*(torch.arange(side // cell) for side in size[::-1])).numpy()
    centres = (cells + 0.5 + random.uniform(-0.08, 0.08, cells.shape)) * cell
    angle = math.radians(random.uniform(25, 35))
    axes = np.array([[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]])
    offsets = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * (0.38 * cell, 0.12 * cell) @ axes
    corners = centres[:, None] + offsets
    inside = torch.from_numpy(fill_corners(corners, size))
    probe = probes.with_oriented_objects(torch.from_numpy(corners).float())
    first, second = (
        probe._replace_unchecked(image=probes.to_image(0.3 + 0.3 * bright)) for bright in (inside, ~inside)
    )
    return first, SwappedProbe(second, inside)


def fill_corners(corners: Array, size: tuple[int, ...]) -> Array:
    """Which pixels lie in any of the (N, 4, 2) oriented boxes."""
    mask = np.zeros((size[0], size[1]), np.uint8)
    for box in corners[np.isfinite(corners).all((1, 2))]:
        paint(mask, [box.astype(np.float64)], 1)
    return mask > 0


def _with_pattern(extra: Extra, bright: Tensor) -> Extra:
    data = extra.data
    if extra.kind == "flow":
        values = torch.from_numpy(flow_vectors(bright.numpy(), len(data)))
    elif data.dtype == torch.bool:
        values = bright
    else:
        levels = _FLOAT_LEVELS if data.is_floating_point() and extra.kind != "ids" else PROBE_IDS
        if extra.value_range is not None:
            black, white = (float(torch.as_tensor(end).float().mean()) for end in extra.value_range)
            levels = black + 0.3 * (white - black), black + 0.6 * (white - black)
        values = torch.where(bright, float(levels[1]), float(levels[0]))
    values = values if data.is_floating_point() else values.int()
    return extra._replace_unchecked(data=values.to(data.dtype).expand(data.shape).clone())
