"""Finds integer overflow, as a jump in the curve from a probe's input levels to its output values.

Not found: overflow in the last few levels, in a filter's overshoot, in HLS saturation or in a difference of
channels. A jump that is meant, as in a channel of angles, is reported all the same.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, TypeVar

import numpy as np

from vizaug.auditing.adapters.base import Adapter, StepRecord
from vizaug.auditing.checks.base import PROBE_FAILED, Check, StepScores, describe_frequency
from vizaug.auditing.draws import Draw, InputKind
from vizaug.auditing.findings import Finding
from vizaug.auditing.probes import HUES, SATURATIONS
from vizaug.auditing.sample_stats import Array, as_array, subsample, subsample_slices, tensors_equal
from vizaug.auditing.value_stats import finite_min_max
from vizaug.core.sample import Sample

T = TypeVar("T")

_BINS = 128
_JUMP_WIDTHS = (1, 3, 8)  # bins over which resampling may have spread a jump
_SLOPE_BINS = 14  # on each side of a jump, over which the curve's slope is taken
_MIN_HUE_JUMP = 135  # degrees; wrapping at 256 in place of OpenCV's 180 gives 152
_MAX_NAMED_CHANNELS = 4
_MAX_SPREAD = 0.15  # the interquartile range of one level's outputs, as a share of the curve's range
_BANDS = 10  # equal parts of the ramp's range, which must all reach the output for a pass
_MIN_JUMP = 0.7  # share of the curve's range
_UNMATCHED = "The output cannot be matched with a ramp, as after strong noise or a move without the mask."


class OverflowJump(NamedTuple):
    level: float  # in the source
    result: float
    neighbour: float  # what a slightly smaller level becomes
    where: str = ""  # the channels, in words


class WraparoundCheck(Check):
    name = "wraparound"
    input_kinds = (InputKind.RAMP, InputKind.COLOURS)
    shows_masks = False

    def __init__(self, adapter: Adapter) -> None:
        super().__init__(adapter)
        self._jumps = StepScores()
        self._noise_overflows = StepScores()
        self._saturations, self._hues = StepScores(), StepScores()
        self._bands = np.zeros(_BANDS, bool)
        self._draws = self._colour_draws = 0

    def observe(self, draw: Draw) -> None:
        result = None if draw.trace.failure else _levels_and_values(draw, draw.last)
        if draw.kind is InputKind.COLOURS:
            if result is not None:
                self._colour_draws += 1
                self._observe_colours(draw)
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
        if (detected := _first_detection(draw, _find_jump)) is not None:
            if not _is_signed(draw, detected[1]):
                self._jumps.add(-abs(detected[1].level - np.mean(draw.stats.limits)), draw, *detected)
        elif _flipped_shares(*result):
            step = draw.blame(
                lambda sample: (pairs := _levels_and_values(draw, sample)) and bool(_flipped_shares(*pairs))
            )
            if step is not None and (pairs := _levels_and_values(draw, step.after)):
                shares = _flipped_shares(*pairs)
                where = _describe_channels(list(shares), len(pairs[1]))
                self._noise_overflows.add(max(shares.values()), draw, step, where)

    def _observe_colours(self, draw: Draw) -> None:
        match _first_detection(draw, lambda *pairs: _find_saturation_jump(*pairs) or _find_hue_jump(*pairs)):
            case [step, OverflowJump() as jump]:
                self._saturations.add(0, draw, step, jump)
            case [step, float(degrees)]:
                self._hues.add(degrees, draw, step)

    def suspect_steps(self) -> Iterable[str | None]:
        return *self._noise_overflows.steps, *self._saturations.steps, *self._hues.steps

    def not_checked_reason(self) -> str | None:
        if self.measured_draws and not self._bands.all():
            return "The output shows only part of a ramp, so some levels were never tried."
        return super().not_checked_reason()

    def findings(self) -> Iterator[Finding]:
        for case, scores in self._jumps:
            level, result, neighbour, where = case.detail
            message = (
                f"Values overflow{where} {describe_frequency(len(scores), self._draws)} of a ramp: the level "
                f"{level:.5g} becomes {result:.5g}, where a slightly smaller one becomes {neighbour:.5g}."
            )
            yield self.make_finding("error", case, message)
        for case, scores in self._noise_overflows:
            if len(scores) >= 2 and case.step.name not in self._jumps:
                often = describe_frequency(len(scores), self._draws)
                message = (
                    f"Noise overflows{case.detail} {often} of a ramp: up to "
                    f"{case.score:.0%} of the brightest pixels turn dark, and the darkest turn bright."
                )
                yield self.make_finding("error", case, message)
        if any(self._jumps):  # what overflows in grey does so in colours too
            return
        for case, scores in (*self._saturations, *self._hues):
            if len(scores) < min(2, self._draws):  # solarising and equalising can imitate it in one draw
                continue
            often = f"{describe_frequency(len(scores), self._colour_draws)} of a probe's colours"
            if jump := case.detail:
                message = (
                    f"Values overflow {often}, though not in grey: at a saturation of "
                    f"{jump.level / SATURATIONS[-1]:.0%}, the result jumps from {jump.neighbour:.5g} to "
                    f"{jump.result:.5g}{jump.where}."
                )
            else:
                message = (
                    f"The hue overflows {often}: neighbouring hues end {case.score:.0f}° apart at worst."
                )
            yield self.make_finding("error", case, message, "" if jump else "hue")


def find_signed_cast(draw: Draw) -> tuple[StepRecord, tuple[float, float]] | None:
    """The step that reads unsigned values as signed, with one value and what it becomes."""
    if draw.source.image.dtype.is_signed or draw.trace.failure:
        return None
    pairs = _levels_and_values(draw, draw.last)
    detected = pairs and _find_jump(*pairs) and _first_detection(draw, _find_jump)
    return (detected[0], detected[1][:2]) if detected and _is_signed(draw, detected[1]) else None


def _is_signed(draw: Draw, jump: OverflowJump) -> bool:
    dtype = draw.source.image.dtype
    half = 2 ** (8 * dtype.itemsize - 1)
    return not dtype.is_signed and abs(jump.level - half) < 0.08 * half and jump.result < 0 < jump.neighbour


def _first_detection(draw: Draw, detect: Callable[[Array, Array], T | None]) -> tuple[StepRecord, T] | None:
    """The first step in whose output `detect` finds something, and what it found."""

    def detect_in(sample: Sample) -> T | None:
        pairs = _levels_and_values(draw, sample)
        return None if pairs is None else detect(*pairs)

    # reading a vizaug run's steps costs a second run
    if draw.trace.ran is not None and detect_in(draw.last) is None:
        return None
    for step in draw.steps:
        if (detected := detect_in(step.after)) is not None:
            return None if step.mixes else (step, detected)  # a blend of two curves may have any shape
    return None


def _levels_and_values(draw: Draw, sample: Sample) -> tuple[Array, Array] | None:
    """The probe's input level at a subset of the pixels, and their (C, N) values in `sample`."""
    # A ramp is grey, so any of its channels holds the levels.
    plane = draw.probe_params if draw.kind is InputKind.COLOURS else as_array(draw.source.image[0])
    source_map = draw.output_map if sample is draw.last else draw.source_map(sample)
    if source_map is not None and not tensors_equal(sample.mask, draw.source.mask):
        flat, values = source_map.sample_pixels(sample)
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


