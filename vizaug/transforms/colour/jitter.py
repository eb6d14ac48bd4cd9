"""Changes of colour. They work within the sample's value range, and leave the mask alone."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import Annotated, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from vizaug.backends.plan import Clamp, ColourMatrix, Exp, FromUnit, HsvShift, HueShift, Log, PixelOp, ToUnit
from vizaug.core.errors import InputError
from vizaug.core.seeds import Dice
from vizaug.ops.colour import LUMA
from vizaug.pipeline.batch import Batch
from vizaug.pipeline.controls import Chance, Span
from vizaug.pipeline.registry import transform
from vizaug.pipeline.state import Scene
from vizaug.pipeline.trace import Drawn
from vizaug.transforms.arguments import Floats, as_tuple
from vizaug.transforms.pixels import UINT8_MAX, ColourTransform

_XYZ_TO_SRGB = np.array([[3.2406, -1.5372, -0.4986], [-0.9689, 1.8758, 0.0415], [0.0557, -0.2040, 1.0570]])
_DISPLAY_GAMMA = 2.2
_DAYLIGHT = 6500  # kelvin
_MAX_FACTOR = 1e6  # so that the product of three fits a float32
# Ruifrok and Johnston's optical densities of haematoxylin and eosin in R, G and B, and a residual.
_STAINS = np.array([[0.65, 0.70, 0.29], [0.07, 0.99, 0.11]])
_STAINS = np.vstack([_STAINS, np.cross(*_STAINS)])
_STAINS /= np.linalg.norm(_STAINS, axis=1, keepdims=True)
_UNMIXING = np.linalg.inv(_STAINS.T)


_FACTOR = Span(low=0, high=_MAX_FACTOR, neutral=1, slider=(0, 2))


def _shift_span(limit: float) -> Span:
    return Span(low=-limit, high=limit, neutral=0, step=1)


@transform("Colour", example={"brightness": 0.3, "contrast": 0.3, "saturation": 0.3, "hue": 0.05})
class ColorJitter(ColourTransform):
    """Changes brightness, contrast, saturation and hue at random, in that order, and clips once.

    Saturation and hue need RGB, and do nothing to a grey image or to a fourth band.

    Args:
        brightness (low, high): The factor on all values: 0 is black. One number d means 1±d.
        contrast (low, high): The factor on the distance from mean grey: 0 is flat. One number d means 1±d.
        saturation (low, high): The factor on colourfulness: 0 is grey. One number d means 1±d.
        hue (low, high): The shift, in turns of the colour wheel. One number d means ±d.

    Example:
        >>> pixel = torch.tensor([200, 100, 50]).byte().view(3, 1, 1)
        >>> va.ColorJitter(brightness=0.4, hue=0.1)(pixel, seed=0).flatten()
        tensor([177, 149,  44], dtype=torch.uint8)
    """

    brightness: Annotated[Floats | None, _FACTOR] = None
    contrast: Annotated[Floats | None, _FACTOR] = None
    saturation: Annotated[Floats | None, _FACTOR] = None
    hue: Annotated[Floats | None, Span(low=-0.5, high=0.5, neutral=0)] = None
    _: KW_ONLY
    p: Chance = 1.0

    def draw(self, dice: Dice, scene: Scene) -> Drawn:
        return {
            name: dice.uniform(name, getattr(self, name))
            for name in ("brightness", "contrast", "saturation", "hue")
        }

    def _plan_colour(self, batch: Batch, drawn: Sequence[Drawn]) -> Sequence[PixelOp]:
        is_rgb = batch.channels == 3
        if batch.channels > 1 and not is_rgb and (self.saturation != (1, 1) or self.hue != (0, 0)):
            raise InputError(
                f"Saturation and hue need RGB, but the image has {batch.channels} channels. "
                "Leave those two at their defaults."
            )
        # Brightness, contrast and saturation make one weighted sum of pixel, its grey, and mean grey.
        matrices: list[Any] = []
        for params in drawn:
            gain = params["brightness"] * params["contrast"]
            matrices.append(_saturation_matrix(params["saturation"], gain) if is_rgb else (gain,))
        mean_weights = [params["brightness"] * (1 - params["contrast"]) for params in drawn]
        ops: list[PixelOp] = [ColourMatrix(matrices, None, mean_weights)]
        if is_rgb and self.hue != (0, 0):
            ops.append(HueShift([params["hue"] for params in drawn]))
        return batch.within_range(lambda white: ops)


@transform("Colour", example={"p": 1.0})
class RandomGrayscale(ColourTransform):
    """Turns an RGB image grey. It keeps its three channels.

    Example:
        >>> va.RandomGrayscale(p=1)(torch.tensor([255, 0, 0]).byte().view(3, 1, 1)).flatten()
        tensor([76, 76, 76], dtype=torch.uint8)
    """

    _needs_rgb: ClassVar[bool] = True
    p: Chance = 0.1

    def _plan_colour(self, batch: Batch, drawn: Sequence[Drawn]) -> Sequence[PixelOp]:
        return batch.within_range(lambda white: [ColourMatrix(((LUMA, LUMA, LUMA),))])


@transform("Colour", example={"hue_shift_limit": 20, "sat_shift_limit": 50, "val_shift_limit": 30})
class HueSaturationValue(ColourTransform):
    """Adds random amounts to the hue, saturation and value of an RGB image. Grey stays grey.

    The units are those of OpenCV and Albumentations, whatever the image's dtype.

    Args:
        hue_shift_limit (low, high): The shift of hue, where 180 is a full turn. One number d means ±d.
        sat_shift_limit (low, high): The shift of saturation, out of 255. One number d means ±d.
        val_shift_limit (low, high): The shift of value, out of 255. One number d means ±d.

    Example:
        >>> red = torch.tensor([255, 0, 0]).byte().view(3, 1, 1)
        >>> va.HueSaturationValue((60, 60), 0, 0)(red).flatten()
        tensor([  0, 255,   0], dtype=torch.uint8)
    """

    _needs_rgb: ClassVar[bool] = True
    hue_shift_limit: Annotated[Floats, _shift_span(180)] = 20
    sat_shift_limit: Annotated[Floats, _shift_span(255)] = 30
    val_shift_limit: Annotated[Floats, _shift_span(255)] = 20
    _: KW_ONLY
    p: Chance = 1.0

    def draw(self, dice: Dice, scene: Scene) -> Drawn:
        return {
            "hue": dice.uniform("hue", self.hue_shift_limit),
            "saturation": dice.uniform("saturation", self.sat_shift_limit),
            "value": dice.uniform("value", self.val_shift_limit),
        }

    def _plan_colour(self, batch: Batch, drawn: Sequence[Drawn]) -> Sequence[PixelOp]:
        shifts = [
            (params["hue"] / 180, params["saturation"] / 255, params["value"] / 255) for params in drawn
        ]
        return batch.within_range(lambda white: [HsvShift(shifts, white)])


@transform("Colour", example={"temperature_limit": (3000, 5000)})
class PlanckianJitter(ColourTransform):
    """Relights an RGB image at a random colour temperature, from warm to cold. Green keeps its level.

    Args:
        temperature_limit (low, high): The light's temperature in kelvin: below 6500 is warmer. Its reciprocal
            is drawn uniformly, as the eye sees it.

    Example:
        >>> va.PlanckianJitter(3000)(torch.full((3, 1, 1), 128).byte()).flatten()
        tensor([174, 128,  75], dtype=torch.uint8)
    """

    _needs_rgb: ClassVar[bool] = True
    temperature_limit: Annotated[Floats, Span(low=2000, high=15000, step=100, unit="K")] = (3000, 15000)
    _: KW_ONLY
    p: Chance = 1.0

    def draw(self, dice: Dice, scene: Scene) -> Drawn:
        low, high = as_tuple(self.temperature_limit)
        return {"temperature": 1 / dice.uniform("temperature", (1 / low, 1 / high))}

    def _plan_colour(self, batch: Batch, drawn: Sequence[Drawn]) -> Sequence[PixelOp]:
        daylight = _black_body_rgb(_DAYLIGHT)
        gains = [_black_body_rgb(params["temperature"]) / daylight for params in drawn]
        return batch.within_range(lambda white: [ColourMatrix(gains)])


@transform("Colour", example={"intensity_scale_range": 0.3, "intensity_shift_range": 0.08})
class HEStain(ColourTransform):
    """Varies the amounts of haematoxylin and eosin independently, in an RGB image of stained tissue.

    This is the HED jitter of Tellez et al., with Ruifrok and Johnston's stain colours.

    Args:
        intensity_scale_range (low, high): The factor on a stain's amount. One number d means 1±d.
        intensity_shift_range (low, high): What is added to a stain's optical density, also on bare glass. One
            number d means ±d.

    Example:
        >>> va.HEStain(0.3, 0.05)(torch.tensor([200, 120, 180]).byte().view(3, 1, 1), seed=0).flatten()
        tensor([192, 109, 176], dtype=torch.uint8)
    """

    _needs_rgb: ClassVar[bool] = True
    intensity_scale_range: Annotated[Floats, _FACTOR] = 0.3
    intensity_shift_range: Annotated[Floats, Span(low=-1, high=1, neutral=0, slider=(-0.5, 0.5))] = 0.05
    _: KW_ONLY
    p: Chance = 1.0

    def draw(self, dice: Dice, scene: Scene) -> Drawn:
        spans = {"scale": self.intensity_scale_range, "shift": self.intensity_shift_range}
        return {
            name: tuple(dice.uniform(f"{name} {stain}", span) for stain in "HE")
            for name, span in spans.items()
        }

    def _plan_colour(self, batch: Batch, drawn: Sequence[Drawn]) -> Sequence[PixelOp]:
        # Separating, changing and recombining the stains is one affine map of the log values.
        restain = ColourMatrix(
            [_STAINS.T * (*params["scale"], 1) @ _UNMIXING for params in drawn],
            [-_STAINS[:2].T @ params["shift"] for params in drawn],
        )

        def change(white: float) -> list[PixelOp]:
            ends = -white / UINT8_MAX, white  # from one level below black, so that black has a logarithm
            return [Clamp(0, math.inf), ToUnit(*ends), Log(), restain, Exp(), FromUnit(*ends)]

        return batch.within_range(change)


def _saturation_matrix(saturation: float, gain: float) -> list[list[float]]:
    """Blends RGB with its grey, and multiplies it by `gain`."""
    of_grey, own = gain * (1 - saturation), gain * saturation
    red, green, blue = LUMA[0] * of_grey, LUMA[1] * of_grey, LUMA[2] * of_grey
    return [[red + own, green, blue], [red, green + own, blue], [red, green, blue + own]]


def _black_body_rgb(kelvin: float) -> NDArray[np.float64]:
    """A black body's colour as a display encodes it, with green at 1. Uses Krystek's fit of CIE (u, v)."""
    powers = np.array([1, kelvin, kelvin**2])
    u = powers @ (0.860117757, 1.54118254e-4, 1.28641212e-7) / (powers @ (1, 8.42420235e-4, 7.08145163e-7))
    v = powers @ (0.317398726, 4.22806245e-5, 4.20481691e-8) / (powers @ (1, -2.89741816e-5, 1.61456053e-7))
    linear = _XYZ_TO_SRGB @ (3 * u, 2 * v, 4 - u - 10 * v)
    return np.asarray((linear / linear[1]) ** (1 / _DISPLAY_GAMMA))
