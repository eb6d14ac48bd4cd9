"""The base class of the checks, and their record of each step's worst draw."""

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
from vizaug.auditing.sample_stats import Array
from vizaug.auditing.value_stats import for_display
from vizaug.core.text import pluralise

NO_MASK = "The data has no masks, and the pipeline gets no boxes or keypoints."
NO_IDS = "The data has no masks of class ids."
PROBE_FAILED = "The pipeline does not run on this check's probe."
ONE_COLOUR = "The picture has one colour, so it has no range to compare."
NO_COORDINATES = "A mask of coordinates does not survive the pipeline, so its pixels cannot be traced."


class WorstCase(NamedTuple):
    """A step's worst draw. It keeps that step's input and output, and not the whole run."""

    score: float
    step: StepRecord
    sample_index: int
    sample_name: str
    seed: int
    kind: InputKind
    detail: Any = None

    @classmethod
    def from_draw(cls, score: float, draw: Draw, step: StepRecord, detail: Any = None) -> "WorstCase":
        stats = draw.stats
        return cls(score, step, stats.index, stats.sample.name, draw.seed, draw.kind, detail)

    @classmethod
    def of_whole_run(cls, draw: Draw) -> "WorstCase":
        return cls.from_draw(0, draw, StepRecord(None, draw.source, draw.last))

    def before_after(
        self, marked: Array | Tensor | None = None, *, masks: bool = True
    ) -> tuple[Evidence, ...]:
        """Pictures of the step's input and output. `marked` highlights pixels of the output."""
        name = self.step.name or "the pipeline"
        before, after = for_display(self.step.before, masks), for_display(self.step.after, masks)
        is_real = self.kind in (InputKind.DATA, InputKind.TRACED, InputKind.SINGLE_CLASS)
        prefix = "Before" if is_real else "A probe, before"
        pixels = None if marked is None else torch.as_tensor(marked).reshape(after.size)
        return Evidence(f"{prefix} {name}", before), Evidence(f"After {name}", after, pixels)


class StepScores:
    """For each step, how strong a fault was in each draw, and the draw with the highest score."""

    def __init__(self) -> None:
        self._scores: dict[str | None, list[float]] = {}
        self._worst: dict[str | None, WorstCase] = {}

    def add(self, score: float, draw: Draw, step: StepRecord, detail: Any = None) -> None:
        self.count(score, step.name)
        if step.name not in self._worst or score > self._worst[step.name].score:
            self._worst[step.name] = WorstCase.from_draw(score, draw, step, detail)

    def count(self, score: float, name: str | None) -> None:
        """Adds a score without a draw, for a step that already has a worst case."""
        self._scores.setdefault(name, []).append(score)

    @property
    def steps(self) -> list[str | None]:
        return list(self._scores)

    def __contains__(self, name: str | None) -> bool:
        return name in self._scores

    def __iter__(self) -> Iterator[tuple[WorstCase, Array]]:
        return ((self._worst[name], np.array(scores)) for name, scores in self._scores.items())


class Check:
    """Observes draws, and calls `mark_measured` or `mark_unmeasured` for each.

    A check passes only if every step that acted was measured, and no step is suspected of the fault.
    """

    name: ClassVar[str]
    input_kinds: ClassVar[tuple[InputKind, ...]]
    needs_coordinates: ClassVar[bool] = False  # it relies on the mask to trace where pixels went
    min_measured_share: ClassVar[float] = 0.0  # the share of a step's draws that must be measured to clear it
    shows_masks: ClassVar[bool] = True  # in a finding's default pictures
    unmeasured_reason = PROBE_FAILED

    def __init__(self, adapter: Adapter) -> None:
        self.adapter = adapter
        self.applies = False  # whether the data has the labels or values that it checks
        self.measured_draws = 0
        self.measured: Counter[str | None] = Counter()  # draws, by the steps that acted in them
        self._unmeasured: Counter[str | None] = Counter()

    def observe(self, draw: Draw) -> None:
        raise NotImplementedError

    def findings(self) -> Iterable[Finding]:
        raise NotImplementedError

    def suspect_steps(self) -> Iterable[str | None]:
        """The steps that showed the fault, if only in too few draws for a finding."""
        return ()

    def mark_measured(self, draw: Draw, steps: Iterable[str | None] | None = None) -> None:
        """Records that the fault would have shown in this draw, in `steps` or else in all that acted."""
        self.applies = True
        self.measured_draws += 1
        self.measured.update(draw.data_draw.active_steps if steps is None else steps)

    def mark_unmeasured(self, draw: Draw, reason: str, steps: Iterable[str | None] | None = None) -> None:
        """Records that the fault would not have shown in this draw."""
        self.applies, self.unmeasured_reason = True, reason
        self._unmeasured.update(draw.data_draw.active_steps if steps is None else steps)

    def uncertain_steps(self) -> dict[str | None, str]:
        """The steps that it cannot clear, each with the reason."""
        reasons = {}
        for name in sorted(self._unmeasured, key=self.step_index):
            measured, draws = self.measured[name], self.measured[name] + self._unmeasured[name]
            if measured < max(1, self.min_measured_share * draws):
                reasons[name] = (
                    f"{name or 'The pipeline'} could be measured in {measured or 'none'} of the "
                    f"{pluralise(draws, 'draw')} that tried. {self.unmeasured_reason}"
                )
        for name in self.suspect_steps():
            reasons[name] = (
                f"{name or 'The pipeline'} seemed to have this fault, but in too few draws to be sure."
            )
        return reasons

    def not_checked_reason(self) -> str | None:
        """Why a check without findings has not passed. None if it has."""
        if not self.measured_draws:
            return self.unmeasured_reason
        return next(iter(self.uncertain_steps().values()), None)

    @property
    def min_faulty_draws(self) -> int:
        """A finding usually needs two draws, since noise or erasing can imitate a fault in one."""
        return min(2, self.measured_draws)

    def step_index(self, name: str | None) -> int:
        return self.adapter.steps.index(name) if name in self.adapter.steps else -1

    def make_finding(
        self,
        severity: Severity,
        case: WorstCase,
        message: str,
        fault: str = "",
        evidence: Sequence[Evidence] = (),
        **terms: Any,
    ) -> Finding:
        """`fault` selects one of the check's texts in `fix_messages`, and `terms` fill its placeholders."""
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
            _evidence=tuple(evidence or case.before_after(masks=self.shows_masks)),
            _auto_fix=find_auto_fix(key, self.adapter, case.step, terms),
        )


def describe_frequency(count: int, total: int) -> str:
    return f"in {count} of {total} draws" if total > 1 else "in this draw"
