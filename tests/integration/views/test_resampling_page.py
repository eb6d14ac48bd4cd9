"""The Resampling page with odd pictures and every control, checked against torch, OpenCV and Pillow."""

import io
import itertools
import re

import cv2
import numpy as np
import pytest
import tifffile
import torch
import torch.nn.functional as F
from PIL import Image
from viewing import OpenPage

import vizaug as va
from vizaug.ops.resizing.conventions import CONVENTIONS, MODES, has_mode
from vizaug.resizing.patterns import PATTERNS
from vizaug.views.resampling.page import TABS
from vizaug.views.widgets import Text

RANDOM = np.random.default_rng(0)
NOISE = RANDOM.integers(256, size=(36, 60), dtype=np.uint8)
IDENTIFY = "Which resize made this?"


@pytest.fixture
def page():
    return OpenPage("resampling")


@pytest.fixture
def noisy(page):
    return page.upload("upload-pictures", png("noise.png", NOISE))


def choose(page, controls, **values):
    """Edits controls as the browser does, but takes a choice by its value."""
    key = f"resampling-{controls}"
    for name, value in values.items():
        options = getattr(page.workspace.controls(key).settings[name].control, "options", None)
        page.set(key, name, options.index(value) if options else [value] if type(value) is float else value)


def shown(page, tab="One pixel"):
    """The page's text with this tab open, which must come without an error."""
    page.choose("resampling-tab", tab)
    assert page.alerts("error") == []
    return page.text()


def why(page):
    return next(f"{text.lead} {text.text}" for text in page.all(Text) if text.lead.startswith("A and B"))


def outputs(page):
    return [panel.sample.image.numpy() for panel in page["resized"].panels[1:3]]


def pixel_in_the_boxes(page):
    return tuple(next(each for each in page["resampling-inspect"].fields if each["name"] == "pixel")["value"])


def tiff(pixels):
    file = io.BytesIO()
    tifffile.imwrite(
        file, pixels, photometric="minisblack", planarconfig="contig" if pixels.ndim == 3 else None
    )
    return {"odd.tif": file.getvalue()}


def png(name, pixels):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG")
    return {name: file.getvalue()}


def assert_the_sums_add_up(html):
    sums = re.findall(r"<p class=written>(.*?)</p>", html)
    assert len(sums) == 2
    for written in sums:
        terms, result = re.sub(r"<.*?>| ", "", written).replace("−", "-").split("=")
        products = [
            float(weight) * float(value)
            for weight, value in re.findall(r"([-+]?[\d.]+)×(-?[\d.]+(?:e[-+]\d+)?)", terms)
        ]
        assert sum(products) == pytest.approx(float(result), abs=0.3)


ODD = {
    "one pixel": lambda: png("dot.png", np.full((1, 1, 3), 9, np.uint8)),
    "one row": lambda: png("row.png", RANDOM.integers(256, size=(1, 3000), dtype=np.uint8)),
    "16 bits": lambda: tiff(RANDOM.integers(65536, size=(30, 41), dtype=np.uint16)),
    "12 bands": lambda: tiff(RANDOM.integers(256, size=(30, 41, 12), dtype=np.uint8)),
    "not finite": lambda: tiff(RANDOM.choice([np.nan, np.inf, -3.5, 1e-7], (30, 41)).astype(np.float32)),
    "larger than is compared": lambda: png("large.png", np.zeros((1100, 1300), np.uint8)),
}


@pytest.mark.parametrize("name", ODD)
def test_every_tab_copes_with_an_odd_picture(page, name):
    page.upload("upload-pictures", ODD[name]())
    choose(page, "inspect", pixel=(150, 200))
    for output in ({"scale": 0.1}, {"scale": 1.3}, {"by": "size", "size": (50, 7)}, {"size": (1, 1)}):
        choose(page, "source", **output)
        assert "reads the source" in shown(page)
        for tab in TABS:
            shown(page, tab)


def test_every_method_is_worked_out_and_plotted(page):
    choose(page, "source", pattern="Zone plate")
    choose(page, "inspect", pixel=(0, 101))
    for place, convention in enumerate(CONVENTIONS):
        mode = MODES[place % 3] if has_mode(convention, MODES[place % 3]) else "bicubic"
        choose(page, "A", convention=convention)
        choose(page, "A", mode=mode)
        choose(page, "B", convention=convention)
        html = shown(page)
        assert f"B: {convention} bicubic<" in html
        assert "beyond the edge" in html
        assert_the_sums_add_up(html)
        shown(page, "Kernel, row and centres")


