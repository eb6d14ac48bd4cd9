"""A GeoTIFF's missing data, from the file to the batch."""

import io

import numpy as np
import pytest
import tifffile
import torch

import vizaug as va
from vizaug.core.nodata import nodata_to_nan
from vizaug.io.downscale import downscale_sample
from vizaug.io.loading import load_with_notes
from vizaug.io.source import MemoryFile
from vizaug.io.writing import encode_image

HOLE = np.zeros((24, 32), bool)
HOLE[5:11, 8:20] = True
IDS = (np.indices(HOLE.shape).sum(0) // 16 % 3).astype(np.uint8)


def geotiff(pixels, nodata=None):
    stream = io.BytesIO()
    tags = [] if nodata is None else [(42113, "s", 0, nodata)]
    tifffile.imwrite(stream, pixels, photometric="rgb" if pixels.ndim == 3 else None, extratags=tags)
    return MemoryFile("a.tif", stream.getvalue())


def tile(fill=-9999, nodata="-9999", dtype="int16"):
    """Every real value is 1000, so any other value is a blend."""
    return geotiff(np.where(HOLE[..., None], fill, np.full(3, 1000)).astype(dtype), nodata)


@pytest.mark.parametrize(
    ("fill", "nodata", "dtype"),
    [
        (-9999, "-9999", "int16"),
        (0, "0", "uint16"),
        (np.nan, "nan", "float32"),
        (np.finfo("f4").min, "-3.40282e+38", "float32"),
        (np.finfo("f4").min, None, "float32"),
        (-9999.9, "-9999.9", "float32"),
    ],
)
def test_missing_pixels_are_finite_and_ignored(fill, nodata, dtype):
    sample = va.load(tile(fill, nodata, dtype), geotiff(IDS))
    np.testing.assert_array_equal(sample.nodata, HOLE)
    np.testing.assert_array_equal(sample.image[0], np.where(HOLE, 0, 1000))
    np.testing.assert_array_equal(sample.mask, np.where(HOLE, sample.ignore, IDS))
    assert sample.value_range == (0, 4095)
    np.testing.assert_array_equal(va.read_image(tile(fill, nodata, dtype))[0].isnan(), HOLE)


def test_a_colour_with_one_band_at_zero_is_data():
    pixels = np.array([[[0, 9, 9], [0, 0, 0]]], np.uint8)
    assert va.load(geotiff(pixels, "0")).nodata.tolist() == [[False, True]]


@pytest.mark.parametrize(
    "step",
    [
        va.Resize((37, 45)),
        va.Resize((11, 13)),
        va.Compose([va.RandomRotation(30), va.CenterCrop(14)]),
        va.GaussianBlur(5, sigma=1.0),
        va.ColorJitter(contrast=0.5, saturation=0.5),
    ],
    ids=repr,
)
def test_steps_never_blend_even_in_a_second_call(step):
    sample = va.load(tile(), geotiff(IDS))
    for out in (
        step(sample, seed=1),
        step(va.Resize((26, 30))(sample), seed=1),
        step.run(sample, seed=1).output,
    ):
        assert 0 < out.nodata.float().mean() < 1
        np.testing.assert_allclose(out.image[0], np.where(out.nodata, 0, 1000), atol=1)
        assert (out.mask[out.nodata] == out.ignore).all()


def test_a_batch_is_finite_with_the_mean_where_data_is_missing():
    pipe = va.Compose([va.RandomRotation(20), va.Normalize([0.2] * 3, [0.1] * 3)])
    samples = [pipe(va.load(tile(), geotiff(IDS)), seed=seed) for seed in range(2)]
    batch = next(iter(torch.utils.data.DataLoader(samples, 2)))
    assert batch.image.isfinite().all()
    assert (batch.image[:, 0][torch.stack(batch.nodata)] == 0).all()


def test_mixing_passes_missing_data_on():
    sample = va.load(tile(), geotiff(IDS))
    whole = sample.replace(image=torch.full_like(sample.image, 1000), nodata=None)
    for out in va.CutMix(p=1).batch([whole, sample], seed=3):
        np.testing.assert_array_equal(out.image[0], np.where(out.nodata, 0, 1000))


def test_it_survives_shrinking_and_writing():
    loaded = load_with_notes(tile())
    small = downscale_sample(loaded, 200).sample
    np.testing.assert_allclose(small.image[0], np.where(small.nodata, 0, 1000), atol=0.01)
    _, data = encode_image(nodata_to_nan(loaded.sample).image)
    np.testing.assert_array_equal(va.load(MemoryFile("a.tif", data)).nodata, HOLE)


@pytest.mark.parametrize(("fill", "nodata", "dtype"), [(7, "7", "uint8"), (np.nan, "nan", "float32")])
def test_a_masks_own_missing_data_is_its_ignore_id(fill, nodata, dtype):
    sample = va.load(geotiff(IDS), geotiff(np.where(HOLE, fill, IDS).astype(dtype), nodata))
    np.testing.assert_array_equal(sample.mask == sample.ignore, HOLE)
    assert list(sample.classes) == [0, 1, 2]


def test_a_single_class_keeps_its_background():
    assert va.load(geotiff(IDS), geotiff(HOLE.astype(np.uint8), "0")).ignore is None


def test_a_second_image_shares_the_missing_pixels():
    sample = va.load(tile())
    out = va.Resize((37, 45))(sample.replace(extras={"after": va.Extra(sample.image, "image")}))
    np.testing.assert_allclose(out.extras["after"].data[0], np.where(out.nodata, 0, 1000), atol=1)


def test_a_pair_of_tiles_opens_with_the_missing_pixels_of_both():
    before, after = np.random.default_rng(0).random((2, *HOLE.shape, 3), np.float32)
    after[HOLE] = -9999
    tiles = {"A": geotiff(before), "B": geotiff(after, "-9999"), "label": geotiff(IDS)}
    files = [MemoryFile(f"{folder}/{name}.tif", file.data) for folder, file in tiles.items() for name in "xy"]
    sample = va.open_dataset(files)[0]
    assert [bool(extra.data.isfinite().all()) for extra in sample.extras.values()] == [True]
    np.testing.assert_array_equal(sample.mask == sample.ignore, HOLE)


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
def test_integer_tiles_take_the_missing_pixels_that_only_the_second_marks(dtype):
    before = np.random.default_rng(0).integers(1, 250, (*HOLE.shape, 3)).astype(dtype)
    holes = {"x": HOLE, "y": np.zeros_like(HOLE)}
    files = []
    for name, hole in holes.items():
        tiles = {
            "before": geotiff(before),
            "after": geotiff(before * ~hole[..., None], "0"),
            "label": geotiff(IDS),
        }
        files += [MemoryFile(f"{folder}/{name}.tif", file.data) for folder, file in tiles.items()]
    for sample, hole in zip(va.open_dataset(files), holes.values(), strict=True):
        for out, flip in ((sample, np.asarray), (va.RandomHorizontalFlip(p=1)(sample), np.fliplr)):
            np.testing.assert_array_equal(out.nodata, flip(hole))
            np.testing.assert_array_equal(out.mask == out.ignore, flip(hole))
            for image in (out.image, out.extras["after"].data):
                assert image.dtype == torch.float32
                np.testing.assert_array_equal(image[0], flip(before[..., 0] * ~hole))
            assert out.value_range == out.extras["after"].value_range


@pytest.mark.parametrize("step", [va.JPEG(50), va.ToDtype("uint8", scale=True)], ids=repr)
def test_the_mask_ignores_missing_pixels_after_a_step_that_erases_them(step):
    out = step(va.Sample(torch.full((3, *HOLE.shape), 0.5), IDS, nodata=HOLE))
    assert out.ignore == 255
    np.testing.assert_array_equal(out.mask, np.where(HOLE, 255, IDS))
