"""The editor as a widget, and the data that static/editor/editor.js draws."""

from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

from vizaug.pipeline.registry import TransformSpec
from vizaug.recipes.presets import Preset
from vizaug.views.controls import fields
from vizaug.views.editor.cards import build_cards
from vizaug.views.editor.edits import RECIPE_CONTROLS, apply_edit
from vizaug.views.recipe import DEFAULT_MASK_FILL, WHOLE_RECIPE, default_recipe, get_declaration
from vizaug.views.recipe_state import RecipeState
from vizaug.views.run_result import RunResult, fill_warning
from vizaug.views.text import quote_backticks
from vizaug.views.widgets import Input, Json
from vizaug.views.workspace import Workspace


class Editor(Input):
    """Edits `state`. `data` is from `editor_data`, to which a page may add "badges" and "previews"."""

    def __init__(
        self,
        workspace: Workspace,
        state: RecipeState,
        data: Json,
        presets: Mapping[str, Preset] = {},
        on_preset: Callable[[Preset], object] = lambda _: None,
    ) -> None:
        super().__init__(state.key)
        self._workspace, self._state, self._presets, self._on_preset = workspace, state, presets, on_preset
        self.data = data
        if not workspace.moving:  # the browser keeps both lists
            listed = [{"id": id_, "title": it.title, "source": it.source} for id_, it in presets.items()]
            self.data = data | {"presets": listed, "catalogue": _catalogue(state.addable_steps())}

    def handle(self, value: Any) -> None:
        match value:
            case {"op": "preset", "id": str(id_)} if id_ in self._presets:
                self._on_preset(self._presets[id_])
            case dict(edit):
                apply_edit(self._state, edit, self._workspace)


def editor_data(state: RecipeState, run_result: RunResult | None) -> Json:
    errors, recipe = state.edit_errors, state.recipe
    return {
        "seed": state.seed,
        "refusal": errors.get((None, "seed")) or errors.get((None, None), ""),
        "steps": build_cards(recipe, run_result, errors),
        "settings": _recipe_fields(state, run_result),
        "undo": bool(recipe.history.undo_stack),
        "redo": bool(recipe.history.redo_stack),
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
