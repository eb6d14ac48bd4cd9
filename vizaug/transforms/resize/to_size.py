"""Steps that change the scale."""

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
    crop_from_drawn,
    trailing_axes,
)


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
        wanted = self._target(size)
        trailing_axes(size, wanted)
        if self.convention is None:
            return [Move.resize(size, wanted, interpolation=self.interpolation, antialias=self.antialias)]
        method, wanted = get_resize_method(self.interpolation, self.convention), size[: -len(wanted)] + wanted
        sides = zip(size[::-1], wanted[::-1], strict=True)
        axes = [(coordinate, *method.geometry(*pair)) for coordinate, pair in enumerate(sides)]
        return [LibraryResizeMove(size, wanted, axes, (self.interpolation, self.convention))]

    def _target(self, size: tuple[int, ...]) -> tuple[int, ...]:
        if self.size is not None and len(as_tuple(self.size)) > 1:
            return as_tuple(self.size)
        if self.size is not None:
            size = _scaled(size, as_tuple(self.size)[0], min(size))
        if self.max_size is not None and (self.size is None or max(size) > self.max_size):
            size = _scaled(size, self.max_size, max(size))
        return size


@transform("Resize", example={"size": (384, 384), "scale": (0.25, 1.0)})
class RandomResizedCrop(Geometric):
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
        shares, cumulative = _area_distribution(width / height, as_tuple(self.scale), as_tuple(self.ratio))
        unit = dice.unit("scale")
        after = bisect.bisect(cumulative, unit)
        along = (unit - cumulative[after - 1]) / (cumulative[after] - cumulative[after - 1])
        share = shares[after - 1] + along * (shares[after] - shares[after - 1])
        ratio = math.exp(dice.uniform("ratio", _log_ratios(share, width / height, as_tuple(self.ratio))))
        area = share * height * width
        crop_height = min(max(round(math.sqrt(area / ratio)), 1), height)
        crop_width = min(max(round(math.sqrt(area * ratio)), 1), width)
        return {
            "top": dice.integer("top", 0, height - crop_height),
            "left": dice.integer("left", 0, width - crop_width),
            "height": crop_height,
            "width": crop_width,
        }

    def moves(self, drawn: Drawn, size: tuple[int, ...]) -> Sequence[Move]:
        crop = crop_from_drawn(drawn, size)
        options = {"interpolation": self.interpolation, "antialias": self.antialias}
        return [crop, Move.resize(crop.size, as_tuple(self.size), **options)]


def _scaled(size: tuple[int, ...], new: int, old: int) -> tuple[int, ...]:
    return tuple(max(side * new // old, 1) for side in size)


def _log_ratios(share: float, aspect: float, ratio: tuple[float, ...]) -> tuple[float, float]:
    """The allowed shapes in which a window with this share of the area fits the picture."""
    return math.log(max(ratio[0], aspect * share)), math.log(min(ratio[1], aspect / share))


@lru_cache(maxsize=4096)
def _area_distribution(
    aspect: float, scale: tuple[float, ...], ratio: tuple[float, ...]
) -> tuple[list[float], list[float]]:
    """Area shares, and the chance of at most each among windows that fit.

    Inverting this, rather than drawing until a window fits, keeps a slider from making the window jump.
    """
    largest = min(scale[1], 1, ratio[1] / aspect, aspect / ratio[0])
    shares = np.linspace(min(scale[0], largest), largest, 33)
    middles = (shares[1:] + shares[:-1]) / 2
    room = np.log(np.minimum(ratio[1], aspect / middles) / np.maximum(ratio[0], aspect * middles))
    cumulative = np.concatenate([[0], np.cumsum(room.clip(min=1e-12))])
    return shares.tolist(), (cumulative / cumulative[-1]).tolist()
