"""Tables of labels, boxes and run lengths, and the files that name a data set's classes."""

import csv
import io
import json
import pickle
import random

import numpy as np
import pytest
from upload_files import mask, photo

import vizaug as va
from vizaug.cli import main
from vizaug.io.source import MemoryFile
from vizaug.views.dataset_store import DatasetStore

SIZE = 20, 40
PHOTOS = [photo(f"images/{stem}.png", size=SIZE) for stem in "abc"]
BOXES = [[4, 2, 14, 8], [30, 10, 35, 15]]


def text(name, content):
    return MemoryFile(name, content if isinstance(content, bytes) else content.encode())


def opened(table, name="train.csv", **others):
    files = [text(key.replace("__", "."), content) for key, content in others.items()]
    return va.open_dataset([*PHOTOS, text(name, table), *files])


def label_names(sample):
    ids = [sample.label] if isinstance(sample.label, int) else sample.label.nonzero().flatten().tolist()
    return [sample.classes[id_] for id_ in ids]


def box_names(sample):
    return [sample.classes[id_] for id_ in sample.box_labels.tolist()]


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ("id,breed\na,fox terrier\nb,terrier\nc,pug", [["fox terrier"], ["terrier"], ["pug"]]),
        ("a.png,cat\nb.png,dog\nc.png,cat", [["cat"], ["dog"], ["cat"]]),
        ("a,mask\nb,tile\nc,mask", [["mask"], ["tile"], ["mask"]]),
        (",Label,File Name\n0,2,a.png\n1,0,b.png\n2,2.0,c.png", [["class 2"], ["class 0"], ["class 2"]]),
        ("id,has_cactus\na.png,1\nb.png,0\nc.png,1", [["class 1"], ["class 0"], ["class 1"]]),
        ("image,tags\na,haze road\nb,road\nc,haze lake", [["haze", "road"], ["road"], ["haze", "lake"]]),
        ("image,label\na,x y|z\nb,z\nc,", [["x y", "z"], ["z"], []]),
        ("Id,Target\na,1 0\nb,1\nc,2", [["class 0", "class 1"], ["class 1"], ["class 2"]]),
        ("image,labels\na,\"['x', 'y']\"\nb,[]\nc,['y']", [["x", "y"], [], ["y"]]),
        ('image,label\na,"tench, Tinca"\nb,eel\nc,eel', [["tench, Tinca"], ["eel"], ["eel"]]),
        ("image,label\na,x\na,y\nb,y\nc,x", [["x", "y"], ["y"], ["x"]]),
        ("ImageID,LabelName,Confidence\na,x,1\na,y,0\nb,y,1\nc,x,0", [["x"], ["y"], []]),
        ("image,z,y,fold\na,1.0,0.0,3\nb,0.0,1.0,4\nc,1.0,0.0,1", [["z"], ["y"], ["z"]]),
        ("image_id,hat,tie\na.png,1,1\nb.png,-1,1\nc.png,-1,-1", [["hat", "tie"], ["tie"], []]),
        ("image,label\na.png,'-x\nb.png,'y\nc.png,'-x", [["-x"], ["'y"], ["-x"]]),
    ],
)
def test_labels_are_found_by_their_columns(table, expected):
    data = opened(table)
    assert ([label_names(sample) for sample in data], data.problems) == (expected, [])
    assert all(isinstance(sample.label, int) == all(len(row) == 1 for row in expected) for sample in data)


