"""What crosses the tab's socket, and what outlasts a reload, a copy, a break and a restart."""

import json
import struct

import pytest
from browser import ROOT, download, picture, serve, upload, visit, wait_for_python, wait_until_drawn, widget
from playwright.sync_api import expect
from upload_files import mask, photo

from vizaug.views.screen import PAGES

FILES = [
    {"name": file.name, "mimeType": "image/png", "buffer": file.data}
    for name in "ab"
    for file in (photo(f"{name}.png"), mask(f"{name}_mask.png", 1))
]
# Lets a test cut the app's socket, as a network would, and see what was sent.
WATCH_SOCKETS = """globalThis.WebSocket = class extends WebSocket {
    send(data) {
        if (this.url.includes("_vizaug")) globalThis.socket = this;
        if (!globalThis.isCut) super.send(data);
    }
}"""


def seed_box(page):
    return page.get_by_role("spinbutton", name="Seed", exact=True)


def place(page):
    return page.locator(".data-picker .two-lines").first


def open_second_upload(page):
    upload(page, "upload-pictures", *FILES)
    widget(page, "data-next").click()
    wait_until_drawn(page)


@pytest.fixture
def blank(app):
    with visit(app[0], "about:blank") as page:
        yield page


def test_a_move_sends_only_what_is_new_and_nothing_through_streamlit(app, blank):
    ours, theirs = [], []
    blank.on(
        "websocket",
        lambda it: it.on(
            "framereceived", lambda data: (ours if "_vizaug" in it.url else theirs).append(data)
        ),
    )
    blank.goto(app[1])
    wait_until_drawn(blank)
    ours.clear()
    theirs.clear()
    blank.get_by_role("slider", name="RandomRotation degrees high", exact=True).press("ArrowRight")
    wait_until_drawn(blank)
    frames = [json.loads(it[4 : 4 + struct.unpack_from("<I", it)[0]]) for it in ours if isinstance(it, bytes)]
    moving, resting = frames
    # The output as JPEG, its mask and its objects; then the output and four steps' pictures, without loss.
    assert [each.get("lossless") for each in moving["assets"]] == [False, None, None]
    assert [each.get("lossless") for each in resting["assets"]] == [True] * 5
    assert theirs == []


def test_a_reload_keeps_the_work_and_a_copied_tab_gets_its_own(page):
    open_second_upload(page)
    widget(page, "open-labels").click()
    page.get_by_label("Name: class 1").fill("typed, without Enter")
    assert b"typed, without Enter" in download(page, "labels-download")[1]
    widget(page, "labels-apply").click()
    page.get_by_role("button", name="Next seed").click()
    page.reload()  # before the address has the new seed
    wait_until_drawn(page)
    expect(place(page)).to_contain_text("b.png")
    expect(seed_box(page)).to_have_value("27")
    expect(page.get_by_role("button", name="typed, without Enter")).to_be_visible()

    with page.expect_popup() as opened:
        page.evaluate("void open(location.href)")  # it inherits sessionStorage
    copy = opened.value
    wait_until_drawn(copy)
    tokens = [json.loads(tab.evaluate("sessionStorage.vizaug"))["token"] for tab in (page, copy)]
    assert tokens[0] != tokens[1]
    assert tokens[0] not in page.url
    widget(copy, "data-next").click()
    expect(place(copy)).to_contain_text("a.png")
    page.get_by_role("button", name="Next seed").click()
    wait_until_drawn(page)
    expect(place(page)).to_contain_text("b.png")


def test_edits_that_a_broken_connection_swallowed_are_sent_again(app, blank):
    blank.add_init_script(WATCH_SOCKETS)
    blank.goto(app[1])
    wait_until_drawn(blank)
    blank.evaluate("isCut = true")
    for name in ("Remove RandomRotation", "Next seed", "Next seed", "Next seed"):
        blank.get_by_role("button", name=name).click()
    blank.evaluate("isCut = false; socket.close()")
    wait_until_drawn(blank)
    assert "seed=29" in blank.url
    expect(blank.locator("li.step")).to_have_count(3)


def test_only_a_slow_answer_shows_a_bar(app, blank):
    blank.add_init_script(WATCH_SOCKETS)
    blank.goto(app[1])
    wait_until_drawn(blank)
    blank.clock.install()
    blank.clock.pause_at(4_000_000_000)
    blank.evaluate("isCut = true")
    blank.get_by_role("button", name="Next seed").dispatch_event("click")
    shown = [blank.clock.run_for(ms) or blank.locator(".vz-working").is_visible() for ms in (600, 200)]
    assert shown == [False, True]


def test_streamlit_run_serves_deep_links_under_a_base_path_and_a_restart_is_explained(app, blank):
    settings = {"STREAMLIT_SERVER_BASE_URL_PATH": "lab/aug"}
    with serve(ROOT / "app.py", settings=settings) as address:
        blank.goto(f"{address}/lab/aug/masks?seed=7")
        wait_until_drawn(blank, "Ids")
        assert download(blank, "download-ids")[1].startswith(b"\x89PNG")
        blank.get_by_role("link", name=PAGES[0].title()).click()
        wait_until_drawn(blank)
        open_second_upload(blank)
        blank.get_by_role("button", name="Next seed").click()
        wait_for_python(blank)
    expect(blank.get_by_text("No connection to the server")).to_be_visible()
    with serve(port=int(address.rpartition(":")[2]), settings=settings):
        expect(blank.get_by_text("Your uploads and corrected labels are gone")).to_be_visible()
        expect(picture(blank, "Output")).to_be_visible()
        expect(seed_box(blank)).to_have_value("8")
        assert blank.url.startswith(f"{address}/lab/aug")


def test_a_page_that_is_chosen_before_the_scripts_have_loaded_still_shows(app, blank):
    held = []
    blank.route("**/app.js", lambda route: held.append(route))
    blank.goto(app[1])
    blank.locator(".st-key-region-panels").wait_for(state="attached")
    blank.get_by_role("link", name="Patches").click()
    expect(blank).to_have_url(f"{app[1]}/patches")
    blank.wait_for_timeout(500)
    held[0].continue_()
    wait_until_drawn(blank, "Patch 1")
    expect(widget(blank, "data")).to_be_visible()
    expect(widget(blank, "device")).to_be_visible()
