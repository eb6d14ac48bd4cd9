"""Finds the file and line at which a pipeline raised."""

import sysconfig
import traceback
from collections.abc import Callable
from pathlib import Path

_PACKAGE = Path(__file__).parents[2]
_INSTALLED = tuple(Path(sysconfig.get_path(name)) for name in ("purelib", "platlib", "stdlib"))


def error_location(error: BaseException) -> str:
    """Such as " (train.py, line 12)": the innermost line of the user's code, or else of any."""
    return user_code_location(error) or _innermost_location(error, lambda _: True)


def user_code_location(error: BaseException | None) -> str:
    """Like `error_location`, but empty if the error passed through none of the user's code."""
    return "" if error is None else _innermost_location(error, _is_user_code)


def _is_user_code(file: Path) -> bool:
    is_installed = any(map(file.is_relative_to, (*_INSTALLED, _PACKAGE)))
    return not is_installed and not file.name.startswith("<frozen")


def _innermost_location(error: BaseException, accepts: Callable[[Path], bool]) -> str:
    for frame, number in reversed(list(traceback.walk_tb(error.__traceback__))):
        if accepts(file := Path(frame.f_code.co_filename)):
            # Reports are shared, so they name none of the folders above the project.
            roots = filter(file.is_relative_to, (*_INSTALLED, Path.cwd()))
            name = next((file.relative_to(root).as_posix() for root in roots), file.name)
            return f" ({name}, line {number})"
    return ""
