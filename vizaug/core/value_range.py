"""Infers which values are black and white, for images that come without a `value_range`."""

import functools
import math
from typing import NamedTuple

import torch
from torch import Tensor

from vizaug.core.errors import InputError
from vizaug.core.tensors import dtype_name

# How far rounding may take a float past 0 or 1. The bfloat16 after 1 is 1.008.
_TOLERANCE = 0.01


class DefaultRange(NamedTuple):
    """The `value_range` of a Sample that was given none: its dtype's limits, or 0 and 1 for floats."""

    black: float
    white: float


class RangeCheck:
    """Checks that the dtype's default range suits some images. It does for uint8, and floats within 0..1.

    The values are read only when a step asks, so a pipeline that needs no range never blocks on a GPU.
    """

    def __init__(self, images: Tensor) -> None:
        self._images = images

    @functools.cached_property
    def _extremes(self) -> tuple[float, float]:
        return finite_min_max(self._images)

    @property
    def has_read_values(self) -> bool:
        return "_extremes" in vars(self)

    def passes(self, needs_white: bool = True) -> bool:
        """Without `needs_white`, any image with no negative values passes, since its black is 0."""
        dtype = self._images.dtype
        if not dtype.is_floating_point:
            return dtype == torch.uint8 or not (needs_white or dtype.is_signed)
        low, high = self._extremes
        return low >= -_TOLERANCE and (high <= 1 + _TOLERANCE or not needs_white)

    def require(self, needs_white: bool = True) -> None:
        if self.passes(needs_white):
            return
        if self._images.is_floating_point():
            cause = "the image holds floats from {:.4g} to {:.4g}, not 0 to 1".format(*self._extremes)
        else:
            cause = f"{dtype_name(self._images.dtype)} images come in many ranges"
        raise InputError(
            f"This step must know which values are black and white, and {cause}. Give "
            "`value_range=(black, white)` to Compose or to the Sample. Samples from vizaug.load have one."
        )


def finite_min_max(images: Tensor) -> tuple[float, float]:
    """The minimum and maximum of a float tensor. NaN and infinities count as 0."""
    if images.is_meta:
        return 0.0, 0.0
    images = images.detach()
    low, high = float(images.amin()), float(images.amax())
    return (
        (low, high)
        if math.isfinite(low) and math.isfinite(high)
        else finite_min_max(images.nan_to_num(0.0, 0.0, 0.0))
    )
