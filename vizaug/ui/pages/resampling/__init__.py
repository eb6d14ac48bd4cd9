"""The Resampling page: two resizes side by side, and why they differ."""

from pathlib import Path

import streamlit as st

from vizaug.core.mps_lock import locking_each_call
from vizaug.ui.callbacks import rerun_fragments
from vizaug.ui.layout import open_tab, page_columns
from vizaug.ui.pages import Page
from vizaug.ui.pages.resampling.comparison import Comparison
from vizaug.ui.pages.resampling.curves import curves_tab
from vizaug.ui.pages.resampling.identify import identify_tab
from vizaug.ui.pages.resampling.masks import masks_tab
from vizaug.ui.pages.resampling.panels import panels
from vizaug.ui.pages.resampling.pixel import pixel_tab
from vizaug.ui.pages.resampling.settings import CARDS, choose_pixel, compare, is_moving, show_card
from vizaug.ui.text import failures_as_messages
from vizaug.ui.viewer import Click, viewer
from vizaug.ui.workspace import current_workspace

_STAGE = "resampling-stage"
_TAB = "resampling-tab"
TABS = {
    "One pixel": pixel_tab,
    "Kernel, row and centres": curves_tab,
    "Masks": masks_tab,
    "Which resize made this?": identify_tab,
}


def resampling() -> None:
    st.html(Path(__file__).with_name("page.css"))
    controls, pictures = page_columns()
    with controls, st.container(gap="xsmall"):
        for key in CARDS:
            with st.container(key=f"card-{key}", gap=None):
                st.fragment(locking_each_call()(_card), key=key)(key)
    with pictures:
        _stage()


@failures_as_messages()
def _card(key: str) -> None:
    # A drag reruns only its own card and the pictures. The other cards catch up when it rests.
    show_card(current_workspace(), key, lambda: rerun_fragments(*([key] if is_moving() else CARDS), _STAGE))


@st.fragment(key=_STAGE)
@locking_each_call()
@failures_as_messages()
def _stage() -> None:
    comparison = compare(current_workspace())
    viewer(
        panels(comparison),
        key="resized",
        moving=comparison.moving,
        display=comparison.display,
        on_click=lambda click: _clicked(click, comparison),
    )
    with open_tab(list(TABS), key=_TAB) as title:
        TABS[title](comparison)


def _clicked(click: Click, comparison: Comparison) -> None:
    place = (click.y, click.x)
    if click.panel == 0:  # the output pixel that lies over this one of the source
        sides = zip(place, comparison.size, comparison.source.size, strict=True)
        row, column = (int((at + 0.5) * new / old) for at, new, old in sides)
        place = (row, column)
    choose_pixel(*place)
    about_a_pixel = list(TABS)[:2]
    if st.session_state.get(_TAB) not in about_a_pixel:
        st.session_state[_TAB] = about_a_pixel[0]
    rerun_fragments(*CARDS, _STAGE)


PAGE = Page(5, "Resampling", "resampling", resampling)
