"""Label Studio's JSON export: a task for each image, with coordinates in percent of its size."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any
from urllib.parse import unquote

import msgspec
import numpy as np

from vizaug.core.errors import InputError
from vizaug.core.text import format_list
from vizaug.io.annotations.geometry import box_shape, ellipse_polygon
from vizaug.io.annotations.keypoints import order_keypoints
from vizaug.io.annotations.label_studio_brush import decode_brush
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
    parse_float,
    parse_image_name,
    parse_json,
    parse_size,
)
from vizaug.io.notes import ReadWarning
from vizaug.io.pairing import IMAGE_EXTENSIONS
from vizaug.io.source import prefix_errors
from vizaug.labels.coco_segmentation import read_points

_OUTLINES = ("polygon", "ellipse", "brush")
_SHAPES = ("rectangle", "keypoint", *_OUTLINES)
_IMAGE_PATH = re.compile(rf"\.({IMAGE_EXTENSIONS})($|[?#&])", re.IGNORECASE)
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")


class _StudioResult(msgspec.Struct, gc=False):
    type: str = ""
    id: str | int | None = None
    parent: str | int | None = msgspec.field(default=None, name="parentID")
    value: dict[str, Any] = {}
    original_height: Any = None
    original_width: Any = None


class _StudioAnnotation(msgspec.Struct, gc=False):
    result: list[_StudioResult] = []
    was_cancelled: bool | None = None
    ground_truth: bool | None = None


class _StudioTask(msgspec.Struct, gc=False):
    id: Any = None
    data: dict[str, Any] | None = None
    annotations: list[_StudioAnnotation] = []
    completions: list[_StudioAnnotation] = []  # the name before version 1


@dataclass
class _StudioRegion:
    """A shape with its class, and the values of the named keypoints that belong to it."""

    kind: str
    name: str
    value: dict[str, Any]
    joints: dict[str, dict[str, Any]] = field(default_factory=dict)


def read_label_studio(source: str, data: bytes) -> AnnotationFile:
    document = parse_json(data, msgspec.Raw)
    tasks = decode_json(document, "The list of tasks", list[_StudioTask] | _StudioTask)
    pictures, regions, unread, repeated = [], [], set(), 0
    for task in tasks if isinstance(tasks, list) else [tasks]:
        if task.data is None:
            raise InputError("Its tasks have no `data`, as in Label Studio's JSON-MIN. Export it as JSON.")
        done = [each for each in task.annotations or task.completions if not each.was_cancelled]
        if not done:
            continue
        repeated += len(done) > 1
        results = max(reversed(done), key=lambda each: bool(each.ground_truth)).result
        with prefix_errors(f"Task {task.id}"):
            found, labels, others = _parse_results(results)
            pictures.append(_describe_image(source, task.data, results, found, labels))
        regions += found
        unread |= others
    if not pictures:
        raise InputError("None of its tasks has a submitted annotation. Predictions and drafts are not read.")
    labels = [str(label) for picture in pictures for label in picture.labels or ()]
    notes: list[str] = []
    if unread:
        notes.append(ReadWarning(f"Results of the type {format_list(map(repr, sorted(unread)))} are unused."))
    if repeated:
        notes.append(f"{repeated:,} tasks have several annotations. The ground truth is used, else the last.")
    return AnnotationFile(
        source,
        "label_studio",
        pictures if labels else [replace(picture, labels=None) for picture in pictures],
        [Category(name, name) for name in dict.fromkeys([*(region.name for region in regions), *labels])],
        has_objects=bool(regions) or not labels,
        has_several_labels=any(len(picture.labels or ()) > 1 for picture in pictures),
        has_oriented_boxes=any(region.kind == "rectangle" and _degrees(region.value) for region in regions),
        has_outlines=any(region.kind in _OUTLINES for region in regions),
        keypoint_count=int(any(region.kind == "keypoint" for region in regions)),
        keypoint_names=tuple({name: None for region in regions for name in region.joints}),
        notes=tuple(notes),
    )


def _describe_image(
    source: str,
    data: dict[str, Any],
    results: Sequence[_StudioResult],
    regions: Sequence[_StudioRegion],
    labels: Sequence[str],
) -> ImageAnnotations:
    paths = [value for value in data.values() if isinstance(value, str) and _IMAGE_PATH.search(value)]
    address = data.get("image") if len(paths) != 1 else paths[0]
    if not isinstance(address, str) or address.startswith("data:"):
        raise InputError("Its `data` does not name one picture. Give it the file's name as `image`.")
    # Local storage is served as /data/local-files/?d=PATH.
    stored = re.search(r"[?&]d=([^&]*)", address)
    name = parse_image_name(unquote(stored[1] if stored else address.partition("?")[0]))
    file_name = name.rpartition("/")[2]
    is_upload = "upload/" in name or _UPLOAD_PREFIX.match(file_name)
    sizes = (parse_size(result.original_height, result.original_width) for result in results)
    return ImageAnnotations(
        source,
        name,
        next(filter(None, sizes), None),
        partial(_decode_shapes, name, regions),
        tuple(dict.fromkeys(labels)),
        upload_name=_UPLOAD_PREFIX.sub("", file_name) if is_upload else "",
    )


def _parse_results(results: Sequence[_StudioResult]) -> tuple[list[_StudioRegion], list[str], set[str]]:
    """Returns the regions, the image's own classes, and the types of result that are not read."""
    # A region's shape, class and attributes may be separate results with one id.
    by_id: defaultdict[object, list[_StudioResult]] = defaultdict(list)
    for position, result in enumerate(results):
        by_id[(position,) if result.id is None else result.id].append(result)
    regions: dict[object, _StudioRegion] = {}
    labels, unread = [], set()
    for id_, parts in by_id.items():
        shape = next((part for part in parts if part.type.removesuffix("labels") in _SHAPES), None)
        if shape is not None:
            kind = shape.type.removesuffix("labels")
            names = [name for part in parts if part.type.endswith("labels") for name in _names(part)]
            regions[id_] = _StudioRegion(kind, names[0] if names else "object", shape.value)
            unread |= {f"second label of a {kind}"} if len(set(names)) > 1 else set()
        for part in parts:
            if shape is None and part.type in ("choices", "taxonomy"):
                labels += _names(part)
            elif shape is None or not (part is shape or part.type.endswith("labels")):
                unread.add(part.type if shape is None else f"{part.type} of a region")
    for id_, region in list(regions.items()):
        owner = regions.get(by_id[id_][0].parent)
        if (
            region.kind == "keypoint"
            and owner
            and owner.kind != "keypoint"
            and region.name not in owner.joints
        ):
            owner.joints[region.name] = regions.pop(id_).value
    return list(regions.values()), labels, unread


