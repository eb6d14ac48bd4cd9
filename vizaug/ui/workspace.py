"""What one visitor has open. Every page shares it, and it outlives their widgets."""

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
from vizaug.io.loading import LoadResult
from vizaug.ui import cache, cli_options, devices
from vizaug.ui.dataset_store import DatasetStore
from vizaug.ui.recipe import DEFAULT_MASK_FILL, DEFAULT_SEED, Recipe, default_recipe
from vizaug.ui.run_result import RunResult, run_recipe
from vizaug.ui.time_limits import time_limit

T = TypeVar("T")

_RUNS_FOR_A_VIEW = 3
_IDLE_S = 120


@dataclass
class Workspace:
    """The data, the recipe and the seed.

    Attributes:
        fill_is_chosen: The user has set the mask fill, so the app leaves it alone.
        moving: A control is being dragged, so quick pictures matter more than perfect ones.
        last_message: The id of the editor's last message that was applied.
        refusals: Why the last edits were refused, by step key and argument name.
    """

    store: DatasetStore = field(default_factory=DatasetStore)
    recipe: Recipe = field(default_factory=default_recipe)
    seed: int = DEFAULT_SEED
    device: str = field(default_factory=devices.default_device)
    user_set_fill: bool = False
    moving: bool = False
    last_message: str = ""
    edit_errors: dict[tuple[str | None, str | None], str] = field(default_factory=dict)
    _cache: dict[str, cache.CacheEntry] = field(default_factory=dict)
    _shown_since: float = 0
    _trimmed: tuple[float, float] = (0, 0)

    def sample(self) -> Sample:
        """The open picture on the chosen device. It stays the same object, so it is sent only once."""
        sample = self.store.sample()
        return self.cached("sample", (sample, self.device), lambda: self.on_device(sample))

    def on_device(self, sample: Sample) -> Sample:
        """The sample on the chosen device, or on the CPU if it needs a dtype that the device lacks."""
        fits = supports_dtype(torch.device(self.device), working_dtype(sample.image.dtype))
        return sample.to(self.device if fits else "cpu")

    def loaded(self) -> LoadResult:
        """How the open sample was read: its notes, warnings, mask scheme and mask affine."""
        return self.store.loaded()

    def next_samples(self, count: int) -> list[Sample]:
        """Up to `count` samples after the open one, wrapping round, on the chosen device."""
        return self.cached(
            f"following {count}",
            self.sample(),
            lambda: [self.on_device(sample) for sample in self.store.next_samples(count)],
        )

    def run_result(self) -> RunResult:
        inputs = (self.recipe, self.sample(), self.seed)
        return self.cached("outcome", inputs, lambda: run_recipe(*inputs))

    def avoid_fill_collision(self) -> None:
        """Moves the opening mask fill to a free id, for masks such as those of 0 and 255."""
        if not self.user_set_fill:
            classes = self.store.sample().classes
            free = (id_ for id_ in range(DEFAULT_MASK_FILL, 0, -1) if id_ not in classes)
            self.recipe = self.recipe.with_mask_fill(next(free, DEFAULT_MASK_FILL))

    def cached(self, slot: str, inputs: object, compute: Callable[[], T]) -> T:
        """`compute()`, unless the slot's last result came from equal `inputs`. A slot holds one result.

        A large result that is off screen may be dropped for the memory budget. A small one never is.
        """
        kept = self._cache.get(slot)
        if kept is None or kept.inputs != inputs:
            kept = None
            self._cache.pop(slot, None)  # frees the old result before the new one is made
            with time_limit(_RUNS_FOR_A_VIEW):
                began, computed = time.thread_time(), compute()
            kept = self._cache[slot] = cache.CacheEntry(inputs, computed, time.thread_time() - began)
        kept.used_at = time.monotonic()
        result: T = kept.result
        return result

    def cpu_seconds(self, slot: str) -> float:
        """The processor time that the slot's result took; infinite if it holds none."""
        kept = self._cache.get(slot)
        return math.inf if kept is None else kept.cpu_seconds

    @contextlib.contextmanager
    def track_page_run(self) -> Iterator[None]:
        """Goes around a whole page's run. What it and its fragments remember is on screen."""
        began = time.monotonic()
        yield
        self._shown_since = began

    def trim(self, now: float) -> None:
        """Holds what is remembered to the budget. What is on screen stays, unless the visitor is idle."""
        slots = self._cache.copy()
        active_at = max((slot.used_at for slot in slots.values()), default=0)
        keep_since = math.inf if now - active_at > _IDLE_S else self._shown_since
        # Results grow after they are stored, so each state is weighed until it has rested.
        if self._trimmed != (active_at, keep_since):
            self._trimmed = (active_at, keep_since) if now - active_at > 1 else (0, 0)
            open_sample = (self.store.decoded(), slots.get("sample"))
            cache.evict(self._cache, CACHE_BYTES.value, open_sample, keep_since)

    def move_to(self, device: str) -> None:
        """Lets go of the pictures on the device before."""
        if device != self.device:
            self.device, self.recipe = device, self.recipe.with_partners(())
            cache.evict(self._cache, 0, None, math.inf)


def current_workspace() -> Workspace:
    if "workspace" not in st.session_state:
        st.session_state["workspace"] = (
            Workspace()
            if cli_options.recipe is None
            else Workspace(recipe=Recipe.from_stored(cli_options.recipe), user_set_fill=True)
        )
    workspace: Workspace = st.session_state["workspace"]
    return workspace
