"""The parts that pages share: two columns, fragments, a choice of view, and tabs."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ParamSpec

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from vizaug.core.mps_lock import lock_each_call
from vizaug.ui.data_picker import data_picker
from vizaug.ui.text import show_errors
from vizaug.ui.workspace import current_workspace

P = ParamSpec("P")

_CONTROLS_WIDTH = 320


def page_columns(**picker_options: Any) -> tuple[DeltaGenerator, DeltaGenerator]:
    """The column of controls, which starts with the data picker, and the column of pictures."""
    with st.container(horizontal=True, wrap=False, gap="medium"):
        controls = st.container(key="controls", width=_CONTROLS_WIDTH, gap="xsmall")
        pictures = st.container(key="pictures", gap="xsmall")
    with controls, st.container(gap="xsmall"), show_errors():
        data_picker(current_workspace(), **picker_options)
    return controls, pictures


def page_fragment(function: Callable[P, None], key: str | None = None) -> Callable[P, None]:
    """`st.fragment` with the MPS lock and the error display that a whole page gets from the shell."""
    return st.fragment(lock_each_call()(show_errors()(function)), key=key)


def view_selector(label: str, options: Sequence[str], key: str, **more: Any) -> str:
    """A row of buttons of which one is always selected: at first the first. It outlasts a page switch."""
    selected = st.segmented_control(
        label,
        options,
        default=options[0],
        required=True,
        key=key,
        label_visibility="collapsed",
        persist_state="session",
        **more,
    )
    return selected or options[0]


@contextlib.contextmanager
def open_tab(titles: Sequence[str], key: str) -> Iterator[str]:
    """Shows tabs, enters the open one and yields its title, so that only that one is computed."""
    tabs = dict(zip(titles, st.tabs(titles, key=key, on_change="rerun"), strict=True))
    title = next((title for title in titles if tabs[title].open), titles[0])
    with tabs[title], show_errors():
        yield title
