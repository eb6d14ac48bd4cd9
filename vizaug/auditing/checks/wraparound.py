"""Overflow, seen in the curve from a ramp's levels to the values that they become."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, TypeVar

import numpy as np

from vizaug.auditing.adapters.base import Adapter, StepRecord
from vizaug.auditing.checks.base import PROBE_FAILED, Check, StepScores, describe_frequency, finite_min_max
from vizaug.auditing.draws import Draw, InputKind, tensors_equal
from vizaug.auditing.findings import Finding
from vizaug.auditing.probes import HUES, SATURATIONS
from vizaug.auditing.sample_stats import Array, as_array, subsample, subsample_slices
from vizaug.core.sample import Sample

T = TypeVar("T")

_BINS = 128
_BLURS = (1, 3, 8)  # bins over which resampling may have smeared a jump
_RUN = 14  # bins on each side in which the slope is taken
_HUE_JUMP = 135  # degrees; from 256 levels to OpenCV's 180 it is 152
_MOST_NAMED = 4
_MOST_SPREAD = 0.15  # of a curve's range, between the quartiles of one level's results
_BANDS = 10  # of a ramp's levels, each of which must reach the output
_UNMATCHED = "The output cannot be matched with a ramp, as after strong noise or a move without the mask."


class OverflowJump(NamedTuple):
    level: float  # in the source
    result: float
    neighbour: float  # what a slightly smaller level becomes
    where: str = ""  # the channels, in words


class WraparoundCheck(Check):
    name = "wraparound"
    input_kinds = (InputKind.RAMP, InputKind.COLOURS)

    def __init__(self, adapter: Adapter) -> None:
        super().__init__(adapter)
        self._jumps = StepScores()
        self._speckles = StepScores()
        self._saturations, self._hues = StepScores(), StepScores()
        self._bands = np.zeros(_BANDS, bool)
        self._draws = self._colour_draws = 0

    def observe(self, draw: Draw) -> None:
        result = None if draw.trace.failure else _pairs(draw, draw.last)
        if draw.kind is InputKind.COLOURS:
            if result is not None:
                self._colour_draws += 1
                self._see_colours(draw)
            return
        if result is None:
            self.mark_unmeasured(draw, PROBE_FAILED if draw.trace.failure else _UNMATCHED)
            return
        self._draws += 1
        if _is_curve(*result):
            self.mark_measured(draw)
            if draw.probe_params:  # the ramp spans the whole range
                self._bands |= np.histogram(result[0], _BANDS, finite_min_max(subsample(draw.source)))[0] > 0
        else:
            self.mark_unmeasured(draw, _UNMATCHED)
        if (found := _first(draw, _jump)) is not None:
            if not _is_signed(draw, found[1]):
                self._jumps.add(-abs(found[1].level - np.mean(draw.stats.limits)), draw, *found)
        elif _speckled(*result):
            step = draw.blame(lambda sample: (pairs := _pairs(draw, sample)) and bool(_speckled(*pairs)))
            if step is not None and (pairs := _pairs(draw, step.after)):
                shares = _speckled(*pairs)
                self._speckles.add(max(shares.values()), draw, step, _where(list(shares), len(pairs[1])))

    def _see_colours(self, draw: Draw) -> None:
        match _first(draw, lambda *pairs: _saturation_jump(*pairs) or _hue_jump(*pairs)):
            case [step, OverflowJump() as wrap]:
                self._saturations.add(0, draw, step, wrap)
            case [step, float(degrees)]:
                self._hues.add(degrees, draw, step)

    def suspect_steps(self) -> Iterable[str | None]:
        return *self._speckles.steps, *self._saturations.steps, *self._hues.steps

    def not_checked_reason(self) -> str | None:
        if self.measured_draws and not self._bands.all():
            return "The output shows only part of a ramp, so some levels were never tried."
        return super().not_checked_reason()

    def findings(self) -> Iterator[Finding]:
        for case, sizes in self._jumps:
            level, result, neighbour, where = case.detail
            message = (
                f"Values overflow{where} {describe_frequency(len(sizes), self._draws)} of a ramp: the level "
                f"{level:.5g} becomes {result:.5g}, where a slightly smaller one becomes {neighbour:.5g}."
            )
            yield self.finding("error", case, message, case.before_after(masks=False))
        for case, sizes in self._speckles:
            if len(sizes) >= 2 and case.step.name not in self._jumps:
                message = (
                    f"Noise overflows{case.detail} {describe_frequency(len(sizes), self._draws)} of a ramp: up to "
                    f"{case.size:.0%} of the brightest pixels turn dark, and the darkest turn bright."
                )
                yield self.finding("error", case, message, case.before_after(masks=False))
        if any(self._jumps):  # what overflows in grey does so in colours too
            return
        fewest = min(2, self._draws)  # one draw alone could be a freak of solarising and equalising
        for case, sizes in self._saturations:
            if len(sizes) < fewest:
                continue
            often = describe_frequency(len(sizes), self._colour_draws)
            message = (
                f"Values overflow {often} of a probe's colours, though not in "
                f"grey: at a saturation of {case.detail.level / SATURATIONS[-1]:.0%}, the result jumps from "
                f"{case.detail.neighbour:.5g} to {case.detail.result:.5g}{case.detail.where}."
            )
            yield self.finding("error", case, message, case.before_after(masks=False))
        for case, sizes in self._hues:
            if len(sizes) < fewest:
                continue
            often = describe_frequency(len(sizes), self._colour_draws)
            message = (
                f"The hue overflows {often} of a probe's colours: neighbouring "
                f"hues end {case.size:.0f}° apart at worst."
            )
            yield self.finding("error", case, message, case.before_after(masks=False), "hue")


def find_signed_cast(draw: Draw) -> tuple[StepRecord, tuple[float, float]] | None:
    """The step that reads unsigned values as signed, with one value and what it becomes."""
    if draw.source.image.dtype.is_signed or draw.trace.failure:
        return None
    pairs = _pairs(draw, draw.last)
    found = pairs and _jump(*pairs) and _first(draw, _jump)
    return (found[0], found[1][:2]) if found and _is_signed(draw, found[1]) else None


def _is_signed(draw: Draw, wrap: OverflowJump) -> bool:
    dtype = draw.source.image.dtype
    half = 2 ** (8 * dtype.itemsize - 1)
    return not dtype.is_signed and abs(wrap.level - half) < 0.08 * half and wrap.result < 0 < wrap.neighbour


def _first(draw: Draw, mark_measured: Callable[[Array, Array], T | None]) -> tuple[StepRecord, T] | None:
    """The first step in whose result `mark_measured` finds something, and what."""

    def measured(sample: Sample) -> T | None:
        pairs = _pairs(draw, sample)
        return None if pairs is None else mark_measured(*pairs)

    if draw.trace.ran is not None and measured(draw.last) is None:  # these steps would cost a run
        return None
    for step in draw.steps:
        if (found := measured(step.after)) is not None:
            return None if step.mixes else (step, found)  # a blend of two curves may have any shape
    return None


def _pairs(draw: Draw, sample: Sample) -> tuple[Array, Array] | None:
    """The probe's level at some pixels, and their (C, N) values now."""
    # A ramp is grey, so any of its channels holds the levels.
    plane = draw.probe_params if draw.kind is InputKind.COLOURS else as_array(draw.source.image[0])
    source_map = draw.output_map if sample is draw.last else draw.source_map(sample)
    if source_map is not None and not tensors_equal(sample.mask, draw.source.mask):
        flat, values = source_map.pairs(sample)
        levels = plane[np.unravel_index(flat, plane.shape)]
    elif sample.size == draw.source.size:
        levels, values = plane[subsample_slices(sample.size)].ravel(), subsample(sample)
    else:
        return None
    levels, known = levels.astype(np.float32), np.isfinite(values)
    if not known.all():
        # A channel that is mostly NaN must not hide the others.
        usable = known.mean(1, keepdims=True) >= min(0.5, known.mean(1).max())
        pixels = (known | ~usable).all(0)
        levels, values = levels[pixels], np.where(usable, values, 0)[:, pixels]
    return (levels, values) if len(levels) >= 200 and np.ptp(levels) else None


