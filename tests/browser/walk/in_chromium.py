"""The walk in a real browser, for what only that shows: JavaScript errors, markup, and requests."""

import contextlib
import re
from collections.abc import Iterator
from random import Random
from weakref import WeakKeyDictionary

from playwright.sync_api import Browser, Locator, Page, WebSocket
from playwright.sync_api import TimeoutError as OutOfReach
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg

from tests.browser.walk import samples
from tests.browser.walk.server import Fault, Server
from tests.helpers.browser import visit

_CONTROLS = (
    ":is(button, select, summary, textarea, input:not([type=file], [type=range]), [role=tab], [role=option],"
    " [data-testid=stRadio] label, [data-testid=stCheckbox] label, [data-testid=stTopNavLink], .slider,"
    " .stage):visible:not(:disabled, [data-testid=stToolbar] button, [data-testid=stFileUploader] *)"
)
_NAMES_AS_MARKUP = (
    "odd, strong:text-is('odd'), [src*='example.invalid'], [href*='example.invalid'], .katex, .katex-error"
)
_KEYS = ("Escape", "Tab", "Enter", "ArrowUp", "ArrowLeft", "Home", "End", "Control+z", "Control+Shift+z")
_TYPED = ("0", "-1", "0.5", "3", "70000", "1e300", "")
_REACH_MS = 700
_AT_REST = "[data-testid=stApp][data-test-script-state=notRunning]"
_AT_REST_OR_WORKING = f"{_AT_REST}, [data-testid=stProgress]"
_UNFINISHED = "[data-stale=true], [data-testid=stSkeleton]"
_IS_OPEN = """node => node.matches(
  "[aria-selected=true], [aria-checked=true], [aria-pressed=true], [aria-current=page]")"""
_DRAWN = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"


class _Runs:
    """The ends of a page's runs, without those that the address asks for by a timer of its own."""

    def __init__(self, socket: WebSocket) -> None:
        self._socket, self._of_the_address = socket, set[str]()
        socket.on("framereceived", self._note)

    def until_one_ends(self) -> contextlib.AbstractContextManager[object]:
        return self._socket.expect_event("framereceived", self._is_an_end)

    def _note(self, data: bytes) -> None:
        delta = ForwardMsg.FromString(data).delta
        if delta.new_element.bidi_component.component_name.startswith("vizaug_address"):
            self._of_the_address.add(delta.fragment_id)

    def _is_an_end(self, data: bytes) -> bool:
        msg = ForwardMsg.FromString(data)
        is_whole = msg.HasField("script_finished") and msg.script_finished != msg.FINISHED_EARLY_FOR_RERUN
        fragments = set(msg.metadata.run.fragment_ids)
        return is_whole and not (fragments and fragments <= self._of_the_address)


_runs: WeakKeyDictionary[Page, _Runs] = WeakKeyDictionary()


@contextlib.contextmanager
def private_visit(browser: Browser, server: Server) -> Iterator[Page]:
    """Any request to another host is refused, and fails the visit."""
    elsewhere = re.compile(rf"^(?!data:|(blob:)?(http|ws){re.escape(server.address.removeprefix('http'))}/)")
    asked: list[str] = []
    with visit(browser, "about:blank") as page:
        page.context.route(elsewhere, lambda route: route.abort())
        page.context.on("request", lambda request: asked.append(request.url))
        page.on("websocket", lambda socket: asked.append(socket.url))
        page.on("websocket", lambda socket: _runs.update({page: _Runs(socket)}))
        page.goto(server.address)
        page.locator("canvas[role=img]").first.wait_for()
        yield page
    assert asked
    if foreign := list(filter(elsewhere.match, asked)):
        raise Fault(f"The page asked for {foreign}")


def upload(page: Page, files: list[samples.File]) -> None:
    listed = [{"name": name, "mimeType": "application/octet-stream", "buffer": data} for name, data in files]
    uploader = page.locator("[class*=st-key-upload-pictures]")
    (key,) = re.findall(r"st-key-\S+", uploader.get_attribute("class"))
    uploader.locator("input[type=file]").set_input_files(listed)
    page.locator(f".{key}").wait_for(state="detached")  # an emptied one takes its place
    check(page)


def check(page: Page, until: str = _AT_REST) -> None:
    page.locator('.editor[aria-busy="true"]').first.wait_for(state="detached")
    page.locator(until).first.wait_for()
    for broken in page.locator(f"[data-testid=stException], {_NAMES_AS_MARKUP}").all():
        raise Fault(broken.evaluate("node => node.parentElement.outerHTML"))


def tour(page: Page) -> list[str]:
    """Opens every page, and each of its tabs and views. Returns their titles."""
    seen = []
    for link in page.get_by_test_id("stTopNavLink").all():
        seen.append(title := _open(page, link))
        # Tabs come first, since another view may have none.
        for kind in ("[role=tab]", "[data-testid=stButtonGroup] button"):
            seen += [f"{title}: {_open(page, each)}" for each in page.locator(f"{kind}:visible").all()]
    return seen


def _open(page: Page, control: Locator) -> str:
    """Clicks, unless it is open already, and waits for the answer."""
    title = control.inner_text().strip()
    if not control.evaluate(_IS_OPEN):
        # A quick run may end before the page has shown that it began.
        with _runs[page].until_one_ends():
            control.click()
        page.evaluate(_DRAWN)
        page.locator(_UNFINISHED).first.wait_for(state="detached")
    check(page)
    return title


def run_visitor(
    browser: Browser, server: Server, seed: int, count: int, path: str | None = None
) -> list[str]:
    rng, trail = Random(seed), []
    try:
        with private_visit(browser, server) as page:
            links = page.get_by_test_id("stTopNavLink")
            paths = links.evaluate_all("links => links.map((link) => new URL(link.href).pathname.slice(1))")
            path = rng.choice(paths) if path is None else path
            name, files = rng.choice(list(samples.suiting(path, rng).items()))
            trail.append(f"upload {name}")
            upload(page, files)
            links.nth(paths.index(path)).click()
            page.on("console", lambda line: line.type == "error" and trail.append(f"console: {line.text}"))
            for _ in range(count):
                if rng.random() < 0.6:  # otherwise it does not wait, as people do not
                    check(page, _AT_REST_OR_WORKING)
                _move(page, rng, trail)
                server.check_log()
            check(page, _AT_REST_OR_WORKING)
        if any(line.startswith("console: BidiComponent") for line in trail):
            raise Fault("A component has thrown.")
    except Exception as error:
        error.add_note("After:\n  " + "\n  ".join(trail))
        raise
    return trail


def _move(page: Page, rng: Random, trail: list[str]) -> None:
    sheets = page.locator("dialog[open], [role=dialog], [role=listbox], :popover-open").locator(
        "visible=true"
    )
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
