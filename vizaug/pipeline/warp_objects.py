"""The end of a call: takes boxes, keypoints, outlines and affines through the moves that the pixels took.

The objects of all samples are padded into one tensor, so the number of GPU kernels does not grow with them.
"""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor

from vizaug.core.instance_mask import InstanceMask
from vizaug.core.instances import Instances, StoredOutline
from vizaug.core.move import Move
from vizaug.core.sample import Sample
from vizaug.core.transfer import TransferBuffer, TransferBuffers
from vizaug.core.warp import Warp
from vizaug.core.warp_boxes import prepare_box_warp
from vizaug.core.warp_oriented_boxes import prepare_oriented_box_warp
from vizaug.core.warp_points import object_batch_key, prepare_keypoint_warp
from vizaug.pipeline.grouping import group_by
from vizaug.pipeline.stage import FusedStage
from vizaug.pipeline.tight_boxes import prepare_box_tightening
from vizaug.pipeline.warp_masks import warp_instance_masks


def transform_objects(
    samples: Sequence[Sample], stages: Sequence[Sequence[FusedStage]], *, masks_together: bool = False
) -> list[dict[str, Any]]:
    """For each sample, the fields other than image and mask that its stages change.

    With `masks_together`, the instance masks of several samples are resampled as one batch.
    """
    fields: list[dict[str, Any]] = [{} for _ in samples]
    chains = {row: [move for stage in own for move in stage.moves] for row, own in enumerate(stages) if own}
    outlines = {row: samples[row]._outlines for row in chains if samples[row].instances}
    if outlines:
        masks = {row: [each for each in outlines[row] if isinstance(each, InstanceMask)] for row in outlines}
        masks = warp_instance_masks(masks, stages, masks_together)
        for row, own in outlines.items():
            fields[row]["instances"] = _warp_outlines(
                own, masks[row], Warp(samples[row].size, tuple(chains[row]))
            )
    for row, chain in chains.items():
        if (affine := samples[row].affine) is not None and len(size := samples[row].size) == 3:
            fields[row]["affine"] = Warp(size, tuple(chain))._output_affine(affine)

    transfers, jobs = TransferBuffers(), []
    oriented = {row: corners for row in chains if (corners := samples[row].oriented_boxes) is not None}
    warp_oriented = _prepare_oriented_boxes(oriented, samples, chains, transfers) if oriented else None
    for name in ("boxes", "keypoints"):
        tables = {row: table for row in chains if (table := getattr(samples[row], name)) is not None}
        if oriented and name == "boxes":  # those follow their corners
            tables = {row: table for row, table in tables.items() if row not in oriented}
        for rows in _group_rows(tables, chains) if tables else ():
            group, group_chains = [tables[row] for row in rows], [chains[row] for row in rows]
            counts, transfer = [table.shape[0] for table in group], transfers[group[0].device]
            if name == "keypoints":
                apply_warps = prepare_keypoint_warp(group_chains, transfer)
            elif outlines:
                shapes = [_outlines_to_follow(samples[row], fields[row]) for row in rows]
                apply_warps = _prepare_outlined_boxes(group_chains, shapes, max(counts), transfer)
            else:
                apply_warps = prepare_box_warp(group_chains, transfer)
            jobs.append((name, rows, counts, _prepare_padded_stack(group, counts, transfer), apply_warps))
    for name, rows, counts, padded, apply_warps in jobs:
        most = max(counts)
        for row, count, result in zip(rows, counts, apply_warps(padded()).unbind(), strict=True):
            fields[row][name] = result if count == most else result[:count]
    if warp_oriented is not None:
        for row, corners, boxes in warp_oriented():
            fields[row].update(oriented_boxes=corners, boxes=boxes)
    return fields


def _prepare_oriented_boxes(
    tables: Mapping[int, Tensor],
    samples: Sequence[Sample],
    chains: Mapping[int, Sequence[Move]],
    transfers: TransferBuffers,
) -> Callable[[], Iterator[tuple[int, Tensor, Tensor]]]:
    """Returns a function that yields each row of `tables` with its warped corners and upright boxes."""
    jobs = []
    for rows in _group_rows(tables, chains):
        corners, boxes = [tables[row] for row in rows], [cast("Tensor", samples[row].boxes) for row in rows]
        counts, transfer = [len(table) for table in corners], transfers[corners[0].device]
        stacks = [_prepare_padded_stack(group, counts, transfer) for group in (corners, boxes)]
        jobs.append(
            (rows, counts, stacks, prepare_oriented_box_warp([chains[row] for row in rows], transfer))
        )

    def warp_all() -> Iterator[tuple[int, Tensor, Tensor]]:
        for rows, counts, stacks, apply_warps in jobs:
            corners, boxes = apply_warps(*(padded() for padded in stacks))
            for at, (row, count) in enumerate(zip(rows, counts, strict=True)):
                yield row, corners[at, :count], boxes[at, :count]

    return warp_all


def _outlines_to_follow(source: Sample, changed: Mapping[str, Any]) -> list[StoredOutline]:
    """The warped outlines that boxes shrink to. An empty list of polygons counts as no outline."""
    pairs = zip(source._outlines, Instances(changed.get("instances", ())).stored, strict=True)
    return [new if old else None for old, new in pairs]


def _prepare_outlined_boxes(
    chains: Sequence[Sequence[Move]],
    outlines: Sequence[Sequence[StoredOutline]],
    count: int,
    transfer: TransferBuffer,
) -> Callable[[Tensor], Tensor]:
    warp_boxes = prepare_box_warp(chains, transfer)
    if all(outline is None for row in outlines for outline in row):
        return warp_boxes
    tighten = prepare_box_tightening(outlines, chains, count, transfer)
    return lambda boxes: tighten(boxes, warp_boxes(boxes))


def _group_rows(tables: Mapping[int, Tensor], chains: Mapping[int, Sequence[Move]]) -> list[list[int]]:
    def batch_key(row: int) -> Hashable:
        table = tables[row]
        return table.device, table.dtype, table.shape[1:], object_batch_key(chains[row])

    rows = [row for row, table in tables.items() if table.numel()]
    return [rows] if len(rows) == 1 else group_by(rows, batch_key)


def _prepare_padded_stack(
    tables: list[Tensor], counts: Sequence[int], transfer: TransferBuffer
) -> Callable[[], Tensor]:
    """Returns a function that stacks tensors of `counts` rows. Shorter ones repeat their last row."""
    if len(tables) == 1:
        return lambda: tables[0].unsqueeze(0)
    lengths = np.array(counts)[:, None]
    rows = lengths.cumsum(0) - lengths + np.minimum(np.arange(lengths.max()), lengths - 1)
    index = transfer.add(rows, torch.int64)
    return lambda: torch.cat(tables)[index()]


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
