"""Moving through a data set: previous, next, search and thumbnails."""

import bisect
from collections.abc import Sequence

import streamlit as st
from cachetools import LRUCache

from vizaug.core.errors import InputError
from vizaug.core.sample import Sample
from vizaug.io.datasets import Dataset
from vizaug.ui.callbacks import with_value
from vizaug.ui.controls import current_display
from vizaug.ui.text import escape_markdown
from vizaug.ui.viewer import Panel, gallery
from vizaug.ui.workspace import Workspace

_THUMBNAILS = 5
_HEIGHT = 48


def dataset_browser(workspace: Workspace) -> None:
    store = workspace.store
    source = store.source
    matches = source.matches()
    st.session_state["data-search"] = source.query
    with st.container(key="browser", horizontal=True, wrap=False, gap="xsmall"):
        st.text_input(
            "Search by name",
            key="data-search",
            placeholder=f"Search {len(source.data):,} names",
            on_change=with_value("data-search", store.search),
            icon=":material/search:",
            label_visibility="collapsed",
        )
        for title, icon, by in (("Previous", "chevron_left", -1), ("Next", "chevron_right", 1)):
            st.button(
                title,
                key=f"data-{title.lower()}",
                icon=f":material/{icon}:",
                disabled=not matches,
                on_click=store.step,
                args=(by,),
            )
    at = bisect.bisect_left(matches, source.index)
    start = max(0, min(at - _THUMBNAILS // 2, len(matches) - _THUMBNAILS))
    if shown := matches[start : start + _THUMBNAILS]:
        _show_thumbnails(workspace, shown)
    if source.index in shown:
        position = f"{at + 1:,} of {len(matches):,}{' found' if source.query.strip() else ''}"
    else:
        position = f"{len(matches):,} found" if matches else "No name matches"
    with st.container(key="data-place"):
        st.caption(f"**{position}** · {escape_markdown(source.data.names[source.index])}")


def _show_thumbnails(workspace: Workspace, shown: Sequence[int]) -> None:
    store = workspace.store
    data, index = store.data, store.source.index
    thumbnails: LRUCache[int, Sample | None] = workspace.cached(
        "thumbnails", data, lambda: LRUCache(4 * _THUMBNAILS)
    )
    panels = []
    for at in shown:
        small = thumbnails[at] = thumbnails[at] if at in thumbnails else _read_thumbnail(data, at)
        display = None if small is None else current_display(small)
        panels.append(Panel(data.names[at], small, message="?", display=display, objects=False))
    gallery(
        panels,
        key="thumbnails",
        columns=_THUMBNAILS,
        height=_HEIGHT,
        selected=shown.index(index) if index in shown else None,
        on_click=lambda place: store.go_to(shown[place]),
    )


def _read_thumbnail(data: Dataset, index: int) -> Sample | None:
    try:
        return data._thumbnail(index, 2 * _HEIGHT)
    except InputError:  # the data set lists it among its problems
        return None
