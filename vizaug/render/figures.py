"""A matplotlib figure of a pipeline's run, to save or to show in a notebook."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Polygon
from matplotlib.patheffects import withStroke
from numpy.typing import NDArray

from vizaug.core.sample import Sample
from vizaug.core.text import percent
from vizaug.pipeline.trace import Run
from vizaug.render.class_stats import class_id_map, class_shares_from_ids, largest_classes
from vizaug.render.display import (
    DisplaySettings,
    describe_image,
    describe_mask,
    middle_slice,
    resize_nearest,
    to_numpy,
)
from vizaug.render.drawing import draw_annotations, draw_image, draw_legend, shorten_name
from vizaug.render.overlays import overlay_mask

_MAX_SIDE = 1536
_MAX_PLANES = 8


def run_figure(
    run: Run, display: DisplaySettings | None = None, output_title: str = "Output", mask_note: str = ""
) -> Figure:
    """The source with the output's outline, the output, its mask as an overlay, and its one-hot planes."""
    source, output = middle_slice(run.source), middle_slice(run.output)
    has_mask = output.mask is not None
    figure = Figure(figsize=(12, 6.6) if has_mask else (8, 4.4), dpi=150, layout="constrained")
    rows = figure.add_gridspec(1 + has_mask, 1, height_ratios=[2.8, 1][: 1 + has_mask])
    top = [figure.add_subplot(cell) for cell in iter(rows[0].subgridspec(1, 2 + has_mask))]
    before, rgb = ((display or DisplaySettings()).to_rgb(sample, _MAX_SIDE) for sample in (source, output))
    _draw_panel(top[0], before, source, "Source", describe_image(run.source))
    _draw_panel(top[1], rgb, output, output_title, describe_image(run.output))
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


def _draw_panel(
    axes: Axes, pixels: NDArray[Any], sample: Sample, title: str, caption: str, title_size: int = 12
) -> None:
    draw_image(axes, pixels, sample.size)
    axes.set_title(title, fontsize=title_size, parse_math=False)
    axes.set_xlabel(caption, fontsize=9, parse_math=False)
