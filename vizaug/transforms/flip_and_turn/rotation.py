"""torchvision's rotation and affine map. Volumes rotate in physical space, whatever their spacing."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import Annotated, Any

import numpy as np

from vizaug.core.move import Matrix, Move
from vizaug.core.seeds import Dice
from vizaug.pipeline.controls import Chance, Choice, Flag, Numbers, Span
from vizaug.pipeline.registry import transform
from vizaug.pipeline.state import Scene
from vizaug.pipeline.trace import Drawn
from vizaug.pipeline.transform import Geometric
from vizaug.transforms.arguments import BorderName, Fill, Floats, InterpolationName, as_tuple, border_options

Centre = Annotated[
    Sequence[float] | None,
    Numbers(
        "The (x, y) that stays in place, in pixels. By default the image's centre.",
        lengths=(2,),
        parts=("x", "y"),
        optional=True,
        advanced=True,
    ),
]
About = Annotated[
    int | str,
    Choice(
        "In a volume: the axis to rotate about, or all three with separate angles.",
        ("all", 0, 1, 2),
        advanced=True,
    ),
]
Degrees = Annotated[Floats, Span(neutral=0, slider=(-180, 180), step=1, unit="°")]


@transform("Flip and turn", example={"degrees": 30})
class RandomRotation(Geometric):
    """Rotates by a random angle.

    Args:
        degrees (low, high): The angle in degrees, anticlockwise. One number d means ±d.
        expand: Grow the canvas to hold the whole rotated image.

    Example:
        >>> va.RandomRotation(30, expand=True)(torch.rand(3, 32, 48), seed=0).shape
        torch.Size([3, 46, 56])
    """

    degrees: Degrees
    interpolation: InterpolationName = "bilinear"
    expand: Annotated[bool, Flag()] = False
    center: Centre = None
    fill: Fill = 0
    _: KW_ONLY
    border: BorderName = "constant"
    about: About = "all"
    p: Chance = 1.0

    def draw(self, dice: Dice, scene: Scene) -> Drawn:
        return _draw_angles(dice, scene, self.degrees, self.about)

    def moves(self, drawn: Drawn, size: tuple[int, ...]) -> Sequence[Move]:
        rotation = _to_voxel_space(_rotation_matrix(drawn, len(size), -1), drawn)
        canvas, pivot = size, _pivot(size, self.center)
        target = pivot
        if self.expand:
            extra = (np.abs(rotation) @ size[::-1] - size[::-1])[::-1]
            # As in torchvision and Pillow, sides grow by even numbers unless they fit exactly.
            whole = np.allclose(extra, extra.round(), rtol=0, atol=1e-6)
            grown = extra.round() if whole else 2 * np.ceil(extra / 2 - 1e-6)
            canvas = tuple(max(side + int(more), 1) for side, more in zip(size, grown, strict=True))
            pivot, target = _pivot(size), _pivot(canvas)
        options = border_options(self.border, self.fill)
        matrix = inverse_affine(rotation, pivot, target)
        return [Move(size, canvas, matrix, interpolation=self.interpolation, **options)]


@transform(
    "Flip and turn", example={"degrees": 15, "translate": (0.1, 0.1), "scale": (0.8, 1.2), "shear": 10}
)
class RandomAffine(Geometric):
    """Shears, rotates, scales and shifts, on a canvas of the same size.

    Args:
        degrees (low, high): The angle in degrees, clockwise as in torchvision. One number d means ±d.
        translate: The largest shift either way, as fractions of the width, the height and a volume's depth.
        scale (low, high): The zoom: above 1 enlarges.
        shear (low, high): The shear in degrees: a range along x, and optionally one along y.

    Example:
        >>> sample = va.Sample(torch.rand(3, 64, 64), boxes=[[20, 20, 40, 40]])
        >>> va.RandomAffine(15, translate=(0.1, 0.1), scale=(0.8, 1.2))(sample, seed=0).boxes.round()
        tensor([[19., 23., 36., 41.]])
    """

    degrees: Degrees
    translate: Annotated[
        Floats | None, Numbers(low=0, high=1, lengths=(2, 3), repeat=2, parts=("x", "y"), neutral=0)
    ] = None
    scale: Annotated[Floats | None, Span(low=0, above_low=True, neutral=1, slider=(0.1, 3))] = None
    shear: Annotated[
        Floats | None, Span(low=-89, high=89, neutral=0, parts=("x", "y"), slider=(-45, 45), step=1, unit="°")
    ] = None
    interpolation: InterpolationName = "bilinear"
    fill: Fill = 0
    center: Centre = None
    _: KW_ONLY
    border: BorderName = "constant"
    about: About = "all"
    p: Chance = 1.0

    def draw(self, dice: Dice, scene: Scene) -> Drawn:
        fractions, shear = (*as_tuple(self.translate), 0.0), as_tuple(self.shear)
        limits = zip("xyz", fractions, scene.size[::-1], strict=False)
        return {
            **_draw_angles(dice, scene, self.degrees, self.about),
            "translate": tuple(
                round(dice.uniform(name, (-1, 1)) * fraction * side) for name, fraction, side in limits
            ),
            "scale": dice.uniform("scale", self.scale),
            "shear": (dice.uniform("shear x", shear[:2]), dice.uniform("shear y", shear[2:])),
        }

    def moves(self, drawn: Drawn, size: tuple[int, ...]) -> Sequence[Move]:
        along_x, along_y = (math.tan(math.radians(angle)) for angle in drawn["shear"])
        shear = np.eye(len(size))
        shear[:2, :2] = (1, -along_x), (-along_y, 1 + along_x * along_y)
        linear = _to_voxel_space(drawn["scale"] * _rotation_matrix(drawn, len(size), 1) @ shear, drawn)
        pivot = _pivot(size, self.center)
        target = pivot.copy()
        target[: len(drawn["translate"])] += drawn["translate"]
        options = border_options(self.border, self.fill)
        matrix = inverse_affine(linear, pivot, target)
        return [Move(size, size, matrix, interpolation=self.interpolation, **options)]


def _draw_angles(dice: Dice, scene: Scene, degrees: Floats, about: int | str) -> dict[str, Any]:
    if len(scene.size) == 2:
        return {"angle": dice.uniform("angle", degrees)}
    angles = (dice.uniform(f"angle {axis}", degrees) if about in ("all", axis) else 0.0 for axis in range(3))
    return {"angle": tuple(angles), "spacing": scene.spacing}


def _rotation_matrix(drawn: Drawn, rank: int, sign: int) -> Matrix:
    """Sign 1 is clockwise on screen, where y points down. A single angle rotates the last two axes."""
    angles = drawn["angle"] if isinstance(drawn["angle"], tuple) else (drawn["angle"],)
    rotation = [[float(row == column) for column in range(rank)] for row in range(rank)]
    for (first, second), degrees in zip(((0, 1), (0, 2), (1, 2)), angles, strict=False):
        cos, sin = math.cos(math.radians(degrees)), sign * math.sin(math.radians(degrees))
        pairs = list(zip(rotation[first], rotation[second], strict=True))
        rotation[first] = [cos * one - sin * other for one, other in pairs]
        rotation[second] = [sin * one + cos * other for one, other in pairs]
    return np.array(rotation)


def _to_voxel_space(linear: Matrix, drawn: Drawn) -> Matrix:
    """Converts a linear map from physical to voxel coordinates."""
    if "spacing" not in drawn:
        return linear
    spacing = np.array(drawn["spacing"][::-1])
    return np.asarray(linear * spacing / spacing[:, None])


def _pivot(size: tuple[int, ...], center: Sequence[float] | None = None) -> Matrix:
    pivot: Matrix = np.array(size[::-1]) / 2
    if center is not None:
        pivot[:2] = center
    return pivot


def inverse_affine(linear: Matrix, pivot: Matrix, target: Matrix) -> Matrix:
    """The map from output to source for applying `linear` about `pivot`, and moving that to `target`."""
    matrix = np.eye(len(linear) + 1)
    matrix[:-1, :-1] = inverse = np.linalg.inv(linear)
    matrix[:-1, -1] = pivot - inverse @ target
    return matrix
