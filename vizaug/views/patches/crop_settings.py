"""The Crops view's controls, and the two samplers that they describe."""

from collections.abc import Mapping, Sequence
from typing import Any

import vizaug as va
from vizaug.core.errors import InputError
from vizaug.pipeline.controls import Choice, Number, Numbers
from vizaug.render import MaskClassShare
from vizaug.views.controls import SEED_CONTROL, ControlGroup, ControlSpec
from vizaug.views.controls.group import MAX_SEED
from vizaug.views.patches.samplers import CropSampler, GridSampler, RecipeSampler, Sampler, TensorFlowSampler
from vizaug.views.recipe import Recipe, get_controls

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

_SEEDS = Numbers(
    "TensorFlow's two integers. Patch i adds i to the second.",
    -MAX_SEED,
    MAX_SEED,
    whole=True,
    slider=(0, 100),
    lengths=(2,),
    parts=("first", "second"),
)
_OPTIONS = {
    "special": ControlSpec(get_controls(va.SpecialCrop(1))["crop_type"], 0, label="place"),
    "tensorflow": ControlSpec(_SEEDS, (1, 2), label="seed"),
    "resized": ControlSpec(get_controls(va.RandomResizedCrop(1))["scale"], (0.08, 1.0), label="scale"),
    "grid": ControlSpec(
        Number("How much neighbours share.", 0, 90, whole=True, unit="%"), 25, label="overlap"
    ),
}


def crop_controls(size: tuple[int, ...], classes: Sequence[MaskClassShare]) -> ControlGroup:
    """`classes` are those that the mask has."""
    kinds = {name: label for name, label in SAMPLER_TITLES.items() if name != "class" or classes}
    kind = Choice("How patches are placed.", tuple(kinds), labels=tuple(kinds.values()))
    defaults = dict(zip(SAMPLER_IDS, ("random", "class" if classes else "resized"), strict=True))
    pickers = {side: ControlSpec(kind, defaults[side], label=f"sampler {side}") for side in SAMPLER_IDS}
    controls = get_control_group(KEY, {**get_control_group(KEY).settings, **pickers})
    side_control = Number(
        "A patch's side, cut to the picture's.", 1, max(size), whole=True, slider=(1, 1024), unit="px"
    )
    settings = {
        "seed": ControlSpec(SEED_CONTROL, 0),
        "side": ControlSpec(side_control, min(256, max(min(size) // 4, 1)), label="patch size"),
        "draws": ControlSpec(
            Number("How many patches to count.", 1, 20_000, whole=True, slider=(100, 10_000), step=100), 2000
        ),
    }
    options = _OPTIONS | ({"class": _class_setting(classes)} if classes else {})
    for side in SAMPLER_IDS:
        settings[side] = pickers[side]
        if (option := options.get(controls[side])) is not None:
            name = f"{side} {controls[side]}"
            settings[name] = ControlSpec(option.control, option.default, label=f"{side}: {option.label}")
    return control_group(settings, key=KEY)


def _class_setting(classes: Sequence[MaskClassShare]) -> ControlSpec:
    names = tuple(entry.name for entry in classes)
    if len(classes) > _MAX_WEIGHTS:
        ids = (None, *(entry.id for entry in classes))
        return ControlSpec(
            Choice("The class to centre on.", ids, labels=("any foreground", *names)), None, label="class"
        )
    weights = Numbers(
        "How often each class is in the centre.",
        0,
        1000,
        slider=(0, 5),
        step=0.1,
        lengths=(len(names),),
        parts=names,
    )
    return ControlSpec(
        weights, tuple(float(entry.id != 0 or len(classes) == 1) for entry in classes), label="weight"
    )


def make_sampler(
    side: str,
    values: Mapping[str, Any],
    size: tuple[int, ...],
    classes: Sequence[MaskClassShare],
    recipe: Recipe,
) -> Sampler:
    kind, seed = values[side], values["seed"]
    option: Any = values.get(f"{side} {kind}")
    crop = min(values["side"], size[0]), min(values["side"], size[1])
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
        case "class" if isinstance(option, tuple):
            if not any(option):
                raise InputError("Every weight is zero. Give a class some weight.")
            return CropSampler(va.RandomClassCrop(crop, [entry.id for entry in classes], option), seed)
        case "class":
            return CropSampler(va.RandomClassCrop(crop, None if option is None else [option]), seed)
    return RecipeSampler(recipe.pipeline(), seed)
