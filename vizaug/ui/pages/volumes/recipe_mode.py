"""The source above what the recipe makes of it."""

import functools

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from vizaug.core.move import Move
from vizaug.core.mps_lock import lock_each_call
from vizaug.core.warp import Warp
from vizaug.pipeline.trace import Run
from vizaug.render.orthogonal_views import VisibleRegion
from vizaug.transforms.axes import Slice2D
from vizaug.ui.pages.volumes.editor import show_volume_editor
from vizaug.ui.pages.volumes.slice_mode import slice_as_crop
from vizaug.ui.pages.volumes.state import current_volume_state
from vizaug.ui.pages.volumes.views import VolumePageState, box_shapes, show_views, slice_sliders
from vizaug.ui.recipe_state import RecipeState
from vizaug.ui.run_result import RunResult
from vizaug.ui.text import show_errors
from vizaug.ui.viewer import Panel


def recipe_mode(state: VolumePageState, controls_place: DeltaGenerator) -> None:
    recipe_state = current_volume_state()
    recipe_state.adapt_to(state.source, state.orientation(state.source))
    recipe_state.apply_pending_edits()
    run_result = None
    with show_errors():  # without its editor, the visitor could not get away from this recipe
        run_result = recipe_state.run(state.source, state.cache)
    with controls_place:
        show_volume_editor(recipe_state, run_result, state)
    if run_result is None:
        return
    warp = volume_warp(run_result.run)
    _views(state, recipe_state, run_result, warp, None if warp is None else VisibleRegion(warp))


def volume_warp(run: Run) -> Warp | None:
    """The run's geometry; up to a `Slice2D`, if it has one. None if a step moved voxels in another way."""
    if run.warp is not None:
        return run.warp
    moves: list[Move] = []
    size = run.source.size
    for trace in run.steps:
        if isinstance(trace.step, Slice2D):
            return Warp(run.source.size, (*moves, slice_as_crop(size, trace.step.axis, trace.drawn["index"])))
        if trace.warp is None and trace.size != size:
            break
        moves += trace.warp._moves if trace.warp else ()
        size = trace.size
    return None


@st.fragment
@lock_each_call()
@show_errors()
def _views(
    state: VolumePageState,
    recipe_state: RecipeState,
    run_result: RunResult,
    warp: Warp | None,
    box: VisibleRegion | None,
) -> None:
    """All that a scroll reruns."""
    source, output = state.source, run_result.run.output
    if warp is None:  # the crosshair then keeps its share of each side
        warp = Warp(source.size, (Move.resize(source.size, output.size),))
    moving = slice_sliders(state, warp) or recipe_state.moving
    in_source, in_output = state.crosshair.positions(warp)
    if box is None:
        panels = state.row("Source", source, in_source)
    else:
        panels = state.row("Source", source, in_source, functools.partial(box_shapes, box, source.size))
    name = "Output"
    if run_result.failure is not None:
        name = f"Output before {recipe_state.recipe.title(run_result.failure.key)}"
    if len(output.size) == 3:
        panels += state.row(name, output, in_output)
    else:
        panels.append(Panel(f"{name} · as stored", output, space="flat", display=state.window_level.display))
        if output.mask is not None:
            panels.append(
                Panel("Mask", output, show="overlay", space="flat", display=state.window_level.display)
            )
            panels.append(Panel("One-hot", output, show="planes", space="flat"))
    key = "volume-views" if len(output.size) == 3 else "volume-flat-views"  # page.css sizes them by key
    show_views(state, panels, warp, key=key, moving=moving)
