"""The operations that policies choose from, each done by an ordinary step or as a move that fuses."""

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
# Each operation's step, and what that step would have drawn. The step's own arguments play no part.
_ON_PIXELS: dict[str, tuple[Transform, Callable[..., Drawn]]] = {
    "Brightness": (_JITTER, lambda by: {**_UNCHANGED, "brightness": 1 + by}),
    "Color": (_JITTER, lambda by: {**_UNCHANGED, "saturation": 1 + by}),
    "Contrast": (_JITTER, lambda by: {**_UNCHANGED, "contrast": 1 + by}),
    "Sharpness": (RandomAdjustSharpness(1), lambda by: {"sharpness": 1 + by}),
    "Posterize": (RandomPosterize(8), lambda bits: {"bits": bits}),
    "Solarize": (RandomSolarize(1), lambda share: {"threshold": share}),
    "AutoContrast": (RandomAutocontrast(), dict),
    "Equalize": (RandomEqualize(), dict),
    "Invert": (RandomInvert(), dict),
}


class MagnitudeLimits(NamedTuple):
    """How far a policy's operations go at its highest magnitude."""

    shear: float = 0.3
    shift_share: float = 150 / 331  # of the picture's side
    shift_pixels: float = 0
    degrees: float = 30
    factor: float = 0.9
    bits: tuple[int, int] = (8, 4)  # at the lowest magnitude and at the highest

    def operation(self, name: str, level: float, sign: int, size: Sequence[int]) -> Operation:
        """The operation at a `level` from 0 to 1. `sign` counts only where it can go either way."""
        if name in ("TranslateX", "TranslateY"):
            side = size[-1 if name == "TranslateX" else -2]
            return name, sign * int(level * (self.shift_share * side + self.shift_pixels) + 1e-9)
        if name == "Posterize":
            return name, round(self.bits[0] + level * (self.bits[1] - self.bits[0]))
        if name == "Solarize":
            return name, 1 - level
        most = {"ShearX": self.shear, "ShearY": self.shear, "Rotate": self.degrees}
        most |= dict.fromkeys(ENHANCE_OPS, self.factor)
        return (name, sign * level * most[name]) if name in most else (name,)


def apply_operations(
    chains: Mapping[SampleState, Sequence[Operation]],
    key: str,
    interpolation: Interpolation,
    fill: tuple[float, ...],
) -> None:
    """Does each lane's operations in order. At each turn, the lanes that need one step share a call of it."""
    for turn in itertools.zip_longest(*chains.values(), fillvalue=("Identity",)):
        moves = {}
        steps: dict[Transform, dict[SampleState, Drawn]] = defaultdict(dict)
        for state, (name, *magnitude) in zip(chains, turn, strict=True):
            if name in _ON_PIXELS:
                step, as_drawn = _ON_PIXELS[name]
                steps[step][state] = as_drawn(*magnitude)
            elif name != "Identity":
                moves[state] = [_move(name, magnitude[0], state.size, interpolation, fill)]
        queue_moves(moves)
        for step, drawn in steps.items():
            step._apply_batch(drawn, key)


def _move(
    name: str, amount: float, size: tuple[int, ...], interpolation: Interpolation, fill: tuple[float, ...]
) -> Move:
    """As torchvision has them: shears hold the top left corner, and turns are anticlockwise."""
    if name.startswith("Translate"):
        start = (0, -int(amount)) if name == "TranslateX" else (-int(amount), 0)
        return Move.window(size, start, size[-2:], fill=fill)
    plane = np.eye(3)
    if name == "Rotate":
        cos, sin = math.cos(math.radians(amount)), math.sin(math.radians(amount))
        middle = np.array([size[-1], size[-2]]) / 2
        plane[:2, :2] = [[cos, -sin], [sin, cos]]
        plane[:2, 2] = middle - plane[:2, :2] @ middle
    else:
        plane[(0, 1) if name == "ShearX" else (1, 0)] = amount
    return Move.planar(size, size[-2:], plane, interpolation=interpolation, fill=fill)
