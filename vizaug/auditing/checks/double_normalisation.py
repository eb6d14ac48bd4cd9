"""Finds normalisation that is applied twice.

A wide range alone proves nothing, since sparse data and strong contrast give one too. Not found: two
different sets of statistics, a deviation from 0.67 to 2 (as in Caffe), nearly black or signed data.
"""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from vizaug.auditing.adapters.base import StepRecord
from vizaug.auditing.checks.base import StepScores, WorstCase
from vizaug.auditing.draws import Draw
from vizaug.auditing.sample_stats import SMALL_SUBSAMPLE, Array, subsample
from vizaug.auditing.value_stats import finite_min_max
from vizaug.core.sample import Sample

_WHITE_LEVELS = (1, 255, 65535)
_MEAN, _STD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])  # ImageNet's
IMAGENET_RANGE = (-2.12, 2.64)  # of black and white, after one normalisation
_TOLERANCE = 0.04  # share of each channel's range between black and white
_MIN_RMS = 1.6  # of the output on the data, which is 1 after one normalisation


class _GainOffset(NamedTuple):
    """For each channel, what a step multiplies by and then adds."""

    gains: Array
    offsets: Array

    def repeats(self, first: "_GainOffset") -> bool:
        """Whether both are the same map within 1%, apart from a division by 255 or 65535."""
        if len(self.gains) != len(first.gains) or not np.allclose(self.offsets, first.offsets, rtol=0.01):
            return False
        return any(np.allclose(self.gains, first.gains * white, rtol=0.01, atol=0) for white in _WHITE_LEVELS)


class RepeatedNormalizeDetector:
    """Finds two steps that subtract and divide by the same numbers, whatever those are."""

    def __init__(self) -> None:
        self.runs: Counter[str | None] = Counter()  # the draws in which each step normalised
        self._repeats = StepScores()
        self._draws = 0

    def observe(self, draw: Draw) -> None:
        self._draws += 1
        earlier: list[tuple[StepRecord, _GainOffset]] = []
        for step in draw.steps:
            if (fit := _fit_normalisation(step)) is None:
                continue
            self.runs[step.name] += 1
            for first, first_fit in earlier:
                if fit.repeats(first_fit) and _is_still_normalised(step.before, first.after):
                    self._repeats.add(0, draw, step, first.name)
                    break
            if _is_picture(step.before):
                earlier.append((step, fit))

    def cases(self) -> Iterator[WorstCase]:
        """Each case's `detail` is the name of the first of the two steps."""
        return (case for case, scores in self._repeats if len(scores) >= min(2, self._draws))


def _fit_normalisation(step: StepRecord) -> _GainOffset | None:
    """The step's gain and offset. None unless it only subtracts from each channel and scales it."""
    if step.before.image.shape != step.after.image.shape or not step.after.image.is_floating_point():
        return None
    before = subsample(step.before, SMALL_SUBSAMPLE).astype(np.float64)
    after = subsample(step.after, SMALL_SUBSAMPLE).astype(np.float64)
    centred = before - before.mean(1, keepdims=True)
    gains = (centred * after).mean(1) / centred.var(1)
    offsets = after.mean(1) - gains * before.mean(1)
    errors = (after - gains[:, None] * centred).std(1)
    is_centring = (errors < 0.01 * after.std(1)) & (gains > 0) & (np.abs(gains - 1) > 0.5) & (offsets < -0.1)
    return _GainOffset(gains, offsets) if is_centring.all() else None


def _is_picture(sample: Sample) -> bool:
    """Whether values lie in 0..1 or in integer levels, apart from noise, and so are not yet normalised."""
    low, high = np.quantile(subsample(sample, SMALL_SUBSAMPLE), (0.05, 0.95))
    return bool(low > -0.1 * high and not 1.2 < high < 8)


def _is_still_normalised(current: Sample, normalised: Sample) -> bool:
    """Steps in between may have undone it."""
    low, high = finite_min_max(subsample(current, SMALL_SUBSAMPLE))
    old_low, old_high = finite_min_max(subsample(normalised, SMALL_SUBSAMPLE))
    return (low < -0.1 or high > 1.1) and 0.67 < (high - low) / (old_high - old_low) < 1.5


class DoubleImageNetDetector:
    """Finds ImageNet's statistics applied twice within one step, from where a ramp's black and white end.

    They end at -11.4 and 9.9, or at -2.15 and -1.76 in Albumentations. This needs three channels and both
    ends of the ramp, so a small crop, or noise or contrast after the first normalisation, hides it.
    """

    def __init__(self) -> None:
        self._rms_values: list[float] = []
        self._ramps = 0
        # Albumentations divides by 255 again.
        self._extreme_hits = {white: np.zeros(2, int) for white in (1, 255)}
        self._cases: dict[int, WorstCase] = {}
        self._value_range = (np.inf, -np.inf)

    def observe_data(self, draw: Draw) -> None:
        self._rms_values.append(float(np.sqrt(np.square(subsample(draw.last, SMALL_SUBSAMPLE)).mean())))

    def observe_ramp(self, draw: Draw) -> None:
        if len(draw.last.image) != 3 or not draw.last.image.is_floating_point():
            return
        self._ramps += 1
        limits = np.array(draw.stats.limits)
        limits /= next((white for white in _WHITE_LEVELS if limits[1] <= white), 1)
        extremes = _channel_extremes(draw.last)
        low, high = self._value_range
        self._value_range = min(low, extremes.min()), max(high, extremes.max())
        for white in list(self._extreme_hits):
            full, for_data = _normalise_twice(np.array([0, 1]), white), _normalise_twice(limits, white)
            tolerance = _TOLERANCE * (full[1] - full[0])
            if (extremes[0] < full[0] - tolerance).any() or (extremes[1] > full[1] + tolerance).any():
                del self._extreme_hits[white]  # out of that range, so something else happened
                continue
            is_reached = (np.abs(extremes - np.stack([full, for_data])) < tolerance).all(2).any(0)
            self._extreme_hits[white] += is_reached
            if is_reached.any() and white not in self._cases:
                self._cases[white] = WorstCase.from_draw(0, draw, _last_scaling_step(draw))

    def cases(self) -> Iterator[WorstCase]:
        """Each case's `detail` is the lowest and the highest value of all ramps."""
        for white, counts in self._extreme_hits.items():
            # A change of brightness or contrast beforehand lets only some draws reach either end.
            if counts.min() >= max(1, self._ramps / 5) and np.median(self._rms_values) > _MIN_RMS:
                yield self._cases[white]._replace(detail=self._value_range)


def _channel_extremes(sample: Sample) -> Array:
    """(2, 3): the channels' lowest and highest values. Each row is sorted, since BGR is as common as RGB."""
    return np.sort(np.quantile(subsample(sample, SMALL_SUBSAMPLE), (0.005, 0.995), axis=1))


def _normalise_twice(levels: Array, white: int) -> Array:
    """The `_channel_extremes` of an image that spans `levels`, after normalising it twice."""
    return np.sort(((levels[:, None] - _MEAN) / _STD / white - _MEAN) / _STD)


def _last_scaling_step(draw: Draw) -> StepRecord:
    def width(sample: Sample) -> float:
        return float(np.ptp(subsample(sample, SMALL_SUBSAMPLE), axis=1).max())

    final = width(draw.last)
    step = draw.blame(
        lambda sample: sample.image.is_floating_point() and final / 2 < width(sample) < 2 * final
    )
    return step or draw.steps[-1]
