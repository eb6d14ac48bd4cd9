"""How the open data was read: its labels, which the user can correct, and the files left out."""

from typing import Literal, get_args

import streamlit as st

from vizaug.core.wording import counted
from vizaug.io.datasets import LABELS_FILE_NAME, Labels
from vizaug.io.datasets.labels_file import encode_labels
from vizaug.io.masks.scheme import Kind
from vizaug.io.source import MemoryFile
from vizaug.ui.corrections import corrected, label_rows
from vizaug.ui.progress import progress_bar
from vizaug.ui.shelf import Shelf
from vizaug.ui.text import escape, failures_as_messages, plain
from vizaug.ui.uploader import uploader

_KINDS = {
    "ids": "Grey ids",
    "binary": "Binary",
    "palette": "Palette indices",
    "color": "One colour a class",
    "hisdb": "DIVA-HisDB",
}
_REFUSAL = "labels:refusal"
_MOST_LISTED = 5000
_ROW_HEIGHT, _MOST_ROWS = 32, 8  # so that the buttons are in view in a window 720 px high


def reading(shelf: Shelf) -> str:
    """One line on what kind of labels the open data has."""
    data, label = shelf.data, shelf.loaded().sample.label
    if isinstance(label, int):
        return f"A folder a class. This one is {data.labels.classes.get(label, 'ignored')}."
    has_labels = data.labels.classes and data.notes
    return plain(data.notes[0]) if has_labels else "No labels. Upload masks or annotation files."


def data_dialog(shelf: Shelf, tab: Literal["Labels", "Files"]) -> None:
    @st.dialog("Labels and files", width="medium")
    def dialog() -> None:
        labels, files = st.tabs(["Labels", "Files"], default=tab)
        with labels, failures_as_messages():
            _labels_tab(shelf)
        with files, failures_as_messages():
            _files_tab(shelf)

    dialog()


def _labels_tab(shelf: Shelf) -> None:
    st.markdown(escape(reading(shelf)))
    labels = shelf.data.labels
    if not labels.classes:
        return
    with failures_as_messages():
        labels = _of_chosen_kind(shelf)
    rows = label_rows(labels)
    edited = st.data_editor(
        rows,
        key=f"labels-table-{labels.kind}",
        hide_index=True,
        row_height=_ROW_HEIGHT,
        height="content" if len(rows) <= _MOST_ROWS else _ROW_HEIGHT * (_MOST_ROWS + 1),
        column_config={
            "stored": st.column_config.TextColumn("In the files", disabled=True),
            "id": st.column_config.NumberColumn("Id", step=1, format="%d", required=True),
            "name": st.column_config.TextColumn("Name"),
            "ignored": st.column_config.CheckboxColumn("Ignored"),
        },
    )
    st.caption(
        "Edit a cell, then apply. Classes with one id merge. This holds for the whole data set, on every "
        "page; your files stay as they are."
    )
    data = None
    with st.container(), failures_as_messages():  # a download that failed when pressed could not say why
        data = shelf.data.with_labels(corrected(labels, edited))
    buttons = st.container(key="label-buttons", horizontal=True, gap="xsmall")
    apply = buttons.button("Apply", type="primary", key="labels-apply", disabled=data is None)
    undo = buttons.button("Undo corrections", key="labels-undo", disabled=shelf.source.corrected is None)
    buttons.download_button(
        "Download",
        # A labels file is a class list, so it must hold the classes that the table has not met yet.
        b"" if data is None else lambda: encode_labels(data._all_labels()),
        disabled=data is None,
        file_name=LABELS_FILE_NAME,
        key="labels-download",
        on_click="ignore",
        icon=":material/download:",
        help="The table as a file for `--labels` and `open_dataset(labels=)`.",
    )
    with buttons.container(key="labels-uploader"):
        _labels_uploader(shelf)
    if refusal := st.session_state.pop(_REFUSAL, ""):
        st.error(escape(refusal), icon=":material/error:")
    if apply or undo:
        shelf.correct(corrected(labels, edited) if apply else None)
        st.rerun()


def _labels_uploader(shelf: Shelf) -> None:
    def take(files: list[MemoryFile]) -> None:
        shelf.correct(files[0])
        st.rerun()

    uploader(
        "Upload a labels file", "upload-labels", take, lambda why: st.session_state.update({_REFUSAL: why})
    )


def _of_chosen_kind(shelf: Shelf) -> Labels:
    labels = shelf.data.labels
    if labels.kind == "none":
        return labels
    kinds: list[Kind] = [kind for kind in get_args(Kind) if kind in _KINDS]
    kind = st.selectbox("Read the masks as", kinds, kinds.index(labels.kind), _KINDS.__getitem__)
    if kind == labels.kind:
        return labels
    # Each edit of the table reruns the dialog, and settling labels reads many masks.
    if st.session_state.get("labels-as", ())[:2] != (shelf.data, kind):
        st.session_state["labels-as"] = (shelf.data, kind, shelf.data.labels_as(kind))
    settled: Labels = st.session_state["labels-as"][2]
    return settled


def _files_tab(shelf: Shelf) -> None:
    source, data = shelf.source, shelf.data
    st.markdown(escape(source.bundled.note if source.bundled else data.layout))
    for note in dict.fromkeys([*data.notes, *shelf.loaded().notes]):
        st.caption(escape(plain(note)))
    if problems := data.problems:
        rows = [{"File": name, "Why": plain(reason)} for name, reason in problems[:_MOST_LISTED]]
        if len(rows) <= _MOST_ROWS:
            st.table([{key: escape(text) for key, text in row.items()} for row in rows], border="horizontal")
        else:
            st.dataframe(rows, hide_index=True, row_height=2 * _ROW_HEIGHT, height=_ROW_HEIGHT * _MOST_ROWS)
    if source.bundled is not None:
        return
    buttons = st.container(horizontal=True, gap="xsmall")
    check = buttons.button(
        "Check every file",
        icon=":material/fact_check:",
        help="Opening reads a spread of the files. This reads them all, and finds classes that it missed.",
    )
    if problems:
        buttons.download_button(
            f"Download {counted(len(problems), 'reason')}",
            lambda: "".join(f"{problem}\n" for problem in problems).encode(errors="backslashreplace"),
            file_name="problems.txt",
            on_click="ignore",
            icon=":material/download:",
        )
    if source.upload and buttons.button("Close this upload", icon=":material/delete:"):
        shelf.close()
        st.rerun()
    if check:
        shelf.survey(progress_bar("samples"))
        st.rerun()
