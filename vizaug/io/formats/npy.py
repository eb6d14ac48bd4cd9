"""NumPy's .npy files. Nothing is unpickled."""

import math
from typing import BinaryIO

import numpy as np
from numpy.lib import format as npy_format

from vizaug.core.errors import InputError, format_size
from vizaug.core.limits import check_allocation, check_picture_size
from vizaug.io.raster import Raster, Volume, ensure_channel_axis, grey_ramp

MAX_UNNAMED_CHANNELS = 16


def _read_header(stream: BinaryIO) -> tuple[tuple[int, ...], np.dtype[np.generic]]:
    """Returns the shape and dtype, which must be real numbers, and rewinds the stream."""
    is_first_version = npy_format.read_magic(stream) == (1, 0)
    read = npy_format.read_array_header_1_0 if is_first_version else npy_format.read_array_header_2_0
    shape, _, dtype = read(stream)
    stream.seek(0)
    if dtype.hasobject:
        raise InputError(
            "The array holds Python objects, which would have to be unpickled, and that can run code. "
            "Save a regular array of numbers."
        )
    check_real_dtype(dtype)
    return shape, dtype


def check_real_dtype(dtype: np.dtype[np.generic]) -> None:
    if dtype.kind not in "buif" or dtype.itemsize > 8:
        raise InputError(f"Its values are {dtype}. Save real numbers of at most 64 bits.")


def read_npy(stream: BinaryIO) -> Raster:
    stored_shape, dtype = _read_header(stream)
    shape = _drop_batch_axes(stored_shape)
    if len(shape) not in (2, 3) or min(shape) < 1:
        raise InputError(
            f"The array's shape is {stored_shape}. Save a picture as (H, W), (H, W, C) or (C, H, W)."
        )
    axis = _guess_channel_axis(shape) if len(shape) == 3 else None
    height, width = (side for index, side in enumerate(shape) if index != axis)
    check_picture_size(height, width, math.prod(shape) // (height * width) * dtype.itemsize)
    array = npy_format.read_array(stream, allow_pickle=False).reshape(shape)
    pixels = ensure_channel_axis(array if axis is None else np.moveaxis(array, axis, -1))
    bands = pixels.shape[2]
    notes = (f"Its shape is {format_size(shape)}, which was read as {bands} bands.",) if bands > 4 else ()
    if dtype.kind == "b":
        return Raster(pixels, grey_ramp(1)) if bands == 1 else Raster(pixels * np.uint8(255), notes=notes)
    return Raster(pixels, notes=notes)


def read_npy_volume(stream: BinaryIO) -> Volume:
    stored_shape, dtype = _read_header(stream)
    shape = stored_shape[1:] if len(stored_shape) == 5 and stored_shape[0] == 1 else stored_shape
    if len(shape) not in (3, 4) or min(shape) < 1:
        raise InputError(
            f"The array's shape is {stored_shape}. Save a volume as (D1, D2, D3) or (C, D1, D2, D3)."
        )
    check_allocation(math.prod(shape) * dtype.itemsize, f"A volume of {format_size(shape)} voxels")
    array = npy_format.read_array(stream, allow_pickle=False).reshape(shape)
    if len(shape) == 3:
        return Volume(array[None])
    if shape[-1] <= 4 < shape[0]:
        note = f"Its shape is {format_size(shape)}, and the last axis was read as channels."
        return Volume(np.moveaxis(array, -1, 0), notes=(note,))
    return Volume(array)


def npy_holds_volume(stream: BinaryIO) -> bool:
    """A 3D array counts as an image if its first or last axis is short enough to be channels."""
    shape = _drop_batch_axes(_read_header(stream)[0])
    return len(shape) > 3 or (len(shape) == 3 and min(shape[0], shape[2]) > MAX_UNNAMED_CHANNELS)


def _drop_batch_axes(shape: tuple[int, ...]) -> tuple[int, ...]:
    while len(shape) > 3 and shape[0] == 1:
        shape = shape[1:]
    return shape


def _guess_channel_axis(shape: tuple[int, ...]) -> int:
    """Guesses whether a 3D array is channels-first (0) or channels-last (2)."""
    first, middle, last = shape
    if min(first, last) <= 4:
        return 2 if last <= first or (last in (3, 4) and first == 2) else 0
    if first == middle != last:
        return 2
    if first != middle == last:
        return 0
    if first != last and min(first, last) < middle:
        return 2 if last < first else 0
    raise InputError(
        f"The array is {format_size(shape)}, so it is not clear which axis holds the bands. If it is a "
        "volume, open it as one; if it is a picture, save it as a TIFF with the bands in one page."
    )
