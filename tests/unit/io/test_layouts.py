"""A generated example of each layout, as a folder, a zip and an upload."""

import json

import numpy as np
import pytest
from dataset_files import coco, colours, ids, labelme, mask, nifti, pairs, picture, voc, yolo
from picture_files import INPUTS, manifest_rows, noise, saved

from vizaug import InputError, open_dataset


def corners(data):
    """For each sample, its picture's number and its mask's first id."""
    return [(int(s.image.flatten()[0]), None if s.mask is None else int(s.mask.flatten()[0])) for s in data]


def box_labels(data):
    return [sample.box_labels.tolist() for sample in data]


@pytest.mark.parametrize(
    ("image", "label"),
    [
        ("images/{}.png", "masks/{}.png"),
        ("img_dir/train/{}.png", "ann_dir/train/{}.png"),
        ("cat{}.png", "cat{}_mask.png"),
        ("images/seg_{}.png", "masks/seg_{}.png"),
        ("images/img_{}.png", "Ground Truth/img_{}.png"),
        ("case{}/image.png", "case{}/mask.png"),
        ("train/f{}.png", "trainannot/f{}.png"),
        ("train/f{}.png", "train_labels/f{}_L.png"),
        ("training/images/{}_training.png", "training/1st_manual/{}_manual1.png"),
        ("ISIC_Input/ISIC_{}.png", "ISIC_GroundTruth/ISIC_{}_segmentation.png"),
        ("mask_data/images/{}.png", "mask_data/annotations/trimaps/{}.png"),
        ("images/no extension {}", "masks/no extension {}.PNG"),
        ("images/größe {}.png", "masks/größe {}.png"),
    ],
)
def test_masks_by_name(source, image, label):
    data = open_dataset(source(pairs(image, label)))
    assert corners(data) == [(1, 1), (2, 2), (3, 3)]
    assert data.problems == []
    assert list(data.labels.classes) == [0, 1, 2, 3]


def test_a_png_beside_a_jpeg_is_its_mask_unless_it_is_a_photograph(folder):
    photos = {f"{n}.jpg": picture(n, "JPEG") for n in (1, 2)}
    assert corners(open_dataset(folder(photos | {"1.png": mask(1), "2.png": mask(2)}))) == [(1, 1), (2, 2)]
    again = saved(noise((16, 20, 3)))
    assert len(open_dataset(folder(photos | {"1.png": again, "2.png": again}))) == 4


def test_splits_that_reuse_names_stay_apart(source):
    files = pairs("train/images/{}.png", "train/masks/{}.png")
    files |= {"val/images/1.png": picture(4), "val/masks/1.png": mask(4), "test/images/1.png": picture(5)}
    files |= {"val/images/9.png": picture(6), "train/masks/9.png": mask(1)}
    data = open_dataset(source(files))
    assert corners(data.split("val")) == [(4, 4), (6, None)]
    assert corners(data.labeled()) == [(1, 1), (2, 2), (3, 3), (4, 4)]
    assert data.splits == {"train": (1, 2, 3), "val": (4, 5), "test": (0,)}
    assert data.layout.endswith("6 samples (train 3, val 2, test 1)")
    assert [problem.name for problem in data.problems] == ["train/masks/9.png", "val/images/9.png"]


def test_voc(source):
    files = pairs("JPEGImages/{}.png", "SegmentationClass/{}.png", (1, 2))
    files |= {f"SegmentationObject/{n}.png": mask(9) for n in (1, 2, 3)} | {"JPEGImages/3.png": picture(3)}
    files |= {
        "Annotations/1.xml": voc("owl"),
        "Annotations/2.xml": voc("cat"),
        "Annotations/3.xml": voc("cat"),
    }
    files |= {"class_names.txt": "_background_\nowl\ncat\nbee\n"}
    files |= {"ImageSets/Segmentation/train.txt": "2\r\n", "ImageSets/Segmentation/val.txt": "1\n"}
    data = open_dataset(source(files | {"ImageSets/Main/train.txt": "1\n3\n"}))
    assert corners(data) == [(1, 1), (2, 2), (3, None)]
    assert box_labels(data) == [[1], [2], [2]]
    assert data[0].classes == {0: "_background_", 1: "owl", 2: "cat", 3: "bee"}
    assert data.splits == {"train": (1,), "val": (0,)}
    assert any("SegmentationObject/1.png" in note for note in data.notes)


def test_voc_itself_needs_no_class_list(folder):
    files = pairs("JPEGImages/2007_0000{}.png", "SegmentationClass/2007_0000{}.png", (12, 15))
    files |= {"Annotations/2007_000012.xml": voc("dog"), "Annotations/2007_000015.xml": voc("person")}
    data = open_dataset(folder(files))
    assert box_labels(data) == [[12], [15]]
    assert len(data.labels.classes) == 21


