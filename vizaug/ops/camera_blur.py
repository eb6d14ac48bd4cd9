"""The pixels of `ZoomBlur` and `GlassBlur`, whose kernels vary by position, so are done by resampling."""

from collections.abc import Sequence

import torch
from torch import Tensor

from vizaug.ops.noise import uniform_noise
from vizaug.ops.resizing.filtering import filter_axis


def zoom_blur(images: Tensor, factors: Tensor, weights: Tensor) -> Tensor:
    """For each sample, a weighted sum of copies that are zoomed in on its centre.

    `factors` and `weights` are (B, copies, ...), and no factor is below 1.
    """
    factors, weights, dim = factors.flatten(1).T, weights.flatten(1).T, images.ndim - 2
    (rows, down), (columns, across) = (_zoom_taps(factors, side) for side in images.shape[-2:])
    # Whole rows are the fastest to blend, so columns are zoomed on a transposed image.
    transposed, total, down = images.mT.contiguous(), torch.zeros_like(images), down * weights[..., None]
    for copy in range(len(factors)):
        wider = filter_axis(transposed, dim, columns[:, copy], across[:, copy]).mT
        total += filter_axis(wider, dim, rows[:, copy], down[:, copy])
    return total


def _zoom_taps(factors: Tensor, side: int) -> tuple[Tensor, Tensor]:
    """Bilinear indices and weights along one axis, both (2, *factors.shape, side)."""
    middle = (side - 1) / 2
    offsets = torch.arange(side, device=factors.device, dtype=factors.dtype) - middle
    positions = (offsets / factors[..., None] + middle).clamp_(0, side - 1)
    fractions = positions.frac()
    # With the taps last in memory, `filter_axis` need not copy them.
    pixels = torch.stack([positions.floor(), positions.ceil()], -1).long()
    return pixels.movedim(-1, 0), torch.stack([1 - fractions, fractions], -1).movedim(-1, 0)


def shuffle_pixels(images: Tensor, seeds: Sequence[int], reach: int, rounds: int) -> Tensor:
    """In each round, every pixel takes the value of a random one at most `reach` away along each axis."""
    height, width = images.shape[-2:]
    like = images.new_empty((len(seeds), rounds, 2, height, width), dtype=torch.float32)
    offsets = uniform_noise(seeds, like).sub_(0.5).mul_(2 * reach).round_().int()
    rows, columns = (torch.arange(side, device=images.device) for side in (height, width))
    planes = images.reshape(len(seeds), -1, height * width)
    for shifts in offsets.unbind(1):
        y = (rows[:, None] + shifts[:, 0]).clamp_(0, height - 1)
        x = (columns + shifts[:, 1]).clamp_(0, width - 1)
        planes = planes.gather(2, y.mul_(width).add_(x).flatten(1)[:, None].expand_as(planes))
    return planes.view(images.shape)
