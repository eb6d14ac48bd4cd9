import csv
import json
import os
import signal
import subprocess
import sys
import time

import nibabel
import numpy as np
import pytest
import tifffile
import torch
import yaml
from PIL import Image
from pycocotools.coco import COCO
from torch.testing import assert_close

import vizaug as va
from vizaug.cli import main

PIPE = va.Compose(
    [va.RandomCrop(20), va.RandomRotation(20), va.RandomFlip(), va.ColorJitter(0.3)], mask_fill=255
)
TRIANGLE = [8.0, 6.0, 22.0, 8.0, 14.0, 18.0]


def save(path, array):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(array).save(path)


def photo(path, seed=0):
    save(path, np.random.default_rng(seed).integers(0, 256, (24, 30, 3), dtype=np.uint8))


def with_masks(root, train=4):
    for index, split in enumerate(["train"] * train + ["val"]):
        photo(root / split / f"images/{index}.jpg", index)
        save(root / split / f"masks/{index}.png", (np.indices((24, 30)).sum(0) // 9 % 3).astype(np.uint8))
    return root


@pytest.fixture
def apply(tmp_path):
    def apply(data, out="out", *flags, pipe=PIPE):
        """The exit status."""
        pipe.save(tmp_path / "recipe.json")
        try:
            main(["apply", str(data), str(tmp_path / out), "--recipe", str(tmp_path / "recipe.json"), *flags])
        except SystemExit as stop:
            return stop.code
        return 0

    return apply


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def pairs(data, out, pipe=PIPE):
    """Each written sample as it opens again, and what the library gives for its manifest row."""
    source, written = va.open_dataset(data), va.open_dataset(out)
    rows = list(csv.DictReader((out / "manifest.csv").open()))
    assert (sorted(written.names), written.problems) == (sorted(row["image"] for row in rows), [])
    for row in rows:
        names = [row["source"], *json.loads(row.get("partners") or "[]")]
        batch = [source[source.names.index(name)] for name in names]
        expected = pipe.batch(batch, seed=int(row["seed"]))[0] if row["seed"] else batch[0]
        yield written[written.names.index(row["image"])], expected


def test_training_is_augmented_as_the_manifest_says_and_the_rest_is_copied(apply, tmp_path):
    data = with_masks(tmp_path / "data")
    before = contents(data)
    assert apply(data, "out", "--copies", "2") == 0
    for found, expected in pairs(data, tmp_path / "out"):
        assert_close((found.image, found.mask), (expected.image, expected.mask))
        assert (found.classes, found.ignore) == (expected.classes, 255)
    assert {name: len(each) for name, each in va.open_dataset(tmp_path / "out").splits.items()} == {
        "train": 8,
        "val": 1,
    }
    assert (tmp_path / "out/val/images/4.jpg").read_bytes() == before["val/images/4.jpg"]
    assert contents(data) == before


def test_workers_and_shards_change_nothing(apply, tmp_path):
    data, pipe = with_masks(tmp_path / "data"), va.Compose([va.Mosaic(32), va.GaussianNoise()])
    apply(data, "whole", pipe=pipe)
    apply(data, "workers", "--workers", "2", pipe=pipe)
    for shard in ("2/3", "0/3", "1/3"):
        apply(data, "shards", "--shard", shard, pipe=pipe)
    assert contents(tmp_path / "whole") == contents(tmp_path / "workers") == contents(tmp_path / "shards")
    for found, expected in pairs(data, tmp_path / "whole", pipe):
        assert_close(found.image, expected.image)


def test_a_killed_run_leaves_whole_files_and_resumes(apply, tmp_path):
    data, out = with_masks(tmp_path / "data", train=40), tmp_path / "killed"
    apply(data, "whole", "--copies", "3")
    command = ["apply", str(data), str(out), "--recipe", str(tmp_path / "recipe.json"), "--copies", "3"]
    with subprocess.Popen([sys.executable, "-m", "vizaug", *command], stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and len(list(out.glob("train/images/*"))) < 5:
            time.sleep(0.005)
        process.kill()
    whole, partial = contents(tmp_path / "whole"), contents(out)
    kept = {name: each for name, each in partial.items() if not name.startswith(".vizaug/drafts")}
    assert 5 <= len(kept) < len(whole)
    assert kept.items() <= whole.items()
    first = next(out.glob("train/images/0_*"))
    written = first.stat().st_mtime_ns
    assert apply(data, "killed", "--copies", "3") == 0
    assert (contents(out), first.stat().st_mtime_ns) == (whole, written)


@pytest.mark.skipif(sys.platform == "win32", reason="needs process groups")
def test_workers_end_when_their_parent_is_killed(tmp_path):
    data, out, recipe = with_masks(tmp_path / "data", train=40), tmp_path / "out", tmp_path / "recipe.json"
    va.Compose([va.Resize((300, 300)), va.GaussianNoise()]).save(recipe)  # more than a pipe holds
    command = ["-m", "vizaug", "apply", str(data), str(out), "--recipe", str(recipe), "--workers", "2"]
    with subprocess.Popen(
        [sys.executable, *command], stderr=subprocess.PIPE, start_new_session=True
    ) as process:
        while process.poll() is None and not any(out.glob("train/images/*")):
            time.sleep(0.005)
        process.kill()
        try:
            process.communicate(timeout=20)  # the workers hold its other end
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            raise
    assert process.returncode == -signal.SIGKILL


def test_nothing_is_overwritten(apply, tmp_path, capsys):
    data = with_masks(tmp_path / "data")
    apply(data)
    before = contents(tmp_path)
    for out, flags, cause in [
        ("out", ["--seed", "1"], "another run, which differs in: seed"),
        ("data", [], "inside DATA"),
        ("data/more", [], "inside DATA"),
        (".", [], "holds other files"),
    ]:
        assert apply(data, out, *flags) == 2
        assert cause in capsys.readouterr().err
    assert contents(tmp_path) == before


def test_a_bad_file_is_reported_and_skipped(apply, tmp_path, capsys):
    data = with_masks(tmp_path / "data")
    (data / "train/images/1.jpg").write_bytes(b"nothing")
    save(data / "train/images/small.png", np.zeros((5, 5, 3), np.uint8))
    save(data / "train/masks/small.png", np.zeros((5, 5), np.uint8))
    assert apply(data) == 1
    errors = capsys.readouterr().err
    assert "Skipped train/images/1.jpg" in errors
    assert "Skipped train/images/small.png: RandomCrop-1" in errors
    assert len(va.open_dataset(tmp_path / "out")) == 4


def assert_same_objects(found, expected):
    assert_close((found.boxes, found.box_labels), (expected.boxes, expected.box_labels), atol=2e-3, rtol=0)
    assert_close(found.image, expected.image)
    assert found.classes == expected.classes


def test_coco_keeps_its_category_numbers(apply, tmp_path):
    data = tmp_path / "data"
    photo(data / "=a.jpg")
    common = {"image_id": 9, "bbox": [8, 6, 14, 12], "keypoints": [15, 12, 2]}
    runs = {"size": [24, 30], "counts": [24 * 12, 24 * 6, 24 * 12]}
    document = {
        "images": [{"id": 9, "file_name": "=a.jpg", "width": 30, "height": 24}],
        "categories": [{"id": 0, "name": "cat"}, {"id": 17, "name": "dog"}],
        "annotations": [
            {"id": 1, "category_id": 0, "segmentation": [TRIANGLE], **common},
            {"id": 2, "category_id": 17, "segmentation": runs, **common, "bbox": [12, 0, 6, 24]},
        ],
    }
    (data / "instances.json").write_text(json.dumps(document))
    assert apply(data) == 0
    coco, written = COCO(tmp_path / "out/annotations.json"), va.open_dataset(tmp_path / "out")[0]
    (row,) = csv.DictReader((tmp_path / "out/manifest.csv").open())
    expected = PIPE(va.open_dataset(data)[0], seed=int(row["seed"]))
    assert row["source"] == "'=a.jpg"
    assert [each["category_id"] for each in coco.anns.values()] == [0, 17]
    assert_close(torch.from_numpy(coco.annToMask(coco.anns[2])).bool(), expected.instances[1])
    assert_same_objects(written, expected)
    assert_close((written.mask, written.keypoints), (expected.mask, expected.keypoints), atol=2e-3, rtol=0)


@pytest.mark.parametrize(
    ("row", "settings"),
    [
        ("0.5 0.5 0.3 0.3", {}),
        ("0.4 0.4 0.6 0.4 0.5 0.6", {}),
        ("0.5 0.5 0.3 0.3 0.5 0.45", {"kpt_shape": [1, 2]}),
    ],
    ids=["box", "polygon", "pose"],
)
def test_yolo_stays_yolo(apply, tmp_path, row, settings):
    data, pipe = tmp_path / "data", va.Compose([va.RandomFlip(p=1), va.Pad(40)])
    for split in ("train", "valid"):
        photo(data / split / "images/a.jpg")
        (data / split / "labels").mkdir()
        (data / split / "labels/a.txt").write_text(f"2 {row}\n")
    (data / "data.yaml").write_text(
        yaml.safe_dump({"train": "../train/images", "names": ["x", "y", "z: é"], **settings})
    )
    assert apply(data, pipe=pipe) == 0
    for found, expected in pairs(data, tmp_path / "out", pipe):
        assert_same_objects(found, expected)
        assert_close(found.keypoints, expected.keypoints, atol=2e-3, rtol=0)
    assert {path.read_text().split()[0] for path in tmp_path.glob("out/*/labels/*.txt")} == {"2"}
    assert yaml.safe_load((tmp_path / "out/data.yaml").read_text(encoding="utf-8"))["names"][2] == "z: é"


def test_voc_boxes_become_coco(apply, tmp_path):
    data = tmp_path / "data"
    photo(data / "JPEGImages/a.jpg")
    (data / "Annotations").mkdir()
    box = "<bndbox><xmin>10</xmin><ymin>8</ymin><xmax>20</xmax><ymax>16</ymax></bndbox>"
    (data / "Annotations/a.xml").write_text(
        f"<annotation><object><name>cat</name>{box}</object></annotation>"
    )
    assert apply(data) == 0
    assert va.open_dataset(tmp_path / "out").annotation_format == "coco"
    for found, expected in pairs(data, tmp_path / "out"):
        assert_same_objects(found, expected)


def test_class_folders_stay_and_floats_are_exact(apply, tmp_path):
    data, pipe = tmp_path / "data", va.Compose([va.RandomFlip(), va.Normalize(0.5, 0.2)])
    for name in ("cat/1.jpg", "dog/1.jpg"):
        photo(data / name)
    assert apply(data, pipe=pipe) == 0
    for found, expected in pairs(data, tmp_path / "out", pipe):
        assert_close(found.image, expected.image, rtol=0, atol=0)
        assert (found.label, found.classes) == (expected.label, expected.classes)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
@pytest.mark.parametrize("extra", ["unspecified", "unassalpha"])
def test_a_fourth_band_is_alpha_only_if_it_was(apply, tmp_path, dtype, extra):
    bands = np.random.default_rng(0).integers(0, 256, (24, 30, 4)).astype(dtype)
    (tmp_path / "data").mkdir()
    tifffile.imwrite(tmp_path / "data/a.tif", bands, photometric="rgb", extrasamples=[extra])
    assert apply(tmp_path / "data", pipe=va.Compose([va.RandomFlip(p=1)])) == 0
    (written,) = va.open_dataset(tmp_path / "out")
    assert written.alpha == (extra == "unassalpha")
    np.testing.assert_array_equal(written.image.permute(1, 2, 0).numpy(), bands[:, ::-1], strict=True)


def test_multispectral_yolo_pictures_keep_a_page_for_each_band(apply, tmp_path):
    bands, data = np.random.default_rng(0).integers(0, 256, (5, 24, 30), dtype=np.uint8), tmp_path / "data"
    for folder in ("images", "labels"):
        (data / folder).mkdir(parents=True)
    tifffile.imwrite(data / "images/a.tif", bands, photometric="minisblack", metadata=None)
    (data / "labels/a.txt").write_text("0 0.5 0.5 0.2 0.2")
    (data / "data.yaml").write_text("names: [cat]\nchannels: 5")
    assert apply(data, pipe=va.Compose([va.RandomFlip(p=1)])) == 0
    with tifffile.TiffFile(tmp_path / "out/images/a_aug0.tif") as file:
        np.testing.assert_array_equal([page.asarray() for page in file.pages], bands[..., ::-1])
    assert yaml.safe_load((tmp_path / "out/data.yaml").read_text())["channels"] == 5
    assert va.open_dataset(tmp_path / "out")[0].image.shape == bands.shape


def test_volumes_keep_their_channels_and_affine(apply, tmp_path):
    data, pipe = tmp_path / "data", va.Compose([va.RandomCrop((6, 6, 6)), va.RandomFlip(d=True, p=1)])
    voxels = np.random.default_rng(0).integers(-900, 900, (8, 9, 10), dtype=np.int16)
    for name, array in [
        ("imagesTr/c_0000", voxels),
        ("imagesTr/c_0001", -voxels),
        ("labelsTr/c", voxels % 3),
    ]:
        (data / name).parent.mkdir(parents=True, exist_ok=True)
        nibabel.save(nibabel.Nifti1Image(array, np.diag([1, 2, 3, 1])), data / f"{name}.nii.gz")
    assert apply(data, pipe=pipe) == 0
    for found, expected in pairs(data, tmp_path / "out", pipe):
        assert_close(
            (found.image, found.mask, found.affine), (expected.image, expected.mask, expected.affine)
        )


def test_a_pipeline_of_another_library_can_be_applied(tmp_path):
    source = (
        "from torchvision.transforms import v2\ndef make():\n    return v2.Compose([v2.CenterCrop(10)])\n"
    )
    (tmp_path / "their_pipeline.py").write_text(source)
    data = with_masks(tmp_path / "data")
    main(["apply", str(data), str(tmp_path / "out"), "--pipeline", f"{tmp_path}/their_pipeline.py:make"])
    assert_close(va.open_dataset(tmp_path / "out")[0].image, va.open_dataset(data)[0].image[:, 7:17, 10:20])
