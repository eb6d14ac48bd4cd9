"""The "Labels and files" dialog: the user corrects how labels are read, and sees which files were skipped."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from vizaug.core.text import pluralise
from vizaug.io.datasets import LABELS_FILE_NAME, Dataset, Labels
from vizaug.io.datasets.labels import encode_labels
from vizaug.io.masks.scheme import MaskKind
from vizaug.io.source import File
from vizaug.views.choices import tabs
from vizaug.views.dataset_store import DatasetStore
from vizaug.views.label_table import apply_label_edits, label_rows
from vizaug.views.progress import progress_callback
from vizaug.views.text import error_message, quote_backticks
from vizaug.views.widgets import (
    Alert,
    Button,
    Dialog,
    Download,
    Row,
    Select,
    Table,
    Task,
    Text,
    TextInput,
    Toggle,
    Uploader,
    Widget,
    Widgets,
)  # fmt: skip
from vizaug.views.workspace import Workspace

_KINDS: dict[MaskKind, str] = {
    "ids": "Grey ids",
    "binary": "Binary",
    "palette": "Palette indices",
    "color": "One colour a class",
    "hisdb": "DIVA-HisDB",
}
_MAX_LISTED = 5000


@dataclass
class DataDialogState:
    """`labels` and `rows` are the edits that are not applied yet. Opening the dialog drops them."""

    is_open: bool = False
    is_scanning: bool = False
    labels: Labels = field(default_factory=lambda: Labels(kind="none", classes={}))
    rows: list[dict[str, Any]] = field(default_factory=list)
    error: str = ""

    def edit(self, labels: Labels) -> None:
        self.labels, self.rows, self.error = labels, [dict(row) for row in label_rows(labels)], ""


def describe_labels(store: DatasetStore) -> str:
    """One line on what kind of labels the open data has."""
    data, label = store.data, store.loaded().sample.label
    if isinstance(label, int):
        return f"A folder a class. This one is {data.labels.classes.get(label, 'ignored')}."
    has_labels = data.labels.classes and data.notes
    return quote_backticks(data.notes[0]) if has_labels else "No labels. Upload masks or annotation files."


def open_dialog(workspace: Workspace, tab: Literal["Labels", "Files"]) -> None:
    state = workspace.state(DataDialogState)
    state.is_open, state.is_scanning, workspace.choices["dialog-tab"] = True, False, tab
    state.edit(workspace.store.data.labels)


def data_dialog(workspace: Workspace) -> Widgets:
    store, state = workspace.store, workspace.state(DataDialogState)
    if state.is_open:
        contents = tabs(
            workspace, "dialog-tab", {"Labels": _labels(store, state), "Files": _files(store, state)}
        )
        yield Dialog("data-dialog", "Labels and files", lambda: setattr(state, "is_open", False), contents)


def _labels(store: DatasetStore, state: DataDialogState) -> Widgets:
    yield Text(describe_labels(store))
    if not store.data.labels.classes:
        return

    def attempt(action: Callable[[], object]) -> None:
        try:
            action()
        except Exception as error:
            state.error = error_message(error)

    def apply(labels: Labels | File | None) -> None:
        store.set_labels(labels)
        state.is_open = False

    def read_as(kind: MaskKind) -> None:
        own = store.data.labels
        attempt(lambda: state.edit(own if kind == own.kind else store.data.labels_as(kind)))

    if state.labels.kind != "none":
        yield Select("mask-kind", "Read the masks as", _KINDS, state.labels.kind, read_as)
    cells = (_cells(index, row) for index, row in enumerate(state.rows))
    yield Table("Classes", ["In the files", "Id", "Name", "Ignored"], cells)
    yield Text(
        "Edit a cell, then apply. Classes with one id merge. This holds for the whole data set, on every "
        "page; your files stay as they are.",
        style="caption",
    )
    edited: Dataset | None = None
    try:
        edited = store.data.with_labels(apply_label_edits(state.labels, state.rows))
    except Exception as error:
        yield Alert("error", error_message(error))
    yield Row(
        Button(
            "labels-apply",
            "Apply",
            lambda: attempt(lambda: apply(apply_label_edits(state.labels, state.rows))),
            style="primary",
            disabled=edited is None,
        ),
        Button(
            "labels-undo", "Undo corrections", lambda: apply(None), disabled=store.source.corrected is None
        ),
        Download(
            "labels-download",
            "Download",
            LABELS_FILE_NAME,
            # A labels file lists every class, so it includes those of files that have not been read yet.
            lambda: encode_labels((edited or store.data)._all_labels()),
            disabled=edited is None,
            help="The table as a file for --labels and open_dataset(labels=).",
        ),
        Uploader(
            "upload-labels", "Upload a labels file", lambda it: attempt(lambda: apply(it[0])), css="grow"
        ),
    )
    if state.error:
        yield Alert("error", state.error)


def _cells(index: int, row: dict[str, Any]) -> list[str | Widget]:
    def cell(kind: Callable[..., Widget], column: str, value: object) -> Widget:
        label = f"{column.title()} of row {index + 1}"
        return kind(
            f"label-{column}-{index}", label, value, lambda new: row.update({column: new}), hide_label=True
        )

    texts = [cell(TextInput, column, str(row[column])) for column in ("id", "name")]
    return [row["stored"], *texts, cell(Toggle, "ignored", row["ignored"])]


def _files(store: DatasetStore, state: DataDialogState) -> Widgets:
    source, problems = store.source, store.data.problems
    yield Text(source.bundled.note if source.bundled else store.data.layout)
    for note in dict.fromkeys([*store.data.notes, *store.loaded().notes]):
        yield Text(quote_backticks(note), style="caption")
    if problems:
        rows = [(name, quote_backticks(reason)) for name, reason in problems[:_MAX_LISTED]]
        yield Table("Files left out or in doubt", ["File", "Why"], rows, css="prose")
    if source.bundled is not None:
        return

    def scan() -> None:
        store.scan_all(progress_callback("samples"))
        state.edit(store.data.labels)

    def close() -> None:
        store.close()
        state.is_open = False

    if state.is_scanning:
        yield Task("scan", scan, lambda: setattr(state, "is_scanning", False))
        return
    about = "Opening reads a spread of the files. This reads them all, and finds classes that it missed."
    label, report = (
        f"Download {pluralise(len(problems), 'reason')}",
        lambda: "".join(f"{it}\n" for it in problems),
    )
    yield Row(
        Button(
            "check",
            "Check every file",
            lambda: setattr(state, "is_scanning", True),
            icon="fact_check",
            help=about,
        ),
        Download("download-problems", label, "problems.txt", report) if problems else None,
        Button("close-upload", "Close this upload", close, icon="delete") if source.upload else None,
    )
