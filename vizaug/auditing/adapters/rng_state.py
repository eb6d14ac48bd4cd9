"""Finds the generators that someone else's pipeline draws from, seeds them, and puts them back."""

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
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from vizaug.core.seeds import Dice

# The global generators belong to the whole process, and the app runs a thread for each visitor.
_LOCK = threading.RLock()
_KINDS = (np.random.Generator, np.random.RandomState, random.Random, torch.Generator)
# Their code keeps generators only on instances, so their functions need no search.
_LIBRARIES = {"torch", "torchvision", "numpy", "albumentations", "kornia", "monai", "cv2", "scipy", "PIL"}
_MOST_OBJECTS = 50_000
_MOST_ENTRIES = 500


class RandomGenerators:
    """The global generators, and those stored on a pipeline, in its closures or in its module."""

    def __init__(self, pipeline: object) -> None:
        with _LOCK:
            self._stored = list(_reachable(pipeline))
            states = [pickle.dumps(_comparable(_state(each))) for each in self._stored]
        # Generators that were made to agree, such as one for the image and one for the mask, still must.
        self._groups = [states.index(state) for state in states]

    @contextmanager
    def temporary_seed(self, seed: int, stored_seed: int | None = None) -> Iterator[None]:
        """The global generators take `seed` itself; the stored ones, numbers made from it."""
        shared = [random, np.random, torch.default_generator, *torch.cuda.default_generators]
        dice = Dice(seed if stored_seed is None else stored_seed, 0, "stored generators")
        with _LOCK:
            saved = [(each, _state(each)) for each in (*shared, *self._stored)]
            try:
                for each, group in zip(self._stored, self._groups, strict=True):
                    _seed(each, dice.bits(str(group)))
                for each in shared:
                    _seed(each, seed)
                yield
            finally:
                for each, state in saved:
                    _restore(each, state)

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Keeps other threads from seeding them."""
        with _LOCK:
            yield

    def digest(self) -> bytes:
        """Changes whenever a stored generator is drawn from."""
        states = [_comparable(_state(each)) for each in self._stored]
        return hashlib.blake2b(pickle.dumps(states), digest_size=8).digest()


def _state(generator: Any) -> Any:
    if isinstance(generator, np.random.Generator):
        return generator.bit_generator.state
    if generator is np.random or isinstance(generator, np.random.RandomState):
        return generator.get_state(legacy=False)
    return generator.get_state() if isinstance(generator, torch.Generator) else generator.getstate()


def _comparable(state: Any) -> Any:
    return state.numpy() if isinstance(state, torch.Tensor) else state


def _restore(generator: Any, state: Any) -> None:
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


def _reachable(root: object) -> Iterator[Any]:
    met: dict[int, object] = {}  # holding each object keeps its id its own
    waiting = deque([root])
    while waiting and len(met) < _MOST_OBJECTS:
        thing = waiting.popleft()
        if id(thing) in met or isinstance(thing, str | bytes | int | float | torch.Tensor | np.ndarray):
            continue
        met[id(thing)] = thing
        if not isinstance(thing, _KINDS):
            waiting.extend(_parts(thing))
        elif not isinstance(thing, random.SystemRandom):
            yield thing


def _parts(thing: object) -> Iterable[object]:
    if isinstance(thing, list | tuple | dict):
        return itertools.islice(thing.values() if isinstance(thing, dict) else thing, _MOST_ENTRIES)
    if isinstance(thing, functools.partial):
        return thing.func, thing.args, thing.keywords
    if isinstance(thing, types.MethodType | types.BuiltinMethodType):
        return thing.__self__, getattr(thing, "__func__", None)
    if isinstance(thing, types.FunctionType):
        return _used_by(thing)
    if isinstance(thing, types.ModuleType):
        return ()
    if isinstance(thing, type):
        own = not _is_library(thing.__module__)
        return [*thing.__bases__, *(each for each in vars(thing).values() if own or isinstance(each, _KINDS))]
    return [type(thing), *getattr(thing, "__dict__", {}).values()]


def _used_by(function: types.FunctionType) -> list[object]:
    found: list[object] = [function.__defaults__, function.__kwdefaults__, vars(function)]
    for cell in function.__closure__ or ():
        try:
            found.append(cell.cell_contents)
        except ValueError:  # not yet assigned
            continue
    if _is_library(function.__module__):
        return found
    names = list(_names(function.__code__))
    found += [function.__globals__.get(name) for name in names]
    modules = [each for each in found if isinstance(each, types.ModuleType)]
    own = [vars(module) for module in modules if not _is_library(module.__name__)]
    return found + [members.get(name) for members in own for name in names]


def _names(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names(constant)


def _is_library(module: object) -> bool:
    top = str(module).partition(".")[0]
    return top in _LIBRARIES or top in sys.stdlib_module_names or top in ("vizaug", "pydantic")
