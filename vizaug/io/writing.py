"""Encodes tensors as image files, and writes files atomically."""

import contextlib
import io
import os
import uuid
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from vizaug.core.errors import InputError, format_size
from vizaug.core.tensors import as_tensor, dtype_name
from vizaug.io.raster import NumpyArray
from vizaug.io.source import absolute_path

_JPEG_MAX_SIDE = 65500
_GDAL_NODATA_TAG = 42113


def encode_image(image: Tensor, alpha: bool = False, *, as_pages: bool = False) -> tuple[str, bytes]:
    """Encodes a (C, H, W) image losslessly, as PNG if possible, else as TIFF. Returns the suffix and bytes.

    `alpha` marks the last channel as alpha. With `as_pages`, a TIFF has a page for each channel, which is how
    Ultralytics reads multispectral images.
    """
    colours = len(image) - alpha
    if image.dtype in (torch.uint8, torch.uint16) and colours in (1, 3):
        return ".png", encode_png(image)
    import tifffile

    planes, stream = _to_numpy(image), io.BytesIO()
    options: dict[str, Any] = {"photometric": "minisblack"}
    if planes.dtype.kind == "f" and np.isnan(planes).any():
        options["extratags"] = [(_GDAL_NODATA_TAG, "s", 0, "nan", False)]
    if len(planes) == 1:
        planes = planes[0]
    elif as_pages and not alpha:
        options["metadata"] = {"axes": "CYX"}
    else:
        extras = ["unspecified"] * (len(planes) - 2) + ["unassalpha" if alpha else "unspecified"]
        options |= {"planarconfig": "separate", "extrasamples": extras}
    tifffile.imwrite(stream, planes, compression="zlib", **options)
    return ".tif", stream.getvalue()


def encode_png(image: Tensor) -> bytes:
    """Encodes (H, W), or (C, H, W) with 1 to 4 channels. PNG treats the last of 2 or 4 as alpha.

    uint8 and uint16 keep their depth. Other integers, such as mask ids, take the smaller depth that holds
    them, and booleans become 0 and 1.
    """
    import imagecodecs

    pixels = _to_channels_last(image, "PNG", (1, 2, 3, 4))
    if pixels.dtype.kind == "f":
        raise InputError(
            f"PNG holds whole numbers, but this image is {dtype_name(image.dtype)}. "
            "Save it as .npy, or convert it to uint8 or uint16."
        )
    if pixels.dtype not in (np.uint8, np.uint16):
        low, high = int(pixels.min()), int(pixels.max())
        if low < 0 or high > 65535:
            raise InputError(f"PNG holds 0 to 65535, but this image has {low} to {high}. Save it as .npy.")
        pixels = pixels.astype(np.min_scalar_type(high))
    return bytes(imagecodecs.png_encode(pixels, level=1))  # higher levels cost much time and save little


def encode_jpeg(image: Tensor) -> bytes:
    """Encodes uint8 with 1 or 3 channels, at quality 95 and without chroma subsampling."""
    from PIL import Image

    pixels = _to_channels_last(image, "JPEG", (1, 3))
    if pixels.dtype != np.uint8:
        raise InputError(
            f"JPEG holds uint8, but this image is {dtype_name(image.dtype)}. Save it as PNG or .npy."
        )
    if max(pixels.shape) > _JPEG_MAX_SIDE:
        raise InputError(f"A JPEG's side is at most {_JPEG_MAX_SIDE} pixels. Save this image as PNG.")
    stream = io.BytesIO()
    Image.fromarray(pixels).save(stream, "JPEG", quality=95, subsampling=0)
    return stream.getvalue()


def encode_npy(tensor: Tensor) -> bytes:
    """Encodes any tensor losslessly. bfloat16, which NumPy lacks, becomes float32."""
    stream = io.BytesIO()
    np.save(stream, np.asarray(_to_numpy(tensor), order="C"), allow_pickle=False)
    return stream.getvalue()


def encode_npz(tensors: Mapping[str, Tensor]) -> bytes:
    """Encodes named tensors for `numpy.load`. Unlike `numpy.savez`, it takes any name, such as "file"."""
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name, tensor in tensors.items():
            archive.writestr(f"{name}.npy", encode_npy(tensor))
    return stream.getvalue()


def write_atomically(path: str | os.PathLike[str], data: bytes) -> None:
    """Replaces the file completely or not at all. A symbolic link is followed."""
    target = Path(os.path.realpath(absolute_path(path)))
    temporary = target.parent / f".{uuid.uuid4().hex}.part"
    try:
        temporary.write_bytes(data)
        temporary.replace(target)
    except OSError as error:
        raise InputError(f"{path}: It cannot be written ({error.strerror}). Choose another place.") from None
    finally:
        with contextlib.suppress(OSError):
            temporary.unlink()


def _to_numpy(tensor: Tensor) -> NumpyArray:
    tensor = as_tensor(tensor, "image")
    return (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy(force=True)


def _to_channels_last(image: Tensor, file_format: str, channel_counts: tuple[int, ...]) -> NumpyArray:
    """Contiguous (H, W, C), or (H, W) for one channel."""
    array = _to_numpy(image)
    planes = array[None] if array.ndim == 2 else array
    if planes.ndim != 3 or len(planes) not in channel_counts or not planes.size:
        counts = f"{', '.join(map(str, channel_counts[:-1]))} or {channel_counts[-1]}"
        raise InputError(
            f"{file_format} holds a picture of {counts} channels, which come first, but this tensor is "
            f"{format_size(array.shape) or 'one number'}. Save it as .npy."
        )
    pixels = np.ascontiguousarray(planes[0] if len(planes) == 1 else planes.transpose(1, 2, 0))
    return pixels.reshape(-1).reshape(pixels.shape)  # resets the strides of axes of length 1
