"""Cutting patches at given places."""

from torch import Tensor

from vizaug.core.mps_lock import locked_on_mps
from vizaug.core.tensors import Array
from vizaug.ops.gather import gather_windows
from vizaug.patches.arguments import (
    Positions,
    Sides,
    check_fill,
    check_patches,
    checked_batch,
    checked_positions,
    checked_sides,
)


@locked_on_mps
def extract_patches(x: Array, offsets: Positions, size: Sides, fill: float = 0) -> Tensor:
    """Cuts K patches from each image of a batch, in 1, 2 or 3 dimensions.

    Position p of patch (b, k) is pixel `offsets[b, k] + p` of image b, or `fill` if that is outside. Nothing
    is shifted or wrapped. Gradients reach `x`.

    Args:
        x: (B, C, *spatial), of any dtype and on any device.
        offsets: (B, K, n) integers: each patch's first corner, rows before columns.
        size: The patch's sides.

    Returns:
        (B, K, C, *size), of the dtype of `x`.
    """
    images = checked_batch(x, "batch to cut patches from")
    sides = checked_sides(size, images.ndim - 2, "size")
    starts = checked_positions(offsets, "offsets", images, len(sides), whole=True)
    check_fill(fill, images.dtype)
    check_patches(starts.shape[:2].numel(), sides, images)
    return gather_windows(images, starts, sides, fill)
