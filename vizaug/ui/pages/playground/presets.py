"""Opening a preset, with its sample, on the page that suits it."""

import streamlit as st

from vizaug.io.bundled import bundled_samples
from vizaug.recipes.json_format import StoredRecipe
from vizaug.recipes.presets import Preset
from vizaug.ui.pages import volumes
from vizaug.ui.pages.volumes.state import updated_volume_state
from vizaug.ui.recipe import DEFAULT_MASK_FILL, Recipe
from vizaug.ui.workspace import Workspace

_SWITCH_KEY = "preset-is-for-volumes"


def open_preset(workspace: Workspace, preset: Preset) -> None:
    """Replaces the recipe, and the sample unless the user's data is open. Rerun the whole page afterwards."""
    store, recipe = workspace.store, Recipe.from_stored(StoredRecipe(preset.pipeline()))
    is_for_volumes = bundled_samples()[preset.sample].is_volume
    if is_for_volumes:
        store.set_page_default(preset.sample, volumes=True)
    if store.source.bundled is not None:
        store.open(preset.sample)
    if is_for_volumes:
        updated_volume_state(store).replace_recipe(recipe)
        st.session_state.update({_SWITCH_KEY: True, "volume-mode": "Recipe"})
    else:
        workspace.playground.replace_recipe(recipe)
        # The default fill must stay adaptable, since 255 may be a class of the user's data.
        workspace.playground.user_set_fill = recipe.mask_fill != DEFAULT_MASK_FILL


def switch_to_preset_page() -> None:
    """Switches to the Volumes page if a preset for volumes has just been opened."""
    if st.session_state.pop(_SWITCH_KEY, False):
        volumes.PAGE.switch_to()
