"""`Plan`: what a backend does to a batch. It holds numbers only, with a row for each sample."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from vizaug.backends.warp_plan import WarpPlan
from vizaug.core.move import Interpolation
from vizaug.core.sample import RangeBound

# A row for each sample, or one for all. A tensor must be on the images' device.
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


class SeparableFilter(NamedTuple):
    """Correlates axes with kernels, reflecting the image at its edges. Integers are rounded at the end."""

    kernels: Sequence[Rows]  # (B, odd length) for each of the last axes


class ToUnit(NamedTuple):
    """Maps black to 0 and white to 1."""

    black: RangeBound
    white: RangeBound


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


PixelOp = (
    ColourMatrix
    | LookupTable
    | Clamp
    | Gamma
    | HueShift
    | HsvShift
    | NormalNoise
    | SeparableFilter
    | ToUnit
    | FromUnit
    | SplitExcess
    | AddExcess
    | OnChannels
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
