"""DICOM files and series, checked against pydicom's own decoders and plain arithmetic."""

import io
import logging
import pickle
import random
import time
import warnings
from pathlib import Path

import imagecodecs
import numpy as np
import pydicom
import pytest
import torch
from PIL import Image
from pydicom import uid
from pydicom.encaps import encapsulate

import vizaug as va
from vizaug.io import grouping
from vizaug.io.source import MemoryFile

SCANNER_FILES = Path(pydicom.__file__).parent / "data" / "test_files"
SECRET = "Zebediah"
VOXELS = np.random.default_rng(0).integers(0, 2000, (5, 6, 8)).astype(np.uint16)  # slice, row, column
OBLIQUE = [0.8, 0.6, 0, 0, 0, -1]


def dicom(pixels, syntax=uid.ExplicitVRLittleEndian, **elements):
    dataset = pydicom.Dataset()
    dataset.set_pixel_data(pixels, "MONOCHROME2", 12, generate_instance_uid=True)
    dataset.SOPClassUID, dataset.SeriesInstanceUID = uid.CTImageStorage, "1.2.3"
    for keyword in ("PatientName", "PatientID", "SeriesDescription", "InstitutionName", "ImageComments"):
        setattr(dataset, keyword, SECRET)
    dataset.update(elements)
    dataset.file_meta.TransferSyntaxUID = syntax
    stream = io.BytesIO()
    dataset.save_as(stream, enforce_file_format=True)
    return stream.getvalue()


def write_series(folder, depths=range(5), pattern="{}.dcm", orientation=(1, 0, 0, 0, 1, 0), **elements):
    """The names, and the instance numbers, run against the positions."""
    folder.mkdir(parents=True, exist_ok=True)
    normal = np.cross(orientation[:3], orientation[3:])
    for index, depth in enumerate(depths):
        place = {
            "ImagePositionPatient": (np.array([10, -20, 30]) + 2.5 * depth * normal).round(4).tolist(),
            "ImageOrientationPatient": list(orientation),
            "PixelSpacing": [0.5, 0.75],
            "InstanceNumber": 99 - index,
        }
        (folder / pattern.format(99 - index)).write_bytes(dicom(VOXELS[index % 5], **place | elements))
    return folder


def save_masks(folder, indices):
    folder.mkdir(parents=True)
    for index in indices:
        Image.fromarray((VOXELS[index] % 3).astype(np.uint8)).save(folder / f"{99 - index}.png")
    return folder


@pytest.mark.parametrize(
    "name",
    [
        "CT_small", "MR_small_RLE", "MR_small_bigendian", "MR_small_implicit", "J2K_pixelrep_mismatch",
        "examples_jpeg2k", "SC_rgb_jpeg_dcmtk", "SC_rgb_dcmtk_+eb+cr", "SC_ybr_full_422_uncompressed",
        "image_dfl",
    ],
)  # fmt: skip
def test_scanner_files_match_pydicom(name):
    dataset = pydicom.dcmread(SCANNER_FILES / f"{name}.dcm")
    expected = np.atleast_3d(pydicom.pixels.apply_modality_lut(dataset.pixel_array, dataset))
    np.testing.assert_array_equal(va.read_image(SCANNER_FILES / f"{name}.dcm").permute(1, 2, 0), expected)


def test_lossless_compression_changes_nothing():
    expected = va.read_image(SCANNER_FILES / "MR_small.dcm")
    for name in ("MR_small_jpeg_ls_lossless.dcm", "MR_small_jp2klossless.dcm"):
        assert torch.equal(va.read_image(SCANNER_FILES / name), expected)
    frame = imagecodecs.jpeg8_encode(VOXELS[0], lossless=True, predictor=1, bitspersample=12)
    data = dicom(VOXELS[0], uid.JPEGLosslessSV1, PixelData=encapsulate([frame]))
    np.testing.assert_array_equal(va.read_image(MemoryFile("a", data))[0], VOXELS[0])


@pytest.mark.parametrize("elements", [{}, {"RescaleSlope": 2, "RescaleIntercept": -100}])
def test_monochrome1_is_mirrored_within_its_bits(elements):
    image = va.read_image(
        MemoryFile("a", dicom(VOXELS[0], PhotometricInterpretation="MONOCHROME1", **elements))
    )
    expected = (4095 - VOXELS[0].astype(int)) * elements.get("RescaleSlope", 1) + elements.get(
        "RescaleIntercept", 0
    )
    np.testing.assert_array_equal(image[0], expected)


