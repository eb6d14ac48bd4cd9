"""Values that end far from where they belong, or as no number at all."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import torch

from vizaug.auditing.adapters.base import Adapter, Step
from vizaug.auditing.checks.base import (
    ONE_COLOUR,
    Case,
    Check,
    Tally,
    extremes,
    of_draws,
    value_limits,
    value_span,
    widest_range,
)
from vizaug.auditing.checks.twice import ImageNetTwice, SameMapTwice
from vizaug.auditing.checks.wraparound import signed_wrap
from vizaug.auditing.draws import Draw, Kind
from vizaug.auditing.facts import Array, as_array, glance
from vizaug.auditing.findings import Finding
from vizaug.core.sample import Sample
from vizaug.core.wording import percent

_NEARLY_ALWAYS = 0.9
_TINY_SPAN = 0.025
_HUGE = 50.0


class ValueRange(Check):
    name = "value-range"
    watches = (Kind.DATA, Kind.RAMP)

    def __init__(self, adapter: Adapter) -> None:
        super().__init__(adapter)
        self._faults = {"squeezed": Tally(), "blown": Tally()}
        self._signed = Tally()
        self._same_map, self._imagenet = SameMapTwice(), ImageNetTwice()

    def see(self, draw: Draw) -> None:
        if draw.trace.failure:
            return
        if draw.kind is Kind.RAMP:
            self._imagenet.see_ramp(draw)
            if (found := signed_wrap(draw)) is not None:
                self._signed.add(0, draw, *found)
            return
        if not draw.is_close:
            return
        source = glance(draw.source)
        if not widest_range(source):
            self.miss(draw, ONE_COLOUR)
        elif not np.isfinite(glance(draw.last)).any():
            self.miss(draw, "The output holds only NaN or infinity.")
        else:
            self.measure(draw)
        self._same_map.see(draw)
        self._imagenet.see_data(draw)
        for fault, is_bad in (("squeezed", _is_squeezed), ("blown", _is_blown)):
            ends_badly = is_bad(draw.last, source)
            culprit = draw.culprit(lambda each: is_bad(each, source)) if ends_badly else None  # noqa: B023
            if culprit is not None and fault == "squeezed" and not _squeezes(culprit):
                continue  # it cut out a flat part
            for step in draw.steps:
                if step.name in draw.acting:
                    self._faults[fault].add(float(step is culprit), draw, step)

    def suspects(self) -> Iterable[str | None]:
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
            yield self.finding("error", case, message, case.pictures(masks=False), "signed")

    def _twice_within(self, case: Case) -> Finding:
        low, high = case.detail
        message = (
            f"A ramp from black to white ends as {low:.3g} to {high:.3g}, which is what normalising "
            "twice with ImageNet's mean and deviation gives."
        )
        return self.finding("warning", case, message, case.pictures(masks=False), "twice within")

    def _twice(self, case: Case) -> Finding:
        low, high = value_limits(case.step.after)
        is_rarer = self._same_map.runs[case.detail] < self._same_map.runs[case.step.name]
        spare = case.detail if is_rarer else case.step.name
        message = (
            f"It normalises a second time, with the mean and deviation of {case.detail}: it gets "
            f"{value_span(case.step.before)}, and gives {low:.4g} to {high:.4g}."
        )
        return self.finding("warning", case, message, case.pictures(), "twice", spare=spare)

    def _always_runs(self, case: Case) -> bool:
        return case.step.name is None or self.adapter.chance(case.step.name) == 1

    def _squeezed(self, case: Case) -> Finding:
        before, after = glance(case.step.before), glance(case.step.after)
        widest = max(range(len(after)), key=lambda each: widest_range(after[each : each + 1]))
        low, high = extremes(as_array(case.step.after.image[widest]))
        channel = f"channel {widest}" if len(after) > 1 else "them"
        message = (
            f"It gets {value_span(case.step.before)}, and squeezes {channel} into {low:.4g} to {high:.4g}."
        )
        # Sixteen bits that are little used come out faint, though nothing is scaled twice.
        is_faint = extremes(before)[1] > 255 and abs(low) < 20 * (high - low)
        # So does a very dark picture of eight.
        if case.step.before.image.dtype == torch.uint8 and case.step.after.image.is_floating_point():
            is_faint |= 1 < widest_range(before) < 256 * widest_range(after)
        return self.finding("warning" if is_faint else "error", case, message, case.pictures(), "squeezed")

    def _blown(self, case: Case) -> Finding:
        low, high = value_limits(case.step.after)
        message = (
            f"It gets {value_span(case.step.before)}, and gives {low:.4g} to {high:.4g}: "
            "they were not scaled to 0..1."
        )
        return self.finding("error", case, message, case.pictures(), "blown")


def _is_squeezed(sample: Sample, source: Array) -> bool:
    width = widest_range(glance(sample))
    if sample.image.is_floating_point():
        return 0 < width < _TINY_SPAN and width < widest_range(source) / 20
    return width <= 1 and len(np.unique(source)) > 8


def _squeezes(step: Step) -> bool:
    """Whether it scaled the values, where a crop could have left as few."""
    before, after = step.before.image, step.after.image
    if not after.is_floating_point():
        return before.is_floating_point() or (step.name is None and _is_truncated(step))
    return step.name is None or widest_range(glance(step.after)) < widest_range(glance(step.before)) / 10


def _is_truncated(step: Step) -> bool:
    """Whether integers were scaled to 0..1 and cast back, which leaves a 1 only for white."""
    before, after = glance(step.before), glance(step.after)
    is_blank = after.min() == 0 and after.mean() <= 2 * np.mean(before == before.max()) + 0.001
    return bool(is_blank and np.median(before) > 1)


def _is_blown(sample: Sample, source: Array) -> bool:
    reach, usual = (max(map(abs, extremes(values))) for values in (glance(sample), source))
    # Floats from 0 to 255 are a convention of their own.
    is_beyond = reach > max(_HUGE, 1.8 * (usual if usual > 2 else 255))
    # Sixteen bits that were divided as if they were eight.
    is_half_scaled = 1.8 * 255 < reach < usual / 20
    return sample.image.is_floating_point() and (is_beyond or is_half_scaled)


class NonFinite(Check):
    name = "non-finite"
    watches = (Kind.DATA, Kind.FLAT)

    def __init__(self, adapter: Adapter) -> None:
        super().__init__(adapter)
        self._tallies = {"data": Tally(), "flat": Tally(), "source": Tally()}
        self.why_not = "No step gives floats, and integers cannot hold NaN or infinity."

    def see(self, draw: Draw) -> None:
        if draw.trace.failure:
            return
        is_data, result = draw.kind is Kind.DATA, draw.last
        if not result.image.is_floating_point():
            # A cast to integers turns NaN into some number, so the last floats are read.
            steps = draw.steps if draw.is_close else ()
            floats = [step.after for step in steps if step.after.image.is_floating_point()]
            if not floats:
                return
            result = floats[-1]
        if is_data:
            self.measure(draw)
        if not _has_non_finite(result):
            return
        share = float((~result.image.isfinite()).float().mean())
        if _has_non_finite(draw.source):
            self._tallies["source"].add(share, draw, Step(None, draw.source, result))
        elif step := draw.culprit(
            lambda each: _has_non_finite(each) if each.image.is_floating_point() else None
        ):
            self._tallies["data" if is_data else "flat"].add(share, draw, step)

    def findings(self) -> Iterator[Finding]:
        for where, tally in self._tallies.items():
            for case, shares in tally:
                if where == "flat" and case.step.name in self._tallies["data"]:
                    continue
                size, often = percent(case.size), of_draws(len(shares), self.measured_draws)
                message = {
                    "data": f"NaN or infinity appears {often}, in up to {size} of the values.",
                    "flat": f"On a picture of one colour, such as an empty patch, {size} of the values "
                    "become "
                    "NaN or infinite. No draw from the data met this.",
                    "source": "The data itself holds NaN or infinity, which reaches the output "
                    f"{often}, in up "
                    f"to {size} of the values.",
                }[where]
                evidence = case.pictures(~case.step.after.image.isfinite().all(0), masks=False)
                fault = "source" if where == "source" else "made"
                yield self.finding("warning" if where == "flat" else "error", case, message, evidence, fault)


def _has_non_finite(sample: Sample) -> bool:
    image = sample.image
    # A sum is far quicker, though it may overflow by itself.
    return image.is_floating_point() and not (image.sum().isfinite() or image.isfinite().all())
