"""matplotlib figures to save or print. They never touch pyplot, so any thread may make them."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgb as colour_to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Polygon
from matplotlib.patheffects import withStroke
from numpy.typing import NDArray

from vizaug.core.sample import Sample
from vizaug.core.text import percent
from vizaug.render.annotations import annotation_shapes
from vizaug.render.class_stats import MaskClassShare, class_id_map, class_shares_from_ids
from vizaug.render.display import (
    describe_image,
    describe_mask,
    middle_slice,
    preview_size,
    resize_nearest,
    to_numpy,
    to_rgb,
)
from vizaug.render.histograms import compute_histogram
from vizaug.render.palette import class_colour, colourise_mask

if TYPE_CHECKING:
    from vizaug.pipeline.trace import Run

_MAX_SIDE = 1536
_MAX_PLANES = 8
_MAX_NAME = 22
_MAX_LEGEND = 12
_LETTERS_ACROSS = 65  # of a tag's font, in one panel
_TAG_OVERHANG = 1.25  # a tag that is more times as wide as its box would bury the picture


def run_figure(run: "Run", *, opacity: float = 0.55, objects: bool = True) -> Figure:
    """The source with the output's outline, the output, the mask on it, and the largest one-hot planes."""
    source, output = middle_slice(run.source), middle_slice(run.output)
    has_mask = output.mask is not None
    figure = Figure(figsize=(12, 6.6) if has_mask else (8, 4.4), dpi=150, layout="constrained")
    rows = figure.add_gridspec(1 + has_mask, 1, height_ratios=[2.8, 1][: 1 + has_mask])
    top = [figure.add_subplot(cell) for cell in iter(rows[0].subgridspec(1, 2 + has_mask))]
    shown = to_rgb(output, max_side=_MAX_SIDE)
    _show(top[0], to_rgb(source, max_side=_MAX_SIDE), source, "Source", describe_image(run.source))
    _show(top[1], shown, output, "Output", describe_image(run.output))
    if run.warp is not None and source is run.source and len(outline := to_numpy(run.warp.outline())):
        halo = [withStroke(linewidth=3.5, foreground="black")]
        top[0].add_patch(
            Polygon(outline, fill=False, edgecolor="white", linewidth=2, path_effects=halo, zorder=4)
        )
    if objects:
        _draw_objects(top[0], source)
        _draw_objects(top[1], output)
    if has_mask:
        ids, ignore = class_id_map(output)
        shares = class_shares_from_ids(output, ids, ignore)
        ids = resize_nearest(ids, preview_size(output.size, _MAX_SIDE))
        blend = (shown * (1 - opacity) + colourise_mask(ids, ignore) * opacity) / 255
        _show(top[2], blend.clip(0, 1), output, "Mask", describe_mask(run.output))
        draw_legend(figure, shares, loc="outside lower center", ncols=6, fontsize=9)
        classes = [entry for entry in shares if not entry.ignored]
        cells = rows[1].subgridspec(1, _MAX_PLANES)
        for column, entry in enumerate(_largest(classes, _MAX_PLANES)):
            plane, share = (ids == entry.id).astype("float32"), entry.share
            if output.planes and output.mask is not None:  # they may hold a blend
                whole = to_numpy(output.mask[output.planes.index(entry.id)]).astype("float32")
                plane, share = resize_nearest(whole, ids.shape).clip(0, 1), float(whole.mean())
            grey = plane[..., None].repeat(3, axis=-1)
            axes = figure.add_subplot(cells[column])
            _show(axes, grey, output, _short(entry.name), percent(share), 9)
            axes.set_frame_on(True)  # or an all-white plane vanishes in the paper
        if len(classes) > _MAX_PLANES:
            figure.suptitle(f"The {_MAX_PLANES} largest of {len(classes)} planes are shown", fontsize=8)
    return figure


