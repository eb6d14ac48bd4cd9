"""From colours to ids to one-hot and back, and what "ignore" is for."""

import torch
from torch.nn import functional

import vizaug as va
from vizaug.core.text import percent
from vizaug.pipeline.controls import Choice
from vizaug.render import class_colour
from vizaug.ui.controls import ControlSpec
from vizaug.ui.pages.lessons.helpers import (
    class_bars,
    class_counts,
    class_edges,
    class_shares,
    right,
    slider,
    true_fraction,
    wrong,
)
from vizaug.ui.pages.lessons.lesson import Demo, Lesson, PageSetup
from vizaug.ui.pages.lessons.picture import LessonPicture
from vizaug.ui.viewer import Panel

_WIDEST = 16
_LONGEST_VECTOR = 9


def _distances(picture: LessonPicture) -> torch.Tensor:
    """How many pixels lie between each one and the nearest edge, up to the widest band."""
    near = picture.cached(class_edges)[None].float()
    distances = torch.zeros_like(near)
    for _ in range(_WIDEST):
        distances += 1 - near
        near = functional.max_pool2d(near, 3, 1, 1)
    return distances[0].byte()


def _telling_plane(picture: LessonPicture) -> int:
    """The largest but the first, which is usually the background."""
    counts = class_counts(picture, picture.mask)
    counts[0] = 0
    return int(counts.argmax())


def _plane_choice(picture: LessonPicture) -> dict[str, ControlSpec]:
    names = tuple(picture.sample.classes.values())
    choice = Choice("The class to follow.", tuple(range(len(names))), labels=names)
    return {"plane": ControlSpec(choice, picture.cached(_telling_plane), label="plane")}


def _unsure(picture: LessonPicture, band: int) -> torch.Tensor:
    return picture.mask.masked_fill(picture.cached(_distances) < band, picture.ignore)


def demo(picture: LessonPicture, band: int, plane: int) -> Demo:
    sample, ignore, classes = picture.sample, picture.ignore, list(picture.sample.classes)
    ids = _unsure(picture, band)
    planes = va.one_hot(ids, classes, ignore, torch.uint8)
    back = torch.tensor(classes, dtype=ids.dtype).take(va.argmax_onehot(planes))
    kept = back.masked_fill(planes.amax(0) == 0, ignore)

    name, first = sample.classes[classes[plane]], sample.classes[classes[0]]
    colour = tuple(bytes.fromhex(class_colour(classes[plane])[1:]))
    vector = " ".join(str(int(at == plane)) for at in range(len(classes)))
    panels = [
        Panel(
            "Colours stand for ids",
            sample.replace(mask=ids),
            show="mask",
            headline=f"id {classes[plane]}",
            caption=f"RGB {colour} is {name}",
        ),
        Panel(
            f"Plane {plane} of one-hot",
            va.Sample(planes[plane], value_range=(0, 1)),
            headline=vector if len(classes) <= _LONGEST_VECTOR else f"1 in plane {plane}",
            caption=f"{name}, in all {len(classes)} planes",
        ),
    ]
    for judge, title, mask, caption in (
        (wrong, "argmax alone", back, f"stripes become {first}"),
        (right, "keep “ignore”", kept, "stripes stay ignored"),
    ):
        changed = f"{percent(true_fraction(mask != ids))} changed"
        panels.append(judge(title, sample.replace(mask=mask), changed, caption, show="mask"))
    bars = {
        name: class_shares(picture, mask)
        for name, mask in (("before", ids), ("wrong", back), ("right", kept))
    }
    code = (
        f"ids = {classes}  # one for each colour\n"
        f"planes = va.one_hot(sample.mask, ids, ignore={ignore})\n"
        "mask = torch.tensor(ids)[va.argmax_onehot(planes)]\n"
        f"mask[planes.sum(0) == 0] = {ignore}"
    )
    return Demo(panels, class_bars("Share of the labels", picture, bars), code)


def setup(picture: LessonPicture, band: int, plane: int) -> PageSetup:
    return PageSetup("Masks", sample=picture.sample.replace(mask=_unsure(picture, band)))


LESSON = Lesson(
    place=4,
    title="Colours, ids, one-hot and back",
    question="Striped pixels are “ignore”: 0 in every class's plane. Argmax picks the largest plane. What do "
    "they become?",
    guesses=("Ignore", "The first class", "The nearest class"),
    answer="The first class",
    why="A mask file holds colours, each colour stands for an id, and one-hot gives each id a plane of 0s "
    "and 1s. Argmax goes back to ids, and the first plane wins a tie. “Ignore” marks pixels that nobody "
    "could label, so that the loss, the model's error score, skips them. Put it back.",
    settings={
        "band": slider("unsure edge", "Pixels this near an edge are ignored.", 0, _WIDEST, 6, unit="px"),
    },
    extra_settings=_plane_choice,
    demo=demo,
    setup=setup,
    needs_mask=True,
    side=384,
)
