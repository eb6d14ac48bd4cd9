"""Noise and compression. A seed gives the same noise on every device, up to rounding."""

from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import Annotated

import torch
from torch import Tensor

from vizaug.backends.plan import ColourMatrix, ImpulseNoise, NormalNoise, PixelOp, PoissonNoise
from vizaug.core.seeds import Dice
from vizaug.ops.jpeg import jpeg_round_trip
from vizaug.ops.noise import add_iso_noise, uniform_noise
from vizaug.pipeline.batch import Batch, PlannedChange
from vizaug.pipeline.controls import Chance, Flag, Span
from vizaug.pipeline.registry import transform
from vizaug.pipeline.state import Scene
from vizaug.pipeline.trace import Drawn
from vizaug.pipeline.transform import Pixelwise
from vizaug.transforms.arguments import Floats, Ints, as_tuple
from vizaug.transforms.pixels import (
    Clip,
    ColourTransform,
    apply_on_255_scale,
    draw_integer,
    draw_log_uniform,
    drawn_tensors,
)


@transform("Blur and noise")
class GaussianNoise(Pixelwise):
    """Adds normal noise to every value.

    Args:
        mean (low, high): The mean, as a fraction of the value range.
        sigma (low, high): The standard deviation, likewise.

    Example:
        >>> noisy = va.GaussianNoise(sigma=0.1)(torch.full((3, 200, 200), 0.5))
        >>> round(noisy.std().item(), 2)
        0.1
    """

    mean: Annotated[Floats, Span(slider=(-0.5, 0.5))] = 0.0
    sigma: Annotated[Floats, Span(low=0, slider=(0, 0.5), step=0.005)] = 0.1
    clip: Clip = True
    _: KW_ONLY
    p: Chance = 1.0

    def draw(self, dice: Dice, scene: Scene) -> Drawn:
        spans = {"mean": as_tuple(self.mean), "sigma": as_tuple(self.sigma)}
        drawn = {name: dice.uniform(name, span) for name, span in spans.items() if span[0] != span[1]}
        return {**drawn, "noise_seed": dice.bits("noise")}

    def _plan_change(self, batch: Batch, drawn: Sequence[Drawn]) -> PlannedChange:
        def add_noise(white: float) -> list[PixelOp]:
            means = [params.get("mean", as_tuple(self.mean)[0]) * white for params in drawn]
            sigmas = [params.get("sigma", as_tuple(self.sigma)[0]) * white for params in drawn]
            return [NormalNoise([params["noise_seed"] for params in drawn], means, sigmas)]

        return PlannedChange(batch.within_range(add_noise, self.clip))


@transform("Blur and noise", example={"photons": (15, 60)})
class ShotNoise(Pixelwise):
    """Adds the Poisson noise of counting few photons, which grows with the square root of the value.

    Args:
        photons (low, high): The mean count at white: fewer are noisier. Drawn log-uniformly.

    Example:
        >>> noisy = va.ShotNoise(photons=100)(torch.full((3, 200, 200), 0.25))
        >>> round(noisy.std().item(), 2)
        0.05
    """

    photons: Annotated[Floats, Span(low=1, high=1e6, slider=(1, 1000), step=1)] = (50, 500)
    _: KW_ONLY
    clip: Clip = True
    p: Chance = 1.0

    def draw(self, dice: Dice, scene: Scene) -> Drawn:
        return {"photons": draw_log_uniform(dice, "photons", self.photons), "noise_seed": dice.bits("noise")}

    def _plan_change(self, batch: Batch, drawn: Sequence[Drawn]) -> PlannedChange:
        def add_noise(white: float) -> list[PixelOp]:
            gains = [params["photons"] / white for params in drawn]
            return [PoissonNoise([params["noise_seed"] for params in drawn], gains)]

        return PlannedChange(batch.within_range(add_noise, self.clip))


@transform("Blur and noise", example={"amount": (0.04, 0.1)})
class SaltAndPepper(Pixelwise):
    """Turns random pixels white or black, in all their channels.

    Args:
        amount (low, high): The fraction of pixels that change.
        salt_vs_pepper (low, high): The fraction of those that turn white.

    Example:
        >>> va.SaltAndPepper(amount=0.2)(torch.full((3, 32, 32), 0.5)).unique()
        tensor([0.0000, 0.5000, 1.0000])
    """

    amount: Annotated[Floats, Span(low=0, high=1, slider=(0, 0.5), step=0.005)] = (0.01, 0.06)
    salt_vs_pepper: Annotated[Floats, Span(low=0, high=1)] = (0.4, 0.6)
    _: KW_ONLY
    p: Chance = 1.0

    def draw(self, dice: Dice, scene: Scene) -> Drawn:
        return {
            "amount": dice.uniform("amount", self.amount),
            "salt": dice.uniform("salt", self.salt_vs_pepper),
            "noise_seed": dice.bits("noise"),
        }

    def _plan_change(self, batch: Batch, drawn: Sequence[Drawn]) -> PlannedChange:
        seeds, amounts = [params["noise_seed"] for params in drawn], [params["amount"] for params in drawn]
        salts = [params["amount"] * params["salt"] for params in drawn]
        return PlannedChange(
            batch.within_range(lambda white: [ImpulseNoise(seeds, amounts, salts, white)], clip=False)
        )


