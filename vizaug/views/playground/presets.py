"""Opening a preset, with its sample, on the page that suits it."""

from vizaug.io.bundled import bundled_samples
from vizaug.recipes.json_format import StoredRecipe
from vizaug.recipes.presets import Preset
from vizaug.views.recipe import DEFAULT_MASK_FILL, Recipe
from vizaug.views.volumes.state import volume_state
from vizaug.views.workspace import Workspace


def open_preset(workspace: Workspace, preset: Preset) -> None:
    """Replaces the recipe, and the sample unless the user's data is open."""
    store, recipe = workspace.store, Recipe.from_stored(StoredRecipe(preset.pipeline()))
    is_for_volumes = bundled_samples()[preset.sample].is_volume
    if is_for_volumes:
        store.set_page_default(preset.sample, volumes=True)
    if store.source.bundled is not None:
        store.open(preset.sample)
    if is_for_volumes:
        volume_state(workspace, store).replace_recipe(recipe)
        workspace.page, workspace.choices["volume-mode"] = "volumes", "Recipe"
    else:
        workspace.playground.replace_recipe(recipe)
        # The default fill must stay adaptable, since 255 may be a class of the user's data.
        workspace.playground.user_set_fill = recipe.mask_fill != DEFAULT_MASK_FILL
