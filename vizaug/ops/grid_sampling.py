"""`grid_sample` with border padding, on any device."""

import torch.nn.functional as F
from torch import Tensor

from vizaug.core.transfer import cached_constant
from vizaug.ops.resizing.kernels import kernel_taps

_A = -0.75  # of the cubic kernel that `grid_sample` uses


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
    x, y = grid.reshape(batch, 1, -1, 2).unbind(-1)
    pixels, columns = images.flatten(2), _cubic_taps(x, width)
    total = images.new_zeros((batch, channels, x.shape[-1]))
    for row, row_weight in _cubic_taps(y, height):
        for column, column_weight in columns:
            index = column.add(row, alpha=width).expand_as(total)
            total.addcmul_(pixels.gather(2, index), row_weight * column_weight)
    return total.view(batch, channels, *grid.shape[1:-1])


def _cubic_taps(coordinates: Tensor, side: int) -> list[tuple[Tensor, Tensor]]:
    """The index and weight of the four pixels that are read along an axis, for coordinates of -1 to 1."""
    positions = (((coordinates + 1) * side - 1) / 2).clamp_(-1, side)
    pixels, weights = kernel_taps(positions, _A, stretch=1, widest=1)
    return list(zip(pixels.long().clamp_(0, side - 1), weights, strict=True))
