"""Order matters: jitter after normalising, and resampling several times against once."""

import torch
from torch.nn import functional

import vizaug as va
from vizaug.core.text import percent, pluralise
from vizaug.views.lessons.helpers import right, series_style, slider, to_grey, true_fraction, wrong
from vizaug.views.lessons.lesson import Demo, Lesson, PageSetup
from vizaug.views.lessons.picture import LessonPicture
from vizaug.views.viewer import Plot, Series

_NORMALIZE = va.Normalize(0.5, 0.25)
_BLACK_AND_WHITE = (-2.0, 2.0)  # after normalising
_ANGLE, _MAX_TURNS = 30, 8
_PATCH, _MARGIN = 128, 32  # the side of the rotated patch, and the margin that its close-up leaves out
_CLOSE_UP = va.CenterCrop(_PATCH - 2 * _MARGIN)


def _make_rotations(count: int) -> list[va.RandomRotation]:
    return [va.RandomRotation((_ANGLE / count,) * 2)] * count


def _sharpness(image: torch.Tensor) -> float:
    """The RMS gradient within the inscribed circle, which holds the same content at any angle."""
    gradients = torch.hypot(*torch.gradient(image.float().mean(0)))
    along = torch.linspace(-1, 1, len(gradients))
    return float(gradients[torch.hypot(along, along[:, None]) < 1].square().mean().sqrt())


def _close_ups(picture: LessonPicture) -> list[list[tuple[va.Sample, float]]]:
    """For each number of rotations, a close-up and its relative sharpness: first one by one, then fused."""
    # Find the most detailed close-up whose whole patch lies within the image.
    gradients = torch.hypot(*torch.gradient(picture.cached(to_grey)))[
        None, _MARGIN:-_MARGIN, _MARGIN:-_MARGIN
    ]
    detail = functional.avg_pool2d(gradients, _PATCH - 2 * _MARGIN, 8)[0]
    top, left = (8 * index for index in divmod(int(detail.argmax()), detail.shape[1]))
    patch = picture.image[:, top : top + _PATCH, left : left + _PATCH]
    before = _sharpness(_CLOSE_UP(patch))
    pairs = []
    for count in range(1, _MAX_TURNS + 1):
        stepwise = patch
        for turn in _make_rotations(count):
            stepwise = turn(stepwise, seed=0)
        images = [_CLOSE_UP(image) for image in (stepwise, va.Compose(_make_rotations(count))(patch, seed=0))]
        pairs.append([(va.Sample(image), _sharpness(image) / before if before else 1) for image in images])
    return pairs


def demo(picture: LessonPicture, turns: int, brightness: float) -> Demo:
    jitter, image = va.ColorJitter(brightness=(brightness, brightness)), picture.image / 255
    normalised = _NORMALIZE(image)
    # Other libraries take any float tensor to run from 0 to 1.
    late, early = va.Compose([jitter], value_range=(0, 1))(normalised, seed=0), jitter(image, seed=0)
    panels = []
    close_ups = picture.cached(_close_ups)
    titles = (pluralise(turns, "resample"), "one resample")
    for make_panel, title, (sample, sharpness) in zip(
        (wrong, right), titles, close_ups[turns - 1], strict=True
    ):
        caption = f"a close-up, turned {_ANGLE}° in all"
        panels.append(make_panel(title, sample, f"{sharpness:.0%} sharp", caption, exact=True))
    for make_panel, title, before, jittered, output in (
        (wrong, "jitter last", normalised, late, late),
        (right, "jitter first", image, early, _NORMALIZE(early)),
    ):
        clipped = percent(true_fraction((before * brightness).sub_(jittered).abs_() > 1e-5))
        sample = va.Sample(output, value_range=_BLACK_AND_WHITE)
        panels.append(make_panel(title, sample, f"{clipped} clipped", "of the values, by the jitter"))
    counts = range(1, _MAX_TURNS + 1)
    series = [
        Series(counts, [pair[index][1] for pair in close_ups], "bars", **series_style(name))
        for index, name in enumerate(("wrong", "right"))
    ]
    angle = f"{_ANGLE / turns:.4g}"
    code = (
        f"turns = [va.RandomRotation(({angle}, {angle}))] * {turns}\n"
        f"jitter = va.ColorJitter(brightness=({brightness}, {brightness}))\n"
        "# Turns in a row become one resample.\n"
        "x = va.Compose([*turns, jitter,\n"
        "                va.Normalize(0.5, 0.25)])(sample).image"
    )
    plot = Plot("Sharpness left", series, x_label="turns", y_range=(0, 1), percent=True)
    return Demo(panels, plot, code)


def setup(picture: LessonPicture, turns: int, brightness: float) -> PageSetup:
    steps = [*_make_rotations(turns), va.ColorJitter(brightness=(brightness, brightness)), _NORMALIZE]
    return PageSetup("Playground", va.Compose(steps), widgets={"tab": "Steps"})


LESSON = Lesson(
    place=8,
    title="Order matters",
    question="You reach one angle in more and more small turns, each a call of its own. How does the picture "
    "end up?",
    guesses=("The same", "Blurrier", "Sharper"),
    answer="Blurrier",
    why="Each resample averages neighbours, and the blur adds up. Join the turns first, and resample once. "
    "In most libraries jitter, a random change of colour, clips values to between 0 and 1, and after "
    "normalising most lie outside that. So geometry comes first, then colour, and normalising last.",
    settings={
        "turns": slider("turns", f"How many steps make up the {_ANGLE}°.", 1, _MAX_TURNS, 3),
        "brightness": slider("brightness", "The jitter's factor.", 0.5, 1.5, 0.9, step=0.05),
    },
    demo=demo,
    setup=setup,
    default_sample="chart",
)