def histogram_figure(samples: dict[str, Sample], *, ink: str = "#808495") -> Figure:
    """A histogram for each titled sample. It has no background, and the default `ink` suits either theme."""
    figure = Figure(figsize=(5.5 * len(samples), 2.2), dpi=150, layout="constrained", facecolor="none")
    for axes, (title, sample) in zip(
        figure.subplots(1, len(samples), squeeze=False)[0], samples.items(), strict=True
    ):
        spread = compute_histogram(sample)
        for number, (shares, name, colour) in enumerate(zip(*spread[1:], strict=True)):
            dashes = ("-", "--", "-.")[number % 3]
            axes.stairs(shares, spread.edges, label=name, color=colour, linestyle=dashes)
        axes.set_title(title, color=ink, fontsize=10, loc="left", parse_math=False)
        axes.set_facecolor("none")
        # Padding and clipping make spikes, beside which a linear scale flattens everything else.
        axes.set_yscale("function", functions=(lambda share: np.sqrt(np.abs(share)), np.square))
        axes.set_ylim(0, 1.1 * spread.shares.max() or 1)
        axes.set_yticks(axes.get_ylim()[1] * np.linspace(0, 0.95, 5) ** 2)
        axes.set_ylabel("pixels (square-root scale)", color=ink, fontsize=8)
        axes.yaxis.set_major_formatter(lambda share, _: percent(share))
        axes.tick_params(colors=ink, labelsize=9)
        for side, spine in axes.spines.items():
            spine.set(color=ink, visible=side in ("left", "bottom"))
        if len(spread.names) <= _MAX_LEGEND:
            above: dict[str, Any] = {"loc": "lower right", "bbox_to_anchor": (1, 1), "borderaxespad": 0}
            axes.legend(frameon=False, fontsize=9, labelcolor=ink, ncols=3, columnspacing=1, **above)
    return figure


def _show(axes: Axes, pixels: NDArray[Any], sample: Sample, title: str, caption: str, size: int = 12) -> None:
    height, width = sample.size
    axes.imshow(pixels, extent=(0, width, height, 0), interpolation="nearest" if width < 256 else None)
    axes.set(xticks=[], yticks=[], xlim=(0, width), ylim=(height, 0), frame_on=False)
    axes.set_title(title, fontsize=size, parse_math=False)
    axes.set_xlabel(caption, fontsize=9, parse_math=False)


def _draw_objects(axes: Axes, sample: Sample) -> None:
    letter_width = max(sample.size) / _LETTERS_ACROSS
    for points, kind, label, colour, _ in annotation_shapes(sample):
        if not len(points):
            continue
        if kind == "points":
            axes.scatter(
                points[:, 0], points[:, 1], s=18, color=colour, edgecolors="black", linewidths=0.7, zorder=3
            )
        elif kind == "segments":
            axes.add_collection(LineCollection(list(points.reshape(-1, 2, 2)), colors=colour, linewidths=0.8))
        else:
            axes.add_patch(Polygon(points, fill=False, edgecolor=colour, linewidth=1.2))
        if label and np.ptp(points[:, 0]) * _TAG_OVERHANG >= len(_short(label)) * letter_width:
            red, green, blue = colour_to_rgb(colour)
            x, y = points[0]
            text = axes.text(x, y, _short(label), fontsize=7, va="top", clip_on=True, parse_math=False)
            text.set_color("black" if 0.3 * red + 0.59 * green + 0.11 * blue > 0.45 else "white")
            text.set_bbox({"facecolor": colour, "edgecolor": "none", "pad": 1})


def draw_legend(figure: Figure, shares: list[MaskClassShare], **placing: Any) -> None:
    """Of the largest classes. `placing` is for matplotlib's `legend`."""
    entries = _largest([entry for entry in shares if entry.share], _MAX_LEGEND)
    swatches = [
        Patch(facecolor="white", edgecolor="black", hatch="////")
        if entry.ignored
        else Patch(facecolor=class_colour(entry.id))
        for entry in entries
    ]
    labels = [_short(entry.name) + ("" if _is_unnamed(entry) else f" ({entry.id})") for entry in entries]
    legend = figure.legend(swatches, labels, frameon=False, **placing)
    for text in legend.get_texts():
        text.set_parse_math(False)


def _is_unnamed(entry: MaskClassShare) -> bool:
    """Whether its name tells its id already, or its id means nothing."""
    return entry.name == f"class {entry.id}" or (entry.ignored and entry.id < 0)


def _largest(shares: list[MaskClassShare], count: int) -> list[MaskClassShare]:
    """The `count` largest, in their own order."""
    kept = set(sorted(shares, key=lambda entry: -entry.share)[:count])
    return [entry for entry in shares if entry in kept]


def _short(name: str) -> str:
    return name if len(name) <= _MAX_NAME else f"{name[: _MAX_NAME - 1]}…"
