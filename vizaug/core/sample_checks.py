"""Validates the fields of a `Sample`, and converts them to their stored types."""

from collections.abc import Mapping, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from vizaug.core.errors import InputError, format_size
from vizaug.core.extra import checked_extras
from vizaug.core.instance_mask import InstanceMask
from vizaug.core.instances import Instances, StoredOutline
from vizaug.core.seeds import require_int
from vizaug.core.tensors import as_numbers, as_tensor
from vizaug.core.value_range import checked_range


def check_image_and_mask(image: Tensor, mask: Tensor | None) -> None:
    """Raises unless the image is channels first and the mask has its spatial size and device."""
    shape = tuple(image.shape)
    if not 2 <= len(shape) <= 4 or 0 in shape:
        raise InputError(
            f"The image must be (H, W), (C, H, W) or (C, D1, D2, D3) and not empty, but is {shape}. "
            "A stack of images goes to .batch()."
        )
    if image.is_complex():
        raise InputError("The image must hold real numbers, but is complex.")
    if mask is None:
        return
    mask_shape = tuple(mask.shape)
    if len(mask_shape) < 2:
        raise InputError(
            f"The second argument is the mask, but its shape is {mask_shape}. A picture's class goes "
            "in Sample(image, label=...). Several go to .batch(), as (images, labels) or a list of Samples."
        )
    size = shape if len(shape) == 2 else shape[1:]
    if size not in (mask_shape, mask_shape[1:]):
        looks_channels_last = len(shape) == 3 and shape[:2] == mask_shape[:2]
        advice = (
            "Images are channels first: pass image.permute(2, 0, 1)."
            if looks_channels_last
            else "Give them the same spatial size."
        )
        raise InputError(
            f"The mask is {format_size(mask_shape)}, but the image's size is {format_size(size)}. " + advice
        )
    if mask.device != image.device:
        raise InputError(f"The image is on {image.device} and the mask on {mask.device}. Move one of them.")


def validate_fields(sample: SimpleNamespace) -> dict[str, Any]:
    """Takes the fields as they were passed, and returns those that need converting."""
    image = as_tensor(sample.image, "image")
    mask = None if sample.mask is None else as_tensor(sample.mask, "mask")
    check_image_and_mask(image, mask)
    image = image[None] if image.ndim == 2 else image
    if sample.planes is not None and (mask is None or mask.shape[: 1 - image.ndim] != (len(sample.planes),)):
        raise InputError("`planes` must give one class id for each plane of the mask.")
    if sample.alpha and len(image) < 2:
        raise InputError("`alpha` says that the last channel is opacity, but the image has no other channel.")
    ignore = sample.ignore
    return {
        "image": image,
        "mask": mask,
        "extras": checked_extras(sample.extras, image),
        "label": _checked_label(sample.label),
        "nodata": None if sample.nodata is None else _checked_nodata(sample.nodata, image),
        "classes": _checked_classes(sample.classes),
        "ignore": None if ignore is None else require_int(ignore, "`ignore` must be an integer"),
        "value_range": checked_range(sample.value_range, image),
        "affine": None if sample.affine is None else _checked_affine(sample.affine),
        **_checked_objects(sample, tuple(image.shape)[1:]),
    }


def _checked_nodata(nodata: object, image: Tensor) -> Tensor:
    flags, size = as_tensor(nodata, "nodata"), tuple(image.shape[1:])
    if flags.dtype != torch.bool or flags.shape != size:
        raise InputError(f"`nodata` must be bool and {format_size(size)}, the image's size.")
    if not image.is_floating_point():
        raise InputError(
            "`nodata` needs a float image. Convert it with .float(), and give its `value_range`."
        )
    return flags.to(image.device)


def _checked_label(label: object) -> object:
    is_vector = isinstance(label, (list, tuple)) or (isinstance(label, np.ndarray) and label.ndim)
    return as_table(label, "label", ("classes",)) if is_vector else label


def _checked_classes(classes: object) -> Mapping[int, str]:
    if classes is None:
        return {}
    if not isinstance(classes, (dict, Mapping)):  # a dict is recognised several times faster
        raise InputError("`classes` must map class ids to names, such as {0: 'background', 1: 'cat'}.")
    return classes


def _checked_affine(affine: object) -> Tensor:
    # To the CPU first: Apple's GPUs have no float64.
    matrix = as_numbers(affine.cpu() if isinstance(affine, Tensor) else affine, "affine", torch.float64)
    if matrix.shape != (4, 4):
        raise InputError(f"`affine` must be (4, 4), but is {tuple(matrix.shape)}.")
    return matrix


