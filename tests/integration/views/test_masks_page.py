"""The Masks page's arithmetic, and the page itself on odd samples. No JavaScript runs here."""

import csv
import io

import numpy as np
import pytest
import torch
from PIL import Image
from support import ROOT
from upload_files import coco, mask, photo, png, square, zipped
from viewing import OpenPage

from vizaug.core.errors import InputError
from vizaug.core.sample import Sample
from vizaug.io.datasets import Labels, open_dataset
from vizaug.io.datasets.labels import encode_labels
from vizaug.io.source import MemoryFile
from vizaug.render import class_shares
from vizaug.views.dataset_store import DatasetStore
from vizaug.views.masks.balance import ClassCounts
from vizaug.views.masks.encoding import MaskEncoder, parse_encodings
from vizaug.views.masks.panels import MaskPanels, overlap_mask
from vizaug.views.widgets import Swatch, Table

THOUSAND = np.kron(np.arange(1000).reshape(25, 40), np.ones((4, 4))).astype(np.uint16)
ODD = {
    "1x1": [photo("a.png", size=(1, 1)), mask("a_mask.png", 3, (1, 1))],
    "no mask": [photo("a.png")],
    "boxes only": [photo("a.png"), coco("a.json", "a.png", (6, 8), {"bbox": [1, 1, 3, 3]})],
    "no objects": [photo("a.png"), coco("a.json", "a.png", (6, 8))],
    "1,000 classes": [photo("a.png", size=THOUSAND.shape), png("a_mask.png", THOUSAND)],
    "16 bits": [png("a.png", THOUSAND * 60), mask("a_mask.png", 1, THOUSAND.shape)],
    "a folder a class": [zipped("a.zip", [photo("cat/1.png"), photo("dog/1.png")])],
}
# Background, main text, its boundary, and a comment that crosses it.
HISDB = np.kron([[[0, 0, 1], [0, 0, 8], [128, 0, 8], [0, 0, 10]]], np.ones((40, 10, 1))).astype(np.uint8)
GREY = "#3a3f4b"


def page_with(*files, **options):
    return OpenPage("masks", **options).upload("upload-pictures", {file.name: file.data for file in files})


def pairs(*ids):
    return [file for n, id_ in enumerate(ids) for file in (photo(f"{n}.png"), mask(f"{n}_mask.png", id_))]


def balance(page):
    """The columns of the class table, by heading."""
    table = next(table for table in page.all(Table) if table.label == "Class balance")
    return dict(zip(table.header, map(list, zip(*table.rows, strict=True)), strict=True))


@pytest.mark.parametrize("rule", [False, True])
def test_hisdb_round_trip_is_plain_arithmetic_on_the_file(rule):
    store = DatasetStore()
    store.open("manuscript")
    encoder = MaskEncoder(store.sample(), store.data._raw_mask(0), store.loaded().scheme)
    red, _, blue = np.array(Image.open(ROOT / "sample_data/manuscript_mask.png").convert("RGB")).transpose(
        2, 0, 1
    )
    expected = np.where(rule & (red > 0), 1, blue)
    order = (8, 1, 12, 2, 14, 10, 4, 6)
    trip = encoder.round_trip(order, rule)
    np.testing.assert_array_equal(encoder.boundary, red > 0)
    np.testing.assert_array_equal(trip.restored, expected)
    np.testing.assert_array_equal(encoder.planes(order, rule), [expected == code for code in order])
    assert trip.changed == trip.differs.sum() == (expected != blue).sum()


@pytest.mark.parametrize("count", [1, 5, 1500])
def test_ignored_pixels_come_back_as_the_first_planes_class(count):
    chance = np.random.default_rng(count)
    ids = chance.integers(-1, count, (60, 70))
    order = chance.permutation(count).tolist()
    trip = MaskEncoder(Sample(torch.zeros(60, 70), ids, ignore=-1)).round_trip(order, False)
    np.testing.assert_array_equal(trip.encoded, ids)
    np.testing.assert_array_equal(trip.restored, np.where(ids < 0, order[0], ids))
    assert trip.changed == (ids < 0).sum()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "at least one"),
        ("0 1 x", "'x' is not"),
        ("0,1,1", "twice"),
        ("[1]", "lacks 0"),
        ("0 1 9", "ignore id"),
    ],
)
def test_a_list_that_does_not_fit_is_explained(text, message):
    encoder = MaskEncoder(Sample(torch.zeros(1, 3), torch.tensor([[0, 1, 9]]), ignore=9))
    with pytest.raises(InputError, match=message):
        encoder.check(parse_encodings(text))