@pytest.mark.parametrize("pattern", ["{}.DCM", "IM{}", "1.2.840.{}"])
def test_an_oblique_series_is_sorted_scaled_and_placed(tmp_path, pattern):
    folder = write_series(
        tmp_path / "a", pattern=pattern, orientation=OBLIQUE, RescaleSlope=2, RescaleIntercept=-1024
    )
    # In LPS: 7 columns of 0.75 mm, 5 rows of 0.5 mm, and 4 slices of 2.5 mm along the normal.
    corner = np.array([7 * 0.75, 5 * 0.5, 4 * 2.5]) @ [OBLIQUE[:3], OBLIQUE[3:], (-0.6, 0.8, 0)] + (
        10,
        -20,
        30,
    )
    for sample in (va.load(folder), pickle.loads(pickle.dumps(va.open_dataset(tmp_path)))[0]):
        np.testing.assert_array_equal(sample.image[0], VOXELS.T * 2.0 - 1024)
        np.testing.assert_allclose(
            (sample.affine.numpy() @ (7, 5, 4, 1))[:3], corner * (-1, -1, 1), atol=1e-3
        )


def test_enhanced_frames_are_sorted_and_scaled_one_by_one():
    def group(**sequences):
        result = pydicom.Dataset()
        for keyword, elements in sequences.items():
            setattr(result, keyword, [pydicom.Dataset()])
            result[keyword][0].update(elements)
        return result

    frames = [
        group(
            PlanePositionSequence={"ImagePositionPatient": [0, 0, -3 * index]},
            PixelValueTransformationSequence={"RescaleSlope": index + 1, "RescaleIntercept": 0},
        )
        for index in range(5)
    ]
    shared = group(PlaneOrientationSequence={"ImageOrientationPatient": [1, 0, 0, 0, 1, 0]})
    data = dicom(VOXELS, PerFrameFunctionalGroupsSequence=frames, SharedFunctionalGroupsSequence=[shared])
    sample = va.load(MemoryFile("a.dcm", data))
    np.testing.assert_array_equal(sample.image[0], (VOXELS * np.arange(1, 6)[:, None, None])[::-1].T)
    assert sample.affine[2].tolist() == [0, 0, 3, -12]
    cine = va.load(MemoryFile("a.dcm", dicom(VOXELS)))
    assert (cine.size, cine.affine) == ((8, 6, 5), None)


def test_series_in_one_folder_are_told_apart(tmp_path):
    write_series(tmp_path / "a")
    write_series(tmp_path / "a", range(3), "x{}.dcm", SeriesInstanceUID="1.2.4")
    data = va.open_dataset(tmp_path)
    assert {sample.name: sample.size[2] for sample in data} == {"a/series_1.dcm": 5, "a/series_2.dcm": 3}
    with pytest.raises(va.InputError, match="2 DICOM series"):
        va.load(tmp_path / "a")


@pytest.mark.parametrize(
    ("depths", "message"), [([0, 1, 2, 5], "2 slices seem to be missing"), ([0, 1, 2.4], "unevenly spaced")]
)
def test_gaps_give_a_warning(tmp_path, depths, message):
    with pytest.warns(UserWarning, match=message):
        va.load(write_series(tmp_path, depths))


def test_slices_that_share_positions_are_channels_or_refused(tmp_path):
    assert va.load(write_series(tmp_path / "a", [0, 1, 0, 1])).image.shape == (2, 8, 6, 2)
    with pytest.raises(va.InputError, match="Some positions in this series have 2 slices"):
        va.load(write_series(tmp_path / "b", [0, 1, 1]))


def test_slices_without_a_mask_are_ignored(tmp_path):
    with pytest.warns(UserWarning, match="no mask for 1 of 5 slices"):
        sample = va.load(write_series(tmp_path / "a"), save_masks(tmp_path / "b", range(4)))
    np.testing.assert_array_equal(sample.mask[..., :4], VOXELS[:4].T % 3)
    assert (sample.mask[..., 4] == sample.ignore).all()


