"""Overflow, seen in the curve from a ramp's levels to the values that they become."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from vizaug.auditing.adapters.base import Adapter, Step
from vizaug.auditing.checks.base import Check, Tally, of_draws
from vizaug.auditing.draws import Draw, Kind, same
from vizaug.auditing.facts import Array, glance
from vizaug.auditing.findings import Finding
from vizaug.core.sample import Sample

_BINS = 128
_BLURS = (1, 3, 8)  # bins over which resampling may have smeared a jump
_RUN = 14  # bins on each side in which the slope is taken


class Wrap(NamedTuple):
    level: float  # in the source
    result: float
    neighbour: float  # what a slightly smaller level becomes


class Wraparound(Check):
    name = "wraparound"
    watches = (Kind.RAMP,)

    def __init__(self, adapter: Adapter) -> None:
        super().__init__(adapter)
        self.why_not = "The output's pixels cannot be matched with those of a ramp."
        self._jumps = Tally()
        self._speckles = Tally()
        self._draws = 0

    def see(self, draw: Draw) -> None:
        if (result := _pairs(draw, draw.last)) is None or draw.trace.failure:
            return
        self.has_measured = True
        self._draws += 1
        if _jump(*result) is not None or (draw.trace.ran is None and _first_jump(draw)):
            found = _first_jump(draw)
            if found is not None and not _is_signed(draw, found[1]):
                self._jumps.add(-abs(found[1].level - np.mean(draw.facts.limits)), draw, *found)
        elif _speckles(*result):
            step = draw.culprit(lambda sample: (pairs := _pairs(draw, sample)) and _speckles(*pairs) > 0)
            if step is not None:
                self._speckles.add(_speckles(*result), draw, step)

    def findings(self) -> Iterator[Finding]:
        for case, sizes in self._jumps:
            level, result, neighbour = case.detail
            message = (
                f"Values overflow {of_draws(len(sizes), self._draws)} of a ramp: the level {level:.5g} "
                "becomes "
                f"{result:.5g}, where a slightly smaller one becomes {neighbour:.5g}."
            )
            yield self.finding("error", case, message, case.pictures(masks=False))
        for case, sizes in self._speckles:
            if len(sizes) >= 2 and case.step.name not in self._jumps:
                message = (
                    f"Noise overflows {of_draws(len(sizes), self._draws)} of a ramp: up to "
                    f"{case.size:.0%} of the "
                    "brightest pixels turn dark, and the darkest turn bright."
                )
                yield self.finding("error", case, message, case.pictures(masks=False))


def signed_wrap(draw: Draw) -> tuple[Step, tuple[float, float]] | None:
    """The step that reads unsigned values as signed, with one value and what it becomes."""
    if draw.source.image.dtype.is_signed or draw.trace.failure:
        return None
    pairs = _pairs(draw, draw.last)
    found = pairs and _jump(*pairs) and _first_jump(draw)
    return (found[0], found[1][:2]) if found and _is_signed(draw, found[1]) else None


def _is_signed(draw: Draw, wrap: Wrap) -> bool:
    dtype = draw.source.image.dtype
    half = 2 ** (8 * dtype.itemsize - 1)
    return not dtype.is_signed and abs(wrap.level - half) < 0.08 * half and wrap.result < 0 < wrap.neighbour


def _first_jump(draw: Draw) -> tuple[Step, Wrap] | None:
    for step in draw.steps:
        if (pairs := _pairs(draw, step.after)) and (wrap := _jump(*pairs)):
            return step, wrap
    return None


def _pairs(draw: Draw, sample: Sample) -> tuple[Array, Array] | None:
    """The ramp's level at some pixels, and their values now, in one channel."""
    origins = draw.located if sample is draw.last else draw.origins(sample)
    if origins is not None and not same(sample.mask, draw.source.mask):
        flat, values = origins.pairs(sample)
        levels = draw.source.image[0].flatten().numpy()[flat].astype(np.float32)
    elif sample.size == draw.source.size:
        levels, values = glance(draw.source)[0], glance(sample)
    else:
        return None
    known = np.isfinite(values[0])
    return (levels[known], values[0, known]) if known.sum() >= 200 and np.ptp(levels[known]) else None


def _jump(levels: Array, values: Array) -> Wrap | None:
    """A fall through most of the range, after which the curve rises on. Solarising turns it round instead."""
    bins = ((levels - levels.min()) * ((_BINS - 1) / np.ptp(levels))).astype(int)
    order = np.lexsort((values, bins))
    counts = np.bincount(bins)
    starts, counts = (counts.cumsum() - counts)[counts >= 3], counts[counts >= 3]
    low, curve, high = (values[order[starts + counts * quarter // 4]] for quarter in (1, 2, 3))
    if len(curve) < 12 or not (span := np.ptp(curve)) or np.median(high - low) > 0.15 * span:
        return None
    for blur in _BLURS:
        falls = curve[blur:] - curve[:-blur]
        for at in np.flatnonzero(np.abs(falls) > 0.7 * span):
            left, right = curve[max(0, at - _RUN) : at + 1], curve[at + blur : at + blur + _RUN]
            if _runs_against(left, falls[at]) and _runs_against(right, falls[at]):
                level = levels[order[starts[at + blur] + counts[at + blur] // 2]]
                return Wrap(float(level), float(right[0]), float(left[-1]))
    return None


def _runs_against(curve: Array, fall: float) -> bool:
    """Whether the curve moves the other way, steadily and by small steps."""
    moves = np.diff(curve) / -fall
    if len(moves) < 2 or np.abs(moves).max() > 0.2:
        return False
    return bool(moves.sum() > 0.6 * np.abs(moves).sum() and np.mean(moves > 0) > 0.6)


def _speckles(levels: Array, values: Array) -> float:
    """The share of the brightest pixels that turn dark, if the darkest turn bright too, and no grey does."""
    if not np.ptp(values):
        return 0.0
    level, value = ((each - each.min()) / np.ptp(each) for each in (levels, values))
    dark, grey, bright = value[level < 0.04], value[np.abs(level - 0.5) < 0.1], value[level > 0.96]
    if min(len(dark), len(grey), len(bright)) < 30 or np.mean(np.abs(grey - 0.5) > 0.4) > 0.02:
        return 0.0
    for end, flipped in ((dark, dark > 0.7), (bright, bright < 0.3)):
        if not 0.05 < flipped.mean() < 0.6 or len(np.unique(end[flipped])) < 3:
            return 0.0
        if np.mean(np.abs(end - 0.5) < 0.15) > 0.3 * flipped.mean():  # random erasing gives all values
            return 0.0
    return float(np.mean(bright < 0.3))
