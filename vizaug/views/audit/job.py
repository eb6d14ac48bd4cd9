"""An audit that can be stopped, and carried on."""

from collections.abc import Sequence

from vizaug.auditing.auditor import Audit
from vizaug.auditing.report import Report
from vizaug.core.sample import Sample
from vizaug.views.progress import report_progress
from vizaug.views.time_limits import reset_time_limit, time_limit

_TIME_LIMIT_RUNS = 10  # each part of an audit gets this multiple of one run's time limit


class AuditJob:
    def __init__(self, pipeline: object, data: Sequence[Sample], draws: int, seed: int) -> None:
        self._audit = Audit(pipeline, data, draws=draws, seed=seed)
        self._report: Report | None = None
        self.is_running = True

    @property
    def is_finished(self) -> bool:
        return self._audit.finished

    def stop(self) -> None:
        self.is_running = False

    def resume(self) -> None:
        self.is_running = True

    def work(self) -> None:
        """Any action of the user's interrupts it, and the next call carries on."""
        self._report = None
        with time_limit(_TIME_LIMIT_RUNS):
            for fraction, status in self._audit:
                reset_time_limit()
                report_progress(fraction, f"{fraction:.0%} · {status}")

    def report(self) -> Report:
        """The report so far. It is kept, so that the viewer sends its images only once."""
        self._report = self._report or self._audit.report()
        return self._report
