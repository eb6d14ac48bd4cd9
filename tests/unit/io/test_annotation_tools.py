"""CVAT, Label Studio, DOTA, COCO's other kinds and YOLO's longer rows, against arithmetic and OpenCV."""

import json
import pickle
import random

import cv2
import numpy as np
import pytest
from upload_files import photo, png, zipped

import vizaug as va
from vizaug.io.source import MemoryFile

SIZE = (20, 40)


def text(name, content):
    return MemoryFile(name, (content if isinstance(content, str) else json.dumps(content)).encode())


def opened(*files, pictures=("a.png",)):
    data = va.open_dataset([*(photo(name, size=SIZE) for name in pictures), *files])
    return pickle.loads(pickle.dumps(data))  # as a DataLoader's worker gets it


def names(sample):
    return [sample.classes[id_] for id_ in sample.box_labels.tolist()]


def blocks(*rows, fill=0):
    mask = np.full(SIZE, fill)
    for x0, y0, x1, y1, id_ in rows:
        mask[y0:y1, x0:x1] = id_
    return mask


def cvat(*images, labels=""):
    body = "".join(
        f'<image name="{name}.png" width="40" height="20">{inside}</image>'
        for name, inside in zip("abc", images, strict=False)
    )
    meta = f"<meta><job><labels>{labels}</labels></job></meta>"
    return text("annotations.xml", f"<annotations><version>1.1</version>{meta}{body}</annotations>")


def result(kind, value, *classes, **fields):
    size = {"original_height": 20, "original_width": 40}
    return {"type": kind, "from_name": "x", "value": value | {kind: list(classes)}} | size | fields


def task(*results, image="/data/upload/3/0a1b2c3d-a.png"):
    return {"id": 1, "data": {"image": image}, "annotations": [{"result": list(results)}]}


def coco(*annotations, categories=({"id": 1, "name": "cat"},), picture="a.png"):
    return {
        "images": [{"id": 5, "file_name": picture, "height": 20, "width": 40}],
        "annotations": [{"image_id": 5, "category_id": 1} | each for each in annotations],
        "categories": list(categories),
    }


def turned_box_file(tool, x, y, width, height, degrees):
    corners = cv2.boxPoints(((x, y), (width, height), degrees))
    x0, y0, x1, y1 = x - width / 2, y - height / 2, x + width / 2, y + height / 2
    left, top = corners[1].tolist()  # OpenCV starts at the bottom left
    percent = {"x": left * 2.5, "y": top * 5, "width": width * 2.5, "height": height * 5, "rotation": degrees}
    box = f"<bndbox><xmin>{x0}</xmin><ymin>{y0}</ymin><xmax>{x1}</xmax><ymax>{y1}</ymax></bndbox>"
    box += f"<attributes><attribute><name>rotation</name><value>{degrees}</value></attribute></attributes>"
    turned = f"<cx>{x}</cx><cy>{y}</cy><w>{width}</w><h>{height}</h><angle>{np.radians(degrees)}</angle>"
    voc = "<annotation><object><name>cat</name>{}</object></annotation>"
    return corners, {
        "cvat": cvat(f'<box label="cat" xtl="{x0}" ytl="{y0}" xbr="{x1}" ybr="{y1}" rotation="{degrees}"/>'),
        "coco": text("x.json", coco({"bbox": [x0, y0, width, height], "attributes": {"rotation": degrees}})),
        "apply": text("x.json", coco({"oriented_box": corners.ravel().tolist()})),
        "voc": text("a.xml", voc.format(box)),
        "rolabelimg": text("a.xml", voc.format(f"<robndbox>{turned}</robndbox>")),
        "label studio": text("x.json", [task(result("rectanglelabels", percent, "cat"))]),
        "dota": text("a.txt", " ".join(map(str, corners.ravel())) + " cat 0"),
        "yolo": text("a.txt", "0 " + " ".join(map(str, (corners / SIZE[::-1]).ravel()))),
    }[tool]


