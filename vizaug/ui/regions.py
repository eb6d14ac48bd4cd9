"""Places on a page that show the widgets of its view. Frames reach them over our socket, with no rerun."""

import functools
from typing import Any

import streamlit as st
from streamlit.components.v2.types import ComponentRenderer
from streamlit.delta_generator import DeltaGenerator

from vizaug.server.app import static_path

_CONTROLS_WIDTH = 320
# All components of a tab must import the module from one address, although the page's path changes.
_LOADER = """export default async (component) => {
  globalThis.vizaugRoot ??= `${location.origin}${location.pathname.replace(/[/]$/, "")}/_vizaug`;
  return (await import(`${vizaugRoot}/%s/app.js`)).mount(component);
};"""


def region(name: str) -> None:
    """Shows what the page's view returns under `name`. Its element has the class `st-key-region-<name>`."""
    mount(f"region-{name}", {"region": name})


def two_columns() -> tuple[DeltaGenerator, DeltaGenerator]:
    """The column of controls, whose last region scrolls, and the column of pictures."""
    with st.container(key="columns", horizontal=True, wrap=False, gap="medium"):
        controls = st.container(key="controls", width=_CONTROLS_WIDTH, gap="xsmall")
        return controls, st.container(key="pictures", gap="xsmall")


def mount(key: str, data: dict[str, str], **callbacks: Any) -> Any:
    return _component()(key=key, data=data, **callbacks)


@functools.cache
def _component() -> ComponentRenderer:
    return st.components.v2.component("vizaug", js=_LOADER % static_path(), isolate_styles=False)
