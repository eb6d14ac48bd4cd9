"""A progress bar for work over many files."""

import time

import streamlit as st

from vizaug.io.datasets.settling import Progress
from vizaug.ui.effort import renew_time_limit

_PAUSE_S = 0.1


def progress_bar(things: str) -> Progress:
    """Call the result with (done, total), however often. Any other action of the user's ends the work."""
    bar, shown_at = st.progress(0.0), 0.0

    def report(done: int, total: int) -> None:
        nonlocal shown_at
        renew_time_limit()
        if done >= total:
            bar.empty()
        elif time.monotonic() - shown_at > _PAUSE_S:
            shown_at = time.monotonic()
            bar.progress(done / total, f"{done:,} of {total:,} {things}")

    return report
