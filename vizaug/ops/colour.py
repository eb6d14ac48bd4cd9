"""Arithmetic on float images, for the colour and normalising steps."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from vizaug.core.transfer import TransferBuffer

_LUMA = (0.299, 0.587, 0.114)
# Stands in for 0 under a division or a logarithm.
TINY = 1e-12


def spatial_sum(images: Tensor) -> Tensor:
    """The sum of each channel, kept broadcastable."""
    # Axis by axis, since a single reduction would round differently by thread count.
    for dim in range(images.ndim - 1, 1, -1):
        images = images.sum(dim, keepdim=True)
    return images


def nanmean(images: Tensor) -> Tensor:
    """The mean of each channel, without the NaNs that stand for missing data."""
    total, count = nansum_and_count(images)
    return total / count


def nansum_and_count(images: Tensor) -> tuple[Tensor, Tensor]:
    """Each channel's sum of finite values, and their count, which is at least 1."""
    if images.is_cpu:  # checking first does not block here, and usually finds no NaN
        total = spatial_sum(images)
        if math.isfinite(sum(total.flatten().tolist())):
            return total, torch.full_like(total, math.prod(images.shape[2:]))
    values = images.detach()
    count = spatial_sum((values - values).eq_(0)).clamp_(min=1)
    return spatial_sum(images.nan_to_num(0.0, 0.0, 0.0)), count


def nan_min_max(images: Tensor, axes: tuple[int, ...]) -> tuple[Tensor, Tensor]:
    """The least and the largest finite values."""
    far = torch.finfo(images.dtype).max
    low = images.nan_to_num(far, far, far).amin(axes, keepdim=True)
    return low, images.nan_to_num(-far, -far, -far).amax(axes, keepdim=True)


def luma(images: Tensor) -> Tensor:
    """(B, 1, *size) brightness: BT.601 for RGB, else the mean of the channels."""
    if images.shape[1] != 3:
        return images.mean(1, keepdim=True)
    red, green, blue = images.chunk(3, dim=1)
    return red.lerp(green, _LUMA[1] / (1 - _LUMA[2])).lerp_(blue, _LUMA[2])


def mix_with_grey(
    images: Tensor,
    weights: Sequence[tuple[float, float, float]],
    may_hold_nan: bool,
    out: Tensor | None,
    transfer: TransferBuffer | None = None,
) -> Tensor:
    """Brightness, saturation and contrast at once: a weighted sum of value, luma and mean luma.

    `weights` has those three for each sample. The result may be written to `out`, which can be `images`.
    """
    if not images.is_cpu or images.requires_grad:
        return batched_mix_with_grey(images, weights, may_hold_nan, transfer)
    # Sample by sample the weights are plain numbers, which saves passes, and the work stays in cache.
    out = torch.empty_like(images) if out is None else out
    samples = [(images, out)] if len(weights) == 1 else zip(images.split(1), out.split(1), strict=True)
    for (image, result), (of_value, of_grey, of_mean) in zip(samples, weights, strict=True):
        grey = luma(image)
        mean = nanmean(grey).item() if may_hold_nan else spatial_sum(grey).item() / grey.numel()
        torch.add(grey.new_full((), mean * of_mean), grey, alpha=of_grey, out=grey)
        torch.add(grey, image, alpha=of_value, out=result)
    return out


def batched_mix_with_grey(
    images: Tensor,
    weights: Sequence[tuple[float, float, float]],
    may_hold_nan: bool,
    transfer: TransferBuffer | None = None,
) -> Tensor:
    """`mix_with_grey` in a fixed number of kernels, and with gradients."""
    table = (transfer or TransferBuffer(images.device)).add(weights, images.dtype)()
    of_value, of_grey, of_mean = table.view(len(weights), 3, *(1,) * (images.ndim - 1)).unbind(1)
    grey = luma(images)
    mean = nanmean(grey) if may_hold_nan else spatial_sum(grey) / math.prod(grey.shape[2:])
    return torch.addcmul((grey * of_grey).add_(mean * of_mean), images, of_value)


def mix_channels(images: Tensor, matrices: Tensor) -> Tensor:
    """Maps each pixel by its sample's (B, C, C + 1) matrix, whose last column is an offset."""
    # Not a matmul, which autocast and TF32 would round.
    *columns, offset = matrices.view(*matrices.shape, *(1,) * (images.ndim - 2)).unbind(2)
    first, *others = images.chunk(images.shape[1], dim=1)
    mixed = (first * columns[0]).add_(offset)
    for channel, column in zip(others, columns[1:], strict=True):
        mixed.addcmul_(channel, column)
    return mixed


def greater_equal(values: Tensor, bound: Tensor | float) -> Tensor:
    """`values >= bound` as 0 and 1 in the dtype of `values`: on the CPU, bool is far slower."""
    return values.detach().clone().ge_(bound)


def rgb_to_hcv(images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """RGB as HSV's hue in turns from red, chroma (largest less smallest) and value (the largest)."""
    red, green, blue = images.split(1, dim=1)
    top, bottom = images.amax(1, keepdim=True), images.amin(1, keepdim=True)
    chroma = top - bottom
    # The distance from red around the colour wheel, in sixths of a turn, times chroma.
    from_red = (top - red).add_(green - bottom).add_(blue - bottom)
    return from_red.copysign(green - blue) / (chroma * 6).clamp(min=TINY), chroma, top


def hcv_to_rgb(hue: Tensor, chroma: Tensor, value: Tensor) -> Tensor:
    """The inverse of `rgb_to_hcv`."""
    # A primary loses more of the chroma the farther it is from the hue on the colour wheel.
    primaries = torch.arange(3, device=hue.device, dtype=hue.dtype).view(3, *(1,) * (hue.ndim - 2)) / 3
    away = hue - primaries
    lost = away.sub_(away.detach().round()).abs().mul_(6).sub_(1).clamp_(0, 1)
    return torch.addcmul(value, lost, chroma, value=-1)


def shift_hue(images: Tensor, turns: Tensor) -> Tensor:
    """Turns RGB images' HSV hue. Each pixel keeps its largest and smallest value, so any range will do."""
    hue, chroma, value = rgb_to_hcv(images)
    return hcv_to_rgb(hue + turns, chroma, value)


def fast_pow(unit: Tensor, exponents: Tensor) -> Tensor:
    """`unit ** exponents` for values from 0. Twice as fast as `pow`, and its gradient at 0 is finite."""
    return (unit.clamp(min=TINY).log() * (exponents - 1)).exp_() * unit
