"""What a visitor does to the Playground, for the benchmarks of a shared server."""

import io
from pathlib import Path

import numpy as np
from PIL import Image
from playwright.sync_api import Page

from tests.helpers.browser import ROOT, picture, server_process, upload

PHOTO_SIZE = (4000, 3000)
SLIDER = "RandomRotation degrees high"
CANVAS = "Output"

# The page drives itself, so that the benchmark's own process takes no time from the server. A change that
# must wait for the one before is timed from when it was due.
_CHANGE = """(slider, [canvas, count, periodMs, startAt]) => {
    const pause = (ms) => new Promise((done) => setTimeout(done, ms));
    const painted = () => new Promise((done) => {
        const last = canvas.dataset.frame;
        const watcher = new MutationObserver(() => {
            // A lossless frame is the rest after the change before.
            if (canvas.dataset.frame === last || canvas.dataset.lossless === "true") return;
            watcher.disconnect();
            requestAnimationFrame(() => done(Date.now()));
        });
        watcher.observe(canvas, { attributeFilter: ["data-frame"] });
    });
    window.changes = (async () => {
        const times = [];
        for (let turn = 0; turn < count; turn++) {
            const due = periodMs ? startAt + turn * periodMs : Date.now();
            await pause(due - Date.now());
            const answer = painted();
            slider.stepUp(turn % 20 < 10 ? 1 : -1);
            slider.dispatchEvent(new Event("input", { bubbles: true }));
            const at = await Promise.race([answer, pause(60000)]);
            if (!at) throw new Error("A change got no answer in a minute.");
            times.push(at - due);
        }
        return times;
    })();
}"""


def start_changes(page: Page, count: int, period_s: float = 0, start_at: float = 0) -> None:
    """Steps a slider every `period_s` from the time `start_at`; without a period, as fast as frames come."""
    canvas = picture(page, CANVAS).element_handle()
    slider = page.get_by_role("slider", name=SLIDER, exact=True)
    slider.evaluate(_CHANGE, [canvas, count, period_s * 1000, start_at * 1000])


def finish_changes(page: Page) -> list[float]:
    """The milliseconds from each change to its pixels."""
    return page.evaluate("changes")


def errors_on(page: Page) -> int:
    return page.locator('[data-kind="error"], .toast').count()


def photo_and_mask(size: tuple[int, int] = PHOTO_SIZE) -> tuple[bytes, bytes]:
    """A JPEG of this (width, height) with a phone's grain and file size, and a PNG of class ids."""
    smooth = Image.open(ROOT / "sample_data/astronaut.png").convert("RGB").resize(size)
    grain = np.random.default_rng(0).integers(-9, 10, (*size[::-1], 1), dtype=np.int16)
    photo, mask = io.BytesIO(), io.BytesIO()
    Image.fromarray((np.array(smooth) + grain).clip(0, 255).astype(np.uint8)).save(photo, "JPEG", quality=92)
    ids = Image.open(ROOT / "sample_data/astronaut_mask.png")
    ids.resize(size, Image.Resampling.NEAREST).save(mask, "PNG")
    return photo.getvalue(), mask.getvalue()


def named_files(number: int, files: tuple[bytes, bytes]) -> dict[str, bytes]:
    """Each upload has bytes of its own, which a JPEG decoder skips."""
    comment = b"\xff\xfe\x00\x0a" + b"%08d" % number
    return {
        f"photo {number}.jpg": files[0][:2] + comment + files[0][2:],
        f"photo {number}_mask.png": files[1],
    }


def upload_photo(page: Page, folder: Path, number: int, files: tuple[bytes, bytes]) -> None:
    named = named_files(number, files)
    for name, data in named.items():
        (folder / name).write_bytes(data)
    upload(page, "upload-pictures", *(folder / name for name in named))


def resident_mib(address: str) -> float:
    return server_process(address).memory_info().rss / 2**20
