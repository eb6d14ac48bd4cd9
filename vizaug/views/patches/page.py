"""The Patches page: where patches fall, by attention down a pyramid or by any crop sampler."""

from pathlib import Path

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from vizaug.core.sample import Sample
from vizaug.render import MaskClassShare, class_shares
from vizaug.views import Page
from vizaug.views.layout import page_columns, page_fragment, view_selector
from vizaug.views.patches.attention import attention_view
from vizaug.views.patches.crops import crops_view
from vizaug.views.workspace import current_workspace

_VIEWS = {"Attention": attention_view, "Crops": crops_view}


def patches_page() -> None:
    st.html(Path(__file__).parent / "patches.css")
    controls, pictures = page_columns(default_sample="large")
    with controls:
        view = view_selector("View", list(_VIEWS), "patches-view", width="stretch")
        settings_place = st.container(gap="xsmall")
    with pictures:
        _show_view(view, settings_place)


@page_fragment
def _show_view(view: str, settings_place: DeltaGenerator) -> None:
    workspace = current_workspace()
    picture = workspace.sample()
    classes = workspace.cached("patches: classes", picture, lambda: _classes(picture))
    with st.container(gap="xsmall"):
        _VIEWS[view](workspace, picture, classes, settings_place)


def _classes(sample: Sample) -> list[MaskClassShare]:
    return [] if sample.mask is None else [entry for entry in class_shares(sample) if not entry.ignored]


PAGE = Page(3, "Patches", "patches", patches_page)
