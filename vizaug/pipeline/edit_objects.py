"""Selects, concatenates and occludes a sample's objects, for the steps that filter boxes or mix samples."""

import itertools
from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from vizaug.core.errors import InputError
from vizaug.core.sample import OBJECT_FIELDS, Sample
from vizaug.core.tensors import upload, view_as_dtype, view_as_signed
from vizaug.core.transfer import cached_constant
from vizaug.labels.class_list import all_classes
from vizaug.pipeline.tight_boxes import fit_boxes_to_masks

_TABLES = tuple(name for name in OBJECT_FIELDS if name != "instances")
# Objects that lack one of these get zeros: no visible keypoint, no flag.
_OPTIONAL = ("keypoints", "crowd", "difficult")


def select_objects(sample: Sample, rows: Sequence[int]) -> Sample:
    """`sample` with only these objects."""
    fields: dict[str, Any] = {}
    for name in _TABLES:
        if (table := getattr(sample, name)) is not None:
            fields[name] = table.index_select(0, upload(rows, table.device, torch.int64))
    if sample.instances is not None:
        fields["instances"] = tuple(sample.instances[row] for row in rows)
    return sample._replace_unchecked(**fields)


def concat_objects(sample: Sample, other: Sample) -> Sample:
    """`sample` with the objects of `other` appended, and the classes of both."""
    sample = sample._replace_unchecked(classes={**all_classes(other.classes), **all_classes(sample.classes)})
    if not other.object_count:
        return sample
    if sample.keypoints is None or not sample.object_count:
        sample = sample._replace_unchecked(flip_idx=other.flip_idx)
    if not sample.object_count:
        return sample._replace_unchecked(**{name: getattr(other, name) for name in OBJECT_FIELDS})
    fields: dict[str, Any] = {}
    for name in _TABLES:
        first, second = getattr(sample, name), getattr(other, name)
        if first is None and second is None:
            continue
        if name in _OPTIONAL and first is None:
            first = second.new_zeros((sample.object_count, *second.shape[1:]))
        if name in _OPTIONAL and second is None:
            second = first.new_zeros((other.object_count, *first.shape[1:]))
        if first is None or second is None or first.shape[1:] != second.shape[1:]:
            raise InputError(
                f"The objects of {sample.name!r} and {other.name!r} differ in their `{name}`, "
                "so they cannot be joined."
            )
        fields[name] = torch.cat([first, second])
    if sample.instances is not None or other.instances is not None:
        fields["instances"] = tuple(
            outline for part in (sample, other) for outline in part.instances or (None,) * part.object_count
        )
    return sample._replace_unchecked(**fields)


def occlude_objects(sample: Sample, region: Tensor) -> Sample:
    """`sample` after something has covered a bool region.

    Keypoints there become invisible, and a box wholly within it loses its area. Instance masks lose the
    region, and their boxes follow.
    """
    fields: dict[str, Any] = {}
    extent = cached_constant(sample.size[::-1], region.device, torch.int64)

    def to_pixels(points: Tensor, beyond: int = 0) -> Tensor:
        return points.to(region.device).long().clamp(min=0).minimum(extent - 1 + beyond)

    if (points := sample.keypoints) is not None:
        covered = region[to_pixels(points[..., :-1]).flip(-1).unbind(-1)].to(points.device)
        fields["keypoints"] = torch.cat([points[..., :-1], points[..., -1:] * ~covered[..., None]], dim=-1)
    if (boxes := sample.boxes) is not None:
        # Counts the uncovered pixels in each box with a summed-area table.
        table = F.pad((~region).int(), (1, 0) * region.ndim)
        for dim in range(region.ndim):
            table = table.cumsum(dim)
        ends = to_pixels(boxes.round().unflatten(1, (2, -1)), beyond=1)
        uncovered = torch.zeros_like(ends[:, 0, 0])
        for corner in itertools.product((0, 1), repeat=region.ndim):
            place = [ends[:, end, axis] for axis, end in enumerate(corner)]
            uncovered += (-1) ** corner.count(0) * table[*reversed(place)]
        is_hidden = (uncovered == 0) & (ends[:, 1] > ends[:, 0]).all(1)
        fields["boxes"] = boxes * ~is_hidden.to(boxes.device)[:, None]
    return _occlude_instance_masks(sample._replace_unchecked(**fields), region)


def _occlude_instance_masks(sample: Sample, region: Tensor) -> Sample:
    masks = {row: mask for row, mask in enumerate(sample.instances or ()) if isinstance(mask, Tensor)}
    if not masks:
        return sample
    visible = {
        row: view_as_dtype(view_as_signed(mask) * ~region.to(mask.device), mask.dtype)
        for row, mask in masks.items()
    }
    instances = tuple(visible.get(row, outline) for row, outline in enumerate(sample.instances or ()))
    if (boxes := sample.boxes) is not None:
        index = upload(list(masks), boxes.device, torch.int64)
        before = torch.stack([mask.bool() for mask in masks.values()]).to(boxes.device)
        after = before & ~region.to(boxes.device)
        is_covered = (before != after).flatten(1).any(1, keepdim=True)
        fitted = fit_boxes_to_masks(boxes[index], after)
        boxes = boxes.index_copy(0, index, fitted.where(is_covered, boxes[index]))
    return sample._replace_unchecked(instances=instances, boxes=boxes)
