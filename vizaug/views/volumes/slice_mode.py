"""The Slice2D mode: the slice that the transform picks, and a chart of those that it could pick."""

from vizaug.core.errors import StepError, format_size
from vizaug.core.move import Move
from vizaug.core.tensors import dtype_name
from vizaug.core.warp import Warp
from vizaug.pipeline.controls import Choice
from vizaug.render.orthogonal_views import OrthogonalView, VisibleRegion, nonzero_fractions
from vizaug.transforms.axes import Slice2D
from vizaug.views.controls import SEED_CONTROL, Controls, ControlSpec
from vizaug.views.recipe import get_controls
from vizaug.views.viewer import Panel, PanelShape, Plot, PlotClick, Plots, Series, Viewer
from vizaug.views.volumes.views import HIGHLIGHT_COLOUR, VolumeViews, linked_views
from vizaug.views.widgets import Alert, Row, Text, Widget, Widgets

_DEFAULT_SEED = 8  # it picks a slice near the middle


def slice_as_crop(size: tuple[int, ...], axis: int, index: int) -> Move:
    """A crop that keeps one slice of a volume."""
    start = [index if dim == axis else 0 for dim in range(3)]
    return Move.window(size, start, [1 if dim == axis else side for dim, side in enumerate(size)])


def slice_mode(volume: VolumeViews, controls: list[Widget]) -> Widgets:
    source, crosshair, cached = volume.source, volume.crosshair, volume.cache.cached
    group = volume.workspace.controls("volume-slicing", _settings(volume))
    controls.append(Controls(group))
    step, seed, whole = Slice2D(group["axis"], group["reject_zeros"]), group["seed"], Warp(source.size)
    try:
        picked = cached("picked", (step, seed), lambda: step.run(source, seed=seed).steps[0].drawn["index"])
    except StepError as error:
        picked = marked = None
        controls.append(Alert("warning", error.reason))
    else:
        marked = VisibleRegion(Warp(source.size, (slice_as_crop(source.size, step.axis, picked),)))
        controls.append(
            Text(f"Slice {picked} is picked. Click the chart to look at any other.", style="caption")
        )
        if crosshair.centred_for != (source.size, step, seed, picked):
            crosshair.centred_for = (source.size, step, seed, picked)
            crosshair.go_to_slice(whole, step.axis, picked)

    def shapes(view: OrthogonalView, index: int) -> list[PanelShape]:
        section = marked.section(view, index) if marked else ()
        return [PanelShape(section, label=f"slice {picked}", colour=HIGHLIGHT_COLOUR)] if len(section) else []

    def on_chart_click(click: PlotClick) -> None:
        crosshair.go_to_slice(whole, step.axis, round(click.x))

    yield from linked_views(volume, "volume-slice-views", whole, shapes)
    chart = Plots("volume-chart", [_chart(volume, step, picked)], on_click=on_chart_click)
    yield Row(Viewer("volume-slice", _slice_panels(volume, step.axis, picked)), chart, css="top")


def _settings(volume: VolumeViews) -> dict[str, ControlSpec]:
    orientation = volume.orientation(volume.source)
    labels = tuple(orientation.plane(axis) + f" (axis {axis})" * bool(orientation.world) for axis in range(3))
    axis_choice = Choice("The axis to slice across.", (0, 1, 2), labels=labels)
    return {
        "seed": ControlSpec(SEED_CONTROL, _DEFAULT_SEED),
        "axis": ControlSpec(axis_choice, volume.views[2].slice_axis),
        "reject_zeros": ControlSpec(get_controls(Slice2D())["reject_zeros"], True),
    }


def _slice_panels(volume: VolumeViews, axis: int, picked: int | None) -> list[Panel]:
    if picked is None:
        return [Panel("Slice", message="There is no slice to pick.")]
    source, view = volume.source, next(view for view in volume.views if view.slice_axis == axis)
    place = ("picked slice", source, view, picked)
    # The slice is oriented like its view, but the captions give the shapes that the library returns.
    size = source.size[:axis] + source.size[axis + 1 :]
    image = f"{format_size((len(source.image), *size))} · {dtype_name(source.image.dtype)}"
    panels = [volume.panel(f"Slice {picked}", *place, show="picture", caption=image)]
    if source.mask is not None:
        mask = f"{format_size(size)} · {dtype_name(source.mask.dtype)}"
        planes = f"a plane of {format_size(size)} for each class"
        panels.append(volume.panel("Mask", *place, show="overlay", caption=mask))
        panels.append(volume.panel("One-hot", *place, show="planes", caption=planes, edge_labels=None))
    return panels


def _chart(volume: VolumeViews, step: Slice2D, picked: int | None) -> Plot:
    fractions = volume.cache.cached("filled", step.axis, lambda: nonzero_fractions(volume.source, step.axis))
    subject = "image" if volume.source.mask is None else "mask"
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
        x_label=f"{volume.orientation(volume.source).plane(step.axis)} slice",
        x_range=(-0.5, len(fractions) - 0.5),
        y_range=(0, 1.05 * max(fractions) or 1),
        x_spans=spans,
        percent=True,
    )
