"""What the checks share: they watch draws, keep the worst, and word it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor

from vizaug.auditing.adapters.base import Adapter, StepRecord
from vizaug.auditing.auto_fixes import find_auto_fix
from vizaug.auditing.draws import Draw, InputKind
from vizaug.auditing.findings import Evidence, Finding, Severity
from vizaug.auditing.fix_messages import fix_message
from vizaug.auditing.sample_stats import Array, as_array, subsample, without_alpha
from vizaug.core.sample import Sample
from vizaug.core.tensors import dtype_name
from vizaug.core.text import pluralise

NO_MASK = "The data has no masks, and the pipeline gets no boxes or keypoints."
NO_IDS = "The data has no masks of class ids."
PROBE_FAILED = "The pipeline does not run on this check's probe."
ONE_COLOUR = "The picture has one colour, so it has no range to compare."
NO_COORDINATES = "A mask of coordinates does not survive the pipeline, so its pixels cannot be traced."


class WorstCase(NamedTuple):
    """A step at its worst. It keeps pictures, not the whole draw."""

    size: float
    step: StepRecord
    sample_index: int
    sample_name: str
    seed: int
    kind: InputKind
    detail: Any = None

    @classmethod
    def from_draw(cls, size: float, draw: Draw, step: StepRecord, detail: Any = None) -> "WorstCase":
        stats = draw.stats
        return cls(size, step, stats.index, stats.sample.name, draw.seed, draw.kind, detail)

    def before_after(
        self, marked: Array | Tensor | None = None, *, masks: bool = True
    ) -> tuple[Evidence, ...]:
        """Before and after the step."""
        name = self.step.name or "the pipeline"
        before, after = (for_display(each, masks) for each in (self.step.before, self.step.after))
        what = (
            "Before"
            if self.kind in (InputKind.DATA, InputKind.TRACED, InputKind.SINGLE_CLASS)
            else "A probe, before"
        )
        pixels = None if marked is None else torch.as_tensor(marked).reshape(after.size)
        return Evidence(f"{what} {name}", before), Evidence(f"After {name}", after, pixels)


class StepScores:
    """For each step, a size from every draw that measured one, and the case of the largest."""

    def __init__(self) -> None:
        self._sizes: dict[str | None, list[float]] = {}
        self._worst: dict[str | None, WorstCase] = {}

    def add(self, size: float, draw: Draw, step: StepRecord, detail: Any = None) -> None:
        self.count(size, step.name)
        if step.name not in self._worst or size > self._worst[step.name].size:
            self._worst[step.name] = WorstCase.from_draw(size, draw, step, detail)

    def count(self, size: float, name: str | None) -> None:
        """A size alone, for a step that has its case."""
        self._sizes.setdefault(name, []).append(size)

    @property
    def steps(self) -> list[str | None]:
        return list(self._sizes)

    def __contains__(self, name: str | None) -> bool:
        return name in self._sizes

    def __iter__(self) -> Iterator[tuple[WorstCase, Array]]:
        return ((self._worst[name], np.array(sizes)) for name, sizes in self._sizes.items())


class Check:
    """Watches draws. It says of each whether it could `mark_measured` it or had to `mark_unmeasured` it.

    It passes only if every step that acted was also measured, and no sign of a fault is left unconfirmed.
    """

    name: ClassVar[str]
    input_kinds: ClassVar[tuple[InputKind, ...]]
    needs_coordinates: ClassVar[bool] = False  # it takes the mask's word for where the pixels went
    min_measured_share: ClassVar[float] = 0.0  # the share of a step's draws, where one is not enough

    def __init__(self, adapter: Adapter) -> None:
        self.adapter = adapter
        self.unmeasured_reason = PROBE_FAILED
        self.applies = False  # the data has what it looks at
        self.measured_draws = 0
        self.measured: Counter[str | None] = Counter()  # draws, by the steps that acted in them
        self._missed: Counter[str | None] = Counter()

    def observe(self, draw: Draw) -> None:
        raise NotImplementedError

    def findings(self) -> Iterable[Finding]:
        raise NotImplementedError

    def suspect_steps(self) -> Iterable[str | None]:
        """The steps that showed the fault, if only in too few draws for a finding."""
        return ()

    def mark_measured(self, draw: Draw, steps: Iterable[str | None] | None = None) -> None:
        """The fault would have shown in this draw, in these steps or in all that acted."""
        self.applies = True
        self.measured_draws += 1
        self.measured.update(draw.data_draw.active_steps if steps is None else steps)

    def mark_unmeasured(self, draw: Draw, why: str, steps: Iterable[str | None] | None = None) -> None:
        """The fault would not have shown."""
        self.applies, self.unmeasured_reason = True, why
        self._missed.update(draw.data_draw.active_steps if steps is None else steps)

    def uncertain_steps(self) -> dict[str | None, str]:
        """The steps that it cannot clear, each with the reason."""
        found = {}
        for name in sorted(self._missed, key=self.step_index):
            measured, draws = self.measured[name], self.measured[name] + self._missed[name]
            if measured < max(1, self.min_measured_share * draws):
                found[name] = (
                    f"{name or 'The pipeline'} could be measured in {measured or 'none'} of the "
                    f"{pluralise(draws, 'draw')} that tried. {self.unmeasured_reason}"
                )
        for name in self.suspect_steps():
            found[name] = (
                f"{name or 'The pipeline'} seemed to have this fault, but in too few draws to be sure."
            )
        return found

    def not_checked_reason(self) -> str | None:
        """Why it has not passed, though it has no findings."""
        return (
            next(iter(self.uncertain_steps().values()), None)
            if self.measured_draws
            else self.unmeasured_reason
        )

    def step_index(self, name: str | None) -> int:
        return self.adapter.steps.index(name) if name in self.adapter.steps else -1

    def finding(
        self,
        severity: Severity,
        case: WorstCase,
        message: str,
        evidence: Sequence[Evidence],
        fault: str = "",
        **terms: Any,
    ) -> Finding:
        """`fault` picks among a check's fixes, and `terms` fill them in."""
        key = f"{self.name} {fault}".strip()
        return Finding(
            self.name,
            severity=severity,
            step=case.step.name,
            message=message,
            fix=fix_message(key, self.adapter.library, terms),
            sample_index=case.sample_index,
            sample_name=case.sample_name,
            seed=case.seed,
            _evidence=tuple(evidence),
            _auto_fix=find_auto_fix(key, self.adapter, case.step, terms),
        )


