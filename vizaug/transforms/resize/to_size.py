"""Resizes to a given size, of the whole image or of a random crop."""

import bisect
import math
from collections.abc import Sequence
from dataclasses import KW_ONLY
from functools import lru_cache
from typing import Annotated

import numpy as np

from vizaug.core.move import LibraryResizeMove, Move
from vizaug.core.seeds import Dice
from vizaug.ops.resizing.conventions import CONVENTIONS, MODES, get_resize_method
from vizaug.pipeline.controls import Choice, Number, Size, Span
from vizaug.pipeline.registry import transform
from vizaug.pipeline.state import Scene
from vizaug.pipeline.trace import Drawn
from vizaug.pipeline.transform import Geometric
from vizaug.transforms.arguments import (
    PILLOW_FILTERS,
    Antialias,
    Floats,
    InterpolationName,
    Ints,
    as_tuple,
    trailing_axes,
)
from vizaug.transforms.crop_and_pad.crops import WindowCropBase, draw_window
from vizaug.transforms.pixels import draw_integer


@transform("Resize", example={"size": (256, 256)})
class Resize(Geometric):
    """Resizes to a size. A single number is the shorter side, and keeps the proportions.

    With a `convention`, the image is what `vizaug.resize` gives, rounded if it holds integers, and the
    convention decides on antialiasing. Masks and objects follow wherever that convention puts the image.

    Args:
        size: (height, width) in pixels, or one number for the shorter side.
        interpolation: "nearest", "nearest-exact", "bilinear" or "bicubic". The first two differ only under a
            convention.
        max_size: The maximum length of the longer side, if `size` is one number or None.
        convention: Reproduce another library's resize, such as "pillow", to match the code that serves the
            model.

    Example:
        >>> va.Resize(32)(torch.rand(3, 64, 96)).shape
        torch.Size([3, 32, 48])
    """

    size: Annotated[Ints | None, Size(lengths=(1, 2, 3), repeat=1, optional=True)]
    interpolation: Annotated[str, Choice(options=MODES, aliases=PILLOW_FILTERS, advanced=True)] = "bilinear"
    max_size: Annotated[int | None, Number(low=1, whole=True, optional=True, advanced=True)] = None
    antialias: Antialias = True
    _: KW_ONLY
    convention: Annotated[str | None, Choice(options=tuple(CONVENTIONS), optional=True, advanced=True)] = None

    def __post_init__(self) -> None:
        if self.convention is not None:
            get_resize_method(self.interpolation, self.convention)
        elif self.interpolation == "nearest-exact":
            object.__setattr__(self, "interpolation", "nearest")
        if self.size is None and self.max_size is None:
            raise ValueError("Give `size`, `max_size` or both.")
        if self.max_size is not None and self.size is not None and len(as_tuple(self.size)) > 1:
            raise ValueError("`max_size` needs one number as `size`, since (height, width) fixes both sides.")

    def moves(self, drawn: Drawn, size: tuple[int, ...]) -> Sequence[Move]:
        wanted = self._output_size(size)
        trailing_axes(size, wanted)
        if self.convention is None:
            return [Move.resize(size, wanted, interpolation=self.interpolation, antialias=self.antialias)]
        method, wanted = get_resize_method(self.interpolation, self.convention), size[: -len(wanted)] + wanted
        sides = zip(size[::-1], wanted[::-1], strict=True)
        axes = [(coordinate, *method.geometry(*pair)) for coordinate, pair in enumerate(sides)]
        return [LibraryResizeMove(size, wanted, axes, (self.interpolation, self.convention))]

    def _output_size(self, size: tuple[int, ...]) -> tuple[int, ...]:
        if self.size is not None:
            wanted = as_tuple(self.size)
            if len(wanted) > 1:
                return wanted
            size = _scale_sides(size, wanted[0], min(size))
        if self.max_size is not None and (self.size is None or max(size) > self.max_size):
            size = _scale_sides(size, self.max_size, max(size))
        return size


