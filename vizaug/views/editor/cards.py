"""Each step's card, for static/editor/steps.js: its fields, its sampled parameters and its children."""

from collections.abc import Mapping
from typing import Any

from vizaug.pipeline import nesting
from vizaug.pipeline.transform import MixingTransform, Transform
from vizaug.views.controls import fields
from vizaug.views.recipe import Recipe, get_controls, get_declaration, parent_paths
from vizaug.views.run_result import RunResult, describe_params
from vizaug.views.text import quote_backticks

Card = dict[str, Any]


def build_cards(
    recipe: Recipe, run_result: RunResult | None, edit_errors: Mapping[tuple[str | None, str | None], str]
) -> list[Card]:
    def card(path: str, step: Transform) -> Card:
        children = nesting.children(step)
        child_cards = None if children is None else [card(f"{path}/{child.key}", child) for child in children]
        step_fields = [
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
            "fields": step_fields if child_cards is None else _with_named_weights(step_fields, child_cards),
            "steps": child_cards,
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
        params = describe_params(trace, title=recipe.title)
        if isinstance(trace.step, MixingTransform) and trace.applied:
            params = " · ".join(filter(None, [_describe_partners(recipe, run_result), params]))
        always_runs = getattr(trace.step, "p", 1) == 1 and nesting.children(trace.step) is None
        return params or ("draws nothing" if always_runs else "runs at this seed")
    if any(key.startswith(f"{path}/") for key in traces):  # an inner Compose leaves no entry of its own
        return "runs at this seed"
    if parent := next((traces[key] for key in reversed(parent_paths(path)) if key in traces), None):
        return "not chosen at this seed" if parent.applied else "skipped at this seed"
    return "not reached"


def _describe_partners(recipe: Recipe, run_result: RunResult) -> str:
    names = dict.fromkeys(
        "itself" if sample is run_result.run.source else sample.name for sample in recipe.partners
    )
    return f"with {', '.join(names) or 'itself'}"


def _with_named_weights(step_fields: list[fields.Field], child_cards: list[Card]) -> list[fields.Field]:
    """Labels a RandomChoice's weights with its steps' titles, and fixes their number to match."""
    titles = [card["title"] for card in child_cards]
    named = []
    for field in step_fields:
        if field["name"] != "weights":
            named.append(field)
        elif titles:
            rows = {"kind": "sliders", "label": "weight of", "rows": titles} if "value" in field else {}
            named.append(field | rows | {"start": [1] * len(titles)})
    return named
