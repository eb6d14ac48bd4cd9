"""COCO: one JSON file for many images."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import msgspec
from msgspec import Raw

from vizaug.core.errors import InputError
from vizaug.core.text import format_list
from vizaug.io.annotations.coco_panoptic import decode_segments, parse_segments
from vizaug.io.annotations.geometry import box_corners
from vizaug.io.annotations.keypoints import KeypointNames, make_names_unique, place_keypoints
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
    Id,
    decode_json,
    parse_bool,
    parse_class_name,
    parse_float,
    parse_id,
    parse_image_name,
    parse_size,
    split_json_fields,
)
from vizaug.io.raster import NumpyArray
from vizaug.io.source import prefix_errors
from vizaug.labels.coco_segmentation import read_numbers, read_segmentation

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
    isthing: Any = 1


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
    oriented_box: Raw = _ABSENT  # from `vizaug apply`
    attributes: Raw = _ABSENT  # from CVAT
    segments_info: Raw = _ABSENT  # this and the next are panoptic
    file_name: Any = None


def read_coco(source: str, data: bytes) -> AnnotationFile:
    fields = split_json_fields(data)
    images = decode_json(fields.get("images"), "`images`", list[_CocoImage])
    entries = decode_json(fields.get("categories"), "`categories`, the category list,", list[_CocoCategory])
    annotations = decode_json(fields.get("annotations"), "`annotations`", list[_CocoAnnotation] | None) or []
    used = {row.category_id for row in annotations}
    stuff: frozenset[Id | None] = frozenset()
    if is_panoptic := bool(annotations) and annotations[0].segments_info != _ABSENT:
        used = {segment.category_id for row in annotations for segment in parse_segments(row.segments_info)}
        stuff = frozenset(parse_id(each.id) for each in entries if not parse_bool(each.isthing, "`isthing`"))
    categories = _parse_categories(entries, set(map(parse_id, used)))
    keys = {id_: category.key for id_, category in categories.items()}
    counts: dict[Id | None, int] = {}
    posed = set()
    for row in annotations:
        if row.keypoints is not _ABSENT:
            id_ = parse_id(row.category_id)
            if id_ not in posed and bytes(row.keypoints).strip(b"[]0., \t\r\n"):
                posed.add(id_)
            counts[id_] = max(counts.get(id_, 0), (bytes(row.keypoints).count(b",") + 1) // 3)
    keypoint_count = max(counts.values(), default=0)
    # Classes without keypoints may be padded with zeros, which need no columns of their own.
    counts = {id_: counts[id_] for id_ in posed}
    keypoint_names = {id_: _keypoint_names(categories[id_], counts.get(id_, 0)) for id_ in categories}

    rows: defaultdict[Id | None, list[_CocoAnnotation]] = defaultdict(list)
    for row in annotations:
        rows[parse_id(row.image_id)].append(row)
    by_id = {}
    for image in images:
        id_ = parse_id(image.id)
        name = parse_image_name(image.file_name) or "/".join(parse_image_name(image.coco_url).split("/")[-2:])
        if id_ in by_id:
            raise InputError(
                f"Two pictures have the id {id_!r}, so it is unclear whose objects are whose. "
                "Give each its own id, as when merging files."
            )
        if not name:
            raise InputError(f"The picture with id {id_!r} has no `file_name`. Give it one.")
        own_rows, png = rows.pop(id_, []), ""
        shapes = partial(_decode_shapes, own_rows, keys, keypoint_names)
        if is_panoptic:
            if len(own_rows) > 1:
                raise InputError(f"{name} has {len(own_rows)} panoptic annotations. Give each picture one.")
            png = parse_image_name(own_rows[0].file_name) if own_rows else ""
            png = png or f"{name.rpartition('.')[0]}.png"
            shapes = partial(
                decode_segments, own_rows[0].segments_info if own_rows else Raw(b"[]"), png, keys, stuff
            )
        size = parse_size(image.height, image.width)
        by_id[id_] = ImageAnnotations(source, name, size, shapes, segment_file=png)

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
        has_oriented_boxes=any(map(_is_turned, annotations)),
        has_void=is_panoptic,
        has_outlines=is_panoptic or any(bytes(outline).strip(b"[]{}, \t\r\n") for outline in outlines),
        has_difficult=any(row.difficult is not None for row in annotations),
        keypoint_count=keypoint_count,
        keypoint_lists=tuple(names for names in keypoint_names.values() if names and keypoint_count),
        notes=(orphans,) if rows else (),
    )


def _parse_categories(entries: Sequence[_CocoCategory], used: set[Id | None]) -> dict[Id | None, Category]:
    names: dict[Id | None, str] = {}
    details = {}
    for category in entries:
        id_ = parse_id(category.id)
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
    for row in rows:
        title = f"An annotation of image {row.image_id}" if row.id is None else f"Annotation {row.id}"
        with prefix_errors(title):
            value = decode_json(row.segmentation, "`segmentation`")
            if isinstance(value, list):  # tools that draw only boxes write [[]]
                value = [part for part in value if part != []]
            outline = (read_segmentation(value, context.size) or None) if value else None
            box, keypoints = _parse_box(decode_json(row.bbox, "`bbox`")), _parse_keypoints(row.keypoints)
            corners = _parse_corners(row, box)
            if box is None and outline is None and keypoints is None and corners is None:
                raise InputError(
                    "It has no `bbox`, `segmentation` or `keypoints`. Give it one, or remove it."
                )
            if box is not None and outline is not None and box[:2] == box[2:]:
                box = None  # an empty box beside an outline is a placeholder
            is_crowd = parse_bool(row.iscrowd, "`iscrowd`")
            is_difficult = parse_bool(row.difficult, "`difficult`")
        id_ = parse_id(row.category_id)
        if keypoints is not None:
            names = keypoint_names[id_]
            keypoints = place_keypoints(keypoints[: len(names)], names, context.keypoint_names)
        yield AnnotationShape(
            keys[id_],
            box=box,
            corners=corners,
            id=parse_id(row.id),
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


def _is_turned(row: _CocoAnnotation) -> bool:
    return len(row.oriented_box) > len(_ABSENT) or (row.attributes is not _ABSENT and _rotation(row) != 0)


def _rotation(row: _CocoAnnotation) -> float:
    """CVAT's degrees, clockwise about the box's centre. An outline is turned already, and so is its box."""
    if b'"rotation"' not in bytes(row.attributes) or bytes(row.segmentation).strip(b"[]{}, \t\r\nnul"):
        return 0
    attributes = decode_json(row.attributes, "`attributes`")
    degrees = attributes.get("rotation") if isinstance(attributes, dict) else None
    # Text is an attribute that the user named so, such as "sideways".
    return parse_float(degrees, "`rotation`") % 360 if type(degrees) in (int, float) else 0


def _parse_corners(row: _CocoAnnotation, box: Box | None) -> NumpyArray | None:
    if not _is_turned(row):
        return None
    if not (value := decode_json(row.oriented_box, "`oriented_box`")):
        return box_corners(box, _rotation(row)) if box else None
    if (numbers := read_numbers(value, "`oriented_box`")).size != 8:
        raise InputError(f"`oriented_box` must be x and y of four corners, but has {numbers.size} numbers.")
    return numbers.reshape(4, 2)


def _parse_keypoints(raw: Raw) -> NumpyArray | None:
    value = decode_json(raw, "`keypoints`")
    if value in (None, []):
        return None
    numbers = read_numbers(value, "`keypoints`")
    if numbers.size % 3 or numbers.shape[1:] not in ((), (3,)) or (numbers.ravel()[2::3] > 3).any():
        raise InputError("`keypoints` must hold x, y and a visibility of 0, 1 or 2 for each point.")
    return numbers.reshape(-1, 3)
