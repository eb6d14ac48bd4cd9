"""Opening data in the app: uploads, browsing, corrections and the stand-in mask."""

import numpy as np
import pytest
from upload_files import coco, mask, photo, png, square, volume, zipped

from vizaug.core.errors import InputError
from vizaug.io.datasets import Dataset, open_dataset
from vizaug.io.datasets.labels_file import encode_labels
from vizaug.io.source import MemoryFile
from vizaug.ui import sources
from vizaug.ui.corrections import corrected, label_rows
from vizaug.ui.shelf import Shelf
from vizaug.ui.text import plain


def opened(shelf):
    """The open picture's name, and its mask's one id."""
    sample = shelf.sample()
    return sample.name, None if sample.mask is None else sample.mask.unique().item()


def everything(shelf):
    found = []
    for id_ in shelf.titles().keys() - Shelf().titles().keys():
        shelf.open(id_)
        for index in range(len(shelf.data)):
            shelf.go_to(index)
            found.append(opened(shelf))
    return dict(found)


def shelf_with(*files):
    shelf = Shelf()
    shelf.add_pictures(files)
    return shelf


def pairs(**ids):
    return [
        each for name, id_ in ids.items() for each in (photo(f"{name}.png"), mask(f"{name}_mask.png", id_))
    ]


@pytest.mark.parametrize("masks_first", [False, True])
def test_masks_find_their_pictures_by_name_in_either_order(masks_first):
    shelf = Shelf()
    actions = [
        lambda: shelf.add_pictures([photo("a.png"), photo("b.png"), photo("c.png")]),
        lambda: shelf.add_masks([mask("b_mask.png", 2), mask("a.png", 1), mask("z.png", 3)]),
    ]
    for act in actions[:: -1 if masks_first else 1]:
        act()
    assert opened(shelf) == ("a.png", 1)
    assert list(shelf.waiting) == ["z.png"]
    assert everything(shelf) == {"a.png": 1, "b.png": 2, "c.png": None}


def test_a_lone_mask_of_any_name_is_for_the_open_picture():
    shelf = shelf_with(photo("a.png"), photo("b.png"))
    shelf.step(1)
    shelf.add_masks([mask("export.png", 4)])
    assert everything(shelf) == {"a.png": None, "b.png": 4}


def test_a_lone_mask_waits_for_the_first_picture():
    shelf = Shelf()
    shelf.add_masks([mask("export.png", 4)])
    shelf.add_pictures([photo("a.png")])
    assert opened(shelf) == ("a.png", 4)


def test_a_zip_of_masks_joins_a_zip_of_pictures():
    shelf = shelf_with(zipped("first.zip", [photo("a.png"), photo("b.png")]))
    shelf.add_masks([zipped("second.zip", [mask("a.png", 1), mask("b.png", 2)])])
    assert everything(shelf) == {"a.png": 1, "b.png": 2}


def test_a_mask_left_over_is_not_given_to_a_later_picture_of_another_name():
    shelf = shelf_with(photo("a.png"))
    shelf.add_masks([mask("a.png", 1), mask("z.png", 3)])
    shelf.add_pictures([photo("b.png")])
    shelf.add_pictures([photo("z.png")])
    assert everything(shelf) == {"a.png": 1, "b.png": None, "z.png": 3}


def test_a_later_mask_replaces_the_earlier_through_either_uploader():
    shelf = shelf_with(*pairs(a=1))
    shelf.add_masks([mask("a.png", 2)])
    assert opened(shelf) == ("a.png", 2)
    shelf.add_pictures([mask("a_mask.png", 3)])
    assert everything(shelf) == {"a.png": 3}


@pytest.mark.parametrize("order", ["together", "picture first", "labels first", "zip"])
def test_an_annotation_file_gives_the_mask(order):
    files = [photo("a.png"), coco("instances.json", "a.png", (6, 8), square(1, 1, 3))]
    batches = {
        "together": [files],
        "picture first": [files[:1], files[1:]],
        "labels first": [files[1:], files[:1]],
        "zip": [[zipped("set.zip", files)]],
    }
    shelf = Shelf()
    for batch in batches[order]:
        shelf.add_pictures(batch)
    assert (shelf.problems, shelf.waiting, shelf.sample().mask.sum()) == ([], {}, 9)


