"""Reads one sample of a data set, given its `Labels`."""

from dataclasses import dataclass, replace
from functools import cached_property

from torch import Tensor

from vizaug.core.errors import InputError
from vizaug.core.nodata import nan_to_nodata
from vizaug.core.tensors import dtype_name
from vizaug.io.annotations import ClassTable, ImageAnnotations, apply_annotations, read_annotations
from vizaug.io.annotations.model import ClassKey
from vizaug.io.datasets.assembly import class_numbers
from vizaug.io.datasets.entries import Layout, SampleFiles
from vizaug.io.datasets.file_tree import FileTree
from vizaug.io.datasets.label_inference import STACK_AMONG_PICTURES
from vizaug.io.datasets.labels import Labels
from vizaug.io.datasets.part_reading import ObjectsMask, add_objects, read_extras
from vizaug.io.datasets.rare_classes import ClassScanner
from vizaug.io.images import finite_min_max
from vizaug.io.loading import LoadResult, build_load_result
from vizaug.io.masks import RawMask
from vizaug.io.raw_samples import RawSample
from vizaug.labels.class_list import LazyClasses, PartialClasses


@dataclass(frozen=True)
class SampleReader:
    """Reads entries. `labels` overrides the ids and names in `inferred_table`, from the annotation files.

    `scanner` finds classes that opening missed. With `is_preview`, a sample lists only the classes seen so
    far, and so does not start that scan.
    """

    tree: FileTree
    layout: Layout
    labels: Labels
    inferred_table: ClassTable | None
    expect_2d: bool = False
    scanner: ClassScanner | None = None
    is_preview: bool = False
    has_pictures: bool = False

    @cached_property
    def table(self) -> ClassTable | None:
        return self.table_for(self.labels)

    def table_for(self, labels: Labels) -> ClassTable | None:
        ids: dict[ClassKey, int] = dict(labels.names.items())
        if labels.kind == "none":
            ids.update(labels.remap.items())
        elif not ids:
            return None
        if self.inferred_table is None:
            return None
        return replace(self.inferred_table, classes=labels.classes, ids=ids, ignore=labels.ignore)

    def read(self, entry: SampleFiles) -> LoadResult:
        loaded = self._read(entry).with_nodata_ignored()
        if self.scanner is None:
            return loaded
        mapping = PartialClasses if self.is_preview else LazyClasses
        classes = mapping(loaded.sample.classes, self.scanner.classes)
        return replace(loaded, sample=loaded.sample._replace_unchecked(classes=classes))

    def class_ids(self, mask: RawMask) -> tuple[Tensor, Labels]:
        """Returns the mask as ids, and the labels used, extended if the mask has a new class."""
        try:
            return self.labels._apply(mask), self.labels
        except InputError:
            if self.scanner is None:
                raise
        labels = self.scanner.labels_for(mask)
        return labels._apply(mask), labels

    def _read(self, entry: SampleFiles) -> LoadResult:
        raw = self.tree.read_sample(entry, self.expect_2d)
        value_range, warnings = self._choose_value_range(raw, entry.name)
        if self.has_pictures and raw.image.ndim == 4:
            warnings.append(f"{entry.name}: {STACK_AMONG_PICTURES}")
        ids, labels = self.class_ids(raw.mask) if raw.mask else (None, self.labels)
        loaded = build_load_result(raw, entry.name, ids, labels, value_range, warnings)
        if entry.extras or entry.mask_parts:
            loaded = self._add_parts(loaded, raw, entry)
        if entry.folder is not None:
            if entry.folder not in self.labels.names:
                raise InputError(
                    f"{entry.name}: Its folder, {entry.folder!r}, is not among the classes. Add it to "
                    "`names` in the labels file."
                )
            label = self.labels.names[entry.folder]
            return replace(loaded, sample=loaded.sample._replace_unchecked(label=label))
        if self.table is None:
            return loaded
        # In YOLO a missing file means no objects. In other formats it means unlabelled.
        if entry.annotation is None and self.layout.annotation_format != "yolo":
            return replace(loaded, sample=loaded.sample.replace(flip_idx=self.table.flip_order or None))
        picture, file_notes, table = self._read_annotations(entry, self.table)
        sample, notes = apply_annotations(loaded.sample, picture, table)
        if self.labels.kind != "none":
            sample = sample.replace(mask=ids, classes=loaded.sample.classes, ignore=labels.ignore)
        return replace(loaded, sample=sample).with_notes(*file_notes, *notes)

    def _add_parts(self, loaded: LoadResult, raw: RawSample, entry: SampleFiles) -> LoadResult:
        sample, image = loaded.sample, self.tree.file(entry.name)
        extras, notes, marks_missing = read_extras(
            raw, image, entry.extras, self.tree.file, self.labels.value_ranges
        )
        if isinstance(raw.mask, ObjectsMask) and self.table is None:
            sample = add_objects(sample, raw.mask.objects)
        sample = sample.replace(extras=extras)
        if marks_missing:  # even if no pixel is missing, so that all tiles have the same dtype
            sample = nan_to_nodata(sample)
        return replace(loaded, sample=sample).with_notes(*notes)

    def _read_annotations(
        self, entry: SampleFiles, table: ClassTable
    ) -> tuple[ImageAnnotations | None, tuple[str, ...], ClassTable]:
        """Returns the entry's annotations, their file's notes, and `table` extended by any new class."""
        if not isinstance(entry.annotation, str):
            return entry.annotation, (), table
        file = read_annotations(self.tree.file(entry.annotation))
        if self.scanner and any(category.key not in table.ids for category in file.categories):
            table = self.table_for(self.scanner.labels()) or table
        return file.find_image(entry.name), file.notes, table

    def _choose_value_range(self, raw: RawSample, name: str) -> tuple[tuple[float, float], list[str]]:
        dtype = dtype_name(raw.image.dtype)
        expected = self.labels.value_ranges.get(dtype)
        if expected is None:
            warning = f"{name}: It is {dtype}, unlike the data set's other pictures."
            return raw.infer_value_range(), [warning]
        if dtype == "uint8" and expected == (0, 255):
            return expected, []
        low, high = finite_min_max(raw.raster)
        if min(expected) <= low and high <= max(expected):
            return expected, []
        return expected, [
            f"{name}: Its values run from {low:g} to {high:g}, beyond the data set's range of "
            f"{expected[0]:g} to {expected[1]:g}, which sets its black and white. Survey every file, or "
            "widen `value_ranges` in the labels file."
        ]