def test_overlaps_are_where_two_objects_meet_and_not_two_parts_of_one():
    parts = {"segmentation": square(10, 0, 3)["segmentation"] + square(11, 1, 3)["segmentation"]}
    labels = coco("a.json", "a.png", (8, 16), square(0, 0, 4), square(2, 1, 5), parts)
    expected = np.zeros((8, 16), bool)
    expected[1:4, 2:4] = True
    np.testing.assert_array_equal(
        overlap_mask(open_dataset([photo("a.png", size=(8, 16)), labels])[0]), expected
    )


def test_a_count_that_is_cut_short_goes_on_without_counting_twice():
    data, tally = open_dataset(pairs(1, 2, 2)), ClassCounts()
    with pytest.raises(ZeroDivisionError):
        tally.count(data, lambda done, total: 1 / (done - 2))
    tally.count(data, lambda done, total: None)
    assert (tally.pixels, tally.pictures) == ({1: 48, 2: 96}, {1: 1, 2: 2})


@pytest.mark.parametrize("name", ODD)
def test_an_odd_sample_gives_no_error(name):
    page = page_with(*ODD[name])
    assert page.workspace.store.open_id != "manuscript"
    assert page.alerts("error") == []
    if "count-all" in page:
        assert page.click("count-all").alerts("error") == []
    if "stand-in" in page:
        assert "not ground truth" in page.send("stand-in", True).text()
        names = [page[f"download-{what}"].file_name for what in ("ids", "one-hot", "balance")]
        assert all("stand_in" in name for name in names)
    assert page.click("encodings-reverse").click("open-labels").alerts("error") == []


def test_a_mask_that_is_all_ignored():
    page = page_with(*pairs(255))
    page.workspace.store.set_labels(Labels("ids", {0: "sky", 1: "sea"}, ignore=255))
    assert page.refresh().alerts() == []
    assert balance(page)["This picture"] == ["0%", "0%", "100.000%"]
    assert "plane 0" in page.text()


def test_every_bundled_picture_in_every_tab():
    page = OpenPage("masks")
    for id_ in page["data"].options:
        for tab in page.choose("data", id_)["masks-tab"].options:
            assert page.choose("masks-tab", tab).alerts("error") == [], (id_, tab)


def test_the_planes_download_in_the_typed_order_under_the_boundary_rule():
    page, blue = page_with(photo("page.png", size=(40, 40)), png("page_gt.png", HISDB)), HISDB[..., 2]
    assert "The list lacks 8" in page.send("class-encodings", "10, 1").alerts("error")[0]
    for rule, ids in ((True, np.where(HISDB[..., 0], 1, blue)), (False, blue)):
        page.set("masks", "rule", rule, moving=True)
        page.screen.apply("class-encodings", "8, 10, 2, 1")  # no frame comes between the edit and the click
        planes = np.load(io.BytesIO(page.download("download-one-hot")))
        np.testing.assert_array_equal(planes, [ids == code for code in (8, 10, 2, 1)])
    np.testing.assert_array_equal(Image.open(io.BytesIO(page.download("download-ids"))), blue)


def test_a_class_has_one_colour_in_the_viewer_the_plot_and_the_table():
    page = OpenPage("masks")
    [bars] = page["balance"].plots[0].series
    swatches = [swatch.colour for swatch in page.all(Swatch)]
    assert (balance(page)["Class"][0], swatches[0]) == ("background", GREY)
    assert list(bars.colour) == swatches
    masks = [asset["classes"] for asset in page.frame["assets"] if "classes" in asset]
    assert {tuple(entry["colour"] for entry in classes) for classes in masks} == {tuple(swatches)}


def test_the_order_the_corrections_and_the_count_outlast_a_reload_and_the_cache():
    page = page_with(*pairs(1, 2, 2)).click("open-labels").send("label-name-2", "road").click("labels-apply")
    page.click("count-all").send("class-encodings", "2, 1, 0").click("data-next")
    page.choose("data", "manuscript").choose("data", "upload 1").workspace.free_images()
    page = OpenPage("masks", workspace=page.workspace)
    assert page["class-encodings"].value == "2, 1, 0"
    assert "Counted 3 samples." in page.text()
    table = balance(page)
    assert (table["Class"][0], table["Data set"]) == ("road", ["66.667%", "33.333%", "0%"])
    assert table["In pictures"] == ["2", "1", "0"]


