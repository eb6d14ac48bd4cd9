"""The Masks page's arithmetic, and the page itself on odd samples. No JavaScript runs here."""

import numpy as np
import pytest
import torch
from PIL import Image
from streamlit.testing.v1 import AppTest
from support import ROOT
from upload_files import coco, mask, photo, png, square, zipped

from vizaug.core.errors import InputError
from vizaug.core.sample import Sample
from vizaug.io.datasets import Labels, open_dataset
from vizaug.render import class_shares
from vizaug.views.dataset_store import DatasetStore
from vizaug.views.masks.balance import ClassCounts
from vizaug.views.masks.encoding import MaskEncoder, parse_encodings
from vizaug.views.masks.panels import MaskPanels, overlap_mask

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


def show_masks():
    from vizaug.views.masks import masks_page

    masks_page()


@pytest.fixture
def app():
    return AppTest.from_function(show_masks, default_timeout=300).run()


def errors(app):
    app.run()
    assert not app.exception
    return [error.value for error in app.error]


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
    files = [
        file for n, id_ in enumerate([1, 2, 2]) for file in (photo(f"{n}.png"), mask(f"{n}_mask.png", id_))
    ]
    data, tally = open_dataset(files), ClassCounts()
    with pytest.raises(ZeroDivisionError):
        tally.count(data, lambda done, total: 1 / (done - 2))
    tally.count(data, lambda done, total: None)
    assert (tally.pixels, tally.pictures) == ({1: 48, 2: 96}, {1: 1, 2: 2})


@pytest.mark.parametrize("name", ODD)
def test_an_odd_sample_gives_no_error(app, name):
    store = app.session_state["workspace"].store
    store.add_pictures(ODD[name])
    assert store.open_id != "manuscript"
    assert errors(app) == []
    if len(store.data) > 1:
        app.button(key="count-all").click()
        assert errors(app) == []
    store.stand_in = True
    assert errors(app) == []
    app.button(key="encodings-reverse").click()
    assert errors(app) == []
    app.button(key="data-labels").click()
    assert errors(app) == []


def test_a_mask_that_is_all_ignored(app):
    store = app.session_state["workspace"].store
    store.add_pictures([photo("a.png"), mask("a_mask.png", 255)])
    store.set_labels(Labels("ids", {0: "sky", 1: "sea"}, ignore=255))
    assert errors(app) == []
    assert app.dataframe[0].value["This picture"].tolist() == [0, 0, 100]
    assert any("plane 0" in caption.value for caption in app.caption)


def test_every_bundled_picture_in_every_tab(app):
    for id_ in app.session_state["workspace"].store.titles():
        app.selectbox(key="picture").set_value(id_)
        for tab in ("Class balance", "HisDB flags", "Code"):
            app.session_state["masks-tab"] = tab
            assert errors(app) == [], (id_, tab)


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
