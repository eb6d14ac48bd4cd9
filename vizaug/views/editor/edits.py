"""Applies the editor's edits to a recipe's state."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from vizaug.core.errors import InputError
from vizaug.pipeline.compose import Compose
from vizaug.pipeline.transform import Transform
from vizaug.views.controls import fields
from vizaug.views.controls.group import MAX_SEED
from vizaug.views.editor.badges import apply_badge_fix
from vizaug.views.editor.step_defaults import make_step
from vizaug.views.recipe import DEFAULT_MASK_FILL, Recipe, get_controls
from vizaug.views.recipe_state import RecipeState
from vizaug.views.run_result import run_recipe
from vizaug.views.text import error_message
from vizaug.views.workspace import Workspace

RECIPE_CONTROLS = get_controls(Compose(()))  # the arguments of the whole recipe


def apply_edit(state: RecipeState, edit: Mapping[str, Any], workspace: Workspace) -> None:
    """A refused edit changes nothing, and leaves its reason in `state.edit_errors`."""
    state.edit_errors, state.is_picking = {}, edit == {"op": "browse", "open": True}
    try:
        _apply_edit(state, edit, workspace)
    except Exception as error:
        match edit:
            case {"op": "set", "key": str() | None as key, "name": str(name)}:
                state.edit_errors[key, name] = error_message(error)
            case _:
                state.edit_errors[None, None] = error_message(error)


def _new_step(state: RecipeState, name: str, into: str, workspace: Workspace) -> Transform:
    declaration = state.addable_steps()[name]
    if state.addable is not None:
        return next(step for step in state.addable if type(step) is declaration.cls)
    if not into:
        return make_step(declaration, workspace.run_result().run.output)
    # A nested step is fitted to the input of the outermost step that holds it.
    recipe = state.recipe
    earlier = recipe.steps[: recipe.place(into.partition("/")[0])]
    result = run_recipe(dataclasses.replace(recipe, steps=earlier), workspace.sample(), state.seed)
    return make_step(declaration, result.run.output)


def _apply_edit(state: RecipeState, edit: Mapping[str, Any], workspace: Workspace) -> None:
    recipe = state.recipe
    match edit:
        case {"op": "set", "key": None, "name": "seed", "value": seed}:
            if not isinstance(seed, int) or not 0 <= seed <= MAX_SEED:
                raise InputError(f"The seed must be a whole number from 0 to {MAX_SEED}, not {seed}.")
            state.seed = seed
        case {"op": "browse"}:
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


def _edit_recipe(state: RecipeState, edit: Mapping[str, Any], workspace: Workspace) -> Recipe:
    recipe = state.recipe
    match {"into": None, **edit}:
        case {"op": "set", "key": None, "name": "mask_fill", "value": value}:
            return recipe.with_mask_fill(fields.parse(RECIPE_CONTROLS["mask_fill"], value))
        case {"op": "set", "key": None, "name": "p", "value": value}:
            return dataclasses.replace(recipe, p=Compose((), p=fields.parse(RECIPE_CONTROLS["p"], value)).p)
        case {"op": "set", "key": str(key), "name": str(name), "value": value}:
            if (control := get_controls(recipe.step(key)).get(name)) is not None:
                return recipe.with_params(key, **{name: fields.parse(control, value)})
        case {"op": "add", "name": str(name), "into": str() | None as into} if name in state.addable_steps():
            return recipe.with_step(_new_step(state, name, into or "", workspace), into or "")
        case {"op": "remove", "key": str(key)}:
            return recipe.without(key)
        case {"op": "move", "key": str(key), "to": int(place), "into": str() | None as into}:
            return recipe.move_step(key, place, into)
        case {
            "op": "move",
            "key": str(key),
            "by": int(by),
        }:  # relative, so that presses ahead of the frame add up
            return recipe.move_step(key, recipe.place(key) + by)
        case {"op": "switch", "key": str(key), "on": bool(on)}:
            return recipe.with_enabled(key, on)
        case {"op": "fix", "key": str(key), "check": str(check)} if state is workspace.playground:
            return apply_badge_fix(workspace, key, check)
    raise InputError("The app does not know this edit. Reload the page.")
