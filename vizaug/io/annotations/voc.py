"""Pascal VOC: an XML file a picture, with a box for each object."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from xml.etree.ElementTree import Element, ParseError

import numpy as np
from defusedxml import DefusedXmlException, ElementTree

from vizaug.core.errors import InputError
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
)
from vizaug.io.source import prefix_errors
from vizaug.labels.rasterise import Polygon

_BELOW_ONE = re.compile(r"[xy]m(in|ax)\s*>\s*[0.,]", re.IGNORECASE)


def read_voc(source: str, data: bytes) -> AnnotationFile:
    root = _parsed(data)
    shapes = []
    # An object's parts, such as a person's hands, are no objects. The original LabelMe keeps deleted ones.
    for position, element in enumerate([*root.findall("object"), *root.findall("objects/object")], start=1):
        if _text(element, "deleted") != "1":
            with prefix_errors(f"Object {position}"):
                shapes.append(_shape(element))
    size = parse_size(_text(root, "size/height"), _text(root, "size/width"))
    picture = ImageAnnotations(
        source, parse_image_name(_text(root, "filename")), size, partial(_given, shapes)
    )
    categories = [Category(key, str(key)) for key in dict.fromkeys(shape.key for shape in shapes)]
    has_outlines = any(shape.outline for shape in shapes)
    return AnnotationFile(
        source,
        "voc",
        [picture],
        categories,
        has_outlines=has_outlines,
        has_difficult=True,
        is_zero_based=any(0 <= edge < 1 for shape in shapes for edge in shape.box or ()),
    )


def may_be_zero_based(data: bytes) -> bool:
    """Far quicker than parsing, for searching a large data set."""
    return bool(_BELOW_ONE.search(decode_text(data, "replace")))


def _given(shapes: Sequence[AnnotationShape], canvas: DecodeContext) -> Iterator[AnnotationShape]:
    """VOC counts pixels from 1 and includes the last, so only a box's start differs from pixel edges."""
    for shape in shapes:
        if shape.box is None or canvas.is_zero_based:
            yield shape
        else:
            x0, y0, x1, y1 = shape.box
            yield replace(shape, box=(x0 - 1, y0 - 1, x1, y1))


def _parsed(data: bytes) -> Element:
    try:
        root: Element = ElementTree.fromstring(data.lstrip() if data.lstrip().startswith(b"<?") else data)
    except DefusedXmlException:
        raise InputError("It declares XML entities, which are never expanded. Write them out.") from None
    except (ParseError, ValueError, LookupError) as error:
        raise InputError(f"It is not valid XML ({error}). Mend it, and save it as UTF-8.") from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()
    return root


def _text(element: Element, path: str) -> str:
    return element.findtext(path, "").strip()


def _shape(element: Element) -> AnnotationShape:
    name = parse_class_name(_text(element, "name"))
    boxes = element.findall("bndbox")
    polygons = [polygon for found in element.findall("polygon") if len(polygon := _polygon(found)) >= 3]
    if len(boxes) > 1 or not (boxes or polygons):
        raise InputError(f"It has {len(boxes)} <bndbox> elements. Give each object one, or a <polygon>.")
    is_difficult = parse_bool(_text(element, "difficult"), "<difficult>")
    box = _box(boxes[0]) if boxes else None
    return AnnotationShape(name, box=box, outline=polygons or None, is_difficult=is_difficult)


def _box(element: Element) -> Box:
    x0, y0, x1, y1 = (
        parse_float(_text(element, tag), f"<{tag}>") for tag in ("xmin", "ymin", "xmax", "ymax")
    )
    return min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1)


def _polygon(element: Element) -> Polygon:
    """Tools write <pt><x/><y/></pt> for each corner, or <x1/><y1/><x2/>."""
    corners = [(_text(point, "x"), _text(point, "y")) for point in element if len(point)]
    if not corners:
        texts = {child.tag: child.text for child in element if child.tag[:1] in ("x", "y")}
        start = 0 if "x0" in texts else 1
        numbers = range(start, start + (len(texts) + 1) // 2)
        corners = [(texts.get(f"x{corner}") or "", texts.get(f"y{corner}") or "") for corner in numbers]
    return np.array([[parse_float(value, "A polygon's corner") for value in corner] for corner in corners])
