"""Warps that are not affine: perspective, elastic, grid and lens distortion."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike

from vizaug.core.move import Interpolation, Move
from vizaug.core.random_fields import blurred_noise, limit_slope
from vizaug.core.seeds import Dice
from vizaug.pipeline.controls import Chance, Number, Numbers, Span
from vizaug.pipeline.registry import transform
from vizaug.pipeline.state import Scene
from vizaug.pipeline.trace import Drawn
from vizaug.pipeline.transform import Geometric
from vizaug.transforms.arguments import (
    BorderName,
    Fill,
    Floats,
    InterpolationName,
    as_tuple,
    border_options,
    require_2d,
)

Point = tuple[float, float]

_UNIT_CORNERS = ((0.0, 0.0), (1.0, 0.0), (1.0, 1.0), (0.0, 1.0))
_LENS_NODES = 49


@transform("Distort", example={"p": 1.0})
class RandomPerspective(Geometric):
    """Pulls each corner inwards at random, as if the image were seen at a slant.

    Args:
        distortion_scale: How far a corner may move: 1 is up to the centre.

    Example:
        >>> sample = va.Sample(torch.rand(3, 64, 64), boxes=[[0, 0, 64, 64]])
        >>> va.RandomPerspective(0.5, p=1)(sample, seed=0).boxes.round()
        tensor([[ 4.,  7., 60., 63.]])
    """

    distortion_scale: Annotated[float, Number(low=0, high=1)] = 0.5
    p: Chance = 0.5
    interpolation: InterpolationName = "bilinear"
    fill: Fill = 0
    _: KW_ONLY
    border: BorderName = "constant"

    def draw(self, dice: Dice, scene: Scene) -> Drawn:
        """Where the corners land, clockwise from the top left."""
        height, width = require_2d(scene.size)
        pulls = [
            dice.unit(f"{name} {corner}") * (self.distortion_scale * (0.5 - start))
            for corner, point in enumerate(_UNIT_CORNERS)
            for name, start in zip("xy", point, strict=True)
        ]
        while not _is_convex(corners := _pulled_corners(pulls)):  # the horizon would run through the image
            pulls = [pull * 0.9 for pull in pulls]
        return {"corners": tuple([(x * width, y * height) for x, y in corners])}

    def moves(self, drawn: Drawn, size: tuple[int, ...]) -> Sequence[Move]:
        (height, width), (first, second, third, last) = size, drawn["corners"]
        # A homography that takes the corners to the projective basis, and one from there to the image's.
        to_basis = [_line(second, third, last), _line(third, first, last), _line(first, second, last)]
        rows = [(width * (c - b), height * c, a - b + c) for a, b, c in zip(*to_basis, strict=True)]
        options = border_options(self.border, self.fill)
        return [Move(size, size, np.array(rows).T.copy(), interpolation=self.interpolation, **options)]


@transform("Distort", example={"alpha": 800.0, "sigma": 20.0})
class ElasticTransform(Geometric):
    """Displaces pixels by smooth random noise, as strongly as torchvision does for the same arguments.

    A field that would fold the image is weakened, so that boxes and keypoints can follow it. In a volume,
    pixels are voxels of the finest axis.

    Args:
        alpha: The strength, or that along (x, y). A wider sigma needs more.
        sigma: The smoothness in pixels, or that of the shifts along (x, y).

    Example:
        >>> sample = va.Sample(torch.rand(3, 64, 64), boxes=[[20, 20, 40, 40]])
        >>> va.ElasticTransform(alpha=200, sigma=8)(sample, seed=0).boxes.round()
        tensor([[18., 19., 41., 43.]])
    """

    alpha: Annotated[Floats, Numbers(low=0, lengths=(1, 2), slider=(0, 3000), step=10)] = 50.0
    sigma: Annotated[Floats, Numbers(low=0.5, lengths=(1, 2), slider=(2, 60), step=0.5, unit="px")] = 5.0
    interpolation: InterpolationName = "bilinear"
    fill: Fill = 0
    _: KW_ONLY
    border: BorderName = "constant"
    p: Chance = 1.0

    def draw(self, dice: Dice, scene: Scene) -> Drawn:
        volume = {"spacing": scene.spacing} if len(scene.size) == 3 else {}
        return {"field_seed": dice.bits("field"), **volume}

    def moves(self, drawn: Drawn, size: tuple[int, ...]) -> Sequence[Move]:
        spacing = drawn.get("spacing", (1.0, 1.0))
        voxels = [min(spacing) / step for step in spacing]  # along each axis, per voxel of the finest
        alphas, sigmas = as_tuple(self.alpha), as_tuple(self.sigma)
        gain, finest = max(alphas) or 1.0, [min(sigmas) * count for count in voxels]
        parts = []
        for coordinate in range(len(size)):
            alpha, sigma = alphas[min(coordinate, len(alphas) - 1)], sigmas[min(coordinate, len(sigmas) - 1)]
            # The standard deviation of uniform noise of ±alpha/2 pixels, after blurring by sigma.
            deviation = alpha / gain / (4 * math.sqrt(3 * math.pi) * sigma) * voxels[-1 - coordinate]
            seed = drawn["field_seed"] + (coordinate << 56)
            noise = blurred_noise(seed, size, [sigma * count for count in voxels], finest)
            parts.append(np.multiply(noise, deviation, dtype=np.float32))
        return [_displace(size, parts, self.interpolation, border_options(self.border, self.fill), gain)]


@transform("Distort")
class GridDistortion(Geometric):
    """Divides each axis into bands, and stretches or squeezes each band. The image's edges stay.

    Args:
        num_steps: The number of bands along each axis.
        distort_limit (low, high): The fraction by which a band is wider in the input than in the output. One
            number d means ±d.

    Example:
        >>> sample = va.Sample(torch.rand(3, 64, 64), boxes=[[20, 20, 40, 40]])
        >>> va.GridDistortion(4, distort_limit=0.5)(sample, seed=0).boxes.round()
        tensor([[18., 21., 31., 40.]])
    """

    num_steps: Annotated[int, Number(low=1, high=100, whole=True, slider=(1, 20))] = 5
    distort_limit: Annotated[Floats, Span(low=-0.5, high=0.5, neutral=0)] = 0.3
    interpolation: InterpolationName = "bilinear"
    _: KW_ONLY
    p: Chance = 1.0

    def draw(self, dice: Dice, scene: Scene) -> Drawn:
        return {
            name: tuple(
                1 + dice.uniform(f"{name} {band}", self.distort_limit) for band in range(self.num_steps)
            )
            for name in "xyz"[: len(scene.size)]
        }

    def moves(self, drawn: Drawn, size: tuple[int, ...]) -> Sequence[Move]:
        even = np.linspace(0, 1, self.num_steps + 1)
        shifts = [
            (np.cumsum((0, *widths)) / sum(widths) - even) * side
            for widths, side in zip(drawn.values(), size[::-1], strict=True)
        ]
        field = np.stack(np.meshgrid(*shifts[::-1], indexing="ij")[::-1])
        return [_displace(size, field, self.interpolation, {})]


@transform("Distort", example={"distort_limit": (0.05, 0.15)})
class OpticalDistortion(Geometric):
    """Bends the image like a lens: a barrel for positive values, a pincushion for negative ones.

    Args:
        distort_limit (low, high): How far a corner moves, as a fraction of its distance from the centre. One
            number d means ±d.

    Example:
        >>> sample = va.Sample(torch.rand(3, 100, 100), boxes=[[0, 0, 20, 20]])
        >>> va.OpticalDistortion((0.1, 0.1))(sample).boxes.round()
        tensor([[ 3.,  3., 22., 22.]])
    """

    distort_limit: Annotated[Floats, Span(low=-0.18, high=0.18, neutral=0, step=0.005)] = 0.05
    interpolation: InterpolationName = "bilinear"
    fill: Fill = 0
    _: KW_ONLY
    border: BorderName = "constant"
    p: Chance = 1.0

    def draw(self, dice: Dice, scene: Scene) -> Drawn:
        return {"k": dice.uniform("k", self.distort_limit)}

    def moves(self, drawn: Drawn, size: tuple[int, ...]) -> Sequence[Move]:
        height, width = require_2d(size)
        nodes = np.linspace(-0.5, 0.5, _LENS_NODES)
        offsets = np.stack(np.meshgrid(nodes * width, nodes * height))
        field = drawn["k"] * offsets * np.square(offsets).sum(0) * 4 / (height**2 + width**2)
        return [_displace(size, field, self.interpolation, border_options(self.border, self.fill))]


def _displace(
    size: tuple[int, ...],
    field: ArrayLike,
    interpolation: Interpolation,
    options: dict[str, Any],
    gain: float = 1.0,
) -> Move:
    shifts = np.array(field, np.float32)
    limit_slope(shifts, size, gain)
    return Move(size, size, np.eye(len(size) + 1), field=shifts, interpolation=interpolation, **options)


def _pulled_corners(pulls: Sequence[float]) -> list[Point]:
    return [(x + pulls[2 * at], y + pulls[2 * at + 1]) for at, (x, y) in enumerate(_UNIT_CORNERS)]


def _is_convex(corners: Sequence[Point]) -> bool:
    (x0, y0), (x1, y1) = corners[-2:]
    for x2, y2 in corners:
        if (x1 - x0) * (y2 - y1) - (y1 - y0) * (x2 - x1) <= 0.02:
            return False
        x0, y0, x1, y1 = x1, y1, x2, y2
    return True


def _line(start: Point, stop: Point, other: Point) -> tuple[float, float, float]:
    """The (a, b, c) for which ax + by + c is 0 on the line from `start` to `stop`, and 1 at `other`."""
    (x0, y0), (x1, y1), (x, y) = start, stop, other
    a, b, c = y0 - y1, x1 - x0, x0 * y1 - x1 * y0
    at_other = a * x + b * y + c
    return a / at_other, b / at_other, c / at_other
