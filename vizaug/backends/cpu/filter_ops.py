"""Runs a `Filter`: an op that reads other pixels than its own, and so takes the whole image."""

from typing import assert_never

import numpy as np

from vizaug.backends import plan
from vizaug.backends.cpu import blurs
from vizaug.backends.cpu.filters import separable_filter
from vizaug.backends.cpu.image import Image
from vizaug.backends.cpu.separable import warp_separable
from vizaug.backends.warp_plan import AxisPlan
from vizaug.core.move import Interpolation


def apply_filter(image: Image, op: plan.Filter) -> Image:
    """A new image of the same dtype, channels first. The pixels of a row must be adjacent."""
    match op:
        case plan.SeparableFilter(kernels):
            return separable_filter(image, [np.asarray(rows, np.float32)[0] for rows in kernels])
        case plan.Correlate(kernels):
            return blurs.correlate(image, kernels[0])
        case plan.ShrinkAndEnlarge(sizes, interpolation):
            return _resize(_resize(image, (1, *sizes[0])[-3:], "nearest"), image.shape[1:], interpolation)
        case plan.ShufflePixels(seeds, reach, rounds):
            return blurs.shuffle_pixels(image, seeds[0], reach, rounds)
        case plan.SumOfZooms(factors, weights):
            return blurs.zoom_blur(image, *np.asarray([factors, weights], np.float32)[:, 0])
        case plan.WithinExtremes(inner):
            output = apply_filter(image, inner)
            for before, after in zip(image.to_array(), output.to_array(), strict=True):
                low, high = before.min(), before.max()
                if not (np.isfinite(low) and np.isfinite(high)):
                    finite = np.nan_to_num(before)
                    low, high = finite.min(), finite.max()
                after.clip(low, high, out=after)
            return output
        case _:
            assert_never(op)


def _resize(image: Image, size: tuple[int, ...], interpolation: Interpolation) -> Image:
    axes = [AxisPlan.from_window(0, old, new) for old, new in zip(image.shape[1:], size, strict=True)]
    return warp_separable(image, interpolation, False, np.zeros(image.shape[0], image.data.dtype), axes)
