"""Describes a step of any library with its arguments, so that a report can say what was audited."""

import contextlib
import enum
import functools
import inspect
import itertools
import textwrap
from collections.abc import Iterator, Mapping
from typing import Any

_MAX_DEPTH = 6
_MAX_ITEMS = 32  # of a list or a dictionary
_MAX_LENGTH = 200  # of any other value, in characters


def describe_step(step: object, with_children: bool = True) -> str:
    """A function's source, or else a constructor call. `with_children` includes its `transforms`."""
    with contextlib.suppress(Exception):  # a function from a prompt has no source
        if inspect.isroutine(step):
            return textwrap.dedent(inspect.getsource(step)).rstrip()
    try:
        return _format(step, 0) if with_children else _call(step, 0, left_out="transforms")
    except Exception:  # a step's properties may raise anything
        return type(step).__name__


def _format(value: Any, depth: int) -> str:
    if depth > _MAX_DEPTH:
        return "…"
    if isinstance(value, enum.Enum):
        return f"{type(value).__name__}.{value.name}"
    if inspect.isroutine(value) or isinstance(value, type):
        return str(value.__name__)
    if isinstance(value, functools.partial):
        return f"partial{_format((value.func, *value.args, value.keywords), depth)}"
    if isinstance(value, Mapping):
        pairs = (f"{_format(key, depth + 1)}: {_format(item, depth + 1)}" for key, item in value.items())
        return f"{{{_join(pairs)}}}"
    if isinstance(value, list | tuple):
        items = _join(_format(item, depth + 1) for item in value)
        return f"[{items}]" if isinstance(value, list) else f"({items}{',' * (len(value) == 1)})"
    # These give only their address, or leave arguments out, as torchvision does with `fill`.
    has_poor_repr = callable(value) or repr(value) == object.__repr__(value)
    if has_poor_repr and not type(value).__module__.startswith("kornia"):
        return _call(value, depth)
    text = " ".join(repr(value).split())
    return text if callable(value) or len(text) <= _MAX_LENGTH else f"{text[:_MAX_LENGTH]}…"


def _join(items: Iterator[str]) -> str:
    return ", ".join(itertools.islice(items, _MAX_ITEMS)) + (", …" if next(items, None) else "")


def _call(step: object, depth: int, left_out: str = "") -> str:
    """With the arguments that it keeps under their names, itself or in a transform that it wraps."""
    holders = [step, *filter(callable, getattr(step, "__dict__", {}).values())]
    arguments = []
    for name in inspect.signature(type(step).__init__).parameters:
        value = next((getattr(holder, name) for holder in holders if hasattr(holder, name)), None)
        if value is not None and name not in (left_out, "key"):
            arguments.append(f"{name}={_format(value, depth + 1)}")
    return f"{type(step).__name__}({', '.join(arguments)})"
