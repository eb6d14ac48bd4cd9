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
    read_annotations,
    read_class_list,
    settle_classes,
)
from vizaug.io.annotations.values import read_bytes
from vizaug.io.annotations.voc import may_count_from_zero
from vizaug.io.datasets.entries import Entry, Layout, Problem
from vizaug.io.datasets.labels import Labels
from vizaug.io.datasets.legends import Legend, read_legend
from vizaug.io.datasets.mask_classes import VOC_CLASSES, cityscapes_scheme, with_legend
from vizaug.io.datasets.tree import Tree
from vizaug.io.images import covering_range
from vizaug.io.masks import LabelScheme, StoredMask, infer_scheme
from vizaug.io.masks.scheme import Kind
from vizaug.io.scenes import read_scene

# Told how many entries are read, and how many there are.
Progress = Callable[[int, int], None]

# Counted in files and pixels, not in time, so that every machine settles on the same labels.
_MOST_ENTRIES = 256
_MOST_PIXELS = 48_000_000
_FEWEST_ENTRIES = 2
_MOST_ANNOTATION_FILES = 2000
# Follows the reason why a label file cannot be read.
LEFT_OUT = " {} is left out with it."


@dataclass
class Settled:
    """`table` has what annotations need beyond `labels`. `unreadable` names entries.

    With `expect_pictures`, the pages of a TIFF are bands and not slices. `may_lack_classes` says that no
    class list declares the classes, and that some labels were not read.
    """

    labels: Labels
    table: ClassTable | None = None
    expect_pictures: bool = False
    may_lack_classes: bool = False
    unreadable: set[str] = field(default_factory=set)
    problems: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def settle(
    tree: Tree,
    layout: Layout,
    *,
    infer: bool = True,
    kind: Kind | None = None,
    everything: bool = False,
    progress: Progress | None = None,
) -> Settled:
    """Without `infer`, the masks are only checked: the user has said what they mean."""
    survey = _Survey(tree, layout, everything, progress)
    result = survey.result
    files = survey.annotation_files()
    scheme = survey.mask_scheme(infer, kind)
    if scheme is not None:
        result.labels = Labels(**vars(survey.named(scheme, files)))
    elif folders := sorted({entry.folder for entry in layout.entries if entry.folder}):
        names = {name: id_ for id_, name in enumerate(folders)}
        result.labels = Labels("none", dict(enumerate(folders)), names=names)
    if layout.annotation_format:
        class_list = survey.class_list()
        table = result.table = settle_classes(files, class_list)
        if scheme is None:
            is_declared = class_list is not None or layout.annotation_format == "coco"
            result.may_lack_classes = survey.skips_annotations and not is_declared
            result.labels = Labels(
                "none",
                table.classes,
                ignore=table.ignore,
                remap={key: id_ for key, id_ in table.ids.items() if isinstance(key, int)},
                names={key: id_ for key, id_ in table.ids.items() if isinstance(key, str)},
            )
        else:
            survey.join_objects(files)
    result.labels = replace(result.labels, value_ranges=survey.ranges)
    return result


def spread(count: int) -> Iterator[int]:
    """0 to count - 1, in an order whose every beginning covers the whole range evenly."""
    bits = max(count - 1, 1).bit_length()
    return (at for step in range(2**bits) if (at := int(f"{step:0{bits}b}"[::-1], 2)) < count)


