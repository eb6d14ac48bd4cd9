"""Volumes: three linked views of a volume, and of what a recipe, a patch or a slice makes of it."""

from collections.abc import Callable

from vizaug.recipes.json_format import encode_recipe
from vizaug.render.orthogonal_views import Orientation
from vizaug.views.cache import ResultCache
from vizaug.views.choices import chosen, select
from vizaug.views.data_picker import data_picker
from vizaug.views.volumes.crosshair import Crosshair, CrosshairsByMode
from vizaug.views.volumes.patch_mode import patch_mode
from vizaug.views.volumes.recipe_mode import recipe_mode
from vizaug.views.volumes.slice_mode import slice_mode
from vizaug.views.volumes.state import volume_state
from vizaug.views.volumes.views import VolumeViews
from vizaug.views.volumes.window import window_controls
from vizaug.views.widgets import Column, Download, Regions, Row, Widget, Widgets
from vizaug.views.workspace import Workspace

# A mode adds its controls to the list, and then yields its pictures, so that an error leaves the controls.
MODES: dict[str, Callable[[VolumeViews, list[Widget]], Widgets]] = {
    "Recipe": recipe_mode,
    "Patches": patch_mode,
    "Slice2D": slice_mode,
}


def view(workspace: Workspace) -> Regions:
    data = data_picker(workspace, default_sample="brain", volumes=True)
    mode = chosen(workspace, "volume-mode", list(MODES))
    modes = select(
        workspace, "volume-mode", "What to make of the volume", list(MODES), style="segments", css="grow"
    )
    download = Download(
        "volume-recipe-download",
        "Download the recipe",
        "volume_recipe.json",
        lambda: _recipe_json(workspace),
        help="Download the recipe, for va.load_recipe or vizaug apply.",
        hide_label=True,
        disabled=mode != "Recipe",  # the other modes do not show it
    )
    controls: list[Widget] = []
    panels = Column(_panels(workspace, mode, controls))
    return {"data": [data, Row(modes, download)], "controls": controls, "panels": panels}


def _panels(workspace: Workspace, mode: str, controls: list[Widget]) -> Widgets:
    source, is_oriented = workspace.sample(), workspace.store.loaded().is_oriented
    window_widget, window = window_controls(workspace, source)
    yield window_widget
    # A nested cache, so that opening another volume frees the results of all modes.
    cache = workspace.cached("volumes", source, ResultCache)
    views = cache.cached(
        "views", is_oriented, lambda: Orientation.from_affine(source.affine, is_oriented).views()
    )
    crosshair = workspace.state(CrosshairsByMode).setdefault(mode, Crosshair())
    yield from MODES[mode](
        VolumeViews(workspace, cache, source, is_oriented, views, crosshair, window), controls
    )


def _recipe_json(workspace: Workspace) -> str:
    recipe = volume_state(workspace, workspace.store).recipe
    return encode_recipe(*recipe.for_download(workspace.store.sample()).stored())