@pytest.mark.parametrize(
    "table",
    [
        "filename,width,height,class,xmin,ymin,xmax,ymax\na.png,40,20,p,4,2,14,8\na.png,40,20,q,30,10,35,15",
        "image,x,y,width,height,label\na,4,2,10,6,p\na,30,10,5,5,q",
        "image,width,height,x,y,w,h,label\na,40,20,4,2,10,6,p\na,40,20,30,10,5,5,q",
        "image,x1,y1,x2,y2,width,height,label\na,4,2,14,8,10,6,p\na,30,10,35,15,5,5,q",
        "image,label,x_center,y_center,w,h\na,p,0.225,0.25,0.25,0.3\na,q,0.8125,0.625,0.125,0.25",
        'image_id,bbox,class\na,"[4.0, 2.0, 10.0, 6.0]",p\na,"[30, 10, 5, 5]",q',
        "Filename;Roi.X1;Roi.Y1;Roi.X2;Roi.Y2;Class\na.png;4;2;14;8;p\na.png;30;10;35;15;q",
        "b.png,,,,,\na.png,4,2,14,8,p\na.png,30,10,35,15,q",
        "a.png\tp\t4\t2\t14\t8\na.png\tq\t30\t10\t35\t15",
        '{"image": "a.png", "boxes": [[4, 2, 10, 6], [30, 10, 5, 5]], "labels": ["p", "q"]}',
        '{"id": "a", "objects": [{"id": 7, "bbox": [4, 2, 10, 6], "label": "p"},'
        ' {"id": 8, "bbox": [30, 10, 5, 5], "label": "q"}]}',
    ],
)
def test_boxes_are_found_by_their_columns(table):
    sample = pickle.loads(pickle.dumps(opened(table, "t.jsonl" if table[0] == "{" else "t.csv")))[0]
    np.testing.assert_allclose(sample.boxes, BOXES, atol=1e-4)
    assert box_names(sample) == ["p", "q"]


def test_four_corners_give_oriented_boxes():
    sample = opened("image,x1,y1,x2,y2,x3,y3,x4,y4\na,5,1,9,5,5,9,1,5")[0]
    assert sample.oriented_boxes.tolist() == [[[5, 1], [9, 5], [5, 9], [1, 5]]]


def test_boxes_that_fit_two_forms_give_a_warning():
    data = opened('{"file_name": "a.png", "objects": {"bbox": [[1, 2, 8, 9]]}}', "metadata.jsonl")
    with pytest.warns(UserWarning, match=r"metadata\.jsonl: .* could also be xmin, ymin, xmax, ymax"):
        assert data[0].boxes.tolist() == [[1, 2, 9, 11]]


@pytest.mark.parametrize("seed", range(20))
def test_a_table_reads_the_same_however_a_spreadsheet_saves_it(seed):
    dice = random.Random(seed)
    separator, mark = dice.choice([(",", "."), (";", ","), ("\t", ","), ("\t", "."), (",", ",")])
    boxes = [[dice.randrange(40) / 4 + offset for offset in (0, 0, 20, 10)] for _ in range(3)]
    header = [
        dice.choice([str.upper, str.title])(title) for title in ("image", "x min", "ymin", "xmax", "y_max")
    ]
    rows = [
        [*header, "label"],
        *(["a.png", *(str(n).replace(".", mark) for n in box), "é, b"] for box in boxes),
    ]
    order = dice.sample(range(6), 6)
    rows = [[row[column] for column in order] for row in rows]
    rows.insert(dice.randrange(5), [""] * dice.choice([0, 6]))
    stream = io.StringIO()
    title = dice.choice([[], [["Herd survey"]], [["Exported", "May", "", "", "", ""], []]])
    csv.writer(stream, delimiter=separator, lineterminator=dice.choice(["\n", "\r\n"])).writerows(
        title + rows
    )
    sample = opened(stream.getvalue().encode(dice.choice(["utf-8", "utf-8-sig", "utf-16"])))[0]
    assert (sample.boxes.tolist(), box_names(sample)) == (boxes, ["é, b"] * 3)


