"""The editor's messages and the recipe that they edit, without a browser."""

import json
import random

import pytest
import torch
from viewing import OpenPage

import vizaug as va
from vizaug.views.editor.edits import apply_edit
from vizaug.views.editor.widget import editor_data
from vizaug.views.playground.sweep import list_parameters
from vizaug.views.recipe import Recipe, available_steps
from vizaug.views.recipe_state import RecipeState
from vizaug.views.workspace import Workspace


@pytest.fixture
def workspace():
    return Workspace(device="cpu")


def send(workspace, **edit):
    apply_edit(workspace.playground, edit, workspace)


def cards(workspace):
    data = json.loads(json.dumps(editor_data(workspace.playground, workspace.run_result()), allow_nan=False))
    return {card["title"]: card for card in data["steps"]}


def key_of(workspace, title):
    return cards(workspace)[title]["key"]


def draws(workspace):
    return {trace.key: (trace.applied, trace.drawn) for trace in workspace.run_result().run.steps}


def only(name):
    workspace = Workspace(playground=RecipeState(Recipe()), device="cpu")
    send(workspace, op="add", name=name)
    return workspace


def test_a_slider_changes_only_its_own_draw(workspace):
    before, turn = draws(workspace), key_of(workspace, "RandomRotation")
    send(workspace, op="set", key=turn, name="degrees", value=[-90, 90])
    assert {key for key, drawn in draws(workspace).items() if drawn != before[key]} == {turn}


def test_equal_steps_keep_their_draws_through_any_adding_moving_switching_and_removing():
    workspace, chance = only("RandomRotation"), random.Random(0)
    workspace.store.open("nuclei")
    known = {}
    for _ in range(40):
        keys = [step.key for step in workspace.playground.recipe.steps]
        assert len(set(keys)) == len(cards(workspace)) == len(keys)
        for key, drawn in draws(workspace).items():
            assert known.setdefault(key, drawn) == drawn
        op = chance.choice(["add", "add", "move", "switch", "remove"]) if keys else "add"
        key = chance.choice(keys or [None])
        send(
            workspace, op=op, name="RandomRotation", key=key, to=chance.randrange(5), on=chance.random() < 0.5
        )
        assert not workspace.playground.edit_errors
    assert len(known) > 3


def test_moving_and_switching_give_the_pipeline_that_one_would_write(workspace):
    crop, turn, flip, colour = workspace.playground.recipe.steps
    send(workspace, op="move", key=turn.key, to=0)
    send(workspace, op="switch", key=colour.key, on=False)
    send(workspace, op="set", key=None, name="mask_fill", value=[99])
    send(workspace, op="set", key=None, name="seed", value=3)
    expected = va.Compose([turn, crop, flip], mask_fill=99).run(workspace.sample(), seed=3).output
    assert torch.equal(workspace.run_result().run.output.image, expected.image)
    assert torch.equal(workspace.run_result().run.output.mask, expected.mask)
    assert cards(workspace)["ColorJitter"]["status"] == "switched off"


def test_presses_of_up_add_up_although_no_frame_comes_between(workspace):
    crop, turn, flip, colour = workspace.playground.recipe.steps
    for _ in range(2):
        send(workspace, op="move", key=colour.key, by=-1)
    for _ in range(9):
        send(workspace, op="move", key=crop.key, by=1)
    assert workspace.playground.recipe.steps == (colour, turn, flip, crop)


