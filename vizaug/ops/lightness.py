"""For `CLAHE`: changes the CIELAB lightness of sRGB images that run from 0 to 1."""

from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

# Linear sRGB to XYZ, with each row divided by the white of D65.
_TO_XYZ = np.array(
    [[0.433953, 0.376219, 0.189828], [0.212671, 0.71516, 0.072169], [0.017758, 0.109477, 0.872765]]
)
_FROM_XYZ = np.linalg.inv(_TO_XYZ)
_KNEE = 6 / 29
_SLOPE = 3 * _KNEE**2
_SRGB_KNEE = 0.04045


def map_lightness(images: Tensor, change: Callable[[Tensor], Tensor]) -> Tensor:
    """Runs `change` on the (B, 1, *size) lightness from 0 to 1, and keeps a* and b*."""
    # Each curve is linear up to a knee and a power beyond it. Adding both parts is faster than `where`.
    linear = _power(images.clamp(min=_SRGB_KNEE).add(0.055).div_(1.055), 2.4)
    linear = linear.add((images - _SRGB_KNEE).clamp(max=0), alpha=1 / 12.92)
    xyz = _apply_matrix(linear, _TO_XYZ)
    roots = _power(xyz.clamp(min=_KNEE**3), 1 / 3).add((xyz - _KNEE**3).clamp(max=0), alpha=1 / _SLOPE)
    lightness = (1.16 * roots[:, 1:2] - 0.16).clamp(0, 1)
    # a* and b* are differences of the roots, so moving all three alike keeps them.
    roots = roots + (change(lightness) - lightness) / 1.16
    linear = _apply_matrix(
        (roots.clamp(min=_KNEE) ** 3).add((roots - _KNEE).clamp(max=0), alpha=_SLOPE), _FROM_XYZ
    )
    knee = _SRGB_KNEE / 12.92
    stored = (1.055 * _power(linear.clamp(min=knee), 1 / 2.4)).sub_(0.055)
    return stored.add_((linear - knee).clamp(max=0), alpha=12.92)


def _power(values: Tensor, exponent: float) -> Tensor:
    return values.log().mul_(exponent).exp_()  # several times quicker than `pow` on the CPU


def _apply_matrix(images: Tensor, matrix: NDArray[np.floating]) -> Tensor:
    first, second, third = images.unbind(1)
    rows = [(first * a).add_(second, alpha=b).add_(third, alpha=c) for a, b, c in matrix.tolist()]
    return torch.stack(rows, dim=1)
