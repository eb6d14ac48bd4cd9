"""Encodes one output sample as image, mask and YOLO files, or as COCO annotations."""

import gzip
from typing import Any

import nibabel
import numpy as np
import pycocotools.mask
import torch
from torch import Tensor

from vizaug.core.instance_mask import InstanceMask
from vizaug.core.instances import StoredOutline
from vizaug.core.sample import Sample
from vizaug.core.tensors import can_hold
from vizaug.io.writing import encode_image

# Ultralytics takes a negative coordinate for missing, but drops a picture with any value below -0.01.
_MISSING_KEYPOINT = -0.001


def encode_image_file(sample: Sample, for_yolo: bool) -> tuple[str, bytes]:
    """The suffix and contents of a file that holds the image exactly."""
    image = sample.image
    if len(sample.size) == 3:
        return _encode_nifti(image[0] if len(image) == 1 else image.movedim(0, -1), sample.affine)
    return encode_image(_widen_half_floats(image), sample.alpha, as_pages=for_yolo)


def encode_mask_file(mask: Tensor, affine: Tensor | None) -> tuple[str, bytes]:
    ends = mask.long().aminmax()
    dtypes = (torch.uint8, torch.uint16, torch.int32)
    fitting = (dtype for dtype in dtypes if all(can_hold(dtype, int(end)) for end in ends))
    mask = mask.to(next(fitting, torch.int64))
    return _encode_nifti(mask, affine) if mask.ndim == 3 else encode_image(mask[None])


def encode_yolo_labels(sample: Sample, category_ids: dict[int, int], keypoint_values: int) -> bytes:
    extent = np.array(sample.size[::-1])
    lines = []
    for index, (class_id, box, points, outline) in _visible_objects(sample).items():
        if sample.crowd is not None and sample.crowd[index]:
            continue  # YOLO has no such flag, and would learn the crowd as one object
        ends = box.reshape(2, 2) / extent
        values = [*ends.mean(0), *(ends[1] - ends[0])]
        if points is not None:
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
            area = sum(_polygon_area(polygon.double()) for polygon in outline)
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


def _polygon_area(polygon: Tensor) -> float:
    following = polygon.roll(-1, 0)
    return abs(float((polygon[:, 0] * following[:, 1] - polygon[:, 1] * following[:, 0]).sum())) / 2


def _round_coordinates(values: Any) -> list[float]:
    return [round(float(value), 3) for value in values]


def _widen_half_floats(tensor: Tensor) -> Tensor:
    return tensor.float() if tensor.dtype in (torch.float16, torch.bfloat16) else tensor


def _encode_nifti(voxels: Tensor, affine: Tensor | None) -> tuple[str, bytes]:
    array = _widen_half_floats(voxels).numpy()
    volume = nibabel.Nifti1Image(array, np.eye(4) if affine is None else affine.numpy(), dtype=array.dtype)  # type: ignore[no-untyped-call]
    return ".nii.gz", gzip.compress(volume.to_bytes(), compresslevel=3, mtime=0)
