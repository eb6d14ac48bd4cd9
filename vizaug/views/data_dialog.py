"""The "Labels and files" dialog: the user corrects labels and roles, and sees which files were skipped."""

import contextlib
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Literal

from vizaug.core.errors import InputError
from vizaug.core.text import pluralise
from vizaug.io.datasets import LABELS_FILE_NAME, Dataset, Labels
from vizaug.io.datasets.labels import encode_labels
from vizaug.io.datasets.roles import ROLE_NAMES, GroupRole, Role
from vizaug.io.masks.scheme import MaskKind
from vizaug.io.source import File
from vizaug.views.choices import tabs
from vizaug.views.dataset_store import DatasetStore
from vizaug.views.label_table import LabelTable
from vizaug.views.progress import progress_callback
from vizaug.views.text import error_message, quote_backticks
from vizaug.views.widgets import Alert, Button, Dialog, Download, Row, Select, Table, Task, Text, Uploader
from vizaug.views.widgets.base import Widget, Widgets
from vizaug.views.workspace import Workspace

_KINDS: dict[MaskKind, str] = {
    "ids": "Grey ids",
    "binary": "Binary",
    "palette": "Palette indices",
    "color": "One colour a class",
    "hisdb": "DIVA-HisDB",
}
_MAX_LISTED = 5000


class DataDialog:
    """It is open while it has `data`. Its edits are for that data, and end with the dialog."""

    data: Dataset | None = None

    def open(self, data: Dataset, kind: MaskKind | None = None) -> None:
        self.table = LabelTable(data.labels_as(kind) if kind and kind != data.labels.kind else data.labels)
        self.data, self.is_scanning, self.error = data, False, ""
        self.roles: dict[str, Role] = {}  # the user's choices, by group, until they are applied

    def close(self) -> None:
        self.data = None

    def attempt(self, action: Callable[[], object]) -> None:
        """Keeps an error for the dialog to show, since it covers the page's notices."""
        try:
            action()
        except Exception as error:
            self.error = error_message(error)


def open_dialog(workspace: Workspace, tab: Literal["Labels", "Roles", "Files"]) -> None:
    workspace.choices["dialog-tab"] = tab
    workspace.state(DataDialog).open(workspace.store.data)


def data_dialog(workspace: Workspace) -> Widgets:
    store, dialog = workspace.store, workspace.state(DataDialog)
    if dialog.data is not store.data:  # new labels were applied, or another page shows other data
        return dialog.close()
    roles = {"Roles": _roles(store, dialog)} if store.data.roles and not store.source.bundled else {}
    contents = {"Labels": _labels(store, dialog), **roles, "Files": _files(store, dialog)}
    body = tabs(workspace, "dialog-tab", contents)
    error = Alert("error", dialog.error) if dialog.error else None
    yield Dialog("data-dialog", "Labels and files", dialog.close, body, error)


def _labels(store: DatasetStore, dialog: DataDialog) -> Widgets:
    yield Text(store.describe_labels())
    data, table = store.data, dialog.table
    if not table.labels.classes:
        return

    def apply() -> None:
        with contextlib.suppress(InputError):  # it is on the screen already
            labels = data.with_labels(table.edited()).labels
            dialog.attempt(lambda: store.set_labels(labels))

    def read_as(kind: MaskKind) -> None:
        dialog.attempt(lambda: dialog.open(data, kind))

    if table.labels.kind != "none":
        yield Select("mask-kind", "Read the masks as", _KINDS, table.labels.kind, read_as)
    yield from table.widgets()
    scope = "This holds for the whole data set, on every page; your files stay as they are."
    yield Text(f"Edit a cell, then apply. Classes with one id merge. {scope}", style="caption")
    add = Button("labels-add", "Add a class", table.add_row, icon="add")
    yield _actions(store, dialog, lambda: data.with_labels(table.edited()), apply, add)
    # What this raises is shown last, where it cannot move a button away from under a click.
    data.with_labels(table.edited())


def _roles(store: DatasetStore, dialog: DataDialog) -> Widgets:
    data = store.data

    def cells(row: GroupRole) -> list[str | Widget]:
        role, choose = dialog.roles.get(row.group, row.role), partial(dialog.roles.__setitem__, row.group)
        select = Select(f"role {row.group}", f"Role: {row.group}", ROLE_NAMES, role, choose, hide_label=True)
        why = "Please check. " * (not row.is_settled) + quote_backticks(row.reason)
        return [row.group, f"{row.count:,}", select, why]

    def edited() -> Dataset:
        confirmed = {row.group: row.role for row in data.roles if not row.is_settled}
        return data.with_labels(
            replace(data.labels, roles={**data.labels.roles, **confirmed, **dialog.roles})
        )

    yield Table("Roles", ["Files", "Count", "Read as", "Why"], map(cells, data.roles), css="prose roles")
    yield Text(
        "Files that pair by name form one sample. Correct or confirm their roles, then apply.",
        style="caption",
    )
    yield _actions(store, dialog, edited, lambda: dialog.attempt(lambda: store.set_labels(edited().labels)))


def _actions(
    store: DatasetStore,
    dialog: DataDialog,
    edited: Callable[[], Dataset],
    apply_edits: Callable[[], None],
    *more: Widget,
) -> Row:
    """The buttons under a table. `edited` gives the data as that table would have it."""

    def apply(labels: Labels | File | None) -> None:
        dialog.attempt(lambda: store.set_labels(labels))

    def labels_file() -> bytes:
        # It lists every class, so it includes those of files that have not been read yet.
        return encode_labels(edited()._all_labels())

    about = "The classes and roles as a file for --labels and open_dataset(labels=)."
    return Row(
        Button("labels-apply", "Apply", apply_edits, style="primary"),
        *more,
        Button(
            "labels-undo", "Undo corrections", lambda: apply(None), disabled=store.source.corrected is None
        ),
        Download("labels-download", "Download", LABELS_FILE_NAME, labels_file, help=about),
        Uploader("upload-labels", "Upload a labels file", lambda files: apply(files[0]), css="grow"),
    )


def _files(store: DatasetStore, dialog: DataDialog) -> Widgets:
    source, problems = store.source, store.data.problems
    yield Text(source.bundled.note if source.bundled else store.data.layout)
    for note in dict.fromkeys([*store.data.notes, *store.loaded().notes]):
        yield Text(quote_backticks(note), style="caption")
    if problems:
        rows = [(name, quote_backticks(reason)) for name, reason in problems[:_MAX_LISTED]]
        yield Table("Files left out or in doubt", ["File", "Why"], rows, css="prose")

    def scan() -> None:
        store.scan_all(progress_callback("samples"))
        dialog.open(store.data)

    scanning = partial(setattr, dialog, "is_scanning")
    if dialog.is_scanning:
        yield Task("scan", lambda: dialog.attempt(scan), lambda: scanning(False))
    elif source.bundled is None:
        about = "Opening reads a spread of the files. This reads them all, and finds classes that it missed."
        label, text = f"Download {pluralise(len(problems), 'reason')}", "".join(f"{it}\n" for it in problems)
        close = Button("close-upload", "Close this upload", store.close, icon="delete")
        yield Row(
            Button("check", "Check every file", lambda: scanning(True), icon="fact_check", help=about),
            Download("download-problems", label, "problems.txt", lambda: text) if problems else None,
            close if source.upload else None,
        )
