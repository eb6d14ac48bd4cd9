"""The matplotlib drawing that all static figures share: a run's figure, slides and the audit's images.

Nothing here uses pyplot, which has global state, so any thread may draw. Text that comes from data is drawn
with `parse_math=False`, since matplotlib would read a name with "$" as a formula.
"""

import io
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Polygon
from numpy.typing import NDArray

from vizaug.core.sample import Sample
from vizaug.render.annotations import annotation_shapes
from vizaug.render.class_stats import MaskClassShare, largest_classes
from vizaug.render.palette import class_colour, hex_to_rgb

MAX_LEGEND_ENTRIES = 12
_MAX_NAME_LENGTH = 22
_LETTERS_PER_IMAGE = 65  # about so many letters of a box's label span the image
_MAX_LABEL_OVERHANG = 1.25  # a label over so many times as wide as its box would hide the image


def draw_image(axes: Axes, pixels: NDArray[Any], size: tuple[int, ...], *, nearest: bool = False) -> None:
    """Draws an image or its preview, in the coordinates of its full (H, W) `size`.

    Small images, and all with `nearest`, are drawn as sharp pixels.
    """
    height, width = size
    interpolation = "nearest" if nearest or width < 256 else None
    axes.imshow(pixels, extent=(0, width, height, 0), interpolation=interpolation)
    axes.set(xticks=[], yticks=[], xlim=(0, width), ylim=(height, 0), frame_on=False)


def draw_shape(axes: Axes, points: NDArray[Any], kind: str, colour: str, line_width: float) -> None:
    """Draws (P, 2) points as "points", "segments", a "spotlight" that dims all around it, or a polygon."""
    if not len(points):
        return
    if kind == "points":
        x, y = points.T
        axes.scatter(x, y, s=18, color=colour, edgecolors="black", linewidths=0.7, zorder=3)
    elif kind == "segments":
        axes.add_collection(LineCollection(list(points.reshape(-1, 2, 2)), colors=colour, lw=line_width))
    elif kind == "spotlight":
        # A huge copy of the polygon, wound the other way, makes the polygon a hole in it.
        outer = points.mean(0) + 1000 * (points[::-1] - points.mean(0))
        ring = np.concatenate([points, points[:1], outer, outer[:1]])
        axes.add_artist(Polygon(ring, facecolor="black", alpha=0.5, lw=0))
    else:
        axes.add_patch(Polygon(points, fill=False, edgecolor=colour, lw=line_width))


def draw_annotations(axes: Axes, sample: Sample, *, labels: bool = True) -> None:
    """Draws a 2D sample's boxes, keypoints and outlines. With `labels`, boxes show their class names."""
    letter_width = max(sample.size) / _LETTERS_PER_IMAGE
    for points, kind, label, colour, object_index in annotation_shapes(sample):
        draw_shape(axes, points, kind, colour, 1.2 if object_index is None else 0.8)
        name = shorten_name(label) if labels else ""
        if name and np.ptp(points[:, 0]) * _MAX_LABEL_OVERHANG >= len(name) * letter_width:
            x, y = points[points[:, 1].argmin()].clip(0)  # an oriented box may overhang the picture
            is_light = hex_to_rgb([colour])[0] @ (0.3, 0.59, 0.11) > 0.45 * 255
            text = axes.text(x, y, name, fontsize=7, va="top", clip_on=True, parse_math=False)
            text.set_color("black" if is_light else "white")
            text.set_bbox({"facecolor": colour, "edgecolor": "none", "pad": 1})


def overlay_annotations(rgb: NDArray[np.uint8], sample: Sample) -> NDArray[np.uint8]:
    """Draws the sample's boxes, keypoints and outlines into an (H, W, 3) preview of its image."""
    dpi = 128  # a power of two, so that the size in inches is exact
    figure = Figure(figsize=(rgb.shape[1] / dpi, rgb.shape[0] / dpi), dpi=dpi)
    axes = figure.add_axes((0, 0, 1, 1))
    draw_image(axes, rgb, sample.size, nearest=True)
    axes.set_aspect("auto")
    draw_annotations(axes, sample, labels=False)
    return figure_to_rgb(figure)


def draw_legend(figure: Figure, shares: list[MaskClassShare], **options: Any) -> None:
    """Draws a legend of the largest classes. The `options` go to `Figure.legend`."""
    swatches, labels, classes = [], [], {entry.id: entry.name for entry in shares}
    for entry in largest_classes([entry for entry in shares if entry.share], MAX_LEGEND_ENTRIES):
        hatched: dict[str, Any] = {"facecolor": "white", "edgecolor": "black", "hatch": "////"}
        swatches.append(Patch(**hatched if entry.ignored else {"facecolor": class_colour(entry.id, classes)}))
        # The id is left out if the name already shows it, or if it is only a placeholder for "ignored".
        hides_id = entry.name == f"class {entry.id}" or (entry.ignored and entry.id < 0)
        labels.append(shorten_name(entry.name) + ("" if hides_id else f" ({entry.id})"))
    for text in figure.legend(swatches, labels, frameon=False, **options).get_texts():
        text.set_parse_math(False)


def shorten_name(name: str) -> str:
    return name if len(name) <= _MAX_NAME_LENGTH else f"{name[: _MAX_NAME_LENGTH - 1]}…"


def encode_figure(figure: Figure, file_format: str, dpi: float | None = None) -> bytes:
    """The figure as a file in one of matplotlib's formats, such as "png", "pdf" or "svg"."""
    stream = io.BytesIO()
    figure.savefig(stream, format=file_format, dpi=dpi)
    return stream.getvalue()


def figure_to_rgb(figure: Figure) -> NDArray[np.uint8]:
    """Renders the figure as an (H, W, 3) array."""
    rgba = np.frombuffer(encode_figure(figure, "rgba", figure.dpi), np.uint8)
    return rgba.reshape(round(figure.bbox.height), -1, 4)[..., :3]
