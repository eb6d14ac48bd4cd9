"""Finds the file and line at which a pipeline raised."""

import sysconfig
import traceback
from pathlib import Path
from typing import NamedTuple

_PACKAGE = Path(__file__).parents[2]
_INSTALLED = tuple(Path(sysconfig.get_path(name)) for name in ("purelib", "platlib", "stdlib"))


class _SourceLine(NamedTuple):
    file: Path
    number: int

    @property
    def is_user_code(self) -> bool:
        is_installed = any(map(self.file.is_relative_to, (*_INSTALLED, _PACKAGE)))
        return not is_installed and not self.file.name.startswith("<frozen")

    def __str__(self) -> str:
        # Reports are shared, so they name none of the folders above the project.
        roots = filter(self.file.is_relative_to, (*_INSTALLED, Path.cwd()))
        name = next((self.file.relative_to(root).as_posix() for root in roots), self.file.name)
        return f" ({name}, line {self.number})"


def error_location(error: BaseException) -> str:
    """Such as " (train.py, line 12)": the innermost line of the user's code, or else of any."""
    return user_code_location(error) or str(next(iter(_innermost_first(error)), ""))


def user_code_location(error: BaseException | None) -> str:
    """Like `error_location`, but empty if the error passed through none of the user's code."""
    lines = [] if error is None else _innermost_first(error)
    return str(next((line for line in lines if line.is_user_code), ""))


def _innermost_first(error: BaseException) -> list[_SourceLine]:
    frames = traceback.walk_tb(error.__traceback__)
    return [_SourceLine(Path(frame.f_code.co_filename), number) for frame, number in frames][::-1]