@pytest.mark.parametrize(
    "tool", ["cvat", "coco", "apply", "voc", "rolabelimg", "label studio", "dota", "yolo"]
)
def test_turned_boxes_have_opencvs_corners(tool):
    for seed in range(4):
        draw = random.Random(seed).uniform
        corners, file = turned_box_file(tool, draw(2, 38), draw(2, 18), 12, 7, draw(10, 80) + 90 * seed)
        data = opened(file)
        distances = np.linalg.norm(data[0].oriented_boxes[0].numpy()[:, None] - corners, axis=2)
        assert distances.min(0).max() < 1e-3
        enclosing = np.clip([*corners.min(0), *corners.max(0)], 0, [40, 20, 40, 20])
        np.testing.assert_allclose(data[0].boxes[0], enclosing, atol=1e-3)
        assert (data[0].mask, data.problems) == (None, [])


def test_cvat_paints_by_depth_and_joins_groups():
    inside = """
        <polygon label="dog" points="0,0;4,0;4,4;0,4" z_order="1" group_id="1"/>
        <mask label="dog" rle="1, 2, 3" left="30" top="10" width="3" height="2" z_order="1" group_id="1"/>
        <polygon label="cat" points="2,2;8,2;8,6;2,6" z_order="0"/>"""
    sample = opened(cvat(inside, labels="<label><name>dog</name></label><label><name>cat</name></label>"))[0]
    assert np.array_equal(sample.mask, blocks((2, 2, 8, 6, 2), (0, 0, 4, 4, 1), (31, 10, 33, 11, 1)))
    assert (names(sample), sample.boxes.tolist()) == (["cat", "dog"], [[2, 2, 8, 6], [0, 0, 33, 11]])


def test_cvat_keeps_grouped_boxes_apart_and_reports_lines():
    box = '<box label="cat" xtl="{}" ytl="1" xbr="9" ybr="5" group_id="1"/>'
    loaded = opened(
        cvat(box.format(1) + box.format(2) + '<polyline label="cat" points="1,1;2,2"/>')
    ).explained(0)
    assert loaded.sample.object_count == 2
    assert "<polyline>" in loaded.warnings[0]


def test_ellipses_agree_between_tools_and_with_their_equation():
    value = {"x": 50, "y": 50, "radiusX": 25, "radiusY": 20, "rotation": 30}
    y, x = np.indices(SIZE) + 0.5
    along = ((x - 20) + 1j * (y - 10)) * np.exp(-1j * np.radians(30))
    inside = (along.real / 10) ** 2 + (along.imag / 4) ** 2 < 1
    first = cvat('<ellipse label="cat" cx="20" cy="10" rx="10" ry="4" rotation="30"/>')
    for file in (first, text("x.json", [task(result("ellipselabels", value, "cat"))])):
        assert np.array_equal(opened(file)[0].mask, inside)


def test_a_cvat_skeleton_has_named_points_and_limbs():
    points = ["nose", "left_eye", "right_eye"]
    svg = "".join(
        f'&lt;circle data-node-id="{n + 7}" data-label-name="{p}"&gt;' for n, p in enumerate(points)
    )
    labels = (
        f'<label><name>face</name><svg>&lt;line data-node-from="7" data-node-to="9"&gt;{svg}</svg></label>'
    )
    labels += "".join(f"<label><name>{point}</name><parent>face</parent></label>" for point in points)
    inside = """<skeleton label="face"><points label="right_eye" points="5,6" occluded="1"/>
        <points label="nose" points="1,2"/><points label="left_eye" points="3,4" outside="1"/></skeleton>"""
    sample = opened(cvat(inside, labels=labels))[0]
    assert sample.keypoints.tolist() == [[[1, 2, 2], [3, 4, 0], [5, 6, 1]]]
    assert (sample.flip_idx, sample.skeleton) == ((0, 2, 1), ((0, 2),))
    assert sample.classes == {0: "background", 1: "face"}


