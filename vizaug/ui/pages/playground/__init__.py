"""The Playground: tune a recipe and see what it does to a picture and its labels."""

import contextlib
import dataclasses
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from vizaug.core.errors import InputError
from vizaug.core.mps_lock import lock_each_call
from vizaug.recipes.presets import PRESETS, Preset
from vizaug.ui import cli_options
from vizaug.ui.callbacks import rerun_fragments
from vizaug.ui.controls import current_display, display_controls, get_display_controls
from vizaug.ui.controls.inbox import message_of
from vizaug.ui.dataset_store import STAND_IN_NOTE
from vizaug.ui.editor import editor_data, is_picker_open, show_editor
from vizaug.ui.editor.badges import step_badges
from vizaug.ui.editor.edits import apply_message
from vizaug.ui.editor.previews import StepPreview, build_previews
from vizaug.ui.layout import page_columns
from vizaug.ui.pages import Page
from vizaug.ui.pages.playground.partners import attach_partners
from vizaug.ui.pages.playground.presets import open_preset, switch_to_preset_page
from vizaug.ui.pages.playground.tabs import show_tabs, updates_during_drag
from vizaug.ui.recipe import WHOLE_RECIPE
from vizaug.ui.run_result import RunResult, fill_warning
from vizaug.ui.text import escape_markdown, show_errors
from vizaug.ui.viewer import Panel, run_panels, viewer
from vizaug.ui.workspace import Workspace, current_workspace


def playground_page() -> None:
    switch_to_preset_page()
    controls, pictures = page_columns()
    with controls:
        if note := cli_options.audit_only_note():
            st.caption(f":material/info: {escape_markdown(note)}")
        editor_place = st.container()
    with pictures:
        _show_panels_and_editor(editor_place)
        show_tabs()


@st.fragment(key="stage")
@lock_each_call()
def _show_panels_and_editor(editor_place: DeltaGenerator) -> None:
    """The fragment that reruns when a slider moves."""
    workspace = current_workspace()
    _apply_pending_edits(workspace)
    run_result = None
    with show_errors():
        workspace.playground.recipe = attach_partners(workspace.playground.recipe, workspace)
        run_result = workspace.run_result()
        # Before the editor, so that the images are being sent while it is built.
        viewer(_panels(workspace, run_result), key="panels", moving=_is_moving(workspace))
    with editor_place, show_errors():
        if run_result is not None:
            display_controls(run_result.run.source, on_change=_rerun_what_changed)
        data = playground_editor_data(workspace, run_result)
        show_editor(workspace.playground, data, _rerun_what_changed, PRESETS, _open_preset)


def playground_editor_data(workspace: Workspace, run_result: RunResult | None) -> dict[str, Any]:
    """The editor's data with badges and previews. Badges are too slow to compute during a drag."""
    data = editor_data(workspace.playground, run_result)
    if run_result is not None:
        if not workspace.playground.moving:
            data["badges"] = step_badges(workspace)
        data["previews"] = _step_previews(workspace) if is_picker_open(workspace.playground) else {}
    return data


def _apply_pending_edits(workspace: Workspace) -> None:
    apply_message(workspace.playground, message_of(workspace.playground.key), workspace)


def _step_previews(workspace: Workspace) -> dict[str, StepPreview]:
    sample = workspace.sample()
    display = current_display(sample)
    return workspace.cached("previews", (sample, display), lambda: build_previews(sample, display))


def _is_moving(workspace: Workspace) -> bool:
    return workspace.playground.moving or get_display_controls(workspace.sample()).moving


def _panels(workspace: Workspace, run_result: RunResult) -> list[Panel]:
    mask_note = STAND_IN_NOTE if workspace.store.shows_stand_in() else ""
    mask_note = mask_note or fill_warning(workspace.playground.recipe, run_result.run.source)
    source, output, *masks = run_panels(
        run_result.run, mask_note=mask_note, display=current_display(run_result.run.source)
    )
    if run_result.failure is not None:
        key = run_result.failure.key
        title = f"Output before {workspace.playground.recipe.title(key)}, which cannot run"
        if key == WHOLE_RECIPE:
            title = "Output unchanged: the recipe cannot run"
        output = dataclasses.replace(output, title=title)
    return [source, output, *masks]


def _open_preset(preset: Preset) -> None:
    with show_errors():
        open_preset(current_workspace(), preset)
    st.rerun()


def _rerun_what_changed() -> None:
    workspace = current_workspace()
    _apply_pending_edits(workspace)
    # The tabs cost several runs of the recipe, so most are updated only when the drag ends.
    with contextlib.suppress(InputError):  # the panels' fragment shows why the picture cannot be read
        if _is_moving(workspace) and not updates_during_drag(workspace):
            return
    rerun_fragments("stage", "tabs")


PAGE = Page(1, "Playground", "", playground_page)
