"""The Playground: tune a recipe and see what it does to a picture and its labels."""

import functools

from vizaug.recipes.presets import PRESETS
from vizaug.views import cli_options
from vizaug.views.data_picker import data_picker
from vizaug.views.display import current_display, display_controls
from vizaug.views.editor.badges import step_badges
from vizaug.views.editor.previews import StepPreview, build_previews
from vizaug.views.editor.widget import Editor, editor_data
from vizaug.views.playground.panels import main_viewer
from vizaug.views.playground.partners import attach_partners
from vizaug.views.playground.presets import open_preset
from vizaug.views.playground.tabs import playground_tabs
from vizaug.views.run_result import RunResult
from vizaug.views.widgets import Column, Regions, Text, Widgets
from vizaug.views.workspace import Workspace


def view(workspace: Workspace) -> Regions:
    data, run_result = data_picker(workspace), None

    def panels() -> Widgets:
        nonlocal run_result
        workspace.playground.recipe = attach_partners(workspace.playground.recipe, workspace)
        run_result = workspace.run_result()
        yield main_viewer(workspace)

    shown = Column(panels())  # first, since the editor must show even if the run raises
    tabs = playground_tabs(workspace) if run_result else None
    return {"data": data, "panels": shown, "controls": _controls(workspace, run_result), "tabs": tabs}


def _controls(workspace: Workspace, run_result: RunResult | None) -> Widgets:
    state = workspace.playground
    if note := cli_options.audit_only_note():
        yield Text(note, style="caption", icon="info")
    data = editor_data(state, run_result)
    if run_result is not None:
        yield Column(display_controls(workspace, run_result.run.source))
        if not workspace.moving:
            data["badges"] = step_badges(workspace)
        data["previews"] = _step_previews(workspace) if state.is_picking else {}
    yield Editor(workspace, state, data, PRESETS, functools.partial(open_preset, workspace))


def _step_previews(workspace: Workspace) -> dict[str, StepPreview]:
    sample = workspace.sample()
    display = current_display(workspace, sample)
    return workspace.cached("previews", (sample, display), lambda: build_previews(sample, display))
