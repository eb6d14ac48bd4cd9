"""Keeps the signatures that `help()` prints short."""

import inspect
from typing import Any, TypeVar

T = TypeVar("T")


def plain_signature(public: T) -> T:
    """Drops the run-time annotations of a function, or of a class's methods. Type checkers still see them."""
    members: Any = vars(public).values() if isinstance(public, type) else [public]
    for member in members:
        if inspect.isfunction(function := getattr(member, "__func__", member)):
            inspect.unwrap(function).__annotations__ = {}
    return public
