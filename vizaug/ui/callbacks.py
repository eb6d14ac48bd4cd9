"""Widget callbacks that survive a page switch."""

import contextlib
from collections.abc import Callable
from typing import Any

import streamlit as st
from streamlit.errors import StreamlitAPIException
from streamlit.runtime.scriptrunner import get_script_run_ctx


def with_value(key: str, act: Callable[[Any], object]) -> Callable[[], None]:
    """A callback that passes on a widget's value. After a page switch it may be called with none."""

    def callback() -> None:
        if key in st.session_state:
            act(st.session_state[key])

    return callback


def rerun_fragments(*keys: str) -> None:
    """For a callback. If the whole page is about to run, as after an upload or a page switch, it does."""
    context = get_script_run_ctx()
    if context is not None and context.fragment_ids_this_run:
        with contextlib.suppress(StreamlitAPIException):  # they have left with their page
            st.rerun(list(keys))
