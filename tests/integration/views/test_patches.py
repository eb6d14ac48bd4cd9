"""The Patches page without a browser: its arithmetic against real patches, and the page on odd samples."""

import csv
import io
import zipfile

import numpy as np
import pytest
import torch
from support import ROOT, blocks, counting, noise
from viewing import OpenPage

import vizaug as va
from vizaug.io.source import MemoryFile
from vizaug.io.writing import encode_npy, encode_png
from vizaug.render.display import DisplaySettings
from vizaug.views.cache import ResultCache
from vizaug.views.patches import attention_settings, crop_settings, saliency
from vizaug.views.patches.coverage import CoverageCounter
from vizaug.views.patches.download import patches_zip
from vizaug.views.patches.notes import formula_html
from vizaug.views.patches.pyramid import LevelWindow, Pyramid, covered_fraction, sample_patches
from vizaug.views.patches.samplers import CropSampler, GridSampler, RecipeSampler, TensorFlowSampler
from vizaug.views.recipe import Recipe
from vizaug.views.recipe_state import RecipeState
from vizaug.views.widgets import Download
from vizaug.views.workspace import Workspace

SIZE = (40, 52)
ATTENTION, CROPS = attention_settings.KEY, crop_settings.KEY


@pytest.fixture
def numbered():
    """Every pixel tells where it was, and a thin line is the only foreground of the upper half."""
    mask = blocks(SIZE)
    mask[:20] = 0
    mask[3, 5:9] = 7
    mask[-2:] = 255
    return va.Sample(counting(1, *SIZE, dtype=torch.float32), mask, ignore=255)


@pytest.mark.parametrize(
    "sampler",
    [
        CropSampler(va.RandomCrop((7, 9)), 1),
        CropSampler(va.SpecialCrop((7, 9), 3), 1),
        CropSampler(va.RandomClassCrop((7, 9), (0, 7), (1, 2)), 1),
        TensorFlowSampler((7, 9), 3, -4),
        GridSampler((7, 9), (2, 3)),
        RecipeSampler(
            va.Compose([va.RandomFlip(), va.Normalize(0, 1), va.RandomCrop(12), va.RandomCrop(8)]), 1
        ),
    ],
    ids=["random", "special", "class", "tensorflow", "grid", "recipe"],
)
def test_the_counts_are_those_of_the_real_patches(numbered, sampler):
    footprints = sampler.footprints(numbered, 60, 60)
    coverage = CoverageCounter(numbered, 10**6).of(footprints)
    patches = [sampler.patch(numbered, index) for index in range(len(footprints))]
    pixels, ids = (
        torch.stack([getattr(each, name).flatten() for each in patches]) for name in ("image", "mask")
    )
    assert np.array_equal(coverage.seen.ravel(), pixels.long().flatten().bincount(minlength=40 * 52 + 1)[1:])
    assert coverage.empty_fraction == pytest.approx(((ids == 0) | (ids == 255)).all(1).float().mean().item())
    expected = {each: (ids == each).float().mean().item() for each in numbered.mask.unique().tolist()}
    assert coverage.class_shares == pytest.approx(expected, abs=1e-6)


def test_a_sampler_that_is_out_of_time_gives_the_patches_that_it_has(numbered):
    sampler = CropSampler(va.RandomClassCrop((7, 9)), 1)
    assert np.array_equal(sampler.footprints(numbered, 20_000, -1), sampler.footprints(numbered, 5, 60)[:1])


def test_a_turned_outline_counts_the_pixels_that_the_warp_keeps(numbered):
    pipe = va.Compose([va.RandomFlip(), va.RandomRotation(40), va.RandomCrop(30)])
    coverage = CoverageCounter(numbered, 10**6).of(RecipeSampler(pipe, 2).footprints(numbered, 20, 60))
    centres = torch.cartesian_prod(torch.arange(40), torch.arange(52)).flip(1) + 0.5
    kept = sum(pipe.run(numbered, seed=2, index=i).warp.to_output(centres)[1].int() for i in range(20))
    assert (coverage.seen.ravel() != kept.numpy()).mean() < 0.002  # a centre on the very edge


