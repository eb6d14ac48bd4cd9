"""Tone curves and histograms, for any number of channels."""

from collections.abc import Sequence
from dataclasses import KW_ONLY
from statistics import NormalDist
from typing import Annotated, Any

import numpy as np
from torch import Tensor

from vizaug.backends.plan import ColourMatrix, FromUnit, LookupTable, PixelOp, Posterize, Solarize, ToUnit
from vizaug.core.errors import InputError
from vizaug.core.seeds import Dice
from vizaug.ops.colour import TINY, luma, nan_min_max
from vizaug.ops.histograms import LEVELS, clahe, equalise_histogram
from vizaug.ops.lightness import map_lightness
from vizaug.pipeline.batch import Batch
from vizaug.pipeline.controls import Chance, Choice, Flag, Number, Numbers, Span
from vizaug.pipeline.registry import transform
from vizaug.pipeline.state import Scene
from vizaug.pipeline.trace import Drawn
from vizaug.transforms.arguments import Floats, Ints, as_tuple
from vizaug.transforms.pixels import (
    UINT8_MAX,
    ColourTransform,
    apply_on_255_scale,
    draw_integer,
    drawn_tensors,
    is_uint8,
)

_BYTES = np.arange(LEVELS)


@transform("Colour", example={"p": 1.0})
class RandomInvert(ColourTransform):
    """Makes the negative: black becomes white.

    Example:
        >>> va.RandomInvert(p=1)(torch.tensor([[0, 55, 255]]).byte())
        tensor([[255, 200,   0]], dtype=torch.uint8)
    """

    p: Chance = 0.5

    def _plan_colour(self, batch: Batch, drawn: Sequence[Drawn]) -> Sequence[PixelOp]:
        return batch.within_range(lambda white: [ColourMatrix(((-1,),), ((white,),))], clip=False)


