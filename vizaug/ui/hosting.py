"""Where a shared server needs more than Streamlit's settings offer.

Only this and outbox.py reach into its runtime.
"""

import contextlib
import functools
import time
from collections import deque
from collections.abc import Sequence
from typing import Any

from streamlit import net_util, runtime
from streamlit.runtime.memory_uploaded_file_manager import MemoryUploadedFileManager
from streamlit.runtime.scriptrunner import ScriptRunContext, get_script_run_ctx
from streamlit.runtime.uploaded_file_manager import UploadedFile, UploadedFileRec

from vizaug.core.limits import KEPT_UPLOAD_BYTES
from vizaug.io.source import MemoryFile
from vizaug.ui import outbox

_DROPPED = "vizaug/dropped; bytes="
_DOWNLOAD_LIFE_S = 20

_downloads: deque[tuple[float, str]] = deque()


def forbid_address_lookups() -> None:
    """Streamlit would ask a public service for this machine's address: to print it, or to judge an origin."""
    net_util.get_external_ip = lambda: None  # type: ignore[assignment]
    net_util.get_internal_ip = lambda: None


def taken(uploads: Sequence[UploadedFile]) -> list[MemoryFile]:
    """An uploader's files, which Streamlit forgets. Give the uploader a new key afterwards.

    Raises:
        InputError: They are too large together, so some were dropped on arrival.
    """
    context = get_script_run_ctx()
    if context is not None and isinstance(store := context.uploaded_file_mgr, MemoryUploadedFileManager):
        for upload in uploads:
            store.remove_file(context.session_id, upload.file_id)
    for upload in uploads:
        if upload.type.startswith(_DROPPED):
            total = int(upload.type.removeprefix(_DROPPED))
            KEPT_UPLOAD_BYTES.check(total, f"{upload.name}: With the files before it, the upload")
    return [MemoryFile(upload.name, upload.getvalue()) for upload in uploads]


def bound_arriving_uploads(store: MemoryUploadedFileManager) -> None:
    """Streamlit limits each file but not their sum, and tells the app only when the last has arrived."""
    add_file = store.add_file

    @functools.wraps(add_file)
    def add_if_it_fits(session_id: str, file: UploadedFileRec) -> None:
        earlier = list(store.file_storage.get(session_id, {}).values())
        total = sum(len(each.data) for each in (*earlier, file))
        fits = total <= KEPT_UPLOAD_BYTES.value
        add_file(session_id, file if fits else file._replace(type=f"{_DROPPED}{total}", data=b""))

    store.add_file = add_if_it_fits  # type: ignore[method-assign]


def keep_downloads(media: Any) -> None:
    """Streamlit drops a download after two runs of anyone's, which in a class is before it is fetched."""
    execute, holders = media.execute_deferred, media._files_by_session_and_coord

    @functools.wraps(execute)
    def execute_and_keep(file_id: str) -> str:
        address: str = execute(file_id)
        stored, holder = address.rpartition("/")[2].partition(".")[0], f"download {time.monotonic_ns()}"
        with media._lock:
            holders[holder] = {"": stored}
        _downloads.append((time.monotonic(), holder))
        return address

    media.execute_deferred = execute_and_keep


def drop_old_downloads(media: Any, now: float) -> None:
    while _downloads and now - _downloads[0][0] > _DOWNLOAD_LIFE_S:
        media.clear_session_refs(_downloads.popleft()[1])
    media.remove_orphaned_files()


class Session:
    """The session of the present run."""

    def __init__(self, context: ScriptRunContext) -> None:
        self.id = context.session_id
        self._fragments = context.fragment_storage
        self._session = runtime.get_instance().get_app_session(self.id)

    def batch_frames(self) -> None:
        if self._session is not None:
            with contextlib.suppress(AttributeError):  # a later Streamlit may send its messages otherwise
                outbox.batch_frames(self._session)

    def is_connected(self) -> bool:
        return runtime.get_instance().is_active_session(self.id)

    def end(self) -> None:
        """Streamlit lets go of a closed tab only when another one closes, and never of the last one."""
        # Made for logging out, and the one way to end a session from another thread.
        runtime.get_instance().clear_user_info_for_session(self.id)
        self._fragments.clear()
        if self._session is not None:
            state = self._session.session_state
            state.clear()
            state._new_widget_state.widget_metadata.clear()  # the callbacks, which hold the visitor's data