def test_objects_whose_ids_nothing_gives_are_not_guessed(folder):
    files = pairs("JPEGImages/{}.png", "SegmentationClass/{}.png", (1, 2))
    data = open_dataset(folder(files | {"Annotations/1.xml": voc("dog"), "Annotations/2.xml": voc("cat")}))
    assert data[0].boxes is None
    assert any("class_names.txt" in note for note in data.notes)


def test_coco_as_downloaded(source):
    files = {"train2017/a.png": picture(1), "val2017/a.png": picture(7), "val2017/b.png": picture(2)}
    files["annotations/instances_train2017.json"] = coco({"a.png": 1, "gone.png": 1})
    files["annotations/instances_val2017.json"] = coco({"a.png": 7, "C:\\me\\b.png": 2})
    files["annotations/person_keypoints_val2017.json"] = coco({"a.png": 1})
    data = open_dataset(source(files))
    assert corners(data) == [(1, 1), (7, 7), (2, 2)]
    assert (data.annotation_format, data.layout) == ("coco", "COCO: 3 samples (train 1, val 2)")
    assert [problem.name for problem in data.problems] == ["gone.png"]


def test_coco_from_roboflow_remembers_its_numbers(folder):
    names = ((0, "cat"), (1, "dog"))
    files = {"train/a.png": picture(1), "train/_annotations.coco.json": coco({"a.png": 0}, names)}
    files |= {"valid/a.png": picture(2), "valid/_annotations.coco.json": coco({"a.png": 1}, names)}
    root = folder(files)
    data = open_dataset(root)
    assert corners(data) == [(1, 1), (2, 2)]
    assert data.original_numbers == {1: 0, 2: 1}
    assert open_dataset(root / "valid/_annotations.coco.json").names == ("a.png",)


@pytest.mark.parametrize("paths", ["{split}/{role}", "{role}/{split}"])
def test_yolo_with_stale_paths(source, paths):
    files = {"data.yaml": "path: /home/x\ntrain: ../train/images\nval: ../valid/images\nnames: [cat, no]\n"}
    for split, name, text in [("train", "a", yolo(0)), ("train", "b", ""), ("valid", "a", yolo(1))]:
        files[paths.format(split=split, role="images") + f"/{name}.png"] = picture(1)
        files[paths.format(split=split, role="labels") + f"/{name}.txt"] = text
    files[paths.format(split="valid", role="images") + "/c.png"] = picture(1)
    data = open_dataset(source(files | {"README.roboflow.txt": "Hello"}))
    assert box_labels(data) == [[1], [], [2], []]
    assert data[0].mask is None
    assert data[0].boxes.tolist() == [[0, 0, 20, 8]]
    assert data.labels.classes == {0: "background", 1: "cat", 2: "no"}
    assert data.original_numbers == {1: 0, 2: 1}
    assert data.splits == {"train": (0, 1), "val": (2, 3)}
    assert [problem.name[-5:] for problem in data.problems] == ["c.png"]


def test_splits_that_only_the_yaml_file_knows(folder):
    files = {f"images/{part}/{part}.png": picture(1) for part in "ab"} | {"labels/a/a.txt": yolo(0)}
    files |= {
        "set.yaml": "train: D:\\old\\images\\a\nval: held.txt\nnames: [x]",
        "held.txt": "./images/b/b.png",
    }
    assert open_dataset(folder(files) / "set.yaml").splits == {"train": (0,), "val": (1,)}


def test_class_lists_that_disagree_are_reported(folder):
    files = {f"{part}/1.png": picture(1) for part in "ab"} | {f"{part}/1.txt": yolo(0) for part in "ab"}
    data = open_dataset(folder(files | {"a/classes.txt": "cat\ndog", "b/classes.txt": "dog\ncat"}))
    assert [problem.name for problem in data.problems] == ["b/classes.txt"]


def test_labelme_numbers_names_across_files(source):
    files = {"a.png": picture(2), "a.json": labelme("owl"), "b.png": picture(1), "b.json": labelme("cat")}
    data = open_dataset(source(files | {"c.png": picture(3)}))
    assert corners(data) == [(2, 2), (1, 1), (3, None)]
    assert data.mask(0).tolist() == ids(2).tolist()


