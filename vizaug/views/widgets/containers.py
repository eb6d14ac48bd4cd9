"""Widgets that hold others."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from vizaug.core.memory import exhausted_memory
from vizaug.views.text import error_message
from vizaug.views.widgets.base import Input, Widget
from vizaug.views.widgets.content import Alert

Part = Widget | Iterable[Widget | None] | None
Regions = Mapping[str, Part]  # by the names that the page's file in `pages/` gives to `region`


class Column(Input):
    """Widgets one under another. If a generator among the `parts` raises, the error follows what it gave.

    Args:
        frozen: Generators are not run, and the browser keeps what it shows. For slow parts, during a drag.
    """

    def __init__(self, *parts: Part, key: str = "", css: str = "", frozen: bool = False) -> None:
        super().__init__(key, css=css)
        self._children = None if frozen else _collect(parts)

    def children(self) -> Sequence[Widget] | None:
        return self._children


class Row(Column):
    """Widgets side by side. The class "grow" lets a child take the spare width, and "wrap" wraps the row."""


class Menu(Column):
    """A button that opens its parts in a popover."""

    def __init__(self, label: str, *parts: Part, icon: str = "") -> None:
        super().__init__(*parts)
        self.label, self.icon = label, icon


class Dialog(Column):
    """A modal dialog, which is open for as long as the view gives it."""

    def __init__(self, key: str, title: str, on_close: Callable[[], object], *parts: Part) -> None:
        super().__init__(*parts, key=key)
        self.title, self._on_close = title, on_close

    def handle(self, value: Any) -> None:
        self._on_close()


class Details(Column):
    """A `summary` that opens to show the parts. While it is closed, their generators are not run."""

    def __init__(
        self, key: str, summary: Widget, is_open: bool, on_toggle: Callable[[bool], object], *parts: Part
    ) -> None:
        super().__init__(summary, *(parts if is_open else ()), key=key)
        self.is_open, self._on_toggle = is_open, on_toggle

    def handle(self, value: Any) -> None:
        self._on_toggle(bool(value))


class Table(Column):
    """A table that scrolls beyond `max_rows`. A click on a heading sorts it. A cell is text or a widget."""

    def __init__(
        self,
        label: str,
        header: Sequence[str],
        rows: Iterable[Sequence[str | Widget]],
        *,
        max_rows: int = 8,
        css: str = "",
    ) -> None:
        cells = [list(row) for row in rows]
        super().__init__((cell for row in cells for cell in row if isinstance(cell, Widget)), css=css)
        self.label, self.header, self.max_rows = label, list(header), max_rows
        self.rows = [[cell if isinstance(cell, str) else None for cell in row] for row in cells]


def _collect(parts: Iterable[Part]) -> list[Widget]:
    widgets: list[Widget] = []
    for part in parts:
        try:
            for widget in [part] if isinstance(part, Widget | None) else part:
                if widget is not None:
                    widgets.append(widget)
        except Exception as error:
            if exhausted_memory(error) == "GPU":  # the whole page starts again on the CPU
                raise
            widgets.append(Alert("error", error_message(error)))
    return widgets
