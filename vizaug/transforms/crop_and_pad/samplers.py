"""Crops that are placed by TensorFlow's random generator, or by the classes in the mask."""

from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import Annotated

from vizaug.core.errors import InputError
from vizaug.core.move import Move
from vizaug.core.seeds import Dice
from vizaug.patches.class_sampling import ClassPixelSampler
from vizaug.patches.tensorflow import stateless_offsets
from vizaug.pipeline.controls import Flag, Numbers
from vizaug.pipeline.registry import transform
from vizaug.pipeline.state import Scene
from vizaug.pipeline.trace import Drawn
from vizaug.pipeline.transform import Geometric
from vizaug.transforms.arguments import Fill, as_tuple, trailing_axes
from vizaug.transforms.crop_and_pad.crops import OFFSET_NAMES, CropSize, crop_margins


@transform("Crop and pad", example={"crop_size": (224, 224)})
class StatelessRandomCrop(Geometric):
    """Crops the same window as TensorFlow's `stateless_random_crop` does for two seed integers.

    Args:
        crop_size: The window's (height, width) in pixels, or its three sides in a volume.
        seeds: Those integers: the window then depends only on the sizes. By default they are drawn for each
            sample, and recorded in the trace.
        channels_first: Match TensorFlow on a (C, H, W) array, instead of its usual (H, W, C).

    Example:
        >>> va.StatelessRandomCrop((1, 3), seeds=(1, 2))(torch.arange(10).view(1, 10))
        tensor([[1, 2, 3]])
    """

    crop_size: CropSize
    seeds: Annotated[
        Sequence[int] | None,
        Numbers(
            whole=True, slider=(0, 1000), lengths=(2,), repeat=2, parts=("first", "second"), optional=True
        ),
    ] = None
    _: KW_ONLY
    channels_first: Annotated[bool, Flag(advanced=True)] = False

    def draw(self, dice: Dice, scene: Scene) -> Drawn:
        crop = as_tuple(self.crop_size)
        sides = crop_margins(scene.size, crop)
        seeds = self.seeds or (dice.integer("first", 0, 2**31 - 1), dice.integer("second", 0, 2**31 - 1))
        # TensorFlow also consumes a random number for each leading axis that is not cropped.
        shape = (1,) * self.channels_first + scene.size
        offsets = stateless_offsets(shape, shape[: -len(crop)] + crop, seeds)
        return {"seeds": seeds, **dict(zip(sides, offsets[-len(crop) :], strict=True))}

    def moves(self, drawn: Drawn, size: tuple[int, ...]) -> Sequence[Move]:
        return [Move.window(size, _offsets(drawn), as_tuple(self.crop_size))]


@transform("Crop and pad", example={"crop_size": (224, 224)})
class RandomClassCrop(Geometric):
    """Crops a window around a random pixel of a chosen class, so that rare classes are seen often.

    A class is drawn by weight among those in the mask, then one of its pixels. If the mask has none of them,
    the window lies anywhere. It reads the mask on the CPU.

    Args:
        crop_size: The window's (height, width) in pixels, or its three sides in a volume.
        classes: The ids to centre on. By default, all but 0 and the ignored one.
        weights: The relative probability of each of `classes`. By default all are equal.
        pad: Near the border, keep the pixel in the centre and pad. Otherwise the window moves inside.

    Example:
        >>> mask = torch.tensor([[0, 0, 0, 0, 0, 7, 0, 0]])
        >>> va.RandomClassCrop((1, 3), classes=[7])(torch.rand(1, 8), mask)[1]
        tensor([[0, 7, 0]])
    """

    crop_size: CropSize
    classes: Annotated[Sequence[int] | None, Numbers(whole=True, optional=True)] = None
    weights: Annotated[Sequence[float] | None, Numbers(low=0, optional=True)] = None
    _: KW_ONLY
    pad: Annotated[bool, Flag()] = False
    fill: Fill = 0

    def __post_init__(self) -> None:
        if self.classes is not None and len(set(self.classes)) < len(self.classes):
            raise InputError("`classes` names an id twice. Name each once, and use `weights`.")
        if self.weights is not None and len(self.weights) != len(self.classes or ()):
            raise InputError("`weights` needs one entry for each id in `classes`.")
        if self.weights is not None and not any(self.weights):
            raise InputError("`weights` are all zero. Give at least one class some weight.")

    def draw(self, dice: Dice, scene: Scene) -> Drawn:
        return self._draw_from_pixels(dice, ClassPixelSampler(scene.sample()))

    def _draw_from_pixels(self, dice: Dice, pixels: ClassPixelSampler) -> Drawn:
        crop = as_tuple(self.crop_size)
        size = trailing_axes(pixels.size, crop)
        # With padding a crop may be larger than the image.
        margins = crop_margins(tuple(map(max, size, crop)) if self.pad else size, crop)
        ids = self.classes or pixels.foreground
        chosen = pixels.draw(dice, dict(zip(ids, self.weights or [1.0] * len(ids), strict=True)))
        if chosen is None:
            return {"class": None, **{side: dice.integer(side, 0, last) for side, last in margins.items()}}
        class_id, pixel = chosen
        starts = {}
        for (side, last), centre, length in zip(margins.items(), pixel[-len(crop) :], crop, strict=True):
            first = centre - length // 2
            starts[side] = first if self.pad else min(max(first, 0), last)
        return {"class": class_id, **starts}

    def moves(self, drawn: Drawn, size: tuple[int, ...]) -> Sequence[Move]:
        fill = as_tuple(self.fill) if self.pad else None
        return [Move.window(size, _offsets(drawn), as_tuple(self.crop_size), fill=fill)]


def _offsets(drawn: Drawn) -> list[int]:
    return [drawn[side] for side in OFFSET_NAMES if side in drawn]
