"""Linear filters on float images. All of them mirror the picture at its edges."""

import itertools
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from vizaug.core.tensors import upload
from vizaug.core.uploads import constant

Kernel = NDArray[np.float64]

# On the CPU a Fourier transform and its inverse cost about this many shifted sums.
_MOST_TAPS = 90


def gaussian_kernels(sigmas: Tensor, length: int) -> Tensor:
    """(B, length) weights that sum to 1, for (B,) sigmas."""
    offsets = torch.arange(length, device=sigmas.device, dtype=sigmas.dtype) - (length - 1) / 2
    return torch.softmax(-0.5 * (offsets / sigmas[:, None]).square(), dim=1)


def window(images: Tensor, start: Sequence[int], size: Sequence[int]) -> Tensor:
    """A view of `size` values from `start`, along the last axes."""
    for dim, (first, length) in enumerate(zip(start, size, strict=True), start=-len(size)):
        images = images.narrow(dim, first, length)
    return images


def mirrored(images: Tensor, dim: int, before: int, after: int) -> Tensor:
    """One axis grown by its mirror images, without repeating the edge."""
    if not before and not after:
        return images
    # By index, since torch's own mirroring refuses a margin that is longer than the axis.
    side = images.shape[dim]
    period = max(2 * side - 2, 1)
    positions = np.concatenate([np.arange(-before, 0), np.arange(side, side + after)]) % period
    index = constant(np.minimum(positions, period - positions), images.device, torch.int64)
    first, last = (images.index_select(dim, ends) for ends in (index[:before], index[before:]))
    return torch.cat([first, images, last], dim)


def with_margins(images: Tensor, lengths: Sequence[int]) -> Tensor:
    """The images grown by what a window of these odd lengths reads beyond them."""
    for dim, length in enumerate(lengths, start=2):
        images = mirrored(images, dim, length // 2, length // 2)
    return images


def filter_axis(images: Tensor, kernels: Tensor, dim: int) -> Tensor:
    """Correlates one axis with each sample's own (B, odd length) kernel."""
    side, length = images.shape[dim], kernels.shape[1]
    padded = mirrored(images, dim, length // 2, length // 2)
    # Shifted sums, not a convolution: cuDNN's would round 16-bit pictures to TF32's ten bits.
    weights = kernels.view(*kernels.shape, *(1,) * (images.ndim - 1)).unbind(1)
    total = padded.narrow(dim, 0, side) * weights[0]
    for shift in range(1, length):
        total.addcmul_(padded.narrow(dim, shift, side), weights[shift])
    return total


def correlate(images: Tensor, kernels: Sequence[Kernel]) -> Tensor:
    """Correlates each sample with its own kernel, which has an odd length along every spatial axis."""
    if images.device.type != "cpu":
        return correlate_by_fft(images, kernels)
    parts = [
        _by_taps(image, kernel)
        if np.count_nonzero(kernel) <= _MOST_TAPS
        else correlate_by_fft(image, [kernel])
        for image, kernel in zip(images.split(1), kernels, strict=True)
    ]
    return parts[0] if len(parts) == 1 else torch.cat(parts)


def correlate_by_fft(images: Tensor, kernels: Sequence[Kernel]) -> Tensor:
    """The same for a whole batch, in a time that does not depend on the kernels' size."""
    lengths = np.max([kernel.shape for kernel in kernels], axis=0)
    stacked = np.stack(
        [np.pad(each, ((lengths - each.shape) // 2)[:, None].repeat(2, 1)) for each in kernels]
    )
    # A NaN would reach every frequency, so it counts as 0 and is put back afterwards.
    padded = with_margins(images.nan_to_num(0.0, 0.0, 0.0), lengths.tolist())
    size = [_smooth_length(side) for side in padded.shape[2:]]
    response = torch.fft.rfftn(upload(stacked[:, None], images.device, images.dtype), size)
    spectrum = torch.view_as_real(torch.fft.rfftn(padded, size))
    # In real numbers, since torch's complex product rounds by how threads split it.
    (real, imaginary), (cosine, sine) = spectrum.unbind(-1), torch.view_as_real(response).unbind(-1)
    product = torch.complex((real * cosine).add_(imaginary * sine), (imaginary * cosine).sub_(real * sine))
    return (images * 0).add_(window(torch.fft.irfftn(product, size), [0] * len(size), images.shape[2:]))


def _by_taps(image: Tensor, kernel: Kernel) -> Tensor:
    padded, total = with_margins(image, kernel.shape), torch.zeros_like(image)
    for place in np.argwhere(kernel).tolist():
        total.add_(window(padded, place, image.shape[2:]), alpha=float(kernel[*place]))
    return total


def _smooth_length(least: int) -> int:
    """The next length with no prime factor above 5, on which Fourier transforms are fast."""
    return next(length for length in itertools.count(least) if 30**32 % length == 0)
