"""Padding modes, under NumPy's names: what a position outside the image reads."""

from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor

from vizaug.core.tensors import view_as_dtype, view_as_signed
from vizaug.core.transfer import cached_constant

Border = Literal["constant", "edge", "reflect", "symmetric"]
# One value, one for each channel, or a (B, C) tensor on the images' device.
FillValues = Sequence[float] | Tensor


def fill_outside(images: Tensor, inside: Tensor, fill: FillValues) -> Tensor:
    """(B, C, *size) images with `fill` wherever the bools `inside` are False."""
    colours = (
        fill.to(images.dtype)
        if isinstance(fill, Tensor)
        else cached_constant([fill], images.device, images.dtype)
    )
    colours = view_as_signed(colours).view(*colours.shape, *(1,) * (images.ndim - 2))
    return view_as_dtype(torch.where(inside, view_as_signed(images), colours), images.dtype)


def apply_border(unit: Tensor, border: Border, extent: Tensor) -> Tensor:
    """Maps positions back into an image that spans 0..1, and has `extent` pixels along each coordinate."""
    if border == "edge":
        return unit.clamp(0, 1)
    if border == "symmetric":
        return 1 - (torch.remainder(unit, 2) - 1).abs()
    # "reflect" mirrors about the centres of the outermost pixels, not about the image's edges.
    first = 0.5 / extent
    span = (1 - 2 * first).clamp(min=1e-9)
    folded = first + span - (torch.remainder(unit - first, 2 * span) - span).abs()
    return torch.where((unit >= 0) & (unit <= 1), unit, folded)
