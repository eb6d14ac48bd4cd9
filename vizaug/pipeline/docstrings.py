"""Reads and rewrites the `Args:` section of a docstring in Google's style."""

import inspect
import re
import textwrap
from collections.abc import Mapping
from typing import NamedTuple

_SECTION = r"^{title}:\n((?:\n*[ \t].*\n?)+)"  # a title, and the indented lines below it
_ENTRY = re.compile(r"^\**(\w+)( \(.*?\))?:(.*(?:\n+[ \t].*)*)", re.MULTILINE)
_FIRST_TITLE = re.compile(r"^(?:Args|Examples?):$", re.MULTILINE)


class Entry(NamedTuple):
    """What "name (kind): text" says about an argument."""

    text: str
    kind: str = ""  # with its brackets, and the space before them


def parse_section(docstring: str, title: str = "Args") -> dict[str, Entry]:
    """The entries of one section of a dedented docstring, by name."""
    section = re.search(_SECTION.format(title=title), docstring, re.MULTILINE)
    entries = _ENTRY.findall(textwrap.dedent(section[1])) if section else []
    return {name: Entry(" ".join(text.split()), kind) for name, kind, text in entries}


def inherited_args(cls: type) -> dict[str, Entry]:
    """The `Args:` entries of a class and its bases."""
    entries: dict[str, Entry] = {}
    for base in reversed(cls.__mro__):
        entries |= parse_section(inspect.cleandoc(base.__doc__ or ""))
    return entries


def description(docstring: str) -> str:
    """The text before the arguments and the example."""
    return _FIRST_TITLE.split(docstring)[0].strip()


def replace_args(docstring: str, entries: Mapping[str, Entry]) -> str:
    """A dedented docstring with `entries` as its `Args:` section."""
    head = description(docstring)
    tail = re.sub(_SECTION.format(title="Args"), "", docstring.removeprefix(head), flags=re.MULTILINE)
    wrapper = textwrap.TextWrapper(100, initial_indent=" " * 4, subsequent_indent=" " * 8)
    lines = [wrapper.fill(f"{name}{kind}: {text}") for name, (text, kind) in entries.items() if text]
    args = "\n".join(["Args:", *lines]) if lines else ""
    return "\n\n".join(part for part in (head, args, tail.strip()) if part)
