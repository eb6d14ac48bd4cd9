"""Download buttons, and the names of their files."""

import re
from collections.abc import Callable
from pathlib import PurePosixPath
from typing import Any

import streamlit as st

from vizaug.core.mps_lock import lock_each_call

MAX_PNG_ID = 65535


def download_button(
    label: str, content: bytes | Callable[[], bytes | str], file_name: str, *, key: str, **options: Any
) -> None:
    """Pressing it reruns nothing. A function is called only then."""
    if callable(content):  # Streamlit calls it in a thread of its own
        content = lock_each_call()(content)
    st.download_button(
        label, content, file_name, key=key, on_click="ignore", icon=":material/download:", **options
    )


def file_stem(name: str) -> str:
    """A picture's name with nothing in it that a file system or a shell would trip over."""
    return re.sub(r"[^\w-]+", "_", PurePosixPath(name).stem).strip("_-")[:80] or "picture"
