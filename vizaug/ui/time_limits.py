"""Keeps one visitor's work from stalling the others."""

import contextlib
import math
import os
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from vizaug.core.errors import InputError
from vizaug.core.limits import RUN_MILLISECONDS, check_allocation

# Decoding takes several times a picture's memory, and a class uploads all at once.
_DECODERS = threading.Semaphore(max(os.cpu_count() or 1, 2))
_LONGEST_WAIT_S = 60
# They take a shape, so one call can fill the machine's memory before the clock is read again.
_MAKERS = {getattr(torch, name) for name in ("empty", "zeros", "ones", "full", "rand", "randn")} | {
    getattr(torch.Tensor, f"new_{name}") for name in ("empty", "zeros", "ones", "full")
}


class _DeadlineLocal(threading.local):
    deadline: "_Deadline | None" = None


_thread = _DeadlineLocal()


@contextlib.contextmanager
def time_limit(runs: int = 1) -> Iterator[None]:
    """Ends the block with an InputError once it has had the processor time of so many runs of a recipe."""
    outer = _thread.deadline
    if not RUN_MILLISECONDS.is_set:
        yield
    elif outer is None:
        with _Deadline() as _thread.deadline:
            try:
                with _thread.deadline.within(runs * RUN_MILLISECONDS.value / 1000):
                    yield
            finally:
                _thread.deadline = None
    else:
        with outer.within(runs * RUN_MILLISECONDS.value / 1000):
            yield


def reset_time_limit() -> None:
    """For long work that shows its progress and can be stopped: each of its parts gets the whole time."""
    if _thread.deadline is not None:
        _thread.deadline.renew()


@contextlib.contextmanager
def decode_slot() -> Iterator[None]:
    """Waits until a core is free of other visitors' decoding."""
    is_taken = _DECODERS.acquire(timeout=_LONGEST_WAIT_S)
    try:
        yield
    finally:
        if is_taken:
            _DECODERS.release()


class _Deadline(TorchFunctionMode):
    """Looks at the clock before each of this thread's calls to torch, so it can stop any step midway.

    It counts the thread's own processor time: a busy server refuses nothing that an idle one would do.
    """

    def __init__(self) -> None:
        self._limits: list[tuple[float, float]] = []  # when each began, and its seconds
        self._next_look = math.inf  # on the wall clock, which is cheaper to read and never slower

    @contextlib.contextmanager
    def within(self, seconds: float) -> Iterator[None]:
        self._limits.append((time.thread_time(), seconds))
        self._next_look = 0
        try:
            yield
        finally:
            self._limits.pop()
            self._next_look = 0

    def renew(self) -> None:
        self._limits = [(time.thread_time(), seconds) for _, seconds in self._limits]

    def __torch_function__(
        self, func: Callable[..., Any], types: object, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        if time.monotonic() >= self._next_look:
            self._look()
        if func in _MAKERS:
            _check_new_array(args, (kwargs or {}).get("dtype"))
        return func(*args, **kwargs) if kwargs else func(*args)

    def _look(self) -> None:
        now = time.thread_time()
        left, seconds = min((began + seconds - now, seconds) for began, seconds in self._limits)
        if left <= 0:
            raise InputError(
                f"This takes longer than the {seconds:g} s that this server allows. Ask for less, such as a "
                "smaller size, kernel or count, or raise the limit with the environment variable "
                f"{RUN_MILLISECONDS.variable}."
            )
        self._next_look = time.monotonic() + left


def _check_new_array(args: tuple[Any, ...], dtype: torch.dtype | None) -> None:
    if args and isinstance(args[0], torch.Tensor):
        dtype, args = dtype or args[0].dtype, args[1:]
    shape = args[0] if args and isinstance(args[0], tuple | list) else args
    check_allocation(math.prod(shape) * (dtype or torch.float32).itemsize, "An array that this needs")
