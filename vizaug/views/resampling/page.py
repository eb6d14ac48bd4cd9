"""The Resampling page: two resizes side by side, and why they differ."""

from pathlib import Path

import streamlit as st

from vizaug.views import Page
from vizaug.views.callbacks import rerun_fragments
from vizaug.views.layout import open_tab, page_columns, page_fragment
from vizaug.views.resampling.comparison import ResizeComparison
from vizaug.views.resampling.curves import curves_tab
from vizaug.views.resampling.identify import identify_tab
from vizaug.views.resampling.masks import masks_tab
from vizaug.views.resampling.panels import comparison_panels
from vizaug.views.resampling.pixel import pixel_tab
from vizaug.views.resampling.settings import CARD_KEYS, PANELS_KEY, build_comparison, choose_pixel, show_card
from vizaug.views.viewer import PanelClick, viewer
from vizaug.views.workspace import current_workspace

_TAB_KEY = "resampling-tab"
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
                page_fragment(show_card, key)(key)
    with pictures:
        page_fragment(_show_comparison, PANELS_KEY)()


def _show_comparison() -> None:
    comparison = build_comparison(current_workspace())
    viewer(
        comparison_panels(comparison),
        key="resized",
        moving=comparison.moving,
        display=comparison.display,
        on_click=lambda click: _on_click(click, comparison),
    )
    with open_tab(list(TABS), key=_TAB_KEY) as title:
        TABS[title](comparison)


def _on_click(click: PanelClick, comparison: ResizeComparison) -> None:
    pixel = (click.y, click.x)
    if click.panel == 0:  # the output pixel that lies over this one of the source
        sides = zip(pixel, comparison.size, comparison.source.size, strict=True)
        row, column = (int((at + 0.5) * new / old) for at, new, old in sides)
        pixel = (row, column)
    choose_pixel(*pixel)
    pixel_tabs = list(TABS)[:2]
    if st.session_state.get(_TAB_KEY) not in pixel_tabs:
        st.session_state[_TAB_KEY] = pixel_tabs[0]
    rerun_fragments(*CARD_KEYS, PANELS_KEY)


PAGE = Page(5, "Resampling", "resampling", resampling_page)
