"""Reads one entry of a data set, under labels that are settled."""

from dataclasses import dataclass, replace
from functools import cached_property

from vizaug.core.errors import InputError
from vizaug.core.tensors import dtype_name
from vizaug.io.annotations import AnnotatedPicture, ClassTable, annotate, read_annotations
from vizaug.io.annotations.model import Key
from vizaug.io.datasets.entries import Entry, Layout
from vizaug.io.datasets.labels import Labels
from vizaug.io.datasets.tree import Tree
from vizaug.io.images import measured_extremes
from vizaug.io.loading import Loaded, labelled
from vizaug.io.scenes import Scene, read_scene


@dataclass(frozen=True)
class Reader:
    """`found_table` is what the annotation files gave. `labels` has the last word on ids and names."""

    tree: Tree
    layout: Layout
    labels: Labels
    found_table: ClassTable | None
    expect_pictures: bool = False

    @cached_property
    def table(self) -> ClassTable | None:
        labels = self.labels
        ids: dict[Key, int] = dict(labels.names.items())
        if labels.kind == "none":
            ids.update(labels.remap.items())
        elif not ids:
            return None
        if self.found_table is None:
            return None
        return replace(self.found_table, classes=labels.classes, ids=ids, ignore=labels.ignore)

    def read(self, entry: Entry) -> Loaded:
        mask = self.tree.file(entry.mask) if entry.mask else None
        channels = [self.tree.file(name) for name in entry.channels]
        scene = read_scene(channels, mask, expect_picture=self.expect_pictures)
        value_range, doubts = self._value_range(scene, entry.name)
        loaded = labelled(scene, entry.name, self.labels, value_range, doubts)
        if entry.folder is not None:
            if entry.folder not in self.labels.names:
                raise InputError(
                    f"{entry.name}: Its folder, {entry.folder!r}, is not among the classes. Add it to "
                    "`names` in the labels file."
                )
            return replace(loaded, sample=loaded.sample.replace(label=self.labels.names[entry.folder]))
        if self.table is None:
            return loaded
        # In YOLO a missing file means no objects. Elsewhere it means that nobody has looked.
        if entry.annotation is None and self.layout.annotation_format != "yolo":
            return replace(loaded, sample=loaded.sample.replace(flip_idx=self.table.flip_order or None))
        picture, file_notes = self._annotation(entry)
        sample, notes = annotate(loaded.sample, picture, self.table)
        if self.labels.kind != "none":
            sample = sample.replace(mask=loaded.sample.mask)
        return replace(loaded, sample=sample).noting(*file_notes, *notes)

    def _annotation(self, entry: Entry) -> tuple[AnnotatedPicture | None, tuple[str, ...]]:
        if not isinstance(entry.annotation, str):
            return entry.annotation, ()
        file = read_annotations(self.tree.file(entry.annotation))
        return file.picture_named(entry.name), file.notes

    def _value_range(self, scene: Scene, name: str) -> tuple[tuple[float, float], list[str]]:
        dtype = dtype_name(scene.image.dtype)
        settled = self.labels.value_ranges.get(dtype)
        if settled is None:
            return scene.fitting_range(), [f"{name}: It is {dtype}, unlike the data set's other pictures."]
        if dtype == "uint8" and settled == (0, 255):
            return settled, []
        low, high = measured_extremes(scene.raster)
        if min(settled) <= low and high <= max(settled):
            return settled, []
        return settled, [
            f"{name}: Its values run from {low:g} to {high:g}, beyond the data set's range of {settled[0]:g} "
            f"to {settled[1]:g}, at which colour steps clip. Survey every file, or widen `value_ranges` in "
            "the labels file."
        ]


def fitted(labels: Labels, found: Labels, layout: Layout) -> Labels:
    """The user's labels, with what they leave open taken from the data set."""
    labels = replace(labels, value_ranges={**found.value_ranges, **labels.value_ranges})
    has_masks = any(entry.mask for entry in layout.entries)
    if has_masks and labels.kind == "none":
        raise InputError(
            "The labels are of kind 'none', but this data set has mask files. Choose their kind."
        )
    if has_masks or not found.classes:
        return labels
    if labels.kind != "none":
        raise InputError(
            f"The labels are for mask files of kind {labels.kind!r}, but this data set has none "
            f"({layout.title}). Use labels that were saved for it, or set the kind to 'none'."
        )
    if layout.annotation_format and 0 not in (*labels.classes, labels.ignore):
        raise InputError("Annotations leave the background at id 0. Keep 0 as a class or as the ignore id.")
    if labels.names or labels.remap:
        return labels
    names = {name: id_ for id_, name in reversed(list(labels.classes.items()))}
    remap = {number: id_ for number, id_ in found.remap.items() if id_ in labels.classes}
    return replace(labels, names=names, remap=remap)
