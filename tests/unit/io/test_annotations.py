"""Each annotation format, against masks and boxes worked out by hand."""

import base64
import json
import pickle

import numpy as np
import pytest
import torch
from picture_files import INPUTS, manifest_rows, saved

import vizaug as va
from vizaug.io.annotations import (
    apply_annotations,
    build_class_table,
    detect_annotation_format,
    read_annotations,
    read_class_list,
)
from vizaug.io.source import MemoryFile

SIZE = (20, 40)
SQUARE = [2, 4, 10, 4, 10, 8, 2, 8]
ROWS = [row for row in manifest_rows("annotation") if not row["file"].endswith(".zip")]


def file(content, name="labels.any", encoding="utf-8"):
    return MemoryFile(name, (content if isinstance(content, str) else json.dumps(content)).encode(encoding))


def explained(content, classes=None, others=()):
    parsed = read_annotations(content if isinstance(content, MemoryFile) else file(content))
    files = [*(read_annotations(file(other)) for other in others), parsed]
    table = build_class_table(files, classes and read_class_list(file(classes, "classes.any")))
    picture = pickle.loads(pickle.dumps(parsed.find_image("a.png")))  # as a DataLoader's worker gets it
    sample, notes = apply_annotations(va.Sample(torch.zeros(SIZE), name="a.png"), picture, table)
    return sample, " ".join([*parsed.notes, *notes])


def read(*arguments, **options):
    return explained(*arguments, **options)[0]


def blocks(*rows):
    mask = np.zeros(SIZE, int)
    for x0, y0, x1, y1, id_ in rows:
        mask[y0:y1, x0:x1] = id_
    return mask.tolist()


def coco(*annotations, categories=((1, "cat"), (2, "dog")), **image):
    return {
        "images": [{"id": 5, "file_name": "a.png", "height": 20, "width": 40} | image],
        "annotations": [{"image_id": 5, "category_id": 1} | each for each in annotations],
        "categories": [{"id": id_, "name": name} for id_, name in categories],
    }


def labelme(*shapes, **fields):
    keys = ("label", "shape_type", "points", "group_id", "mask")
    drawn = [dict(zip(keys, shape, strict=False)) for shape in shapes]
    return {"shapes": drawn, "imagePath": "..\\a.png", "imageHeight": 20, "imageWidth": 40} | fields


def voc(inside, name="cat", head=""):
    return f"<annotation>{head}<object><name>{name}</name>{inside}</object></annotation>"


def corners(x0, y0, x1, y1):
    return [[x0, y0], [x1, y0], [x1, y1], [x0, y1]]


BOX = "<bndbox><xmin>3</xmin><ymin>5</ymin><xmax>10</xmax><ymax>8</ymax></bndbox>"


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("row", ROWS, ids=lambda row: row["file"])
def test_the_manifest(row):
    paths = INPUTS / row["image"], INPUTS / row["file"]
    if "error" in row:
        with pytest.raises(va.InputError, match=f"{paths[1].name}.*({'|'.join(row['error'])})"):
            va.load(*paths)
        return
    sample = va.load(paths[0], labels=paths[1])
    assert sample.classes == {0: "background"} | {int(id_): name for id_, name in row["classes"].items()}
    if "boxes" in row:
        np.testing.assert_allclose(np.c_[sample.boxes, sample.box_labels], row["boxes"], atol=0.05)
    if paths[1].suffix != ".json":
        assert sample.mask is None
        return
    differing = (sample.mask.numpy() != np.load(INPUTS / row["expected"])).sum()
    assert differing <= row.get("edge_tolerance", row["tolerance"])


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ({"info": "x" * 50_000} | coco(), "coco"),
        (json.dumps(coco())[:-9], "coco"),
        (labelme(), "labelme"),
        ("<?xml version='1.0'?><!-- <b> -->\n" + voc(BOX), "voc"),
        ("# made by a script\n0 .5 .5 1e-1 .1", "yolo"),
        ("cat\ndog", None),
        ("0\n1\n2\n3\n4", None),
        ("<annotations><image/></annotations>", None),
        ({"images": [], "annotations": [{"caption": "A cat"}]}, None),
    ],
    ids=range(9),
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_format_is_told_by_content(content, expected, encoding):
    assert detect_annotation_format(file(content, encoding=encoding)) == expected


@pytest.mark.parametrize("name", ["a.json", "a.xml", "a.png"])
def test_an_empty_file_of_another_format_is_not_a_picture_without_objects(name):
    with pytest.raises(va.InputError, match=f"{name}.*empty"):
        va.load(INPUTS / "images/rgb8.png", labels=file("", name))


