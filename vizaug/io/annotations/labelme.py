"""LabelMe: one JSON file per image, with a list of shapes."""

import base64
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import msgspec
import numpy as np

from vizaug.core.errors import InputError, format_size
from vizaug.io.annotations.keypoints import order_keypoints
from vizaug.io.annotations.model import (
    AnnotationFile,
    AnnotationShape,
    Category,
    DecodeContext,
    ImageAnnotations,
)
from vizaug.io.annotations.parsing import (
    decode_json,
    parse_class_name,
    parse_image_name,
    parse_size,
    split_json_fields,
)
from vizaug.io.decoding import read_raster
from vizaug.io.raster import NumpyArray
from vizaug.io.source import MemoryFile, prefix_errors
from vizaug.labels.coco_segmentation import read_points
from vizaug.labels.rasterise import CroppedMask, Polygon, circle_polygon, place_mask, stroke_polygons

_LINE_WIDTH = 10  # pixels, as in the masks that LabelMe exports
_IMAGE_KEYS = ("imageHeight", "imageWidth", "imagePath")
_POINT_TYPES = ("point", "points")
# The allowed numbers of points for each shape type. The last two types are X-AnyLabeling's.
_POINT_COUNTS: dict[str, tuple[int, ...] | None] = {
    "polygon": None, "rectangle": (2, 4), "oriented_rectangle": (4,), "circle": (2,), "line": (2,),
    "linestrip": None, "point": (1,), "points": None, "mask": (2,), "rotation": (4,), "quadrilateral": (4,),
}  # fmt: skip


class _LabelMeShape(msgspec.Struct):
    label: Any = None
    points: Any = None
    shape_type: str | None = None
    group_id: int | float | str | None = None
    mask: str | None = None


# An object's index among the shapes, to its keypoints by name.
KeypointsByObject = Mapping[int, Mapping[str, NumpyArray]]


def read_labelme(source: str, data: bytes) -> AnnotationFile:
    fields = split_json_fields(data)
    all_shapes: list[_LabelMeShape] = decode_json(fields.get("shapes"), "`shapes`", list[_LabelMeShape])
    for position, shape in enumerate(all_shapes, start=1):
        with prefix_errors(f"Shape {position}"):
            _normalise_shape(shape)
    objects, joints = _split_objects(all_shapes)
    height, width, path = (decode_json(fields.get(key), key) for key in _IMAGE_KEYS)
    shapes = partial(_decode_shapes, objects, joints)
    return AnnotationFile(
        source,
        "labelme",
        [ImageAnnotations(source, parse_image_name(path), parse_size(height, width), shapes)],
        [Category(name, name) for name in dict.fromkeys(shape.label for shape in objects.values())],
        has_outlines=any(shape.shape_type not in ("rectangle", *_POINT_TYPES) for shape in all_shapes),
        keypoint_count=max(
            (len(s.points) for s in objects.values() if s.shape_type in _POINT_TYPES), default=0
        ),
        keypoint_names=tuple({name: None for named in joints.values() for name in named}),
    )


def _normalise_shape(shape: _LabelMeShape) -> None:
    """Validates the shape in place, filling in its type and converting its points to an array."""
    shape.label = parse_class_name(shape.label)
    shape.shape_type = shape.shape_type or "polygon"  # old versions had no other
    shape.group_id = None if shape.group_id == "" else shape.group_id
    if shape.shape_type not in _POINT_COUNTS:
        raise InputError(f"Its type is {shape.shape_type!r}. Use one of {', '.join(_POINT_COUNTS)}.")
    shape.points = read_points(shape.points, "`points`")
    counts = _POINT_COUNTS[shape.shape_type]
    if counts and len(shape.points) not in counts:
        raise InputError(
            f"A {shape.shape_type} has {counts[0]} points, but this one has {len(shape.points)}. Redraw it."
        )


def _split_objects(all_shapes: Sequence[_LabelMeShape]) -> tuple[dict[int, _LabelMeShape], KeypointsByObject]:
    """Separates objects from keypoints. A point grouped with exactly one object is that object's keypoint."""
    owners: defaultdict[object, dict[str, int]] = defaultdict(dict)
    for position, shape in enumerate(all_shapes):
        if shape.group_id is not None and shape.shape_type not in _POINT_TYPES:
            owners[shape.group_id].setdefault(shape.label, position)
    objects = {}
    joints: dict[int, dict[str, NumpyArray]] = {}
    seen: Counter[tuple[int, str]] = Counter()
    for position, shape in enumerate(all_shapes):
        if shape.shape_type == "point" and len(owners[shape.group_id]) == 1:
            (owner,) = owners[shape.group_id].values()
            seen[owner, shape.label] += 1
            count = seen[owner, shape.label]
            name = shape.label if count == 1 else f"{shape.label} ({count})"
            joints.setdefault(owner, {})[name] = shape.points[0]
        else:
            objects[position] = shape
    return objects, joints


def _decode_shapes(
    objects: Mapping[int, _LabelMeShape], joints: KeypointsByObject, context: DecodeContext
) -> Iterator[AnnotationShape]:
    keypoints: NumpyArray | None
    for position, shape in objects.items():
        with prefix_errors(f"Shape {position + 1}"):
            if shape.shape_type in _POINT_TYPES:
                outline, keypoints = None, np.column_stack([shape.points, np.ones(len(shape.points))])
            else:
                outline = _decode_outline(shape, context)
                named = joints.get(position)
                keypoints = order_keypoints(named, context.keypoint_names) if named else None
        if outline or keypoints is not None:
            is_box = shape.shape_type == "rectangle"
            yield AnnotationShape(
                shape.label, outline=outline, keypoints=keypoints, group=shape.group_id, is_box=is_box
            )
        else:
            context.notes.append(f"Shape {position + 1} ({shape.label}) has too few points, and is left out.")


def _decode_outline(shape: _LabelMeShape, context: DecodeContext) -> list[Polygon] | CroppedMask:
    points = shape.points
    match shape.shape_type:
        case "rectangle" if len(points) == 2:
            (x0, y0), (x1, y1) = points
            return [np.array([[x0, y0], [x1, y0], [x1, y1], [x0, y1]])]
        case "circle":
            return [circle_polygon(points[0], math.dist(*points))]
        case "line" | "linestrip":
            return stroke_polygons(points, _LINE_WIDTH)
        case "mask":
            return _decode_mask(shape, context)
    return [points] if len(points) >= 3 else []


def _decode_mask(shape: _LabelMeShape, context: DecodeContext) -> CroppedMask:
    """Decodes a "mask" shape: a base64 PNG, placed by two points that are its first and last pixel."""
    try:
        data = base64.b64decode(shape.mask or "")
    except ValueError:
        raise InputError("Its `mask` is not base64. Save the file again in LabelMe.") from None
    pixels = read_raster(MemoryFile("Its `mask`", data)).pixels[..., 0] != 0
    (left, top), sides = shape.points.min(0), np.ptp(shape.points, axis=0)[::-1] + 1
    if (np.abs(sides - pixels.shape) > 1).any():
        raise InputError(
            f"Its `mask` is {format_size(pixels.shape)}, but its points span "
            f"{format_size(tuple(map(int, sides)))}. Draw it again."
        )
    return place_mask(pixels, int(top), int(left), context.size)