def _describe_channels(channels: list[int], count: int) -> str:
    """Such as " in channels 0 and 2". Empty if all channels are affected."""
    if len(channels) == count:
        return ""
    *others, last = map(str, channels[:_MAX_NAMED_CHANNELS])
    if len(channels) > _MAX_NAMED_CHANNELS:
        others, last = [*others, last], f"{len(channels) - _MAX_NAMED_CHANNELS} more"
    return f" in channels {', '.join(others)} and {last}" if others else f" in channel {last}"


def _binned_quartiles(levels: Array, values: Array) -> tuple[Array, Array]:
    """Bins pixels by level. Returns a level for each filled bin, and (3, C, bins) quartiles of the values."""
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
    _, (low, curve, high) = _binned_quartiles(levels, values)
    if curve.shape[1] < 12:
        return False
    return bool((np.median(high - low, axis=1) <= _MAX_SPREAD * np.ptp(curve, axis=1)).any())


def _find_jump(levels: Array, values: Array) -> OverflowJump | None:
    middles, quartiles = _binned_quartiles(levels, values)
    jumps = [_find_channel_jump(middles, *channel) for channel in quartiles.swapaxes(0, 1)]
    if not all(jumps):
        # Strong colour changes bend each channel in its own way, and one of many may fall like that by luck.
        jumps = [
            jump if jump and _goes_one_way(curve, jump) else None
            for jump, curve in zip(jumps, quartiles[1], strict=True)
        ]
    channels = [channel for channel, jump in enumerate(jumps) if jump is not None]
    first = next(filter(None, jumps), None)
    return first and first._replace(where=_describe_channels(channels, len(values)))