@transform("Colour", example={"bits": 2, "p": 1.0})
class RandomPosterize(ColourTransform):
    """Rounds each channel down to a few levels.

    Args:
        bits (low, high): The number of bits to keep: n leaves 2ⁿ levels.

    Example:
        >>> va.RandomPosterize(bits=2, p=1)(torch.tensor([[10, 100, 150, 255]]).byte())
        tensor([[  0,  64, 128, 192]], dtype=torch.uint8)
    """

    bits: Annotated[Ints, Span(low=0, high=8, whole=True)]
    p: Chance = 0.5

    def draw(self, dice: Dice, scene: Scene) -> Drawn:
        return {"bits": draw_integer(dice, "bits", self.bits)}

    def _plan_colour(self, batch: Batch, drawn: Sequence[Drawn]) -> Sequence[PixelOp]:
        counts = [2 ** params["bits"] for params in drawn]
        if is_uint8(batch):
            return [LookupTable([_BYTES & -(LEVELS // count) for count in counts])]
        (black, white), is_integer = batch.levels(), not batch.dtype.is_floating_point
        end = white + 1 if is_integer else white  # an integer image has white - black + 1 distinct values
        ops: list[PixelOp] = [ToUnit(black, end), Posterize(counts), FromUnit(black, end)]
        return batch.rounded(ops)


@transform("Colour", example={"threshold": 0.5, "p": 1.0})
class RandomSolarize(ColourTransform):
    """Inverts the values that reach a threshold.

    Args:
        threshold (low, high): Up to 1, a fraction of the value range. Above 1, a pixel value, such as 128.

    Example:
        >>> va.RandomSolarize(128, p=1)(torch.tensor([[10, 100, 150, 255]]).byte())
        tensor([[ 10, 100, 105,   0]], dtype=torch.uint8)
    """

    threshold: Annotated[Floats, Span(low=0, slider=(0, 1))]
    p: Chance = 0.5

    def __post_init__(self) -> None:
        low, high = as_tuple(self.threshold)
        if 0 < low <= 1 < high:
            raise ValueError("`threshold` must be two shares, or two of the image's own values.")

    def draw(self, dice: Dice, scene: Scene) -> Drawn:
        return {"threshold": dice.uniform("threshold", self.threshold)}

    def _plan_colour(self, batch: Batch, drawn: Sequence[Drawn]) -> Sequence[PixelOp]:
        black, white = batch.levels()
        highest = as_tuple(self.threshold)[1]
        if highest > 1 and (isinstance(white, Tensor) or highest > white):
            raise InputError(
                f"`threshold` {highest:g} is not within this image's value range. "
                "Give it as a share of the range, from 0 to 1."
            )
        thresholds = [params["threshold"] for params in drawn]
        if isinstance(black, Tensor) or isinstance(white, Tensor):
            return batch.within_range(lambda white: [Solarize(thresholds, white)], clip=False)
        if highest <= 1:
            thresholds = [threshold * (white - black) + black for threshold in thresholds]
        if is_uint8(batch):
            return [
                LookupTable(
                    np.where(np.array(thresholds, np.float32)[:, None] <= _BYTES, white - _BYTES, _BYTES)
                )
            ]
        return batch.rounded([Solarize(thresholds, white + black)])


@transform("Colour", example={"scale": 0.3})
class RandomToneCurve(ColourTransform):
    """Brightens or darkens shadows and highlights separately, along a smooth curve. Black and white stay.

    The curve is a cubic Bézier curve. As in Albumentations, its two control points are drawn around heights
    of 0.25 and 0.75, which alone add a little contrast.

    Args:
        scale: The standard deviation of the control points' heights, as a fraction of the value range.
        per_channel: Draw a curve for each channel, which shifts the colours.

    Example:
        >>> va.RandomToneCurve(scale=0)(torch.tensor([[0, 64, 191, 255]]).byte())
        tensor([[  0,  58, 197, 255]], dtype=torch.uint8)
    """

    scale: Annotated[float, Number(low=0, high=1)] = 0.1
    per_channel: Annotated[bool, Flag()] = False
    _: KW_ONLY
    p: Chance = 1.0

    def draw(self, dice: Dice, scene: Scene) -> Drawn:
        return {"curve_seed": dice.bits("curves")} if self.per_channel else self._draw_curve(dice)

    def _draw_curve(self, dice: Dice) -> dict[str, float]:
        normal = NormalDist()
        return {
            name: min(max(mean + self.scale * normal.inv_cdf(max(dice.unit(name), TINY)), 0.0), 1.0)
            for name, mean in (("low", 0.25), ("high", 0.75))
        }

    def _colour_channels(self, batch: Batch) -> list[slice]:
        return [slice(0, batch.channels - batch.alpha)]  # so that a fourth band gets a curve of its own

    def _plan_colour(self, batch: Batch, drawn: Sequence[Drawn]) -> Sequence[PixelOp] | None:
        if self.per_channel or not is_uint8(batch):
            return None
        curves = [_bezier(_BYTES / UINT8_MAX, params["low"], params["high"]) for params in drawn]
        return [LookupTable(np.rint(np.array(curves) * UINT8_MAX))]

    def _apply_colour(self, batch: Batch, drawn: Sequence[Drawn]) -> Batch:
        if self.per_channel:
            channels = range(batch.channels)
            drawn = [self._draw_curve(Dice(each["curve_seed"], at, "")) for each in drawn for at in channels]
        low, high = (
            heights.reshape(batch.count, -1, *heights.shape[2:])
            for heights in drawn_tensors(batch, drawn, "low", "high")
        )
        return batch.recoloured(
            lambda values, white: _bezier((values / white).clamp(0, 1), low, high) * white
        )


@transform("Colour", example={"p": 1.0})
class RandomAutocontrast(ColourTransform):
    """Stretches each channel so that it runs from black to white. A constant channel is unchanged.

    Example:
        >>> va.RandomAutocontrast(p=1)(torch.tensor([[100, 110, 150]]).byte())
        tensor([[  0,  51, 255]], dtype=torch.uint8)
    """

    p: Chance = 0.5

    def _apply_colour(self, batch: Batch, drawn: Sequence[Drawn]) -> Batch:
        def stretch(values: Tensor, white: float) -> Tensor:
            axes = tuple(range(2, values.ndim))
            low, high = nan_min_max(values, axes)
            flat = low == high
            return (values - low.masked_fill(flat, 0)).mul_(white / (high - low).masked_fill(flat, white))

        return batch.recoloured(stretch)


@transform("Colour", example={"p": 1.0})
class RandomEqualize(ColourTransform):
    """Spreads each channel's values so that its histogram is flat.

    The histogram has 256 bins over the value range. Deeper images keep their depth within each bin.

    Example:
        >>> dark = torch.tensor([0, 10, 20, 30]).byte().repeat(300, 1)
        >>> va.RandomEqualize(p=1)(dark)[0]
        tensor([  0, 100, 200, 255], dtype=torch.uint8)
    """

    p: Chance = 0.5

    def _apply_colour(self, batch: Batch, drawn: Sequence[Drawn]) -> Batch:
        return apply_on_255_scale(batch, equalise_histogram)


@transform("Colour", example={"clip_limit": (2.0, 4.0)})
class CLAHE(ColourTransform):
    """Raises local contrast by equalising the histogram tile by tile, within a limit.

    An RGB image changes in brightness only. Other channels are equalised separately.

    Args:
        clip_limit (low, high): The largest gain in contrast: 1 changes little.
        tile_grid_size: The number of tiles down and across. A third in front also divides a volume's first
            axis.
        brightness: What is equalised in RGB: the faster "luma", or "cielab" lightness as in Albumentations.

    Example:
        >>> flat = torch.tensor([100, 101, 102, 103]).byte().repeat(64, 16)
        >>> va.CLAHE(clip_limit=4, tile_grid_size=1)(flat)[0, :4]
        tensor([ 98, 103, 108, 113], dtype=torch.uint8)
    """

    clip_limit: Annotated[Floats, Span(low=1, slider=(1, 16), step=0.1)] = (1.0, 4.0)
    tile_grid_size: Annotated[
        Ints,
        Numbers(
            low=1, high=64, whole=True, lengths=(2, 3), repeat=2, parts=("down", "across"), slider=(1, 16)
        ),
    ] = 8
    _: KW_ONLY
    brightness: Annotated[str, Choice(options=("luma", "cielab"), advanced=True)] = "luma"
    p: Chance = 1.0

    def draw(self, dice: Dice, scene: Scene) -> Drawn:
        return {"clip_limit": dice.uniform("clip_limit", self.clip_limit)}

    def _apply_colour(self, batch: Batch, drawn: Sequence[Drawn]) -> Batch:
        counts = as_tuple(self.tile_grid_size)
        if len(counts) > len(batch.size):
            raise InputError("`tile_grid_size` has three entries, but the image has two spatial axes.")
        grid = list(map(min, (1, *counts)[-len(batch.size) :], batch.size))
        (limits,) = drawn_tensors(batch, drawn, "clip_limit")

        def equalise(levels: Tensor) -> Tensor:
            if batch.channels != 3:
                return clahe(levels, grid, limits)
            colours = levels.to(limits.dtype)
            grey = luma(colours).clamp_(max=UINT8_MAX)
            if not levels.is_floating_point():
                grey = grey.round_().short()
            return colours + (clahe(grey, grid, limits) - grey)

        def equalise_lightness(lightness: Tensor) -> Tensor:
            levels = lightness * UINT8_MAX
            return clahe(levels.round().short() if is_uint8(batch) else levels, grid, limits) / UINT8_MAX

        if batch.channels == 3 and self.brightness == "cielab":
            return batch.recoloured(
                lambda values, white: white * map_lightness((values / white).clamp_(0, 1), equalise_lightness)
            )
        return apply_on_255_scale(batch, equalise)


@transform("Colour", example={"sharpness_factor": 5.0, "p": 1.0})
class RandomAdjustSharpness(ColourTransform):
    """Sharpens or softens with a 3 × 3 filter. The outermost pixels stay; a volume goes slice by slice.

    Args:
        sharpness_factor (low, high): 0 softens, 1 changes nothing, and more sharpens.

    Example:
        >>> edge = torch.tensor([50, 50, 150, 150]).byte().repeat(3, 1)
        >>> va.RandomAdjustSharpness(2, p=1)(edge)[1]
        tensor([ 50,  27, 173, 150], dtype=torch.uint8)
    """

    sharpness_factor: Annotated[Floats, Span(low=0, slider=(0, 10), step=0.1)]
    p: Chance = 0.5

    def draw(self, dice: Dice, scene: Scene) -> Drawn:
        return {"sharpness": dice.uniform("sharpness", self.sharpness_factor)}

    def _apply_colour(self, batch: Batch, drawn: Sequence[Drawn]) -> Batch:
        (factor,) = drawn_tensors(batch, drawn, "sharpness")

        def sharpen(values: Tensor, white: float) -> Tensor:
            # Blend with a smoothed image, whose kernel has weight 5 in the centre and 1 around it.
            rows = (values[..., :-2, :] + values[..., 2:, :]).add_(values[..., 1:-1, :])
            box = (rows[..., :-2] + rows[..., 2:]).add_(rows[..., 1:-1])
            result = values.clone()
            result[..., 1:-1, 1:-1].addcmul_(box.sub_(values[..., 1:-1, 1:-1], alpha=9), (1 - factor) / 13)
            return result

        return batch.recoloured(sharpen)


def _bezier(unit: Any, low: Any, high: Any) -> Any:
    """The cubic with the control points 0, `low`, `high` and 1, at an array or tensor within 0..1."""
    return unit * (3 * (1 - unit) * (low + (high - low) * unit) + unit * unit)