def test_cityscapes(source):
    stem = "ulm/ulm_000001_000019"
    files = {f"leftImg8bit/val/{stem}_leftImg8bit.png": picture(1)}
    files[f"gtFine/val/{stem}_gtFine_labelIds.png"] = mask(7, 26, 9)
    files[f"gtFine/val/{stem}_gtFine_instanceIds.png"] = mask(1)
    files[f"gtFine/val/{stem}_gtFine_color.png"] = colours((128, 64, 128))
    files[f"gtFine/val/{stem}_gtFine_polygons.json"] = '{"objects": []}'
    data = open_dataset(source(files))
    assert data[0].mask[::4, 0].tolist() == [0, 13, 255, 255]
    assert (data[0].ignore, data[0].classes[13], len(data[0].classes)) == (255, "car", 19)
    assert data.layout == "Cityscapes: 1 sample (val 1)"
    assert [row.role for row in data.roles] == ["image", "mask", "unused", "unused"]


def test_nnunet(source):
    files = {"dataset.json": json.dumps({"labels": {"background": 0, "all": [1, 2], "core": 2, "ignore": 3}})}
    for case in (1, 2):
        for channel in (0, 1):
            files[f"imagesTr/c_{case}_000{channel}.nii.gz"] = nifti(
                np.full((3, 4, 5), case + 10 * channel, "i2")
            )
        files[f"labelsTr/c_{case}.nii.gz"] = nifti(np.full((3, 4, 5), case, "u1"))
    data = open_dataset(source(files | {"imagesTr/c_3_0000.nii.gz": nifti(np.zeros((3, 4, 5), "i2"))}))
    assert corners(data) == [(1, 1), (2, 2)]
    assert data[1].image[:, 0, 0, 0].tolist() == [2, 12]
    assert (data[1].classes, data[1].ignore) == ({0: "background", 1: "all", 2: "core"}, 3)
    assert "lacks the channel 0001" in str(*data.problems)
    assert data._thumbnail(0).size == (4, 5)
    assert data.mask(1).shape == (3, 4, 5)


def test_the_decathlons_case_numbers_are_no_channels(folder):
    files = {}
    for case in (0, 1, 2):
        volume = nifti(np.full((3, 4, 5), case, "u1"))
        files |= {f"imagesTr/c_000{case}.nii.gz": volume, f"labelsTr/c_000{case}.nii.gz": volume}
    assert corners(open_dataset(folder(files))) == [(0, 0), (1, 1), (2, 2)]


@pytest.mark.parametrize(
    ("names", "labels", "classes"),
    [
        (["cat/1", "dog/1", "dog/deep/2"], [0, 1, 1], ["cat", "dog"]),
        (["test/1", "train/cat/1", "train/dog/1", "val/dog/1"], [None, 0, 1, 1], ["cat", "dog"]),
        (["bus/1", "train/1"], [0, 1], ["bus", "train"]),
        (["train/bus/images/1", "train/train/images/1"], [0, 1], ["bus", "train"]),
        (["with_mask/1", "without_mask/1"], [0, 1], ["with_mask", "without_mask"]),
        (["hat/1", "hat/2", "ski_mask/1", "ski_mask/2"], [0, 0, 1, 1], ["hat", "ski_mask"]),
        (["train/1", "val/1"], [None, None], []),
    ],
)
def test_a_folder_a_class(source, names, labels, classes):
    data = open_dataset(source({f"{name}.png": saved(noise((16, 20, 3))) for name in names}))
    assert [sample.label for sample in data] == labels
    assert data[0].classes == dict(enumerate(classes))


@pytest.mark.parametrize(
    "patterns",
    [{"images": "a/x*.png", "masks": "b/y*.png"}, {"images": "x?.png", "masks": "**/y[1-3].png"}],
)
def test_patterns_pair_by_their_wildcards(source, patterns):
    data = open_dataset(source(pairs("a/x{}.png", "b/y{}.png") | {"c/z.png": picture(9)}), **patterns)
    assert corners(data) == [(1, 1), (2, 2), (3, 3)]


def test_a_pattern_chooses_among_sets_of_labels(folder):
    root = folder(
        pairs("images/{}.png", "masks/{}.png", (1,)) | {"b/1.png": mask(5), "c.json": coco({"1.png": 7})}
    )
    assert corners(open_dataset(root, images="images", masks="b")) == [(1, 5)]
    assert corners(open_dataset(root, images="images", masks="*.json")) == [(1, 7)]
    with pytest.raises(InputError, match=r"'\.\./\*' matches no file"):
        open_dataset(root, masks="../*")


def test_the_manifests_zip():
    (row,) = [row for row in manifest_rows("annotation") if row["file"].endswith(".zip")]
    data = open_dataset(INPUTS / row["file"])
    (sample,) = data
    assert (sample.mask.numpy() != np.load(INPUTS / row["expected"])).sum() <= row["edge_tolerance"]
    assert sample.classes == {0: "background"} | {int(id_): name for id_, name in row["classes"].items()}
    assert data.problems == []
