"""Image pyramids: one batch at several resolutions."""

import math
from typing import Literal

import torch
from torch import Tensor

from vizaug.backends.operations import resample_images
from vizaug.core.eager import runs_eagerly
from vizaug.core.errors import InputError
from vizaug.core.memory import explains_out_of_memory
from vizaug.core.move import Move
from vizaug.core.mps_lock import locked_on_mps
from vizaug.core.seeds import require_int
from vizaug.core.signatures import plain_signature
from vizaug.core.tensors import Array
from vizaug.patches.validation import as_batch

_MAX_LEVELS = 64


@plain_signature
@runs_eagerly
@explains_out_of_memory
@locked_on_mps
def build_pyramid(
    x: Array, levels: int, factor: float = 2, interpolation: Literal["bilinear", "nearest"] = "bilinear"
) -> list[Tensor]:
    """A batch at several resolutions, each of which covers the whole image. Gradients reach `x`.

    Args:
        x: (B, C, *spatial) with 1, 2 or 3 spatial axes.
        levels: The number of resolutions, from 1 to 64.
        factor: Each level's sides are the next one's divided by this, rounded up. Above 1.
        interpolation: "bilinear" is antialiased. Masks need "nearest".

    Returns:
        The levels in the dtype of `x`, coarsest first, as `FromTensors` takes them. The last is `x` itself.

    Example:
        >>> [level.shape[-1] for level in va.build_pyramid(torch.rand(1, 3, 64, 64), 3)]
        [16, 32, 64]
    """
    finest = as_batch(x, "batch to make a pyramid of")
    if not 1 <= require_int(levels, "`levels` must be an integer") <= _MAX_LEVELS:
        raise InputError(f"`levels` must be from 1 to {_MAX_LEVELS}, but is {levels}.")
    if not isinstance(factor, int | float) or not 1 < factor < math.inf:
        raise InputError(f"`factor` must be a number above 1, not {factor!r}.")
    if interpolation not in ("bilinear", "nearest"):
        raise InputError(f'`interpolation` must be "bilinear" or "nearest", not {interpolation!r}.')
    if finest.dtype == torch.bool and interpolation != "nearest":
        raise InputError('A bool batch cannot be averaged. For masks, pass interpolation="nearest".')
    pyramid = [finest]
    while len(pyramid) < levels:
        size = tuple(math.ceil(side / factor) for side in pyramid[0].shape[2:])
        # Nearest starts from the finest level, or it would drift. Bilinear uses the previous one, for speed.
        pyramid.insert(0, _shrink(finest if interpolation == "nearest" else pyramid[0], size, interpolation))
    return pyramid


def _shrink(batch: Tensor, size: tuple[int, ...], interpolation: Literal["bilinear", "nearest"]) -> Tensor:
    if len(batch) == 0:
        return batch.new_empty((*batch.shape[:2], *size))
    return resample_images(batch, [[Move.resize(tuple(batch.shape[2:]), size)]] * len(batch), interpolation)