def test_a_broken_file_is_listed_and_the_rest_still_open():
    shelf = shelf_with(MemoryFile("notes.png", b"text"), photo("a.png"))
    assert [problem.name for problem in shelf.data.problems] == ["notes.png"]
    assert everything(shelf) == {"a.png": None}


@pytest.mark.parametrize(
    "bad",
    [
        MemoryFile("a_mask.png", b""),
        mask("a_mask.png", 2, (5, 5)),
        MemoryFile("a.json", b'{"shapes": [{"points"'),
    ],
)
def test_refused_labels_are_named_and_the_old_ones_stay(bad):
    shelf = shelf_with(photo("a.png"))
    good = coco("good.json", "a.png", (6, 8), square(0, 0, 8))
    shelf.add_masks([good if bad.name == "a.json" else mask("a.png", 1)])
    shelf.add_masks([bad])
    [problem] = shelf.problems
    assert bad.name in problem
    assert opened(shelf) == ("a.png", 1)


def test_a_fault_of_our_own_names_the_upload(monkeypatch):
    monkeypatch.setattr("vizaug.io.uploads.upload.files_tree", lambda _: 1 / 0)
    shelf = shelf_with(photo("holiday.png"))
    assert shelf.problems[0].startswith("holiday.png: ")
    assert shelf.open_id == "astronaut"


def test_an_uploads_name_is_never_a_path_on_the_server(tmp_path):
    (tmp_path / "secret.png").write_bytes(photo("secret.png").data)
    listing = MemoryFile("data.yaml", f"path: {tmp_path}\ntrain: {tmp_path}\nnames: [a]".encode())
    shelf = shelf_with(photo("a.png"), listing, MemoryFile(str(tmp_path / "secret.png"), b""))
    assert shelf.data.names == ("a.png",)


def test_a_page_opens_on_its_own_sample_until_data_of_its_kind_is_chosen():
    shelf = Shelf()

    def names():
        found = []
        for page in (("astronaut", False), ("brain", True), ("chart", False)):
            shelf.turn_to(*page)
            found.append(shelf.sample().name)
        return found

    assert names() == ["astronaut.png", "brain.nii.gz", "chart.png"]
    shelf.add_pictures([volume("scan.npy")])
    assert shelf.elsewhere().title == "scan.npy"
    assert names() == ["astronaut.png", "scan.npy", "chart.png"]
    shelf.add_pictures([photo("a.png")])
    assert names() == ["a.png", "scan.npy", "a.png"]
    shelf.close()
    assert names() == ["astronaut.png", "scan.npy", "chart.png"]


def test_previous_and_next_wrap_round_within_the_search():
    shelf = shelf_with(*map(photo, ["Cat 1.png", "cat 2.png", "dog 1.png", "dog 2.png"]))

    def walk(*steps):
        return [shelf.step(by) or shelf.sample().name[:-4] for by in steps]

    assert walk(-1, 1, 1) == ["dog 2", "Cat 1", "cat 2"]
    shelf.search("1")
    assert walk(1, 1, -1) == ["dog 1", "Cat 1", "dog 1"]
    shelf.search("1 CAT")
    assert walk(1) == ["Cat 1"]
    shelf.search("bird")
    assert walk(1, -1) == ["Cat 1", "Cat 1"]
    assert [sample.name[:-4] for sample in shelf.following(9)] == ["cat 2", "dog 1", "dog 2"]


def test_visitors_share_the_named_folder_but_not_their_place_in_it(tmp_path, monkeypatch):
    for file in pairs(a=1, b=2, c=3):
        (tmp_path / file.name).write_bytes(file.data)
    monkeypatch.setattr(sources, "_given", None)
    sources.give("folder", open_dataset(tmp_path))
    first, second = Shelf(), Shelf()
    (tmp_path / "b.png").write_bytes(b"damaged since")
    first.step(1)
    first.correct(first.data.labels.remapped({3: 9}))
    assert (opened(first), opened(second)) == (("c.png", 9), ("a.png", 1))
    second.go_to(1)
    assert "b.png" in second.problems[0]
    assert opened(second) == ("a.png", 1)


