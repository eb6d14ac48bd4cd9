"""Finds steps that never change anything, and pipelines that raise."""

import contextlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from vizaug.auditing.adapters.base import Adapter, StepRecord
from vizaug.auditing.checks.base import Check, StepScores, WorstCase, describe_frequency
from vizaug.auditing.conditional_steps import is_conditional_step
from vizaug.auditing.draws import Draw, InputKind, changes_values, changes_values_or_dtype
from vizaug.auditing.findings import FAILURE_CHECK, Evidence, Finding
from vizaug.auditing.value_stats import for_display

_FALSE_ALARM_RATE = 0.002  # the accepted chance that a working step did nothing in all draws
_MIN_IDLE_RUNS = 10  # enough to be sure, where the pipeline reports which steps ran


class NoEffectCheck(Check):
    name = "no-effect"
    input_kinds = tuple(InputKind)

    def __init__(self, adapter: Adapter) -> None:
        super().__init__(adapter)
        self._idle: set[str | None] = set(adapter.steps) or {None}
        self._runs: Counter[str | None] = Counter()
        self._tested_alone: set[str] = set()
        self._reports_runs = False
        self._draws = 0
        self._first_case: WorstCase | None = None

    def observe(self, draw: Draw) -> None:
        if draw.kind is InputKind.DATA and not draw.trace.failure:
            self._draws += 1
            self._first_case = self._first_case or WorstCase.of_whole_run(draw)
            self._reports_runs = draw.trace.ran is not None
            self._runs.update(draw.trace.ran or ())
        self._idle -= draw.trace.skipped
        if draw.trace.ran is None or self._idle & draw.trace.ran:
            for step in draw.steps:
                if step.name in self._idle and self._has_effect(step):
                    self._idle.remove(step.name)

    def not_checked_reason(self) -> str | None:
        for name in self.adapter.steps or (None,):
            if name in self._idle and not self._has_enough_draws(name):
                return f"{name or 'The pipeline'} did nothing, but may only need more draws."
        return None

    def _has_effect(self, step: StepRecord) -> bool:
        if step.name is None:
            return changes_values_or_dtype(step)
        if self.adapter.probability(step.name) < 1:  # some steps convert the dtype even when `p` skips them
            has_effect = changes_values_or_dtype if self._reports_runs else changes_values
            return step.mixes or has_effect(step)
        if step.mixes or changes_values(step) or (step.converts and step.before.size == step.after.size):
            return True
        if step.name not in self._tested_alone:
            self._tested_alone.add(step.name)
            with contextlib.suppress(Exception):  # a step may fail when run alone
                return is_conditional_step(self.adapter, step)
            return changes_values_or_dtype(step)
        return False

    def _has_enough_draws(self, name: str | None) -> bool:
        probability = 1.0 if name is None else self.adapter.probability(name)
        if probability == 0:
            return True
        if self._reports_runs and self._runs[name] >= _MIN_IDLE_RUNS:
            return True
        # A step that runs may still draw the identity, so assume that it acts only half as often.
        return (1 - probability / 2) ** self._draws < _FALSE_ALARM_RATE

    def findings(self) -> Iterator[Finding]:
        for name in self.adapter.steps or (None,):
            if self._first_case is not None and name in self._idle and self._has_enough_draws(name):
                case = self._first_case._replace(step=self._first_case.step._replace(name=name))
                never_runs = name is not None and self.adapter.probability(name) == 0
                cause = "Its probability is 0, so it" if never_runs else "It"
                draws = f"any of {self._draws} draws" if self._draws > 1 else "this draw"
                message = f"{cause} changed no pixel and no label in {draws}."
                source, output = for_display(case.step.before), for_display(case.step.after)
                evidence = [Evidence("Source", source), Evidence("Output", output)]
                yield self.make_finding("warning", case, message, evidence=evidence)


class FailureCheck(Check):
    name = FAILURE_CHECK
    input_kinds = (InputKind.DATA,)

    def __init__(self, adapter: Adapter) -> None:
        super().__init__(adapter)
        self._failures = StepScores()
        self._draws = 0

    def observe(self, draw: Draw) -> None:
        self._draws += 1
        if (failure := draw.trace.failure) is not None:
            self._failures.add(0, draw, StepRecord(failure.step, draw.source, draw.last), failure)

    def findings(self) -> Iterator[Finding]:
        for case, scores in self._failures:
            message = f"It fails {describe_frequency(len(scores), self._draws)}. {case.detail.reason}"
            evidence = [Evidence("Source", for_display(case.step.before))]
            if case.step.after is not case.step.before:
                evidence.append(Evidence("The last usable result", for_display(case.step.after)))
            if case.detail.size_mismatch:
                finding = self.make_finding("error", case, message, "sizes", evidence)
                yield replace(finding, check="misaligned")
            else:
                yield self.make_finding("error", case, message, evidence=evidence)
