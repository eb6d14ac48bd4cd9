"""COCO: one JSON file for many images."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import msgspec
import numpy as np
from msgspec import Raw

from vizaug.core.errors import InputError
from vizaug.core.text import format_list
from vizaug.io.annotations.keypoints import KeypointNames, make_names_unique
from vizaug.io.annotations.model import (
    AnnotationFile,
    AnnotationShape,
    Box,
    Category,
    DecodeContext,
    ImageAnnotations,
)
from vizaug.io.annotations.parsing import (
    MAX_ID,
    decode_json,
    parse_bool,
    parse_class_name,
    parse_image_name,
    parse_size,
    split_json_fields,
)
from vizaug.io.raster import NumpyArray
from vizaug.io.source import prefix_errors
from vizaug.labels.coco_segmentation import read_numbers, read_segmentation

Id = int | float | str
_ABSENT = Raw(b"null")
_DETAIL_KEYS = ("supercategory", "keypoints", "skeleton")


class _CocoImage(msgspec.Struct, gc=False):
    id: Id
    file_name: str | None = None
    coco_url: Any = None  # LVIS has only this
    height: Id | None = None
    width: Id | None = None


class _CocoCategory(msgspec.Struct):
    id: Id
    name: Id | None = None
    supercategory: Any = None
    keypoints: Any = None
    skeleton: Any = None


class _CocoAnnotation(msgspec.Struct, gc=False):
    """Coordinates are most of a file, so they stay undecoded until their image is read."""

    image_id: Id
    category_id: Id | None = None
    id: Id | None = None
    iscrowd: Any = 0
    difficult: Any = None
    segmentation: Raw = _ABSENT
    bbox: Raw = _ABSENT
    keypoints: Raw = _ABSENT
    segments_info: Raw = _ABSENT


def read_coco(source: str, data: bytes) -> AnnotationFile:
    fields = split_json_fields(data)
    images = decode_json(fields.get("images"), "`images`", list[_CocoImage])
    entries = decode_json(fields.get("categories"), "`categories`, the category list,", list[_CocoCategory])
    annotations = decode_json(fields.get("annotations"), "`annotations`", list[_CocoAnnotation] | None) or []
    if annotations and annotations[0].segments_info != _ABSENT:
        raise InputError(
            "This is COCO's panoptic form, whose outlines are in PNG files. Use the instances file instead."
        )
    used = {row.category_id for row in annotations}
    categories = _parse_categories(entries, set(map(_parse_id, used)))
    keys = {id_: category.key for id_, category in categories.items()}
    counts: dict[Id | None, int] = {}
    for row in annotations:
        if row.keypoints is not _ABSENT:
            id_ = _parse_id(row.category_id)
            counts[id_] = max(counts.get(id_, 0), (bytes(row.keypoints).count(b",") + 1) // 3)
    keypoint_count = max(counts.values(), default=0)
    keypoint_names = {id_: _keypoint_names(categories[id_], counts.get(id_, 0)) for id_ in categories}

    rows: defaultdict[Id | None, list[_CocoAnnotation]] = defaultdict(list)
    for row in annotations:
        rows[_parse_id(row.image_id)].append(row)
    by_id = {}
    for image in images:
        id_ = _parse_id(image.id)
        name = parse_image_name(image.file_name) or "/".join(parse_image_name(image.coco_url).split("/")[-2:])
        if id_ in by_id:
            raise InputError(
                f"Two pictures have the id {id_!r}, so it is unclear whose objects are whose. "
                "Give each its own id, as when merging files."
            )
        if not name:
            raise InputError(f"The picture with id {id_!r} has no `file_name`. Give it one.")
        shapes = partial(_decode_shapes, rows.pop(id_, ()), keys, keypoint_names)
        by_id[id_] = ImageAnnotations(source, name, parse_size(image.height, image.width), shapes)

    orphans = f"Objects of image ids that `images` lacks are left out: {format_list(map(repr, rows))}."
    if rows and sum(map(len, rows.values())) == len(annotations):
        raise InputError(f"No object belongs to a listed picture. {orphans} Make the ids agree.")
    # The shortest outline with any area, [0,0,1,0,0,1], takes 13 bytes.
    outlines = (row.segmentation for row in annotations if len(row.segmentation) > 12)
    return AnnotationFile(
        source,
        "coco",
        list(by_id.values()),
        list(categories.values()),
        has_outlines=any(bytes(outline).strip(b"[]{}, \t\r\n") for outline in outlines),
        has_difficult=any(row.difficult is not None for row in annotations),
        keypoint_count=keypoint_count,
        keypoint_lists=tuple(names for names in keypoint_names.values() if names and keypoint_count),
        notes=(orphans,) if rows else (),
    )


def _parse_id(value: Id | None) -> Id | None:
    """Normalises an id, since files mix 7, 7.0 and "7"."""
    if isinstance(value, str) and value.isdecimal() and len(value) < 30 and str(int(value)) == value:
        return int(value)
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _parse_categories(entries: Sequence[_CocoCategory], used: set[Id | None]) -> dict[Id | None, Category]:
    names: dict[Id | None, str] = {}
    details = {}
    for category in entries:
        id_ = _parse_id(category.id)
        name = f"class {id_}" if category.name in (None, "") else parse_class_name(category.name)
        details[id_] = {key: value for key in _DETAIL_KEYS if (value := getattr(category, key)) is not None}
        if names.setdefault(id_, name) != name:
            raise InputError(f"The category {id_!r} is both {names[id_]!r} and {name!r}. Give each an id.")
    if unknown := used - names.keys():
        raise InputError(
            f"Annotations use a category that `categories` does not list: "
            f"{format_list(sorted(map(repr, unknown)))}. Add it there, or correct their `category_id`."
        )
    keys = category_keys(names)
    numbers: dict[Id | None, int] = {n: n for n in names if isinstance(n, int) and abs(n) <= MAX_ID}
    return {
        id_: Category(keys[id_], names[id_], numbers.get(id_), id_ in used, details[id_]) for id_ in names
    }


def category_keys(names: Mapping[Any, str]) -> dict[Any, str]:
    """Makes category names unique by adding the id. Roboflow's category 0 often has a class's name."""
    repeats = Counter(names.values())
    return {id_: name if repeats[name] == 1 else f"{name} ({id_})" for id_, name in names.items()}


def _keypoint_names(category: Category, count: int) -> KeypointNames:
    entries = category.details.get("keypoints")
    return make_names_unique(map(str, entries) if isinstance(entries, list) else (), count)


def reorder_category_keypoints(category: Category, columns: KeypointNames) -> Category:
    """Updates a category's `keypoints` and `skeleton` to the keypoint order `columns`."""
    if not columns:
        return category
    details = {**category.details, "keypoints": list(columns)}
    # A skeleton counts keypoints from 1.
    names = _keypoint_names(category, 0)
    moved = {old: columns.index(name) + 1 for old, name in enumerate(names, start=1) if name in columns}
    try:
        details["skeleton"] = [[moved[end] for end in limb] for limb in details["skeleton"]]
    except (KeyError, TypeError):
        details.pop("skeleton", None)
    return replace(category, details=details)


