"""A label file never lands on another picture, and nothing is dropped without a word.

Each label file holds its own number, so the tests can tell which one a picture has.
"""

import random

import dataset_files as made
import numpy as np
import pytest
import upload_files
from upload_files import zipped

from vizaug.io.datasets import Labels, open_dataset
from vizaug.io.datasets.labels import encode_labels
from vizaug.io.source import MemoryFile
from vizaug.views import data_source
from vizaug.views.dataset_store import DatasetStore


def photo(name):
    return MemoryFile(name, made.picture(90, "JPEG" if name.endswith("jpg") else "PNG").data)


def mask(name, number):
    return MemoryFile(name, made.mask(number).data)


def text(name, content):
    return MemoryFile(name, content.encode())


def scan(name, number):
    return MemoryFile(name, made.nifti(np.full((4, 5, 6), number, np.uint8)).data)


def cut(file):
    return MemoryFile(file.name, file.data[: len(file.data) // 2])


def coco(name, numbers):
    return text(name, made.coco(numbers, [(number, f"c{number}") for number in set(numbers.values())]))


def label(kind, stem, number):
    """The label file for the picture `stem`.jpg."""
    return {
        "suffix": lambda: mask(f"{stem}_mask.png", number),
        "same name": lambda: mask(f"{stem}.png", number),
        "voc": lambda: text(f"{stem}.xml", made.voc(f"c{number}")),
        "labelme": lambda: text(f"{stem}.json", made.labelme(f"c{number}")),
        "yolo": lambda: text(f"{stem}.txt", made.yolo(number - 1)),
        "coco": lambda: coco(f"export {number}.json", {f"{stem}.jpg": number}),
    }[kind]()


KINDS = ["suffix", "same name", "voc", "labelme", "yolo", "coco"]


def number_of(sample):
    if sample.object_count:
        name = sample.classes[id_ := sample.box_labels.item()]
        return int(name[1:]) if name[1:].isdigit() else id_
    return (sample.mask is not None and sample.mask.max().item()) or None


def state(store):
    """For each upload, oldest first: its pictures, each with the number of its label file."""
    sources = [source for id_, source in store._sources.items() if id_.startswith("upload")]
    return [
        {name: number_of(source.read(at).sample) for at, name in enumerate(source.data.names)}
        for source in sources
    ]


def said(store):
    return " ".join([*store.problems, *store.waiting])


def store_with(*uploads):
    store = DatasetStore()
    for files in uploads:
        store.add_pictures(files)
    return store


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("button", ["add_labels", "add_pictures"])
def test_a_broken_label_file_leaves_its_photo_and_the_mended_one_finds_it(kind, button):
    older = [photo("b.jpg"), label(kind, "b", 9)]
    broken = label(kind, "b", 2)
    broken = text("b.txt", "1 0.5 0.5 0.2 0.2\n1 0.5 0.") if kind == "yolo" else cut(broken)
    store = store_with(older, [photo("a.jpg"), label(kind, "a", 1), photo("b.jpg"), broken])
    assert state(store) == [{"b.jpg": 9}, {"a.jpg": 1, "b.jpg": None}]
    assert broken.name in [problem.name for problem in store.data.problems]
    getattr(store, button)([label(kind, "b", 2)])
    assert state(store) == [{"b.jpg": 9}, {"a.jpg": 1, "b.jpg": 2}]
    assert (store.sample().name, said(store), store.data.problems) == ("b.jpg", "", [])


@pytest.mark.parametrize("kind", ["suffix", "same name", "voc", "labelme", "coco"])
def test_a_single_photo_opens_without_its_broken_label_file(kind):
    broken = cut(label(kind, "a", 1))
    store = store_with([photo("a.jpg"), broken])
    assert state(store) == [{"a.jpg": None}]
    assert [problem.name for problem in store.data.problems] == [broken.name]


def test_a_broken_mask_that_opening_did_not_read_leaves_its_photo_too(monkeypatch):
    monkeypatch.setattr("vizaug.io.datasets.label_inference._MAX_ENTRIES", 2)
    masks = [mask(f"{stem}_mask.png", 1) for stem in "abcd"]
    store = store_with([*(photo(f"{stem}.jpg") for stem in "abcd"), *masks[:3], cut(masks[3])])
    store.go_to(3)
    assert (store.sample().name, store.sample().mask) == ("d.jpg", None)
    assert "d_mask.png" in store.loaded().warnings[0]
    store.scan_all(lambda done, total: None)
    assert state(store) == [{"a.jpg": 1, "b.jpg": 1, "c.jpg": 1, "d.jpg": None}]


def test_the_mask_of_a_broken_photo_waits_for_the_mended_photo():
    store = store_with([photo("b.jpg"), mask("b_mask.png", 9)], [photo("a.jpg"), cut(photo("b.jpg"))])
    store.add_labels([mask("b_mask.png", 2)])
    store.add_pictures([photo("b.jpg")])
    assert state(store) == [{"b.jpg": 9}, {"a.jpg": None}, {"b.jpg": 2}]


@pytest.mark.parametrize("on_volumes_page", [True, False])
@pytest.mark.parametrize("earlier", [[], [scan("T1_seg.nii.gz", 1)]])
def test_a_volume_takes_a_mask_of_any_name(earlier, on_volumes_page):
    store = DatasetStore()
    store.set_page_default("brain" if on_volumes_page else "astronaut", on_volumes_page)
    store.add_pictures([scan("T1.nii.gz", 50), *earlier])
    store.add_labels([scan("seg.nii.gz", 2)])
    store.add_pictures([scan("flair.nii.gz", 50)])
    store.add_labels([scan("seg.nii.gz", 3)])
    assert (state(store), said(store)) == ([{"T1.nii.gz": 2}, {"flair.nii.gz": 3}], "")


def test_masks_join_the_cases_of_an_nnunet_zip():
    channels = [
        scan(f"imagesTr/case_{case}_000{channel}.nii.gz", 50) for case in (1, 2) for channel in (0, 1)
    ]
    store = store_with([zipped("task.zip", channels)])
    store.add_labels([scan("case_2.nii.gz", 2)])
    assert state(store) == [{"imagesTr/case_1_0000.nii.gz": None, "imagesTr/case_2_0000.nii.gz": 2}]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("comes_zipped", [False, True])
@pytest.mark.parametrize("is_zipped", [False, True])
def test_a_corrected_label_file_changes_its_own_picture_only(kind, is_zipped, comes_zipped):
    files = [each for n in (1, 2, 3) for each in (photo(f"{n}.jpg"), label(kind, str(n), n))]
    store = store_with([zipped("set.zip", files)] if is_zipped else files)
    corrected = label(kind, "2", 7)
    wrapped = MemoryFile(f"corrected/{corrected.name}", corrected.data)
    store.add_labels([zipped("corrected.zip", [wrapped]) if comes_zipped else corrected])
    assert (state(store), said(store)) == ([{"1.jpg": 1, "2.jpg": 7, "3.jpg": 3}], "")
    assert "2.jpg" in store.notes[0]


def test_a_whole_corrected_export_gives_its_masks_and_not_its_pictures():
    def export(number):
        return zipped("set.zip", [photo("set/images/a.png"), mask("set/masks/a.png", number)])

    store = store_with([export(1)])
    store.add_labels([export(2)])
    assert state(store) == [{"images/a.png": 2}]
    assert "set/images/a.png" in said(store)


def test_a_second_download_of_a_mask_is_not_for_the_picture_with_its_number():
    store = store_with([photo("a.jpg"), photo("a_1.jpg")])
    store.add_labels([mask("a_mask (1).png", 4)])
    assert state(store) == [{"a.jpg": 4, "a_1.jpg": None}]


@pytest.mark.parametrize(
    ("pictures", "labels"),
    [
        (["img_3.jpg"], ["img_7.png"]),
        (["a.jpg", "b.jpg"], ["z_mask.png"]),
        (["cat_1.jpg", "dog_1.jpg"], ["cat_2_mask.png", "dog_2_mask.png"]),
        (["train/1.jpg", "val/1.jpg"], ["1.png"]),
        (["train/1.jpg", "train/2.jpg"], ["val/masks/1.png"]),
        (["case1/image.png", "case2/image.png"], ["case3/mask.png"]),
        (["case1/image.png", "x/case2/image.png"], ["all/case3/mask.png"]),
    ],
)
def test_a_file_that_may_be_for_another_picture_waits_until_the_user_says(pictures, labels):
    store = store_with([zipped("set.zip", map(photo, pictures))])
    store.add_labels([zipped("new.zip", [mask(name, 4) for name in labels])])
    assert state(store) == [dict.fromkeys(pictures)]
    assert list(store.waiting) == [f"new.zip/{name}" for name in labels]
    store.use_waiting(f"new.zip/{labels[0]}")
    assert state(store) == [dict.fromkeys(pictures) | {pictures[0]: 4}]


def test_a_guess_replaces_only_a_guess_and_gives_way_to_the_right_picture():
    store = store_with([photo("cat.jpg"), mask("cat_mask.png", 1)])
    store.add_labels([mask("dog_mask.png", 2)])
    store.add_pictures([photo("dog.jpg")])
    store.add_pictures([photo("owl.jpg")])
    store.add_labels([mask("export.png", 3)])
    store.add_labels([mask("hen_mask.png", 4)])
    assert state(store) == [{"cat.jpg": 1}, {"dog.jpg": 2}, {"owl.jpg": 4}]
    store.add_pictures([photo("hen.jpg")])
    assert state(store) == [{"cat.jpg": 1}, {"dog.jpg": 2}, {"owl.jpg": None}, {"hen.jpg": 4}]
    assert "owl.jpg" in store.notes[0]


def test_a_guess_that_does_not_fit_waits_for_its_own_picture():
    store = store_with([upload_files.photo("cat.png")])
    store.add_labels([mask("dog_mask.png", 2)])
    store.add_pictures([photo("dog.jpg")])
    assert state(store) == [{"cat.png": None}, {"dog.jpg": 2}]


def test_a_zip_that_apply_has_not_finished_says_so():
    store = store_with([zipped("out.zip", [photo("images/a.png"), text(".vizaug/run.json", "{}")])])
    assert "has not finished" in store.data.problems[0].reason


def test_an_annotation_file_goes_to_the_picture_that_it_names():
    store = store_with([photo("a.jpg"), photo("elsewhere.png")])
    store.add_labels([text("export.json", made.labelme("c3"))])
    assert state(store) == [{"a.jpg": None, "elsewhere.png": 3}]


def test_one_coco_file_serves_pictures_that_come_before_and_after_it():
    store = store_with([photo("a.jpg")], [photo("b.jpg")])
    store.add_labels([coco("all.json", {"a.jpg": 1, "b.jpg": 2, "c.jpg": 3})])
    assert list(store.waiting) == ["all.json (c.jpg)"]
    store.add_pictures([photo("c.jpg")])
    assert (state(store), said(store)) == ([{"a.jpg": 1}, {"b.jpg": 2}, {"c.jpg": 3}], "")


def test_another_kind_of_labels_takes_over_only_for_all_pictures():
    store = store_with([photo("a.jpg"), photo("b.jpg"), label("suffix", "a", 1), label("suffix", "b", 2)])
    store.add_labels([label("labelme", "a", 3)])
    assert state(store) == [{"a.jpg": 1, "b.jpg": 2}]
    assert "a.json" in said(store)
    store.add_labels([label("labelme", "a", 3), label("labelme", "b", 4)])
    assert state(store) == [{"a.jpg": 3, "b.jpg": 4}]


def labels_file(name, class_name):
    return MemoryFile(name, encode_labels(Labels("ids", {0: "background", 1: class_name})))


@pytest.mark.parametrize("name", ["vizaug-labels.json", "vizaug-labels (1).json", "roads.json"])
@pytest.mark.parametrize("when", ["first", "together", "later", "after a correction", "after another"])
def test_the_newest_labels_file_counts(name, when):
    pair, file, store = [photo("a.jpg"), mask("a_mask.png", 1)], labels_file(name, "road"), DatasetStore()
    if when == "first":
        store.add_labels([file])
    beside = {"together": [file], "after another": [labels_file("vizaug-labels.json", "old")]}
    store.add_pictures(pair + beside.get(when, []))
    if when == "after a correction":
        store.set_labels(store.data.labels.renamed({1: "old"}))
    if when not in ("first", "together"):
        store.add_labels([file])
    store.add_labels([pair[1]])
    assert (store.sample().classes[1], said(store), store.data.problems) == ("road", "", [])


def test_a_labels_file_also_corrects_the_data_that_the_command_named(monkeypatch):
    monkeypatch.setattr(data_source, "_cli_source", None)
    data_source.set_cli_dataset("folder", open_dataset([photo("a.jpg"), mask("a_mask.png", 1)]))
    store = DatasetStore()
    store.add_labels([labels_file("vizaug-labels (1).json", "road")])
    assert (store.sample().classes[1], said(store)) == ("road", "")


def test_a_labels_file_that_is_broken_or_does_not_fit_costs_nothing():
    file = labels_file("vizaug-labels.json", "road")
    store = store_with([photo("a.jpg"), mask("a_mask.png", 5), cut(file)])
    assert file.name in said(store)
    store.set_labels(store.data.labels.renamed({5: "mine"}))
    store.add_labels([file])
    assert file.name in said(store)
    assert (state(store), store.sample().classes[5]) == ([{"a.jpg": 5}], "mine")


def test_a_later_class_list_replaces_the_earlier_or_says_why_not():
    files = [photo("a.jpg"), text("a.txt", made.yolo(0)), text("classes.txt", "cat")]
    store = store_with([zipped("set.zip", files)])
    store.add_labels([text("classes (1).txt", "dog")])
    assert store.sample().classes[1] == "dog"
    store.set_labels(store.data.labels.renamed({1: "mine"}))
    store.add_labels([text("classes.txt", "owl")])
    assert store.sample().classes[1] == "mine"
    assert "Your corrections" in store.notes[-1]


def test_a_class_list_stays_with_the_labels_that_it_came_with():
    store = store_with([photo("a.jpg"), text("a.txt", made.yolo(0)), text("classes.txt", "cat")])
    store.add_labels([text("b.txt", made.yolo(0)), text("classes.txt", "dog")])
    assert store.sample().classes[1] == "cat"
    store.add_pictures([photo("b.jpg")])
    assert (store.sample().classes[1], said(store)) == ("dog", "")


def test_files_that_are_no_labels_are_named():
    odd = [text("notes.csv", "a,b"), text("z.txt", "hello"), text("a.json", "{"), text("x.yaml", "a: 1")]
    store = store_with([photo("a.jpg"), mask("a_mask.png", 1), *odd])
    assert {problem.name for problem in store.data.problems} == {file.name for file in odd}
    store.add_labels(odd)
    assert all(file.name in said(store) for file in odd)


@pytest.mark.parametrize("seed", range(30))
def test_in_any_order_each_picture_has_its_newest_readable_label_file(seed):
    dice, kind = random.Random(seed), KINDS[seed % len(KINDS)]
    stems = [f"scene_{number}" for number in (1, 2, 10, 11, 21)]
    unsent, numbers = dice.sample(stems, len(stems)), iter(range(1, 200))
    store, uploads, expected, waiting = DatasetStore(), [], {}, {stem: {} for stem in stems}

    def send(add, pictures, labelled):
        """Gives each readable label file's stem, title and number. The others must be named to the user."""
        files, good, broken = [photo(f"{stem}.jpg") for stem in pictures], [], []
        archive = f"{next(numbers)}.zip" if dice.random() < 0.3 else ""
        for stem in labelled:
            file = label(kind, stem, number := next(numbers))
            if stem not in unsent and kind != "yolo" and dice.random() < 0.25:
                file = cut(file)
                broken.append(file.name)
            else:
                good.append((stem, f"{archive}/{file.name}".lstrip("/"), number))
            files.append(file)
        add([zipped(archive, files)] if archive else dice.sample(files, len(files)))
        told = " ".join(map(str, [*store.problems, *store.data.problems]))
        assert all(name in told for name in broken)
        return good

    for step in range(12):
        if unsent and (step > 6 or dice.random() < 0.35):
            batch = [unsent.pop() for _ in range(dice.randint(1, min(3, len(unsent))))]
            uploads.append(batch)
            own = send(store.add_pictures, batch, [stem for stem in batch if dice.random() < 0.4])
            expected |= {stem: number for stem, _, number in own}
            for stem in batch:
                if stem not in expected and len(waiting[stem]) == 1:  # of two, either may be meant
                    expected[stem] = waiting[stem].popitem()[1]
        else:
            for stem, title, number in send(store.add_labels, [], dice.sample(stems, dice.randint(1, 3))):
                if stem in unsent:
                    waiting[stem][title] = number
                else:
                    expected[stem] = number
                    waiting[stem].pop(title, None)
        assert state(store) == [{f"{stem}.jpg": expected.get(stem) for stem in batch} for batch in uploads]
        assert all(title in said(store) for titles in waiting.values() for title in titles)
        if uploads:
            store.open(dice.choice([id_ for id_ in store.titles() if id_.startswith("upload")]))
            store.go_to(dice.randrange(len(store.data)))


def test_a_broken_mask_names_its_picture_in_the_app_and_in_the_library():
    files = [photo("a.jpg"), mask("a_mask.png", 1), photo("b.jpg"), cut(mask("b_mask.png", 2))]
    [left_out], [kept] = open_dataset(files).problems, store_with(files).problems
    assert left_out.reason.endswith("again. b.jpg is left out with it.")
    assert kept.endswith("again. b.jpg is kept without it.")


def test_a_later_mask_keeps_the_corrections_and_the_classes_that_opening_missed(monkeypatch):
    monkeypatch.setattr("vizaug.io.datasets.label_inference._MAX_ENTRIES", 2)
    numbers = {"a": 1, "b": 7, "c": 2, "d": 1}
    store = store_with(
        [each for s, n in numbers.items() for each in (photo(f"{s}.jpg"), label("suffix", s, n))]
    )
    store.set_labels(store.data.labels.renamed({1: "cat"}))
    store.add_labels([label("suffix", "d", 2)])
    assert state(store) == [{"a.jpg": 1, "b.jpg": 7, "c.jpg": 2, "d.jpg": 2}]
    assert store.sample().classes[1] == "cat"
