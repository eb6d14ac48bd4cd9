"""Opening a preset, with its sample, on the page that suits it."""

import streamlit as st

from vizaug.io.bundled import bundled_samples
from vizaug.recipes.files import StoredRecipe
from vizaug.recipes.presets import Preset
from vizaug.ui.editor import replace_recipe
from vizaug.ui.pages import volumes
from vizaug.ui.pages.volumes.editor import open_volume_draft
from vizaug.ui.recipe import OPENING_FILL, Recipe
from vizaug.ui.workspace import Workspace

_LEAVING = "preset-is-for-volumes"


def open_preset(workspace: Workspace, preset: Preset) -> None:
    """The user's own data stays open. Rerun the whole page afterwards."""
    shelf, recipe = workspace.shelf, Recipe.from_stored(StoredRecipe(preset.pipeline()))
    is_for_volumes = bundled_samples()[preset.sample].is_volume
    if is_for_volumes:
        shelf.turn_to(preset.sample, volumes=True)
    if shelf.source.bundled is not None:
        shelf.open(preset.sample)
    if is_for_volumes:
        replace_recipe(open_volume_draft(shelf), recipe)
        st.session_state.update({_LEAVING: True, "volume-mode": "Recipe"})
    else:
        replace_recipe(workspace, recipe)
        workspace.fill_is_chosen = recipe.mask_fill != OPENING_FILL  # 255 may be a class of the user's


def follow_preset() -> None:
    """Leaves for the Volumes page if that is where the last preset opened."""
    if st.session_state.pop(_LEAVING, False):
        volumes.PAGE.switch_to()