@pytest.mark.parametrize("tool", ["cvat", "label studio"])
@pytest.mark.parametrize(
    ("chosen", "expected"),
    [([["cat"], ["dog"], []], [0, 1, None]), ([["cat", "dog"], ["dog"], []], [[1, 1], [0, 1], [0, 0]])],
)
def test_classes_of_whole_pictures(tool, chosen, expected):
    file = cvat(*("".join(f'<tag label="{name}"/>' for name in each) for each in chosen))
    if tool == "label studio":
        pairs = zip("abc", chosen, strict=True)
        file = text("x.json", [task(result("choices", {}, *each), image=f"{at}.png") for at, each in pairs])
    data = opened(file, pictures=["a.png", "b.png", "c.png"])
    assert [np.asarray(sample.label).tolist() for sample in data] == expected
    assert (data[0].classes, data[0].boxes) == ({0: "cat", 1: "dog"}, None)


BOX = {"x": 10, "y": 10, "width": 20, "height": 30}


@pytest.mark.parametrize(
    ("address", "picture"),
    [
        ("/data/upload/3/0a1b2c3d-My_photo_1.png", "My photo (1).png"),
        ("/data/upload/3/0a1b2c3d-a.png", "0a1b2c3d-a.png"),
        ("/data/local-files/?d=set%5Cmy%20a.png", "my a.png"),
        ("https://example.com/set/a.png?signature=x.y", "a.png"),
        ("s3://bucket/20240101-a.png", "20240101-a.png"),
    ],
)
def test_label_studio_addresses_find_their_pictures(address, picture):
    others = [task(image="b.png"), task(result("rectanglelabels", BOX, "cat"), image=address)]
    file = text("x.json", others)
    data = opened(file, pictures=[picture, "b.png"])
    assert data[data.names.index(picture)].boxes.tolist() == [[4, 2, 12, 8]]
    assert data.problems == []
    assert va.load(photo(picture, size=SIZE), file).boxes.tolist() == [[4, 2, 12, 8]]


def test_label_studio_joins_a_regions_results_and_skips_cancelled_work():
    parts = [result("rectangle", BOX, id="r"), result("labels", BOX, "cat", id="r")]
    parts.append(result("keypointlabels", {"x": 20, "y": 25}, "nose", id="k", parentID="r"))
    document = task(*parts, result("choices", BOX, "blurred", id="r"))
    document["annotations"].append({"result": [], "was_cancelled": True})
    data = opened(text("x.json", [document]))
    assert (names(data[0]), data[0].keypoints.tolist(), data[0].label) == (["cat"], [[[8, 5, 1]]], None)
    assert "choices of a region" in " ".join(data.notes)


def test_a_label_studio_brush():
    wanted = blocks((3, 2, 9, 7, 1))
    bits = f"{800 * 4:032b}{7:05b}" + "".join(f"{width - 1:04b}" for width in (3, 4, 8, 16))
    for value in wanted.ravel() * 255:  # a run of three bytes, and alpha as a single byte
        bits += f"1{0:02b}{2:03b}{9:08b}0{1:02b}{0:04b}{value:08b}"
    packed = np.packbits(list(map(int, bits))).tolist()
    data = opened(text("x.json", [task(result("brushlabels", {"rle": packed}, "cat"))]))
    assert np.array_equal(data[0].mask, wanted)


def test_dota_with_empty_tiles_and_difficult_objects():
    rows = "imagesource:GoogleEarth\r\ngsd:null\r\n1 1 5 1 5 4 1 4 storage tank 2\r\n1,1,5,1,5,4,1,4,ship\r\n"
    files = text("labelTxt/a.txt", ""), text("labelTxt/b.txt", rows)
    data = opened(*files, pictures=["images/a.png", "images/b.png"])
    assert (data.annotation_format, data[0].oriented_boxes.shape) == ("dota", (0, 4, 2))
    assert (names(data[1]), data[1].difficult.tolist()) == (["storage tank", "ship"], [True, False])


