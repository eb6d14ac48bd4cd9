"""Pascal VOC: one XML file per image, with a box for each object."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from xml.etree.ElementTree import Element

import numpy as np

from vizaug.core.errors import InputError
from vizaug.io.annotations.geometry import box_corners, box_shape
from vizaug.io.annotations.model import (
    AnnotationFile,
    AnnotationShape,
    Box,
    Category,
    DecodeContext,
    ImageAnnotations,
)
from vizaug.io.annotations.parsing import (
    decode_text,
    parse_bool,
    parse_class_name,
    parse_float,
    parse_image_name,
    parse_size,
    parse_xml,
)
from vizaug.io.source import prefix_errors
from vizaug.labels.rasterise import Polygon

_BELOW_ONE = re.compile(r"[xy]m(in|ax)\s*>\s*[0.,]", re.IGNORECASE)


def read_voc(source: str, data: bytes) -> AnnotationFile:
    root = parse_xml(data)
    shapes = []
    # Nested parts, such as a person's hands, are not objects. MIT LabelMe's XML keeps deleted objects.
    for position, element in enumerate([*root.findall("object"), *root.findall("objects/object")], start=1):
        if _find_text(element, "deleted") != "1":
            with prefix_errors(f"Object {position}"):
                shapes.append(_parse_object(element))
    size = parse_size(_find_text(root, "size/height"), _find_text(root, "size/width"))
    name = parse_image_name(_find_text(root, "filename"))
    # Only CVAT writes a `rotation` attribute, and it counts pixels from 0.
    is_cvat = any(_find_rotation(element) for element in root.iterfind("object"))
    categories = [Category(key, str(key)) for key in dict.fromkeys(shape.key for shape in shapes)]
    return AnnotationFile(
        source,
        "voc",
        [ImageAnnotations(source, name, size, partial(_decode_shapes, shapes))],
        categories,
        has_outlines=any(shape.outline for shape in shapes),
        has_oriented_boxes=any(shape.corners is not None for shape in shapes),
        has_difficult=True,
        is_zero_based=is_cvat or any(0 <= edge < 1 for shape in shapes for edge in shape.box or ()),
    )


def may_be_zero_based(data: bytes) -> bool:
    """Searches for a coordinate below 1 without parsing, which is much faster on a large data set."""
    return bool(_BELOW_ONE.search(decode_text(data, "replace")))


def _decode_shapes(shapes: Sequence[AnnotationShape], context: DecodeContext) -> Iterator[AnnotationShape]:
    """Converts boxes to pixel edges. VOC counts from 1 and includes the end, so only the start moves."""
    for shape in shapes:
        if shape.box is None or context.is_zero_based:
            yield shape
        else:
            x0, y0, x1, y1 = shape.box
            yield replace(shape, box=(x0 - 1, y0 - 1, x1, y1))


def _find_text(element: Element, path: str) -> str:
    return element.findtext(path, "").strip()


def _parse_object(element: Element) -> AnnotationShape:
    name = parse_class_name(_find_text(element, "name"))
    is_difficult = parse_bool(_find_text(element, "difficult"), "<difficult>")
    if (turned := element.find("robndbox")) is not None:
        return AnnotationShape(name, corners=_parse_turned_box(turned), is_difficult=is_difficult)
    boxes = element.findall("bndbox")
    polygons = [polygon for node in element.findall("polygon") if len(polygon := _parse_polygon(node)) >= 3]
    if len(boxes) > 1 or not (boxes or polygons):
        raise InputError(f"It has {len(boxes)} <bndbox> elements. Give each object one, or a <polygon>.")
    degrees = parse_float(_find_rotation(element) or 0, "Its `rotation`")
    shape = box_shape(name, _parse_box(boxes[0]), degrees) if boxes else AnnotationShape(name)
    return replace(shape, outline=polygons or None, is_difficult=is_difficult)


def _find_rotation(element: Element) -> str:
    """CVAT's `rotation` attribute, in degrees clockwise about the box's centre, or ""."""
    attributes = element.iterfind("attributes/attribute")
    return next(
        (_find_text(each, "value") for each in attributes if _find_text(each, "name") == "rotation"), ""
    )


def _parse_turned_box(element: Element) -> Polygon:
    """roLabelImg gives the centre, the size, and a clockwise angle in radians."""
    tags = ("cx", "cy", "w", "h", "angle")
    x, y, width, height, angle = (parse_float(_find_text(element, tag), f"<{tag}>") for tag in tags)
    return box_corners((x - width / 2, y - height / 2, x + width / 2, y + height / 2), math.degrees(angle))


def _parse_box(element: Element) -> Box:
    tags = ("xmin", "ymin", "xmax", "ymax")
    x0, y0, x1, y1 = (parse_float(_find_text(element, tag), f"<{tag}>") for tag in tags)
    return min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1)


def _parse_polygon(element: Element) -> Polygon:
    """Tools write <pt><x/><y/></pt> for each corner, or <x1/><y1/><x2/>."""
    corners = [(_find_text(point, "x"), _find_text(point, "y")) for point in element if len(point)]
    if not corners:
        texts = {child.tag: child.text for child in element if child.tag[:1] in ("x", "y")}
        start = 0 if "x0" in texts else 1
        numbers = range(start, start + (len(texts) + 1) // 2)
        corners = [(texts.get(f"x{corner}") or "", texts.get(f"y{corner}") or "") for corner in numbers]
    return np.array([[parse_float(value, "A polygon's corner") for value in corner] for corner in corners])
