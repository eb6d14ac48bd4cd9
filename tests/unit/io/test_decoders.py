"""JPEG and PNG are decoded by libjpeg-turbo and libpng directly, and must give what Pillow gives."""

import io
import struct
import zlib

import cv2
import imagecodecs
import numpy as np
import pytest
import simplejpeg
from picture_files import exif, noise, raw_png, saved
from PIL import Image, ImageCms, ImageOps, PngImagePlugin

from vizaug import InputError, load, read_image
from vizaug.io.loading import load_with_notes
from vizaug.io.source import MemoryFile

SIZES = [(1, 1), (2, 19), (17, 3), (33, 47)]
PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
XMP = '<rdf:Description tiff:Orientation="8"/>'


def assert_as_pillow(data, tolerance=0):
    expected = ImageOps.exif_transpose(Image.open(io.BytesIO(data)))
    expected = np.atleast_3d(expected.convert("RGB") if expected.mode == "CMYK" else expected)
    actual = read_image(MemoryFile("a", data)).permute(1, 2, 0)
    assert actual.is_contiguous()
    assert actual.shape == expected.shape
    assert np.abs(actual.numpy().astype(int) - expected).max() <= tolerance


def png_chunk(name, body):
    return struct.pack(">I", len(body)) + name + body + struct.pack(">I", zlib.crc32(name + body))


@pytest.mark.parametrize("progressive", [0, 1])
@pytest.mark.parametrize("sampling", ["444", "422", "420", "440", "411"])
def test_jpeg_subsampling(sampling, progressive):
    factor = getattr(cv2, f"IMWRITE_JPEG_SAMPLING_FACTOR_{sampling}")
    options = [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, factor, cv2.IMWRITE_JPEG_PROGRESSIVE, progressive]
    for size in SIZES:
        assert_as_pillow(cv2.imencode(".jpg", noise((*size, 3)), options)[1].tobytes())


@pytest.mark.parametrize(
    ("mode", "options"),
    [
        ("L", {}),
        ("RGB", {"keep_rgb": True}),
        ("RGB", {"icc_profile": PROFILE}),
        ("RGB", {"xmp": XMP.encode()}),
        ("RGB", {"xmp": XMP.encode(), "exif": exif(3)}),
    ],
)
def test_jpeg_colour_spaces_and_metadata(mode, options):
    for size in SIZES:
        assert_as_pillow(saved(Image.fromarray(noise((*size, 3))).convert(mode), "JPEG", **options).data)


def test_cmyk_and_ycck():
    inks = noise((33, 47, 4))
    cmyk = saved(Image.frombytes("CMYK", (47, 33), inks.tobytes()), "JPEG", exif=exif(6)).data
    for data in (cmyk, simplejpeg.encode_jpeg(inks, colorspace="CMYK")):
        assert_as_pillow(data, tolerance=1)
        assert "CMYK" in load_with_notes(MemoryFile("a", data)).notes[0]


def test_an_mpo_gives_its_first_picture():
    first, second = (Image.fromarray(noise((33, 47, 3), seed=seed)) for seed in (0, 1))
    assert_as_pillow(saved(first, "MPO", save_all=True, append_images=[second]).data)


@pytest.mark.parametrize("bands", [1, 3])
def test_lossless_jpeg(bands):
    array = noise((64, 80, bands))
    data = bytes(imagecodecs.jpeg8_encode(array, lossless=True))
    for variant in (data, data[:-2] + bytes(99) + data[-2:]):
        assert np.array_equal(read_image(MemoryFile("a", variant)).permute(1, 2, 0), array)


@pytest.mark.parametrize("orientation", range(2, 9))
def test_a_large_picture_is_turned(orientation):
    assert_as_pillow(saved(noise((300, 520, 3)), "JPEG", exif=exif(orientation)).data)


@pytest.mark.parametrize("file_format", ["JPEG", "PNG"])
def test_damaged_exif_gives_a_warning(file_format):
    with pytest.warns(UserWarning, match="EXIF data is damaged"):
        read_image(saved(noise((5, 7, 3)), file_format, exif=b"Exif\0\0not a TIFF header"))


@pytest.mark.parametrize("mode", ["L", "LA", "RGB", "RGBA"])
def test_png_modes(mode):
    for size in SIZES:
        file = saved(Image.fromarray(noise((*size, 4))).convert(mode))
        assert_as_pillow(file.data)
        assert load(file).alpha == mode.endswith("A")


def test_png_metadata_changes_no_pixel_and_logs_nothing(caplog):
    array = noise((5, 7, 3))
    extra = [(b"gAMA", b"\0\0\x10\0"), (b"tRNS", bytes(6)), (b"iCCP", b"a\0\0" + zlib.compress(b"junk"))]
    assert np.array_equal(read_image(raw_png(array, 8, 2, extra)).permute(1, 2, 0), array)
    assert not caplog.records


def test_png_orientation_after_the_pixels_or_in_xmp():
    array, text = noise((5, 7, 3)), PngImagePlugin.PngInfo()
    text.add_itxt("XML:com.adobe.xmp", XMP, zip=True)
    data = saved(array).data
    late = MemoryFile("a", data[:-12] + png_chunk(b"eXIf", exif(8)[6:]) + data[-12:])
    for file in (late, saved(array, pnginfo=text)):
        assert np.array_equal(read_image(file).permute(1, 2, 0), np.rot90(array))


def test_an_animated_png_gives_its_first_frame():
    first, second = (Image.fromarray(noise((5, 7, 3), seed=seed)) for seed in (0, 1))
    file = saved(first, save_all=True, append_images=[second])
    assert_as_pillow(file.data)
    assert "first frame" in load_with_notes(file).notes[0]


def test_any_changed_byte_of_a_png_is_refused():
    data = raw_png(noise((3, 4, 3)), 8, 2, [(b"tEXt", b"Title\0a")]).data
    for at in range(len(data) - 12):  # up to the end chunk, which holds nothing
        with pytest.raises(InputError):
            read_image(MemoryFile("a", data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]))
