"""Infers a data set's `Labels` and value ranges from an evenly spaced subset of its files."""

import contextlib
import itertools
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

from vizaug.core.errors import InputError
from vizaug.core.tensors import dtype_name
from vizaug.io.annotations import (
    AnnotationFile,
    ClassList,
    ClassTable,
    build_class_table,
    read_annotations,
    read_class_list,
)
from vizaug.io.annotations.model import SELF_DESCRIBING_FORMATS, SHARED_FORMATS
from vizaug.io.annotations.parsing import read_bytes
from vizaug.io.annotations.voc import may_be_zero_based
from vizaug.io.datasets.assembly import class_numbers
from vizaug.io.datasets.class_maps import ClassMap, read_class_map
from vizaug.io.datasets.entries import Layout, Problem, SampleFiles
from vizaug.io.datasets.file_tree import FileTree
from vizaug.io.datasets.labels import Labels
from vizaug.io.datasets.mask_classes import VOC_CLASSES, apply_class_map, cityscapes_scheme
from vizaug.io.masks import LabelScheme, RawMask, infer_scheme
from vizaug.io.masks.scheme import MaskKind
from vizaug.io.notes import filter_warnings

# Called with (done, total).
ProgressCallback = Callable[[int, int], None]

# The subset is limited by files and pixels, not by time, so that every machine infers the same labels.
_MAX_ENTRIES = 256
_MAX_PIXELS = 48_000_000
_MIN_ENTRIES = 2
_PIXELS_PER_FILE = 40_000  # what opening a slice of a DICOM series costs, however small it is
_MAX_ANNOTATION_FILES = 2000
_VOC_NAME = re.compile(r"VOC20\d\d|(^|/)20(0[7-9]|1[0-2])_\d{6}\.")
# Appended to the error of an unreadable label file.
SKIPPED_SUFFIX = " {} is left out with it."
STACK_AMONG_PICTURES = (
    "It is a stack of slices among pictures, and is read as a volume. Move it out, or save one slice."
)


@dataclass
class InferredLabels:
    """The result of `infer_labels`. `table` is set for annotations, and `unreadable` holds entry names.

    With `expect_2d`, the pages of a TIFF are channels and not slices. `may_miss_classes` means that there is
    no class list and some label files were not read. `has_pictures` means that most samples are 2D.
    """

    labels: Labels
    table: ClassTable | None = None
    expect_2d: bool = False
    may_miss_classes: bool = False
    has_pictures: bool = False
    unreadable: set[str] = field(default_factory=set)
    problems: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def infer_labels(
    tree: FileTree,
    layout: Layout,
    *,
    infer: bool = True,
    kind: MaskKind | None = None,
    read_all: bool = False,
    progress: ProgressCallback | None = None,
) -> InferredLabels:
    """With `infer=False` the masks are only checked, for when the user has given the labels."""
    scanner = _DatasetScanner(tree, layout, read_all, progress)
    result = scanner.result
    files = scanner.read_annotation_files()
    scheme = scanner.infer_mask_scheme(infer, kind)
    if scheme is not None and (numbers := class_numbers(layout.groups)):
        classes = {0: "background"} | {number: name for name, number in numbers.items()}
        result.labels = Labels("ids", classes, names=numbers)
    elif scheme is not None:
        result.labels = Labels(**vars(scanner.name_classes(scheme, files)))
    elif folders := sorted({entry.folder for entry in layout.entries if entry.folder}):
        names = {name: id_ for id_, name in enumerate(folders)}
        result.labels = Labels("none", dict(enumerate(folders)), names=names)
    if layout.annotation_format:
        class_list = scanner.class_list()
        table = result.table = build_class_table(files, class_list)
        if scheme is None:
            is_declared = class_list is not None or layout.annotation_format in SHARED_FORMATS
            result.may_miss_classes = scanner.skips_annotations and not is_declared
            result.labels = Labels(
                "none",
                table.classes,
                ignore=table.ignore,
                remap={key: id_ for key, id_ in table.ids.items() if isinstance(key, int)},
                names={key: id_ for key, id_ in table.ids.items() if isinstance(key, str)},
            )
        else:
            scanner.link_objects(files)
    roles = layout.corrections
    result.labels = replace(result.labels, value_ranges=scanner.ranges, roles=roles, _former_roles=roles)
    scanner.report_stacks()
    return result


