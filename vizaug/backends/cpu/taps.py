"""The taps of an axis-aligned warp: which source pixels each output pixel sums, and their weights."""

import math

import numpy as np

from vizaug.backends.cpu.arithmetic import kernel_weight
from vizaug.backends.cpu.image import Array, Floats
from vizaug.backends.cpu.jit import kernel
from vizaug.backends.warp_plan import AxisPlan

Taps = tuple[Array, Floats]  # uint32 pixels and their weights, both (taps, output pixels)

_ONE_TAP = np.zeros((1, 1), np.uint32), np.ones((1, 1), np.float32)


def axis_taps(axis: AxisPlan, cubic: float, antialias: bool) -> Taps:
    """The taps of the visible pixels. `cubic` is as in `kernel_weight`."""
    scale, offset, _, low, high, first, stop, is_whole = axis
    if high == stop - first == 1:
        return _ONE_TAP
    stretch = abs(scale) if antialias and abs(scale) > 1 else 1.0
    reach = 0.5 if is_whole else 2 * stretch if cubic else stretch
    shape = math.ceil(min(2 * reach, high - low) if antialias else 2 * reach), stop - first
    taps = np.empty(shape, np.uint32), np.empty(shape, np.float32)
    _fill_taps(
        scale + 0.0, scale * (first + 0.5) + offset - 0.5, low, high, reach, stretch, cubic, antialias, *taps
    )
    return taps


@kernel
def _fill_taps(
    scale: float, origin: float, low: int, high: int,
    reach: float, stretch: float, cubic: float, antialias: bool,
    pixels: Array, weights: Floats,
) -> None:  # fmt: skip
    shape, squeeze = pixels.shape, 1 / stretch
    totals = np.zeros(shape[1], np.float32)
    # With antialiasing, taps beyond the window are dropped. Without it, they read its edge.
    least, end = (float(low), float(high)) if antialias else (-math.inf, math.inf)
    for tap in range(shape[0]):
        for i in range(shape[1]):
            position = origin + scale * i
            if not antialias and cubic == 0:  # the same, but no two taps then weigh one pixel
                position = min(max(position, low), high - 1)
            pixel = max(np.floor(position - reach) + 1, least) + tap
            weight = kernel_weight((pixel - position) * squeeze, cubic) if pixel < end else 0.0
            # A tap without weight reads the nearest pixel, so that it cannot spread a NaN.
            pixel = pixel if weight != 0 else np.rint(position)
            pixels[tap, i], weights[tap, i] = min(pixel if pixel > low else low, high - 1), weight
            totals[i] += weight
    for tap in range(shape[0]):
        for i in range(shape[1]):
            weights[tap, i] /= totals[i]