def test_a_set_of_boxes_lists_the_classes_that_have_some_by_name():
    labels = {"a": [0, 0, 2], "b": [2], "c": []}
    files = [MemoryFile("classes.txt", b"cat\ndog\nowl")]
    for name, numbers in labels.items():
        lines = "".join(f"{number} 0.5 0.5 0.5 0.5\n" for number in numbers)
        files += [photo(f"images/{name}.png"), MemoryFile(f"labels/{name}.txt", lines.encode())]
    page = page_with(zipped("set.zip", files))
    table, [plot] = balance(page), page["balance"].plots
    assert (table["Class"], table["Objects"]) == (["cat", "owl"], ["2", "1"])
    assert table["This picture"] == ["66.667%", "33.333%"]
    assert (list(plot.x_ticks.values()), plot.caption) == (["cat", "owl"], "No objects of dog.")
    assert "no labels to count" in page.click("data-previous").text()
    assert balance(page.click("count-all"))["Data set"] == ["50.000%", "50.000%"]


def test_class_balance_downloads_as_text():
    ids = np.repeat([[0, 0, 0, 0, 0, 0, 1, 1]], 6, 0).astype("u1")
    page = page_with(photo("a.png"), png("a_mask.png", ids), MemoryFile("classes.txt", b"background\n=1+1"))
    assert balance(page)["Class"] == ["background", "=1+1"]
    assert list(csv.reader(page.download("download-balance").decode().splitlines())) == [
        ["Plane", "Id", "Class", "This picture (%)"],
        ["0", "0", "background", "75.0"],
        ["1", "1", "'=1+1", "25.0"],
    ]


@pytest.mark.parametrize("leave", [("data-dialog",), ("data", "chart"), ("labels-undo",)])
def test_abandoned_edits_of_the_labels_never_come_back(leave):
    page = page_with(*pairs(1)).click("open-labels").click("labels-apply").click("open-labels")
    page.send("label-name-1", "abandoned").click("labels-add").send("label-name-2", "too").send(*leave)
    assert "data-dialog" not in page
    page.choose("data", "upload 1").click("open-labels").send("label-name-0", "kept").click("labels-apply")
    assert page.workspace.store.sample().classes == {0: "kept", 1: "foreground"}


@pytest.mark.parametrize("typed", ["", "one", "1.5", "9" * 19, "9" * 5000])
def test_an_id_that_is_no_int64_is_explained_once_and_not_applied(typed):
    page = page_with(*pairs(1)).click("open-labels").send("label-id-1", typed).click("labels-apply")
    [error] = page.alerts()
    assert "whole number" in error
    assert page.workspace.store.source.corrected is None
    assert page.send("label-id-1", " 4 ").click("labels-apply").workspace.store.sample().mask.unique() == 4


def colour_mask(name, colour):
    return png(name, np.kron([[(0, 0, 0), colour]], np.ones((6, 4, 1))).astype("u1"))


def voc_file(name, label):
    box = "<bndbox><xmin>1</xmin><ymin>1</ymin><xmax>4</xmax><ymax>4</ymax></bndbox>"
    return MemoryFile(name, f"<annotation><object><name>{label}</name>{box}</object></annotation>".encode())


