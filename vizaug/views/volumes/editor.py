"""The recipe editor for volumes: axes get anatomical names, and a flip can swap left and right classes."""

from collections.abc import Iterator, Sequence
from typing import Any

from vizaug.core.sample import Sample
from vizaug.pipeline.controls import Choice, Flag
from vizaug.pipeline.trace import StepTrace
from vizaug.pipeline.transform import Transform
from vizaug.render.orthogonal_views import Orientation
from vizaug.transforms.crop_and_pad.padding import Pad, PadToMultiple
from vizaug.transforms.flip_and_turn.flips import FlipBase
from vizaug.views.controls import fields
from vizaug.views.editor.widget import Editor, editor_data
from vizaug.views.recipe import Recipe, get_controls
from vizaug.views.run_result import RunResult, format_value
from vizaug.views.volumes.previews import step_previews
from vizaug.views.volumes.state import VolumeRecipeState
from vizaug.views.volumes.steps import FLIP_AXES, left_right_pairs
from vizaug.views.volumes.views import VolumeViews
from vizaug.views.widgets import Json

_SWAP_SIDES = "swap sides"  # a switch that this page adds to a flip's card; it sets `swap_classes`


class VolumeEditor(Editor):
    def __init__(self, volume: VolumeViews, state: VolumeRecipeState, run_result: RunResult | None) -> None:
        data = editor_data(state, run_result)
        data["previews"] = step_previews(volume, state) if state.is_picking else {}
        if run_result is not None:
            _name_axes(data, state.recipe, run_result, volume.is_oriented)
        super().__init__(volume.workspace, state, data)
        self._pairs = state.pairs

    def props(self) -> Json:
        return super().props() | {"type": "Editor"}

    def handle(self, value: Any) -> None:
        if isinstance(value, dict) and value.get("name") == _SWAP_SIDES:
            value = value | {"name": "swap_classes", "value": self._pairs if value.get("value") else None}
        super().handle(value)


def _name_axes(data: Json, recipe: Recipe, run_result: RunResult, is_oriented: bool) -> None:
    """Names each step's axes in the editor's data, as they lie when the volume reaches that step."""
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


def _all_cards(cards: Sequence[Json] | None) -> Iterator[Json]:
    for card in cards or ():
        yield card
        yield from _all_cards(card["steps"])


def _field_changes(field: Json, step: Transform, orientation: Orientation, source: Sample) -> Json:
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


def _flip_fields(card_fields: list[Json], step: FlipBase, source: Sample) -> list[Json]:
    """Puts the axes first. Adds a switch that swaps left and right, or shows the ids if no names pair up."""
    card_fields = sorted(card_fields, key=lambda field: FLIP_AXES.get(field["name"], 3))
    pairs = left_right_pairs(source.classes)
    if not pairs:
        by_id = {"label": "swap class ids", "advanced": source.mask is None, "start": [1, 2], "unset": "none"}
        return [field | by_id if field["name"] == "swap_classes" else field for field in card_fields]
    names = [source.classes[class_id] for class_id in pairs]
    pair_names = "; ".join(f"{left} and {right}" for left, right in zip(names[::2], names[1::2], strict=True))
    switch = fields.describe(
        _SWAP_SIDES, Flag(f"In a left–right flip, these trade ids: {pair_names}."), step.swap_classes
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
