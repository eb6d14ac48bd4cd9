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
    as_pairs,
    border_options,
)
from vizaug.transforms.flip_and_turn.rotation import inverse_affine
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
        def draw_per_axis(name: str, draw_one: Any) -> tuple[Any, ...]:
            spans = zip(_AXES, as_pairs(getattr(self, name)), strict=True)
            return tuple(draw_one(dice, f"{name} {axis}", span) for axis, span in spans)

        scale = draw_per_axis("scale", draw_balanced if self.balanced_scale else Dice.uniform)
        fractions = draw_per_axis("translate_percent", Dice.uniform)
        pixels = draw_per_axis("translate_px", draw_integer)
        shifts = zip(fractions, scene.size[::-1], pixels, strict=False)
        return {
            "scale": scale[:1] * 2 if self.keep_ratio else scale,
            "angle": dice.uniform("angle", self.rotate),
            "shear": draw_per_axis("shear", Dice.uniform),
            "translate": tuple(int(fraction * side) + extra for fraction, side, extra in shifts),
            **({"spacing": scene.spacing} if len(scene.size) == 3 else {}),
        }

    def moves(self, drawn: Drawn, size: tuple[int, ...]) -> Sequence[Move]:
        along_x, along_y = np.tan(np.radians(drawn["shear"]))
        if abs(1 - along_x * along_y) < EPSILON:
            raise InputError("The two shears add up to 90°, which leaves only a line. Make one smaller.")
        cos, sin = math.cos(math.radians(drawn["angle"])), math.sin(math.radians(drawn["angle"]))
        physical = np.array([[1, -along_x], [-along_y, 1]]) @ [[cos, sin], [-sin, cos]] * drawn["scale"]
        spacing, extent = np.array(drawn.get("spacing", (1, 1))[:-3:-1]), np.array(size[:-3:-1])
        linear = physical * spacing / spacing[:, None]
        canvas, shift = extent, drawn["translate"]
        if self.fit_output:
            canvas, shift = np.ceil(np.abs(linear) @ extent - 1e-6).clip(min=1).astype(int), (0, 0)
        matrix = inverse_affine(linear, extent / 2, canvas / 2 + shift)
        options = border_options(self.border, self.fill)
        options |= {"interpolation": self.interpolation, "antialias": self.antialias}
        return [Move.planar(size, canvas[::-1].tolist(), matrix, **options)]
