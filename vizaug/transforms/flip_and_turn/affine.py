"""Albumentations' affine map, which has a separate range for each axis."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import Annotated, Any

import numpy as np

from vizaug.core.errors import InputError
from vizaug.core.move import EPSILON, Move
from vizaug.core.seeds import Dice
from vizaug.pipeline.controls import Chance, Flag, Span
from vizaug.pipeline.registry import transform
from vizaug.pipeline.state import Scene
from vizaug.pipeline.trace import Drawn
from vizaug.pipeline.transform import Geometric
from vizaug.transforms.arguments import (
    Antialias,
    BorderName,
    Fill,
    Floats,
    InterpolationName,
    MultiSpan,
    Ranges,
    border_options,
)
from vizaug.transforms.flip_and_turn.rotation import Linear, inverse_affine, to_voxel_space
from vizaug.transforms.pixels import draw_balanced, draw_integer

_AXES = ("x", "y")


@transform(
    "Flip and turn", example={"scale": (0.8, 1.2), "translate_percent": (-0.1, 0.1), "rotate": (-15, 15)}
)
class Affine(Geometric):
    """Scales, rotates, shears and shifts, with a range for each axis, as Albumentations does.

    One number is that exact value, and one range serves both axes; `{"x": ..., "y": ...}` tells them apart.
    In a volume every slice moves alike. `RandomAffine` follows torchvision, and also rotates volumes in 3D.

    Args:
        scale (low, high): The zoom: above 1 enlarges.
        translate_percent (low, high): The shift right and down, as a fraction of the side.
        translate_px (low, high): A further shift, in pixels.
        rotate (low, high): The angle, in degrees anticlockwise.
        shear (low, high): The shear along each axis, in degrees.
        keep_ratio: Zoom both axes by the factor that is drawn for x.
        balanced_scale: Shrink as often as enlarge.
        fit_output: Fit the canvas around the result, which undoes any shift.

    Example:
        >>> va.Affine(translate_px={"x": 1, "y": 0})(torch.tensor([[1, 2, 3]]).byte())
        tensor([[0, 1, 2]], dtype=torch.uint8)
    """

    scale: Annotated[Ranges, MultiSpan(low=0, above_low=True, parts=_AXES, slider=(0.1, 3))] = 1.0
    translate_percent: Annotated[
        Ranges | None, MultiSpan(low=-10, high=10, parts=_AXES, neutral=0, slider=(-0.5, 0.5))
    ] = 0.0
    translate_px: Annotated[
        Ranges | None, MultiSpan(whole=True, parts=_AXES, neutral=0, slider=(-128, 128), advanced=True)
    ] = 0
    rotate: Annotated[Floats, Span(slider=(-180, 180), step=1, unit="°")] = 0.0
    shear: Annotated[Ranges, MultiSpan(low=-89, high=89, parts=_AXES, slider=(-40, 40), step=1, unit="°")] = (
        0.0
    )
    _: KW_ONLY
    keep_ratio: Annotated[bool, Flag()] = False
    balanced_scale: Annotated[bool, Flag(advanced=True)] = False
    fit_output: Annotated[bool, Flag()] = False
    interpolation: InterpolationName = "bilinear"
    antialias: Antialias = True
    fill: Fill = 0
    border: BorderName = "constant"
    p: Chance = 1.0

    def draw(self, dice: Dice, scene: Scene) -> Drawn:
        draw_scale = draw_balanced if self.balanced_scale else Dice.uniform
        scale_x, scale_y = _per_axis(self.scale)
        fraction_x, fraction_y = _per_axis(self.translate_percent)
        pixels_x, pixels_y = _per_axis(self.translate_px)
        shear_x, shear_y = _per_axis(self.shear)
        (height, width), scale = scene.size[-2:], draw_scale(dice, "scale x", scale_x)
        right = int(dice.uniform("translate_percent x", fraction_x) * width)
        down = int(dice.uniform("translate_percent y", fraction_y) * height)
        return {
            "scale": (scale, scale if self.keep_ratio else draw_scale(dice, "scale y", scale_y)),
            "angle": dice.uniform("angle", self.rotate),
            "shear": (dice.uniform("shear x", shear_x), dice.uniform("shear y", shear_y)),
            "translate": (
                right + draw_integer(dice, "translate_px x", pixels_x),
                down + draw_integer(dice, "translate_px y", pixels_y),
            ),
            **({"spacing": scene.spacing} if len(scene.size) == 3 else {}),
        }

    def moves(self, drawn: Drawn, size: tuple[int, ...]) -> Sequence[Move]:
        along_x, along_y = map(math.tan, map(math.radians, drawn["shear"]))
        if abs(1 - along_x * along_y) < EPSILON:
            raise InputError("The two shears add up to 90°, which leaves only a line. Make one smaller.")
        cos, sin = math.cos(math.radians(drawn["angle"])), math.sin(math.radians(drawn["angle"]))
        scale_x, scale_y = drawn["scale"]
        linear: Linear = (
            ((cos + along_x * sin) * scale_x, (sin - along_x * cos) * scale_y),
            ((-along_y * cos - sin) * scale_x, (cos - along_y * sin) * scale_y),
        )
        if "spacing" in drawn:
            linear = to_voxel_space(linear, drawn["spacing"])
        height, width = canvas = size[-2:]
        right, down = drawn["translate"]
        if self.fit_output:
            sides = np.ceil(np.abs(linear) @ (width, height) - 1e-6).clip(min=1).astype(int)
            canvas, right, down = tuple(sides[::-1].tolist()), 0, 0
        matrix = inverse_affine(
            linear, (width / 2, height / 2), (canvas[1] / 2 + right, canvas[0] / 2 + down)
        )
        options = border_options(self.border, self.fill)
        options |= {"interpolation": self.interpolation, "antialias": self.antialias}
        return [Move.planar(size, canvas, matrix, **options)]


def _per_axis(stored: Ranges | None) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
    """A `MultiSpan` argument's range along x, and that along y."""
    assert isinstance(stored, tuple)
    return stored[:2], stored[2:]
