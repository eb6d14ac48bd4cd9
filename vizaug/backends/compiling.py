"""Makes threads and processes take turns to compile a kernel, and keeps that time apart from their work."""

import contextlib
import os
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from filelock import FileLock

# No kernel is compiled, or loaded from the cache, while another thread holds this.
LOCK = threading.RLock()
# Each gives a context that a thread is in while it waits for a kernel. The app shows a notice with one.
wait_hooks: list[Callable[[], contextlib.AbstractContextManager[object]]] = []

_MAX_WAIT_S = 60  # the process that holds a lock file may have been suspended


class _CompileStats(threading.local):
    count = 0
    cpu_seconds = 0.0


_thread = _CompileStats()

if hasattr(os, "register_at_fork"):
    # A child that was forked while another thread compiled would wait for Numba's own lock for ever.
    os.register_at_fork(before=LOCK.acquire, after_in_parent=LOCK.release, after_in_child=LOCK.release)
    os.register_at_fork(after_in_child=wait_hooks.clear)


@contextlib.contextmanager
def compile_lock() -> Iterator[None]:
    """Waits until no other thread compiles. The block counts as compiling."""
    began = time.thread_time()
    try:
        with contextlib.ExitStack() as stack:
            for hook in wait_hooks:
                stack.enter_context(hook())
            with LOCK:
                yield
    finally:
        _thread.count += 1
        _thread.cpu_seconds += time.thread_time() - began


@contextlib.contextmanager
def cache_lock(folder: str | None, name: str) -> Iterator[None]:
    """Waits until no other process compiles this kernel, so that one does and the others load its result.

    Numba's cache has no lock: two processes that store different dtypes at once can take the same file.
    """
    with contextlib.ExitStack() as stack:
        if folder is not None:
            with contextlib.suppress(OSError, NotImplementedError):  # some file systems have no locks
                stack.enter_context(FileLock(Path(folder, f"{name}.lock"), timeout=_MAX_WAIT_S))
        yield


def compile_count() -> int:
    """How many kernels this thread has compiled, or loaded from the cache."""
    return _thread.count


def compile_cpu_seconds() -> float:
    """The part of `time.thread_time()` that went into those."""
    return _thread.cpu_seconds
