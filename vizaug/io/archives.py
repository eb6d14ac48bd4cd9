"""Reads zip files in place. Nothing is extracted, so a malicious path cannot write to disk."""

import contextlib
import io
import os
import struct
import zipfile
from typing import Any, BinaryIO

from vizaug.core.errors import InputError
from vizaug.core.limits import ZIP_ENTRIES, check_allocation
from vizaug.io.decoding import catch_decode_errors
from vizaug.io.source import File, file_path, open_file, prefix_errors

_MAX_TAIL_BYTES = 65535 + 22 + 76  # a comment, the end record, and zip64's records before it
# Formats that are zips inside, but no archives of a user's files.
_ZIP_BASED = (".npz", ".xlsx", ".xlsm", ".ods", ".numbers", ".docx", ".kra", ".ora", ".pt", ".pth")


def is_zip(file: File) -> bool:
    with prefix_errors(name := file_path(file)), open_file(file) as stream:
        return stream.read(4) in (b"PK\x03\x04", b"PK\x05\x06") and not name.lower().endswith(_ZIP_BASED)


class Archive:
    """A zip that each process opens for itself, since forked workers would share one file position."""

    def __init__(self, file: File) -> None:
        self._file = file
        self._opened: tuple[int, BinaryIO, zipfile.ZipFile] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Archive, (self._file,)

    def __del__(self) -> None:
        if self._opened:
            self._opened[1].close()

    def entries(self) -> list[zipfile.ZipInfo]:
        return self._open_zip().infolist()

    def open(self, stored_name: str) -> BinaryIO:
        """Decompresses an entry into memory and verifies its checksum."""
        with catch_decode_errors("zip"):
            archive = self._open_zip()
            entry = archive.getinfo(stored_name)
            if entry.flag_bits & 1:
                raise InputError("It has a password. Zip it again without one.")
            # For other methods zipfile does not limit the output, so a zip bomb would pass.
            if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise InputError("It is not compressed by plain Deflate. Unpack the zip, or zip it again.")
            check_allocation(entry.file_size, "Unpacked, the file")
            with archive.open(entry) as stream:
                return io.BytesIO(stream.read(entry.file_size + 1))

    def _open_zip(self) -> zipfile.ZipFile:
        opened = self._opened
        if opened is None or opened[0] != os.getpid():
            with (
                prefix_errors(file_path(self._file)),
                catch_decode_errors("zip"),
                contextlib.ExitStack() as on_failure,
            ):
                stream = on_failure.enter_context(open_file(self._file))
                ZIP_ENTRIES.check(_read_entry_count(stream), "The zip")
                opened = os.getpid(), stream, zipfile.ZipFile(stream)
                ZIP_ENTRIES.check(len(opened[2].filelist), "The zip")
                on_failure.pop_all()
            if self._opened and self._opened[0] != os.getpid():
                self._opened[1].close()
            self._opened = opened
        return opened[2]


def entry_name(entry: zipfile.ZipInfo) -> str:
    """The entry's path with forward slashes. macOS writes UTF-8 names without setting the zip's flag."""
    name = entry.filename
    if not name.isascii() and not entry.flag_bits & 0x800:
        with contextlib.suppress(UnicodeError):
            name = name.encode("cp437").decode()
    return name.replace("\\", "/")


def _read_entry_count(stream: BinaryIO) -> int:
    """Reads the count from the end record, so that a huge zip is refused before it is listed."""
    stream.seek(max(stream.seek(0, os.SEEK_END) - _MAX_TAIL_BYTES, 0))
    tail = stream.read()
    end = tail.rfind(b"PK\x05\x06")
    if end < 0:
        raise EOFError("the end is missing")
    if end >= 76 and tail.startswith(b"PK\x06\x06", end - 76):
        return int(struct.unpack_from("<Q", tail, end - 44)[0])
    return int(struct.unpack_from("<H", tail, end + 10)[0])
