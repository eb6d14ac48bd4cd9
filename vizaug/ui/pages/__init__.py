"""The app's pages. Each module or package here defines a `PAGE`, and is found by that alone."""

import functools
import importlib
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass

import streamlit as st
from streamlit.navigation.page import StreamlitPage


@dataclass(frozen=True)
class Page:
    place: int  # in the navigation
    title: str
    path: str  # "" is the page at "/"
    show: Callable[[], None]

    def to_streamlit(self) -> StreamlitPage:
        return st.Page(self.show, title=self.title, url_path=self.path, default=not self.path)

    def switch_to(self) -> None:
        """Switches to this page, which ends the current run. It cannot be called from a callback."""
        st.switch_page(self.to_streamlit())


@functools.cache
def all_pages() -> list[Page]:
    modules = (
        importlib.import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__)
    )
    return sorted((module.PAGE for module in modules), key=lambda page: page.place)
