"""Decodes Label Studio's brush strokes, which are the RGBA bytes of a whole image, packed as runs of bits."""

import io

import numpy as np

from vizaug.core.errors import InputError
from vizaug.core.limits import check_allocation
from vizaug.io.raster import NumpyArray
from vizaug.labels.rasterise import CroppedMask, Size, crop_mask


def decode_brush(packed: object, size: Size) -> CroppedMask:
    """The pixels that the stroke covers at least by half."""
    try:
        if not isinstance(packed, list):
            raise TypeError
        values = _unpack(bytes(packed), size[0] * size[1] * 4)
    except (TypeError, ValueError, OverflowError):
        raise InputError(
            "Its `rle` is damaged, or is for a picture of another size. Export it again."
        ) from None
    alpha = values[3::4].reshape(size)
    return crop_mask(alpha > alpha.max() // 2)


def _unpack(data: bytes, count: int) -> NumpyArray:
    bits = io.StringIO(f"{int.from_bytes(data, 'big'):0{len(data) * 8}b}")

    def read(width: int) -> int:
        return int(bits.read(width), 2)

    if read(32) != count:
        raise ValueError
    check_allocation(count, "The brush stroke")
    value_width, length_widths = read(5) + 1, [read(4) + 1 for _ in range(4)]
    values, start = np.zeros(count, np.uint8), 0
    while start < count:
        is_repeat, length = read(1), read(length_widths[read(2)]) + 1
        values[start : start + length] = [read(value_width) for _ in range(1 if is_repeat else length)]
        start += length
    return values
