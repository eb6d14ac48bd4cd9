"""The step editor in a volume's words: axes have their anatomical names, and a flip can swap sides."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import streamlit as st

from vizaug.core.sample import Sample
from vizaug.pipeline.controls import Choice, Flag
from vizaug.pipeline.trace import StepTrace
from vizaug.pipeline.transform import Transform
from vizaug.recipes.files import encode_recipe
from vizaug.render.volumes import Orientation
from vizaug.transforms.flips import Mirror
from vizaug.transforms.pads import Pad, PadToMultiple
from vizaug.ui.controls import fields
from vizaug.ui.controls.inbox import message_of
from vizaug.ui.editor import Draft, edits, show_editor
from vizaug.ui.outcome import Outcome, brief
from vizaug.ui.pages.volumes.previews import step_previews
from vizaug.ui.pages.volumes.steps import (
    FLIP_FLAGS,
    OPENING_SEED,
    opening_recipe,
    paired_classes,
    refitted,
    volume_steps,
)
from vizaug.ui.pages.volumes.views import Stage
from vizaug.ui.recipe import Recipe, controls_of
from vizaug.ui.shelf import Shelf

KEY = "volume-steps"
_SWAP = "swap sides"  # a switch of this page's own, which sets `swap_classes`


@dataclass
class KeptTuning:
    """The draft, and what it was last fitted to."""

    draft: Draft
    opening: Recipe | None = None
    pairs: tuple[int, ...] = ()
    made_for: object = None


def volume_draft(volume: Sample, orientation: Orientation) -> Draft:
    """The page's recipe, with the newest edits taken. What the user has not set is fitted to each volume."""
    kept = kept_tuning()
    draft, kind = kept.draft, (volume.image.shape, dict(volume.classes), volume.ignore, orientation)
    if kept.made_for != kind:
        opening, pairs = opening_recipe(volume, orientation), paired_classes(volume.classes)
        if kept.opening is None:
            draft.recipe = opening
        else:
            draft.recipe = refitted(draft.recipe, (kept.opening, opening), (kept.pairs, pairs))
        if not draft.fill_is_chosen:
            draft.recipe = draft.recipe.with_mask_fill(opening.mask_fill)
        draft.offer, kept.opening, kept.pairs, kept.made_for = volume_steps(volume), opening, pairs, kind
    if message := message_of(KEY):
        translated = [_in_library_terms(edit, kept.pairs) for edit in message["edits"]]
        edits.receive(draft, {**message, "edits": translated})
    return draft


def open_volume_draft(shelf: Shelf) -> Draft:
    """For other pages."""
    volume = shelf.sample()
    return volume_draft(volume, Orientation.of(volume.affine, shelf.loaded().is_oriented))


def recipe_download(volume: Sample) -> None:
    draft = kept_tuning().draft
    st.download_button(
        ":material/download:",
        lambda: encode_recipe(*draft.recipe.for_download(volume).stored()),
        file_name="volume_recipe.json",
        key="volume-recipe-download",
        help="Download the recipe, for `va.load_recipe` or `vizaug apply`.",
        on_click="ignore",
    )


def kept_tuning() -> KeptTuning:
    kept: KeptTuning = st.session_state.setdefault(
        f"{KEY}:kept", KeptTuning(Draft(KEY, Recipe(), OPENING_SEED))
    )
    return kept


def show_volume_editor(draft: Draft, outcome: Outcome | None, stage: Stage) -> None:
    def reworded(data: dict[str, Any]) -> dict[str, Any]:
        is_picking = (message_of(KEY) or {}).get("picking")
        data["previews"] = step_previews(stage, draft) if is_picking else {}
        return data if outcome is None else name_axes(data, draft.recipe, outcome, stage.is_oriented)

    show_editor(draft, outcome, reword=reworded)


def name_axes(data: dict[str, Any], recipe: Recipe, outcome: Outcome, is_oriented: bool) -> dict[str, Any]:
    """The editor's data, with each step's axes named as they lie when the volume reaches that step."""
    source = outcome.run.source
    affine, size = source.affine, source.size
    reached: dict[str, tuple[StepTrace, Orientation | None]] = {}  # None: it is a picture by then
    for trace in outcome.run.steps:
        reached[trace.key] = (trace, Orientation.of(affine, is_oriented) if len(size) == 3 else None)
        if affine is not None and trace.warp is not None and len(trace.warp.size) == 3:
            affine = trace.warp._affine_of_output(affine)
        size = trace.size
    orientation: Orientation | None = Orientation.of(source.affine, is_oriented)
    for card in _all_cards(data["steps"]):
        step = recipe.step(card["key"])
        own, orientation = reached.get(card["key"], (None, orientation))
        if orientation is None:
            continue
        for field in card["fields"]:
            field.update(_field_changes(field, step, orientation, source))
        if isinstance(step, Mirror):
            card["fields"] = _flip_fields(card["fields"], step, source)
        if own is not None:
            card["status"] = _status(own, orientation) or card["status"]
    return data


def _all_cards(cards: Sequence[dict[str, Any]] | None) -> Iterator[dict[str, Any]]:
    for card in cards or ():
        yield card
        yield from _all_cards(card["steps"])


def _in_library_terms(edit: Mapping[str, Any], pairs: tuple[int, ...]) -> Mapping[str, Any]:
    if edit.get("name") != _SWAP:
        return edit
    return {**edit, "name": "swap_classes", "value": pairs if edit["value"] else None}


def _field_changes(
    field: fields.Field, step: Transform, orientation: Orientation, source: Sample
) -> fields.Field:
    control = controls_of(step)[field["name"]]
    if isinstance(step, Mirror) and field["name"] in FLIP_FLAGS:
        return {"label": orientation.direction(FLIP_FLAGS[field["name"]]), "advanced": False}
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


def _flip_fields(listed: list[fields.Field], step: Mirror, source: Sample) -> list[fields.Field]:
    """The axes in order, then the rest. Where names pair no classes, the ids are there to be typed."""
    listed = sorted(listed, key=lambda field: FLIP_FLAGS.get(field["name"], 3))
    pairs = paired_classes(source.classes)
    if not pairs:
        by_id = {"label": "swap class ids", "advanced": source.mask is None, "start": [1, 2], "unset": "none"}
        return [field | by_id if field["name"] == "swap_classes" else field for field in listed]
    names = [source.classes[class_id] for class_id in pairs]
    told = "; ".join(f"{left} and {right}" for left, right in zip(names[::2], names[1::2], strict=True))
    switch = fields.describe(
        _SWAP, Flag(f"In a left–right flip, these trade ids: {told}."), step.swap_classes
    )
    return [*listed, switch | {"label": "swap left and right classes"}]


def _status(trace: StepTrace, orientation: Orientation) -> str:
    """What a step drew, where the editor's own words would mislead in a volume."""
    drawn = dict(trace.drawn)
    if not trace.applied:
        return ""
    if isinstance(trace.step, Mirror):
        axes = sorted(axis + 3 for axis in trace.step._axes(drawn))
        return "flips " + ", ".join(map(orientation.direction, axes)) if axes else "no flip at this seed"
    if not {"front", "spacing"} & drawn.keys():
        return ""
    if {"front", "top", "left"} <= drawn.keys():  # words for a picture, which here would pass for anatomy
        drawn["from voxel"] = tuple(drawn.pop(side) for side in ("front", "top", "left"))
    drawn.pop("spacing", None)
    return " · ".join(f"{name} {brief(value)}" for name, value in drawn.items())
