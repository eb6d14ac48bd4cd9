"""One visitor's data, recipe and cached results, which all pages share."""

import contextlib
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import TypeVar

import streamlit as st
import torch

from vizaug.core.devices import supports_dtype
from vizaug.core.limits import CACHE_BYTES
from vizaug.core.sample import Sample
from vizaug.core.tensors import working_dtype
from vizaug.ui import cli_options, devices
from vizaug.ui.cache import ResultCache
from vizaug.ui.dataset_store import DatasetStore
from vizaug.ui.recipe import DEFAULT_MASK_FILL, Recipe
from vizaug.ui.recipe_state import RecipeState
from vizaug.ui.run_result import RunResult

T = TypeVar("T")

_IDLE_S = 120


@dataclass
class Workspace:
    """It lives in the session, and so outlasts page switches and their widgets."""

    store: DatasetStore = field(default_factory=DatasetStore)
    playground: RecipeState = field(default_factory=RecipeState)
    device: str = field(default_factory=devices.default_device)
    cache: ResultCache = field(default_factory=ResultCache)
    _shown_since: float = 0
    _last_trim: tuple[float, float] = (0, 0)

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

    @contextlib.contextmanager
    def track_page_run(self) -> Iterator[None]:
        """Wraps the run of a whole page. Results used from its start on count as being on screen."""
        began = time.monotonic()
        yield
        self._shown_since = began

    def trim(self, now: float) -> None:
        """Holds the cache to its budget. What is on screen stays, unless the visitor is idle."""
        active_at = self.cache.last_used_at()
        keep_since = math.inf if now - active_at > _IDLE_S else self._shown_since
        # Results can grow just after they are stored, so they are measured until unused for a second.
        if self._last_trim != (active_at, keep_since):
            self._last_trim = (active_at, keep_since) if now - active_at > 1 else (0, 0)
            open_sample = (self.store.decoded(), self.cache.peek("sample"))
            self.cache.evict(CACHE_BYTES.value, open_sample, keep_since)

    def move_to(self, device: str) -> None:
        """Switches the device, and frees the images on the previous one."""
        if device != self.device:
            self.device, self.playground.recipe = device, self.playground.recipe.with_partners(())
            self.cache.evict(budget=0)


def current_workspace() -> Workspace:
    if "workspace" not in st.session_state:
        stored = cli_options.recipe
        state = (
            RecipeState() if stored is None else RecipeState(Recipe.from_stored(stored), user_set_fill=True)
        )
        st.session_state["workspace"] = Workspace(playground=state)
    workspace: Workspace = st.session_state["workspace"]
    return workspace
