import io
import subprocess
import sys

import imagecodecs
import numpy as np
import pytest
import tifffile
import torch
from picture_files import (
    INPUTS,
    exif,
    gradient,
    manifest_rows,
    noise,
    npy,
    raw_png,
    saved,
    tiff,
    with_palette,
)
from PIL import Image, ImageOps

from vizaug.core.errors import InputError
from vizaug.io.images import read_image
from vizaug.io.loading import load, load_with_notes
from vizaug.io.source import MemoryFile


def pixels(file):
    image = read_image(file).permute(1, 2, 0)
    assert image.is_contiguous()
    return image.numpy()


def assert_reads(file, expected, tolerance=0):
    actual, expected = pixels(file), np.atleast_3d(expected)
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_allclose(actual.astype(float), expected.astype(float), rtol=0, atol=tolerance)


@pytest.mark.parametrize("row", manifest_rows("image"), ids=lambda row: row["file"])
def test_manifest(row):
    path = INPUTS / row["file"]
    if "error" in row:
        with pytest.raises(InputError, match=path.name) as refusal:
            read_image(path)
        assert any(word in str(refusal.value).replace(str(path), "") for word in row["error"])
    else:
        expected = np.load(INPUTS / row.get("also_accepted", row["expected"])).transpose(1, 2, 0)
        assert_reads(path, expected, row["tolerance"])
        assert_reads(MemoryFile("misnamed.gif", path.read_bytes()), expected, row["tolerance"])


@pytest.mark.parametrize("shape", [(5, 7, 3), (1, 1, 3), (1, 7, 3), (5, 1, 3)])
@pytest.mark.parametrize("file_format", ["PNG", "BMP", "TIFF", "WEBP", "GIF"])
def test_lossless_formats(file_format, shape):
    assert_reads(saved(noise(shape), file_format, lossless=True), noise(shape))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_in_every_format(orientation):
    files = [saved(gradient(), name, exif=exif(orientation), quality=98) for name in ("PNG", "JPEG", "WEBP")]
    expected = np.array(ImageOps.exif_transpose(Image.open(io.BytesIO(files[0].data))))
    for file in [*files, tiff(gradient(), extratags=[(274, "H", 1, orientation)])]:
        assert_reads(file, expected, tolerance=14)
    deep = raw_png(gradient(), 16, 2, [(b"eXIf", exif(orientation)[6:])])
    assert_reads(deep, expected.astype(np.uint16))
    assert read_image(saved(noise((1, 5)), exif=exif(orientation))).numel() == 5


@pytest.mark.parametrize(("colour_type", "bands"), [(0, 1), (4, 2), (2, 3), (6, 4)])
def test_16_bit_png(colour_type, bands):
    array = noise((5, 7, bands), np.uint16)
    assert_reads(raw_png(array, 16, colour_type), array)


