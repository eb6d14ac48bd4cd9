"""The results that a visitor's pages have computed, held to a budget in bytes."""

import contextlib
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from cachetools import LRUCache
from torch import Tensor

from vizaug.core.instances import Instances
from vizaug.io.datasets import Dataset
from vizaug.pipeline.transform import Transform
from vizaug.views.dataset_store import DatasetStore
from vizaug.views.recipe import UndoHistory
from vizaug.views.time_limits import time_limit, work_time

T = TypeVar("T")

_TIME_LIMIT_RUNS = 3  # a view may run the recipe many times, so it gets this multiple of one run's limit
_SMALL_BYTES = 256 * 1024  # such entries always stay: they free little, and may be slow to compute again
_NOT_COUNTED = (Dataset, DatasetStore, Transform, UndoHistory)  # evicting a result would not free these


@dataclass(eq=False)
class _CacheEntry:
    inputs: object
    result: Any
    cpu_seconds: float
    used_at: float = 0


class ResultCache:
    """Named slots that each hold their latest result."""

    def __init__(self) -> None:
        self._entries: dict[str, _CacheEntry] = {}

    def cached(self, slot: str, inputs: object, compute: Callable[[], T]) -> T:
        """Returns `compute()`, or the slot's last result if that came from equal `inputs`."""
        entry = self._entries.get(slot)
        if entry is None or entry.inputs != inputs:
            entry = None
            self._entries.pop(slot, None)  # frees the old result before the new one is made
            with time_limit(_TIME_LIMIT_RUNS):
                began, computed = work_time(), compute()
            entry = self._entries[slot] = _CacheEntry(inputs, computed, work_time() - began)
        entry.used_at = time.monotonic()
        result: T = entry.result
        return result

    def peek(self, slot: str) -> object:
        """The slot's result or None, without marking it as used."""
        entry = self._entries.get(slot)
        return entry and entry.result

    def cpu_seconds(self, slot: str) -> float:
        """The processor time that the slot's result took; infinite if the slot is empty."""
        entry = self._entries.get(slot)
        return math.inf if entry is None else entry.cpu_seconds

    def last_used_at(self) -> float:
        return max((entry.used_at for entry in self._entries.values()), default=0)

    def evict(self, budget: int, exempt: object = None, keep_since: float = math.inf) -> None:
        """Drops the least recently used results until the rest take at most `budget` bytes.

        Memory that `exempt` holds is not counted. Results used at `keep_since` or later always stay.
        """
        # Shared memory is charged to its newest holder. If that is dropped, the charge passes to the next.
        while slots := self._over_budget(budget, exempt, keep_since):
            for slot in slots:
                self._entries.pop(slot, None)

    def _over_budget(self, budget: int, exempt: object, keep_since: float) -> set[str]:
        counted: dict[int, int] = {}
        count_bytes(exempt, counted)
        evictable = {}
        for slot, entry in sorted(self._entries.items(), key=lambda item: -item[1].used_at):
            size = count_bytes(entry, counted)
            if size > _SMALL_BYTES and entry.used_at < keep_since:
                evictable[slot] = size
            else:
                budget -= size
        # Filled anew each time, because an LRUCache measures on insertion and results grow afterwards.
        kept: LRUCache[str, int] = LRUCache(max(budget, 0), getsizeof=int)
        for slot, size in reversed(evictable.items()):
            with contextlib.suppress(ValueError):  # larger than the whole budget
                kept[slot] = size
        return evictable.keys() - kept.keys()


def count_bytes(value: object, counted: dict[int, int]) -> int:
    """The bytes of the tensors, arrays and text in a value, in its items and in its attributes.

    `counted` maps the address of each allocation met so far to its size. Those add nothing, and new ones
    are entered, so views of one array count once.
    """
    total, pending, visited = 0, [value], {}
    while pending:
        value = pending.pop()
        if id(value) in visited or isinstance(value, _NOT_COUNTED):
            continue
        visited[id(value)] = value  # keeps it alive, so that its id is not reused
        if isinstance(value, Tensor | np.ndarray | bytes | str):
            address, size = _allocation(value)
            total += max(size - counted.get(address, 0), 0)
            counted[address] = max(size, counted.get(address, 0))
        elif isinstance(value, Instances):
            pending += value.stored
        elif isinstance(value, dict | list | tuple):
            pending += value.values() if isinstance(value, dict) else value
        elif type(value).__module__.startswith(("vizaug.", "cachetools")):
            pending.append(object.__getstate__(value))  # its attributes, those in `__slots__` too
    return total


def _allocation(value: Tensor | np.ndarray[Any, Any] | bytes | str) -> tuple[int, int]:
    """The address and size of the whole buffer that a view keeps alive."""
    if isinstance(value, Tensor):
        storage = value.untyped_storage()
        return storage.data_ptr(), storage.nbytes()
    if not isinstance(value, np.ndarray):
        return id(value), len(value)
    if isinstance(value.base, Tensor | np.ndarray | bytes):
        return _allocation(value.base)
    return value.ctypes.data, value.nbytes
