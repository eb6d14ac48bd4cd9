"""Limits on processor time and concurrent decoding, so that one visitor cannot stall the others."""

import contextlib
import math
import os
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from vizaug.backends.compiling import compile_cpu_seconds
from vizaug.core.errors import InputError
from vizaug.core.limits import RUN_MILLISECONDS, check_allocation

# Decoding takes several times a picture's memory, and a class uploads all at once.
_DECODE_SLOTS = threading.Semaphore(max(os.cpu_count() or 1, 2))
_MAX_WAIT_S = 60
# One call to these can fill the machine's memory before the clock is read again, so their size is checked.
_ALLOCATING_FUNCTIONS = {
    getattr(torch, name) for name in ("empty", "zeros", "ones", "full", "rand", "randn")
} | {getattr(torch.Tensor, f"new_{name}") for name in ("empty", "zeros", "ones", "full")}


class _DeadlineLocal(threading.local):
    deadline: "_Deadline | None" = None


_thread = _DeadlineLocal()


def work_time() -> float:
    """This thread's processor time, without what it spent on compiling kernels, which happens only once."""
    return time.thread_time() - compile_cpu_seconds()


@contextlib.contextmanager
def time_limit(runs: int = 1) -> Iterator[None]:
    """Raises InputError in the block once it has used `runs` times the processor time allowed for a run."""
    with contextlib.ExitStack() as stack:
        if RUN_MILLISECONDS.is_set:
            if _thread.deadline is None:
                _thread.deadline = stack.enter_context(_Deadline())
                stack.callback(setattr, _thread, "deadline", None)
            stack.enter_context(_thread.deadline.within(runs * RUN_MILLISECONDS.value / 1000))
        yield


def reset_time_limit() -> None:
    """Restarts the clock. Work that shows progress and can be stopped gets the full time for each step."""
    if _thread.deadline is not None:
        _thread.deadline.renew()


@contextlib.contextmanager
def decode_slot() -> Iterator[None]:
    """Waits until fewer visitors are decoding files than there are cores, or for a minute at most."""
    acquired = _DECODE_SLOTS.acquire(timeout=_MAX_WAIT_S)
    try:
        yield
    finally:
        if acquired:
            _DECODE_SLOTS.release()


class _Deadline(TorchFunctionMode):
    """Checks the clock before each torch call of this thread, so that it can stop any step midway.

    It counts the thread's processor time, so a busy server refuses no more than an idle one.
    """

    def __init__(self) -> None:
        self._limits: list[tuple[float, float]] = []  # (start, seconds) of each nested limit
        self._next_check = math.inf  # on the wall clock, which is cheaper to read and never slower

    @contextlib.contextmanager
    def within(self, seconds: float) -> Iterator[None]:
        self._limits.append((work_time(), seconds))
        self._next_check = 0
        try:
            yield
        finally:
            self._limits.pop()
            self._next_check = 0

    def renew(self) -> None:
        self._limits = [(work_time(), seconds) for _, seconds in self._limits]

    def __torch_function__(
        self, func: Callable[..., Any], types: object, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        if time.monotonic() >= self._next_check:
            self._check_clock()
        if func in _ALLOCATING_FUNCTIONS:
            _check_new_array(args, (kwargs or {}).get("dtype"))
        return func(*args, **kwargs) if kwargs else func(*args)

    def _check_clock(self) -> None:
        now = work_time()
        left, seconds = min((began + seconds - now, seconds) for began, seconds in self._limits)
        if left <= 0:
            raise InputError(
                f"This takes longer than the {seconds:g} s that this server allows. Ask for less, such as a "
                "smaller size, kernel or count, or raise the limit with the environment variable "
                f"{RUN_MILLISECONDS.variable}."
            )
        self._next_check = time.monotonic() + left


def _check_new_array(args: tuple[Any, ...], dtype: torch.dtype | None) -> None:
    if args and isinstance(args[0], torch.Tensor):
        dtype, args = dtype or args[0].dtype, args[1:]
    shape = args[0] if args and isinstance(args[0], tuple | list) else args
    check_allocation(math.prod(shape) * (dtype or torch.float32).itemsize, "An array that this needs")
