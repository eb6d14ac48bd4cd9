"""Applies the editor's messages to a workspace."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from vizaug.core.errors import InputError
from vizaug.core.sample import Sample
from vizaug.pipeline.compose import Compose
from vizaug.pipeline.registry import Declaration
from vizaug.pipeline.transform import Transform
from vizaug.ui.controls import fields
from vizaug.ui.controls.inbox import new_edits
from vizaug.ui.controls.strip import LARGEST_SEED
from vizaug.ui.editor.badges import mended
from vizaug.ui.editor.draft import Draft
from vizaug.ui.editor.fitting import fitted_step
from vizaug.ui.outcome import attempt
from vizaug.ui.recipe import OPENING_FILL, Recipe, controls_of, declaration_of, offered
from vizaug.ui.text import explain
from vizaug.ui.workspace import Workspace

Edited = Workspace | Draft
SETTINGS = controls_of(Compose(()))  # of the whole recipe


def receive(workspace: Edited, message: Mapping[str, Any] | None) -> None:
    """Applies a message once, however often it is seen. A refused edit changes nothing."""
    edits = new_edits(workspace, message)
    if edits:
        workspace.refusals = {}
    for edit in edits:
        try:
            _apply(workspace, edit)
        except Exception as error:
            place = (edit.get("key"), edit.get("name")) if edit.get("op") == "set" else (None, None)
            workspace.refusals[place] = explain(error)


def replace_recipe(workspace: Edited, recipe: Recipe) -> None:
    """Puts a whole recipe in place, as one edit that undo takes back. Its mask fill is kept as it is."""
    workspace.recipe = workspace.recipe.followed_by(recipe)
    workspace.fill_is_chosen = True
    workspace.refusals = {}


def on_offer(workspace: Edited) -> dict[str, Declaration]:
    """The steps that can be added, by name."""
    if isinstance(workspace, Draft):
        return {declaration_of(step).name: declaration_of(step) for step in workspace.offer}
    return offered()


def _new_step(workspace: Edited, declaration: Declaration, into: str) -> Transform:
    if isinstance(workspace, Draft):
        return next(step for step in workspace.offer if type(step) is declaration.cls)
    return fitted_step(declaration, _arriving(workspace, into))


def _arriving(workspace: Workspace, into: str) -> Sample:
    """What a new step will get: the recipe's output, or the input of the outermost step that holds it."""
    if not into:
        return workspace.outcome().run.output
    recipe = workspace.recipe
    earlier = recipe.steps[: recipe.steps.index(recipe.step(into.partition("/")[0]))]
    return attempt(dataclasses.replace(recipe, steps=earlier), workspace.sample(), workspace.seed).run.output


def _apply(workspace: Edited, edit: Mapping[str, Any]) -> None:
    recipe = workspace.recipe
    match edit:
        case {"op": "set", "key": None, "name": "seed", "value": seed}:
            if not isinstance(seed, int) or not 0 <= seed <= LARGEST_SEED:
                raise InputError(f"The seed must be a whole number from 0 to {LARGEST_SEED}, not {seed}.")
            workspace.seed = seed
        case {"op": "browse"}:  # the picker has opened or closed, which the message itself says
            pass
        case {"op": "undo" | "redo" as op}:
            restored = recipe.undone() if op == "undo" else recipe.redone()
            if not workspace.fill_is_chosen and restored.mask_fill == OPENING_FILL:
                restored = restored.with_mask_fill(recipe.mask_fill)  # the app has moved it off a class since
            workspace.recipe = restored
        case _:
            gesture = edit.get("gesture") and (edit["gesture"], edit.get("key"), edit.get("name"))
            workspace.recipe = recipe.followed_by(_edited(workspace, edit), gesture)
    workspace.fill_is_chosen |= workspace.recipe.mask_fill != recipe.mask_fill


def _edited(workspace: Edited, edit: Mapping[str, Any]) -> Recipe:
    recipe = workspace.recipe
    match edit:
        case {"op": "set", "key": None, "name": "mask_fill", "value": value}:
            return recipe.with_mask_fill(fields.parse(SETTINGS["mask_fill"], value))
        case {"op": "set", "key": None, "name": "p", "value": value}:
            return dataclasses.replace(recipe, p=Compose((), p=fields.parse(SETTINGS["p"], value)).p)
        case {"op": "set", "key": key, "name": name, "value": value}:
            control = controls_of(recipe.step(key))[name]
            return recipe.tuned(key, **{name: fields.parse(control, value)})
        case {"op": "add", "name": name} if name in on_offer(workspace):
            into = edit.get("into", "")
            return recipe.with_step(_new_step(workspace, on_offer(workspace)[name], into), into)
        case {"op": "remove", "key": key}:
            return recipe.without(key)
        case {"op": "move", "key": key, "to": place}:
            return recipe.moved(key, place, edit.get("into"))
        case {"op": "switch", "key": key, "on": on}:
            return recipe.switched(key, on)
        case {"op": "fix", "key": key, "check": check} if isinstance(workspace, Workspace):
            return mended(workspace, key, check)
    raise InputError("The app does not know this edit. Reload the page.")