def test_a_small_window_counts_as_much_as_a_large_one():
    sample = va.Sample(torch.zeros(8, 8), (torch.arange(8) >= 6).expand(8, 8))
    coverage = CoverageCounter(sample, 10**6).of(np.array([[0.0, 0, 6, 8], [7, 0, 8, 1]]))
    assert coverage.class_shares == pytest.approx({0: 0.5, 1: 0.5})
    assert coverage.empty_fraction == 0.5


def test_a_huge_picture_is_counted_on_a_lattice(numbered):
    boxes = CropSampler(va.RandomCrop(11), 0).footprints(numbered, 30, 60)
    coarse, exact = (CoverageCounter(numbered, pixels).of(boxes).seen for pixels in (240, 10**6))
    assert np.array_equal(coarse, exact[1::3, 1::3])


def test_overlaps_and_overhang_are_not_read_twice():
    assert covered_fraction([(-2, -2, 4, 4), (2, 2, 6, 6), (20, 0, 30, 5)], (10, 10)) == pytest.approx(0.28)


def test_each_kind_of_attention(numbered):
    image = torch.zeros(1, *SIZE)
    image[..., 20:] = 1
    pyramid = Pyramid(numbered.replace(image=image), 2, 2)
    edges = saliency.edge_strength(pyramid, pyramid.top, (1, 2))
    assert edges[0, 0] > 0 == edges[0, 1]
    shares = (numbered.mask == 7).float().view(4, 10, 4, 13).mean((1, 3))
    assert saliency.class_fraction(pyramid, pyramid.top, (4, 4), 7) == pytest.approx(shares.numpy())
    overhanging = LevelWindow(1, (-6, 0), (8, 8))
    assert saliency.uniform(pyramid, overhanging, (2, 1)).ravel() == pytest.approx([0, 0.5])
    heat = saliency.read_heat_map(MemoryFile("heat.npy", encode_npy(torch.tensor([[-1.0, 3.0, np.nan]]))))
    assert saliency.from_heat_map(pyramid, pyramid.top, (1, 6), heat).ravel() == pytest.approx(
        [0, 0, 1, 1, 0, 0]
    )


def test_a_round_is_the_librarys_and_its_formula_adds_up(numbered):
    pyramid, window = Pyramid(numbered, 3, 3), LevelWindow(1, (-1, 2), (5, 5))
    attention = saliency.from_cells((3, 3), [(0, 2)])
    drawn = sample_patches(pyramid, window, attention, side=8, k=1, replace=False, temperature=1, seed=0)
    patches, starts = pyramid.tensors.patches([[[0, 2]]], [[[-1, 2]]], 3, 5, 8, 1, 2)
    assert [list(drawn.windows[0].offset)] == starts[0].tolist() == [[-4, 14]]
    assert torch.equal(drawn.patches[0].image, patches[0, 0])
    assert (drawn.patches[0].mask[:4] == 255).all()
    lines = formula_html(pyramid, drawn, 1).replace("&nbsp;", " ").split("start = ")[2:]
    for line, start in zip(lines, (-4, 14), strict=True):
        terms = line.partition("</b>")[0].replace("<b>", "").replace("×", "*").replace("−", "-").split(" = ")
        assert [eval(term, {"rint": round}) for term in terms] == [start] * 3