def test_classes_that_differ_only_in_spelling_are_pointed_out():
    table = build_class_table(read_annotations(file(voc(BOX, name))) for name in ("cat", "Cat.", "dog"))
    assert len(table.classes) == 4
    assert table.description.endswith("kept apart: 'Cat.' and 'cat'.")


def test_no_picture_is_taken_for_an_annotation():
    rows = [row for row in manifest_rows("image") + manifest_rows("mask") if "expected" in row]
    assert {detect_annotation_format(INPUTS / row["file"]) for row in rows} == {None}


@pytest.mark.parametrize("written", [[SQUARE], SQUARE, corners(2, 4, 10, 8), [[], corners(2, 4, 10, 8)]])
def test_coco_polygons_as_tools_nest_them(written):
    content = coco({"segmentation": written, "category_id": "2", "image_id": 5.0, "area": float("nan")})
    sample = read(file(content, encoding="utf-8-sig"))
    assert sample.mask.tolist() == blocks((2, 4, 10, 8, 2))
    assert sample.boxes.tolist() == [[2, 4, 10, 8]]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_nan_and_infinity_are_accepted_as_values_and_kept_in_names(encoding):
    content = coco({"segmentation": [SQUARE], "area": float("nan"), "score": -float("inf")})
    name = content["categories"][0]["name"] = 'NaN "Infinity\\'
    assert read(file(content, encoding=encoding)).classes[1] == name


def test_coco_objects_keep_their_own_outlines_through_a_pipeline():
    crowd = {"segmentation": {"size": [20, 40], "counts": [85, 2, 713]}, "iscrowd": 1, "category_id": 2}
    sample = read(coco({"segmentation": [SQUARE]}, crowd, {"bbox": [0, 0, 5, 5], "segmentation": [[]]}))
    assert sample.mask.tolist() == blocks((2, 4, 10, 8, 1), (4, 5, 5, 7, 2))
    assert sample.instances[0][0].tolist() == corners(2, 4, 10, 8)
    assert sample.instances[2] is None
    turned = va.RandomRotation((90, 90))(sample.replace(image=torch.zeros(SIZE)), seed=0)
    assert torch.equal(turned.instances[1], turned.mask == 2)
    larger = va.Resize((40, 80))(sample)
    assert larger.instances[1].nonzero()[[0, -1]].tolist() == [[10, 8], [13, 9]]


def test_coco_keypoints_are_padded_and_boxes_alone_give_no_mask():
    sample = read(coco({"keypoints": [3, 4, 2, 0, 0, 0, 50, 9, 1]}, {"bbox": [1, 2, 3, 4]}))
    assert sample.keypoints.tolist() == [[[3, 4, 2], [0, 0, 0], [50, 9, 0]], [[0, 0, 0]] * 3]
    assert (sample.mask, sample.instances) == (None, None)


def test_coco_files_that_number_their_classes_differently_agree_by_name():
    second = coco({"segmentation": [SQUARE]}, categories=[(1, "dog"), (2, "emu")])
    sample = read(second, others=[coco()])
    assert sample.classes == {0: "background", 1: "cat", 2: "dog", 3: "emu"}
    assert sample.box_labels.tolist() == [2]


def test_coco_ids_may_be_large_and_names_may_repeat():
    sample = read(coco({"segmentation": [SQUARE], "category_id": 900}, categories=[(0, "cat"), (900, "cat")]))
    assert sample.mask.tolist() == blocks((2, 4, 10, 8, 900))


def test_a_picture_is_found_by_its_folders_or_refused():
    names = ["train/1.jpg", "val\\1.jpg", "val/2.JPG"]
    images = [{"id": id_, "file_name": name} for id_, name in enumerate(names)]
    parsed = read_annotations(file(coco() | {"images": images}))
    assert parsed.find_image("/data/val/1.jpg").name == "val/1.jpg"
    assert parsed.find_image("2.png").name == "val/2.JPG"
    for path, words in [("1.jpg", "could be"), ("3.jpg", "not among its 3")]:
        with pytest.raises(va.InputError, match=words):
            parsed.find_image(path)


