"""A file uploader that passes its files to a callback and then empties itself."""

import math
from collections.abc import Callable
from typing import Any

import streamlit as st
from streamlit.typing import UploadedFile

from vizaug.core.limits import UPLOAD_BYTES
from vizaug.io.source import MemoryFile
from vizaug.ui.hosting import taken
from vizaug.ui.text import error_message


def upload_limit_mib() -> int:
    """The upload limit, rounded up to the whole MiB that Streamlit takes. The readers check it exactly."""
    return math.ceil(UPLOAD_BYTES.value / 2**20)


def uploader(
    title: str,
    key: str,
    on_files: Callable[[list[MemoryFile]], object],
    on_error: Callable[[str], object],
    **options: Any,
) -> None:
    """Calls `on_files` before the next run, or `on_error` with a message if they are too large or it raises.

    The caller must keep what it needs. Within a fragment, `on_files` may end with `st.rerun()`.
    """
    count_key = f"{key}:taken"
    widget_key = f"{key}-{st.session_state.setdefault(count_key, 0)}"

    def on_change() -> None:
        value = st.session_state.get(widget_key)
        # The callback may be called once more, as if the files had been deleted.
        files = value if isinstance(value, list) else [value]
        if not (uploads := [file for file in files if isinstance(file, UploadedFile)]):
            return
        st.session_state[count_key] += 1
        try:
            on_files(taken(uploads))
        except Exception as error:
            on_error(error_message(error))

    st.file_uploader(
        f":material/upload: {title}",
        key=widget_key,
        on_change=on_change,
        max_upload_size=upload_limit_mib(),
        **options,
    )
