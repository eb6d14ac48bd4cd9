"""Applies the editor's messages to a recipe's state."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from vizaug.core.errors import InputError
from vizaug.pipeline.compose import Compose
from vizaug.pipeline.transform import Transform
from vizaug.ui.controls import fields
from vizaug.ui.controls.group import MAX_SEED
from vizaug.ui.controls.inbox import new_edits
from vizaug.ui.editor.badges import apply_badge_fix
from vizaug.ui.editor.step_defaults import make_step
from vizaug.ui.recipe import DEFAULT_MASK_FILL, Recipe, get_controls
from vizaug.ui.recipe_state import RecipeState
from vizaug.ui.run_result import run_recipe
from vizaug.ui.text import error_message
from vizaug.ui.workspace import Workspace

RECIPE_CONTROLS = get_controls(Compose(()))  # the arguments of the whole recipe


def apply_message(
    state: RecipeState, message: Mapping[str, Any] | None, workspace: Workspace | None = None
) -> None:
    """Applies a message once, however often it is passed. A refused edit changes nothing.

    The Playground passes its `workspace`, to fit new steps to the open picture and to apply badges' fixes.
    Without one, new steps come from `state.addable`.
    """
    edits = new_edits(state, message)
    if edits:
        state.edit_errors = {}
    for edit in edits:
        try:
            _apply_edit(state, edit, workspace)
        except Exception as error:
            field = (edit.get("key"), edit.get("name")) if edit.get("op") == "set" else (None, None)
            state.edit_errors[field] = error_message(error)


def _new_step(state: RecipeState, name: str, into: str, workspace: Workspace | None) -> Transform:
    declaration = state.addable_steps()[name]
    if workspace is None:
        return next(step for step in state.addable or () if type(step) is declaration.cls)
    if not into:
        return make_step(declaration, workspace.run_result().run.output)
    # A nested step is fitted to the input of the outermost step that holds it.
    recipe = state.recipe
    earlier = recipe.steps[: recipe.steps.index(recipe.step(into.partition("/")[0]))]
    result = run_recipe(dataclasses.replace(recipe, steps=earlier), workspace.sample(), state.seed)
    return make_step(declaration, result.run.output)


def _apply_edit(state: RecipeState, edit: Mapping[str, Any], workspace: Workspace | None) -> None:
    recipe = state.recipe
    match edit:
        case {"op": "set", "key": None, "name": "seed", "value": seed}:
            if not isinstance(seed, int) or not 0 <= seed <= MAX_SEED:
                raise InputError(f"The seed must be a whole number from 0 to {MAX_SEED}, not {seed}.")
            state.seed = seed
        case {"op": "browse"}:  # the step picker opened or closed, which `is_picker_open` reads
            pass
        case {"op": "undo" | "redo" as op}:
            restored = recipe.undo() if op == "undo" else recipe.redo()
            if not state.user_set_fill and restored.mask_fill == DEFAULT_MASK_FILL:
                restored = restored.with_mask_fill(recipe.mask_fill)  # the app may have changed it since
            state.recipe = restored
        case _:
            gesture = edit.get("gesture") and (edit["gesture"], edit.get("key"), edit.get("name"))
            state.recipe = recipe.record_edit(_edit_recipe(state, edit, workspace), gesture)
    state.user_set_fill |= state.recipe.mask_fill != recipe.mask_fill


def _edit_recipe(state: RecipeState, edit: Mapping[str, Any], workspace: Workspace | None) -> Recipe:
    recipe = state.recipe
    match edit:
        case {"op": "set", "key": None, "name": "mask_fill", "value": value}:
            return recipe.with_mask_fill(fields.parse(RECIPE_CONTROLS["mask_fill"], value))
        case {"op": "set", "key": None, "name": "p", "value": value}:
            return dataclasses.replace(recipe, p=Compose((), p=fields.parse(RECIPE_CONTROLS["p"], value)).p)
        case {"op": "set", "key": key, "name": name, "value": value}:
            control = get_controls(recipe.step(key))[name]
            return recipe.with_params(key, **{name: fields.parse(control, value)})
        case {"op": "add", "name": name} if name in state.addable_steps():
            into = edit.get("into", "")
            return recipe.with_step(_new_step(state, name, into, workspace), into)
        case {"op": "remove", "key": key}:
            return recipe.without(key)
        case {"op": "move", "key": key, "to": place}:
            return recipe.move_step(key, place, edit.get("into"))
        case {"op": "switch", "key": key, "on": on}:
            return recipe.with_enabled(key, on)
        case {"op": "fix", "key": key, "check": check} if workspace is not None:
            return apply_badge_fix(workspace, key, check)
    raise InputError("The app does not know this edit. Reload the page.")
