"""The samplers that the Crops view compares: where each one's patches lie, and the patches themselves."""

import time
import weakref
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

import vizaug as va
from vizaug.core.errors import InputError
from vizaug.core.sample import Sample
from vizaug.core.seeds import Dice
from vizaug.patches.class_sampling import ClassPixelSampler
from vizaug.patches.tensorflow import stateless_offsets
from vizaug.pipeline.inputs import states_from_samples
from vizaug.pipeline.trace import Drawn, Tracer
from vizaug.pipeline.transform import Geometric, Pixelwise
from vizaug.views.patches.coverage import FloatArray, Footprints
from vizaug.views.patches.pyramid import crop_view
from vizaug.views.progress import with_progress

_MAX_GRID_PATCHES = 1_000_000
# Cached, so that a mask's pixels are not indexed again for every draw or every move of a slider.
_PIXEL_SAMPLERS: weakref.WeakKeyDictionary[Sample, ClassPixelSampler] = weakref.WeakKeyDictionary()


class Sampler(Protocol):
    def footprints(self, sample: Sample, count: int, seconds: float) -> Footprints:
        """Where the first `count` patches lie. A slow sampler gives those that it manages in `seconds`."""

    def patch(self, sample: Sample, index: int) -> Sample:
        """The patch at this index, as the library extracts it."""


@dataclass(frozen=True)
class CropSampler:
    """Samples with a crop transform: any step whose first move is a window."""

    step: Geometric
    seed: int

    def footprints(self, sample: Sample, count: int, seconds: float) -> FloatArray:
        boxes = []
        for drawn in self._draws(sample, _indices(count, seconds)):
            move = self.step.moves(drawn, sample.size)[0]
            assert move.axes is not None
            (_, _, left), (_, _, top) = move.axes
            boxes.append((left, top, left + move.size[1], top + move.size[0]))
        return np.array(boxes, np.float64)

    def patch(self, sample: Sample, index: int) -> Sample:
        return self.step(sample, seed=self.seed, index=index)

    def _draws(self, sample: Sample, indices: Iterator[int]) -> Iterator[Drawn]:
        all_dice = (Dice(self.seed, index, f"{type(self.step).__name__}-1") for index in indices)
        if isinstance(self.step, va.RandomClassCrop):
            if (pixels := _PIXEL_SAMPLERS.get(sample)) is None:
                pixels = _PIXEL_SAMPLERS[sample] = ClassPixelSampler(sample)
            return (self.step._draw_from_pixels(dice, pixels) for dice in all_dice)
        (scene,) = states_from_samples([sample], self.seed, 0)
        return (self.step.draw(dice, scene) for dice in all_dice)


@dataclass(frozen=True)
class TensorFlowSampler:
    """Patch i has the seeds (first, second + i), as a training loop would count them."""

    size: tuple[int, int]
    first: int
    second: int

    def footprints(self, sample: Sample, count: int, seconds: float) -> FloatArray:
        seeds = ((self.first, self.second + index) for index in range(count))
        starts = np.array([stateless_offsets(sample.size, self.size, seed) for seed in seeds])
        return _boxes(starts, self.size)

    def patch(self, sample: Sample, index: int) -> Sample:
        return va.StatelessRandomCrop(self.size, (self.first, self.second + index))(sample, seed=0)


@dataclass(frozen=True)
class GridSampler:
    """Every patch of the grid once, however many draws are asked for."""

    size: tuple[int, int]
    overlap: tuple[int, int]

    def footprints(self, sample: Sample, count: int, seconds: float) -> FloatArray:
        steps = np.subtract(self.size, self.overlap)
        if (total := int(np.prod(-(np.subtract(self.size, sample.size) // steps) + 1))) > _MAX_GRID_PATCHES:
            raise InputError(f"This grid has {total:,} patches. Make them larger, or the overlap smaller.")
        return _boxes(va.grid_offsets(sample.size, self.size, self.overlap).numpy(), self.size)

    def patch(self, sample: Sample, index: int) -> Sample:
        top, left = va.grid_offsets(sample.size, self.size, self.overlap)[index].tolist()
        return crop_view(sample, slice(top, top + self.size[0]), slice(left, left + self.size[1]))


@dataclass(frozen=True)
class RecipeSampler:
    pipeline: va.Compose
    seed: int

    def footprints(self, sample: Sample, count: int, seconds: float) -> list[FloatArray]:
        # Steps keep their keys, so leaving out those that only change values moves no window.
        geometric = [step for step in self.pipeline.transforms if not isinstance(step, Pixelwise)]
        geometry = self.pipeline.replace(transforms=geometric)
        outlines = []
        for index in _indices(count, seconds):
            (state,) = states_from_samples([sample], self.seed, index)
            state.tracer = Tracer(state.size, keep_steps=False)
            geometry._run_as_root([state])  # samples the parameters, but skips the last resample
            if (warp := state.tracer.warp()) is None:
                raise InputError("A step of the recipe rearranges the picture, so patches have no outline.")
            outlines.append(warp.outline().double().numpy())
        return outlines

    def patch(self, sample: Sample, index: int) -> Sample:
        return self.pipeline(sample, seed=self.seed, index=index)


def _indices(count: int, seconds: float) -> Iterator[int]:
    """From 0 up to `count`, or until the time is up. There is always one."""
    deadline = time.monotonic() + seconds
    for index in with_progress(range(count), "patches"):
        yield index
        if time.monotonic() > deadline:
            return


def _boxes(starts: FloatArray, size: tuple[int, int]) -> FloatArray:
    return np.hstack([starts[:, ::-1], (starts + size)[:, ::-1]]).astype(np.float64)
