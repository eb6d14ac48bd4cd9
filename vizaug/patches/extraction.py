"""Cutting patches at given places."""

from torch import Tensor

from vizaug.core.mps_lock import locked_on_mps
from vizaug.core.tensors import Array
from vizaug.ops.gather import gather_windows
from vizaug.patches.validation import (
    Positions,
    SizeLike,
    as_batch,
    as_positions,
    as_size,
    check_fill,
    check_patch_memory,
)


@locked_on_mps
def extract_patches(x: Array, offsets: Positions, size: SizeLike, fill: float = 0) -> Tensor:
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
    images = as_batch(x, "batch to cut patches from")
    sides = as_size(size, images.ndim - 2, "size")
    starts = as_positions(offsets, "offsets", images, len(sides), whole=True)
    check_fill(fill, images.dtype)
    check_patch_memory(starts.shape[:2].numel(), sides, images)
    return gather_windows(images, starts, sides, fill)
