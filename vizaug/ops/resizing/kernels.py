"""Interpolation kernels, and the taps that they give around a position."""

import math

import torch
from torch import Tensor

from vizaug.core.errors import InputError
from vizaug.core.move import EPSILON
from vizaug.core.tensors import Array, as_tensor


def cubic_kernel(x: Array | float, a: float = -0.75) -> Tensor:
    """Keys' cubic convolution kernel: the weight of a pixel at the signed distance `x`.

    It is 1 at 0, and 0 at every other whole number and beyond 2. `a` is its slope at 1: the more negative,
    the sharper the picture and the larger the overshoot.
    """
    x = torch.tensor(x, dtype=torch.float64) if isinstance(x, int | float) else as_tensor(x, "distance")
    if x.is_complex():
        raise InputError(f"The distance must hold real numbers, but its dtype is {x.dtype}.")
    distance = (x if x.is_floating_point() else x.double()).abs().clamp(max=2)
    near = ((a + 2) * distance - (a + 3)) * distance * distance + 1
    far = a * (((distance - 5) * distance + 8) * distance - 4)
    return torch.where(distance <= 1, near, far)


def linear_kernel(x: Tensor) -> Tensor:
    return (1 - x.abs()).clamp(min=0)


def kernel_taps(
    positions: Tensor, a: float | None, stretch: Tensor | float, widest: float
) -> tuple[Tensor, Tensor]:
    """The pixels under a kernel at each position, and their weights, both (taps, *positions.shape).

    Pixel centres are whole numbers here. The kernel is cubic, or linear if `a` is None, and is widened by
    `stretch`, of which `widest` is the largest value.
    """
    radius = 1 if a is None else 2
    steps = torch.arange(
        1, math.ceil(2 * radius * widest) + 1, device=positions.device, dtype=positions.dtype
    )
    pixels = (positions - radius * stretch).floor() + steps.view(-1, *(1,) * positions.ndim)
    distance = (pixels - positions) / stretch
    return pixels, linear_kernel(distance) if a is None else cubic_kernel(distance, a)


def renormalize_taps(weights: Tensor, inside: Tensor) -> Tensor:
    """Drops the taps that are not `inside`, and makes the rest sum to 1."""
    weights = weights * inside
    return weights / weights.sum(0).clamp(min=EPSILON)
