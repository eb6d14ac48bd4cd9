"""Values that end far from where they belong, or as no number at all."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import torch

from vizaug.auditing.adapters.base import Adapter, StepRecord
from vizaug.auditing.checks.base import (
    ONE_COLOUR,
    Check,
    StepScores,
    WorstCase,
    describe_frequency,
    describe_values,
    finite_min_max,
    image_min_max,
    max_channel_range,
)
from vizaug.auditing.checks.double_normalisation import DoubleImageNetDetector, RepeatedNormalizeDetector
from vizaug.auditing.checks.wraparound import find_signed_cast
from vizaug.auditing.draws import Draw, InputKind
from vizaug.auditing.findings import Finding
from vizaug.auditing.sample_stats import Array, as_array, subsample
from vizaug.core.sample import Sample
from vizaug.core.text import percent

_NEARLY_ALWAYS = 0.9
_TINY_SPAN = 0.025
_HUGE = 50.0


class ValueRangeCheck(Check):
    name = "value-range"
    input_kinds = (InputKind.DATA, InputKind.RAMP)

    def __init__(self, adapter: Adapter) -> None:
        super().__init__(adapter)
        self._faults = {"squeezed": StepScores(), "blown": StepScores()}
        self._signed = StepScores()
        self._same_map, self._imagenet = RepeatedNormalizeDetector(), DoubleImageNetDetector()

    def observe(self, draw: Draw) -> None:
        if draw.trace.failure:
            return
        if draw.kind is InputKind.RAMP:
            self._imagenet.observe_ramp(draw)
            if (found := find_signed_cast(draw)) is not None:
                self._signed.add(0, draw, *found)
            return
        if not draw.inspect_steps:
            return
        source = subsample(draw.source)
        if not max_channel_range(source):
            self.mark_unmeasured(draw, ONE_COLOUR)
        elif not np.isfinite(subsample(draw.last)).any():
            self.mark_unmeasured(draw, "The output holds only NaN or infinity.")
        else:
            self.mark_measured(draw)
        self._same_map.observe(draw)
        self._imagenet.observe_data(draw)
        for fault, is_bad in (("squeezed", _is_squeezed), ("blown", _is_blown)):
            ends_badly = is_bad(draw.last, source)
            blame = draw.blame(lambda each: is_bad(each, source)) if ends_badly else None  # noqa: B023
            if blame is not None and fault == "squeezed" and not _squeezes(blame):
                continue  # it cut out a flat part
            for step in draw.steps:
                if step.name in draw.applied_steps:
                    self._faults[fault].add(float(step is blame), draw, step)

    def suspect_steps(self) -> Iterable[str | None]:
        tallies = self._faults.values()
        return [case.step.name for each in tallies for case, sizes in each if sizes.mean() >= _NEARLY_ALWAYS]

    def findings(self) -> Iterator[Finding]:
        doubled = [*map(self._twice, self._same_map.cases())] or map(
            self._twice_within, self._imagenet.cases()
        )
        twice = {finding.step: finding for finding in doubled}
        for fault, tally in self._faults.items():
            for case, sizes in tally:
                # A strong random change does this now and then; a wrong scale does it every time.
                if sizes.mean() >= _NEARLY_ALWAYS and (len(sizes) >= 3 or self._always_runs(case)):
                    finding = self._squeezed(case) if fault == "squeezed" else self._blown(case)
                    # Mending the scale would leave the cause, if that is a second normalising.
                    cause = twice.pop(finding.step, None)
                    yield replace(cause, severity=finding.severity) if cause else finding
        yield from twice.values()
        for case, _ in self._signed:
            value, result = case.detail
            message = f"Unsigned values are read as signed: {value:.0f} becomes {result:.0f}."
            yield self.finding("error", case, message, case.before_after(masks=False), "signed")

    def _twice_within(self, case: WorstCase) -> Finding:
        low, high = case.detail
        message = (
            f"A ramp from black to white ends as {low:.3g} to {high:.3g}, which is what normalising "
            "twice with ImageNet's mean and deviation gives."
        )
        return self.finding("warning", case, message, case.before_after(masks=False), "twice within")

    def _twice(self, case: WorstCase) -> Finding:
        low, high = image_min_max(case.step.after)
        is_rarer = self._same_map.runs[case.detail] < self._same_map.runs[case.step.name]
        spare = case.detail if is_rarer else case.step.name
        message = (
            f"It normalises a second time, with the mean and deviation of {case.detail}: it gets "
            f"{describe_values(case.step.before)}, and gives {low:.4g} to {high:.4g}."
        )
        return self.finding("warning", case, message, case.before_after(), "twice", spare=spare)

    def _always_runs(self, case: WorstCase) -> bool:
        return case.step.name is None or self.adapter.probability(case.step.name) == 1

    def _squeezed(self, case: WorstCase) -> Finding:
        before, after = subsample(case.step.before), subsample(case.step.after)
        widest = max(range(len(after)), key=lambda each: max_channel_range(after[each : each + 1]))
        low, high = finite_min_max(as_array(case.step.after.image[widest]))
        channel = f"channel {widest}" if len(after) > 1 else "them"
        message = f"It gets {describe_values(case.step.before)}, and squeezes {channel} into {low:.4g} to {high:.4g}."
        # Sixteen bits that are little used come out faint, though nothing is scaled twice.
        is_faint = finite_min_max(before)[1] > 255 and abs(low) < 20 * (high - low)
        # So does a very dark picture of eight.
        if case.step.before.image.dtype == torch.uint8 and case.step.after.image.is_floating_point():
            is_faint |= 1 < max_channel_range(before) < 256 * max_channel_range(after)
        return self.finding(
            "warning" if is_faint else "error", case, message, case.before_after(), "squeezed"
        )

    def _blown(self, case: WorstCase) -> Finding:
        low, high = image_min_max(case.step.after)
        message = (
            f"It gets {describe_values(case.step.before)}, and gives {low:.4g} to {high:.4g}: "
            "they were not scaled to 0..1."
        )
        return self.finding("error", case, message, case.before_after(), "blown")


def _is_squeezed(sample: Sample, source: Array) -> bool:
    width = max_channel_range(subsample(sample))
    if sample.image.is_floating_point():
        return 0 < width < _TINY_SPAN and width < max_channel_range(source) / 20
    return width <= 1 and len(np.unique(source)) > 8


def _squeezes(step: StepRecord) -> bool:
    """Whether it scaled the values, where a crop could have left as few."""
    before, after = step.before.image, step.after.image
    if not after.is_floating_point():
        return before.is_floating_point() or (step.name is None and _is_truncated(step))
    return (
        step.name is None
        or max_channel_range(subsample(step.after)) < max_channel_range(subsample(step.before)) / 10
    )


def _is_truncated(step: StepRecord) -> bool:
    """Whether integers were scaled to 0..1 and cast back, which leaves a 1 only for white."""
    before, after = subsample(step.before), subsample(step.after)
    is_blank = after.min() == 0 and after.mean() <= 2 * np.mean(before == before.max()) + 0.001
    return bool(is_blank and np.median(before) > 1)


def _is_blown(sample: Sample, source: Array) -> bool:
    reach, usual = (max(map(abs, finite_min_max(values))) for values in (subsample(sample), source))
    # Floats from 0 to 255 are a convention of their own.
    is_beyond = reach > max(_HUGE, 1.8 * (usual if usual > 2 else 255))
    # Sixteen bits that were divided as if they were eight.
    is_half_scaled = 1.8 * 255 < reach < usual / 20
    return sample.image.is_floating_point() and (is_beyond or is_half_scaled)


class NonFiniteCheck(Check):
    name = "non-finite"
    input_kinds = (InputKind.DATA, InputKind.CONSTANT)

    def __init__(self, adapter: Adapter) -> None:
        super().__init__(adapter)
        self._tallies = {"data": StepScores(), "flat": StepScores(), "source": StepScores()}
        self.unmeasured_reason = "No step gives floats, and integers cannot hold NaN or infinity."

    def observe(self, draw: Draw) -> None:
        if draw.trace.failure:
            return
        is_data, result = draw.kind is InputKind.DATA, draw.last
        if not result.image.is_floating_point():
            # A cast to integers turns NaN into some number, so the last floats are read.
            steps = draw.steps if draw.inspect_steps else ()
            floats = [step.after for step in steps if step.after.image.is_floating_point()]
            if not floats:
                return
            result = floats[-1]
        if is_data:
            self.mark_measured(draw)
        if not _has_non_finite(result):
            return
        share = float((~result.image.isfinite()).float().mean())
        if _has_non_finite(draw.source):
            self._tallies["source"].add(share, draw, StepRecord(None, draw.source, result))
        elif step := draw.blame(
            lambda each: _has_non_finite(each) if each.image.is_floating_point() else None
        ):
            self._tallies["data" if is_data else "flat"].add(share, draw, step)

    def findings(self) -> Iterator[Finding]:
        for where, tally in self._tallies.items():
            for case, shares in tally:
                if where == "flat" and case.step.name in self._tallies["data"]:
                    continue
                size, often = percent(case.size), describe_frequency(len(shares), self.measured_draws)
                message = {
                    "data": f"NaN or infinity appears {often}, in up to {size} of the values.",
                    "flat": f"On a picture of one colour, such as an empty patch, {size} of the values "
                    "become "
                    "NaN or infinite. No draw from the data met this.",
                    "source": "The data itself holds NaN or infinity, which reaches the output "
                    f"{often}, in up "
                    f"to {size} of the values.",
                }[where]
                evidence = case.before_after(~case.step.after.image.isfinite().all(0), masks=False)
                fault = "source" if where == "source" else "made"
                yield self.finding("warning" if where == "flat" else "error", case, message, evidence, fault)


def _has_non_finite(sample: Sample) -> bool:
    image = sample.image
    # A sum is far quicker, though it may overflow by itself.
    return image.is_floating_point() and not (image.sum().isfinite() or image.isfinite().all())
