"""The "Labels and files" dialog: the user corrects how labels are read, and sees which files were skipped."""

from typing import Literal

import streamlit as st

from vizaug.core.text import pluralise
from vizaug.io.datasets import LABELS_FILE_NAME, Labels
from vizaug.io.datasets.labels import encode_labels
from vizaug.io.masks.scheme import MaskKind
from vizaug.io.source import MemoryFile
from vizaug.ui.dataset_store import DatasetStore
from vizaug.ui.downloads import download_button
from vizaug.ui.label_table import apply_label_edits, label_rows
from vizaug.ui.progress import progress_bar
from vizaug.ui.text import escape_markdown, quote_backticks, show_errors
from vizaug.ui.uploader import uploader

_KINDS: dict[MaskKind, str] = {
    "ids": "Grey ids",
    "binary": "Binary",
    "palette": "Palette indices",
    "color": "One colour a class",
    "hisdb": "DIVA-HisDB",
}
_ERROR_KEY = "labels:refusal"
_MAX_LISTED = 5000
_ROW_HEIGHT, _MAX_ROWS = 32, 8  # so that the buttons are in view in a window 720 px high


def describe_labels(store: DatasetStore) -> str:
    """One line on what kind of labels the open data has."""
    data, label = store.data, store.loaded().sample.label
    if isinstance(label, int):
        return f"A folder a class. This one is {data.labels.classes.get(label, 'ignored')}."
    has_labels = data.labels.classes and data.notes
    return quote_backticks(data.notes[0]) if has_labels else "No labels. Upload masks or annotation files."


@st.dialog("Labels and files", width="medium")
def data_dialog(store: DatasetStore, tab: Literal["Labels", "Files"]) -> None:
    labels, files = st.tabs(["Labels", "Files"], default=tab)
    with labels, show_errors():
        _labels_tab(store)
    with files, show_errors():
        _files_tab(store)


def _labels_tab(store: DatasetStore) -> None:
    st.markdown(escape_markdown(describe_labels(store)))
    labels = store.data.labels
    if not labels.classes:
        return
    with show_errors():
        labels = _select_mask_kind(store)
    rows = label_rows(labels)
    edited = st.data_editor(
        rows,
        key=f"labels-table-{labels.kind}",
        hide_index=True,
        row_height=_ROW_HEIGHT,
        height="content" if len(rows) <= _MAX_ROWS else _ROW_HEIGHT * (_MAX_ROWS + 1),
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
    with st.container(), show_errors():  # checked now, since a download cannot show an error
        data = store.data.with_labels(apply_label_edits(labels, edited))
    buttons = st.container(key="label-buttons", horizontal=True, gap="xsmall")
    apply = buttons.button("Apply", type="primary", key="labels-apply", disabled=data is None)
    undo = buttons.button("Undo corrections", key="labels-undo", disabled=store.source.corrected is None)
    with buttons:
        download_button(
            "Download",
            # A labels file lists every class, so it includes those of files that have not been read yet.
            b"" if data is None else lambda: encode_labels(data._all_labels()),
            LABELS_FILE_NAME,
            key="labels-download",
            disabled=data is None,
            help="The table as a file for `--labels` and `open_dataset(labels=)`.",
        )
    with buttons.container(key="labels-uploader"):
        _labels_uploader(store)
    if refusal := st.session_state.pop(_ERROR_KEY, ""):
        st.error(escape_markdown(refusal), icon=":material/error:")
    if apply or undo:
        store.set_labels(apply_label_edits(labels, edited) if apply else None)
        st.rerun()


def _labels_uploader(store: DatasetStore) -> None:
    def set_labels(files: list[MemoryFile]) -> None:
        store.set_labels(files[0])
        st.rerun()

    uploader(
        "Upload a labels file",
        "upload-labels",
        set_labels,
        lambda why: st.session_state.update({_ERROR_KEY: why}),
    )


def _select_mask_kind(store: DatasetStore) -> Labels:
    labels = store.data.labels
    if labels.kind == "none":
        return labels
    kinds = list(_KINDS)
    kind = st.selectbox("Read the masks as", kinds, kinds.index(labels.kind), _KINDS.__getitem__)
    if kind == labels.kind:
        return labels
    # Cached, since each edit of the table reruns the dialog, and inferring labels reads many masks.
    if st.session_state.get("labels-as", ())[:2] != (store.data, kind):
        st.session_state["labels-as"] = (store.data, kind, store.data.labels_as(kind))
    inferred: Labels = st.session_state["labels-as"][2]
    return inferred


def _files_tab(store: DatasetStore) -> None:
    source, data = store.source, store.data
    st.markdown(escape_markdown(source.bundled.note if source.bundled else data.layout))
    for note in dict.fromkeys([*data.notes, *store.loaded().notes]):
        st.caption(escape_markdown(quote_backticks(note)))
    if problems := data.problems:
        rows = [{"File": name, "Why": quote_backticks(reason)} for name, reason in problems[:_MAX_LISTED]]
        if len(rows) <= _MAX_ROWS:
            escaped = [{column: escape_markdown(text) for column, text in row.items()} for row in rows]
            st.table(escaped, border="horizontal")
        else:
            st.dataframe(rows, hide_index=True, row_height=2 * _ROW_HEIGHT, height=_ROW_HEIGHT * _MAX_ROWS)
    if source.bundled is not None:
        return
    buttons = st.container(horizontal=True, gap="xsmall")
    check = buttons.button(
        "Check every file",
        icon=":material/fact_check:",
        help="Opening reads a spread of the files. This reads them all, and finds classes that it missed.",
    )
    if problems:
        with buttons:
            download_button(
                f"Download {pluralise(len(problems), 'reason')}",
                lambda: "".join(f"{problem}\n" for problem in problems).encode(errors="backslashreplace"),
                "problems.txt",
                key="download-problems",
            )
    if source.upload and buttons.button("Close this upload", icon=":material/delete:"):
        store.close()
        st.rerun()
    if check:
        store.scan_all(progress_bar("samples"))
        st.rerun()
