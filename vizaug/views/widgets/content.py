"""Widgets that only show something."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

import pygments
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name

from vizaug.views.widgets.base import Input, Json, Widget


@dataclass(eq=False)
class Text(Widget):
    """A paragraph, after an optional bold `lead`. An icon is the name of a Material Symbol."""

    text: str
    _: KW_ONLY
    style: Literal["plain", "caption", "title"] = "plain"
    lead: str = ""
    icon: str = ""


@dataclass(eq=False)
class Html(Widget):
    """Markup that is shown unchecked. Pass whatever a user supplied through `html.escape`."""

    markup: str


@dataclass(eq=False)
class Swatch(Widget):
    """A small square of a CSS colour, or hatched for None."""

    colour: str | None


@dataclass(eq=False)
class Code(Widget):
    """Highlighted source text with a copy button."""

    source: str
    language: str = "python"

    def props(self) -> Json:
        return {"css": self.css, "language": self.language, "markup": _highlight(self.source, self.language)}


@dataclass(eq=False, init=False)
class Alert(Input):
    """A coloured box with a paragraph for each line. With a `key` and `on_dismiss`, it can be closed."""

    def __init__(
        self,
        kind: Literal["info", "warning", "error"],
        *lines: str,
        key: str = "",
        on_dismiss: Callable[[], object] | None = None,
        css: str = "",
    ) -> None:
        super().__init__(key, css=css)
        self.kind, self.can_dismiss, self._on_dismiss = kind, on_dismiss is not None, on_dismiss
        self.lines: Sequence[str] = lines

    def handle(self, value: Any) -> None:
        if self._on_dismiss is not None:
            self._on_dismiss()


@functools.lru_cache(64)
def _highlight(source: str, language: str) -> str:
    return pygments.highlight(source, get_lexer_by_name(language), HtmlFormatter(nowrap=True)).rstrip()
