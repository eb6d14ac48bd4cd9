"""DeepDIVA's ground truth: a picture whose blue channel holds class codes, to planes and back."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from vizaug.core.errors import InputError
from vizaug.core.tensors import Array, as_tensor, view_as_signed
from vizaug.labels.onehot import as_class_ids, format_unknown_ids, one_hot_uint8

if TYPE_CHECKING:
    from PIL.Image import Image

_BACKGROUND = 1
_RED, _BLUE = 0, 2
_RGB_OR_RGBA = (3, 4)


def to_tensor(pic: "Image | NDArray[np.generic]") -> Tensor:
    """A Pillow image, or an (H, W, C) or (H, W) array, as a new (C, H, W) tensor.

    8-bit values become float32 from 0 to 1, and so do 1-bit ones. A palette image gives its indices, over
    255. Nothing else is scaled: uint16 becomes int32, which torch can compute with, and other dtypes stay.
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


def gt_to_one_hot(
    matrix: "Array | Image",
    class_encodings: Iterable[int],
    *,
    zero_is_background: bool = True,
    dtype: torch.dtype = torch.int64,
) -> Tensor:
    """(K, H, W) planes on the input's device: plane i is 1 where blue equals `class_encodings[i]`.

    Args:
        matrix: RGB ground truth: a Pillow image, an (H, W, 3) array of 0..255, or a (3, H, W) tensor, of
            0..255 if it holds integers and of 0..1 if floats. Batch axes may come first. Alpha is not read.
        class_encodings: The code of each plane, in order. A combined code such as 10 is a class of its own.
        zero_is_background: Whether code 0, which padding leaves, counts as code 1.
        dtype: The planes' dtype.

    Raises:
        InputError: If a code is not listed, or is listed twice. Finding that out waits for a GPU.
    """
    return gt_to_one_hot_hisdb(
        matrix, class_encodings, use_boundary_pixel=False, zero_is_background=zero_is_background, dtype=dtype
    )


def gt_to_one_hot_hisdb(
    matrix: "Array | Image",
    class_encodings: Iterable[int],
    use_boundary_pixel: bool = True,
    *,
    zero_is_background: bool = True,
    dtype: torch.dtype = torch.int64,
) -> Tensor:
    """`gt_to_one_hot` for DIVA-HisDB, which marks the pixels along a region's boundary in red.

    With `use_boundary_pixel`, a pixel with any red is background (code 1), whatever its blue says.
    """
    ids = as_class_ids(class_encodings)
    picture, scale = _channels_first(matrix)
    codes = _levels(picture, _BLUE, scale)
    if zero_is_background:
        codes = codes + _is_zero(codes)
    if use_boundary_pixel:
        inside = _is_zero(_levels(picture, _RED, scale))
        codes = codes * inside + (1 - inside)  # several times faster than torch.where on a CPU
    batch_shape, size = picture.shape[:-3], picture.shape[-2:]
    codes = codes.reshape(batch_shape.numel(), 1, *size)
    planes = one_hot_uint8(codes, ids, dtype)
    if strays := format_unknown_ids(codes, planes):
        sources = ["Code 0"] * zero_is_background + ["A boundary pixel"] * use_boundary_pixel
        hints = [f"{source} counts as code 1." for source in sources if _BACKGROUND not in ids]
        if scale == 255 and (picture > 1).any():
            hints = ["A float tensor must hold 0..1: divide this one by 255."]
        message = f"The ground truth's blue channel gives codes that `class_encodings` lacks: {strays}."
        raise InputError(" ".join([message, *hints, "List every code, and pass RGB, not BGR."]))
    return planes.to(dtype).view(*batch_shape, len(ids), *size)


def argmax_onehot(tensor: Array) -> Tensor:
    """(..., K, H, W) planes or scores to int64 (..., H, W): the position of each pixel's largest plane.

    The lowest position wins a tie, so a pixel that is zero in every plane gives 0.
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


def _channels_first(matrix: "Array | Image") -> tuple[Tensor, int]:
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


def _levels(picture: Tensor, channel: int, scale: int) -> Tensor:
    band = _computable(picture.select(-3, channel))
    return (band.float() * scale).round_() if band.is_floating_point() else band.contiguous()


def _is_zero(levels: Tensor) -> Tensor:
    """Ones and zeros in the dtype of `levels`, for which the CPU compares in vectors."""
    return torch.eq(levels, 0, out=torch.empty_like(levels))


def _computable(tensor: Tensor) -> Tensor:
    """torch has no arithmetic for bool or for its wide unsigned types."""
    if tensor.dtype == torch.bool:
        return tensor.to(torch.uint8)
    return tensor if view_as_signed(tensor).dtype == tensor.dtype else tensor.long()
