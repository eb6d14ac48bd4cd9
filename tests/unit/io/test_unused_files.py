"""Every file is part of a sample, or is named with the reason."""

from pathlib import Path

import pytest
from upload_files import mask, photo, zipped

import vizaug as va
from vizaug.io.source import MemoryFile
from vizaug.views.dataset_store import DatasetStore

LAYOUTS = Path(__file__).parents[2] / "data" / "layouts"
PHOTOS = [photo("images/a.png"), photo("images/b.png")]
MASKS = [mask("masks/a.png", 1), mask("masks/b.png", 0)]


def text(name, content="text"):
    return MemoryFile(name, content.encode())


def uploaded(files):
    store = DatasetStore()
    store.add_pictures(files)
    return store


@pytest.fixture(params=["folder", "zip", "zip_upload", "file_upload"])
def open_files(request, tmp_path):
    def open_(files):
        files = [zipped("set.zip", files)] if "zip" in request.param else files
        if request.param != "folder":
            return uploaded(files).data if "upload" in request.param else va.open_dataset(files)
        for file in files:
            (tmp_path / file.name).parent.mkdir(exist_ok=True)
            (tmp_path / file.name).write_bytes(file.data)
        return va.open_dataset(tmp_path)

    return open_


def test_each_file_is_named_with_its_cause(open_files):
    causes = {
        text("images/c.psd"): "Export it as PNG",
        text("more.rar"): "archive",
        text("images/d.xyz"): ".xyz",
        text("images/e"): "no picture",
        zipped("book.xlsx", [text("xl/workbook.xml")]): "Save it as CSV",
        text("images/a.txt", "0 0.5 0.5 0.2 0.2"): "YOLO annotations, but the labels come from the masks",
        text("images/b.json", '{"type": "FeatureCollection"}'): "GeoJSON",
        text("meta.csv", "image,label\na,x"): "The labels come from the masks",
        text("list.txt"): "It is no COCO",
    }
    problems = open_files([*PHOTOS, *MASKS, *causes]).problems
    assert [name for name, _ in problems] == sorted(file.name for file in causes)
    for file, cause in causes.items():
        assert cause in dict(problems)[file.name]


def test_documents_and_code_get_one_note(open_files):
    names = ["docs/README.md", "docs/LICENSE", "docs/README.dataset.txt", "code/train.py", "code/hyp.yaml"]
    data = open_files([*PHOTOS, *MASKS, *map(text, names)])
    assert data.problems == []
    assert sum(all(name in note for name in names) for note in data.notes) == 1


def test_a_picture_whose_labels_are_not_read_is_not_said_to_have_none(open_files):
    assert (
        "masks/b.psd" in dict(open_files([*PHOTOS, MASKS[0], text("masks/b.psd")]).problems)["images/b.png"]
    )


def test_a_picture_is_pointed_to_the_damaged_table_of_its_split(open_files):
    tables = [text("train.csv", "image,label\na.png,x"), text("valid.csv", "image,label\nb.png,0.5")]
    reason = dict(open_files([photo("train/a.png"), photo("val/b.png"), *tables]).problems)["val/b.png"]
    assert "valid.csv" in reason


def test_the_app_tells_unread_labels_from_none():
    assert "labels.xlsx" in uploaded([*PHOTOS, text("labels.xlsx")]).describe_labels()
    assert uploaded([*PHOTOS, text("clip.mp4")]).describe_labels().startswith("No labels. ")


def test_classes_in_a_split_list_are_not_lost_without_a_word():
    data = va.open_dataset([*PHOTOS, text("train.txt", "images/a.png 3\nimages/b.png 0")])
    assert "only the split" in dict(data.problems)["train.txt"]


@pytest.mark.parametrize(
    ("case", "name"),
    [
        ("kitti_boxes", "KITTI"),
        ("visdrone", "VisDrone"),
        ("wider_face", "WIDER FACE"),
        ("via_json", "VGG Image Annotator"),
        ("tiny_imagenet", "Tiny ImageNet"),
    ],
)
def test_a_rare_format_is_called_by_its_name(case, name):
    assert any(name in reason for _, reason in va.open_dataset(LAYOUTS / case / "data").problems)
