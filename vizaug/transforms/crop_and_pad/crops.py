"""Crops of a fixed size. They copy whole pixels, so they are exact for any dtype."""

import math
import operator
from collections.abc import Sequence
from typing import Annotated

from vizaug.core.errors import InputError, format_size
from vizaug.core.move import Move
from vizaug.core.seeds import Dice
from vizaug.pipeline.controls import Choice, Flag, Numbers, Size
from vizaug.pipeline.registry import transform
from vizaug.pipeline.state import Scene
from vizaug.pipeline.trace import Drawn
from vizaug.pipeline.transform import Geometric
from vizaug.transforms.arguments import BorderName, Fill, Ints, as_tuple, border_options, trailing_axes

CropSize = Annotated[Ints, Size()]

OFFSET_NAMES = ("front", "top", "left")
# For each `crop_type` of SpecialCrop, the fraction of the margin at the (front, top, left).
_ANCHORS = {0: (0.5, 0.5, 0.5), 1: (0.5, 0, 0), 2: (0.5, 0, 1), 3: (0.5, 1, 1), 4: (0.5, 1, 0)}


@transform("Crop and pad", example={"crop_size": (224, 224)})
class RandomCrop(Geometric):
    """Crops a window of a fixed size at a random position, after optional padding.

    Args:
        crop_size: The window's (height, width) in pixels, or its three sides in a volume.
        padding: Pixels added first: on all sides, as (across, down), or as (left, top, right, bottom).
        pad_if_needed: Pad an image that is too small, at a random position.

    Example:
        >>> image, mask = va.RandomCrop(32, padding=4)(torch.rand(3, 32, 48), torch.zeros(32, 48).long())
        >>> image.shape, mask.shape
        (torch.Size([3, 32, 32]), torch.Size([32, 32]))
    """

    crop_size: CropSize
    padding: Annotated[
        Ints | None, Numbers(low=0, whole=True, lengths=(1, 2, 4), neutral=0, slider=(0, 128), unit="px")
    ] = None
    pad_if_needed: Annotated[bool, Flag()] = False
    fill: Fill = 0
    padding_mode: BorderName = "constant"

    def draw(self, dice: Dice, scene: Scene) -> Drawn:
        """The window's offsets in the unpadded image, which are negative within the padding."""
        crop_size, padding = as_tuple(self.crop_size), as_tuple(self.padding)
        left, top, right, bottom = padding * (4 // len(padding))
        depth = padding[0] if len(padding) == 1 else 0
        before, added = (depth, top, left), (2 * depth, top + bottom, left + right)
        size, drawn = trailing_axes(scene.size, crop_size), {}
        for axis in range(-len(size), 0):
            name, margin = OFFSET_NAMES[axis], size[axis] + added[axis] - crop_size[axis]
            if margin < 0 and not self.pad_if_needed:
                raise _too_small(tuple(map(operator.add, size, added[-len(size) :])), crop_size)
            offset = dice.integer(name, 0, margin) if margin >= 0 else dice.integer(name, margin, 0)
            drawn[name] = offset - before[axis]
        return drawn

    def moves(self, drawn: Drawn, size: tuple[int, ...]) -> Sequence[Move]:
        pads = self.pad_if_needed or any(as_tuple(self.padding))
        options = border_options(self.padding_mode, self.fill) if pads else {}
        return [Move.window(size, list(drawn.values()), as_tuple(self.crop_size), **options)]


@transform("Crop and pad", example={"size": (224, 224)})
class CenterCrop(Geometric):
    """Crops a window from the centre, and pads with zeros if the image is too small.

    An odd margin is rounded as in torchvision: a half goes to the even number.

    Args:
        size: The window's (height, width) in pixels, or its three sides in a volume.

    Example:
        >>> va.CenterCrop((1, 3))(torch.tensor([[1, 2, 3, 4, 5]]))
        tensor([[2, 3, 4]])
    """

    size: CropSize

    def moves(self, drawn: Drawn, size: tuple[int, ...]) -> Sequence[Move]:
        wanted = as_tuple(self.size)
        margins = list(map(operator.sub, trailing_axes(size, wanted), wanted))
        start = [round(margin / 2) if margin >= 0 else -(-margin // 2) for margin in margins]
        return [Move.window(size, start, wanted, fill=(0.0,) if min(margins) < 0 else None)]


@transform("Crop and pad", example={"crop_size": (224, 224)})
class SpecialCrop(Geometric):
    """Crops a window from the centre or a corner.

    With an odd margin the centre rounds up, so it undoes `Pad` exactly. A volume's first axis is centred.

    Args:
        crop_size: The window's (height, width) in pixels, or its three sides in a volume.
        crop_type: 0 is the centre, and 1, 2, 3 and 4 are the corners, clockwise from the top
            left.

    Example:
        >>> va.SpecialCrop((1, 2), crop_type=3)(torch.tensor([[1, 2, 3], [4, 5, 6]]))
        tensor([[5, 6]])
    """

    crop_size: CropSize
    crop_type: Annotated[
        int,
        Choice(
            options=tuple(_ANCHORS), labels=("centre", "top left", "top right", "bottom right", "bottom left")
        ),
    ] = 0

    def moves(self, drawn: Drawn, size: tuple[int, ...]) -> Sequence[Move]:
        fractions = dict(zip(OFFSET_NAMES, _ANCHORS[self.crop_type], strict=True))
        margins = crop_margins(size, as_tuple(self.crop_size))
        start = [math.ceil(margin * fractions[side]) for side, margin in margins.items()]
        return [Move.window(size, start, as_tuple(self.crop_size))]


def crop_margins(size: tuple[int, ...], crop_size: tuple[int, ...]) -> dict[str, int]:
    """How much longer than the crop each axis is, keyed by "front", "top" and "left"."""
    current = trailing_axes(size, crop_size)
    margins = list(map(operator.sub, current, crop_size))
    if min(margins) < 0:
        raise _too_small(current, crop_size)
    return dict(zip(OFFSET_NAMES[-len(margins) :], margins, strict=True))


def _too_small(size: tuple[int, ...], crop_size: tuple[int, ...]) -> InputError:
    return InputError(
        f"The crop is {format_size(crop_size)}, but the image is only {format_size(size)} here. "
        "Make the crop smaller, or pad or resize before it."
    )


def draw_window(dice: Dice, size: tuple[int, ...], height: int, width: int) -> Drawn:
    """A window at a uniformly random position in the last two axes of `size`."""
    top, left = dice.integer("top", 0, size[-2] - height), dice.integer("left", 0, size[-1] - width)
    return {"top": top, "left": left, "height": height, "width": width}


class WindowCropBase(Geometric):
    """A step that crops the window that its `draw` returns: `top`, `left`, `height` and `width`."""

    def moves(self, drawn: Drawn, size: tuple[int, ...]) -> Sequence[Move]:
        return [Move.window(size, (drawn["top"], drawn["left"]), (drawn["height"], drawn["width"]))]
