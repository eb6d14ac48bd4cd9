"""`Dataset`: a lazy sequence of samples."""

from __future__ import annotations  # keeps the signatures in help() short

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
from vizaug.io.datasets.layout import with_roles
from vizaug.io.datasets.rare_classes import ClassScanner, FileLister, read_entry_mask
from vizaug.io.datasets.reader import SampleReader, complete_labels
from vizaug.io.datasets.role_changes import add_implied_roles, lack_classes
from vizaug.io.datasets.roles import GroupRole, describe_doubts
from vizaug.io.downscale import downscale_mask, downscale_sample
from vizaug.io.loading import LoadResult
from vizaug.io.masks import RawMask
from vizaug.io.masks.scheme import MaskKind
from vizaug.io.source import File
from vizaug.io.thumbnails import read_thumbnail

_MAX_WARNINGS = 5


class Dataset(Sequence[Sample]):
    """A lazy sequence of `Sample`. Create one with `open_dataset`, and not with this constructor.

    `data[i]` reads one sample, and a slice gives another Dataset. It can be pickled, and works in DataLoader
    workers. Reading a sample raises InputError, and adds to `problems`, if a file is damaged or has a class
    that the class list lacks. Methods that return a Dataset leave this one unchanged.

    Args:
        tree: The data set's files.
        layout: Which of them form each sample.
        labels: The labels to use, or None to infer them.
        read_all: Whether to infer from every file, and not from a subset.
        progress: Called with (done, total) while files are read.
        list_files: Lists the files again in a worker process, to scan for rare classes.

    Example:
        >>> data = va.open_dataset(["sample_data/astronaut.png", "sample_data/astronaut_mask.png"])
        >>> len(data), data[0].mask.shape
        (1, torch.Size([512, 512]))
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
        if labels is not None:
            labels = add_implied_roles(labels, layout)
            layout = with_roles(layout, labels.roles)
            labels = None if lack_classes(labels, layout) else labels
        inferred = infer_labels(tree, layout, infer=labels is None, read_all=read_all, progress=progress)
        self._entries = [entry for entry in layout.entries if entry.name not in inferred.unreadable]
        if not self._entries:
            first = " ".join(map(str, sorted(set(inferred.problems))[:3]))
            raise InputError(f"Nothing in the data set can be read. {first}")
        self._user_labels, self._inferred_labels = labels, inferred.labels
        final_labels = inferred.labels if labels is None else complete_labels(labels, inferred.labels, layout)
        scanner = None
        if labels is None and inferred.may_miss_classes:
            scanner = ClassScanner(final_labels, list_files or partial(_return_listing, tree, layout))
        self._reader = SampleReader(
            tree,
            layout,
            final_labels,
            inferred.table,
            inferred.expect_2d,
            scanner,
            has_pictures=inferred.has_pictures,
        )
        self._problems = frozenset([*layout.problems, *inferred.problems])
        self._read_problems: set[Problem] = set()  # met while reading samples, so they depend on the labels
        self._notes = (*layout.notes, *describe_doubts(layout.groups), *inferred.notes)
        self._warning_count = 0
        self._max_pixels = 0  # larger images are shrunk to this, unless it is 0

    def __len__(self) -> int:
        return len(self._entries)

    @overload
    def __getitem__(self, index: SupportsIndex) -> Sample: ...
    @overload
    def __getitem__(self, index: slice) -> Self: ...
    def __getitem__(self, index: SupportsIndex | slice) -> Sample | Self:
        if isinstance(index, slice):
            return self._with_entries(self._entries[index])
        loaded = self.explained(operator.index(index))
        for warning in loaded.warnings[: max(_MAX_WARNINGS - self._warning_count, 0)]:
            self._warning_count += 1
            warnings.warn(warning, stacklevel=2)
        return loaded.sample

    def __repr__(self) -> str:
        problems = f"; {len(self.problems):,} in .problems" if self.problems else ""
        return f"Dataset({self.layout}{problems})"

    @cached_property
    def names(self) -> tuple[str, ...]:
        """Each sample's `name`: its image's path inside the data set."""
        return tuple(entry.name for entry in self._entries)

    @cached_property
    def splits(self) -> Mapping[str, tuple[int, ...]]:
        """The sample indices of "train", "val" and "test", for those splits that exist."""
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
        """The `Labels` of all samples. In a large data set with no class list, first use reads all labels."""
        return self._reader.labels if self._reader.is_preview else self._all_labels()

    def _all_labels(self) -> Labels:
        """The labels including rare classes, which `labels` omits in a preview."""
        return self._reader.scanner.labels() if self._reader.scanner else self._reader.labels

    @property
    def notes(self) -> tuple[str, ...]:
        """A one-line description of the labels, followed by the choices made in opening."""
        labels, table = self._reader.labels, self._reader.inferred_table
        if labels.kind != "none":
            return (labels.description, *self._notes)
        if table is not None and labels.classes == table.classes:
            return (table.description, *self._notes)
        named = f"{len(labels.classes)} classes: {format_list(labels.classes.values())}."
        return (named, *self._notes) if labels.classes else self._notes

    @property
    def roles(self) -> tuple[GroupRole, ...]:
        """What each group of files is read as, and why. To correct one, set it in `Labels.roles`."""
        return tuple(group.row for group in self._reader.layout.groups)

    @property
    def problems(self) -> list[Problem]:
        """(name, reason) for each unpaired file, and each found unreadable or doubtful so far."""
        return sorted(self._problems | self._read_problems)

    @property
    def annotation_format(self) -> AnnotationFormat | None:
        """The annotation files' format, such as "coco", "yolo" or "voc", or None if there are none."""
        return self._reader.layout.annotation_format if self._reader.table else None

    @property
    def _annotation_table(self) -> ClassTable | None:
        """The class table for annotations, with `labels` applied."""
        return self._reader.table_for(self.labels)

    @property
    def original_numbers(self) -> dict[int, int]:
        """Class id to the class's number in the COCO or YOLO files. Merged classes give the first."""
        numbers = list(self.labels.remap.items()) if self.annotation_format == "yolo" else []
        for category in self._categories:
            if category.number is not None and category.key in self.labels.names:
                numbers.append((category.number, self.labels.names[str(category.key)]))
        return dict(sorted({id_: number for number, id_ in reversed(numbers)}.items()))

    @property
    def _categories(self) -> list[Category]:
        """The categories of all COCO files, for `vizaug apply` to write back."""
        columns = self._reader.table.keypoint_names if self._reader.table else ()
        categories = [category for file in self._reader.layout.shared_files for category in file.categories]
        return [reorder_category_keypoints(category, columns) for category in categories]

    def explained(self, index: int) -> LoadResult:
        """Reads sample `index`. The result has `.sample`, and `.notes` and `.warnings` on how it was read."""
        entry = self._entries[index]
        with self._record_problems(entry):
            loaded = self._reader.read(entry)
        self._read_problems.update(Problem.from_warning(entry.name, text) for text in loaded.warnings)
        return downscale_sample(loaded, self._max_pixels) if self._max_pixels else loaded

    def _thumbnail(self, index: int, side: int = 128) -> Sample:
        """The image without labels, at most `side` pixels per side. For a volume, its middle slice."""
        entry = self._entries[index]
        with self._record_problems(entry):
            reader, file = self._reader, self._reader.tree.file(entry.name)
            return read_thumbnail(file, side, reader.labels.value_ranges, reader.expect_2d)

    def mask(self, index: int) -> Tensor | None:
        """Returns `data[index].mask`, without reading the image if there is a mask file."""
        entry = self._entries[index]
        if raw_mask := self._raw_mask(index):
            with self._record_problems(entry):
                return self._reader.class_ids(raw_mask)[0]
        return self.explained(index).sample.mask if self._reader.table else None

    def _raw_mask(self, index: int) -> RawMask | None:
        """The mask file's stored values, or None if there is no mask file."""
        entry = self._entries[index]
        with self._record_problems(entry):
            mask = read_entry_mask(self._reader.tree, entry)
        return downscale_mask(mask, self._max_pixels) if mask and self._max_pixels else mask

    def _files(self, index: int) -> dict[str, list[File]]:
        """The sample's files, under the keys "image", "mask", "extras" and "annotation"."""
        entry = self._entries[index]
        names: dict[str, Sequence[object]] = {
            "image": entry.channels,
            "mask": entry.mask_files,
            "extras": [part.file for part in entry.extras],
            "annotation": [entry.annotation],
        }
        return {
            role: [self._reader.tree.file(name) for name in group if isinstance(name, str)]
            for role, group in names.items()
        }

    def split(self, name: str) -> Self:
        """Returns the samples of the split `name` ("train", "val" or "test"), with the same labels."""
        if name not in self.splits:
            choices = format_list(self.splits) if self.splits else ""
            hint = f"Choose from {choices}." if choices else "This data set has no splits."
            raise InputError(f"There is no split {name!r}. {hint}")
        return self.subset(self.splits[name])

    def subset(self, indices: Iterable[int]) -> Self:
        """Returns the samples at `indices`, in that order and with the same labels."""
        return self._with_entries([self._entries[index] for index in indices])

    def labeled(self) -> Self:
        """Returns only the samples that have their mask, annotations or class."""
        if self._reader.labels.kind != "none":
            return self._with_entries([entry for entry in self._entries if entry.mask])
        is_yolo = self.annotation_format == "yolo"
        return self._with_entries([entry for entry in self._entries if entry.is_labelled or is_yolo])

    def with_labels(self, labels: Labels | File) -> Self:
        """Returns the same samples read with `labels`: a `Labels`, or a file from `Labels.save`.

        With other `roles` the files form samples anew. If that changes the masks, so do the classes.
        """
        labels = labels if isinstance(labels, Labels) else read_labels(labels)
        layout = self._reader.layout
        labels = add_implied_roles(labels, layout)
        if labels.roles != layout.corrections or lack_classes(labels, layout):
            return self._with_roles(labels)
        other = self._with_entries(self._entries)
        other._user_labels = labels
        reader = self._reader
        labels = complete_labels(labels, self._inferred_labels, reader.layout)
        # A preview's labels may lack rare classes, so keep scanning for those after a correction.
        previous = reader.scanner if reader.is_preview else None
        scanner = ClassScanner(labels, previous.list_files) if previous else None
        other._reader = replace(reader, labels=labels, scanner=scanner)
        other._read_problems = set()
        return other

    def _with_roles(self, labels: Labels) -> Self:
        reader = self._reader
        layout = with_roles(reader.layout, labels.roles)
        if len(self._entries) < len(reader.layout.entries):
            files = {file for entry in self._entries for file in entry.pixel_files}
            entries = [entry for entry in layout.entries if not files.isdisjoint(entry.pixel_files)]
            layout = replace(layout, entries=entries or layout.entries)
        is_unchanged = (
            self._user_labels is None and replace(labels, roles=reader.labels.roles) == reader.labels
        )
        other = type(self)(reader.tree, layout, None if is_unchanged else labels)
        return other._for_preview(self._max_pixels) if reader.is_preview else other

    def labels_as(self, kind: MaskKind) -> Labels:
        """Infers the labels again, reading the masks as `kind` (see `Labels`). Pass them to `with_labels`."""
        if self._reader.labels.kind == "none" or kind == "none":
            raise InputError("Only mask files have a kind, and each has one. Keep the labels as they are.")
        return infer_labels(self._reader.tree, self._reader.layout, kind=kind).labels

    def surveyed(self, progress: ProgressCallback | None = None) -> Self:
        """Reads every file, not only the subset read on opening, and returns the samples that can be read.

        The labels are inferred again, unless they were given. `progress` is called with (done, total).
        """
        layout, total = replace(self._reader.layout, entries=self._entries), len(self)
        if not total:
            return self
        report = progress or (lambda done, total: None)
        other = type(self)(
            self._reader.tree,
            layout,
            self._user_labels,
            read_all=True,
            progress=lambda done, _: report(done // 2, total),
        )
        other._problems |= self._problems
        full_table, subset_table = self._reader.inferred_table, other._reader.inferred_table
        # The file that shows zero-based boxes may be outside this subset.
        if full_table and subset_table and full_table.is_zero_based:
            other._reader = replace(other._reader, inferred_table=replace(subset_table, is_zero_based=True))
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
        """A copy for the app, which shrinks large images and scans for rare classes only when it must."""
        other = copy.copy(self)
        other._reader = replace(self._reader, is_preview=True)
        other._max_pixels = max_pixels
        return other

    def _with_entries(self, entries: list[SampleFiles]) -> Self:
        other = copy.copy(self)
        for cached in ("names", "splits", "layout"):
            vars(other).pop(cached, None)
        other._entries = entries
        return other

    @contextlib.contextmanager
    def _record_problems(self, entry: SampleFiles) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self._read_problems.add(self._reader.tree.problem(entry.name, error))
            raise


def _return_listing(tree: FileTree, layout: Layout) -> tuple[FileTree, Layout]:
    return tree, layout
