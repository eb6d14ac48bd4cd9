"""Mirror pairs, crowds and difficult objects, from the files to the Sample."""

import json

import pytest
from dataset_files import picture, voc

import vizaug as va
from vizaug.io.annotations.keypoints import flip_idx_from_names

PARTS = ("eye", "ear", "shoulder", "elbow", "wrist", "hip", "knee", "ankle")
PERSON = ["nose", *(f"{side}_{part}" for part in PARTS for side in ("left", "right"))]
# As Ultralytics gives it in coco-pose.yaml.
PERSON_FLIP_IDX = (0, 2, 1, 4, 3, 6, 5, 8, 7, 10, 9, 12, 11, 14, 13, 16, 15)


def coco_set(categories, *annotations):
    """Two pictures, of which the first has all the objects."""
    document = {
        "images": [{"id": 1, "file_name": "a.png"}, {"id": 2, "file_name": "b.png"}],
        "annotations": [{"image_id": 1, "category_id": 1, "bbox": [1, 1, 9, 9]} | row for row in annotations],
        "categories": [{"id": id_, "name": f"c{id_}"} | row for id_, row in enumerate(categories, 1)],
    }
    return {"a.png": picture(1), "b.png": picture(2), "coco.json": json.dumps(document)}


def pose_set(settings, row="0 .5 .5 .5 .5 .5 .25 .25 .5 .75 .5"):
    files = {"images/a.png": picture(1), "images/b.png": picture(2), "labels/a.txt": row}
    return files | {"data.yaml": f"names: [face]\n{settings}"}


def points(*xs):
    return [value for x in xs for value in (x, 3, 2)]


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ("left_eye", "right_eye"), ("LeftEye", "RightEye"), ("l_eye", "r_eye"), ("eye_L", "eye_R"),
        ("Left eye", "right Eye"), ("LEye", "REye"), ("leye", "reye"), ("eyeL", "eyeR"), ("eye.l", "eye.r"),
        ("LEFTEYE", "RIGHTEYE"), ("front-left-paw", "front-right-paw"), ("FL_paw", "FR_paw"),
        ("LF paw", "RF paw"), ("lt_hip", "rt_hip"), ("L1", "R1"), ("left_eye", "r_eye"), ("左眼", "右眼"),
        ("left_eye_right_corner", "right_eye_left_corner"), ("rear_left", "rear_right"),
    ],
)  # fmt: skip
def test_sides_are_paired_in_every_spelling(left, right):
    names = [right, "tail", "lower_lip", left, "upright", "left_horn"]
    assert flip_idx_from_names(names) == (3, 1, 2, 0, 4, 5)


def test_coco_names_give_flip_idx(folder):
    root = folder(coco_set([{"keypoints": PERSON}, {}], {"keypoints": points(*range(17))}))
    samples = [*va.open_dataset(root), va.load(root / "a.png", root / "coco.json")]
    assert [sample.flip_idx for sample in samples] == [PERSON_FLIP_IDX] * 3


@pytest.mark.parametrize("other", [["wheel_l", "roof", "wheel_r"], []])
def test_categories_that_pair_differently_get_columns_of_their_own(folder, other):
    categories = [{"keypoints": PERSON[:3]}, {"keypoints": other, "skeleton": [[1, 3]]}]
    rows = {"keypoints": points(1, 2, 3)}, {"keypoints": points(4, 5, 6), "category_id": 2}
    data = va.open_dataset(folder(coco_set(categories, *rows)))
    assert data[0].keypoints[..., 0].tolist() == [[1, 2, 3, 0, 0, 0], [0, 0, 0, 4, 5, 6]]
    assert data[0].flip_idx == data[1].flip_idx == ((0, 2, 1, 5, 4, 3) if other else (0, 2, 1, 3, 4, 5))
    written = data._categories[1].details
    assert (len(written["keypoints"]), written.get("skeleton")) == (6, [[4, 6]] if other else None)


