"""Annotation files give the same labels in a folder, when uploaded after their pictures, and in `va.load`."""

from pathlib import Path

import pytest
import torch
from upload_files import zipped

import vizaug as va
from vizaug.io.source import MemoryFile
from vizaug.views.dataset_store import DatasetStore

LAYOUTS = Path(__file__).parents[1] / "data" / "layouts"
PATTERNS = ("coco_*", "cvat_*", "label_studio_*", "dota", "yolo_*", "voc_zero_based", "rolabelimg")
CASES = sorted(path.name for pattern in PATTERNS for path in LAYOUTS.glob(pattern))


def assert_same_labels(sample, expected, fields=("mask", "boxes", "oriented_boxes", "keypoints")):
    for field in fields:
        torch.testing.assert_close(getattr(sample, field), getattr(expected, field))
    names = [[each.classes[id_] for id_ in each.box_labels.tolist()] for each in (sample, expected)]
    assert names[0] == names[1]


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("is_zipped", [False, True])
def test_labels_uploaded_afterwards(case, is_zipped):
    folder = LAYOUTS / case / "data"
    expected = va.open_dataset(folder)
    paths = [path.relative_to(folder).as_posix() for path in sorted(folder.rglob("*.*"))]
    # A browser sends loose files without their folders.
    files = {path: MemoryFile(Path(path).name, (folder / path).read_bytes()) for path in paths}
    store = DatasetStore()
    store.add_pictures([files.pop(name) for name in expected.names])
    archive = zipped("labels.zip", [MemoryFile(path, file.data) for path, file in files.items()])
    store.add_labels([archive] if is_zipped else list(files.values()))
    assert not store.waiting
    for sample, wanted in zip(store.data, expected, strict=True):
        assert_same_labels(sample, wanted)


# Alone, a file cannot show that its set counts pixels from 0.
@pytest.mark.parametrize("case", [case for case in CASES if case != "voc_zero_based"])
def test_one_picture_with_its_file(case):
    folder = LAYOUTS / case / "data"
    data = va.open_dataset(folder)
    for entry, expected in zip(data._entries, data, strict=True):
        labels = getattr(entry.annotation, "source", entry.annotation)
        sample = va.load(folder / entry.name, folder / labels)
        assert_same_labels(sample, expected, ("mask", "boxes", "oriented_boxes"))
