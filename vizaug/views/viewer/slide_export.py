"""Draws the viewer's panels and a plot as a slide, with matplotlib."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import PercentFormatter

from vizaug.core.sample import Sample
from vizaug.render import DisplaySettings, MaskClassShare, class_id_map, class_shares
from vizaug.render.display import to_numpy
from vizaug.render.drawing import draw_image, draw_legend, draw_shape
from vizaug.render.overlays import OPACITY, colourise_heatmap, overlay_marked, overlay_mask
from vizaug.views.viewer.panels import Panel
from vizaug.views.viewer.plots import Plot, plot_to_json

_MAX_SIDE = 1024
_MAX_SIDE_WITH_VALUES = 8  # in so small an image, each pixel's values are written on it
_TEXT_COLOUR, _GREY = "#1b1e2b", "#5f6270"


def draw_slide(title: str, subtitle: str, panels: Sequence[Panel], plot: Plot, footnote: str) -> Figure:
    """A 16:9 figure. Its layout is fixed, so that the frames of an animation line up."""
    figure = Figure(figsize=(16, 9), dpi=120)
    figure.text(0.02, 0.945, title, size=26, weight="bold", color=_TEXT_COLOUR, parse_math=False)
    figure.text(0.98, 0.945, subtitle, size=19, ha="right", color=_GREY, parse_math=False)
    figure.text(0.02, 0.01, footnote, size=12, color=_GREY, parse_math=False)
    stride = 0.975 / len(panels)
    classes: dict[int, MaskClassShare] = {}
    for index, panel in enumerate(panels):
        left = 0.02 + index * stride
        middle = left + (stride - 0.015) / 2
        for text, y, size, weight, colour in (
            (panel.title, 0.88, 17, "bold", _TEXT_COLOUR),
            (panel.headline, 0.335, 25, "bold", panel.accent or _TEXT_COLOUR),
            (panel.caption or "", 0.295, 14, "normal", _GREY),
        ):
            figure.text(
                middle, y, text, size=size, weight=weight, color=colour, ha="center", parse_math=False
            )
        if panel.sample is not None:
            _draw_panel(figure.add_axes((left, 0.39, stride - 0.015, 0.475)), panel, panel.sample)
            if panel.show != "picture":
                classes |= {entry.id: entry for entry in class_shares(panel.sample) if entry.share}
    _draw_plot(figure.add_axes((0.07, 0.09, 0.55 if classes else 0.8, 0.145)), plot)
    if classes:
        shares = sorted(classes.values(), key=lambda entry: (entry.ignored, entry.id))
        draw_legend(figure, shares, loc="lower right", ncols=2, fontsize=12)
    return figure


def _draw_panel(axes: Axes, panel: Panel, sample: Sample) -> None:
    height, width = sample.size
    rgb = (panel.display or DisplaySettings()).to_rgb(sample, _MAX_SIDE)
    if panel.show != "picture":
        rgb = overlay_mask(
            rgb, *class_id_map(sample), OPACITY if panel.show == "overlay" else 1, sample.classes
        )
    if panel.marked is not None:
        rgb = overlay_marked(rgb, panel.marked, striped=False)  # stripes would break thin lines up
    draw_image(axes, rgb, sample.size, nearest=panel.exact)
    if panel.heat is not None:
        heat = np.asarray(panel.heat.values, np.float64)
        low, high = panel.heat.range or (0, np.nanmax(heat))
        colours = colourise_heatmap((heat - low) / (high - low or 1)) / 255
        draw_image(axes, np.dstack([colours, OPACITY * np.isfinite(heat)]), sample.size)
    for shape in panel.shapes:
        points = np.asarray(shape.points, np.float64).reshape(-1, 2)
        draw_shape(axes, points, shape.kind, shape.colour, 2.5 if shape.selected else 1.2)
    if panel.show == "picture" and max(sample.size) <= _MAX_SIDE_WITH_VALUES:
        values = to_numpy(sample.image)
        for y, x in np.ndindex(height, width):
            text = "\n".join(f"{value:.5g}" for value in values[:3, y, x].tolist())
            text_colour = "white" if rgb[y, x].mean() < 115 else "black"
            axes.text(x + 0.5, y + 0.5, text, ha="center", va="center", size=13, color=text_colour)
    if panel.accent:
        axes.add_patch(Rectangle((0, 0), width, height, fill=False, color=panel.accent, lw=4, clip_on=False))


def _draw_plot(axes: Axes, plot: Plot) -> None:
    all_series = plot_to_json(plot)["series"]
    bars = [series for series in all_series if series["kind"] == "bars"]
    for series in all_series:
        x, y = (np.array(series[name], np.float64) for name in "xy")
        style = {"color": series["colours"][0], "label": series["name"]}
        if series["kind"] == "bars":
            width = 0.8 * (np.diff(x).min() if len(x) > 1 else 1) / len(bars)
            style |= {"hatch": "--", "edgecolor": "white"} if series["dashed"] else {}
            axes.bar(x + (bars.index(series) - (len(bars) - 1) / 2) * width, y, width, **style)
        elif series["kind"] in ("curve", "steps"):
            shape = "steps-mid" if series["kind"] == "steps" else "default"
            axes.plot(x, y, "--" if series["dashed"] else "-", drawstyle=shape, lw=2, **style)
        else:
            axes.plot(x, y, "X" if series["dashed"] else "o", **style)
            if series["kind"] == "stems":
                axes.vlines(x, 0, y, color=style["color"])
    for rule in plot.x_rules:
        axes.axvline(rule, color=_GREY, lw=1)
    for rule in plot.y_rules:
        axes.axhline(rule, color=_GREY, lw=1)
    if plot.x_ticks is not None:
        axes.set_xticks(list(plot.x_ticks), [name[:14] for name in plot.x_ticks.values()], parse_math=False)
    if plot.percent:
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.set(xlim=plot.x_range, ylim=plot.y_range)
    axes.set_xlabel(plot.x_label, size=12, parse_math=False)
    axes.set_title(plot.title, size=15, weight="bold", loc="left", color=_TEXT_COLOUR, parse_math=False)
    axes.tick_params(labelsize=12)
    axes.spines[["top", "right"]].set_visible(False)
    if any(series["name"] for series in all_series):
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize=12)