def _decode_shapes(
    rows: Sequence[_CocoAnnotation],
    keys: Mapping[Any, Any],
    keypoint_names: Mapping[Any, KeypointNames],
    context: DecodeContext,
) -> Iterator[AnnotationShape]:
    columns = {name: column for column, name in enumerate(context.keypoint_names)}
    for row in rows:
        title = f"An annotation of image {row.image_id}" if row.id is None else f"Annotation {row.id}"
        with prefix_errors(title):
            value = decode_json(row.segmentation, "`segmentation`")
            if isinstance(value, list):  # tools that draw only boxes write [[]]
                value = [part for part in value if part != []]
            outline = (read_segmentation(value, context.size) or None) if value else None
            box, keypoints = _parse_box(decode_json(row.bbox, "`bbox`")), _parse_keypoints(row.keypoints)
            if box is None and outline is None and keypoints is None:
                raise InputError(
                    "It has no `bbox`, `segmentation` or `keypoints`. Give it one, or remove it."
                )
            if box is not None and outline is not None and box[:2] == box[2:]:
                box = None  # an empty box beside an outline is a placeholder
            is_crowd = parse_bool(row.iscrowd, "`iscrowd`")
            is_difficult = parse_bool(row.difficult, "`difficult`")
        id_ = _parse_id(row.category_id)
        if keypoints is not None and columns:
            unordered, keypoints = keypoints, np.zeros((len(columns), 3))
            keypoints[[columns[name] for name in keypoint_names[id_][: len(unordered)]]] = unordered
        yield AnnotationShape(
            keys[id_],
            box=box,
            outline=outline,
            keypoints=keypoints,
            is_crowd=is_crowd,
            is_difficult=is_difficult,
        )


def _parse_box(value: object) -> Box | None:
    if value in (None, []):
        return None
    numbers = read_numbers(value, "`bbox`").ravel()
    if len(numbers) != 4 or (numbers[2:] < 0).any():
        raise InputError(
            "`bbox` must be x, y, width and height, with no negative side, "
            f"not {format_list(numbers.tolist())}."
        )
    x, y, width, height = numbers.tolist()
    return x, y, x + width, y + height


def _parse_keypoints(raw: Raw) -> NumpyArray | None:
    value = decode_json(raw, "`keypoints`")
    if value in (None, []):
        return None
    numbers = read_numbers(value, "`keypoints`")
    if numbers.size % 3 or numbers.shape[1:] not in ((), (3,)) or (numbers.ravel()[2::3] > 3).any():
        raise InputError("`keypoints` must hold x, y and a visibility of 0, 1 or 2 for each point.")
    return numbers.reshape(-1, 3)
