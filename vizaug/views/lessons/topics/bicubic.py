"""How bicubic resizing computes one pixel, and why it aliases."""

import torch

import vizaug as va
from vizaug.views.lessons.helpers import box_outlines, right, series_style, slider, with_minus_signs, wrong
from vizaug.views.lessons.lesson import Demo, Lesson, PageSetup
from vizaug.views.lessons.picture import LessonPicture
from vizaug.views.viewer import Panel, PanelShape, Plot, Series

_RADIUS = 22  # half the side of the close-up, which holds the widest kernel
_NOISE_FLOOR = 0.01  # in grey levels; any less is rounding error
_METHODS = ((wrong, "plain bicubic", "torch"), (right, "with antialiasing", "torch_antialias"))


def _spectrum(picture: LessonPicture) -> torch.Tensor:
    return torch.as_tensor(torch.fft.rfft2(picture.grey))


def _most_detailed_row(picture: LessonPicture) -> int:
    return int(picture.grey.diff().abs().sum(1).argmax())


def _high_pass(picture: LessonPicture, size: tuple[int, int]) -> torch.Tensor:
    """The frequencies above the Nyquist limit of `size`. Whatever a resize leaves of them is aliasing."""
    spectrum, (rows, columns) = picture.cached(_spectrum).clone(), (side // 2 + 1 for side in size)
    spectrum[:rows, :columns] = spectrum[len(spectrum) - rows + 1 :, :columns] = 0
    detail: torch.Tensor = torch.fft.irfft2(spectrum, picture.size)
    return detail


def _rms(detail: torch.Tensor) -> float:
    return float(detail.square().mean().sqrt())


def _scale_size(size: tuple[int, ...], scale: int) -> tuple[int, int]:
    """`scale` percent of a size, rounded as on the Resampling page."""
    height, width = (max(round(side * (scale / 100)), 1) for side in size)
    return height, width


def _marked_pixel(picture: LessonPicture, size: tuple[int, ...], across: int) -> tuple[int, int]:
    row = picture.cached(_most_detailed_row) * size[0] // picture.size[0]
    return row, round((size[1] - 1) * across / 100)


def demo(picture: LessonPicture, scale: int, across: int) -> Demo:
    size = _scale_size(picture.size, scale)
    row, column = _marked_pixel(picture, size, across)
    top, left = (
        min(max(int((index + 0.5) * old / new) - _RADIUS, 0), old - 2 * _RADIUS)
        for index, old, new in zip((row, column), picture.size, size, strict=True)
    )
    layers = torch.cat([picture.image.float(), _high_pass(picture, size)[None]])
    half = size[1] / 40
    mark = box_outlines([(column - half, row - half, column + 1 + half, row + 1 + half)], "#ffd400")
    panels, series, boxes, greys = [], [], [], []
    for make_panel, title, convention in _METHODS:
        style = series_style(make_panel.__name__)
        small, aliased = va.resize(layers, size, "bicubic", convention).split(3)
        rows, columns = (
            va.resize_taps(*sides, "bicubic", convention) for sides in zip(picture.size, size, strict=True)
        )
        ys, xs = (rows.indices[row] - top).tolist(), (columns.indices[column] - left).tolist()
        boxes += box_outlines([(xs[0], ys[0], xs[-1] + 1, ys[-1] + 1)], style["colour"])
        offsets = columns.indices[column] - columns.positions[column]
        series.append(Series(offsets, columns.weights[column], "stems", **style))
        greys.append(f"{float(small[:, row, column].mean()):.0f}")
        result = va.Sample(small.round().clamp(0, 255).byte())
        headline = f"{_rms(aliased) / max(_rms(layers[3]), _NOISE_FLOOR):.0%} leaks through"
        caption = f"of the too-fine detail; it reads {len(ys)} × {len(xs)}"
        panels.append(make_panel(title, result, headline, caption, shapes=mark, exact=True))
    close_up = Panel(
        "What the yellow pixel reads",
        va.Sample(picture.image[:, top : top + 2 * _RADIUS, left : left + 2 * _RADIUS]),
        shapes=[PanelShape(boxes[1].points, "spotlight"), *boxes],
        exact=True,
        headline=with_minus_signs(" or ".join(greys)),
        caption="its grey: from the small box, or the large",
    )
    code = (
        f'small = va.resize(sample.image, {size}, "bicubic",\n                  convention="torch_antialias")'
    )
    plot = Plot("Its weights along a row", series, x_label="distance in source pixels", y_rules=[0])
    return Demo([close_up, *panels], plot, code)


def setup(picture: LessonPicture, scale: int, across: int) -> PageSetup:
    pixel = _marked_pixel(picture, _scale_size(picture.size, scale), across)
    groups: dict[str, dict[str, object]] = {
        "resampling-source": {"scale": scale / 100},
        "resampling-A": {"convention": "torch"},
        "resampling-B": {"convention": "torch_antialias"},
        "resampling-inspect": {"pixel": pixel[::-1]},
    }
    return PageSetup("resampling", control_groups=groups, choices={"resampling-tab": "One pixel"})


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
