"""Lets one thread at a time use Apple's GPU: torch can crash the process if two do (pytorch#197805)."""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator
from typing import Any, ParamSpec, TypeVar

import torch
from torch.overrides import TorchFunctionMode

from vizaug.core import devices
from vizaug.core.collate import SampleBatch

P = ParamSpec("P")
T = TypeVar("T")

LOCK = threading.RLock()


class _LockingMode(TorchFunctionMode):
    def __torch_function__(
        self, func: Callable[..., Any], types: object, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        return _call(func, args, kwargs or {})


class _ThreadLockMode(threading.local):
    mode: _LockingMode | None = None


_thread = _ThreadLockMode()


def locked_on_mps(function: Callable[P, T]) -> Callable[P, T]:
    """Makes `function` hold the lock whenever an argument is, or names, something on MPS."""

    @functools.wraps(function)
    def locked(*args: P.args, **kwargs: P.kwargs) -> T:
        return _call(function, args, kwargs)

    return locked


@contextlib.contextmanager
def lock_each_call() -> Iterator[None]:
    """Makes each of this thread's torch calls on MPS take the lock. Also works as a decorator.

    The lock is free between calls, so one thread's long job or file reading holds up no other thread.
    """
    if _thread.mode is not None or "mps" not in devices.available():
        yield
        return
    with _LockingMode() as _thread.mode:
        try:
            yield
        finally:
            _thread.mode = None


@contextlib.contextmanager
def hold_lock() -> Iterator[None]:
    """For timing: holds the lock throughout, and spares the block the cost of `lock_each_call`.

    torch keeps its function modes on a stack, so call it outside any other mode.
    """
    with LOCK, contextlib.ExitStack() as afterwards:
        if (mode := _thread.mode) is not None:
            mode.__exit__(None, None, None)  # type: ignore[no-untyped-call]
            afterwards.callback(mode.__enter__)
        yield


def _call(function: Callable[..., T], args: tuple[Any, ...], kwargs: dict[str, Any]) -> T:
    if _is_on_mps(args) or (kwargs and _is_on_mps(tuple(kwargs.values()))):
        with LOCK:
            return function(*args, **kwargs)
    return function(*args, **kwargs)


def _is_on_mps(value: object) -> bool:
    if isinstance(value, torch.Tensor):
        return value.is_mps
    if isinstance(value, tuple | list):
        return any(map(_is_on_mps, value))
    if isinstance(value, str | torch.device):
        return str(value).startswith("mps")
    if isinstance(value, SampleBatch):  # whose `image` raises if the sizes differ
        return _is_on_mps(value._columns["image"])
    image = getattr(value, "image", None)  # of a Sample, whose module imports this one
    return isinstance(image, torch.Tensor) and image.is_mps
