"""The Compare tab: a pinned recipe above the edited one, on the same seeds."""

import streamlit as st

from vizaug.views.callbacks import rerun_fragments
from vizaug.views.controls import current_display
from vizaug.views.playground.draws import SIDE_WIDTH
from vizaug.views.playground.partners import attach_partners
from vizaug.views.playground.thumbnails import run_thumbnail
from vizaug.views.progress import DelayedProgress
from vizaug.views.recipe import Recipe, get_controls
from vizaug.views.run_result import format_value
from vizaug.views.text import escape_markdown, humanise
from vizaug.views.viewer import Panel, gallery
from vizaug.views.workspace import Workspace

_SEEDS = 8
_PINNED_KEY = "pinned-recipe"
_MAX_DIFFERENCES = 3


def compare_tab(workspace: Workspace) -> None:
    pinned: Recipe | None = st.session_state.get(_PINNED_KEY)

    def pin() -> None:
        st.session_state[_PINNED_KEY] = workspace.playground.recipe.without_history()

    if pinned is None:
        with st.container(horizontal=True, vertical_alignment="center"):
            st.button("Pin this recipe", key="pin", icon=":material/keep:", on_click=pin)
            st.caption("Then edit on. The pinned and the edited recipe are shown here on the same seeds.")
        return

    def restore() -> None:
        workspace.playground.replace_recipe(pinned)
        rerun_fragments("stage", "tabs")

    changes = diff_recipes(pinned, workspace.playground.recipe)
    with st.container(horizontal=True, wrap=False):
        with st.container(width=SIDE_WIDTH, gap="xsmall"):
            for title, icon, action, help_ in (
                ("Pin anew", "keep", pin, "Pin the edited recipe instead."),
                ("Go back", "history", restore, "Edit the pinned recipe. Undo brings back this one."),
            ):
                st.button(
                    title,
                    key=f"pin-{icon}",
                    icon=f":material/{icon}:",
                    help=help_,
                    width="stretch",
                    on_click=action,
                    disabled=not changes,
                )
        with st.container(gap=None):
            _show_rows(workspace, pinned)
            more = [f"and {len(changes) - _MAX_DIFFERENCES} more"] if changes[_MAX_DIFFERENCES:] else []
            summary = " · ".join(changes[:_MAX_DIFFERENCES] + more)
            st.caption(escape_markdown(summary or "No edit since pinning."))


def _show_rows(workspace: Workspace, pinned: Recipe) -> None:
    sample = workspace.sample()
    display = current_display(sample)
    first = workspace.playground.seed // _SEEDS * _SEEDS
    progress = DelayedProgress("draws")

    def row(name: str, recipe: Recipe) -> list[Panel]:
        seeds = progress.over(range(first, first + _SEEDS))
        return workspace.cached(
            f"{name} row",
            (recipe, sample, first, display),
            lambda: [run_thumbnail(f"{name}, seed {seed}", recipe, sample, seed, display) for seed in seeds],
        )

    def open_seed(index: int) -> None:
        workspace.playground.seed = first + index % _SEEDS
        rerun_fragments("stage", "tabs")

    panels = row("Pinned", attach_partners(pinned, workspace)) + row("Edited", workspace.playground.recipe)
    selected = _SEEDS + workspace.playground.seed - first
    gallery(panels, key="compare", columns=_SEEDS, height=74, selected=selected, on_click=open_seed)


def diff_recipes(old: Recipe, new: Recipe) -> list[str]:
    """What changed among the steps that are on, such as "RandomFlip probability: 0.5 → 1"."""
    before, after = ([path for path in recipe.paths if recipe.is_on(path)] for recipe in (old, new))
    changes = [f"without {old.title(path)}" for path in before if path not in after]
    for path in after:
        step, title = new.step(path), new.title(path)
        if path not in before or type(old.step(path)) is not type(step):
            changes.append(f"with {title}")
        else:
            changes += _diff_attributes(f"{title} ", old.step(path), step, *get_controls(step))
    if [path for path in before if path in after] != [path for path in after if path in before]:
        changes.append("another order")
    return changes + _diff_attributes("", old, new, "mask_fill", "p")


def _diff_attributes(prefix: str, old: object, new: object, *names: str) -> list[str]:
    values = ((name, getattr(old, name), getattr(new, name)) for name in names)
    return [
        f"{prefix}{humanise(name)}: {format_value(was)} → {format_value(now)}"
        for name, was, now in values
        if was != now
    ]
