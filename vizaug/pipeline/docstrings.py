"""Reads and rewrites the `Args:` section of a docstring in Google's style."""

import re
import textwrap
from collections.abc import Mapping

_SECTION = r"^{title}:\n((?:\n*[ \t].*\n?)+)"  # a title, and the indented lines below it
_ENTRY = re.compile(r"^\**(\w+)(?: \(.*?\))?:(.*(?:\n+[ \t].*)*)", re.MULTILINE)
_FIRST_TITLE = re.compile(r"^(?:Args|Examples?):$", re.MULTILINE)


def parse_section(docstring: str, title: str = "Args") -> dict[str, str]:
    """The "name: text" entries of one section of a dedented docstring, each on one line."""
    section = re.search(_SECTION.format(title=title), docstring, re.MULTILINE)
    entries = _ENTRY.findall(textwrap.dedent(section[1])) if section else []
    return {name: " ".join(text.split()) for name, text in entries}


def description(docstring: str) -> str:
    """The text before the arguments and the example."""
    return _FIRST_TITLE.split(docstring)[0].strip()


def replace_args(docstring: str, entries: Mapping[str, str]) -> str:
    """A dedented docstring with `entries` as its `Args:` section."""
    head = description(docstring)
    tail = re.sub(_SECTION.format(title="Args"), "", docstring.removeprefix(head), flags=re.MULTILINE)
    wrapper = textwrap.TextWrapper(100, initial_indent=" " * 4, subsequent_indent=" " * 8)
    lines = [wrapper.fill(f"{name}: {text}") for name, text in entries.items() if text]
    args = "\n".join(["Args:", *lines]) if lines else ""
    return "\n\n".join(part for part in (head, args, tail.strip()) if part)
