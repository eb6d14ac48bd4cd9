"""The Playground: tune a recipe and see what it does to a picture and its labels."""

import contextlib
import dataclasses

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from vizaug.core.errors import InputError
from vizaug.core.mps_lock import locking_each_call
from vizaug.recipes.presets import PRESETS, Preset
from vizaug.ui import given
from vizaug.ui.callbacks import rerun_fragments
from vizaug.ui.controls import current_display, display_controls, display_strip
from vizaug.ui.editor import show_editor, take_edits
from vizaug.ui.layout import page_columns
from vizaug.ui.outcome import Outcome, fill_warning
from vizaug.ui.pages import Page
from vizaug.ui.pages.playground.partners import partnered
from vizaug.ui.pages.playground.presets import follow_preset, open_preset
from vizaug.ui.pages.playground.tabs import follows_moves, tabs
from vizaug.ui.recipe import WHOLE_RECIPE
from vizaug.ui.shelf import STAND_IN_NOTE
from vizaug.ui.text import escape, failures_as_messages
from vizaug.ui.viewer import Panel, run_panels, viewer
from vizaug.ui.workspace import Workspace, current_workspace


def playground() -> None:
    follow_preset()
    controls, pictures = page_columns()
    with controls:
        if note := given.audit_only_note():
            st.caption(f":material/info: {escape(note)}")
        editor_place = st.container()
    with pictures:
        _stage(editor_place)
        tabs()


@st.fragment(key="stage")
@locking_each_call()
def _stage(editor_place: DeltaGenerator) -> None:
    """All that a slider's move must rerun: the panels and the editor."""
    workspace = current_workspace()
    take_edits(workspace)
    outcome = None
    with failures_as_messages():
        workspace.recipe = partnered(workspace.recipe, workspace)
        outcome = workspace.outcome()
        # Before the editor, so that the pictures are on their way while it is made.
        viewer(_panels(workspace, outcome), key="panels", moving=_is_moving(workspace))
    with editor_place, failures_as_messages():
        if outcome is not None:
            display_controls(outcome.run.source, on_change=_rerun_what_changed)
        show_editor(workspace, outcome, _rerun_what_changed, PRESETS, _open_preset)


def _is_moving(workspace: Workspace) -> bool:
    return workspace.moving or display_strip(workspace.sample()).moving


def _panels(workspace: Workspace, outcome: Outcome) -> list[Panel]:
    mask_note = STAND_IN_NOTE if workspace.shelf.shows_stand_in() else ""
    mask_note = mask_note or fill_warning(workspace.recipe, outcome.run.source)
    source, output, *masks = run_panels(
        outcome.run, mask_note=mask_note, display=current_display(outcome.run.source)
    )
    if outcome.failure is not None:
        key = outcome.failure.key
        title = f"Output before {workspace.recipe.title(key)}, which cannot run"
        if key == WHOLE_RECIPE:
            title = "Output unchanged: the recipe cannot run"
        output = dataclasses.replace(output, title=title)
    return [source, output, *masks]


def _open_preset(preset: Preset) -> None:
    with failures_as_messages():
        open_preset(current_workspace(), preset)
    st.rerun()


def _rerun_what_changed() -> None:
    workspace = current_workspace()
    take_edits(workspace)
    # The tabs cost several runs of the recipe, so they wait until a drag rests.
    with contextlib.suppress(InputError):  # the stage tells why the picture cannot be read
        if _is_moving(workspace) and not follows_moves(workspace):
            return
    rerun_fragments("stage", "tabs")


PAGE = Page(1, "Playground", "", playground)