DIAMOND, SQUARE, KITE = "0 .5 .1 .9 .5 .5 .9 .1 .5", "0 .1 .1 .9 .1 .9 .9 .1 .9", "0 .5 .1 .9 .2 .5 .9 .1 .2"


@pytest.mark.parametrize(
    ("second", "task_name", "is_oriented", "words"),
    [
        (SQUARE, "", True, "task: segment"),
        (DIAMOND + " .8", "", True, "task: segment"),
        (KITE, "", False, "task: obb"),
        (KITE, "obb", True, "oriented boxes"),
        (DIAMOND, "segment", False, "outlines"),
        (DIAMOND + " .1 .2", "", False, "outlines"),
    ],
)
def test_yolos_four_corners_are_read_by_the_whole_set(second, task_name, is_oriented, words):
    files = text("a.txt", DIAMOND), text("b.txt", second), text("data.yaml", f"names: [a]\ntask: {task_name}")
    data = opened(*files, pictures=["a.png", "b.png"])
    assert (data[0].oriented_boxes is not None, data[0].mask is None) == (is_oriented, is_oriented)
    assert words in data.notes[0]


def test_tracked_oriented_boxes_and_a_triangle_at_the_edge():
    assert opened(text("a.txt", f"{DIAMOND} .9 4\n{SQUARE} .8 1"))[0].oriented_boxes.shape == (2, 4, 2)
    data = opened(text("a.txt", "0 .5 .5 .2 .4 .9 1"), text("b.txt", KITE), pictures=["a.png", "b.png"])
    assert data[0].mask.any()


@pytest.mark.parametrize(("flip_idx", "limbs"), [("", 19), (f"flip_idx: {[1, 0, *range(2, 17)]}", 0)])
def test_seventeen_yolo_points_are_a_person_unless_they_flip_otherwise(flip_idx, limbs):
    yaml = text("data.yaml", f"names: [a]\nkpt_shape: [17, 3]\n{flip_idx}")
    skeleton = opened(text("a.txt", "0 .5 .5 .4 .4" + " .5 .5 2" * 17), yaml)[0].skeleton or ()
    assert len(skeleton) == limbs
    assert not limbs or {(5, 7), (7, 9), (12, 14)} <= set(skeleton)


@pytest.mark.parametrize("ids", [(1, 2), (2, 1), (8, 9)])
def test_keypoints_join_their_objects_whatever_their_ids(ids):
    boxes = [1, 1, 5, 5], [20, 1, 5, 5]
    instances = coco({"id": 1, "bbox": boxes[0]}, {"id": 2, "bbox": boxes[1]})
    category = {"id": 1, "name": "cat", "keypoints": ["nose", "tail"], "skeleton": [[2, 1]]}
    rows = [
        {"id": n, "bbox": box, "keypoints": [box[0], 2, 2, 0, 0, 0]}
        for n, box in zip(ids, boxes, strict=True)
    ]
    data = opened(
        text("objects.json", instances), text("poses.json", coco(*rows[::-1], categories=[category]))
    )
    assert (data[0].keypoints[:, 0, 0].tolist(), data[0].skeleton, data.problems) == ([1, 20], ((1, 0),), [])


def test_zeros_for_a_class_without_keypoints_add_no_columns():
    categories = [{"id": 1, "name": "cat", "keypoints": ["left_eye", "right_eye"]}, {"id": 2, "name": "car"}]
    rows = {"keypoints": [1, 2, 2, 3, 4, 2]}, {"category_id": 2, "bbox": [1, 1, 2, 2], "keypoints": [0] * 6}
    assert opened(text("x.json", coco(*rows, categories=categories)))[0].keypoints.shape == (2, 2, 3)


