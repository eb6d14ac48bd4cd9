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
from vizaug.io.datasets.labels_file import encode_labels
from vizaug.io.source import MemoryFile
from vizaug.ui import sources
from vizaug.ui.shelf import Shelf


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
        "twin": lambda: mask(f"{stem}.png", number),
        "voc": lambda: text(f"{stem}.xml", made.voc(f"c{number}")),
        "labelme": lambda: text(f"{stem}.json", made.labelme(f"c{number}")),
        "yolo": lambda: text(f"{stem}.txt", made.yolo(number - 1)),
        "coco": lambda: coco(f"export {number}.json", {f"{stem}.jpg": number}),
    }[kind]()


KINDS = ["suffix", "twin", "voc", "labelme", "yolo", "coco"]


def number_of(sample):
    if sample.object_count:
        name = sample.classes[id_ := sample.box_labels.item()]
        return int(name[1:]) if name[1:].isdigit() else id_
    return (sample.mask is not None and sample.mask.max().item()) or None


def state(shelf):
    """For each upload, oldest first: its pictures, each with the number of its label file."""
    sources = [source for id_, source in shelf._sources.items() if id_.startswith("upload")]
    return [
        {name: number_of(source.read(at).sample) for at, name in enumerate(source.data.names)}
        for source in sources
    ]


def said(shelf):
    return " ".join([*shelf.problems, *shelf.waiting])


def shelf_with(*uploads):
    shelf = Shelf()
    for files in uploads:
        shelf.add_pictures(files)
    return shelf


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("button", ["add_masks", "add_pictures"])
def test_a_broken_label_file_leaves_its_photo_and_the_mended_one_finds_it(kind, button):
    older = [photo("b.jpg"), label(kind, "b", 9)]
    broken = label(kind, "b", 2)
    broken = text("b.txt", "1 0.5 0.5 0.2 0.2\n1 0.5 0.") if kind == "yolo" else cut(broken)
    shelf = shelf_with(older, [photo("a.jpg"), label(kind, "a", 1), photo("b.jpg"), broken])
    assert state(shelf) == [{"b.jpg": 9}, {"a.jpg": 1, "b.jpg": None}]
    assert broken.name in [problem.name for problem in shelf.data.problems]
    getattr(shelf, button)([label(kind, "b", 2)])
    assert state(shelf) == [{"b.jpg": 9}, {"a.jpg": 1, "b.jpg": 2}]
    assert (shelf.sample().name, said(shelf), shelf.data.problems) == ("b.jpg", "", [])


@pytest.mark.parametrize("kind", ["suffix", "twin", "voc", "labelme", "coco"])
def test_a_single_photo_opens_without_its_broken_label_file(kind):
    broken = cut(label(kind, "a", 1))
    shelf = shelf_with([photo("a.jpg"), broken])
    assert state(shelf) == [{"a.jpg": None}]
    assert [problem.name for problem in shelf.data.problems] == [broken.name]


def test_a_broken_mask_that_opening_did_not_read_leaves_its_photo_too(monkeypatch):
    monkeypatch.setattr("vizaug.io.datasets.settling._MOST_ENTRIES", 2)
    masks = [mask(f"{stem}_mask.png", 1) for stem in "abcd"]
    shelf = shelf_with([*(photo(f"{stem}.jpg") for stem in "abcd"), *masks[:3], cut(masks[3])])
    shelf.go_to(3)
    assert (shelf.sample().name, shelf.sample().mask) == ("d.jpg", None)
    assert "d_mask.png" in shelf.loaded().warnings[0]
    shelf.survey(lambda done, total: None)
    assert state(shelf) == [{"a.jpg": 1, "b.jpg": 1, "c.jpg": 1, "d.jpg": None}]


def test_the_mask_of_a_broken_photo_waits_for_the_mended_photo():
    shelf = shelf_with([photo("b.jpg"), mask("b_mask.png", 9)], [photo("a.jpg"), cut(photo("b.jpg"))])
    shelf.add_masks([mask("b_mask.png", 2)])
    shelf.add_pictures([photo("b.jpg")])
    assert state(shelf) == [{"b.jpg": 9}, {"a.jpg": None}, {"b.jpg": 2}]


