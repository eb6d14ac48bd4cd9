"""Prepares the server process, and runs the thread that trims caches, ends sessions and frees memory."""

import contextlib
import ctypes
import functools
import gc
import importlib
import logging
import os
import sys
import threading
import time
import weakref
from dataclasses import dataclass

import psutil
import torch
from streamlit import config, runtime
from streamlit.runtime.memory_uploaded_file_manager import MemoryUploadedFileManager
from streamlit.runtime.scriptrunner import get_script_run_ctx

from vizaug.ui import hosting, kernels
from vizaug.ui.crowd import CROWD
from vizaug.ui.pages import all_pages
from vizaug.ui.workspace import Workspace

_INTERVAL_S = 2
_GROWTH_BYTES = 24 * 2**20  # memory is released once the process has grown by this much
_ROUNDS_AFTER_CLOSING = 3  # a session ends on another thread, and freeing its downloads takes two rounds
_M_ARENA_MAX = -8  # from glibc's malloc.h

_sessions: dict[str, "_TrackedSession"] = {}
_startup_lock = threading.Lock()


@dataclass
class _TrackedSession:
    session: hosting.Session
    workspace: weakref.ref[Workspace]
    connected_at: float


def prepare_process() -> None:
    """Sets up threads, limits and imports. Call it as early as possible. Later calls do nothing."""
    with _startup_lock:
        _prepare_process()


def torch_thread_count() -> int:
    """At most half the cores: torch's threads wait for each other, and stall if the browser takes one."""
    return max(min(torch.get_num_threads(), (os.cpu_count() or 1) // 2), 1)


def register_session(workspace: Workspace) -> None:
    """Makes the cleanup thread trim this visitor's cache, and end their session when the tab closes."""
    context = get_script_run_ctx()
    if context is not None and not config.get_option("global.appTest"):
        with _startup_lock:
            _start_worker()
        session = hosting.Session(context)
        if session.is_connected():  # false in the last run of a tab that has closed
            session.batch_frames()
            _sessions[session.id] = _TrackedSession(session, weakref.ref(workspace), time.monotonic())


@functools.cache
def _prepare_process() -> None:
    hosting.forbid_address_lookups()
    # Each run has a thread of its own, and glibc would keep a heap for each at its largest size ever.
    _call_glibc("mallopt", _M_ARENA_MAX, 1)
    with contextlib.suppress(ImportError, ValueError, OSError):  # each upload is an open file
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < 10_000:
            resource.setrlimit(resource.RLIMIT_NOFILE, (hard if 0 <= hard < 10_000 else 10_000, hard))
    torch.set_num_threads(torch_thread_count())
    importlib.import_module("pandas")  # Streamlit loads it with the first widget, too late to be frozen
    all_pages()
    kernels.prepare_backend()
    # A collection takes a quarter of a second for torch's objects alone, so exclude all that exist now.
    gc.collect()
    gc.freeze()


@functools.cache
def _start_worker() -> None:
    server = runtime.get_instance()
    if isinstance(server.uploaded_file_mgr, MemoryUploadedFileManager):
        hosting.bound_arriving_uploads(server.uploaded_file_mgr)
    with contextlib.suppress(AttributeError):  # a later Streamlit may keep its downloads otherwise
        hosting.keep_downloads(server.media_file_mgr)
    threading.Thread(target=_CleanupWorker().work, name="vizaug cleanup", daemon=True).start()


class _CleanupWorker:
    def __init__(self) -> None:
        self._process = psutil.Process()
        self._lowest_rss = 0  # since memory was last released
        self._rounds_due = 0

    def work(self) -> None:
        while True:
            time.sleep(_INTERVAL_S)
            try:
                self._clean_up(time.monotonic())
            except Exception:
                logging.getLogger("vizaug").exception("Could not free memory")

    def _clean_up(self, now: float) -> None:
        # Sessions are ended a little early, because Streamlit can no longer find one that has expired.
        grace_s = config.get_option("server.disconnectedSessionTTL") - 2 * _INTERVAL_S
        for session_id, tracked in _sessions.copy().items():
            if tracked.session.is_connected():
                tracked.connected_at = now
            else:
                CROWD.forget(session_id)
                if now - tracked.connected_at > grace_s:
                    del _sessions[session_id]
                    tracked.session.end()
                    self._rounds_due = _ROUNDS_AFTER_CLOSING
            self._trim(tracked, now)
        hosting.drop_old_downloads(runtime.get_instance().media_file_mgr, now)
        self._lowest_rss = min(self._lowest_rss, rss := self._process.memory_info().rss)
        if self._rounds_due or rss - self._lowest_rss > _GROWTH_BYTES:
            self._rounds_due = max(self._rounds_due - 1, 0)
            self._release_memory()

    def _trim(self, tracked: _TrackedSession, now: float) -> None:
        """A method of its own, so that no local variable keeps the workspace alive during a collection."""
        if (workspace := tracked.workspace()) is not None:
            workspace.trim(now)

    def _release_memory(self) -> None:
        gc.collect()
        torch.cuda.empty_cache()
        _call_glibc("malloc_trim", 0)
        self._lowest_rss = self._process.memory_info().rss


def _call_glibc(name: str, *arguments: int) -> None:
    """Does nothing under other C libraries, which return memory to the system by themselves."""
    if sys.platform == "linux" and (function := getattr(ctypes.CDLL(None), name, None)):
        function(*arguments)