def test_steps_of_one_kind_keep_their_titles_wherever_they_are_moved_or_another_is_added():
    steps = [va.RandomRotation(1), va.RandomApply([va.RandomRotation(2)]), va.RandomApply([])]
    workspace, chance = Workspace(playground=RecipeState(Recipe.of(steps)), device="cpu"), random.Random(0)
    send(workspace, op="add", name="RandomRotation")
    turns = {1: "RandomRotation", 2: "RandomRotation 2", 30: "RandomRotation 3"}
    workspace.playground.recipe = workspace.playground.recipe.with_params("RandomRotation-2", degrees=30)
    for _ in range(60):
        recipe = workspace.playground.recipe
        paths = {path: step for path, step in recipe.paths.items() if hasattr(step, "degrees")}
        assert {step.degrees[1]: recipe.title(path) for path, step in paths.items()} == turns
        into = chance.choice(["", *(path for path in recipe.paths if path not in paths)])
        send(workspace, op="move", key=chance.choice([*recipe.paths]), to=chance.randrange(3), into=into)


def page_with(recipe, sample="astronaut"):
    workspace = Workspace(playground=RecipeState(recipe, user_set_fill=True), device="cpu")
    workspace.store.open(sample)
    return OpenPage(workspace=workspace)


def test_badges_name_steps_as_their_cards_do():
    page = page_with(Recipe.of([va.Normalize(0.5, 0.25), va.Normalize(0.5, 0.25)]))
    badges = [badge for listed in page["editor"].data["badges"].values() for badge in listed]
    assert "Remove Normalize 2" in [badge["repair"] for badge in badges]
    assert "Normalize-" not in json.dumps(badges)


def test_a_second_click_on_a_fix_does_nothing():
    page = page_with(Recipe.of([va.RandomRotation(40)], mask_fill=1))
    for _ in range(2):
        page.send("editor", {"op": "fix", "key": "RandomRotation-1", "check": "fill-as-class"})
    assert not page["editor"].data["refusal"]
    assert page.workspace.playground.recipe.mask_fill == 255
    assert len(page.workspace.playground.recipe.history.undo_stack) == 1


@pytest.mark.parametrize("is_nested", [False, True])
def test_a_fix_switches_a_step_on_and_puts_it_in_place_rather_than_adding_a_second(is_nested):
    spare = va.SanitizeBoundingBoxes(min_size=3)
    recipe = Recipe.of([va.RandomApply([spare]) if is_nested else spare, va.CenterCrop(8)])
    page = page_with(recipe.with_enabled([*recipe.paths][-2], False))
    boxed = va.Sample(torch.zeros(3, 64, 64, dtype=torch.uint8), boxes=[[0, 0, 9, 9], [20, 20, 40, 40]])
    page.workspace.sample = lambda: boxed
    page.refresh().send("editor", {"op": "fix", "key": "CenterCrop-1", "check": "lost-objects"})
    fixed = page.workspace.playground.recipe
    assert (fixed.steps[-1].min_size, len(fixed.paths), fixed.off) == (3, len(recipe.paths), set())
    assert page["editor"].data["steps"][-1]["status"] == "dropped 1 (at index 0)"


def test_a_refused_value_is_explained_at_its_field_and_changes_nothing(workspace):
    recipe, flip = workspace.playground.recipe, key_of(workspace, "RandomFlip")
    send(workspace, op="set", key=flip, name="p", value=[2])
    edit_errors = {field["name"]: field["problem"] for field in cards(workspace)["RandomFlip"]["fields"]}
    assert "at most 1" in edit_errors.pop("p")
    assert not any(edit_errors.values())
    assert workspace.playground.recipe is recipe
    send(workspace, op="set", key=flip, name="p", value=[1])
    assert not workspace.playground.edit_errors


@pytest.mark.parametrize(
    "edit",
    [
        {"op": "add", "name": "ToFile"},
        {"op": "add", "name": "ToCuda"},
        {"op": "add", "name": "ToTensor"},
        {"op": "set", "key": None, "name": "seed", "value": 1.5},
        {"op": "move", "key": "removed a moment ago", "to": 0},
        {"op": "add", "name": []},
        {"op": "add", "name": "Pad", "into": 3},
        {"op": "move", "key": "RandomFlip-1", "to": "top"},
        {"op": "remove", "key": None},
        {"op": "switch", "key": [], "on": True},
    ],
)
def test_other_refused_edits_are_explained_and_change_nothing(workspace, edit, caplog):
    before = (workspace.playground.recipe, workspace.playground.seed)
    send(workspace, **edit)
    assert editor_data(workspace.playground, None)["refusal"]
    assert (workspace.playground.recipe, workspace.playground.seed) == before
    assert not caplog.records  # where the app logs a fault of its own