def test_checking_every_file_finds_a_class_that_opening_missed(monkeypatch):
    monkeypatch.setattr("vizaug.io.datasets.settling._MOST_ENTRIES", 2)
    shelf = shelf_with(*pairs(a=1, b=7, c=2, d=1))
    assert 7 not in shelf.sample().classes
    shelf.survey(lambda done, total: None)
    assert 7 in shelf.sample().classes
    shelf.go_to(1)
    assert opened(shelf) == ("b.png", 7)


@pytest.mark.parametrize(
    ("edits", "ids", "classes", "ignore"),
    [
        ({}, [0, 1, 2, 255], [0, 1, 2], 255),
        ({1: {"id": 2}, 2: {"id": 1}}, [0, 2, 1, 255], [0, 1, 2], 255),
        ({2: {"id": 1}}, [0, 1, 1, 255], [0, 1], 255),
        ({2: {"ignored": True}}, [0, 1, 255, 255], [0, 1], 255),
        ({3: {"ignored": False}}, [0, 1, 2, 255], [0, 1, 2, 255], None),
        ({3: {"id": 9}}, [0, 1, 2, 9], [0, 1, 2], 9),
        ({0: {"ignored": True}, 3: {"ignored": False, "id": 3}}, [0, 1, 2, 3], [1, 2, 3], 0),
    ],
)
def test_the_table_corrects_the_labels_and_its_file_does_the_same(edits, ids, classes, ignore):
    files = [
        photo("a.png", size=(8, 32)),
        png("a_mask.png", np.kron([[0, 1, 2, 255]], np.ones((8, 8))).astype("u1")),
    ]
    shelf = shelf_with(*files)
    rows = [{**row, **edits.get(at, {})} for at, row in enumerate(label_rows(shelf.data.labels))]
    rows[1]["name"] = "cat"
    shelf.correct(corrected(shelf.data.labels, rows))
    saved = MemoryFile("labels.json", encode_labels(shelf.data.labels))
    for sample in (shelf.sample(), open_dataset(files, saved)[0]):
        assert (sample.mask[0, ::8].tolist(), list(sample.classes), sample.ignore) == (ids, classes, ignore)
        assert sample.classes[ids[1]] == "cat"
    shelf.correct(None)
    assert shelf.sample().mask[0, ::8].tolist() == [0, 1, 2, 255]


def test_labels_that_do_not_fit_change_nothing():
    shelf = shelf_with(*pairs(a=5))
    with pytest.raises(InputError, match="a_mask"):
        shelf.correct(shelf_with(*pairs(b=2)).data.labels)
    assert (opened(shelf), shelf.source.corrected) == (("a.png", 5), None)


def test_a_bundled_samples_objects_follow_a_correction():
    shelf = Shelf()
    before = shelf.sample().box_labels.tolist()
    shelf.correct(shelf.data.labels.remapped({1: 40}))
    assert shelf.sample().box_labels.tolist() == [40 if label == 1 else label for label in before]
    assert 1 in Shelf().sample().box_labels


def test_a_stand_in_is_made_once_and_never_hides_a_real_mask():
    shelf = shelf_with(photo("a.png"))
    shelf.stand_in = True
    assert shelf.sample().mask is not None
    assert shelf.sample() is shelf.sample()
    shelf.add_masks([mask("a.png", 7)])
    assert not shelf.shows_stand_in()
    assert opened(shelf) == ("a.png", 7)


def test_backticks_become_quotes_except_in_a_files_name():
    assert plain("`a`.json: Add `names`.") == "`a`.json: Add “names”."
    assert plain("`size` is 0.") == "“size” is 0."


def test_an_upload_is_read_once_to_be_shown_and_is_not_held_twice(monkeypatch):
    reads, explained = [], Dataset.explained
    monkeypatch.setattr(
        Dataset, "explained", lambda data, index: reads.append(index) or explained(data, index)
    )
    shelf = shelf_with(photo("a.png"))
    assert (opened(shelf), reads) == (("a.png", None), [0])
    shelf.add_masks([mask("a_mask.png", 3)])
    assert (opened(shelf), reads) == (("a.png", 3), [0, 0])
    assert shelf.source.read_ahead == {}
