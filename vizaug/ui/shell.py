"""What surrounds every page: navigation, the device selector and the page's style."""

from pathlib import Path

import streamlit as st

from vizaug.core.mps_lock import locking_each_call
from vizaug.ui import devices
from vizaug.ui.address import address_in_step
from vizaug.ui.housekeeping import look_after, prepare_process
from vizaug.ui.pages import all_pages
from vizaug.ui.text import escape, failures_as_messages
from vizaug.ui.workspace import Workspace, current_workspace

_FOLDER = Path(__file__).parent


@locking_each_call()
def show_page() -> None:
    prepare_process()
    # A Material icon here would be fetched from Google.
    st.set_page_config(page_title="vizaug", page_icon=str(_FOLDER / "icon.svg"), layout="wide")
    page = st.navigation([each.for_streamlit() for each in all_pages()], position="top")
    st.logo(str(_FOLDER / "logo.svg"), size="large")
    st.html(_FOLDER / "shell.css")
    st.html(_FOLDER / "data_picker.css")
    with failures_as_messages():
        workspace = current_workspace()
        look_after(workspace)
        _device_selector(workspace)
        with workspace.showing_page(), address_in_step(page.url_path):
            page.run()
    if notice := devices.new_notice():  # last, since a page may start its run again
        st.toast(escape(notice), icon=":material/memory:", duration="infinite")


def _device_selector(workspace: Workspace) -> None:
    labels = devices.available()
    devices.preset_selector()
    device = st.selectbox(
        "Device",
        list(labels),
        format_func=labels.__getitem__,
        key=devices.SELECTOR,
        icon=":material/memory:",
        label_visibility="collapsed",
        filter_mode=None,
    )
    workspace.move_to(device)
