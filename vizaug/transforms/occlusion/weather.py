"""Shadow and fog. What lies under them still shows, so the labels stay. All slices get the same."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY
from functools import reduce
from typing import Annotated

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from vizaug.core.seeds import Dice
from vizaug.core.tensors import upload
from vizaug.core.transfer import TransferBuffer
from vizaug.pipeline.batch import Batch
from vizaug.pipeline.controls import Chance, Number, Span
from vizaug.pipeline.registry import transform
from vizaug.pipeline.state import Scene
from vizaug.pipeline.trace import Drawn
from vizaug.transforms.arguments import Floats, Ints
from vizaug.transforms.pixels import ColourTransform, draw_integer, draw_seed

_SHADOW_SIDES = 5
_CLOUD_CELLS = 64  # along the picture's longer side


@transform("Occlusion", example={"num_shadows_limit": (3, 4), "size": (0.35, 0.6)})
class RandomShadow(ColourTransform):
    """Darkens random polygons with soft edges, as if something cast a shadow.

    Args:
        num_shadows_limit (low, high): The number of shadows.
        shadow_intensity_range (low, high): The fraction of the light that a shadow removes.
        size (low, high): A shadow's approximate width, as a fraction of the image's longer side.
        softness: The width of its edge, likewise.

    Example:
        >>> va.RandomShadow(num_shadows_limit=1, shadow_intensity_range=0.5)(torch.ones(64, 64), seed=0).min()
        tensor(0.5000)
    """

    _: KW_ONLY
    num_shadows_limit: Annotated[Ints, Span(low=0, high=16, whole=True, slider=(0, 8))] = (1, 2)
    shadow_intensity_range: Annotated[Floats, Span(low=0, high=1)] = (0.3, 0.6)
    size: Annotated[Floats, Span(low=0, high=2, slider=(0.05, 1))] = (0.2, 0.6)
    softness: Annotated[float, Number(low=0, high=1, slider=(0, 0.2), step=0.005)] = 0.02
    p: Chance = 1.0

    def draw(self, dice: Dice, scene: Scene) -> Drawn:
        shadows = range(draw_integer(dice, "shadows", self.num_shadows_limit))
        return {
            "intensities": tuple(
                dice.uniform(f"intensity {each}", self.shadow_intensity_range) for each in shadows
            ),
            "sizes": tuple(dice.uniform(f"size {each}", self.size) for each in shadows),
            "shape_seed": draw_seed(dice),
        }

    def _apply_colour(self, batch: Batch, drawn: Sequence[Drawn]) -> Batch:
        height, width = batch.size[-2:]
        most = max(1, *(len(own["sizes"]) for own in drawn))
        # For each side of each shadow, how deep a pixel lies behind it: a term by row plus a term by column.
        terms = np.zeros((len(drawn), most, _SHADOW_SIDES, height + width))
        intensities = np.zeros((len(drawn), most))
        for row, own in enumerate(drawn):
            intensities[row, : len(own["sizes"])] = own["intensities"]
            random = np.random.default_rng(own["shape_seed"])
            for place, size in enumerate(own["sizes"]):
                terms[row, place] = self._sides(random, size, height, width)

        def shade(values: Tensor, white: float) -> Tensor:
            transfer = TransferBuffer(values.device)
            depths, strengths = transfer.add(terms, values.dtype), transfer.add(intensities, values.dtype)
            by_row, by_column = depths().split([height, width], dim=3)
            shares, light = strengths(), values.new_ones(())
            for place in range(most):
                sides = (
                    by_row[:, place, side, :, None] + by_column[:, place, side, None]
                    for side in range(_SHADOW_SIDES)
                )
                depth = reduce(torch.minimum, sides).clamp_(0, 1)
                light = light * (1 - depth.mul_(shares[:, place, None, None]))
            return values * _over_slices(light[:, None], values)

        return batch.recoloured(shade, clip=False, needs_white=False)

    def _sides(
        self, random: np.random.Generator, size: float, height: int, width: int
    ) -> NDArray[np.float64]:
        longer = max(height, width)
        y, x = random.random(2) * (height, width)
        turns = (
            random.random()
            + (np.arange(_SHADOW_SIDES) + random.uniform(-0.4, 0.4, _SHADOW_SIDES)) / _SHADOW_SIDES
        )
        angles, distances = (
            2 * math.pi * turns[:, None],
            random.uniform(0.2, 0.7, (_SHADOW_SIDES, 1)) * size * longer,
        )
        edge = max(self.softness * longer, 1)
        by_row = distances + edge / 2 - (np.arange(height) + 0.5 - y) * np.sin(angles)
        return np.asarray(np.hstack([by_row, -(np.arange(width) + 0.5 - x) * np.cos(angles)]) / edge)


@transform("Occlusion", example={"fog_coef_range": (0.3, 0.55)})
class RandomFog(ColourTransform):
    """Covers the image in patchy white fog.

    Args:
        fog_coef_range (low, high): The fraction of the light that fog of average thickness hides.
        patchiness: How much the thickness varies: 0 is an even haze.
        brightness: The fog's value, from 0 for smoke to 1 for white.

    Example:
        >>> va.RandomFog(0.5, patchiness=0, brightness=1)(torch.tensor([[0.0, 0.5, 1.0]]))
        tensor([[0.5000, 0.7500, 1.0000]])
    """

    fog_coef_range: Annotated[Floats, Span(low=0, high=1)] = (0.2, 0.6)
    _: KW_ONLY
    patchiness: Annotated[float, Number(low=0, high=2)] = 0.6
    brightness: Annotated[float, Number(low=0, high=1)] = 0.9
    p: Chance = 1.0

    def draw(self, dice: Dice, scene: Scene) -> Drawn:
        return {"density": dice.uniform("density", self.fog_coef_range), "cloud_seed": draw_seed(dice)}

    def _apply_colour(self, batch: Batch, drawn: Sequence[Drawn]) -> Batch:
        plane = batch.size[-2:]
        rows, columns = (math.ceil(_CLOUD_CELLS * side / max(plane)) for side in plane)
        # Light dies away exponentially with the thickness that it crosses.
        clear = [
            (1 - own["density"]) ** np.exp(self.patchiness * _cloud(own["cloud_seed"])[:rows, :columns])
            for own in drawn
        ]

        def veil(values: Tensor, white: float) -> Tensor:
            coarse = upload(np.stack(clear)[:, None], values.device, values.dtype)
            passed = _over_slices(F.interpolate(coarse, plane, mode="bilinear"), values)
            return (values * passed).add_(1 - passed, alpha=self.brightness * white)

        return batch.recoloured(veil, clip=False)


def _cloud(seed: int) -> NDArray[np.float64]:
    """Fractal noise with mean 0 and deviation 1."""
    frequency = np.hypot(np.fft.fftfreq(_CLOUD_CELLS)[:, None], np.fft.rfftfreq(_CLOUD_CELLS))
    frequency[0, 0] = np.inf
    real, imaginary = np.random.default_rng(seed).standard_normal((2, *frequency.shape))
    cloud = np.fft.irfft2((real + 1j * imaginary) / frequency**2)
    return np.asarray(cloud / cloud.std())


def _over_slices(planes: Tensor, images: Tensor) -> Tensor:
    return planes if images.ndim == 4 else torch.unsqueeze(planes, 2)
