"""Whatever layout opens, `vizaug apply` writes a folder that opens as the augmented samples."""

import csv
import dataclasses
import gzip
import json
import shutil
import warnings
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import vizaug as va
from vizaug.cli import main
from vizaug.cli.apply.job import ApplyJob
from vizaug.cli.apply.object_encoding import encode_yolo_labels
from vizaug.core.errors import InputError

LAYOUTS = Path(__file__).parents[2] / "data" / "layouts"
CASES = sorted(path.parent.name for path in LAYOUTS.glob("*/expected.json"))
FLIP = va.Compose([va.RandomFlip(p=1)])


def apply(source, tmp_path, pipe=FLIP, flags=("--all-splits",)):
    pipe.save(recipe := tmp_path / "recipe.json")
    try:
        main(["apply", str(source), str(tmp_path / "out"), "--recipe", str(recipe), *flags])
    except SystemExit as error:
        return error.code
    return 0


def open_or_skip(folder):
    try:
        return va.open_dataset(folder)
    except InputError:
        pytest.skip("This layout is refused on opening.")


def written_pairs(data, out, pipe):
    """Each output as it reopens, and as the pipeline gives it."""
    copy = va.open_dataset(out)
    rows = list(csv.DictReader((out / "manifest.csv").read_text().splitlines()))
    assert sorted(copy.names) == sorted(row["image"] for row in rows)
    assert {row["source"] for row in rows} == set(data.names)
    for row in rows:
        source = data[data.names.index(row["source"])]
        yield copy[copy.names.index(row["image"])], pipe(source, seed=int(row["seed"]))


def assert_same(found, wanted):
    for field in dataclasses.fields(va.Sample):
        ours, theirs = getattr(found, field.name), getattr(wanted, field.name)
        if field.name == "name":
            continue
        if field.name == "crowd" and theirs is None:  # COCO has this flag for every object
            assert ours is None or not ours.any()
        elif field.name == "extras":
            assert {name: extra.kind for name, extra in ours.items()} == {
                n: e.kind for n, e in theirs.items()
            }
            for name, extra in theirs.items():
                assert_close(ours[name].data, extra.data, rtol=0, atol=0, equal_nan=True)
        elif field.name == "instances":
            assert len(ours or ()) == len(theirs or ())
            for first, second in zip(ours or (), theirs or (), strict=True):
                assert_close(first, second, rtol=0, atol=0.002)
        elif field.name == "keypoints" and theirs is not None:
            assert_close(ours * (ours[..., 2:] > 0), theirs * (theirs[..., 2:] > 0), rtol=0, atol=0.002)
        elif isinstance(theirs, torch.Tensor):
            slack = 0 if field.name == "image" else 0.002
            assert ours is not None, field.name
            assert_close(ours, theirs, rtol=0, atol=slack, msg=lambda text: f"{field.name}: {text}")  # noqa: B023
        else:
            assert ours == theirs, field.name


@pytest.mark.parametrize("case", CASES)
def test_a_flipped_layout_reopens_field_by_field(case, tmp_path):
    data = open_or_skip(LAYOUTS / case / "data")
    status = apply(LAYOUTS / case / "data", tmp_path)
    data = data.surveyed()
    unread = {problem.name for problem in data.problems} - set(data.names)
    assert status == bool(unread)
    if not len(data):
        return
    with warnings.catch_warnings(action="ignore"):
        for found, wanted in written_pairs(data, tmp_path / "out", FLIP):
            assert_same(found, wanted)


@pytest.mark.parametrize(
    "case",
    [
        "change_pairs",
        "coco_keypoints_beside_instances",
        "coco_panoptic",
        "csv_one_label",
        "dicom_series_png_masks",
        "mask_file_per_object",
    ],
)
def test_a_change_to_any_file_changes_a_checksum(case, tmp_path):
    def checksums():
        job = ApplyJob(data, FLIP, 1, 0, True, "cpu")
        return [job.inputs_checksum(index) for index in range(len(data))]

    data = va.open_dataset(folder := shutil.copytree(LAYOUTS / case / "data", tmp_path / "data"))
    before = checksums()
    for path in filter(Path.is_file, folder.rglob("*")):
        contents = path.read_bytes()
        path.write_bytes(contents + b"\n")
        assert checksums() != before, path
        path.write_bytes(contents)


