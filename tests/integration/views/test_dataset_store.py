"""Opening data in the app: uploads, browsing, corrections and the stand-in mask."""

import numpy as np
import pytest
from upload_files import coco, mask, photo, png, square, volume, zipped

from vizaug.core.errors import InputError
from vizaug.io.datasets import Dataset, open_dataset
from vizaug.io.datasets.labels import encode_labels
from vizaug.io.source import MemoryFile
from vizaug.views import data_source
from vizaug.views.dataset_store import DatasetStore
from vizaug.views.label_table import LabelTable
from vizaug.views.text import quote_backticks


def opened(store):
    """The open picture's name, and its mask's one id."""
    sample = store.sample()
    return sample.name, None if sample.mask is None else sample.mask.unique().item()


def everything(store):
    found = []
    for id_ in store.titles().keys() - DatasetStore().titles().keys():
        store.open(id_)
        for index in range(len(store.data)):
            store.go_to(index)
            found.append(opened(store))
    return dict(found)


def store_with(*files):
    store = DatasetStore()
    store.add_pictures(files)
    return store


def pairs(**ids):
    return [
        each for name, id_ in ids.items() for each in (photo(f"{name}.png"), mask(f"{name}_mask.png", id_))
    ]


@pytest.mark.parametrize("masks_first", [False, True])
def test_masks_find_their_pictures_by_name_in_either_order(masks_first):
    store = DatasetStore()
    actions = [
        lambda: store.add_pictures([photo("a.png"), photo("b.png"), photo("c.png")]),
        lambda: store.add_labels([mask("b_mask.png", 2), mask("a.png", 1), mask("z.png", 3)]),
    ]
    for act in actions[:: -1 if masks_first else 1]:
        act()
    assert opened(store) == ("a.png", 1)
    assert list(store.waiting) == ["z.png"]
    assert everything(store) == {"a.png": 1, "b.png": 2, "c.png": None}


def test_a_lone_mask_of_any_name_is_for_the_open_picture():
    store = store_with(photo("a.png"), photo("b.png"))
    store.step(1)
    store.add_labels([mask("export.png", 4)])
    assert everything(store) == {"a.png": None, "b.png": 4}


def test_a_lone_mask_waits_for_the_first_picture():
    store = DatasetStore()
    store.add_labels([mask("export.png", 4)])
    store.add_pictures([photo("a.png")])
    assert opened(store) == ("a.png", 4)


def test_a_zip_of_masks_joins_a_zip_of_pictures():
    store = store_with(zipped("first.zip", [photo("a.png"), photo("b.png")]))
    store.add_labels([zipped("second.zip", [mask("a.png", 1), mask("b.png", 2)])])
    assert everything(store) == {"a.png": 1, "b.png": 2}


def test_a_mask_left_over_is_not_given_to_a_later_picture_of_another_name():
    store = store_with(photo("a.png"))
    store.add_labels([mask("a.png", 1), mask("z.png", 3)])
    store.add_pictures([photo("b.png")])
    store.add_pictures([photo("z.png")])
    assert everything(store) == {"a.png": 1, "b.png": None, "z.png": 3}


def test_a_later_mask_replaces_the_earlier_through_either_uploader():
    store = store_with(*pairs(a=1))
    store.add_labels([mask("a.png", 2)])
    assert opened(store) == ("a.png", 2)
    store.add_pictures([mask("a_mask.png", 3)])
    assert everything(store) == {"a.png": 3}


@pytest.mark.parametrize("order", ["together", "picture first", "labels first", "zip"])
def test_an_annotation_file_gives_the_mask(order):
    files = [photo("a.png"), coco("instances.json", "a.png", (6, 8), square(1, 1, 3))]
    batches = {
        "together": [files],
        "picture first": [files[:1], files[1:]],
        "labels first": [files[1:], files[:1]],
        "zip": [[zipped("set.zip", files)]],
    }
    store = DatasetStore()
    for batch in batches[order]:
        store.add_pictures(batch)
    assert (store.problems, store.waiting, store.sample().mask.sum()) == ([], {}, 9)


