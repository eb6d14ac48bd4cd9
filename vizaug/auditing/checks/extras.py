"""Finds extras that do not follow the image, using a probe with the same blobs in it and in each extra.

It also finds flow whose vectors do not turn or scale, ids that are blended, and values that change at random.
An offset of 1 px passes, as do vectors that are off by under a tenth. One of 2 or 3 px is left unclear.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np
import torch

from vizaug.auditing.adapters.base import Adapter, RunRecord
from vizaug.auditing.checks.base import (
    NO_COORDINATES,
    PROBE_FAILED,
    Check,
    StepScores,
    WorstCase,
    describe_frequency,
)
from vizaug.auditing.draws import Draw, InputKind
from vizaug.auditing.findings import Evidence, Finding
from vizaug.auditing.sample_stats import as_array, tensors_equal
from vizaug.auditing.target_probes import (
    ALIGNED_ABOVE,
    MISALIGNED_BELOW,
    PROBE_IDS,
    ProbePattern,
    extra_levels,
    flow_vectors,
)
from vizaug.auditing.value_stats import finite_min_max, for_display
from vizaug.core.sample import Sample
from vizaug.core.text import percent

_SOUND_FLOW, _WRONG_FLOW = 0.1, 0.35  # limits on a vector's error, as a share of its length
_ONE_DRAW_IN = 5  # a misalignment must show this often, since heavy erasing can imitate it in a few draws
_RANDOM_CHANGE = 0.02  # by how much a step's gain on the values must vary between draws
_UNREADABLE = "Too little of the probe's pattern is left in the output to compare."


class _ExtraScores:
    """Measures one extra in the results of one draw. A verdict is None if the probe does not tell."""

    def __init__(self, name: str, draw: Draw, inverted: RunRecord) -> None:
        self._name, self._draw, self._inverted = name, draw, inverted

    def _image_pattern(self, sample: Sample) -> ProbePattern | None:
        other = self._draw.trace.counterpart(sample, self._inverted)
        return None if other is None else ProbePattern.in_image(sample, other)

    def agreement(self, sample: Sample) -> float | None:
        other = self._draw.trace.counterpart(sample, self._inverted)
        if other is None or self._name not in sample.extras or self._name not in other.extras:
            return None
        own = ProbePattern.between(
            *(extra_levels(run.extras[self._name], run.size) for run in (sample, other))
        )
        return own and (image := self._image_pattern(sample)) and own.agreement(image)

    def is_misaligned(self, sample: Sample) -> bool | None:
        agreement = self.agreement(sample)
        if agreement is None or MISALIGNED_BELOW <= agreement <= ALIGNED_ABOVE:
            return None
        return agreement < MISALIGNED_BELOW

    def flow_errors(self, sample: Sample) -> tuple[float, float] | None:
        """How far the vectors are from what they should be, and from what they were in the source."""
        source_map, image = self._draw.source_map(sample), self._image_pattern(sample)
        if source_map is None or image is None or self._name not in sample.extras:
            return None
        shown = source_map.flat_index >= 0
        bright = self._draw.probe_params.bright.numpy().ravel()[source_map.flat_index]
        # The mask tells how the image moved only if it moved with it.
        if (image.agreement(ProbePattern(bright, shown)) or 0) < MISALIGNED_BELOW:
            return None
        assert source_map.jacobians is not None
        jacobian = source_map.jacobians.mean(-1)[::-1, ::-1]  # its axes run from first to last; flow's x, y
        source = flow_vectors(bright[shown], len(jacobian))
        found = as_array(sample.extras[self._name].data)[:, shown]
        known = np.isfinite(found).all(0)
        if not known.any() or abs(np.linalg.det(jacobian)) < 1e-6:
            return None
        # Means, since a displacement field turns each vector a little differently.
        found, source = found[:, known].mean(1), source[:, known].mean(1)
        expected = np.linalg.solve(jacobian, source)
        error, change = (
            np.linalg.norm(found - other) / np.linalg.norm(expected) for other in (expected, source)
        )
        return float(error), float(change)

    def has_wrong_vectors(self, sample: Sample) -> bool | None:
        if (errors := self.flow_errors(sample)) is None:
            return None
        error, change = errors
        if error < _SOUND_FLOW:
            return False
        return True if error > _WRONG_FLOW or change < error / 3 else None

    def blended_share(self, sample: Sample) -> float | None:
        """The share of pixels with a new id. One new id may be padding, and two a remapping."""
        if self._name not in sample.extras:
            return None
        ids = as_array(sample.extras[self._name].data)
        is_new = ~np.isin(ids, PROBE_IDS)
        return float(is_new.mean()) if len(np.unique(ids[is_new])) > 3 else 0.0


class ExtrasCheck(Check):
    name = "extras"
    input_kinds = (InputKind.DATA, InputKind.EXTRAS)
    min_measured_share = 0.5
    unmeasured_reason = "The data has no extras."

    def __init__(self, adapter: Adapter) -> None:
        super().__init__(adapter)
        self._faults: dict[tuple[str, str], StepScores] = defaultdict(StepScores)  # by fault and extra
        self._gains: dict[str, StepScores] = defaultdict(StepScores)  # by extra
        self._not_given: dict[str, None] = {}

    def observe(self, draw: Draw) -> None:
        if draw.kind is InputKind.DATA:
            missing = (name for name in draw.stats.sample.extras if name not in draw.source.extras)
            self._not_given |= dict.fromkeys(missing)
            return
        inverted = self.adapter.probe(draw.probe_params.inverted, draw.seed)
        if draw.trace.failure or inverted.failure:
            self.mark_unmeasured(draw, PROBE_FAILED)
            return
        reasons = [self._observe_extra(name, draw, inverted) for name in draw.source.extras]
        if reason := next(filter(None, reasons), None):
            self.mark_unmeasured(draw, reason)
        else:
            self.mark_measured(draw)

    def _observe_extra(self, name: str, draw: Draw, inverted: RunRecord) -> str | None:
        """Records the extra's faults. Returns why it could not be measured, if so."""
        if name not in draw.last.extras:
            return f"The pipeline does not return the extra {name!r}."
        scores, kind = _ExtraScores(name, draw, inverted), draw.source.extras[name].kind

        def judge(fault: str, verdict: Callable[[Sample], object], score: Callable[[Sample], float]) -> bool:
            if not (is_bad := verdict(draw.last)):
                return is_bad is not None
            if (step := draw.blame(verdict)) is None or step.mixes:
                return False
            self._faults[fault, name].add(score(step.after), draw, step)
            return True

        if kind == "ids":
            judge("blended", scores.blended_share, lambda sample: scores.blended_share(sample) or 0)
        if not judge("apart", scores.is_misaligned, lambda sample: -(scores.agreement(sample) or 0)):
            if scores.agreement(draw.last) is None:
                return _UNREADABLE
            return f"The extra {name!r} agrees with the image only in part, so it may be off by a few pixels."
        if scores.is_misaligned(draw.last):
            return None
        if kind in ("values", "ids"):
            self._observe_gains(name, draw)
        if kind == "flow" and not judge(
            "vectors", scores.has_wrong_vectors, lambda sample: (scores.flow_errors(sample) or (0,))[0]
        ):
            return NO_COORDINATES if scores.flow_errors(draw.last) is None else _UNREADABLE
        return None

    def _observe_gains(self, name: str, draw: Draw) -> None:
        """Records by what factor each step that moves nothing changes the values."""
        for step in draw.steps:
            old, new = step.before.extras.get(name), step.after.extras.get(name)
            if old is None or new is None or step.mixes or tensors_equal(old.data, new.data):
                continue
            before, after = extra_levels(old, step.before.size), extra_levels(new, step.after.size)
            if before.shape == after.shape and (known := np.isfinite(before + after)).any():
                before, after = before[known], after[known]
                if abs(np.corrcoef(before, after)[0, 1]) > 0.999:
                    self._gains[name].add(float(after.mean() / before.mean()), draw, step)

    def suspect_steps(self) -> Iterable[str | None]:
        return [step for step_scores in self._faults.values() for step in step_scores.steps]

    def not_checked_reason(self) -> str | None:
        for name in self._not_given:
            return (
                f"The pipeline is not given the extra {name!r}. {self.adapter.unsupported_reason('extras')}"
            )
        return super().not_checked_reason()

    def findings(self) -> Iterator[Finding]:
        for (fault, name), step_scores in self._faults.items():
            for case, scores in step_scores:
                least = self.measured[case.step.name] / _ONE_DRAW_IN if fault == "apart" else 0
                if len(scores) >= max(self.min_faulty_draws, least):
                    often = describe_frequency(len(scores), max(len(scores), self.measured_draws))
                    message = _describe_fault(fault, name, case, f"{often} of a probe")
                    yield self.make_finding("error", case, message, fault, _evidence(case, name), name=name)
        for name, step_scores in self._gains.items():
            for case, gains in step_scores:
                if np.ptp(gains) > _RANDOM_CHANGE * np.abs(gains).max():
                    message = (
                        f"The values of the extra {name!r} change at random, to between "
                        f"{gains.min():.2f} and {gains.max():.2f} times what they were in a probe."
                    )
                    evidence = _evidence(case, name)
                    yield self.make_finding("warning", case, message, "changed", evidence, name=name)


