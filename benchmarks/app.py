"""The app's table: each page's main control in Chromium, against an empty Streamlit page.

`crowd` has the row for a class, and each page's own module has more of its controls.
"""

import tempfile
from dataclasses import replace
from pathlib import Path

import torch
from playwright.sync_api import Page

import vizaug as va
from benchmarks import masks_page, patches, resizing, volumes
from benchmarks.latency import Case, measure
from benchmarks.lessons import lesson_case
from benchmarks.timing import medians
from benchmarks.visitors import CANVAS, SLIDER, photo_and_mask, upload_photo
from tests.helpers.browser import wait_until_drawn
from vizaug.server.process import torch_thread_count
from vizaug.views.lessons.lesson import all_lessons
from vizaug.views.recipe import DEFAULT_SEED, default_recipe

HUGE_SIZE = (8688, 5792)
PLAYGROUND = Case("Playground", control=SLIDER, canvas=CANVAS)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:

        def upload(page: Page) -> None:
            wait_until_drawn(page)
            upload_photo(page, Path(folder), 0, photo_and_mask(HUGE_SIZE))

        measure(
            replace(PLAYGROUND, is_dragged=True),
            replace(PLAYGROUND, name="16 draws", canvas="Seed ", prepare=_open_draws),
            replace(PLAYGROUND, name="50 megapixels with a mask", prepare=upload),
            replace(PLAYGROUND, name="Over 50 ms and 10 Mbit/s", is_remote=True),
            masks_page.BOUNDARY_RULE,
            *patches.CASES,
            volumes.ROTATION,
            resizing.SCALE,
            lesson_case(all_lessons()["padding"]),
            rounds=12,
        )
        library_ms = _library_ms(*sorted(Path(folder).iterdir()))
    print(f"At 50 megapixels, the library alone takes {library_ms:.0f} ms.")


def _open_draws(page: Page) -> None:
    page.get_by_role("tab", name="Draws").click()


def _library_ms(photo: Path, mask: Path) -> float:
    """The opening recipe's run on these files, with as many threads as the app gives it."""
    torch.set_num_threads(torch_thread_count())
    sample, pipeline = va.load(photo, mask), default_recipe().pipeline()
    return medians({"run": lambda: pipeline.run(sample, seed=DEFAULT_SEED)}, rounds=7)["run"]


if __name__ == "__main__":
    main()
