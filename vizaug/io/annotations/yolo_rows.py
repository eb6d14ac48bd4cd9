"""Decides what YOLO's longer rows are, from all files of a data set.

Eight numbers are a polygon or an oriented box. Six are a triangle, or a box with a confidence and a track id.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from vizaug.io.raster import NumpyArray

# How far a box's diagonals may miss each other's middle, as a share of their length. DOTA's are hand-drawn.
_MAX_SKEW = 0.05
_MIN_SHARE_OF_BOXES = 0.8


class RowReading(NamedTuple):
    """`has_track_ids`: rows of even length end in a confidence and a track id. `note` is for the user."""

    has_polygons: bool = False
    is_oriented: bool = False
    has_track_ids: bool = False
    note: str = ""


def count_rows(rows: Sequence[NumpyArray]) -> Counter[str]:
    """Counts the kinds of row in one file. Each row is the numbers after the class."""
    if all(len(row) < 6 for row in rows):
        return Counter(rows=len(rows))
    counts = _count_shapes([row[: len(row) // 2 * 2] for row in rows])
    if has_track_ids(rows) and all(len(row) >= 6 and len(row) % 2 == 0 and 0 <= row[-2] <= 1 for row in rows):
        tracked = _count_shapes([row[:-2] for row in rows])
        counts.update({f"tracked {kind}": count for kind, count in tracked.items()})
        counts["ids above 1"] = sum(bool(row[-1] > 1) for row in rows)
        counts["tracked boxes"] = sum(len(row) == 6 and _is_box_inside(row) for row in rows)
    return counts


def has_track_ids(rows: Sequence[NumpyArray]) -> bool:
    """Whether each row of a file ends in a whole number of its own, from 1."""
    return len({row[-1] for row in rows if row[-1] >= 1 and row[-1] % 1 == 0}) == len(rows) > 0


def interpret_rows(counts: Counter[str], task: str) -> RowReading:
    """`task` is what data.yaml says, such as "obb" or "segment", or ""."""
    total, note = counts["rows"], ""
    is_tracked = counts["tracked rows"] == total and counts["ids above 1"] > 0
    if total and not is_tracked and counts["tracked boxes"] == total and task != "segment":
        is_tracked = True
        note = (
            "Every row has six numbers and ends in 1, so it is read as a box, a confidence and a track id. "
            "If the rows are triangles, write `task: segment` in data.yaml."
        )
    prefix = "tracked " if is_tracked else ""
    has_polygons = counts[f"{prefix}polygons"] > (counts[f"{prefix}four corners"] if task == "obb" else 0)
    if task in ("obb", "segment") or not total or counts[f"{prefix}four corners"] < total:
        return RowReading(has_polygons, task == "obb", is_tracked, note)
    if counts[f"{prefix}parallelograms"] < _MIN_SHARE_OF_BOXES * total:
        reason = "many are no rectangles"
    elif not counts[f"{prefix}turned"]:
        reason = "none is turned"
    else:
        note = (
            "Every row has four corners, and they form turned boxes. If they are polygons to paint, write "
            "`task: segment` in data.yaml."
        )
        return RowReading(False, True, is_tracked, note)
    note = (
        f"Every row has four corners, but {reason}, so they are read as polygons. If they are oriented "
        "boxes, write `task: obb` in data.yaml."
    )
    return RowReading(True, False, is_tracked, note)


def _count_shapes(rows: Sequence[NumpyArray]) -> Counter[str]:
    counts = Counter(rows=len(rows), polygons=sum(len(row) > 4 for row in rows))
    if quadrilaterals := [row for row in rows if len(row) == 8]:
        # Dividing by the image's width and height turns a rectangle into a parallelogram.
        a, b, c, d = np.reshape(quadrilaterals, (-1, 4, 2)).swapaxes(0, 1)
        diagonal = np.maximum(np.hypot(*(a - c).T), np.hypot(*(b - d).T))
        is_parallelogram = np.hypot(*(a + c - b - d).T) / 2 <= _MAX_SKEW * diagonal
        is_turned = np.maximum(np.abs(a - b).min(1), np.abs(b - c).min(1)) > diagonal / 100
        counts["four corners"] = len(quadrilaterals)
        counts["parallelograms"] = int(is_parallelogram.sum())
        counts["turned"] = int((is_parallelogram & is_turned).sum())
    return counts


def _is_box_inside(row: NumpyArray) -> bool:
    return bool((row[2:4] > 0).all() and (np.abs(row[:2] - 0.5) + row[2:4] / 2 <= 0.501).all() and row[4] > 0)
