"""The Recipe mode: three views of the source above three of the recipe's output."""

import functools

from streamlit.delta_generator import DeltaGenerator

from vizaug.core.move import Move
from vizaug.core.warp import Warp
from vizaug.pipeline.trace import Run
from vizaug.render.orthogonal_views import VisibleRegion
from vizaug.transforms.axes import Slice2D
from vizaug.views.layout import page_fragment
from vizaug.views.recipe_state import RecipeState
from vizaug.views.run_result import RunResult
from vizaug.views.text import show_errors
from vizaug.views.viewer import Panel
from vizaug.views.volumes.editor import show_volume_editor
from vizaug.views.volumes.slice_mode import slice_as_crop
from vizaug.views.volumes.state import current_volume_state
from vizaug.views.volumes.views import VolumePageState, box_shapes, show_views, slice_sliders


def recipe_mode(state: VolumePageState, controls_place: DeltaGenerator) -> None:
    recipe_state = current_volume_state()
    recipe_state.adapt_to(state.source, state.orientation(state.source))
    recipe_state.apply_pending_edits()
    run_result = None
    with show_errors():  # the editor must still show, or the user could not change the recipe
        run_result = recipe_state.run(state.source, state.cache)
    with controls_place:
        show_volume_editor(recipe_state, run_result, state)
    if run_result is None:
        return
    warp = volume_warp(run_result.run)
    _show_rows(state, recipe_state, run_result, warp, None if warp is None else VisibleRegion(warp))


def volume_warp(run: Run) -> Warp | None:
    """The run's warp, up to a `Slice2D` if there is one. None if a step moved voxels without a warp."""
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


@page_fragment
def _show_rows(
    state: VolumePageState,
    recipe_state: RecipeState,
    run_result: RunResult,
    warp: Warp | None,
    region: VisibleRegion | None,
) -> None:
    """The fragment that reruns on scrolling."""
    source, output = state.source, run_result.run.output
    if warp is None:  # the crosshair then keeps its relative position
        warp = Warp(source.size, (Move.resize(source.size, output.size),))
    moving = slice_sliders(state, warp) or recipe_state.moving
    in_source, in_output = state.crosshair.positions(warp)
    shapes = None if region is None else functools.partial(box_shapes, region, source.size)
    panels = state.row("Source", source, in_source, shapes)
    name = "Output"
    if run_result.failure is not None:
        name = f"Output before {recipe_state.recipe.title(run_result.failure.key)}"
    if len(output.size) == 3:
        panels += state.row(name, output, in_output)
    else:
        display = state.window_level.display
        panels.append(Panel(f"{name} · as stored", output, space="flat", display=display))
        if output.mask is not None:
            panels.append(Panel("Mask", output, show="overlay", space="flat", display=display))
            panels.append(Panel("One-hot", output, show="planes", space="flat"))
    key = "volume-views" if len(output.size) == 3 else "volume-flat-views"  # page.css sizes them by key
    show_views(state, panels, warp, key=key, moving=moving)
