"""What holds on every page, in one tour: it fits, works from the keyboard, and keeps the user's work."""

import io

from browser import upload, visit, wait_for_python
from PIL import Image
from playwright.sync_api import expect

from vizaug.views.screen import PAGES

ROLES = {"button", "checkbox", "combobox", "link", "radio", "searchbox", "slider", "spinbutton", "switch"}
ROLES |= {"application", "tab", "textbox"}

# Components keep their elements in shadow roots.
HELPERS = """() => {
    globalThis.everything = (root = document) =>
        [...root.querySelectorAll("*")]
            .flatMap((node) => [node, ...(node.shadowRoot ? everything(node.shadowRoot) : [])]);
    globalThis.tell = (node) => node.outerHTML.slice(0, 200);
    globalThis.reached = new Set();
    // A move within one shadow tree gives the window no focusin, and a return to the page may give no keyup.
    for (const type of ["keyup", "focusin"]) {
        addEventListener(type, (event) => reached.add(event.composedPath()[0]), true);
    }
}"""
OVERFLOWING = """() => [...document.querySelectorAll('html, .stMain, .st-key-controls > *')]
    .filter((node) => node.scrollWidth > node.clientWidth + 1).map(tell)"""
# Tab stops once in a group, such as a row of tabs. Arrows do the rest.
UNREACHED = """() => {
    const group = (node) => node.closest('[role="tablist"], [role="radiogroup"]') ?? node;
    const stops = new Set([...reached].map(group));
    return everything()
        .filter((node) => node.matches('a[href], button, input, select, textarea, summary, [role="button"], '
            + '[role="slider"], [role="tab"], [role="application"]'))
        .filter((node) => !node.disabled && node.checkVisibility({ visibilityProperty: true }))
        .filter((node) => !stops.has(group(node))).map(tell);
}"""


def rest(page):
    page.locator('canvas[role="img"]').first.wait_for()
    wait_for_python(page)


def turn_to(page, target):
    page.get_by_test_id("stHeader").get_by_role("link", name=target.title()).press("Enter")
    page.locator(f'html[data-page="{target}"]').wait_for(state="attached")
    rest(page)


def unnamed(page):
    """By Chromium's own tree, which is what a screen reader gets."""
    session = page.context.new_cdp_session(page)
    nodes = session.send("Accessibility.getFullAXTree")["nodes"]
    controls = [node for node in nodes if not node["ignored"] and node["role"]["value"] in ROLES]
    assert len(controls) > 10
    nameless = [node["backendDOMNodeId"] for node in controls if not node["name"]["value"].strip()]
    found = [session.send("DOM.getOuterHTML", {"backendNodeId": id_})["outerHTML"][:200] for id_ in nameless]
    session.detach()
    return found


def unreached(page):
    """Presses Tab until a whole run of presses finds nothing new."""
    page.evaluate("reached.clear()")
    before = -1
    while (count := page.evaluate("reached.size")) > before:
        before = count
        for _ in range(10):
            page.keyboard.press("Tab")
    return page.evaluate(UNREACHED)


def test_every_page_fits_works_from_the_keyboard_and_keeps_the_work(app):
    browser, address = app
    Image.radial_gradient("L").resize((96, 64)).save(stream := io.BytesIO(), "PNG")
    files = [
        {"name": name, "mimeType": "image/png", "buffer": stream.getvalue()} for name in ("a.png", "b.png")
    ]
    with visit(browser, address, (1280, 720)) as page:
        rest(page)
        page.evaluate(HELPERS)
        place, steps = page.locator(".data-picker .two-lines").first, page.locator("li.step .titles b")
        upload(page, "upload-pictures", *files)
        page.get_by_role("button", name="b.png", exact=True).press("Enter")
        expect(place).to_contain_text("b.png")
        first, second, *others = steps.all_inner_texts()
        page.get_by_role("button", name=f"Move {first} down").press("Enter")
        expect(steps).to_have_text([second, first, *others])
        expect(page.get_by_role("button", name=f"Move {first} down")).to_be_focused()

        playground, *rest_of_them = PAGES
        faults = {}
        for target in (*rest_of_them, playground):
            turn_to(page, target)
            if found := page.evaluate(OVERFLOWING) + unnamed(page) + unreached(page):
                faults[target] = found
        assert faults == {}
        expect(place).to_contain_text("b.png")
        expect(steps).to_have_text([second, first, *others])
