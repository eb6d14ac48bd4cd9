"""The recipe as the app edits it: a pipeline's steps, some of them switched off, and its earlier states."""

import dataclasses
import functools
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, Self, cast

import vizaug as va
import vizaug.transforms
from vizaug.core.errors import InputError
from vizaug.core.sample import Sample
from vizaug.pipeline import nesting
from vizaug.pipeline.compose import StepsControl, with_sample_defaults
from vizaug.pipeline.controls import Control
from vizaug.pipeline.registry import TransformSpec, registered_transforms
from vizaug.pipeline.transform import Transform
from vizaug.recipes.json_format import StoredRecipe

WHOLE_RECIPE = "Compose"  # the key of a failure that lies in no one step, such as an impossible mask fill
DEFAULT_MASK_FILL = 255
DEFAULT_SEED = 26  # every step of the opening recipe shows, and so does every class of the opening sample
_MOST_UNDONE = 200

Change = Callable[[list[Transform]], Sequence[Transform]]


@dataclass(frozen=True)
class UndoHistory:
    """What undo and redo bring back, nearest last, and the gesture that made the present state."""

    undo_stack: tuple["Recipe", ...] = ()
    redo_stack: tuple["Recipe", ...] = ()
    gesture: Hashable = None


@dataclass(frozen=True)
class Recipe:
    """Every edit returns a new recipe. Steps keep their keys, so no edit re-rolls another step.

    A step is named by its path: its key, after those of the steps that hold it, joined by "/".

    Attributes:
        off: The paths of the steps that are switched off.
        p: The probability that the recipe runs at all. Only a file sets it.
        value_range: That of bare tensors, kept from a file. Samples in the app have their own.
        partners: The samples that its mixing steps take. They are no part of a file.
    """

    steps: tuple[Transform, ...] = ()
    off: frozenset[str] = frozenset()
    mask_fill: int | None = None
    p: float = 1.0
    value_range: Sequence[float] | None = None
    partners: tuple[Sample, ...] = ()
    history: UndoHistory = field(default=UndoHistory(), compare=False, repr=False)

    @classmethod
    def of(cls, steps: Sequence[Transform], mask_fill: int | None = None) -> Self:
        """A recipe of these steps, each given its key."""
        return cls(_keyed(steps), mask_fill=mask_fill)

    @classmethod
    def from_stored(cls, stored: StoredRecipe) -> Self:
        pipeline = stored.pipeline
        steps = tuple(nesting.children(pipeline) or ())
        return cls(steps, stored.off, pipeline.mask_fill, pipeline.p, pipeline.value_range)

    def stored(self) -> StoredRecipe:
        """Every step, with the paths of those that are off: `encode_recipe(*recipe.stored())`."""
        return StoredRecipe(self._composed(self.steps), self.off)

    def pipeline(self, before: str | None = None) -> va.Compose:
        """The steps that are switched on, or only those that come before an outermost one."""
        steps = self.steps if before is None else self.steps[: self.steps.index(self.step(before))]
        return nesting.remove_steps(self._composed(steps), self.off)

    def for_download(self, sample: Sample) -> Self:
        """With the open sample's value range and padding id, so that bare tensors give what the app shows."""
        return self.map_pipeline(lambda pipeline: with_sample_defaults(pipeline, sample))

    @functools.cached_property
    def paths(self) -> dict[str, Transform]:
        """Every step by its path, each before those that it holds."""
        found = {}
        for step in self.steps:
            found[str(step.key)] = step
            found.update(nesting.walk(step, f"{step.key}/"))
        return found

    def step(self, path: str) -> Transform:
        if path not in self.paths:
            raise InputError(f"The recipe no longer has the step {path}.")
        return self.paths[path]

    def is_on(self, path: str) -> bool:
        """Whether this step and all that hold it are switched on."""
        return self.off.isdisjoint([*parent_paths(path), path])

    def with_step(self, step: Transform, into: str = "") -> Self:
        return self._changed(into, lambda steps: [*steps, step])

    def without(self, path: str) -> Self:
        owner, _, key = path.rpartition("/")
        less = self._changed(owner, lambda steps: [step for step in steps if step.key != key])
        return dataclasses.replace(less, off=self.off.intersection(less.paths))

    def move_step(self, path: str, place: int, into: str | None = None) -> Self:
        """To a place among its siblings, or among the steps of `into`, where "" is the recipe itself."""
        step, owner, place = self.step(path), path.rpartition("/")[0], max(place, 0)
        if into is None or into == owner:
            return self._changed(
                owner, lambda steps: _inserted([each for each in steps if each is not step], place, step)
            )
        if path in (into, *parent_paths(into)):
            raise InputError("A step cannot be moved into itself.")
        # As the last, it is the one to get a new key if its own is taken there.
        is_taken = f"{into}/{step.key}".lstrip("/") in self.paths
        less = self.without(path)
        added = less.with_step(step.replace(key=None) if is_taken else step, into)
        new = next(each for each in added.paths if each not in less.paths)
        off = {new + each.removeprefix(path) for each in self.off - less.off}
        return dataclasses.replace(added, off=less.off | off).move_step(new, place)

    def with_enabled(self, path: str, on: bool) -> Self:
        self.step(path)
        return dataclasses.replace(self, off=self.off - {path} if on else self.off | {path})

    def with_params(self, path: str, /, **changes: Any) -> Self:
        old = self.step(path)
        new = old.replace(**changes)
        return self._changed(
            path.rpartition("/")[0], lambda steps: [new if step is old else step for step in steps]
        )

    def map_pipeline(self, change: Callable[[va.Compose], va.Compose]) -> Self:
        """With a change that is made to all its steps as a pipeline. Those that are off stay off."""
        new = self.from_stored(StoredRecipe(change(self.stored().pipeline), self.off))
        return dataclasses.replace(new, off=self.off.intersection(new.paths))

    def with_mask_fill(self, mask_fill: int | None) -> Self:
        return dataclasses.replace(self, mask_fill=va.Compose([], mask_fill=mask_fill).mask_fill)

    def with_partners(self, partners: Sequence[Sample]) -> Self:
        same = tuple(partners) == self.partners
        return self if same else dataclasses.replace(self, partners=tuple(partners))

    def title(self, path: str) -> str:
        """A step's name, numbered where the recipe has several of its kind."""
        if path == WHOLE_RECIPE:
            return "the recipe"
        kind = type(self.step(path))
        twins = sorted((k for k, step in self.paths.items() if type(step) is kind), key=lambda k: (len(k), k))
        return kind.__name__ if path == twins[0] else f"{kind.__name__} {twins.index(path) + 1}"

    def record_edit(self, new: "Recipe", gesture: Hashable = None) -> "Recipe":
        """`new`, which undo takes back to this. Edits in a row of one `gesture`, such as a drag, are one."""
        if new.without_history() == self.without_history():
            return self
        undo_stack = self.history.undo_stack
        if gesture is None or gesture != self.history.gesture:
            undo_stack = (*undo_stack, self.without_history())[-_MOST_UNDONE:]
        return dataclasses.replace(new, history=UndoHistory(undo_stack, (), gesture))

    def undo(self) -> "Recipe":
        undo_stack, redo_stack = self.history.undo_stack, (*self.history.redo_stack, self.without_history())
        return (
            dataclasses.replace(undo_stack[-1], history=UndoHistory(undo_stack[:-1], redo_stack))
            if undo_stack
            else self
        )

    def redo(self) -> "Recipe":
        undo_stack, redo_stack = (*self.history.undo_stack, self.without_history()), self.history.redo_stack
        return (
            dataclasses.replace(redo_stack[-1], history=UndoHistory(undo_stack, redo_stack[:-1]))
            if redo_stack
            else self
        )

    def without_history(self) -> Self:
        """Without its history and partners, to keep or compare."""
        return dataclasses.replace(self, partners=(), history=UndoHistory())

    def _composed(self, steps: Sequence[Transform]) -> va.Compose:
        return va.Compose(steps, self.mask_fill, value_range=self.value_range, p=self.p)

    def _changed(self, owner: str, change: Change) -> Self:
        """With other steps in `owner`."""
        if not owner:
            return dataclasses.replace(self, steps=_keyed(change(list(self.steps))))
        old = self.step(owner)
        inner = nesting.children(old)
        if inner is None:
            raise InputError(f"{self.title(owner)} cannot hold other steps.")
        new = nesting.with_children(old, _keyed(change(list(inner))))
        return self._changed(
            owner.rpartition("/")[0], lambda steps: [new if step is old else step for step in steps]
        )