@pytest.mark.parametrize(
    "row", ["1 .15 .3 .2 .2", "1.0\t0,15\t0,3\t0,2\t0,2\r", "1,.15,.3,.2,.2", "1, .15, .3, .2, 2e-1, 0.9"]
)
def test_yolo_boxes(row):
    sample = read(row, "cat\ndog\n")
    assert (sample.boxes.tolist(), sample.box_labels.tolist(), sample.mask) == ([[2, 4, 10, 8]], [2], None)


def test_yolo_polygons_and_an_empty_file_among_them():
    polygon = "0 .05 .2 .25 .2 .25 .4 .05 .4"
    assert read(polygon).mask.tolist() == blocks((2, 4, 10, 8, 1))
    empty = read(file("\n", "a.txt", "utf-8-sig"), others=[polygon])
    assert (empty.mask.tolist(), empty.boxes.shape, empty.instances) == (blocks(), (0, 4), ())


@pytest.mark.parametrize(
    ("points", "classes", "seen"),
    [
        (".25 .5 2 0 0 0", None, 2),
        (".25 .5 1 0 0 0", None, 1),
        (".25 .5 0 0", "names: [cat]\nkpt_shape: [2, 2]", 1),
    ],
)
def test_yolo_poses(points, classes, seen):
    sample = read(f"0 .25 .5 .5 1 {points}", classes)
    assert sample.keypoints.tolist() == [[[10, 10, seen], [0, 0, 0]]]
    assert (sample.boxes.tolist(), sample.mask) == ([[0, 0, 20, 20]], None)


def test_a_yolo_polygon_along_the_border_is_no_pose():
    assert read("0 0 0 .5 0 1 0 1 1 0 1").mask.all()


@pytest.mark.parametrize(
    "polygon",
    [
        "".join(f"<x{n}>{x}</x{n}><y{n}>{y}</y{n}>" for n, (x, y) in enumerate(corners(2, 4, 10, 8), 1)),
        "".join(f"<pt><x>{x}</x><y>{y}</y></pt>" for x, y in corners(2, 4, 10, 8)),
    ],
)
def test_voc_polygons(polygon):
    sample = read(voc(f"{BOX}<polygon>{polygon}</polygon>", head="<size><width>0</width></size>"))
    assert (sample.mask.tolist(), sample.boxes.tolist()) == (blocks((2, 4, 10, 8, 1)), [[2, 4, 10, 8]])


@pytest.mark.parametrize(
    "classes",
    [
        None,
        "bird\r\ncat\r\n\r\n",
        "0: bird\n1: cat",
        "background\nbird\ncat",
        "__ignore__\n_background_\nbird\ncat",
        "nc: 2\rnames: [bird, cat]",
        "nc: 2\nnames: {1: cat, 0: bird}",
    ],
)
def test_names_get_the_same_ids_from_every_kind_of_list(classes):
    sample = read(voc(BOX), classes, others=[voc(BOX, "bird")])
    assert (sample.box_labels.tolist(), sample.classes[1], len(sample.classes)) == ([2], "bird", 3)


def test_yaml_keeps_names_and_paths_as_written():
    found = read_class_list(file("path: ../x\ntrain: [a, b]\nval: ../c\ntest:\nnames: [no, 010, 1.10]"))
    assert found.names == {0: "no", 1: "010", 2: "1.10"}
    assert found.splits == {"train": ("a", "b"), "val": ("../c",)}


def test_labelme_paints_in_order_and_groups_parts():
    sample = read(
        labelme(
            ("sofa", None, corners(0, 0, 10, 10), 0),
            ("cat", "rectangle", [[25, 8], [5, 4]], 0),
            ("sofa", "oriented_rectangle", corners(20, 0, 30, 10), 0),
            ("_background_", "polygon", corners(0, 0, 2, 2)),
            ("__ignore__", "polygon", corners(0, 15, 40, 20)),
        )
    )
    painted = (0, 0, 10, 10, 2), (5, 4, 25, 8, 1), (20, 0, 30, 10, 2), (0, 0, 2, 2, 0), (0, 15, 40, 20, 255)
    assert (sample.mask.tolist(), sample.ignore) == (blocks(*painted), 255)
    assert sample.boxes.tolist() == [[0, 0, 30, 10], [5, 4, 25, 8]]
    assert [len(outline) for outline in sample.instances] == [2, 1]


