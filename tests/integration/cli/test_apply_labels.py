"""What `vizaug apply` carries over besides pixels and outlines."""

import json

import numpy as np
import pytest
import yaml
from dataset_files import coco, ids, mask, picture
from picture_files import saved

import vizaug as va
from vizaug.cli import main
from vizaug.cli.apply.object_encoding import encode_yolo_labels

FLIP = va.Compose([va.RandomFlip(p=1)])


@pytest.fixture
def applied(tmp_path):
    def applied(files, pipe=FLIP, *flags):
        for name, content in files.items():
            (path := tmp_path / "data" / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content.data)
        pipe.save(recipe := tmp_path / "recipe.json")
        main(["apply", str(tmp_path / "data"), str(tmp_path / "out"), "--recipe", str(recipe), *flags])
        return tmp_path / "out"

    return applied


def named_rows(path):
    document = json.loads(path.read_text())
    names = {category["id"]: category["name"] for category in document["categories"]}
    return [(names[row["category_id"]], row["iscrowd"]) for row in document["annotations"]]


def with_crowd():
    document = json.loads(coco({"a.png": 1}))
    cat = document["annotations"][0]
    document["annotations"] += [cat | {"id": 5, "category_id": 2, "iscrowd": 1}, cat | {"id": 6}]
    return json.dumps(document)


@pytest.mark.parametrize(
    ("step", "crowd", "other"),
    [(va.Mosaic(32), "dog", "cat"), (va.RandomFlip(p=1, swap_classes=[1, 2]), "cat", "dog")],
)
def test_crowds_stay_crowds(applied, step, crowd, other):
    files = {}
    for split in ("train", "val"):
        files |= {f"{split}/a.png": picture(1), f"{split}/x.json": with_crowd()}
    out = applied(files, va.Compose([step]), "--copies", "3")
    assert set(named_rows(out / "train/annotations.json")) == {(crowd, 1), (other, 0)}
    assert named_rows(out / "val/annotations.json") == [("cat", 0), ("dog", 1), ("cat", 0)]


def test_categories_stay_whole_even_if_they_share_a_name(applied):
    categories = [
        {"id": 0, "name": "cells", "supercategory": "none"},
        {"id": 1, "name": "cells", "supercategory": "cells", "keypoints": ["a", "b"], "skeleton": [[1, 2]]},
    ]
    document = json.loads(coco({"a.png": 1})) | {"categories": categories}
    out = applied({"a.png": picture(1), "_annotations.coco.json": json.dumps(document)})
    assert json.loads((out / "annotations.json").read_text())["categories"] == categories
    assert va.open_dataset(out)[0].box_labels.tolist() == [1]


def test_files_that_give_two_classes_one_number_keep_them_apart(applied):
    files = {}
    for split, name in (("train", "cat"), ("val", "dog")):
        files |= {f"{split}/a.png": picture(1), f"{split}/x.json": coco({"a.png": 1}, [(1, name)])}
    out = applied(files)
    assert [named_rows(out / split / "annotations.json") for split in ("train", "val")] == [
        [("cat", 0)],
        [("dog", 0)],
    ]


def test_difficult_objects_stay_difficult(applied):
    objects = "".join(
        f"<object><name>cat</name><difficult>{flag}</difficult><bndbox><xmin>{left}</xmin><ymin>5</ymin>"
        f"<xmax>{left + 2}</xmax><ymax>9</ymax></bndbox></object>"
        for left, flag in ((1, 0), (8, 1), (11, 0))
    )
    files = {"JPEGImages/a.png": picture(1), "Annotations/a.xml": f"<annotation>{objects}</annotation>"}
    out = applied(files, va.Compose([va.CenterCrop(10)]))  # it cuts off the first object
    rows = json.loads((out / "annotations.json").read_text())["annotations"]
    assert [(row["difficult"], row["iscrowd"]) for row in rows] == [(1, 0), (0, 0)]
    assert va.open_dataset(out)[0].difficult.tolist() == [True, False]


