"""An image is a tensor: channels, dtype, range, and what normalising does."""

from collections.abc import Iterable

import numpy as np
import torch

import vizaug as va
from vizaug.core.errors import format_size
from vizaug.core.tensors import dtype_name
from vizaug.render.display import to_numpy
from vizaug.views.display import black_and_white
from vizaug.views.lessons.helpers import box_outlines, right, slider, with_minus_signs, wrong
from vizaug.views.lessons.lesson import Demo, Lesson, PageSetup
from vizaug.views.lessons.picture import LessonPicture
from vizaug.views.viewer import Panel, PanelShape, Plot, Series

_CLOSE_UP_SIDE = 4
_SHOWN_RANGE = (-3.0, 3.0)  # shown as black and white
_BAND_COLOURS = {"red": "#e5484d", "green": "#30a46c", "blue": "#3e8ef7"}


def _stored_values(picture: LessonPicture) -> va.Sample:
    """The stored values of the displayed bands, as floats. A large image is subsampled."""
    original = picture.original
    stride = -(-max(original.size) // 512)
    bands = list(picture.display.valid_bands(original) or range(3 if len(original.image) >= 3 else 1))
    black, white = black_and_white(original)
    # float64 holds levels that float32 does not, such as a no-data value.
    dtype = torch.float64 if max(abs(black), abs(white)) > 1e30 else torch.float32
    values = original.image[:, ::stride, ::stride].cpu().to(dtype)[bands].nan_to_num(black, white, black)
    return va.Sample(values, value_range=(black, white))


def _extremes(picture: LessonPicture) -> list[float]:
    """The least and greatest finite value of all bands. Subsampling would miss them."""
    values = to_numpy(picture.original.image)
    finite = values[np.isfinite(values)] if values.dtype.kind == "f" else values
    return [float(finite.min()), float(finite.max())] if finite.size else [0, 0]


def _format_range(ends: Iterable[float]) -> str:
    styles = ((end, ".2f" if abs(end) < 100 else ",.0f" if abs(end) < 1e7 else ".2g") for end in ends)
    return with_minus_signs(" to ".join(format(end, style) for end, style in styles))


def demo(picture: LessonPicture, row: int, std: float) -> Demo:
    original, stored = picture.original, picture.cached(_stored_values)
    black, white = black_and_white(original)
    normalize = va.Normalize(mean=0.5, std=std)
    good = normalize((stored.image - black) / (white - black))
    # For values that already run from 0 to 1, the usual mistake is to divide by 255 again.
    is_scaled = (black, white) == (0, 1)
    mistake = "scaled twice" if is_scaled else "not scaled first"
    divisor = 255 if is_scaled else 1
    bad = normalize(stored.image / divisor)

    height, width = original.size
    top = round(max(height - _CLOSE_UP_SIDE, 0) * row / 100)
    left = max(int(0.4 * width) - _CLOSE_UP_SIDE // 2, 0)
    close_up = va.Sample(
        original.image[:, top : top + _CLOSE_UP_SIDE, left : left + _CLOSE_UP_SIDE],
        value_range=(black, white),
    )
    x, y = left * picture.size[1] / width, top * picture.size[0] / height
    line = PanelShape([(0, y), (picture.size[1], y)], "segments")
    marks = [line, *box_outlines([(x - 8, y - 8, x + 12, y + 12)], "#ffffff")]
    values = good[:, top * stored.size[0] // height]
    names = _BAND_COLOURS if len(values) == 3 else {"": "#8a8f9f"}
    columns = torch.linspace(0, width - 1, values.shape[1])[::2]
    series = [
        Series(columns, band[::2], name=name, colour=colour, dashed=name == "green")
        for band, (name, colour) in zip(values, names.items(), strict=False)
    ]
    panels = [
        Panel(
            "The picture",
            picture.sample,
            shapes=marks,
            headline=format_size(tuple(original.image.shape)),
            caption="channels × rows × columns",
        ),
        Panel(
            "Close up: numbers",
            close_up,
            exact=True,
            display=picture.display,
            headline=dtype_name(original.image.dtype),
            caption=with_minus_signs(f"{black:g} is black, {white:g} is white"),
        ),
    ]
    for make_panel, title, result, ends in (
        (wrong, mistake, bad, [end / divisor for end in picture.cached(_extremes)]),
        (right, "0 to 1 first", good, [(end - black) / (white - black) for end in picture.cached(_extremes)]),
    ):
        headline = _format_range((end - 0.5) / std for end in ends)
        sample = va.Sample(result, value_range=_SHOWN_RANGE)
        panels.append(make_panel(title, sample, headline, "shown from −3 to 3"))
    code = (
        "black, white = sample.value_range\n"
        "scaled = (sample.image.float() - black) / (white - black)\n"
        f"x = va.Normalize(mean=0.5, std={std})(scaled)"
    )
    plot = Plot(f"Row {top}, normalised", series, x_label="column", y_range=_SHOWN_RANGE, y_rules=[0])
    return Demo(panels, plot, code)


def setup(picture: LessonPicture, row: int, std: float) -> PageSetup:
    black, white = black_and_white(picture.original)
    needs_scaling = picture.original.image.is_floating_point() and (black, white) != (0, 1)
    scaling = [va.RangeNormalize(0, 1, black, white)] if needs_scaling else []  # Normalize scales integers
    recipe = va.Compose([*scaling, va.Normalize(0.5, std)])
    return PageSetup("playground", recipe, sample=picture.original, choices={"tab": "Histogram"})


LESSON = Lesson(
    place=1,
    title="An image is a tensor",
    question="Normalising computes (x − mean) / std. If you make std smaller, what happens to the numbers?",
    guesses=("They spread out", "They bunch up", "They only shift"),
    answer="They spread out",
    why="A picture is a tensor: a grid of numbers for each channel, such as red. Its dtype says how they "
    "are stored. Normalising moves them near 0 and sets their spread, to suit a network. The usual mean and "
    "std assume values from 0 to 1. Another range raises no error, and gives the network nonsense.",
    settings={
        "row": slider("row", "How far down the picture to look.", 0, 100, 20, unit="%"),
        "std": slider("std", "What normalising divides by.", 0.05, 1, 0.2, step=0.01),
    },
    demo=demo,
    setup=setup,
    side=384,
    reads_original=True,
)