def bit_reversed_order(count: int) -> Iterator[int]:
    """Yields 0 to count - 1 in an order such that every prefix covers the range evenly."""
    bits = max(count - 1, 1).bit_length()
    return (index for step in range(2**bits) if (index := int(f"{step:0{bits}b}"[::-1], 2)) < count)


class _DatasetScanner:
    def __init__(
        self, tree: FileTree, layout: Layout, read_all: bool, progress: ProgressCallback | None
    ) -> None:
        self.tree, self.layout, self.read_all, self.progress = tree, layout, read_all, progress
        self.result = InferredLabels(Labels("none", {}), expect_2d=_expects_2d(tree, layout))
        self.ranges: dict[str, tuple[float, float]] = {}
        self.current = layout.entries[0]
        self.good_masks = 0
        self.is_volume: dict[str, bool] = {}
        self.unread_masks = sum(bool(entry.mask) for entry in layout.entries)
        self.skips_annotations = not read_all and len(layout.entries) > _MAX_ANNOTATION_FILES

    def read_annotation_files(self) -> list[AnnotationFile]:
        files = list(self.layout.shared_files)
        for entry in self._subsample(self.layout.entries, _MAX_ANNOTATION_FILES):
            if isinstance(entry.annotation, str):
                try:
                    files.append(replace(read_annotations(self.tree.file(entry.annotation)), pictures=()))
                except InputError as error:
                    self._skip_entry(entry, error)
        if self.layout.annotation_format == "voc" and self.skips_annotations:
            files += [] if any(file.is_zero_based for file in files) else self._find_zero_based_file()
        return files

    def _find_zero_based_file(self) -> list[AnnotationFile]:
        """Searches all VOC files for zero-based boxes, since one decides for all. Ignores its classes."""
        for entry in self.layout.entries:
            if isinstance(entry.annotation, str):
                file = self.tree.file(entry.annotation)
                with contextlib.suppress(InputError):  # it is reported when its sample is read
                    if may_be_zero_based(read_bytes(file)) and read_annotations(file).is_zero_based:
                        return [AnnotationFile(entry.annotation, "voc", (), (), is_zero_based=True)]
        return []

    def class_list(self) -> ClassList | None:
        """Reads the class list, and reports any that differ: labelling tools write one into each folder."""
        source = self.layout.class_files.get("yaml") or self.layout.class_files.get("list")
        if source is None and self.layout.annotation_format in ("table", "yolo"):
            class_map = self._find_class_map([])
            is_usable = class_map and (0 in class_map.names or self.layout.annotation_format == "table")
            return class_map.to_list() if class_map and is_usable else None
        if source is None or self.layout.annotation_format in SELF_DESCRIBING_FORMATS:
            return None
        ending = "/" + source.rpartition("/")[2]
        lists = []
        others = [name for name in self.tree.files if name.endswith(ending) and name != source]
        if self.layout.annotation_format == "yolo" and self.layout.class_files.get("yaml"):
            # The labelling tool's classes.txt shows what the class numbers originally meant.
            others += [name for name in self.tree.files if f"/{name}".endswith("/classes.txt")]
        for name in [source, *others]:
            try:
                lists.append(read_class_list(self.tree.file(name)))
            except InputError as error:
                self.result.problems.append(self.tree.problem(name, error))
        for other in lists[1:]:
            if not other.names.items() <= lists[0].names.items():
                reason = f"It differs from {lists[0].source}, which is used for all files. Make them agree."
                self.result.problems.append(Problem(other.source, reason))
        return lists[0] if lists else None

    def infer_mask_scheme(self, infer: bool, kind: MaskKind | None) -> LabelScheme | None:
        masks = self._read_masks()
        first = next(masks, None)
        if first is None:
            return None
        if not infer or (self.layout.title == "Cityscapes" and kind is None):
            for _ in masks:
                pass
            return cityscapes_scheme("labeltrainids" in first.name.lower()) if infer else None
        try:
            return infer_scheme(itertools.chain([first], masks), kind, self._skip_mask)
        except InputError:
            if self.good_masks:
                raise
            return None

    def name_classes(self, scheme: LabelScheme, files: list[AnnotationFile]) -> LabelScheme:
        if self.layout.title == "Cityscapes":
            return scheme
        self.result.may_miss_classes = self.unread_masks > 0
        if (class_map := self._find_class_map(files)) is None:
            return scheme
        if (result := apply_class_map(scheme, class_map)) is None:
            note = f"Nothing says which value is which class of {class_map.source}: name them."
            self.result.notes.append(note)
            return scheme
        self.result.may_miss_classes = False
        self.result.notes.append(f"The classes come from {class_map.source}.")
        return result

    def link_objects(self, files: list[AnnotationFile]) -> None:
        """Links annotated objects to the masks' ids by class name."""
        labels = self.result.labels
        names = labels._name_to_id()
        if any(category.name in names for file in files for category in file.categories):
            self.result.labels = replace(labels, names=names)
        elif any(file.categories for file in files):
            self.result.notes.append(
                "The XML files' objects are not used, since nothing says which mask id is which of their "
                "classes. Add a class_names.txt."
            )

    def report_stacks(self) -> None:
        """Names the volumes in a data set of pictures, which no batch can hold together."""
        stacks = [name for name, is_volume in self.is_volume.items() if is_volume]
        if 2 * len(stacks) <= len(self.is_volume):
            self.result.has_pictures = True
            self.result.problems += [Problem(name, STACK_AMONG_PICTURES) for name in stacks]

    def _find_class_map(self, files: list[AnnotationFile]) -> ClassMap | None:
        for kind in ("map", "list", "yaml"):
            if name := self.layout.class_files.get(kind):
                try:
                    return read_class_map(self.tree.file(name), is_table=kind == "map")
                except InputError as error:
                    self.result.problems.append(self.tree.problem(name, error))
        used = {category.name for file in files for category in file.categories}
        # Names such as cat and dog alone are no evidence, so the file names must be VOC's too.
        if used and used <= set(VOC_CLASSES) and _VOC_NAME.search(self.layout.entries[0].name):
            return ClassMap("Pascal VOC's list", dict(enumerate(VOC_CLASSES)), is_numbered=True)
        return None

    def _read_masks(self) -> Iterator[RawMask]:
        """Yields the subset's masks. Images are read too, for their value range and to check sizes."""
        entries, pixels, read_count = self.layout.entries, 0, 0
        groups = [[entry for entry in entries if bool(entry.mask) == has_mask] for has_mask in (True, False)]
        order = [entry for group in groups for entry in self._subsample(group, _MAX_ENTRIES)]
        for done, entry in enumerate(order):
            is_enough = done >= _MAX_ENTRIES or (pixels > _MAX_PIXELS and read_count >= _MIN_ENTRIES)
            if is_enough and not self.read_all:
                return
            if self.progress:
                self.progress(done, len(order))
            self.unread_masks -= bool(entry.mask)
            try:
                raw = self.tree.read_sample(entry, self.result.expect_2d)
            except InputError as error:
                self._skip_entry(entry, error)
                continue
            self.is_volume[entry.name] = raw.image.ndim == 4
            dtype = dtype_name(raw.image.dtype)
            low, high = raw.infer_value_range()
            lowest, highest = self.ranges.get(dtype, (low, high))
            self.ranges[dtype] = min(low, lowest), max(high, highest)
            for warning in filter_warnings(raw.notes):
                self.result.problems.append(Problem.from_warning(entry.name, warning))
            cost = max(raw.image[0].numel(), _PIXELS_PER_FILE * len(self.tree.members(entry.name)))
            pixels, read_count = pixels + cost, read_count + 1
            if raw.mask is not None:
                self.current = entry
                self.good_masks += 1
                yield raw.mask

    def _skip_mask(self, error: InputError) -> None:
        self.good_masks -= 1
        self._skip_entry(self.current, error)

    def _subsample(self, entries: list[SampleFiles], limit: int) -> Iterator[SampleFiles]:
        order = bit_reversed_order(len(entries))
        return (entries[index] for index in itertools.islice(order, None if self.read_all else limit))

    def _skip_entry(self, entry: SampleFiles, error: InputError) -> None:
        self.result.unreadable.add(entry.name)
        name, reason = self.tree.problem(entry.name, error)
        is_label = name == entry.annotation or name in entry.mask_files
        suffix = SKIPPED_SUFFIX.format(entry.name) if is_label else ""
        self.result.problems.append(Problem(name, reason + suffix))


def _expects_2d(tree: FileTree, layout: Layout) -> bool:
    """Whether the data must be 2D: it has annotation files, or an Ultralytics data.yaml with `channels`."""
    if layout.annotation_format is None and (name := layout.class_files.get("yaml")):
        with contextlib.suppress(InputError):
            return read_class_list(tree.file(name)).has_channels
    if layout.shared_files:
        return any(file.has_objects for file in layout.shared_files)
    return layout.annotation_format is not None