def test_a_broken_file_is_listed_and_the_rest_still_open():
    store = store_with(MemoryFile("notes.png", b"text"), photo("a.png"))
    assert [problem.name for problem in store.data.problems] == ["notes.png"]
    assert everything(store) == {"a.png": None}


@pytest.mark.parametrize(
    "bad",
    [
        MemoryFile("a_mask.png", b""),
        mask("a_mask.png", 2, (5, 5)),
        MemoryFile("a.json", b'{"shapes": [{"points"'),
    ],
)
def test_refused_labels_are_named_and_the_old_ones_stay(bad):
    store = store_with(photo("a.png"))
    good = coco("good.json", "a.png", (6, 8), square(0, 0, 8))
    store.add_labels([good if bad.name == "a.json" else mask("a.png", 1)])
    store.add_labels([bad])
    [problem] = store.problems
    assert bad.name in problem
    assert opened(store) == ("a.png", 1)


def test_a_fault_of_our_own_names_the_upload(monkeypatch):
    monkeypatch.setattr("vizaug.io.uploads.upload.tree_from_files", lambda _: 1 / 0)
    store = store_with(photo("holiday.png"))
    assert store.problems[0].startswith("holiday.png: ")
    assert store.open_id == "astronaut"


def test_an_uploads_name_is_never_a_path_on_the_server(tmp_path):
    (tmp_path / "secret.png").write_bytes(photo("secret.png").data)
    listing = MemoryFile("data.yaml", f"path: {tmp_path}\ntrain: {tmp_path}\nnames: [a]".encode())
    store = store_with(photo("a.png"), listing, MemoryFile(str(tmp_path / "secret.png"), b""))
    assert store.data.names == ("a.png",)


def test_a_page_opens_on_its_own_sample_until_data_of_its_kind_is_chosen():
    store = DatasetStore()

    def names():
        found = []
        for page in (("astronaut", False), ("brain", True), ("chart", False)):
            store.set_page_default(*page)
            found.append(store.sample().name)
        return found

    assert names() == ["astronaut.png", "brain.nii.gz", "chart.png"]
    store.add_pictures([volume("scan.npy")])
    assert store.other_kind_source().title == "scan.npy"
    assert names() == ["astronaut.png", "scan.npy", "chart.png"]
    store.add_pictures([photo("a.png")])
    assert names() == ["a.png", "scan.npy", "a.png"]
    store.close()
    assert names() == ["astronaut.png", "scan.npy", "chart.png"]


def test_previous_and_next_wrap_round_within_the_search():
    store = store_with(*map(photo, ["Cat 1.png", "cat 2.png", "dog 1.png", "dog 2.png"]))

    def walk(*steps):
        return [store.step(by) or store.sample().name[:-4] for by in steps]

    assert walk(-1, 1, 1) == ["dog 2", "Cat 1", "cat 2"]
    store.search("1")
    assert walk(1, 1, -1) == ["dog 1", "Cat 1", "dog 1"]
    store.search("1 CAT")
    assert walk(1) == ["Cat 1"]
    store.search("bird")
    assert walk(1, -1) == ["Cat 1", "Cat 1"]
    assert [sample.name[:-4] for sample in store.next_samples(9)] == ["cat 2", "dog 1", "dog 2"]


def test_visitors_share_the_named_folder_but_not_their_place_in_it(tmp_path, monkeypatch):
    for file in pairs(a=1, b=2, c=3):
        (tmp_path / file.name).write_bytes(file.data)
    monkeypatch.setattr(data_source, "_cli_source", None)
    data_source.set_cli_dataset("folder", open_dataset(tmp_path))
    first, second = DatasetStore(), DatasetStore()
    (tmp_path / "b.png").write_bytes(b"damaged since")
    first.step(1)
    first.set_labels(first.data.labels.remapped({3: 9}))
    assert (opened(first), opened(second)) == (("c.png", 9), ("a.png", 1))
    second.go_to(1)
    assert "b.png" in second.problems[0]
    assert opened(second) == ("a.png", 1)


