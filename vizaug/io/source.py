"""The kinds of input file: a path, bytes in memory, or an entry of a zip or an upload."""

import io
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from vizaug.core.errors import InputError
from vizaug.core.limits import UPLOAD_BYTES


@dataclass(frozen=True)
class MemoryFile:
    """A file that is not on disk. `name` is only a label: it is never opened as a path."""

    name: str
    data: bytes = field(repr=False)


@dataclass(frozen=True)
class LazyFile:
    """A file whose bytes come from calling `open`, such as an entry of a zip."""

    name: str
    open: Callable[[], BinaryIO] = field(repr=False)


File = str | os.PathLike[str] | MemoryFile | LazyFile


def file_path(file: File) -> str:
    """The file as the user named it, with its folders."""
    if isinstance(file, MemoryFile | LazyFile):
        return file.name
    if not isinstance(file, str | os.PathLike):
        raise InputError(f"A file must be given by its path, not as {type(file).__name__}.")
    return os.fsdecode(file)


def file_name(file: File) -> str:
    """A path's last part, or an upload's name."""
    return file.name if isinstance(file, MemoryFile) else Path(file_path(file)).name


def absolute_path(path: str | os.PathLike[str]) -> Path:
    """Expands ~ and makes the path absolute, without resolving symbolic links."""
    return Path(os.path.abspath(os.path.expanduser(path)))  # noqa: PTH100, PTH111


@contextmanager
def prefix_errors(name: str) -> Iterator[None]:
    """Puts the file's name in front of any InputError raised inside."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{name}: {error}") from error.__cause__


def open_file(file: File) -> BinaryIO:
    """Returns a seekable stream, which the caller closes. Errors lack the name: use `prefix_errors`."""
    if isinstance(file, MemoryFile):
        UPLOAD_BYTES.check(len(file.data), "The upload")
        return io.BytesIO(file.data)
    if isinstance(file, LazyFile):
        return file.open()
    try:
        path = os.path.expanduser(file_path(file))  # noqa: PTH111  # pathlib is slow for a call per sample
        mode = os.stat(path).st_mode  # noqa: PTH116
        if not stat.S_ISREG(mode):  # opening a pipe would wait for ever
            kind = "a folder" if stat.S_ISDIR(mode) else "a device or a pipe"
            raise InputError(f"This is {kind}. Name a file instead.")
        return open(path, "rb")  # noqa: PTH123
    except InputError:
        raise
    except FileNotFoundError:
        raise InputError("There is no such file. Check the path.") from None
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"The file cannot be opened ({reason}). Check its path and permissions.") from None