def test_three_changes_turn_pillow_into_opencv_and_the_sentence_follows(page):
    antialias, kernel = "only B antialiases", "A's kernel is cubic (a = −0.75) and B's is cubic (a = −0.5)"
    edge = "at the border A repeats the edge pixel and B drops the taps beyond it"
    assert why(page) == f"A and B differ because {antialias}, by widening its kernel; {kernel}; {edge}."
    choose(page, "B", antialias=False)
    assert why(page) == f"A and B differ because {kernel}; {edge}."
    choose(page, "B", a=-0.75)
    assert why(page) == f"A and B differ because {edge}."
    first, second = outputs(page)
    assert np.array_equal(first[:, 1:-1, 1:-1], second[:, 1:-1, 1:-1])
    assert not np.array_equal(first, second)
    choose(page, "B", edge="clamp")
    assert why(page) == "A and B agree: at this size they give every source pixel the same weight."
    assert page["resized"].panels[3].caption.startswith("maximum 0 of 255 · identical")


REASONS = ("copies one", "antialiases", "lines up", "kernel is", "border", "1/1024", "midway")


@pytest.mark.parametrize(
    ("first", "second", "size", "expected"),
    [
        ("opencv bicubic", "pillow bicubic", (72, 120), ["kernel is", "border"]),  # nothing is shrunk
        ("opencv bicubic", "pillow bicubic", (72, 25), ["antialiases", "kernel is", "border"]),
        ("opencv bicubic", "pillow bicubic", (36, 60), []),
        ("opencv bilinear", "pillow bilinear", (72, 120), []),  # both edge rules give the edge pixel
        ("opencv bicubic", "tf_resize bicubic", (9, 15), ["kernel is"]),  # no tap is beyond the edge
        ("opencv bicubic", "tf_resize bicubic", (12, 20), []),  # every position is a pixel's centre
        ("torch bicubic", "torch_align_corners bicubic", (20, 25), ["lines up"]),
        ("torch_align_corners bicubic", "tf_raw_align_corners bicubic", (20, 25), ["1/1024"]),
        ("torch nearest", "torch nearest-exact", (72, 120), []),
        ("torch nearest", "torch nearest-exact", (12, 20), ["lines up"]),
        ("torch nearest", "torch bilinear", (12, 20), ["lines up"]),  # bilinear blends nothing here
        ("torch nearest", "torch bilinear", (72, 120), ["copies one"]),
        ("pillow bicubic", "pillow nearest", (20, 25), ["copies one"]),
        ("torch nearest-exact", "pillow nearest", (27, 45), ["midway"]),
    ],
)
def test_the_sentence_names_only_what_matters_at_this_size(noisy, first, second, size, expected):
    choose(noisy, "source", by="size", size=size)
    for letter, call in zip("AB", (first, second), strict=True):
        choose(noisy, letter, convention=call.split()[0], mode=call.split()[1])
    assert [reason for reason in REASONS if reason in why(noisy)] == expected
    assert why(noisy).startswith("A and B differ" if expected else "A and B agree:")


@pytest.mark.parametrize("size", [(12, 20), (72, 25)])
def test_the_sentence_says_that_two_resizes_agree_just_if_they_do(noisy, size):
    choose(noisy, "source", by="size", size=size)
    shown(noisy, IDENTIFY)
    conventions = ("torch", "pillow", "tf_resize", "tf_raw_legacy")
    calls = itertools.product(("nearest", "bilinear", "bicubic"), conventions)
    for pair in itertools.combinations(calls, 2):
        for letter, (mode, convention) in zip("AB", pair, strict=True):
            noisy.workspace.controls(f"resampling-{letter}").set("convention", convention)
            noisy.workspace.controls(f"resampling-{letter}").set("mode", mode)
        first, second = (va.resize(NOISE.astype(np.float32), size, *call) for call in pair)
        sentence = why(noisy.refresh())
        assert ("agree" in sentence) == torch.allclose(first, second, atol=0.005), pair
        assert "midway" not in sentence or pair[0][0] == pair[1][0] == "nearest", pair


def test_on_a_black_picture_they_agree_by_luck(page):
    page.upload("upload-pictures", png("black.png", np.zeros((20, 30), np.uint8)))
    assert why(page).startswith("A and B agree on this picture, but can differ on others because only B")


def test_a_height_and_a_width_apply_to_the_whole_photo_in_every_tab(page):
    photo = RANDOM.integers(256, size=(700, 1300), dtype=np.uint8)
    page.upload("upload-pictures", png("photo.png", photo))
    choose(page, "source", by="size")
    by_opencv = cv2.resize(photo.astype(np.float32), (224, 224), interpolation=cv2.INTER_CUBIC)
    by_pillow = np.array(Image.fromarray(photo.astype(np.float32)).resize((224, 224), Image.BICUBIC))
    np.testing.assert_allclose(np.concatenate(outputs(page)), [by_opencv, by_pillow], atol=0.1)

    assert "from 700 × 1300 to 224 × 224" in shown(page, "Masks")
    html = page.send("resized", {"click": [0, 1299, 351, None]}).text()
    assert "Output pixel x 223, y 112" in html
    assert f"reads the source at x {223.5 * 1300 / 224 - 0.5:.2f}, y {112.5 * 700 / 224 - 0.5:.2f}" in html
    assert_the_sums_add_up(html)
    shown(page, "Kernel, row and centres")
    reaches = {plot.title: float(plot.series[-1].x.abs().max()) for plot in page["curves"].plots[:2]}
    assert reaches == pytest.approx(
        {"Kernel along x": 2 * 1300 / 224, "Kernel along y": 2 * 700 / 224}, abs=1
    )


