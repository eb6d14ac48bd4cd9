"""Arithmetic on float images, for the colour and normalising steps."""

import math

import torch
from torch import Tensor

LUMA = (0.299, 0.587, 0.114)
# Stands in for 0 under a division or a logarithm.
TINY = 1e-12
# Of white: within this chroma of grey, a shift of saturation fades out, so as not to colour rounding noise.
GREY_CHROMA = 0.5 / 255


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
    values = images.detach()
    count = spatial_sum((values - values).eq_(0)).clamp_(min=1)
    return spatial_sum(images.nan_to_num(0.0, 0.0, 0.0)), count


def first_mean_std(images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Each channel's first value, its mean's distance from that, and its standard deviation, or 1 for 0.

    All are (B, C), and skip NaN. A constant channel's distance is exactly 0, however a sum is rounded.
    """
    first = images[:, :, *(slice(1),) * (images.ndim - 2)].nan_to_num(0.0, 0.0, 0.0)
    shifted = images - first
    total, count = nansum_and_count(shifted)
    offset = total / count
    variance = nansum_and_count((shifted - offset).square())[0] / (count - 1).clamp_(min=1)
    return first.flatten(1), offset.flatten(1), torch.where(variance == 0, 1.0, variance).sqrt().flatten(1)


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
    return red.lerp(green, LUMA[1] / (1 - LUMA[2])).lerp_(blue, LUMA[2])


def mean_grey(images: Tensor, may_hold_nan: bool) -> Tensor:
    """The `luma` of the channels' means, kept broadcastable."""
    return luma(nanmean(images) if may_hold_nan else spatial_sum(images) / math.prod(images.shape[2:]))


def mix_channels(images: Tensor, matrices: Tensor) -> Tensor:
    """Maps each pixel by its sample's matrix. `matrices` is (B, C, C), with a 1 for each spatial axis."""
    # Not a matmul, which autocast and TF32 would round.
    (first, first_column), *others = zip(images.split(1, 1), matrices.unbind(2), strict=True)
    mixed: Tensor = first * first_column
    for channel, column in others:
        mixed.addcmul_(channel, column)
    return mixed


def posterize(unit: Tensor, counts: Tensor) -> Tensor:
    """Rounds down to one of `counts` evenly spaced levels, from 0 to `1 - 1 / counts`."""
    return (unit * counts).floor_().clamp_(min=0).minimum(counts - 1) / counts


def solarize(images: Tensor, thresholds: Tensor, total: float) -> Tensor:
    """Subtracts each value that reaches its threshold from `total`."""
    return torch.where(images >= thresholds, total - images, images)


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


def shift_hsv(images: Tensor, turns: Tensor, saturation: Tensor, brightness: Tensor, white: float) -> Tensor:
    """Adds to the hue, saturation and value of RGB images from 0 to `white`. The last two are fractions."""
    hue, chroma, value = rgb_to_hcv(images)
    is_coloured = (chroma.detach() / (GREY_CHROMA * white)).clamp_(max=1)
    share = (chroma / value.clamp(min=TINY) + is_coloured * saturation).clamp_(0, 1)
    value = (value + brightness * white).clamp_(0, white)
    return hcv_to_rgb(hue + turns, share * value, value)


def fast_pow(unit: Tensor, exponents: Tensor) -> Tensor:
    """`unit ** exponents` for values from 0. Twice as fast as `pow`, and its gradient at 0 is finite."""
    return (unit.clamp(min=TINY).log() * (exponents - 1)).exp_() * unit
