"""Links as a stored format, and what the app makes of one."""

import base64
import random
import tracemalloc
import zlib
from urllib.parse import parse_qsl

import pytest
import torch
from support import ROOT
from viewing import OpenPage

import vizaug as va
from vizaug.io.source import MemoryFile
from vizaug.recipes.presets import PRESETS
from vizaug.views.address import build_query
from vizaug.views.links import ShareLink, decode_link, encode_link
from vizaug.views.recipe import DEFAULT_SEED, Recipe, default_recipe
from vizaug.views.recipe_state import RecipeState
from vizaug.views.workspace import Workspace

# People keep links. Never change this one: a new format gets a new version, and a link of its own here.
VERSION_1 = (
    "v=1&seed=7&sample=chart&recipe=eNptkE1rhDAQhv9KmXNW1NZ-eFyhhR73WmRJdXSDMZFJXOiK_72J3YJELyG8b3jmyUzQaOq5hR"
    "yu4sbH9oGwEgMCgyuSEVpBnjDg1I49Kmsgn6Dnpjs3QkrI0-xpZmAsDq75mpabQ524qnV_QiNuWBekB4fr8GevOSQQ4H3lYG_PLElfS0ev"
    "uPRBHGUsieJynlk4SFtuvWow5R5vR9TYEqJXPqRZFDN_7HCLixYVBtS_cGFu_v3BR2MEV0c5kut100BuacR_wrrfWnVICuX5_v9sR-hdin"
    "CVPnKouVw9LrTU9CmsxV2LVb2V-CbRXqxCY5aVv7iVPzqTcv4F1u-5HQ"
)
STEPS_1 = [
    va.RandomResizedCrop((96, 128), scale=(0.5, 1)),
    va.RandomRotation(25),
    va.RandomChoice([va.GaussianBlur(5), va.RandomFlip()]),
    va.ColorJitter(0.3),
]
OFF_1 = {"ColorJitter-1", "RandomChoice-1/GaussianBlur-1"}


def fields(query):
    return dict(parse_qsl(query))


def packed(data):
    return base64.urlsafe_b64encode(zlib.compress(data, 9)).decode().rstrip("=")


def test_a_version_1_link_opens():
    assert decode_link(fields(VERSION_1)) == ShareLink(7, "chart", (va.Compose(STEPS_1, 254), OFF_1))
    for_volumes = VERSION_1.replace("seed=", "volume_seed=").replace("recipe=", "volume_recipe=")
    assert decode_link(fields(for_volumes))[3:5] == (7, (va.Compose(STEPS_1, 254), OFF_1))


@pytest.mark.parametrize("preset", PRESETS)
def test_a_preset_survives_a_short_link(preset):
    link = ShareLink(2**53 - 1, PRESETS[preset].sample, (PRESETS[preset].pipeline(), frozenset()))
    query = encode_link(link)
    assert decode_link(fields(query)) == link
    assert len(query) < 800


def test_parts_may_be_left_out_and_other_fields_are_ignored():
    assert decode_link({"seed": "0", "utm_source": "mail"}) == ShareLink(seed=0)


def test_a_link_that_is_cut_or_changed_anywhere_is_refused_or_still_the_same():
    whole = fields(VERSION_1)["recipe"]
    for place in range(len(whole) - 1):
        with pytest.raises(va.InputError, match="cut short"):
            decode_link({"recipe": whole[:place]})
    dice, original, refused = random.Random(0), decode_link({"recipe": whole}), 0
    for place in range(len(whole)):
        try:
            changed = decode_link({"recipe": whole[:place] + dice.choice("aZ0_ %é") + whole[place + 1 :]})
        except va.InputError:
            refused += 1
        else:
            assert changed == original
    assert refused > 0.9 * len(whole)


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ({"v": "2"}, "version 2 link.*Upgrade"),
        ({"v": "one"}, "version must be a whole number"),
        ({"seed": "-1"}, "seed must be"),
        ({"seed": str(2**53)}, "seed must be"),
        ({"seed": "9" * 5000}, "seed must be"),
        ({"sample": "../photo"}, "no bundled sample"),
        ({"recipe": packed(b"[1]")}, "not a recipe"),
        ({"recipe": "A" * 7001}, "too large"),
    ],
)
def test_a_bad_link_is_refused_with_its_cause(query, words):
    with pytest.raises(va.InputError, match=words):
        decode_link(query)


def test_a_short_link_that_unpacks_to_megabytes_is_not_unpacked():
    query = {"recipe": packed(b" " * 5_000_000)}
    assert len(query["recipe"]) < 7000
    tracemalloc.start()
    try:
        with pytest.raises(va.InputError, match="too large"):
            decode_link(query)
        assert tracemalloc.get_traced_memory()[1] < 1_000_000
    finally:
        tracemalloc.stop()


def test_a_recipe_too_large_for_a_link_is_left_out_and_the_page_says_so():
    workspace = Workspace(
        playground=RecipeState(Recipe.of([va.RandomFlip(p=number / 997) for number in range(997)]), seed=3)
    )
    assert build_query(workspace) == ("v=1&seed=3", "The link leaves out this recipe")


def test_an_upload_is_left_out_and_the_page_says_so():
    workspace = Workspace()
    workspace.store.add_pictures([MemoryFile("secret.png", (ROOT / "sample_data/chart.png").read_bytes())])
    query, note = build_query(workspace)
    assert set(fields(query)) == {"v", "seed", "recipe"}
    assert note == "The link leaves out your uploads"


def test_only_a_sample_that_was_chosen_is_in_the_link():
    workspace = Workspace()
    assert "sample" not in fields(build_query(workspace)[0])
    workspace.store.open("astronaut")
    assert fields(build_query(workspace)[0])["sample"] == "astronaut"


def test_the_app_shows_what_the_library_makes_of_a_link():
    workspace = OpenPage(query=VERSION_1).workspace
    on = [*STEPS_1[:2], va.RandomChoice([va.RandomFlip()])]
    chart = va.load(ROOT / "sample_data/chart.png", labels=ROOT / "sample_data/chart_mask.png")
    image, mask = va.Compose(on, 254)(chart.image, chart.mask, seed=7)
    output = workspace.run_result().run.output
    assert torch.equal(output.image.cpu(), image)
    assert torch.equal(output.mask.cpu(), mask)
    assert decode_link(fields(build_query(workspace)[0])) == decode_link(fields(VERSION_1))


def test_a_damaged_link_gets_a_message_and_the_defaults():
    page = OpenPage(query=VERSION_1[:-20])
    workspace = page.workspace
    assert "damaged or cut short" in page.alerts()[0]
    assert (workspace.playground.recipe.without_history(), workspace.playground.seed) == (
        default_recipe(),
        DEFAULT_SEED,
    )
    assert workspace.store.open_id == "astronaut"
