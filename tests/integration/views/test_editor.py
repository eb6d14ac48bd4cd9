"""The editor's messages and the recipe that they edit, without a browser."""

import itertools
import json
import random

import pytest
import torch

import vizaug as va
from vizaug.views.editor import editor_data, edits
from vizaug.views.playground.sweep import list_parameters
from vizaug.views.recipe import Recipe, available_steps
from vizaug.views.recipe_state import RecipeState
from vizaug.views.workspace import Workspace

_message_ids = itertools.count()


@pytest.fixture
def workspace():
    return Workspace(device="cpu")


def send(workspace, **edit):
    edits.apply_message(
        workspace.playground, {"id": str(next(_message_ids)), "edits": [edit], "moving": False}, workspace
    )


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


def test_a_message_that_arrives_twice_is_applied_once(workspace):
    message = {"id": "a", "edits": [{"op": "add", "name": "GaussianBlur"}], "moving": True}
    edits.apply_message(workspace.playground, message, workspace)
    edits.apply_message(workspace.playground, message, workspace)
    assert len(workspace.playground.recipe.steps) == 5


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
    ],
)
def test_other_refused_edits_are_explained_and_change_nothing(workspace, edit):
    before = (workspace.playground.recipe, workspace.playground.seed)
    send(workspace, **edit)
    assert editor_data(workspace.playground, None)["refusal"]
    assert (workspace.playground.recipe, workspace.playground.seed) == before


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
