"""Changes of intensity, which treat every channel alike, so they suit scans as well as photographs."""

from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import Annotated

import numpy as np
import torch
from torch import Tensor

from vizaug.backends.plan import Clamp, ColourMatrix, FromUnit, Gamma, LookupTable, PixelOp, ToUnit
from vizaug.core.seeds import Dice
from vizaug.core.tensors import upload
from vizaug.ops.colour import TINY, fast_pow, nan_min_max, nanmean
from vizaug.pipeline.batch import Batch, PlannedChange
from vizaug.pipeline.controls import Chance, Flag, Number, Span
from vizaug.pipeline.registry import transform
from vizaug.pipeline.state import Scene
from vizaug.pipeline.trace import Drawn
from vizaug.pipeline.transform import Pixelwise
from vizaug.transforms.arguments import Floats, as_tuple
from vizaug.transforms.pixels import (
    UINT8_MAX,
    Clip,
    draw_log_uniform,
    draw_seed,
    drawn_tensors,
    float_dtype,
    is_uint8,
)

_MAX_ORDER = 6


@transform("Intensity", example={"brightness_limit": 0.3, "contrast_limit": 0.3})
class RandomBrightnessContrast(Pixelwise):
    """Multiplies the distance from black by a random factor, and adds a random amount.

    Args:
        brightness_limit (low, high): The amount, as a fraction of the value range. One number d means ±d.
        contrast_limit (low, high): The factor minus 1. One number d means ±d.

    Example:
        >>> va.RandomBrightnessContrast((0.1, 0.1), (1, 1))(torch.tensor([[0.0, 0.2, 0.5]]))
        tensor([[0.1000, 0.5000, 1.0000]])
    """

    brightness_limit: Annotated[Floats, Span(low=-1, high=1, neutral=0)] = 0.2
    contrast_limit: Annotated[Floats, Span(low=-1, neutral=0, slider=(-1, 1))] = 0.2
    _: KW_ONLY
    clip: Clip = True
    p: Chance = 1.0

    def draw(self, dice: Dice, scene: Scene) -> Drawn:
        return {
            "brightness": dice.uniform("brightness", self.brightness_limit),
            "contrast": dice.uniform("contrast", self.contrast_limit),
        }

    def _plan_change(self, batch: Batch, drawn: Sequence[Drawn]) -> PlannedChange:
        def change(white: float) -> list[PixelOp]:
            gains = [[1 + params["contrast"]] for params in drawn]
            return [ColourMatrix(gains, [[params["brightness"] * white] for params in drawn])]

        return PlannedChange(batch.within_range(change, self.clip))


@transform("Intensity", example={"gamma": (1.6, 2.6)})
class RandomGamma(Pixelwise):
    """Raises the values, as fractions of their range, to a random power. Black and white stay.

    Args:
        gamma (low, high): The power: below 1 brightens, above 1 darkens. Drawn log-uniformly.
        invert: Apply the power to the negative, which bends the bright end.
        retain_stats: As in nnU-Net: work between each channel's extremes, then restore its mean and standard
            deviation. Nothing is clipped.

    Example:
        >>> va.RandomGamma((2, 2))(torch.tensor([[0, 128, 255]]).byte())
        tensor([[  0,  64, 255]], dtype=torch.uint8)
    """

    gamma: Annotated[Floats, Span(low=0.05, high=20, neutral=1, slider=(0.2, 5))] = (0.7, 1.5)
    _: KW_ONLY
    invert: Annotated[bool, Flag()] = False
    retain_stats: Annotated[bool, Flag(advanced=True)] = False
    p: Chance = 1.0

    def draw(self, dice: Dice, scene: Scene) -> Drawn:
        return {"gamma": draw_log_uniform(dice, "gamma", self.gamma)}

    def _plan_change(self, batch: Batch, drawn: Sequence[Drawn]) -> PlannedChange | None:
        if self.retain_stats:
            return None
        gammas = [params["gamma"] for params in drawn]
        if is_uint8(batch):
            unit, powers = np.arange(UINT8_MAX + 1) / UINT8_MAX, np.array(gammas)[:, None]
            curves = 1 - (1 - unit) ** powers if self.invert else unit**powers
            return PlannedChange([LookupTable(np.rint(curves * UINT8_MAX))])

        def change(white: float) -> list[PixelOp]:
            ends = (white, 0.0) if self.invert else (0.0, white)
            return [ToUnit(*ends), Clamp(0, 1), Gamma(gammas), FromUnit(*ends)]

        return PlannedChange(batch.within_range(change))

    def apply(self, batch: Batch, drawn: Sequence[Drawn]) -> Batch:
        if not self.retain_stats:
            return super().apply(batch, drawn)
        (gamma,) = drawn_tensors(batch, drawn, "gamma")
        values, axes = batch.values(), tuple(range(2, batch.stored.ndim))
        low, high = nan_min_max(values, axes)
        before = (values - low) / (high - low).clamp(min=TINY)
        after = 1 - fast_pow(1 - before, gamma) if self.invert else fast_pow(before, gamma)
        (mean, deviation), (new_mean, new_deviation) = _mean_and_std(before), _mean_and_std(after)
        restored = (after - new_mean) * (deviation / new_deviation) + mean
        return batch.with_values(restored * (high - low) + low)


