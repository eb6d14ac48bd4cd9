"""Normalising twice. Wide values alone prove nothing, since sparse data and strong contrast give them too."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from vizaug.auditing.adapters.base import StepRecord
from vizaug.auditing.checks.base import StepScores, WorstCase, finite_min_max
from vizaug.auditing.draws import Draw
from vizaug.auditing.sample_stats import SMALL_SUBSAMPLE, Array, subsample
from vizaug.core.sample import Sample

_WHITES = (1, 255, 65535)
_MEAN, _STD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])  # ImageNet's
_SLACK = 0.04  # of the range between black and white
_UNLIKE_STANDARD = 1.6  # a root mean square, which is 1 if the statistics are the data's own


class _GainOffset(NamedTuple):
    """For each channel, what a step multiplies by and then adds."""

    gains: Array
    offsets: Array

    def repeats(self, first: "_GainOffset") -> bool:
        """Whether it is the same map, but for the white that either divides by."""
        if len(self.gains) != len(first.gains) or not np.allclose(self.offsets, first.offsets, rtol=0.01):
            return False
        return any(np.allclose(self.gains, first.gains * white, rtol=0.01, atol=0) for white in _WHITES)


class RepeatedNormalizeDetector:
    """Two steps that subtract and divide alike, whatever their statistics."""

    def __init__(self) -> None:
        self.runs: Counter[str | None] = Counter()  # the draws in which each step normalised
        self._repeats = StepScores()
        self._draws = 0

    def observe(self, draw: Draw) -> None:
        self._draws += 1
        earlier: list[tuple[StepRecord, _GainOffset]] = []
        for step in draw.steps:
            if (line := _centring(step)) is None:
                continue
            self.runs[step.name] += 1
            for first, its_line in earlier:
                if line.repeats(its_line) and _is_still_normalised(step.before, first.after):
                    self._repeats.add(0, draw, step, first.name)
                    break
            if _is_picture(step.before):
                earlier.append((step, line))

    def cases(self) -> Iterator[WorstCase]:
        """The detail of each is the first step's name."""
        return (case for case, sizes in self._repeats if len(sizes) >= min(2, self._draws))


def _centring(step: StepRecord) -> _GainOffset | None:
    """None unless it subtracts something from each channel, scales it, and does nothing else."""
    if step.before.image.shape != step.after.image.shape or not step.after.image.is_floating_point():
        return None
    before, after = (
        subsample(each, SMALL_SUBSAMPLE).astype(np.float64) for each in (step.before, step.after)
    )
    centred = before - before.mean(1, keepdims=True)
    gains = (centred * after).mean(1) / centred.var(1)
    offsets = after.mean(1) - gains * before.mean(1)
    errors = (after - gains[:, None] * centred).std(1)
    is_centring = (errors < 0.01 * after.std(1)) & (gains > 0) & (np.abs(gains - 1) > 0.5) & (offsets < -0.1)
    return _GainOffset(gains, offsets) if is_centring.all() else None


def _is_picture(sample: Sample) -> bool:
    """Whether it lies in 0..1 or counts levels, but for some noise. Else it may be normalised already."""
    low, high = np.quantile(subsample(sample, SMALL_SUBSAMPLE), (0.05, 0.95))
    return bool(low > -0.1 * high and not 1.2 < high < 8)


def _is_still_normalised(now: Sample, then: Sample) -> bool:
    """Steps in between may have undone it."""
    (low, high), (old_low, old_high) = (
        finite_min_max(subsample(each, SMALL_SUBSAMPLE)) for each in (now, then)
    )
    return (low < -0.1 or high > 1.1) and 0.67 < (high - low) / (old_high - old_low) < 1.5


class DoubleImageNetDetector:
    """Within one step or a function, where only the result shows: black and white end at telltale values."""

    def __init__(self) -> None:
        self._sizes: list[float] = []
        self._ramps = 0
        # Albumentations divides by 255 again.
        self._ends = {white: np.zeros(2, int) for white in (1, 255)}
        self._cases: dict[int, WorstCase] = {}
        self._reach = (np.inf, -np.inf)

    def observe_data(self, draw: Draw) -> None:
        self._sizes.append(float(np.sqrt(np.square(subsample(draw.last, SMALL_SUBSAMPLE)).mean())))

    def observe_ramp(self, draw: Draw) -> None:
        if len(draw.last.image) != 3 or not draw.last.image.is_floating_point():
            return
        self._ramps += 1
        limits = np.array(draw.stats.limits)
        limits /= next((white for white in _WHITES if limits[1] <= white), 1)
        found = _ends(draw.last)
        self._reach = min(self._reach[0], found.min()), max(self._reach[1], found.max())
        for white in list(self._ends):
            full, own = _twice(np.array([0, 1]), white), _twice(limits, white)
            slack = _SLACK * (full[1] - full[0])
            if (found[0] < full[0] - slack).any() or (found[1] > full[1] + slack).any():
                del self._ends[white]  # nothing is blacker than black: this is some random change
                continue
            is_reached = (np.abs(found - full) < slack).all(1) | (np.abs(found - own) < slack).all(1)
            self._ends[white] += is_reached
            if is_reached.any() and white not in self._cases:
                self._cases[white] = WorstCase.from_draw(0, draw, _last_scaling(draw))

    def cases(self) -> Iterator[WorstCase]:
        """The detail of each is the lowest and the highest value of all ramps."""
        for white, counts in self._ends.items():
            # A change of brightness or contrast beforehand lets only some draws reach either end.
            if counts.min() >= max(1, self._ramps / 5) and np.median(self._sizes) > _UNLIKE_STANDARD:
                yield self._cases[white]._replace(detail=self._reach)


def _ends(sample: Sample) -> Array:
    """(2, 3): the channels' lowest and highest values. Each row is sorted, since BGR is as common as RGB."""
    return np.sort(np.quantile(subsample(sample, SMALL_SUBSAMPLE), (0.005, 0.995), axis=1))


def _twice(levels: Array, white: int) -> Array:
    """`_ends` of a picture that spans these levels."""
    return np.sort(((levels[:, None] - _MEAN) / _STD / white - _MEAN) / _STD)


def _last_scaling(draw: Draw) -> StepRecord:
    def width(sample: Sample) -> float:
        return float(np.ptp(subsample(sample, SMALL_SUBSAMPLE), axis=1).max())

    final = width(draw.last)
    step = draw.blame(lambda each: each.image.is_floating_point() and final / 2 < width(each) < 2 * final)
    return step or draw.steps[-1]