@transform("Blur and noise", example={"multiplier": (0.6, 1.4), "elementwise": True})
class MultiplicativeNoise(Pixelwise):
    """Multiplies the image by random factors: one in all, or one for each channel or pixel.

    Args:
        multiplier (low, high): The factor, drawn uniformly.
        per_channel: Draw a factor for each channel.
        elementwise: Draw a factor for each pixel, which gives speckle.

    Example:
        >>> va.MultiplicativeNoise((2, 2))(torch.tensor([[10, 200]]).byte())
        tensor([[ 20, 255]], dtype=torch.uint8)
    """

    multiplier: Annotated[Floats, Span(low=0, slider=(0, 2))] = (0.9, 1.1)
    per_channel: Annotated[bool, Flag()] = False
    elementwise: Annotated[bool, Flag()] = False
    _: KW_ONLY
    p: Chance = 1.0

    def draw(self, dice: Dice, scene: Scene) -> Drawn:
        if self.per_channel or self.elementwise:
            return {"noise_seed": dice.bits("noise")}
        return {"multiplier": dice.uniform("multiplier", self.multiplier)}

    def _plan_change(self, batch: Batch, drawn: Sequence[Drawn]) -> PlannedChange | None:
        if self.elementwise:
            return None
        factors = [self._channel_factors(params, batch.channels) for params in drawn]
        return PlannedChange(batch.within_range(lambda white: [ColourMatrix(factors)]))

    def _channel_factors(self, drawn: Drawn, channels: int) -> list[float]:
        if not self.per_channel:
            return [drawn["multiplier"]]
        dice = Dice(drawn["noise_seed"], 0, "")
        return [dice.uniform(str(channel), self.multiplier) for channel in range(channels)]

    def apply(self, batch: Batch, drawn: Sequence[Drawn]) -> Batch:
        if not self.elementwise:
            return super().apply(batch, drawn)
        (low, high), seeds = as_tuple(self.multiplier), [params["noise_seed"] for params in drawn]

        def multiply(values: Tensor, white: float) -> Tensor:
            unit = uniform_noise(seeds, values if self.per_channel else values[:, :1])
            return values * unit.mul_(high - low).add_(low)

        return batch.recoloured(multiply)


@transform("Blur and noise", example={"color_shift": (10, 20), "intensity": (0.3, 0.5)})
class ISONoise(ColourTransform):
    """Imitates a camera at a high ISO setting, as Albumentations does: bright specks, and noise in the hue.

    The more the image's lightness varies, the more specks there are. Without RGB, each channel is grey.

    Args:
        color_shift (low, high): The hue's standard deviation at an intensity of 1, in degrees.
        intensity (low, high): The strength of both. A speck moves this fraction of the way to white.

    Example:
        >>> stripes = torch.tensor([0.0, 1.0]).repeat(3, 8, 8)
        >>> va.ISONoise(intensity=0.5)(stripes, seed=0).unique()
        tensor([0.0000, 0.5000, 1.0000])
    """

    color_shift: Annotated[Floats, Span(low=0, high=180, slider=(0, 60))] = (0.01, 0.05)
    intensity: Annotated[Floats, Span(low=0, high=100, slider=(0, 1))] = (0.1, 0.5)
    _: KW_ONLY
    p: Chance = 1.0

    def draw(self, dice: Dice, scene: Scene) -> Drawn:
        return {
            "color_shift": dice.uniform("color_shift", self.color_shift),
            "intensity": dice.uniform("intensity", self.intensity),
            "noise_seed": dice.bits("noise"),
        }

    def _apply_colour(self, batch: Batch, drawn: Sequence[Drawn]) -> Batch:
        degrees, intensities = drawn_tensors(batch, drawn, "color_shift", "intensity")
        seeds, hue_sigmas = [params["noise_seed"] for params in drawn], degrees * intensities / 360
        return batch.recoloured(
            lambda values, white: add_iso_noise(seeds, values, hue_sigmas, intensities, white)
        )


@transform("Blur and noise", example={"quality": (5, 15)})
class JPEG(ColourTransform):
    """Compresses as a JPEG and decodes again. This runs on the CPU, and leaves 256 levels.

    RGB is compressed as colour, other channels each as grey, and a volume slice by slice.

    Args:
        quality (low, high): The quality: 1 is the worst, and 100 the best.

    Example:
        >>> va.JPEG(quality=5)(torch.tensor([[100, 104, 100, 104]]).byte())
        tensor([[108, 108, 108, 108]], dtype=torch.uint8)
    """

    quality: Annotated[Ints, Span(low=1, high=100, whole=True)]
    _: KW_ONLY
    p: Chance = 1.0

    def draw(self, dice: Dice, scene: Scene) -> Drawn:
        return {"quality": draw_integer(dice, "quality", self.quality)}

    def _apply_colour(self, batch: Batch, drawn: Sequence[Drawn]) -> Batch:
        def compress(levels: Tensor) -> Tensor:
            on_cpu = (levels.detach().round() if levels.is_floating_point() else levels).byte().cpu()
            decoded = [
                jpeg_round_trip(image, params["quality"]) for image, params in zip(on_cpu, drawn, strict=True)
            ]
            return torch.stack(decoded).to(levels.device, levels.dtype)

        return apply_on_255_scale(batch, compress)
