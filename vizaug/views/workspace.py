"""One visitor's data, recipes and settings, which all pages share."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

import torch

from vizaug.core.devices import supports_dtype
from vizaug.core.limits import CACHE_BYTES
from vizaug.core.sample import Sample
from vizaug.core.tensors import working_dtype
from vizaug.views import cli_options, devices
from vizaug.views.cache import ResultCache
from vizaug.views.controls import ControlGroup, ControlSpec
from vizaug.views.dataset_store import DatasetStore
from vizaug.views.recipe import DEFAULT_MASK_FILL, Recipe
from vizaug.views.recipe_state import RecipeState
from vizaug.views.run_result import RunResult

T = TypeVar("T")


def _initial_recipe() -> RecipeState:
    stored = cli_options.recipe
    return RecipeState() if stored is None else RecipeState(Recipe.from_stored(stored), user_set_fill=True)


@dataclass
class Workspace:
    """It outlasts page switches and reloads. Whatever is in `cache` may vanish, and all else stays.

    Attributes:
        page: The name of the open page. A callback may set it, and the browser follows.
        moving: A control is being dragged, so quick pictures matter more than complete ones.
        choices: The values of selects, tabs and switches, by key: see `views.choices`.
        notices: Messages that float above every page until they are dismissed.
    """

    store: DatasetStore = field(default_factory=DatasetStore)
    playground: RecipeState = field(default_factory=_initial_recipe)
    device: str = field(default_factory=devices.default_device)
    cache: ResultCache = field(default_factory=ResultCache)
    page: str = "playground"
    moving: bool = False
    choices: dict[str, Any] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)
    _groups: dict[str, ControlGroup] = field(default_factory=dict)
    _states: dict[type, Any] = field(default_factory=dict)

    def state(self, kind: type[T]) -> T:
        """The visitor's one instance of a class in which a page keeps its own state."""
        if kind not in self._states:
            self._states[kind] = kind()
        state: T = self._states[kind]
        return state

    def controls(self, key: str, settings: Mapping[str, ControlSpec] | None = None) -> ControlGroup:
        """The values of a group of controls. Without `settings`, it keeps those that it had last."""
        group = self._groups.setdefault(key, ControlGroup(key))
        if settings is not None:
            group.settings = settings
        return group

    def has_own_data(self) -> bool:
        """Whether it holds files that no link can bring back. A page's state may say so too."""
        pages = (getattr(state, "has_own_data", False) for state in list(self._states.values()))
        return self.store.has_own_data() or any(pages)

    def cached(self, slot: str, inputs: object, compute: Callable[[], T]) -> T:
        return self.cache.cached(slot, inputs, compute)

    def sample(self) -> Sample:
        """The open sample on the chosen device. It stays the same object, so the viewer sends it once."""
        sample = self.store.sample()
        return self.cached("sample", (sample, self.device), lambda: self.on_device(sample))

    def on_device(self, sample: Sample) -> Sample:
        """The sample on the chosen device, or on the CPU if it needs a dtype that the device lacks."""
        fits = supports_dtype(torch.device(self.device), working_dtype(sample.image.dtype))
        return sample.to(self.device if fits else "cpu")

    def next_samples(self, count: int) -> list[Sample]:
        """Up to `count` samples after the open one, wrapping round, on the chosen device."""
        return self.cached(
            f"next {count} samples",
            self.sample(),
            lambda: [self.on_device(sample) for sample in self.store.next_samples(count)],
        )

    def run_inputs(self) -> tuple[Recipe, Sample, int]:
        """The Playground's recipe, the open sample, and the Playground's seed."""
        return self.playground.recipe, self.sample(), self.playground.seed

    def run_result(self) -> RunResult:
        """The run of the Playground's recipe on the open sample."""
        return self.playground.run(self.sample(), self.cache)

    def avoid_fill_collision(self) -> None:
        """Moves the default mask fill to an id that no class has, as a mask of 0 and 255 needs."""
        if not self.playground.user_set_fill:
            classes = self.store.sample().classes
            free = (id_ for id_ in range(DEFAULT_MASK_FILL, 0, -1) if id_ not in classes)
            self.playground.recipe = self.playground.recipe.with_mask_fill(next(free, DEFAULT_MASK_FILL))

    def trim(self, keep_since: float = math.inf) -> None:
        """Holds the cache to its budget, but for the results that were used since that time."""
        self.cache.evict(CACHE_BYTES.value, (self.store.decoded(), self.cache.peek("sample")), keep_since)

    def free_images(self) -> None:
        """Drops all that can be read or computed again."""
        self.playground.recipe = self.playground.recipe.with_partners(())
        self.cache.evict(budget=0)
        self.store.drop_decoded()

    def move_to(self, device: str) -> None:
        """Switches the device, and frees the images on the previous one."""
        if device != self.device:
            self.device = device
            self.free_images()
