"""Noise and compression. A seed gives the same noise on every device, up to rounding."""

from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import Annotated

import torch
from torch import Tensor

from vizaug.backends.plan import ImpulseNoise, NormalNoise, PixelOp, PoissonNoise
from vizaug.core.seeds import Dice
from vizaug.ops.jpeg import jpeg_round_trip
from vizaug.pipeline.batch import Batch, PlannedChange
from vizaug.pipeline.controls import Chance, Span
from vizaug.pipeline.registry import transform
from vizaug.pipeline.state import Scene
from vizaug.pipeline.trace import Drawn
from vizaug.pipeline.transform import Pixelwise
from vizaug.transforms.arguments import Floats, Ints, as_tuple
from vizaug.transforms.pixels import Clip, ColourTransform, apply_on_255_scale, draw_integer, draw_log_uniform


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
