"""`Slice2D`: the slice that it picks, and those that it could."""

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from vizaug.core.errors import StepError, format_size
from vizaug.core.move import Move
from vizaug.core.mps_lock import locking_each_call
from vizaug.core.tensors import dtype_name
from vizaug.core.warp import Warp
from vizaug.pipeline.controls import Choice
from vizaug.render.volumes import Footprint, View, filled_shares
from vizaug.transforms.axes import Slice2D
from vizaug.ui.controls import SEED, Setting, controls
from vizaug.ui.pages.volumes.views import MARK, Stage, show_views, slice_sliders
from vizaug.ui.recipe import controls_of
from vizaug.ui.text import escape, failures_as_messages
from vizaug.ui.viewer import Panel, Plot, PlotClick, Series, Shape, plots, viewer

_OPENING_SEED = 8  # it picks a slice near the middle


def slab(size: tuple[int, ...], axis: int, index: int) -> Move:
    """One slice, as the crop of a volume."""
    start = [index if each == axis else 0 for each in range(3)]
    return Move.window(size, start, [1 if each == axis else side for each, side in enumerate(size)])


def slice_mode(stage: Stage, controls_place: DeltaGenerator) -> None:
    source, orientation, remember = stage.source, stage.orientation(stage.source), stage.memory.remember
    labels = tuple(orientation.plane(axis) + f" (axis {axis})" * bool(orientation.world) for axis in range(3))
    settings = {
        "seed": Setting(SEED, _OPENING_SEED),
        "axis": Setting(Choice("The axis to slice across.", (0, 1, 2), labels=labels), stage.views[2].across),
        "reject_zeros": Setting(controls_of(Slice2D())["reject_zeros"], True),
    }
    with controls_place:
        strip = controls(settings, key="volume-slicing")
        step = Slice2D(strip["axis"], strip["reject_zeros"])
        shares = remember("filled", (source, step.axis), lambda: filled_shares(source, step.axis))
        try:
            inputs = (source, step, strip["seed"])
            index = remember("picked", inputs, lambda: _pick(stage, step, strip["seed"]))
        except StepError as error:
            index = None
            st.warning(escape(error.reason))
        else:
            st.caption(f"Slice {index} is picked. Click the chart to look at any other.")
    _views(stage, step, index, shares, strip.moving)


def _pick(stage: Stage, step: Slice2D, seed: int) -> int:
    index: int = step.run(stage.source, seed=seed).steps[0].drawn["index"]
    _go_to(stage, step.axis, index)
    return index


def _go_to(stage: Stage, axis: int, index: int) -> None:
    voxel = list(stage.crosshair.voxel(stage.source.size))
    voxel[axis] = index
    stage.crosshair.put(voxel, stage.source.size)


@st.fragment
@locking_each_call()
@failures_as_messages()
def _views(stage: Stage, step: Slice2D, picked: int | None, shares: list[float], moving: bool) -> None:
    source, axis = stage.source, step.axis
    whole = Warp(source.size)
    moving = slice_sliders(stage, whole) or moving
    marked = None if picked is None else Footprint(Warp(source.size, (slab(source.size, axis, picked),)))

    def shapes(view: View, index: int) -> list[Shape]:
        section = marked.section(view, index) if marked else ()
        return [Shape(section, label=f"slice {picked}", colour=MARK)] if len(section) else []

    def opened(click: PlotClick) -> None:
        _go_to(stage, axis, round(click.x))

    panels = stage.row("Source", source, stage.crosshair.places(whole)[0], shapes)
    show_views(stage, panels, whole, key="volume-slice-views", moving=moving)
    view = next(view for view in stage.views if view.across == axis)
    left, right = st.columns([2, 1], gap="small")
    with left:
        viewer(_slice_panels(stage, view, picked), key="volume-slice", moving=moving or stage.look.moving)
    with right:
        plots([_chart(stage, step, picked, shares)], key="volume-chart", on_click=opened)


def _slice_panels(stage: Stage, view: View, picked: int | None) -> list[Panel]:
    if picked is None:
        return [Panel("Slice", message="There is no slice to pick.")]
    source = stage.source
    place = ("picked slice", source, view, picked)
    # The slice is hung like its view, but the captions tell the shapes that the library returns.
    size = source.size[: view.across] + source.size[view.across + 1 :]
    image = f"{format_size((len(source.image), *size))} · {dtype_name(source.image.dtype)}"
    panels = [stage.panel(f"Slice {picked}", *place, show="picture", caption=image)]
    if source.mask is not None:
        mask = f"{format_size(size)} · {dtype_name(source.mask.dtype)}"
        planes = f"a plane of {format_size(size)} for each class"
        panels.append(stage.panel("Mask", *place, show="overlay", caption=mask))
        panels.append(stage.panel("One-hot", *place, show="planes", caption=planes, edge_labels=None))
    return panels


def _chart(stage: Stage, step: Slice2D, picked: int | None, shares: list[float]) -> Plot:
    subject = "image" if stage.source.mask is None else "mask"
    rejected = [index for index, share in enumerate(shares) if step.reject_zeros and not share]
    spans: list[tuple[float, float]] = []
    for index in rejected:
        start = spans.pop()[0] if spans and spans[-1][1] == index - 0.5 else index - 0.5
        spans.append((start, index + 0.5))
    series = [Series(range(len(shares)), shares, "steps", name=f"non-zero {subject}")]
    if picked is not None:
        series.append(Series([picked], shares[picked], "stems", name="picked", colour=MARK))
    count = f"{len(shares) - len(rejected)} of {len(shares)}"
    return Plot(
        "Pickable slices",
        series,
        caption=f"{count}, equally likely." + " Shaded: never." * bool(rejected),
        x_label=f"{stage.orientation(stage.source).plane(step.axis)} slice",
        x_range=(-0.5, len(shares) - 0.5),
        y_range=(0, 1.05 * max(shares) or 1),
        x_spans=spans,
        percent=True,
    )
