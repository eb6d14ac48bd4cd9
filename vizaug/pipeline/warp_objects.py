"""The end of a call: takes boxes, keypoints, outlines and affines through the moves that the pixels took.

The objects of all samples are padded into one tensor, so the number of GPU kernels does not grow with them.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import Tensor

from vizaug.core.instance_mask import InstanceMask
from vizaug.core.instances import Instances, StoredOutline
from vizaug.core.sample import Sample
from vizaug.core.transfer import TransferBuffer, TransferBuffers
from vizaug.core.warp import Warp, prepare_box_warp, prepare_point_warp
from vizaug.pipeline.grouping import group_by
from vizaug.pipeline.stage import FusedStage, warp_of_stages
from vizaug.pipeline.tight_boxes import prepare_box_tightening
from vizaug.pipeline.warp_masks import warp_instance_masks


def transform_objects(
    samples: Sequence[Sample], stages: Sequence[Sequence[FusedStage]], *, masks_together: bool = False
) -> list[dict[str, Any]]:
    """For each sample, the fields other than image and mask that its stages change.

    With `masks_together`, the instance masks of several samples are resampled as one batch.
    """
    fields: list[dict[str, Any]] = [{} for _ in samples]
    warps = {row: warp_of_stages(samples[row].size, chain) for row, chain in enumerate(stages) if chain}
    outlines = {row: instances for row in warps if (instances := samples[row]._outlines)}
    masks = {row: [each for each in outlines[row] if isinstance(each, InstanceMask)] for row in outlines}
    masks = warp_instance_masks(masks, stages, masks_together) if masks else {}
    for row, warp in warps.items():
        if row in outlines:
            fields[row]["instances"] = _warp_outlines(outlines[row], masks[row], warp)
        if (affine := samples[row].affine) is not None and len(warp.source_size) == 3:
            fields[row]["affine"] = warp._output_affine(affine)

    transfers, jobs = TransferBuffers(), []
    for name in ("boxes", "keypoints"):
        tables = {row: table for row in warps if (table := getattr(samples[row], name)) is not None}
        for rows in _group_rows(tables, warps) if tables else ():
            group, group_warps = [tables[row] for row in rows], [warps[row] for row in rows]
            transfer = transfers[group[0].device]
            if name == "boxes":
                shapes = [_outlines_to_follow(samples[row], fields[row]) for row in rows]
                apply_warps = _prepare_boxes(group_warps, shapes, max(map(len, group)), transfer)
            else:
                apply_warps = _prepare_keypoints(group_warps, transfer)
            jobs.append((name, rows, group, _prepare_padded_stack(group, transfer), apply_warps))
    for name, rows, group, padded, apply_warps in jobs:
        for row, table, result in zip(rows, group, apply_warps(padded()).unbind(), strict=True):
            fields[row][name] = result[: table.shape[0]]
    return fields


def _outlines_to_follow(source: Sample, changed: Mapping[str, Any]) -> list[StoredOutline]:
    """The warped outlines that boxes shrink to. An empty list of polygons counts as no outline."""
    pairs = zip(source._outlines, Instances(changed.get("instances", ())).stored, strict=True)
    return [new if old else None for old, new in pairs]


def _prepare_boxes(
    warps: Sequence[Warp], outlines: Sequence[Sequence[StoredOutline]], count: int, transfer: TransferBuffer
) -> Callable[[Tensor], Tensor]:
    warp_boxes = prepare_box_warp(warps, transfer)
    if all(outline is None for row in outlines for outline in row):
        return warp_boxes
    tighten = prepare_box_tightening(outlines, warps, count, transfer)
    return lambda boxes: tighten(boxes, warp_boxes(boxes))


def _group_rows(tables: Mapping[int, Tensor], warps: Mapping[int, Warp]) -> list[list[int]]:
    def batch_key(row: int) -> Hashable:
        return tables[row].device, tables[row].dtype, tables[row].shape[1:], warps[row]._batch_key()

    rows = [row for row, table in tables.items() if table.numel()]
    return [rows] if len(rows) == 1 else group_by(rows, batch_key)


def _prepare_padded_stack(tables: Sequence[Tensor], transfer: TransferBuffer) -> Callable[[], Tensor]:
    """Returns a function that stacks (N, ...) tensors. Shorter ones repeat their last row."""
    if len(tables) == 1:
        return lambda: tables[0][None]
    counts = np.array([len(table) for table in tables])[:, None]
    rows = counts.cumsum(0) - counts + np.minimum(np.arange(counts.max()), counts - 1)
    index = transfer.add(rows, torch.int64)
    return lambda: torch.cat(list(tables))[index()]


def _prepare_keypoints(warps: Sequence[Warp], transfer: TransferBuffer) -> Callable[[Tensor], Tensor]:
    warp_points = prepare_point_warp(warps, transfer)

    def warp_keypoints(keypoints: Tensor) -> Tensor:
        flat = keypoints.flatten(1, 2)
        points, inside = warp_points(flat[..., :-1])
        return torch.cat([points, flat[..., -1:] * inside[..., None]], dim=-1).view(keypoints.shape)

    return warp_keypoints


def _warp_outlines(outlines: Sequence[StoredOutline], masks: Sequence[InstanceMask], warp: Warp) -> Instances:
    """Warps the polygons among `outlines`, and takes their masks from `masks`, which are already warped."""
    shapes = (
        outline for outline in outlines if outline is not None and not isinstance(outline, InstanceMask)
    )
    polygons = iter(warp._polygons_to_output([polygon for shape in shapes for polygon in shape]))
    remaining = iter(masks)

    def next_outline(outline: StoredOutline) -> StoredOutline:
        if outline is None:
            return None
        if isinstance(outline, InstanceMask):
            return next(remaining)
        return tuple(polygon for polygon in islice(polygons, len(outline)) if polygon.shape[0])

    return Instances(map(next_outline, outlines))
