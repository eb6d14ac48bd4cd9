"""Finds images that end in the wrong value range, or with NaN or infinity.

A wrong mean or deviation of plausible size is not found, nor NaN that a later step replaces.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain

import numpy as np
import torch

from vizaug.auditing.adapters.base import Adapter, StepRecord
from vizaug.auditing.checks.base import ONE_COLOUR, Check, StepScores, WorstCase, describe_frequency
from vizaug.auditing.checks.double_normalisation import (
    IMAGENET_RANGE,
    DoubleImageNetDetector,
    RepeatedNormalizeDetector,
)
from vizaug.auditing.checks.wraparound import find_signed_cast
from vizaug.auditing.draws import Draw, InputKind
from vizaug.auditing.findings import Evidence, Finding
from vizaug.auditing.sample_stats import Array, as_array, subsample
from vizaug.auditing.value_stats import (
    describe_values,
    finite_min_max,
    for_display,
    image_min_max,
    max_channel_range,
)
from vizaug.core.sample import RangeBound, Sample
from vizaug.core.text import percent

_MIN_FAULTY_SHARE = 0.9  # of a step's draws; strong random changes give a bad range in a few
_MIN_FLOAT_SPAN = 0.025  # floats that span less were scaled down twice
_MAX_MAGNITUDE = 50.0  # floats beyond this were not scaled down at all...
_MAX_GAIN = 1.8  # ...if they also exceed the source's largest value by this factor


class ValueRangeCheck(Check):
    name = "value-range"
    input_kinds = (InputKind.DATA, InputKind.RAMP)

    def __init__(self, adapter: Adapter) -> None:
        super().__init__(adapter)
        self._faults = {"squeezed": StepScores(), "blown": StepScores()}
        self._signed = StepScores()
        self._repeated_normalize, self._imagenet = RepeatedNormalizeDetector(), DoubleImageNetDetector()

    def observe(self, draw: Draw) -> None:
        if draw.trace.failure:
            return
        if draw.kind is InputKind.RAMP:
            self._imagenet.observe_ramp(draw)
            if (cast := find_signed_cast(draw)) is not None:
                self._signed.add(0, draw, *cast)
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
        self._repeated_normalize.observe(draw)
        self._imagenet.observe_data(draw)
        for fault, is_bad in (("squeezed", _is_squeezed), ("blown", _is_unscaled)):
            ends_badly = is_bad(draw.last, source)
            culprit = draw.blame(lambda sample: is_bad(sample, source)) if ends_badly else None  # noqa: B023
            if culprit is not None and fault == "squeezed" and not _squeezes(culprit):
                continue  # the step only cropped a flat region
            for step in draw.steps:
                if step.name in draw.applied_steps:
                    self._faults[fault].add(float(step is culprit), draw, step)

    def suspect_steps(self) -> Iterable[str | None]:
        cases = chain(*self._faults.values())
        return [case.step.name for case, scores in cases if scores.mean() >= _MIN_FAULTY_SHARE]

    def findings(self) -> Iterator[Finding]:
        doubled = [self._twice_finding(case) for case in self._repeated_normalize.cases()]
        doubled = doubled or [self._twice_within_finding(case) for case in self._imagenet.cases()]
        twice = {finding.step: finding for finding in doubled}
        for fault, describe in (("squeezed", self._squeezed_finding), ("blown", self._unscaled_finding)):
            for case, scores in self._faults[fault]:
                always_runs = case.step.name is None or self.adapter.probability(case.step.name) == 1
                if scores.mean() >= _MIN_FAULTY_SHARE and (len(scores) >= 3 or always_runs):
                    finding = describe(case)
                    # If a second normalisation is the cause, report that and not the scale.
                    cause = twice.pop(finding.step, None)
                    yield replace(cause, severity=finding.severity) if cause else finding
        yield from twice.values()
        for case, _ in self._signed:
            value, result = case.detail
            message = f"Unsigned values are read as signed: {value:.0f} becomes {result:.0f}."
            yield self.make_finding("error", case, message, "signed", case.before_after(masks=False))

    def _twice_within_finding(self, case: WorstCase) -> Finding:
        low, high = case.detail
        message = (
            f"A ramp from black to white ends as {low:.3g} to {high:.3g}, which is what normalising "
            "twice with ImageNet's mean and deviation gives."
        )
        evidence = _on_scale(case, "on the scale of one normalisation", IMAGENET_RANGE)
        return self.make_finding("warning", case, message, "twice within", evidence)

    def _twice_finding(self, case: WorstCase) -> Finding:
        low, high = image_min_max(case.step.after)
        is_rarer = self._repeated_normalize.runs[case.detail] < self._repeated_normalize.runs[case.step.name]
        spare = case.detail if is_rarer else case.step.name
        message = (
            f"It normalises a second time, with the mean and deviation of {case.detail}: it gets "
            f"{describe_values(case.step.before)}, and gives {low:.4g} to {high:.4g}."
        )
        evidence = _on_scale(case, "on the same scale", for_display(case.step.before).value_range)
        return self.make_finding("warning", case, message, "twice", evidence, spare=spare)

    def _squeezed_finding(self, case: WorstCase) -> Finding:
        before, after = subsample(case.step.before), subsample(case.step.after)
        widest = max(range(len(after)), key=lambda index: max_channel_range(after[index : index + 1]))
        low, high = finite_min_max(as_array(case.step.after.image[widest]))
        channel = f"channel {widest}" if len(after) > 1 else "them"
        values_before = describe_values(case.step.before)
        message = f"It gets {values_before}, and squeezes {channel} into {low:.4g} to {high:.4g}."
        # 16-bit data that uses little of its range comes out faint, though nothing is scaled twice.
        is_faint = finite_min_max(before)[1] > 255 and abs(low) < 20 * (high - low)
        # So does a very dark 8-bit image.
        if case.step.before.image.dtype == torch.uint8 and case.step.after.image.is_floating_point():
            is_faint |= 1 < max_channel_range(before) < 256 * max_channel_range(after)
        return self.make_finding(
            "warning" if is_faint else "error", case, message, "squeezed", _on_scale(case)
        )

    def _unscaled_finding(self, case: WorstCase) -> Finding:
        low, high = image_min_max(case.step.after)
        message = (
            f"It gets {describe_values(case.step.before)}, and gives {low:.4g} to {high:.4g}: "
            "they were not scaled to 0..1."
        )
        return self.make_finding("error", case, message, "blown", _on_scale(case))


def _on_scale(
    case: WorstCase, scale: str = "shown from 0 to 1", levels: tuple[RangeBound, RangeBound] = (0.0, 1.0)
) -> tuple[Evidence, ...]:
    """Shows floats between the `levels` that they should have. Fitted to their own range, they look right."""
    before, after = case.before_after(masks=False)
    if after.sample.image.is_floating_point():
        after = Evidence(f"{after.title}, {scale}", after.sample._replace_unchecked(value_range=levels))
    return before, after


def _is_squeezed(sample: Sample, source: Array) -> bool:
    width = max_channel_range(subsample(sample))
    if sample.image.is_floating_point():
        return 0 < width < _MIN_FLOAT_SPAN and width < max_channel_range(source) / 20
    return width <= 1 and len(np.unique(source)) > 8


def _squeezes(step: StepRecord) -> bool:
    """Whether the step scaled the values down, as opposed to cropping a region of low contrast."""
    before, after = step.before.image, step.after.image
    if not after.is_floating_point():
        return before.is_floating_point() or (step.name is None and _is_truncated(step))
    old, new = (max_channel_range(subsample(sample)) for sample in (step.before, step.after))
    return step.name is None or new < old / 10


def _is_truncated(step: StepRecord) -> bool:
    """Whether integers were scaled to 0..1 and cast back, which leaves a 1 only for white."""
    before, after = subsample(step.before), subsample(step.after)
    is_blank = after.min() == 0 and after.mean() <= 2 * np.mean(before == before.max()) + 0.001
    return bool(is_blank and np.median(before) > 1)


def _is_unscaled(sample: Sample, source: Array) -> bool:
    largest, usual = (max(map(abs, finite_min_max(values))) for values in (subsample(sample), source))
    # Floats from 0 to 255 are a valid convention.
    is_beyond = largest > max(_MAX_MAGNITUDE, _MAX_GAIN * (usual if usual > 2 else 255))
    # 16-bit values that were divided by 255.
    is_half_scaled = _MAX_GAIN * 255 < largest < usual / 20
    return sample.image.is_floating_point() and (is_beyond or is_half_scaled)


class NonFiniteCheck(Check):
    name = "non-finite"
    input_kinds = (InputKind.DATA, InputKind.CONSTANT)

    def __init__(self, adapter: Adapter) -> None:
        super().__init__(adapter)
        self._scores = {"data": StepScores(), "flat": StepScores(), "source": StepScores()}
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
            self._scores["source"].add(share, draw, StepRecord(None, draw.source, result))
        elif step := draw.blame(
            lambda sample: _has_non_finite(sample) if sample.image.is_floating_point() else None
        ):
            self._scores["data" if is_data else "flat"].add(share, draw, step)

    def findings(self) -> Iterator[Finding]:
        for where, step_scores in self._scores.items():
            for case, shares in step_scores:
                if where == "flat" and case.step.name in self._scores["data"]:
                    continue
                size, often = percent(case.score), describe_frequency(len(shares), self.measured_draws)
                message = {
                    "data": f"NaN or infinity appears {often}, in up to {size} of the values.",
                    "flat": f"On a picture of one colour, such as an empty patch, {size} of the values "
                    "become NaN or infinite. No draw from the data met this.",
                    "source": "The data itself holds NaN or infinity, which reaches the output "
                    f"{often}, in up to {size} of the values.",
                }[where]
                evidence = case.before_after(~case.step.after.image.isfinite().all(0), masks=False)
                fault = "source" if where == "source" else "made"
                yield self.make_finding(
                    "warning" if where == "flat" else "error", case, message, fault, evidence
                )


def _has_non_finite(sample: Sample) -> bool:
    image = sample.image
    # A sum is far quicker, though it may overflow by itself.
    return image.is_floating_point() and not (image.sum().isfinite() or image.isfinite().all())
