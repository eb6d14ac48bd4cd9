"""JPEG: a sound 8-bit file is decoded once, by simplejpeg, which stops at any of libjpeg's warnings.

Pillow reads the files that it stops at, if the warning is harmless. Other depths go through imagecodecs.
"""

import io
import re
import struct
from collections.abc import Iterator
from dataclasses import replace
from typing import BinaryIO, NamedTuple

import simplejpeg  # type: ignore[import-untyped, unused-ignore]
from PIL import JpegImagePlugin

from vizaug.core.errors import InputError
from vizaug.core.limits import check_picture_size
from vizaug.io.formats.common import CMYK_NOTE, cmyk_to_rgb, raster_from_pillow, read_orientation
from vizaug.io.notes import ReadWarning
from vizaug.io.raster import NumpyArray, Raster, ensure_channel_axis

_FRAME_MARKERS = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_LOSSLESS_MARKERS = {0xC3, 0xC7, 0xCB, 0xCF}
_MARKER_AND_LENGTH = re.compile(rb"\xff([^\x00\x01\xd0-\xd9\xff])(..)", re.DOTALL)
_START_OF_SCAN, _FIRST_METADATA_MARKER, _APP1 = 0xDA, 0xE0, 0xE1
_EXIF_PREFIX, _XMP_PREFIX = b"Exif\0\0", b"http://ns.adobe.com/xap/1.0/\0"
# libjpeg's warnings.
_CORRUPT_DATA = re.compile(r"premature end of data|bad (Huffman|arithmetic) code|instead of RST|progression")
_EXTRA_BYTES = re.compile(r"(\d+) extraneous bytes before marker 0x(\w\w)")
_MAX_PADDING_BYTES = 16


class _Segment(NamedTuple):
    marker: int
    body: bytes
    end: int


def read_jpeg(stream: BinaryIO) -> Raster:
    data = stream.read()
    frame, info = _read_header(data)
    bits, height, width, bands = struct.unpack_from(">BHHB", frame.body)
    check_picture_size(height, width, bands * (2 if bits > 8 else 1))
    lossy = frame.marker not in _LOSSLESS_MARKERS
    if bits != 8:
        import imagecodecs

        if data.rfind(b"\xff\xd9") < data.rfind(b"\xff\xda"):  # no end marker: libjpeg would pad with grey
            raise EOFError("the end is missing")
        pixels = ensure_channel_axis(imagecodecs.jpeg8_decode(data))
        orientation, notes = read_orientation(info)
        return Raster(pixels, lossy=lossy, bits=bits, orientation=orientation, notes=notes)
    try:
        pixels = _decode_strictly(data, bands)
    except ValueError as error:
        raster = raster_from_pillow(JpegImagePlugin.JpegImageFile(io.BytesIO(data)))
        warnings = _check_pixel_data(data, bands, str(error))
        return replace(raster, lossy=lossy, notes=(*raster.notes, *warnings))
    orientation, notes = read_orientation(info)
    if bands == 4:  # Adobe's programs store the inks inverted
        profile = JpegImagePlugin.JpegImageFile(io.BytesIO(data)).info.get("icc_profile")
        pixels, notes = cmyk_to_rgb(~pixels, profile), (CMYK_NOTE, *notes)
    return Raster(pixels, lossy=lossy, orientation=orientation, notes=notes)


def _read_header(data: bytes) -> tuple[_Segment, dict[str, bytes]]:
    """Returns the frame header, and any EXIF and XMP. Pillow's parser is slower, and takes only 8 bits."""
    frame, exif, info = None, [], {}
    for segment in _read_segments(data):
        marker, body, _ = segment
        if marker in _FRAME_MARKERS:
            frame = frame or segment
        elif marker == _APP1 and body.startswith(_EXIF_PREFIX):
            exif.append(body.removeprefix(_EXIF_PREFIX))
        elif marker == _APP1 and body.startswith(_XMP_PREFIX):
            info["xmp"] = body
    if frame is None:
        raise InputError("The JPEG file is incomplete: it ends before its pixels. Copy or export it again.")
    return frame, {**info, "exif": b"".join(exif)} if exif else info


def _check_pixel_data(data: bytes, bands: int, error: str) -> tuple[str, ...]:
    """Given the strict decoder's error, raises if pixels are missing or corrupt, and warns if they may be."""
    # The decoder stops at its first warning, and a harmless one in the header may hide real damage.
    if not _CORRUPT_DATA.search(error) and not error.endswith("before marker 0xd9"):
        try:
            _decode_strictly(_strip_header(data), bands)
            return ()
        except ValueError as next_error:
            error = str(next_error)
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


def _decode_strictly(data: bytes, bands: int) -> NumpyArray:
    # Never ask for a reduced size: a lossless file is decoded in full, past the end of simplejpeg's array.
    pixels: NumpyArray = simplejpeg.decode_jpeg(data, {1: "GRAY", 4: "CMYK"}.get(bands, "RGB"), strict=True)
    return pixels


def _strip_header(data: bytes) -> bytes:
    """Removes the metadata and any stray bytes before the first scan."""
    parts, end = [data[:2]], 2
    for segment in _read_segments(data):
        marker, body, end = segment
        if marker < _FIRST_METADATA_MARKER:
            parts.append(struct.pack(">BBH", 0xFF, marker, len(body) + 2) + body)
    return b"".join([*parts, data[end:]])


def _read_segments(data: bytes) -> Iterator[_Segment]:
    """Yields the segments up to the header of the first scan, and skips any bytes between them."""
    marker, end = 0, 2
    while marker != _START_OF_SCAN and (match := _MARKER_AND_LENGTH.search(data, end)):
        marker, end = match[1][0], match.end() + max(int.from_bytes(match[2]) - 2, 0)
        yield _Segment(marker, data[match.end() : end], end)
