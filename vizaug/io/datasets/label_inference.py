"""Reads a spread of a data set's files, to settle once what their labels and values mean."""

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
from vizaug.io.annotations.parsing import read_bytes
from vizaug.io.annotations.voc import may_be_zero_based
from vizaug.io.datasets.class_maps import ClassMap, read_class_map
from vizaug.io.datasets.entries import Layout, Problem, SampleFiles
from vizaug.io.datasets.file_tree import FileTree
from vizaug.io.datasets.labels import Labels
from vizaug.io.datasets.mask_classes import VOC_CLASSES, apply_class_map, cityscapes_scheme
from vizaug.io.images import union_range
from vizaug.io.masks import LabelScheme, RawMask, infer_scheme
from vizaug.io.masks.scheme import MaskKind
from vizaug.io.raw_samples import read_raw_sample

# Told how many entries are read, and how many there are.
ProgressCallback = Callable[[int, int], None]

# Counted in files and pixels, not in time, so that every machine settles on the same labels.
_MOST_ENTRIES = 256
_MOST_PIXELS = 48_000_000
_FEWEST_ENTRIES = 2
_MOST_ANNOTATION_FILES = 2000
# Follows the reason why a label file cannot be read.
SKIPPED_SUFFIX = " {} is left out with it."


@dataclass
class InferredLabels:
    """`table` has what annotations need beyond `labels`. `unreadable` names entries.

    With `expect_2d`, the pages of a TIFF are bands and not slices. `may_miss_classes` says that no
    class list declares the classes, and that some labels were not read.
    """

    labels: Labels
    table: ClassTable | None = None
    expect_2d: bool = False
    may_miss_classes: bool = False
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
    """Without `infer`, the masks are only checked: the user has said what they mean."""
    scanner = _DatasetScanner(tree, layout, read_all, progress)
    result = scanner.result
    files = scanner.annotation_files()
    scheme = scanner.mask_scheme(infer, kind)
    if scheme is not None:
        result.labels = Labels(**vars(scanner.named(scheme, files)))
    elif folders := sorted({entry.folder for entry in layout.entries if entry.folder}):
        names = {name: id_ for id_, name in enumerate(folders)}
        result.labels = Labels("none", dict(enumerate(folders)), names=names)
    if layout.annotation_format:
        class_list = scanner.class_list()
        table = result.table = build_class_table(files, class_list)
        if scheme is None:
            is_declared = class_list is not None or layout.annotation_format == "coco"
            result.may_miss_classes = scanner.skips_annotations and not is_declared
            result.labels = Labels(
                "none",
                table.classes,
                ignore=table.ignore,
                remap={key: id_ for key, id_ in table.ids.items() if isinstance(key, int)},
                names={key: id_ for key, id_ in table.ids.items() if isinstance(key, str)},
            )
        else:
            scanner.join_objects(files)
    result.labels = replace(result.labels, value_ranges=scanner.ranges)
    return result


def bit_reversed_order(count: int) -> Iterator[int]:
    """0 to count - 1, in an order whose every beginning covers the whole range evenly."""
    bits = max(count - 1, 1).bit_length()
    return (at for step in range(2**bits) if (at := int(f"{step:0{bits}b}"[::-1], 2)) < count)


