"""The Resampling page with odd pictures and every control, run by AppTest. No JavaScript runs here."""

import io
import re

import numpy as np
import pytest
import tifffile
from PIL import Image
from streamlit.testing.v1 import AppTest

from vizaug.io.source import MemoryFile
from vizaug.ops.resizing.conventions import CONVENTIONS, MODES
from vizaug.resizing.patterns import PATTERNS
from vizaug.views.resampling import TABS

RANDOM = np.random.default_rng(0)


def script():
    from vizaug.views.resampling import PAGE

    PAGE.show()


@pytest.fixture
def app():
    return AppTest.from_function(script, default_timeout=300).run()


def choose(app, controls, **values):
    for name, value in values.items():
        app.session_state[f"resampling-{controls}:strip"].set(name, value)


def shown(app, tab="One pixel"):
    """The tab's HTML, which must come without an error."""
    app.session_state["resampling-tab"] = tab
    app.run()
    assert not app.exception
    assert [error.value for error in app.error] == []
    return "".join(each.proto.body for each in app.get("html") if "<style" not in each.proto.body)


def tiff(pixels):
    file = io.BytesIO()
    tifffile.imwrite(
        file, pixels, photometric="minisblack", planarconfig="contig" if pixels.ndim == 3 else None
    )
    return MemoryFile("odd.tif", file.getvalue())


def png(name, pixels):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG")
    return MemoryFile(name, file.getvalue())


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
def test_every_tab_copes_with_an_odd_picture(app, name):
    store = app.session_state["workspace"].store
    store.add_pictures([ODD[name]()])
    assert not store.problems
    choose(app, "inspect", pixel=(150, 200))
    for scale in (0.1, 1.3):
        choose(app, "source", scale=scale)
        assert "reads the source" in shown(app)
        for tab in TABS:
            shown(app, tab)


def test_every_method_is_worked_out_and_plotted(app):
    choose(app, "source", pattern="Zone plate")
    choose(app, "inspect", pixel=(0, 101))
    for place, convention in enumerate(CONVENTIONS):
        choose(app, "A", convention=convention, mode=MODES[place % 3])
        choose(app, "B", convention=convention)
        html = shown(app)
        assert f"B: {convention} bicubic<" in html
        assert "beyond the edge" in html
        assert_the_sums_add_up(html)
        shown(app, "Kernel, row and centres")


def test_every_pattern_has_a_mask_that_bilinear_spoils(app):
    for name in PATTERNS:
        choose(app, "source", pattern=name)
        assert "(no class)" in shown(app, "Masks")


def test_changes_to_b_last_until_its_convention_changes(app):
    choose(app, "B", a=-1.5, edge="clamp")
    html = shown(app)
    assert "B: pillow bicubic, changed" in html
    assert_the_sums_add_up(html)
    choose(app, "B", convention="torch")
    assert "B: torch bicubic<" in shown(app)


def test_an_upload_takes_the_place_of_the_pattern(app):
    choose(app, "source", pattern="Edge")
    assert "from 256 × 256" in shown(app, "Masks")
    app.session_state["workspace"].store.add_pictures([png("mine.png", np.zeros((20, 30), np.uint8))])
    assert "from 20 × 30" in shown(app, "Masks")


def test_a_bad_upload_is_refused_at_once_and_the_good_one_stays(app):
    def upload(file):
        app.session_state["resampling-tab"] = "Which resize made this?"
        [original] = [each for each in app.file_uploader if each.label.endswith("the original")]
        original.set_value((file.name, file.data, "image/png")).run()
        return [error.value for error in app.error]

    good = png("good.png", np.zeros((4, 4), np.uint8))
    shown(app, "Which resize made this?")
    assert upload(good) == []
    assert "not an image" in upload(MemoryFile("notes.png", b"not a picture"))[0]
    assert app.session_state["resampling the original"].name == "good.png"
    assert upload(good) == []


def test_file_names_stay_text_and_a_bad_file_is_a_message(app):
    tab, original = "Which resize made this?", RANDOM.integers(256, size=(40, 50), dtype=np.uint8)
    app.session_state["resampling the original"] = png("<img src=x>.png", original)
    app.session_state["resampling its resized copy"] = png("copy.png", original[:17, :23])
    html = shown(app, tab)
    assert "None fits" in html
    assert "&lt;img src=x&gt;" in html
    assert "<img" not in html
    app.session_state["resampling its resized copy"] = MemoryFile("notes.png", b"not a picture")
    app.session_state["resampling-tab"] = tab
    app.run()
    assert not app.exception
    assert "notes" in app.error[0].value
