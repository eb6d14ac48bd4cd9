"""Takes samples' objects and affines through the geometry that their pixels went through."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import Tensor

from vizaug.core.sample import Outline, Sample
from vizaug.core.tensors import as_dtype, as_signed
from vizaug.core.uploads import Parcel, Parcels
from vizaug.core.warp import Warp, carrying_boxes, carrying_points
from vizaug.ops.routes import plan
from vizaug.pipeline.gathering import grouped
from vizaug.pipeline.stage import Stage
from vizaug.pipeline.tight_boxes import tightening


def carried(
    samples: Sequence[Sample], stages: Sequence[Sequence[Stage]], *, masks_together: bool = False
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
            fields[row]["affine"] = warp._affine_of_output(affine)

    parcels, jobs = Parcels(), []
    for name in ("boxes", "keypoints"):
        tables = {row: table for row in warps if (table := getattr(samples[row], name)) is not None}
        for rows in _alike(tables, warps) if tables else ():
            own, own_warps = [tables[row] for row in rows], [warps[row] for row in rows]
            parcel = parcels[own[0].device]
            if name == "boxes":
                shapes = [_outlines_to_follow(samples[row], fields[row]) for row in rows]
                carry = _carrying_boxes(own_warps, shapes, max(map(len, own)), parcel)
            else:
                carry = _carrying_keypoints(own_warps, parcel)
            jobs.append((name, rows, own, _padding(own, parcel), carry))
    for name, rows, own, padded, carry in jobs:
        for row, table, result in zip(rows, own, carry(padded()).unbind(), strict=True):
            fields[row][name] = result[: table.shape[0]]
    return fields


def _outlines_to_follow(source: Sample, changed: Mapping[str, Any]) -> list[Outline]:
    """The warped outlines. An object whose list of polygons was empty from the start has none."""
    pairs = zip(source.instances or (), changed.get("instances", ()), strict=True)
    return [new if isinstance(old, Tensor) or old else None for old, new in pairs]


def _carrying_boxes(
    warps: Sequence[Warp], outlines: Sequence[Sequence[Outline]], count: int, parcel: Parcel
) -> Callable[[Tensor], Tensor]:
    carry = carrying_boxes(warps, parcel)
    if all(outline is None for own in outlines for outline in own):
        return carry
    tighten = tightening(outlines, warps, count, parcel)
    return lambda boxes: tighten(boxes, carry(boxes))


def _alike(tables: Mapping[int, Tensor], warps: Mapping[int, Warp]) -> list[list[int]]:
    def kind(row: int) -> Hashable:
        return tables[row].device, tables[row].dtype, tables[row].shape[1:], warps[row]._kind()

    rows = [row for row, table in tables.items() if table.numel()]
    return [rows] if len(rows) == 1 else grouped(rows, kind)


def _padding(tables: Sequence[Tensor], parcel: Parcel) -> Callable[[], Tensor]:
    """Stacks (N, ...) tables. A shorter one repeats its last row."""
    if len(tables) == 1:
        return lambda: tables[0][None]
    counts = np.array([len(table) for table in tables])[:, None]
    index = parcel.add(
        counts.cumsum(0) - counts + np.minimum(np.arange(counts.max()), counts - 1), torch.int64
    )
    return lambda: torch.cat(list(tables))[index()]


def _carrying_keypoints(warps: Sequence[Warp], parcel: Parcel) -> Callable[[Tensor], Tensor]:
    carry_points = carrying_points(warps, parcel)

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
            return as_dtype(next(remaining).to(as_signed(outline).dtype), outline.dtype)
        return tuple(polygon for polygon in islice(polygons, len(outline)) if polygon.shape[0])

    return tuple(carry(outline) for outline in outlines)


def _masks(
    outlines: Mapping[int, Sequence[Outline]], stages: Sequence[Sequence[Stage]], together: bool
) -> dict[int, Sequence[Tensor]]:
    """Each sample's object masks after its stages, perhaps followed by spare ones."""
    masks = {
        row: [as_signed(each) for each in own if isinstance(each, Tensor)] for row, own in outlines.items()
    }
    routes = {row: [plan(stage.moves) for stage in stages[row]] for row, own in masks.items() if own}

    def kind(row: int) -> Hashable:
        own, way = masks[row], zip(stages[row], routes[row], strict=True)
        # Counts differ by less than half, so that one crowded picture does not multiply the memory.
        layout = len(own).bit_length(), own[0].shape, own[0].device, frozenset(each.dtype for each in own)
        return layout, tuple((stage.kind(), route.kind) for stage, route in way)

    results: dict[int, Sequence[Tensor]] = {}
    for rows in grouped(routes, kind if together else lambda row: row):
        most = max(len(masks[row]) for row in rows)
        padded = [mask for row in rows for mask in (masks[row] * 2)[:most]]
        stacked = torch.stack(padded).unflatten(0, (len(rows), most))
        for place, stage in enumerate(stages[rows[0]]):
            stacked = stage.outlines(stacked, [routes[row][place] for row in rows])
        results.update((row, own.unbind()) for row, own in zip(rows, stacked.unbind(), strict=True))
    return results
