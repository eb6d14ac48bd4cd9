"""Cuts patches at given positions."""

from torch import Tensor

from vizaug.core.memory import explains_out_of_memory
from vizaug.core.mps_lock import locked_on_mps
from vizaug.core.signatures import plain_signature
from vizaug.core.tensors import Array
from vizaug.ops.gather import gather_windows
from vizaug.patches import validation
from vizaug.patches.validation import Positions, SizeLike, as_batch, as_positions, as_size


@plain_signature
@explains_out_of_memory
@locked_on_mps
def extract_patches(x: Array, offsets: Positions, size: SizeLike, fill: float = 0) -> Tensor:
    """Cuts K patches from each image of a batch, in 1, 2 or 3 dimensions. Gradients reach `x`.

    Args:
        x: (B, C, *spatial), of any dtype and on any device.
        offsets: (B, K, n) integers: each patch's top left corner, rows before columns.
        size: A patch's sides in pixels, or one number for all.
        fill: The value outside the image. A patch that overhangs is not shifted or wrapped.

    Returns:
        (B, K, C, *size), in the dtype of `x`.

    Example:
        >>> va.extract_patches(torch.arange(9).view(1, 1, 3, 3), [[[1, 2]]], 2, fill=-1)[0, 0, 0].tolist()
        [[5, -1], [8, -1]]
    """
    images = as_batch(x, "batch to cut patches from")
    sides = as_size(size, images.ndim - 2, "size")
    starts = as_positions(offsets, "offsets", images, len(sides), whole=True)
    validation.check_fill(fill, images.dtype)
    validation.check_patch_memory(starts.shape[:2].numel(), sides, images)
    return gather_windows(images, starts, sides, fill)
