"""Finds the random generators that a pipeline uses, seeds them, and restores them."""

import functools
import hashlib
import itertools
import pickle
import random
import sys
import threading
import types
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import torch

from vizaug.core.seeds import Dice

# The global generators belong to the whole process, and the app runs a thread for each visitor.
GLOBAL_RNG_LOCK = threading.RLock()
_GENERATOR_TYPES = (np.random.Generator, np.random.RandomState, random.Random, torch.Generator)
# These libraries keep generators only on instances, so their functions need no search.
_LIBRARIES = {"torch", "torchvision", "numpy", "albumentations", "kornia", "monai", "cv2", "scipy", "PIL"}
_MAX_OBJECTS = 50_000  # visited in the search for generators
_MAX_ENTRIES = 500  # visited in each list or dictionary


class RandomGenerators:
    """The global generators, and those stored on a pipeline, in its closures or in its module."""

    def __init__(self, pipeline: object) -> None:
        with GLOBAL_RNG_LOCK:
            self._stored = list(_find_generators(pipeline))
            states = [pickle.dumps(_comparable(_get_state(generator))) for generator in self._stored]
        # Generators with equal states, such as one for the image and one for the mask, get equal seeds.
        self._groups = [states.index(state) for state in states]

    @contextmanager
    def temporary_seed(self, seed: int, stored_seed: int | None = None) -> Iterator[None]:
        """Seeds the global generators with `seed`, and the stored ones with seeds derived from it."""
        shared = [random, np.random, torch.default_generator, *torch.cuda.default_generators]
        dice = Dice(seed if stored_seed is None else stored_seed, 0, "stored generators")
        with GLOBAL_RNG_LOCK:
            saved = [(generator, _get_state(generator)) for generator in (*shared, *self._stored)]
            try:
                for generator, group in zip(self._stored, self._groups, strict=True):
                    _seed(generator, dice.bits(str(group)))
                for generator in shared:
                    _seed(generator, seed)
                yield
            finally:
                for generator, state in saved:
                    _set_state(generator, state)

    def digest(self) -> bytes:
        """Changes whenever a stored generator is drawn from."""
        states = [_comparable(_get_state(generator)) for generator in self._stored]
        return hashlib.blake2b(pickle.dumps(states), digest_size=8).digest()


def _get_state(generator: Any) -> Any:
    if isinstance(generator, np.random.Generator):
        return generator.bit_generator.state
    if generator is np.random or isinstance(generator, np.random.RandomState):
        return generator.get_state(legacy=False)
    return generator.get_state() if isinstance(generator, torch.Generator) else generator.getstate()


def _comparable(state: Any) -> Any:
    return state.numpy() if isinstance(state, torch.Tensor) else state


def _set_state(generator: Any, state: Any) -> None:
    if isinstance(generator, np.random.Generator):
        generator.bit_generator.state = state
    elif generator is random or isinstance(generator, random.Random):
        generator.setstate(state)
    else:
        generator.set_state(state)


def _seed(generator: Any, seed: int) -> None:
    if isinstance(generator, np.random.Generator):
        kind: Any = type(generator.bit_generator)
        generator.bit_generator.state = kind(seed).state
    elif isinstance(generator, torch.Generator):
        generator.manual_seed(seed % 2**64)
    else:
        generator.seed(seed % 2**32)


def _find_generators(root: object) -> Iterator[Any]:
    visited: dict[int, object] = {}  # keeps the objects alive, so that no id is reused
    queue = deque([root])
    while queue and len(visited) < _MAX_OBJECTS:
        item = queue.popleft()
        if id(item) in visited or isinstance(item, str | bytes | int | float | torch.Tensor | np.ndarray):
            continue
        visited[id(item)] = item
        if not isinstance(item, _GENERATOR_TYPES):
            queue.extend(_references(item))
        elif not isinstance(item, random.SystemRandom):
            yield item


def _references(item: object) -> Iterable[object]:
    if isinstance(item, list | tuple | dict):
        return itertools.islice(item.values() if isinstance(item, dict) else item, _MAX_ENTRIES)
    if isinstance(item, functools.partial):
        return item.func, item.args, item.keywords
    if isinstance(item, types.MethodType | types.BuiltinMethodType):
        return item.__self__, getattr(item, "__func__", None)
    if isinstance(item, types.FunctionType):
        return _function_references(item)
    if isinstance(item, types.ModuleType):
        return ()
    if isinstance(item, type):
        is_custom = not _is_library(item.__module__)
        values = (value for value in vars(item).values() if is_custom or isinstance(value, _GENERATOR_TYPES))
        return [*item.__bases__, *values]
    return [type(item), *getattr(item, "__dict__", {}).values()]


def _function_references(function: types.FunctionType) -> list[object]:
    references: list[object] = [function.__defaults__, function.__kwdefaults__, vars(function)]
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # the cell is not yet assigned
            references.append(cell.cell_contents)
    if _is_library(function.__module__):
        return references
    names = list(_referenced_names(function.__code__))
    references += [function.__globals__.get(name) for name in names]
    modules = [value for value in references if isinstance(value, types.ModuleType)]
    user_globals = [vars(module) for module in modules if not _is_library(module.__name__)]
    return references + [members.get(name) for members in user_globals for name in names]


def _referenced_names(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _referenced_names(constant)


def _is_library(module: object) -> bool:
    top = str(module).partition(".")[0]
    return top in _LIBRARIES or top in sys.stdlib_module_names or top in ("vizaug", "pydantic")
