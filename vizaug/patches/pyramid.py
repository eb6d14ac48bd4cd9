"""One batch at several resolutions."""

import math
from typing import Literal

import torch
from torch import Tensor

from vizaug.core.errors import InputError
from vizaug.core.mps_lock import locked_on_mps
from vizaug.core.seeds import require_int
from vizaug.core.tensors import Array, default_range, view_as_dtype, view_as_signed
from vizaug.ops.resample_plan import AxisPlan, SeparablePlan
from vizaug.ops.resample_separable import resample_separable
from vizaug.patches.validation import as_batch

_MOST_LEVELS = 64


@locked_on_mps
def build_pyramid(
    x: Array, levels: int, factor: float = 2, interpolation: Literal["bilinear", "nearest"] = "bilinear"
) -> list[Tensor]:
    """A batch at `levels` resolutions, coarsest first, for `FromTensors`. The last is `x` itself.

    Each level's sides are those of the next divided by `factor` and rounded up, and every level covers the
    whole picture. Dtype and device are kept, and gradients reach `x`.

    Args:
        x: (B, C, *spatial) with 1, 2 or 3 spatial axes.
        interpolation: "bilinear" averages, with antialiasing. Masks need "nearest".
    """
    finest = as_batch(x, "batch to make a pyramid of")
    if not 1 <= require_int(levels, "`levels` must be an integer") <= _MOST_LEVELS:
        raise InputError(f"`levels` must be from 1 to {_MOST_LEVELS}, but is {levels}.")
    if not isinstance(factor, int | float) or not 1 < factor < math.inf:
        raise InputError(f"`factor` must be a number above 1, not {factor!r}.")
    if interpolation not in ("bilinear", "nearest"):
        raise InputError(f'`interpolation` must be "bilinear" or "nearest", not {interpolation!r}.')
    if finest.dtype == torch.bool and interpolation != "nearest":
        raise InputError('A bool batch cannot be averaged. For masks, pass interpolation="nearest".')
    pyramid = [finest]
    while len(pyramid) < levels:
        size = tuple(math.ceil(side / factor) for side in pyramid[0].shape[2:])
        # Picking twice would drift from the pixel centres; averaging twice is only cheaper.
        pyramid.insert(0, _shrunk(finest if interpolation == "nearest" else pyramid[0], size, interpolation))
    return pyramid


def _shrunk(batch: Tensor, size: tuple[int, ...], interpolation: Literal["bilinear", "nearest"]) -> Tensor:
    if len(batch) == 0:
        return batch.new_empty((*batch.shape[:2], *size))
    axes = tuple(
        AxisPlan.from_window((0, side), length) for side, length in zip(batch.shape[2:], size, strict=True)
    )
    plan = SeparablePlan(axes, tuple(range(len(size))))
    parts = [
        resample_separable([plan] * len(part), part, interpolation, True, (0.0,))
        for part in (batch.split(1) if batch.is_cpu else [batch])  # the CPU is faster one by one
    ]
    shrunk = view_as_dtype(torch.cat([view_as_signed(part) for part in parts]), parts[0].dtype)
    if shrunk.is_floating_point() and not batch.is_floating_point():
        shrunk = shrunk.round().clamp(*default_range(batch.dtype))
    return shrunk.to(batch.dtype)
