"""DeepDIVA's ground truth, an RGB image with class codes in its blue channel, to one-hot planes and back."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from vizaug.core.errors import InputError
from vizaug.core.signatures import plain_signature
from vizaug.core.tensors import Array, as_tensor, view_as_signed
from vizaug.labels.onehot import as_class_ids, format_unknown_ids, one_hot_uint8

if TYPE_CHECKING:
    from PIL.Image import Image

_BACKGROUND = 1
_RED, _BLUE = 0, 2
_RGB_OR_RGBA = (3, 4)


def to_tensor(pic: Image | NDArray[np.generic]) -> Tensor:
    """Converts an image to a new channels-first tensor.

    Args:
        pic: A Pillow image, or an (H, W, C) or (H, W) NumPy array.

    Returns:
        (C, H, W). 8-bit and 1-bit values become float32 from 0 to 1; a palette image gives its indices,
        divided by 255. Nothing else is scaled: uint16 becomes int32, and other dtypes stay.

    Example:
        >>> va.to_tensor(torch.tensor([[0, 51, 255]], dtype=torch.uint8).numpy())
        tensor([[[0.0000, 0.2000, 1.0000]]])
    """
    if not isinstance(pic, np.ndarray) and not _is_pillow_image(pic):
        raise InputError(
            f"to_tensor takes a Pillow image or a NumPy array, not {type(pic).__name__}. "
            "vizaug.read_image() reads a picture file as a tensor."
        )
    array = np.asarray(pic)
    if array.ndim not in (2, 3):
        raise InputError(f"to_tensor takes one picture, (H, W) or (H, W, C), but the array is {array.shape}.")
    if array.dtype == bool:
        array = array.astype(np.float32)  # in NumPy, since Pillow's True is the byte 255
    pixels = as_tensor(np.atleast_3d(array), "picture").permute(2, 0, 1)
    dtype = {torch.uint8: torch.float32, torch.uint16: torch.int32}.get(pixels.dtype, pixels.dtype)
    tensor = pixels.to(dtype, copy=True, memory_format=torch.contiguous_format)
    return tensor.div_(255) if pixels.dtype == torch.uint8 else tensor


@plain_signature
def gt_to_one_hot(
    matrix: Array | Image,
    class_encodings: Iterable[int],
    *,
    zero_is_background: bool = True,
    dtype: torch.dtype = torch.int64,
) -> Tensor:
    """One-hot encodes an RGB image whose blue channel holds class codes.

    Args:
        matrix: A Pillow image, an (H, W, 3) array of 0..255, or a (3, H, W) tensor, of 0..255 if it holds
            integers and of 0..1 if floats. Batch axes may come first. Alpha is not read.
        class_encodings: The code of each plane, in order. A combined code such as 10 is a separate class.
        zero_is_background: Whether code 0, which padding leaves, counts as code 1.
        dtype: The planes' dtype.

    Returns:
        (K, H, W) on the input's device. Plane i is 1 where blue equals `class_encodings[i]`.

    Raises:
        InputError: If a code is not listed, or is listed twice. That check blocks on a GPU.

    Example:
        >>> va.gt_to_one_hot(torch.tensor([[[0, 0]], [[0, 0]], [[1, 8]]]), [1, 8]).tolist()
        [[[1, 0]], [[0, 1]]]
    """
    return gt_to_one_hot_hisdb(
        matrix, class_encodings, use_boundary_pixel=False, zero_is_background=zero_is_background, dtype=dtype
    )


@plain_signature
def gt_to_one_hot_hisdb(
    matrix: Array | Image,
    class_encodings: Iterable[int],
    use_boundary_pixel: bool = True,
    *,
    zero_is_background: bool = True,
    dtype: torch.dtype = torch.int64,
) -> Tensor:
    """`gt_to_one_hot` for DIVA-HisDB, which marks the pixels along a region's boundary in red.

    Args:
        matrix: As in `gt_to_one_hot`.
        class_encodings: The code of each plane, in order.
        use_boundary_pixel: A pixel with any red is background (code 1), whatever its blue says.
        zero_is_background: Whether code 0 counts as code 1.
        dtype: The planes' dtype.

    Returns:
        (K, H, W) on the input's device.

    Example:
        >>> va.gt_to_one_hot_hisdb(torch.tensor([[[128, 0]], [[0, 0]], [[8, 8]]]), [1, 8]).tolist()
        [[[1, 0]], [[0, 1]]]
    """
    ids = as_class_ids(class_encodings)
    picture, scale = _channels_first(matrix)
    codes = _read_channel(picture, _BLUE, scale)
    if zero_is_background:
        codes = codes + _is_zero(codes)
    if use_boundary_pixel:
        inside = _is_zero(_read_channel(picture, _RED, scale))
        codes = codes * inside + (1 - inside)  # several times faster than torch.where on a CPU
    batch_shape, size = picture.shape[:-3], picture.shape[-2:]
    codes = codes.reshape(batch_shape.numel(), 1, *size)
    planes = one_hot_uint8(codes, ids, dtype)
    if unknown := format_unknown_ids(codes, planes):
        sources = ["Code 0"] * zero_is_background + ["A boundary pixel"] * use_boundary_pixel
        hints = [f"{source} counts as code 1." for source in sources if _BACKGROUND not in ids]
        if scale == 255 and (picture > 1).any():
            hints = ["A float tensor must hold 0..1: divide this one by 255."]
        message = f"The ground truth's blue channel gives codes that `class_encodings` lacks: {unknown}."
        raise InputError(" ".join([message, *hints, "List every code, and pass RGB, not BGR."]))
    return planes.to(dtype).view(*batch_shape, len(ids), *size)


def argmax_onehot(tensor: Array) -> Tensor:
    """The index of each pixel's largest plane. The lowest wins a tie, so an all-zero pixel gives 0.

    Args:
        tensor: (..., K, H, W) one-hot planes or scores.

    Returns:
        int64 (..., H, W).

    Example:
        >>> va.argmax_onehot(torch.tensor([[[0.9, 0.2]], [[0.1, 0.8]]]))
        tensor([[0, 1]])
    """
    planes = as_tensor(tensor, "one-hot mask").detach()
    if planes.ndim < 3 or not planes.shape[-3]:
        raise InputError(
            f"argmax_onehot takes (..., K, H, W) with at least one plane, not {tuple(planes.shape)}."
        )
    # Across planes, `max` is several times faster than `argmax` on a CPU.
    return _computable(planes).max(-3).indices


def _is_pillow_image(value: object) -> bool:
    from PIL.Image import Image  # here, so that a job that passes only tensors never loads Pillow

    return isinstance(value, Image)


def _channels_first(matrix: Array | Image) -> tuple[Tensor, int]:
    """The picture as (..., C, H, W), and the factor that brings its values to 0..255."""
    if not isinstance(matrix, Tensor | np.ndarray) and _is_pillow_image(matrix):
        matrix = np.asarray(matrix.convert("RGB") if matrix.mode in ("P", "PA") else matrix)
    picture = as_tensor(matrix, "ground truth").detach()
    is_tensor = isinstance(matrix, Tensor)
    if picture.ndim < 3 or picture.shape[-3 if is_tensor else -1] not in _RGB_OR_RGBA:
        raise InputError(
            f"The ground truth must be RGB, as an (H, W, 3) array or a (3, H, W) tensor, but this "
            f"{'tensor' if is_tensor else 'array'} is {tuple(picture.shape)}. Move its channel axis, or for "
            "a mask of plain ids use vizaug.one_hot()."
        )
    if is_tensor:
        return picture, 255 if picture.is_floating_point() else 1
    if picture.is_floating_point() and picture.frac().any() and picture.max() <= 1:
        # Rounded, every code would be 0 or 1, and the page would pass for blank.
        raise InputError(
            "A ground truth array must hold 0..255, but this one holds 0..1. Multiply it by 255."
        )
    return picture.movedim(-1, -3), 1


def _read_channel(picture: Tensor, channel: int, scale: int) -> Tensor:
    band = _computable(picture.select(-3, channel))
    return (band.float() * scale).round_() if band.is_floating_point() else band.contiguous()


def _is_zero(levels: Tensor) -> Tensor:
    """`levels == 0` in the dtype of `levels`, which the CPU vectorises."""
    return torch.eq(levels, 0, out=torch.empty_like(levels))


def _computable(tensor: Tensor) -> Tensor:
    """torch has no arithmetic for bool or for its wide unsigned types."""
    if tensor.dtype == torch.bool:
        return tensor.to(torch.uint8)
    return tensor if view_as_signed(tensor).dtype == tensor.dtype else tensor.long()
