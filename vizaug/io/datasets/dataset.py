"""A lazy sequence of samples."""

import contextlib
import copy
import operator
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Self, SupportsIndex, overload

from torch import Tensor

from vizaug.core.errors import InputError
from vizaug.core.sample import Sample
from vizaug.core.text import format_list, pluralise
from vizaug.io.annotations import AnnotationFormat, ClassTable
from vizaug.io.annotations.coco import reorder_category_keypoints
from vizaug.io.annotations.model import Category
from vizaug.io.datasets.entries import Layout, Problem, SampleFiles
from vizaug.io.datasets.file_tree import FileTree
from vizaug.io.datasets.label_inference import ProgressCallback, infer_labels
from vizaug.io.datasets.labels import Labels
from vizaug.io.datasets.labels_file import read_labels
from vizaug.io.datasets.rare_classes import ClassScanner, FileLister, read_entry_mask
from vizaug.io.datasets.reader import SampleReader, complete_labels
from vizaug.io.downscale import downscale_mask, downscale_sample
from vizaug.io.loading import LoadResult
from vizaug.io.masks import RawMask
from vizaug.io.masks.scheme import MaskKind
from vizaug.io.source import File
from vizaug.io.thumbnails import read_thumbnail

_MOST_WARNINGS = 5


class Dataset(Sequence[Sample]):
    """What `open_dataset` returns. `data[i]` reads one sample, and a slice gives another Dataset.

    It pickles, and works in DataLoader workers. Reading an entry raises InputError if a file is damaged or
    holds a class that a declared class list lacks, and adds it to `problems`. Methods that return a Dataset
    leave this one as it is.
    """

    def __init__(
        self,
        tree: FileTree,
        layout: Layout,
        labels: Labels | None,
        *,
        read_all: bool = False,
        progress: ProgressCallback | None = None,
        list_files: FileLister | None = None,
    ) -> None:
        settled = infer_labels(tree, layout, infer=labels is None, read_all=read_all, progress=progress)
        self._entries = [entry for entry in layout.entries if entry.name not in settled.unreadable]
        if not self._entries:
            first = " ".join(map(str, sorted(set(settled.problems))[:3]))
            raise InputError(f"Nothing in the data set can be read. {first}")
        self._given, self._found = labels, settled.labels
        chosen = settled.labels if labels is None else complete_labels(labels, settled.labels, layout)
        scanner = None
        if labels is None and settled.may_miss_classes:
            scanner = ClassScanner(chosen, list_files or partial(_as_listed, tree, layout))
        self._reader = SampleReader(tree, layout, chosen, settled.table, settled.expect_2d, scanner)
        self._problems = frozenset([*layout.problems, *settled.problems])
        self._met: set[Problem] = set()  # in reading entries, which depends on the labels
        self._notes = (*layout.notes, *settled.notes)
        self._warned = 0
        self._max_pixels = 0  # larger pictures are shrunk to this, unless it is 0

    def __len__(self) -> int:
        return len(self._entries)

    @overload
    def __getitem__(self, index: SupportsIndex) -> Sample: ...
    @overload
    def __getitem__(self, index: slice) -> Self: ...
    def __getitem__(self, index: SupportsIndex | slice) -> Sample | Self:
        if isinstance(index, slice):
            return self._with(self._entries[index])
        loaded = self.explained(operator.index(index))
        for warning in loaded.warnings[: max(_MOST_WARNINGS - self._warned, 0)]:
            self._warned += 1
            warnings.warn(warning, stacklevel=2)
        return loaded.sample

    def __repr__(self) -> str:
        problems = f"; {len(self.problems):,} in .problems" if self.problems else ""
        return f"Dataset({self.layout}{problems})"

    @cached_property
    def names(self) -> tuple[str, ...]:
        """Each sample's `name`: its picture's path inside the data set."""
        return tuple(entry.name for entry in self._entries)

    @cached_property
    def splits(self) -> Mapping[str, tuple[int, ...]]:
        """The indices in "train", "val" and "test", as far as the data set has them."""
        indices = defaultdict(list)
        for index, entry in enumerate(self._entries):
            indices[entry.split].append(index)
        return {split: tuple(indices[split]) for split in ("train", "val", "test") if split in indices}

    @cached_property
    def layout(self) -> str:
        """One line, such as "YOLO: 120 samples (train 100, val 20)"."""
        counts = Counter({split: len(indices) for split, indices in self.splits.items()})
        if counts and (rest := len(self) - counts.total()):
            counts["no split"] = rest
        parts = ", ".join(f"{split} {count:,}" for split, count in counts.items())
        count = pluralise(len(self), "sample")
        return f"{self._reader.layout.title}: {count}{f' ({parts})' if parts else ''}"

    @property
    def labels(self) -> Labels:
        """What the labels and the pictures' values mean, for every sample.

        In a large data set with no class list, the first use reads all masks or annotation files.
        """
        return self._reader.labels if self._reader.is_preview else self._all_labels()

    def _all_labels(self) -> Labels:
        """With the rare classes, which a preview's `labels` may lack."""
        return self._reader.scanner.labels() if self._reader.scanner else self._reader.labels

    @property
    def notes(self) -> tuple[str, ...]:
        """How the labels are read, in one line, and then the choices made in opening."""
        labels, table = self._reader.labels, self._reader.inferred_table
        if labels.kind != "none":
            return (labels.description, *self._notes)
        if table is not None and labels.classes == table.classes:
            return (table.description, *self._notes)
        named = f"{len(labels.classes)} classes: {format_list(labels.classes.values())}."
        return (named, *self._notes) if labels.classes else self._notes

    @property
    def problems(self) -> list[Problem]:
        """Files with no partner, and those found unreadable or doubtful so far, each with the reason."""
        return sorted(self._problems | self._met)

    @property
    def annotation_format(self) -> AnnotationFormat | None:
        """One of "coco", "yolo", "voc" and "labelme", or None if there are no annotation files."""
        return self._reader.layout.annotation_format if self._reader.table else None

    @property
    def _annotation_table(self) -> ClassTable | None:
        """How annotations are read: with `labels` applied, and with the keypoints' count and shape."""
        return self._reader.table_for(self.labels)

    @property
    def original_numbers(self) -> dict[int, int]:
        """Class id to the number that the COCO or YOLO files give the class. Of merged ones, the first."""
        numbers = list(self.labels.remap.items()) if self.annotation_format == "yolo" else []
        for category in self._categories:
            if category.number is not None and category.key in self.labels.names:
                numbers.append((category.number, self.labels.names[str(category.key)]))
        return dict(sorted({id_: number for number, id_ in reversed(numbers)}.items()))

    @property
    def _categories(self) -> list[Category]:
        """Those of all COCO files, for `vizaug apply` to write again."""
        columns = self._reader.table.keypoint_names if self._reader.table else ()
        files = self._reader.layout.coco_files
        return [
            reorder_category_keypoints(category, columns) for file in files for category in file.categories
        ]

    def explained(self, index: int) -> LoadResult:
        """The sample with the notes and warnings on how it was read."""
        entry = self._entries[index]
        with self._noting_problems(entry):
            loaded = self._reader.read(entry)
        self._met.update(Problem.from_warning(entry.name, text) for text in loaded.warnings)
        return downscale_sample(loaded, self._max_pixels) if self._max_pixels else loaded

    def _thumbnail(self, index: int, side: int = 128) -> Sample:
        """The picture alone, at most `side` pixels a side. Of a volume, its middle slice."""
        entry = self._entries[index]
        with self._noting_problems(entry):
            reader, file = self._reader, self._reader.tree.file(entry.name)
            return read_thumbnail(file, side, reader.labels.value_ranges, reader.expect_2d)

    def mask(self, index: int) -> Tensor | None:
        """`data[index].mask`. Where there is a mask file, the picture is not read."""
        entry = self._entries[index]
        if stored := self._raw_mask(index):
            with self._noting_problems(entry):
                return self._reader.class_ids(stored)[0]
        return self.explained(index).sample.mask if self._reader.table else None

    def _raw_mask(self, index: int) -> RawMask | None:
        """The mask file's values before `labels` gives them a meaning, or None if there is no such file."""
        entry = self._entries[index]
        with self._noting_problems(entry):
            mask = read_entry_mask(self._reader.tree, entry)
        return downscale_mask(mask, self._max_pixels) if mask and self._max_pixels else mask

    def _files(self, index: int) -> dict[str, list[File]]:
        """The entry's own files under "image", "mask" and "annotation", for `open_file` and the readers."""
        entry = self._entries[index]
        names = {"image": entry.channels, "mask": [entry.mask], "annotation": [entry.annotation]}
        return {
            role: [self._reader.tree.file(name) for name in group if isinstance(name, str)]
            for role, group in names.items()
        }

    def split(self, name: str) -> Self:
        """The samples of "train", "val" or "test", under the same labels."""
        if name not in self.splits:
            known = (
                f"Choose from {format_list(self.splits)}." if self.splits else "This data set has no splits."
            )
            raise InputError(f"There is no split {name!r}. {known}")
        return self.subset(self.splits[name])

    def subset(self, indices: Iterable[int]) -> Self:
        return self._with([self._entries[index] for index in indices])

    def labeled(self) -> Self:
        """Without the pictures that lack their mask, annotations or class."""
        if self._reader.labels.kind != "none":
            return self._with([entry for entry in self._entries if entry.mask])
        is_yolo = self.annotation_format == "yolo"
        return self._with([entry for entry in self._entries if entry.is_labelled or is_yolo])

    def with_labels(self, labels: Labels | File) -> Self:
        """The same samples under corrected labels, or under those of a labels file."""
        labels = labels if isinstance(labels, Labels) else read_labels(labels)
        other = self._with(self._entries)
        other._given = labels
        reader = self._reader
        labels = complete_labels(labels, self._found, reader.layout)
        # A preview shows only the classes seen so far, so correcting them declares no class list.
        scanner = (
            ClassScanner(labels, reader.scanner.list_files) if reader.scanner and reader.is_preview else None
        )
        other._reader = replace(reader, labels=labels, scanner=scanner)
        other._met = set()
        return other

    def labels_as(self, kind: MaskKind) -> Labels:
        """What the labels would be if the masks were of this kind. Pass the result to `with_labels`."""
        if self._reader.labels.kind == "none" or kind == "none":
            raise InputError("Only mask files have a kind, and each has one. Keep the labels as they are.")
        return infer_labels(self._reader.tree, self._reader.layout, kind=kind).labels

    def surveyed(self, progress: ProgressCallback | None = None) -> Self:
        """Reads every file, where opening read a spread, and leaves out the entries that fail.

        The labels are settled anew, unless they were given. `progress` is called with (done, total).
        """
        layout, total = replace(self._reader.layout, entries=self._entries), len(self)
        if not total:
            return self
        report = progress or (lambda done, total: None)
        other = type(self)(
            self._reader.tree,
            layout,
            self._given,
            read_all=True,
            progress=lambda done, _: report(done // 2, total),
        )
        other._problems |= self._problems
        whole, part = self._reader.inferred_table, other._reader.inferred_table
        if whole and part and whole.is_zero_based:  # the file that shows it may be outside this subset
            other._reader = replace(other._reader, inferred_table=replace(part, is_zero_based=True))
        readable = []
        for index in range(len(other)):
            with contextlib.suppress(InputError):
                other.explained(index)
                readable.append(index)
            report((total + index) // 2, total)
        report(total, total)
        other._max_pixels = self._max_pixels
        return other.subset(readable)

    def _for_preview(self, max_pixels: int) -> Self:
        """The samples for the app: the larger are shrunk, and only one-hot planes wait for rare classes."""
        other = copy.copy(self)
        other._reader = replace(self._reader, is_preview=True)
        other._max_pixels = max_pixels
        return other

    def _with(self, entries: list[SampleFiles]) -> Self:
        other = copy.copy(self)
        for cached in ("names", "splits", "layout"):
            vars(other).pop(cached, None)
        other._entries = entries
        return other

    @contextlib.contextmanager
    def _noting_problems(self, entry: SampleFiles) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self._met.add(self._reader.tree.problem(entry.name, error))
            raise


def _as_listed(tree: FileTree, layout: Layout) -> tuple[FileTree, Layout]:
    return tree, layout
