"""Crops whose window has a random size, or follows the boxes."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import Annotated, Any

import numpy as np

from vizaug.core.move import Move
from vizaug.core.seeds import Dice
from vizaug.pipeline.controls import Chance, Flag, Number, Size, Span
from vizaug.pipeline.registry import transform
from vizaug.pipeline.state import Scene
from vizaug.pipeline.trace import Drawn
from vizaug.pipeline.transform import Geometric
from vizaug.transforms.arguments import (
    Antialias,
    BorderName,
    Fill,
    InterpolationName,
    Ints,
    MultiSpan,
    Ranges,
    as_pairs,
    as_tuple,
    border_options,
    crop_from_drawn,
    require_2d,
)
from vizaug.transforms.crop_and_pad.crops import crop_margins
from vizaug.transforms.labels.boxes import box_corners
from vizaug.transforms.pixels import draw_integer

_SIDES = ("top", "right", "bottom", "left")
_ROUNDING = 1e-3  # of a box's edge, in pixels


@transform("Resize", example={"min_max_height": (100, 250), "size": (384, 384)})
class RandomSizedCrop(Geometric):
    """Crops a window of random height and position, and resizes it.

    Heights that do not fit the image are not drawn; if none is left, it takes the largest that fits.

    Args:
        min_max_height (low, high): The window's height, in pixels.
        size: The output's (height, width), in pixels.
        w2h_ratio: The window's width over its height.

    Example:
        >>> va.RandomSizedCrop((20, 40), size=(16, 16))(torch.rand(3, 48, 64)).shape
        torch.Size([3, 16, 16])
    """

    min_max_height: Annotated[Ints, Span(low=1, whole=True, slider=(1, 1024), unit="px")]
    size: Annotated[Ints, Size(lengths=(2,))]
    w2h_ratio: Annotated[float, Number(low=0, above_low=True, slider=(0.25, 4))] = 1.0
    interpolation: InterpolationName = "bilinear"
    antialias: Antialias = True

    def draw(self, dice: Dice, scene: Scene) -> Drawn:
        tall, wide = scene.size[-2:]
        most = max(min(tall, math.ceil((wide + 1) / self.w2h_ratio) - 1), 1)
        height = draw_integer(dice, "height", tuple(min(end, most) for end in as_tuple(self.min_max_height)))
        return _anywhere(dice, scene, height, min(max(int(height * self.w2h_ratio), 1), wide))

    def moves(self, drawn: Drawn, size: tuple[int, ...]) -> Sequence[Move]:
        crop = crop_from_drawn(drawn, size)
        options = {"interpolation": self.interpolation, "antialias": self.antialias}
        return [crop, Move.resize(crop.size, as_tuple(self.size), **options)]


@transform("Crop and pad", example={"percent": (-0.2, 0.2)})
class CropAndPad(Geometric):
    """Moves each side of the image by a random amount: below 0 it crops, and above 0 it pads.

    Give one number or range for all sides, or one for each of top, right, bottom and left. `px` and `percent`
    add up. At least one pixel of the image stays.

    Args:
        px (low, high): The amount in pixels.
        percent (low, high): The amount as a fraction of the height or the width.
        keep_size: Resize the result to the input's size.
        sample_independently: Draw for each side. If not, all sides move together.

    Example:
        >>> va.CropAndPad(px=(0, 2, 0, -1), keep_size=False)(torch.tensor([[1, 2, 3]]))
        tensor([[2, 3, 0, 0]])
    """

    px: Annotated[Ranges | None, MultiSpan(whole=True, parts=_SIDES, neutral=0, slider=(-128, 128))] = 0
    percent: Annotated[
        Ranges | None, MultiSpan(low=-1, high=10, parts=_SIDES, neutral=0, slider=(-0.5, 0.5))
    ] = 0.0
    keep_size: Annotated[bool, Flag()] = True
    sample_independently: Annotated[bool, Flag()] = True
    _: KW_ONLY
    interpolation: InterpolationName = "bilinear"
    antialias: Antialias = True
    fill: Fill = 0
    border: BorderName = "constant"
    p: Chance = 1.0

    def draw(self, dice: Dice, scene: Scene) -> Drawn:
        drawn = {}
        ranges = zip(_SIDES, scene.size[-2:] * 2, as_pairs(self.px), as_pairs(self.percent), strict=True)
        for side, length, pixels, shares in ranges:
            name = side if self.sample_independently else "all"
            drawn[side] = draw_integer(dice, f"px {name}", pixels) + int(length * dice.uniform(name, shares))
        for first, last, length in (("top", "bottom", scene.size[-2]), ("left", "right", scene.size[-1])):
            drawn[first] = max(drawn[first], 1 - length)
            drawn[last] = max(drawn[last], 1 - length - min(drawn[first], 0))
        return drawn

    def moves(self, drawn: Drawn, size: tuple[int, ...]) -> Sequence[Move]:
        # Two moves, so that a mirrored border shows nothing that was cut off.
        moves = [_grown(size, {side: min(by, 0) for side, by in drawn.items()})]
        if max(drawn.values()) > 0:
            outwards = {side: max(by, 0) for side, by in drawn.items()}
            moves.append(_grown(moves[-1].size, outwards, **border_options(self.border, self.fill)))
        if self.keep_size and moves[-1].size != size:
            options = {"interpolation": self.interpolation, "antialias": self.antialias}
            moves.append(Move.resize(moves[-1].size, size[-2:], **options))
        return moves


@transform("Crop and pad", example={"erosion_rate": 0.3})
class BBoxSafeRandomCrop(Geometric):
    """Crops a window of random size that holds all the boxes. Put a `Resize` after it for a fixed size.

    A single box is always kept whole. Without boxes, the window has the image's proportions, and at least 1 -
    `erosion_rate` of its sides.

    Args:
        erosion_rate: The fraction of the boxes' joint width and height that may be cut off.

    Example:
        >>> sample = va.Sample(torch.rand(3, 64, 64), boxes=[[20, 20, 40, 30]])
        >>> va.BBoxSafeRandomCrop()(sample, seed=0).boxes
        tensor([[ 1., 10., 21., 20.]])
    """

    erosion_rate: Annotated[float, Number(low=0, high=1)] = 0.0
    _: KW_ONLY
    p: Chance = 1.0

    def draw(self, dice: Dice, scene: Scene) -> Drawn:
        (tall, wide), ends = require_2d(scene.size), box_corners(scene)
        if not len(ends) or self.erosion_rate == 1:
            height = dice.integer("height", max(int(tall * (1 - self.erosion_rate)), 1), tall)
            return _anywhere(dice, scene, height, max(height * wide // tall, 1))
        low, high = ends[:, 0].min(0), ends[:, 1].max(0)
        spare = (high - low) * self.erosion_rate / 2 * (len(ends) > 1)
        drawn: dict[str, int] = {}
        axes = (("top", "height", 1, tall), ("left", "width", 0, wide))
        for start, extent, axis, side in axes:
            first = dice.integer(start, 0, min(int(low[axis] + spare[axis] + _ROUNDING), side - 1))
            least = min(max(math.ceil(high[axis] - spare[axis] - _ROUNDING), first + 1), side)
            drawn |= {start: first, extent: dice.integer(extent, least, side) - first}
        return drawn

    def moves(self, drawn: Drawn, size: tuple[int, ...]) -> Sequence[Move]:
        return [crop_from_drawn(drawn, size)]


@transform("Crop and pad", example={"crop_size": (224, 224)})
class AtLeastOneBBoxRandomCrop(Geometric):
    """Crops a window of a fixed size around a random box.

    A box that is larger than the window fills it. Without boxes, the window lies anywhere.

    Args:
        crop_size: The window's (height, width), in pixels.
        erosion_factor: The fraction of that box's width and height that may be cut off.

    Example:
        >>> sample = va.Sample(torch.rand(3, 64, 64), boxes=[[50, 50, 60, 60]])
        >>> va.AtLeastOneBBoxRandomCrop(16)(sample, seed=0).boxes
        tensor([[ 5.,  6., 15., 16.]])
    """

    crop_size: Annotated[Ints, Size(lengths=(2,))]
    erosion_factor: Annotated[float, Number(low=0, high=1)] = 0.0

    def draw(self, dice: Dice, scene: Scene) -> Drawn:
        height, width = as_tuple(self.crop_size)
        margins, ends = crop_margins(require_2d(scene.size), (height, width)), box_corners(scene)
        if not len(ends):
            return _anywhere(dice, scene, height, width)
        low, high = ends[dice.integer("box", 0, len(ends) - 1), :, ::-1]
        held = (high - low) * (1 - self.erosion_factor)
        firsts, lasts = np.ceil(low + held - (height, width) - _ROUNDING), np.floor(high - held + _ROUNDING)
        starts = {
            side: dice.integer(side, *sorted(int(np.clip(end, 0, margin)) for end in span))
            for (side, margin), *span in zip(margins.items(), firsts, lasts, strict=True)
        }
        return {**starts, "height": height, "width": width}

    def moves(self, drawn: Drawn, size: tuple[int, ...]) -> Sequence[Move]:
        return [crop_from_drawn(drawn, size)]


def _anywhere(dice: Dice, scene: Scene, height: int, width: int) -> Drawn:
    return {
        "top": dice.integer("top", 0, scene.size[-2] - height),
        "left": dice.integer("left", 0, scene.size[-1] - width),
        "height": height,
        "width": width,
    }


def _grown(size: tuple[int, ...], by: Drawn, **options: Any) -> Move:
    canvas = (size[-2] + by["top"] + by["bottom"], size[-1] + by["left"] + by["right"])
    return Move.window(size, (-by["top"], -by["left"]), canvas, **options)
