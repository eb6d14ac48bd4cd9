"""The Slice2D mode: the slice that the transform picks, and a chart of those that it could pick."""

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from vizaug.core.errors import StepError, format_size
from vizaug.core.move import Move
from vizaug.core.tensors import dtype_name
from vizaug.core.warp import Warp
from vizaug.pipeline.controls import Choice
from vizaug.render.orthogonal_views import OrthogonalView, VisibleRegion, nonzero_fractions
from vizaug.transforms.axes import Slice2D
from vizaug.views.controls import SEED_CONTROL, ControlSpec, control_group
from vizaug.views.layout import page_fragment
from vizaug.views.recipe import get_controls
from vizaug.views.text import escape_markdown
from vizaug.views.viewer import Panel, PanelShape, Plot, PlotClick, Series, plots, viewer
from vizaug.views.volumes.views import HIGHLIGHT_COLOUR, VolumePageState, show_views, slice_sliders

_DEFAULT_SEED = 8  # it picks a slice near the middle


def slice_as_crop(size: tuple[int, ...], axis: int, index: int) -> Move:
    """A crop that keeps one slice of a volume."""
    start = [index if dim == axis else 0 for dim in range(3)]
    return Move.window(size, start, [1 if dim == axis else side for dim, side in enumerate(size)])


def slice_mode(state: VolumePageState, controls_place: DeltaGenerator) -> None:
    source, orientation, cached = state.source, state.orientation(state.source), state.cache.cached
    labels = tuple(orientation.plane(axis) + f" (axis {axis})" * bool(orientation.world) for axis in range(3))
    axis_choice = Choice("The axis to slice across.", (0, 1, 2), labels=labels)
    settings = {
        "seed": ControlSpec(SEED_CONTROL, _DEFAULT_SEED),
        "axis": ControlSpec(axis_choice, state.views[2].slice_axis),
        "reject_zeros": ControlSpec(get_controls(Slice2D())["reject_zeros"], True),
    }
    with controls_place:
        controls = control_group(settings, key="volume-slicing")
        step = Slice2D(controls["axis"], controls["reject_zeros"])
        fractions = cached("filled", (source, step.axis), lambda: nonzero_fractions(source, step.axis))
        try:
            inputs = (source, step, controls["seed"])
            index = cached("picked", inputs, lambda: _pick_slice(state, step, controls["seed"]))
        except StepError as error:
            index = None
            st.warning(escape_markdown(error.reason))
        else:
            st.caption(f"Slice {index} is picked. Click the chart to look at any other.")
    _show_slices(state, step, index, fractions, controls.moving)


def _pick_slice(state: VolumePageState, step: Slice2D, seed: int) -> int:
    index: int = step.run(state.source, seed=seed).steps[0].drawn["index"]
    _go_to_slice(state, step.axis, index)
    return index


def _go_to_slice(state: VolumePageState, axis: int, index: int) -> None:
    voxel = list(state.crosshair.voxel(state.source.size))
    voxel[axis] = index
    state.crosshair.move_to(voxel, state.source.size)


@page_fragment
def _show_slices(
    state: VolumePageState, step: Slice2D, picked: int | None, fractions: list[float], moving: bool
) -> None:
    source, axis = state.source, step.axis
    whole = Warp(source.size)
    moving = slice_sliders(state, whole) or moving
    marked = None
    if picked is not None:
        marked = VisibleRegion(Warp(source.size, (slice_as_crop(source.size, axis, picked),)))

    def shapes(view: OrthogonalView, index: int) -> list[PanelShape]:
        section = marked.section(view, index) if marked else ()
        return [PanelShape(section, label=f"slice {picked}", colour=HIGHLIGHT_COLOUR)] if len(section) else []

    def on_chart_click(click: PlotClick) -> None:
        _go_to_slice(state, axis, round(click.x))

    panels = state.row("Source", source, state.crosshair.positions(whole)[0], shapes)
    show_views(state, panels, whole, key="volume-slice-views", moving=moving)
    view = next(view for view in state.views if view.slice_axis == axis)
    left, right = st.columns([2, 1], gap="small")
    with left:
        viewer(
            _slice_panels(state, view, picked), key="volume-slice", moving=moving or state.window_level.moving
        )
    with right:
        plots([_chart(state, step, picked, fractions)], key="volume-chart", on_click=on_chart_click)


def _slice_panels(state: VolumePageState, view: OrthogonalView, picked: int | None) -> list[Panel]:
    if picked is None:
        return [Panel("Slice", message="There is no slice to pick.")]
    source = state.source
    place = ("picked slice", source, view, picked)
    # The slice is oriented like its view, but the captions give the shapes that the library returns.
    size = source.size[: view.slice_axis] + source.size[view.slice_axis + 1 :]
    image = f"{format_size((len(source.image), *size))} · {dtype_name(source.image.dtype)}"
    panels = [state.panel(f"Slice {picked}", *place, show="picture", caption=image)]
    if source.mask is not None:
        mask = f"{format_size(size)} · {dtype_name(source.mask.dtype)}"
        planes = f"a plane of {format_size(size)} for each class"
        panels.append(state.panel("Mask", *place, show="overlay", caption=mask))
        panels.append(state.panel("One-hot", *place, show="planes", caption=planes, edge_labels=None))
    return panels


def _chart(state: VolumePageState, step: Slice2D, picked: int | None, fractions: list[float]) -> Plot:
    subject = "image" if state.source.mask is None else "mask"
    rejected = [index for index, fraction in enumerate(fractions) if step.reject_zeros and not fraction]
    spans: list[tuple[float, float]] = []
    for index in rejected:
        start = spans.pop()[0] if spans and spans[-1][1] == index - 0.5 else index - 0.5
        spans.append((start, index + 0.5))
    series = [Series(range(len(fractions)), fractions, "steps", name=f"non-zero {subject}")]
    if picked is not None:
        series.append(Series([picked], fractions[picked], "stems", name="picked", colour=HIGHLIGHT_COLOUR))
    count = f"{len(fractions) - len(rejected)} of {len(fractions)}"
    return Plot(
        "Pickable slices",
        series,
        caption=f"{count}, equally likely." + " Shaded: never." * bool(rejected),
        x_label=f"{state.orientation(state.source).plane(step.axis)} slice",
        x_range=(-0.5, len(fractions) - 0.5),
        y_range=(0, 1.05 * max(fractions) or 1),
        x_spans=spans,
        percent=True,
    )
