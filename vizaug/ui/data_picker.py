"""Choosing and uploading data. Every page starts its controls with this."""

from collections.abc import Callable

import streamlit as st

from vizaug.core.limits import KEPT_UPLOAD_BYTES
from vizaug.core.wording import counted, listing
from vizaug.io.datasets.unfinished import UNFINISHED
from vizaug.io.source import MemoryFile
from vizaug.ui.browsing import browser
from vizaug.ui.callbacks import with_value
from vizaug.ui.data_dialog import data_dialog, reading
from vizaug.ui.shelf import Shelf
from vizaug.ui.text import escape, failures_as_messages, plain
from vizaug.ui.uploader import uploader
from vizaug.ui.workspace import Workspace

_MOST_PROBLEMS = 20


def data_picker(workspace: Workspace, opens_on: str = "astronaut", volumes: bool = False) -> None:
    """Call it outside any fragment, before `workspace.sample()`. It fits a column of 320 px.

    Args:
        workspace: The visitor's.
        opens_on: The id of the bundled sample that the page shows until the user chooses other data.
        volumes: The page shows volumes, not pictures. `workspace.sample()` is always of that kind.
    """
    shelf = workspace.shelf
    shelf.turn_to(opens_on, volumes)
    workspace.keep_fill_off_classes()
    with st.container(key="picker", gap="xsmall"):
        _chooser(shelf)
        with st.container(key="uploaders", horizontal=True, wrap=False, gap="xsmall"):
            _uploader(shelf, "pictures", "Upload files or zip", shelf.add_pictures)
            _uploader(shelf, "masks", "Upload labels", shelf.add_masks)
        if len(shelf.data) > 1:
            with failures_as_messages():
                browser(workspace)
        _notes(shelf)
        if shelf.lacks_mask() and not volumes:
            st.session_state["stand_in"] = shelf.stand_in
            st.toggle(
                "No mask: make a stand-in",
                key="stand_in",
                on_change=with_value("stand_in", lambda is_on: setattr(shelf, "stand_in", is_on)),
                help="Groups the picture's colours into a few classes, to show what the steps do to a mask. "
                "It is not ground truth.",
            )


def _chooser(shelf: Shelf) -> None:
    titles = _told_apart(shelf.titles())
    st.session_state["picture"] = shelf.open_id
    with st.container(horizontal=True, wrap=False, gap="xsmall"):
        st.selectbox(
            "Data",
            list(titles),
            format_func=titles.__getitem__,  # a selectbox shows its options as plain text
            key="picture",
            on_change=with_value("picture", shelf.open),
            icon=":material/image:",
            label_visibility="collapsed",
        )
        if st.button("Labels", key="data-labels", icon=":material/label:"):
            data_dialog(shelf, "Labels")


def _told_apart(titles: dict[str, str]) -> dict[str, str]:
    """A selectbox knows its options by their text, and two uploads may share a name."""
    unique: dict[str, str] = {}
    for id_, title in reversed(titles.items()):
        unique[id_] = f"{title} ({id_})" if title in unique.values() else title
    return dict(reversed(unique.items()))


def _uploader(shelf: Shelf, kind: str, title: str, add: Callable[[list[MemoryFile]], None]) -> None:
    def refuse(why: str) -> None:
        shelf.problems = [why]

    uploader(title, f"upload-{kind}", add, refuse, accept_multiple_files=True)


def _notes(shelf: Shelf) -> None:
    loaded, problems = shelf.loaded(), shelf.data.problems
    with st.container(key="data-reading"):
        st.caption(escape(reading(shelf)))
    if names := {problem.name for problem in problems} - {UNFINISHED.name}:
        files = counted(len(names), "file")
        if st.button(
            f"{files} left out or in doubt", key="data-problems", icon=":material/warning:", type="tertiary"
        ):
            data_dialog(shelf, "Files")
    _notice("unfinished", st.warning, [plain(UNFINISHED.reason)] if UNFINISHED in problems else [])
    if other := shelf.elsewhere():
        where = "volumes: see the Volumes page" if other.is_volume else "pictures: see the other pages"
        _notice("elsewhere", st.info, [f"{other.title} holds {where}."])
    if shelf.waiting:
        by_name = any(label.is_for_a_picture for label in shelf.waiting.values())
        what = "a picture with a matching name" if by_name else "your next upload of pictures"
        waiting = f"Waiting for {what}: {listing(shelf.waiting, 3)}"
        _notice("waiting", st.info, [waiting], shelf.waiting.clear)
        _use_waiting_button(shelf)
    _notice("changes", st.info, shelf.notes, shelf.notes.clear)
    if shelf.closed:
        closed = (
            f"Closed to make room: {listing(shelf.closed[::-1], 3)}. This server keeps "
            f"{KEPT_UPLOAD_BYTES.value / 10**6:,g} MB of your uploads. Upload a file again to go back to it."
        )
        _notice("closed", st.warning, [closed], shelf.closed.clear)
    _notice("shrunk", st.info, [loaded.shrinking] if loaded.shrinking else [])
    _notice("warnings", st.warning, [plain(warning) for warning in loaded.warnings])
    _notice("problems", st.error, shelf.problems, shelf.problems.clear)


def _use_waiting_button(shelf: Shelf) -> None:
    """Offers the newest waiting file, since no rule can know every way to name one."""
    titles = [title for title, label in shelf.waiting.items() if label.is_for_a_picture]
    if titles and shelf.source.upload:
        st.button(
            f"Use {escape(titles[-1])} for this picture",
            key="use-waiting",
            icon=":material/link:",
            type="tertiary",
            on_click=shelf.use_waiting,
            args=(titles[-1],),
        )


def _notice(
    key: str, alert: Callable[[str], object], lines: list[str], dismiss: Callable[[], None] | None = None
) -> None:
    """One box of bounded height, however many the lines."""
    if not lines:
        return
    more = [f"And {len(lines) - _MOST_PROBLEMS:,} more."] if lines[_MOST_PROBLEMS:] else []
    with st.container(key=f"notice-{key}"):
        alert("\n\n".join(map(escape, lines[:_MOST_PROBLEMS] + more)))
        if dismiss is not None:
            st.button(
                "Dismiss", key=f"dismiss-{key}", icon=":material/close:", type="tertiary", on_click=dismiss
            )
