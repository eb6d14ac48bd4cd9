"""Resamples the extras that only move (values, flow and ids) by the stages that the image went through.

They take the pixel that the mask takes, so no value is ever blended with NaN, padding or another surface.
"""

import math
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from vizaug.backends.operations import resample_images
from vizaug.backends.warp_plan import align_moves
from vizaug.core.extra import Extra
from vizaug.core.tensors import can_hold_id, view_as_dtype, view_as_signed
from vizaug.pipeline.grouping import group_by
from vizaug.pipeline.padding_ids import find_unused_id
from vizaug.pipeline.stage import FusedStage
from vizaug.pipeline.warp_flow import warp_vectors

# px: interpolated flow that is further than this from the nearest pixel's has crossed the edge of an object.
_MAX_FLOW_BLEND = 0.25


class ExtraWarp(NamedTuple):
    """One extra, and one stage for it to go through."""

    extra: Extra
    stage: FusedStage
    fill: float


def padding_value(extra: Extra, mask_fill: int) -> float:
    """What an extra holds where the sample's mask takes `mask_fill`."""
    if extra.kind != "ids":
        return math.nan
    if extra.ignore is not None:
        return extra.ignore
    if can_hold_id(extra.data.dtype, mask_fill):
        return mask_fill
    return 0 if extra.data.dtype == torch.bool else find_unused_id((), extra.data.dtype)


def warp_extras(warps: Sequence[ExtraWarp], *, together: bool) -> list[Extra]:
    """Each extra after its stage. With `together`, like ones are resampled as one batch."""

    def batch_key(row: int) -> Hashable:
        extra, stage, fill = warps[row]
        layout = extra.kind, extra.data.shape, extra.data.dtype, extra.data.device
        return layout, str(fill), stage.batch_key(), align_moves(stage.moves).batch_key()  # NaN != NaN

    results: dict[int, Extra] = {}
    for rows in group_by(range(len(warps)), batch_key if together else lambda row: row):
        stacked = _resample([warps[row] for row in rows])
        for position, row in enumerate(rows):
            results[row] = warps[row].extra._replace_unchecked(data=stacked[position])
    return [results[row] for row in range(len(warps))]


def _resample(warps: Sequence[ExtraWarp]) -> Tensor:
    (first, stage, fill), chains = warps[0], [warp.stage.moves for warp in warps]
    size = stage.moves[0].source_size
    arrays = [view_as_signed(warp.extra.data).reshape(1, -1, *size) for warp in warps]
    source = view_as_dtype(arrays[0] if len(arrays) == 1 else torch.cat(arrays), first.data.dtype)
    result = stage.resample_masks(source, chains, fill)
    if first.kind == "flow":
        if stage.interpolates:
            smooth = resample_images(source, chains, "bilinear", antialias=False)
            result = smooth.where((smooth - result).abs().amax(1, keepdim=True) <= _MAX_FLOW_BLEND, result)
        result = warp_vectors(result, chains)
    return result if first.data.ndim > len(size) else result[:, 0]
