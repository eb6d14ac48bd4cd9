"""Bicubic, one pixel at a time; aliasing."""

import torch

import vizaug as va
from vizaug.ui.pages.lessons.helpers import (
    RIGHT_COLOUR,
    WRONG_COLOUR,
    box_outlines,
    right,
    series_style,
    slider,
    to_grey,
    with_minus_signs,
    wrong,
)
from vizaug.ui.pages.lessons.lesson import Demo, Lesson, PageSetup
from vizaug.ui.pages.lessons.picture import LessonPicture
from vizaug.ui.pages.resampling.sources import source_crop_size
from vizaug.ui.viewer import Panel, PanelShape, Plot, Series

_REACH = 22  # of the close-up, which holds the widest kernel
_FAINT = 0.01  # grey levels: less is only rounding
_WAYS = (
    (wrong, "plain bicubic", "torch", WRONG_COLOUR),
    (right, "with antialiasing", "torch_antialias", RIGHT_COLOUR),
)


def _spectrum(picture: LessonPicture) -> torch.Tensor:
    spectrum: torch.Tensor = torch.fft.rfft2(picture.cached(to_grey))
    return spectrum


def _finest_row(picture: LessonPicture) -> int:
    return int(picture.cached(to_grey).diff().abs().sum(1).argmax())


def _too_fine(picture: LessonPicture, size: tuple[int, int]) -> torch.Tensor:
    """The part of the picture that `size` cannot hold. Whatever a resize leaves of it is a false pattern."""
    spectrum, (rows, columns) = picture.cached(_spectrum).clone(), (side // 2 + 1 for side in size)
    spectrum[:rows, :columns] = spectrum[len(spectrum) - rows + 1 :, :columns] = 0
    detail: torch.Tensor = torch.fft.irfft2(spectrum, picture.size)
    return detail


def _strength(detail: torch.Tensor) -> float:
    return float(detail.square().mean().sqrt())


def _scaled(size: tuple[int, ...], scale: int) -> tuple[int, int]:
    """Rounded as on the Resampling page."""
    height, width = (max(round(side * (scale / 100)), 1) for side in size)
    return height, width


def _pixel(picture: LessonPicture, size: tuple[int, ...], across: int) -> tuple[int, int]:
    return picture.cached(_finest_row) * size[0] // picture.size[0], round((size[1] - 1) * across / 100)


def demo(picture: LessonPicture, scale: int, across: int) -> Demo:
    size = _scaled(picture.size, scale)
    row, column = _pixel(picture, size, across)
    top, left = (
        min(max(int((at + 0.5) * old / new) - _REACH, 0), old - 2 * _REACH)
        for at, old, new in zip((row, column), picture.size, size, strict=True)
    )
    layers = torch.cat([picture.image.float(), _too_fine(picture, size)[None]])
    reach = size[1] / 40
    mark = box_outlines([(column - reach, row - reach, column + 1 + reach, row + 1 + reach)], "#ffd400")
    panels, series, boxes, sums = [], [], [], []
    for judge, title, convention, colour in _WAYS:
        small, leak = va.resize(layers, size, "bicubic", convention).split(3)
        rows, columns = (
            va.resize_taps(*sides, "bicubic", convention) for sides in zip(picture.size, size, strict=True)
        )
        ys, xs = (rows.indices[row] - top).tolist(), (columns.indices[column] - left).tolist()
        boxes += box_outlines([(xs[0], ys[0], xs[-1] + 1, ys[-1] + 1)], colour)
        offsets = columns.indices[column] - columns.positions[column]
        series.append(Series(offsets, columns.weights[column], "stems", **series_style(judge.__name__)))
        sums.append(f"{float(small[:, row, column].mean()):.0f}")
        panels.append(
            judge(
                title,
                va.Sample(small.round().clamp(0, 255).byte()),
                f"{_strength(leak) / max(_strength(layers[3]), _FAINT):.0%} leaks through",
                f"of the too-fine detail; it reads {len(ys)} × {len(xs)}",
                shapes=mark,
                exact=True,
            )
        )
    close = Panel(
        "What the yellow pixel reads",
        va.Sample(picture.image[:, top : top + 2 * _REACH, left : left + 2 * _REACH]),
        shapes=[PanelShape(boxes[1].points, "spotlight"), *boxes],
        exact=True,
        headline=with_minus_signs(" or ".join(sums)),
        caption="its grey: from the small box, or the large",
    )
    code = (
        f'small = va.resize(sample.image, {size}, "bicubic",\n                  convention="torch_antialias")'
    )
    plot = Plot("Its weights along a row", series, x_label="distance in source pixels", y_rules=[0])
    return Demo([close, *panels], plot, code)


def setup(picture: LessonPicture, scale: int, across: int) -> PageSetup:
    window = source_crop_size(picture.original)
    size = _scaled(window, scale)
    control_groups: dict[str, dict[str, object]] = {
        "resampling-source": {"scale": scale / 100},
        "resampling-A": {"convention": "torch"},
        "resampling-B": {"convention": "torch_antialias"},
        "resampling-inspect": {"pixel": _pixel(picture, size, across)[::-1]},
    }
    if window != picture.original.size:  # the page shows a part: the one that holds the yellow pixel
        control_groups["resampling-source"]["place"] = (
            across / 100,
            picture.cached(_finest_row) / picture.size[0],
        )
    return PageSetup("Resampling", control_groups=control_groups, widgets={"resampling-tab": "One pixel"})


LESSON = Lesson(
    place=7,
    title="Bicubic and aliasing",
    question="Bicubic makes each new pixel from 4 × 4 old ones. As you shrink further, what do fine stripes "
    "become?",
    guesses=("Even grey", "False patterns", "Finer stripes"),
    answer="False patterns",
    why="A new pixel is a weighted sum of the old ones around it. Shrink a lot, and the 4 × 4 window sees "
    "too little: it lands on a dark stripe here and a light one there, and draws a pattern that is not in "
    "the picture. That is aliasing. Antialiasing widens the window as you shrink.",
    settings={
        "scale": slider("new size", "As a share of the picture's sides.", 10, 60, 24, unit="%"),
        "across": slider("yellow pixel", "How far along its row it lies.", 0, 100, 64, unit="%"),
    },
    demo=demo,
    setup=setup,
    default_sample="chart",
)
