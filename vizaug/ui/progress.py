"""Progress bars for work over many files or draws."""

import time
from collections.abc import Iterator, Sequence
from typing import TypeVar

import streamlit as st

from vizaug.io.datasets.label_inference import ProgressCallback
from vizaug.ui.time_limits import reset_time_limit

T = TypeVar("T")

_PAUSE_S = 0.1
_NOTICED_S = 0.7


def progress_bar(things: str) -> ProgressCallback:
    """Call the result with (done, total), however often. Any other action of the user's ends the work."""
    bar, shown_at = st.progress(0.0), 0.0

    def report(done: int, total: int) -> None:
        nonlocal shown_at
        reset_time_limit()
        if done >= total:
            bar.empty()
        elif time.monotonic() - shown_at > _PAUSE_S:
            shown_at = time.monotonic()
            bar.progress(done / total, f"{done:,} of {total:,} {things}")

    return report


class DelayedProgress:
    """For work that is mostly quick. Make it in every run, with work or without, to keep its place."""

    def __init__(self, things: str) -> None:
        self._things, self._place = things, st.empty()

    def over(self, items: Sequence[T]) -> Iterator[T]:
        """Shows a bar once they take long. From then on, most actions of the user's end the work."""
        due_at, is_shown = time.monotonic() + _NOTICED_S, False
        for done, item in enumerate(items):
            if is_shown := time.monotonic() > due_at:
                self._place.progress(done / len(items), f"{done} of {len(items)} {self._things}")
            yield item
        if is_shown:
            self._place.empty()
