"""The Resampling page: two resizes side by side, and why they differ."""

from pathlib import Path

import streamlit as st

from vizaug.core.mps_lock import lock_each_call
from vizaug.ui.callbacks import rerun_fragments
from vizaug.ui.layout import open_tab, page_columns
from vizaug.ui.pages import Page
from vizaug.ui.pages.resampling.comparison import ResizeComparison
from vizaug.ui.pages.resampling.curves import curves_tab
from vizaug.ui.pages.resampling.identify import identify_tab
from vizaug.ui.pages.resampling.masks import masks_tab
from vizaug.ui.pages.resampling.panels import comparison_panels
from vizaug.ui.pages.resampling.pixel import pixel_tab
from vizaug.ui.pages.resampling.settings import (
    CARD_KEYS,
    build_comparison,
    choose_pixel,
    is_dragging,
    show_card,
)
from vizaug.ui.text import show_errors
from vizaug.ui.viewer import PanelClick, viewer
from vizaug.ui.workspace import current_workspace

_STAGE = "resampling-stage"
_TAB = "resampling-tab"
TABS = {
    "One pixel": pixel_tab,
    "Kernel, row and centres": curves_tab,
    "Masks": masks_tab,
    "Which resize made this?": identify_tab,
}


def resampling_page() -> None:
    st.html(Path(__file__).with_name("page.css"))
    controls, pictures = page_columns()
    with controls, st.container(gap="xsmall"):
        for key in CARD_KEYS:
            with st.container(key=f"card-{key}", gap=None):
                st.fragment(lock_each_call()(_card), key=key)(key)
    with pictures:
        _stage()


@show_errors()
def _card(key: str) -> None:
    # A drag reruns only its own card and the pictures. The other cards catch up when it rests.
    show_card(
        current_workspace(), key, lambda: rerun_fragments(*([key] if is_dragging() else CARD_KEYS), _STAGE)
    )


@st.fragment(key=_STAGE)
@lock_each_call()
@show_errors()
def _stage() -> None:
    comparison = build_comparison(current_workspace())
    viewer(
        comparison_panels(comparison),
        key="resized",
        moving=comparison.moving,
        display=comparison.display,
        on_click=lambda click: _clicked(click, comparison),
    )
    with open_tab(list(TABS), key=_TAB) as title:
        TABS[title](comparison)


def _clicked(click: PanelClick, comparison: ResizeComparison) -> None:
    place = (click.y, click.x)
    if click.panel == 0:  # the output pixel that lies over this one of the source
        sides = zip(place, comparison.size, comparison.source.size, strict=True)
        row, column = (int((at + 0.5) * new / old) for at, new, old in sides)
        place = (row, column)
    choose_pixel(*place)
    about_a_pixel = list(TABS)[:2]
    if st.session_state.get(_TAB) not in about_a_pixel:
        st.session_state[_TAB] = about_a_pixel[0]
    rerun_fragments(*CARD_KEYS, _STAGE)


PAGE = Page(5, "Resampling", "resampling", resampling_page)
