"""NRRD and MetaImage, checked against what SimpleITK and pynrrd write."""

import gzip
import traceback
from pathlib import Path

import nrrd
import numpy as np
import pytest
from upload_files import zipped

import vizaug as va
from vizaug.io.source import MemoryFile

ITK_FILES = Path(__file__).parents[2] / "data" / "itk"  # SimpleITK 2.6 wrote VOXELS into these
VOXELS = np.arange(240).reshape(5, 6, 8)  # slice, row, column
SPACE = {
    "space": "left-posterior-superior",
    "space directions": np.diag([1.0, 2, 3]),
    "space origin": [0, 0, 0],
}
HEADER = "ObjectType = Image\nNDims = 3\nDimSize = 8 6 5\nElementType = MET_UCHAR\nElementDataFile = {}\n"


@pytest.mark.parametrize("suffix", ["mha", "mhd", "nrrd", "nhdr"])
@pytest.mark.parametrize(("dtype", "channels"), [("i2", 1), ("u1", 3)])  # the first is compressed
def test_what_itk_writes_is_read(suffix, dtype, channels):
    expected = np.stack([VOXELS.T + channel for channel in range(channels)]).astype(dtype)
    files = [MemoryFile(path.name, path.read_bytes()) for path in ITK_FILES.glob(f"{suffix}_{dtype}.*")]
    data = va.open_dataset(zipped("set.zip", files))
    assert (len(data), data.problems) == (1, [])
    for sample in (va.load(ITK_FILES / f"{suffix}_{dtype}.{suffix}"), data[0]):
        np.testing.assert_array_equal(sample.image, expected, strict=True)
        # ITK's TransformIndexToPhysicalPoint gives (5.6, -8.3, 26.25), in LPS.
        np.testing.assert_allclose(sample.affine.numpy() @ (7, 5, 4, 1), (-5.6, 8.3, 26.25, 1))


@pytest.mark.parametrize("suffix", ["mha", "nrrd"])
def test_two_axes_are_a_picture(suffix):
    np.testing.assert_array_equal(va.load(ITK_FILES / f"flat.{suffix}").image, VOXELS[:1])


@pytest.mark.parametrize("encoding", ["raw", "ascii", "bzip2"])
def test_nrrd_encodings(tmp_path, encoding):
    nrrd.write(str(tmp_path / "a.nrrd"), VOXELS.T.astype(">u2"), {"encoding": encoding})
    np.testing.assert_array_equal(va.read_volume(tmp_path / "a.nrrd")[0], VOXELS.T)


@pytest.mark.parametrize(
    "written", ["../outside.raw", "{}/outside.raw", "sub/../../outside.raw", "..\\outside.raw"]
)
def test_a_data_file_outside_the_folder_is_never_read(tmp_path, written):
    (tmp_path / "outside.raw").write_bytes(bytes(VOXELS.size))
    (tmp_path / "set" / "sub").mkdir(parents=True)
    (tmp_path / "set" / "a.mhd").write_text(HEADER.format(written.format(tmp_path)))
    with pytest.raises(va.InputError, match=r"outside\.raw', is missing"):
        va.load(tmp_path / "set" / "a.mhd")
    with pytest.raises(va.InputError, match=r"outside\.raw', is missing"):
        va.open_dataset(tmp_path / "set")


def test_a_header_in_memory_opens_no_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.raw").write_bytes(bytes(VOXELS.size))
    with pytest.raises(va.InputError, match="is missing"):
        va.load(MemoryFile(str(tmp_path / "a.mhd"), HEADER.format("a.raw").encode()))


@pytest.mark.parametrize(
    ("sizes", "data", "message"),
    [
        ("9000 9000 9000", b"", "too large"),
        ("2 2 2", gzip.compress(bytes(10**6)), "more voxels than its header"),
        ("2 2 2", gzip.compress(bytes(7)), "voxels are missing"),
        ("2 2 2", gzip.compress(bytes(8))[:-4], "end is missing"),
    ],
    ids=["huge", "long", "short", "cut"],
)
def test_wrong_sizes_are_refused(sizes, data, message):
    header = f"NRRD0004\ntype: uchar\ndimension: 3\nsizes: {sizes}\nencoding: gzip\n\n"
    with pytest.raises(va.InputError, match=message):
        va.load(MemoryFile("a.nrrd", header.encode() + data))


