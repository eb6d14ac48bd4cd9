"""Interpolation kernels, and `kernel_taps`, which builds the taps for all interpolation in vizaug.

The "taps" of an output pixel are the source pixels that it reads, with their weights. `filtering` applies
them.
"""

import math
from typing import Any, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from vizaug.core.errors import InputError
from vizaug.core.move import EPSILON
from vizaug.core.signatures import plain_signature
from vizaug.core.tensors import Array, as_tensor

Values = TypeVar("Values", Tensor, NDArray[Any])

TORCH_CUBIC_A = -0.75  # the cubic kernel's parameter in torch (without antialiasing) and OpenCV


@plain_signature
def cubic_kernel(x: Array | float, a: float = TORCH_CUBIC_A) -> Tensor:
    """Keys' cubic convolution kernel. It is 1 at 0, and 0 at every other whole number and beyond ±2.

    Args:
        x: Signed distances in pixels, of any shape.
        a: The slope at 1. The more negative, the sharper the image and the larger the overshoot.

    Returns:
        The weight at each distance.

    Example:
        >>> va.cubic_kernel(torch.tensor([0.0, 0.5, 1.5]), a=-0.5)
        tensor([ 1.0000,  0.5625, -0.0625])
    """
    x = torch.tensor(x, dtype=torch.float64) if isinstance(x, int | float) else as_tensor(x, "distance")
    if x.is_complex():
        raise InputError(f"The distance must hold real numbers, but its dtype is {x.dtype}.")
    return kernel_weights(x if x.is_floating_point() else x.double(), a)


def kernel_weights(x: Values, a: float | None) -> Values:
    """The cubic kernel with parameter `a` at the signed distances `x`, or the linear one if `a` is None."""
    if a is None:
        return (1 - abs(x)).clip(0, None)
    distance = abs(x).clip(None, 2)
    near = ((a + 2) * distance - (a + 3)) * distance * distance + 1
    far = a * (((distance - 5) * distance + 8) * distance - 4)
    weights: Values = (torch if isinstance(x, Tensor) else np).where(distance <= 1, near, far)
    return weights


def kernel_taps(
    positions: Values, a: float | None = None, stretch: Any = 1, widest: float = 1
) -> tuple[Values, Values]:
    """The pixel indices (as floats) and the weights around each position, both (taps, *positions.shape).

    Pixel centres are at whole numbers, and the indices are not clamped to the image. `a` is as in
    `kernel_weights`. Antialiasing widens the kernel by `stretch`, a number or a tensor, at most `widest`.
    """
    radius = 1 if a is None else 2
    stop = math.ceil(2 * radius * widest) + 1
    if isinstance(positions, Tensor):
        before = (positions - radius * stretch).floor()
        steps = torch.arange(1, stop, device=positions.device, dtype=positions.dtype)
    else:
        before, steps = np.floor(positions - radius * stretch), np.arange(1, stop)
    pixels = before + steps.reshape(-1, *(1,) * positions.ndim)
    return pixels, kernel_weights(pixels - positions if widest == 1 else (pixels - positions) / stretch, a)


def renormalize_taps(weights: Tensor, inside: Tensor) -> Tensor:
    """Drops the taps that are not `inside`, and makes the rest sum to 1."""
    weights = weights * inside
    return weights / weights.sum(0).clamp(min=EPSILON)


def cubic_parameter(interpolation: str, antialias: bool) -> float | None:
    """`a` for `kernel_weights`, as torch's `interpolate` chooses it."""
    return None if interpolation != "bicubic" else -0.5 if antialias else TORCH_CUBIC_A
