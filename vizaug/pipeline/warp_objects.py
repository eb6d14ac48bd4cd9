"""The end of a call: takes boxes, keypoints, outlines and affines through the moves that the pixels took.

The objects of all samples are padded into one tensor, so the number of GPU kernels does not grow with them.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import Tensor

from vizaug.backends.warp_plan import align_moves as plan_resample
from vizaug.core.sample import Outline, Sample
from vizaug.core.tensors import view_as_dtype, view_as_signed
from vizaug.core.transfer import TransferBuffer, TransferBuffers
from vizaug.core.warp import Warp, prepare_box_warp, prepare_point_warp
from vizaug.pipeline.grouping import group_by
from vizaug.pipeline.stage import FusedStage, warp_of_stages
from vizaug.pipeline.tight_boxes import prepare_box_tightening


def transform_objects(
    samples: Sequence[Sample], stages: Sequence[Sequence[FusedStage]], *, masks_together: bool = False
) -> list[dict[str, Any]]:
    """For each sample, the fields other than image and mask that its stages change.

    With `masks_together`, the instance masks of several samples are resampled as one batch.
    """
    fields: list[dict[str, Any]] = [{} for _ in samples]
    warps = {row: warp_of_stages(samples[row].size, chain) for row, chain in enumerate(stages) if chain}
    outlines = {row: instances for row in warps if (instances := samples[row].instances)}
    masks = _warp_instance_masks(outlines, stages, masks_together) if outlines else {}
    for row, warp in warps.items():
        if row in outlines:
            fields[row]["instances"] = _warp_outlines(outlines[row], masks.get(row, ()), warp)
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


def _outlines_to_follow(source: Sample, changed: Mapping[str, Any]) -> list[Outline]:
    """The warped outlines that boxes shrink to. An empty list of polygons counts as no outline."""
    pairs = zip(source.instances or (), changed.get("instances", ()), strict=True)
    return [new if isinstance(old, Tensor) or old else None for old, new in pairs]


def _prepare_boxes(
    warps: Sequence[Warp], outlines: Sequence[Sequence[Outline]], count: int, transfer: TransferBuffer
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


def _warp_outlines(outlines: Sequence[Outline], masks: Sequence[Tensor], warp: Warp) -> tuple[Outline, ...]:
    """Warps the polygons among `outlines`, and takes their masks from `masks`, which are already warped."""
    shapes = (outline for outline in outlines if outline is not None and not isinstance(outline, Tensor))
    polygons = iter(warp._polygons_to_output([polygon for shape in shapes for polygon in shape]))
    remaining = iter(masks)

    def next_outline(outline: Outline) -> Outline:
        if outline is None:
            return None
        if isinstance(outline, Tensor):
            return view_as_dtype(next(remaining).to(view_as_signed(outline).dtype), outline.dtype)
        return tuple(polygon for polygon in islice(polygons, len(outline)) if polygon.shape[0])

    return tuple(next_outline(outline) for outline in outlines)


def _warp_instance_masks(
    outlines: Mapping[int, Sequence[Outline]], stages: Sequence[Sequence[FusedStage]], together: bool
) -> dict[int, Sequence[Tensor]]:
    """Each sample's instance masks after its stages. Duplicates that padded the batch may follow them."""
    masks = {row: [view_as_signed(m) for m in outlines[row] if isinstance(m, Tensor)] for row in outlines}
    plans = {row: [plan_resample(stage.moves) for stage in stages[row]] for row in masks if masks[row]}

    def batch_key(row: int) -> Hashable:
        first, dtypes = masks[row][0], frozenset(mask.dtype for mask in masks[row])
        pairs = zip(stages[row], plans[row], strict=True)
        resamples = tuple((stage.batch_key(), plan.batch_key()) for stage, plan in pairs)
        # Counts in a group differ by under 2×, so padding to one crowded image cannot multiply the memory.
        return len(masks[row]).bit_length(), first.shape, first.device, dtypes, resamples

    results: dict[int, Sequence[Tensor]] = {}
    for rows in group_by(plans, batch_key if together else lambda row: row):
        most = max(len(masks[row]) for row in rows)
        padded = [mask for row in rows for mask in (masks[row] * 2)[:most]]
        stacked = torch.stack(padded).unflatten(0, (len(rows), most))
        for position, stage in enumerate(stages[rows[0]]):
            stacked = stage.resample_masks(stacked, [plans[row][position].moves for row in rows])
        results.update((row, result.unbind()) for row, result in zip(rows, stacked.unbind(), strict=True))
    return results
