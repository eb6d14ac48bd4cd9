"""Finds classes that were not in the subset read on opening, in a data set with no class list."""

import contextlib
import functools
import tempfile
import uuid
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from vizaug.core.errors import InputError
from vizaug.io.annotations import AnnotationFile, build_class_table, read_annotations
from vizaug.io.annotations.model import ClassKey
from vizaug.io.datasets.entries import Layout, SampleFiles
from vizaug.io.datasets.file_tree import FileTree
from vizaug.io.datasets.labels import Labels
from vizaug.io.datasets.labels_file import read_labels
from vizaug.io.masks import RawMask
from vizaug.io.masks.extending import extend_scheme, next_free_id, try_extend_scheme
from vizaug.io.raw_samples import read_any_mask, read_raw_sample

FileLister = Callable[[], tuple[FileTree, Layout]]


class ClassScanner:
    """Reads all masks or annotation files once, on first use.

    It is pickled with every sample, so it holds a function that lists the files, and not the list. Copies in
    other processes share the result through a temporary file, since a DataLoader restarts its workers every
    epoch.
    """

    def __init__(self, initial_labels: Labels, list_files: FileLister) -> None:
        self._initial_labels, self.list_files = initial_labels, list_files
        self._folder, self._name = _cache_folder(), uuid.uuid4().hex
        self._result: Labels | None = None

    def labels(self) -> Labels:
        """The initial labels, extended by the classes of all files. Existing ids do not change."""
        if self._result is None:
            self._result = self._load_or_scan()
        return self._result

    def classes(self) -> Mapping[int, str]:
        return dict(self.labels().classes)

    def labels_for(self, mask: RawMask) -> Labels:
        """Labels that cover a mask with a new class. A new grey id needs no scan of the other masks."""
        return try_extend_scheme(self._initial_labels, mask) or self.labels()

    def _load_or_scan(self) -> Labels:
        from filelock import FileLock

        # A pickled sample may outlive the temporary folder of the process that made it.
        folder = self._folder if self._folder and self._folder.is_dir() else _cache_folder()
        if folder is None or not folder.is_dir():
            return self._scan()
        path = folder / f"{self._name}.json"
        with FileLock(path.with_suffix(".lock")):
            if path.exists():
                initial = self._initial_labels
                return replace(read_labels(path), doubt=initial.doubt, _former_roles=initial._former_roles)
            labels = self._scan()
            with contextlib.suppress(InputError):  # on a full disk, other processes scan again
                labels.save(path)
            return labels

    def _scan(self) -> Labels:
        tree, layout = self.list_files()
        if self._initial_labels.kind == "none":
            return _add_annotated_classes(self._initial_labels, tree, layout)
        return extend_scheme(self._initial_labels, _read_masks(tree, layout))


def read_entry_mask(tree: FileTree, entry: SampleFiles) -> RawMask | None:
    """Reads an entry's mask, without decoding its image where possible."""
    if entry.mask is None:
        return None
    if entry.mask_parts:
        return tree.read_sample(entry, expect_2d=False).mask
    image, mask = tree.file(entry.name), tree.file(entry.mask)
    try:
        return read_any_mask(mask, image)
    except InputError:  # only its image shows that an array of a few slices is a volume
        return read_raw_sample([image], mask).mask


def _read_masks(tree: FileTree, layout: Layout) -> Iterator[RawMask]:
    for entry in layout.entries:
        with contextlib.suppress(InputError):  # it is reported when its sample is read
            if mask := read_entry_mask(tree, entry):
                yield mask


def _add_annotated_classes(labels: Labels, tree: FileTree, layout: Layout) -> Labels:
    files: dict[ClassKey, AnnotationFile] = {}  # one file for each class
    for entry in layout.entries:
        if isinstance(entry.annotation, str):
            with contextlib.suppress(InputError):
                file = read_annotations(tree.file(entry.annotation))
                files |= {category.key: replace(file, pictures=()) for category in file.categories}
    table = build_class_table(files.values())
    classes, numbers, names = dict(labels.classes), dict(labels.remap), dict(labels.names)
    for key, id_ in table.ids.items():
        if id_ in (0, table.ignore) or key in numbers or key in names:
            continue
        is_free = isinstance(key, int) and id_ not in classes and id_ != labels.ignore
        new_id = id_ if is_free else next_free_id([*classes, labels.ignore or 0])
        classes[new_id] = table.classes[id_]
        if isinstance(key, int):
            numbers[key] = new_id
        else:
            names[key] = new_id
    return replace(labels, classes=dict(sorted(classes.items())), remap=numbers, names=names)


def _cache_folder() -> Path | None:
    """None where nothing can be written."""
    with contextlib.suppress(OSError):
        return Path(_temporary_directory().name)
    return None


@functools.cache
def _temporary_directory() -> "tempfile.TemporaryDirectory[str]":
    """Kept by the cache until the process ends, and removed then."""
    return tempfile.TemporaryDirectory(prefix="vizaug-classes-", ignore_cleanup_errors=True)
