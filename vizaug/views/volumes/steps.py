"""The steps that can run on a volume, with arguments that suit it, and the page's default recipe."""

import contextlib
import functools
import re
from collections.abc import Mapping
from typing import Any

import torch

import vizaug as va
from vizaug.core.sample import Sample
from vizaug.pipeline.controls import Choice, Numbers, Size
from vizaug.pipeline.registry import TransformSpec
from vizaug.pipeline.transform import Transform
from vizaug.render.orthogonal_views import Orientation
from vizaug.transforms.flip_and_turn.flips import FlipBase
from vizaug.views.editor.step_defaults import EXAMPLE_SIDE
from vizaug.views.recipe import DEFAULT_MASK_FILL, Recipe, available_steps, get_controls

DEFAULT_SEED = 75  # it flips, turns about all three axes, and crops near the middle
FLIP_AXES = {"d": 0, "v": 1, "h": 2}  # RandomFlip's arguments, and their axes

_MAX_CROP_SIDE = 128
_TRIAL_SIZE = (8, 10, 12)
_MAX_TRIAL_CHANNELS = 5
_LEFT_OR_RIGHT = re.compile(r"(?<![a-z])(?:(left|lh|l)|right|rh|r)(?![a-z])")


def volume_steps(volume: Sample) -> list[Transform]:
    """One of each registered step that runs on a tiny volume with as many channels."""
    channels = len(volume.image)
    return [
        make_volume_step(declaration, volume)
        for declaration in available_steps().values()
        if _runs_on_volumes(declaration.name, min(channels, _MAX_TRIAL_CHANNELS))
    ]


def make_volume_step(declaration: TransformSpec, volume: Sample) -> Transform:
    pairs = left_right_pairs(volume.classes)
    return declaration.cls(**_fit_arguments(declaration, volume.size, len(volume.image), pairs))


def default_volume_recipe(volume: Sample, orientation: Orientation) -> Recipe:
    sideways = orientation.world.index(0) if orientation.world else 2
    flags: dict[str, Any] = {name: axis == sideways for name, axis in FLIP_AXES.items()}
    steps = [
        va.RandomFlip(**flags, swap_classes=left_right_pairs(volume.classes) or None),
        va.RandomRotation(20, border="minimum"),
        va.RandomCrop(scaled_crop_size(volume.size, 0.6)),
        va.StdNormalize(),
    ]
    return Recipe.of(steps, padding_id(volume))


def adapt_recipe(
    recipe: Recipe, defaults: tuple[Recipe, Recipe], pairs: tuple[tuple[int, ...], ...]
) -> Recipe:
    """Adapts a recipe to another volume. `defaults` and `pairs` are (the old volume's, the new one's).

    An argument that still has its default takes the new default. So do class pairs that came from names,
    which in another mask would swap the wrong ids.
    """
    old, new = ({step.key: step for step in default.steps} for default in defaults)

    for path, step in recipe.paths.items():  # this loops over the original, while `recipe` is rebound
        changes = {
            name: getattr(new[path], name)
            for name in (get_controls(step) if path in old else ())
            if getattr(step, name) == getattr(old[path], name)
        }
        if isinstance(step, FlipBase) and step.swap_classes == pairs[0]:
            changes["swap_classes"] = pairs[1] or None
        recipe = recipe.with_params(path, **changes) if changes else recipe
    return recipe


def scaled_crop_size(size: tuple[int, ...], share: float) -> tuple[int, ...]:
    """A fraction of each side, or less for a large volume, so that the page stays responsive."""
    share = min(share, _MAX_CROP_SIDE / max(size))
    return tuple(max(round(side * share), 1) for side in size)


def padding_id(volume: Sample) -> int | None:
    """The mask's value in padding: the id that it ignores, or else one that is no class."""
    if volume.ignore is not None:
        return volume.ignore
    highest = 127 if volume.mask is not None and volume.mask.dtype == torch.int8 else DEFAULT_MASK_FILL
    return next((id_ for id_ in range(highest, 0, -1) if id_ not in volume.classes), None)


def left_right_pairs(classes: Mapping[int, str]) -> tuple[int, ...]:
    """(left, right, left, right, ...): the ids of classes whose names differ only by the side."""
    sides: dict[str, dict[bool, int]] = {}
    for class_id, name in classes.items():
        if side := _LEFT_OR_RIGHT.search(str(name).lower()):
            rest = f"{side.string[: side.start()]}|{side.string[side.end() :]}"
            sides.setdefault(rest, {})[side[1] is not None] = class_id
    return tuple(pair[left] for pair in sides.values() if len(pair) == 2 for left in (True, False))


@functools.cache
def _runs_on_volumes(name: str, channels: int) -> bool:
    declaration = available_steps()[name]
    ramp = torch.linspace(0, 1, channels * torch.Size(_TRIAL_SIZE).numel()).view(channels, *_TRIAL_SIZE)
    tiny = Sample(ramp, (ramp[0] * 99).byte() % 3, classes={0: "a", 1: "b", 2: "c"}, affine=torch.eye(4))
    arguments = _fit_arguments(declaration, _TRIAL_SIZE, channels)
    if any(argument.name == "p" for argument in declaration.arguments):
        arguments["p"] = 1.0  # a step that is skipped cannot fail
    with contextlib.suppress(Exception):  # a plugin may fail in any way
        declaration.cls(**arguments).run(tiny, seed=0)
        return True
    return False


def _fit_arguments(
    declaration: TransformSpec, size: tuple[int, ...], channels: int, pairs: tuple[int, ...] = ()
) -> dict[str, Any]:
    """Adapts a transform's example arguments, which are for an RGB image, to a volume."""
    arguments = dict(declaration.example)
    for argument in declaration.arguments:
        name, control, value = argument.name, argument.control, arguments.get(argument.name)
        if isinstance(control, Size) and isinstance(value, tuple):
            share = max(value) / EXAMPLE_SIDE
            sides = scaled_crop_size(size, share) if share <= 1 else tuple(side + 16 for side in size)
            arguments[name] = sides if 3 in (control.lengths or (3,)) else sides[1:]
        elif type(control) is Numbers and not control.lengths and isinstance(value, tuple):
            if len(value) == 3 != channels:  # one for each of red, green and blue
                arguments[name] = value[:1]
        elif isinstance(control, Choice) and "minimum" in control.options and argument.default == "constant":
            arguments.setdefault(name, "minimum")  # in CT, 0 is water
    if pairs and issubclass(declaration.cls, FlipBase):
        arguments["swap_classes"] = pairs
    return arguments
