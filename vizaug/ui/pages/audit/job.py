"""An audit that goes on across reruns, and can be stopped."""

import threading
from collections.abc import Iterator, Sequence

import streamlit as st

from vizaug.auditing.auditor import Audit
from vizaug.auditing.findings import Report
from vizaug.auditing.replay import DrawReplay, replay_draw
from vizaug.core.sample import Sample
from vizaug.ui.text import escape_markdown
from vizaug.ui.time_limits import time_limit

# Other libraries draw from the process's own generators, which all visitors share. And a rerun starts in a
# new thread while the old one is still at work.
_TURN = threading.Lock()
_RUNS_FOR_A_PART = 10


class AuditJob:
    def __init__(self, pipeline: object, data: Sequence[Sample], draws: int, seed: int) -> None:
        self._audit = Audit(pipeline, data, draws=draws, seed=seed)
        self._parts: Iterator[tuple[float, str]] = iter(self._audit)
        self._report: Report | None = None
        self._share = 0.0
        self.is_stopped = False

    @property
    def should_run(self) -> bool:
        return not (self.is_stopped or self._audit.finished)

    @property
    def is_finished(self) -> bool:
        return self._audit.finished

    def work(self) -> None:
        """Shows a progress bar. Whatever the visitor does ends the call, and the next one carries on."""
        bar, shown = st.progress(self._share, "Starting"), None
        while self.should_run:
            self._share, status = self._advance()
            if shown != (shown := (round(self._share, 2), status)):
                bar.progress(self._share, escape_markdown(f"{self._share:.0%} · {status}"))

    def _advance(self) -> tuple[float, str]:
        with _TURN, time_limit(_RUNS_FOR_A_PART):
            self._report = None
            try:
                return next(self._parts, (1.0, "Done"))
            except Exception:
                self.is_stopped = True  # or every click would meet the same failure
                self._parts = iter(self._audit)
                raise

    def report(self) -> Report:
        """As far as it got. It stays the same object, so its pictures are sent once."""
        if (report := self._report) is None:
            with _TURN:
                report = self._report = self._audit.report()
        return report


def trace_run(pipeline: object, data: Sequence[Sample], index: int, seed: int) -> DrawReplay:
    with _TURN:
        return replay_draw(pipeline, data, index, seed)
