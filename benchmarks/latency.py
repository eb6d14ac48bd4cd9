"""Measures a control's latency in Chromium, against the floor: an empty Streamlit page with one slider.

Times are taken in the page, from the key press to the animation frame that paints the answer:

    measure(Case("Patches: temperature", path="patches", control="temperature", canvas="Level 0"))
"""

import contextlib
import itertools
import statistics
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path

from playwright.sync_api import Browser, Locator, Page

from benchmarks.link import slow_link
from benchmarks.timing import print_table
from tests.helpers.browser import chromium, picture, serve, visit

ROUNDS = 16
WARM_UP = 4
SLOW_LINK = {"latency_ms": 50, "bits_a_second": 10**7}

FLOOR_PAGE = """
import gc
import streamlit as st
import torch

st.cache_resource(lambda: (gc.collect(), gc.freeze()))()
st.text(st.slider("Value", 0, 100, 50))
"""

# Records when the user acts, and when each change of `node` is painted.
_WATCH = """node => {
    window.painted = [];
    for (const type of ["keydown", "pointerup"]) {
        document.addEventListener(type, (event) => (window.acted = event.timeStamp), true);
    }
    // Zooming or hovering draws the same frame again, which is no answer.
    const state = () => node.dataset.frame ?? node.textContent;
    let last = state();
    const watcher = new MutationObserver(() => {
        if (last !== (last = state())) requestAnimationFrame(() => painted.push(performance.now()));
    });
    const changes = { subtree: true, characterData: true, childList: true, attributeFilter: ["data-frame"] };
    watcher.observe(node, changes);
}"""

# Ends once the answer is painted and the page has rested, so that no press pays for the one before.
_RESTED = """async (quietMs) => {
    const app = document.querySelector("[data-test-script-state]");
    const isBusy = () =>
        !painted.length ||
        app.dataset.testScriptState !== "notRunning" ||
        document.documentElement.dataset.busy === "true";
    for (let [stillMs, allMs] = [0, 0]; stillMs < quietMs; allMs += 100) {
        if (allMs > 60000) throw new Error("The page did not answer and rest within a minute.");
        await new Promise((done) => setTimeout(done, 100));
        stillMs = isBusy() ? 0 : stillMs + 100;
    }
}"""
# One move for each frame of the display, as a browser delivers them. Playwright's mouse would wait for the
# page after each move, and so set the pace itself.
_DRAG = """async (slider, { x, width }) => {
    for (let move = 1; move <= 200; move++) {
        await new Promise(requestAnimationFrame);
        const clientX = x + width * (1 - 0.4 * Math.abs((move % 100) / 50 - 1));
        slider.dispatchEvent(new PointerEvent("pointermove", { clientX, bubbles: true }));
    }
}"""
_QUIET_MS = 300  # the values under the pointer are fetched in this time


@dataclass(frozen=True)
class Case:
    """One control, and the canvas that answers it.

    Attributes:
        path: The page's path, such as "masks".
        control: A slider's accessible name; or a function that finds whatever else takes the `keys`.
        canvas: The title of a panel or plot.
        is_dragged: Also measures the time between frames while the slider is dragged.
        prepare: Brings the page into the state to measure, such as by an upload.
        keys: Pressed in turn. The second undoes the first.
        is_remote: The browser reaches the server over `SLOW_LINK`.
    """

    name: str
    _: KW_ONLY
    path: str = ""
    control: str | Callable[[Page], Locator]
    canvas: str
    is_dragged: bool = False
    prepare: Callable[[Page], object] | None = None
    keys: tuple[str, str] = ("ArrowRight", "ArrowLeft")
    is_remote: bool = False

    def find_control(self, page: Page) -> Locator:
        if isinstance(self.control, str):
            return page.get_by_role("slider", name=self.control, exact=True)
        return self.control(page)


_FLOOR = Case("Floor: an empty page, one slider", control=lambda page: page.get_by_role("slider"), canvas="")


def measure(*cases: Case, rounds: int = ROUNDS) -> None:
    """Prints each case's latency beside the floor's. They take turns, each in a tab of its own."""
    with _pages(cases) as pages:
        times: dict[Case, list[float]] = {case: [] for case in pages}
        for turn in range(WARM_UP + rounds):
            for case, page in pages.items():
                times[case].append(_press(page, case.find_control(page), case.keys[turn % 2]))
        dragged = [case for case in cases if case.is_dragged]
        drags = {case: _drag(pages[case], case.find_control(pages[case])) for case in dragged}
    floor = statistics.median(times[_FLOOR][WARM_UP:])

    def row(work: str, series: list[float]) -> list[str]:
        ms = statistics.median(series)
        return [work, f"{ms:.0f}", f"{ms / floor:.2f}"]

    rows = [row(_FLOOR.name, [floor])]
    for case in cases:
        rows.append(row(f"{case.name}: key press to new pixels", times[case][WARM_UP:]))
        if case in drags:
            rows.append(row(f"{case.name}: between frames of a drag", drags[case][0]))
    print_table(["In Chromium", "ms", "× floor"], rows)
    for case, (gaps, backlog) in drags.items():
        print(
            f"{case.name}: {1000 / statistics.mean(gaps):.0f} frames a second in a drag, and {backlog} after "
            "release, the last lossless. More than 4 is a backlog."
        )


def floor_ms(browser: Browser, presses: int = ROUNDS) -> float:
    with _floor_page(browser) as page:
        slider = _FLOOR.find_control(page)
        times = [_press(page, slider, _FLOOR.keys[turn % 2]) for turn in range(WARM_UP + presses)]
    return statistics.median(times[WARM_UP:])


@contextlib.contextmanager
def _floor_page(browser: Browser) -> Iterator[Page]:
    with tempfile.TemporaryDirectory() as folder:
        (script := Path(folder) / "floor.py").write_text(FLOOR_PAGE)
        with serve(script) as address, visit(browser, address) as page:
            page.get_by_test_id("stText").evaluate(_WATCH)
            yield page


@contextlib.contextmanager
def _pages(cases: Sequence[Case]) -> Iterator[dict[Case, Page]]:
    with chromium() as browser, serve() as address, contextlib.ExitStack() as stack:
        pages = {_FLOOR: stack.enter_context(_floor_page(browser))}
        for case in cases:
            reached_at = stack.enter_context(slow_link(address, **SLOW_LINK)) if case.is_remote else address
            page = pages[case] = stack.enter_context(visit(browser, f"{reached_at}/{case.path}"))
            if case.prepare is not None:
                case.prepare(page)
            picture(page, case.canvas).evaluate(_WATCH)
        yield pages


def _press(page: Page, control: Locator, key: str) -> float:
    control.focus()
    page.evaluate("painted.length = 0")
    page.keyboard.press(key)
    page.wait_for_timeout(200)  # asking the page meanwhile would take time from it
    page.evaluate(_RESTED, _QUIET_MS)
    return page.evaluate("painted[0] - acted")


def _drag(page: Page, slider: Locator) -> tuple[list[float], int]:
    """The times between frames while the pointer moves, and the number of frames after it lets go."""
    rail = slider.bounding_box()
    level = rail["y"] + rail["height"] / 2
    page.evaluate("painted.length = 0")
    page.mouse.move(rail["x"] + 0.6 * rail["width"], level)
    page.mouse.down()
    slider.evaluate(_DRAG, rail)
    page.mouse.up()
    page.evaluate(_RESTED, _QUIET_MS)
    painted, released = page.evaluate("[painted, acted]")
    during = [moment for moment in painted if moment <= released]
    return [later - earlier for earlier, later in itertools.pairwise(during)], len(painted) - len(during)