@pytest.mark.parametrize("on_volumes_page", [True, False])
@pytest.mark.parametrize("earlier", [[], [scan("T1_seg.nii.gz", 1)]])
def test_a_volume_takes_a_mask_of_any_name(earlier, on_volumes_page):
    shelf = Shelf()
    shelf.turn_to("brain" if on_volumes_page else "astronaut", on_volumes_page)
    shelf.add_pictures([scan("T1.nii.gz", 50), *earlier])
    shelf.add_masks([scan("seg.nii.gz", 2)])
    shelf.add_pictures([scan("flair.nii.gz", 50)])
    shelf.add_masks([scan("seg.nii.gz", 3)])
    assert (state(shelf), said(shelf)) == ([{"T1.nii.gz": 2}, {"flair.nii.gz": 3}], "")


def test_masks_join_the_cases_of_an_nnunet_zip():
    channels = [
        scan(f"imagesTr/case_{case}_000{channel}.nii.gz", 50) for case in (1, 2) for channel in (0, 1)
    ]
    shelf = shelf_with([zipped("task.zip", channels)])
    shelf.add_masks([scan("case_2.nii.gz", 2)])
    assert state(shelf) == [{"imagesTr/case_1_0000.nii.gz": None, "imagesTr/case_2_0000.nii.gz": 2}]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("comes_zipped", [False, True])
@pytest.mark.parametrize("is_zipped", [False, True])
def test_a_corrected_label_file_changes_its_own_picture_only(kind, is_zipped, comes_zipped):
    files = [each for n in (1, 2, 3) for each in (photo(f"{n}.jpg"), label(kind, str(n), n))]
    shelf = shelf_with([zipped("set.zip", files)] if is_zipped else files)
    corrected = label(kind, "2", 7)
    wrapped = MemoryFile(f"corrected/{corrected.name}", corrected.data)
    shelf.add_masks([zipped("corrected.zip", [wrapped]) if comes_zipped else corrected])
    assert (state(shelf), said(shelf)) == ([{"1.jpg": 1, "2.jpg": 7, "3.jpg": 3}], "")
    assert "2.jpg" in shelf.notes[0]


def test_a_whole_corrected_export_gives_its_masks_and_not_its_pictures():
    def export(number):
        return zipped("set.zip", [photo("set/images/a.png"), mask("set/masks/a.png", number)])

    shelf = shelf_with([export(1)])
    shelf.add_masks([export(2)])
    assert state(shelf) == [{"images/a.png": 2}]
    assert "set/images/a.png" in said(shelf)


def test_a_second_download_of_a_mask_is_not_for_the_picture_with_its_number():
    shelf = shelf_with([photo("a.jpg"), photo("a_1.jpg")])
    shelf.add_masks([mask("a_mask (1).png", 4)])
    assert state(shelf) == [{"a.jpg": 4, "a_1.jpg": None}]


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
    shelf = shelf_with([zipped("set.zip", map(photo, pictures))])
    shelf.add_masks([zipped("new.zip", [mask(name, 4) for name in labels])])
    assert state(shelf) == [dict.fromkeys(pictures)]
    assert list(shelf.waiting) == [f"new.zip/{name}" for name in labels]
    shelf.use_waiting(f"new.zip/{labels[0]}")
    assert state(shelf) == [dict.fromkeys(pictures) | {pictures[0]: 4}]


def test_a_guess_replaces_only_a_guess_and_gives_way_to_the_right_picture():
    shelf = shelf_with([photo("cat.jpg"), mask("cat_mask.png", 1)])
    shelf.add_masks([mask("dog_mask.png", 2)])
    shelf.add_pictures([photo("dog.jpg")])
    shelf.add_pictures([photo("owl.jpg")])
    shelf.add_masks([mask("export.png", 3)])
    shelf.add_masks([mask("hen_mask.png", 4)])
    assert state(shelf) == [{"cat.jpg": 1}, {"dog.jpg": 2}, {"owl.jpg": 4}]
    shelf.add_pictures([photo("hen.jpg")])
    assert state(shelf) == [{"cat.jpg": 1}, {"dog.jpg": 2}, {"owl.jpg": None}, {"hen.jpg": 4}]
    assert "owl.jpg" in shelf.notes[0]


