"""Whatever is in an annotation file or a class list, reading ends in a result or an InputError."""

import base64
import json
import random
import re
from pathlib import Path

import numpy as np
import pytest
import torch
from picture_files import INPUTS, saved

import vizaug as va
from vizaug.io.annotations import apply_annotations, build_class_table, read_annotations, read_class_list
from vizaug.io.source import MemoryFile

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def example(name):
    return (INPUTS / "annotations" / name).read_bytes()


def layout_file(case, name):
    return (Path(__file__).parents[2] / "data" / "layouts" / case / "data" / name).read_bytes()


PNG = base64.b64encode(saved(np.ones((3, 3), np.uint8)).data).decode()
SHAPES = [
    {"label": kind, "shape_type": kind, "points": [[1, 2], [3, 4], [9, 1]][:count], "group_id": group}
    | ({"mask": PNG} if kind == "mask" else {})
    for kind, count, group in [
        ("polygon", 3, 1), ("point", 1, 1), ("rectangle", 2, None), ("circle", 2, None),
        ("linestrip", 3, 2), ("mask", 2, 2), ("points", 2, None),
    ]
]  # fmt: skip
BOXES = example("yolo_boxes_crlf_bom.txt")
VOC = example("voc_decimals_parts.xml")
# An annotation file, and a class list that is damaged in its place if there is one.
CASES = {
    "coco polygons": (
        example("coco_polygons_gaps.json").replace(b'"iscrowd": 0', b'"keypoints": [1, 2, 2]'),
    ),
    "coco run lengths": (example("coco_rle_mixed.json"),),
    "labelme": (json.dumps({"shapes": SHAPES, "imageHeight": 24, "imageWidth": 32}).encode(),),
    "voc": (VOC.replace(b"<part>", b"<polygon><x1>1</x1><y1>2</y1></polygon><part>"),),
    "yolo": (BOXES + b"1 0.1 0.1 0.9 0.2 0.5 0.8\n",),
    "yolo poses": (b"0 0.5 0.5 0.4 0.4 0.5 0.5 2 0.4 0.4 1\n",),
    "yolo tracks": (b"0 .5 .1 .9 .5 .5 .9 .1 .5 0.9 2\n1 .1 .1 .9 .1 .9 .9 .1 .9 0.8 1\n",),
    "cvat": (layout_file("cvat_xml_outlines", "annotations.xml").replace(b"yard_0", b"rgb8"),),
    "label studio": (layout_file("label_studio_boxes", "project-1.json").replace(b"port_0", b"rgb8"),),
    "dota": (layout_file("dota", "train/labelTxt/P0000.txt"),),
    "yaml": (BOXES, b"path: x\ntrain: [a]\nnc: 3\nkpt_shape: [2, 3]\nnames:\n  0: a\n  1: b\n  2: c\n"),
    "text list": (VOC, example("classes.txt")),
}
SEEDS = 300
TOKEN = re.compile(rb'\[[^\[\]]*\]|\{[^{}]*\}|"[^"]*"|[-\w.]+')
ODD = [
    *rb'0 -1 1 2 0.5 255 1e11 -1e11 1e-320 1e999 536870912 NaN null true "" "7" "\ud800" [] [[]] {}'.split(),
    *[b"", b"9" * 400, b"9" * 5000, b"[1, [2]]", b"[[1, 2]]", b"[" * 2000, b"\xff", b"\0", b"\n", b"*a"],
    *[b'"__ignore__"', b'"_background_"', b"__ignore__"],
]


def damaged(data, generator):
    for _ in range(generator.randint(1, 2)):
        tokens = list(TOKEN.finditer(data)) + list(re.finditer(rb"[\d.]+", data))
        if not tokens or generator.random() < 0.2:
            at = generator.randrange(len(data) + 1)
            data = data[:at] + generator.choice([b"", generator.randbytes(1) + data[at + 1 :]])
        else:
            token = generator.choice(tokens)
            other = generator.choice(ODD) if generator.random() < 0.8 else generator.choice(tokens)[0]
            data = data[: token.start()] + other + data[token.end() :]
    return data


@pytest.mark.parametrize("name", CASES)
@pytest.mark.slow
def test_damaged_files(name):
    picture, results = va.Sample(torch.zeros(24, 32)), 0
    for seed in range(SEEDS):
        contents = [*CASES[name][:-1], damaged(CASES[name][-1], random.Random(seed))]
        labels, *lists = (MemoryFile("given.bin", content) for content in contents)
        try:
            parsed = read_annotations(labels)
            table = build_class_table([parsed], *map(read_class_list, lists))
            sample, _ = apply_annotations(picture, parsed.find_image("rgb8.png"), table)
        except va.InputError as error:
            assert str(error).startswith("given.bin: ")  # noqa: PT017
            continue
        results += 1
        assert sample.boxes.isfinite().all()
        assert set(sample.box_labels.tolist()) <= set(sample.classes) - {0}
        assert sample.mask is None or set(sample.mask.unique().tolist()) <= {*sample.classes, sample.ignore}
    assert 0 < results < SEEDS