def _find_channel_jump(levels: Array, low: Array, curve: Array, high: Array) -> OverflowJump | None:
    """A jump through most of the range, after which the curve keeps its slope. Solarising reverses it."""
    if len(curve) < 12 or not (span := np.ptp(curve)):
        return None
    for width in _JUMP_WIDTHS:
        falls = curve[width:] - curve[:-width]
        for start in np.flatnonzero(np.abs(falls) > _MIN_JUMP * span):
            left = curve[max(0, start - _SLOPE_BINS) : start + 1]
            right = curve[start + width : start + width + _SLOPE_BINS]
            if _runs_against(left, falls[start]) and _runs_against(right, falls[start]):
                jump = OverflowJump(float(levels[start + width]), float(right[0]), float(left[-1]))
                # If the image moved without its mask, one level may map to two values, and their median
                # jumps.
                spreads = high - low
                near = spreads[max(0, start - _SLOPE_BINS) : start + width + _SLOPE_BINS]
                return None if max(np.median(spreads), np.median(near)) > _MAX_SPREAD * span else jump
    return None


def _goes_one_way(curve: Array, jump: OverflowJump) -> bool:
    """Whether the whole curve runs against the fall, and by about as much."""
    fall = jump.result - jump.neighbour
    moves = (curve[3:] - curve[:-3]) / -fall
    return bool(np.mean(moves < -0.005) < 0.2 and moves[moves > 0].sum() / 3 > 0.7)


def _find_saturation_jump(indices: Array, values: Array) -> OverflowJump | None:
    part = indices <= SATURATIONS[-1]
    return _find_jump(indices[part], values.compress(part, axis=1)) if part.sum() >= 200 else None


def _find_hue_jump(indices: Array, values: Array) -> float | None:
    """The degrees by which an evenly turning hue leaps, between colours that are otherwise alike."""
    part = (indices >= HUES[0]) & (indices <= HUES[-1])
    if len(values) != 3 or part.sum() < 200:
        return None
    middles, (low, colours, high) = _binned_quartiles(indices[part], values.compress(part, axis=1))
    chroma = np.ptp(colours, axis=0)
    if len(middles) < 24 or not np.median(high - low) < 0.25 * (usual := np.median(chroma)):
        return None
    hues = np.exp(2j * np.pi * np.arange(3) / 3) @ colours
    # A hue's shift keeps the highest and the lowest channel, where solarising changes one of them.
    ends = colours.max(0), colours.min(0)
    is_alike = np.all([np.abs(end - np.median(end)) < 0.2 * usual for end in ends], axis=0)
    if is_alike.mean() < 0.7:
        return None
    gaps = np.diff(middles[is_alike]) * 360 / len(HUES)
    turns = np.angle(hues[is_alike][1:] * hues[is_alike][:-1].conj(), deg=True)
    is_leap = (np.abs(turns) > _MIN_HUE_JUMP) & (gaps < 40)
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


def _flipped_shares(levels: Array, values: Array) -> dict[int, float]:
    return {index: share for index, plane in enumerate(values) if (share := _flipped_share(levels, plane))}


def _flipped_share(levels: Array, values: Array) -> float:
    """The share of the brightest pixels that turn dark, if the darkest turn bright too, and no grey does."""
    if not np.ptp(values):
        return 0.0
    level, value = ((array - array.min()) / np.ptp(array) for array in (levels, values))
    dark, grey, bright = value[level < 0.04], value[np.abs(level - 0.5) < 0.1], value[level > 0.96]
    if min(len(dark), len(grey), len(bright)) < 30 or np.mean(np.abs(grey - 0.5) > 0.4) > 0.02:
        return 0.0
    for end, flipped in ((dark, dark > 0.7), (bright, bright < 0.3)):
        if not 0.05 < flipped.mean() < 0.6 or len(np.unique(end[flipped])) < 3:
            return 0.0
        if np.mean(np.abs(end - 0.5) < 0.15) > 0.3 * flipped.mean():  # random erasing gives all values
            return 0.0
    return float(np.mean(bright < 0.3))
