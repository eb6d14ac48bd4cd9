"""Padding. It copies whole pixels, so it is exact for any dtype."""

import math
import operator
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any

import torch

from vizaug.core.limits import check_allocation
from vizaug.core.move import Move
from vizaug.core.seeds import Dice
from vizaug.core.tensors import view_as_dtype, view_as_signed
from vizaug.pipeline.batch import Batch
from vizaug.pipeline.controls import Chance, Choice, Number, Size, Span
from vizaug.pipeline.registry import transform
from vizaug.pipeline.state import SampleState, Scene, map_batches
from vizaug.pipeline.trace import Drawn
from vizaug.pipeline.transform import Geometric
from vizaug.transforms.arguments import (
    BorderName,
    Fill,
    Floats,
    Ints,
    as_tuple,
    border_options,
    trailing_axes,
)
from vizaug.transforms.crop_and_pad.crops import draw_window


@dataclass(frozen=True, eq=False)
class MinSize(Size):
    """A minimum size. Fractional sides are rounded up."""

    def coerce(self, value: Any) -> Any:
        sides = super().coerce(value)
        if not isinstance(sides, tuple):
            return sides
        return tuple(
            math.ceil(side) if isinstance(side, float) and math.isfinite(side) else side for side in sides
        )


# The fraction of the padding that goes at the (top, left).
_CORNERS = {"top_left": (0, 0), "top_right": (0, 1), "bottom_left": (1, 0), "bottom_right": (1, 1)}
Position = Annotated[
    str,
    Choice(
        "Where the image lies. At the top left, coordinates stay. A volume's first axis follows the rows.",
        ("center", *_CORNERS, "random"),
        labels=("centre", "top left", "top right", "bottom left", "bottom right", "random"),
    ),
]
OddPixel = Annotated[
    str,
    Choice(
        "The side of a centred image that takes an odd pixel. Albumentations and MONAI put it after.",
        ("before", "after"),
        advanced=True,
    ),
]


@dataclass(frozen=True, repr=False)
class PadBase(Geometric):
    """A step that puts the image on a larger canvas."""

    _: KW_ONLY
    position: Position = "center"
    odd_pixel: OddPixel = "before"
    fill: Fill = 0
    border: BorderName = "constant"

    def _padded_size(self, size: tuple[int, ...]) -> tuple[int, ...]:
        raise NotImplementedError

    def draw(self, dice: Dice, scene: Scene) -> Drawn:
        if self.position != "random":
            return {}
        margins = enumerate(map(operator.sub, self._padded_size(scene.size), scene.size))
        return {"before": tuple(dice.integer(f"before {axis}", 0, margin) for axis, margin in margins)}

    def moves(self, drawn: Drawn, size: tuple[int, ...]) -> Sequence[Move]:
        padded = self._padded_size(size)
        margins = list(map(operator.sub, padded, size))
        if self.position == "center":
            start = [-((margin + (self.odd_pixel == "before")) // 2) for margin in margins]
        elif self.position in _CORNERS:
            down, across = _CORNERS[self.position]
            start = [*(-margin * down for margin in margins[:-1]), -margins[-1] * across]
        else:
            start = [-pixels for pixels in drawn["before"]]
        return [Move.window(size, start, padded, **border_options(self.border, self.fill))]


@transform("Crop and pad", example={"size": (640, 640)})
class Pad(PadBase):
    """Pads up to a size, and never crops. By default the image is centred, and an odd pixel goes before.

    If `size` reaches the channel axis, the image gains channels of zeros; the mask never does.

    Args:
        size: The minimum size of the last axes in pixels, such as (height, width).

    Example:
        >>> va.Pad((1, 5))(torch.tensor([[1, 2]]))
        tensor([[0, 0, 1, 2, 0]])
    """

    size: Annotated[Ints, MinSize(low=0, lengths=(1, 2, 3, 4), slider=(1, 2048))]

    def _padded_size(self, size: tuple[int, ...]) -> tuple[int, ...]:
        wanted = as_tuple(self.size)
        if len(wanted) > len(size) + 1:
            trailing_axes(size, wanted)
        return tuple(map(max, size, (0, 0, *wanted)[-len(size) :]))

    def _apply_batch(self, drawn: dict[SampleState, Drawn], key: str) -> None:
        super()._apply_batch(drawn, key)
        wanted = as_tuple(self.size)
        lacking = [
            state for state in drawn if len(wanted) > len(state.size) and state.batch.channels < wanted[0]
        ]
        if lacking:
            images = (image for state in lacking for image in state.extra_images.values())
            lacking += [image for image in images if image.channels < wanted[0]]
            map_batches(lacking, lambda batch, _: _pad_channels(batch, wanted[0]))


@transform("Crop and pad", example={"multiple": 100})
class PadToMultiple(PadBase):
    """Pads until every side is a multiple of a number, as a network that downsamples needs.

    Args:
        multiple: That number, in pixels.

    Example:
        >>> va.PadToMultiple(32)(torch.rand(3, 50, 70)).shape
        torch.Size([3, 64, 96])
    """

    multiple: Annotated[int, Number(low=1, whole=True, slider=(1, 256), unit="px")]

    def _padded_size(self, size: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(-(-side // self.multiple) * self.multiple for side in size)


@transform("Crop and pad", example={"side_range": (1.0, 2.0), "p": 1.0})
class RandomZoomOut(Geometric):
    """Puts the image at a random position on a larger canvas, as in SSD.

    Args:
        side_range (low, high): The canvas's sides over the image's.

    Example:
        >>> va.RandomZoomOut(side_range=(2, 3), p=1)(torch.rand(3, 20, 30), seed=0).shape
        torch.Size([3, 40, 60])
    """

    fill: Fill = 0
    side_range: Annotated[Floats, Span(low=1, slider=(1, 4))] = (1.0, 4.0)
    p: Chance = 0.5
    _: KW_ONLY
    border: BorderName = "constant"

    def draw(self, dice: Dice, scene: Scene) -> Drawn:
        factor = dice.uniform("side", self.side_range)
        height, width = (int(side * factor) for side in scene.size[-2:])
        offsets = draw_window(dice, (height, width), *scene.size[-2:])  # of the image on the canvas
        return {**offsets, "height": height, "width": width}

    def moves(self, drawn: Drawn, size: tuple[int, ...]) -> Sequence[Move]:
        start, canvas = (-drawn["top"], -drawn["left"]), (drawn["height"], drawn["width"])
        return [Move.window(size, start, canvas, **border_options(self.border, self.fill))]


def _pad_channels(batch: Batch, channels: int) -> Batch:
    check_allocation(4 * channels * math.prod(batch.size), f"An image of {channels} channels")
    images = view_as_signed(batch.images())
    missing = channels - batch.channels
    before, after = (
        images.new_zeros((batch.count, count, *batch.size)) for count in (-(-missing // 2), missing // 2)
    )
    return batch.from_user_layout(
        view_as_dtype(torch.cat([before, images, after], dim=1), batch.dtype), batch.to_user_layout()[1]
    )