def test_the_boxes_show_the_pixel_that_is_probed(noisy):
    choose(noisy, "source", by="size", size=(10, 40))
    for typed, probed in (((30, 25), (30, 9)), ((999, -4), (39, 0)), ((35, 8), (35, 8))):
        choose(noisy, "inspect", pixel=typed)
        assert pixel_in_the_boxes(noisy) == probed
        assert "Output pixel x {}, y {}<".format(*probed) in noisy.text()
    for size, probed in (((40, 5), (4, 8)), ((3, 40), (35, 2)), ((10, 40), (35, 8))):
        choose(noisy, "source", size=size)
        assert pixel_in_the_boxes(noisy) == probed
        assert "Output pixel x {}, y {}<".format(*probed) in noisy.text()


def test_every_pattern_has_a_mask_that_bilinear_spoils(page):
    for name in PATTERNS:
        choose(page, "source", pattern=name)
        assert "(no class)" in shown(page, "Masks")


@pytest.mark.parametrize("convention", ["torch", "torch_antialias"])
def test_the_mask_is_blended_as_a_would(page, convention):
    choose(page, "source", pattern="Text", by="size", size=(100, 61))
    choose(page, "A", convention=convention)
    shown(page, "Masks")
    ids = (page["resized"].panels[0].sample.image > 127)[None] * 3.0
    blended = F.interpolate(ids, (100, 61), mode="bilinear", antialias=convention != "torch").round()[0, 0]
    invented = (blended == 1) | (blended == 2)
    panel = page["resized-masks"].panels[1]
    assert (panel.marked != invented).sum() <= 3  # halves may round either way
    assert panel.caption.endswith(f"pixels invented ({panel.marked.float().mean():.1%})")


def test_changes_to_b_last_until_its_convention_changes(page):
    choose(page, "B", a=-1.5, edge="clamp")
    page.workspace.free_images()
    html = shown(page)
    assert "B: pillow bicubic, changed" in html
    assert_the_sums_add_up(html)
    choose(page, "B", convention="torch")
    assert "B: torch bicubic<" in shown(page)


def test_a_drag_moves_the_pictures_and_plots_but_not_the_tables_of_taps(page):
    page.set("resampling-source", "scale", [0.5], moving=True)
    assert outputs(page)[0].shape == (3, 256, 256)
    assert "reads the source" not in page.text()
    shown(page, "Kernel, row and centres")
    assert "curves" in page.set("resampling-B", "a", [-1], moving=True)


def test_an_upload_takes_the_place_of_the_pattern(page):
    choose(page, "source", pattern="Edge")
    assert "from 256 × 256" in shown(page, "Masks")
    page.upload("upload-pictures", png("mine.png", np.zeros((20, 30), np.uint8)))
    assert "from 20 × 30" in shown(page, "Masks")


def test_the_pair_to_identify_outlasts_a_bad_upload_and_a_reload(page):
    assert "An example" in shown(page, IDENTIFY)
    assert not page.workspace.has_own_data()
    page.upload("upload-original", png("good.png", NOISE))
    assert page.workspace.has_own_data()
    assert page.alerts() == ["Now upload its resized copy."]
    page.upload("upload-copy", png("copy.png", cv2.resize(NOISE, (25, 17), interpolation=cv2.INTER_CUBIC)))
    page.upload("upload-original", {"notes.png": b"not a picture"})
    assert "not an image" in page.alerts()[0]
    page.workspace.free_images()
    text = OpenPage("resampling", workspace=page.workspace).text()
    assert "From good.png to copy.png" in text
    assert re.search("It fits bicubic in (torch, )?opencv", text)


def test_file_names_stay_text_and_a_pair_of_one_size_is_a_message(page):
    shown(page, IDENTIFY)
    page.upload("upload-original", png("<img src=x>.png", NOISE))
    page.upload("upload-copy", png("copy.png", NOISE[:17, :23]))
    assert "None fits" in page.text()
    assert "From &lt;img src=x&gt;.png" in page.text()
    page.upload("upload-copy", png("same.png", NOISE))
    assert "neither is a resized copy" in page.alerts("error")[0]
    assert "upload-copy" in page
