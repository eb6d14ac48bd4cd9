"""The recipe editor: one component, generated from the transforms' declarations.

Streamlit's own sliders report only on release, and each widget adds to every rerun. This one streams
its edits, and costs one element however long the recipe is.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import streamlit as st

from vizaug.pipeline.registry import TransformSpec
from vizaug.pipeline.transform import Transform
from vizaug.recipes.presets import Preset
from vizaug.ui.controls import current_display, fields
from vizaug.ui.controls.inbox import message_of, receipt
from vizaug.ui.controls.mounting import Component
from vizaug.ui.editor import edits
from vizaug.ui.editor.badges import step_badges
from vizaug.ui.editor.cards import build_cards
from vizaug.ui.editor.draft import RecipeDraft
from vizaug.ui.editor.edits import RecipeOwner, replace_recipe
from vizaug.ui.editor.previews import StepPreview, build_previews
from vizaug.ui.recipe import DEFAULT_MASK_FILL, WHOLE_RECIPE, Recipe, default_recipe, get_declaration
from vizaug.ui.run_result import RunResult, fill_warning
from vizaug.ui.text import quote_backticks
from vizaug.ui.workspace import Workspace

__all__ = ["RecipeDraft", "apply_pending_edits", "editor_data", "get_draft", "replace_recipe", "show_editor"]

KEY = "editor"
_UI = Path(__file__).parents[1]
_EDITOR = Component("vizaug_editor", _UI / "editor/web/editor.js", _UI / "controls/web/controls.css")


def get_draft(
    key: str, opening: Callable[[], Recipe], addable: Sequence[Transform], seed: int = 0
) -> RecipeDraft:
    """A page's own recipe and seed, with the newest edits taken. They outlast a page switch.

        draft = own_draft("volume-steps", lambda: Recipe.of([crop]), offer=[crop, va.RandomFlip()])
        outcome = draft.outcome(volume)
        show_editor(draft, outcome)
        viewer(views(outcome.run), key="views", moving=draft.moving)

    Args:
        key: Unique in the whole app, and without a double underscore.
        opening: Makes the first recipe. Assign to `draft.recipe` to replace it later.
        offer: The steps that can be added, one of a class, each with the arguments that it starts with.
    """
    if f"{key}:draft" not in st.session_state:
        st.session_state[f"{key}:draft"] = RecipeDraft(key, opening(), seed)
    draft: RecipeDraft = st.session_state[f"{key}:draft"]
    draft.addable = addable
    apply_pending_edits(draft)
    return draft


def apply_pending_edits(workspace: RecipeOwner) -> None:
    """Brings the recipe up to date. Call it before anything is computed from it."""
    edits.apply_message(workspace, message_of(_key_of(workspace)))


def show_editor(
    workspace: RecipeOwner,
    run_result: RunResult | None,
    on_edit: Callable[[], None] = lambda: None,
    presets: Mapping[str, Preset] | None = None,
    on_preset: Callable[[Preset], None] = lambda _: None,
    postprocess: Callable[[dict[str, Any]], dict[str, Any]] = lambda data: data,
) -> None:
    """Shows the editor of the workspace's recipe, or of a draft. It streams, so keep it in an `st.fragment`.

    Its arrival tells the browser to send the next edit. Call it after the recipe has run and before the
    pictures are encoded, so that the two overlap.
    """
    key, presets = _key_of(workspace), presets or {}
    data = postprocess(editor_data(workspace, run_result))
    if not workspace.moving:
        data["presets"] = [
            {"id": id_, "title": each.title, "source": each.source} for id_, each in presets.items()
        ]
    if isinstance(workspace, Workspace) and run_result is not None:
        if not workspace.moving:
            data["badges"] = step_badges(workspace)
        data["previews"] = _previews(workspace) if (message_of(key) or {}).get("picking") else {}

    def preset_picked() -> None:
        if (id_ := st.session_state.get(key, {}).get("preset")) in presets:
            on_preset(presets[id_])

    _EDITOR(key=key, data=data, on_message_change=on_edit, on_preset_change=preset_picked)


def _previews(workspace: Workspace) -> dict[str, StepPreview]:
    sample = workspace.sample()
    display = current_display(sample)
    return workspace.cached("previews", (sample, display), lambda: build_previews(sample, display))


def _key_of(workspace: RecipeOwner) -> str:
    return workspace.key if isinstance(workspace, RecipeDraft) else KEY


def editor_data(workspace: RecipeOwner, run_result: RunResult | None) -> dict[str, Any]:
    edit_errors, recipe = workspace.edit_errors, workspace.recipe
    return {
        **receipt(workspace),
        "seed": workspace.seed,
        "refusal": edit_errors.get((None, "seed")) or edit_errors.get((None, None), ""),
        "steps": build_cards(recipe, run_result, edit_errors),
        "settings": _settings(workspace, run_result),
        "undo": bool(recipe.history.undo_stack),
        "redo": bool(recipe.history.redo_stack),
        "catalogue": None if workspace.moving else _catalogue(edits.addable_steps(workspace)),
    }


def _settings(workspace: RecipeOwner, run_result: RunResult | None) -> list[fields.Field]:
    recipe, problem = workspace.recipe, workspace.edit_errors.get((None, "mask_fill"))
    if not problem and run_result is not None:
        problem = run_result.error_at(WHOLE_RECIPE) or fill_warning(recipe, run_result.run.source)
    fill = fields.describe("mask_fill", edits.RECIPE_CONTROLS["mask_fill"], recipe.mask_fill)
    settings = [fill | {"start": [DEFAULT_MASK_FILL], "problem": problem}]
    if recipe.p != 1:
        gate = fields.describe("p", edits.RECIPE_CONTROLS["p"], recipe.p)
        settings.append(gate | {"problem": workspace.edit_errors.get((None, "p"))})
    return settings


def _catalogue(addable: Mapping[str, TransformSpec]) -> list[dict[str, str]]:
    """The steps on offer by family. The opening recipe's families, the everyday ones, come first."""
    largest = Counter(declaration.family for declaration in addable.values()).most_common()
    families = [get_declaration(step).family for step in default_recipe().steps] + [
        name for name, _ in largest
    ]
    by_family = sorted(addable.values(), key=lambda declaration: families.index(declaration.family))
    return [
        {"name": each.name, "family": each.family, "summary": quote_backticks(each.summary)}
        for each in by_family
    ]
