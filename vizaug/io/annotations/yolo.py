"""YOLO: a text file a picture and a row an object, in fractions of the picture's size."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from vizaug.core.errors import InputError
from vizaug.io.annotations.model import (
    AnnotationFile,
    AnnotationShape,
    Category,
    DecodeContext,
    ImageAnnotations,
)
from vizaug.io.annotations.parsing import decode_text, parse_float, parse_int
from vizaug.io.notes import ReadWarning
from vizaug.io.raster import NumpyArray
from vizaug.io.source import prefix_errors

# Labels may reach past the picture, but values beyond this are pixels and not fractions.
_OVERHANG = 0.5
_GIVE_SHAPE = "give `kpt_shape` in data.yaml"


class _YoloRow(NamedTuple):
    line: int
    key: int
    values: NumpyArray


def read_yolo(source: str, data: bytes) -> AnnotationFile:
    rows = list(_rows(decode_text(data)))
    pose = _evident_pose(rows)
    return AnnotationFile(
        source,
        "yolo",
        [ImageAnnotations(source, "", None, partial(_shapes, rows, pose))],
        [Category(key, f"class {key}", key) for key in sorted({row.key for row in rows})],
        has_outlines=not pose and any(len(row.values) > 5 for row in rows),
        keypoint_count=pose[0] if pose else 0,
    )


def _rows(text: str) -> Iterator[_YoloRow]:
    for line, written in enumerate(text.splitlines(), start=1):
        written = written.partition("#")[0].strip()
        if not written:
            continue
        # Between spaces a comma is a decimal one; without them it parts the numbers.
        words = re.split(r",?[\s;]+" if re.search(r"[\s;]", written) else ",", written.rstrip(",;"))
        with prefix_errors(f"Line {line}"):
            if len(words) < 5:
                raise InputError(
                    f"A row is a class and at least four numbers (centre x, centre y, width, height), but "
                    f"this one has {len(words)} values in all."
                )
            key = parse_int(words[0], "The class", 0)
            yield _YoloRow(line, key, np.array([parse_float(word, "A coordinate") for word in words[1:]]))


def _evident_pose(rows: Sequence[_YoloRow]) -> tuple[int, int] | None:
    """`kpt_shape`, where visibility flags show that the rows are not polygons."""
    lengths = {len(row.values) for row in rows}
    if len(lengths) != 1 or (length := lengths.pop()) < 7 or (length - 4) % 3:
        return None
    values = np.array([row.values for row in rows])
    points = values[:, 4:].reshape(len(rows), -1, 3)
    flags = points[..., 2]
    if not np.isin(flags, (0, 1, 2)).all():
        return None
    # A polygon along the picture's border has zeros and ones too.
    fitting = np.where(flags > 0, _in_box(points[..., :2], values[:, None, :4]), (points <= 0).all(-1))
    return (points.shape[1], 3) if length % 2 or (flags == 2).any() or fitting.all() else None


def _in_box(points: NumpyArray, box: NumpyArray) -> NumpyArray:
    return np.asarray((np.abs(points - box[..., :2]) <= box[..., 2:] * 0.55).all(-1))


def _shapes(
    rows: Sequence[_YoloRow], pose: tuple[int, int] | None, canvas: DecodeContext
) -> Iterator[AnnotationShape]:
    pose = canvas.keypoint_shape or pose
    if not pose and rows and len({len(row.values) for row in rows}) == 1 and all(map(_may_be_pose, rows)):
        canvas.notes.append(
            ReadWarning(f"Its rows are read as polygons. If they are boxes with keypoints, {_GIVE_SHAPE}.")
        )
    for line, key, values in rows:
        with prefix_errors(f"Line {line}"):
            shape = _pose(key, values, pose, canvas) if pose else _box_or_polygon(key, values, canvas)
        yield shape


def _may_be_pose(row: _YoloRow) -> bool:
    """Read as a polygon, a box's width and height make a corner far from all the others."""
    if len(row.values) < 6 or len(row.values) % 2:
        return False
    points = row.values.reshape(-1, 2)
    inside = _in_box(points, row.values[:4]) | (points <= 0).all(1)
    return bool(
        inside[2:].all() and not inside[1] and np.ptp(points[2:], axis=0).max() >= points[1].min() / 3
    )


def _box_or_polygon(key: int, values: NumpyArray, canvas: DecodeContext) -> AnnotationShape:
    if len(values) % 2:  # predictions end in a confidence
        if not 0 <= values[-1] <= 1:
            raise InputError(
                f"Its {len(values)} numbers after the class are neither a box nor a polygon. If they are a "
                f"box with keypoints, {_GIVE_SHAPE}; else remove the last."
            )
        canvas.notes.append("Rows have one number too many. The last is taken for a confidence, and unused.")
        values = values[:-1]
    if len(values) == 4:
        return _boxed(key, values, canvas)
    return AnnotationShape(key, outline=[_fractions(values).reshape(-1, 2) * canvas.size[::-1]])


def _pose(key: int, values: NumpyArray, shape: tuple[int, int], canvas: DecodeContext) -> AnnotationShape:
    count, depth = shape
    if len(values) not in (4, 4 + count * depth):
        raise InputError(
            f"With `kpt_shape` [{count}, {depth}] a row has {5 + count * depth} values, but this one has "
            f"{len(values) + 1}. Correct the row or data.yaml."
        )
    points = values[4:].reshape(-1, depth)
    # Without flags, a point that was not labelled is negative, or at the origin.
    visible = points[:, 2] if depth == 3 else (points >= 0).all(1) & points.any(1)
    _fractions(points[visible > 0, :2])
    keypoints = np.column_stack([points[:, :2] * canvas.size[::-1], visible])
    return _boxed(key, values[:4], canvas, keypoints)


def _boxed(
    key: int, values: NumpyArray, canvas: DecodeContext, keypoints: NumpyArray | None = None
) -> AnnotationShape:
    centre, sides = _fractions(values).reshape(2, 2) * canvas.size[::-1]
    if (sides < 0).any():
        raise InputError("Its box has a negative side. A box is centre x, centre y, width and height.")
    x0, y0, x1, y1 = np.concatenate([centre - sides / 2, centre + sides / 2]).tolist()
    return AnnotationShape(key, box=(x0, y0, x1, y1), keypoints=keypoints)


def _fractions(values: NumpyArray) -> NumpyArray:
    if (far := values[np.abs(values - 0.5) > 0.5 + _OVERHANG]).size:
        raise InputError(
            f"It holds {far[0]:g}, but YOLO's coordinates run from 0 to 1. Divide pixels by the picture's "
            f"width and height; or, if the row has keypoints, {_GIVE_SHAPE}."
        )
    return values
