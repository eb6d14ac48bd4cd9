"""Crops whose window has a random size, or depends on the bounding boxes."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any

import numpy as np

from vizaug.core.errors import InputError
from vizaug.core.move import Move
from vizaug.core.seeds import Dice
from vizaug.core.tensors import upload
from vizaug.pipeline.controls import Chance, Flag, Number, Numbers, Size
from vizaug.pipeline.registry import transform
from vizaug.pipeline.state import SampleState, Scene
from vizaug.pipeline.trace import Drawn
from vizaug.pipeline.transform import Geometric
from vizaug.transforms.arguments import (
    Antialias,
    BorderName,
    Fill,
    Floats,
    InterpolationName,
    Ints,
    MultiSpan,
    Ranges,
    as_pairs,
    as_tuple,
    border_options,
    require_2d,
)
from vizaug.transforms.crop_and_pad.crops import WindowCropBase, crop_margins, draw_window
from vizaug.transforms.pixels import draw_integer

_SIDES = ("top", "right", "bottom", "left")
_ROUNDING = 1e-3  # the rounding error allowed in a box's edge, in pixels
_MAX_ROUNDS = 20  # torchvision has no limit, and hangs if no allowed window can hold an object
_SSD_OVERLAPS = (0.0, 0.1, 0.3, 0.5, 0.7, 0.9, 1.0)


@dataclass(frozen=True, eq=False)
class IoUThresholds(Numbers):
    """IoU thresholds. None means those of SSD, as in torchvision."""

    def coerce(self, value: Any) -> Any:
        return super().coerce(_SSD_OVERLAPS if value is None else value)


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
        for side, length, pixels, fractions in ranges:
            name = side if self.sample_independently else "all"
            drawn[side] = draw_integer(dice, f"px {name}", pixels) + int(
                length * dice.uniform(name, fractions)
            )
        for first, last, length in (("top", "bottom", scene.size[-2]), ("left", "right", scene.size[-1])):
            drawn[first] = max(drawn[first], 1 - length)
            drawn[last] = max(drawn[last], 1 - length - min(drawn[first], 0))
        return drawn

    def moves(self, drawn: Drawn, size: tuple[int, ...]) -> Sequence[Move]:
        # Two moves, so that a mirrored border shows nothing that was cut off.
        moves = [_move_sides(size, {side: min(amount, 0) for side, amount in drawn.items()})]
        if max(drawn.values()) > 0:
            outwards = {side: max(amount, 0) for side, amount in drawn.items()}
            moves.append(_move_sides(moves[-1].size, outwards, **border_options(self.border, self.fill)))
        if self.keep_size and moves[-1].size != size:
            options = {"interpolation": self.interpolation, "antialias": self.antialias}
            moves.append(Move.resize(moves[-1].size, size[-2:], **options))
        return moves


@transform("Crop and pad", example={"erosion_rate": 0.3})
class BBoxSafeRandomCrop(WindowCropBase):
    """Crops a window of random size that holds all the boxes. Put a `Resize` after it for a fixed size.

    A single box is always kept whole. Without boxes, the window has the image's proportions, and at least
    1 - `erosion_rate` of its sides.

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
        (full_height, full_width), corners = require_2d(scene.size), _box_corners(scene)
        if not len(corners) or self.erosion_rate == 1:
            height = dice.integer("height", max(int(full_height * (1 - self.erosion_rate)), 1), full_height)
            return draw_window(dice, scene.size, height, max(height * full_width // full_height, 1))
        low, high = corners[:, 0].min(0), corners[:, 1].max(0)
        slack = (high - low) * self.erosion_rate / 2 * (len(corners) > 1)
        drawn: dict[str, int] = {}
        axes = (("top", "height", 1, full_height), ("left", "width", 0, full_width))
        for start, extent, axis, side in axes:
            first = dice.integer(start, 0, min(int(low[axis] + slack[axis] + _ROUNDING), side - 1))
            min_end = min(max(math.ceil(high[axis] - slack[axis] - _ROUNDING), first + 1), side)
            drawn |= {start: first, extent: dice.integer(extent, min_end, side) - first}
        return drawn


@transform("Crop and pad", example={"crop_size": (224, 224)})
class AtLeastOneBBoxRandomCrop(WindowCropBase):
    """Crops a fixed-size window around a random box.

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
        margins, corners = crop_margins(require_2d(scene.size), (height, width)), _box_corners(scene)
        if not len(corners):
            return draw_window(dice, scene.size, height, width)
        low, high = corners[dice.integer("box", 0, len(corners) - 1), :, ::-1]
        kept = (high - low) * (1 - self.erosion_factor)
        firsts, lasts = np.ceil(low + kept - (height, width) - _ROUNDING), np.floor(high - kept + _ROUNDING)
        starts = {
            side: dice.integer(side, *sorted(int(np.clip(end, 0, margin)) for end in span))
            for (side, margin), *span in zip(margins.items(), firsts, lasts, strict=True)
        }
        return {**starts, "height": height, "width": width}


@transform("Crop and pad", example={"sampler_options": (0.0, 0.1)})
class RandomIoUCrop(WindowCropBase):
    """Crops a window that holds some boxes' centres and overlaps one of them enough, as in SSD.

    A box whose centre is left out loses its area; `SanitizeBoundingBoxes` then drops it. An image without
    objects, or for which no window is found, stays whole.

    Args:
        min_scale: The window's minimum fraction of each side.
        max_scale: Its maximum fraction.
        min_aspect_ratio: Its minimum width over height.
        max_aspect_ratio: Its maximum width over height.
        sampler_options: The minimum overlaps (IoU) to choose from; 1 leaves the image whole.
        trials: The number of windows tried for each overlap.

    Example:
        >>> sample = va.Sample(torch.rand(3, 64, 64), boxes=[[10, 10, 40, 40]])
        >>> va.RandomIoUCrop(sampler_options=[0.5])(sample, seed=0).size
        (28, 41)
    """

    min_scale: Annotated[float, Number(low=0.01, high=1)] = 0.3
    max_scale: Annotated[float, Number(low=0.01, high=1)] = 1.0
    min_aspect_ratio: Annotated[float, Number(low=0, slider=(0.1, 1))] = 0.5
    max_aspect_ratio: Annotated[float, Number(low=0, slider=(1, 5))] = 2.0
    sampler_options: Annotated[Floats | None, IoUThresholds(low=0, advanced=True)] = _SSD_OVERLAPS
    trials: Annotated[int, Number(low=1, high=1000, whole=True, advanced=True)] = 40

    def draw(self, dice: Dice, scene: Scene) -> Drawn:
        height, width = require_2d(scene.size)
        if scene.boxes() is None:
            raise InputError("This step needs boxes. Pass a Sample that has them, or use RandomResizedCrop.")
        options, corners = as_tuple(self.sampler_options), _box_corners(scene)
        for attempt in range(_MAX_ROUNDS if len(corners) else 0):
            min_iou = options[dice.integer(f"overlap {attempt}", 0, len(options) - 1)]
            if min_iou >= 1:
                break
            if window := self._find_window(
                dice.bits(f"windows {attempt}"), corners, (width, height), min_iou
            ):
                return window
        return {"top": 0, "left": 0, "height": height, "width": width}

    def _find_window(
        self, seed: int, corners: np.ndarray, extent: tuple[int, int], min_iou: float
    ) -> Drawn | None:
        """The first of `trials` random windows whose shape and overlap are allowed."""
        uniform = np.random.PCG64(seed).random_raw((self.trials, 2, 2)) / 2**64
        scales = self.min_scale + (self.max_scale - self.min_scale) * uniform[:, 0]
        sides = np.floor(scales * extent).clip(min=1)
        low = np.floor((extent - sides) * uniform[:, 1])[:, None]
        high = low + sides[:, None]
        centres = corners.mean(1)
        inside = ((low < centres) & (centres < high)).all(-1)
        starts, stops = corners[:, 0], corners[:, 1]
        intersections = (np.minimum(high, stops) - np.maximum(low, starts)).clip(min=0).prod(-1)
        overlaps = intersections / (sides.prod(-1)[:, None] + (stops - starts).prod(-1) - intersections)
        ratios = sides[:, 0] / sides[:, 1]
        allowed = (self.min_aspect_ratio <= ratios) & (ratios <= self.max_aspect_ratio)
        for trial in np.flatnonzero(allowed & (inside & (overlaps >= min_iou)).any(1))[:1]:
            left, top, width, height = map(int, (*low[trial, 0], *sides[trial]))
            return {"top": top, "left": left, "height": height, "width": width}
        return None

    def _apply_batch(self, drawn: dict[SampleState, Drawn], key: str) -> None:
        for state, params in drawn.items():
            boxes = state.boxes()
            assert boxes is not None
            assert state.base_sample is not None
            assert state.base_sample.boxes is not None
            start, extent = upload(
                [[params["left"], params["top"]], [params["width"], params["height"]]], boxes.device
            )
            within = (boxes[:, :2] + boxes[:, 2:]) / 2 - start
            inside = ((within > 0) & (within < extent)).all(1)
            state.base_sample = state.base_sample._replace_unchecked(
                boxes=state.base_sample.boxes * inside[:, None]
            )
        super()._apply_batch(drawn, key)


def _box_corners(scene: Scene) -> np.ndarray:
    """The (N, 2, 2) low and high (x, y) of the boxes that have an area, on the CPU."""
    boxes = scene.boxes()
    if boxes is None:
        return np.zeros((0, 2, 2))
    corners: np.ndarray = boxes.detach().cpu().double().numpy().reshape(-1, 2, 2)
    return corners[np.flatnonzero((corners[:, 1] > corners[:, 0]).all(1))]


def _move_sides(size: tuple[int, ...], amounts: Drawn, **options: Any) -> Move:
    canvas = (size[-2] + amounts["top"] + amounts["bottom"], size[-1] + amounts["left"] + amounts["right"])
    return Move.window(size, (-amounts["top"], -amounts["left"]), canvas, **options)
