"""What several kernels share: rounding to a dtype, and the weights of interpolation."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import overload
from numpy import uint64

from vizaug.backends.cpu.image import Array
from vizaug.backends.cpu.jit import helper

ONE, TWO, THREE = uint64(1), uint64(2), uint64(3)


def cast(value: np.float32, like: Array) -> Any:
    """`value` in the dtype of `like`. For an integer one, it is clamped and rounded."""


@overload(cast, strict=False)
def _compile_cast(value: Any, like: Any) -> Any:
    if not isinstance(like.dtype, types.Integer):
        return lambda value, like: value
    low, high = np.float32(like.dtype.minval), np.float32(like.dtype.maxval)
    return lambda value, like: np.int32(np.rint(min(value if value > low else low, high)))


@helper
def kernel_weight(distance: float, cubic: float) -> float:
    """The cubic kernel with this parameter, or the linear one if it is 0."""
    x = min(abs(distance), 2.0)
    if cubic == 0:
        return max(1 - x, 0.0)
    if x <= 1:
        return ((cubic + 2) * x - (cubic + 3)) * x * x + 1
    return cubic * (((x - 5) * x + 8) * x - 4)