def test_checking_every_file_finds_a_class_that_opening_missed(monkeypatch):
    monkeypatch.setattr("vizaug.io.datasets.label_inference._MAX_ENTRIES", 2)
    store = store_with(*pairs(a=1, b=7, c=2, d=1))
    assert 7 not in store.sample().classes
    store.scan_all(lambda done, total: None)
    assert 7 in store.sample().classes
    store.go_to(1)
    assert opened(store) == ("b.png", 7)


@pytest.mark.parametrize(
    ("edits", "ids", "classes", "ignore"),
    [
        ({}, [0, 1, 2, 255], [0, 1, 2], 255),
        ({1: {"id": "2"}, 2: {"id": "1"}}, [0, 2, 1, 255], [0, 1, 2], 255),
        ({2: {"id": "1"}}, [0, 1, 1, 255], [0, 1], 255),
        ({2: {"ignored": True}}, [0, 1, 255, 255], [0, 1], 255),
        ({255: {"ignored": False}}, [0, 1, 2, 255], [0, 1, 2, 255], None),
        ({255: {"id": "9"}}, [0, 1, 2, 9], [0, 1, 2], 9),
        ({0: {"ignored": True}, 255: {"ignored": False, "id": "3"}}, [0, 1, 2, 3], [1, 2, 3], 0),
    ],
)
def test_the_table_corrects_the_labels_and_its_file_does_the_same(edits, ids, classes, ignore):
    files = [
        photo("a.png", size=(8, 32)),
        png("a_mask.png", np.kron([[0, 1, 2, 255]], np.ones((8, 8))).astype("u1")),
    ]
    store = store_with(*files)
    table = LabelTable(store.data.labels)
    for id_, changes in edits.items():
        vars(table.rows[id_]).update(changes)
    table.rows[1].name = "cat"
    store.set_labels(table.edited())
    saved = MemoryFile("labels.json", encode_labels(store.data.labels))
    for sample in (store.sample(), open_dataset(files, saved)[0]):
        assert (sample.mask[0, ::8].tolist(), list(sample.classes), sample.ignore) == (ids, classes, ignore)
        assert sample.classes[ids[1]] == "cat"
    store.set_labels(None)
    assert store.sample().mask[0, ::8].tolist() == [0, 1, 2, 255]


def test_labels_that_do_not_fit_change_nothing():
    store = store_with(*pairs(a=5))
    with pytest.raises(InputError, match="a_mask"):
        store.set_labels(store_with(*pairs(b=2)).data.labels)
    assert (opened(store), store.source.corrected) == (("a.png", 5), None)


def test_a_bundled_samples_objects_follow_a_correction():
    store = DatasetStore()
    before = store.sample().box_labels.tolist()
    store.set_labels(store.data.labels.remapped({1: 40}))
    assert store.sample().box_labels.tolist() == [40 if label == 1 else label for label in before]
    assert 1 in DatasetStore().sample().box_labels


def test_a_stand_in_is_made_once_and_never_hides_a_real_mask():
    store = store_with(photo("a.png"))
    store.stand_in = True
    assert store.sample().mask is not None
    assert store.sample() is store.sample()
    store.add_labels([mask("a.png", 7)])
    assert not store.shows_stand_in()
    assert opened(store) == ("a.png", 7)


def test_backticks_become_quotes_except_in_a_files_name():
    assert quote_backticks("`a`.json: Add `names`.") == "`a`.json: Add “names”."
    assert quote_backticks("`size` is 0.") == "“size” is 0."


def test_an_upload_is_read_once_to_be_shown_and_is_not_held_twice(monkeypatch):
    reads, explained = [], Dataset.explained
    monkeypatch.setattr(
        Dataset, "explained", lambda data, index: reads.append(index) or explained(data, index)
    )
    store = store_with(photo("a.png"))
    assert (opened(store), reads) == (("a.png", None), [0])
    store.add_labels([mask("a_mask.png", 3)])
    assert (opened(store), reads) == (("a.png", 3), [0, 0])
    assert store.source.prefetched == {}