def _where(channels: list[int], count: int) -> str:
    """Nothing if it is all of them."""
    if len(channels) == count:
        return ""
    *others, last = map(str, channels[:_MOST_NAMED])
    if len(channels) > _MOST_NAMED:
        others, last = [*others, last], f"{len(channels) - _MOST_NAMED} more"
    return f" in channels {', '.join(others)} and {last}" if others else f" in channel {last}"


def _curves(levels: Array, values: Array) -> tuple[Array, Array]:
    """Over the bins that have pixels: a level of each, and the (3, C, bins) quartiles of their values."""
    bins = ((levels - levels.min()) * ((_BINS - 1) / (np.ptp(levels) or 1))).astype(np.uint8)
    order, counts = bins.argsort(kind="stable"), np.bincount(bins)
    starts, counts = (counts.cumsum() - counts)[counts >= 3], counts[counts >= 3]
    grouped = values.take(order, axis=1)
    for start, end in zip(starts.tolist(), (starts + counts).tolist(), strict=True):
        grouped[:, start:end].sort()
    quartiles = np.stack([grouped[:, starts + counts * quarter // 4] for quarter in (1, 2, 3)])
    return levels[order[starts + counts // 2]], quartiles


def _is_curve(levels: Array, values: Array) -> bool:
    """Whether a pixel's level decides its result. If not, as after strong noise, a jump would not show."""
    _, (low, curve, high) = _curves(levels, values)
    if curve.shape[1] < 12:
        return False
    return bool((np.median(high - low, axis=1) <= _MOST_SPREAD * np.ptp(curve, axis=1)).any())


def _jump(levels: Array, values: Array) -> OverflowJump | None:
    middles, quartiles = _curves(levels, values)
    wraps = [_fall(middles, *each) for each in quartiles.swapaxes(0, 1)]
    if not all(wraps):
        # Strong colour changes bend each channel in its own way, and one of many may fall like that by luck.
        wraps = [
            wrap if wrap and _goes_one_way(curve, wrap) else None
            for wrap, curve in zip(wraps, quartiles[1], strict=True)
        ]
    channels = [channel for channel, wrap in enumerate(wraps) if wrap is not None]
    first = next(filter(None, wraps), None)
    return first and first._replace(where=_where(channels, len(values)))


def _fall(levels: Array, low: Array, curve: Array, high: Array) -> OverflowJump | None:
    """A fall through most of the range, after which the curve rises on. Solarising turns it round instead."""
    if len(curve) < 12 or not (span := np.ptp(curve)):
        return None
    for blur in _BLURS:
        falls = curve[blur:] - curve[:-blur]
        for at in np.flatnonzero(np.abs(falls) > 0.7 * span):
            left, right = curve[max(0, at - _RUN) : at + 1], curve[at + blur : at + blur + _RUN]
            if _runs_against(left, falls[at]) and _runs_against(right, falls[at]):
                wrap = OverflowJump(float(levels[at + blur]), float(right[0]), float(left[-1]))
                # If the image moved without its mask, a level may show two, whose median leaps between them.
                spreads = high - low
                near = spreads[max(0, at - _RUN) : at + blur + _RUN]
                return None if max(np.median(spreads), np.median(near)) > _MOST_SPREAD * span else wrap
    return None


def _goes_one_way(curve: Array, wrap: OverflowJump) -> bool:
    """Whether the whole curve runs against the fall, and by about as much."""
    fall = wrap.result - wrap.neighbour
    moves = (curve[3:] - curve[:-3]) / -fall
    return bool(np.mean(moves < -0.005) < 0.2 and moves[moves > 0].sum() / 3 > 0.7)


def _saturation_jump(places: Array, values: Array) -> OverflowJump | None:
    part = places <= SATURATIONS[-1]
    return _jump(places[part], values.compress(part, axis=1)) if part.sum() >= 200 else None


def _hue_jump(places: Array, values: Array) -> float | None:
    """The degrees by which an evenly turning hue leaps, between colours that are otherwise alike."""
    part = (places >= HUES[0]) & (places <= HUES[-1])
    if len(values) != 3 or part.sum() < 200:
        return None
    middles, (low, colours, high) = _curves(places[part], values.compress(part, axis=1))
    chroma = np.ptp(colours, axis=0)
    if len(middles) < 24 or not np.median(high - low) < 0.25 * (usual := np.median(chroma)):
        return None
    hues = np.exp(2j * np.pi * np.arange(3) / 3) @ colours
    # A hue's shift keeps the highest and the lowest channel, where solarising changes one of them.
    is_alike = np.logical_and.reduce(
        [np.abs(end - np.median(end)) < 0.2 * usual for end in (colours.max(0), colours.min(0))]
    )
    if is_alike.mean() < 0.7:
        return None
    gaps = np.diff(middles[is_alike]) * 360 / len(HUES)
    turns = np.angle(hues[is_alike][1:] * hues[is_alike][:-1].conj(), deg=True)
    is_leap = (np.abs(turns) > _HUE_JUMP) & (gaps < 40)
    if not 1 <= is_leap.sum() <= 2:
        return None
    is_even = 0.7 < abs(turns[~is_leap].sum()) / gaps[~is_leap].sum() < 1.3
    return float(np.abs(turns[is_leap]).max()) if is_even else None


def _runs_against(curve: Array, fall: float) -> bool:
    """Whether the curve moves the other way, steadily and by small steps."""
    moves = np.diff(curve) / -fall
    if len(moves) < 2 or np.abs(moves).max() > 0.2:
        return False
    return bool(moves.sum() > 0.6 * np.abs(moves).sum() and np.mean(moves > 0) > 0.6)


def _speckled(levels: Array, values: Array) -> dict[int, float]:
    return {channel: share for channel, each in enumerate(values) if (share := _speckles(levels, each))}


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