@pytest.mark.parametrize("order", "FC")
@pytest.mark.parametrize("seed", range(5))
def test_run_lengths_give_back_their_mask(seed, order):
    dice = np.random.default_rng(seed)
    expected, rows = np.zeros(SIZE, int), ["ImageId_ClassId,EncodedPixels", "b.png_1,"]
    for id_, left in ((1, 0), (4, 20)):
        top, height, width = dice.integers([0, 4, 4], [8, 12, 12])
        expected[top : top + height, left : left + width] = id_
        edges = np.flatnonzero(np.diff((expected == id_).ravel(order), prepend=0, append=0)) + 1
        edges[1::2] -= edges[::2]
        rows.append(f"a.png_{id_},{' '.join(map(str, edges))}")
    data = opened("\n".join(rows))
    assert (data[0].mask.tolist(), data[1].mask.any()) == (expected.tolist(), False)


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("image,xmin,ymin,xmax,ymax\na,1,2,3,4\na,1,2,x,4", "Line 3: `xmax` must be a number"),
        ("image,xmin,ymin,xmax,ymax\n\na,1,2", "Line 3 has only part of a box"),
        ("image,xmin,ymin,xmax,ymax\na,5,2,3,4", "line 2 has a negative width"),
        ("image,xmin,ymin,xmax,ymax\na,1,5,2,3,4", "Line 2 has 6 cells"),
        ('image,xmin,ymin,xmax,ymax\na,1,2,"1,234",4', "could be 1234 or 1.234"),
        ("image,cx,cy,w,h,angle\na,5,5,2,2,30", "`angle` turns its boxes"),
        ("image,label\na,0.25\nb,1", "no class name or whole number"),
        ("image,age,sex\na,30,f\nb,41,m", "no column of labels, boxes or run lengths among `age`, `sex`"),
        ("image,x,y\na,1,0\nb,-1,1", "only 0 and 1"),
        ("file_name,text\na.png,A dog", "no column of labels"),
        ("image,label\nz.png,cat", "None of the pictures that it labels is here"),
        ("id_code\na\nb", "only one column"),
        ("", "no rows"),
    ],
)
def test_a_table_that_cannot_be_used_is_named_with_the_cause(table, cause):
    data = opened(table)
    assert ([name for name, _ in data.problems], data.annotation_format) == (["train.csv"], None)
    assert cause in data.problems[0].reason


@pytest.mark.parametrize(("runs", "cause"), [("1 5 3 2", "overlap"), ("799 5", "beyond"), ("1 2 3", "pairs")])
def test_bad_run_lengths_are_refused(runs, cause):
    with pytest.raises(va.InputError, match=f"train.csv: .*{cause}"):
        opened(f"id,rle\na,{runs}")[0]


def test_a_form_for_predictions_gives_no_labels():
    data = opened("id,label,split\na,x,train\nb,y,valid", sample_submission__csv="id,label\nc,x")
    assert (data[2].label, data.splits) == (None, {"train": (0,), "val": (1,)})
    assert "predictions" in dict(data.problems)["sample_submission.csv"]


@pytest.mark.parametrize("name", ["trainLabels.csv", "image_class.csv"])
def test_numbered_pictures_are_not_taken_for_numbered_classes(name):
    data = va.open_dataset([photo("1.png"), photo("2.png"), text(name, "id,class\n1,cat\n2,dog")])
    assert [label_names(sample) for sample in data] == [["cat"], ["dog"]]


def test_class_folders_come_before_a_table_that_is_not_named():
    table = text("attribution.csv", "filename,license\na.png,CC0\nb.png,CC-BY")
    files = [photo("cat/a.png"), photo("dog/b.png"), table]
    data = va.open_dataset(files)
    assert (label_names(data[0]), [name for name, _ in data.problems]) == (["cat"], [table.name])
    assert label_names(va.open_dataset(files, masks=table.name)[0]) == ["CC0"]
    store = DatasetStore()
    store.add_pictures(files)
    store.add_labels([table])
    assert (label_names(store.data[0]), store.data.problems) == (["CC0"], [])
    assert label_names(va.open_dataset([photo("part_1/a.png"), photo("part_2/b.png"), table])[0]) == ["CC0"]


