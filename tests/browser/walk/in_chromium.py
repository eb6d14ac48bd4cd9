"""The walk in a real browser, for what only that shows: JavaScript errors, markup, and requests."""

import contextlib
import re
from collections.abc import Iterator
from random import Random

from playwright.sync_api import Browser, Page
from playwright.sync_api import TimeoutError as OutOfReach

from tests.browser.walk import samples
from tests.browser.walk.server import Fault, Server
from tests.browser.walk.tab import PAGES
from tests.helpers.browser import visit, wait_for_python, widget

_CONTROLS = (
    ":is(.vz :is(button, select, summary, textarea, input:not([type=file], [type=range]), [role=option]),"
    " header a, .slider, .stage):visible:not(:disabled)"
)
_NAMES_AS_MARKUP = "odd, strong:text-is('odd'), [src*='example.invalid'], [href*='example.invalid']"
_KEYS = ("Escape", "Tab", "Enter", "ArrowUp", "ArrowLeft", "Home", "End", "Control+z", "Control+Shift+z")
_TYPED = ("0", "-1", "0.5", "3", "70000", "1e300", "")
_REACH_MS = 700
_AT_REST_OR_WORKING = "html[data-busy=false], progress, .vz-note:not(:empty)"


@contextlib.contextmanager
def private_visit(browser: Browser, server: Server) -> Iterator[Page]:
    """Any request to another host is refused, and fails the visit."""
    elsewhere = re.compile(rf"^(?!data:|(blob:)?(http|ws){re.escape(server.address.removeprefix('http'))}/)")
    asked: list[str] = []
    with visit(browser, "about:blank") as page:
        page.context.route(elsewhere, lambda route: route.abort())
        page.context.on("request", lambda request: asked.append(request.url))
        page.on("websocket", lambda socket: asked.append(socket.url))
        page.goto(server.address)
        page.locator("canvas[role=img]").first.wait_for()
        yield page
    assert asked
    if foreign := list(filter(elsewhere.match, asked)):
        raise Fault(f"The page asked for {foreign}")


def upload(page: Page, files: list[samples.File]) -> None:
    listed = [{"name": name, "mimeType": "application/octet-stream", "buffer": data} for name, data in files]
    widget(page, "upload-pictures").locator("input").set_input_files(listed)
    wait_for_python(page)
    check(page)


def check(page: Page) -> None:
    page.locator(_AT_REST_OR_WORKING).first.wait_for(state="attached")
    for broken in page.locator(f".stException, {_NAMES_AS_MARKUP}").all():
        raise Fault(broken.evaluate("node => node.parentElement.outerHTML"))


def tour(page: Page) -> list[str]:
    """Opens every page, and each of its tabs and views. Returns their titles."""
    seen = []
    for name in PAGES:
        _go_to(page, name)
        seen.append(name)
        # Tabs come first, since another view may have none.
        for kind in ("[role=tab]", ".segments [role=radio]"):
            for control in page.locator(f"{kind}:visible").all():
                seen.append(f"{name}: {control.inner_text()}")
                control.click()
                wait_for_python(page)
                check(page)
    return seen


def _go_to(page: Page, name: str) -> None:
    page.get_by_role("link", name=name.title(), exact=True).click()
    page.locator(f"html[data-page={name}][data-busy=false] .vz [data-key^='{name} ']").first.wait_for()
    check(page)


def run_visitor(
    browser: Browser, server: Server, seed: int, count: int, path: str | None = None
) -> list[str]:
    rng, trail = Random(seed), []
    try:
        with private_visit(browser, server) as page:
            path = path or rng.choice(PAGES)
            name, files = rng.choice(list(samples.suiting(path, rng).items()))
            trail.append(f"upload {name}")
            upload(page, files)
            _go_to(page, path)
            for _ in range(count):
                if rng.random() < 0.6:  # otherwise it does not wait, as people do not
                    check(page)
                _move(page, rng, trail)
                server.check_log()
            check(page)
    except Exception as error:
        error.add_note("After:\n  " + "\n  ".join(trail))
        raise
    return trail


def _move(page: Page, rng: Random, trail: list[str]) -> None:
    sheets = page.locator("dialog[open], :popover-open").locator("visible=true")
    controls = (sheets.last if sheets.count() else page).locator(_CONTROLS)
    if not (count := controls.count()) or rng.random() < 0.15:
        trail.append(key := rng.choice(_KEYS) if count else "Escape")
        page.keyboard.press(key)
        return
    with contextlib.suppress(OutOfReach):  # it is covered, or has just left the page
        control = controls.nth(rng.randrange(count))
        kind, name = control.evaluate(
            "node => [node.type ?? node.className, node.ariaLabel ?? node.textContent]", timeout=_REACH_MS
        )
        trail.append(f"{page.url.partition('?')[0].rpartition('/')[2]}: {kind[:20]} {name[:60]}")
        if kind == "select-one":
            control.select_option(
                index=rng.randrange(control.locator("option").count() or 1), timeout=_REACH_MS
            )
        elif kind in ("number", "text", "search", "textarea"):
            control.click(timeout=_REACH_MS)
            page.keyboard.press("Control+a")
            page.keyboard.insert_text(rng.choice(_TYPED if kind == "number" else (*_TYPED, samples.ODD_TEXT)))
            page.keyboard.press("Enter")
        elif kind.startswith(("slider", "stage")):
            control.hover(timeout=_REACH_MS)
            _drag(page, control.bounding_box(timeout=_REACH_MS), rng, scrolls=kind.startswith("stage"))
        else:
            control.click(timeout=_REACH_MS)


def _drag(page: Page, box: dict[str, float] | None, rng: Random, scrolls: bool) -> None:
    if box is None:
        return
    start, end = (
        (box["x"] + share * box["width"], box["y"] + box["height"] / 2)
        for share in (rng.uniform(0.05, 0.95), rng.choice([-0.1, 1.1, rng.random()]))
    )
    page.mouse.move(*start)
    if scrolls:
        page.mouse.wheel(0, rng.choice([-3000, -200, 200]))
    page.mouse.down()
    if not scrolls or rng.random() < 0.5:
        page.mouse.move(*end, steps=4)
    page.mouse.up()
