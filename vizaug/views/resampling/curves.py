"""The kernels, one row of the picture, and the three coordinate rules, as plots."""

import math
from typing import Any

import torch

from vizaug.ops.resizing.conventions import CoordinateMode, ResizeMethod
from vizaug.ops.resizing.kernels import kernel_weights
from vizaug.ops.resizing.taps import axis_taps
from vizaug.render.palette import class_colour
from vizaug.views.resampling.comparison import ResizeComparison, ResizeResult
from vizaug.views.resampling.formatting import format_number
from vizaug.views.viewer import Plot, Plots, Series
from vizaug.views.widgets import Widgets
from vizaug.views.workspace import Workspace

_GREY = "#8a8f9e"
_MODE_COLOURS: dict[CoordinateMode, int] = {"half_pixel": 3, "corners": 7, "asymmetric": 6}  # palette ids
_EXAMPLE_LENGTH = 10


def curves_tab(_: Workspace, comparison: ResizeComparison) -> Widgets:
    down, across = (old / new for old, new in zip(comparison.source.size, comparison.size, strict=True))
    # Each axis by the end of its plot's title. One stands for both if the proportions stay.
    axes = {"": 1} if math.isclose(down, across, rel_tol=0.05) else {" along x": 1, " along y": 0}
    kernels = [_kernel_plot(comparison, axis, along) for along, axis in axes.items()]
    yield Plots("curves", [*kernels, _row_plot(comparison)], height=180)
    yield Plots("centres", [_centres_plot(comparison)], height=120)


def _kernel_plot(comparison: ResizeComparison, axis: int, along: str) -> Plot:
    at, old, new = comparison.pixel[axis], comparison.source.size[axis], comparison.size[axis]
    stretches = [max(old / new, 1) if side.method.antialias else 1 for side in comparison.sides]
    x = torch.linspace(-1, 1, 241, dtype=torch.float64) * (2 * max(stretches) + 0.25)
    series = []
    for side, stretch in zip(comparison.sides, stretches, strict=True):
        taps = (side.rows, side.columns)[axis]
        series += [
            Series(x, _kernel(side.method, x / stretch) / stretch, **_series_style(side)),
            Series(taps.indices[at] - taps.positions[at], taps.weights[at], "stems", colour=side.colour),
        ]
    return Plot(
        f"Kernel{along}",
        series,
        caption="Stems are the chosen pixel's taps.",
        x_label="distance in source pixels",
        y_range=(-0.35, 1.1),
        y_rules=[0],
    )


def _kernel(method: ResizeMethod, x: torch.Tensor) -> torch.Tensor:
    if method.rule:
        before = 1 if method.coordinates == "asymmetric" else 0.5
        return ((x > -before) & (x <= 1 - before)).double()
    return kernel_weights(x, method.a)


def _row_plot(comparison: ResizeComparison) -> Plot:
    (row, column), channel, source = comparison.pixel, comparison.channel, comparison.source
    (height, width), (new_height, new_width) = source.size, comparison.size
    step = width / new_width
    middle, reach = (column + 0.5) * step - 0.5, max(8 * step, 6)
    source_row = int((row + 0.5) * height / new_height)
    x = torch.arange(width).double()
    near = (x - middle).abs() <= reach
    values = source.image[channel, source_row].cpu().double()
    series = [Series(x[near], values[near], "steps", name="source", colour=_GREY)]
    # Both outputs are plotted at the same positions, as a model sees them, so that a shift is visible.
    centres = (torch.arange(new_width).double() + 0.5) * step - 0.5
    shown = (centres - middle).abs() <= reach
    for side in comparison.sides:
        output = side.output.image[channel, row].cpu()[shown]
        series.append(Series(centres[shown], output, **_series_style(side)))
        series.append(Series(centres[shown], output, "points", colour=side.colour))
    overshoots = (
        f"{side.letter} {format_number(_overshoot(comparison, side, shown), 3)}" for side in comparison.sides
    )
    return Plot(
        f"Row {row}",
        series,
        caption=f"Overshoot beyond the taps' range: {', '.join(overshoots)}",
        x_label="x in the source",
        x_rules=[middle],
        y_rules=[float(values[near].min()), float(values[near].max())],
    )


def _series_style(side: ResizeResult) -> dict[str, Any]:
    return {"name": side.letter, "colour": side.colour, "dashed": side.letter == "B"}


def _overshoot(comparison: ResizeComparison, side: ResizeResult, shown: torch.Tensor) -> float:
    """How far a shown pixel of the row lies outside the range of its source pixels, at most."""
    row, channel = comparison.pixel[0], comparison.channel
    first, last = side.rows.pixels[row, [0, -1]].tolist()
    band = comparison.source.image[channel, first : last + 1].cpu().double()
    taps = torch.stack(band.aminmax(dim=0))[:, side.columns.pixels[shown]]
    output = side.output.image[channel, row].cpu()[shown]
    beyond = torch.maximum(output - taps.amax((0, 2)), taps.amin((0, 2)) - output).nan_to_num(0, 0, 0)
    rounding = 1e-6 * float(taps.nan_to_num(0, 0, 0).abs().max())
    return float(beyond.max()) if beyond.max() > rounding else 0.0


def _centres_plot(comparison: ResizeComparison) -> Plot:
    old = _EXAMPLE_LENGTH
    new = min(max(round(old * comparison.size[1] / comparison.source.size[1]), 2), 8 * old)
    series = [Series(torch.arange(old), len(_MODE_COLOURS), "points", colour=_GREY)]
    ticks = {len(_MODE_COLOURS): "source"}
    for level, (rule, colour) in zip(reversed(range(len(_MODE_COLOURS))), _MODE_COLOURS.items(), strict=True):
        positions = axis_taps(old, new, ResizeMethod(rule)).positions
        series.append(Series(positions, level, "points", colour=class_colour(colour)))
        letters = ", ".join(side.letter for side in comparison.sides if side.method.coordinates == rule)
        ticks[level] = f"{rule} ({letters})" if letters else rule
    return Plot(
        f"Pixel centres along x, from {old} pixels to {new}",
        series,
        caption="half_pixel lines up the outer edges, corners the outer centres, and asymmetric only the "
        "first centre, which shifts the picture.",
        x_range=(-1, old),
        y_range=(-0.6, len(_MODE_COLOURS) + 0.6),
        x_ticks={place: str(place) for place in range(old)},
        y_ticks=ticks,
        x_spans=[(-1, -0.5), (old - 0.5, old)],
    )
