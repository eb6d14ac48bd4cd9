"""Each step as web/steps.js shows it: its fields, what it drew, and the steps within."""

from collections.abc import Mapping
from typing import Any

from vizaug.pipeline import nesting
from vizaug.pipeline.transform import MixingTransform, Transform
from vizaug.ui.controls import fields
from vizaug.ui.recipe import Recipe, get_controls, get_declaration, parent_paths
from vizaug.ui.run_result import RunResult, describe_params
from vizaug.ui.text import quote_backticks

Card = dict[str, Any]


def build_cards(
    recipe: Recipe, run_result: RunResult | None, edit_errors: Mapping[tuple[str | None, str | None], str]
) -> list[Card]:
    def card(path: str, step: Transform) -> Card:
        inner = nesting.children(step)
        within = None if inner is None else [card(f"{path}/{each.key}", each) for each in inner]
        listed = [
            fields.describe(name, control, getattr(step, name)) | {"problem": edit_errors.get((path, name))}
            for name, control in get_controls(step).items()
        ]
        return {
            "key": path,
            "title": recipe.title(path),
            "summary": quote_backticks(get_declaration(step).summary),
            "on": path not in recipe.off,
            "status": _status(path, recipe, run_result),
            "problem": run_result.error_at(path) if run_result else "",
            "fields": listed if within is None else _with_named_weights(listed, within),
            "steps": within,
        }

    return [card(str(step.key), step) for step in recipe.steps]


def _status(path: str, recipe: Recipe, run_result: RunResult | None) -> str:
    if not recipe.is_on(path):
        return "switched off"
    if run_result is None:
        return "not reached"
    if run_result.error_at(path):
        return "cannot run"
    if path in parent_paths(run_result.failed_path):
        return f"stopped by {recipe.title(run_result.failed_path)}"
    traces = {trace.key: trace for trace in run_result.run.steps}
    if trace := traces.get(path):
        drew = describe_params(trace, title=recipe.title)
        if isinstance(trace.step, MixingTransform) and trace.applied:
            drew = " · ".join(filter(None, [_partners(recipe, run_result), drew]))
        is_sure = getattr(trace.step, "p", 1) == 1 and nesting.children(trace.step) is None
        return drew or ("draws nothing" if is_sure else "runs at this seed")
    if any(each.startswith(f"{path}/") for each in traces):  # an inner Compose leaves no entry of its own
        return "runs at this seed"
    if owner := next((traces[each] for each in reversed(parent_paths(path)) if each in traces), None):
        return "not chosen at this seed" if owner.applied else "skipped at this seed"
    return "not reached"


def _partners(recipe: Recipe, run_result: RunResult) -> str:
    names = dict.fromkeys(
        "itself" if each is run_result.run.source else each.name for each in recipe.partners
    )
    return f"with {', '.join(names) or 'itself'}"


def _with_named_weights(listed: list[fields.Field], within: list[Card]) -> list[fields.Field]:
    """A choice has one weight for each of its steps, and gains or loses one only with the step."""
    titles = [card["title"] for card in within]
    named = []
    for field in listed:
        if field["name"] != "weights":
            named.append(field)
        elif titles:
            rows = {"kind": "sliders", "label": "weight of", "rows": titles} if "value" in field else {}
            named.append(field | rows | {"start": [1] * len(titles)})
    return named
