"""JPEG: 8 bits through Pillow, and other depths through imagecodecs.

Both ignore libjpeg's warnings about corrupt data, so 8-bit files are also checked by a strict decoder.
"""

import io
import re
import struct
from collections.abc import Iterator
from dataclasses import replace
from typing import BinaryIO

import simplejpeg  # type: ignore[import-untyped, unused-ignore]
from PIL import Image, JpegImagePlugin

from vizaug.core.errors import InputError
from vizaug.core.limits import check_picture_size
from vizaug.io.formats.common import raster_from_pillow
from vizaug.io.notes import ReadWarning
from vizaug.io.raster import ORIENTATION_TAG, Raster, ensure_channel_axis, parse_orientation

_FRAME_MARKERS = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_LOSSLESS_MARKERS = {0xC3, 0xC7, 0xCB, 0xCF}
_MARKERS_WITHOUT_BODY = {0x00, 0x01, 0xFF, *range(0xD0, 0xDA)}
_START_OF_SCAN, _FIRST_METADATA_MARKER, _EXIF_MARKER = 0xDA, 0xE0, 0xE1
# libjpeg's warnings.
_CORRUPT_DATA = re.compile(r"premature end of data|bad (Huffman|arithmetic) code|instead of RST|progression")
_EXTRA_BYTES = re.compile(r"(\d+) extraneous bytes before marker 0x(\w\w)")
_MAX_PADDING_BYTES = 16


def read_jpeg(stream: BinaryIO) -> Raster:
    exif = b""
    for marker, body in _read_segments(stream):
        if marker in _FRAME_MARKERS:
            break
        if marker == _EXIF_MARKER and body.startswith(b"Exif\0\0"):
            exif = body
    else:
        raise InputError("The JPEG file is incomplete: it ends before its pixels. Copy or export it again.")
    bits, height, width, bands = struct.unpack_from(">BHHB", body)
    check_picture_size(height, width, bands * (2 if bits > 8 else 1))
    lossy = marker not in _LOSSLESS_MARKERS
    stream.seek(0)
    data = stream.read()
    if bits == 8:
        raster = raster_from_pillow(JpegImagePlugin.JpegImageFile(io.BytesIO(data)))
        return replace(raster, lossy=lossy, notes=(*raster.notes, *_check_pixel_data(data)))
    import imagecodecs

    if data.rfind(b"\xff\xd9") < data.rfind(b"\xff\xda"):  # no end marker: libjpeg would pad with grey
        raise EOFError("the end is missing")
    tags = Image.Exif()
    tags.load(exif)
    pixels = ensure_channel_axis(imagecodecs.jpeg8_decode(data))
    return Raster(pixels, lossy=lossy, bits=bits, orientation=parse_orientation(tags.get(ORIENTATION_TAG)))


def _check_pixel_data(data: bytes) -> tuple[str, ...]:
    """Raises ValueError if pixels are missing or corrupt, and returns a warning if they may be."""
    if not _strict_decode_error(data):
        return ()
    # The decoder stops at its first warning, and a harmless one in the header may hide real damage.
    error = _strict_decode_error(_strip_header(data))
    if _CORRUPT_DATA.search(error):
        raise ValueError(error)
    if not (extra := _EXTRA_BYTES.search(error)):
        return ()
    count, is_at_end = int(extra[1]), extra[2] == "d9"
    if count > _MAX_PADDING_BYTES and not is_at_end:
        raise ValueError(error)
    # Cameras pad the last scan, with zeros or with whatever their buffer held.
    end = data.find(b"\xff\xd9", data.rfind(b"\xff\xda"))
    if is_at_end and not data[end - count : end].strip(b"\0\xff"):
        return ()
    return (ReadWarning("Bytes are left over after its pixels, so it may be damaged. Look at it."),)


def _strict_decode_error(data: bytes) -> str:
    try:  # decoding in grey at an eighth of the size is fast, and still reads every coded bit
        simplejpeg.decode_jpeg(data, "GRAY", min_height=1, min_width=1, strict=True)
    except ValueError as error:
        return str(error)
    return ""


def _strip_header(data: bytes) -> bytes:
    """Removes the metadata and any stray bytes before the first scan."""
    stream, parts = io.BytesIO(data), [data[:2]]
    for marker, body in _read_segments(stream):
        if marker < _FIRST_METADATA_MARKER:
            parts.append(struct.pack(">BBH", 0xFF, marker, len(body) + 2) + body)
        if marker == _START_OF_SCAN:
            break
    return b"".join([*parts, stream.read()])


def _read_segments(stream: BinaryIO) -> Iterator[tuple[int, bytes]]:
    """Yields each segment's marker and body. Pillow's parser would refuse any depth but 8 bits."""
    stream.seek(2)
    previous = b""
    while byte := stream.read(1):
        if previous == b"\xff" and byte[0] not in _MARKERS_WITHOUT_BODY:
            (length,) = struct.unpack(">H", stream.read(2))
            yield byte[0], stream.read(max(length - 2, 0))
        previous = byte
