"""`load` with an annotation file."""

import json

import pytest
from dataset_files import coco, ids, mask, picture, yolo
from PIL import Image

from vizaug import InputError, load, open_dataset


def test_a_picture_finds_its_part_of_a_coco_file(folder):
    root = folder({"b.png": picture(1), "c.png": picture(1), "all.json": coco({"a.png": 1, "b.png": 7})})
    sample = load(root / "b.png", root / "all.json")
    assert (sample.mask.tolist(), sample.classes[7]) == (ids(7).tolist(), "owl")
    with pytest.raises(InputError, match="not among its 2 pictures"):
        load(root / "c.png", root / "all.json")


@pytest.mark.parametrize("labels", ["a.txt", "labels/a.txt", "labels/train/a.txt", "train/labels/a.txt"])
def test_the_class_list_is_found_nearby(folder, labels):
    root = folder({"a.png": picture(1), labels: yolo(1), "data.yaml": "names: [cat, dog]"})
    sample = load(root / "a.png", root / labels)
    assert (sample.box_labels.tolist(), sample.classes[2]) == ([2], "dog")


def boxed(box, name="a.png", **more):
    document = json.loads(coco({name: 1}))
    document["annotations"][0] |= {"bbox": box, "segmentation": [], **more}
    return json.dumps(document)


@pytest.mark.parametrize(
    ("box", "more", "warning"),
    [
        ([12, 8, 19, 15], {}, "reach outside"),  # corners in place of sides
        ([0.1, 0.1, 0.5, 0.5], {}, "fractions"),
        ([12, 9, 6, 6], {"segmentation": [[0, 0, 5, 0, 5, 5]]}, "far from their"),
    ],
)
def test_probable_misreads_warn(folder, box, more, warning):
    root = folder({"a.png": picture(1), "all.json": boxed(box, **more)})
    data = open_dataset(root)
    for read in (lambda: load(root / "a.png", root / "all.json"), lambda: data[0]):
        with pytest.warns(UserWarning, match=f"all.json: .*{warning}"):
            read()
    assert [(name, warning in reason) for name, reason in data.problems] == [("a.png", True)]


def test_labels_of_another_picture_warn(folder):
    root = folder({"a.png": picture(1), "all.json": boxed([1, 1, 5, 5], "b.png")})
    with pytest.warns(UserWarning, match=r"It describes b\.png"):
        load(root / "a.png", root / "all.json")


@pytest.mark.filterwarnings("error")
def test_a_slight_overhang_does_not_warn(folder):
    root = folder({"a.png": picture(1), "all.json": boxed([10, 1, 13, 5])})
    assert load(root / "a.png", root / "all.json").boxes.tolist() == [[10, 1, 20, 6]]


@pytest.mark.parametrize(("orientation", "size", "warnings"), [(3, (20, 16), 1), (6, (16, 20), 0)])
def test_an_exif_turn_warns_unless_the_sizes_vouch_for_the_mask(folder, recwarn, orientation, size, warnings):
    root, exif = folder({"mask.png": mask(1)}), Image.Exif()
    exif[0x0112] = orientation
    Image.new("RGB", size).save(root / "a.jpg", exif=exif)
    load(root / "a.jpg", root / "mask.png")
    assert sum("EXIF" in str(each.message) for each in recwarn) == warnings