def test_a_guess_that_does_not_fit_waits_for_its_own_picture():
    shelf = shelf_with([upload_files.photo("cat.png")])
    shelf.add_masks([mask("dog_mask.png", 2)])
    shelf.add_pictures([photo("dog.jpg")])
    assert state(shelf) == [{"cat.png": None}, {"dog.jpg": 2}]


def test_a_zip_that_apply_has_not_finished_says_so():
    shelf = shelf_with([zipped("out.zip", [photo("images/a.png"), text(".vizaug/run.json", "{}")])])
    assert "has not finished" in shelf.data.problems[0].reason


def test_an_annotation_file_goes_to_the_picture_that_it_names():
    shelf = shelf_with([photo("a.jpg"), photo("elsewhere.png")])
    shelf.add_masks([text("export.json", made.labelme("c3"))])
    assert state(shelf) == [{"a.jpg": None, "elsewhere.png": 3}]


def test_one_coco_file_serves_pictures_that_come_before_and_after_it():
    shelf = shelf_with([photo("a.jpg")], [photo("b.jpg")])
    shelf.add_masks([coco("all.json", {"a.jpg": 1, "b.jpg": 2, "c.jpg": 3})])
    assert list(shelf.waiting) == ["all.json (c.jpg)"]
    shelf.add_pictures([photo("c.jpg")])
    assert (state(shelf), said(shelf)) == ([{"a.jpg": 1}, {"b.jpg": 2}, {"c.jpg": 3}], "")


def test_another_kind_of_labels_takes_over_only_for_all_pictures():
    shelf = shelf_with([photo("a.jpg"), photo("b.jpg"), label("suffix", "a", 1), label("suffix", "b", 2)])
    shelf.add_masks([label("labelme", "a", 3)])
    assert state(shelf) == [{"a.jpg": 1, "b.jpg": 2}]
    assert "a.json" in said(shelf)
    shelf.add_masks([label("labelme", "a", 3), label("labelme", "b", 4)])
    assert state(shelf) == [{"a.jpg": 3, "b.jpg": 4}]


def labels_file(name, class_name):
    return MemoryFile(name, encode_labels(Labels("ids", {0: "background", 1: class_name})))


@pytest.mark.parametrize("name", ["vizaug-labels.json", "vizaug-labels (1).json", "roads.json"])
@pytest.mark.parametrize("when", ["first", "together", "later", "after a correction", "after another"])
def test_the_newest_labels_file_counts(name, when):
    pair, file, shelf = [photo("a.jpg"), mask("a_mask.png", 1)], labels_file(name, "road"), Shelf()
    if when == "first":
        shelf.add_masks([file])
    beside = {"together": [file], "after another": [labels_file("vizaug-labels.json", "old")]}
    shelf.add_pictures(pair + beside.get(when, []))
    if when == "after a correction":
        shelf.correct(shelf.data.labels.renamed({1: "old"}))
    if when not in ("first", "together"):
        shelf.add_masks([file])
    shelf.add_masks([pair[1]])
    assert (shelf.sample().classes[1], said(shelf), shelf.data.problems) == ("road", "", [])


def test_a_labels_file_also_corrects_the_data_that_the_command_named(monkeypatch):
    monkeypatch.setattr(sources, "_given", None)
    sources.give("folder", open_dataset([photo("a.jpg"), mask("a_mask.png", 1)]))
    shelf = Shelf()
    shelf.add_masks([labels_file("vizaug-labels (1).json", "road")])
    assert (shelf.sample().classes[1], said(shelf)) == ("road", "")


def test_a_labels_file_that_is_broken_or_does_not_fit_costs_nothing():
    file = labels_file("vizaug-labels.json", "road")
    shelf = shelf_with([photo("a.jpg"), mask("a_mask.png", 5), cut(file)])
    assert file.name in said(shelf)
    shelf.correct(shelf.data.labels.renamed({5: "mine"}))
    shelf.add_masks([file])
    assert file.name in said(shelf)
    assert (state(shelf), shelf.sample().classes[5]) == ([{"a.jpg": 5}], "mine")


