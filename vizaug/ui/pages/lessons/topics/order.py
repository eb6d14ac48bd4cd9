"""Order matters: jitter after normalising, and resampling several times against once."""

import torch
from torch.nn import functional

import vizaug as va
from vizaug.core.text import percent, pluralise
from vizaug.ui.pages.lessons.helpers import right, series_style, slider, to_grey, true_fraction, wrong
from vizaug.ui.pages.lessons.lesson import Demo, Lesson, PageSetup
from vizaug.ui.pages.lessons.picture import LessonPicture
from vizaug.ui.viewer import Plot, Series

_NORMALIZE = va.Normalize(0.5, 0.25)
_BLACK_AND_WHITE = (-2.0, 2.0)  # after it
_ANGLE, _MOST_TURNS = 30, 8
_PART, _RIM = 128, 32
_CLOSE = va.CenterCrop(_PART - 2 * _RIM)


def _turns(count: int) -> list[va.RandomRotation]:
    return [va.RandomRotation((_ANGLE / count,) * 2)] * count


def _sharpness(image: torch.Tensor) -> float:
    """The typical slope within the largest disc, which holds the same things at any angle."""
    slopes = torch.hypot(*torch.gradient(image.float().mean(0)))
    along = torch.linspace(-1, 1, len(slopes))
    return float(slopes[torch.hypot(along, along[:, None]) < 1].square().mean().sqrt())


def _close_ups(picture: LessonPicture) -> list[list[tuple[va.Sample, float]]]:
    """For each count of turns, the most detailed part and its sharpness: step by step, and fused."""
    # A close-up is the middle of a part, which must lie within the picture.
    slopes = torch.hypot(*torch.gradient(picture.cached(to_grey)))[None, _RIM:-_RIM, _RIM:-_RIM]
    detail = functional.avg_pool2d(slopes, _PART - 2 * _RIM, 8)[0]
    top, left = (8 * at for at in divmod(int(detail.argmax()), detail.shape[1]))
    part = picture.image[:, top : top + _PART, left : left + _PART]
    before = _sharpness(_CLOSE(part))
    pairs = []
    for count in range(1, _MOST_TURNS + 1):
        stepwise = part
        for turn in _turns(count):
            stepwise = turn(stepwise, seed=0)
        images = [_CLOSE(image) for image in (stepwise, va.Compose(_turns(count))(part, seed=0))]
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
    for judge, title, (sample, kept) in zip((wrong, right), titles, close_ups[turns - 1], strict=True):
        panels.append(
            judge(title, sample, f"{kept:.0%} sharp", f"a close-up, turned {_ANGLE}° in all", exact=True)
        )
    for judge, title, given, jittered, output in (
        (wrong, "jitter last", normalised, late, late),
        (right, "jitter first", image, early, _NORMALIZE(early)),
    ):
        clipped = percent(true_fraction((given * brightness).sub_(jittered).abs_() > 1e-5))
        sample = va.Sample(output, value_range=_BLACK_AND_WHITE)
        panels.append(judge(title, sample, f"{clipped} clipped", "of the values, by the jitter"))
    counts = range(1, _MOST_TURNS + 1)
    series = [
        Series(counts, [pair[at][1] for pair in close_ups], "bars", **series_style(name))
        for at, name in enumerate(("wrong", "right"))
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
    steps = [*_turns(turns), va.ColorJitter(brightness=(brightness, brightness)), _NORMALIZE]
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
        "turns": slider("turns", f"How many steps make up the {_ANGLE}°.", 1, _MOST_TURNS, 3),
        "brightness": slider("brightness", "The jitter's factor.", 0.5, 1.5, 0.9, step=0.05),
    },
    demo=demo,
    setup=setup,
    default_sample="chart",
)
