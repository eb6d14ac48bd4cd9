"""`Plan`: what a backend does to a batch. It holds numbers only, with a row for each sample."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from vizaug.backends.warp_plan import WarpPlan
from vizaug.core.move import Interpolation
from vizaug.core.sample import RangeBound
from vizaug.ops.cutout import Hole
from vizaug.ops.filters import Kernel

# A row for each sample, or one for all. A tensor must be on the images' device. Use a tuple only for
# constants: a GPU caches those between calls.
Rows = ArrayLike | Tensor


class ColourMatrix(NamedTuple):
    """Maps each pixel to `matrix @ pixel + offset + mean_weight * the image's mean grey`."""

    matrices: Rows  # (B, 3, 3) for RGB. Or only the diagonal, as (B, C) or (B, 1).
    offsets: Rows | None = None  # (B, C) or (B, 1)
    mean_weights: Sequence[float] | None = None


class LookupTable(NamedTuple):
    """Replaces each value, a whole number from 0 to 255, by its entry."""

    tables: Rows  # (B, 256)


class Clamp(NamedTuple):
    """Limits values to an interval. NaN stays."""

    low: float
    high: float
    rounds: bool = False  # then rounds them, as an integer image must be after each step


class Gamma(NamedTuple):
    """Raises values from 0 to 1 to a power."""

    exponents: Sequence[float]


class Log(NamedTuple):
    """The natural logarithm of positive values."""


class Exp(NamedTuple):
    """The inverse of `Log`."""


class Posterize(NamedTuple):
    """Rounds values down to one of `count` evenly spaced levels, from 0 to `1 - 1 / count`."""

    counts: Sequence[int]


class Solarize(NamedTuple):
    """Subtracts each value that reaches the threshold from `total`."""

    thresholds: Sequence[float]
    total: float


class HueShift(NamedTuple):
    """Turns the hue of RGB. Each pixel keeps its largest and smallest value, so any range will do."""

    turns: Sequence[float]


class HsvShift(NamedTuple):
    """Adds to the hue (in turns), saturation and value (as fractions) of RGB from 0 to `white`."""

    shifts: Sequence[tuple[float, float, float]]
    white: float


class NormalNoise(NamedTuple):
    """Adds noise that is a hash of the seed and of each value's position."""

    seeds: Sequence[int]
    means: Sequence[float]
    sigmas: Sequence[float]


class PoissonNoise(NamedTuple):
    """Replaces each value above 0 by a hashed Poisson count with mean `gain * value`, over `gain`."""

    seeds: Sequence[int]
    gains: Sequence[float]


class ImpulseNoise(NamedTuple):
    """Sets a fraction of the pixels, chosen by a hash, to 0 or `white` in all channels. NaN stays."""

    seeds: Sequence[int]
    amounts: Sequence[float]
    white_amounts: Sequence[float]  # the part of `amounts` that turns white
    white: float


class ToUnit(NamedTuple):
    """Maps black to 0 and white to 1. An array has one of them for each sample."""

    black: RangeBound | NDArray[np.float64]
    white: RangeBound | NDArray[np.float64]


class FromUnit(NamedTuple):
    """The inverse of `ToUnit`."""

    black: RangeBound
    white: RangeBound


class SplitExcess(NamedTuple):
    """Clamps, and keeps what it cut off for the next `AddExcess`."""

    low: float
    high: float


class AddExcess(NamedTuple):
    """Adds what the last `SplitExcess` cut off."""


class OnChannels(NamedTuple):
    """Applies `ops` to some channels as if they were the whole image. It takes no filter."""

    channels: slice
    ops: Sequence["PixelOp"]


class FillHoles(NamedTuple):
    """Sets each sample's holes to `values`, and then applies `ops` within them. It takes no filter."""

    holes: Sequence[Sequence[Hole]]
    values: tuple[float, ...]  # one, or one for each channel
    ops: Sequence["PixelOp"] = ()


class SeparableFilter(NamedTuple):
    """Correlates axes with kernels, reflecting the image at its edges."""

    kernels: Sequence[Rows]  # (B, odd length) for each of the last axes


class Correlate(NamedTuple):
    """Correlates with any kernel of odd lengths. A value that is not finite spreads as NaN."""

    kernels: Sequence[Kernel]


class ShrinkAndEnlarge(NamedTuple):
    """Shrinks each sample to its size with nearest neighbours, and enlarges it again with `interpolation`."""

    sizes: Sequence[Sequence[int]]
    interpolation: Interpolation


class ShufflePixels(NamedTuple):
    """In each round, every pixel takes the value of a random one at most `reach` rows and columns away."""

    seeds: Sequence[int]
    reach: int
    rounds: int


class SumOfZooms(NamedTuple):
    """A weighted sum of copies whose last two axes are zoomed in on their centre, bilinearly."""

    factors: Rows  # (B, copies), none below 1
    weights: Rows  # (B, copies)


class WithinExtremes(NamedTuple):
    """Applies a filter that may overshoot, and clamps to each channel's old extremes. NaN counts as 0."""

    op: "Filter"


# The ops that read other pixels than their own. They round the result for an integer image.
Filter = SeparableFilter | Correlate | ShrinkAndEnlarge | ShufflePixels | SumOfZooms | WithinExtremes

PixelOp = (
    ColourMatrix
    | LookupTable
    | Clamp
    | Gamma
    | Log
    | Exp
    | Posterize
    | Solarize
    | HueShift
    | HsvShift
    | NormalNoise
    | PoissonNoise
    | ImpulseNoise
    | ToUnit
    | FromUnit
    | SplitExcess
    | AddExcess
    | OnChannels
    | FillHoles
    | Filter
)


class Resample(NamedTuple):
    """A warp, and how images and masks are read through it. Masks always take the nearest pixel."""

    warp: WarpPlan
    interpolation: Interpolation = "nearest"
    antialias: bool = False
    fill: Sequence[float] = (0,)  # one value, one for each channel, or () for each channel's minimum
    mask_fill: Sequence[int] = (0,)  # one value, or one for each plane


class Plan(NamedTuple):
    """One stage of a pipeline: an optional resample, then changes of the images' values, in order.

    The changes work on floats. The resample of an integer image is rounded, and clamped to its dtype.
    """

    resample: Resample | None
    ops: Sequence[PixelOp]
    dtype: torch.dtype  # of the input images
    output_dtype: torch.dtype
