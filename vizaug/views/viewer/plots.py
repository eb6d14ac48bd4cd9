"""Small plots that the browser draws, which is fast enough to follow a slider."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, NamedTuple

from vizaug.core.errors import InputError
from vizaug.core.tensors import Array
from vizaug.render.palette import class_colour
from vizaug.views.viewer.assets import to_json_floats
from vizaug.views.widgets import Input, Json

_COLOURS = (2, 1, 3, 7, 6, 5)  # the palette's colours that are visible as thin lines in both themes

Values = Array | Sequence[float]


@dataclass(frozen=True, eq=False)
class Series:
    """Points of a plot. A value that is not finite leaves a gap.

    Attributes:
        y: One value for each x, or one for all: points on an axis are `Series(x, 0, "points")`.
        kind: "steps" holds each value half-way to its neighbours, as pixels do. The "bars" of several
            series stand side by side.
        name: For the legend and the hover text.
        colour: A CSS colour, or one for each point. By default, the next of the palette.
        labels: Written beside the points, where there is room.
        dashed: Broken lines and striped marks, so that colour is not the only signal.
    """

    x: Values
    y: Values | float
    kind: Literal["curve", "steps", "stems", "bars", "points"] = "curve"
    _: KW_ONLY
    name: str = ""
    colour: str | Sequence[str] | None = None
    labels: Sequence[str] = ()
    dashed: bool = False


@dataclass(frozen=True, eq=False)
class Plot:
    """One titled pair of axes. All its text is shown as plain text.

    Attributes:
        x_range, y_range: By default, what holds the data. Fix them where a slider moves the data.
        x_ticks, y_ticks: Text by position, instead of round numbers: class names, or rows of points.
        x_rules, y_rules: Positions of lines across the plot, such as the chosen slice, or 0 and 255.
        x_spans: Shaded stretches (low, high), such as what lies beyond the picture's edge.
        percent: y is a share from 0 to 1, written as a percentage.
        sqrt: The y axis has a square-root scale. Give it a `y_range` from 0.
    """

    title: str
    series: Sequence[Series]
    _: KW_ONLY
    caption: str = ""
    x_label: str = ""
    y_label: str = ""
    x_range: tuple[float, float] | None = None
    y_range: tuple[float, float] | None = None
    x_ticks: Mapping[float, str] | Mapping[int, str] | None = None
    y_ticks: Mapping[float, str] | Mapping[int, str] | None = None
    x_rules: Sequence[float] = ()
    y_rules: Sequence[float] = ()
    x_spans: Sequence[tuple[float, float]] = ()
    percent: bool = False
    sqrt: bool = False


class PlotClick(NamedTuple):
    """The index of the clicked plot, and the x of the data point nearest the pointer."""

    plot: int
    x: float


@dataclass(eq=False)
class Plots(Input):
    """Plots side by side. Hovering shows the nearest values. Each is a canvas like a viewer's."""

    plots: Sequence[Plot]
    _: KW_ONLY
    columns: int | None = None
    height: int = 170
    on_click: Callable[[PlotClick], object] | None = None

    def props(self) -> Json:
        plots = [plot_to_json(plot) for plot in self.plots]
        return super().props() | {"plots": plots, "clickable": self.on_click is not None}

    def handle(self, value: Any) -> None:
        match value:
            case [int(index), int(x) | float(x)] if self.on_click and 0 <= index < len(self.plots):
                self.on_click(PlotClick(index, x))


def _axis_to_json(label: str, ends: Any, ticks: Mapping[Any, str] | None, rules: Values) -> dict[str, Any]:
    named = None if ticks is None else [(float(position), str(text)) for position, text in ticks.items()]
    return {"label": label, "range": _to_floats(ends), "ticks": named, "rules": _to_floats(rules)}


def plot_to_json(plot: Plot) -> dict[str, Any]:
    y_axis = _axis_to_json(plot.y_label, plot.y_range, plot.y_ticks, plot.y_rules)
    return {
        "title": plot.title,
        "caption": plot.caption,
        "x": _axis_to_json(plot.x_label, plot.x_range, plot.x_ticks, plot.x_rules),
        "y": y_axis | {"percent": plot.percent, "sqrt": plot.sqrt},
        "spans": [_to_floats(span) for span in plot.x_spans],
        "series": [_series_to_json(series, index) for index, series in enumerate(plot.series)],
    }


def _series_to_json(series: Series, index: int) -> dict[str, Any]:
    x, y = _to_floats(series.x) or [], _to_floats(series.y) or []
    if len(y) not in (1, len(x)):
        raise InputError(f"The series {series.name!r} has {len(x)} x and {len(y)} y. Give one y for each x.")
    colour = class_colour(_COLOURS[index % len(_COLOURS)]) if series.colour is None else series.colour
    return {
        "x": x,
        "y": y if len(y) == len(x) else y * len(x),
        "kind": series.kind,
        "name": series.name,
        "colours": [colour] if isinstance(colour, str) else list(colour),
        "labels": [str(label) for label in series.labels],
        "dashed": series.dashed,
    }


def _to_floats(values: Any) -> list[float] | None:
    return to_json_floats(values, digits=9)
