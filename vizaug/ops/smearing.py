"""Readings of the last two axes at other places, for blurs that no one kernel describes."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from vizaug.ops.noise import uniform_noise


def zoomed(images: Tensor, factors: Tensor) -> Tensor:
    """Each sample enlarged about its centre by its own factor of at least 1, at the same size."""
    rows, columns = (
        (torch.arange(side, device=images.device, dtype=images.dtype) * 2 + 1 - side)
        / (side * factors[:, None])
        for side in images.shape[-2:]
    )
    grid = torch.stack(torch.broadcast_tensors(columns[:, None], rows[:, :, None]), dim=-1)
    return F.grid_sample(images.flatten(1, -3), grid, align_corners=False).view(images.shape)


def scattered(images: Tensor, seeds: Sequence[int], reach: int, rounds: int) -> Tensor:
    """In each round, every pixel takes the value of a random one at most `reach` away along each axis."""
    height, width = images.shape[-2:]
    like = images.new_empty((len(seeds), rounds, 2, height, width), dtype=torch.float32)
    offsets = uniform_noise(seeds, like).mul_(2 * reach).sub_(reach).round_().int()
    rows, columns = (torch.arange(side, device=images.device) for side in (height, width))
    planes = images.reshape(len(seeds), -1, height * width)
    for down, across in (each.unbind(1) for each in offsets.unbind(1)):
        places = (rows[:, None] + down).clamp_(0, height - 1) * width + (columns + across).clamp_(
            0, width - 1
        )
        planes = planes.gather(2, places.flatten(1)[:, None].expand_as(planes))
    return planes.view(images.shape)
