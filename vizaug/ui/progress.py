"""Progress bars for work over many files or draws."""

import time
from collections.abc import Iterator, Sequence
from typing import TypeVar

import streamlit as st

from vizaug.io.datasets.label_inference import ProgressCallback
from vizaug.ui.time_limits import reset_time_limit

T = TypeVar("T")

_UPDATE_INTERVAL_S = 0.1
_DELAY_S = 0.7


def progress_bar(unit: str) -> ProgressCallback:
    """Shows a bar, and returns its (done, total) callback. Any action of the user's interrupts the work."""
    bar, shown_at = st.progress(0.0), 0.0

    def report(done: int, total: int) -> None:
        nonlocal shown_at
        reset_time_limit()
        if done >= total:
            bar.empty()
        elif time.monotonic() - shown_at > _UPDATE_INTERVAL_S:
            shown_at = time.monotonic()
            bar.progress(done / total, f"{done:,} of {total:,} {unit}")

    return report


class DelayedProgress:
    """A bar that appears only if the work is slow. Create it in every run, to keep the layout stable."""

    def __init__(self, unit: str) -> None:
        self._unit, self._placeholder = unit, st.empty()

    def over(self, items: Sequence[T]) -> Iterator[T]:
        """Yields the items. Once the bar shows, most actions of the user's interrupt the work."""
        due_at, is_shown = time.monotonic() + _DELAY_S, False
        for done, item in enumerate(items):
            if is_shown := time.monotonic() > due_at:
                self._placeholder.progress(done / len(items), f"{done} of {len(items)} {self._unit}")
            yield item
        if is_shown:
            self._placeholder.empty()
