"""Panels and a plot drawn by matplotlib, as a slide. Everything has a fixed place, so frames line up."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Polygon, Rectangle
from matplotlib.ticker import PercentFormatter

from vizaug.core.sample import Sample
from vizaug.render import DisplaySettings, MaskClassShare, class_id_map, class_shares, colourise_mask, to_rgb
from vizaug.render.display import preview_size, resize_nearest, to_numpy
from vizaug.render.figures import draw_legend
from vizaug.render.palette import HEATMAP_COLOURS
from vizaug.ui.viewer.panels import Panel, PanelShape
from vizaug.ui.viewer.plots import Plot, plot_to_json

_MAX_SIDE = 1024
_OPACITY = 0.55
_MARKED = np.array([255, 61, 219], np.uint8)
_LONGEST_WRITTEN = 8  # a picture of so few pixels across shows their values
_INK, _QUIET = "#1b1e2b", "#5f6270"


def draw_slide(title: str, note: str, panels: Sequence[Panel], plot: Plot) -> Figure:
    """16:9. It draws pictures, masks, heat maps, marked pixels, and the outlines of shapes."""
    figure = Figure(figsize=(16, 9), dpi=120)
    figure.text(0.02, 0.945, title, size=26, weight="bold", color=_INK, parse_math=False)
    figure.text(0.98, 0.945, note, size=19, ha="right", color=_QUIET, parse_math=False)
    pitch = 0.975 / len(panels)
    classes: dict[int, MaskClassShare] = {}
    for at, panel in enumerate(panels):
        left = 0.02 + at * pitch
        middle = left + (pitch - 0.015) / 2
        for text, level, size, weight, colour in (
            (panel.title, 0.88, 17, "bold", _INK),
            (panel.headline, 0.335, 25, "bold", panel.accent or _INK),
            (panel.caption or "", 0.295, 14, "normal", _QUIET),
        ):
            figure.text(
                middle, level, text, size=size, weight=weight, color=colour, ha="center", parse_math=False
            )
        if panel.sample is not None:
            _draw_panel(figure.add_axes((left, 0.39, pitch - 0.015, 0.475)), panel, panel.sample)
            if panel.show != "picture":
                classes |= {each.id: each for each in class_shares(panel.sample) if each.share}
    _draw_plot(figure.add_axes((0.07, 0.075, 0.55 if classes else 0.8, 0.155)), plot)
    if classes:
        shares = sorted(classes.values(), key=lambda each: (each.ignored, each.id))
        draw_legend(figure, shares, loc="lower right", ncols=2, fontsize=12)
    return figure


def _draw_panel(axes: Axes, panel: Panel, sample: Sample) -> None:
    height, width = sample.size
    size = preview_size(sample.size, _MAX_SIDE)
    display = panel.display or DisplaySettings()
    bands = panel.bands or display.valid_bands(sample)
    rgb = to_rgb(display.apply_window(sample), window=panel.window, bands=bands, max_side=_MAX_SIDE)
    if panel.show != "picture":
        ids, ignore = class_id_map(sample)
        opacity = _OPACITY if panel.show == "overlay" else 1
        rgb = (rgb * (1 - opacity) + colourise_mask(resize_nearest(ids, size), ignore) * opacity).astype(
            np.uint8
        )
    if panel.marked is not None:
        rgb = np.where(resize_nearest(np.asarray(panel.marked), size)[..., None], _MARKED, rgb)
    extent = (0, width, height, 0)
    axes.imshow(rgb, extent=extent, interpolation="nearest" if panel.exact or width < 256 else None)
    if (heat := panel.heat) is not None:
        low, high = heat.range or (0, None)
        colours = LinearSegmentedColormap.from_list("heat", HEATMAP_COLOURS)
        axes.imshow(np.asarray(heat.values), colours, extent=extent, vmin=low, vmax=high, alpha=_OPACITY)
    for shape in panel.shapes:
        _draw_shape(axes, shape)
    if panel.show == "picture" and max(sample.size) <= _LONGEST_WRITTEN:
        values = to_numpy(sample.image)
        for y, x in np.ndindex(height, width):
            text = "\n".join(f"{value:.5g}" for value in values[:3, y, x].tolist())
            ink = "white" if rgb[y, x].mean() < 115 else "black"
            axes.text(x + 0.5, y + 0.5, text, ha="center", va="center", size=13, color=ink)
    if panel.accent:
        axes.add_patch(Rectangle((0, 0), width, height, fill=False, color=panel.accent, lw=4, clip_on=False))
    axes.set(xlim=(0, width), ylim=(height, 0))
    axes.set_axis_off()


def _draw_shape(axes: Axes, shape: PanelShape) -> None:
    points, width = np.asarray(shape.points, np.float64).reshape(-1, 2), 2.5 if shape.selected else 1.2
    if shape.kind == "points":
        axes.scatter(points[:, 0], points[:, 1], s=24, color=shape.colour)
    elif shape.kind == "segments":
        axes.add_collection(LineCollection(list(points.reshape(-1, 2, 2)), colors=shape.colour, lw=width))
    elif shape.kind == "spotlight":
        # A ring from far outside the picture. It runs the other way round, which leaves the shape clear.
        far = points.mean(0) + 1000 * (points[::-1] - points.mean(0))
        ring = np.concatenate([points, points[:1], far, far[:1]])
        axes.add_artist(Polygon(ring, facecolor="black", alpha=0.5, lw=0))
    elif len(points):
        axes.add_patch(Polygon(points, fill=False, edgecolor=shape.colour, lw=width))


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
        axes.axvline(rule, color=_QUIET, lw=1)
    for rule in plot.y_rules:
        axes.axhline(rule, color=_QUIET, lw=1)
    if plot.x_ticks is not None:
        axes.set_xticks(list(plot.x_ticks), [name[:14] for name in plot.x_ticks.values()], parse_math=False)
    if plot.percent:
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.set(xlim=plot.x_range, ylim=plot.y_range)
    axes.set_xlabel(plot.x_label, size=12, parse_math=False)
    axes.set_title(plot.title, size=15, weight="bold", loc="left", color=_INK, parse_math=False)
    axes.tick_params(labelsize=12)
    axes.spines[["top", "right"]].set_visible(False)
    if any(series["name"] for series in all_series):
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize=12)
