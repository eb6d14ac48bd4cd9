"""The arithmetic that kernels share, chosen by dtype when they are compiled.

Bytes are weighed and summed in 16-bit fixed point, with 8 bits after the point, which is twice as fast as
float32. A kernel is told which to use by an empty array `like`, from `sum_type`.
"""

from typing import Any

import numpy as np
from numba import types
from numba.extending import overload
from numpy import float32, int32, uint16, uint32, uint64

from vizaug.backends.cpu.image import Array
from vizaug.backends.cpu.jit import helper

ONE, TWO, THREE = uint64(1), uint64(2), uint64(3)  # adding a plain 1 would make an index signed

_MAX_FIXED_POINT_TAPS = 64  # each loses up to 1/256 of a level
_FIXED_POINT, _FLOAT = np.empty(0, np.uint16), np.empty(0, np.float32)


def sum_type(data: Array, taps: int, *, in_floats: bool = False) -> Array:
    """The `like` for a filter of this many taps in all. Weights that are no average need `in_floats`."""
    return _FIXED_POINT if data.itemsize == 1 and taps <= _MAX_FIXED_POINT_TAPS and not in_floats else _FLOAT


def as_weight(weight: float32, like: Array) -> Any:
    """A weight, in the form for sums like `like`."""


def zero(like: Array) -> Any:
    """What the first pass's sums start from. Fixed point has half a level, so that `as_pixel` rounds."""


def weigh_pixel(value: Any, weight: Any) -> Any:
    """A term of the first pass's sums."""


def weigh_sum(total: Any, weight: Any) -> Any:
    """A term of the second pass's sums."""


def as_pixel(total: Any, out: Array) -> Any:
    """A sum, or any float32, in the dtype of `out`. For an integer one, it is clamped and rounded."""


@overload(as_weight, strict=False)
def _as_weight(weight: Any, like: Any) -> Any:
    if like.dtype == types.uint16:
        return lambda weight, like: uint16(min(int32(weight * float32(65536) + float32(0.5)), int32(65535)))
    return lambda weight, like: weight


@overload(zero, strict=False)
def _zero(like: Any) -> Any:
    return (lambda like: uint16(128)) if like.dtype == types.uint16 else lambda like: float32(0)


@overload(weigh_pixel, strict=False)
def _weigh_pixel(value: Any, weight: Any) -> Any:
    if weight == types.uint16:  # by each byte of the weight, so that no product needs more than 16 bits
        return lambda value, weight: uint16(value * (weight >> 8) + (uint16(value * (weight & 255)) >> 8))
    return lambda value, weight: float32(value) * weight


@overload(weigh_sum, strict=False)
def _weigh_sum(total: Any, weight: Any) -> Any:
    if weight == types.uint16:
        return lambda total, weight: uint16(uint32(uint32(total) * uint32(weight)) >> 16)
    return lambda total, weight: total * weight


@overload(as_pixel, strict=False)
def _as_pixel(total: Any, out: Any) -> Any:
    if total == types.uint16:
        return lambda total, out: np.uint8(total >> 8)
    if not isinstance(out.dtype, types.Integer):
        return lambda total, out: total
    low, high, dtype = float32(out.dtype.minval), float32(out.dtype.maxval), out.dtype
    return lambda total, out: dtype(int32(np.rint(min(total if total > low else low, high))))


@helper
def kernel_weight(distance: float, cubic: float) -> float:
    """The cubic interpolation kernel with this parameter, or the linear one if it is 0."""
    x = min(abs(distance), 2.0)
    if cubic == 0:
        return max(1 - x, 0.0)
    if x <= 1:
        return ((cubic + 2) * x - (cubic + 3)) * x * x + 1
    return cubic * (((x - 5) * x + 8) * x - 4)
