"""Starts the app in this process."""

import os
import runpy
import sys
from pathlib import Path

from vizaug.cli.network import classroom_address_message, find_free_port
from vizaug.core import limits
from vizaug.core.paths import APP_DIR
from vizaug.core.text import pluralise
from vizaug.io.datasets import Dataset
from vizaug.views import data_source, devices


def serve(
    host: str, port: int | None, device: str | None, path: str | None, data: Dataset | None, classroom: bool
) -> None:
    """Serves until interrupted. The arguments override the user's Streamlit settings and environment."""
    if classroom:
        limits.use_classroom_limits()
    for limit in limits.CLASSROOM_LIMITS:
        limit.check(0, "Nothing")  # fails now on a mistyped setting, and not at the first visit
    if device is not None:
        devices.set_default_device(device)
    if path is not None and data is not None:
        # Visitors see the folder's name, and not where it lies.
        data_source.set_cli_dataset(Path(path).expanduser().resolve().name or path, data)
        print(data.layout, *data.notes[:1], sep="\n")
        if problems := data.problems:
            print(f"{pluralise(len(problems), 'problem')}, listed in the app. The first is {problems[0]}")
    config: dict[str, object] = {"server.address": host, "browser.gatherUsageStats": False}
    if classroom:
        port = port or find_free_port(host)
        config |= {"server.headless": True, "logger.hideWelcomeMessage": True}
        base_path = os.environ.get("STREAMLIT_SERVER_BASE_URL_PATH", "")
        print(classroom_address_message(host, port, base_path), flush=True)
    run_app(config if port is None else config | {"server.port": port})


def run_app(config: dict[str, object]) -> None:
    script = str(APP_DIR / "app.py")
    sys.argv = [script]  # Streamlit looks for its settings beside the program that was started
    runpy.run_path(script)["app"].run(config=config)
