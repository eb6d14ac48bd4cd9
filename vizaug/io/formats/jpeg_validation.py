"""Finds the damage that libjpeg only warns of, and that Pillow and imagecodecs then pass over."""

import re

import simplejpeg  # type: ignore[import-untyped, unused-ignore]

from vizaug.io.notes import ReadWarning

_DAMAGE = re.compile(r"premature end of data|bad (Huffman|arithmetic) code|instead of RST|progression")
_SURPLUS = re.compile(r"(\d+) extraneous bytes before marker 0x(\w\w)")
_MARKER = re.compile(rb"\xff[\xc0-\xcf\xda-\xfe]")
_START_OF_SCAN = 0xDA
_MOST_PADDING = 16


def check_jpeg_data(data: bytes) -> tuple[str, ...]:
    """Raises ValueError if pixels are missing or garbled, and gives a doubt if they may be."""
    try:
        # An eighth of the size, in grey, still reads every coded bit.
        simplejpeg.decode_jpeg(_essentials(data), "GRAY", min_height=1, min_width=1, strict=True)
    except ValueError as error:
        if _DAMAGE.search(str(error)):
            raise
        if surplus := _SURPLUS.search(str(error)):
            count, is_at_end = int(surplus[1]), surplus[2] == "d9"
            if count > _MOST_PADDING and not is_at_end:
                raise
            # Cameras pad the last scan, with zeros or with whatever their buffer held.
            end = data.find(b"\xff\xd9", data.rfind(b"\xff\xda"))
            if not is_at_end or data[end - count : end].strip(b"\0\xff"):
                return (
                    ReadWarning("Bytes are left over after its pixels, so it may be damaged. Look at it."),
                )
    return ()


def _essentials(data: bytes) -> bytes:
    """Without metadata and stray bytes before the pixels: libjpeg would stop at a harmless warning there."""
    parts, position = [data[:2]], 2
    while found := _MARKER.search(data, position):
        start, marker = found.start(), found[0][1]
        if marker == _START_OF_SCAN:
            return b"".join([*parts, data[start:]])
        position = start + 2 + int.from_bytes(data[start + 2 : start + 4])
        if marker < 0xE0:
            parts.append(data[start:position])
    return data