def _checked_objects(sample: SimpleNamespace, size: tuple[int, ...]) -> dict[str, Any]:
    rank = len(size)
    rows: dict[str, Any] = {}
    if sample.boxes is not None:
        rows["boxes"] = as_table(sample.boxes, "boxes", ("N", 2 * rank))
    if sample.oriented_boxes is not None:
        rows["oriented_boxes"] = corners = _checked_corners(sample.oriented_boxes, rank)
        rows.setdefault("boxes", torch.cat([corners.amin(1), corners.amax(1)], dim=1))
    if sample.box_labels is not None:
        rows["box_labels"] = as_table(sample.box_labels, "box_labels", ("N",), torch.int64)
    if sample.keypoints is not None:
        rows["keypoints"] = as_table(sample.keypoints, "keypoints", ("N", "K", rank + 1))
    if sample.instances is not None:
        outlines = sample.instances.stored if isinstance(sample.instances, Instances) else sample.instances
        rows["instances"] = Instances(_checked_outline(outline, size) for outline in outlines)
    for name in ("crowd", "difficult"):
        if (flags := getattr(sample, name)) is not None:
            rows[name] = as_table(flags, name, ("N",), torch.bool)
    if len({part.shape[0] if isinstance(part, Tensor) else len(part) for part in rows.values()}) > 1:
        counts = ", ".join(f"{name} has {len(part)}" for name, part in rows.items())
        raise InputError(f"Every object needs one row in each of its fields, but {counts}.")
    if sample.skeleton is not None:
        rows["skeleton"] = _checked_skeleton(sample.skeleton, rows.get("keypoints"))
    return {**rows, "flip_idx": _checked_flip_idx(sample.flip_idx, rows.get("keypoints"))}


def _checked_corners(oriented_boxes: object, rank: int) -> Tensor:
    if rank != 2:
        raise InputError("`oriented_boxes` are for 2D images, but this is a volume.")
    corners = as_table(oriented_boxes, "oriented_boxes", ("N", 4, 2))
    if corners.shape[1] != 4:
        raise InputError(f"`oriented_boxes` must be (N, 4, 2), but is {tuple(corners.shape)}.")
    return corners


def _checked_flip_idx(flip_idx: Sequence[int] | None, keypoints: Tensor | None) -> tuple[int, ...] | None:
    if flip_idx is None:
        return None
    order = tuple(as_table(flip_idx, "flip_idx", ("K",), torch.int64).tolist())
    count = keypoints.shape[1] if keypoints is not None and len(keypoints) else len(order)
    if sorted(order) != list(range(count)):
        raise InputError(f"`flip_idx` must name each of the {count} keypoints once, but is {list(order)}.")
    return order


def _checked_skeleton(skeleton: object, keypoints: Tensor | None) -> tuple[tuple[int, ...], ...]:
    limbs = as_table(skeleton, "skeleton", ("N", 2), torch.int64).tolist()
    count = keypoints.shape[1] if keypoints is not None and len(keypoints) else None
    if wrong := [limb for limb in limbs if min(limb) < 0 or (count is not None and max(limb) >= count)]:
        raise InputError(f"`skeleton` joins {wrong[0]}, which are not both keypoints. They count from 0.")
    return tuple(map(tuple, limbs))


def _checked_outline(outline: object, size: tuple[int, ...]) -> StoredOutline:
    if outline is None:
        return None
    if isinstance(outline, Sequence):
        return tuple(as_table(polygon, "polygon", ("P", 2)).cpu() for polygon in outline)
    if not isinstance(outline, InstanceMask):
        outline = InstanceMask.from_dense(as_tensor(outline, "instance mask"))
    if outline.size != size:
        raise InputError(
            f"An instance mask is {format_size(outline.size)}, but the image's size is "
            f"{format_size(size)}. An object's polygons go in a list, even if there is only one."
        )
    return outline


def as_table(
    value: object, what: str, shape: tuple[str | int, ...], dtype: torch.dtype | None = None
) -> Tensor:
    """`value` as a tensor of `shape`, in which a letter stands for any length."""
    tensor = as_numbers(value, what, dtype)
    given = tensor.shape
    if given == (0,):
        return tensor.reshape([side if isinstance(side, int) else 0 for side in shape])
    if len(given) != len(shape) or (isinstance(shape[-1], int) and given[-1] != shape[-1]):
        wanted = ", ".join(str(side) for side in shape)
        raise InputError(f"`{what}` must be ({wanted}), but is {tuple(tensor.shape)}.")
    return tensor
