"""The recipe editor: one component, generated from the transforms' declarations.

Streamlit's sliders report only on release, and each widget slows every rerun. This component sends edits
during a drag, and is one element however long the recipe is.
"""

from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import streamlit as st

from vizaug.pipeline.registry import TransformSpec
from vizaug.recipes.presets import Preset
from vizaug.ui.controls import fields
from vizaug.ui.controls.inbox import message_of, receipt
from vizaug.ui.controls.mounting import Component
from vizaug.ui.editor.cards import build_cards
from vizaug.ui.editor.edits import RECIPE_CONTROLS
from vizaug.ui.recipe import DEFAULT_MASK_FILL, WHOLE_RECIPE, default_recipe, get_declaration
from vizaug.ui.recipe_state import RecipeState
from vizaug.ui.run_result import RunResult, fill_warning
from vizaug.ui.text import quote_backticks

_UI = Path(__file__).parents[1]
_EDITOR = Component("vizaug_editor", _UI / "editor/web/editor.js", _UI / "controls/web/controls.css")


def show_editor(
    state: RecipeState,
    data: Mapping[str, Any],
    on_edit: Callable[[], None] = lambda: None,
    presets: Mapping[str, Preset] = {},
    on_preset: Callable[[Preset], None] = lambda _: None,
) -> None:
    """Shows the editor. `data` is from `editor_data`, to which a page may add "badges" and "previews".

    Call it in an `st.fragment`. Its arrival tells the browser to send the next edit, so call it after the
    recipe has run and before the images are encoded, and the two overlap.
    """
    if not state.moving:
        listed = [
            {"id": id_, "title": preset.title, "source": preset.source} for id_, preset in presets.items()
        ]
        data = {**data, "presets": listed}

    def open_preset() -> None:
        if (id_ := st.session_state.get(state.key, {}).get("preset")) in presets:
            on_preset(presets[id_])

    _EDITOR(key=state.key, data=data, on_message_change=on_edit, on_preset_change=open_preset)


def is_picker_open(state: RecipeState) -> bool:
    """Whether the user is choosing a step to add, and so needs the previews."""
    return bool((message_of(state.key) or {}).get("picking"))


def editor_data(state: RecipeState, run_result: RunResult | None) -> dict[str, Any]:
    """What web/editor.js draws."""
    errors, recipe = state.edit_errors, state.recipe
    return {
        **receipt(state),
        "seed": state.seed,
        "refusal": errors.get((None, "seed")) or errors.get((None, None), ""),
        "steps": build_cards(recipe, run_result, errors),
        "settings": _recipe_fields(state, run_result),
        "undo": bool(recipe.history.undo_stack),
        "redo": bool(recipe.history.redo_stack),
        "catalogue": None if state.moving else _catalogue(state.addable_steps()),
    }


def _recipe_fields(state: RecipeState, run_result: RunResult | None) -> list[fields.Field]:
    recipe, problem = state.recipe, state.edit_errors.get((None, "mask_fill"))
    if not problem and run_result is not None:
        problem = run_result.error_at(WHOLE_RECIPE) or fill_warning(recipe, run_result.run.source)
    fill = fields.describe("mask_fill", RECIPE_CONTROLS["mask_fill"], recipe.mask_fill)
    settings = [fill | {"start": [DEFAULT_MASK_FILL], "problem": problem}]
    if recipe.p != 1:
        probability = fields.describe("p", RECIPE_CONTROLS["p"], recipe.p)
        settings.append(probability | {"problem": state.edit_errors.get((None, "p"))})
    return settings


def _catalogue(addable: Mapping[str, TransformSpec]) -> list[dict[str, str]]:
    """The addable steps by family: first the default recipe's families, then the others, largest first."""
    families = [get_declaration(step).family for step in default_recipe().steps]
    families += [family for family, _ in Counter(spec.family for spec in addable.values()).most_common()]
    return [
        {"name": spec.name, "family": spec.family, "summary": quote_backticks(spec.summary)}
        for spec in sorted(addable.values(), key=lambda spec: families.index(spec.family))
    ]
