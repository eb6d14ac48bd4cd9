"""Assigns ids to the classes of annotation files."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from unicodedata import normalize

import numpy as np

from vizaug.core.errors import InputError
from vizaug.core.text import format_list, pluralise
from vizaug.io.annotations.class_lists import ClassList
from vizaug.io.annotations.keypoints import (
    KeypointNames,
    make_names_unique,
    merge_keypoint_layouts,
    parse_flip_idx,
)
from vizaug.io.annotations.model import (
    FORMAT_NAMES,
    IGNORE,
    SELF_DESCRIBING_FORMATS,
    AnnotationFile,
    Category,
    ClassKey,
)
from vizaug.io.annotations.skeletons import Skeleton, listed_skeleton, person_skeleton
from vizaug.io.annotations.yolo_rows import interpret_rows
from vizaug.io.source import prefix_errors

_BACKGROUNDS = ("_background_", "__background__", "background")


@dataclass(frozen=True)
class ClassTable:
    """The class ids and object fields shared by all samples of an annotated data set.

    Attributes:
        classes: Id to name, with the background, 0, and without the ignore id.
        ids: A class's key in the files (YOLO's number, else its name) to its id or to `ignore`.
        ignore: The id of regions marked `__ignore__`.
        has_objects: False if only whole images are classified. 0 is then a class like any other.
        has_several_labels: A sample's `label` is 0 or 1 for each class id, and not one id.
        has_oriented_boxes: Every sample with objects gets `oriented_boxes`.
        has_masks: An image with no objects gets an all-background mask, and not None.
        has_crowd, has_difficult: Every sample with objects gets these flags.
        keypoint_count: Every object gets this many keypoints, so that samples can share a batch.
        keypoint_shape: YOLO's `kpt_shape`.
        flip_order: The samples' `flip_idx`, or () if no pairs are known.
        skeleton: The pairs of keypoints that are joined, or () if none are known.
        has_track_ids: YOLO's rows of even length end in a confidence and a track id.
        keypoint_names: Each column's name, where keypoints are placed by name and not by position.
        is_zero_based: Pascal VOC boxes count pixels from 0, and not from 1.
    """

    classes: Mapping[int, str]
    ids: Mapping[ClassKey, int]
    _: KW_ONLY
    ignore: int | None = None
    has_objects: bool = True
    has_several_labels: bool = False
    has_oriented_boxes: bool = False
    has_masks: bool = False
    has_crowd: bool = False
    has_difficult: bool = False
    keypoint_count: int = 0
    keypoint_shape: tuple[int, int] | None = None
    flip_order: tuple[int, ...] = ()
    skeleton: Skeleton = ()
    has_track_ids: bool = False
    keypoint_names: tuple[str, ...] = ()
    is_zero_based: bool = False
    description: str = ""

    @property
    def dtype(self) -> type[np.integer]:
        """The masks' type: uint8 if all ids fit."""
        ids = [*self.classes, self.ignore or 0]
        return np.uint8 if min(ids) >= 0 and max(ids) <= 255 else np.int32

    def id_of(self, key: ClassKey) -> int:
        if key not in self.ids:
            known = format_list(repr(known) for known in self.ids if type(known) is type(key)) or "none"
            raise InputError(
                f"It uses the class {key!r}, which is not among the data set's classes ({known}). "
                "Correct it, or list every class in classes.txt or data.yaml."
            )
        return self.ids[key]


