"""Bounds where the crops of instance masks can appear after a warp, from the moves alone.

Reading that from the warped pixels would block a GPU. The bounds may be too wide, but never too narrow.
"""

import functools
import itertools
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from vizaug.core.move import Matrix, Move

# (N, 2, rank): the minima and maxima, in (x, y) order.
Boxes = NDArray[np.float64]
Indices = NDArray[np.int64]

_MARGIN = 1.0  # px: covers rounding, and how libraries differ in their nearest pixel
# Handling one more crop takes as long as reading this many pixels.
_CROP_OVERHEAD = 2048


def output_windows(windows: Indices, chains: Sequence[Sequence[Move]]) -> tuple[Indices, Indices]:
    """Takes (N, 2, rank) starts and stops, in array order, through a chain of moves for each resample.

    Returns the windows in the output, and the input row of each. A window that is cropped away gives none,
    and a reflected one may give several.
    """
    boxes: Boxes = windows[..., ::-1].astype(np.float64)
    rows = np.arange(len(boxes))
    for moves in chains:
        for run in _split_at_borders_and_fields(moves):
            boxes, rows = _map_boxes(boxes + np.array([[-_MARGIN], [_MARGIN]]), rows, run)
        boxes = np.stack([np.floor(boxes[:, 0]), np.ceil(boxes[:, 1])], axis=1)
    return boxes[..., ::-1].astype(np.int64), rows


def _split_at_borders_and_fields(moves: Sequence[Move]) -> list[list[Move]]:
    """Runs that act as one matrix. A move with a field or a non-constant border is a run of its own."""
    runs: list[list[Move]] = []
    for is_plain, group in itertools.groupby(moves, lambda m: m.field is None and m.border == "constant"):
        run = list(group)
        runs += [run] if is_plain else [[move] for move in run]
    return runs


def _map_boxes(boxes: Boxes, rows: Indices, moves: Sequence[Move]) -> tuple[Boxes, Indices]:
    last = moves[-1]
    matrix = functools.reduce(np.matmul, (move.matrix for move in moves))
    canvas = np.array([(0,) * len(last.size), last.size[::-1]], np.float64)
    reach = np.zeros_like(canvas)
    if last.field is not None:
        reach = np.abs(last.field).reshape(len(last.size), -1).max(1) * np.array([[-1], [1]])
    if last.border != "constant":
        (read,) = _project((canvas + reach)[None], matrix)
        boxes, rows = _apply_border(boxes, rows, last, read)
    boxes = (_project(boxes, np.linalg.inv(matrix).astype(np.float64)) + reach).clip(*canvas)
    is_seen = (boxes[:, 1] > boxes[:, 0]).all(1)
    return _join_near_copies(boxes[is_seen], rows[is_seen])


def _project(boxes: Boxes, matrix: Matrix) -> Boxes:
    """The bounds of each mapped box. They are infinite if it crosses a perspective's horizon."""
    rank = boxes.shape[-1]
    corners = boxes[:, list(itertools.product((0, 1), repeat=rank)), range(rank)]
    with np.errstate(all="ignore"):
        mapped = corners @ matrix[:, :-1].T + matrix[:, -1]
        depths = mapped[..., -1:]
        points = mapped[..., :-1] / depths
        is_bounded = (depths * depths[:, :1] > 0).all((1, 2)) & np.isfinite(points).all((1, 2))
    bounds = np.stack([points.min(1), points.max(1)], axis=1)
    return np.where(np.reshape(is_bounded, (-1, 1, 1)), bounds, [[-np.inf], [np.inf]])


def _apply_border(boxes: Boxes, rows: Indices, move: Move, read: Boxes) -> tuple[Boxes, Indices]:
    """Adds where the boxes repeat beyond the move's input, as far as the bounds `read`."""
    extent = np.array(move.source_size[::-1])
    if move.border == "edge":
        touches = np.stack([boxes[:, 0] <= 0, boxes[:, 1] >= extent], axis=1)
        return np.where(touches, read, boxes).clip(*read), rows
    # Mirrors stand at `first`, and every `span` pixels from there.
    first = 0.5 if move.border == "reflect" else 0.0
    span = extent - 2 * first
    with np.errstate(all="ignore"):
        low, high = np.floor((read - first) / span)
        count = np.prod(high - low + 1)
    if not count * _CROP_OVERHEAD <= math.prod(move.size):  # also if it is not finite
        return np.broadcast_to(read, boxes.shape), rows
    tiles = np.array(list(itertools.product(*map(np.arange, low, high + 1))))[:, None]
    mirrored = 2 * first + span - boxes[:, None, ::-1]
    copies = np.where(tiles % 2 == 1, mirrored, boxes[:, None]) + tiles * span
    copies, rows = copies.reshape(-1, *read.shape).clip(*read), rows.repeat(len(tiles))
    is_read = (copies[:, 1] > copies[:, 0]).all(1)
    return copies[is_read], rows[is_read]


def _join_near_copies(boxes: Boxes, rows: Indices) -> tuple[Boxes, Indices]:
    """Replaces the boxes of a row by the one around them all, if that is less work. `rows` is sorted."""
    is_first = np.diff(rows, prepend=-1) > 0
    if is_first.all():
        return boxes, rows
    firsts, groups = np.flatnonzero(is_first), is_first.cumsum() - 1
    low, high = np.minimum.reduceat(boxes[:, 0], firsts), np.maximum.reduceat(boxes[:, 1], firsts)
    apart = np.add.reduceat((boxes[:, 1] - boxes[:, 0]).prod(1) + _CROP_OVERHEAD, firsts)
    is_joined = ((high - low).prod(1) + _CROP_OVERHEAD <= apart)[groups]
    boxes = np.where(is_joined[:, None, None], np.stack([low, high], axis=1)[groups], boxes)
    return boxes[is_first | ~is_joined], rows[is_first | ~is_joined]