def _describe_fault(fault: str, name: str, case: WorstCase, often: str) -> str:
    if fault == "blended":
        return f"The ids of the extra {name!r} are blended {often}: up to {percent(case.score)} get a new id."
    if fault == "vectors":
        return (
            f"The vectors of the flow {name!r} do not turn and scale with the image {often}. They are off by "
            f"up to {case.score:.1f} times their length, so they no longer lead to each pixel's partner."
        )
    old, new = case.step.before.extras.get(name), case.step.after.extras[name]
    if old is not None and tensors_equal(old.data, new.data):
        cause = f"The image moves and the extra {name!r} stays"
    else:
        cause = f"The image and the extra {name!r} move differently"
    agreement = percent(-case.score)
    return f"{cause} {often}. At worst they agree to {agreement}, where a correct step gives over 90%."


def _evidence(case: WorstCase, name: str) -> list[Evidence]:
    """The image and the extra, before and after the step."""
    before, after, step = case.step.before, case.step.after, case.step.name or "the pipeline"
    extra = partial(_extra_as_sample, name)
    return [
        Evidence(f"A probe, before {step}", for_display(before, masks=False)),
        *([Evidence(f"Its {name}, before {step}", extra(before))] if name in before.extras else []),
        Evidence(f"After {step}", for_display(after, masks=False)),
        Evidence(f"Its {name}, after {step}", extra(after)),
    ]


def _extra_as_sample(name: str, sample: Sample) -> Sample:
    """Flow has x in red and y in green, around grey, so that a wrong direction shows as a wrong colour."""
    extra = sample.extras[name]
    if extra.kind == "flow":
        vectors = extra.data.float().nan_to_num()
        reach = float(vectors.abs().max()) or 1.0
        return Sample(torch.cat([vectors, torch.zeros_like(vectors)])[:3], value_range=(-reach, reach))
    levels = extra_levels(extra, sample.size)
    low, high = finite_min_max(levels)
    image = torch.from_numpy(np.nan_to_num(levels, nan=low))[None]
    return Sample(image, value_range=(low, high if high > low else low + 1))
