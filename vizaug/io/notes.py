"""Messages from file readers to the user: plain notes, and warnings."""

import warnings
from collections.abc import Iterable


class ReadWarning(str):
    """A note about a probable misread. Functions that return no notes emit it as a Python warning."""

    __slots__ = ()


def prefix_notes(name: str, notes: Iterable[str]) -> tuple[str, ...]:
    """Puts the file's name in front of each note. A `ReadWarning` keeps its type."""
    return tuple(type(note)(f"{name}: {note}") for note in notes)


def filter_warnings(notes: Iterable[str]) -> tuple[str, ...]:
    return tuple(str(note) for note in notes if isinstance(note, ReadWarning))


def emit_warnings(messages: Iterable[str]) -> None:
    """Warns at the line that called this function's caller, which is the user's code."""
    for message in messages:
        warnings.warn(message, stacklevel=3)
