"""The recipe editor for volumes: axes get anatomical names, and a flip can swap left and right classes."""

from collections.abc import Iterator, Sequence
from typing import Any

import streamlit as st

from vizaug.core.sample import Sample
from vizaug.pipeline.controls import Choice, Flag
from vizaug.pipeline.trace import StepTrace
from vizaug.pipeline.transform import Transform
from vizaug.recipes.json_format import encode_recipe
from vizaug.render.orthogonal_views import Orientation
from vizaug.transforms.crop_and_pad.padding import Pad, PadToMultiple
from vizaug.transforms.flip_and_turn.flips import FlipBase
from vizaug.views.controls import fields
from vizaug.views.editor import editor_data, is_picker_open, show_editor
from vizaug.views.recipe import Recipe, get_controls
from vizaug.views.recipe_state import RecipeState
from vizaug.views.run_result import RunResult, format_value
from vizaug.views.volumes.previews import step_previews
from vizaug.views.volumes.state import SWAP_SIDES, current_volume_state
from vizaug.views.volumes.steps import FLIP_AXES, left_right_pairs
from vizaug.views.volumes.views import VolumePageState


def recipe_download(volume: Sample) -> None:
    state = current_volume_state()
    st.download_button(
        ":material/download:",
        lambda: encode_recipe(*state.recipe.for_download(volume).stored()),
        file_name="volume_recipe.json",
        key="volume-recipe-download",
        help="Download the recipe, for `va.load_recipe` or `vizaug apply`.",
        on_click="ignore",
    )


def show_volume_editor(
    recipe_state: RecipeState, run_result: RunResult | None, state: VolumePageState
) -> None:
    data = editor_data(recipe_state, run_result)
    data["previews"] = step_previews(state, recipe_state) if is_picker_open(recipe_state) else {}
    if run_result is not None:
        data = name_axes(data, recipe_state.recipe, run_result, state.is_oriented)
    show_editor(recipe_state, data)


def name_axes(
    data: dict[str, Any], recipe: Recipe, run_result: RunResult, is_oriented: bool
) -> dict[str, Any]:
    """The editor's data, with each step's axes named as they lie when the volume reaches that step."""
    source = run_result.run.source
    affine, size = source.affine, source.size
    reached: dict[str, tuple[StepTrace, Orientation | None]] = {}  # None once the sample is 2D
    for trace in run_result.run.steps:
        reached[trace.key] = (trace, Orientation.from_affine(affine, is_oriented) if len(size) == 3 else None)
        if affine is not None and trace.warp is not None and len(trace.warp.size) == 3:
            affine = trace.warp._output_affine(affine)
        size = trace.size
    orientation: Orientation | None = Orientation.from_affine(source.affine, is_oriented)
    for card in _all_cards(data["steps"]):
        step = recipe.step(card["key"])
        step_trace, orientation = reached.get(card["key"], (None, orientation))
        if orientation is None:
            continue
        for field in card["fields"]:
            field.update(_field_changes(field, step, orientation, source))
        if isinstance(step, FlipBase):
            card["fields"] = _flip_fields(card["fields"], step, source)
        if step_trace is not None:
            card["status"] = _describe_draw(step_trace, orientation) or card["status"]
    return data


def _all_cards(cards: Sequence[dict[str, Any]] | None) -> Iterator[dict[str, Any]]:
    for card in cards or ():
        yield card
        yield from _all_cards(card["steps"])


def _field_changes(
    field: fields.Field, step: Transform, orientation: Orientation, source: Sample
) -> fields.Field:
    control = get_controls(step)[field["name"]]
    if isinstance(step, FlipBase) and field["name"] in FLIP_AXES:
        return {"label": orientation.direction(FLIP_AXES[field["name"]]), "advanced": False}
    if isinstance(control, Choice) and field["name"] in ("axis", "about"):
        name = orientation.plane if field["name"] == "axis" else orientation.direction
        options = [name(int(text)) if text in ("0", "1", "2") else text for text in field["options"]]
        return {"options": options}
    if isinstance(control, Choice) and "minimum" in control.options and isinstance(step, Pad | PadToMultiple):
        return {"advanced": False}
    if field["kind"] == "size" and field["slider"]:
        longest = min(field["slider"]["max"], max(2 * max(source.size), 32))
        return {"unit": "", "slider": field["slider"] | {"max": longest}}
    return {}


def _flip_fields(card_fields: list[fields.Field], step: FlipBase, source: Sample) -> list[fields.Field]:
    """Puts the axes first. Adds a switch that swaps left and right, or shows the ids if no names pair up."""
    card_fields = sorted(card_fields, key=lambda field: FLIP_AXES.get(field["name"], 3))
    pairs = left_right_pairs(source.classes)
    if not pairs:
        by_id = {"label": "swap class ids", "advanced": source.mask is None, "start": [1, 2], "unset": "none"}
        return [field | by_id if field["name"] == "swap_classes" else field for field in card_fields]
    names = [source.classes[class_id] for class_id in pairs]
    pair_names = "; ".join(f"{left} and {right}" for left, right in zip(names[::2], names[1::2], strict=True))
    switch = fields.describe(
        SWAP_SIDES, Flag(f"In a left–right flip, these trade ids: {pair_names}."), step.swap_classes
    )
    return [*card_fields, switch | {"label": "swap left and right classes"}]


def _describe_draw(trace: StepTrace, orientation: Orientation) -> str:
    """A step's sampled parameters in terms of the volume, or "" where the usual text will do."""
    drawn = dict(trace.drawn)
    if not trace.applied:
        return ""
    if isinstance(trace.step, FlipBase):
        axes = sorted(axis + 3 for axis in trace.step._axes(drawn))
        return "flips " + ", ".join(map(orientation.direction, axes)) if axes else "no flip at this seed"
    if not {"front", "spacing"} & drawn.keys():
        return ""
    if {"front", "top", "left"} <= drawn.keys():  # these 2D terms would be mistaken for anatomy
        drawn["from voxel"] = tuple(drawn.pop(side) for side in ("front", "top", "left"))
    drawn.pop("spacing", None)
    return " · ".join(f"{name} {format_value(value)}" for name, value in drawn.items())
