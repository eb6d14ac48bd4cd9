"""The Playground: tune a recipe and see what it does to a picture and its labels."""

import contextlib
import dataclasses

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from vizaug.core.errors import InputError
from vizaug.core.mps_lock import lock_each_call
from vizaug.recipes.presets import PRESETS, Preset
from vizaug.ui import cli_options
from vizaug.ui.callbacks import rerun_fragments
from vizaug.ui.controls import current_display, display_controls, get_display_controls
from vizaug.ui.dataset_store import STAND_IN_NOTE
from vizaug.ui.editor import apply_pending_edits, show_editor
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
        _stage(editor_place)
        show_tabs()


@st.fragment(key="stage")
@lock_each_call()
def _stage(editor_place: DeltaGenerator) -> None:
    """All that a slider's move must rerun: the panels and the editor."""
    workspace = current_workspace()
    apply_pending_edits(workspace)
    run_result = None
    with show_errors():
        workspace.recipe = attach_partners(workspace.recipe, workspace)
        run_result = workspace.run_result()
        # Before the editor, so that the pictures are on their way while it is made.
        viewer(_panels(workspace, run_result), key="panels", moving=_is_moving(workspace))
    with editor_place, show_errors():
        if run_result is not None:
            display_controls(run_result.run.source, on_change=_rerun_what_changed)
        show_editor(workspace, run_result, _rerun_what_changed, PRESETS, _open_preset)


def _is_moving(workspace: Workspace) -> bool:
    return workspace.moving or get_display_controls(workspace.sample()).moving


def _panels(workspace: Workspace, run_result: RunResult) -> list[Panel]:
    mask_note = STAND_IN_NOTE if workspace.store.shows_stand_in() else ""
    mask_note = mask_note or fill_warning(workspace.recipe, run_result.run.source)
    source, output, *masks = run_panels(
        run_result.run, mask_note=mask_note, display=current_display(run_result.run.source)
    )
    if run_result.failure is not None:
        key = run_result.failure.key
        title = f"Output before {workspace.recipe.title(key)}, which cannot run"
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
    apply_pending_edits(workspace)
    # The tabs cost several runs of the recipe, so they wait until a drag rests.
    with contextlib.suppress(InputError):  # the stage tells why the picture cannot be read
        if _is_moving(workspace) and not updates_during_drag(workspace):
            return
    rerun_fragments("stage", "tabs")


PAGE = Page(1, "Playground", "", playground_page)
