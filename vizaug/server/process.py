"""Prepares the server's process, and gives its freed memory back to the system."""

import contextlib
import ctypes
import gc
import os
import sys

import psutil
import torch

from vizaug.server import kernels
from vizaug.views.screen import PAGES, page_view

_GROWTH_BYTES = 24 * 2**20  # memory is released once the process has grown by this much
_M_ARENA_MAX = -8  # from glibc's malloc.h


def prepare_process() -> None:
    # Each visitor has a thread, and glibc would keep a heap for each at its largest size ever.
    _call_glibc("mallopt", _M_ARENA_MAX, 1)
    with contextlib.suppress(ImportError, ValueError, OSError):  # each upload is an open file
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < 10_000:
            resource.setrlimit(resource.RLIMIT_NOFILE, (hard if 0 <= hard < 10_000 else 10_000, hard))
    torch.set_num_threads(torch_thread_count())
    for name in PAGES:
        page_view(name)
    kernels.prepare_backend()
    # A collection takes a quarter of a second for torch's objects alone, so exclude all that exist now.
    gc.collect()
    gc.freeze()


def torch_thread_count() -> int:
    """At most half the cores: torch's threads wait for each other, and stall if the browser takes one."""
    return max(min(torch.get_num_threads(), (os.cpu_count() or 1) // 2), 1)


class MemoryReleaser:
    def __init__(self) -> None:
        self._process = psutil.Process()
        self._lowest_rss = 0  # since memory was last released
        self._is_due = False

    def release(self, is_freeing: bool) -> None:
        """Acts if the process has grown, or if other threads were freeing memory at the previous call."""
        self._lowest_rss = min(self._lowest_rss, rss := self._process.memory_info().rss)
        if self._is_due or rss - self._lowest_rss > _GROWTH_BYTES:
            gc.collect()
            torch.cuda.empty_cache()
            _call_glibc("malloc_trim", 0)
            self._lowest_rss = self._process.memory_info().rss
        self._is_due = is_freeing


def _call_glibc(name: str, *arguments: int) -> None:
    """Does nothing under other C libraries, which return memory to the system by themselves."""
    if sys.platform == "linux" and (function := getattr(ctypes.CDLL(None), name, None)):
        function(*arguments)