@transform("Intensity", example={"center": (40, 60), "width": (40, 60), "percent": True})
class IntensityWindow(Pixelwise):
    """Maps a window of values to 0..1 and clips the rest, as a CT viewer does. Integers become float32.

    Args:
        center (low, high): The window's middle in pixel values, such as 40 Hounsfield units for soft tissue.
        width (low, high): The window's width, such as 400 for soft tissue.
        percent: Read the middle and the width as percent of the value range.

    Example:
        >>> va.IntensityWindow(center=40, width=400)(torch.tensor([[-1000, 40, 140, 1000]]).short())
        tensor([[0.0000, 0.5000, 0.7500, 1.0000]])
    """

    center: Annotated[Floats, Span(slider=(-1000, 1000), step=1)]
    width: Annotated[Floats, Span(low=0, above_low=True, slider=(1, 2000), step=1)]
    _: KW_ONLY
    percent: Annotated[bool, Flag()] = False
    p: Chance = 1.0

    def draw(self, dice: Dice, scene: Scene) -> Drawn:
        return {"center": dice.uniform("center", self.center), "width": dice.uniform("width", self.width)}

    def _plan_change(self, batch: Batch, drawn: Sequence[Drawn]) -> PlannedChange:
        center, width = np.array([(params["center"], params["width"]) for params in drawn]).T
        ops: list[PixelOp] = []
        if self.percent:
            ops, center, width = [ToUnit(*batch.levels())], center / 100, width / 100
        ops += [ToUnit(center - width / 2, center + width / 2), Clamp(0, 1)]
        output = batch._replace(dtype=float_dtype(batch), black=0.0, white=1.0, range_checks=())
        return PlannedChange(ops, output)


@transform("Intensity", example={"coefficients": 0.3})
class RandomBiasField(Pixelwise):
    """Multiplies by a smooth random field, like an MRI scanner's uneven sensitivity or uneven lighting.

    The field is the exponential of a polynomial, as in TorchIO. Its coordinates run from -1 to 1 along the
    physically longest axis, and at the same scale along the others.

    Args:
        coefficients (low, high): The range of the polynomial's coefficients. One number d means ±d.
        order: The polynomial's degree: higher is wavier.

    Example:
        >>> va.RandomBiasField(0.5)(torch.full((1, 5), 100).byte(), seed=0)
        tensor([[142, 149, 134, 103,  68]], dtype=torch.uint8)
    """

    coefficients: Annotated[Floats, Span(low=-2, high=2, neutral=0, slider=(-1, 1))] = 0.5
    order: Annotated[int, Number(low=0, high=_MAX_ORDER, whole=True)] = 3
    _: KW_ONLY
    clip: Clip = False
    p: Chance = 1.0

    def draw(self, dice: Dice, scene: Scene) -> Drawn:
        extents = np.multiply(scene.size, scene.spacing)
        return {"field_seed": draw_seed(dice), "reach": tuple((extents / extents.max()).tolist())}

    def apply(self, batch: Batch, drawn: Sequence[Drawn]) -> Batch:
        def shade(values: Tensor, white: float) -> Tensor:
            # Horner's rule turns one axis of the (B, 1, *terms) coefficients at a time into pixels.
            terms = np.stack([self._terms(params) for params in drawn])[:, None]
            field = upload(terms, values.device, values.dtype)
            for dim in range(values.ndim - 1, 1, -1):
                side = values.shape[dim]
                coords = (torch.arange(side, device=values.device, dtype=values.dtype) * 2 + 1) / side - 1
                coords = coords.view(side, *(1,) * (values.ndim - 1 - dim))
                *lower, field = field.split(1, dim)
                for term in reversed(lower):
                    field = (field * coords).add_(term)
            return values * field.exp()

        return batch.recoloured(shade, clip=self.clip, needs_white=False)

    def _terms(self, drawn: Drawn) -> np.ndarray[tuple[int, ...], np.dtype[np.float64]]:
        """The coefficient of each product of powers. A higher order keeps those of the lower ones."""
        rank = len(drawn["reach"])
        powers = np.indices((self.order + 1,) * rank)
        low, high = as_tuple(self.coefficients)
        terms = np.random.default_rng(drawn["field_seed"]).uniform(low, high, (_MAX_ORDER + 1,) * rank)
        scales = np.prod([reach**power for reach, power in zip(drawn["reach"], powers, strict=True)], axis=0)
        return np.asarray(terms[*powers] * scales * (powers.sum(0) <= self.order))


def _mean_and_std(values: Tensor) -> tuple[Tensor, Tensor]:
    mean = nanmean(values)
    return mean, nanmean((values - mean).square()).clamp(min=TINY).sqrt()
