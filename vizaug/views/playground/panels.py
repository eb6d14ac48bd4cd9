"""The source, the output, its mask and its extras. The exported figure has the same titles and notes."""

import dataclasses
import math

from vizaug.render.extras import extra_pictures
from vizaug.views.dataset_store import STAND_IN_NOTE
from vizaug.views.display import current_display
from vizaug.views.recipe import WHOLE_RECIPE
from vizaug.views.run_result import fill_warning
from vizaug.views.viewer import Viewer, extra_panel, run_panels
from vizaug.views.workspace import Workspace

_MAX_COLUMNS = 4


def main_viewer(workspace: Workspace) -> Viewer:
    run = workspace.run_result().run
    display = current_display(workspace, run.source)
    source, output, mask, *planes = run_panels(run, mask_note=mask_note(workspace), display=display)
    # Cached, since the viewer knows by a tensor's identity what the browser already has.
    extras = workspace.cached(
        "extras", (run, display), lambda: extra_pictures(run.output, run.source, display)
    )
    masks = [mask] if planes or not extras else []
    panels = [
        source,
        dataclasses.replace(output, title=output_title(workspace)),
        *masks,
        *map(extra_panel, extras),
    ]
    rows = min(2, math.ceil(len(panels) / _MAX_COLUMNS))
    columns = min(math.ceil(len(panels) / rows), _MAX_COLUMNS + 2)
    return Viewer("panels", [*panels, *planes], columns=columns, css="two-rows" if rows > 1 else "")


def output_title(workspace: Workspace) -> str:
    if (failure := workspace.run_result().failure) is None:
        return "Output"
    if failure.key == WHOLE_RECIPE:
        return "Output unchanged: the recipe cannot run"
    return f"Output before {workspace.playground.recipe.title(failure.key)}, which cannot run"


def mask_note(workspace: Workspace) -> str:
    if workspace.store.shows_stand_in():
        return STAND_IN_NOTE
    return fill_warning(workspace.playground.recipe, workspace.sample())
