"""Orders of events that a busy browser meets now and then, brought about on purpose."""

import pytest
from browser import picture, visit, wait_until_drawn
from playwright.sync_api import expect

# The address asks by a timer of its own, so it may do so just before or after anything that the visitor does.
BESIDE_THE_ADDRESS = """(node, isFirst) => (async () => {
    if (!isFirst) vizaugAddress.ask();
    node.click();
    await null; // React has told Streamlit by now
    if (isFirst) vizaugAddress.ask();
})()"""
SLOW_PLOTS = """() => void (globalThis.Blob = class extends Blob {
    constructor(parts, options) {
        const isSlow = parts?.[0]?.includes?.("globalThis.vizaug_plots =");
        super(isSlow ? ["await new Promise((go) => setTimeout(go, 500));", ...parts] : parts, options);
    }
})"""


@pytest.fixture
def page(app):
    with visit(*app) as page:
        wait_until_drawn(page)
        yield page


def test_no_click_is_lost_to_a_components_message(page):
    for is_first, tab, shows in ((False, "Export", ".st-key-export"), (True, "Sweep", ".st-key-sweep")):
        page.get_by_role("tab", name=tab).evaluate(BESIDE_THE_ADDRESS, is_first)
        expect(page.locator(shows)).to_be_visible()
    for is_first in (False, True):
        page.locator(".st-key-data-labels button").evaluate(BESIDE_THE_ADDRESS, is_first)
        page.get_by_role("dialog").get_by_role("button", name="Close").click()
        expect(page.get_by_role("dialog")).to_have_count(0)


def test_two_components_never_share_a_request(app):
    sent = []
    with visit(app[0], "about:blank") as page:
        page.on("websocket", lambda socket: socket.on("framesent", lambda data: sent.append(data)))
        page.goto(app[1])
        wait_until_drawn(page)
        page.get_by_role("button", name="Next seed").evaluate(BESIDE_THE_ADDRESS, False)
        wait_until_drawn(page)
    with_the_edit = next(data for data in sent if b'"name":"seed"' in data)
    assert b'"rested"' not in with_the_edit
    assert any(b'"rested"' in data for data in sent)


def test_a_component_that_is_called_before_its_script_has_loaded_still_shows(page):
    page.evaluate(SLOW_PLOTS)
    page.get_by_role("link", name="Resampling").click()
    page.get_by_role("tab", name="Kernel").click()
    for title in ("Kernel", "Pixel centres"):
        expect(picture(page, title)).to_be_visible()
