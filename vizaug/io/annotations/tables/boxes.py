"""Tables with a row for each box."""

import functools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from vizaug.core.errors import InputError
from vizaug.io.annotations.model import (
    AnnotationFile,
    AnnotationShape,
    ClassKey,
    DecodeContext,
    ImageAnnotations,
)
from vizaug.io.annotations.parsing import parse_bool
from vizaug.io.annotations.tables.cells import EMPTY_CELLS, TextTable
from vizaug.io.annotations.tables.values import (
    check_commas,
    group_rows,
    list_categories,
    parse_numbers,
    read_object_classes,
)
from vizaug.io.notes import ReadWarning, filter_warnings
from vizaug.io.raster import NumpyArray
from vizaug.labels.rasterise import Size

# What a box's numbers are. "x_y_size" starts at the corner or the centre, and "unnamed" could be anything.
BoxForm = Literal["oriented", "corners", "corner_size", "centre_size", "x_y_size", "unnamed"]

_PREFIX = "(bbox|box|bb|roi|rect)"
_WIDTH, _HEIGHT = "w|width", "h|height"
_FORMS: tuple[tuple[BoxForm, tuple[str, ...]], ...] = (
    ("oriented", ("x1", "y1", "x2", "y2", "x3", "y3", "x4", "y4")),
    ("oriented", ("x0", "y0", "x1", "y1", "x2", "y2", "x3", "y3")),
    ("corners", ("x0", "y0", "x1", "y1")),
    ("corners", ("xmin|minx|x1|left|xtl", "ymin|miny|y1|top|ytl",
                 "xmax|maxx|x2|right|xbr", "ymax|maxy|y2|bottom|ybr")),
    ("centre_size", ("cx|xc|xcente?re?|cente?re?x", "cy|yc|ycente?re?|cente?re?y", _WIDTH, _HEIGHT)),
    ("corner_size", ("xmin|minx|x0|x1|left", "ymin|miny|y0|y1|top", _WIDTH, _HEIGHT)),
    ("x_y_size", ("x", "y", _WIDTH, _HEIGHT)),
)  # fmt: skip
# With this many boxes, widths and heights that always exceed x and y are more likely a second corner.
_MANY_BOXES = 20
_ROUNDING = 0.005


@dataclass(frozen=True)
class BoxRows:
    """All boxes of a table. `points` is (rows, 2 or 4 corners, 2), in pixels or as fractions of the size."""

    points: NumpyArray
    keys: Sequence[ClassKey]
    are_fractions: bool
    crowd: Sequence[bool]
    difficult: Sequence[bool]
    warnings: Sequence[str]


def read_boxes(name: str, table: TextTable, images: Sequence[str]) -> AnnotationFile | None:
    """Returns None if the table has no columns of boxes."""
    if (found := _take_numbers(table)) is None:
        return None
    form, values = found
    is_empty = np.isnan(values)
    if (partial := is_empty.any(1) & ~is_empty.all(1)).any():
        line = table.lines[int(partial.argmax())]
        raise InputError(f"Line {line} has only part of a box. Fill in the rest.")
    has_box = np.asarray(~is_empty.any(1) & values.any(1))
    _refuse_angles(table)
    boxes = values[has_box]
    are_fractions = bool(len(boxes) and np.abs(boxes).max() <= 1.5)
    form, notes = _settle_form(form, boxes, are_fractions, table.has_header)
    points = _to_points(form, values)
    if form != "oriented" and (backwards := (points[:, 1] < points[:, 0]).any(1)).any():
        line = table.lines[int(backwards.argmax())]
        raise InputError(
            f"The box in line {line} has a negative width or height. Correct it, or its columns' titles."
        )
    is_object = has_box.tolist()
    keys = read_object_classes(table, is_object)
    crowd, difficult = _take_flags(table, "(is)?(crowd|groupof)"), _take_flags(table, "(is)?difficult")
    rows, sizes = (
        BoxRows(points, keys, are_fractions, crowd, difficult, filter_warnings(notes)),
        _take_sizes(table, points[has_box], has_box),
    )
    pictures = [
        ImageAnnotations(
            name,
            image,
            sizes[members[0]] if sizes and not are_fractions else None,
            functools.partial(_decode_boxes, rows, [row for row in members if is_object[row]]),
        )
        for image, members in group_rows(images).items()
    ]
    return AnnotationFile(
        name,
        "table",
        pictures,
        list_categories(key for key, is_box in zip(keys, is_object, strict=True) if is_box),
        has_oriented_boxes=form == "oriented",
        has_crowd=bool(crowd),
        has_difficult=bool(difficult),
        notes=tuple(map(str, notes)),  # the samples give the warning
    )


def _take_numbers(table: TextTable) -> tuple[BoxForm, NumpyArray] | None:
    """Returns the boxes' form and their (rows, 4 or 8) numbers, from columns of their own or from one."""
    for form, titles in _FORMS if table.has_header else ():
        # Beside `w` or `bbox_width`, a plain `width` is the image's.
        found = [table.find(f"{_PREFIX}({title})", *title.split("|")) for title in titles]
        if len(columns := [column for column in found if column is not None]) == len(titles):
            check_commas([table.columns[column] for column in columns], table.lines)
            numbers = [parse_numbers(table.take(at), table.lines, table.describe(at)) for at in columns]
            return form, np.stack(numbers, 1)
    if (column := table.find("b?box(es)?|boundingbox(es)?")) is not None:
        return "unnamed", _split_cells(table, column)
    return None if table.has_header else _take_untitled(table)


