"""Takes instance masks through the stages that the pixels took, in time that follows the objects' areas.

The source's row and column numbers are resampled like a class mask. That tells which source pixel each output
pixel shows, and every crop is read at those, within the window where it can appear. So instance masks agree
with the class mask even on ties. Crops that are few or large are quicker to resample at the image's size.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from vizaug.backends.warp_plan import align_moves
from vizaug.core.instance_mask import InstanceMask, MaskCrop, trim_crop
from vizaug.core.tensors import upload, view_as_dtype, view_as_signed
from vizaug.ops.mask_crops import bucket_by_shape, index_dtype, read_crops, window_coordinates
from vizaug.pipeline.grouping import group_by
from vizaug.pipeline.mask_windows import output_windows
from vizaug.pipeline.stage import FusedStage

Stages = Sequence[FusedStage]

_FEW_CROPS = 8
_LARGE_SHARE = 1 / 4  # of the image


class _Part(NamedTuple):
    """A crop, with the sample (`row`) and the mask of that sample (`slot`) that it belongs to."""

    row: int
    slot: int
    crop: MaskCrop


def resample_masks(masks: Tensor, stages: Sequence[Stages]) -> Tensor:
    """Resamples (B, N, *size) masks, each row by its stages, as the class mask is. Padding is 0.

    The rows' stages have equal batch keys. `masks` may be an expanded view, with strides of 0.
    """
    for column in zip(*stages, strict=True):
        chains = [stage.moves for stage in column]
        groups = group_by(
            range(len(chains)), [align_moves(moves).batch_key() for moves in chains].__getitem__
        )
        if len(groups) == 1:
            masks = column[0].resample_masks(masks, chains)
            continue
        results = [
            column[0].resample_masks(
                masks[upload(rows, masks.device, torch.int64)], [chains[r] for r in rows]
            )
            for rows in groups
        ]
        masks = torch.cat(results)[upload(np.concatenate(groups).argsort(), masks.device, torch.int64)]
    return masks


def warp_instance_masks(
    masks: Mapping[int, Sequence[InstanceMask]], stages: Sequence[Stages], together: bool
) -> dict[int, list[InstanceMask]]:
    """The masks of each row after `stages[row]`. With `together`, similar rows are resampled as one batch."""
    groups: defaultdict[tuple[bool, Hashable], dict[int, list[_Part]]] = defaultdict(dict)
    for row, row_masks in masks.items():
        key = tuple(stage.batch_key() for stage in stages[row]) if together else row
        count = sum(len(mask.crops) for mask in row_masks)
        for slot, mask in enumerate(row_masks):
            for crop in mask.crops:
                at_full_size = _resamples_at_full_size(crop, mask.size, count)
                group = groups[at_full_size, (key, mask.size, mask.dtype, mask.device)]
                group.setdefault(row, []).append(_Part(row, slot, crop))
    warped = defaultdict(list)
    for (at_full_size, _), group in groups.items():
        warp = _resample_parts if at_full_size else _look_up_parts
        for row, slot, crop in warp(list(group.values()), stages):
            # Trimmed at once, so that the untrimmed results are never all in memory.
            if trimmed := (trim_crop(crop) if crop.pixels.is_cpu else crop):
                warped[row, slot].append(trimmed)
    return {
        row: [
            mask.with_crops(warped[row, slot], stages[row][-1].moves[-1].size)
            for slot, mask in enumerate(row_masks)
        ]
        for row, row_masks in masks.items()
    }


def _resamples_at_full_size(crop: MaskCrop, size: tuple[int, ...], crop_count: int) -> bool:
    if not crop.pixels.is_cpu:  # padding crops to that size would launch kernels for each
        return crop.pixels.shape == size
    return crop_count <= _FEW_CROPS or crop.pixels.numel() >= _LARGE_SHARE * math.prod(size)


def _resample_parts(samples: Sequence[Sequence[_Part]], stages: Sequence[Stages]) -> Iterator[_Part]:
    size, like = stages[samples[0][0].row][0].moves[0].source_size, samples[0][0].crop.pixels

    def dense(part: _Part) -> Tensor:
        return view_as_signed(InstanceMask(size, like.dtype, like.device, (part.crop,)).to_dense())

    # Counts in a group differ by under 2×, so padding to one crowded image cannot multiply the memory.
    for group in group_by(samples, lambda parts: len(parts).bit_length()):
        most = max(map(len, group))
        padded = (part for parts in group for part in [*parts, *parts][:most])
        stacked = torch.stack(list(map(dense, padded))).unflatten(0, (len(group), most))
        stacked = view_as_dtype(
            resample_masks(stacked, [stages[parts[0].row] for parts in group]), like.dtype
        )
        for parts, results in zip(group, stacked.unbind(), strict=True):
            for part, pixels in zip(parts, results.unbind(), strict=False):
                yield part._replace(crop=MaskCrop((0,) * len(size), pixels))


def _look_up_parts(samples: Sequence[Sequence[_Part]], stages: Sequence[Stages]) -> Iterator[_Part]:
    chains = [stages[parts[0].row] for parts in samples]
    shown: list[_Part] = []  # once for each window
    tables = []
    for position, (parts, chain) in enumerate(zip(samples, chains, strict=True)):
        bounds = np.array([(part.crop.start, part.crop.stop) for part in parts])
        windows, origins = output_windows(bounds, [stage.moves for stage in chain])
        shown += (parts[origin] for origin in origins.tolist())
        tables.append(np.insert(windows, 0, [position, position + 1], axis=2))
    if not shown:
        return
    like, size = shown[0].crop.pixels, (len(chains), *chains[0][-1].moves[-1].size)
    sources = _source_coordinates(chains, like.device)
    starts, stops = np.concatenate(tables).swapaxes(0, 1)  # the first axis is the batch's
    shapes = stops - starts
    for bucket in bucket_by_shape([part.crop for part in shown], shapes[:, 1:].tolist()):
        shape = shapes[bucket].max(0)
        corners = np.minimum(starts[bucket], size - shape)
        on_device = upload(corners, like.device, index_dtype(math.prod(size)))
        index, *others = window_coordinates(on_device, shape.tolist())
        for indices, side in zip(others, size[1:], strict=True):
            index = index * side + indices
        read = [source.index_select(0, index.flatten()).view(-1, *shape[1:]).sub_(1) for source in sources]
        results = view_as_dtype(read_crops([shown[at].crop for at in bucket], read), like.dtype)
        for at, corner, pixels in zip(bucket, corners[:, 1:].tolist(), results.unbind(), strict=True):
            yield shown[at]._replace(crop=MaskCrop(tuple(corner), pixels))


def _source_coordinates(chains: Sequence[Stages], device: torch.device) -> list[Tensor]:
    """For each source axis, the index that every output pixel reads, counted from 1. Padding is 0."""
    size = chains[0][0].moves[0].source_size
    dtype = torch.int16 if max(size) < 2**15 else torch.int32
    ramps = window_coordinates(torch.ones((1, len(size)), dtype=dtype, device=device), size)
    return [resample_masks(ramp.expand(len(chains), 1, *size), chains).flatten() for ramp in ramps]
