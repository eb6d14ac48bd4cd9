"""The source, the output and its mask. The exported figure has the same titles and notes."""

import dataclasses

from vizaug.views.dataset_store import STAND_IN_NOTE
from vizaug.views.display import current_display
from vizaug.views.recipe import WHOLE_RECIPE
from vizaug.views.run_result import fill_warning
from vizaug.views.viewer import Panel, run_panels
from vizaug.views.workspace import Workspace


def main_panels(workspace: Workspace) -> list[Panel]:
    run = workspace.run_result().run
    display = current_display(workspace, run.source)
    source, output, *masks = run_panels(run, mask_note=mask_note(workspace), display=display)
    return [source, dataclasses.replace(output, title=output_title(workspace)), *masks]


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
