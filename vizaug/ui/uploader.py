"""An uploader that hands its files over, and is empty again."""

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
    """Streamlit counts in whole MiB. The readers then hold the limit to the byte."""
    return math.ceil(UPLOAD_BYTES.value / 2**20)


def uploader(
    title: str,
    key: str,
    take: Callable[[list[MemoryFile]], object],
    refuse: Callable[[str], object],
    **options: Any,
) -> None:
    """Before the next run, `take` gets the files. If they are too large or it raises, `refuse` is told why.

    The caller keeps what it needs, since a page switch would empty the widget anyway. Within a fragment,
    `take` may end with `st.rerun()`.
    """
    counter = f"{key}:taken"
    numbered = f"{key}-{st.session_state.setdefault(counter, 0)}"

    def hand_over() -> None:
        chosen = st.session_state.get(numbered)
        # The callback may be called once more, as if the files had been deleted.
        offered = chosen if isinstance(chosen, list) else [chosen]
        if not (uploads := [each for each in offered if isinstance(each, UploadedFile)]):
            return
        st.session_state[counter] += 1
        try:
            take(taken(uploads))
        except Exception as error:
            refuse(error_message(error))

    st.file_uploader(
        f":material/upload: {title}",
        key=numbered,
        on_change=hand_over,
        max_upload_size=upload_limit_mib(),
        **options,
    )
