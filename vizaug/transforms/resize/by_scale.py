"""Resizes whose output size depends on the input's."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import Annotated

from vizaug.core.errors import InputError
from vizaug.core.move import Move
from vizaug.core.seeds import Dice
from vizaug.pipeline.controls import Chance, Flag, Number, Numbers, Size, Span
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
    Ints,
    as_tuple,
    border_options,
    trailing_axes,
)


class RandomResizeBase(Geometric):
    """Resizes to a drawn `height` and `width`. Subclasses declare `interpolation` and `antialias`."""

    def moves(self, drawn: Drawn, size: tuple[int, ...]) -> Sequence[Move]:
        options = {name: vars(self)[name] for name in ("interpolation", "antialias")}
        return [Move.resize(size, (drawn["height"], drawn["width"]), **options)]


@transform("Resize", example={"target_size": (384, 384), "scale_range": (0.5, 1.5)})
class ScaleJitter(RandomResizeBase):
    """Resizes to fit a target, times a random factor: large scale jitter.

    Args:
        target_size: The target's (width, height) in pixels, in torchvision's order.
        scale_range (low, high): The factor.

    Example:
        >>> va.ScaleJitter((64, 64), scale_range=(0.5, 2))(torch.rand(3, 16, 32), seed=0).shape
        torch.Size([3, 39, 79])
    """

    target_size: Annotated[Ints, Size(lengths=(2,))]
    scale_range: Annotated[Floats, Span(low=0, above_low=True, slider=(0.1, 3))] = (0.1, 2.0)
    interpolation: InterpolationName = "bilinear"
    antialias: Antialias = True

    def draw(self, dice: Dice, scene: Scene) -> Drawn:
        fit = _fit_factor(scene.size[-2:], as_tuple(self.target_size)[::-1])
        return _scaled_size(scene.size, fit * dice.uniform("scale", self.scale_range))


@transform("Resize", example={"min_size": (256, 320, 384)})
class RandomShortestSize(RandomResizeBase):
    """Resizes the shorter side to one of several lengths, keeping the proportions.

    Args:
        min_size: The lengths to choose from, in pixels.
        max_size: The maximum length of the longer side.

    Example:
        >>> va.RandomShortestSize([24, 32, 40])(torch.rand(3, 16, 32), seed=0).shape
        torch.Size([3, 40, 80])
    """

    min_size: Annotated[Ints, Numbers(low=1, whole=True, unit="px")]
    max_size: Annotated[int | None, Number(low=1, whole=True, optional=True, unit="px")] = None
    interpolation: InterpolationName = "bilinear"
    antialias: Antialias = True

    def draw(self, dice: Dice, scene: Scene) -> Drawn:
        lengths, plane = as_tuple(self.min_size), scene.size[-2:]
        factor = lengths[dice.integer("size", 0, len(lengths) - 1)] / min(plane)
        return _scaled_size(plane, min(factor, (self.max_size or math.inf) / max(plane)))


@transform("Resize", example={"scale_limit": (-0.5, -0.2)})
class RandomScale(RandomResizeBase):
    """Resizes by a random factor, keeping the proportions.

    Args:
        scale_limit (low, high): The factor minus 1: -0.5 halves. One number d means ±d.

    Example:
        >>> va.RandomScale((-0.5, -0.5))(torch.rand(3, 16, 32)).shape
        torch.Size([3, 8, 16])
    """

    scale_limit: Annotated[Floats, Span(low=-1, neutral=0, slider=(-0.9, 2))] = 0.1
    interpolation: InterpolationName = "bilinear"
    antialias: Antialias = True
    _: KW_ONLY
    p: Chance = 1.0

    def draw(self, dice: Dice, scene: Scene) -> Drawn:
        return _scaled_size(scene.size, 1 + dice.uniform("scale", self.scale_limit))


@transform("Resize", example={"size": (256, 256)})
class ResizeToFit(Geometric):
    """Resizes the image to fit within a frame, or to cover it, keeping the proportions.

    Sides are rounded to the nearest pixel, whereas `Resize` rounds down.

    Args:
        size: The frame's (height, width), in pixels. A side of 0 is ignored.
        cover: Make the image at least as large as the frame on every side.

    Example:
        >>> va.ResizeToFit((64, 64))(torch.rand(3, 16, 32)).shape
        torch.Size([3, 32, 64])
    """

    size: Annotated[Ints, Size(low=0)]
    interpolation: InterpolationName = "bilinear"
    antialias: Antialias = True
    _: KW_ONLY
    cover: Annotated[bool, Flag()] = False

    def __post_init__(self) -> None:
        if not any(as_tuple(self.size)):
            raise ValueError("`size` needs a side above 0.")

    def moves(self, drawn: Drawn, size: tuple[int, ...]) -> Sequence[Move]:
        fitted = _fitted_size(size, as_tuple(self.size), self.cover)
        return [Move.resize(size, fitted, interpolation=self.interpolation, antialias=self.antialias)]


@transform("Resize", example={"size": (256, 384)})
class LetterBox(Geometric):
    """Resizes the image to fit a size, keeping the proportions, and pads the rest on both sides.

    Args:
        size: The output's (height, width), in pixels.

    Example:
        >>> va.LetterBox((2, 4))(torch.ones(8, 8).byte()).tolist()
        [[0, 1, 1, 0], [0, 1, 1, 0]]
    """

    size: Annotated[Ints, Size()]
    interpolation: InterpolationName = "bilinear"
    fill: Fill = 0
    antialias: Antialias = True
    _: KW_ONLY
    border: BorderName = "constant"

    def moves(self, drawn: Drawn, size: tuple[int, ...]) -> Sequence[Move]:
        fitted = _fitted_size(size, as_tuple(self.size))
        resize = Move.resize(size, fitted, interpolation=self.interpolation, antialias=self.antialias)
        start = [(side - full) // 2 for side, full in zip(fitted, as_tuple(self.size), strict=True)]
        options = border_options(self.border, self.fill)
        return [resize, Move.window(resize.size, start, as_tuple(self.size), **options)]


@transform("Resize", example={"spacing": 1.3})
class ResizeToSpacing(Geometric):
    """Resamples to a voxel size, in the units of the sample's affine. Without one, a pixel is 1 long.

    Args:
        spacing: The new spacing: one for all axes, or one for each.

    Example:
        >>> va.ResizeToSpacing(2.0)(torch.rand(1, 8, 16, 32)).shape
        torch.Size([1, 4, 8, 16])
    """

    spacing: Annotated[Floats, Numbers(low=0, above_low=True, lengths=(1, 2, 3), slider=(0.5, 8), step=0.1)]
    interpolation: InterpolationName = "bilinear"
    antialias: Antialias = True

    def draw(self, dice: Dice, scene: Scene) -> Drawn:
        return {"spacing": scene.spacing}

    def moves(self, drawn: Drawn, size: tuple[int, ...]) -> Sequence[Move]:
        wanted = as_tuple(self.spacing)
        if len(wanted) not in (1, len(size)):
            raise InputError(
                f"`spacing` has {len(wanted)} entries, but the image has {len(size)} spatial axes."
            )
        # The spacing is met exactly, so the last voxel may reach a little beyond the image, or stop short.
        steps = [
            min(new / old, side)
            for new, old, side in zip(wanted * len(size), drawn["spacing"], size, strict=False)
        ]
        canvas = tuple(math.ceil(side / step - 0.5 - 1e-6) for side, step in zip(size, steps, strict=True))
        axes = [(coordinate, step, 0.0) for coordinate, step in enumerate(reversed(steps))]
        return [Move(size, canvas, axes, interpolation=self.interpolation, antialias=self.antialias)]


def _fit_factor(size: Sequence[int], frame: Sequence[int], cover: bool = False) -> float:
    return (max if cover else min)(limit / side for side, limit in zip(size, frame, strict=True) if limit)


def _fitted_size(size: tuple[int, ...], frame: Sequence[int], cover: bool = False) -> list[int]:
    current = trailing_axes(size, frame)
    factor = _fit_factor(current, frame, cover)
    return [max(round(side * factor), 1) for side in current]


def _scaled_size(size: tuple[int, ...], factor: float) -> Drawn:
    height, width = (max(int(side * factor + 1e-9), 1) for side in size[-2:])
    return {"height": height, "width": width}
