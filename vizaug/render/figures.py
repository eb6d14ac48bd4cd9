"""A matplotlib figure of a pipeline's run, to save or to show in a notebook."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Polygon
from matplotlib.patheffects import withStroke
from numpy.typing import NDArray

from vizaug.core.sample import Sample
from vizaug.core.text import percent
from vizaug.pipeline.trace import Run
from vizaug.render.class_stats import class_id_map, class_shares_from_ids, describe_label, largest_classes
from vizaug.render.display import (
    DisplaySettings,
    describe_image,
    describe_mask,
    middle_slice,
    resize_nearest,
    to_numpy,
)
from vizaug.render.drawing import draw_annotations, draw_image, draw_legend, draw_shape, shorten_name
from vizaug.render.extras import ARROW_COLOUR, ExtraPicture, extra_pictures
from vizaug.render.overlays import overlay_mask
from vizaug.render.palette import HEATMAP_COLOURS

_MAX_SIDE = 1536
_MAX_PLANES = 8
_MAX_COLUMNS = 4


def run_figure(
    run: Run, display: DisplaySettings | None = None, output_title: str = "Output", mask_note: str = ""
) -> Figure:
    """The source with the output's outline, the output, its mask, its extras and its one-hot planes."""
    source, output = middle_slice(run.source), middle_slice(run.output)
    display, has_mask = display or DisplaySettings(), output.mask is not None
    extras = extra_pictures(run.output, run.source, display)
    count = 2 + has_mask + len(extras)
    lines = math.ceil(count / _MAX_COLUMNS)
    columns = math.ceil(count / lines)
    figure = Figure(figsize=(4 * columns, 4.4 * lines + 2.2 * has_mask), dpi=150, layout="constrained")
    rows = figure.add_gridspec(1 + has_mask, 1, height_ratios=[2.8 * lines, 1][: 1 + has_mask])
    grid = rows[0].subgridspec(lines, columns)
    top = [figure.add_subplot(grid[cell]) for cell in range(count)]
    for axes, extra in zip(top[2 + has_mask :], extras, strict=True):
        _draw_extra(axes, extra)
    before, rgb = (display.to_rgb(sample, _MAX_SIDE) for sample in (source, output))
    _draw_panel(top[0], before, source, "Source", describe_image(run.source))
    _draw_panel(
        top[1],
        rgb,
        output,
        output_title,
        f"{describe_image(run.output)}\n{describe_label(run.output)}".strip(),
    )
    if run.warp is not None and source is run.source and len(outline := to_numpy(run.warp.outline())):
        halo = [withStroke(linewidth=3.5, foreground="black")]
        top[0].add_patch(Polygon(outline, fill=False, edgecolor="white", lw=2, path_effects=halo, zorder=4))
    draw_annotations(top[0], source)
    draw_annotations(top[1], output)
    if output.mask is None:
        return figure
    ids, ignore = class_id_map(output)
    shares = class_shares_from_ids(output, ids, ignore)
    ids = resize_nearest(ids, rgb.shape[:2])
    overlay = overlay_mask(rgb, ids, ignore, classes=output.classes)
    _draw_panel(top[2], overlay, output, "Mask", mask_note or describe_mask(run.output))
    draw_legend(figure, shares, loc="outside lower center", ncols=6, fontsize=9)
    classes = [entry for entry in shares if not entry.ignored]
    cells = rows[1].subgridspec(1, _MAX_PLANES)
    for column, entry in enumerate(largest_classes(classes, _MAX_PLANES)):
        plane, share = (ids == entry.id).astype("float32"), entry.share
        if output.planes:  # stored planes may hold fractions, as after MixUp
            stored = to_numpy(output.mask[output.planes.index(entry.id)]).astype("float32")
            plane, share = resize_nearest(stored, ids.shape).clip(0, 1), float(stored.mean())
        axes = figure.add_subplot(cells[column])
        _draw_panel(axes, np.dstack([plane] * 3), output, shorten_name(entry.name), percent(share), 9)
        axes.set_frame_on(True)  # or an all-white plane would be invisible
    if len(classes) > _MAX_PLANES:
        figure.suptitle(f"The {_MAX_PLANES} largest of {len(classes)} planes are shown", fontsize=8)
    return figure


def _draw_extra(axes: Axes, extra: ExtraPicture) -> None:
    sample = middle_slice(extra.sample)
    _draw_panel(
        axes, extra.display.to_rgb(sample, _MAX_SIDE), sample, shorten_name(extra.name), extra.caption
    )
    if extra.arrows is not None:
        draw_shape(axes, extra.arrows, "segments", ARROW_COLOUR, 0.8)
    if extra.scale is not None:
        colours = ScalarMappable(
            Normalize(*extra.scale), LinearSegmentedColormap.from_list("", HEATMAP_COLOURS)
        )
        axes.figure.colorbar(colours, cax=axes.inset_axes((1.02, 0, 0.03, 1))).ax.tick_params(labelsize=8)


def _draw_panel(
    axes: Axes, pixels: NDArray[Any], sample: Sample, title: str, caption: str, title_size: int = 12
) -> None:
    draw_image(axes, pixels, sample.size)
    axes.set_title(title, fontsize=title_size, parse_math=False)
    axes.set_xlabel(caption, fontsize=9, parse_math=False)
