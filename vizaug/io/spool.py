"""Keeps uploads in unnamed temporary files, which take no memory and vanish even if the process is killed.

All files of an upload share one temporary file, so thousands of them need only one file descriptor.
"""

import functools
import io
import tempfile
import threading
import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, BinaryIO

from vizaug.core.errors import InputError
from vizaug.core.limits import UPLOAD_BYTES
from vizaug.io.source import LazyFile, MemoryFile

_MAX_BYTES_IN_MEMORY = 64 * 1024


@dataclass(frozen=True)
class SpooledFile(LazyFile):
    size: int


def spool_files(files: Sequence[MemoryFile]) -> list[SpooledFile]:
    """Copies the files to a temporary file, which is deleted when the last copy is dropped."""
    spool, copies = _Spool(), []
    try:
        for file in files:
            start, size = spool.file.tell(), len(file.data)
            if size > _MAX_BYTES_IN_MEMORY:  # `write` would copy it in memory before moving to disk
                spool.file.rollover()
            spool.file.write(file.data)
            spool.file.flush()
            copies.append(SpooledFile(file.name, functools.partial(spool.open, start, size), size))
    except OSError as error:
        raise InputError(
            f"{file.name}: The server cannot store it ({error.strerror}). Close other uploads, or start "
            "vizaug with TMPDIR set to a folder that has room."
        ) from None
    return copies


class _Spool:
    def __init__(self) -> None:
        self.file = tempfile.SpooledTemporaryFile(_MAX_BYTES_IN_MEMORY)  # noqa: SIM115
        self.lock = threading.Lock()
        weakref.finalize(self, self.file.close)

    def open(self, start: int, size: int) -> BinaryIO:
        UPLOAD_BYTES.check(size, "The upload")
        return io.BufferedReader(_SpoolSlice(self, start, size))


class _SpoolSlice(io.RawIOBase):
    """A stream over one file's bytes. An unnamed file cannot be reopened, so readers track their position."""

    def __init__(self, spool: _Spool, start: int, size: int) -> None:
        self._spool, self._start, self._size, self._position = spool, start, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self._size)[whence]
        if position < 0:
            raise OSError("The position is before the start of the file.")
        self._position = position
        return position

    def readall(self) -> bytes:
        return self._read(self._size)

    def readinto(self, buffer: Any) -> int:
        view = memoryview(buffer).cast("B")
        data = self._read(len(view))
        view[: len(data)] = data
        return len(data)

    def _read(self, size: int) -> bytes:
        if self._position >= self._size:
            return b""
        with self._spool.lock:
            self._spool.file.seek(self._start + self._position)
            data = self._spool.file.read(min(size, self._size - self._position))
        self._position += len(data)
        return data
