"""Uploads wait in temporary files that have no name, so they take no memory and outlive no process."""

import functools
import io
import tempfile
import threading
import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, BinaryIO

from vizaug.core.errors import InputError
from vizaug.core.limits import UPLOAD_BYTES
from vizaug.io.source import LazyFile, MemoryFile

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

_MOST_IN_MEMORY = 64 * 1024


@dataclass(frozen=True)
class SpooledFile(LazyFile):
    size: int


def spool_files(files: Sequence[MemoryFile]) -> list[SpooledFile]:
    """Copies of the files. They share one temporary file, which goes with the last of them."""
    spool, copies = _Spool(), []
    try:
        for file in files:
            start, size = spool.append(file.data), len(file.data)
            copies.append(SpooledFile(file.name, functools.partial(spool.open, start, size), size))
    except OSError as error:
        raise InputError(
            f"{file.name}: The server cannot store it ({error.strerror}). Close other uploads, or start "
            "vizaug with TMPDIR set to a folder that has room."
        ) from None
    return copies


class _Spool:
    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_MOST_IN_MEMORY)  # noqa: SIM115
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)

    def append(self, data: bytes) -> int:
        """Where `data` starts."""
        start = self._file.tell()
        if len(data) > _MOST_IN_MEMORY:  # or it would be copied in memory first
            self._file.rollover()
        self._file.write(data)
        self._file.flush()
        return start

    def open(self, start: int, size: int) -> BinaryIO:
        UPLOAD_BYTES.check(size, "The upload")
        return io.BufferedReader(_SpoolSlice(self, start, size))

    def read(self, start: int, size: int) -> bytes:
        with self._lock:
            self._file.seek(start)
            return self._file.read(size)


class _SpoolSlice(io.RawIOBase):
    """One file's part of a spool, with a position of its own."""

    def __init__(self, spool: _Spool, start: int, size: int) -> None:
        self._spool, self._start, self._size, self._at = spool, start, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        at = offset + (0, self._at, self._size)[whence]
        if at < 0:
            raise OSError("The position is before the start of the file.")
        self._at = at
        return at

    def readall(self) -> bytes:
        return self._take(self._size)

    def readinto(self, buffer: "WriteableBuffer") -> int:
        view = memoryview(buffer).cast("B")
        data = self._take(len(view))
        view[: len(data)] = data
        return len(data)

    def _take(self, most: int) -> bytes:
        count = min(most, self._size - self._at)
        data = self._spool.read(self._start + self._at, count) if count > 0 else b""
        self._at += len(data)
        return data
