"""Turns an image's annotation shapes into its sample's mask, boxes, keypoints and instances."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch

from vizaug.core.errors import InputError, format_size
from vizaug.core.instance_mask import InstanceMask, MaskCrop
from vizaug.core.instances import StoredOutline
from vizaug.core.limits import check_allocation
from vizaug.core.sample import Sample
from vizaug.io.annotations.class_table import ClassTable
from vizaug.io.annotations.model import AnnotationShape, ClassKey, DecodeContext, ImageAnnotations
from vizaug.io.notes import ReadWarning, prefix_notes
from vizaug.io.raster import NumpyArray
from vizaug.io.source import prefix_errors
from vizaug.labels.rasterise import CroppedMask, Size, fill_polygon, paint

Parts = Sequence[AnnotationShape]

_OWN_MASKS = "The total of the objects' own masks"


def apply_annotations(
    sample: Sample, picture: ImageAnnotations | None, table: ClassTable
) -> tuple[Sample, tuple[str, ...]]:
    """Returns the sample with its labels, and notes for the user. `picture` is None if there are no objects.

    Shapes are painted in file order, so later ones win. Boxes alone give no mask. Background and ignore
    regions are painted, but are not objects. A wrong size or an unknown class raises InputError.
    """
    source = picture.source if picture else sample.name
    with prefix_errors(source):
        label = _build_label(picture.labels if picture else None, table)
        if not table.has_objects:
            return sample.replace(label=label, classes=dict(table.classes), ignore=table.ignore), ()
        if len(sample.size) != 2:
            raise InputError(f"Annotations describe pictures, but {sample.name} is a volume. Give it a mask.")
        size = sample.size[0], sample.size[1]
        context = DecodeContext(
            size,
            table.keypoint_shape,
            table.keypoint_names,
            table.is_zero_based,
            table.has_oriented_boxes,
            table.has_track_ids,
        )
        if picture:
            _check_size(picture.size, context.size, sample.name or "the picture")
            if picture.names_other_image(sample.name):
                context.warn(f"It describes {picture.name}. Check that this is {sample.name}.")
        shapes = _collect_shapes(picture.shapes(context)) if picture else []
        mask = _paint_mask(shapes, table, context)
        objects = _build_objects(shapes, table, context, has_instances=mask is not None)
    sample = sample.replace(
        mask=mask, label=label, classes=dict(table.classes), ignore=table.ignore, **objects
    )
    return sample, prefix_notes(source, dict.fromkeys(context.notes))


def _build_label(keys: Sequence[ClassKey] | None, table: ClassTable) -> int | torch.Tensor | None:
    """The image's class id; or, where images can have several, 0 or 1 at each class id."""
    ids = [table.id_of(key) for key in keys or ()]
    if not table.has_several_labels:
        return ids[0] if ids else None
    if keys is None:
        return None
    count = max(table.classes, default=-1) + 1
    check_allocation(count * 4, "A label with a value for each class id")
    label = torch.zeros(count)
    label[[id_ for id_ in ids if id_ in table.classes]] = 1
    return label


def _check_size(declared: Size | None, size: Size, name: str) -> None:
    if declared is None or declared == size:
        return
    advice = "Check that they belong together. If the picture was resized, scale its labels too."
    if declared == size[::-1]:
        advice = (
            "Height and width are swapped. Correct them; or, if the labels were drawn without the picture's "
            "EXIF turn, remove that tag."
        )
    raise InputError(
        f"Its labels are for a size of {format_size(declared)} (height × width), but {name} is "
        f"{format_size(size)}. {advice}"
    )


def _collect_shapes(decoded: Iterable[AnnotationShape]) -> Parts:
    """Checks memory as it goes, since a few bytes of run lengths can describe a large mask."""
    shapes, nbytes = [], 0
    for shape in decoded:
        shapes.append(shape)
        if isinstance(shape.outline, CroppedMask):
            nbytes += shape.outline.pixels.nbytes
            check_allocation(nbytes, _OWN_MASKS)
    return shapes


def _paint_mask(shapes: Parts, table: ClassTable, context: DecodeContext) -> NumpyArray | None:
    ids = [table.id_of(shape.key) for shape in shapes]
    outlined = [shape for shape in shapes if shape.outline is not None]
    if not table.has_masks and all(shape.is_box for shape in outlined):
        return None
    if without_outline := len(shapes) - len(outlined):
        result = "the mask leaves them out" if outlined else "there is no mask"
        note = f"{without_outline} of the picture's {len(shapes)} objects have no outline, so {result}."
        context.notes.append(ReadWarning(note) if outlined else note)
        if not outlined:
            return None
    check_allocation(context.size[0] * context.size[1] * np.dtype(table.dtype).itemsize, "The mask")
    mask = np.zeros(context.size, table.dtype)
    for shape, id_ in zip(shapes, ids, strict=True):
        if shape.outline is not None:
            paint(mask, shape.outline, id_)
    return mask


def _group_shapes(shapes: Parts, table: ClassTable) -> list[list[AnnotationShape]]:
    groups: dict[object, list[AnnotationShape]] = {}
    for shape in shapes:
        if table.ids[shape.key] not in (0, table.ignore) and not shape.is_stuff:
            groups.setdefault(shape if shape.group is None else (shape.key, shape.group), []).append(shape)
    return list(groups.values())


