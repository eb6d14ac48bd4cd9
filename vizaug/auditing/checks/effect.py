"""Steps that never change anything, and pipelines that do not run."""

import contextlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from vizaug.auditing.adapters.base import Adapter, Step
from vizaug.auditing.checks.base import Case, Check, Tally, of_draws, shown
from vizaug.auditing.draws import Draw, Kind, alters, changes
from vizaug.auditing.findings import FAILS, Exhibit, Finding
from vizaug.auditing.guards import is_guard

_BAD_LUCK = 0.002


class NoEffect(Check):
    name = "no-effect"
    watches = tuple(Kind)

    def __init__(self, adapter: Adapter) -> None:
        super().__init__(adapter)
        self._idle: set[str | None] = set(adapter.steps) or {None}
        self._runs: Counter[str | None] = Counter()
        self._tried: set[str] = set()
        self._tells_runs = False
        self._draws = 0
        self._first: Case | None = None

    def see(self, draw: Draw) -> None:
        if draw.kind is Kind.DATA and not draw.trace.failure:
            self._draws += 1
            self._first = self._first or Case.of(0, draw, Step(None, draw.source, draw.last))
            self._tells_runs = draw.trace.ran is not None
            self._runs.update(draw.trace.ran or ())
        self._idle -= draw.trace.skipped
        if draw.trace.ran is None or self._idle & draw.trace.ran:
            for step in draw.steps:
                if step.name in self._idle and self._is_alive(step):
                    self._idle.remove(step.name)

    def doubt(self) -> str | None:
        for name in self.adapter.steps or (None,):
            if name in self._idle and not self._is_sure(name):
                return f"{name or 'The pipeline'} did nothing, but may only need more draws."
        return None

    def _is_alive(self, step: Step) -> bool:
        if step.name is None:
            return changes(step)
        if self.adapter.chance(step.name) < 1:  # some convert even when their gate stays shut
            return step.mixes or alters(step) or (self._tells_runs and changes(step))
        if step.mixes or alters(step) or (step.converts and step.before.size == step.after.size):
            return True
        if step.name not in self._tried:
            self._tried.add(step.name)
            with contextlib.suppress(Exception):  # a step may refuse to stand alone
                return is_guard(self.adapter, step)
            return changes(step)
        return False

    def _is_sure(self, name: str | None) -> bool:
        chance = 1.0 if name is None else self.adapter.chance(name)
        if chance == 0:
            return True
        if self._tells_runs and self._runs[name] >= 10:
            return True
        # A step that runs may still draw "leave it as it is".
        return (1 - chance / 2) ** self._draws < _BAD_LUCK

    def findings(self) -> Iterator[Finding]:
        for name in self.adapter.steps or (None,):
            if self._first is not None and name in self._idle and self._is_sure(name):
                case = self._first._replace(step=self._first.step._replace(name=name))
                never_runs = name is not None and self.adapter.chance(name) == 0
                cause = "Its probability is 0, so it" if never_runs else "It"
                draws = f"any of {self._draws} draws" if self._draws > 1 else "this draw"
                message = f"{cause} changed no pixel and no label in {draws}."
                evidence = [
                    Exhibit("Source", shown(case.step.before)),
                    Exhibit("Output", shown(case.step.after)),
                ]
                yield self.finding("warning", case, message, evidence)


class Fails(Check):
    name = FAILS
    watches = (Kind.DATA,)

    def __init__(self, adapter: Adapter) -> None:
        super().__init__(adapter)
        self._failures = Tally()
        self._draws = 0

    def see(self, draw: Draw) -> None:
        self._draws += 1
        if (failure := draw.trace.failure) is not None:
            self._failures.add(0, draw, Step(failure.step, draw.source, draw.last), failure)

    def findings(self) -> Iterator[Finding]:
        for case, sizes in self._failures:
            message = f"It fails {of_draws(len(sizes), self._draws)}. {case.detail.reason}"
            evidence = [Exhibit("Source", shown(case.step.before))]
            if case.step.after is not case.step.before:
                evidence.append(Exhibit("The last usable result", shown(case.step.after)))
            if case.detail.sizes_differ:
                finding = self.finding("error", case, message, evidence, "sizes")
                yield replace(finding, check="misaligned")
            else:
                yield self.finding("error", case, message, evidence)