def test_the_download_holds_exact_values():
    patches = [
        va.Sample(noise(3, 4, 4, dtype=torch.uint16), blocks((4, 4))),
        va.Sample(noise(5, 4, 4), blocks((4, 4))),
    ]
    archive = zipfile.ZipFile(
        io.BytesIO(patches_zip(((each, {"top": -3}) for each in patches), DisplaySettings()))
    )
    rows = list(csv.DictReader(io.StringIO(archive.read("positions.csv").decode())))
    assert rows[0] == {"patch": "1", "top": "-3", "image": "images/0001.png", "mask": "masks/0001.png"}
    assert (
        va.read_image(MemoryFile("a.png", archive.read(rows[0]["image"]))).tolist()
        == patches[0].image.tolist()
    )
    assert np.array_equal(np.load(io.BytesIO(archive.read(rows[1]["image"]))), patches[1].image)


@pytest.mark.parametrize("fitting", [0, 2])
def test_a_download_that_is_refused_midway_keeps_its_patches_and_says_why(fitting):
    picture = va.Sample(noise(3, 4, 4))
    patches = ((va.RandomCrop(side)(picture), {}) for side in [2] * fitting + [9, 2])
    archive = zipfile.ZipFile(io.BytesIO(patches_zip(patches, DisplaySettings())))
    assert sum(name.startswith("images/") for name in archive.namelist()) == fitting
    reason = archive.read("incomplete.txt").decode()
    assert reason.startswith(f"Patches from {fitting + 1} on are left out. RandomCrop")


def png(name, tensor):
    return MemoryFile(name, encode_png(tensor))


def opened(picture=None, mask=None):
    workspace = Workspace(device="cpu")
    workspace.store.add_pictures([picture or png("a.png", noise(3, *SIZE, dtype=torch.uint8))])
    if mask is not None:
        workspace.store.add_labels([png("a_mask.png", mask)])
    assert not workspace.store.problems
    return OpenPage("patches", workspace=workspace)


def tuned(page, key, **values):
    for name, value in values.items():
        page.workspace.controls(key).set(name, value)
    assert page.refresh().alerts("error") == [], values
    return page


def fields(page, key):
    return {field["label"]: field for field in page[key].fields}


def set_control(page, key, label, value):
    """A number, or the title of an option."""
    field = fields(page, key)[label]
    return page.set(key, field["name"], field["options"].index(value) if "options" in field else [value])


def click_thumbnail(page, title):
    (at,) = (at for at, panel in enumerate(page["patch-strip"].panels) if panel.title == title)
    event = {"click": [at, 0, 0, page["patch-strip"].panels[at].group]}
    page.send("patch-strip", event)
    return event


def downloaded(page, kind):
    archive = zipfile.ZipFile(io.BytesIO(page.download(f"download-patches-{kind}")))
    return archive, list(csv.DictReader(io.StringIO(archive.read("positions.csv").decode())))


def stored(archive, name):
    return va.read_image(MemoryFile(name, archive.read(name)))


ODD = {
    "one pixel": (MemoryFile("a.png", encode_png(torch.ones(3, 1, 1).byte())), torch.ones(1, 1).byte()),
    "one row, no mask": (MemoryFile("a.png", encode_png(noise(3, 1, 90, dtype=torch.uint8))), None),
    "16 bits, 300 classes": (
        MemoryFile("a.png", encode_png(noise(1, 30, 40, dtype=torch.uint16))),
        counting(30, 40) // 4,
    ),
    "12 bands": (MemoryFile("a.npy", encode_npy(noise(*SIZE, 12).log())), (blocks(SIZE) > 7) * 255),
}


@pytest.mark.parametrize("files", ODD.values(), ids=list(ODD))
def test_every_choice_copes_with_an_odd_sample(files):
    page = opened(*files)
    for source in ("edges", "class", "heat", "clicks", "uniform"):
        tuned(page, ATTENTION, source=source, levels=4)
    for depth in range(2):
        assert page["patches-up"].disabled == (depth == 0)
        tuned(page.click("patches-down"), ATTENTION, replace=True)
    assert page["patches-down"].disabled
    tuned(page, ATTENTION, source="edges", side=1, k=1, cells=1)
    page.choose("patches-view", "Crops")
    kinds = list(crop_settings.SAMPLER_TITLES)
    for first, second in zip(kinds[::2], [*kinds[1::2], "grid"], strict=True):
        tuned(page, CROPS, A=first, B=second, draws=20)


