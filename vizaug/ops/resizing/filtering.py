"""Applies taps along one axis of (B, C, *size) images: the inner loop of every separable resample."""

import math
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from vizaug.core.tensors import carries_gradient, view_as_dtype, view_as_signed


def filter_axis(images: Tensor, dim: int, indices: Tensor, weights: Tensor) -> Tensor:
    """Weighted sums along `dim`, in the weights' dtype. Tables are (taps, B or 1, length)."""
    if carries_gradient(images):  # `embedding_bag` has no second derivative, and no forward mode
        return _sum_by_gathering(images, dim, indices, weights)
    if dim == images.ndim - 1:
        return filter_axis(images.mT, dim - 1, indices, weights).mT.contiguous()
    # `embedding_bag` sums weighted rows in one pass. A row is all that lies behind `dim`.
    (taps, _, length), planes, side = indices.shape, math.prod(images.shape[:dim]), images.shape[dim]
    rows = images.to(weights.dtype, memory_format=torch.contiguous_format).contiguous()
    starts = torch.arange(0, planes * side, side, device=images.device).view(len(images), -1, 1, 1)
    bags = starts + indices.permute(1, 2, 0)[:, None]
    weights = weights.permute(1, 2, 0)[:, None].expand(bags.shape)
    sums = F.embedding_bag(
        bags.reshape(-1, taps),
        rows.view(planes * side, -1),
        per_sample_weights=weights.reshape(-1, taps),
        mode="sum",
    )
    return sums.view(*images.shape[:dim], length, *images.shape[dim + 1 :])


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


def _sum_by_gathering(images: Tensor, dim: int, indices: Tensor, weights: Tensor) -> Tensor:
    spread = partial(broadcast_along, dim=dim, ndim=images.ndim)
    (first, first_weight), *others = zip(indices, weights, strict=True)
    total = gather_axis(images, dim, first).to(weights.dtype) * spread(first_weight)
    for index, weight in others:
        total.addcmul_(gather_axis(images, dim, index).to(weights.dtype), spread(weight))
    return total