def test_a_sign_is_no_matter_of_spelling():
    assert "spelling" not in opened("image,label\na,-1\nb,1\nc,1").notes[0]


def test_apply_fails_for_an_unused_table_only_if_labels_are_missing(tmp_path):
    va.Compose([va.RandomHorizontalFlip()]).save(recipe := tmp_path / "recipe.json")
    (tmp_path / "data").mkdir()
    for file in [photo("a.png"), text("sample_submission.csv", "id,label\nz,0")]:
        (tmp_path / "data" / file.name).write_bytes(file.data)

    def status(table, out):
        (tmp_path / "data/train.csv").write_text(table)
        try:
            main(["apply", str(tmp_path / "data"), str(tmp_path / out), "--recipe", str(recipe)])
        except SystemExit as stop:
            return stop.code
        return 0

    assert (status("id,label\na,cat", "good"), status("id,label\na,0.5", "bad")) == (0, 1)


def test_a_table_opens_its_folder(tmp_path):
    for file in [photo("a.png"), photo("b.png"), text("some.csv", "image,label\nb.png,cat")]:
        (tmp_path / file.name).write_bytes(file.data)
    assert va.open_dataset(tmp_path / "some.csv").names == ("b.png",)


def test_a_table_labels_one_picture_and_an_earlier_upload():
    table = text("labels.csv", "id,label\n1.2.3,dog\nb,cat")
    assert label_names(va.load(photo("1.2.3.png"), labels=table)) == ["dog"]
    with pytest.raises(va.InputError, match="not among"):
        va.load(photo("z.png"), labels=text("labels.csv", "id,label\nb,cat"))
    store = DatasetStore()
    store.add_pictures([photo("1.2.3.png"), photo("b.png")])
    store.add_labels([table])
    store.add_labels([text("labels.csv", "image,label\n1.2.3,dog\nb,cat")])
    assert ([label_names(sample) for sample in store.data], store.problems) == ([["dog"], ["cat"]], [])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("config.yaml", "lr: 0.1\nclasses: [background, road, car]"),
        ("cfg/train.yml", "data:\n  class_names:\n    1: road\n    2: car"),
        ("config.yaml", "classes:\n  - {id: 2, name: car}\n  - {id: 1, name: road}"),
        ("config.yaml", "labels: {background: 0, car: 2, road: 1}"),
        ("config.json", json.dumps({"epochs": 3, "id2label": {"1": "road", "2": "car"}})),
        ("label_num_to_name.json", json.dumps({"1": "road", "2": "car"})),
        ("categories.json", json.dumps(["road", "car"])),
        ("classes.txt", "1 road\n2 car"),
        ("Class List.txt", "road\ncar"),
        ("classes.csv", "Classes\ncar;2;\nroad;1;"),
        ("legend.tsv", "Idx\tShare\tName\n1\t0.5\troad\n2\t0.1\tcar"),
        ("label_map.pbtxt", "item {\n id: 1\n name: 'road'\n}\nitem { name: \"car\" id: 2 }"),
    ],
)
def test_class_names_are_found_for_masks_and_tables(name, content):
    masks = [mask(f"masks/{stem}.png", id_, SIZE) for id_, stem in enumerate("abc")]
    table = text("train.csv", "id,label\na,1\nb,2\nc,2")
    for labels in (masks, [table]):
        data = va.open_dataset([*PHOTOS, *labels, text(name, content)])
        assert (data.labels.classes[1], data.labels.classes[2], data.problems) == ("road", "car", [])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("args.yaml", "classes: [0, 2]"),
        ("config.yaml", "classes: 3"),
        ("config.json", '{"batch": 1, "gpus": 2}'),
    ],
)
def test_settings_are_no_class_names(name, content):
    masks = [mask(f"masks/{stem}.png", id_, SIZE) for id_, stem in enumerate("abc")]
    assert va.open_dataset([*PHOTOS, *masks, text(name, content)]).labels.classes[2] == "class 2"
