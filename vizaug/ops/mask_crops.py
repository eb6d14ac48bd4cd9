"""Reads many mask crops of different sizes with a few kernels."""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence

import numpy as np
import torch
from torch import Tensor

from vizaug.core.instance_mask import MaskCrop
from vizaug.core.tensors import upload, view_as_signed

_SMALLEST_BUCKET = 15  # px
_CPU_CHUNK_PIXELS = 2**19


def bucket_by_shape(crops: Sequence[MaskCrop], shapes: Sequence[Sequence[int]]) -> list[list[int]]:
    """Groups the indices of crops of one dtype and device, whose `shapes` waste little if padded alike."""
    buckets: defaultdict[Hashable, list[int]] = defaultdict(list)
    for index, ((_, pixels), shape) in enumerate(zip(crops, shapes, strict=True)):
        scales = tuple(max(side, _SMALLEST_BUCKET).bit_length() for side in shape)
        # On a GPU, kernel launches cost more than padding.
        key = scales if pixels.is_cpu else max(scales)
        buckets[len(shape), key, pixels.dtype, pixels.device].append(index)
    chunks = []
    for bucket in buckets.values():
        count = len(bucket)
        if crops[bucket[0]].pixels.is_cpu:
            count = _CPU_CHUNK_PIXELS // math.prod(shapes[bucket[0]]) + 1
        chunks += [bucket[first : first + count] for first in range(0, len(bucket), count)]
    return chunks


def window_coordinates(starts: Tensor, shape: Sequence[int]) -> list[Tensor]:
    """For K windows of `shape` at (K, rank) starts: each axis's indices, which broadcast to (K, *shape)."""
    coordinates = []
    for axis, side in enumerate(shape):
        indices = starts[:, axis, None] + torch.arange(side, dtype=starts.dtype, device=starts.device)
        coordinates.append(indices.view(-1, *(side if other == axis else 1 for other in range(len(shape)))))
    return coordinates


def read_crops(crops: Sequence[MaskCrop], coordinates: Sequence[Tensor]) -> Tensor:
    """The pixels of crop k at the image's indices `coordinates[axis][k]`, or 0 outside it. Signed dtype."""
    flat = [view_as_signed(pixels).flatten() for _, pixels in crops]
    values = torch.cat([flat[0].new_zeros(1), *flat])
    lengths = np.array([len(part) for part in flat])
    table = np.column_stack(
        [lengths.cumsum() - lengths + 1, [(*start, *pixels.shape) for start, pixels in crops]]
    )
    rank = len(coordinates)
    first, *columns = upload(table, values.device, index_dtype(len(values))).T[..., *(None,) * rank].unbind()
    index, outside = first.new_zeros(()), first.new_zeros((), dtype=torch.bool)
    for indices, start, side in zip(coordinates, columns[:rank], columns[rank:], strict=True):
        local = indices - start
        index, outside = index * side + local, outside | (local < 0) | (local >= side)
    index = index.add_(first).masked_fill_(outside, 0)
    return values.index_select(0, index.flatten()).view(index.shape)


def index_dtype(count: int) -> torch.dtype:
    return torch.int32 if count < 2**31 else torch.int64
