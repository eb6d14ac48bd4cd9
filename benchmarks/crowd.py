"""Many visitors at once, each in a Chromium page of their own, against the floor of benchmarks.app.

Every visitor steps a slider of the Playground at a steady pace, and their turns are spread evenly. A change
is timed in the page, from when it was due to the animation frame that paints the answer. The browsers share
the machine with the server, which in a real class they do not: the server's own processor time is given too.
In a crowd, lossless pictures, badges and tabs wait: the table tells for how long after the last change.
"""

import contextlib
import statistics
import tempfile
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from playwright.sync_api import Browser

from benchmarks.app import _FLOOR, _WATCH, FLOOR_PAGE, WARM_UP, _press
from benchmarks.timing import print_table
from benchmarks.visitors import (
    errors_on,
    finish_changes,
    finish_upload,
    photo_and_mask,
    start_changes,
    start_upload,
)
from tests.helpers.browser import LOOPBACK, chromium, serve, server_process, visit, wait_until_drawn

FLOOR_PRESSES = 12


@dataclass(frozen=True)
class Crowd:
    """A class also uploads photos."""

    name: str
    visitors: int
    period_s: float
    changes: int
    is_class: bool = False


TEAM = Crowd("8 browsers, a change a second each", 8, 1, changes=15)
CLASS = Crowd(
    "--classroom: 30 with a 12-megapixel upload, a change every 5 s each",
    visitors=30,
    period_s=5,
    changes=5,
    is_class=True,
)


def main(crowds: tuple[Crowd, ...] = (TEAM, CLASS), port: int | None = None) -> None:
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        floor_ms = _floor(browser, Path(folder), port)
        rows = [[_FLOOR.name, f"{floor_ms:.0f}", "1.00", "", "", "", "", ""]]
        rows += [_row(crowd, browser, Path(folder), floor_ms, port) for crowd in crowds]
    titles = ["Median ms", "× floor", "90th percentile", "Server's CPU ms a change", "All at rest after, s"]
    print_table(["In Chromium", *titles, "Peak GiB", "Errors"], rows)


def _floor(browser: Browser, folder: Path, port: int | None) -> float:
    (script := folder / "floor.py").write_text(FLOOR_PAGE)
    with serve(script, port) as address, visit(browser, address) as page:
        page.get_by_test_id("stText").evaluate(_WATCH)
        slider = _FLOOR.find_control(page)
        times = [_press(page, slider, _FLOOR.keys[turn % 2]) for turn in range(WARM_UP + FLOOR_PRESSES)]
    return statistics.median(times[WARM_UP:])


def _row(crowd: Crowd, browser: Browser, folder: Path, floor_ms: float, port: int | None) -> list[str]:
    flags = ["--classroom", "--host", LOOPBACK] if crowd.is_class else []
    with (
        serve(port=port, flags=flags) as address,
        _watching_memory(address) as sizes,
        contextlib.ExitStack() as stack,
    ):
        pages = []
        for _ in range(crowd.visitors):
            pages.append(stack.enter_context(visit(browser, address)))
        for page in pages:
            wait_until_drawn(page)
        if crowd.is_class:  # all at once, as when the teacher says so
            files = photo_and_mask()
            for number, page in enumerate(pages):
                start_upload(page, folder, number, files)
            for number, page in enumerate(pages):
                finish_upload(page, number)
        start_at = time.time() + 2 + 0.15 * len(pages)
        for place, page in enumerate(pages):
            start_changes(page, crowd.changes, crowd.period_s, start_at + crowd.period_s * place / len(pages))
        spent_s = -sum(server_process(address).cpu_times()[:2])
        times = [each for page in pages for each in finish_changes(page)]
        spent_s += sum(server_process(address).cpu_times()[:2])
        ended_at = time.monotonic()
        for page in pages:
            wait_until_drawn(page)
        settled_s = time.monotonic() - ended_at
        errors = sum(map(errors_on, pages))
    ms, peak_gib = statistics.median(times), max(sizes) / 2**30
    return [
        crowd.name,
        f"{ms:.0f}",
        f"{ms / floor_ms:.2f}",
        f"{statistics.quantiles(times, n=10)[-1]:.0f}",
        f"{1000 * spent_s / len(times):.0f}",
        f"{settled_s:.1f}",
        f"{peak_gib:.2f}",
        str(errors),
    ]


@contextlib.contextmanager
def _watching_memory(address: str) -> Iterator[list[int]]:
    """The server's resident bytes, ten times a second."""
    server, sizes, is_done = server_process(address), [], threading.Event()

    def watch() -> None:
        while not is_done.wait(0.1):
            sizes.append(server.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield sizes
    finally:
        is_done.set()
        watcher.join()


if __name__ == "__main__":
    main()
