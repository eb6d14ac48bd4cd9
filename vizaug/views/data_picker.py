"""The widgets for choosing and uploading data, at the top of every page's controls."""

import functools
from collections.abc import Callable
from typing import Literal

from vizaug.core.limits import KEPT_UPLOAD_BYTES
from vizaug.core.text import format_list, pluralise
from vizaug.io.datasets.unfinished import UNFINISHED_PROBLEM
from vizaug.views.data_dialog import data_dialog, open_dialog
from vizaug.views.dataset_browser import dataset_browser
from vizaug.views.dataset_store import DatasetStore
from vizaug.views.text import quote_backticks
from vizaug.views.widgets import Alert, Button, Column, Row, Select, Text, Toggle, Uploader, Widgets
from vizaug.views.workspace import Workspace

_MAX_LINES = 20
_STAND_IN_HELP = (
    "Groups the picture's colours into a few classes, to show what the steps do to a mask. "
    "It is not ground truth."
)


def data_picker(workspace: Workspace, default_sample: str = "astronaut", volumes: bool = False) -> Column:
    """Call it before `workspace.sample()`. It fits a column of 320 px.

    Args:
        default_sample: The id of the bundled sample that the page shows until the user chooses other data.
        volumes: Whether the page shows volumes instead of pictures. `workspace.sample()` is of that kind.
    """
    workspace.store.set_page_default(default_sample, volumes)
    workspace.avoid_fill_collision()
    parts = (_picker(workspace, volumes), data_dialog(workspace))
    return Column(*parts, css="data-picker", frozen=workspace.moving)


def _picker(workspace: Workspace, volumes: bool) -> Widgets:
    store = workspace.store
    titles = _unique_titles(store.titles())
    yield Row(
        Select("data", "Data", titles, store.open_id, store.open, icon="image", hide_label=True, css="grow"),
        Button("open-labels", "Labels", lambda: open_dialog(workspace, "Labels"), icon="label"),
    )
    yield Row(
        Uploader("upload-pictures", "Upload files or zip", store.add_pictures, multiple=True, css="grow"),
        Uploader("upload-masks", "Upload labels", store.add_labels, multiple=True, css="grow"),
    )
    if len(store.data) > 1:
        yield Column(dataset_browser(workspace))
    yield Text(store.describe_labels(), style="caption", css="two-lines")
    if names := {problem.name for problem in store.data.problems} - {UNFINISHED_PROBLEM.name}:
        label = f"{pluralise(len(names), 'file')} left out or in doubt"
        yield Button(
            "open-files", label, lambda: open_dialog(workspace, "Files"), icon="warning", style="link"
        )
    if unsettled := [row.group for row in store.data.roles if not row.is_settled]:
        label = f"Check the role of {format_list(unsettled, 1)}"
        yield Button("open-roles", label, lambda: open_dialog(workspace, "Roles"), icon="help", style="link")
    yield from _notices(store)
    if store.lacks_mask() and not volumes:
        switch = functools.partial(setattr, store, "stand_in")
        yield Toggle("stand-in", "No mask: make a stand-in", store.stand_in, switch, help=_STAND_IN_HELP)


def _unique_titles(titles: dict[str, str]) -> dict[str, str]:
    """Adds the id to repeated titles."""
    unique: dict[str, str] = {}
    for id_, title in reversed(titles.items()):
        unique[id_] = f"{title} ({id_})" if title in unique.values() else title
    return dict(reversed(unique.items()))


def _notices(store: DatasetStore) -> Widgets:
    loaded = store.loaded()
    if UNFINISHED_PROBLEM in store.data.problems:
        yield from _notice("unfinished", "warning", [quote_backticks(UNFINISHED_PROBLEM.reason)])
    if other := store.other_kind_source():
        where = "volumes: see the Volumes page" if other.is_volume else "pictures: see the other pages"
        yield from _notice("elsewhere", "info", [f"{other.title} holds {where}."])
    if store.waiting:
        by_name = [title for title, label in store.waiting.items() if label.is_per_image]
        what = "a picture with a matching name" if by_name else "your next upload of pictures"
        waiting = f"Waiting for {what}: {format_list(store.waiting, 3)}"
        yield from _notice("waiting", "info", [waiting], store.waiting.clear)
        if by_name and store.source.upload:  # matching by name can fail
            label, use = (
                f"Use {by_name[-1]} for this picture",
                functools.partial(store.use_waiting, by_name[-1]),
            )
            yield Button(f"use {by_name[-1]!r}", label, use, icon="link", style="link")
    yield from _notice("changes", "info", store.notes, store.notes.clear)
    if store.closed:
        closed = (
            f"Closed to make room: {format_list(store.closed[::-1], 3)}. This server keeps "
            f"{KEPT_UPLOAD_BYTES.value / 10**6:,g} MB of your uploads. Upload a file again to go back to it."
        )
        yield from _notice("closed", "warning", [closed], store.closed.clear)
    yield from _notice("shrunk", "info", [loaded.downscale_note] if loaded.downscale_note else [])
    yield from _notice("warnings", "warning", [quote_backticks(warning) for warning in loaded.warnings])
    yield from _notice("problems", "error", store.problems, store.problems.clear)


def _notice(
    key: str,
    kind: Literal["info", "warning", "error"],
    lines: list[str],
    dismiss: Callable[[], None] | None = None,
) -> Widgets:
    if lines:
        more = [f"And {len(lines) - _MAX_LINES:,} more."] if lines[_MAX_LINES:] else []
        yield Alert(kind, *lines[:_MAX_LINES], *more, key=f"notice-{key}", on_dismiss=dismiss)
