"""An audit that continues across reruns, and can be stopped."""

import threading
from collections.abc import Iterator, Sequence

import streamlit as st

from vizaug.auditing.auditor import Audit
from vizaug.auditing.replay import DrawReplay, replay_draw
from vizaug.auditing.report import Report
from vizaug.core.sample import Sample
from vizaug.views.text import escape_markdown
from vizaug.views.time_limits import time_limit

# Other libraries use global random generators, which all visitors share. Also, a rerun starts in a new
# thread while the old one may still be working.
_AUDIT_LOCK = threading.Lock()
_TIME_LIMIT_RUNS = 10  # each part of an audit gets this multiple of one run's time limit


class AuditJob:
    def __init__(self, pipeline: object, data: Sequence[Sample], draws: int, seed: int) -> None:
        self._audit = Audit(pipeline, data, draws=draws, seed=seed)
        self._progress: Iterator[tuple[float, str]] = iter(self._audit)
        self._report: Report | None = None
        self._fraction_done = 0.0
        self._is_stopped = False

    @property
    def should_run(self) -> bool:
        return not (self._is_stopped or self._audit.finished)

    @property
    def is_finished(self) -> bool:
        return self._audit.finished

    def stop(self) -> None:
        self._is_stopped = True

    def resume(self) -> None:
        self._is_stopped = False

    def work(self) -> None:
        """Runs the audit with a progress bar. Any user action interrupts it, and the next call resumes."""
        bar, shown = st.progress(self._fraction_done, "Starting"), None
        while self.should_run:
            self._fraction_done, status = self._advance()
            if shown != (shown := (round(self._fraction_done, 2), status)):
                bar.progress(self._fraction_done, escape_markdown(f"{self._fraction_done:.0%} · {status}"))

    def _advance(self) -> tuple[float, str]:
        with _AUDIT_LOCK, time_limit(_TIME_LIMIT_RUNS):
            self._report = None
            try:
                return next(self._progress, (1.0, "Done"))
            except Exception:
                self._is_stopped = True  # or every click would meet the same failure
                self._progress = iter(self._audit)
                raise

    def report(self) -> Report:
        """The report so far. It is cached, so that the viewer sends its images only once."""
        if (report := self._report) is None:
            with _AUDIT_LOCK:
                report = self._report = self._audit.report()
        return report


def trace_run(pipeline: object, data: Sequence[Sample], index: int, seed: int) -> DrawReplay:
    with _AUDIT_LOCK:
        return replay_draw(pipeline, data, index, seed)
