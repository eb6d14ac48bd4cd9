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
    """A download button that causes no rerun. A callable `content` is called only when it is pressed."""
    if callable(content):  # Streamlit calls it in another thread, outside the page's MPS lock
        content = lock_each_call()(content)
    st.download_button(
        label, content, file_name, key=key, on_click="ignore", icon=":material/download:", **options
    )


def file_stem(name: str) -> str:
    """A sample's name without its suffix, and without characters that are unsafe in files or shells."""
    return re.sub(r"[^\w-]+", "_", PurePosixPath(name).stem).strip("_-")[:80] or "picture"
