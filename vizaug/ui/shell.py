"""What surrounds every page: navigation, the device selector and the page's style."""

from pathlib import Path

import streamlit as st

from vizaug.core.mps_lock import lock_each_call
from vizaug.ui import devices, kernels
from vizaug.ui.pages import all_pages
from vizaug.ui.session_cleanup import prepare_process, register_session
from vizaug.ui.text import escape_markdown, show_errors
from vizaug.ui.url_state import sync_url
from vizaug.ui.workspace import Workspace, current_workspace

_FOLDER = Path(__file__).parent


@lock_each_call()
def show_page() -> None:
    prepare_process()
    # A Material icon here would be fetched from Google.
    st.set_page_config(page_title="vizaug", page_icon=str(_FOLDER / "icon.svg"), layout="wide")
    page = st.navigation([listed.to_streamlit() for listed in all_pages()], position="top")
    st.logo(str(_FOLDER / "logo.svg"), size="large")
    st.html(_FOLDER / "shell.css")
    st.html(_FOLDER / "data_picker.css")
    kernels.place_notice()
    with show_errors():
        workspace = current_workspace()
        register_session(workspace)
        _device_selector(workspace)
        with workspace.track_page_run(), sync_url(page.url_path):
            page.run()
    if notice := devices.pop_notice():  # last, since a page may start its run again
        st.toast(escape_markdown(notice), icon=":material/memory:", duration="infinite")


def _device_selector(workspace: Workspace) -> None:
    labels = devices.available()
    devices.init_selector()
    device = st.selectbox(
        "Device",
        list(labels),
        format_func=labels.__getitem__,
        key=devices.SELECTOR_KEY,
        icon=":material/memory:",
        label_visibility="collapsed",
        filter_mode=None,
    )
    workspace.move_to(device)
