"""The two columns that every page has, and the tabs under its pictures."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from vizaug.ui.data_picker import data_picker
from vizaug.ui.text import show_errors
from vizaug.ui.workspace import current_workspace

_CONTROLS_WIDTH = 320


def page_columns(**picking: Any) -> tuple[DeltaGenerator, DeltaGenerator]:
    """The controls' column, headed by the data picker with these arguments, and the pictures' column."""
    with st.container(horizontal=True, wrap=False, gap="medium"):
        controls = st.container(key="controls", width=_CONTROLS_WIDTH, gap="xsmall")
        pictures = st.container(key="pictures", gap="xsmall")
    with controls, st.container(gap="xsmall"), show_errors():
        data_picker(current_workspace(), **picking)
    return controls, pictures


@contextlib.contextmanager
def open_tab(titles: Sequence[str], key: str) -> Iterator[str]:
    """Draws tabs and enters the open one, so that no other is computed. Yields its title."""
    tabs = dict(zip(titles, st.tabs(titles, key=key, on_change="rerun"), strict=True))
    title = next((title for title in titles if tabs[title].open), titles[0])
    with tabs[title], show_errors():
        yield title
