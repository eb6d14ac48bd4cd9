"""A Streamlit server and a headless Chromium, for the tests, the benchmarks and the screenshots."""

import base64
import contextlib
import io
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import psutil
import pytest
from PIL import Image
from playwright.sync_api import Browser, Locator, Page, expect, sync_playwright

ROOT = Path(__file__).resolve().parents[2]
LOOPBACK = "127.0.0.1"
PATIENCE_S = 240  # importing torch and compiling kernels, on a busy two-core machine
expect.set_options(timeout=PATIENCE_S * 1000)
# The address bar's own pages cost a second of processor time for each visitor. The flag replaces Playwright's
# list, so the rest repeats that.
_UNWANTED_FEATURES = """
    WebUIOmniboxPopup WebUIOmniboxAimPopup WebUIOmniboxFullPopup InitialWebUI WebUIReloadButton
    AvoidUnnecessaryBeforeUnloadCheckSync DestroyProfileOnBrowserClose HttpsUpgrades LensOverlay MediaRouter
    HttpsFirstBalancedModeAutoEnable PaintHolding SuppressFullscreenFromUnfocusedView OptimizationHints
    ThirdPartyStoragePartitioning AvoidCorsURLLoaderRestartOnRedirect NetworkTimeServiceQuerying AimEnabled
    PreconnectToSearch
"""
QUIET_CHROMIUM = [
    f"--disable-features={','.join(_UNWANTED_FEATURES.split())}",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def find_chromium() -> str | None:
    return next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


def require_chromium() -> None:
    """Skips the calling test on a machine without Chromium. In CI it fails instead."""
    if find_chromium() is None:
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("Browser tests need Chromium on PATH (Debian: apt-get install chromium).")


@contextlib.contextmanager
def serve(
    script: Path | None = None,
    port: int | None = None,
    flags: Sequence[str] = (),
    home: Path = ROOT,
    *,
    module: str = "vizaug",
    settings: Mapping[str, str] = {},
    log: Path | None = None,
) -> Iterator[str]:
    """Runs the app from the folder `home`, or another script under its settings, and gives its address.

    `module` stands in for the command, `settings` join its environment, and `log` gets what it prints.
    """
    port = port or _free_port()
    if script is None:
        arguments = [module, "--port", str(port), "--device", "cpu", *flags]
    else:
        arguments = ["streamlit", "run", str(script), "--server.port", str(port)]
    environment = {**os.environ, **settings, "STREAMLIT_SERVER_HEADLESS": "true", "PYTHONPATH": str(home)}
    with log.open("w+") if log else tempfile.TemporaryFile("w+") as output:
        server = subprocess.Popen(
            [sys.executable, "-m", *arguments], cwd=home, env=environment, stdout=output, stderr=output
        )
        try:
            if not _starts_listening(server, port):
                output.seek(0)
                raise RuntimeError(f"The server did not start:\n{output.read()}")
            yield f"http://{LOOPBACK}:{port}"
        finally:
            server.kill()
            server.wait()
            output.seek(0)
            if log is None and "Traceback" in (text := output.read()):  # the page hides the details
                print(text, file=sys.stderr)


@contextlib.contextmanager
def chromium() -> Iterator[Browser]:
    path = find_chromium()
    if path is None:
        raise RuntimeError("Chromium is not on PATH (Debian: apt-get install chromium).")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET_CHROMIUM)


@contextlib.contextmanager
def visit(
    browser: Browser, address: str, size: tuple[int, int] = (1440, 900), dark: bool = False, scale: float = 1
) -> Iterator[Page]:
    """A fresh visitor with a (width, height) window. An uncaught JavaScript error fails the visit."""
    context = browser.new_context(
        viewport={"width": size[0], "height": size[1]},
        color_scheme="dark" if dark else "light",
        device_scale_factor=scale,
    )
    with context:
        page = context.new_page()
        page.set_default_timeout(PATIENCE_S * 1000)
        errors: list[str] = []
        page.on("pageerror", lambda error: errors.append(error.stack or error.message))
        page.goto(address)
        yield page
        assert not errors, errors


def wait_for_python(page: Page) -> None:
    """Waits until every edit, upload and task is done, and the page is at rest."""
    page.locator('html[data-busy="false"]').wait_for(state="attached")


def wait_until_drawn(page: Page, title: str = "Output") -> None:
    """Waits until Python has answered every edit, and every picture is drawn without loss. `title` is one."""
    picture(page, title).wait_for()
    wait_for_python(page)
    picture(page, title).and_(page.locator('[data-lossless="true"]')).wait_for()
    page.locator('canvas[data-lossless="false"]:visible').first.wait_for(state="detached")


def widget(page: Page, key: str) -> Locator:
    return page.locator(f'[data-key="{key}"]')


def upload(page: Page, key: str, *files) -> None:
    """Gives paths, or Playwright's file payloads, to an uploader, and waits until they are open."""
    widget(page, key).locator("input").set_input_files(list(files))
    wait_for_python(page)


def download(page: Page, key: str) -> tuple[str, bytes]:
    """Clicks a download button, and gives the file's name and content."""
    with page.expect_download() as started:
        widget(page, key).click()
    return started.value.suggested_filename, Path(started.value.path()).read_bytes()


def picture(page: Page, title: str) -> Locator:
    """The first canvas whose label starts with `title`."""
    return page.locator(f'canvas[role="img"][aria-label^="{title}"]').first


def point_at(page: Page, title: str, x: int, y: int) -> None:
    """Moves the pointer to the centre of a picture's pixel."""
    canvas = picture(page, title)
    canvas.and_(page.locator('[data-lossless="true"]')).wait_for()
    left, top, across, down = (
        float(canvas.get_attribute(f"data-{name}")) for name in ("left", "top", "scale", "scale-y")
    )
    stage = canvas.locator("..").bounding_box()
    page.mouse.move(stage["x"] + left + (x + 0.5) * across, stage["y"] + top + (y + 0.5) * down)


def readout(page: Page, title: str) -> Locator:
    """The text under a picture that tells what is under the pointer."""
    return picture(page, title).locator("../..").locator(".readout")


def canvas_pixels(canvas: Locator) -> np.ndarray:
    """What a canvas holds, as (H, W, 3) uint8."""
    encoded = canvas.evaluate("canvas => canvas.toDataURL()").partition(",")[2]
    return np.array(Image.open(io.BytesIO(base64.b64decode(encoded))).convert("RGB"))


def server_process(address: str) -> psutil.Process:
    """The process that `serve` started for this address."""
    port = address.rpartition(":")[2]
    return next(child for child in psutil.Process().children() if port in child.cmdline())


def _free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as probe:
        return probe.getsockname()[1]


def _starts_listening(server: subprocess.Popen, port: int) -> bool:
    deadline = time.monotonic() + PATIENCE_S
    while server.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(OSError), socket.create_connection((LOOPBACK, port), timeout=1):
            return True
        time.sleep(0.1)
    return False
