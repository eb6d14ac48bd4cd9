"""Encodes an output sample's objects as YOLO or DOTA rows, or as COCO annotations."""

from typing import Any

import numpy as np
import pycocotools.mask

from vizaug.core.instance_mask import InstanceMask
from vizaug.core.instances import StoredOutline
from vizaug.core.polygons import Polygons
from vizaug.core.sample import Sample

# Ultralytics takes a negative coordinate for missing, but drops a picture with any value below -0.01.
_MISSING_KEYPOINT = -0.001


def encode_yolo_labels(sample: Sample, category_ids: dict[int, int], keypoint_values: int) -> bytes:
    extent = np.array(sample.size[::-1])
    lines = []
    for index, (class_id, box, points, outline) in _visible_objects(sample).items():
        if sample.crowd is not None and sample.crowd[index]:
            continue  # YOLO has no such flag, and would learn the crowd as one object
        ends = box.reshape(2, 2) / extent
        values = [*ends.mean(0), *(ends[1] - ends[0])]
        if sample.oriented_boxes is not None:
            values = list((_fit_corners(sample, index) / extent).flat)
        elif points is not None:
            scaled, visible = points[:, :2] / extent, points[:, 2:]
            if keypoint_values == 2:
                values += list(np.where(visible > 0, scaled, _MISSING_KEYPOINT).flat)
            else:
                values += list(np.hstack([scaled, visible]).flat)
        elif outline and not isinstance(outline, InstanceMask):
            values = list((outline[0].numpy() / extent).flat)
        numbers = (f"{value:.7g}" for value in np.round(values, 7))
        lines.append(" ".join([str(category_ids[class_id]), *numbers]) + "\n")
    return "".join(lines).encode()


def encode_dota_labels(sample: Sample) -> bytes:
    """A row for each object: four corners in pixels, the class's name, and 1 if it is difficult."""
    assert sample.oriented_boxes is not None
    lines = []
    for index, (class_id, *_) in _visible_objects(sample).items():
        corners = (f"{value:.10g}" for value in _round_coordinates(sample.oriented_boxes[index].flatten()))
        difficult = 0 if sample.difficult is None else int(sample.difficult[index])
        lines.append(f"{' '.join(corners)} {dota_class_name(sample.classes[class_id])} {difficult}\n")
    return "".join(lines).encode(errors="backslashreplace")


def dota_class_name(name: str) -> str:
    return "-".join(name.split())  # spaces separate the columns


def to_coco_annotations(sample: Sample, category_ids: dict[int, int]) -> list[dict[str, Any]]:
    """Annotations without ids, which are assigned when the whole file is written."""
    rows = []
    for index, (class_id, box, points, outline) in _visible_objects(sample).items():
        sides = box[2:] - box[:2]
        row = {"category_id": category_ids[class_id], "bbox": _round_coordinates([*box[:2], *sides])}
        area = sides.prod()
        if isinstance(outline, InstanceMask):
            counts, size = _run_lengths(outline), list(sample.size)
            runs = pycocotools.mask.frPyObjects({"size": size, "counts": counts}, *size)
            row["segmentation"] = {"size": size, "counts": runs["counts"].decode()}
            area = sum(counts[1::2])
        elif outline:
            row["segmentation"] = [_round_coordinates(polygon.flatten()) for polygon in outline]
            area = Polygons.of([polygon.numpy() for polygon in outline]).areas(len(outline)).sum()
        if sample.oriented_boxes is not None:
            row["oriented_box"] = _round_coordinates(sample.oriented_boxes[index].flatten())
        if points is not None:
            row["keypoints"] = [
                value for x, y, seen in points for value in (*_round_coordinates([x, y]), int(seen))
            ]
            row["num_keypoints"] = int(np.count_nonzero(points[:, 2]))
        row["area"] = round(float(area), 3)
        row["iscrowd"] = 0 if sample.crowd is None else int(sample.crowd[index])
        if sample.difficult is not None:
            row["difficult"] = int(sample.difficult[index])
        rows.append(row)
    return rows


def _visible_objects(sample: Sample) -> dict[int, tuple[int, np.ndarray, np.ndarray | None, StoredOutline]]:
    """By row, each object still in the picture: class, box, keypoints (zero where unseen) and outline."""
    if sample.boxes is None or sample.box_labels is None:
        return {}
    objects, outlines = {}, sample._outlines
    for row, box in enumerate(sample.boxes.double().numpy()):
        points = None if sample.keypoints is None else sample.keypoints[row].double().numpy()
        outline = outlines[row] if outlines else None
        has_pixels = outline is None or bool(
            outline.bool_crops() if isinstance(outline, InstanceMask) else outline
        )
        if ((box[2:] > box[:2]).all() and has_pixels) or (points is not None and points[:, 2].any()):
            seen = None if points is None else np.where(points[:, 2:] > 0, points, 0)
            objects[row] = (int(sample.box_labels[row]), box, seen, outline)
    return objects


def _fit_corners(sample: Sample, row: int) -> np.ndarray:
    """An oriented box's corners, with each side moved in as far as the picture's edge has cut it off.

    Ultralytics drops a whole picture if a box's centre lies outside it, or if a box is larger than it.
    """
    assert sample.oriented_boxes is not None
    corners = sample.oriented_boxes[row].double().numpy()
    extent = np.array(sample.size[::-1])
    if ((corners >= 0) & (corners <= extent)).all():
        return corners
    visible = Polygons.of([corners]).clipped(sample.size).corners
    sides = corners[[1, 3]] - corners[0]
    if len(visible) and abs(np.linalg.det(sides)) > 1e-9:
        along = (visible - corners[0]) @ np.linalg.inv(sides)
        (u0, v0), (u1, v1) = along.min(0), along.max(0)
        corners = corners[0] + np.array([[u0, v0], [u1, v0], [u1, v1], [u0, v1]]) @ sides
    is_accepted = (np.ptp(corners, axis=0) <= extent).all() and (abs(corners / extent - 0.5) <= 1).all()
    return corners if is_accepted else corners.clip(0, extent)


def _run_lengths(mask: InstanceMask) -> list[int]:
    """COCO's `counts`: alternating runs of 0 and 1, column by column, over the whole image."""
    height, width = mask.size
    switches = [np.zeros(0, np.int64)]
    for (top, left), pixels in mask.bool_crops():
        columns, rows = np.diff(pixels.numpy().T, prepend=False, append=False).nonzero()
        switches.append((columns + left) * height + rows + top)
    # A run that goes on in the next column has ended and started at the same place.
    places, repeats = np.unique(np.concatenate(switches), return_counts=True)
    places = places[(repeats == 1) & (places < height * width)]
    counts: list[int] = np.diff(places, prepend=0, append=height * width).tolist()
    return counts


def _round_coordinates(values: Any) -> list[float]:
    return [round(float(value), 3) for value in values]