def _split_cells(table: TextTable, column: int) -> NumpyArray:
    """Parses cells such as "[2, 1, 12, 11]"."""
    cells, what = [], table.describe(column)
    for cell, line in zip(table.take(column), table.lines, strict=True):
        parts = [] if cell in EMPTY_CELLS else re.findall(r"[^][(),;'\s]+", cell)
        if len(parts) not in (0, 4):
            raise InputError(
                f"Line {line}: {what} must have four numbers, not {len(parts)}. Write a row a box."
            )
        cells += parts or [""] * 4
    return parse_numbers(cells, np.repeat(table.lines, 4).tolist(), what).reshape(-1, 4)


def _take_untitled(table: TextTable) -> tuple[BoxForm, NumpyArray] | None:
    """Without a header, four numbers are a box. Its class comes after them, or as a name before them."""
    columns = table.unused
    if len(columns) not in (4, 5):
        return None
    first, last = (len(re.findall(r"[^\d.,+-]", "".join(table.columns[columns[at]]))) for at in (0, -1))
    is_class_first = len(columns) == 5 and first > last
    box = columns[1:] if is_class_first else columns[:4]
    check_commas([table.columns[column] for column in box], table.lines)
    values = np.stack([parse_numbers(table.columns[at], table.lines, table.describe(at)) for at in box], 1)
    if np.isin(values, (0, 1)).all():  # one-hot columns without their names
        return None
    table.used.update(box)
    table.titles = ["class" if at in columns and at not in box else "" for at in range(len(table.titles))]
    return "unnamed", values


def _settle_form(
    form: BoxForm, boxes: NumpyArray, are_fractions: bool, has_header: bool
) -> tuple[BoxForm, tuple[str, ...]]:
    """Tells from the numbers what their titles leave open, and warns if they fit several forms."""
    if form not in ("unnamed", "x_y_size") or not len(boxes):
        return form, ()
    first, second = boxes[:, :2], boxes[:, 2:]
    fits: dict[BoxForm, str] = {}
    if not are_fractions or (first + second).max() <= 1 + _ROUNDING:
        fits["corner_size"] = "xmin, ymin, width, height"
    if are_fractions and (np.minimum(first, 1 - first) - second / 2).min() >= -_ROUNDING:
        fits["centre_size"] = "x_center, y_center, width, height"
    if form == "unnamed" and (second > first).all():
        corners: dict[BoxForm, str] = {"corners": "xmin, ymin, xmax, ymax"}
        # keras-retinanet, whose tables have no header, gives corners.
        fits = corners if len(boxes) >= _MANY_BOXES or not has_header else fits | corners
    fits = fits or {"corner_size": "xmin, ymin, width, height"}
    (chosen, titles), *others = fits.items()
    note = f"Its boxes are read as {titles}."
    if others:
        return chosen, (
            ReadWarning(f"{note} They could also be {others[0][1]}. Give them columns with such titles."),
        )
    return chosen, (note,)


def _to_points(form: BoxForm, values: NumpyArray) -> NumpyArray:
    points = values.reshape(len(values), -1, 2)
    if form in ("oriented", "corners"):
        return points
    start = points[:, 0] - points[:, 1] / 2 if form == "centre_size" else points[:, 0]
    return np.stack([start, start + points[:, 1]], 1)


def _refuse_angles(table: TextTable) -> None:
    column = table.find(f"{_PREFIX}?(angle|rotation|theta)")
    if (
        column is not None
        and np.nan_to_num(parse_numbers(table.take(column), table.lines, "The angle")).any()
    ):
        raise InputError(
            f"{table.describe(column)} turns its boxes, and tools differ on an angle's unit and direction. "
            "Give the four corners in the columns x1, y1 to x4, y4."
        )


def _take_flags(table: TextTable, title: str) -> list[bool]:
    if (column := table.find(title)) is None:
        return []
    cells = table.take(column)
    # Open Images writes -1 for "not known".
    flags = {
        cell: cell not in {*EMPTY_CELLS, "-1"} and parse_bool(cell, table.describe(column))
        for cell in set(cells)
    }
    return [flags[cell] for cell in cells]


def _take_sizes(table: TextTable, boxes: NumpyArray, has_box: NumpyArray) -> list[Size | None]:
    """Each row's image size, if there are columns for it that are not the size of the box."""
    height, width = (table.find(f"(image|img){side}", side) for side in ("height", "width"))
    if height is None or width is None:
        return []
    sizes = np.stack(
        [parse_numbers(table.take(at), table.lines, table.describe(at)) for at in (height, width)], 1
    )
    if np.allclose(sizes[has_box, ::-1], np.ptp(boxes, axis=1), atol=1.01):
        return []
    return [
        (int(rows), int(columns)) if rows > 0 and columns > 0 else None for rows, columns in sizes.tolist()
    ]


def _decode_boxes(boxes: BoxRows, rows: Sequence[int], context: DecodeContext) -> Iterator[AnnotationShape]:
    for warning in boxes.warnings if rows else ():
        context.warn(warning)
    for row in rows:
        points = boxes.points[row] * (context.size[::-1] if boxes.are_fractions else 1)
        x0, y0, x1, y1 = points[:2].ravel().tolist()
        yield AnnotationShape(
            boxes.keys[row],
            box=(x0, y0, x1, y1) if len(points) == 2 else None,
            corners=points if len(points) == 4 else None,
            is_crowd=bool(boxes.crowd and boxes.crowd[row]),
            is_difficult=bool(boxes.difficult and boxes.difficult[row]),
        )
