"""Infers which values are black and white, for images that come without a `value_range`."""

import functools
import math
import numbers
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from vizaug.core.errors import InputError
from vizaug.core.tensors import as_numbers, default_range, dtype_name

# The value of black or of white: one number for all channels, or a (C,) tensor.
RangeBound = float | Tensor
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


def checked_range(levels: Sequence[Any] | None, image: Tensor) -> tuple[RangeBound, RangeBound]:
    """A `value_range` as it is stored, for a (C, *size) image."""
    # A default range is dropped, except that 0..255 still describes a uint8 image cast to another dtype.
    is_stale = isinstance(levels, DefaultRange) and (levels != (0, 255) or image.dtype == torch.uint8)
    if levels is None or is_stale:
        return DefaultRange(*default_range(image.dtype))
    if not isinstance(levels, Sequence) or len(levels) != 2:
        raise InputError(f"`value_range` must be (black, white), not {levels!r}.")
    black, white = levels
    if isinstance(black, Tensor) or isinstance(white, Tensor):
        pair = [as_numbers(level, "value_range").to(image.device).flatten() for level in levels]
        if any(len(level) not in (1, len(image)) for level in pair):
            raise InputError(f"`value_range` needs one value, or one for each of {len(image)} channels.")
        return pair[0].expand(len(image)), pair[1].expand(len(image))
    are_numbers = isinstance(black, numbers.Real) and isinstance(white, numbers.Real)
    if not are_numbers or not 0 < abs(float(white) - float(black)) < math.inf:
        raise InputError(f"`value_range` must hold two different numbers, not {levels!r}.")
    return float(black), float(white)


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
