"""What a reader tells the user: plain notes on its choices, and doubts."""

import warnings
from collections.abc import Iterable


class ReadWarning(str):
    """A note that points at a probable misread. Calls that return no notes give it as a warning."""

    __slots__ = ()


def prefix_notes(name: str, notes: Iterable[str]) -> tuple[str, ...]:
    """The notes with their file's name in front. Doubts stay doubts."""
    return tuple(type(note)(f"{name}: {note}") for note in notes)


def filter_warnings(notes: Iterable[str]) -> tuple[str, ...]:
    return tuple(str(note) for note in notes if isinstance(note, ReadWarning))


def emit_warnings(doubts: Iterable[str]) -> None:
    """At the line that called the caller."""
    for doubt in doubts:
        warnings.warn(doubt, stacklevel=3)