def test_a_step_that_cannot_run_says_why_and_the_earlier_ones_stay(workspace):
    crop, turn = workspace.playground.recipe.steps[:2]
    workspace.playground.recipe = workspace.playground.recipe.with_step(va.RandomCrop((900, 900)))
    send(workspace, op="move", key=key_of(workspace, "RandomCrop"), to=2)
    shown = cards(workspace)
    assert "900" in shown["RandomCrop"]["problem"]
    assert shown["ColorJitter"]["status"] == "not reached"
    expected = va.Compose([crop, turn], mask_fill=255)(
        workspace.sample().image, seed=workspace.playground.seed
    )
    assert torch.equal(workspace.run_result().run.output.image, expected)


@pytest.mark.parametrize(("fill", "words"), [(300, "uint8"), (1, "Padding passes for"), (255, "")])
def test_a_mask_fill_that_does_not_fit_or_is_a_class_is_flagged(workspace, fill, words):
    send(workspace, op="set", key=None, name="mask_fill", value=[fill])
    [field] = editor_data(workspace.playground, workspace.run_result())["settings"]
    assert words in field["problem"]
    assert bool(field["problem"]) == bool(words)


@pytest.mark.parametrize("name", available_steps())
def test_every_field_gives_back_the_value_that_it_shows(name):
    workspace = only(name)
    recipe, card = workspace.playground.recipe, cards(workspace)[name]
    for field in card["fields"]:
        send(workspace, op="set", key=card["key"], name=field["name"], value=field.get("value"))
        assert not workspace.playground.edit_errors
        assert workspace.playground.recipe == recipe


@pytest.mark.parametrize("name", available_steps())
def test_every_slider_end_choice_and_flag_runs_or_is_explained(name, caplog):
    workspace = only(name)
    recipe, card = workspace.playground.recipe, cards(workspace)[name]
    small = va.Resize((24, 32), key="small")
    for field in card["fields"]:
        values = [
            [field["slider"][end]] * len(field["value"]) for end in ("min", "max") if field.get("slider")
        ]
        values += range(len(field.get("options", ())))
        values += [False, True] if field["kind"] == "flag" else []
        values += [field["start"], None] if "start" in field else []
        for value in values:
            workspace.playground.recipe = Recipe((small, *recipe.steps))
            send(workspace, op="set", key=card["key"], name=field["name"], value=value)
            assert cards(workspace)[name]["status"]
    assert not caplog.records  # where the app logs a fault of its own


def test_a_sweep_pins_one_draw_and_freezes_the_rest(workspace):
    turn, frozen = key_of(workspace, "RandomRotation"), draws(workspace)
    del frozen[turn]
    [degrees] = [
        each
        for each in list_parameters(workspace.playground.recipe)
        if each.title == "RandomRotation · degrees"
    ]
    angles = []
    for _, variant in degrees.variants(workspace.playground.recipe):
        workspace.playground.recipe = variant
        drawn = draws(workspace)
        angles += drawn.pop(turn)[1].values()
        assert drawn == frozen
    assert angles == [-180, -120, -60, 0, 60, 120, 180]


@pytest.mark.parametrize("name", available_steps())
def test_every_sweep_has_several_different_stops(name):
    recipe = only(name).playground.recipe
    for parameter in list_parameters(recipe):
        labels, variants = zip(*parameter.variants(recipe), strict=True)
        assert len(set(labels)) == len(labels) > 1
        assert any(isinstance(variant, Recipe) for variant in variants), parameter.title
