"""The source above what the recipe makes of it."""

import functools

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from vizaug.core.move import Move
from vizaug.core.mps_lock import locking_each_call
from vizaug.core.warp import Warp
from vizaug.pipeline.trace import Run
from vizaug.render.volumes import Footprint
from vizaug.transforms.axes import Slice2D
from vizaug.ui.editor import Draft
from vizaug.ui.outcome import Outcome
from vizaug.ui.pages.volumes.editor import show_volume_editor, volume_draft
from vizaug.ui.pages.volumes.slice_mode import slab
from vizaug.ui.pages.volumes.views import Stage, box_shapes, show_views, slice_sliders
from vizaug.ui.text import failures_as_messages
from vizaug.ui.viewer import Panel


def recipe_mode(stage: Stage, controls_place: DeltaGenerator) -> None:
    draft = volume_draft(stage.source, stage.orientation(stage.source))
    outcome = None
    with failures_as_messages():  # without its editor, the visitor could not get away from this recipe
        outcome = draft.outcome(stage.source)
    with controls_place:
        show_volume_editor(draft, outcome, stage)
    if outcome is None:
        return
    warp = volume_warp(outcome.run)
    _views(stage, draft, outcome, warp, None if warp is None else Footprint(warp))


def volume_warp(run: Run) -> Warp | None:
    """The run's geometry; up to a `Slice2D`, if it has one. None if a step moved voxels in another way."""
    if run.warp is not None:
        return run.warp
    moves: list[Move] = []
    size = run.source.size
    for trace in run.steps:
        if isinstance(trace.step, Slice2D):
            return Warp(run.source.size, (*moves, slab(size, trace.step.axis, trace.drawn["index"])))
        if trace.warp is None and trace.size != size:
            break
        moves += trace.warp._moves if trace.warp else ()
        size = trace.size
    return None


@st.fragment
@locking_each_call()
@failures_as_messages()
def _views(stage: Stage, draft: Draft, outcome: Outcome, warp: Warp | None, box: Footprint | None) -> None:
    """All that a scroll reruns."""
    source, output = stage.source, outcome.run.output
    if warp is None:  # the crosshair then keeps its share of each side
        warp = Warp(source.size, (Move.resize(source.size, output.size),))
    moving = slice_sliders(stage, warp) or draft.moving
    in_source, in_output = stage.crosshair.places(warp)
    if box is None:
        panels = stage.row("Source", source, in_source)
    else:
        panels = stage.row("Source", source, in_source, functools.partial(box_shapes, box, source.size))
    name = "Output"
    if outcome.failure is not None:
        name = f"Output before {draft.recipe.title(outcome.failure.key)}"
    if len(output.size) == 3:
        panels += stage.row(name, output, in_output)
    else:
        panels.append(Panel(f"{name} · as stored", output, space="flat", display=stage.look.display))
        if output.mask is not None:
            panels.append(Panel("Mask", output, show="overlay", space="flat", display=stage.look.display))
            panels.append(Panel("One-hot", output, show="planes", space="flat"))
    key = "volume-views" if len(output.size) == 3 else "volume-flat-views"  # page.css sizes them by key
    show_views(stage, panels, warp, key=key, moving=moving)
