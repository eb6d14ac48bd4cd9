"""The widgets for choosing and uploading data, at the top of every page's controls."""

from collections.abc import Callable

import streamlit as st

from vizaug.core.limits import KEPT_UPLOAD_BYTES
from vizaug.core.text import format_list, pluralise
from vizaug.io.datasets.unfinished import UNFINISHED_PROBLEM
from vizaug.io.source import MemoryFile
from vizaug.ui.callbacks import with_value
from vizaug.ui.data_dialog import data_dialog, describe_labels
from vizaug.ui.dataset_browser import dataset_browser
from vizaug.ui.dataset_store import DatasetStore
from vizaug.ui.text import escape_markdown, quote_backticks, show_errors
from vizaug.ui.uploader import uploader
from vizaug.ui.workspace import Workspace

_MAX_LINES = 20


def data_picker(workspace: Workspace, default_sample: str = "astronaut", volumes: bool = False) -> None:
    """Call it outside any fragment, before `workspace.sample()`. It fits a column of 320 px.

    Args:
        default_sample: The id of the bundled sample that the page shows until the user chooses other data.
        volumes: Whether the page shows volumes instead of pictures. `workspace.sample()` is of that kind.
    """
    store = workspace.store
    store.set_page_default(default_sample, volumes)
    workspace.avoid_fill_collision()
    with st.container(key="picker", gap="xsmall"):
        _data_selector(store)
        with st.container(key="uploaders", horizontal=True, wrap=False, gap="xsmall"):
            _uploader(store, "pictures", "Upload files or zip", store.add_pictures)
            _uploader(store, "masks", "Upload labels", store.add_labels)
        if len(store.data) > 1:
            with show_errors():
                dataset_browser(workspace)
        _show_notices(store)
        if store.lacks_mask() and not volumes:
            st.session_state["stand_in"] = store.stand_in
            st.toggle(
                "No mask: make a stand-in",
                key="stand_in",
                on_change=with_value("stand_in", lambda is_on: setattr(store, "stand_in", is_on)),
                help="Groups the picture's colours into a few classes, to show what the steps do to a mask. "
                "It is not ground truth.",
            )


def _data_selector(store: DatasetStore) -> None:
    titles = _unique_titles(store.titles())
    st.session_state["picture"] = store.open_id
    with st.container(horizontal=True, wrap=False, gap="xsmall"):
        st.selectbox(
            "Data",
            list(titles),
            format_func=titles.__getitem__,  # a selectbox shows its options as plain text
            key="picture",
            on_change=with_value("picture", store.open),
            icon=":material/image:",
            label_visibility="collapsed",
        )
        if st.button("Labels", key="data-labels", icon=":material/label:"):
            data_dialog(store, "Labels")


def _unique_titles(titles: dict[str, str]) -> dict[str, str]:
    """Adds the id to repeated titles, because a selectbox identifies its options by their text."""
    unique: dict[str, str] = {}
    for id_, title in reversed(titles.items()):
        unique[id_] = f"{title} ({id_})" if title in unique.values() else title
    return dict(reversed(unique.items()))


def _uploader(store: DatasetStore, kind: str, title: str, add: Callable[[list[MemoryFile]], None]) -> None:
    def on_error(why: str) -> None:
        store.problems = [why]

    uploader(title, f"upload-{kind}", add, on_error, accept_multiple_files=True)


def _show_notices(store: DatasetStore) -> None:
    loaded, problems = store.loaded(), store.data.problems
    with st.container(key="data-reading"):
        st.caption(escape_markdown(describe_labels(store)))
    if names := {problem.name for problem in problems} - {UNFINISHED_PROBLEM.name}:
        files = pluralise(len(names), "file")
        if st.button(
            f"{files} left out or in doubt", key="data-problems", icon=":material/warning:", type="tertiary"
        ):
            data_dialog(store, "Files")
    if UNFINISHED_PROBLEM in problems:
        _show_notice("unfinished", st.warning, [quote_backticks(UNFINISHED_PROBLEM.reason)])
    if other := store.other_kind_source():
        where = "volumes: see the Volumes page" if other.is_volume else "pictures: see the other pages"
        _show_notice("elsewhere", st.info, [f"{other.title} holds {where}."])
    if store.waiting:
        by_name = any(label.is_per_image for label in store.waiting.values())
        what = "a picture with a matching name" if by_name else "your next upload of pictures"
        waiting = f"Waiting for {what}: {format_list(store.waiting, 3)}"
        _show_notice("waiting", st.info, [waiting], store.waiting.clear)
        _use_waiting_button(store)
    _show_notice("changes", st.info, store.notes, store.notes.clear)
    if store.closed:
        closed = (
            f"Closed to make room: {format_list(store.closed[::-1], 3)}. This server keeps "
            f"{KEPT_UPLOAD_BYTES.value / 10**6:,g} MB of your uploads. Upload a file again to go back to it."
        )
        _show_notice("closed", st.warning, [closed], store.closed.clear)
    _show_notice("shrunk", st.info, [loaded.downscale_note] if loaded.downscale_note else [])
    _show_notice("warnings", st.warning, [quote_backticks(warning) for warning in loaded.warnings])
    _show_notice("problems", st.error, store.problems, store.problems.clear)


def _use_waiting_button(store: DatasetStore) -> None:
    """Lets the user assign the newest unmatched label file, since matching by name can fail."""
    titles = [title for title, label in store.waiting.items() if label.is_per_image]
    if titles and store.source.upload:
        st.button(
            f"Use {escape_markdown(titles[-1])} for this picture",
            key="use-waiting",
            icon=":material/link:",
            type="tertiary",
            on_click=store.use_waiting,
            args=(titles[-1],),
        )


def _show_notice(
    key: str, alert: Callable[[str], object], lines: list[str], dismiss: Callable[[], None] | None = None
) -> None:
    """Shows the lines in one alert of limited height, or nothing if there are none."""
    if not lines:
        return
    more = [f"And {len(lines) - _MAX_LINES:,} more."] if lines[_MAX_LINES:] else []
    with st.container(key=f"notice-{key}"):
        alert("\n\n".join(map(escape_markdown, lines[:_MAX_LINES] + more)))
        if dismiss is not None:
            st.button(
                "Dismiss", key=f"dismiss-{key}", icon=":material/close:", type="tertiary", on_click=dismiss
            )