def build_class_table(files: Iterable[AnnotationFile], class_list: ClassList | None = None) -> ClassTable:
    """Numbers the classes, keeping 0 for the background.

    COCO keeps its ids. YOLO's class k becomes k + 1. Names follow `class_list`, or else alphabetical order. A
    class that the list lacks is left out, so that `apply_annotations` refuses the images that use it.
    """
    files = list(files)
    formats = {file.format for file in files}
    if "dota" in formats and not any(file.format == "yolo" and file.categories for file in files):
        formats.discard("yolo")  # an empty text file passes for YOLO's
    categories = [category for file in files for category in file.categories]
    has_several_labels = any(file.has_several_labels for file in files)
    kind = " and ".join(name for key, name in FORMAT_NAMES.items() if key in formats) or "No"
    if is_table := formats == {"table"}:
        class_list = class_list and class_list.counted_like({category.key for category in categories})
    if files and not any(file.has_objects for file in files):
        return _build_label_table(kind, categories, class_list, has_several_labels)
    has_own_ids = is_table and not class_list and all(category.number is not None for category in categories)
    if has_own_ids or formats.intersection(SELF_DESCRIBING_FORMATS):
        ids, names, numbering = _number_by_coco_ids(categories)
    elif class_list is not None:
        ids, names, numbering = _number_by_list(class_list, "yolo" in formats, is_table)
    else:
        ids, names, numbering = _number_without_list(categories)
    for name in _BACKGROUNDS[:2]:
        ids.setdefault(name, 0)
    classes = {0: "background"} | dict(sorted(names.items()))

    ignore = None
    # LabelMe always gets an ignore id, since files not read yet may have `__ignore__` regions.
    has_void = "labelme" in formats or any(file.has_void for file in files)
    if has_void or any(category.key == IGNORE for category in categories):
        ignore = ids[IGNORE] = 255 if max(classes) < 255 else max(65535, max(classes) + 1)
    shape = class_list.keypoint_shape if class_list else None
    keypoint_count, keypoint_names, flip_order = _merge_keypoints(files, class_list)
    skeleton = listed_skeleton(categories, keypoint_names, keypoint_count)
    if "yolo" in formats:
        skeleton = person_skeleton(keypoint_count, flip_order)
    row_counts: Counter[str] = Counter()
    for file in () if shape else files:
        row_counts.update(file.row_counts)
    rows = interpret_rows(row_counts, class_list.task if class_list and "yolo" in formats else "")
    has_masks = rows.has_polygons or (not shape and any(file.has_outlines for file in files))
    if is_zero_based := any(file.is_zero_based for file in files):
        numbering += "; boxes count pixels from 0"
    has_oriented_boxes = rows.is_oriented or any(file.has_oriented_boxes for file in files)
    shapes = "outlines" if has_masks else "oriented boxes" if has_oriented_boxes else "boxes"
    count = pluralise(len(classes) - 1, "class")
    return ClassTable(
        classes,
        ids,
        ignore=ignore,
        has_several_labels=has_several_labels,
        has_oriented_boxes=has_oriented_boxes,
        has_masks=has_masks,
        has_crowd="coco" in formats or any(file.has_crowd for file in files),
        has_difficult=any(file.has_difficult for file in files),
        keypoint_count=keypoint_count,
        keypoint_shape=shape,
        flip_order=flip_order,
        skeleton=skeleton,
        has_track_ids=rows.has_track_ids,
        keypoint_names=keypoint_names,
        is_zero_based=is_zero_based,
        description=f"{kind} {shapes}: {count} and the background; {numbering}"
        + ("." if ignore is None else f"; {ignore} is ignored.")
        + f" {rows.note}".rstrip()
        + _describe_similar_names(classes.values()),
    )


def _build_label_table(
    kind: str, categories: Sequence[Category], class_list: ClassList | None, has_several_labels: bool
) -> ClassTable:
    """Numbers the classes of whole images from 0. A class that files give as a number keeps it."""
    by_key = {category.key: category for category in categories}
    numbers = {key: category.name for key, category in by_key.items() if isinstance(key, int)}
    words = [category for key, category in by_key.items() if isinstance(key, str)]
    if class_list is not None:
        classes, numbering = dict(class_list.names), "ids follow the class list"
        ids: dict[ClassKey, int] = {name: id_ for id_, name in reversed(classes.items())}
        ids |= {id_: id_ for id_ in classes}
        ids.update(class_list.codes.items())
    else:
        is_ordered = all(category.number is not None for category in words)
        words.sort(key=lambda category: (category.number or 0) if is_ordered else category.name)
        numbered = dict(enumerate(words, max(numbers, default=-1) + 1))
        classes = dict(sorted(numbers.items())) | {id_: category.name for id_, category in numbered.items()}
        ids = {number: number for number in numbers} | {word.key: id_ for id_, word in numbered.items()}
        numbering = "ids follow the file" if is_ordered else "ids are in alphabetical order"
    each = "any number" if has_several_labels else "one"
    description = f"{kind} labels: {pluralise(len(classes), 'class')}, {each} for each picture; {numbering}."
    return ClassTable(
        classes,
        ids,
        has_objects=False,
        has_several_labels=has_several_labels,
        description=description + _describe_similar_names(classes.values()),
    )


