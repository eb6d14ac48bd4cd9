"""What one browser tab shows of a workspace. Events go in, and frames and downloads come out."""

import contextlib
import importlib
import math
import time
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from vizaug.core.errors import InputError
from vizaug.core.memory import exhausted_memory
from vizaug.views.address import build_query
from vizaug.views.header import header
from vizaug.views.progress import Interrupted, Reporter, reporting_to
from vizaug.views.text import error_message
from vizaug.views.viewer.frames import FrameWriter, Probes
from vizaug.views.widgets import Alert, Column, Download, Input, Regions, Task
from vizaug.views.workspace import Workspace

W = TypeVar("W", bound=Input)

# In the order of the navigation. Each has a file in `pages/`, and a `view` in `vizaug.views.<name>.page`.
PAGES = ("playground", "masks", "patches", "volumes", "resampling", "audit", "lessons")
PATIENCE_S = 0.7  # for which a view may run on although the visitor has moved on
_IDLE_S = 120


def page_view(name: str) -> Callable[[Workspace], Regions]:
    view: Callable[[Workspace], Regions] = importlib.import_module(f"vizaug.views.{name}.page").view
    return view


class Screen:
    """Holds the widgets of the last frame, whose callbacks the next events call. It is not thread-safe."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.regions: dict[str, Column] = {}
        self._writer = FrameWriter()
        self._inputs: dict[str, Input] = {}
        self._is_stale = True  # the workspace has changed since the widgets were last built in full
        self._query = self._link_note = ""
        self._built_at = self._trimmed_at = 0.0

    def build(self, moving: bool = False) -> None:
        """Calls the open page's view, and keeps its widgets in `regions`."""
        workspace, began = self.workspace, time.monotonic()
        workspace.moving, failure = moving, None
        try:
            regions = {name: Column(part) for name, part in page_view(workspace.page)(workspace).items()}
            if not moving:
                self._query, self._link_note = build_query(workspace)
        except Exception as error:
            if self._fall_back_to_cpu(error):
                self.build(moving)
                return
            regions, failure = {}, Alert("error", error_message(error), css="toast")
        regions["header"] = Column(header(workspace, self._link_note), failure)
        inputs = {it.key: it for root in regions.values() for it in root.walk() if isinstance(it, Input)}
        # Frozen widgets are still on the screen, so their callbacks and results stay.
        self._inputs, self._is_stale = self._inputs | inputs if moving else inputs, moving
        self.regions, self._built_at = regions, self._built_at if moving else began

    def frame(self, message_id: int = 0, moving: bool = False, probes: Probes | None = None) -> bytes:
        """The page for the browser. `message_id` is that of the last message that was applied."""
        self.build(moving)
        workspace = self.workspace
        facts = {"page": workspace.page, "query": self._query, "has_own_data": workspace.has_own_data()}
        return self._writer.write(
            self.regions, facts | {"id": message_id, "moving": moving}, moving, probes or {}
        )

    def apply(self, key: str, value: Any, moving: bool = False) -> None:
        """Calls a widget's callback. If the widget has gone, as after a double click, nothing happens."""
        if key == "page":
            self.workspace.page = value if value in PAGES else self.workspace.page
        elif key:  # an event without one only asks for a frame
            # Callbacks may capture old values, so rebuild first. Those of moving controls capture none.
            if self._is_stale and not (moving and key in self._inputs):
                patience_s = PATIENCE_S if key in self._inputs else math.inf
                with contextlib.suppress(Interrupted), reporting_to(_interrupt_after(patience_s)):
                    self.build()
            if (widget := self._inputs.get(key)) is not None:
                with self.showing_errors(), reporting_to(_interrupt_after(math.inf)):
                    widget.handle(value)
        self._is_stale = True

    def find(self, key: str, kind: type[W]) -> W:
        if self._is_stale:
            self.build()
        widget = self._inputs.get(key)
        if not isinstance(widget, kind) or getattr(widget, "disabled", False):
            raise InputError("The page has changed, and no longer offers this.")
        return widget

    def download(self, key: str) -> tuple[str, bytes]:
        """A download's file name and content, after all events so far."""
        widget = self.find(key, Download)
        content = widget.make()
        if isinstance(content, str):
            content = content.encode(errors="backslashreplace")
        return widget.file_name, content

    def pending_task(self) -> Task | None:
        tasks = (widget for widget in self._inputs.values() if isinstance(widget, Task))
        return None if self._is_stale else next(tasks, None)

    def run_task(self, task: Task) -> None:
        with self.showing_errors():
            task.work()
        task.on_end()

    @contextlib.contextmanager
    def showing_errors(self) -> Iterator[None]:
        """Wraps a change of the workspace. An error becomes a notice."""
        self._is_stale = True
        try:
            yield
        except Exception as error:
            if not self._fall_back_to_cpu(error):
                self.workspace.notices.append(error_message(error))

    def trim(self, now: float) -> None:
        """Holds the cache to its budget. What is on the screen stays, unless the visitor is idle."""
        used_at = self.workspace.cache.last_used_at()
        if now - used_at > _IDLE_S and self._inputs:
            self.regions, self._inputs, self._is_stale = {}, {}, True
            self.workspace.trim(math.inf)
        elif self._trimmed_at < used_at + 1:  # results can grow just after they are stored
            self.workspace.trim(self._built_at)
            self._trimmed_at = now

    def _fall_back_to_cpu(self, error: Exception) -> bool:
        device = self.workspace.device
        if device == "cpu" or exhausted_memory(error) != "GPU":
            return False
        self.workspace.move_to("cpu")
        self.workspace.notices.append(
            f"The memory of {device} ran out, so the CPU has taken over. Your data and recipe are kept."
        )
        return True


def _interrupt_after(seconds: float) -> Reporter:
    deadline = time.monotonic() + seconds

    def check(fraction: float | None, _: str) -> None:
        if fraction is not None and time.monotonic() > deadline:
            raise Interrupted

    return check