class _DatasetScanner:
    def __init__(
        self, tree: FileTree, layout: Layout, read_all: bool, progress: ProgressCallback | None
    ) -> None:
        self.tree, self.layout, self.read_all, self.progress = tree, layout, read_all, progress
        self.result = InferredLabels(Labels("none", {}), expect_2d=_expects_pictures(tree, layout))
        self.ranges: dict[str, tuple[float, float]] = {}
        self.current = layout.entries[0]
        self.good_masks = 0
        self.unread_masks = sum(bool(entry.mask) for entry in layout.entries)
        self.skips_annotations = not read_all and len(layout.entries) > _MOST_ANNOTATION_FILES

    def annotation_files(self) -> list[AnnotationFile]:
        files = list(self.layout.coco_files)
        for entry in self._spread(self.layout.entries, _MOST_ANNOTATION_FILES):
            if isinstance(entry.annotation, str):
                try:
                    files.append(replace(read_annotations(self.tree.file(entry.annotation)), pictures=()))
                except InputError as error:
                    self._leave_out(entry, error)
        if self.layout.annotation_format == "voc" and self.skips_annotations:
            files += [] if any(file.is_zero_based for file in files) else self._file_counting_from_zero()
        return files

    def _file_counting_from_zero(self) -> list[AnnotationFile]:
        """One such file decides for all, so it is sought beyond the spread. Its classes are not taken."""
        for entry in self.layout.entries:
            if isinstance(entry.annotation, str):
                file = self.tree.file(entry.annotation)
                with contextlib.suppress(InputError):  # it is reported when its sample is read
                    if may_be_zero_based(read_bytes(file)) and read_annotations(file).is_zero_based:
                        return [AnnotationFile(entry.annotation, "voc", (), (), is_zero_based=True)]
        return []

    def class_list(self) -> ClassList | None:
        """Labelling tools write a list into each folder, and a later one may be in another order."""
        source = self.layout.class_files.get("yaml") or self.layout.class_files.get("list")
        if source is None or self.layout.annotation_format == "coco":
            return None
        ending = "/" + source.rpartition("/")[2]
        lists = []
        others = [name for name in self.tree.files if name.endswith(ending) and name != source]
        if self.layout.annotation_format == "yolo" and self.layout.class_files.get("yaml"):
            # The labelling tool's own list says what the numbers were meant to be.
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

    def mask_scheme(self, infer: bool, kind: MaskKind | None) -> LabelScheme | None:
        masks = self._masks()
        first = next(masks, None)
        if first is None:
            return None
        if not infer or (self.layout.title == "Cityscapes" and kind is None):
            for _ in masks:
                pass
            return cityscapes_scheme("labeltrainids" in first.name.lower()) if infer else None
        try:
            return infer_scheme(itertools.chain([first], masks), kind, self._refuse_mask)
        except InputError:
            if self.good_masks:
                raise
            return None

    def named(self, scheme: LabelScheme, files: list[AnnotationFile]) -> LabelScheme:
        if self.layout.title == "Cityscapes":
            return scheme
        self.result.may_miss_classes = self.unread_masks > 0
        if (legend := self._legend(files)) is None:
            return scheme
        if (result := apply_class_map(scheme, legend)) is None:
            self.result.notes.append(
                f"Nothing says which value is which class of {legend.source}: name them."
            )
            return scheme
        self.result.may_miss_classes = False
        self.result.notes.append(f"The classes come from {legend.source}.")
        return result

    def join_objects(self, files: list[AnnotationFile]) -> None:
        """Objects beside masks need the masks' ids, which only their names can give."""
        labels = self.result.labels
        names = {name: id_ for id_, name in reversed(list(labels.classes.items()))}
        if any(category.name in names for file in files for category in file.categories):
            self.result.labels = replace(labels, names=names)
        elif any(file.categories for file in files):
            self.result.notes.append(
                "The XML files' objects are not used, since nothing says which mask id is which of their "
                "classes. Add a class_names.txt."
            )

    def _legend(self, files: list[AnnotationFile]) -> ClassMap | None:
        for sort in ("table", "list", "yaml"):
            if name := self.layout.class_files.get(sort):
                try:
                    return read_class_map(self.tree.file(name), is_table=sort == "table")
                except InputError as error:
                    self.result.problems.append(self.tree.problem(name, error))
        used = {category.name for file in files for category in file.categories}
        # A few of these names, such as cat and dog, would be no evidence: look for VOC's own pictures too.
        if used and used <= set(VOC_CLASSES) and _is_voc_name(self.layout.entries[0].name):
            return ClassMap("Pascal VOC's list", dict(enumerate(VOC_CLASSES)), is_numbered=True)
        return None

    def _masks(self) -> Iterator[RawMask]:
        """Reads pictures too, for their values and to check the sizes."""
        entries, pixels, good = self.layout.entries, 0, 0
        groups = [[entry for entry in entries if bool(entry.mask) == wanted] for wanted in (True, False)]
        order = [entry for group in groups for entry in self._spread(group, _MOST_ENTRIES)]
        for done, entry in enumerate(order):
            is_enough = done >= _MOST_ENTRIES or (pixels > _MOST_PIXELS and good >= _FEWEST_ENTRIES)
            if is_enough and not self.read_all:
                return
            if self.progress:
                self.progress(done, len(order))
            self.unread_masks -= bool(entry.mask)
            try:
                mask = self.tree.file(entry.mask) if entry.mask else None
                channels = [self.tree.file(name) for name in entry.channels]
                scene = read_raw_sample(channels, mask, expect_2d=self.result.expect_2d)
            except InputError as error:
                self._leave_out(entry, error)
                continue
            dtype = dtype_name(scene.image.dtype)
            self.ranges[dtype] = union_range(scene.infer_value_range(), self.ranges.get(dtype))
            self.result.problems += [Problem.from_warning(entry.name, text) for text in scene.warnings]
            pixels, good = pixels + scene.image[0].numel(), good + 1
            if scene.mask is not None:
                self.current = entry
                self.good_masks += 1
                yield scene.mask

    def _refuse_mask(self, error: InputError) -> None:
        self.good_masks -= 1
        self._leave_out(self.current, error)

    def _spread(self, entries: list[SampleFiles], most: int) -> Iterator[SampleFiles]:
        for done, at in enumerate(bit_reversed_order(len(entries))):
            if done >= most and not self.read_all:
                return
            yield entries[at]

    def _leave_out(self, entry: SampleFiles, error: InputError) -> None:
        self.result.unreadable.add(entry.name)
        name, reason = self.tree.problem(entry.name, error)
        is_label = name in (entry.mask, entry.annotation)
        self.result.problems.append(
            Problem(name, reason + SKIPPED_SUFFIX.format(entry.name) if is_label else reason)
        )


def _expects_pictures(tree: FileTree, layout: Layout) -> bool:
    """Annotation files describe only pictures, and so does the `channels` of Ultralytics' data.yaml."""
    if layout.annotation_format is None and (name := layout.class_files.get("yaml")):
        with contextlib.suppress(InputError):
            return read_class_list(tree.file(name)).has_channels
    return layout.annotation_format is not None


def _is_voc_name(name: str) -> bool:
    return bool(re.search(r"VOC20\d\d|(^|/)20(0[7-9]|1[0-2])_\d{6}\.", name))
