"""One thread that holds caches to their budget, ends closed tabs' sessions, and gives memory back."""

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

from vizaug.ui import hosting
from vizaug.ui.crowd import CROWD
from vizaug.ui.pages import all_pages
from vizaug.ui.workspace import Workspace

_ROUND_S = 2
_GROWTH_BYTES = 24 * 2**20  # of the process, after which it is worth looking for what can go
_ROUNDS_AFTER_LEAVING = 3  # a session ends on another thread, and its downloads go in two steps
_M_ARENA_MAX = -8

_visits: dict[str, "_TrackedSession"] = {}
_starting = threading.Lock()


@dataclass
class _TrackedSession:
    session: hosting.Session
    workspace: weakref.ref[Workspace]
    connected_at: float


def prepare_process() -> None:
    """Call it as early as can be. Later calls do nothing."""
    with _starting:
        _prepare_process()


def torch_thread_count() -> int:
    """torch's threads wait for each other, so they stall badly when the browser takes a core from one."""
    return max(min(torch.get_num_threads(), (os.cpu_count() or 1) // 2), 1)


def register_session(workspace: Workspace) -> None:
    """Puts the visitor of this run in the housekeeper's care."""
    context = get_script_run_ctx()
    if context is not None and not config.get_option("global.appTest"):
        with _starting:
            _start_housekeeper()
        session = hosting.Session(context)
        if session.is_connected():  # or this run is the last of a tab that has closed
            session.batch_frames()
            _visits[session.id] = _TrackedSession(session, weakref.ref(workspace), time.monotonic())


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
    # Walking torch's objects takes a quarter of a second, so the collector leaves out all that exists now.
    gc.collect()
    gc.freeze()


@functools.cache
def _start_housekeeper() -> None:
    server = runtime.get_instance()
    if isinstance(server.uploaded_file_mgr, MemoryUploadedFileManager):
        hosting.bound_arriving_uploads(server.uploaded_file_mgr)
    with contextlib.suppress(AttributeError):  # a later Streamlit may keep its downloads otherwise
        hosting.keep_downloads(server.media_file_mgr)
    threading.Thread(target=_CleanupWorker().work, name="vizaug housekeeper", daemon=True).start()


class _CleanupWorker:
    def __init__(self) -> None:
        self._process = psutil.Process()
        self._least_bytes = 0  # since memory was last given back
        self._rounds_due = 0

    def work(self) -> None:
        while True:
            time.sleep(_ROUND_S)
            try:
                self._round(time.monotonic())
            except Exception:
                logging.getLogger("vizaug").exception("Could not free memory")

    def _round(self, now: float) -> None:
        # A little early: once its time is up, a session can no longer be found, and so not be ended.
        grace_s = config.get_option("server.disconnectedSessionTTL") - 2 * _ROUND_S
        for session_id, visit in _visits.copy().items():
            if visit.session.is_connected():
                visit.connected_at = now
            else:
                CROWD.forget(session_id)
                if now - visit.connected_at > grace_s:
                    del _visits[session_id]
                    visit.session.end()
                    self._rounds_due = _ROUNDS_AFTER_LEAVING
            self._trim(visit, now)
        hosting.drop_old_downloads(runtime.get_instance().media_file_mgr, now)
        self._least_bytes = min(self._least_bytes, size := self._process.memory_info().rss)
        if self._rounds_due or size - self._least_bytes > _GROWTH_BYTES:
            self._rounds_due = max(self._rounds_due - 1, 0)
            self._give_back()

    def _trim(self, visit: _TrackedSession, now: float) -> None:
        if (workspace := visit.workspace()) is not None:
            workspace.trim(now)

    def _give_back(self) -> None:
        gc.collect()
        torch.cuda.empty_cache()
        _call_glibc("malloc_trim", 0)
        self._least_bytes = self._process.memory_info().rss


def _call_glibc(name: str, *arguments: int) -> None:
    """Other C libraries have no such functions, and give memory back by themselves."""
    if sys.platform == "linux" and (function := getattr(ctypes.CDLL(None), name, None)):
        function(*arguments)
