"""Two visitors of one `--classroom` server, on loopback."""

import os
import time
from unittest import mock

import numpy as np
import pytest
from browser import (
    LOOPBACK,
    canvas_pixels,
    chromium,
    picture,
    require_chromium,
    serve,
    server_process,
    visit,
    wait_until_drawn,
    widget,
)
from playwright.sync_api import expect
from upload_files import png

SETTINGS = {
    "VIZAUG_SHRINK_TO_MEGAPIXELS": "0.03",
    "VIZAUG_MAX_KEPT_UPLOADS_MB": "1",
    "STREAMLIT_SERVER_DISCONNECTED_SESSION_TTL": "5",
}


@pytest.fixture(scope="module")
def classroom():
    require_chromium()
    with (
        mock.patch.dict(os.environ, SETTINGS),
        serve(flags=["--classroom", "--host", LOOPBACK]) as address,
        chromium() as browser,
    ):
        yield browser, address


def shown(page, text):
    page.get_by_text(text).first.wait_for()


def upload(page, *files):
    payloads = [{"name": file.name, "mimeType": "image/png", "buffer": file.data} for file in files]
    widget(page, "upload-pictures").locator("input").set_input_files(payloads)


def type_into(page, name, value):
    box = page.get_by_role("spinbutton", name=name, exact=True)
    box.fill(str(value))
    box.press("Enter")


def grain(name, low):
    """About 260 kB, with values from `low` to 100 more."""
    return png(name, np.random.default_rng(low).integers(low, low + 100, (300, 400, 3), dtype=np.uint8))


def spools(address):
    """How many nameless files the server holds uploads in."""
    folder = f"/proc/{server_process(address).pid}/fd"
    sizes = []
    for entry in os.scandir(folder):
        try:
            sizes += [entry.stat().st_size] if entry.stat().st_nlink == 0 else []
        except FileNotFoundError:
            continue
    return sum(size > 200_000 for size in sizes)


def test_visitors_share_nothing_and_one_asking_too_much_harms_no_other(classroom):
    browser, address = classroom
    with visit(browser, address) as ann, visit(browser, address) as ben:
        for page, low in ((ann, 0), (ben, 150)):
            wait_until_drawn(page)
            upload(page, grain("photo.png", low))
            shown(page, "Shrunk from 300 × 400 to 150 × 200")
            wait_until_drawn(page)
        before = canvas_pixels(picture(ben, "Output"))
        assert canvas_pixels(picture(ann, "Source")).max() < 100 < canvas_pixels(picture(ben, "Source")).min()

        type_into(ann, "Seed", 5)
        type_into(ann, "RandomResizedCrop size height", 900_000)
        shown(ann, "is too large")
        upload(ann, *(grain(f"many {number}.png", 0) for number in range(4)))
        shown(ann, "VIZAUG_MAX_KEPT_UPLOADS_MB")
        upload(ann, *(grain(f"only ann's {number}.png", 0) for number in range(3)))
        shown(ann, "Closed to make room: photo.png")

        # Ben's own change and its undoing make the server compute his picture anew.
        for key in ("ArrowRight", "ArrowLeft"):
            ben.get_by_role("slider", name="RandomRotation degrees high").press(key)
            wait_until_drawn(ben)
        np.testing.assert_array_equal(canvas_pixels(picture(ben, "Output")), before)
        expect(ben.get_by_role("spinbutton", name="Seed", exact=True)).to_have_value("26")
        expect(ben.get_by_role("option", name="photo.png")).to_have_count(1)
        assert ben.get_by_text("only ann").count() == ben.get_by_text("too large").count() == 0
        if not os.path.isdir("/proc"):  # noqa: PTH112
            return
        assert spools(address) >= 2

    # An upload's file closes when the last thing that refers to it has gone.
    patience = time.monotonic() + 60
    while spools(address) and time.monotonic() < patience:
        time.sleep(0.5)
    assert spools(address) == 0
