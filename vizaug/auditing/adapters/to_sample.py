"""Converts another library's tensors, arrays or PIL images, in any axis order, to a Sample."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from vizaug.auditing.sample_stats import tensors_equal
from vizaug.core.errors import InputError, format_size
from vizaug.core.extra import Extra
from vizaug.core.sample import Sample
from vizaug.core.tensors import as_tensor


class SizeMismatchError(InputError):
    """The mask and the image differ in size."""


class PipelineData(NamedTuple):
    """A pipeline's data, with boxes and keypoints already in vizaug's coordinates."""

    image: Any
    mask: Any = None
    rows: Tensor | None = None  # the source's row of each box
    boxes: Tensor | None = None
    points: Tensor | None = None  # (N, K, 2); NaN where one was removed
    corners: Tensor | None = None  # (N, 4, 2), of oriented boxes
    extras: Mapping[str, Any] = MappingProxyType({})


def types_and_shapes(data: PipelineData | Sample) -> tuple[object, ...]:
    """Identifies the containers and axis order, to detect steps that only convert."""
    return tuple((type(array), getattr(array, "shape", None)) for array in (data.image, data.mask))


def to_sample(data: PipelineData, source: Sample, before: Sample) -> Sample:
    """Copies the data, since the next step may work in place. An unchanged mask is shared with `before`."""
    rank = len(source.size)
    mask = None if source.mask is None else _to_cpu_tensor(data.mask, "mask")
    image = _channels_first(_to_cpu_tensor(data.image, "image"), mask, len(source.image), rank)
    size = tuple(image.shape[1:])
    keeps_range = image.dtype == source.image.dtype and len(image) == len(source.image)
    return Sample(
        image.clone(),
        None if mask is None else _share_or_clone(_match_mask_layout(mask, size), before.mask),
        classes=source.classes,
        ignore=source.ignore,
        name=source.name,
        flip_idx=source.flip_idx,
        alpha=source.alpha and len(image) == len(source.image),
        value_range=source.value_range if keeps_range else None,  # type: ignore[arg-type]
        extras={name: _to_extra(name, array, source, size) for name, array in data.extras.items()},
        **_object_fields(data, source, size),
    )


def _to_extra(name: str, array: Any, source: Sample, size: tuple[int, ...]) -> Extra:
    old = source.extras[name]
    data = _match_mask_layout(_to_cpu_tensor(array, f"extra {name!r}"), size, f"extra {name!r}").clone()
    if old.kind == "image" and data.ndim == len(size):
        data = data[None]
    return old._replace_unchecked(data=data) if data.dtype == old.data.dtype else Extra(data, old.kind)


def _to_cpu_tensor(value: Any, what: str) -> Tensor:
    if not isinstance(value, Tensor | np.ndarray) and hasattr(value, "__array_interface__"):
        value = np.asarray(value)
    if not isinstance(value, Tensor | np.ndarray):
        raise InputError(f"The {what} is a {type(value).__name__}, not a tensor or an array.")
    return as_tensor(value, what).detach().cpu()


def _share_or_clone(mask: Tensor, before: Tensor | None) -> Tensor:
    """Sharing an unchanged mask saves the checks from comparing and measuring it again."""
    if before is not None and mask.dtype == before.dtype and tensors_equal(mask, before):
        return before
    return mask.clone()


def _channels_first(image: Tensor, mask: Tensor | None, channels: int, rank: int) -> Tensor:
    if image.ndim == rank + 2 and len(image) == 1:
        image = image[0]
    if image.ndim == rank:
        return image[None]
    if image.ndim != rank + 1:
        raise InputError(f"The image's shape is {tuple(image.shape)}.")
    first, last = image.shape[0], image.shape[-1]
    if mask is not None and (image.shape[:-1] == mask.shape) != (image.shape[1:] == mask.shape):
        is_last = image.shape[:-1] == mask.shape
    else:
        is_last = last == channels if (first == channels) != (last == channels) else last < first
    return image.movedim(-1, 0) if is_last else image


def _match_mask_layout(mask: Tensor, size: tuple[int, ...], what: str = "mask") -> Tensor:
    rank = len(size)
    while mask.ndim > rank and len(mask) == 1:
        mask = mask[0]
    if mask.ndim == rank + 1 and mask.shape[1:] != size and mask.shape[:-1] == size:
        mask = mask.movedim(-1, 0).squeeze(0)
    if mask.ndim not in (rank, rank + 1):
        raise InputError(f"The {what}'s shape is {tuple(mask.shape)}.")
    if mask.shape[-rank:] != size:
        message = (
            f"The {what} is {format_size(tuple(mask.shape[-rank:]))}, but the image is {format_size(size)}."
        )
        raise SizeMismatchError(message) if what == "mask" else InputError(message)
    return mask


def _object_fields(data: PipelineData, source: Sample, size: tuple[int, ...]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    rows = torch.arange(source.object_count) if data.rows is None else data.rows
    if data.boxes is not None:
        fields["boxes"] = data.boxes.float().clone()
        fields["oriented_boxes"] = None if data.corners is None else data.corners.float().clone()
        if source.box_labels is not None:
            fields["box_labels"] = source.box_labels[rows]
    if data.points is not None and source.keypoints is not None:
        points = data.points[rows] if len(data.points) == source.object_count else data.points
        inside = ((points >= 0) & (points <= torch.tensor(size[::-1]))).all(-1)
        visible = source.keypoints[rows, :, -1] * inside
        fields["keypoints"] = torch.cat([points.float().nan_to_num(), visible[..., None]], dim=-1)
    for name in ("crowd", "difficult"):
        if fields and (flags := getattr(source, name)) is not None:
            fields[name] = flags[rows]
    return fields


def keypoints_as_indices(sample: Sample) -> Tensor:
    """Its (N, K, 2) keypoints as the other libraries count them: the first pixel's centre is 0."""
    assert sample.keypoints is not None
    last = torch.tensor(sample.size[::-1]) - 1.0
    return (sample.keypoints[..., :2].float() - 0.5).clamp(torch.zeros(2), last)


def match_extras(sample: Sample, keys: Mapping[Any, bool]) -> dict[str, Any]:
    """Pairs extras with a pipeline's keys, each of which is marked True if it is taken for a mask.

    They pair by name. If one image and one image key are left over, those pair too, and likewise for ids.
    """
    matched = {name: key for name in sample.extras for key in keys if str(key).casefold() == name.casefold()}
    for kind, is_mask in (("image", False), ("ids", True)):
        names = [name for name, extra in sample.extras.items() if extra.kind == kind and name not in matched]
        free = [key for key in keys if keys[key] == is_mask and key not in matched.values()]
        if len(names) == len(free) == 1:
            matched[names[0]] = free[0]
    return matched


def mask_or_zeros(sample: Sample) -> Tensor:
    """A copy of its mask, or a blank one for a pipeline that cannot run without."""
    return torch.zeros(sample.size, dtype=torch.uint8) if sample.mask is None else sample.mask.clone()