def test_a_later_class_list_replaces_the_earlier_or_says_why_not():
    files = [photo("a.jpg"), text("a.txt", made.yolo(0)), text("classes.txt", "cat")]
    shelf = shelf_with([zipped("set.zip", files)])
    shelf.add_masks([text("classes (1).txt", "dog")])
    assert shelf.sample().classes[1] == "dog"
    shelf.correct(shelf.data.labels.renamed({1: "mine"}))
    shelf.add_masks([text("classes.txt", "owl")])
    assert shelf.sample().classes[1] == "mine"
    assert "Your corrections" in shelf.notes[-1]


def test_a_class_list_stays_with_the_labels_that_it_came_with():
    shelf = shelf_with([photo("a.jpg"), text("a.txt", made.yolo(0)), text("classes.txt", "cat")])
    shelf.add_masks([text("b.txt", made.yolo(0)), text("classes.txt", "dog")])
    assert shelf.sample().classes[1] == "cat"
    shelf.add_pictures([photo("b.jpg")])
    assert (shelf.sample().classes[1], said(shelf)) == ("dog", "")


def test_files_that_are_no_labels_are_named():
    odd = [text("notes.csv", "a,b"), text("z.txt", "hello"), text("a.json", "{"), text("x.yaml", "a: 1")]
    shelf = shelf_with([photo("a.jpg"), mask("a_mask.png", 1), *odd])
    assert {problem.name for problem in shelf.data.problems} == {file.name for file in odd}
    shelf.add_masks(odd)
    assert all(file.name in said(shelf) for file in odd)


@pytest.mark.parametrize("seed", range(30))
def test_in_any_order_each_picture_has_its_newest_readable_label_file(seed):
    dice, kind = random.Random(seed), KINDS[seed % len(KINDS)]
    stems = [f"scene_{number}" for number in (1, 2, 10, 11, 21)]
    unsent, numbers = dice.sample(stems, len(stems)), iter(range(1, 200))
    shelf, uploads, expected, waiting = Shelf(), [], {}, {stem: {} for stem in stems}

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
        told = " ".join(map(str, [*shelf.problems, *shelf.data.problems]))
        assert all(name in told for name in broken)
        return good

    for step in range(12):
        if unsent and (step > 6 or dice.random() < 0.35):
            batch = [unsent.pop() for _ in range(dice.randint(1, min(3, len(unsent))))]
            uploads.append(batch)
            own = send(shelf.add_pictures, batch, [stem for stem in batch if dice.random() < 0.4])
            expected |= {stem: number for stem, _, number in own}
            for stem in batch:
                if stem not in expected and len(waiting[stem]) == 1:  # of two, either may be meant
                    expected[stem] = waiting[stem].popitem()[1]
        else:
            for stem, title, number in send(shelf.add_masks, [], dice.sample(stems, dice.randint(1, 3))):
                if stem in unsent:
                    waiting[stem][title] = number
                else:
                    expected[stem] = number
                    waiting[stem].pop(title, None)
        assert state(shelf) == [{f"{stem}.jpg": expected.get(stem) for stem in batch} for batch in uploads]
        assert all(title in said(shelf) for titles in waiting.values() for title in titles)
        if uploads:
            shelf.open(dice.choice([id_ for id_ in shelf.titles() if id_.startswith("upload")]))
            shelf.go_to(dice.randrange(len(shelf.data)))


def test_a_broken_mask_names_its_picture_in_the_app_and_in_the_library():
    files = [photo("a.jpg"), mask("a_mask.png", 1), photo("b.jpg"), cut(mask("b_mask.png", 2))]
    [left_out], [kept] = open_dataset(files).problems, shelf_with(files).problems
    assert left_out.reason.endswith("again. b.jpg is left out with it.")
    assert kept.endswith("again. b.jpg is kept without it.")


def test_a_later_mask_keeps_the_corrections_and_the_classes_that_opening_missed(monkeypatch):
    monkeypatch.setattr("vizaug.io.datasets.settling._MOST_ENTRIES", 2)
    numbers = {"a": 1, "b": 7, "c": 2, "d": 1}
    shelf = shelf_with(
        [each for s, n in numbers.items() for each in (photo(f"{s}.jpg"), label("suffix", s, n))]
    )
    shelf.correct(shelf.data.labels.renamed({1: "cat"}))
    shelf.add_masks([label("suffix", "d", 2)])
    assert state(shelf) == [{"a.jpg": 1, "b.jpg": 7, "c.jpg": 2, "d.jpg": 2}]
    assert shelf.sample().classes[1] == "cat"
