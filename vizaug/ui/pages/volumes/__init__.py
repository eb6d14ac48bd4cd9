"""Volumes: three linked views of a volume, and of what a recipe, a patch or a slice makes of it."""

from collections.abc import Callable
from pathlib import Path

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from vizaug.core.mps_lock import lock_each_call
from vizaug.render.orthogonal_views import Orientation
from vizaug.ui.cache import ResultCache
from vizaug.ui.layout import page_columns
from vizaug.ui.pages import Page
from vizaug.ui.pages.volumes.crosshair import Crosshair
from vizaug.ui.pages.volumes.editor import recipe_download
from vizaug.ui.pages.volumes.patch_mode import patch_mode
from vizaug.ui.pages.volumes.recipe_mode import recipe_mode
from vizaug.ui.pages.volumes.slice_mode import slice_mode
from vizaug.ui.pages.volumes.views import VolumePageState
from vizaug.ui.pages.volumes.window import window_controls
from vizaug.ui.text import show_errors
from vizaug.ui.workspace import current_workspace

MODES: dict[str, Callable[[VolumePageState, DeltaGenerator], None]] = {
    "Recipe": recipe_mode,
    "Patches": patch_mode,
    "Slice2D": slice_mode,
}


def volumes_page() -> None:
    st.html(Path(__file__).parent / "page.css")
    controls, pictures = page_columns(default_sample="brain", volumes=True)
    with controls:
        with st.container(horizontal=True, wrap=False, gap="xsmall", vertical_alignment="center"):
            mode = st.segmented_control(
                "What to make of the volume",
                list(MODES),
                default="Recipe",
                required=True,
                key="volume-mode",
                label_visibility="collapsed",
                width="stretch",
                persist_state="session",
            )
            recipe_download(current_workspace().store.sample())
        controls_place = st.container(gap="xsmall")
    with pictures:
        _stage(mode, controls_place)


@st.fragment
@lock_each_call()
@show_errors()
def _stage(mode: str, controls_place: DeltaGenerator) -> None:
    """All that a control's move reruns. A scroll reruns less: the mode's own fragment of views."""
    workspace = current_workspace()
    source = workspace.sample()
    is_oriented = workspace.store.loaded().is_oriented
    views = Orientation.from_affine(source.affine, is_oriented).views()
    crosshair = st.session_state.setdefault(f"volume-crosshair {mode}", Crosshair())
    # What is remembered of a volume goes when another is opened, whichever mode had remembered it.
    cache = workspace.cached("volumes", source, ResultCache)
    MODES[mode](
        VolumePageState(cache, source, is_oriented, views, crosshair, window_controls(source)),
        controls_place,
    )


PAGE = Page(4, "Volumes", "volumes", volumes_page)
