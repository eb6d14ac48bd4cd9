"""What surrounds every page: the navigation, the header and the style."""

from pathlib import Path

import streamlit as st

from vizaug.ui.regions import mount, region
from vizaug.views.screen import PAGES

_FOLDER = Path(__file__).parent


def show_page() -> None:
    # A Material icon here would be fetched from Google.
    st.set_page_config(page_title="vizaug", page_icon=str(_FOLDER / "icon.svg"), layout="wide")
    pages = {
        name: st.Page(f"pages/{name}.py", title=name.title(), default=name == PAGES[0]) for name in PAGES
    }
    page = st.navigation(list(pages.values()), position="top")
    st.logo(str(_FOLDER / "logo.svg"), size="large")
    st.html(_FOLDER / "shell.css")
    with st.container(key="header", gap=None):
        # A key for each page, since a component that is still loading may miss a change of its data.
        name = page.url_path or PAGES[0]
        component = mount(f"page-{name}", {"page": name}, on_switch_change=lambda: None)
        region("header")
    # The browser asks for another page when a callback has set `Workspace.page`.
    if (wanted := component.get("switch")) in PAGES:
        st.switch_page(pages[wanted])
    page.run()
