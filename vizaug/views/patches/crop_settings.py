"""The Crops view's controls, and the two samplers that they describe."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import vizaug as va
from vizaug.core.errors import InputError
from vizaug.pipeline.controls import Choice, Number, Numbers
from vizaug.render import MaskClassShare, background_id
from vizaug.views.controls import SEED_CONTROL, ControlGroup, ControlSpec
from vizaug.views.controls.group import MAX_SEED
from vizaug.views.patches.samplers import CropSampler, GridSampler, RecipeSampler, Sampler, TensorFlowSampler
from vizaug.views.recipe import get_controls
from vizaug.views.workspace import Workspace

KEY = "patches-crops"
SAMPLER_IDS = ("A", "B")
SAMPLER_TITLES = {
    "random": "RandomCrop",
    "special": "SpecialCrop",
    "tensorflow": "TensorFlow's stateless crop",
    "resized": "RandomResizedCrop",
    "grid": "Grid with overlap",
    "class": "Centred on a class",
    "recipe": "The Playground's recipe",
}
_MAX_WEIGHTS = 8

_SEEDS_HELP = "TensorFlow's two integers. Patch i adds i to the second."
_SEEDS = Numbers(
    _SEEDS_HELP, -MAX_SEED, MAX_SEED, whole=True, slider=(0, 100), lengths=(2,), parts=("first", "second")
)
_DRAWS = Number("How many patches to count.", 1, 20_000, whole=True, slider=(100, 10_000), step=100)
_OVERLAP = Number("How much neighbours share.", 0, 90, whole=True, unit="%")
_WEIGHT = Number("How often this class is in the centre.", 0, 1000, slider=(0, 5), step=0.1)
_OPTIONS = {
    "special": ControlSpec(get_controls(va.SpecialCrop(1))["crop_type"], 0, label="place"),
    "tensorflow": ControlSpec(_SEEDS, (1, 2), label="seed"),
    "resized": ControlSpec(get_controls(va.RandomResizedCrop(1))["scale"], (0.08, 1.0), label="scale"),
    "grid": ControlSpec(_OVERLAP, 25, label="overlap"),
}


def labelled_choice(help_: str, labels: Mapping[Any, str]) -> Choice:
    return Choice(help_, tuple(labels), labels=tuple(labels.values()))


def crop_controls(workspace: Workspace, size: Sequence[int], classes: list[MaskClassShare]) -> ControlGroup:
    """`classes` are those that the mask has."""
    kinds = {name: label for name, label in SAMPLER_TITLES.items() if name != "class" or classes}
    kind = labelled_choice("How patches are placed.", kinds)
    length = Number(
        "A patch's side, cut to the picture's.", 1, max(size), whole=True, slider=(1, 1024), unit="px"
    )
    settings = {
        "seed": ControlSpec(SEED_CONTROL, 0),
        "side": ControlSpec(length, min(256, max(min(size) // 4, 1)), label="patch size"),
        "draws": ControlSpec(_DRAWS, 2000),
    }
    controls = workspace.controls(KEY, settings)  # later settings depend on the values of earlier ones
    for side, default in zip(SAMPLER_IDS, ("random", "class" if classes else "resized"), strict=True):
        settings[side] = ControlSpec(kind, default, label=f"sampler {side}")
        if option := _OPTIONS.get(controls[side]):
            settings[f"{side} {controls[side]}"] = replace(option, label=f"{side}: {option.label}")
        elif controls[side] == "class":
            settings |= _class_settings(side, classes)
    return controls


def _class_settings(side: str, classes: list[MaskClassShare]) -> dict[str, ControlSpec]:
    """A class is known by its id and name: the next picture may lack some, and other data reuses the ids."""
    if len(classes) > _MAX_WEIGHTS:
        names = {None: "any foreground"} | {(entry.id, entry.name): entry.name for entry in classes}
        choice = labelled_choice("The class to centre on.", names)
        return {f"{side} class": ControlSpec(choice, None, label=f"{side}: class")}
    foreground = _foreground_ids(classes)
    return {
        f"{side} weight {id_} {name}": ControlSpec(
            _WEIGHT, float(id_ in foreground), label=f"{side}: weight {name}"
        )
        for id_, name, *_ in classes
    }


def _foreground_ids(classes: list[MaskClassShare]) -> list[int]:
    """All but the background, unless it is the only class."""
    background = background_id({entry.id: entry.name for entry in classes})
    return [entry.id for entry in classes if entry.id != background] or [background]


def make_sampler(workspace: Workspace, side: str, classes: list[MaskClassShare]) -> Sampler:
    values, (height, width) = workspace.controls(KEY).values, workspace.sample().size
    kind, seed = values[side], values["seed"]
    option: Any = values.get(f"{side} {kind}")
    crop = min(values["side"], height), min(values["side"], width)
    match kind:
        case "random":
            return CropSampler(va.RandomCrop(crop), seed)
        case "special":
            return CropSampler(va.SpecialCrop(crop, option), seed)
        case "tensorflow":
            return TensorFlowSampler(crop, *option)
        case "resized":
            return CropSampler(va.RandomResizedCrop(crop, scale=option), seed)
        case "grid":
            return GridSampler(crop, (crop[0] * option // 100, crop[1] * option // 100))
        case "class" if len(classes) > _MAX_WEIGHTS:
            ids = [option[0]] if option else _foreground_ids(classes)
            return CropSampler(va.RandomClassCrop(crop, ids), seed)
        case "class":
            weights = [values[name] for name in _class_settings(side, classes)]
            if not any(weights):
                raise InputError("Every weight is zero. Give a class some weight.")
            return CropSampler(va.RandomClassCrop(crop, [entry.id for entry in classes], weights), seed)
    return RecipeSampler(workspace.playground.recipe.pipeline(), seed)
