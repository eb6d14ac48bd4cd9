"""Linear filters, for the blur and sharpen steps. All use reflect padding."""

import itertools
import math
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from vizaug.core.tensors import upload
from vizaug.core.transfer import cached_constant

Kernel = NDArray[np.float64]


def gaussian_kernels(sigmas: ArrayLike, length: int) -> Kernel:
    """(B, length) weights that sum to 1, for (B,) sigmas."""
    # A sigma below 1e-3 gives the same kernel, and might underflow to 0.
    weights = np.exp(-0.5 * np.square((np.arange(length) - length // 2) / np.maximum(sigmas, 1e-3)[:, None]))
    return np.asarray(weights / weights.sum(1, keepdims=True))


def crop_view(images: Tensor, start: Sequence[int], size: Sequence[int]) -> Tensor:
    """A view of `size` values from `start`, along the last axes."""
    for dim, (first, length) in enumerate(zip(start, size, strict=True), start=-len(size)):
        images = images.narrow(dim, first, length)
    return images


def reflect_pad_axis(images: Tensor, dim: int, before: int, after: int) -> Tensor:
    """Pads one axis by reflection, without repeating the edge."""
    if not before and not after:
        return images
    index = _reflected_indices(images, images.shape[dim], before, after)
    first, last = (images.index_select(dim, ends) for ends in (index[:before], index[before:]))
    return torch.cat([first, images, last], dim)


def reflect_pad(images: Tensor, lengths: Sequence[int]) -> Tensor:
    """Pads all spatial axes by reflection, for a kernel of these odd lengths. Keeps the memory format."""
    size, margins = images.shape[2:], [length // 2 for length in lengths]
    grown = [side + 2 * margin for side, margin in zip(size, margins, strict=True)]
    if images.stride(1) == 1 and images.shape[1] > 1:
        padded = images.new_empty((len(images), *grown, images.shape[1])).movedim(-1, 1)
    else:
        padded = images.new_empty((*images.shape[:2], *grown))
    crop_view(padded, margins, size).copy_(images)
    for dim, (side, margin) in enumerate(zip(size, margins, strict=True), start=2):
        if margin:
            index = _reflected_indices(images, side, margin, margin)
            ends = padded.narrow(dim, margin, side).movedim(dim, 0)[index].movedim(0, dim)
            padded.narrow(dim, 0, margin).copy_(ends.narrow(dim, 0, margin))
            padded.narrow(dim, margin + side, margin).copy_(ends.narrow(dim, margin, margin))
    return padded


def _reflected_indices(images: Tensor, side: int, before: int, after: int) -> Tensor:
    """The pixels that both margins copy. `F.pad` is no use: it refuses a margin longer than the axis."""
    period = max(2 * side - 2, 1)
    positions = np.concatenate([np.arange(-before, 0), np.arange(side, side + after)]) % period
    return cached_constant(np.minimum(positions, period - positions), images.device, torch.int64)


def correlate_axis(images: Tensor, kernels: Tensor, dim: int) -> Tensor:
    """Correlates one axis with (B, odd length) kernels, one for each sample."""
    margin = kernels.shape[1] // 2
    return _shifted_sums(reflect_pad_axis(images, dim, margin, margin), kernels, dim)


def _shifted_sums(padded: Tensor, kernels: Tensor, dim: int) -> Tensor:
    # Not a convolution: cuDNN's would round 16-bit pictures to TF32's ten bits.
    length = kernels.shape[1]
    side = padded.shape[dim] - length + 1
    weights = kernels.view(*kernels.shape, *(1,) * (padded.ndim - 1)).unbind(1)
    total = padded.narrow(dim, 0, side) * weights[0]
    for shift in range(1, length):
        total.addcmul_(padded.narrow(dim, shift, side), weights[shift])
    return total


def correlate(images: Tensor, kernels: Sequence[Kernel], may_hold_nan: bool) -> Tensor:
    """Correlates each sample with its kernel, which has an odd length along every spatial axis, by FFT.

    A value that is not finite becomes NaN, as does every value that gives it a weight.
    """
    lengths = np.max([kernel.shape for kernel in kernels], axis=0)
    stacked = np.stack([np.pad(k, ((lengths - k.shape) // 2)[:, None].repeat(2, 1)) for k in kernels])
    weights = upload(stacked[:, None], images.device, images.dtype)
    if not may_hold_nan:
        return _correlate_by_fft(images, weights)
    # A NaN would reach every frequency, so it is filtered as 0, and its reach is counted separately.
    missing = ~images.isfinite()
    reached = _correlate_by_fft(missing.to(images.dtype), (weights != 0).to(images.dtype)) > 0.5
    return _correlate_by_fft(images.masked_fill(missing, 0), weights).masked_fill(missing | reached, math.nan)


def _correlate_by_fft(images: Tensor, kernels: Tensor) -> Tensor:
    padded = reflect_pad(images, kernels.shape[2:])
    size = [_fast_fft_length(side) for side in padded.shape[2:]]
    response = torch.fft.rfftn(kernels, size)
    spectrum = torch.view_as_real(torch.fft.rfftn(padded, size))
    # Written out in real numbers, since torch's complex product rounds differently by thread count.
    (real, imaginary), (cosine, sine) = spectrum.unbind(-1), torch.view_as_real(response).unbind(-1)
    product = torch.complex((real * cosine).add_(imaginary * sine), (imaginary * cosine).sub_(real * sine))
    return crop_view(torch.fft.irfftn(product, size), [0] * len(size), images.shape[2:]).contiguous()


def clamp_to_extremes(filtered: Tensor, images: Tensor, may_hold_nan: bool) -> Tensor:
    """Limits each channel of `filtered` to the extremes that it has in `images`, where NaN counts as 0."""
    axes, finite = tuple(range(2, images.ndim)), images.detach().nan_to_num() if may_hold_nan else images
    return filtered.maximum(finite.amin(axes, keepdim=True)).minimum(finite.amax(axes, keepdim=True))


def _fast_fft_length(least: int) -> int:
    """The next length with no prime factor above 5, on which Fourier transforms are fast."""
    return next(length for length in itertools.count(least) if 30**32 % length == 0)