def test_a_field_without_a_writer_is_refused_before_anything_is_written(tmp_path, monkeypatch, capsys):
    @dataclasses.dataclass(frozen=True, eq=False)
    class Captioned(va.Sample):
        caption: str = "a leaf"

    def explained(self, index):
        return dataclasses.replace(loaded, sample=Captioned(loaded.sample.image))

    loaded = va.open_dataset(folder := LAYOUTS / "voc_zero_based" / "data").explained(0)
    monkeypatch.setattr(va.Dataset, "explained", explained)
    assert apply(folder, tmp_path) == 2
    assert "cannot write its `caption`" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_extras_of_every_kind_reopen_exactly_after_padding(tmp_path):
    random = np.random.default_rng(0)
    arrays = {
        "images": random.integers(0, 255, (20, 24, 3), np.uint8),
        "later": random.integers(0, 255, (20, 24, 3), np.uint8),
        "height": random.random((20, 24), np.float32),
        "motion": random.normal(size=(20, 24, 2)).astype(np.float32),
        "parts": random.integers(0, 3, (20, 24), np.uint8),
    }
    for name, array in arrays.items():
        (tmp_path / "data" / name).mkdir(parents=True)
        for stem in "ab":
            np.save(tmp_path / "data" / name / f"{stem}.npy", array)
    roles = dict(zip(arrays, ("image", "extra_image", "values", "flow", "extra_mask"), strict=True))
    va.Labels("none", {}, roles=roles).save(tmp_path / "data" / "vizaug-labels.json")
    pipe = va.Compose([va.RandomRotation((20, 40))])
    assert apply(tmp_path / "data", tmp_path, pipe) == 0
    for found, wanted in written_pairs(va.open_dataset(tmp_path / "data"), tmp_path / "out", pipe):
        assert len(found.extras) == 4
        assert found.extras["height"].data.isnan().any()
        assert_same(found, wanted)


@pytest.mark.parametrize("case", ["yolo_obb", "dota", "cvat_xml_boxes"])
def test_turned_boxes_keep_four_corners_where_the_edge_cuts_them(case, tmp_path):
    pipe = va.Compose([va.RandomAffine(45, translate=(0.4, 0.4), scale=(1.2, 1.8))])
    assert apply(LAYOUTS / case / "data", tmp_path, pipe, ["--all-splits", "--copies", "6"]) == 0
    for found, wanted in written_pairs(va.open_dataset(LAYOUTS / case / "data"), tmp_path / "out", pipe):
        corners = wanted.oriented_boxes[(wanted.boxes[:, 2:] > wanted.boxes[:, :2]).all(1)]
        assert found.oriented_boxes.shape == corners.shape
        if case != "yolo_obb":
            assert_close(found.oriented_boxes, corners, rtol=0, atol=0.002)


def test_missing_data_and_its_value_range_survive_a_rotation(tmp_path):
    folder, pipe = LAYOUTS / "geotiff_nodata_lowest_float" / "data", va.Compose([va.RandomRotation((20, 40))])
    assert apply(folder, tmp_path, pipe) == 0
    for found, wanted in written_pairs(va.open_dataset(folder), tmp_path / "out", pipe):
        assert found.value_range == wanted.value_range
        assert torch.equal(found.nodata, wanted.nodata)


def test_a_cut_yolo_box_is_shortened_along_its_own_sides():
    corners = [[[-30, 10], [-20, 0], [20, 40], [10, 50]]]
    sample = va.Sample(torch.zeros(1, 100, 100), oriented_boxes=corners, box_labels=[1])
    assert encode_yolo_labels(sample, {1: 0}, 3) == b"0 -0.1 0.3 0 0.2 0.2 0.4 0.1 0.5\n"


@pytest.mark.parametrize("case", ["dicom_series", "dicom_monochrome1_png_masks"])
def test_no_patient_is_named_in_the_copy_of_a_validation_scan(case, tmp_path):
    pydicom = pytest.importorskip("pydicom")
    for split in ("train", "val"):
        for path in shutil.copytree(LAYOUTS / case / "data", tmp_path / "data" / split).rglob("*.dcm"):
            scan = pydicom.dcmread(path)
            scan.PatientName = scan.PatientID = "Lovelace"
            scan.save_as(path)
    assert apply(tmp_path / "data", tmp_path, flags=()) == 0
    assert any((tmp_path / "out" / "val" / "images").iterdir())
    for path in filter(Path.is_file, (tmp_path / "out").rglob("*")):
        assert b"Lovelace" not in (gzip.decompress if path.suffix == ".gz" else bytes)(path.read_bytes())


def test_mixed_labels_reopen_as_the_heaviest_class_and_keep_their_weights_in_the_manifest(tmp_path):
    assert apply(LAYOUTS / "csv_one_label" / "data", tmp_path, va.Compose([va.MixUp()])) == 0
    copy = va.open_dataset(tmp_path / "out")
    for row in csv.DictReader((tmp_path / "out" / "manifest.csv").read_text().splitlines()):
        assert copy[copy.names.index(row["image"])].label == np.argmax(json.loads(row["label"]))
