"""CIELAB's lightness of sRGB images from 0 to 1."""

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


def with_lightness(images: Tensor, change: Callable[[Tensor], Tensor]) -> Tensor:
    """Runs `change` on the (B, 1, *size) lightness from 0 to 1, and keeps a* and b*."""
    linear = torch.where(images > 0.04045, ((images.clamp(min=0.04) + 0.055) / 1.055) ** 2.4, images / 12.92)
    xyz = _mixed(linear, _TO_XYZ)
    roots = torch.where(xyz > _KNEE**3, xyz.clamp(min=0.008) ** (1 / 3), xyz / (3 * _KNEE**2) + 4 / 29)
    lightness = (1.16 * roots[:, 1:2] - 0.16).clamp(0, 1)
    # a* and b* are differences of the roots, so moving all three alike keeps them.
    roots = roots + (change(lightness) - lightness) / 1.16
    linear = _mixed(torch.where(roots > _KNEE, roots**3, 3 * _KNEE**2 * (roots - 4 / 29)), _FROM_XYZ)
    return torch.where(
        linear > 0.0031308, 1.055 * linear.clamp(min=0.003) ** (1 / 2.4) - 0.055, 12.92 * linear
    )


def _mixed(images: Tensor, matrix: NDArray[np.floating]) -> Tensor:
    first, second, third = images.unbind(1)
    return torch.stack([first * a + second * b + third * c for a, b, c in matrix.tolist()], dim=1)
