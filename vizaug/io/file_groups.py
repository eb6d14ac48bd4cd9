"""Several files that are read as one: a DICOM series, its masks, or a header with its data file."""

import contextlib
import functools
import io
import posixpath
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

from vizaug.core.errors import InputError
from vizaug.io.source import File, LazyFile, open_file

SERIES_SIGNATURE = b"vizaug: DICOM series"
SLICE_MASKS_SIGNATURE = b"vizaug: masks of slices"


class GroupStream(io.BytesIO):
    """What opening a group gives. Its bytes tell the format, whose reader then opens `members`."""

    def __init__(self, content: bytes, members: Sequence[File]) -> None:
        super().__init__(content)
        self.members = members


def group_files(name: str, signature: bytes, members: Sequence[File]) -> LazyFile:
    return LazyFile(name, functools.partial(GroupStream, signature, tuple(members)))


def group_header_with_data(name: str, header: File, data: File) -> LazyFile:
    return LazyFile(name, functools.partial(_open_header, header, data))


def members_of(stream: BinaryIO) -> Sequence[File]:
    if not isinstance(stream, GroupStream):
        raise InputError("It stands for several files, and holds no pixels. Open their folder.")
    return stream.members


def real_files(file: File) -> list[File]:
    """The files whose bytes a listed file stands for: itself, and any members."""
    with open_file(file) as stream:
        return [file, *stream.members] if isinstance(stream, GroupStream) else [file]


def relative_data_path(written: str) -> str:
    """The data file's path from its header's folder. It never leads out of that folder."""
    if written.startswith("LIST") or "%" in written:
        raise InputError("Its voxels are spread over several files. Save it as one .mha or .nrrd file.")
    path = posixpath.normpath(written.replace("\\", "/"))
    # A path from the machine that wrote the header can only mean a file beside it.
    is_outside = path.startswith(("/", "../")) or ":" in path
    return path.rpartition("/")[2].rpartition(":")[2] if is_outside else path


def open_data_file(header: BinaryIO, written: str | None) -> contextlib.AbstractContextManager[BinaryIO]:
    """Opens the file that a header names. Without a name, the voxels follow in the header's own stream."""
    if written is None:
        return contextlib.nullcontext(header)
    if isinstance(header, GroupStream):
        return open_file(header.members[0])
    path, location = relative_data_path(written), getattr(header, "name", None)
    if isinstance(location, str) and (file := Path(location).parent / path).is_file():
        return open_file(file)
    raise InputError(
        f"Its data file, {path[:100]!r}, is missing. Keep it in the header's folder, and open or upload the "
        "two together."
    )


def _open_header(header: File, data: File) -> BinaryIO:
    with open_file(header) as stream:
        return GroupStream(stream.read(2**22), [data])