@pytest.mark.parametrize("depth", [1, 2, 4])
def test_shallow_greys_span_black_to_white(depth):
    array = noise((5, 9), high=2**depth)
    assert_reads(raw_png(array, depth, 0), array * (255 // (2**depth - 1)))


@pytest.mark.parametrize(
    "dtype", ["uint8", "int8", "uint16", "int16", "uint32", "int32", "float16", "float64"]
)
@pytest.mark.parametrize(
    "options", [{"byteorder": ">"}, {"compression": "lzw"}, {"tile": (16, 16)}, {"bigtiff": True}]
)
def test_tiff_dtypes(dtype, options):
    array = noise((20, 30), high=120).astype(dtype)
    assert_reads(tiff(array, **options), array)


def test_tiff_bands_however_they_are_stored():
    array = noise((20, 30, 6), np.uint16)
    planes = array.transpose(2, 0, 1)
    assert_reads(tiff(array, planarconfig="contig"), array)
    assert_reads(tiff(array), array)
    assert_reads(tiff(planes, planarconfig="separate"), array)
    assert_reads(tiff(planes, imagej=True, metadata={"axes": "CYX"}), array)
    assert_reads(tiff(planes, ome=True, metadata={"axes": "CYX"}), array)


def test_tiff_colour_models():
    grey, colours = noise((6, 8)), noise((256, 3), seed=1)
    assert_reads(tiff(grey, photometric="miniswhite"), 255 - grey)
    assert_reads(saved(with_palette(grey, colours), "TIFF"), colours[grey])
    assert_reads(saved(Image.fromarray(gradient()).convert("CMYK"), "TIFF"), gradient())
    assert_reads(tiff(gradient(), compression="jpeg"), gradient(), tolerance=12)
    assert_reads(saved(grey > 99, "TIFF", compression="group4"), (grey > 99) * np.uint8(255))
    with pytest.raises(InputError, match="CIELAB"):
        read_image(tiff(gradient(), photometric="cielab"))


def test_a_stack_is_refused_and_a_thumbnail_is_skipped():
    def written(*arrays):
        stream = io.BytesIO()
        with tifffile.TiffWriter(stream) as writer:
            for array in arrays:
                writer.write(array)
        return MemoryFile("pages.tif", stream.getvalue())

    for stack in (INPUTS / "volumes/five_pages.tif", written(*noise((5, 20, 30)))):
        with pytest.raises(InputError, match=r"5 pages.*volume"):
            read_image(stack)
    assert_reads(written(noise((4, 6)), noise((20, 30))), noise((20, 30)))


def test_12_bit_jpeg():
    array = gradient()[..., 0].astype(np.uint16) * 4
    file = MemoryFile("scan.jpg", bytes(imagecodecs.jpeg8_encode(array, level=99, bitspersample=12)))
    assert_reads(file, array, tolerance=8)
    assert load(file).value_range == (0, 4095)
    with pytest.raises(InputError, match="incomplete"):
        read_image(MemoryFile("scan.jpg", file.data[:-20]))


def test_heic_is_turned_once_and_keeps_its_depth():
    folder = INPUTS.parent / "heic"  # `gradient(48, 64)` encoded by pillow-heif: pi-heif only decodes
    assert_reads(folder / "turned.heic", np.rot90(gradient(48, 64), -1), tolerance=12)
    assert_reads(folder / "ten_bits.heic", gradient(48, 64).astype(np.uint16) * 4, tolerance=48)
    assert load(folder / "ten_bits.heic").value_range == (0, 1023)


@pytest.mark.parametrize("shape", [(20, 30, 1), (20, 30, 3), (20, 30, 7), (20, 20, 50)])
def test_npy_with_bands_at_either_end(shape):
    array = noise(shape, np.int16)
    for stored in (
        array,
        array.transpose(2, 0, 1),
        array[None],
        np.asfortranarray(array),
        array.astype(">i2"),
    ):
        assert_reads(npy(stored), array)


@pytest.mark.parametrize(
    ("file", "cause"),
    [
        (INPUTS / "volumes/broken_object_dtype.npy", "unpickled"),
        (npy(np.zeros((9, 9, 9))), "which axis"),
        (npy(np.zeros((0, 4))), "shape"),
        (npy(np.zeros((4, 4), complex)), "real numbers"),
        (MemoryFile("a.png", b"version https://git-lfs.github.com/spec/v1"), "git lfs pull"),
        (INPUTS / "absent.png", "no such file"),
        (INPUTS, "folder"),
        ("nul\0.png", "cannot be opened"),
        (np.zeros((4, 4)), "path"),
    ],
)
def test_refusals(file, cause):
    with pytest.raises(InputError, match=cause):
        read_image(file)


@pytest.mark.parametrize("file_format", ["PNG", "JPEG", "WEBP", "BMP", "GIF", "TIFF", "npy", "HEIC"])
def test_a_truncated_file_is_never_half_read(file_format):
    array = noise((40, 50, 3))
    if file_format == "HEIC":
        data = (INPUTS / "images/phone.heic").read_bytes()
    else:
        data = (npy(array) if file_format == "npy" else saved(array, file_format)).data
    for share in (0.1, 0.5, 0.9):
        with pytest.raises(InputError, match="cut"):
            read_image(MemoryFile("cut", data[: int(share * len(data))]))


def test_an_animation_says_that_it_gives_its_first_frame():
    first, second = (Image.fromarray(noise((5, 7, 3), seed=seed)) for seed in (0, 1))
    file = saved(first, "GIF", save_all=True, append_images=[second])
    assert_reads(file, np.array(first))
    assert "first frame" in load_with_notes(file).notes[0]


@pytest.mark.parametrize(
    ("values", "dtype", "expected"),
    [
        ([3, 9], "uint8", (0, 255)),
        ([300, 3941], "uint16", (0, 4095)),
        ([0, 4096], "uint16", (0, 16383)),
        ([0, 40000], "uint16", (0, 65535)),
        ([0, 200], "int64", (0, 255)),
        ([-1000, 3000], "int16", (-1000, 3000)),
        ([0.25, 0.5], "float32", (0, 1)),
        ([3, 250], "float32", (0, 255)),
        ([-44, 68.25, np.nan, np.inf], "float32", (-44, 68.25)),
        ([np.nan, np.nan], "float32", (0, 1)),
        ([-2.5, -2.5], "float32", (-2.5, 0)),
    ],
)
def test_value_range_fits_the_data(values, dtype, expected):
    sample = load(npy(np.array([values], dtype)))
    assert (sample.value_range, sample.image.dtype) == (expected, getattr(torch, dtype))


def test_value_range_follows_what_the_file_declares():
    heights = np.array([[-9999, 10.5, 20.5]], np.float32)
    assert load(tiff(heights, extratags=[(42113, "s", 0, "-9999")])).value_range == (10.5, 20.5)


@pytest.mark.slow
def test_format_libraries_load_only_when_a_file_needs_them():
    code = (
        "import sys, vizaug.io.loading, vizaug.io.writing, vizaug.io.pairing;"
        "assert not {'PIL', 'tifffile', 'imagecodecs', 'pi_heif'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True, cwd=INPUTS.parents[2])