def test_with_a_volume_open_the_page_shows_a_picture():
    volume = ROOT / "tests/data/inputs/volumes/ct_int16.nii.gz"
    page = tuned(opened(MemoryFile(volume.name, volume.read_bytes())), ATTENTION)
    assert not page["patches-down"].disabled


def test_a_recipe_that_reads_the_boxes_gets_them():
    workspace = Workspace(device="cpu", playground=RecipeState(Recipe().with_step(va.RandomIoUCrop())))
    workspace.store.open("astronaut")
    workspace.choices["patches-view"] = "Crops"
    workspace.controls(CROPS).set("draws", 3)
    page = tuned(OpenPage("patches", workspace=workspace), CROPS, A="recipe")
    assert len(page.all(Download)) == 2


def test_too_few_cells_are_explained():
    mask = torch.zeros(SIZE, dtype=torch.uint8)
    mask[1, 1] = 1
    page = opened(mask=mask)
    (warning,) = tuned(page, ATTENTION, source="class").alerts("warning")
    assert "attention in only 1 cell" in warning
    assert not tuned(page, ATTENTION, replace=True).alerts("warning")


def test_patches_beyond_the_memory_limit_are_refused(monkeypatch):
    page = opened()
    monkeypatch.setenv("VIZAUG_MAX_ARRAY_GIB", "0.01")
    (message,) = tuned(page, ATTENTION, side=1024, replace=True).alerts("info")
    assert "8 patches of 1024 × 1024 is too large" in message


def stripes(*ids):
    return torch.tensor(ids, dtype=torch.uint8).repeat_interleave(12).expand(12, -1)


def test_a_weight_stays_with_its_class_on_the_next_picture():
    workspace, masks = Workspace(device="cpu"), {"a": stripes(0, 1, 2), "b": stripes(0, 2, 3)}
    workspace.store.add_pictures([png(f"{name}.png", noise(3, 12, 36, dtype=torch.uint8)) for name in masks])
    workspace.store.add_labels([png(f"{name}_mask.png", mask) for name, mask in masks.items()])
    page = OpenPage("patches", workspace=workspace).choose("patches-view", "Crops")
    set_control(tuned(page, CROPS, side=1, draws=30), CROPS, "B: weight class 2", 0)
    for index, only_class in ((0, 1), (1, 3), (0, 1)):
        workspace.store.go_to(index)
        archive, rows = downloaded(page.refresh(), "B")
        assert {stored(archive, row["mask"]).item() for row in rows} == {only_class}


def test_a_class_of_other_data_does_not_inherit_a_choice():
    page = OpenPage("patches").choose("data", "astronaut")
    untouched = fields(tuned(page, ATTENTION, source="class"), ATTENTION)["class"]
    set_control(page.choose("data", "large"), ATTENTION, "class", "dry land")
    assert fields(page.choose("data", "astronaut"), ATTENTION)["class"] == untouched
    page.workspace.controls(CROPS).set("draws", 5)
    set_control(page.choose("patches-view", "Crops"), CROPS, "B: weight face", 4)
    assert fields(page.choose("data", "large"), CROPS)["B: weight vegetation"]["value"] == [1]
    assert fields(page.choose("data", "astronaut"), CROPS)["B: weight face"]["value"] == [4]


def test_one_of_many_classes_can_be_centred_on():
    page = opened(png("a.png", noise(3, 12, 120, dtype=torch.uint8)), stripes(*range(10)))
    tuned(page.choose("patches-view", "Crops"), CROPS, side=1, draws=9)
    for class_id in (7, 3):
        archive, rows = downloaded(set_control(page, CROPS, "B: class", f"class {class_id}"), "B")
        assert {stored(archive, row["mask"]).item() for row in rows} == {class_id}


