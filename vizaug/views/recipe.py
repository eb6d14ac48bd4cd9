"""The recipe as the app edits it: a pipeline's steps, which of them are off, and the undo history."""

import dataclasses
import functools
import re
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

WHOLE_RECIPE = "Compose"  # the key of a failure that no single step causes, such as an invalid mask fill
DEFAULT_MASK_FILL = 255
DEFAULT_SEED = 26  # with it, every default step applies and every class of the default sample shows
_MAX_UNDO = 200
_DEFAULT_PATH = re.compile(r"[\w/-]+-\d+")


@dataclass(frozen=True)
class UndoHistory:
    """The stacks end with the nearest state. `gesture` identifies the drag that made the current one."""

    undo_stack: tuple["Recipe", ...] = ()
    redo_stack: tuple["Recipe", ...] = ()
    gesture: Hashable = None


@dataclass(frozen=True)
class Recipe:
    """An immutable list of steps: every edit returns a new recipe.

    A step is named by its path: its key, after those of the steps that hold it, joined by "/". No edit
    changes another step's key, and so none changes what another step samples.

    Attributes:
        off: The paths of the steps that are switched off.
        p: The probability that the recipe runs at all. Only a file sets it.
        value_range: The value range of plain tensors, from a file. Samples in the app carry theirs.
        partners: The other samples that mixing steps use. They are not saved.
        oldest_first: The paths in the order in which they were added, which numbers equal titles.
    """

    steps: tuple[Transform, ...] = ()
    off: frozenset[str] = frozenset()
    mask_fill: int | None = None
    p: float = 1.0
    value_range: Sequence[float] | None = None
    partners: tuple[Sample, ...] = ()
    oldest_first: tuple[str, ...] = field(default=(), compare=False, repr=False)
    history: UndoHistory = field(default=UndoHistory(), compare=False, repr=False)

    @classmethod
    def of(cls, steps: Sequence[Transform], mask_fill: int | None = None) -> Self:
        """A recipe of these steps, each given its key."""
        return cls(_assign_keys(steps), mask_fill=mask_fill)

    @classmethod
    def from_stored(cls, stored: StoredRecipe) -> Self:
        pipeline = stored.pipeline
        steps = tuple(nesting.children(pipeline) or ())
        return cls(steps, stored.off, pipeline.mask_fill, pipeline.p, pipeline.value_range)

    def stored(self) -> StoredRecipe:
        """Every step, with the paths of those that are off: `encode_recipe(*recipe.stored())`."""
        return StoredRecipe(self._compose(self.steps), self.off)

    def pipeline(self, before: str | None = None) -> va.Compose:
        """The enabled steps; with `before`, only those ahead of the top-level step of that key."""
        steps = self.steps if before is None else self.steps[: self.place(before)]
        return nesting.remove_steps(self._compose(steps), self.off)

    def for_download(self, sample: Sample) -> Self:
        """Adds the sample's value range and padding id, so that plain tensors give what the app shows."""
        return self.map_pipeline(lambda pipeline: with_sample_defaults(pipeline, sample))

    @functools.cached_property
    def paths(self) -> dict[str, Transform]:
        """Every step by its path, parents before their children."""
        steps = {}
        for step in self.steps:
            steps[str(step.key)] = step
            steps.update(nesting.walk(step, f"{step.key}/"))
        return steps

    def step(self, path: str) -> Transform:
        if path not in self.paths:
            raise InputError(f"The recipe no longer has the step {path}.")
        return self.paths[path]

    def nearest_step(self, path: str) -> str:
        """This path, or its closest parent in `paths`, or "". A policy's operations are not in `paths`."""
        return next((known for known in (path, *reversed(parent_paths(path))) if known in self.paths), "")

    def place(self, path: str) -> int:
        """A step's index among its siblings."""
        return self._children(path.rpartition("/")[0]).index(self.step(path))

    def is_on(self, path: str) -> bool:
        """Whether this step and all its parents are switched on."""
        return self.off.isdisjoint([*parent_paths(path), path])

    def with_step(self, step: Transform, into: str = "") -> Self:
        return self._with_children(into, [*self._children(into), step])

    def without(self, path: str) -> Self:
        parent, _, key = path.rpartition("/")
        reduced = self._with_children(parent, [step for step in self._children(parent) if step.key != key])
        return dataclasses.replace(reduced, off=self.off.intersection(reduced.paths))

    def move_step(self, path: str, place: int, into: str | None = None) -> Self:
        """Moves a step to an index among its siblings, or among the children of `into` ("" is the top)."""
        step, parent, place = self.step(path), path.rpartition("/")[0], max(place, 0)
        if into is None or into == parent:
            others = [sibling for sibling in self._children(parent) if sibling is not step]
            return self._with_children(parent, [*others[:place], step, *others[place:]])
        if path in (into, *parent_paths(into)):
            raise InputError("A step cannot be moved into itself.")
        # Appended first and moved afterwards, so that on a clash of keys it is the one to get a new key.
        is_taken = f"{into}/{step.key}".lstrip("/") in self.paths
        reduced = self.without(path)
        added = reduced.with_step(step.replace(key=None) if is_taken else step, into)
        new = next(other for other in added.paths if other not in reduced.paths)
        moved = {old: new + old.removeprefix(path) for old in self.paths.keys() - reduced.paths.keys()}
        off = frozenset(moved.get(old, old) for old in self.off)
        oldest_first = tuple(moved.get(old, old) for old in self._by_age)
        return dataclasses.replace(added, off=off, oldest_first=oldest_first).move_step(new, place)

    def with_enabled(self, path: str, on: bool) -> Self:
        self.step(path)
        return dataclasses.replace(self, off=self.off - {path} if on else self.off | {path})

    def with_params(self, path: str, /, **changes: Any) -> Self:
        return self._with_replaced(path, self.step(path).replace(**changes))

    def map_pipeline(self, change: Callable[[va.Compose], va.Compose]) -> Self:
        """Applies `change` to a pipeline of all steps.

        Those that are off stay off, unless it adds one of their kind: then they take its place.
        """
        new = self.from_stored(StoredRecipe(change(self.stored().pipeline), self.off))
        new = dataclasses.replace(new, off=self.off.intersection(new.paths), oldest_first=self._by_age)
        for place, step in enumerate(new.steps):
            spares = sorted(path for path in new.off if type(new.step(path)) is type(step))
            if spares and step.key not in self.paths:
                new = new.with_enabled(spares[0], True).move_step(spares[0], place, "").without(str(step.key))
        return new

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
        number = [other for other in self._by_age if type(self.paths[other]) is kind].index(path) + 1
        return kind.__name__ if number == 1 else f"{kind.__name__} {number}"

    def with_titles(self, message: str) -> str:
        """A message of the library's, with paths such as "Normalize-2" replaced by the cards' titles."""
        return _DEFAULT_PATH.sub(lambda it: self.title(it[0]) if it[0] in self.paths else it[0], message)

    def record_edit(self, new: "Recipe", gesture: Hashable = None) -> "Recipe":
        """Returns `new` with this recipe on its undo stack. Consecutive edits of one `gesture` count once."""
        if new.without_history() == self.without_history():
            return self
        undo_stack = self.history.undo_stack
        if gesture is None or gesture != self.history.gesture:
            undo_stack = (*undo_stack, self.without_history())[-_MAX_UNDO:]
        return dataclasses.replace(new, history=UndoHistory(undo_stack, (), gesture))

    def undo(self) -> "Recipe":
        if not (stack := self.history.undo_stack):
            return self
        history = UndoHistory(stack[:-1], (*self.history.redo_stack, self.without_history()))
        return dataclasses.replace(stack[-1], history=history)

    def redo(self) -> "Recipe":
        if not (stack := self.history.redo_stack):
            return self
        history = UndoHistory((*self.history.undo_stack, self.without_history()), stack[:-1])
        return dataclasses.replace(stack[-1], history=history)

    def without_history(self) -> Self:
        """Also without partners: the form to store or compare."""
        return dataclasses.replace(self, partners=(), history=UndoHistory())

    @functools.cached_property
    def _by_age(self) -> tuple[str, ...]:
        known = [path for path in self.oldest_first if path in self.paths]
        return (*known, *sorted(self.paths.keys() - known, key=lambda path: (len(path), path)))

    def _compose(self, steps: Sequence[Transform]) -> va.Compose:
        return va.Compose(steps, self.mask_fill, value_range=self.value_range, p=self.p)

    def _children(self, parent: str) -> Sequence[Transform]:
        """The steps within the step at this path, or the top-level steps for ""."""
        children = nesting.children(self.step(parent)) if parent else self.steps
        if children is None:
            raise InputError(f"{self.title(parent)} cannot hold other steps.")
        return children

    def _with_children(self, parent: str, steps: Sequence[Transform]) -> Self:
        if not parent:
            return dataclasses.replace(self, steps=_assign_keys(steps), oldest_first=self._by_age)
        return self._with_replaced(parent, nesting.with_children(self.step(parent), _assign_keys(steps)))

    def _with_replaced(self, path: str, new: Transform) -> Self:
        parent, old = path.rpartition("/")[0], self.step(path)
        return self._with_children(parent, [new if step is old else step for step in self._children(parent)])


def parent_paths(path: str) -> list[str]:
    """The paths of the steps that contain this one, outermost first."""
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
    """Each argument's control, in the constructor's order, except that for nested steps."""
    arguments = get_declaration(step).arguments
    return {spec.name: spec.control for spec in arguments if not isinstance(spec.control, StepsControl)}


def _assign_keys(steps: Sequence[Transform]) -> tuple[Transform, ...]:
    return cast("tuple[Transform, ...]", va.Compose(steps).transforms)