def test_categories_that_pair_alike_keep_their_positions(folder):
    categories = [{"keypoints": PERSON[:5]}, {"keypoints": ["beak", "l_wing", "r_wing"]}]
    rows = {"keypoints": points(1, 2, 3, 4, 5)}, {"keypoints": points(6, 7, 8), "category_id": 2}
    sample = va.open_dataset(folder(coco_set(categories, *rows)))[0]
    assert sample.keypoints[..., 0].tolist() == [[1, 2, 3, 4, 5], [6, 7, 8, 0, 0]]
    assert sample.flip_idx == (0, 2, 1, 4, 3)


@pytest.mark.parametrize(("loose", "expected"), [([], (2, 1, 0)), (["fly"], (0, 3, 2, 1))])
def test_labelme_names_give_flip_idx_and_a_loose_point_has_no_side(folder, loose, expected):
    shapes = [{"label": "cat", "shape_type": "rectangle", "points": [[0, 0], [9, 9]], "group_id": 1}]
    for name in ["Right ear", "Left ear", "Nose", *loose]:
        group = None if name in loose else 1
        shapes.append({"label": name, "shape_type": "point", "points": [[2, 3]], "group_id": group})
    root = folder({"a.png": picture(1), "a.json": json.dumps({"shapes": shapes, "imagePath": "a.png"})})
    assert va.open_dataset(root)[0].flip_idx == va.load(root / "a.png", root / "a.json").flip_idx == expected


def test_data_yaml_gives_flip_idx(folder):
    root = folder(pose_set("kpt_shape: [3, 2]\nflip_idx: [0, 2, 1]"))
    samples = [*va.open_dataset(root), va.load(root / "images/a.png", root / "labels/a.txt")]
    assert [sample.flip_idx for sample in samples] == [(0, 2, 1)] * 3
    assert (samples[0].crowd, samples[0].difficult) == (None, None)


@pytest.mark.parametrize(
    ("flip_idx", "words"),
    [
        ("[1, 0]", "2 entries, but an object has 3"),
        ("[1, 3, 2]", "from 0 to 2"),
        ("[0, 1, 1]", "pairs keypoint 2 with 1"),
        ("[1, 2, 0]", "pairs keypoint 0 with 1"),
        ("[0, left, 1]", "must be a number"),
        ("0 2 1", "must be a list"),
    ],
)
def test_a_wrong_flip_idx_is_refused(folder, flip_idx, words):
    with pytest.raises(va.InputError, match=f"data.yaml: .*{words}"):
        va.open_dataset(folder(pose_set(f"kpt_shape: [3, 2]\nflip_idx: {flip_idx}")))


def test_a_negative_yolo_keypoint_is_invisible(folder):
    data = va.open_dataset(folder(pose_set("kpt_shape: [3, 2]", "0 .5 .5 .5 .5 -1 -1 .25 .5 -0.05 .5")))
    assert data[0].keypoints[0, :, 2].tolist() == [0, 1, 0]


def test_coco_flags_reach_every_sample_and_survive_shrinking(folder):
    rows = {"iscrowd": 1}, {"difficult": 1}, {"iscrowd": True, "difficult": "0"}, {}
    root = folder(coco_set([{"keypoints": PERSON[:3]}], *rows, {"keypoints": points(1, 2, 3)}))
    data = va.open_dataset(root)
    for sample in (data[0], data._for_preview(50)[0], va.load(root / "a.png", root / "coco.json")):
        assert sample.crowd.tolist() == [True, False, True, False, False]
        assert sample.difficult.tolist() == [False, True, False, False, False]
        assert sample.flip_idx == (0, 2, 1)
    assert data[1].crowd.shape == data[1].difficult.shape == (0,)


def test_voc_gives_difficult(folder):
    flagged = voc("cat").replace("</name>", "</name><difficult>2</difficult>")
    root = folder({"a.png": picture(1), "a.xml": flagged, "b.png": picture(2), "b.xml": voc("cat")})
    assert [sample.difficult.tolist() for sample in va.open_dataset(root)] == [[True], [False]]
    assert va.load(root / "a.png", root / "a.xml").difficult.tolist() == [True]
