"""YOLO: one text file per image and one row per object, in fractions of the image's size."""

from collections import Counter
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
from vizaug.io.annotations.parsing import decode_text, parse_float, parse_int, split_row
from vizaug.io.annotations.yolo_rows import count_rows, has_track_ids
from vizaug.io.raster import NumpyArray
from vizaug.io.source import prefix_errors

# How far outside 0..1 a coordinate may lie. Beyond that, it is probably in pixels.
_MAX_OVERHANG = 0.5
_KPT_SHAPE_HINT = "give `kpt_shape` in data.yaml"


class _YoloRow(NamedTuple):
    line: int
    key: int
    values: NumpyArray


def read_yolo(source: str, data: bytes) -> AnnotationFile:
    rows = list(_parse_rows(decode_text(data)))
    pose = _infer_keypoint_shape(rows)
    return AnnotationFile(
        source,
        "yolo",
        [ImageAnnotations(source, "", None, partial(_decode_shapes, rows, pose))],
        [Category(key, f"class {key}", key) for key in sorted({row.key for row in rows})],
        keypoint_count=pose[0] if pose else 0,
        row_counts=Counter() if pose else count_rows([row.values for row in rows]),
    )


def _parse_rows(text: str) -> Iterator[_YoloRow]:
    for line, row in enumerate(text.splitlines(), start=1):
        if not (words := split_row(row)):
            continue
        with prefix_errors(f"Line {line}"):
            if len(words) < 5:
                raise InputError(
                    f"A row is a class and at least four numbers (centre x, centre y, width, height), but "
                    f"this one has {len(words)} values in all."
                )
            key = parse_int(words[0], "The class", 0)
            yield _YoloRow(line, key, np.array([parse_float(word, "A coordinate") for word in words[1:]]))


def _infer_keypoint_shape(rows: Sequence[_YoloRow]) -> tuple[int, int] | None:
    """Infers `kpt_shape`, if visibility flags show that the rows are keypoints and not polygons."""
    lengths = {len(row.values) for row in rows}
    if len(lengths) != 1 or (length := lengths.pop()) < 7 or (length - 4) % 3:
        return None
    values = np.array([row.values for row in rows])
    points = values[:, 4:].reshape(len(rows), -1, 3)
    flags = points[..., 2]
    if not np.isin(flags, (0, 1, 2)).all():
        return None
    # A polygon along the image's border has zeros and ones too.
    is_plausible = np.where(flags > 0, _in_box(points[..., :2], values[:, None, :4]), (points <= 0).all(-1))
    return (points.shape[1], 3) if length % 2 or (flags == 2).any() or is_plausible.all() else None


def _in_box(points: NumpyArray, box: NumpyArray) -> NumpyArray:
    return np.asarray((np.abs(points - box[..., :2]) <= box[..., 2:] * 0.55).all(-1))


def _decode_shapes(
    rows: Sequence[_YoloRow], pose: tuple[int, int] | None, context: DecodeContext
) -> Iterator[AnnotationShape]:
    pose = context.keypoint_shape or pose
    rows = _drop_prediction_columns(rows, pose, context)
    is_settled = pose or context.has_oriented_boxes
    if (
        not is_settled
        and rows
        and len({len(row.values) for row in rows}) == 1
        and all(map(_may_be_pose, rows))
    ):
        context.warn(f"Its rows are read as polygons. If they are boxes with keypoints, {_KPT_SHAPE_HINT}.")
    for line, key, values in rows:
        with prefix_errors(f"Line {line}"):
            if pose:
                yield _decode_pose(key, values, pose, context)
            else:
                yield _decode_box_or_polygon(key, values, context)


