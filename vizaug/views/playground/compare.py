"""The Compare tab: a pinned recipe above the edited one, on the same seeds."""

from dataclasses import dataclass

from vizaug.views.playground.partners import attach_partners
from vizaug.views.playground.thumbnails import labels_switch, seed_thumbnails
from vizaug.views.recipe import Recipe, get_controls
from vizaug.views.run_result import format_value
from vizaug.views.text import humanise
from vizaug.views.viewer import Gallery, Panel, PanelClick
from vizaug.views.widgets import Button, Column, Row, Text, Widgets
from vizaug.views.workspace import Workspace

_SEEDS = 8
_MAX_DIFFERENCES = 3
_ABOUT_GOING_BACK = "Edit the pinned recipe. Undo brings back this one."


@dataclass
class CompareState:
    pinned: Recipe | None = None


def compare_tab(workspace: Workspace) -> Widgets:
    state, playground = workspace.state(CompareState), workspace.playground

    def pin() -> None:
        state.pinned = playground.recipe.without_history()

    if (pinned := state.pinned) is None:
        note = "Then edit on. The pinned and the edited recipe are shown here on the same seeds."
        yield Row(Button("pin", "Pin this recipe", pin, icon="keep"), Text(note, style="caption"))
        return
    first = playground.seed // _SEEDS * _SEEDS

    def open_seed(click: PanelClick) -> None:
        playground.seed = first + click.panel % _SEEDS

    rows: list[Panel] = []
    for name, recipe in (("Pinned", attach_partners(pinned, workspace)), ("Edited", playground.recipe)):
        rows += seed_thumbnails(
            workspace, f"{name} row", f"{name}, seed", recipe, range(first, first + _SEEDS)
        )
    switch, panels = labels_switch(workspace, rows)
    changes = diff_recipes(pinned, playground.recipe)
    buttons = (
        Button(f"pin-{icon}", label, action, icon=icon, help=help_, disabled=not changes, css="grow")
        for label, icon, action, help_ in (
            ("Pin anew", "keep", pin, "Pin the edited recipe instead."),
            ("Go back", "history", lambda: playground.replace_recipe(pinned), _ABOUT_GOING_BACK),
        )
    )
    selected = _SEEDS + playground.seed - first
    gallery = Gallery("compare", panels, columns=_SEEDS, height=74, selected=selected, on_click=open_seed)
    more = [f"and {len(changes) - _MAX_DIFFERENCES} more"] if changes[_MAX_DIFFERENCES:] else []
    summary = Text(" · ".join(changes[:_MAX_DIFFERENCES] + more) or "No edit since pinning.", style="caption")
    yield Row(Column(buttons, switch, css="gallery-side"), Column(gallery, summary, css="grow"), css="top")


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
    return changes + _diff_attributes("", old, new, "mask_fill", "p", "value_range")


def _diff_attributes(prefix: str, old: object, new: object, *names: str) -> list[str]:
    values = ((name, getattr(old, name), getattr(new, name)) for name in names)
    return [
        f"{prefix}{humanise(name)}: {_format_change(was, now)}" for name, was, now in values if was != now
    ]


def _format_change(was: object, now: object) -> str:
    """With as many digits as it takes to tell the values apart."""
    digits = next(
        (count for count in range(6, 17) if format_value(was, count) != format_value(now, count)), 17
    )
    return f"{format_value(was, digits)} → {format_value(now, digits)}"
