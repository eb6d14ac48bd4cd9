"""Controls, panels and measurements that several lessons use."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from vizaug.core.sample import Sample
from vizaug.pipeline.controls import Number
from vizaug.render import class_colour
from vizaug.views.controls import ControlSpec
from vizaug.views.lessons.picture import LessonPicture
from vizaug.views.viewer import Panel, PanelShape, Plot, Series

WRONG_COLOUR, RIGHT_COLOUR, NEUTRAL_COLOUR = class_colour(6), class_colour(3), "#8a8f9f"
_MAX_BARS = 7


def slider(label: str, help_: str, low: float, high: float, default: float, **options: Any) -> ControlSpec:
    """A slider of whole numbers, unless `options` has a `step`."""
    return ControlSpec(Number(help_, low, high, whole="step" not in options, **options), default, label=label)


def wrong(title: str, sample: Sample, headline: str, caption: str, **more: Any) -> Panel:
    """The panel that shows the mistake. `more` are further arguments of `Panel`."""
    return Panel(f"Wrong: {title}", sample, headline=headline, caption=caption, accent=WRONG_COLOUR, **more)


def right(title: str, sample: Sample, headline: str, caption: str, **more: Any) -> Panel:
    return Panel(f"Right: {title}", sample, headline=headline, caption=caption, accent=RIGHT_COLOUR, **more)


def series_style(name: str) -> dict[str, Any]:
    """`Series` arguments for the name "wrong", "right" or any other. Dashes help where colour does not."""
    colour = {"wrong": WRONG_COLOUR, "right": RIGHT_COLOUR}.get(name, NEUTRAL_COLOUR)
    return {"name": name, "colour": colour, "dashed": name == "wrong"}


def true_fraction(flags: Tensor) -> float:
    return int(flags.count_nonzero()) / max(flags.numel(), 1)


def with_minus_signs(text: str) -> str:
    return text.replace("-", "−")


def box_outlines(boxes: Sequence[Sequence[float]], colour: str, crossed: bool = False) -> list[PanelShape]:
    """Bold outlines of (x0, y0, x1, y1) boxes, or with `crossed` their diagonals."""
    if crossed:
        diagonals = ([(x0, y0), (x1, y1), (x0, y1), (x1, y0)] for x0, y0, x1, y1 in boxes)
        return [PanelShape(points, "segments", colour=colour, selected=True) for points in diagonals]
    return [PanelShape.box(box, colour=colour, selected=True) for box in boxes]


def tile_images(tiles: Sequence[Tensor], columns: int) -> Sample:
    """A grid of (3, H, W) uint8 tiles of one size, with white gaps."""
    _, height, width = tiles[0].shape
    gap = max(width // 24, 1)
    rows = math.ceil(len(tiles) / columns)
    size = (rows * (height + gap) - gap, columns * (width + gap) - gap)
    grid = torch.full((3, *size), 255, dtype=torch.uint8)
    for index, tile in enumerate(tiles):
        top, left = index // columns * (height + gap), index % columns * (width + gap)
        grid[:, top : top + height, left : left + width] = tile
    return Sample(grid)


def class_bars(title: str, picture: LessonPicture, bars: Mapping[str, Tensor]) -> Plot:
    """A bar chart of the first few classes. `bars` has their shares, by a name for `series_style`."""
    names = list(picture.sample.classes.values())[:_MAX_BARS]
    series = [
        Series(range(len(names)), values[:_MAX_BARS], "bars", **series_style(name))
        for name, values in bars.items()
    ]
    return Plot(title, series, x_ticks=dict(enumerate(names)), percent=True)
