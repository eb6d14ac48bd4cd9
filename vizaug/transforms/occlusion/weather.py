"""Shadow and fog. They are translucent, so labels are unchanged. All slices of a volume get the same."""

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
_CLOUD_CELLS = 64  # along the image's longer side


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
                dice.uniform(f"intensity {shadow}", self.shadow_intensity_range) for shadow in shadows
            ),
            "sizes": tuple(dice.uniform(f"size {shadow}", self.size) for shadow in shadows),
            "shape_seed": draw_seed(dice),
        }

    def _apply_colour(self, batch: Batch, drawn: Sequence[Drawn]) -> Batch:
        height, width = batch.size[-2:]
        max_count = max(1, *(len(params["sizes"]) for params in drawn))
        # A pixel's signed distance from each polygon edge is a term by row plus a term by column.
        terms = np.zeros((len(drawn), max_count, _SHADOW_SIDES, height + width))
        intensities = np.zeros((len(drawn), max_count))
        for row, params in enumerate(drawn):
            intensities[row, : len(params["sizes"])] = params["intensities"]
            rng = np.random.default_rng(params["shape_seed"])
            for shadow, size in enumerate(params["sizes"]):
                terms[row, shadow] = self._edge_distances(rng, size, height, width)

        def shade(values: Tensor, white: float) -> Tensor:
            transfer = TransferBuffer(values.device)
            depths, strengths = transfer.add(terms, values.dtype), transfer.add(intensities, values.dtype)
            by_row, by_column = depths().split([height, width], dim=3)
            opacities, light = strengths(), values.new_ones(())
            for shadow in range(max_count):
                sides = (
                    by_row[:, shadow, side, :, None] + by_column[:, shadow, side, None]
                    for side in range(_SHADOW_SIDES)
                )
                depth = reduce(torch.minimum, sides).clamp_(0, 1)
                light = light * (1 - depth.mul_(opacities[:, shadow, None, None]))
            return values * _broadcast_to_slices(light[:, None], values)

        return batch.recoloured(shade, clip=False, needs_white=False)

    def _edge_distances(
        self, rng: np.random.Generator, size: float, height: int, width: int
    ) -> NDArray[np.float64]:
        longer = max(height, width)
        y, x = rng.random(2) * (height, width)
        phase, jitter = rng.random(), rng.uniform(-0.4, 0.4, _SHADOW_SIDES)
        turns = phase + (np.arange(_SHADOW_SIDES) + jitter) / _SHADOW_SIDES
        angles = 2 * math.pi * turns[:, None]
        distances = rng.uniform(0.2, 0.7, (_SHADOW_SIDES, 1)) * size * longer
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
        # Transmission falls exponentially with the fog's thickness.
        clear = [
            (1 - params["density"])
            ** np.exp(self.patchiness * _fractal_noise(params["cloud_seed"])[:rows, :columns])
            for params in drawn
        ]

        def add_fog(values: Tensor, white: float) -> Tensor:
            coarse = upload(np.stack(clear)[:, None], values.device, values.dtype)
            transmission = _broadcast_to_slices(F.interpolate(coarse, plane, mode="bilinear"), values)
            return (values * transmission).add_(1 - transmission, alpha=self.brightness * white)

        return batch.recoloured(add_fog, clip=False)


def _fractal_noise(seed: int) -> NDArray[np.float64]:
    """Fractal noise with mean 0 and deviation 1."""
    frequency = np.hypot(np.fft.fftfreq(_CLOUD_CELLS)[:, None], np.fft.rfftfreq(_CLOUD_CELLS))
    frequency[0, 0] = np.inf
    real, imaginary = np.random.default_rng(seed).standard_normal((2, *frequency.shape))
    cloud = np.fft.irfft2((real + 1j * imaginary) / frequency**2)
    return np.asarray(cloud / cloud.std())


def _broadcast_to_slices(planes: Tensor, images: Tensor) -> Tensor:
    return planes if images.ndim == 4 else torch.unsqueeze(planes, 2)