def _names(result: _StudioResult) -> list[str]:
    """The chosen classes. A taxonomy gives the path to each, whose last step is the class."""
    names = result.value.get(result.type) or []
    names = names if isinstance(names, list) else [names]
    return [parse_class_name(name[-1] if isinstance(name, list) and name else name) for name in names]


def _degrees(value: dict[str, Any]) -> float:
    return parse_float(value.get("rotation") or 0, "`rotation`") % 360


def _decode_shapes(
    name: str, regions: Sequence[_StudioRegion], context: DecodeContext
) -> Iterator[AnnotationShape]:
    for region in regions:
        with prefix_errors(f"A {region.kind} of {name}"):
            shape = _decode_shape(region, context)
            if region.joints:
                joints = {key: np.array(_pixels(at, "x", "y", context)) for key, at in region.joints.items()}
                shape = replace(shape, keypoints=order_keypoints(joints, context.keypoint_names))
        yield shape


def _decode_shape(region: _StudioRegion, context: DecodeContext) -> AnnotationShape:
    key, value = region.name, region.value
    if region.kind == "brush":
        return AnnotationShape(key, outline=decode_brush(value.get("rle"), context.size))
    if region.kind == "polygon":
        return AnnotationShape(
            key, outline=[read_points(value.get("points"), "`points`") * context.size[::-1] / 100]
        )
    x, y = _pixels(value, "x", "y", context)
    if region.kind == "keypoint":
        return AnnotationShape(key, keypoints=np.array([[x, y, 1]]))
    if region.kind == "ellipse":
        radii = _pixels(value, "radiusX", "radiusY", context)
        return AnnotationShape(key, outline=[ellipse_polygon((x, y), radii, _degrees(value))])
    width, height = _pixels(value, "width", "height", context)
    box = min(x, x + width), min(y, y + height), max(x, x + width), max(y, y + height)
    return box_shape(key, box, _degrees(value), pivot=(x, y))


def _pixels(value: dict[str, Any], across: str, down: str, context: DecodeContext) -> tuple[float, float]:
    x, y = (parse_float(value.get(key), f"`{key}`") / 100 for key in (across, down))
    return x * context.size[1], y * context.size[0]
