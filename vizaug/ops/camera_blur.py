"""The pixels of `ZoomBlur` and `GlassBlur`, whose kernels vary by position, so are done by resampling."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from vizaug.ops.chunking import map_row_chunks
from vizaug.ops.noise import uniform_noise
from vizaug.ops.resizing.filtering import transpose_contiguous
from vizaug.ops.resizing.kernels import kernel_taps


def zoom_blur(images: Tensor, factors: Tensor, weights: Tensor) -> Tensor:
    """For each sample, a weighted sum of copies that are zoomed in on its centre.

    `factors` and `weights` are (copies, B), and no factor is below 1.
    """
    height, width = images.shape[-2:]
    rows, down = _zoom_taps(factors, height)
    copies = list(zip(*_zoom_taps(factors, width), rows, down * weights[..., None, None], strict=True))

    def sum_copies(planes: Tensor) -> Tensor:
        # Only the blending of whole rows is vectorised, so columns are zoomed on a transposed image.
        transposed, total = transpose_contiguous(planes[:, 0]), torch.zeros_like(planes[:, 0])
        for columns, across, rows, down in copies:
            total += _blend_rows(transpose_contiguous(_blend_rows(transposed, columns, across)), rows, down)
        return total[:, None]

    planes = images.reshape(len(images), 1, -1, height, width)
    return map_row_chunks(sum_copies, planes, finer=4).view(images.shape)


def _zoom_taps(factors: Tensor, side: int) -> tuple[Tensor, Tensor]:
    """Bilinear indices and weights along one axis, both (*factors.shape, side, 2)."""
    middle = (side - 1) / 2
    offsets = torch.arange(side, device=factors.device, dtype=factors.dtype) - middle
    pixels, weights = kernel_taps(offsets / factors[..., None] + middle)
    return torch.stack(pixels.long().clamp_(0, side - 1).unbind(), -1), torch.stack(weights.unbind(), -1)


def _blend_rows(images: Tensor, rows: Tensor, weights: Tensor) -> Tensor:
    """`embedding_bag` sums weighted rows in one pass."""
    count, planes, height, width = images.shape
    starts = torch.arange(0, count * planes * height, height, device=images.device).view(count, planes, 1, 1)
    rows, weights = starts + rows[:, None], weights[:, None].expand(-1, planes, -1, -1)
    blended = F.embedding_bag(
        rows.view(-1, 2), images.reshape(-1, width), per_sample_weights=weights.reshape(-1, 2), mode="sum"
    )
    return blended.view(images.shape)


def shuffle_pixels(images: Tensor, seeds: Sequence[int], reach: int, rounds: int) -> Tensor:
    """In each round, every pixel takes the value of a random one at most `reach` away along each axis."""
    height, width = images.shape[-2:]
    like = images.new_empty((len(seeds), rounds, 2, height, width), dtype=torch.float32)
    offsets = uniform_noise(seeds, like).mul_(2 * reach).sub_(reach).round_().int()
    rows, columns = (torch.arange(side, device=images.device) for side in (height, width))
    planes = images.reshape(len(seeds), -1, height * width)
    for shifts in offsets.unbind(1):
        y = (rows[:, None] + shifts[:, 0]).clamp_(0, height - 1)
        x = (columns + shifts[:, 1]).clamp_(0, width - 1)
        planes = planes.gather(2, y.mul_(width).add_(x).flatten(1)[:, None].expand_as(planes))
    return planes.view(images.shape)