class _Survey:
    def __init__(self, tree: Tree, layout: Layout, everything: bool, progress: Progress | None) -> None:
        self.tree, self.layout, self.everything, self.progress = tree, layout, everything, progress
        self.result = Settled(Labels("none", {}), expect_pictures=_expects_pictures(tree, layout))
        self.ranges: dict[str, tuple[float, float]] = {}
        self.current = layout.entries[0]
        self.good_masks = 0
        self.unread_masks = sum(bool(entry.mask) for entry in layout.entries)
        self.skips_annotations = not everything and len(layout.entries) > _MOST_ANNOTATION_FILES

    def annotation_files(self) -> list[AnnotationFile]:
        files = list(self.layout.coco_files)
        for entry in self._spread(self.layout.entries, _MOST_ANNOTATION_FILES):
            if isinstance(entry.annotation, str):
                try:
                    files.append(replace(read_annotations(self.tree.file(entry.annotation)), pictures=()))
                except InputError as error:
                    self._leave_out(entry, error)
        if self.layout.annotation_format == "voc" and self.skips_annotations:
            files += [] if any(file.counts_from_zero for file in files) else self._file_counting_from_zero()
        return files

    def _file_counting_from_zero(self) -> list[AnnotationFile]:
        """One such file decides for all, so it is sought beyond the spread. Its classes are not taken."""
        for entry in self.layout.entries:
            if isinstance(entry.annotation, str):
                file = self.tree.file(entry.annotation)
                with contextlib.suppress(InputError):  # it is reported when its sample is read
                    if may_count_from_zero(read_bytes(file)) and read_annotations(file).counts_from_zero:
                        return [AnnotationFile(entry.annotation, "voc", (), (), counts_from_zero=True)]
        return []

    def class_list(self) -> ClassList | None:
        """Labelling tools write a list into each folder, and a later one may be in another order."""
        source = self.layout.legend_files.get("yaml") or self.layout.legend_files.get("list")
        if source is None or self.layout.annotation_format == "coco":
            return None
        ending = "/" + source.rpartition("/")[2]
        lists = []
        others = [name for name in self.tree.files if name.endswith(ending) and name != source]
        if self.layout.annotation_format == "yolo" and self.layout.legend_files.get("yaml"):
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

    def mask_scheme(self, infer: bool, kind: Kind | None) -> LabelScheme | None:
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
        self.result.may_lack_classes = self.unread_masks > 0
        if (legend := self._legend(files)) is None:
            return scheme
        if (result := with_legend(scheme, legend)) is None:
            self.result.notes.append(
                f"Nothing says which value is which class of {legend.source}: name them."
            )
            return scheme
        self.result.may_lack_classes = False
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

    def _legend(self, files: list[AnnotationFile]) -> Legend | None:
        for sort in ("table", "list", "yaml"):
            if name := self.layout.legend_files.get(sort):
                try:
                    return read_legend(self.tree.file(name), is_table=sort == "table")
                except InputError as error:
                    self.result.problems.append(self.tree.problem(name, error))
        used = {category.name for file in files for category in file.categories}
        # A few of these names, such as cat and dog, would be no evidence: look for VOC's own pictures too.
        if used and used <= set(VOC_CLASSES) and _is_voc_name(self.layout.entries[0].name):
            return Legend("Pascal VOC's list", dict(enumerate(VOC_CLASSES)), is_numbered=True)
        return None

    def _masks(self) -> Iterator[StoredMask]:
        """Reads pictures too, for their values and to check the sizes."""
        entries, pixels, good = self.layout.entries, 0, 0
        groups = [[entry for entry in entries if bool(entry.mask) == wanted] for wanted in (True, False)]
        order = [entry for group in groups for entry in self._spread(group, _MOST_ENTRIES)]
        for done, entry in enumerate(order):
            is_enough = done >= _MOST_ENTRIES or (pixels > _MOST_PIXELS and good >= _FEWEST_ENTRIES)
            if is_enough and not self.everything:
                return
            if self.progress:
                self.progress(done, len(order))
            self.unread_masks -= bool(entry.mask)
            try:
                mask = self.tree.file(entry.mask) if entry.mask else None
                channels = [self.tree.file(name) for name in entry.channels]
                scene = read_scene(channels, mask, expect_picture=self.result.expect_pictures)
            except InputError as error:
                self._leave_out(entry, error)
                continue
            dtype = dtype_name(scene.image.dtype)
            self.ranges[dtype] = covering_range(scene.fitting_range(), self.ranges.get(dtype))
            self.result.problems += [Problem.of_doubt(entry.name, text) for text in scene.warnings]
            pixels, good = pixels + scene.image[0].numel(), good + 1
            if scene.mask is not None:
                self.current = entry
                self.good_masks += 1
                yield scene.mask

    def _refuse_mask(self, error: InputError) -> None:
        self.good_masks -= 1
        self._leave_out(self.current, error)

    def _spread(self, entries: list[Entry], most: int) -> Iterator[Entry]:
        for done, at in enumerate(spread(len(entries))):
            if done >= most and not self.everything:
                return
            yield entries[at]

    def _leave_out(self, entry: Entry, error: InputError) -> None:
        self.result.unreadable.add(entry.name)
        name, reason = self.tree.problem(entry.name, error)
        is_label = name in (entry.mask, entry.annotation)
        self.result.problems.append(
            Problem(name, reason + LEFT_OUT.format(entry.name) if is_label else reason)
        )


def _expects_pictures(tree: Tree, layout: Layout) -> bool:
    """Annotation files describe only pictures, and so does the `channels` of Ultralytics' data.yaml."""
    if layout.annotation_format is None and (name := layout.legend_files.get("yaml")):
        with contextlib.suppress(InputError):
            return read_class_list(tree.file(name)).has_channels
    return layout.annotation_format is not None


def _is_voc_name(name: str) -> bool:
    return bool(re.search(r"VOC20\d\d|(^|/)20(0[7-9]|1[0-2])_\d{6}\.", name))
