"""A small tree of Python expressions, and its formatter. Strings are always quoted, so none becomes code."""

import json
import os
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

WIDTH = 100
_INDENT = "    "


@dataclass(frozen=True)
class CodeName:
    """A name that is written without quotes, such as `cv2.INTER_LINEAR`. Never made from user input."""

    text: str


class Call:
    def __init__(self, name: str, /, *args: Any, **kwargs: Any) -> None:
        self.name, self.args, self.kwargs = name, args, kwargs


Calls = Call | Sequence[Call]


@dataclass
class BlockEntry:
    """One exported step: its comment and its calls."""

    comment: str
    calls: Sequence[Call]


@dataclass
class StepBlock:
    """A list of steps, one to a line."""

    entries: list[BlockEntry] = field(default_factory=list)


def quote(text: str) -> str:
    return json.dumps(text, ensure_ascii=False) if text.isprintable() else ascii(text)


def format_comment(text: str, indent: str = "") -> list[str]:
    """Wraps text as comment lines. Line breaks in it become spaces, so they cannot end the comment."""
    printable = "".join(char if char.isprintable() else " " for char in text)
    start = f"{indent}# "
    return textwrap.wrap(
        printable, WIDTH, initial_indent=start, subsequent_indent=start, break_on_hyphens=False
    )


def format_lines(value: Any, before: str = "", after: str = "", indent: str = "") -> list[str]:
    """Formats `before + value + after` on one line if it fits, or else with one item to a line."""
    inline = _format_inline(value)
    if inline is not None and (len(indent + before + inline + after) <= WIDTH or not _list_items(value)):
        return [indent + before + inline + after]
    inner = indent + _INDENT
    if isinstance(value, StepBlock):
        return [f"{indent}{before}[", *_format_entries(value, inner), f"{indent}]{after}"]
    opening, closing = _brackets(value)
    body = [line for prefix, part in _list_items(value) for line in format_lines(part, prefix, ",", inner)]
    return [indent + before + opening, *body, indent + closing + after]


def _format_entries(block: StepBlock, indent: str) -> Iterator[str]:
    for entry in block.entries:
        yield from format_comment(entry.comment, indent)
        for call in entry.calls:
            yield from format_lines(call, "", ",", indent)


def _list_items(value: Any) -> list[tuple[str, Any]]:
    """The arguments or items of a value, each after its prefix, such as "p="."""
    if isinstance(value, Call):
        return [("", item) for item in value.args] + [(f"{k}=", item) for k, item in value.kwargs.items()]
    if isinstance(value, dict):
        return [(f"{_format_inline(key)}: ", item) for key, item in value.items()]
    return [("", item) for item in value] if isinstance(value, tuple | list) else []


def _brackets(value: Any) -> tuple[str, str]:
    if isinstance(value, Call):
        return f"{value.name}(", ")"
    return ("{", "}") if isinstance(value, dict) else ("[", "]") if isinstance(value, list) else ("(", ")")


def _format_inline(value: Any) -> str | None:
    """The value on one line, or None if it holds comments."""
    if isinstance(value, StepBlock):
        return None if value.entries else "[]"
    if isinstance(value, CodeName):
        return value.text
    if isinstance(value, str | os.PathLike):
        return quote(os.fsdecode(value))
    if value is None or isinstance(value, int):
        return repr(value)
    if isinstance(value, float):
        text = repr(float(value))
        return text if text[-1].isdigit() else f'float("{text}")'
    if not isinstance(value, Call | dict | tuple | list):
        raise TypeError(f"a {type(value).__name__} cannot be written as code")
    parts = [(prefix, _format_inline(part)) for prefix, part in _list_items(value)]
    if any(text is None for _, text in parts):
        return None
    opening, closing = _brackets(value)
    trailing_comma = "," * (isinstance(value, tuple) and len(value) == 1)
    return opening + ", ".join(f"{prefix}{text}" for prefix, text in parts) + trailing_comma + closing
