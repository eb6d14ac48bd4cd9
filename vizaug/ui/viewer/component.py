"""Mounts the viewer in a Streamlit page."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import streamlit as st

from vizaug.render.display import DisplaySettings
from vizaug.ui.controls.inbox import Inbox, message_of, new_edits, receipt
from vizaug.ui.controls.mounting import Component
from vizaug.ui.viewer.frames import FrameWriter
from vizaug.ui.viewer.panels import THUMBNAIL_SIDE, HoverGroup, Panel

_WEB = Path(__file__).parent / "web"
VIEWER = Component("vizaug_viewer", _WEB / "main.js", _WEB / "viewer.css")


class PanelClick(NamedTuple):
    """The index of the clicked panel, and the pixel's column and row.

    `group` is that of the smallest shape around the pixel, or else that of the panel.
    """

    panel: int
    x: int
    y: int
    group: HoverGroup | None = None


class ScrollEvent(NamedTuple):
    """How far a panel with `steps` was scrolled since the last report. Up is positive."""

    panel: int
    by: int


@dataclasses.dataclass
class _ScrollInbox(Inbox):
    """Scroll messages from the browser. They hold running totals, so a dropped message loses no step."""

    totals: dict[tuple[str, int], int] = dataclasses.field(default_factory=dict)

    def receive(self, message: Mapping[str, Any] | None, panel_count: int) -> list[ScrollEvent]:
        steps = []
        for edit in new_edits(self, message):
            match edit:
                case {"key": str(counter), "name": int(panel), "value": int(total)}:
                    steps.append(ScrollEvent(panel, total - self.totals.get((counter, panel), 0)))
                    self.totals[counter, panel] = total
        return [step for step in steps if step.by and 0 <= step.panel < panel_count]


def viewer(
    panels: Sequence[Panel],
    *,
    key: str,
    moving: bool = False,
    columns: int | None = None,
    height: int | None = None,
    display: DisplaySettings | None = None,
    on_click: Callable[[PanelClick], None] | None = None,
    on_step: Callable[[ScrollEvent], None] | None = None,
) -> None:
    """Shows panels side by side, with linked zoom, pan and hover.

    Args:
        key: Unique on the page, the same on every rerun, and without a double underscore.
        moving: True while a control is being dragged: new pictures go as JPEG. Rerun with False at rest.
        columns: Panels in a row; by default, all.
        height: Of each picture, in CSS pixels; by default about a third of the window.
        display: For the panels that have no `display`.
        on_click: Called before the rerun, so it may set the state of any widget.
        on_step: Likewise, when a panel with `steps` is scrolled. It fires often, so use an `st.fragment`.
    """
    layout = {"gallery": False, "columns": columns, "height": height}
    _mount(_apply_display(panels, display), key, moving, layout, on_click, on_step)


def gallery(
    panels: Sequence[Panel],
    *,
    key: str,
    moving: bool = False,
    columns: int | None = None,
    height: int = 120,
    wraps: bool = True,
    selected: int | None = None,
    display: DisplaySettings | None = None,
    on_click: Callable[[int], None] | None = None,
) -> None:
    """Shows panels as captioned thumbnails. `on_click` gets the index of a clicked one.

    `columns` is by default as many as fit, and `selected` marks one thumbnail. Unless it `wraps`, it is one
    row that scrolls sideways. The rest is as in `viewer`.
    """
    thumbnails = [
        dataclasses.replace(
            panel,
            caption=panel.caption or "",
            max_side=min(panel.max_side, max(THUMBNAIL_SIDE, 2 * height)),
            clickable=panel.clickable or on_click is not None,
        )
        for panel in _apply_display(panels, display)
    ]
    layout = {"gallery": True, "columns": columns, "height": height, "selected": selected, "wraps": wraps}
    _mount(thumbnails, key, moving, layout, on_click and (lambda click: on_click(click.panel)))


def _apply_display(panels: Sequence[Panel], display: DisplaySettings | None) -> Sequence[Panel]:
    if display is None:
        return panels
    return [dataclasses.replace(panel, display=panel.display or display) for panel in panels]


def _mount(
    panels: Sequence[Panel],
    key: str,
    moving: bool,
    layout: dict[str, Any],
    on_click: Callable[[PanelClick], None] | None,
    on_step: Callable[[ScrollEvent], None] | None = None,
) -> None:
    writer: FrameWriter = st.session_state.setdefault(f"{key}:frames", FrameWriter())
    steps: _ScrollInbox = st.session_state.setdefault(f"{key}:steps", _ScrollInbox())
    count = len(panels)  # the callbacks outlive the run, and must not keep the panels' images alive

    def handle_click() -> None:
        match st.session_state.get(key, {}).get("click"):
            case [int(panel), int(x), int(y), int() | str() | None as group] if 0 <= panel < count:
                if on_click is not None:
                    on_click(PanelClick(panel, x, y, group))

    def handle_scroll() -> None:
        for step in steps.receive(message_of(key), count):
            if on_step is not None:
                on_step(step)

    moving = moving or steps.moving
    VIEWER(
        key=key,
        data=writer.write(panels, {"viewer": key, **layout, **receipt(steps)}, moving=moving),
        on_click_change=handle_click,
        on_message_change=handle_scroll,
        on_lost_change=writer.forget,
        on_probe_change=lambda: writer.probe(st.session_state.get(key, {}).get("probe")),
    )
