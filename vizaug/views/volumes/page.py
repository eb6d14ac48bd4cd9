"""Volumes: three linked views of a volume, and of what a recipe, a patch or a slice makes of it."""

from collections.abc import Callable
from pathlib import Path

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from vizaug.render.orthogonal_views import Orientation
from vizaug.views import Page
from vizaug.views.cache import ResultCache
from vizaug.views.layout import page_columns, page_fragment, view_selector
from vizaug.views.volumes.crosshair import Crosshair
from vizaug.views.volumes.editor import recipe_download
from vizaug.views.volumes.patch_mode import patch_mode
from vizaug.views.volumes.recipe_mode import recipe_mode
from vizaug.views.volumes.slice_mode import slice_mode
from vizaug.views.volumes.views import VolumePageState
from vizaug.views.volumes.window import window_controls
from vizaug.views.workspace import current_workspace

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
            mode = view_selector("What to make of the volume", list(MODES), "volume-mode", width="stretch")
            recipe_download(current_workspace().store.sample())
        controls_place = st.container(gap="xsmall")
    with pictures:
        _show_mode(mode, controls_place)


@page_fragment
def _show_mode(mode: str, controls_place: DeltaGenerator) -> None:
    """Reruns when a control moves. Scrolling reruns only the inner fragment with the mode's views."""
    workspace = current_workspace()
    source = workspace.sample()
    is_oriented = workspace.store.loaded().is_oriented
    views = Orientation.from_affine(source.affine, is_oriented).views()
    crosshair = st.session_state.setdefault(f"volume-crosshair {mode}", Crosshair())
    # A nested cache, so that opening another volume frees the results of all modes.
    cache = workspace.cached("volumes", source, ResultCache)
    state = VolumePageState(cache, source, is_oriented, views, crosshair, window_controls(source))
    MODES[mode](state, controls_place)


PAGE = Page(4, "Volumes", "volumes", volumes_page)
