"""PNG: through libpng, which decodes straight into an array, and through Pillow for the other kinds."""

import contextlib
import io
import struct
from collections.abc import Iterator
from dataclasses import replace
from typing import BinaryIO

import imagecodecs
from PIL import PngImagePlugin

from vizaug.core.limits import check_picture_size
from vizaug.io.formats.common import raster_from_pillow, read_orientation
from vizaug.io.raster import Raster, ensure_channel_axis, grey_ramp

_GREY, _PALETTE = 0, 3
_BANDS = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}  # by colour type
_SIGNATURE_BYTES = 8


def read_png(stream: BinaryIO) -> Raster:
    width, height, depth, colour_type, is_interlaced = struct.unpack(">16xIIBB2xB", stream.read(29))
    bands = _BANDS[colour_type]
    check_picture_size(height, width, bands * (2 if depth == 16 else 1))
    stream.seek(0)
    data = stream.read()
    # imagecodecs would expand palettes and shallow greys, and logs a warning for each interlaced file.
    if colour_type != _PALETTE and depth >= 8 and not is_interlaced:
        with contextlib.suppress(imagecodecs.PngError):  # Pillow, below, says what is wrong
            if raster := _read_still_image(data):
                return raster
    PngImagePlugin.PngImageFile(io.BytesIO(data)).verify()  # decoding alone skips the pixels' checksums
    raster = raster_from_pillow(PngImagePlugin.PngImageFile(io.BytesIO(data)))
    if depth == 16 and bands > 1:  # Pillow has kept only 8 bits
        return replace(raster, pixels=imagecodecs.png_decode(data)[..., :bands])
    if colour_type == _GREY and depth in (2, 4):  # Pillow has stretched these to 0..255
        return replace(raster, pixels=raster.pixels // (255 // (2**depth - 1)), palette=grey_ramp(depth))
    return raster


def _read_still_image(data: bytes) -> Raster | None:
    """Gives the pixels to libpng and the metadata to Pillow. Returns None for an animation."""
    signature, chunks = data[:_SIGNATURE_BYTES], list(_read_chunks(data))
    if any(name == b"acTL" for name, _ in chunks):
        return None
    # Given the metadata, libpng would turn a transparent colour into alpha, and log warnings about profiles.
    critical = [chunk for name, chunk in chunks if name in (b"IHDR", b"IDAT", b"IEND")]
    pixels = ensure_channel_axis(imagecodecs.png_decode(b"".join([signature, *critical])))
    # Pillow reads metadata that follows the pixels only while it decodes them, so put it all first.
    metadata = [chunk for name, chunk in chunks if name not in (b"IDAT", b"IEND")]
    header = PngImagePlugin.PngImageFile(io.BytesIO(b"".join([signature, *metadata, b"\0\0\0\0IDAT"])))
    orientation, notes = read_orientation(header.info)
    return Raster(pixels, alpha=pixels.shape[2] in (2, 4), orientation=orientation, notes=notes)


def _read_chunks(data: bytes) -> Iterator[tuple[bytes, memoryview]]:
    """Yields each chunk's name, and the whole chunk with its length and checksum."""
    name, start = b"", _SIGNATURE_BYTES
    while name != b"IEND":
        if start + 8 > len(data):
            raise EOFError("the end is missing")
        length, name = struct.unpack_from(">I4s", data, start)
        yield name, memoryview(data)[start : start + length + 12]
        start += length + 12
