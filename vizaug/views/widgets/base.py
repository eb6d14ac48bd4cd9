"""The base classes of widgets."""

from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

Json = dict[str, Any]


@dataclass(eq=False)
class Widget:
    _: KW_ONLY
    css: str = ""

    def props(self) -> Json:
        """What the browser is told: by default, every public attribute but the callbacks."""
        return {name: value for name, value in vars(self).items() if name[0] != "_" and not callable(value)}

    def children(self) -> Sequence["Widget"] | None:
        """None leaves those that the browser shows as they are."""
        return None

    def walk(self) -> Iterator["Widget"]:
        yield self
        for child in self.children() or ():
            yield from child.walk()


@dataclass(eq=False)
class Input(Widget):
    """A widget that the browser addresses by its key."""

    key: str

    def handle(self, value: Any) -> None:
        """Applies an event. `value` is unchecked JSON from the browser."""


Widgets = Iterator[Widget]
