"""Widgets that the user acts on. Sliders and number boxes are in `views.controls`."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, Generic, Literal, TypeVar

from vizaug.core.limits import KEPT_UPLOAD_BYTES, UPLOAD_BYTES
from vizaug.io.source import MemoryFile
from vizaug.views.widgets.base import Input, Json

T = TypeVar("T")


@dataclass(eq=False)
class _Labelled(Input):
    """With `hide_label`, only screen readers get the label. An icon is the name of a Material Symbol."""

    label: str
    _: KW_ONLY
    icon: str = ""
    help: str = ""
    hide_label: bool = False
    disabled: bool = False


@dataclass(eq=False)
class Button(_Labelled):
    on_click: Callable[[], object]
    _: KW_ONLY
    style: Literal["plain", "primary", "link"] = "plain"

    def handle(self, value: Any) -> None:
        if not self.disabled:
            self.on_click()


@dataclass(eq=False)
class Download(_Labelled):
    """`make` is called on a click, after every earlier edit, and with `after_tasks` after any `Task` too."""

    file_name: str
    make: Callable[[], bytes | str]
    _: KW_ONLY
    icon: str = "download"
    style: Literal["plain", "link"] = "plain"
    after_tasks: bool = False


@dataclass(eq=False)
class Uploader(_Labelled):
    """A place to drop files. What `on_files` raises is shown to the user."""

    on_files: Callable[[list[MemoryFile]], object]
    _: KW_ONLY
    multiple: bool = False

    def props(self) -> Json:
        """With the limits, since a browser does not show a refusal that comes while it is still sending."""
        limits = [(limit.value, limit.variable) for limit in (UPLOAD_BYTES, KEPT_UPLOAD_BYTES)]
        return super().props() | {"limits": limits}


@dataclass(eq=False)
class Toggle(_Labelled):
    value: bool
    on_change: Callable[[bool], object]

    def handle(self, value: Any) -> None:
        self.on_change(bool(value))


@dataclass(eq=False)
class TextInput(_Labelled):
    """It reports on Enter, or when it loses the focus."""

    value: str
    on_change: Callable[[str], object]
    _: KW_ONLY
    placeholder: str = ""
    multiline: bool = False

    def handle(self, value: Any) -> None:
        self.on_change(str(value))


@dataclass(eq=False)
class Select(_Labelled, Generic[T]):
    """One of `options`, which maps each value to its title. Values must differ as strings."""

    options: Mapping[T, str]
    value: T | None
    on_change: Callable[[T], object]
    _: KW_ONLY
    style: Literal["menu", "tabs", "segments", "pills", "radio"] = "menu"

    def props(self) -> Json:
        options = [(str(value), title) for value, title in self.options.items()]
        return super().props() | {
            "options": options,
            "value": str(self.value) if self.value in self.options else None,
        }

    def handle(self, value: Any) -> None:
        for option in self.options:
            if str(option) == value:
                self.on_change(option)


@dataclass(eq=False)
class Task(Input):
    """Long work with a progress bar and a Stop button. It runs after the page is shown.

    `work` calls `report_progress` as it goes. Any action of the user's interrupts it there, and it is called
    again if the next view still gives the task. `on_end` is called when it has finished, has failed or is
    stopped, and must take the task off the page.
    """

    work: Callable[[], object]
    on_end: Callable[[], object]

    def handle(self, value: Any) -> None:
        self.on_end()
