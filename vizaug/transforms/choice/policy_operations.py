"""The operations that AutoAugment and its relatives choose from. Each is another step, or a `Move`."""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from vizaug.core.move import Interpolation, Move
from vizaug.pipeline.state import SampleState, queue_moves
from vizaug.pipeline.trace import Drawn
from vizaug.pipeline.transform import Transform
from vizaug.transforms.colour.jitter import ColorJitter
from vizaug.transforms.colour.tone_curves import (
    RandomAdjustSharpness,
    RandomAutocontrast,
    RandomEqualize,
    RandomInvert,
    RandomPosterize,
    RandomSolarize,
)

# A name, and after it the magnitude if the operation has one.
Operation = tuple[str] | tuple[str, float]

GEOMETRIC_OPS = ("ShearX", "ShearY", "TranslateX", "TranslateY", "Rotate")
ENHANCE_OPS = ("Brightness", "Color", "Contrast", "Sharpness")

_JITTER = ColorJitter()
_UNCHANGED = {"brightness": 1.0, "contrast": 1.0, "saturation": 1.0, "hue": 0.0}
# For each operation, a step and a function from the magnitude to that step's drawn values.
# The arguments that the steps are built with here are not used.
_PIXEL_OPS: dict[str, tuple[Transform, Callable[..., Drawn]]] = {
    "Brightness": (_JITTER, lambda amount: {**_UNCHANGED, "brightness": 1 + amount}),
    "Color": (_JITTER, lambda amount: {**_UNCHANGED, "saturation": 1 + amount}),
    "Contrast": (_JITTER, lambda amount: {**_UNCHANGED, "contrast": 1 + amount}),
    "Sharpness": (RandomAdjustSharpness(1), lambda amount: {"sharpness": 1 + amount}),
    "Posterize": (RandomPosterize(8), lambda bits: {"bits": bits}),
    "Solarize": (RandomSolarize(1), lambda fraction: {"threshold": fraction}),
    "AutoContrast": (RandomAutocontrast(), dict),
    "Equalize": (RandomEqualize(), dict),
    "Invert": (RandomInvert(), dict),
}


class MagnitudeLimits(NamedTuple):
    """How far a policy's operations go at its highest magnitude."""

    shear: float = 0.3
    shift_share: float = 150 / 331  # a fraction of the image's side
    shift_pixels: float = 0
    degrees: float = 30
    factor: float = 0.9
    bits: tuple[int, int] = (8, 4)  # at the lowest magnitude and at the highest

    def operation(self, name: str, level: float, sign: int, size: Sequence[int]) -> Operation:
        """The operation at a `level` from 0 to 1. `sign` is ignored by operations without a direction."""
        if name in ("TranslateX", "TranslateY"):
            side = size[-1 if name == "TranslateX" else -2]
            return name, sign * int(level * (self.shift_share * side + self.shift_pixels) + 1e-9)
        if name == "Posterize":
            return name, round(self.bits[0] + level * (self.bits[1] - self.bits[0]))
        if name == "Solarize":
            return name, 1 - level
        limits = {"ShearX": self.shear, "ShearY": self.shear, "Rotate": self.degrees}
        limits |= dict.fromkeys(ENHANCE_OPS, self.factor)
        return (name, sign * level * limits[name]) if name in limits else (name,)


def apply_operations(chains: Mapping[SampleState, Sequence[Operation]], key: str, policy: Transform) -> None:
    """Applies each sample's operations in order, batching the samples that need the same step next."""
    interpolation, fill = vars(policy)["interpolation"], vars(policy)["fill"]
    for operations in itertools.zip_longest(*chains.values(), fillvalue=("Identity",)):
        moves = {}
        steps: dict[Transform, dict[SampleState, Drawn]] = defaultdict(dict)
        for state, (name, *magnitude) in zip(chains, operations, strict=True):
            if name in _PIXEL_OPS:
                step, as_drawn = _PIXEL_OPS[name]
                steps[step][state] = as_drawn(*magnitude)
            elif name != "Identity":
                moves[state] = [_make_move(name, magnitude[0], state.size, interpolation, fill)]
        queue_moves(moves)
        for step, drawn in steps.items():
            step._apply_batch(drawn, key)


def _make_move(
    name: str, amount: float, size: tuple[int, ...], interpolation: Interpolation, fill: tuple[float, ...]
) -> Move:
    """As in torchvision, shears keep the top left corner in place, and rotations are anticlockwise."""
    if name.startswith("Translate"):
        start = (0, -int(amount)) if name == "TranslateX" else (-int(amount), 0)
        return Move.window(size, start, size[-2:], fill=fill)
    matrix = np.eye(3)
    if name == "Rotate":
        cos, sin = math.cos(math.radians(amount)), math.sin(math.radians(amount))
        centre = np.array([size[-1], size[-2]]) / 2
        matrix[:2, :2] = [[cos, -sin], [sin, cos]]
        matrix[:2, 2] = centre - matrix[:2, :2] @ centre
    else:
        matrix[(0, 1) if name == "ShearX" else (1, 0)] = amount
    return Move.planar(size, size[-2:], matrix, interpolation=interpolation, fill=fill)
