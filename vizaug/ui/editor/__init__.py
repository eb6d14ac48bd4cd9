"""The recipe editor: one component, generated from the transforms' declarations.

Streamlit's own sliders report only on release, and each widget adds to every rerun. This one streams
its edits, and costs one element however long the recipe is.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import streamlit as st

from vizaug.pipeline.registry import Declaration
from vizaug.pipeline.transform import Transform
from vizaug.recipes.presets import Preset
from vizaug.ui.controls import current_display, fields
from vizaug.ui.controls.inbox import message_of, receipt
from vizaug.ui.controls.mounting import Component
from vizaug.ui.editor import edits
from vizaug.ui.editor.badges import step_badges
from vizaug.ui.editor.cards import cards
from vizaug.ui.editor.draft import Draft
from vizaug.ui.editor.edits import Edited, replace_recipe
from vizaug.ui.editor.previews import Preview, previews
from vizaug.ui.outcome import Outcome, fill_warning
from vizaug.ui.recipe import OPENING_FILL, WHOLE_RECIPE, Recipe, declaration_of, opening_recipe
from vizaug.ui.text import plain
from vizaug.ui.workspace import Workspace

__all__ = ["Draft", "editor_data", "own_draft", "replace_recipe", "show_editor", "take_edits"]

KEY = "editor"
_UI = Path(__file__).parents[1]
_EDITOR = Component("vizaug_editor", _UI / "editor/web/editor.js", _UI / "controls/web/controls.css")


def own_draft(key: str, opening: Callable[[], Recipe], offer: Sequence[Transform], seed: int = 0) -> Draft:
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
        st.session_state[f"{key}:draft"] = Draft(key, opening(), seed)
    draft: Draft = st.session_state[f"{key}:draft"]
    draft.offer = offer
    take_edits(draft)
    return draft


def take_edits(workspace: Edited) -> None:
    """Brings the recipe up to date. Call it before anything is computed from it."""
    edits.receive(workspace, message_of(_key_of(workspace)))


def show_editor(
    workspace: Edited,
    outcome: Outcome | None,
    on_edit: Callable[[], None] = lambda: None,
    presets: Mapping[str, Preset] | None = None,
    on_preset: Callable[[Preset], None] = lambda _: None,
    reword: Callable[[dict[str, Any]], dict[str, Any]] = lambda data: data,
) -> None:
    """Shows the editor of the workspace's recipe, or of a draft. It streams, so keep it in an `st.fragment`.

    Its arrival tells the browser to send the next edit. Call it after the recipe has run and before the
    pictures are encoded, so that the two overlap.
    """
    key, presets = _key_of(workspace), presets or {}
    data = reword(editor_data(workspace, outcome))
    if not workspace.moving:
        data["presets"] = [
            {"id": id_, "title": each.title, "source": each.source} for id_, each in presets.items()
        ]
    if isinstance(workspace, Workspace) and outcome is not None:
        if not workspace.moving:
            data["badges"] = step_badges(workspace)
        data["previews"] = _previews(workspace) if (message_of(key) or {}).get("picking") else {}

    def preset_picked() -> None:
        if (id_ := st.session_state.get(key, {}).get("preset")) in presets:
            on_preset(presets[id_])

    _EDITOR(key=key, data=data, on_message_change=on_edit, on_preset_change=preset_picked)


def _previews(workspace: Workspace) -> dict[str, Preview]:
    sample = workspace.sample()
    display = current_display(sample)
    return workspace.remember("previews", (sample, display), lambda: previews(sample, display))


def _key_of(workspace: Edited) -> str:
    return workspace.key if isinstance(workspace, Draft) else KEY


def editor_data(workspace: Edited, outcome: Outcome | None) -> dict[str, Any]:
    refusals, recipe = workspace.refusals, workspace.recipe
    return {
        **receipt(workspace),
        "seed": workspace.seed,
        "refusal": refusals.get((None, "seed")) or refusals.get((None, None), ""),
        "steps": cards(recipe, outcome, refusals),
        "settings": _settings(workspace, outcome),
        "undo": bool(recipe.history.earlier),
        "redo": bool(recipe.history.later),
        "catalogue": None if workspace.moving else _catalogue(edits.on_offer(workspace)),
    }


def _settings(workspace: Edited, outcome: Outcome | None) -> list[fields.Field]:
    recipe, problem = workspace.recipe, workspace.refusals.get((None, "mask_fill"))
    if not problem and outcome is not None:
        problem = outcome.reason_at(WHOLE_RECIPE) or fill_warning(recipe, outcome.run.source)
    fill = fields.describe("mask_fill", edits.SETTINGS["mask_fill"], recipe.mask_fill)
    settings = [fill | {"start": [OPENING_FILL], "problem": problem}]
    if recipe.p != 1:
        gate = fields.describe("p", edits.SETTINGS["p"], recipe.p)
        settings.append(gate | {"problem": workspace.refusals.get((None, "p"))})
    return settings


def _catalogue(offer: Mapping[str, Declaration]) -> list[dict[str, str]]:
    """The steps on offer by family. The opening recipe's families, the everyday ones, come first."""
    largest = Counter(declaration.family for declaration in offer.values()).most_common()
    families = [declaration_of(step).family for step in opening_recipe().steps] + [
        name for name, _ in largest
    ]
    by_family = sorted(offer.values(), key=lambda declaration: families.index(declaration.family))
    return [{"name": each.name, "family": each.family, "summary": plain(each.summary)} for each in by_family]
