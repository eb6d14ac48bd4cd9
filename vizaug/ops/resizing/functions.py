"""Resizing as TensorFlow, torch, Pillow and OpenCV do it, without any of their code."""

import math
import operator
from collections.abc import Sequence

import torch
from torch import Tensor

from vizaug.core.errors import InputError, format_size
from vizaug.core.limits import check_allocation
from vizaug.core.mps_lock import locked_on_mps
from vizaug.core.tensors import Array, as_tensor, upload, working_dtype
from vizaug.ops.resizing.conventions import ResizeMethod, get_resize_method
from vizaug.ops.resizing.filtering import filter_axis, gather_axis
from vizaug.ops.resizing.taps import Taps, axis_taps, cached_taps, nearest_indices


@locked_on_mps
def resize(
    x: Array, size: Sequence[int], mode: str = "bicubic", convention: str = "torch", *, a: float | None = None
) -> Tensor:
    """Resizes an (H, W), (C, H, W) or (B, C, H, W) image to (height, width), as another library would.

    Args:
        mode: "bicubic", "bilinear", "nearest" or "nearest-exact".
        convention: "torch", "torch_align_corners", "torch_antialias", "opencv", "pillow", "tf_resize",
            "tf_resize_antialias", "tf_raw_legacy", "tf_raw_align_corners" or "tf_raw_half_pixel".
        a: The cubic kernel's parameter, in place of the convention's own.

    Floats keep their dtype, and so does anything under the nearest modes. Otherwise integers give float32
    (float64 from 32 bits up), neither scaled, rounded nor clipped: bicubic overshoots.
    """
    method = get_resize_method(mode, convention, a)
    image, size = _checked_image(x), _checked_size(size)
    if size[0] * size[1] > math.prod(image.shape[-2:]):
        check_allocation(4 * math.prod((*image.shape[-3:-2], *size)), f"An output of {format_size(size)}")
    result = resize_with_method(image[(None,) * (4 - image.ndim)], size, method)
    result = result.reshape(*image.shape[:-2], *size)
    return result.to(image.dtype) if image.is_floating_point() else result


@locked_on_mps
def resize_bicubic(
    x: Array, size: Sequence[int], align_corners: bool = False, half_pixel_centers: bool = False
) -> Tensor:
    """TensorFlow's `ResizeBicubic` on a (C, H, W) or (B, C, H, W) image. The result is float32, unclipped."""
    if align_corners and half_pixel_centers:
        raise InputError(
            "`align_corners` and `half_pixel_centers` are two rules for where a pixel lies. Set at most one."
        )
    flag = "align_corners" if align_corners else "half_pixel" if half_pixel_centers else "legacy"
    return resize(_checked_image(x).float(), size, "bicubic", f"tf_raw_{flag}")


def resize_taps(
    source_length: int,
    length: int,
    mode: str = "bicubic",
    convention: str = "torch",
    *,
    a: float | None = None,
) -> Taps:
    """What `resize` reads for every output pixel, along one axis of a float32 image.

    In a picture, the weight of a source pixel is its row's weight times its column's.
    """
    method = get_resize_method(mode, convention, a)
    source_length, length = _checked_size((source_length, length), "The two lengths")
    check_allocation(32 * max(source_length, length), f"A table of taps from {source_length} to {length}")
    return axis_taps(source_length, length, method)


def resize_with_method(images: Tensor, size: Sequence[int], method: ResizeMethod) -> Tensor:
    """The last axes of (B, C, *size) images at `size`: a copy, in working floats unless pixels are picked."""
    dtype = images.dtype if method.rule else working_dtype(images.dtype)
    changes = [
        (dim, side) for dim, side in enumerate(size, images.ndim - len(size)) if side != images.shape[dim]
    ]
    if not changes or not images.numel():
        return images.to(dtype, copy=True).reshape(*images.shape[: -len(size)], *size)
    # The last axis is the dear one, so it goes when there are fewest rows.
    if changes[0][1] > images.shape[changes[0][0]]:
        changes.reverse()
    for dim, side in changes:
        source, device = images.shape[dim], images.device
        if method.rule:
            images = gather_axis(
                images, dim, upload(nearest_indices(source, side, method)[None], device, torch.int64)
            )
        else:
            pixels, weights = cached_taps(source, side, method, dtype == torch.float64)
            images = filter_axis(
                images, dim, upload(pixels, device, torch.int64), upload(weights, device, dtype)
            )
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
