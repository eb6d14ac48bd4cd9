"""CVAT for images 1.1: one XML file for many images."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from xml.etree.ElementTree import Element

import numpy as np

from vizaug.core.errors import InputError
from vizaug.core.limits import check_allocation
from vizaug.io.annotations.geometry import box_shape, ellipse_polygon
from vizaug.io.annotations.keypoints import KeypointNames, make_names_unique, place_keypoints
from vizaug.io.annotations.model import (
    AnnotationFile,
    AnnotationShape,
    Category,
    DecodeContext,
    ImageAnnotations,
)
from vizaug.io.annotations.parsing import (
    parse_bool,
    parse_class_name,
    parse_float,
    parse_image_name,
    parse_int,
    parse_size,
    parse_xml,
)
from vizaug.io.raster import NumpyArray
from vizaug.io.source import prefix_errors
from vizaug.labels.rasterise import CroppedMask, Size, place_mask

_OUTLINES = ("polygon", "mask", "ellipse")
_SPLITS = {"train": "train", "val": "val", "valid": "val", "validation": "val", "test": "test"}


def read_cvat(source: str, data: bytes) -> AnnotationFile:
    root = parse_xml(data)
    if root.find("track") is not None:
        raise InputError('It is in the format "CVAT for video". Export it as "CVAT for images".')
    images = root.findall("image")
    elements = [element for image in images for element in image]
    shapes = [element for element in elements if element.tag != "tag"]
    joints = _find_joints(root, shapes)
    pictures = [_parse_image(source, image, joints) for image in images]
    has_tags = len(shapes) < len(elements)
    has_several_labels = any(len(picture.labels or ()) > 1 for picture in pictures)
    loose = max(
        (shape.get("points", "").count(";") + 1 for shape in shapes if shape.tag == "points"), default=0
    )
    lists = tuple(filter(None, [*joints.values(), make_names_unique((), loose)]))
    return AnnotationFile(
        source,
        "cvat",
        pictures if has_tags else [replace(picture, labels=None) for picture in pictures],
        _parse_categories(root, elements, joints),
        has_objects=bool(shapes) or not has_tags,
        has_several_labels=has_several_labels,
        has_oriented_boxes=any(
            shape.tag == "box" and _number(shape, "rotation", "0") % 360 for shape in shapes
        ),
        has_outlines=any(shape.tag in _OUTLINES for shape in shapes),
        keypoint_count=max(map(len, lists), default=0),
        keypoint_lists=lists,
    )


def _label_of(element: Element) -> str:
    return parse_class_name(element.get("label", ""))


def _number(element: Element, name: str, default: str = "") -> float:
    return parse_float(element.get(name, default), f"`{name}`")


def _find_joints(root: Element, shapes: Sequence[Element]) -> dict[str, KeypointNames]:
    """The names of each drawn skeleton's points, in the order of the label list."""
    joints: dict[str, dict[str, None]] = {_label_of(shape): {} for shape in shapes if shape.tag == "skeleton"}
    for label in root.iterfind("meta//label"):
        if (parent := label.findtext("parent", "").strip()) and parse_class_name(parent) in joints:
            joints[parse_class_name(parent)][parse_class_name(label.findtext("name"))] = None
    for shape in shapes:
        if shape.tag == "skeleton":
            joints[_label_of(shape)] |= dict.fromkeys(map(_label_of, shape.iterfind("points")))
    return {name: tuple(points) for name, points in joints.items()}


def _parse_categories(
    root: Element, elements: Sequence[Element], joints: Mapping[str, KeypointNames]
) -> list[Category]:
    """Numbers the labels from 1 in the order of their list, as CVAT's COCO export does."""
    labels = [label for label in root.iterfind("meta//label") if not label.findtext("parent", "").strip()]
    drawings = {parse_class_name(label.findtext("name")): label.findtext("svg", "") for label in labels}
    used = dict.fromkeys(map(parse_class_name, dict.fromkeys(item.get("label", "") for item in elements)))
    categories = []
    for number, name in enumerate({**drawings, **used}, start=1):
        points = joints.get(name, ())
        details = {"keypoints": list(points), "skeleton": _parse_limbs(drawings.get(name, ""), points)}
        categories.append(Category(name, name, number, name in used, details if points else {}))
    return categories


def _parse_limbs(svg: str, names: KeypointNames) -> list[list[int]]:
    """The lines of a skeleton's drawing, as pairs of points counted from 1."""
    tags = [dict(re.findall(r'data-([\w-]{1,20})="([^"]*)"', tag)) for tag in svg.split("<")]
    numbers = {name: number for number, name in enumerate(names, start=1)}
    nodes = {
        tag.get("node-id"): numbers[tag["label-name"]] for tag in tags if tag.get("label-name") in numbers
    }
    lines = [(tag["node-from"], tag.get("node-to")) for tag in tags if "node-from" in tag]
    return [[nodes[start], nodes[end]] for start, end in lines if start in nodes and end in nodes]