def test_masks_go_to_the_series_of_their_own_case(tmp_path):
    for case, count in (("a", 5), ("b", 3)):
        write_series(tmp_path / "images" / case, range(count))
        save_masks(tmp_path / "labels" / case, range(count))
    data = va.open_dataset(tmp_path)
    assert ([sample.mask.shape[2] for sample in data], data.problems) == ([5, 3], [])


def test_a_large_data_set_is_grouped_from_few_headers_and_checked_on_reading(tmp_path, monkeypatch):
    monkeypatch.setattr(grouping, "_MAX_HEADERS", 1)
    write_series(tmp_path / "a")
    (tmp_path / "a" / "95b.dcm").write_bytes(dicom(VOXELS[0]))
    data = va.open_dataset(tmp_path)
    assert data.explained(0).sample.size == (8, 6, 5)
    assert "leaves out 1 file, such as 95b.dcm" in data.problems[0].reason


def test_limits_hold_before_decoding(tmp_path, monkeypatch):
    huge = dicom(VOXELS[0], Rows=60000, Columns=60000)
    with pytest.raises(va.InputError, match="too large"):
        va.load(MemoryFile("a", huge))
    larger_inside = encapsulate([imagecodecs.jpegls_encode(np.zeros((600, 800), np.uint16))])
    with pytest.raises(va.InputError, match="damaged"):
        va.load(MemoryFile("a", dicom(VOXELS[0], uid.JPEGLSLossless, PixelData=larger_inside)))
    deflated = dicom(VOXELS[0], uid.DeflatedExplicitVRLittleEndian, EncapsulatedDocument=bytes(10**6))
    monkeypatch.setenv("VIZAUG_MAX_ARRAY_GIB", str(400 / 2**30))
    for file in (MemoryFile("a", deflated), write_series(tmp_path)):
        with pytest.raises(va.InputError, match="too large"):
            va.load(file)


def test_no_detail_of_the_patient_is_kept_or_quoted(tmp_path, caplog):
    write_series(tmp_path / "a", [0, 1, 3])
    whole, rng, seen = dicom(VOXELS[0]), random.Random(0), []
    with warnings.catch_warnings(record=True) as caught, caplog.at_level(logging.INFO):
        warnings.simplefilter("always")
        data = va.open_dataset(tmp_path)
        seen += [data.notes, data.problems, pickle.dumps(data), pickle.dumps(data.explained(0))]
        for _ in range(300):  # a damaged length makes an element swallow those after it
            damaged = bytearray(whole)
            damaged[rng.randrange(132, len(whole) - 96)] = rng.choice([0, 40, 90, 200, rng.randrange(256)])
            try:
                va.load(MemoryFile("a", bytes(damaged)))
            except va.InputError as error:
                seen += [error, error.__cause__]
    assert SECRET not in f"{seen} {[str(warning.message) for warning in caught]} {caplog.text}"


def test_files_that_hold_no_picture_say_what_they_are():
    for name, what in [
        ("rtstruct", "structure set"),
        ("liver_1frame", "segmentation"),
        ("rtplan", "no picture"),
    ]:
        with pytest.raises(va.InputError, match=what):
            va.load(SCANNER_FILES / f"{name}.dcm")


@pytest.mark.parametrize("masks", ["data/{split}/c{case}/labels", "data/labels/{split}/c{case}"])
def test_thousands_of_series_under_one_folder_find_their_masks_quickly(masks, monkeypatch):
    monkeypatch.setattr(grouping, "_holds_ids", lambda files: True)
    monkeypatch.setattr(grouping, "group_files", lambda name, signature, files: files)
    series, expected = {}, {}
    for case in range(8000):
        split = ("train", "test")[case % 2]
        folder = f"data/{split}/c{case}/ct"
        series[f"{folder}.dcm"] = [f"{folder}/0.dcm"]
        expected[f"{folder}_mask.dcm"] = [f"{folder}/0.dcm", masks.format(split=split, case=case) + "/0.png"]
    result, start = grouping.Grouping(), time.process_time()
    grouping._join_slice_masks(series, {name for pair in expected.values() for name in pair}, str, result)
    assert time.process_time() - start < 4
    assert result.groups == expected