def test_a_crowd_is_not_written_as_one_yolo_object():
    boxes = [[0, 0, 4, 4], [4, 4, 8, 8]]
    sample = va.Sample(np.zeros((8, 8)), boxes=boxes, box_labels=[1, 1], crowd=[True, False])
    assert encode_yolo_labels(sample, {1: 0}, 3) == b"0 0.75 0.75 0.5 0.5\n"


FACE = {
    "images/a.png": picture(1),
    "labels/a.txt": "0 .5 .5 .9 .6 .5 .5 .1 .4 .6 .3",
    "data.yaml": "names: [face]\nkpt_shape: [3, 2]\nflip_idx: [0, 2, 1]",
}


def yolo_keypoints(out):
    return np.loadtxt(out / "labels/a_aug0.txt")[5:].reshape(-1, 2)


def test_a_flip_follows_flip_idx(applied, capsys):
    out = applied(FACE)
    np.testing.assert_allclose(yolo_keypoints(out), [[0.5, 0.5], [0.4, 0.3], [0.9, 0.4]], atol=1e-6)
    assert yaml.safe_load((out / "data.yaml").read_text())["flip_idx"] == [0, 2, 1]
    assert "Warning" not in capsys.readouterr().err


def test_a_flip_swaps_cocos_left_and_right(applied):
    document = json.loads(coco({"a.png": 1}))
    document["categories"][0]["keypoints"] = ["left_eye", "right_eye"]
    document["annotations"][0]["keypoints"] = [15, 1, 2, 3, 2, 1]
    out = applied({"a.png": picture(1), "x.json": json.dumps(document)})
    (row,) = json.loads((out / "annotations.json").read_text())["annotations"]
    assert row["keypoints"] == [17, 2, 1, 5, 1, 2]
    assert va.open_dataset(out)[0].flip_idx == (1, 0)


def test_a_cut_off_keypoint_is_missing_to_ultralytics(applied):
    out = applied(FACE, va.Compose([va.CenterCrop(10)]))
    points = yolo_keypoints(out)
    assert (points < 0).any(1).tolist() == [False, True, False]
    assert points.min() >= -0.01  # below that, it drops the whole picture as corrupt
    assert va.open_dataset(out)[0].keypoints[0, :, 2].tolist() == [1, 0, 1]


def test_padding_is_ignored_where_class_0_is_no_background(applied):
    truth, files = ids(1, 2), {"class_names.txt": "road\ncar\nsky"}
    for split in ("train", "val"):
        files |= {f"{split}/images/a.png": picture(1), f"{split}/masks/a.png": saved(truth)}
    padded, copied = va.open_dataset(applied(files, va.Compose([va.Pad((20, 20))])))
    assert padded.mask.tolist() == np.pad(truth, [(2, 2), (0, 0)], constant_values=255).tolist()
    assert copied.mask.tolist() == truth.tolist()
    for sample in (padded, copied):
        assert (sample.classes, sample.ignore) == ({0: "road", 1: "car", 2: "sky"}, 255)


def test_padding_opens_again_where_classes_count_from_one(applied):
    truth = ids(1, 2) + 1
    out = applied({"images/a.png": picture(1), "masks/a.png": saved(truth)}, va.Compose([va.Pad((20, 20))]))
    sample = va.open_dataset(out)[0]
    assert (sample.mask.tolist(), sample.classes[0]) == (np.pad(truth, [(2, 2), (0, 0)]).tolist(), "padding")


def test_padding_with_a_class_warns(applied, capsys):
    applied({"images/a.png": picture(1), "masks/a.png": mask(255)}, va.Compose([va.Pad(24)], mask_fill=255))
    assert "any padding is labelled 'foreground'" in capsys.readouterr().err


def test_a_doubtful_file_is_written_with_a_warning(applied, capsys):
    out = applied(
        {"a.png": picture(1), "x.json": coco({"a.png": 1}).replace("[0, 0, 20, 4]", "[0, 0, 90, 4]")}
    )
    assert "Warning: x.json: 1 of the picture's boxes reach outside" in capsys.readouterr().err
    assert len(va.open_dataset(out)) == 1
