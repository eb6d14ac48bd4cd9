"""Makes the animation and the screenshots in docs/images. Run it with `python -m tools.screenshots`."""

import io
from collections.abc import Iterator

from PIL import Image
from playwright.sync_api import Page

from tests.helpers.browser import ROOT, chromium, serve, visit, wait_until_drawn

FOLDER = ROOT / "docs" / "images"
# Each page's address, and the title of a picture that it ends up showing.
PAGES = {
    "audit": ("audit", "After"),
    "masks": ("masks", "Ids"),
    "patches": ("patches", "Patch 8"),
    "volumes": ("volumes", "Output · axial"),
    "resampling": ("resampling", "Difference"),
    "lessons": ("lessons?lesson=padding", "Right"),
}
ANIMATION_WIDTH = 1152


def main() -> None:
    FOLDER.mkdir(parents=True, exist_ok=True)
    with serve() as address, chromium() as browser:
        with visit(browser, address) as page:
            frames, times = zip(*_tuning(page), strict=True)
        target = FOLDER / "playground.webp"
        frames[0].save(target, save_all=True, append_images=frames[1:], duration=times, loop=0, quality=80)
        for name, (path, title) in PAGES.items():
            with visit(browser, f"{address}/{path}") as page:
                _screen(page, title).save(FOLDER / f"{name}.webp", quality=88)
    print(f"Wrote {FOLDER.relative_to(ROOT)}")


def _tuning(page: Page) -> Iterator[tuple[Image.Image, int]]:
    """Frames, with their milliseconds, of a slider being dragged and then of other seeds."""

    def frame() -> Image.Image:
        screen = _screen(page, "Output")
        screen.thumbnail((ANIMATION_WIDTH, ANIMATION_WIDTH), Image.Resampling.LANCZOS)
        return screen

    yield frame(), 1000
    slider = page.get_by_role("slider", name="RandomRotation degrees high", exact=True)
    for key in ("ArrowRight",) * 8 + ("ArrowLeft",) * 8:
        for _ in range(6):
            slider.press(key)
        yield frame(), 140
    for _ in range(4):
        page.get_by_role("button", name="Next seed").click()
        yield frame(), 900


def _screen(page: Page, title: str) -> Image.Image:
    wait_until_drawn(page, title)
    page.wait_for_timeout(500)  # for transitions, and what waits until the page rests
    wait_until_drawn(page, title)
    return Image.open(io.BytesIO(page.screenshot())).convert("RGB")


if __name__ == "__main__":
    main()
