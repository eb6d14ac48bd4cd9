"""From colours to ids to one-hot and back, and what "ignore" is for."""

import numpy as np
import torch
from torch.nn import functional

import vizaug as va
from vizaug.core.text import percent
from vizaug.io.masks.raw_mask import unpack_colour
from vizaug.pipeline.controls import Choice
from vizaug.render.display import resize_nearest
from vizaug.views.controls import ControlSpec
from vizaug.views.lessons.helpers import class_bars, right, slider, true_fraction, wrong
from vizaug.views.lessons.lesson import Demo, Lesson, PageSetup
from vizaug.views.lessons.picture import LessonPicture
from vizaug.views.viewer import Panel

_MAX_BAND = 16
_MAX_VECTOR_LENGTH = 9


def _edge_distances(picture: LessonPicture) -> torch.Tensor:
    """Each pixel's distance from the nearest class boundary, capped at the widest band."""
    near = picture.class_edges[None].float()
    distances = torch.zeros_like(near)
    for _ in range(_MAX_BAND):
        distances += 1 - near
        near = functional.max_pool2d(near, 3, 1, 1)
    return distances[0].byte()


def _default_plane(picture: LessonPicture) -> int:
    """The plane of the largest class apart from the first, which is usually the background."""
    counts = picture.class_counts(picture.mask)
    counts[0] = 0
    return int(counts.argmax())


def _plane_choice(picture: LessonPicture) -> dict[str, ControlSpec]:
    names = tuple(picture.sample.classes.values())
    choice = Choice("The class to follow.", tuple(range(len(names))), labels=names)
    return {"plane": ControlSpec(choice, picture.cached(_default_plane), label="plane")}


def _stored_as(picture: LessonPicture) -> dict[int, str]:
    """For each class, its commonest colour or number in the mask file. Empty if there is no such file."""
    stored = picture.read_mask()
    if stored is None:
        return {}
    stored = stored if stored.palette is None else stored.as_colours()
    values, descriptions = resize_nearest(stored.values, picture.size), {}
    for id_ in picture.sample.classes:
        distinct, counts = np.unique(values[picture.mask.numpy() == id_], return_counts=True)
        value = int(distinct[counts.argmax()])
        descriptions[id_] = f"RGB {unpack_colour(value)[:3]}" if stored.is_colour else str(value)
    return descriptions


def _ignore_edges(picture: LessonPicture, band: int) -> torch.Tensor:
    return picture.mask.masked_fill(picture.cached(_edge_distances) < band, picture.ignore)


def demo(picture: LessonPicture, band: int, plane: int) -> Demo:
    sample, ignore, classes = picture.sample, picture.ignore, list(picture.sample.classes)
    ids = _ignore_edges(picture, band)
    planes = va.one_hot(ids, classes, ignore, torch.uint8)
    decoded = torch.tensor(classes, dtype=ids.dtype).take(va.argmax_onehot(planes))
    kept = decoded.masked_fill(planes.amax(0) == 0, ignore)

    name, first = sample.classes[classes[plane]], sample.classes[classes[0]]
    stored = picture.cached(_stored_as).get(classes[plane])
    vector = " ".join(str(int(index == plane)) for index in range(len(classes)))
    headline, caption = f"id {classes[plane]}", f"{stored} in the file is {name}" if stored else name
    banded = sample.replace(mask=ids)
    panels = [Panel("Colours stand for ids", banded, show="mask", headline=headline, caption=caption)]
    headline = vector if len(classes) <= _MAX_VECTOR_LENGTH else f"1 in plane {plane}"
    caption = f"{name}, in all {len(classes)} planes"
    plane_image = va.Sample(planes[plane], value_range=(0, 1))
    panels.append(Panel(f"Plane {plane} of one-hot", plane_image, headline=headline, caption=caption))
    for make_panel, title, mask, caption in (
        (wrong, "argmax alone", decoded, f"stripes become {first}"),
        (right, "keep “ignore”", kept, "stripes stay ignored"),
    ):
        changed = f"{percent(true_fraction(mask != ids))} changed"
        panels.append(make_panel(title, sample.replace(mask=mask), changed, caption, show="mask"))
    masks = {"before": ids, "wrong": decoded, "right": kept}
    bars = {name: picture.class_shares(mask) for name, mask in masks.items()}
    code = (
        f"ids = {classes}  # one for each class\n"
        f"planes = va.one_hot(sample.mask, ids, ignore={ignore})\n"
        "mask = torch.tensor(ids)[va.argmax_onehot(planes)]\n"
        f"mask[planes.sum(0) == 0] = {ignore}"
    )
    return Demo(panels, class_bars("Share of the labels", picture, bars), code)


def setup(picture: LessonPicture, band: int, plane: int) -> PageSetup:
    return PageSetup("masks", sample=picture.sample.replace(mask=_ignore_edges(picture, band)))


LESSON = Lesson(
    place=4,
    title="Colours, ids, one-hot and back",
    question="Striped pixels are “ignore”: 0 in every class's plane. Argmax picks the largest plane. What do "
    "they become?",
    guesses=("Ignore", "The first class", "The nearest class"),
    answer="The first class",
    why="A mask file holds a colour or a number for each id, and one-hot gives each id a plane of 0s and 1s. "
    "Argmax goes back to ids, and the first plane wins a tie. “Ignore” marks pixels that nobody could label, "
    "so that the loss, the model's error score, skips them. Put it back.",
    settings={
        "band": slider("unsure edge", "Pixels this near an edge are ignored.", 0, _MAX_BAND, 6, unit="px")
    },
    extra_settings=_plane_choice,
    demo=demo,
    setup=setup,
    needs_mask=True,
    side=384,
)
