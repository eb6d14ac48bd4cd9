"""What labels mean: from legends, from the user's corrections, and from the labels file."""

import contextlib
import json

import numpy as np
import pytest
from dataset_files import coco, colours, ids, labelme, mask, pairs, picture, yolo
from picture_files import INPUTS, saved, with_palette
from PIL import Image
from support import ROOT

from vizaug import InputError, Labels, open_dataset
from vizaug.io.datasets import read_labels
from vizaug.io.datasets.labels import encode_labels
from vizaug.io.source import MemoryFile

# Never edit or regenerate this file: users have ones like it.
VERSION_1 = INPUTS.parent / "labels" / "version_1.json"
RED, GREEN, BLUE = (200, 30, 40), (20, 170, 60), (40, 70, 230)


def with_masks(*masks):
    files = {f"images/{at}.png": picture(at) for at in range(len(masks))}
    return files | {f"masks/{at}.png": content for at, content in enumerate(masks)}


def bands(data):
    return [sample.mask[::4, 0].tolist() for sample in data]


def test_a_colour_has_one_id_in_every_file(folder):
    data = open_dataset(folder(with_masks(colours(RED), colours(GREEN, RED))))
    assert bands(data) == [[2, 0, 0, 0], [1, 2, 0, 0]]


def test_255_means_the_same_in_every_file(folder):
    data = open_dataset(folder(with_masks(mask(255), mask(1, 2, 255))))
    assert (data[0].ignore, list(data[0].classes)) == (255, [0, 1, 2])
    assert "both mean the object" in open_dataset(folder(with_masks(mask(255), mask(1)))).notes[0]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("class_dict.csv", "name, r, g, b\nred, 200, 30, 40\nvoid, 0, 0, 0\nblue, 40, 70, 230\n"),
        ("class_dict.csv", "\ufeffB;G;R;Name\r\n40;30;200;red\r\n0;0;0;void\r\n230;70;40;blue\r\n;;;\r\n"),
        (
            "labelmap.txt",
            "# label:color_rgb:parts:actions\nred:200,30,40::\nvoid:0,0,0::\nblue:40,70,230::\n",
        ),
        ("label_colors.txt", "200 30 40\tred\n0 0 0\t\tvoid\n40 70 230\tblue\n"),
    ],
)
def test_colour_legends(folder, name, text):
    data = open_dataset(folder(with_masks(colours(RED, GREEN)) | {name: text}))
    assert bands(data) == [[0, 3, 1, 1]]
    assert data.labels.classes == {0: "red", 1: "void", 2: "blue", 3: "#14aa3c"}
    assert f"#14aa3c, which {name} does not list" in data.notes[0]


@pytest.mark.parametrize(
    ("values", "legend", "classes", "ignore"),
    [
        ((1,), {"classes.txt": "sky\nsea\nsand"}, {0: "sky", 1: "sea", 2: "sand"}, None),
        ((1, 2), {"classes.txt": "cat\ndog"}, {0: "background", 1: "cat", 2: "dog"}, None),
        ((255,), {"classes.txt": "road"}, {0: "background", 255: "road"}, None),
        ((255,), {"classes.txt": "background\na\nb"}, {0: "background", 1: "a", 2: "b"}, 255),
        ((1, 255), {"labels.txt": "__ignore__\n_background_\na"}, {0: "_background_", 1: "a"}, 255),
        ((5,), {"_classes.csv": "Pixel Value, Class\n0, no\n5, yes"}, {0: "no", 5: "yes"}, None),
        ((1, 4), {"id2label.json": '{"0": "a", "1": "b"}'}, {0: "a", 1: "b", 4: "class 4"}, None),
        ((255,), {"class_dict.csv": "name,r,g,b\na,0,0,0\nb,255,255,255"}, {0: "a", 1: "b"}, None),
    ],
)
def test_class_lists(folder, values, legend, classes, ignore):
    sample = open_dataset(folder(with_masks(mask(*values)) | legend))[0]
    assert (sample.classes, sample.ignore) == (classes, ignore)


