"""The Lessons page: addresses, guesses, the user's pictures, saved figures, and the full pages."""

import io
import json
import re

import numpy as np
import pytest
import torch
from PIL import Image
from viewing import OpenPage

from vizaug.core.text import percent
from vizaug.views.lessons.lesson import all_lessons
from vizaug.views.viewer import Plots, Viewer
from vizaug.views.widgets import Button, Code, Download

LESSONS = all_lessons()
COLOURS = [(10, 20, 30), (200, 0, 0), (0, 150, 0), (0, 0, 99)]


def open_lesson(name, query=""):
    return OpenPage("lessons", f"lesson={name}{query}")


def panels(page):
    return next(each for each in page.all(Viewer) if each.key.startswith("lesson-panels")).panels


def png(array):
    Image.fromarray(array).save(stream := io.BytesIO(), "PNG")
    return stream.getvalue()


def own_files(with_mask=True):
    """A 16-bit picture that is larger than the lessons' copy, and a mask of colours."""
    y, x = np.indices((450, 700))
    image = (np.random.default_rng(0).random((450, 700)) * x * 80 + 1000).astype(np.uint16)
    mask = np.array(COLOURS, np.uint8)[np.array([0, 3, 1, 2])[(x // 90 + y // 70) % 4]]
    return {"mine.png": png(image)} | ({"mine_mask.png": png(mask)} if with_mask else {})


def upload(page, files):
    return page.click("lesson-picture").upload("upload-pictures", files).click("lesson-picture")


def test_an_unknown_lesson_gets_a_message_and_the_first():
    page = open_lesson("nope")
    assert "There is no lesson" in page.alerts()[0]
    assert page["lesson-title"].value == "tensor"


def test_a_link_of_the_first_version_shows_its_results():
    page = OpenPage("lessons", "v=1&seed=26&lesson=padding&view=presenter")
    assert "lesson-leave" in page
    assert panels(page)[1].headline == "15.5% false labels"


def test_each_lesson_has_its_sample_and_keeps_its_settings_and_guess():
    page = (
        open_lesson("padding").set("lesson-strip-padding", "angle", [45]).choose("guess-padding", "No label")
    )
    assert page.click("lesson-next").workspace.store.open_id == "nuclei"
    page.workspace.free_images()
    page = OpenPage("lessons", workspace=page.workspace).click("lesson-previous")
    assert (page["guess-padding"].value, panels(page)[0].headline) == ("No label", "17.1% padding")


def test_a_verdict_names_the_answer_and_cannot_be_read_as_one():
    page = open_lesson("one-draw")
    assert "Correct: almost never." in page.choose("guess-one-draw", "Almost never").text()
    assert "Not quite. The answer: almost never." in page.choose("guess-one-draw", "Always").text()
    assert "almost never" not in page.choose("guess-one-draw", "Always").text()  # taken back
    assert not any("`" in lesson.why for lesson in LESSONS.values())


@pytest.mark.parametrize("name", LESSONS)
def test_results_stay_covered_after_a_restart_until_a_guess(name):
    before = open_lesson(name)
    results = [panel for panel in panels(before) if panel.accent]
    page = OpenPage("lessons", before.send("lesson-cover", True).click("lesson-present").frame["query"])
    sent = json.dumps(page.frame["regions"], ensure_ascii=False)
    secrets = [LESSONS[name].title, *(text for it in results for text in (it.title, it.caption))]
    assert [secret for secret in secrets if secret in sent] == []
    assert [panel.sample for panel in panels(page) if panel.accent] == [None] * len(results)
    assert not {it.accent for it in results} & {shape.colour for it in panels(page) for shape in it.shapes}
    assert page.all(Plots) == page.all(Code) == page.all(Download) == []
    page.choose(f"guess-{name}", LESSONS[name].guesses[0])
    assert [it.headline for it in panels(page) if it.accent] == [it.headline for it in results]


def test_a_picture_without_a_mask_is_told_so_and_can_get_a_stand_in():
    page = upload(open_lesson("padding"), own_files(with_mask=False))
    for key, button in (("lesson-present", "Leave"), ("lesson-leave", "Picture")):
        (hint,) = page.click(key).alerts("info")
        assert re.findall("Leave|Picture", hint) == [button]
        assert button in [each.label for each in page.all(Button)]
    assert page.click("lesson-stand-in").alerts() == []
    assert "not ground truth" in page.text()
    assert b"not ground truth" in page.download("lesson-save-svg")
    page.click("lesson-open")
    assert "not ground truth" in page["data"].options[page["data"].value]
    assert page.go_to("lessons").click("lesson-next").workspace.store.sample().name == "mine.png"
    assert page.click("lesson-sample").workspace.store.open_id == "nuclei"


def test_a_saved_figure_has_the_last_value_and_the_display_window():
    page = upload(open_lesson("padding"), own_files()).click("lesson-picture")

    def brightness():
        return np.array(Image.open(io.BytesIO(page.download("lesson-save-png"))))[200:600, 100:600].mean()

    before = brightness()
    page.screen.apply("display-uint16-1", {"name": "window", "value": [0, 5000]}, moving=True)
    assert brightness() > before + 20
    page.screen.apply("lesson-strip-padding", {"name": "angle", "value": [77]}, moving=True)
    assert "angle 77°" in page.download("lesson-save-svg").decode()


def test_the_colour_lesson_quotes_what_the_file_holds():
    page = upload(open_lesson("one-hot"), own_files())
    stored, ids = np.array(Image.open(io.BytesIO(own_files()["mine_mask.png"]))), page.workspace.sample().mask
    for plane in range(4):
        first = panels(page.set("lesson-strip-one-hot", "plane", plane))[0]
        (colour,) = np.unique(stored[ids == int(first.headline[3:])], axis=0).tolist()
        assert first.caption.startswith(f"RGB {tuple(colour)} in the file")

    grey = png(np.tril(np.full((64, 64), 255, np.uint8)))
    upload(page, {"grey.png": grey, "grey_mask.png": grey}).set("lesson-strip-one-hot", "plane", 1)
    assert panels(page)[0].caption.startswith("255 in the file")
    assert "file" not in panels(upload(page, {"bare.png": grey}).click("lesson-stand-in"))[0].caption


def same_range(shown, page):
    image = page["panels"].panels[1].sample.image
    assert shown[3].headline == "{:.2f} to {:.2f}".format(*image.aminmax()).replace("-", "−")


def same_output(shown, page):
    output = page["panels"].panels[1].sample
    assert output.image.expand(3, -1, -1).equal(shown[2].sample.image)
    assert output.mask.equal(shown[2].sample.mask)


def same_invented_labels(shown, page):
    nearest, bilinear = page["resized-masks"].panels
    assert shown[0].headline == f"{percent(float(bilinear.marked.float().mean()))} invented"
    for small, large in ((bilinear, shown[0]), (nearest, shown[1])):
        ids = torch.nn.functional.interpolate(
            large.sample.mask[None, None], small.sample.size, mode="nearest-exact"
        )
        assert small.sample.mask.long().equal(ids[0, 0].long())


def same_argmax(shown, page):
    assert page["chain"].panels[3].sample.mask.long().equal(shown[2].sample.mask.long())


def same_coverage(shown, page):
    for lesson_panel, panel in zip(shown[1:], page["coverage"].panels, strict=True):
        counts, count = lesson_panel.heat.values, int(shown[0].caption.split()[0])
        stride = round(panel.heat.values.shape[1] / counts.shape[1])
        percentages = panel.heat.values[stride // 2 :: stride, stride // 2 :: stride]
        np.testing.assert_allclose(percentages * count / 100, counts, atol=1e-3)


def same_resizes(shown, page):
    for lesson_panel, panel in zip(shown[1:], page["resized"].panels[1:3], strict=True):
        assert (panel.sample.image.clamp(0, 255) - lesson_panel.sample.image).abs().max() < 0.51
    x, y = np.mean(shown[1].shapes[0].points, 0).astype(int)
    assert f"x {x}, y {y}" in page.text()


def same_normalised_image(shown, page):
    # The Playground rounds to 8 bits after the jitter.
    assert (page["panels"].panels[1].sample.image - shown[3].sample.image).abs().max() < 1.01 / 255 / 0.25


def same_tiles(tiles, patches, columns):
    side = patches[0].shape[-1]
    step = side + max(side // 24, 1)
    cut = tiles.unfold(1, side, step).unfold(2, side, step).flatten(1, 2).transpose(0, 1)
    assert all(cut[at].equal(patch.expand(3, -1, -1)) for at, patch in zip(columns, patches, strict=True))


def same_patches(shown, page):
    patches = [it.sample.image for it in page["patch-strip"].panels if it.title.startswith("Patch")]
    assert len(patches) == len(shown[0].shapes) // 2
    same_tiles(shown[2].sample.image, patches, range(len(patches)))


def same_crops(shown, page):
    for side, places in (("A", range(6)), ("B", range(-6, 0))):
        crops = [panel.sample.image[:, ::2, ::2] for panel in page[f"crops-{side}"].panels]
        same_tiles(shown[2].sample.image, crops, places)


# What must be the same on the full page, and other settings than the defaults.
OPEN_IN = {
    "tensor": (same_range, {"std": 0.37}),
    "one-draw": (same_output, {"degrees": 50, "seed": 7}),
    "mask-resizing": (same_invented_labels, {"side": 17}),
    "one-hot": (same_argmax, {"band": 11}),
    "padding": (same_output, {"angle": 71}),
    "crops": (same_coverage, {"size": 10, "count": 37}),
    "bicubic": (same_resizes, {"scale": 37, "across": 100}),
    "order": (same_normalised_image, {"turns": 7, "brightness": 1.3}),
    "attention": (same_patches, {"count": 5, "temperature": 2.5}),
    "seeds": (same_crops, {"workers": 3, "epochs": 2}),
}


@pytest.mark.parametrize("is_own", [False, True], ids=["sample", "upload"])
@pytest.mark.parametrize("name", LESSONS)
def test_open_in_lands_on_the_same_result_and_the_way_back_on_the_same_picture(name, is_own):
    page = upload(open_lesson(name), own_files()) if is_own else open_lesson(name)
    store, (compare, changes) = page.workspace.store, OPEN_IN[name]
    before = (store.open_id, store.titles())
    for values in ({}, changes):
        for control, value in values.items():
            page.set(f"lesson-strip-{name}", control, [value])
        shown = panels(page)
        page.click("lesson-open")
        assert (page.alerts("error"), page.alerts("warning")) == ([], [])
        assert page.frame["has_own_data"] == is_own
        compare(shown, page)
        page.go_to("lessons")
        assert (store.open_id, store.titles()) == before


@pytest.mark.parametrize("dtype", [np.float32, np.int16])
def test_the_first_lesson_opens_on_the_same_range_whatever_the_stored_one(dtype):
    values = np.tile(np.arange(-300, 900, dtype=dtype), (8, 1))
    np.save(stream := io.BytesIO(), values)
    page = upload(open_lesson("tensor"), {"scan.npy": stream.getvalue()})
    same_range(panels(page), page.click("lesson-open"))


def test_undo_brings_back_the_recipe_that_a_lesson_replaced():
    page = open_lesson("padding")
    playground = page.workspace.playground
    before = playground.recipe
    assert "sample=tissue" in page.click("lesson-open").frame["query"]
    assert playground.recipe.without_history() != before == playground.recipe.undo().without_history()
    assert page.go_to("lessons").click("lesson-next").workspace.store.open_id == "nuclei"