def test_labelme_circles_lines_and_masks():
    y, x = np.mgrid[:20, :40] + 0.5
    disc = read(labelme(("a", "circle", [[20, 10], [23, 14]])))
    assert np.array_equal(disc.mask, np.hypot(x - 20, y - 10) < 5)
    for kind, points in [("line", [[3, 9], [30, 9]]), ("linestrip", [[3, 9], [15, 9], [30, 9]])]:
        assert read(labelme(("a", kind, points))).mask.tolist() == blocks((3, 4, 30, 14, 1))
    png = base64.b64encode(saved(np.array([[1, 1, 1], [0, 1, 1]], np.uint8)).data).decode()
    sample = read(labelme(("a", "mask", [[-1, 5], [1, 6]], None, png)))
    assert sample.mask.tolist() == sample.instances[0].tolist() == blocks((0, 5, 2, 7, 1))


def test_labelme_points_are_keypoints_in_one_order_and_rectangles_give_no_mask():
    box = ("cat", "rectangle", [[0, 0], [9, 9]], 1)
    content = labelme(("tail", "point", [[3, 4]], 1), box, ("fly", "point", [[7, 8]]))
    sample = read(content, others=[labelme(box, ("nose", "point", [[1, 1]], 1))])
    assert sample.keypoints.tolist() == [[[0, 0, 0], [3, 4, 1]], [[7, 8, 1], [0, 0, 0]]]
    assert (sample.classes, sample.mask) == ({0: "background", 1: "cat", 2: "fly"}, None)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (coco({"segmentation": [SQUARE], "bbox": [2, 4, 16, 18]}), "far from their objects' outlines"),
        (coco({"bbox": [30, 4, 38, 8]}), "reach outside"),
        (coco({"bbox": [0.1, 0.1, 0.5, 0.5]}), "fractions"),
        (coco({"bbox": [1, 1, 2, 2]}, {"image_id": 6}), "left out: 6"),
        (coco({"bbox": [1, 1, 2, 2]}, {"segmentation": [SQUARE]}), "1 of the picture's 2 objects"),
        (coco(file_name="b.png"), "describes b.png"),
        ("0 .7 .7 .2 .2 .62 .62 .78 .78", "kpt_shape"),
        (labelme(("a", "polygon", [[1, 1], [2, 2]])), "too few points"),
    ],
)
def test_what_is_doubtful_is_noted(content, words):
    assert words in explained(content)[1]


@pytest.mark.parametrize(
    ("content", "classes", "words"),
    [
        (coco(height=40, width=20), None, "40 × 20.*20 × 40.*swapped"),
        (labelme(imageWidth=80), None, "20 × 80.*resized"),
        (voc(BOX, head="<size><width>4</width><height>2</height></size>"), None, "2 × 4"),
        (coco() | {"images": coco()["images"] * 2}, None, "Two pictures have the id 5"),
        (coco(categories=[(1, "cat"), (1, "dog")]), None, "both 'cat' and 'dog'"),
        (coco({"image_id": "a.png"}), None, "No object belongs"),
        (coco({"segments_info": []}), None, "panoptic"),
        (coco({"id": 8, "bbox": [5, 5, -1, 2]}), None, "Annotation 8.*negative"),
        (coco({"keypoints": [1, 2, 30, 4, 5, 6]}), None, "visibility"),
        (json.dumps(coco())[:-9], None, "not valid JSON.*line 1"),
        ("// exported\n" + json.dumps(coco()), None, "not valid JSON.*line 1"),
        ("0 .5 .5 .1 .1\n0 12 8 4 4", None, "Line 2.*from 0 to 1"),
        ("0 .5 .5 .1", None, "Line 1.*4 values"),
        ("0.5 .5 .1 .1 1", None, "class must be a whole"),
        ("2 .5 .5 .1 .1", "cat\ndog", "class 2"),
        ("0 .5 .5 .1 .1 .5 .5 2", "names: [a]\nkpt_shape: [17, 3]", "56 values"),
        (voc(BOX), "dog", "class 'cat'"),
        (voc(BOX.replace("3", "")), None, "Object 1.*xmin"),
        ('<!DOCTYPE annotation [<!ENTITY a "cat">]>' + voc(BOX, "&a;"), None, "entities"),
        (labelme(("a", "cuboid", [[1, 1]])), None, "Shape 1.*cuboid"),
        (labelme(("a", "circle", [[1, 1]])), None, "2 points"),
        (voc(BOX), "dog\n\ncat", "Line 2 is empty"),
        (voc(BOX), "nc: 3\nnames: [cat]", "`nc` is 3"),
    ],
)
def test_a_refusal_names_the_file_and_the_cause(content, classes, words):
    with pytest.raises(va.InputError, match=rf"^(labels|classes)\.any: .*{words}"):
        read(content, classes)