def parent_paths(path: str) -> list[str]:
    """The paths of the steps that hold this one, outermost first."""
    return [path[:at] for at, letter in enumerate(path) if letter == "/"]


def default_recipe() -> Recipe:
    steps = [
        va.RandomResizedCrop((384, 384), scale=(0.25, 1.0)),
        va.RandomRotation(20),
        va.RandomFlip(),
        va.ColorJitter(0.3, 0.3, 0.3),
    ]
    return Recipe.of(steps, DEFAULT_MASK_FILL)


def available_steps() -> dict[str, TransformSpec]:
    """The steps that a user may add, by name."""
    return {name: declaration for name, declaration in registered_transforms().items() if declaration.offered}


def get_declaration(step: Transform) -> TransformSpec:
    return registered_transforms()[type(step).__name__]


def get_controls(step: Transform) -> dict[str, Control]:
    """Each argument's control, in the constructor's order. The steps within have cards of their own."""
    arguments = get_declaration(step).arguments
    return {each.name: each.control for each in arguments if not isinstance(each.control, StepsControl)}


def _inserted(steps: list[Transform], place: int, step: Transform) -> list[Transform]:
    return [*steps[:place], step, *steps[place:]]


def _keyed(steps: Sequence[Transform]) -> tuple[Transform, ...]:
    return cast("tuple[Transform, ...]", va.Compose(steps).transforms)
