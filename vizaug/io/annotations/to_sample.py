"""A picture's shapes as the mask and the object rows of its sample."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from vizaug.core.errors import InputError, format_size
from vizaug.core.limits import check_allocation
from vizaug.core.sample import Outline, Sample
from vizaug.io.annotations.class_table import ClassTable
from vizaug.io.annotations.model import AnnotationShape, DecodeContext, ImageAnnotations
from vizaug.io.notes import ReadWarning, prefix_notes
from vizaug.io.raster import NumpyArray
from vizaug.io.source import prefix_errors
from vizaug.labels.rasterise import CroppedMask, Size, paint

Parts = Sequence[AnnotationShape]


def apply_annotations(
    sample: Sample, picture: ImageAnnotations | None, table: ClassTable
) -> tuple[Sample, tuple[str, ...]]:
    """The sample with its labels, and the choices in reading that the user should hear of.

    Shapes are painted in the file's order, so later ones win. Boxes alone give no mask. Regions of
    background and ignored ones are painted, but are not objects. `picture` is None if there are no objects.

    Raises:
        InputError: The file declares another size, uses a class that `table` lacks, or is damaged.
    """
    source = picture.source if picture else sample.name
    with prefix_errors(source):
        if len(sample.size) != 2:
            raise InputError(f"Annotations describe pictures, but {sample.name} is a volume. Give it a mask.")
        size = sample.size[0], sample.size[1]
        canvas = DecodeContext(size, table.keypoint_shape, table.keypoint_names, table.is_zero_based)
        if picture:
            _check_size(picture.size, canvas.size, sample.name or "the picture")
            if picture.names_other_image(sample.name):
                canvas.notes.append(
                    ReadWarning(f"It describes {picture.name}. Check that this is {sample.name}.")
                )
        shapes = list(picture.shapes(canvas)) if picture else []
        mask = _mask(shapes, table, canvas)
        objects = _objects(shapes, table, canvas, has_instances=mask is not None)
    sample = sample.replace(mask=mask, classes=dict(table.classes), ignore=table.ignore, **objects)
    return sample, prefix_notes(source, dict.fromkeys(canvas.notes))


def _check_size(declared: Size | None, size: Size, name: str) -> None:
    if declared is None or declared == size:
        return
    way_out = (
        "Height and width are swapped. Correct them; or, if the labels were drawn without the picture's EXIF "
        "turn, remove that tag."
        if declared == size[::-1]
        else "Check that they belong together. If the picture was resized, scale its labels too."
    )
    raise InputError(
        f"Its labels are for a size of {format_size(declared)} (height × width), but {name} is "
        f"{format_size(size)}. {way_out}"
    )


def _mask(shapes: Parts, table: ClassTable, canvas: DecodeContext) -> NumpyArray | None:
    ids = [table.id_of(shape.key) for shape in shapes]
    outlined = [shape for shape in shapes if shape.outline is not None]
    if not table.has_masks and all(shape.is_box for shape in outlined):
        return None
    if bare := len(shapes) - len(outlined):
        result = "the mask leaves them out" if outlined else "there is no mask"
        note = f"{bare} of the picture's {len(shapes)} objects have no outline, so {result}."
        canvas.notes.append(ReadWarning(note) if outlined else note)
        if not outlined:
            return None
    check_allocation(canvas.size[0] * canvas.size[1] * np.dtype(table.dtype).itemsize, "The mask")
    mask = np.zeros(canvas.size, table.dtype)
    for shape, id_ in zip(shapes, ids, strict=True):
        if shape.outline is not None:
            paint(mask, shape.outline, id_)
    return mask


def _grouped(shapes: Parts, table: ClassTable) -> list[list[AnnotationShape]]:
    groups: dict[object, list[AnnotationShape]] = {}
    for shape in shapes:
        if table.ids[shape.key] not in (0, table.ignore):
            groups.setdefault(shape if shape.group is None else (shape.key, shape.group), []).append(shape)
    return list(groups.values())


def _objects(shapes: Parts, table: ClassTable, canvas: DecodeContext, has_instances: bool) -> dict[str, Any]:
    objects = _grouped(shapes, table)
    pixel_outlines = sum(any(isinstance(part.outline, CroppedMask) for part in parts) for parts in objects)
    check_allocation(pixel_outlines * canvas.size[0] * canvas.size[1], "The stack of the objects' own masks")
    keypoints = _keypoints(objects, table.keypoint_count, canvas.size)
    flip_idx = None
    if keypoints is not None and table.flip_order:
        flip_idx = (*table.flip_order, *range(len(table.flip_order), keypoints.shape[1]))
    return {
        "boxes": torch.from_numpy(_boxes(objects, canvas)).float(),
        "box_labels": torch.tensor([table.ids[parts[0].key] for parts in objects], dtype=torch.int64),
        "keypoints": keypoints,
        "flip_idx": flip_idx,
        "crowd": [parts[0].is_crowd for parts in objects] if table.has_crowd else None,
        "difficult": [parts[0].is_difficult for parts in objects] if table.has_difficult else None,
        "instances": [_outline(parts, canvas.size) for parts in objects] if has_instances else None,
    }


def _boxes(objects: Sequence[Parts], canvas: DecodeContext) -> NumpyArray:
    """Clipped to the picture. What looks like a mistake in their units or order is noted."""
    boxes, astray = np.zeros((len(objects), 4)), 0
    for box, parts in zip(boxes, objects, strict=True):
        outline = _enclosing([corners for part in parts if (corners := _corners(part)) is not None])
        points = [
            part.keypoints[part.keypoints[:, 2] > 0, :2] for part in parts if part.keypoints is not None
        ]
        box[:] = parts[0].box or outline or _enclosing(points) or 0
        if outline and parts[0].box:
            astray += bool(
                np.abs(box - outline).max() > 3 + np.ptp(np.reshape(outline, (2, 2)), axis=0).max() / 4
            )
    limits = np.tile(canvas.size[::-1], 2)
    clipped = np.clip(boxes, 0, limits)
    if astray:
        canvas.notes.append(
            ReadWarning(f"{astray} of the picture's boxes lie far from their objects' outlines.")
        )
    overhang = np.abs(boxes - clipped)
    if outside := int((overhang > 2 + limits / 100).any(1).sum()):
        note = f"{outside} of the picture's boxes reach outside it, and are clipped."
        is_far = (overhang > 2 + limits / 10).any()  # a hand overshoots a little, and a wrong format far
        canvas.notes.append(ReadWarning(f"{note} Check their format and units.") if is_far else note)
    if boxes.size and 0 < boxes.max() <= 1:
        canvas.notes.append(
            ReadWarning("All objects lie in the first pixel. Are their coordinates fractions, not pixels?")
        )
    return np.asarray(clipped)


def _corners(shape: AnnotationShape) -> NumpyArray | None:
    if isinstance(shape.outline, CroppedMask):
        return np.reshape(shape.outline.box() or (), (-1, 2))
    return np.concatenate(shape.outline) if shape.outline else None


def _enclosing(points: Sequence[NumpyArray]) -> list[float]:
    joined = np.concatenate([np.zeros((0, 2)), *points])
    return [*joined.min(0), *joined.max(0)] if len(joined) else []


def _keypoints(objects: Sequence[Parts], count: int, size: Size) -> torch.Tensor | None:
    """Those that an object lacks, and those outside the picture, are invisible."""
    rows = [
        np.concatenate([np.zeros((0, 3)), *(part.keypoints for part in parts if part.keypoints is not None)])
        for parts in objects
    ]
    count = max([count, *map(len, rows)])
    if not count:
        return None
    check_allocation(len(rows) * count * 12, "The table of keypoints")
    keypoints = np.zeros((len(rows), count, 3), np.float32)
    for padded, row in zip(keypoints, rows, strict=True):
        padded[: len(row)] = row
    keypoints[(keypoints < 0).any(-1) | (keypoints[..., :2] > size[::-1]).any(-1), 2] = 0
    return torch.from_numpy(keypoints)


def _outline(parts: Parts, size: Size) -> Outline:
    outlines = [part.outline for part in parts if part.outline is not None]
    if not any(isinstance(outline, CroppedMask) for outline in outlines):
        return [
            torch.tensor(polygon, dtype=torch.float32) for outline in outlines for polygon in outline
        ] or None
    mask = np.zeros(size, bool)
    for outline in outlines:
        paint(mask, outline, 1)
    return torch.from_numpy(mask)
