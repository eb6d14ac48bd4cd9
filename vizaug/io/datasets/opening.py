"""`open_dataset`: lists a source's files, infers their layout, and builds the Dataset."""

from __future__ import annotations  # keeps the signatures in help() short

import functools
import gc
import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

from vizaug.core.errors import InputError
from vizaug.io.annotations.tables.reading import is_table_name
from vizaug.io.datasets.class_files import find_class_files
from vizaug.io.datasets.dataset import Dataset
from vizaug.io.datasets.entries import Layout
from vizaug.io.datasets.file_tree import FileTree, tree_from_files, tree_from_folder
from vizaug.io.datasets.labels import Labels
from vizaug.io.datasets.labels_file import read_labels
from vizaug.io.datasets.layout import complete_layout, pair_files
from vizaug.io.datasets.roles import Role
from vizaug.io.datasets.unfinished import UNFINISHED_PROBLEM, is_unfinished
from vizaug.io.source import File, MemoryFile, absolute_path, file_path


def open_dataset(
    source: File | Iterable[File],
    labels: Labels | File | None = None,
    *,
    images: str | None = None,
    masks: str | None = None,
) -> Dataset:
    """Opens a folder, a zip or a list of files as a lazy sequence of samples.

    The layout is detected from the file names: parallel folders, suffixes such as _mask, Pascal VOC, COCO,
    YOLO, LabelMe, Cityscapes, nnU-Net, or one folder per class. Files that pair by name form one sample, and
    `.roles` says which are read as bands, masks, depth or a second picture.
    Up to 256 evenly spaced samples and 2,000
    annotation files are read at once, to infer the labels. Unpaired and unreadable files are in `.problems`.

    Args:
        source: A folder, a zip, or a list of files and zips. A data.yaml, COCO or CSV file opens its folder.
        labels: A `Labels`, or a file from `Labels.save`, to use in place of the inferred labels.
        images: A glob pattern for the images, such as "scans/*_raw.tif", if the layout is not detected.
            It takes `*`, `?`, `[a-z]` and `**`, matches at any depth, and may name a folder.
        masks: The same for the masks or annotation files, such as "truth/*.png". Files are paired where the
            wildcards match the same text, else by name.

    Returns:
        A `Dataset` of `Sample`.

    Raises:
        InputError: There is nothing to open, a pattern matches no file, or `labels` does not fit.

    Example:
        >>> va.open_dataset("sample_data", images="tissue.png", masks="tissue_mask.png").names
        ('tissue.png',)
    """
    is_single = isinstance(source, str | bytes | os.PathLike | MemoryFile) or not isinstance(source, Iterable)
    files: list[File] = [source] if is_single else list(source)  # type: ignore[list-item, arg-type]
    title = file_path(files[0]) if len(files) == 1 else f"The {len(files)} files"
    if labels is not None and not isinstance(labels, Labels):
        labels = read_labels(labels)
    tree, layout = _list_files(files, images, masks, None if labels is None else labels.roles)
    if is_unfinished(tree):
        layout.problems.insert(0, UNFINISHED_PROBLEM)
        warnings.warn(f"{title}: {UNFINISHED_PROBLEM.reason}", stacklevel=2)
    if not layout.entries:
        reasons = "".join(f" {problem}" for problem in layout.problems[:3])
        raise InputError(
            f"{title}: There is no picture or volume here, among {len(tree.files):,} files. Open the folder "
            f"that holds the pictures together with their labels.{reasons}"
        )
    if labels is None and (labels_name := layout.class_files.get("labels")):
        labels = read_labels(tree.file(labels_name))
        layout.notes.append(f"The labels come from {labels_name}.")
    files = [absolute_path(file) if isinstance(file, str | os.PathLike) else file for file in files]
    return Dataset(tree, layout, labels, list_files=functools.partial(_list_files, files, images, masks))


def _list_files(
    files: list[File], images: str | None, masks: str | None, roles: Mapping[str, Role] | None = None
) -> tuple[FileTree, Layout]:
    with pause_gc():
        tree, named_file = _build_tree(files)
        masks = masks or named_file
        layout = pair_files(tree, find_class_files(tree), images, masks, roles)
        complete_layout(tree, layout, only_listed=masks is not None)
    return tree, layout


@contextmanager
def pause_gc() -> Iterator[None]:
    """Pauses garbage collection, which is slow while many long-lived objects are made for each file."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _build_tree(files: list[File]) -> tuple[FileTree, str | None]:
    """Lists the files. If the source is one COCO file or table, also returns its name in the tree."""
    if len(files) != 1 or not isinstance(files[0], str | os.PathLike):
        return tree_from_files(files), None
    path = absolute_path(files[0])
    if not file_path(files[0]) or not os.path.lexists(path):
        raise InputError(f"{files[0] or repr('')}: There is no such folder or file. Check the path.")
    if path.is_dir():
        return tree_from_folder(path), None
    if path.suffix.lower() in (".yaml", ".yml") or path.name == "dataset.json":
        tree = tree_from_folder(path.parent)
        others = [name for name in tree.files if name.endswith((".yaml", ".yml")) and name != path.name]
        for name in others:
            del tree.files[name]
        return tree, None
    if path.suffix.lower() == ".json" or is_table_name(path.name):
        root = path.parent.parent if path.parent.name.lower() == "annotations" else path.parent
        return tree_from_folder(root), path.relative_to(root).as_posix()
    return tree_from_files(files), None