def for_display(sample: Sample, masks: bool = True) -> Sample:
    """`sample` with a value range that displays it, whatever a pipeline has made of its values."""
    sample = sample if masks else sample._replace_unchecked(mask=None, planes=None)
    if not sample.image.is_floating_point() or isinstance(sample.value_range[0], Tensor):
        return sample
    low, high = finite_min_max(subsample(sample))
    black, white = (float(level) for level in sample.value_range)
    slack = 0.25 * abs(white - black)
    fits = min(black, white) - slack <= low and high <= max(black, white) + slack
    return sample if fits else sample._replace_unchecked(value_range=(low, high if high > low else low + 1))


def finite_min_max(values: Array) -> tuple[float, float]:
    finite = values[np.isfinite(values)]
    return (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)


def image_min_max(sample: Sample) -> tuple[float, float]:
    """The lowest and the highest of all its values, for a message. A subset of the pixels would miss them."""
    return finite_min_max(as_array(without_alpha(sample)))


def describe_values(sample: Sample) -> str:
    """Such as "uint8 values from 3 to 250"."""
    low, high = image_min_max(sample)
    return f"{dtype_name(sample.image.dtype)} values from {low:.4g} to {high:.5g}"


def max_channel_range(values: Array) -> float:
    """Among the channels of (C, N) values."""
    return max(high - low for low, high in map(finite_min_max, values))


def describe_frequency(count: int, total: int) -> str:
    return f"in {count} of {total} draws" if total > 1 else "in this draw"