def test_a_list_of_names_says_nothing_about_colours(folder):
    data = open_dataset(folder(with_masks(colours(RED, GREEN)) | {"classes.txt": "a\nb\nc"}))
    assert "a" not in data.labels.classes.values()
    assert "classes.txt" in data.notes[1]


@pytest.mark.parametrize(
    "stored",
    [
        mask(1, 2, 3),
        colours(GREEN, BLUE, RED),
        saved(with_palette(ids(1, 2, 3), [(0, 0, 0), RED, GREEN, BLUE])),
    ],
)
def test_corrections_survive_saving(folder, tmp_path, stored):
    root = folder(with_masks(stored))
    data = open_dataset(root)
    labels = data.labels.renamed({1: "cat"}).remapped({2: 1}).ignoring(255).remapped({3: 255})
    labels.save(tmp_path / "labels.json")
    assert [path.name for path in tmp_path.iterdir()] == ["labels.json"]
    assert read_labels(tmp_path / "labels.json") == labels
    for corrected in (data.with_labels(labels), open_dataset(root, labels=tmp_path / "labels.json")):
        assert bands(corrected) == [[1, 1, 255, 0]]
        assert (corrected[0].classes, corrected[0].ignore) == ({0: "background", 1: "cat"}, 255)
    assert bands(data) == [[1, 2, 3, 0]]


def test_swapping_ids_and_taking_back_the_ignore_id(folder):
    data = open_dataset(folder(with_masks(mask(1, 2, 255))))
    swapped = data.with_labels(data.labels.renamed({1: "a", 2: "b"}).remapped({1: 2, 2: 1, 255: 9}))
    assert (bands(swapped), swapped[0].ignore) == ([[2, 1, 9, 0]], 9)
    assert list(swapped[0].classes.values()) == ["background", "b", "a"]
    assert list(data.labels.ignoring(None).classes) == [0, 1, 2, 255]
    assert bands(data.with_labels(data.labels.remapped({255: 1}))) == [[1, 2, 1, 0]]


def test_another_kind(folder):
    data = open_dataset(folder(with_masks(saved(with_palette(ids(1, 2), [(0, 0, 0), RED, GREEN])))))
    assert bands(data.with_labels(data.labels_as("color"))) == [[2, 1, 0, 0]]
    assert bands(data.with_labels(data.labels_as("binary"))) == [[1, 1, 0, 0]]
    with pytest.raises(InputError, match="not those of DIVA-HisDB"):
        data.labels_as("hisdb")


def test_a_hisdb_mask_can_be_read_as_one_colour_a_class():
    files = [ROOT / "sample_data/manuscript.jpg", ROOT / "sample_data/manuscript_mask.png"]
    labels = open_dataset(files).labels_as("color")
    assert (labels.kind, len(labels.classes)) == (
        "color",
        len(Image.open(files[1]).convert("RGB").getcolors()),
    )


@pytest.mark.parametrize(
    "files",
    [
        {"a.json": labelme("cat"), "b.json": labelme("dog")},
        {"all.json": coco({"a.png": 1, "b.png": 2})},
        {"a.txt": yolo(0), "b.txt": yolo(1)},
    ],
)
def test_corrections_reach_annotations(folder, files):
    files = files | {"a.png": picture(1), "b.png": picture(2)}
    labels = open_dataset(folder(files)).labels.remapped({1: 5}).renamed({5: "Katze"})
    data = open_dataset(folder(files | {"vizaug-labels.json": encode_labels(labels)}))
    assert [sample.box_labels.tolist() for sample in data] == [[5], [2]]
    assert (data[0].classes[5], data.problems) == ("Katze", [])


