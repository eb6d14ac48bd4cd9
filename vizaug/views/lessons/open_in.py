"""Continues a lesson on one of the full pages, with the same picture, steps and seeds."""

from collections.abc import Mapping
from typing import Any

from vizaug.core.sample import Sample
from vizaug.io.datasets import Dataset, Labels, open_dataset
from vizaug.io.source import MemoryFile
from vizaug.io.writing import encode_npy, encode_png
from vizaug.pipeline import nesting
from vizaug.render.display import is_full_range_uint8
from vizaug.views.lessons.lesson import Lesson, PageSetup
from vizaug.views.lessons.picture import LessonPicture
from vizaug.views.lessons.toolbar import open_default_sample
from vizaug.views.recipe import Recipe
from vizaug.views.widgets import Button
from vizaug.views.workspace import Workspace


def open_in_button(
    workspace: Workspace, lesson: Lesson, picture: LessonPicture, values: Mapping[str, Any]
) -> Button:
    setup = lesson.setup(picture, **values)

    def open_page() -> None:
        _open_sample(workspace, lesson, setup.sample or picture.sample)
        _apply(workspace, setup)

    help_ = "" if setup.recipe is None else "This replaces your recipe. The Playground's Undo brings it back."
    return Button("lesson-open", f"Open in {setup.page.title()}", open_page, icon="open_in_new", help=help_)


def _open_sample(workspace: Workspace, lesson: Lesson, sample: Sample) -> None:
    store = workspace.store
    if store.open_id == lesson.default_sample:
        open_default_sample(workspace)  # or the other page would open its own default
    if sample is not store.sample() and not _has_same_pixels(sample, store.sample()):
        is_stand_in = sample.mask is not None and store.shows_stand_in()
        title = "stand-in mask, not ground truth" if is_stand_in else sample.name
        store.open_temporary(f"Lesson {lesson.place}: {title}", _as_dataset(f"lesson{lesson.place}", sample))


def _has_same_pixels(sample: Sample, original: Sample) -> bool:
    if not is_full_range_uint8(original) or len(original.image) not in (1, 3):
        return False
    has_same_mask = sample.mask is None or (
        original.mask is not None and sample.classes == original.classes and sample.mask.equal(original.mask)
    )
    return has_same_mask and sample.image.equal(original.image.expand(3, -1, -1))


def _as_dataset(name: str, sample: Sample) -> Dataset:
    image = MemoryFile(f"{name}.png", encode_png(sample.image))
    if sample.mask is None:
        return open_dataset(image)
    mask = MemoryFile(f"{name}_mask.npy", encode_npy(sample.mask))
    return open_dataset([image, mask], Labels("ids", sample.classes, ignore=sample.ignore))


def _apply(workspace: Workspace, setup: PageSetup) -> None:
    playground = workspace.playground
    if setup.recipe is not None:
        steps, fill = nesting.children(setup.recipe) or (), setup.recipe.mask_fill
        recipe = Recipe.of(steps, playground.recipe.mask_fill if fill is None else fill)
        playground.recipe = playground.recipe.record_edit(recipe)
        playground.user_set_fill |= fill is not None
    if setup.seed is not None:
        playground.seed = setup.seed
    for key, values in setup.control_groups.items():
        controls = workspace.controls(key)
        controls.reset()
        for name, value in values.items():
            controls.set(name, value)
    workspace.choices |= setup.choices
    workspace.page = setup.page
