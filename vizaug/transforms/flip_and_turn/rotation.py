"""torchvision's rotation and affine map. Volumes rotate in physical space, whatever their spacing."""

import math
import operator
import sys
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

# A linear map of (x, y) or (x, y, z), row by row. Plain Python is faster than NumPy for so few numbers.
Linear = Sequence[Sequence[float]]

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
        rotation = _linear_map(drawn, -1)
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
        drawn, shear = _draw_angles(dice, scene, self.degrees, self.about), as_tuple(self.shear)
        shifts = []
        for name, fraction, side in zip(
            "xyz", (*as_tuple(self.translate), 0), scene.size[::-1], strict=False
        ):
            shifts.append(round((2 * dice.unit(name) - 1) * fraction * side) if fraction else 0)
        drawn["translate"] = tuple(shifts)
        drawn["scale"] = dice.uniform("scale", self.scale)
        drawn["shear"] = (dice.uniform("shear x", shear[:2]), dice.uniform("shear y", shear[2:]))
        return drawn

    def moves(self, drawn: Drawn, size: tuple[int, ...]) -> Sequence[Move]:
        pivot = _pivot(size, self.center)
        target = list(map(operator.add, pivot, drawn["translate"]))
        matrix = inverse_affine(_linear_map(drawn, 1, drawn["scale"], drawn["shear"]), pivot, target)
        options = border_options(self.border, self.fill)
        return [Move(size, size, matrix, interpolation=self.interpolation, **options)]


def _draw_angles(dice: Dice, scene: Scene, degrees: Floats, about: int | str) -> dict[str, Any]:
    if len(scene.size) == 2:
        return {"angle": dice.uniform("angle", degrees)}
    angles = (dice.uniform(f"angle {axis}", degrees) if about in ("all", axis) else 0.0 for axis in range(3))
    return {"angle": tuple(angles), "spacing": scene.spacing}


def _linear_map(drawn: Drawn, sign: int, scale: float = 1.0, shear: Sequence[float] = (0.0, 0.0)) -> Linear:
    """Shears, then scales and rotates. Sign 1 is clockwise on screen, where y points down."""
    is_volume = "spacing" in drawn
    angle = math.radians(drawn["angle"][0] if is_volume else drawn["angle"])
    cos, sin = scale * math.cos(angle), scale * sign * math.sin(angle)
    along_x, along_y = math.tan(math.radians(shear[0])), math.tan(math.radians(shear[1]))
    a, c = cos + sin * along_y, sin - cos * along_y
    b, d = -sin - a * along_x, cos - c * along_x
    if not is_volume:
        return (a, b), (c, d)
    rows = [[a, b, 0.0], [c, d, 0.0], [0.0, 0.0, scale]]
    for row, degrees in enumerate(drawn["angle"][1:]):  # from x to z, then from y to z
        cos, sin = math.cos(math.radians(degrees)), sign * math.sin(math.radians(degrees))
        pairs = list(zip(rows[row], rows[2], strict=True))
        rows[row] = [cos * one - sin * other for one, other in pairs]
        rows[2] = [sin * one + cos * other for one, other in pairs]
    return to_voxel_space(rows, drawn["spacing"])


def to_voxel_space(linear: Linear, spacing: Sequence[float]) -> Linear:
    """Converts a linear map from physical to voxel coordinates. `spacing` is in the order of the axes."""
    return [
        [value * spacing[-1 - column] / spacing[-1 - row] for column, value in enumerate(values)]
        for row, values in enumerate(linear)
    ]


def _pivot(size: tuple[int, ...], center: Sequence[float] | None = None) -> list[float]:
    pivot = [side / 2 for side in size[::-1]]
    if center is not None:
        pivot[:2] = center
    return pivot


def inverse_affine(linear: Linear, pivot: Sequence[float], target: Sequence[float]) -> Matrix:
    """The map from output to source for applying `linear` about `pivot`, and moving that to `target`."""
    if len(linear) == 2:  # in closed form, which is five times as fast
        (a, b), (c, d), (x, y) = *linear, target
        determinant = a * d - b * c or sys.float_info.min  # `Move` refuses a scale so small that this is 0
        a, b, c, d = d / determinant, -b / determinant, -c / determinant, a / determinant
        flat = (a, b, pivot[0] - (a * x + b * y), c, d, pivot[1] - (c * x + d * y), 0.0, 0.0, 1.0)
        return np.array(flat).reshape(3, 3)
    matrix = np.eye(4)
    matrix[:3, :3] = inverse = np.linalg.inv(np.array(linear))
    matrix[:3, 3] = pivot - inverse @ target
    return matrix