def test_a_named_background_is_no_foreground_whatever_its_id():
    sample = va.Sample(torch.zeros(12, 24), stripes(1, 2), classes={1: "background", 2: "text"})
    boxes = np.array([[0.0, 0, 12, 12], [3, 3, 6, 6], [6, 0, 18, 12], [20, 0, 24, 4]])
    assert CoverageCounter(sample, 10**6).of(boxes).empty_fraction == 0.5
    page = OpenPage("patches").choose("data", "manuscript")
    page.workspace.controls(CROPS).set("draws", 5)
    weights = fields(page.choose("patches-view", "Crops"), CROPS)
    assert [weights[f"B: weight {name}"]["value"] for name in ("background", "comment")] == [[0], [1]]


def test_a_sampler_that_cannot_run_says_why_beside_the_other():
    page = opened(png("a.png", noise(3, 12, 24, dtype=torch.uint8)), stripes(0, 1))
    set_control(page.choose("patches-view", "Crops"), CROPS, "B: weight foreground", 0)
    assert [panel.message[:20] for panel in page["coverage"].panels] == ["", "Every weight is zero"]
    assert "crops-A" in page


def test_the_descent_the_chosen_patch_and_the_heat_map_outlast_the_cache():
    page = tuned(opened(mask=blocks(SIZE)), ATTENTION, source="heat", factor=2)
    page.upload("patches-heat-file", {"heat.png": encode_png(noise(1, 9, 9, dtype=torch.uint8))})
    click_thumbnail(page, "Patch 3")
    click_thumbnail(page, "Mask 5")
    before = page.text(), downloaded(page, "attention")[1]
    assert "Inside patch 3 of level 1" in before[0]
    assert "Where patch 5 starts" in before[0]
    page.workspace.free_images()
    page.workspace.cache = ResultCache()
    reloaded = OpenPage("patches", workspace=page.workspace)
    assert (reloaded.text(), downloaded(reloaded, "attention")[1]) == before
    assert "Where patch 3 starts" in reloaded.click("patches-up").text()
    assert tuned(reloaded.click("patches-down"), ATTENTION, factor=3)["patches-up"].disabled


def test_a_double_click_descends_one_level():
    page = tuned(opened(), ATTENTION, levels=4, factor=2, source="uniform")
    page.send("patch-strip", click_thumbnail(page, "Patch 2"))
    assert "Inside patch 2 of level 1. " in page.text()


def test_a_refused_heat_map_leaves_the_previous_one():
    page = tuned(OpenPage("patches").choose("data", "chart"), ATTENTION, source="heat")
    for name, value in (("good.png", 9), ("black.png", 0)):
        page.upload("patches-heat-file", {name: encode_png(torch.full((2, 2), value))})
    assert "black.png: this heat map is all zero" in page.text()
    assert "good.png is stretched" in page.text()
    assert page.frame["has_own_data"]


@pytest.mark.parametrize(("view", "kind"), [("Attention", "attention"), ("Crops", "A")])
def test_a_download_has_the_last_value_the_display_and_the_stand_ins_note(view, kind):
    page = opened(png("a.png", noise(1, *SIZE, dtype=torch.uint8))).choose("patches-view", view)
    archive, rows = downloaded(page, kind)
    assert {name.partition("/")[0] for name in archive.namelist()} == {"images", "positions.csv"}
    page.send("stand-in", True).set("display-uint8-1", "window", [100, 151])
    page.set(ATTENTION if view == "Attention" else CROPS, "side", [5], moving=True)
    archive, rows = downloaded(page, kind)
    image, preview = (stored(archive, rows[0][column]) for column in ("image", "preview"))
    assert image.shape == (1, 5, 5)
    assert torch.equal(preview, ((image.int() - 100) * 5).clamp(0, 255).byte().expand(3, 5, 5))
    assert b"not ground truth" in archive.read("masks/README.txt")
