"""Order matters: jitter after normalising, and resampling several times against once."""

import torch
from torch.nn import functional

import vizaug as va
from vizaug.core.text import percent, pluralise
from vizaug.views.lessons.helpers import right, series_style, slider, true_fraction, wrong
from vizaug.views.lessons.lesson import Demo, Lesson, PageSetup
from vizaug.views.lessons.picture import LessonPicture
from vizaug.views.viewer import Plot, Series

_NORMALIZE = va.Normalize(0.5, 0.25)
_BLACK_AND_WHITE = (-2.0, 2.0)  # after normalising
_ANGLE, _MAX_TURNS = 30, 8
_CLOSE_UP_SIDE = 64


def _make_rotations(count: int) -> list[va.RandomRotation]:
    return [va.RandomRotation((_ANGLE / count,) * 2)] * count


def _sharpness(image: torch.Tensor) -> float:
    """The RMS gradient within the inscribed circle, which holds the same content at any angle."""
    gradients = torch.hypot(*torch.gradient(image.float().mean(0)))
    along = torch.linspace(-1, 1, len(gradients))
    return float(gradients[torch.hypot(along, along[:, None]) < 1].square().mean().sqrt())


def _most_detailed_point(picture: LessonPicture) -> torch.Tensor:
    """The (x, y) centre of the most detailed close-up that stays within the picture at any angle."""
    gradients = torch.hypot(*torch.gradient(picture.grey))
    detail = functional.avg_pool2d(gradients[None], _CLOSE_UP_SIDE, 8)[0]
    points = torch.cartesian_prod(*map(torch.arange, detail.shape)).flip(1) * 8.0 + _CLOSE_UP_SIDE // 2
    distances = (points - torch.tensor(picture.size[::-1]) / 2).norm(dim=1)
    is_inside = distances < min(picture.size) / 2 - 0.75 * _CLOSE_UP_SIDE
    return points[detail.flatten().where(is_inside, -1).argmax()]


def _close_up(image: torch.Tensor, centre: torch.Tensor) -> torch.Tensor:
    left, top = (centre.round().int() - _CLOSE_UP_SIDE // 2).tolist()
    return image[:, top : top + _CLOSE_UP_SIDE, left : left + _CLOSE_UP_SIDE].clone()


def _close_ups(picture: LessonPicture) -> list[list[tuple[va.Sample, float]]]:
    """For each number of rotations, a close-up and its relative sharpness: first one by one, then fused."""
    point = _most_detailed_point(picture)
    before = _sharpness(_close_up(picture.image, point))
    pairs = []
    for count in range(1, _MAX_TURNS + 1):
        stepwise = picture.image
        for turn in _make_rotations(count):
            stepwise = turn(stepwise, seed=0)
        fused = va.Compose(_make_rotations(count)).run(picture.sample, seed=0)
        assert fused.warp is not None
        centre = fused.warp.to_output(point[None])[0][0]
        images = [_close_up(image, centre) for image in (stepwise, fused.output.image)]
        pairs.append([(va.Sample(image), _sharpness(image) / before if before else 1) for image in images])
    return pairs


def demo(picture: LessonPicture, turns: int, brightness: float) -> Demo:
    jitter = va.ColorJitter(brightness=(brightness, brightness))
    image = va.Compose(_make_rotations(turns))(picture.image, seed=0) / 255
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
    return PageSetup("playground", va.Compose(steps), choices={"tab": "Steps"})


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
