"""`grid_sample` with border padding, with a fallback for Apple's GPUs."""

import itertools

import torch.nn.functional as F
from torch import Tensor

from vizaug.core.transfer import cached_constant
from vizaug.ops.resizing.kernels import TORCH_CUBIC_A, kernel_taps


def sample_with_border(images: Tensor, grid: Tensor, mode: str) -> Tensor:
    """`mode` is "bilinear", or "bicubic" for 2D images. Corners are not aligned."""
    if not images.is_mps:
        return F.grid_sample(images, grid, mode, padding_mode="border", align_corners=False)
    # In older torch, the MPS kernel has neither border padding nor bicubic interpolation.
    if mode == "bicubic":
        return _bicubic(images, grid)
    reach = cached_constant([1 - 1 / side for side in images.shape[:1:-1]], images.device, images.dtype)
    return F.grid_sample(images, grid.clamp(-reach, reach), mode, align_corners=False)


def _bicubic(images: Tensor, grid: Tensor) -> Tensor:
    batch, channels, height, width = images.shape
    axes = []
    for coordinates, side in zip(grid.reshape(batch, 1, -1, 2).unbind(-1), (width, height), strict=True):
        indices, weights = kernel_taps((((coordinates + 1) * side - 1) / 2).clamp_(-1, side), TORCH_CUBIC_A)
        axes.append(list(zip(indices.long().clamp_(0, side - 1), weights, strict=True)))
    pixels, total = images.flatten(2), images.new_zeros((batch, channels, grid.shape[1:-1].numel()))
    for (row, row_weight), (column, column_weight) in itertools.product(*reversed(axes)):
        index = column.add(row, alpha=width).expand_as(total)
        total.addcmul_(pixels.gather(2, index), row_weight * column_weight)
    return total.view(batch, channels, *grid.shape[1:-1])
