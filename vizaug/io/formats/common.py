"""WebP, BMP and GIF through Pillow, and what other formats need of Pillow.

Pillow's classes are called directly, because `Image.open` applies a process-wide size limit.
"""

import io
import struct
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, BinaryIO

import numpy as np
from PIL import BmpImagePlugin, GifImagePlugin, Image, WebPImagePlugin

from vizaug.core.errors import InputError
from vizaug.core.limits import check_picture_size
from vizaug.io.notes import ReadWarning
from vizaug.io.raster import (
    ORIENTATION_TAG,
    NumpyArray,
    Raster,
    ensure_channel_axis,
    grey_ramp,
    parse_orientation,
)

CMYK_NOTE = "It is stored as CMYK, and was converted to RGB."


def read_webp(stream: BinaryIO) -> Raster:
    chunks = _read_webp_chunks(stream)
    if b"VP8X" in chunks:  # check now: the decoder allocates its canvas as soon as it opens the file
        width, height = (int.from_bytes(chunks[b"VP8X"][i : i + 3], "little") + 1 for i in (4, 7))
        check_picture_size(height, width, 4)
    stream.seek(0)
    try:
        image = WebPImagePlugin.WebPImageFile(stream)
    except Image.DecompressionBombError:
        raise InputError("It has more pixels than Pillow reads from WebP. Save it as PNG or TIFF.") from None
    return replace(raster_from_pillow(image), lossy=b"VP8L" not in chunks)


def read_bmp(stream: BinaryIO) -> Raster:
    return raster_from_pillow(BmpImagePlugin.BmpImageFile(stream))


def read_gif(stream: BinaryIO) -> Raster:
    width, height = struct.unpack("<6xHH", stream.read(10))
    check_picture_size(height, width, 1)
    stream.seek(0)
    return raster_from_pillow(GifImagePlugin.GifImageFile(stream))


def cmyk_to_rgb(cmyk: NumpyArray, profile: bytes | None) -> NumpyArray:
    """Converts (H, W, 4) CMYK to RGB, with the ICC profile if there is a usable one."""
    if profile and cmyk.dtype == np.uint8:
        from PIL import ImageCms

        image = Image.frombytes("CMYK", cmyk.shape[1::-1], cmyk.tobytes())
        try:
            source, target = ImageCms.ImageCmsProfile(io.BytesIO(profile)), ImageCms.createProfile("sRGB")
            return np.array(ImageCms.profileToProfile(image, source, target, outputMode="RGB"))
        except (OSError, ImageCms.PyCMSError):
            pass
    max_value = np.iinfo(cmyk.dtype).max
    light = (max_value - cmyk).astype(np.min_scalar_type(max_value * max_value))
    rgb: NumpyArray = ((light[..., :3] * light[..., 3:] + max_value // 2) // max_value).astype(cmyk.dtype)
    return rgb


def raster_from_pillow(image: Image.Image) -> Raster:
    check_picture_size(image.height, image.width, len(image.getbands()))
    notes: tuple[str, ...] = ()
    image.load()  # decode here, since np.array would swallow some decoding errors
    pixels, palette = ensure_channel_axis(np.array(image)), None
    if image.mode == "1":
        palette = grey_ramp(1)
    elif image.mode == "P":
        palette = _read_palette(image)
    elif image.mode == "CMYK":
        pixels = cmyk_to_rgb(pixels, image.info.get("icc_profile"))
        notes += (CMYK_NOTE,)
    orientation, warnings = read_orientation(image.info)
    notes += warnings
    if getattr(image, "is_animated", False):  # checked last, since seeking to the next frame can resize a GIF
        notes += ("It is an animation: this is its first frame.",)
    alpha = image.getbands()[-1] == "A" or (palette is not None and palette.shape[1] == 4)
    return Raster(pixels, palette, alpha=alpha, orientation=orientation, notes=notes)


def read_orientation(info: Mapping[Any, Any]) -> tuple[int, tuple[str, ...]]:
    """Returns the orientation in EXIF or else XMP, and any warning. `info` is as Pillow's `Image.info`."""
    if not info:
        return 1, ()
    image = Image.new("L", (0, 0))
    image.info.update(info)
    try:
        return parse_orientation(image.getexif().get(ORIENTATION_TAG)), ()
    except (SyntaxError, ValueError, OSError, struct.error):
        return 1, (ReadWarning("Its EXIF data is damaged, so it is shown as stored and may not be upright."),)


def _read_palette(image: Image.Image) -> NumpyArray:
    """Returns 256 colours: RGBA if any is transparent, else RGB."""
    image.apply_transparency()
    colours = np.frombuffer(bytes(image.getpalette("RGBA") or []), np.uint8).reshape(-1, 4)
    if not len(colours):
        raise ValueError("the palette is missing")
    palette = np.full((256, 4), (0, 0, 0, 255), np.uint8)
    palette[: len(colours)] = colours
    return palette if palette[:, 3].min() < 255 else palette[:, :3]


def _read_webp_chunks(stream: BinaryIO) -> dict[bytes, bytes]:
    """Maps each chunk's name to its first 10 bytes, up to the first chunk of pixel data."""
    chunks = {}
    position = 12
    while True:
        stream.seek(position)
        name, length = struct.unpack("<4sI", stream.read(8))
        chunks[name] = stream.read(10)
        if name in (b"VP8 ", b"VP8L"):
            return chunks
        position += 8 + (16 if name == b"ANMF" else length + length % 2)  # a frame holds further chunks
