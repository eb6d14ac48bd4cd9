"""The viewer and the gallery as widgets."""

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple

from vizaug.render.display import DisplaySettings
from vizaug.views.viewer.panels import THUMBNAIL_SIDE, HoverGroup, Panel
from vizaug.views.widgets import Input, Json


class PanelClick(NamedTuple):
    """The index of the clicked panel, and the pixel's column and row.

    `group` is that of the smallest shape around the pixel, or else that of the panel.
    """

    panel: int
    x: int
    y: int
    group: HoverGroup | None = None


class ScrollEvent(NamedTuple):
    """How far a panel with `steps` was scrolled. Up is positive."""

    panel: int
    by: int


@dataclass(eq=False)
class Viewer(Input):
    """Panels side by side, with linked zoom, pan and hover.

    Attributes:
        columns: Panels in a row; by default, all.
        height: Of each picture, in CSS pixels; by default about a third of the window.
        display: For the panels that have no `display`.
        opacity: Of overlays, until the user moves the viewer's own slider.
        on_step: Called when a panel with `steps` is scrolled.
    """

    panels: Sequence[Panel]
    _: KW_ONLY
    columns: int | None = None
    height: int | None = None
    display: DisplaySettings | None = None
    opacity: float = 0.55
    on_click: Callable[[PanelClick], object] | None = None
    on_step: Callable[[ScrollEvent], object] | None = None

    def __post_init__(self) -> None:
        self.panels = [dataclasses.replace(it, display=it.display or self.display) for it in self.panels]

    def props(self) -> Json:
        """Without the panels, which `FrameWriter` adds."""
        return {name: value for name, value in super().props().items() if name not in ("panels", "display")}

    def handle(self, value: Any) -> None:
        match value:
            case {"click": [int(at), int(x), int(y), int() | str() | None as group]} if self.on_click:
                if 0 <= at < len(self.panels):
                    self.on_click(PanelClick(at, x, y, group))
            case {"step": [int(at), int(by)]} if self.on_step and 0 <= at < len(self.panels):
                self.on_step(ScrollEvent(at, by))


@dataclass(eq=False, kw_only=True)
class Gallery(Viewer):
    """Panels as captioned thumbnails.

    Attributes:
        columns: By default, as many as fit.
        selected: The index of a thumbnail to mark.
        wraps: Otherwise it is one row that scrolls sideways.
    """

    height: int = 120
    opacity: float = 0.35
    selected: int | None = None
    wraps: bool = True

    def __post_init__(self) -> None:
        self.panels = [
            dataclasses.replace(
                panel,
                display=panel.display or self.display,
                caption=panel.caption or "",
                max_side=min(panel.max_side, max(THUMBNAIL_SIDE, 2 * self.height)),
                clickable=panel.clickable or self.on_click is not None,
            )
            for panel in self.panels
        ]
