"""What a visitor's pages have computed, and how it is held to a budget in bytes."""

import functools
import gc
import sys
import time
import types
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from torch import Tensor

from vizaug.io.datasets import Dataset
from vizaug.pipeline.transform import Transform
from vizaug.ui.dataset_store import DatasetStore
from vizaug.ui.recipe import UndoHistory

# Pages also remember small things that the user typed or clicked. Only pictures are worth dropping.
_SMALL_BYTES = 256 * 1024
_CONTAINERS = (dict, list, tuple, set, frozenset, deque, types.CellType, types.MethodType, functools.partial)
_CACHED_FUNCTION = type(functools.cache(print))
_OWNED_ELSEWHERE = (Dataset, DatasetStore, Transform, UndoHistory)


@dataclass(eq=False)
class CacheEntry:
    inputs: object
    result: Any
    cpu_seconds: float = 0  # of processor time
    used_at: float = field(default_factory=time.monotonic)


def evict(slots: dict[str, CacheEntry], budget: int, free: object, keep_since: float) -> None:
    """Drops the slots that were used longest ago, until the rest hold at most `budget` bytes.

    What `free` holds costs nothing, and a slot that was used at `keep_since` or later stays. Another thread
    may use the slots meanwhile.
    """
    paid: dict[object, int] = {}
    _newly_held([free], paid)
    total = 0
    for name, slot in sorted(slots.copy().items(), key=lambda item: -item[1].used_at):
        with_it = dict(paid)
        own = _newly_held([slot.inputs, slot.result], with_it)
        if total + own > budget and own > _SMALL_BYTES and slot.used_at < keep_since:
            slots.pop(name, None)
        else:
            total, paid = total + own, with_it


def retained_bytes(*things: object) -> int:
    """The pixels, bytes and text that these keep alive. Views of one array count once."""
    return _newly_held(things, {})


def _newly_held(things: Iterable[object], paid: dict[object, int]) -> int:
    total, pending, seen = 0, list(things), {}
    while pending:
        thing = pending.pop()
        if id(thing) in seen:
            continue
        seen[id(thing)] = thing  # while it lives, nothing else has its id
        if isinstance(thing, Tensor | np.ndarray | bytes | str):
            block, size = _block(thing)
            total += max(size - paid.get(block, 0), 0)
            paid[block] = max(size, paid.get(block, 0))
        elif isinstance(thing, types.FunctionType):
            pending += thing.__closure__ or ()
        elif isinstance(thing, (*_CONTAINERS, _CACHED_FUNCTION)) or (
            type(thing).__module__.startswith("vizaug.") and not isinstance(thing, _OWNED_ELSEWHERE)
        ):
            pending += gc.get_referents(thing)  # in one step, so no other thread can change it midway
    return total


def _block(thing: Tensor | np.ndarray[Any, Any] | bytes | str) -> tuple[object, int]:
    """The whole allocation that `thing` is a view of: its address and its size."""
    if isinstance(thing, Tensor):
        storage = thing.untyped_storage()
        return storage.data_ptr(), storage.nbytes()
    if not isinstance(thing, np.ndarray):
        return id(thing), sys.getsizeof(thing)
    if isinstance(thing.base, Tensor | np.ndarray | bytes):
        return _block(thing.base)
    return thing.ctypes.data, thing.nbytes
