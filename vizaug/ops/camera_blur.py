"""Readings of the last two axes at other places, for blurs that no one kernel describes."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from vizaug.ops.chunking import map_row_chunks
from vizaug.ops.noise import uniform_noise
from vizaug.ops.resizing.filtering import transpose_contiguous


def zoom_blur(images: Tensor, factors: Tensor, weights: Tensor) -> Tensor:
    """Weighted sums of each sample's copies, enlarged about its centre at the same size.

    `factors` and `weights` are (copies, B), and no factor is below 1.
    """
    height, width = images.shape[-2:]
    rows, shares = _zoom_taps(factors, height)
    copies = list(zip(*_zoom_taps(factors, width), rows, shares * weights[..., None, None], strict=True))

    def summed(planes: Tensor) -> Tensor:
        # Whole rows are blended in vectors, and pixels only one by one. So columns are zoomed as rows.
        turned, total = transpose_contiguous(planes[:, 0]), torch.zeros_like(planes[:, 0])
        for columns, across, rows, down in copies:
            total += _blended_rows(transpose_contiguous(_blended_rows(turned, columns, across)), rows, down)
        return total[:, None]

    return map_row_chunks(summed, images.reshape(len(images), 1, -1, height, width), finer=4).view(
        images.shape
    )


def _zoom_taps(factors: Tensor, side: int) -> tuple[Tensor, Tensor]:
    """The two pixels that each one reads along an axis, and their shares: (*factors.shape, side, 2)."""
    middle = (side - 1) / 2
    places = torch.arange(side, device=factors.device, dtype=factors.dtype) - middle
    places = places / factors[..., None] + middle
    below, share = places.long(), places.frac()
    return torch.stack([below, (below + 1).clamp_(max=side - 1)], -1), torch.stack([1 - share, share], -1)


def _blended_rows(images: Tensor, rows: Tensor, shares: Tensor) -> Tensor:
    """`embedding_bag` sums weighted rows in one pass."""
    count, planes, height, width = images.shape
    starts = torch.arange(0, count * planes * height, height, device=images.device).view(count, planes, 1, 1)
    rows, shares = starts + rows[:, None], shares[:, None].expand(-1, planes, -1, -1)
    blended = F.embedding_bag(
        rows.view(-1, 2), images.reshape(-1, width), per_sample_weights=shares.reshape(-1, 2), mode="sum"
    )
    return blended.view(images.shape)


def shuffle_pixels(images: Tensor, seeds: Sequence[int], reach: int, rounds: int) -> Tensor:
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
