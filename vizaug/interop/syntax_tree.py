"""Python expressions as values, and their text. Only `CodeName` and `Call` become code: all else is quoted."""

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
    """Code of our own, such as `cv2.INTER_LINEAR`."""

    text: str


class Call:
    def __init__(self, name: str, /, *args: Any, **kwargs: Any) -> None:
        self.name, self.args, self.kwargs = name, args, kwargs


@dataclass
class BlockEntry:
    """One step in a list: its comment, and the calls that stand for it."""

    comment: str
    calls: Sequence[Call]


@dataclass
class StepBlock:
    """A list of steps, one to a line."""

    entries: list[BlockEntry] = field(default_factory=list)


def quote(text: str) -> str:
    return json.dumps(text, ensure_ascii=False) if text.isprintable() else ascii(text)


def format_comment(text: str, indent: str = "") -> list[str]:
    """Comment lines. A line break in the text cannot end them."""
    printable = "".join(each if each.isprintable() else " " for each in text)
    start = f"{indent}# "
    return textwrap.wrap(
        printable, WIDTH, initial_indent=start, subsequent_indent=start, break_on_hyphens=False
    )


def format_lines(value: Any, before: str = "", after: str = "", indent: str = "") -> list[str]:
    """The value between two pieces of text, on one line if it fits there."""
    flat = _flat(value)
    if flat is not None and (len(indent + before + flat + after) <= WIDTH or not _parts(value)):
        return [indent + before + flat + after]
    inner = indent + _INDENT
    if isinstance(value, StepBlock):
        return [f"{indent}{before}[", *_entries(value, inner), f"{indent}]{after}"]
    opening, closing = _brackets(value)
    body = [line for label, part in _parts(value) for line in format_lines(part, label, ",", inner)]
    return [indent + before + opening, *body, indent + closing + after]


def _entries(block: StepBlock, indent: str) -> Iterator[str]:
    for entry in block.entries:
        yield from format_comment(entry.comment, indent)
        for call in entry.calls:
            yield from format_lines(call, "", ",", indent)


def _parts(value: Any) -> list[tuple[str, Any]]:
    if isinstance(value, Call):
        return [("", each) for each in value.args] + [(f"{k}=", each) for k, each in value.kwargs.items()]
    if isinstance(value, dict):
        return [(f"{_flat(key)}: ", each) for key, each in value.items()]
    return [("", each) for each in value] if isinstance(value, tuple | list) else []


def _brackets(value: Any) -> tuple[str, str]:
    if isinstance(value, Call):
        return f"{value.name}(", ")"
    return ("{", "}") if isinstance(value, dict) else ("[", "]") if isinstance(value, list) else ("(", ")")


def _flat(value: Any) -> str | None:
    """None for whatever holds comments."""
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
    parts = [(label, _flat(part)) for label, part in _parts(value)]
    if any(text is None for _, text in parts):
        return None
    opening, closing = _brackets(value)
    lone = "," * (isinstance(value, tuple) and len(value) == 1)
    return opening + ", ".join(f"{label}{text}" for label, text in parts) + lone + closing
