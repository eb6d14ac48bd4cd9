"""Seeds: stateless crops, and loader workers that repeat each other."""

from typing import NamedTuple

import torch

import vizaug as va
from vizaug.views.lessons.helpers import box_outlines, right, series_style, slider, tile_images, wrong
from vizaug.views.lessons.lesson import Demo, Lesson, PageSetup
from vizaug.views.lessons.picture import LessonPicture
from vizaug.views.patches import crop_settings
from vizaug.views.viewer import Plot, Series

_SAMPLES = _MAX_EPOCHS = 6
_SEED = 4


class _Crop(NamedTuple):
    box: tuple[int, int, int, int]
    image: torch.Tensor


def _crop_side(size: tuple[int, ...]) -> int:
    return max(min(size) // 3, 1)


def _read_crop(run: va.Run) -> _Crop:
    top, left, side = run.steps[0].drawn["top"], run.steps[0].drawn["left"], run.output.size[0]
    return _Crop((left, top, left + side, top + side), run.output.image)


def _stored_crops(picture: LessonPicture) -> list[_Crop]:
    """Successive crops from a generator that is stored in the data set. Every copy of it repeats them."""
    crop, generator = va.RandomCrop(_crop_side(picture.size)), torch.Generator().manual_seed(_SEED)
    return [_read_crop(crop.run(picture.sample, seed=generator)) for _ in range(_SAMPLES)]


def _stateless_crops(picture: LessonPicture) -> list[_Crop]:
    seeds = ((epoch, index) for epoch in range(_MAX_EPOCHS) for index in range(_SAMPLES))
    steps = (va.StatelessRandomCrop(_crop_side(picture.size), seed) for seed in seeds)
    return [_read_crop(step.run(picture.sample, seed=0)) for step in steps]


def demo(picture: LessonPicture, workers: int, epochs: int) -> Demo:
    # Workers take the samples in turn. Every epoch starts new ones, each with a fresh copy of the generator.
    copied = [
        picture.cached(_stored_crops)[index // workers] for _ in range(epochs) for index in range(_SAMPLES)
    ]
    stateless = picture.cached(_stateless_crops)[: epochs * _SAMPLES]
    panels, series = [], []
    for make_panel, title, crops in (
        (wrong, "a stored generator", copied),
        (right, "seed = (epoch, sample)", stateless),
    ):
        windows = [crop.box for crop in crops]
        distinct = [len(set(windows[: epoch * _SAMPLES])) for epoch in range(1, epochs + 1)]
        tiles = tile_images([crop.image[:, ::2, ::2] for crop in crops], _SAMPLES)
        headline = f"{distinct[-1]} different"
        panels.append(make_panel(title, tiles, headline, "a row is an epoch, a column a sample"))
        series.append(Series(range(1, epochs + 1), distinct, "bars", **series_style(make_panel.__name__)))
    outlines = box_outlines(list(dict.fromkeys(crop.box for crop in copied)), "#ffffff")
    caption = f"epochs × samples: {epochs} × {_SAMPLES}"
    first = wrong("where it crops", picture.sample, f"{len(copied)} crops", caption, shapes=outlines)
    code = (
        "def crop(epoch, index):  # keeps no state to copy\n"
        f"    step = va.StatelessRandomCrop({_crop_side(picture.size)}, (epoch, index))\n"
        "    return step(sample.image)\n"
        f"crops = [crop(e, i) for e in range({epochs}) for i in range({_SAMPLES})]"
    )
    return Demo([first, *panels], Plot("Different crops so far", series, x_label="epoch"), code)


def setup(picture: LessonPicture, workers: int, epochs: int) -> PageSetup:
    """Sampler A gives the first epoch's crops, and B the last one's."""
    values: dict[str, object] = {"side": _crop_side(picture.size), "draws": _SAMPLES}
    values |= {"A": "tensorflow", "A tensorflow": (0, 0), "B": "tensorflow", "B tensorflow": (epochs - 1, 0)}
    return PageSetup("patches", control_groups={crop_settings.KEY: values}, choices={"patches-view": "Crops"})


LESSON = Lesson(
    place=10,
    title="Seeds and loader workers",
    question="Your data set keeps one random generator. With more loader workers, how many different crops "
    "do you get?",
    guesses=("More", "As many", "Fewer"),
    answer="Fewer",
    why="A worker is a process that loads samples. Each gets a copy of the generator, and copies draw the "
    "same numbers. Every epoch, or pass over the data, starts from the same copy again. A stateless crop "
    "depends only on its seed: make that from the epoch and the sample's number.",
    settings={
        "workers": slider("workers", "The DataLoader's num_workers.", 1, _SAMPLES, 2),
        "epochs": slider("epochs", "Passes over the data set.", 1, _MAX_EPOCHS, _MAX_EPOCHS),
    },
    demo=demo,
    setup=setup,
)