class ResizedCropBase(WindowCropBase):
    """A crop that is then resized. Subclasses declare `size`, `interpolation` and `antialias`."""

    def moves(self, drawn: Drawn, size: tuple[int, ...]) -> Sequence[Move]:
        (crop,), own = super().moves(drawn, size), vars(self)
        interpolation, antialias = own["interpolation"], own["antialias"]
        return [crop, Move.resize(crop.size, own["size"], interpolation=interpolation, antialias=antialias)]


@transform("Resize", example={"size": (384, 384), "scale": (0.25, 1.0)})
class RandomResizedCrop(ResizedCropBase):
    """Crops a window of random area, shape and position, and resizes it.

    Windows are as likely as in torchvision, which draws until one fits. If none can, it takes the largest
    window whose shape is allowed.

    Args:
        size: The output's (height, width), in pixels.
        scale (low, high): The window's fraction of the image's area.
        ratio (low, high): The window's width over its height.

    Example:
        >>> va.RandomResizedCrop(32, scale=(0.5, 1))(torch.rand(3, 64, 96)).shape
        torch.Size([3, 32, 32])
    """

    size: Annotated[Ints, Size(lengths=(2,))]
    scale: Annotated[Floats, Span(low=0, above_low=True, slider=(0.01, 1))] = (0.08, 1.0)
    ratio: Annotated[Floats, Span(low=0, above_low=True, slider=(0.25, 4))] = (3 / 4, 4 / 3)
    interpolation: InterpolationName = "bilinear"
    antialias: Antialias = True

    def draw(self, dice: Dice, scene: Scene) -> Drawn:
        height, width = scene.size[-2:]
        aspect, ratios = width / height, as_tuple(self.ratio)
        fractions, cumulative = _area_distribution(aspect, as_tuple(self.scale), ratios)
        unit = dice.unit("scale")
        after = bisect.bisect(cumulative, unit)
        along = (unit - cumulative[after - 1]) / (cumulative[after] - cumulative[after - 1])
        fraction = fractions[after - 1] + along * (fractions[after] - fractions[after - 1])
        ratio = math.exp(dice.uniform("ratio", _log_ratios(fraction, aspect, ratios)))
        area = fraction * height * width
        crop_height = min(round(math.sqrt(area / ratio)) or 1, height)
        crop_width = min(round(math.sqrt(area * ratio)) or 1, width)
        return draw_window(dice, scene.size, crop_height, crop_width)


@transform("Resize", example={"min_max_height": (100, 250), "size": (384, 384)})
class RandomSizedCrop(ResizedCropBase):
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
        full_height, full_width = scene.size[-2:]
        limit = max(min(full_height, math.ceil((full_width + 1) / self.w2h_ratio) - 1), 1)
        height = draw_integer(dice, "height", tuple(min(end, limit) for end in as_tuple(self.min_max_height)))
        return draw_window(dice, scene.size, height, min(max(int(height * self.w2h_ratio), 1), full_width))


def _scale_sides(size: tuple[int, ...], new: int, old: int) -> tuple[int, ...]:
    return tuple([side * new // old or 1 for side in size])


def _log_ratios(fraction: float, aspect: float, ratio: tuple[float, ...]) -> tuple[float, float]:
    """The range of allowed log aspect ratios at which a window with this fraction of the area fits."""
    return math.log(max(ratio[0], aspect * fraction)), math.log(min(ratio[1], aspect / fraction))


@lru_cache(maxsize=4096)
def _area_distribution(
    aspect: float, scale: tuple[float, ...], ratio: tuple[float, ...]
) -> tuple[list[float], list[float]]:
    """Area fractions, and their cumulative distribution among the windows that fit.

    Inverting this, unlike drawing until a window fits, moves the window smoothly as a slider moves.
    """
    largest = min(scale[1], 1, ratio[1] / aspect, aspect / ratio[0])
    fractions = np.linspace(min(scale[0], largest), largest, 33)
    middles = (fractions[1:] + fractions[:-1]) / 2
    densities = np.log(np.minimum(ratio[1], aspect / middles) / np.maximum(ratio[0], aspect * middles))
    cumulative = np.concatenate([[0], np.cumsum(densities.clip(min=1e-12))])
    return fractions.tolist(), (cumulative / cumulative[-1]).tolist()
