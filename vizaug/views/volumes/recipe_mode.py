"""The Recipe mode: three views of the source above three of the recipe's output."""

import dataclasses
import functools

from vizaug.core.move import Move
from vizaug.core.sample import Sample
from vizaug.core.warp import Warp
from vizaug.pipeline.trace import Run
from vizaug.render.extras import ExtraPicture, extra_pictures
from vizaug.render.orthogonal_views import VisibleRegion
from vizaug.transforms.axes import Slice2D
from vizaug.views.choices import select
from vizaug.views.viewer import Panel
from vizaug.views.volumes.editor import VolumeEditor
from vizaug.views.volumes.slice_mode import slice_as_crop
from vizaug.views.volumes.state import VolumeRecipeState
from vizaug.views.volumes.views import VolumeViews, box_shapes, linked_views
from vizaug.views.volumes.window import WindowLevel
from vizaug.views.widgets import Widget, Widgets


def recipe_mode(volume: VolumeViews, controls: list[Widget]) -> Widgets:
    source, state, result = volume.source, volume.workspace.state(VolumeRecipeState), None
    state.adapt_to(source, volume.orientation(source))
    try:
        result = state.run(source, volume.cache)
    finally:  # the editor must still show, or the user could not change the recipe
        controls.append(VolumeEditor(volume, state, result))
    output, warp = result.run.output, volume_warp(result.run)
    shapes = None if warp is None else functools.partial(box_shapes, VisibleRegion(warp))
    if warp is None:  # the crosshair then keeps its relative position
        warp = Warp(source.size, (Move.resize(source.size, output.size),))
    name = "Output" if result.failure is None else f"Output before {state.recipe.title(result.failure.key)}"
    if len(output.size) == 3:
        row = functools.partial(volume.row, name, output)
        if extra := _chosen_extra(volume, result.run, controls):
            row = functools.partial(volume.row, extra.name, extra.sample, display=extra.display)
        yield from linked_views(volume, "volume-views", warp, shapes, row)
    else:
        panels = _flat_panels(name, output, volume.window)
        yield from linked_views(volume, "volume-flat-views", warp, shapes, lambda _: panels)


def _chosen_extra(volume: VolumeViews, run: Run, controls: list[Widget]) -> ExtraPicture | None:
    """The extra that the user wants to see in the output's place."""
    display = volume.window.display
    extras = volume.cache.cached(
        "extras", (run, display), lambda: extra_pictures(run.output, run.source, display)
    )
    if not extras:
        return None
    titles = dict(enumerate(["The output", *(extra.name for extra in extras)]))
    choice = select(volume.workspace, "volume-extra", "The lower row shows", titles)
    controls.insert(0, choice)
    return extras[choice.value - 1] if choice.value else None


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


def _flat_panels(name: str, output: Sample, window: WindowLevel) -> list[Panel]:
    """The output of a recipe that takes a slice."""
    display = dataclasses.replace(window.display, bands=None if window.channel is None else (window.channel,))
    panels = [Panel(f"{name} · as stored", output, space="flat", display=display)]
    if output.mask is not None:
        panels.append(Panel("Mask", output, show="overlay", space="flat", display=display))
        panels.append(Panel("One-hot", output, show="planes", space="flat"))
    return panels
