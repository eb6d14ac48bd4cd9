"""Applies the editor's messages to a workspace."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from vizaug.core.errors import InputError
from vizaug.core.sample import Sample
from vizaug.pipeline.compose import Compose
from vizaug.pipeline.registry import TransformSpec
from vizaug.pipeline.transform import Transform
from vizaug.ui.controls import fields
from vizaug.ui.controls.group import MAX_SEED
from vizaug.ui.controls.inbox import new_edits
from vizaug.ui.editor.badges import apply_badge_fix
from vizaug.ui.editor.draft import RecipeDraft
from vizaug.ui.editor.step_defaults import make_step
from vizaug.ui.recipe import DEFAULT_MASK_FILL, Recipe, available_steps, get_controls, get_declaration
from vizaug.ui.run_result import run_recipe
from vizaug.ui.text import error_message
from vizaug.ui.workspace import Workspace

RecipeOwner = Workspace | RecipeDraft
RECIPE_CONTROLS = get_controls(Compose(()))  # of the whole recipe


def apply_message(workspace: RecipeOwner, message: Mapping[str, Any] | None) -> None:
    """Applies a message once, however often it is seen. A refused edit changes nothing."""
    edits = new_edits(workspace, message)
    if edits:
        workspace.edit_errors = {}
    for edit in edits:
        try:
            _apply(workspace, edit)
        except Exception as error:
            place = (edit.get("key"), edit.get("name")) if edit.get("op") == "set" else (None, None)
            workspace.edit_errors[place] = error_message(error)


def replace_recipe(workspace: RecipeOwner, recipe: Recipe) -> None:
    """Puts a whole recipe in place, as one edit that undo takes back. Its mask fill is kept as it is."""
    workspace.recipe = workspace.recipe.record_edit(recipe)
    workspace.user_set_fill = True
    workspace.edit_errors = {}


def addable_steps(workspace: RecipeOwner) -> dict[str, TransformSpec]:
    """The steps that can be added, by name."""
    if isinstance(workspace, RecipeDraft):
        return {get_declaration(step).name: get_declaration(step) for step in workspace.addable}
    return available_steps()


def _new_step(workspace: RecipeOwner, declaration: TransformSpec, into: str) -> Transform:
    if isinstance(workspace, RecipeDraft):
        return next(step for step in workspace.addable if type(step) is declaration.cls)
    return make_step(declaration, _arriving(workspace, into))


def _arriving(workspace: Workspace, into: str) -> Sample:
    """What a new step will get: the recipe's output, or the input of the outermost step that holds it."""
    if not into:
        return workspace.run_result().run.output
    recipe = workspace.recipe
    earlier = recipe.steps[: recipe.steps.index(recipe.step(into.partition("/")[0]))]
    return run_recipe(
        dataclasses.replace(recipe, steps=earlier), workspace.sample(), workspace.seed
    ).run.output


def _apply(workspace: RecipeOwner, edit: Mapping[str, Any]) -> None:
    recipe = workspace.recipe
    match edit:
        case {"op": "set", "key": None, "name": "seed", "value": seed}:
            if not isinstance(seed, int) or not 0 <= seed <= MAX_SEED:
                raise InputError(f"The seed must be a whole number from 0 to {MAX_SEED}, not {seed}.")
            workspace.seed = seed
        case {"op": "browse"}:  # the picker has opened or closed, which the message itself says
            pass
        case {"op": "undo" | "redo" as op}:
            restored = recipe.undo() if op == "undo" else recipe.redo()
            if not workspace.user_set_fill and restored.mask_fill == DEFAULT_MASK_FILL:
                restored = restored.with_mask_fill(recipe.mask_fill)  # the app has moved it off a class since
            workspace.recipe = restored
        case _:
            gesture = edit.get("gesture") and (edit["gesture"], edit.get("key"), edit.get("name"))
            workspace.recipe = recipe.record_edit(_edited(workspace, edit), gesture)
    workspace.user_set_fill |= workspace.recipe.mask_fill != recipe.mask_fill


def _edited(workspace: RecipeOwner, edit: Mapping[str, Any]) -> Recipe:
    recipe = workspace.recipe
    match edit:
        case {"op": "set", "key": None, "name": "mask_fill", "value": value}:
            return recipe.with_mask_fill(fields.parse(RECIPE_CONTROLS["mask_fill"], value))
        case {"op": "set", "key": None, "name": "p", "value": value}:
            return dataclasses.replace(recipe, p=Compose((), p=fields.parse(RECIPE_CONTROLS["p"], value)).p)
        case {"op": "set", "key": key, "name": name, "value": value}:
            control = get_controls(recipe.step(key))[name]
            return recipe.with_params(key, **{name: fields.parse(control, value)})
        case {"op": "add", "name": name} if name in addable_steps(workspace):
            into = edit.get("into", "")
            return recipe.with_step(_new_step(workspace, addable_steps(workspace)[name], into), into)
        case {"op": "remove", "key": key}:
            return recipe.without(key)
        case {"op": "move", "key": key, "to": place}:
            return recipe.move_step(key, place, edit.get("into"))
        case {"op": "switch", "key": key, "on": on}:
            return recipe.with_enabled(key, on)
        case {"op": "fix", "key": key, "check": check} if isinstance(workspace, Workspace):
            return apply_badge_fix(workspace, key, check)
    raise InputError("The app does not know this edit. Reload the page.")