def _merge_keypoints(
    files: Sequence[AnnotationFile], class_list: ClassList | None
) -> tuple[int, KeypointNames, tuple[int, ...]]:
    """Returns the keypoints per object, their names if they are placed by name, and `flip_idx`."""
    count = max((file.keypoint_count for file in files), default=0)
    if named := tuple(sorted({name for file in files for name in file.keypoint_names})):
        names, order = merge_keypoint_layouts([make_names_unique((), count), named])
        names = names or named
    else:
        names, order = merge_keypoint_layouts([listed for file in files for listed in file.keypoint_lists])
    count = max(count, len(order))
    if class_list and class_list.keypoint_shape:
        count = class_list.keypoint_shape[0]
    if class_list and class_list.flip_idx is not None and count and not names:
        with prefix_errors(class_list.source):
            return count, names, parse_flip_idx(class_list.flip_idx, count)
    return count, names, () if order == tuple(range(len(order))) else order


def _describe_similar_names(names: Iterable[str]) -> str:
    """A note on names such as "Cat" and "cat.", which may be typos. They are never merged."""
    spellings = defaultdict(set)
    for name in names:
        spellings[re.sub(r"[\s._]|-(?!\d)|(?<=\w)-", "", normalize("NFKC", name).casefold())].add(name)
    similar = [" and ".join(map(repr, sorted(group))) for group in spellings.values() if len(group) > 1]
    note = f" Some classes differ only in spelling, and are kept apart: {format_list(similar)}."
    return note if similar else ""


# Key to id, id to name, and a description for the user.
Numbering = tuple[dict[ClassKey, int], dict[int, str], str]


def _number_by_coco_ids(categories: Sequence[Category]) -> Numbering:
    """Keeps COCO's ids. If files number one name differently, the first file's id is used."""
    used = {category.key for category in categories if category.is_used}
    first = {category.key: category for category in reversed(categories) if category.key != IGNORE}
    ordered = [first[key] for key in dict.fromkeys(category.key for category in categories) if key in first]
    numbers = [
        category.number
        for category in ordered
        if category.number is not None and category.key in used and not _is_background(category)
    ]
    shift = 1 - min([1, *numbers])
    ids: dict[ClassKey, int] = {}
    names: dict[int, str] = {}
    last_id = max((category.number or 0 for category in ordered), default=0) + shift
    for category in ordered:
        if _is_background(category) or (category.number is not None and category.number + shift <= 0):
            id_ = 0
        elif category.number is None or category.number + shift in names:
            id_ = last_id = max(last_id, 0) + 1
        else:
            id_ = category.number + shift
        if id_ or category.key in used:
            ids[category.key] = id_
        names[id_] = category.name
    if shift:
        return ids, names, f"{shift} is added to each id, so that 0 stays free"
    return ids, names, "the ids are the file's own"


def _is_background(category: Category) -> bool:
    return category.number == 0 and category.name.casefold() in _BACKGROUNDS


def _number_by_list(class_list: ClassList, by_number: bool, is_table: bool) -> Numbering:
    listed = dict(class_list.names)
    # LabelMe's lists start with __ignore__ and _background_, and its tools count from the latter.
    start = 0 if by_number else int(listed.get(0) == IGNORE)
    lists_background = not by_number and listed.get(start, "").casefold() in _BACKGROUNDS
    shift = -start if lists_background or (is_table and 0 not in listed) else 1 - start
    names = {number + shift: name for number, name in listed.items() if by_number or name != IGNORE}
    ids: dict[ClassKey, int] = {name: id_ for id_, name in reversed(names.items())}
    ids = dict(reversed(ids.items()))
    if shift == 1 or is_table:
        ids |= {number: number + shift for number in listed if number + shift in names}
    ids |= {code: number + shift for code, number in class_list.codes.items()}
    return ids, names, "class k has id k + 1" if by_number else "ids follow the class list"


def _number_without_list(categories: Sequence[Category]) -> Numbering:
    numbers = {category.key for category in categories if isinstance(category.key, int)}
    # Numbers below the highest are classes too, even if these files have no such object.
    if numbers and max(numbers) < 1000:
        numbers = set(range(max(numbers) + 1))
    words = {category.key for category in categories if isinstance(category.key, str)}
    ids: dict[ClassKey, int] = {number: number + 1 for number in sorted(numbers)}
    names = {number + 1: f"class {number}" for number in numbers}
    for id_, word in enumerate(sorted(words - {IGNORE, *_BACKGROUNDS[:2]}), max(names, default=0) + 1):
        ids[word], names[id_] = id_, word
    numbering = "class k has id k + 1" if numbers else "ids are in alphabetical order"
    return ids, names, f"{numbering}, and there is no class list"
