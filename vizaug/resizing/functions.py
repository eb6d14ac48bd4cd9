"""`vizaug.resize` and its relatives: the resizes of TensorFlow, torch, Pillow and OpenCV."""

import math
import operator
from collections.abc import Sequence

import torch
from torch import Tensor

from vizaug.backends.operations import apply_taps
from vizaug.core.eager import runs_eagerly
from vizaug.core.errors import InputError, format_size
from vizaug.core.limits import check_allocation
from vizaug.core.memory import explains_out_of_memory
from vizaug.core.mps_lock import locked_on_mps
from vizaug.core.signatures import plain_signature
from vizaug.core.tensors import Array, as_tensor, upload, working_dtype
from vizaug.ops.resizing.conventions import ResizeMethod, get_resize_method
from vizaug.ops.resizing.filtering import gather_axis
from vizaug.ops.resizing.taps import Taps, axis_taps, cached_taps, nearest_indices


@plain_signature
@runs_eagerly
@explains_out_of_memory
@locked_on_mps
def resize(
    x: Array, size: Sequence[int], mode: str = "bicubic", convention: str = "torch", *, a: float | None = None
) -> Tensor:
    """Resizes an image as another library would, on the image's device and with gradients.

    Args:
        x: (H, W), (C, H, W) or (B, C, H, W).
        size: The new (height, width), in pixels.
        mode: "bicubic", "bilinear", "nearest" or "nearest-exact".
        convention: "torch", "torch_align_corners", "torch_antialias", "opencv", "pillow", "tf_resize",
            "tf_resize_antialias", "tf_raw_legacy", "tf_raw_align_corners" or "tf_raw_half_pixel".
        a: The cubic kernel's parameter, to override the convention's.

    Returns:
        The resized image. Floats keep their dtype, as does anything under a nearest mode. Otherwise integers
        give float32 (float64 from 32 bits up), not scaled, rounded or clipped: bicubic overshoots.

    Example:
        >>> va.resize(torch.tensor([[0.0, 4.0]]), (1, 4), "bilinear", "opencv")
        tensor([[0., 1., 3., 4.]])
    """
    method = get_resize_method(mode, convention, a)
    image, size = _checked_image(x), _checked_size(size)
    if size[0] * size[1] > math.prod(image.shape[-2:]):
        check_allocation(4 * math.prod((*image.shape[-3:-2], *size)), f"An output of {format_size(size)}")
    result = resize_with_method(image[(None,) * (4 - image.ndim)], size, method)
    result = result.reshape(*image.shape[:-2], *size)
    return result.to(image.dtype) if image.is_floating_point() else result


@plain_signature
@runs_eagerly
@explains_out_of_memory
@locked_on_mps
def resize_bicubic(
    x: Array, size: Sequence[int], align_corners: bool = False, half_pixel_centers: bool = False
) -> Tensor:
    """TensorFlow's `ResizeBicubic` operation, channels first.

    Args:
        x: (C, H, W) or (B, C, H, W).
        size: The new (height, width), in pixels.
        align_corners: Align the centres of the corner pixels of input and output.
        half_pixel_centers: Align their outer edges. At most one of the two may be set.

    Returns:
        The resized image as float32, unclipped.

    Example:
        >>> va.resize_bicubic(torch.tensor([[[0, 4]]]), (1, 3), align_corners=True)
        tensor([[[0., 2., 4.]]])
    """
    if align_corners and half_pixel_centers:
        raise InputError(
            "`align_corners` and `half_pixel_centers` are two rules for where a pixel lies. Set at most one."
        )
    flag = "align_corners" if align_corners else "half_pixel" if half_pixel_centers else "legacy"
    return resize(_checked_image(x).float(), size, "bicubic", f"tf_raw_{flag}")


@plain_signature
def resize_taps(
    source_length: int,
    length: int,
    mode: str = "bicubic",
    convention: str = "torch",
    *,
    a: float | None = None,
) -> Taps:
    """The source pixels and weights that `resize` uses along one axis of a float32 image.

    In two dimensions, a source pixel's weight is its row's weight times its column's.

    Args:
        source_length: The axis's length before, in pixels.
        length: Its length after.
        mode: As in `resize`.
        convention: As in `resize`.
        a: As in `resize`.

    Returns:
        `Taps`, with a row for each output pixel.

    Example:
        >>> va.resize_taps(4, 2, "bilinear").pixels.tolist()
        [[0, 1], [2, 3]]
    """
    method = get_resize_method(mode, convention, a)
    source_length, length = _checked_size((source_length, length), "The two lengths")
    check_allocation(32 * max(source_length, length), f"A table of taps from {source_length} to {length}")
    return axis_taps(source_length, length, method)


def resize_with_method(images: Tensor, size: Sequence[int], method: ResizeMethod) -> Tensor:
    """Resizes the last axes of (B, C, *size) images. A copy, and float unless the method is nearest."""
    dtype = images.dtype if method.rule else working_dtype(images.dtype)
    sides = enumerate(size, images.ndim - len(size))
    changes = [(dim, side) for dim, side in sides if side != images.shape[dim]]
    if not changes or not images.numel():
        return images.to(dtype, copy=True).reshape(*images.shape[: -len(size)], *size)
    if not method.rule:
        double = dtype == torch.float64
        return apply_taps(
            images, {dim: cached_taps(images.shape[dim], side, method, double) for dim, side in changes}
        )
    # The last axis is the slowest to gather, so do it when there are fewest rows.
    for dim, side in changes[::-1] if changes[0][1] > images.shape[changes[0][0]] else changes:
        pixels = nearest_indices(images.shape[dim], side, method)[None]
        images = gather_axis(images, dim, upload(pixels, images.device, torch.int64))
    return images


def _checked_image(x: Array) -> Tensor:
    image = as_tensor(x, "image")
    if image.is_complex():
        raise InputError("The image is complex. Resize its real and imaginary parts separately.")
    if not 2 <= image.ndim <= 4 or 0 in image.shape[-2:]:
        raise InputError(
            "The image must be (H, W), (C, H, W) or (B, C, H, W) with at least one pixel, "
            f"but its shape is {tuple(image.shape)}."
        )
    return image


def _checked_size(size: Sequence[int], what: str = "The size's height and width") -> tuple[int, int]:
    try:
        first, second = (operator.index(side) for side in size)
    except (TypeError, ValueError):
        raise InputError(f"{what} must be two whole numbers, but got {size!r}.") from None
    if min(first, second) < 1:
        raise InputError(f"{what} must be at least 1, but got {(first, second)}.")
    return first, second
