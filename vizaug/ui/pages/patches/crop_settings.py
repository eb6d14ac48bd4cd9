"""The Crops view's controls, and the two samplers that they describe."""

from collections.abc import Mapping, Sequence
from typing import Any

import vizaug as va
from vizaug.core.errors import InputError
from vizaug.pipeline.controls import Choice, Number, Numbers
from vizaug.render import ClassShare
from vizaug.ui.controls import SEED, Setting, Strip, controls, strip_of
from vizaug.ui.pages.patches.samplers import CropStep, Grid, Sampler, TensorFlow, WholeRecipe
from vizaug.ui.recipe import Recipe, controls_of

KEY = "patches-crops"
SIDES = ("A", "B")
KINDS = {
    "random": "RandomCrop",
    "special": "SpecialCrop",
    "tensorflow": "TensorFlow's stateless crop",
    "resized": "RandomResizedCrop",
    "grid": "Grid with overlap",
    "class": "Centred on a class",
    "recipe": "The Playground's recipe",
}
_MOST_WEIGHTS = 8
_LARGEST_EXACT = 2**53 - 1  # in a browser

_SEEDS = Numbers(
    "TensorFlow's two integers. Patch i adds i to the second.",
    -_LARGEST_EXACT,
    _LARGEST_EXACT,
    whole=True,
    slider=(0, 100),
    lengths=(2,),
    parts=("first", "second"),
)
_OPTIONS = {
    "special": Setting(controls_of(va.SpecialCrop(1))["crop_type"], 0, label="place"),
    "tensorflow": Setting(_SEEDS, (1, 2), label="seed"),
    "resized": Setting(controls_of(va.RandomResizedCrop(1))["scale"], (0.08, 1.0), label="scale"),
    "grid": Setting(Number("How much neighbours share.", 0, 90, whole=True, unit="%"), 25, label="overlap"),
}


def crop_controls(size: tuple[int, ...], classes: Sequence[ClassShare]) -> Strip:
    """`classes` are those that the mask has."""
    kinds = {name: label for name, label in KINDS.items() if name != "class" or classes}
    kind = Choice("How patches are placed.", tuple(kinds), labels=tuple(kinds.values()))
    opening = dict(zip(SIDES, ("random", "class" if classes else "resized"), strict=True))
    pickers = {side: Setting(kind, opening[side], label=f"sampler {side}") for side in SIDES}
    strip = strip_of(KEY, {**strip_of(KEY).settings, **pickers})
    side_control = Number(
        "A patch's side, cut to the picture's.", 1, max(size), whole=True, slider=(1, 1024), unit="px"
    )
    settings = {
        "seed": Setting(SEED, 0),
        "side": Setting(side_control, min(256, max(min(size) // 4, 1)), label="patch size"),
        "draws": Setting(
            Number("How many patches to count.", 1, 20_000, whole=True, slider=(100, 10_000), step=100), 2000
        ),
    }
    options = _OPTIONS | ({"class": _class_setting(classes)} if classes else {})
    for side in SIDES:
        settings[side] = pickers[side]
        if (option := options.get(strip[side])) is not None:
            name = f"{side} {strip[side]}"
            settings[name] = Setting(option.control, option.default, label=f"{side}: {option.label}")
    return controls(settings, key=KEY)


def _class_setting(classes: Sequence[ClassShare]) -> Setting:
    names = tuple(each.name for each in classes)
    if len(classes) > _MOST_WEIGHTS:
        ids = (None, *(each.id for each in classes))
        return Setting(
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
    return Setting(
        weights, tuple(float(each.id != 0 or len(classes) == 1) for each in classes), label="weight"
    )


def sampler_of(
    side: str, values: Mapping[str, Any], size: tuple[int, ...], classes: Sequence[ClassShare], recipe: Recipe
) -> Sampler:
    kind, seed = values[side], values["seed"]
    option: Any = values.get(f"{side} {kind}")
    crop = min(values["side"], size[0]), min(values["side"], size[1])
    match kind:
        case "random":
            return CropStep(va.RandomCrop(crop), seed)
        case "special":
            return CropStep(va.SpecialCrop(crop, option), seed)
        case "tensorflow":
            return TensorFlow(crop, *option)
        case "resized":
            return CropStep(va.RandomResizedCrop(crop, scale=option), seed)
        case "grid":
            return Grid(crop, (crop[0] * option // 100, crop[1] * option // 100))
        case "class" if isinstance(option, tuple):
            if not any(option):
                raise InputError("Every weight is zero. Give a class some weight.")
            return CropStep(va.RandomClassCrop(crop, [each.id for each in classes], option), seed)
        case "class":
            return CropStep(va.RandomClassCrop(crop, None if option is None else [option]), seed)
    return WholeRecipe(recipe.pipeline(), seed)
