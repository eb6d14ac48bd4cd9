"""Takes samples' objects and affines through the geometry that their pixels went through."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import Tensor

from vizaug.core.sample import Outline, Sample
from vizaug.core.tensors import view_as_dtype, view_as_signed
from vizaug.core.transfer import TransferBuffer, TransferBuffers
from vizaug.core.warp import Warp, prepare_box_warp, prepare_point_warp
from vizaug.ops.resample_plan import plan_resample
from vizaug.pipeline.grouping import group_by
from vizaug.pipeline.stage import FusedStage
from vizaug.pipeline.tight_boxes import prepare_box_tightening


def transform_objects(
    samples: Sequence[Sample], stages: Sequence[Sequence[FusedStage]], *, masks_together: bool = False
) -> list[dict[str, Any]]:
    """For each sample, the fields that its stages change, other than image and mask."""
    fields: list[dict[str, Any]] = [{} for _ in samples]
    warps = {
        row: Warp(samples[row].size, tuple(move for stage in own for move in stage.moves))
        for row, own in enumerate(stages)
        if own
    }
    outlines = {row: instances for row in warps if (instances := samples[row].instances)}
    masks = _masks(outlines, stages, masks_together) if outlines else {}
    for row, warp in warps.items():
        if row in outlines:
            fields[row]["instances"] = _outlines(outlines[row], masks.get(row, ()), warp)
        if (affine := samples[row].affine) is not None and len(warp.source_size) == 3:
            fields[row]["affine"] = warp._output_affine(affine)

    transfers, jobs = TransferBuffers(), []
    for name in ("boxes", "keypoints"):
        tables = {row: table for row in warps if (table := getattr(samples[row], name)) is not None}
        for rows in _alike(tables, warps) if tables else ():
            own, own_warps = [tables[row] for row in rows], [warps[row] for row in rows]
            transfer = transfers[own[0].device]
            if name == "boxes":
                shapes = [_outlines_to_follow(samples[row], fields[row]) for row in rows]
                carry = _carrying_boxes(own_warps, shapes, max(map(len, own)), transfer)
            else:
                carry = _carrying_keypoints(own_warps, transfer)
            jobs.append((name, rows, own, _padding(own, transfer), carry))
    for name, rows, own, padded, carry in jobs:
        for row, table, result in zip(rows, own, carry(padded()).unbind(), strict=True):
            fields[row][name] = result[: table.shape[0]]
    return fields


def _outlines_to_follow(source: Sample, changed: Mapping[str, Any]) -> list[Outline]:
    """The warped outlines. An object whose list of polygons was empty from the start has none."""
    pairs = zip(source.instances or (), changed.get("instances", ()), strict=True)
    return [new if isinstance(old, Tensor) or old else None for old, new in pairs]


def _carrying_boxes(
    warps: Sequence[Warp], outlines: Sequence[Sequence[Outline]], count: int, transfer: TransferBuffer
) -> Callable[[Tensor], Tensor]:
    carry = prepare_box_warp(warps, transfer)
    if all(outline is None for own in outlines for outline in own):
        return carry
    tighten = prepare_box_tightening(outlines, warps, count, transfer)
    return lambda boxes: tighten(boxes, carry(boxes))


def _alike(tables: Mapping[int, Tensor], warps: Mapping[int, Warp]) -> list[list[int]]:
    def batch_key(row: int) -> Hashable:
        return tables[row].device, tables[row].dtype, tables[row].shape[1:], warps[row]._batch_key()

    rows = [row for row, table in tables.items() if table.numel()]
    return [rows] if len(rows) == 1 else group_by(rows, batch_key)


def _padding(tables: Sequence[Tensor], transfer: TransferBuffer) -> Callable[[], Tensor]:
    """Stacks (N, ...) tables. A shorter one repeats its last row."""
    if len(tables) == 1:
        return lambda: tables[0][None]
    counts = np.array([len(table) for table in tables])[:, None]
    index = transfer.add(
        counts.cumsum(0) - counts + np.minimum(np.arange(counts.max()), counts - 1), torch.int64
    )
    return lambda: torch.cat(list(tables))[index()]


def _carrying_keypoints(warps: Sequence[Warp], transfer: TransferBuffer) -> Callable[[Tensor], Tensor]:
    carry_points = prepare_point_warp(warps, transfer)

    def carry(keypoints: Tensor) -> Tensor:
        flat = keypoints.flatten(1, 2)
        points, inside = carry_points(flat[..., :-1])
        return torch.cat([points, flat[..., -1:] * inside[..., None]], dim=-1).view(keypoints.shape)

    return carry


def _outlines(outlines: Sequence[Outline], masks: Sequence[Tensor], warp: Warp) -> tuple[Outline, ...]:
    """`masks` have been carried already."""
    shapes = (outline for outline in outlines if outline is not None and not isinstance(outline, Tensor))
    polygons = iter(warp._polygons_to_output([polygon for shape in shapes for polygon in shape]))
    remaining = iter(masks)

    def carry(outline: Outline) -> Outline:
        if outline is None:
            return None
        if isinstance(outline, Tensor):
            return view_as_dtype(next(remaining).to(view_as_signed(outline).dtype), outline.dtype)
        return tuple(polygon for polygon in islice(polygons, len(outline)) if polygon.shape[0])

    return tuple(carry(outline) for outline in outlines)


def _masks(
    outlines: Mapping[int, Sequence[Outline]], stages: Sequence[Sequence[FusedStage]], together: bool
) -> dict[int, Sequence[Tensor]]:
    """Each sample's object masks after its stages, perhaps followed by spare ones."""
    masks = {
        row: [view_as_signed(each) for each in own if isinstance(each, Tensor)]
        for row, own in outlines.items()
    }
    plans = {row: [plan_resample(stage.moves) for stage in stages[row]] for row, own in masks.items() if own}

    def batch_key(row: int) -> Hashable:
        own, way = masks[row], zip(stages[row], plans[row], strict=True)
        # Counts differ by less than half, so that one crowded picture does not multiply the memory.
        layout = len(own).bit_length(), own[0].shape, own[0].device, frozenset(each.dtype for each in own)
        return layout, tuple((stage.batch_key(), plan.batch_key) for stage, plan in way)

    results: dict[int, Sequence[Tensor]] = {}
    for rows in group_by(plans, batch_key if together else lambda row: row):
        most = max(len(masks[row]) for row in rows)
        padded = [mask for row in rows for mask in (masks[row] * 2)[:most]]
        stacked = torch.stack(padded).unflatten(0, (len(rows), most))
        for place, stage in enumerate(stages[rows[0]]):
            stacked = stage.outlines(stacked, [plans[row][place] for row in rows])
        results.update((row, own.unbind()) for row, own in zip(rows, stacked.unbind(), strict=True))
    return results