def _build_objects(
    shapes: Parts, table: ClassTable, context: DecodeContext, has_instances: bool
) -> dict[str, Any]:
    objects = _group_shapes(shapes, table)
    keypoints = _build_keypoints(objects, table.keypoint_count, context.size)
    flip_idx = None
    if keypoints is not None and table.flip_order:
        flip_idx = (*table.flip_order, *range(len(table.flip_order), keypoints.shape[1]))
    boxes = _build_boxes(objects, context)
    is_oriented = table.has_oriented_boxes or any(shape.corners is not None for shape in shapes)
    oriented = {"oriented_boxes": _build_corners(objects, boxes)} if is_oriented else {}
    return {
        **oriented,
        "boxes": torch.from_numpy(boxes).float(),
        "box_labels": torch.tensor([table.ids[parts[0].key] for parts in objects], dtype=torch.int64),
        "keypoints": keypoints,
        "flip_idx": flip_idx,
        "skeleton": (table.skeleton or None) if keypoints is not None else None,
        "crowd": [parts[0].is_crowd for parts in objects] if table.has_crowd else None,
        "difficult": [parts[0].is_difficult for parts in objects] if table.has_difficult else None,
        "instances": _build_instances(objects, context.size) if has_instances else None,
    }


def _build_boxes(objects: Sequence[Parts], context: DecodeContext) -> NumpyArray:
    """Returns (N, 4) boxes clipped to the image, and warns of likely mistakes in units or format."""
    boxes, misplaced = np.zeros((len(objects), 4)), 0
    limits = np.tile(context.size[::-1], 2)
    for box, parts in zip(boxes, objects, strict=True):
        outline = _bounding_box([corners for part in parts if (corners := _outline_points(part)) is not None])
        keypoints = [part.keypoints for part in parts if part.keypoints is not None]
        visible = [points[points[:, 2] > 0, :2] for points in keypoints]
        turned = _bounding_box([part.corners for part in parts if part.corners is not None])
        given = next((part.box for part in parts if part.box), None)
        box[:] = turned or given or outline or _bounding_box(visible) or 0
        if turned and (box[:2] < limits[:2]).all() and (box[2:] > 0).all():  # its corners may well stick out
            box[:] = np.clip(box, 0, limits)
        elif outline and given:
            longest_side = np.ptp(np.reshape(outline, (2, 2)), axis=0).max()
            misplaced += bool(np.abs(box - outline).max() > 3 + longest_side / 4)
    clipped = np.clip(boxes, 0, limits)
    if misplaced:
        context.warn(f"{misplaced} of the picture's boxes lie far from their objects' outlines.")
    overhang = np.abs(boxes - clipped)
    if outside := int((overhang > 2 + limits / 100).any(1).sum()):
        note = f"{outside} of the picture's boxes reach outside it, and are clipped."
        is_far = (overhang > 2 + limits / 10).any()  # annotators overshoot a little, a wrong format by far
        context.notes.append(ReadWarning(f"{note} Check their format and units.") if is_far else note)
    if boxes.size and 0 < boxes.max() <= 1:
        context.warn("All objects lie in the first pixel. Are their coordinates fractions, not pixels?")
    return np.asarray(clipped)


def _build_corners(objects: Sequence[Parts], boxes: NumpyArray) -> torch.Tensor:
    """Returns (N, 4, 2). They are not clipped, which would bend the box. An upright box gives its own."""
    corners = boxes[:, [[0, 1], [2, 1], [2, 3], [0, 3]]]
    for row, parts in zip(corners, objects, strict=True):
        row[:] = next((part.corners for part in parts if part.corners is not None), row)
    return torch.from_numpy(corners).float()


def _outline_points(shape: AnnotationShape) -> NumpyArray | None:
    if isinstance(shape.outline, CroppedMask):
        return np.reshape(shape.outline.box() or (), (-1, 2))
    return np.concatenate(shape.outline) if shape.outline else None


def _bounding_box(points: Sequence[NumpyArray]) -> list[float]:
    joined = np.concatenate([np.zeros((0, 2)), *points])
    return [*joined.min(0), *joined.max(0)] if len(joined) else []


def _build_keypoints(objects: Sequence[Parts], count: int, size: Size) -> torch.Tensor | None:
    """Returns (N, K, 3). Missing keypoints, and those outside the image, are invisible."""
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


def _build_instances(objects: Sequence[Parts], size: Size) -> list[StoredOutline]:
    instances, nbytes = [], 0
    for parts in objects:
        instances.append(outline := _build_instance(parts, size))
        if isinstance(outline, InstanceMask):  # the box around an object's parts can be far larger than they
            nbytes += sum(pixels.nbytes for _, pixels in outline.crops)
            check_allocation(nbytes, _OWN_MASKS)
    return instances


def _build_instance(parts: Parts, size: Size) -> StoredOutline:
    outlines = [part.outline for part in parts if part.outline is not None]
    if not any(isinstance(outline, CroppedMask) for outline in outlines):
        polygons = [polygon for outline in outlines for polygon in outline]
        return [torch.tensor(polygon, dtype=torch.float32) for polygon in polygons] or None
    pieces: list[CroppedMask] = []
    for outline in outlines:
        pieces += [outline] if isinstance(outline, CroppedMask) else [fill_polygon(p, size) for p in outline]
    crops = (MaskCrop((top, left), torch.from_numpy(pixels.copy())) for top, left, pixels in pieces)
    return InstanceMask.from_crops(size, torch.bool, torch.device("cpu"), crops)
