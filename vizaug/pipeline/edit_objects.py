"""Selects, concatenates and occludes a sample's objects, for the steps that filter boxes or mix samples."""

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from vizaug.core.errors import InputError
from vizaug.core.instance_mask import InstanceMask, MaskCrop
from vizaug.core.instances import Instances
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
        fields["instances"] = Instances(map(sample._outlines.__getitem__, rows))
    return sample._replace_unchecked(**fields)


def concat_objects(sample: Sample, other: Sample) -> Sample:
    """`sample` with the objects of `other` appended, and the classes of both."""
    sample = sample._replace_unchecked(classes={**all_classes(other.classes), **all_classes(sample.classes)})
    if not other.object_count:
        return sample
    if sample.keypoints is None or not sample.object_count:
        sample = sample._replace_unchecked(flip_idx=other.flip_idx, skeleton=other.skeleton)
    if not sample.object_count:
        return sample._replace_unchecked(**{name: getattr(other, name) for name in OBJECT_FIELDS})
    if sample.oriented_boxes is not None or other.oriented_boxes is not None:
        sample, other = _with_corners(sample), _with_corners(other)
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
        fields["instances"] = Instances(
            outline for part in (sample, other) for outline in part._outlines or (None,) * part.object_count
        )
    return sample._replace_unchecked(**fields)


def _with_corners(sample: Sample) -> Sample:
    """`sample` with its upright boxes as oriented ones, if it has none of those."""
    if sample.oriented_boxes is not None or sample.boxes is None:
        return sample
    clockwise = cached_constant((0, 1, 2, 1, 2, 3, 0, 3), sample.boxes.device, torch.int64)
    return sample._replace_unchecked(oriented_boxes=sample.boxes.index_select(1, clockwise).view(-1, 4, 2))


def occlude_objects(sample: Sample, region: Tensor) -> Sample:
    """`sample` after something has covered a bool region.

    Keypoints there become invisible, and a box wholly within it loses its area, as does its oriented box.
    Instance masks lose the region, and their upright boxes follow.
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
    sample = _occlude_instance_masks(sample._replace_unchecked(**fields), region)
    if sample.oriented_boxes is None or sample.boxes is None:
        return sample
    low, high = sample.boxes.to(sample.oriented_boxes)[:, None].chunk(2, dim=2)
    corners = sample.oriented_boxes.where((high > low).all(2, keepdim=True), low)
    return sample._replace_unchecked(oriented_boxes=corners)


def _occlude_instance_masks(sample: Sample, region: Tensor) -> Sample:
    outlines = list(sample._outlines)
    masks = {row: mask for row, mask in enumerate(outlines) if isinstance(mask, InstanceMask) and mask.crops}
    if not masks:
        return sample
    uncovered, visible, is_covered = ~region, [], []
    for row, mask in masks.items():
        crops, losses = [], []
        for crop in mask.crops:
            before = view_as_signed(crop.pixels)
            after = before * uncovered[crop.slices].to(mask.device)
            crops.append(MaskCrop(crop.start, view_as_dtype(after, mask.dtype)))
            losses.append((before.bool() != after.bool()).any().to(region.device))
        visible.append(mask.with_crops(crops))
        outlines[row] = visible[-1]
        is_covered.append(functools.reduce(torch.logical_or, losses))
    if (boxes := sample.boxes) is not None:
        index = upload(list(masks), boxes.device, torch.int64)
        fitted = fit_boxes_to_masks(boxes[index], visible)
        fitted = fitted.where(torch.stack(is_covered).to(boxes.device)[:, None], boxes[index])
        boxes = boxes.index_copy(0, index, fitted)
    return sample._replace_unchecked(instances=Instances(outlines), boxes=boxes)
