"""A sample's boxes, keypoints, skeletons and outlines as lines and points to draw."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vizaug.core.instance_mask import InstanceMask
from vizaug.core.sample import Sample
from vizaug.render.class_stats import class_name
from vizaug.render.display import to_numpy
from vizaug.render.palette import class_colour


class OverlayShape(NamedTuple):
    """A shape to draw. `points` is (P, 2), as x and y. For "segments", each pair of points is a line."""

    points: NDArray[Any]
    kind: Literal["polygon", "segments", "points"]
    label: str
    colour: str
    object_index: int | None = None  # set only for an instance's outline


def annotation_shapes(sample: Sample) -> Iterator[OverlayShape]:
    """The shapes of a 2D sample's objects. Empty boxes and invisible keypoints are left out."""
    labels = None if sample.box_labels is None else sample.box_labels.tolist()
    boxes = None if sample.boxes is None else to_numpy(sample.boxes)
    turned = None if sample.oriented_boxes is None else to_numpy(sample.oriented_boxes)
    limbs = np.array(sample.skeleton or (), np.int64).reshape(-1, 2)
    keypoints = None if sample.keypoints is None else to_numpy(sample.keypoints)
    for row, outline in enumerate(sample._outlines or [None] * sample.object_count):
        class_id = labels[row] if labels else row + 1
        colour = class_colour(class_id, sample.classes if labels else {})
        if colour == class_colour(0):  # the background's dark grey would make an object hard to see
            colour = "#ffffff"
        if isinstance(outline, InstanceMask):
            edges = (mask_edges(pixels.numpy()) + start[::-1] * 2 for start, pixels in outline.bool_crops())
            points = np.concatenate([np.zeros((0, 4), np.int64), *edges]).reshape(-1, 2)
            yield OverlayShape(points, "segments", "", colour, row)
        elif outline is not None:
            yield from (OverlayShape(to_numpy(polygon), "polygon", "", colour, row) for polygon in outline)
        if boxes is not None and (boxes[row, 2:] > boxes[row, :2]).all():
            corners = boxes[row][[0, 1, 2, 1, 2, 3, 0, 3]].reshape(4, 2) if turned is None else turned[row]
            yield OverlayShape(corners, "polygon", class_name(sample, class_id) if labels else "", colour)
        if keypoints is not None:
            points, visible = keypoints[row, :, :2], keypoints[row, :, 2] > 0
            if len(ends := limbs[visible[limbs].all(1)].ravel()):
                yield OverlayShape(points[ends], "segments", "", colour)
            yield OverlayShape(points[visible], "points", "", colour)


def mask_edges(inside: NDArray[np.bool_]) -> NDArray[Any]:
    """The pixel edges around the true pixels of an (H, W) mask, as (S, 4) lines x0, y0, x1, y1."""
    rows, columns = np.flatnonzero(inside.any(1)), np.flatnonzero(inside.any(0))
    if not len(rows):
        return np.zeros((0, 4), np.int64)
    padded = np.pad(inside[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1], 1)
    lines = np.concatenate([_horizontal_edges(padded), _horizontal_edges(padded.T)[:, [1, 0, 3, 2]]])
    lines += [columns[0], rows[0], columns[0], rows[0]]
    return lines


def _horizontal_edges(padded: NDArray[np.bool_]) -> NDArray[Any]:
    edge = padded[1:] != padded[:-1]
    ends = edge[:, 1:] != edge[:, :-1]
    y, x = np.divmod(np.flatnonzero(ends), ends.shape[1])
    return np.stack([x, y], axis=1).reshape(-1, 4)