def panoptic(*ids):
    categories = [{"id": 1, "name": "cat", "isthing": 1}, {"id": 9, "name": "sky", "isthing": 0}]
    segments = [{"id": 70000, "category_id": 1}, {"id": 300, "category_id": 1, "iscrowd": 1}]
    row = {"file_name": "a.png", "segments_info": [*segments, {"id": 5, "category_id": 9}]}
    ids = blocks(*zip((0, 4, 0), (0, 0, 10), (4, 9, 40), (5, 5, 20), ids, strict=True))
    colours = np.stack([ids % 256, ids // 256 % 256, ids // 65536], axis=2).astype(np.uint8)
    return text("labels/all.json", coco(row, categories=categories)), png("labels/all/a.png", colours)


def test_panoptic_things_stuff_crowds_and_void():
    data = opened(*panoptic(70000, 300, 5))
    sample = data[0]
    assert np.array_equal(sample.mask, blocks((0, 0, 9, 5, 1), (0, 10, 40, 20, 9), fill=255))
    assert (sample.ignore, sample.crowd.tolist(), len(data), data.problems) == (255, [False, True], 1, [])
    assert sample.boxes.tolist() == [[0, 0, 4, 5], [4, 0, 9, 5]]
    assert np.array_equal(sample.instances[1], blocks((4, 0, 9, 5, 1)))


def test_panoptic_segments_that_disagree_are_reported():
    warnings = " ".join(opened(*panoptic(70000, 301, 5)).explained(0).warnings)
    assert "lacks the segments 300" in warnings
    assert "unlisted segments 301" in warnings
    with pytest.raises(va.InputError, match="none of the segment ids"):
        opened(*panoptic(1, 2, 3))[0]
    assert "panoptic" in dict(opened(panoptic(1, 2, 3)[0]).problems)["labels/all.json"]


def test_naming_the_panoptic_file_prefers_it_to_the_instances():
    file, segments = panoptic(70000, 300, 5)
    files = [MemoryFile("annotations/panoptic_val.json", file.data), photo("val/a.png", size=SIZE)]
    files += [MemoryFile("annotations/panoptic_val/a.png", segments.data)]
    archive = zipped(
        "set.zip", [*files, text("annotations/instances_val.json", coco({"bbox": [1, 1, 2, 2]}))]
    )
    assert va.open_dataset(archive)[0].boxes.tolist() == [[1, 1, 3, 3]]
    assert va.open_dataset(archive, masks="panoptic_val.json")[0].ignore == 255


@pytest.mark.parametrize(
    ("file", "words"),
    [
        (text("x.xml", "<annotations><version>1.1</version><track/></annotations>"), "CVAT for video"),
        (cvat('<mask label="a" rle="1, 2" left="0" top="0" width="2" height="2"/>'), "cover 3 pixels"),
        (cvat('<box label="a" xtl="1"/>'), "<box> of a.png: `ytl`"),
        (
            text("x.json", [{"image": "a.png", "annotator": 1, "annotation_id": 1, "lead_time": 2}]),
            "JSON-MIN",
        ),
        (text("x.json", [task(result("brushlabels", {"rle": [0, 1]}, "a"))]), "`rle` is damaged"),
        (text("x.txt", "gsd:1\n1 2 3 4 ship"), "Line 2: A DOTA row"),
        (text("x.xml", "<dataset><images/></dataset>"), "XML that starts with <dataset>"),
        (text("x.json", {"a.png": {"regions": []}}), "JSON with the keys regions"),
        (text("x.txt", "Car 0 0 1.5"), "text in an unknown format"),
    ],
    ids=range(9),
)
def test_a_refusal_names_the_file_and_the_real_cause(file, words):
    with pytest.raises(va.InputError, match=f"^{file.name}: .*{words}"):
        va.load(photo("a.png", size=SIZE), file)