@pytest.mark.parametrize(
    ("known", "unknown", "stored"),
    [
        (mask("a_mask.png", 1), mask("b_mask.png", 7), "7"),
        (colour_mask("a_mask.png", (255, 0, 0)), colour_mask("b_mask.png", (0, 255, 128)), "#00FF80"),
        (MemoryFile("a.txt", b"0 0.5 0.5 0.5 0.5"), MemoryFile("b.txt", b"4 0.5 0.5 0.5 0.5"), "4"),
        (voc_file("a.xml", "cat"), voc_file("b.xml", "owl"), ""),
    ],
    ids=["ids", "colours", "YOLO", "VOC"],
)
@pytest.mark.parametrize("new_id", [9, 1])
def test_the_dialog_adds_the_class_that_an_error_asks_for(known, unknown, stored, new_id):
    files = [photo("a.png"), known, photo("b.png"), unknown]
    labels = open_dataset(files[:2]).labels
    page = page_with(*files).click("open-labels").upload("upload-labels", {"l.json": encode_labels(labels)})
    with pytest.raises(InputError, match="not among"):
        page.workspace.store.data[1]
    page.click("open-labels").click("labels-add").click("labels-add")  # the second row stays empty
    page.send("label-stored-2", stored).send("label-name-2", "owl").screen.apply("label-id-2", str(new_id))
    saved = MemoryFile("l.json", page.download("labels-download"))
    page.click("labels-apply").click("data-next")
    for sample in (page.workspace.store.sample(), open_dataset(files, saved)[1]):
        assert (sample.box_labels if sample.mask is None else sample.mask).max() == new_id
        assert sample.classes == {new_id: "owl", **labels.classes}
    assert page.workspace.store.data[0].classes[1] == labels.classes[1]


def test_a_name_that_the_class_list_lacks_is_added():
    page = page_with(photo("a.png"), voc_file("a.xml", "owl"), MemoryFile("classes.txt", b"cat\ndog"))
    assert "'owl', which is not among" in page.alerts()[0]
    page.click("open-labels").click("labels-add").send("label-stored-3", "owl").click("labels-apply")
    assert (page.alerts(), page.workspace.store.sample().box_labels.tolist()) == ([], [3])


def test_a_new_class_cannot_take_anothers_pixels():
    page = page_with(*pairs(1)).click("open-labels").click("labels-add").send("label-stored-2", "1")
    assert "Another class has" in page.alerts("error")[0]


def test_one_of_a_thousand_classes_is_found_and_renamed():
    page = page_with(*ODD["1,000 classes"]).click("open-labels")
    assert "label-name-987" not in page
    page.send("labels-search", "987").send("label-name-987", "owl").send("labels-search", "")
    assert balance(page.click("labels-apply"))["Class"][986:989] == ["class 986", "owl", "class 988"]


def test_the_dialog_reads_the_masks_as_another_kind_and_names_a_damaged_labels_file():
    page = page_with(photo("page.png", size=(40, 40)), png("page_gt.png", HISDB)).click("open-labels")
    assert "cut.json" in page.upload("upload-labels", {"cut.json": b'{"format'}).alerts("error")[0]
    assert "hold colours" in page.choose("mask-kind", "binary").alerts("error")[0]
    page = page_with(*pairs(7, 9)).click("open-labels").choose("mask-kind", "binary").click("labels-apply")
    assert page.workspace.store.sample().mask.unique() == 1


def test_the_files_tab_lists_checks_and_closes_an_upload():
    page = page_with(zipped("set.zip", [*pairs(1, 2), photo("lonely.png")])).click("open-files")
    assert b"lonely.png" in page.click("check").download("download-problems")
    assert "no mask with a matching name" in page.text()
    assert "data-dialog" not in page.click("close-upload")
    assert page["data"].value == "manuscript"


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1), (1, 7, 0, 2)])
def test_the_strip_and_the_hover_text_follow_the_order_without_making_planes(order):
    sample = Sample(torch.zeros(1, 4), torch.tensor([[0, 1, 1, 2]]), classes={2: "c", 0: "a", 1: "b"})
    encoder = MaskEncoder(sample)
    panels = {
        panel.title: panel for panel in MaskPanels(encoder).panels(order, encoder.round_trip(order, False))
    }
    shares = {0: 0.25, 1: 0.5, 2: 0.25, 7: 0}
    for title in ("Stored", "One-hot"):
        shown = panels[title].sample
        assert [(each.id, each.share) for each in class_shares(shown)] == [(i, shares[i]) for i in order]
        assert shown.mask.shape == (1, 4)


@pytest.mark.parametrize(
    ("order", "caption"),
    [((1, 0, 7), None), ((7, 1, 0), "3 × 1 × 2 · if not all fit, empty planes are shown last")],
)
def test_the_strip_says_when_its_places_may_not_be_the_planes_numbers(order, caption):
    encoder = MaskEncoder(Sample(torch.zeros(1, 2), torch.tensor([[0, 1]])))
    assert MaskPanels(encoder).panels(order, encoder.round_trip(order, False))[-1].caption == caption