def _drop_prediction_columns(
    rows: Sequence[_YoloRow], pose: tuple[int, int] | None, context: DecodeContext
) -> Sequence[_YoloRow]:
    """Predictions end in a confidence, in a track id, or in both."""
    are_ids, kept = has_track_ids([row.values for row in rows]), []
    for row in rows:
        values = row.values
        if pose:
            extra = len(values) - 4 - pose[0] * pose[1]
        else:
            extra = len(values) % 2 or 2 * (context.has_track_ids and len(values) > 4)
        if extra == 2 and are_ids and 0 <= values[-2] <= 1:
            note = "Rows end in a confidence and a track id, which are unused."
        elif extra == 1 and are_ids:
            note = (
                "Rows have one number too many. The last is taken for a track id or a confidence, and unused."
            )
        elif extra == 1 and 0 <= values[-1] <= 1:
            note = "Rows have one number too many. The last is taken for a confidence, and unused."
        else:
            kept.append(row)
            continue
        context.notes.append(note)
        kept.append(row._replace(values=values[:-extra]))
    return kept


def _may_be_pose(row: _YoloRow) -> bool:
    """Whether a row could be a box with keypoints: read as a polygon, its second corner is an outlier."""
    if len(row.values) < 6 or len(row.values) % 2:
        return False
    points = row.values.reshape(-1, 2)
    inside = _in_box(points, row.values[:4]) | (points <= 0).all(1)
    extent = np.ptp(points[2:], axis=0).max()
    return bool(inside[2:].all() and not inside[1] and extent >= points[1].min() / 3)


def _decode_box_or_polygon(key: int, values: NumpyArray, context: DecodeContext) -> AnnotationShape:
    if len(values) % 2:
        raise InputError(
            f"Its {len(values)} numbers after the class are neither a box nor a polygon. If they are a "
            f"box with keypoints, {_KPT_SHAPE_HINT}; else remove the last."
        )
    if len(values) == 4:
        return _decode_box(key, values, context)
    if context.has_oriented_boxes and len(values) == 8:
        # A long box that a crop has cut may reach far outside, so check only its nearest part.
        points = values.reshape(4, 2)
        _check_fractions(np.clip(0.5, points.min(0), points.max(0)))
        return AnnotationShape(key, corners=points * context.size[::-1])
    return AnnotationShape(key, outline=[_check_fractions(values).reshape(-1, 2) * context.size[::-1]])


def _decode_pose(
    key: int, values: NumpyArray, shape: tuple[int, int], context: DecodeContext
) -> AnnotationShape:
    count, depth = shape
    if len(values) not in (4, 4 + count * depth):
        raise InputError(
            f"With `kpt_shape` [{count}, {depth}] a row has {5 + count * depth} values, but this one has "
            f"{len(values) + 1}. Correct the row or data.yaml."
        )
    points = values[4:].reshape(-1, depth)
    # Without flags, a point that was not labelled is negative, or at the origin.
    visible = points[:, 2] if depth == 3 else (points >= 0).all(1) & points.any(1)
    _check_fractions(points[visible > 0, :2])
    keypoints = np.column_stack([points[:, :2] * context.size[::-1], visible])
    return _decode_box(key, values[:4], context, keypoints)


def _decode_box(
    key: int, values: NumpyArray, context: DecodeContext, keypoints: NumpyArray | None = None
) -> AnnotationShape:
    x, y, width, height = (_check_fractions(values) * (context.size[::-1] * 2)).tolist()
    if width < 0 or height < 0:
        raise InputError("Its box has a negative side. A box is centre x, centre y, width and height.")
    box = x - width / 2, y - height / 2, x + width / 2, y + height / 2
    return AnnotationShape(key, box=box, keypoints=keypoints)


def _check_fractions(values: NumpyArray) -> NumpyArray:
    """Returns `values`, after checking that they are normalised coordinates."""
    if (outliers := values[np.abs(values - 0.5) > 0.5 + _MAX_OVERHANG]).size:
        raise InputError(
            f"It holds {outliers[0]:g}, but YOLO's coordinates run from 0 to 1. Divide pixels by the "
            f"picture's width and height; or, if the row has keypoints, {_KPT_SHAPE_HINT}."
        )
    return values