def complete_labels(labels: Labels, inferred: Labels, layout: Layout) -> Labels:
    """Checks the user's labels against the data set, and fills in what they omit from the inferred ones."""
    labels = replace(
        labels, value_ranges={**inferred.value_ranges, **labels.value_ranges}, _former_roles=labels.roles
    )
    has_masks = any(entry.mask for entry in layout.entries)
    if has_masks and labels.kind == "none":
        raise InputError(
            "The labels are of kind 'none', but this data set has mask files. Choose their kind."
        )
    if labels.names and (numbers := class_numbers(layout.groups)):
        # A new class's files shift the numbers that the others are painted with, so go by name.
        if missing := numbers.keys() - labels.names.keys():
            raise InputError(f"The labels lack the masks' class {min(missing)!r}. Add it to `names`.")
        background = {0: labels.remap[0]} if 0 in labels.remap else {}
        if any(labels._value_to_id().get(number) != labels.names[name] for name, number in numbers.items()):
            remap = background | {number: labels.names[name] for name, number in numbers.items()}
            return replace(labels, remap=remap)
    if has_masks or not inferred.classes:
        return labels
    if labels.kind != "none":
        raise InputError(
            f"The labels are for mask files of kind {labels.kind!r}, but this data set has none "
            f"({layout.title}). Use labels that were saved for it, or set the kind to 'none'."
        )
    has_objects = all(file.has_objects for file in layout.shared_files)
    if layout.annotation_format and has_objects and 0 not in (*labels.classes, labels.ignore):
        raise InputError("Annotations leave the background at id 0. Keep 0 as a class or as the ignore id.")
    if labels.names or labels.remap:
        return labels
    remap = {number: id_ for number, id_ in inferred.remap.items() if id_ in labels.classes}
    return replace(labels, names=labels._name_to_id(), remap=remap)
