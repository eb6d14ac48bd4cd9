"""Whatever layout opens, `vizaug apply` writes a folder that opens as the augmented samples."""

import csv
import dataclasses
import shutil
import warnings
from pathlib import Path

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
        if field.name == "extras":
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
    unread = {problem.name for problem in data.problems} - set(data.names)
    assert apply(LAYOUTS / case / "data", tmp_path) == bool(unread)
    with warnings.catch_warnings(action="ignore"):
        for found, wanted in written_pairs(data, tmp_path / "out", FLIP):
            assert_same(found, wanted)
