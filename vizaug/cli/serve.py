"""Starts the app in this process."""

import os
from pathlib import Path

from streamlit.web import cli as streamlit_cli

from vizaug.cli.network import classroom_address_message, find_free_port
from vizaug.core import limits
from vizaug.core.paths import APP_DIR
from vizaug.core.text import pluralise
from vizaug.io.datasets import Dataset
from vizaug.ui import data_source, devices, kernels
from vizaug.ui.session_cleanup import prepare_process
from vizaug.ui.uploader import upload_limit_mib


def serve(
    host: str, port: int | None, device: str | None, path: str | None, data: Dataset | None, classroom: bool
) -> None:
    """Serves until interrupted. The flags override the user's Streamlit settings and environment."""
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
    flags = [
        f"--server.address={host}",
        "--browser.gatherUsageStats=false",
        f"--server.maxUploadSize={upload_limit_mib()}",
    ]
    prepare_process()
    kernels.warm_up_in_background()
    if classroom:
        port = port or find_free_port(host)
        flags += ["--server.headless=true", "--logger.hideWelcomeMessage=true"]
        base_path = os.environ.get("STREAMLIT_SERVER_BASE_URL_PATH", "")
        print(classroom_address_message(host, port, base_path), flush=True)
    if port is not None:
        flags.append(f"--server.port={port}")
    streamlit_cli.main(["run", str(APP_DIR / "app.py"), *flags], prog_name="streamlit")