def _parse_image(source: str, image: Element, joints: Mapping[str, KeypointNames]) -> ImageAnnotations:
    if not (name := parse_image_name(image.get("name"))):
        raise InputError(f"The <image> with id {image.get('id')!r} has no `name`. Give it one.")
    with prefix_errors(name):
        size = parse_size(image.get("height"), image.get("width"))
        tags = tuple(dict.fromkeys(map(_label_of, image.iterfind("tag"))))
    shapes = partial(_decode_shapes, name, [shape for shape in image if shape.tag != "tag"], joints)
    return ImageAnnotations(
        source, name, size, shapes, tags, _SPLITS.get(image.get("subset", "").lower(), "")
    )


def _decode_shapes(
    name: str, elements: Sequence[Element], joints: Mapping[str, KeypointNames], context: DecodeContext
) -> Iterator[AnnotationShape]:
    # A group of one class is one object, unless it has several boxes or several sets of points.
    members = Counter((item.get("group_id"), item.get("label"), item.tag) for item in elements)
    crowded = {key[:2] for key, count in members.items() if count > 1 and key[2] not in _OUTLINES}
    for element in sorted(elements, key=lambda element: _number(element, "z_order", "0")):
        with prefix_errors(f"A <{element.tag}> of {name}"):
            shape = _decode_shape(element, joints, context)
        group = element.get("group_id")
        if shape is None:
            context.warn(f"A <{element.tag}> is no box, outline or set of points, and is left out.")
        elif group in (None, "", "0") or (group, element.get("label")) in crowded:
            yield shape
        else:
            yield replace(shape, group=group)


def _decode_shape(
    element: Element, joints: Mapping[str, KeypointNames], context: DecodeContext
) -> AnnotationShape | None:
    key, degrees = _label_of(element), _number(element, "rotation", "0")
    match element.tag:
        case "box":
            x0, y0, x1, y1 = (_number(element, name) for name in ("xtl", "ytl", "xbr", "ybr"))
            return box_shape(key, (min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1)), degrees)
        case "ellipse":
            x, y, x_radius, y_radius = (_number(element, name) for name in ("cx", "cy", "rx", "ry"))
            return AnnotationShape(key, outline=[ellipse_polygon((x, y), (x_radius, y_radius), degrees)])
        case "polygon" if len(points := _parse_points(element)) >= 3:
            return AnnotationShape(key, outline=[points[:, :2]])
        case "mask":
            return AnnotationShape(key, outline=_decode_mask(element, context.size))
        case "points":
            points = _parse_points(element)
            names = make_names_unique((), len(points))
            return AnnotationShape(key, keypoints=place_keypoints(points, names, context.keypoint_names))
        case "skeleton":
            drawn = {_label_of(point): _parse_points(point)[0] for point in element.iterfind("points")}
            points = np.reshape([drawn.get(name, (0, 0, 0)) for name in joints[key]], (-1, 3))
            return AnnotationShape(
                key, keypoints=place_keypoints(points, joints[key], context.keypoint_names)
            )
    return None


def _parse_points(element: Element) -> NumpyArray:
    """(P, 3) from "x,y;x,y", with COCO's visibility: 0 if outside, 1 if occluded, else 2."""
    pairs = [pair.split(",") for pair in element.get("points", "").strip("; ").split(";")]
    if any(len(pair) != 2 for pair in pairs):
        raise InputError('`points` must be pairs such as "1.5,2;3,4". Export the file again.')
    is_outside, is_occluded = (parse_bool(element.get(name), f"`{name}`") for name in ("outside", "occluded"))
    visibility = 0 if is_outside else 2 - is_occluded
    return np.array([[*(parse_float(text, "A point") for text in pair), visibility] for pair in pairs])


def _decode_mask(element: Element, size: Size) -> CroppedMask:
    """Decodes alternating runs of 0 and 1, row by row, over the mask's own box."""
    left, top = (round(_number(element, name)) for name in ("left", "top"))
    width, height = (parse_int(element.get(name), f"`{name}`", 1) for name in ("width", "height"))
    runs = [parse_int(run, "A run length", 0) for run in element.get("rle", "").split(",")]
    if sum(runs) != width * height:
        raise InputError(
            f"Its runs cover {sum(runs):,} pixels, but its box has {width * height:,}. Export the file again."
        )
    check_allocation(width * height, "The mask")
    pixels = np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(height, width)
    return place_mask(pixels, top, left, size)
