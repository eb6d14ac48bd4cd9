"""Applies taps along one axis of (B, C, *size) images: the inner loop of every separable resample."""

import math
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from vizaug.core.tensors import view_as_dtype, view_as_signed

# Rows that are transposed at a time: few enough to stay in cache.
_ROWS_PER_CHUNK = 64


def filter_axis(images: Tensor, dim: int, indices: Tensor, weights: Tensor) -> Tensor:
    """Weighted sums along `dim`, in the weights' dtype. Tables are (taps, B or 1, length)."""
    if images.is_cpu and indices.shape[1] == 1 and not images.requires_grad:
        return _filter_on_cpu(images, dim, indices[:, 0].T.contiguous(), weights[:, 0].T.contiguous())
    spread = partial(broadcast_along, dim=dim, ndim=images.ndim)
    (first, first_weight), *others = zip(indices, weights, strict=True)
    total = gather_axis(images, dim, first).to(weights.dtype) * spread(first_weight)
    for index, weight in others:
        total.addcmul_(gather_axis(images, dim, index).to(weights.dtype), spread(weight))
    return total


def gather_axis(images: Tensor, dim: int, indices: Tensor) -> Tensor:
    """The pixels at `indices` along `dim`. `indices` is (B, length), or (1, length) for all samples."""
    signed = view_as_signed(images)
    if len(indices) == 1 and dim < images.ndim - 1:  # whole rows are copied, not pixel by pixel
        return view_as_dtype(signed.index_select(dim, indices[0]), images.dtype)
    shape = (*images.shape[:dim], -1, *images.shape[dim + 1 :])
    index = broadcast_along(indices, dim, images.ndim).expand(shape)
    return view_as_dtype(signed.gather(dim, index), images.dtype)


def broadcast_along(rows: Tensor, dim: int, ndim: int) -> Tensor:
    """(B, length) shaped to broadcast along `dim`."""
    return rows.view(len(rows), *(-1 if other == dim else 1 for other in range(1, ndim)))


def _filter_on_cpu(images: Tensor, dim: int, indices: Tensor, weights: Tensor) -> Tensor:
    """`filter_axis` for (length, taps) tables. `embedding_bag` sums weighted rows in a vectorised pass."""
    shape = (*images.shape[:dim], len(indices), *images.shape[dim + 1 :])
    planes, side = math.prod(images.shape[:dim]), images.shape[dim]
    images = images.to(weights.dtype, memory_format=torch.contiguous_format)
    if dim < images.ndim - 1:
        rows = images.reshape(planes * side, -1).contiguous()
        starts = torch.arange(0, planes * side, side).view(-1, 1, 1)
        return _sum_rows(rows, (indices + starts).flatten(0, 1), weights.repeat(planes, 1)).view(shape)
    rows = images.reshape(planes, side)
    result = rows.new_empty((planes, len(indices)))
    for start in range(0, planes, _ROWS_PER_CHUNK):
        chunk = slice(start, start + _ROWS_PER_CHUNK)
        result[chunk] = transpose_contiguous(_sum_rows(transpose_contiguous(rows[chunk]), indices, weights))
    return result.view(shape)


def transpose_contiguous(images: Tensor) -> Tensor:
    """A contiguous tensor with the last two axes swapped."""
    if not images.is_cpu:  # MPS has no `channel_shuffle`
        return images.mT.contiguous()
    # On the CPU, shuffling the channels of one pixel is a vectorised transpose, and 3 × as fast.
    *leading, height, width = images.shape
    pixels = images.reshape(-1, 1, 1, height * width).permute(0, 3, 1, 2)
    return F.channel_shuffle(pixels, height).reshape(*leading, width, height)


def _sum_rows(rows: Tensor, indices: Tensor, weights: Tensor) -> Tensor:
    return F.embedding_bag(indices, rows, per_sample_weights=weights, mode="sum")
