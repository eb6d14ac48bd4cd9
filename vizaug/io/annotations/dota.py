"""DOTA: one text file per image, and in each row four corners in pixels, a class name and a difficulty."""

import re
from collections.abc import Sequence
from functools import partial

import numpy as np

from vizaug.core.errors import InputError
from vizaug.io.annotations.model import (
    AnnotationFile,
    AnnotationShape,
    Category,
    DecodeContext,
    ImageAnnotations,
)
from vizaug.io.annotations.parsing import decode_text, parse_class_name, parse_float, split_row
from vizaug.io.source import prefix_errors

_HEADER = re.compile(r"\s*['\"]?(imagesource|gsd|acquisition dates?)['\"]?\s*:", re.IGNORECASE)
_ROW = re.compile(r"\s*(?:[-+]?[\d.]++(?:,\d++)?(?:e[-+]?\d++)?[\s,;]++){8}[^\W\d]", re.IGNORECASE)


def is_dota_line(line: str) -> bool:
    return bool(_HEADER.match(line) or _ROW.match(line))


def read_dota(source: str, data: bytes) -> AnnotationFile:
    shapes = []
    for number, line in enumerate(decode_text(data).splitlines(), start=1):
        if not _HEADER.match(line) and (words := split_row(line)):
            with prefix_errors(f"Line {number}"):
                shapes.append(_parse_row(words))
    return AnnotationFile(
        source,
        "dota",
        [ImageAnnotations(source, "", None, partial(_decode_shapes, shapes))],
        [Category(key, str(key)) for key in dict.fromkeys(shape.key for shape in shapes)],
        has_oriented_boxes=True,
        has_difficult=True,
    )


def _parse_row(words: list[str]) -> AnnotationShape:
    if len(words) < 9:
        raise InputError(
            f"A DOTA row has x and y of four corners and then a class, but this one has {len(words)} values."
        )
    corners = np.array([parse_float(word, "A corner's coordinate") for word in words[:8]]).reshape(4, 2)
    # Tools that cut DOTA into tiles give the difficulty 2 to objects that they cut.
    has_difficulty = len(words) > 9 and re.fullmatch(r"[-+]?[\d.,]+", words[-1])
    is_difficult = bool(has_difficulty and parse_float(words.pop(), "The difficulty"))
    return AnnotationShape(parse_class_name(" ".join(words[8:])), corners=corners, is_difficult=is_difficult)


def _decode_shapes(shapes: Sequence[AnnotationShape], _: DecodeContext) -> Sequence[AnnotationShape]:
    return shapes
