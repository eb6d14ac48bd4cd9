"""The Playground's latency in Chromium, against the floor: an empty Streamlit page with one slider.

Run it with `python -m benchmarks.app`. Times are taken in the page, from the key press to the animation
frame that paints the answer. Another page's benchmark is:

    def main() -> None:
        measure(Case("Patches: temperature", path="patches", control="temperature", canvas="Level 0"))
"""

import contextlib
import itertools
import statistics
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from pathlib import Path

import torch
from playwright.sync_api import Locator, Page

import vizaug as va
from benchmarks.link import slow_link
from benchmarks.timing import medians, print_table
from benchmarks.visitors import CANVAS, SLIDER, finish_upload, photo_and_mask, start_upload
from tests.helpers.browser import chromium, picture, serve, visit, wait_until_drawn
from vizaug.server.process import torch_thread_count
from vizaug.views.recipe import DEFAULT_SEED, default_recipe

ROUNDS = 16
WARM_UP = 4
HUGE_SIZE = (8688, 5792)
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
        [...(window.vizaugChannels ?? [])].some((channel) => channel.busy);
    for (let [stillMs, allMs] = [0, 0]; stillMs < quietMs; allMs += 100) {
        if (allMs > 60000) throw new Error("The page did not answer and rest within a minute.");
        await new Promise((done) => setTimeout(done, 100));
        stillMs = isBusy() ? 0 : stillMs + 100;
    }
}"""
_QUIET_MS = 500  # the address is written in this time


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


PLAYGROUND = Case("Playground", control=SLIDER, canvas=CANVAS, is_dragged=True)
_FLOOR = Case("Floor: an empty page, one slider", control=lambda page: page.get_by_role("slider"), canvas="")


def main() -> None:
    still = replace(PLAYGROUND, is_dragged=False)
    with tempfile.TemporaryDirectory() as folder:
        files = photo_and_mask(HUGE_SIZE)

        def upload(page: Page) -> None:
            wait_until_drawn(page)
            start_upload(page, Path(folder), 0, files)
            finish_upload(page, 0)

        def open_draws(page: Page) -> None:
            page.get_by_role("tab", name="Draws").click()

        measure(
            PLAYGROUND,
            replace(still, name="16 draws", canvas="Seed ", prepare=open_draws),
        )
        measure(
            replace(still, name="Over 50 ms and 10 Mbit/s", is_remote=True),
            replace(still, name="50 megapixels with a mask", prepare=upload),
            rounds=8,
        )
        library_ms = _library_ms(*sorted(Path(folder).iterdir()))
    print(f"At 50 megapixels, the library alone takes {library_ms:.0f} ms.")


def _library_ms(photo: Path, mask: Path) -> float:
    """The opening recipe's run on these files, with as many threads as the app gives it."""
    torch.set_num_threads(torch_thread_count())
    sample, pipeline = va.load(photo, mask), default_recipe().pipeline()
    return medians({"run": lambda: pipeline.run(sample, seed=DEFAULT_SEED)}, rounds=7)["run"]


def measure(*cases: Case, rounds: int = ROUNDS) -> None:
    """Prints each case's latency beside the floor's. They take turns, each in a tab of its own."""
    with _pages(cases) as pages:
        times: dict[Case, list[float]] = {case: [] for case in pages}
        for turn in range(WARM_UP + rounds):
            for case, page in pages.items():
                times[case].append(_press(page, case.find_control(page), case.keys[turn % 2]))
        dragged = [case for case in cases if case.is_dragged]
        drags = {case: _drag(pages[case], case.find_control(pages[case])) for case in dragged}
    floor_ms = statistics.median(times[_FLOOR][WARM_UP:])

    def row(work: str, series: list[float]) -> list[str]:
        ms = statistics.median(series)
        return [work, f"{ms:.0f}", f"{ms / floor_ms:.2f}"]

    rows = [row(_FLOOR.name, [floor_ms])]
    for case in cases:
        rows.append(row(f"{case.name}: key press to new pixels", times[case][WARM_UP:]))
        if case in drags:
            rows.append(row(f"{case.name}: between frames of a drag", drags[case][0]))
    print_table(["In Chromium", "ms", "× floor"], rows)
    for case, (_, backlog) in drags.items():
        print(f"{case.name}: {backlog} frames after release, the last lossless. More than 4 is a backlog.")


@contextlib.contextmanager
def _pages(cases: Sequence[Case]) -> Iterator[dict[Case, Page]]:
    with tempfile.TemporaryDirectory() as folder, chromium() as browser, contextlib.ExitStack() as stack:
        script = Path(folder) / "floor.py"
        script.write_text(FLOOR_PAGE)
        floor_address, address = stack.enter_context(serve(script)), stack.enter_context(serve())
        pages = {_FLOOR: stack.enter_context(visit(browser, floor_address))}
        pages[_FLOOR].get_by_test_id("stText").evaluate(_WATCH)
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
    page.evaluate(_RESTED, _QUIET_MS if page.evaluate("'vizaugChannels' in window") else 100)
    return page.evaluate("painted[0] - acted")


def _drag(page: Page, slider: Locator) -> tuple[list[float], int]:
    """The times between frames while the pointer moves, and the number of frames after it lets go."""
    rail = slider.bounding_box()
    level = rail["y"] + rail["height"] / 2
    page.evaluate("painted.length = 0")
    page.mouse.move(rail["x"] + 0.6 * rail["width"], level)
    page.mouse.down()
    for share in (1.0, 0.6, 1.0, 0.6):
        page.mouse.move(rail["x"] + share * rail["width"], level, steps=50)
    page.mouse.up()
    page.evaluate(_RESTED, _QUIET_MS)
    painted, released = page.evaluate("[painted, acted]")
    during = [moment for moment in painted if moment <= released]
    return [later - earlier for earlier, later in itertools.pairwise(during)], len(painted) - len(during)


if __name__ == "__main__":
    main()
