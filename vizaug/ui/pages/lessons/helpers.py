"""Pieces that several lessons use."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from vizaug.core.sample import Sample
from vizaug.pipeline.controls import Number
from vizaug.render import class_colour
from vizaug.ui.controls import ControlSpec
from vizaug.ui.pages.lessons.picture import LessonPicture
from vizaug.ui.viewer import Panel, PanelShape, Plot, Series

WRONG_COLOUR, RIGHT_COLOUR, NEUTRAL_COLOUR = class_colour(6), class_colour(3), "#8a8f9f"
_MOST_BARS = 7


def slider(label: str, help_: str, low: float, high: float, default: float, **options: Any) -> ControlSpec:
    """Of whole numbers, unless it has a `step`."""
    return ControlSpec(Number(help_, low, high, whole="step" not in options, **options), default, label=label)


def wrong(title: str, sample: Sample, headline: str, caption: str, **options: Any) -> Panel:
    return Panel(
        f"Wrong: {title}", sample, headline=headline, caption=caption, accent=WRONG_COLOUR, **options
    )


def right(title: str, sample: Sample, headline: str, caption: str, **options: Any) -> Panel:
    return Panel(
        f"Right: {title}", sample, headline=headline, caption=caption, accent=RIGHT_COLOUR, **options
    )


def series_style(name: str) -> dict[str, Any]:
    """The look of a `Series` named "wrong", "right" or other. Stripes tell them apart without colour."""
    return {
        "name": name,
        "colour": {"wrong": WRONG_COLOUR, "right": RIGHT_COLOUR}.get(name, NEUTRAL_COLOUR),
        "dashed": name == "wrong",
    }


def true_fraction(flags: Tensor) -> float:
    return int(flags.count_nonzero()) / max(flags.numel(), 1)


def with_minus_signs(text: str) -> str:
    """With minus signs for its hyphens."""
    return text.replace("-", "−")


def box_outlines(boxes: Sequence[Sequence[float]], colour: str, crossed: bool = False) -> list[PanelShape]:
    """With `crossed`, each box's diagonals in place of its sides."""
    if crossed:
        diagonals = ([(x0, y0), (x1, y1), (x0, y1), (x1, y0)] for x0, y0, x1, y1 in boxes)
        return [PanelShape(points, "segments", colour=colour, selected=True) for points in diagonals]
    return [PanelShape.box(box, colour=colour, selected=True) for box in boxes]


def class_edges(picture: LessonPicture) -> Tensor:
    """The pixels on either side of where two ids meet."""
    ids = picture.mask
    down, across = ids[1:] != ids[:-1], ids[:, 1:] != ids[:, :-1]
    edges = torch.zeros_like(ids, dtype=torch.bool)
    for part, flags in (
        (edges[1:], down),
        (edges[:-1], down),
        (edges[:, 1:], across),
        (edges[:, :-1], across),
    ):
        part |= flags
    return edges


def to_grey(picture: LessonPicture) -> Tensor:
    return picture.image.float().mean(0)


def tile_images(tiles: Sequence[Tensor], columns: int) -> Sample:
    """Equal (3, H, W) tiles in rows, with white between them."""
    _, height, width = tiles[0].shape
    gap = max(width // 24, 1)
    rows = math.ceil(len(tiles) / columns)
    paper = torch.full(
        (3, rows * (height + gap) - gap, columns * (width + gap) - gap), 255, dtype=torch.uint8
    )
    for at, tile in enumerate(tiles):
        top, left = at // columns * (height + gap), at % columns * (width + gap)
        paper[:, top : top + height, left : left + width] = tile
    return Sample(paper)


def class_counts(picture: LessonPicture, ids: Tensor) -> Tensor:
    """How many of `ids` are each of the picture's classes."""
    return torch.tensor([int((ids.numpy() == id_).sum()) for id_ in picture.sample.classes])


def class_shares(picture: LessonPicture, ids: Tensor) -> Tensor:
    """Each class's share of the pixels that are not ignored."""
    counts = class_counts(picture, ids)
    return counts / counts.sum().clamp(min=1)


def class_bars(title: str, picture: LessonPicture, bars: Mapping[str, Tensor]) -> Plot:
    """Shares for the first few classes. `bars` has them under "wrong", "right" and any one other name."""
    names = list(picture.sample.classes.values())[:_MOST_BARS]
    series = [
        Series(range(len(names)), values[:_MOST_BARS], "bars", **series_style(name))
        for name, values in bars.items()
    ]
    return Plot(title, series, x_ticks=dict(enumerate(names)), percent=True)
