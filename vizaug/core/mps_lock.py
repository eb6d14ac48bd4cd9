"""Lets one thread at a time use Apple's GPU (MPS): torch can crash if two do (pytorch#197805)."""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any, ParamSpec, TypeVar

import torch
from torch.overrides import TorchFunctionMode, handle_torch_function

from vizaug.core import devices

P = ParamSpec("P")
T = TypeVar("T")

LOCK = threading.RLock()
_PLAIN = (int, float, type(None))
_CONTAINERS = (tuple, list)
_NAMES = (str, torch.device)


class _LockingMode(TorchFunctionMode):
    def __torch_function__(
        self, func: Callable[..., Any], types: object, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        return _call_locked(func, args, kwargs or {})


class _ThreadState(threading.local):
    has_locking_mode = False


_thread = _ThreadState()


def locked_on_mps(function: Callable[P, T]) -> Callable[P, T]:
    """Makes `function` hold the lock whenever an argument is, or names, something on MPS."""

    @functools.wraps(function)
    def locked(*args: P.args, **kwargs: P.kwargs) -> T:
        return _call_locked(function, args, kwargs)

    return locked


@contextlib.contextmanager
def lock_each_call() -> Iterator[None]:
    """Makes each of this thread's torch calls on MPS take the lock. Also works as a decorator.

    The lock is free between calls, so one thread's long job or file reading holds up no other thread.
    """
    if _thread.has_locking_mode or "mps" not in devices.available():
        yield
        return
    _thread.has_locking_mode = True
    try:
        with _LockingMode():
            yield
    finally:
        _thread.has_locking_mode = False


def hold_lock(function: Callable[P, T]) -> Callable[P, T]:
    """For timing: makes `function` hold the lock throughout, without the overhead of `lock_each_call`.

    Call it outside any other torch function mode, since only the innermost one is suspended.
    """

    def locked(*args: P.args, **kwargs: P.kwargs) -> T:
        call = functools.partial(function, *args, **kwargs)
        with LOCK:
            # torch suspends a function mode while that mode handles a call, so pass it this whole call.
            return handle_torch_function(call, ()) if _thread.has_locking_mode else call()

    return locked


def _call_locked(function: Callable[..., T], args: tuple[Any, ...], kwargs: dict[str, Any]) -> T:
    if _any_on_mps(args) or (kwargs and _any_on_mps(kwargs.values())):
        with LOCK:
            return function(*args, **kwargs)
    return function(*args, **kwargs)


def _any_on_mps(values: Iterable[object]) -> bool:
    for value in values:
        if isinstance(value, _PLAIN):
            continue
        if isinstance(value, torch.Tensor):
            found = value.is_mps
        elif isinstance(value, _CONTAINERS):
            found = _any_on_mps(value)
        elif isinstance(value, _NAMES):
            found = str(value).startswith("mps")
        else:
            found = getattr(value, "_on_mps", False)  # a Sample or SampleBatch, whose module imports this one
        if found:
            return True
    return False
