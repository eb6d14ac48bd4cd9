"""Finds the arguments that a converter ignored, so that none is lost without a note."""

from collections.abc import Mapping
from typing import Any

from vizaug.pipeline.registry import registered_transforms


class ArgumentTracker:
    """A proxy for a transform that records which attributes are read. `overrides` replace some of them."""

    def __init__(self, wrapped: Any, **overrides: Any) -> None:
        self.wrapped, self._overrides = wrapped, overrides
        self.class_name = type(wrapped).__name__
        self._read: set[str] = set()

    def __getattr__(self, name: str) -> Any:
        self._read.add(name)
        return self._overrides[name] if name in self._overrides else getattr(self.wrapped, name)

    def mark_used(self, *names: str) -> None:
        """Counts arguments as converted, for those that make no difference to the result."""
        self._read.update(names)

    def unread_probability(self) -> float:
        """The transform's `p`, or 1 if the converter has already dealt with it."""
        return 1.0 if "p" in self._read else getattr(self, "p", 1.0)

    def unread_arguments(self, defaults: Mapping[str, Any] | None = None) -> list[str]:
        """Arguments that were set but never read. A vizaug transform needs no `defaults`."""
        if defaults is None:
            defaults = {
                spec.name: spec.default for spec in registered_transforms()[self.class_name].arguments
            }
        return [
            name
            for name, default in defaults.items()
            if name not in self._read and not _equals_default(getattr(self.wrapped, name, default), default)
        ]


def _equals_default(value: Any, default: Any) -> bool:
    """Allows for how libraries store a default: a list for a tuple, a range for a number, or an enum."""
    value, default = getattr(value, "value", value), getattr(default, "value", default)
    if isinstance(value, list | tuple):
        defaults = default if isinstance(default, list | tuple) else [default] * len(value)
        return len(value) == len(defaults) and all(map(_equals_default, value, defaults))
    return not hasattr(value, "shape") and bool(value == default)