def write_case(folder, name, layers, segments, **space):
    """`segments` are (name, layer, value)."""
    nrrd.write(str(folder / f"{name}.nrrd"), VOXELS.T.astype("i2"), SPACE)
    header = SPACE | space
    if layers.ndim == 4:
        header["space directions"] = np.vstack([np.full(3, np.nan), header["space directions"]])
    for number, values in enumerate(segments):
        fields = zip(("ID", "Name", "Layer", "LabelValue"), (number, *values), strict=True)
        header |= {f"Segment{number}_{key}": str(value) for key, value in fields}
    path = folder / f"{name}.seg.nrrd"
    nrrd.write(str(path), layers.astype("u1"), header)
    path.write_bytes(path.read_bytes().replace(b":=Hoehle", ":=Höhle".encode()))  # pynrrd writes only ASCII


def test_segments_are_matched_by_name_across_files(tmp_path):
    ids = VOXELS.T % 3
    write_case(tmp_path, "a", ids, [("liver", 0, 1), ("Hoehle", 0, 2)])
    write_case(tmp_path, "b", ids, [("Hoehle", 0, 1), ("spleen", 0, 2)])
    data = va.open_dataset(tmp_path)
    for sample, names in zip(data, [("liver", "Höhle"), ("Höhle", "spleen")], strict=True):
        found = np.vectorize(sample.classes.get)(sample.mask.numpy())
        np.testing.assert_array_equal(found, np.array(["background", *names])[ids])
    renamed = data.with_labels(data.labels.renamed({1: "other"}))
    assert renamed[1].mask.equal(data[1].mask)


def test_layers_in_a_flipped_part_of_the_scan_are_merged(tmp_path):
    layers = np.zeros((2, 3, 2, 2))
    layers[0, :2], layers[1, 1:] = 1, 1
    space = {"space directions": np.diag([-1.0, 2, 3]), "space origin": [4, 2, 9]}
    write_case(tmp_path, "a", layers, [("liver", 0, 1), ("tumour", 1, 1)], **space)
    with pytest.warns(UserWarning, match="overlap in 4 voxels"):
        sample = va.load(tmp_path / "a.nrrd", tmp_path / "a.seg.nrrd")
    expected = np.zeros((8, 6, 5))
    expected[4, 1:3, 3:], expected[2:4, 1:3, 3:] = 1, 2
    np.testing.assert_array_equal(sample.mask, expected)
    assert sample.classes == {0: "background", 1: "liver", 2: "tumour"}


@pytest.mark.parametrize(
    "field",
    [
        "DimSize",
        "Offset",
        "ElementSpacing",
        "TransformMatrix",
        "HeaderSize",
        "ElementNumberOfChannels",
        "Segment0_Layer",
        "Segment0_LabelValue",
    ],
)
def test_a_bad_field_is_named_but_not_quoted(field, tmp_path):
    text = "PatientName=Doe"
    if field.startswith("Segment"):
        path = tmp_path / "a.nrrd"
        header = "NRRD0004\ntype: uchar\ndimension: 3\nsizes: 4 4 4\nencoding: raw\n"
        header += f"Segment0_ID:=a\n{field}:={text}\n\n"
    else:
        path = tmp_path / "a.mha"
        header = "NDims = 3\nDimSize = 4 4 4\nElementType = MET_UCHAR\n"
        header += f"{field} = {text}\nElementDataFile = LOCAL\n"
    path.write_bytes(header.encode() + bytes(64))
    with pytest.raises(va.InputError, match=f"its field {field} is not valid") as caught:
        va.load(path)
    assert text not in "".join(traceback.format_exception(caught.value))
