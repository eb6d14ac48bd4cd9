"""Per-pixel noise, for the noise steps. Each value is a hash of its sample's seed and its position."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from vizaug.core.tensors import upload
from vizaug.ops.colour import GREY_CHROMA, nanmean, shift_hue

SCRAMBLE_ROUNDS = ((16, 0x21F0AAAD), (15, 0x735A2D97))  # the hash's shifts and factors
_LOW_BITS = 2**32 - 1
EXACT_COUNTS = 4
# Above this rate, counts up to EXACT_COUNTS never occur, and `exp` is slow where it underflows.
UNLIKELY_RATE = 80


def add_normal_noise(seeds: Sequence[int], images: Tensor, means: Tensor, sigmas: Tensor) -> Tensor:
    return normal_noise(seeds, images).mul_(sigmas).add_(means).add_(images)


def add_poisson_noise(seeds: Sequence[int], images: Tensor, gains: Tensor) -> Tensor:
    """The noise of counting `gains * images` photons. Gradients pass as if it were constant."""
    rates = (images.detach() * gains).clamp_(min=0)
    return poisson_counts(seeds, rates).sub_(rates).div_(gains).add_(images)


def add_impulse_noise(
    seeds: Sequence[int], images: Tensor, amounts: Tensor, white_amounts: Tensor, white: float
) -> Tensor:
    """Sets a fraction `white_amounts` of the pixels to `white`, and the rest of `amounts` to 0."""
    uniform = uniform_noise(seeds, images[:, :1])
    return (images * (uniform >= amounts)).add_(uniform.lt_(white_amounts), alpha=white)


def add_iso_noise(
    seeds: Sequence[int], images: Tensor, hue_sigmas: Tensor, intensities: Tensor, white: float
) -> Tensor:
    """Adds Poisson noise to HSL lightness, and to RGB normal noise of `hue_sigmas` turns.

    Images that are not RGB count as a grey image for each channel.
    """
    is_rgb = images.shape[1] == 3
    lightness = (images.amax(1, keepdim=True) + images.amin(1, keepdim=True)) / 2 if is_rgb else images
    unit = lightness.detach() / white
    rates = nanmean((unit - nanmean(unit)).square()).sqrt() * intensities
    shares = poisson_counts(seeds, rates.expand_as(unit).contiguous()).mul_(intensities).clamp_(max=1)
    lighter = lightness + shares * (white - lightness)
    if not is_rgb:
        return lighter
    # A colour keeps its saturation, which is its chroma over the most that its lightness allows.
    before, after = (torch.minimum(level, white - level) for level in (lightness, lighter))
    turns = normal_noise([seed ^ _LOW_BITS for seed in seeds], unit).mul_(hue_sigmas)
    gains = torch.where(shares > 0, after / before.clamp(min=GREY_CHROMA * white), 1.0)
    return lighter + (shift_hue(images, turns) - lightness) * gains


def normal_noise(seeds: Sequence[int], like: Tensor) -> Tensor:
    """Standard normal values, shaped as `like`."""
    return _normal_quantile(uniform_noise(seeds, like))


def uniform_noise(seeds: Sequence[int], like: Tensor) -> Tensor:
    """Uniform values strictly between 0 and 1, shaped as `like`."""
    words = upload([(seed & _LOW_BITS, seed >> 32) for seed in seeds], like.device, torch.int64)
    positions = torch.arange(math.prod(like.shape[1:]), device=like.device)
    hashes = _scramble(_scramble(_scramble(positions) ^ words[:, :1]).bitwise_xor_(words[:, 1:]))
    return _as_unit(hashes.bitwise_right_shift_(9), like)


def poisson_counts(seeds: Sequence[int], rates: Tensor) -> Tensor:
    """Poisson counts, as floats. `torch.poisson` takes no seed for each sample, and is slower.

    The first few counts have their exact probabilities. Higher ones follow the skew-corrected normal
    quantile, which keeps the distribution function within 0.005 of the true one.
    """
    uniform = uniform_noise(seeds, rates)
    normal = _normal_quantile(uniform)
    estimate = rates.sqrt().add_(normal, alpha=1 / 6).mul_(normal).add_(rates).add_(1 / 3).floor_()
    rates = rates.clamp(max=UNLIKELY_RATE)
    chance = rates.neg().exp_()
    counts, passed = torch.zeros_like(rates), torch.empty_like(rates)
    for count in range(1, EXACT_COUNTS + 1):
        counts += passed.copy_(uniform.sub_(chance)).gt_(0)
        chance.mul_(rates).mul_(1 / count)
    beyond = estimate.sub_(EXACT_COUNTS).clamp_(min=0)
    return counts.addcmul_(beyond, passed)


def _as_unit(bits: Tensor, like: Tensor) -> Tensor:
    """Maps 23-bit integers to the centres of equal bins in 0..1, which float32 holds exactly."""
    return bits.to(like.dtype).add_(0.5).mul_(2.0**-23).view(like.shape)


def _normal_quantile(uniform: Tensor) -> Tensor:
    return (uniform * 2).sub_(1).erfinv_().mul_(math.sqrt(2))


def _scramble(words: Tensor) -> Tensor:
    """A bijection of 32-bit words, in place, in which every bit depends on all. Products stay below 2**63."""
    for shift, factor in SCRAMBLE_ROUNDS:
        words.bitwise_xor_(words >> shift).mul_(factor).bitwise_and_(_LOW_BITS)
    return words.bitwise_xor_(words >> 15)
