"""Lets slow work tell the visitor how far it is, and lets the visitor interrupt it."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from typing import TypeVar

from vizaug.io.datasets.label_inference import ProgressCallback
from vizaug.views.time_limits import reset_time_limit

T = TypeVar("T")
Reporter = Callable[[float | None, str], None]

_reporter: ContextVar[Reporter | None] = ContextVar("reporter", default=None)


class Interrupted(BaseException):
    """The visitor wants something else. It is no Exception, so that error handlers let it pass."""


@contextlib.contextmanager
def reporting_to(reporter: Reporter) -> Iterator[None]:
    token = _reporter.set(reporter)
    try:
        yield
    finally:
        _reporter.reset(token)


def report_progress(fraction: float | None, text: str) -> None:
    """May raise `Interrupted`, unless `fraction` is None, which stands for a wait of unknown length."""
    if (reporter := _reporter.get()) is not None:
        reporter(fraction, text)


def progress_callback(unit: str) -> ProgressCallback:
    """A (done, total) callback for a `Task`. Each call starts the time limit anew."""

    def report(done: int, total: int) -> None:
        reset_time_limit()
        report_progress(done / max(total, 1), f"{done:,} of {total:,} {unit}")

    return report


def with_progress(items: Sequence[T], unit: str) -> Iterator[T]:
    """For loops within a view. A bar appears only if they turn out to be slow."""
    for done, item in enumerate(items):
        report_progress(done / len(items), f"{done} of {len(items)} {unit}")
        yield item