def test_saved_labels_keep_folder_ids_when_a_class_is_added(folder):
    files = {"cat/1.png": picture(1), "dog/1.png": picture(1)}
    data = open_dataset(folder(files | {"ant/1.png": picture(1)}), open_dataset(folder(files)).labels)
    assert [sample.label for sample in data[1:]] == [0, 1]
    with pytest.raises(InputError, match="'ant', is not among the classes"):
        data[0]


def test_labels_of_another_data_set_are_refused(folder):
    with pytest.raises(InputError, match="has mask files"):
        open_dataset(folder(pairs("{}.png", "{}_mask.png")), Labels("none", {0: "a"}))
    with pytest.raises(InputError, match="has none"):
        open_dataset(folder({"a.png": picture(1), "a.txt": yolo(0)}), VERSION_1)


def test_version_1_keeps_its_meaning(folder):
    sample = open_dataset(folder(with_masks(colours(RED, GREEN, BLUE))), VERSION_1)[0]
    assert sample.mask[::4, 0].tolist() == [7, 2, 255, 0]
    assert list(sample.classes.items()) == [(0, "background"), (7, "Straße"), (2, "tree")]
    assert (sample.ignore, sample.value_range) == (255, (0, 127))
    labels = read_labels(VERSION_1)
    assert (labels.remap, labels.names, labels.damage) == ({-1: 255}, {"road": 7}, "smoothed")
    assert json.loads(encode_labels(labels)) == json.loads(VERSION_1.read_bytes())


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_that_windows_saved(encoding):
    text = VERSION_1.read_text("utf-8").replace("\n", "\r\n")
    assert read_labels(MemoryFile("l.json", text.encode(encoding))) == read_labels(VERSION_1)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 3, "new": 1', "version 3, from a newer vizaug"),
        ('"vizaug-labels"', '"recipe"', "not a labels file"),
        ('"colors"', '"colours"', "Did you mean `colors`"),
        ('"id": 2', '"id": 7', "7 occurs twice"),
        ('"#14aa3c"', '"#C81E28"', "occurs twice"),
        ('"#14aa3c"', '"#c81e28"', "occurs twice"),
        ('"#14aa3c": 2', '"#14aa3c": 3', "ids with no class: 3"),
        ('"ignore": 255', '"ignore": true', "whole number"),
        ('"color"', '"rgb"', "kind is one of"),
        ("127.0", "NaN", "two numbers"),
        ("127.0", "0", "two different"),
    ],
)
def test_refusals(old, new, message):
    with pytest.raises(InputError, match=rf"^l\.json: .*{message}"):
        read_labels(MemoryFile("l.json", VERSION_1.read_text("utf-8").replace(old, new).encode()))


def test_saving_where_it_cannot(tmp_path):
    with pytest.raises(InputError, match="cannot be written"):
        read_labels(VERSION_1).save(tmp_path / "no" / "labels.json")


def test_fuzz():
    """What opens also saves, and opens again the same."""
    junk = [
        None,
        True,
        -1,
        2,
        1.5,
        10**400,
        "",
        "ids",
        "\ud800",
        [],
        [1, 2],
        {},
        {"1": 0},
        {"id": 1, "name": "x"},
    ]
    opened = 0
    for seed in range(600):
        generator = np.random.default_rng(seed)
        parent = document = json.loads(VERSION_1.read_bytes())
        while True:
            keys = list(parent) if isinstance(parent, dict) else range(len(parent))
            key = keys[generator.integers(len(keys))]
            if not isinstance(parent[key], dict | list) or generator.random() < 0.3:
                break
            parent = parent[key]
        parent[key] = junk[generator.integers(len(junk))]
        labels = None
        with contextlib.suppress(InputError):
            labels = read_labels(MemoryFile("l.json", json.dumps(document).encode()))
        if labels is not None:
            opened += 1
            assert read_labels(MemoryFile("l.json", encode_labels(labels))) == labels
    assert 0 < opened < 600
