"""matplotlib figures of a pipeline's run and of histograms, to save or to show in a notebook."""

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
    describe_image,
    describe_mask,
    middle_slice,
    resize_nearest,
    to_numpy,
    to_rgb,
)
from vizaug.render.drawing import MAX_LEGEND_ENTRIES, draw_annotations, draw_image, draw_legend, shorten_name
from vizaug.render.histograms import compute_histogram
from vizaug.render.overlays import overlay_mask

_MAX_SIDE = 1536
_MAX_PLANES = 8


def run_figure(run: Run) -> Figure:
    """The source with the output's outline, the output, its mask as an overlay, and its one-hot planes."""
    source, output = middle_slice(run.source), middle_slice(run.output)
    has_mask = output.mask is not None
    figure = Figure(figsize=(12, 6.6) if has_mask else (8, 4.4), dpi=150, layout="constrained")
    rows = figure.add_gridspec(1 + has_mask, 1, height_ratios=[2.8, 1][: 1 + has_mask])
    top = [figure.add_subplot(cell) for cell in iter(rows[0].subgridspec(1, 2 + has_mask))]
    rgb = to_rgb(output, max_side=_MAX_SIDE)
    _draw_panel(top[0], to_rgb(source, max_side=_MAX_SIDE), source, "Source", describe_image(run.source))
    _draw_panel(top[1], rgb, output, "Output", describe_image(run.output))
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
    _draw_panel(top[2], overlay_mask(rgb, ids, ignore), output, "Mask", describe_mask(run.output))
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


def histogram_figure(samples: dict[str, Sample], *, text_colour: str = "#808495") -> Figure:
    """One histogram for each titled sample, on no background. The default text colour suits both themes."""
    figure = Figure(figsize=(5.5 * len(samples), 2.2), dpi=150, layout="constrained", facecolor="none")
    for axes, (title, sample) in zip(
        figure.subplots(1, len(samples), squeeze=False)[0], samples.items(), strict=True
    ):
        histogram = compute_histogram(sample)
        for number, (shares, name, colour) in enumerate(zip(*histogram[1:], strict=True)):
            dashes = ("-", "--", "-.")[number % 3]
            axes.stairs(shares, histogram.edges, label=name, color=colour, linestyle=dashes)
        axes.set_title(title, color=text_colour, fontsize=10, loc="left", parse_math=False)
        axes.set_facecolor("none")
        # Padding and clipping make spikes, beside which a linear scale flattens everything else.
        axes.set_yscale("function", functions=(lambda share: np.sqrt(np.abs(share)), np.square))
        axes.set_ylim(0, 1.1 * histogram.shares.max() or 1)
        axes.set_yticks(axes.get_ylim()[1] * np.linspace(0, 0.95, 5) ** 2)
        axes.set_ylabel("pixels (square-root scale)", color=text_colour, fontsize=8)
        axes.yaxis.set_major_formatter(lambda share, _: percent(share))
        axes.tick_params(colors=text_colour, labelsize=9)
        for side, spine in axes.spines.items():
            spine.set(color=text_colour, visible=side in ("left", "bottom"))
        if len(histogram.names) <= MAX_LEGEND_ENTRIES:
            above: dict[str, Any] = {"loc": "lower right", "bbox_to_anchor": (1, 1), "borderaxespad": 0}
            axes.legend(frameon=False, fontsize=9, labelcolor=text_colour, ncols=3, columnspacing=1, **above)
    return figure


def _draw_panel(
    axes: Axes, pixels: NDArray[Any], sample: Sample, title: str, caption: str, title_size: int = 12
) -> None:
    draw_image(axes, pixels, sample.size)
    axes.set_title(title, fontsize=title_size, parse_math=False)
    axes.set_xlabel(caption, fontsize=9, parse_math=False)
