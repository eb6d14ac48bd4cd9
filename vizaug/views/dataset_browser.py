"""Moving through a data set: previous, next, search and thumbnails."""

import bisect
import functools
from collections.abc import Sequence

from cachetools import LRUCache

from vizaug.core.errors import InputError
from vizaug.core.sample import Sample
from vizaug.io.datasets import Dataset
from vizaug.views.display import current_display
from vizaug.views.viewer import Gallery, Panel
from vizaug.views.widgets import Button, Row, Text, TextInput, Widgets
from vizaug.views.workspace import Workspace

_THUMBNAILS = 5
_HEIGHT = 48


def dataset_browser(workspace: Workspace) -> Widgets:
    store = workspace.store
    source = store.source
    matches, hint = source.matches(), f"Search {len(source.data):,} names"
    search = functools.partial(TextInput, icon="search", hide_label=True, placeholder=hint, css="grow")
    button = functools.partial(Button, hide_label=True, disabled=not matches)
    yield Row(
        search("data-search", "Search by name", source.query, store.search),
        button("data-previous", "Previous", lambda: store.step(-1), icon="chevron_left"),
        button("data-next", "Next", lambda: store.step(1), icon="chevron_right"),
    )
    at = bisect.bisect_left(matches, source.index)
    start = max(0, min(at - _THUMBNAILS // 2, len(matches) - _THUMBNAILS))
    if shown := matches[start : start + _THUMBNAILS]:
        yield _thumbnails(workspace, shown)
    if source.index in shown:
        position = f"{at + 1:,} of {len(matches):,}{' found' if source.query.strip() else ''}"
    else:
        position = f"{len(matches):,} found" if matches else "No name matches"
    yield Text(f"· {source.data.names[source.index]}", lead=position, style="caption", css="two-lines")


def _thumbnails(workspace: Workspace, shown: Sequence[int]) -> Gallery:
    store = workspace.store
    data, index = store.data, store.source.index
    thumbnails: LRUCache[int, Sample | None] = workspace.cached(
        "thumbnails", data, lambda: LRUCache(4 * _THUMBNAILS)
    )
    panels = []
    for at in shown:
        small = thumbnails[at] = thumbnails[at] if at in thumbnails else _read_thumbnail(data, at)
        display = None if small is None else current_display(workspace, small)
        panels.append(Panel(data.names[at], small, message="?", display=display, objects=False))
    return Gallery(
        "thumbnails",
        panels,
        columns=_THUMBNAILS,
        height=_HEIGHT,
        selected=shown.index(index) if index in shown else None,
        on_click=lambda click: store.go_to(shown[click.panel]),
    )


def _read_thumbnail(data: Dataset, index: int) -> Sample | None:
    try:
        return data._thumbnail(index, 2 * _HEIGHT)
    except InputError:  # the data set lists it among its problems
        return None
