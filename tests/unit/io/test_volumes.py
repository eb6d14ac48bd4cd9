import contextlib
import gzip
import io

import nibabel
import numpy as np
import pytest
import tifffile
from dataset_files import nifti
from picture_files import INPUTS, gradient, manifest_rows, noise, npy, saved, tiff

from vizaug import InputError, load, read_volume
from vizaug.io.loading import load_with_notes
from vizaug.io.source import MemoryFile

VOXELS = noise((5, 18, 20), np.int16)
AFFINE = np.array([[0, -2, 0, 9], [0.5, 0, 0, -4], [0, 0, 3, 1], [0, 0, 0, 1]])


def with_header(**fields):
    data = gzip.decompress(nifti(VOXELS, AFFINE).data)
    header = nibabel.Nifti1Header(data[:348])
    for name, value in fields.items():
        header[name] = value
    return MemoryFile("a.nii", header.binaryblock + data[348:])


def appended(pages):
    stream = io.BytesIO()
    with tifffile.TiffWriter(stream) as writer:
        for page in pages:
            writer.write(page)
    return MemoryFile("a.tif", stream.getvalue())


@pytest.mark.parametrize("row", manifest_rows("volume"), ids=lambda row: row["file"])
def test_manifest(row):
    if "error" in row:
        with pytest.raises(InputError, match=f"{row['file']}: .*({'|'.join(row['error'])})"):
            read_volume(INPUTS / row["file"])
        return
    volume, expected = read_volume(INPUTS / row["file"]).numpy(), np.load(INPUTS / row["expected"])
    np.testing.assert_array_equal(volume, expected[None], strict=True)
    if "spacing" in row:
        assert load(INPUTS / row["file"]).affine[:3, :3].norm(dim=0).tolist() == row["spacing"]
    if "also_accepted" in row:
        mask = load(INPUTS / row["file"], INPUTS / row["file"]).mask
        np.testing.assert_array_equal(mask, np.load(INPUTS / row["also_accepted"]))


@pytest.mark.parametrize(
    "file",
    [
        nifti(VOXELS),
        nifti(VOXELS, kind=nibabel.Nifti2Image),
        with_header(),
        npy(np.asfortranarray(VOXELS.astype(">i2"))),
        tiff(VOXELS, compression="zlib"),
        tiff(VOXELS, imagej=True, metadata={"axes": "ZYX"}),
        tiff(VOXELS, ome=True, metadata={"axes": "ZYX"}),
        appended(VOXELS),
    ],
)
def test_axes_stay_as_stored(file):
    np.testing.assert_array_equal(read_volume(file).numpy(), VOXELS[None], strict=True)


def test_channels_come_first():
    both = np.stack([VOXELS, -VOXELS])
    last = np.moveaxis(both, 0, -1)
    for file in (
        nifti(last),
        npy(both),
        npy(last),
        tiff(both.swapaxes(0, 1), imagej=True, metadata={"axes": "ZCYX"}),
    ):
        np.testing.assert_array_equal(read_volume(file), both)


def test_a_header_scales_the_values():
    np.testing.assert_array_equal(
        read_volume(with_header(scl_slope=0.5, scl_inter=-1024))[0], VOXELS / 2 - 1024
    )


def test_affines():
    loaded = load_with_notes(nifti(VOXELS, AFFINE))
    assert (loaded.sample.affine.tolist(), loaded.is_oriented) == (AFFINE.tolist(), True)
    assert not load_with_notes(with_header(sform_code=0, qform_code=0)).is_oriented
    assert load(with_header(xyzt_units=1)).affine[0, 1] == -2000
    stack = load_with_notes(
        tiff(VOXELS, imagej=True, resolution=(4, 2), metadata={"axes": "ZYX", "spacing": 3})
    )
    assert (stack.sample.affine.diag().tolist(), stack.is_oriented) == ([3, 0.5, 0.25, 1], False)
    assert load(tiff(VOXELS)).affine is None


def test_a_mask_on_another_grid_is_flagged():
    labels, shifted = (VOXELS % 3).astype("u1"), AFFINE.copy()
    shifted[2, 3] += 6
    assert (
        load_with_notes(nifti(VOXELS, AFFINE), nifti(labels, AFFINE + np.diag([1e-5] * 3 + [0]))).warnings
        == ()
    )
    with pytest.warns(UserWarning, match="affine differs .* 2 voxels"):
        np.testing.assert_array_equal(load(nifti(VOXELS, AFFINE), nifti(labels, shifted)).mask, labels)


@pytest.mark.parametrize(
    ("labels", "message"),
    [(VOXELS.T % 2, "20 × 18 × 5, but .* 5 × 18 × 20.*another order"), (VOXELS % 2 / 2, "fractions")],
)
def test_masks_that_do_not_fit(labels, message):
    with pytest.raises(InputError, match=message):
        load(nifti(VOXELS), nifti(labels))


def test_the_mask_tells_slices_from_bands():
    assert load(npy(VOXELS), npy(VOXELS % 2)).size == (5, 18, 20)
    cube = noise((20, 20, 30))
    assert load(npy(cube)).size == (20, 20, 30)
    assert load(npy(cube), npy(cube[..., 0] // 128)).image.shape == (30, 20, 20)


@pytest.mark.parametrize(
    ("file", "message"),
    [
        (saved(gradient()), "PNG picture"),
        (saved(gradient(), "TIFF"), "one page"),
        (npy(VOXELS[0]), "shape"),
        (nifti(VOXELS.astype("c8")), "real numbers"),
        (with_header(dim=[3, 9999, 9999, 9999, 1, 1, 1, 1]), "VIZAUG_MAX_ARRAY_GIB"),
        (MemoryFile("a.nii", with_header().data[:-9]), "incomplete"),
        (MemoryFile("a.gz", nifti(VOXELS).data[:-8] + bytes(8)), "damaged"),
        (MemoryFile("a.gz", gzip.compress(b"text")), "no NIfTI"),
        (MemoryFile("a.tif", tiff(VOXELS, metadata=None).data[:-400]), "incomplete"),
        (MemoryFile("a.tif", appended(VOXELS).data[:2900]), "incomplete"),
        (MemoryFile("a", bytes(128) + b"DICM"), "DICOM"),
    ],
)
def test_refusals(file, message):
    with pytest.raises(InputError, match=message):
        read_volume(file)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("file", [with_header(), nifti(VOXELS), tiff(VOXELS), npy(VOXELS)])
def test_fuzz(file, monkeypatch):
    monkeypatch.setenv("VIZAUG_MAX_ARRAY_GIB", "0.01")
    assert load(file, file).mask is not None
    opened = 0
    for seed in range(150):
        generator = np.random.default_rng(seed)
        data = np.frombuffer(file.data, np.uint8).copy()
        data[generator.integers(0, 352, 3)] = generator.integers(256)
        damaged = MemoryFile("a", data.tobytes())
        with contextlib.suppress(InputError):
            sample = load(damaged, damaged)
            assert sample.mask.shape == sample.size
            opened += 1
    assert opened < 150
