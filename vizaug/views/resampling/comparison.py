"""One source, resized in two ways."""

from dataclasses import dataclass

import torch

from vizaug.core.sample import Sample
from vizaug.ops.resizing.conventions import ResizeMethod
from vizaug.ops.resizing.taps import Taps
from vizaug.render.display import DisplaySettings
from vizaug.resizing.metrics import ImageDifference


@dataclass(frozen=True, eq=False)
class ResizeResult:
    """One of the two resizes. Its output is in floats, neither rounded nor clipped."""

    letter: str
    title: str
    colour: str
    method: ResizeMethod
    output: Sample
    rows: Taps
    columns: Taps


@dataclass(frozen=True, eq=False)
class ResizeComparison:
    """Two resizes, called sides A and B, and what the user inspects in them.

    Attributes:
        note: Says so if the source is only a part of the open picture.
        gain: The factor by which the difference is amplified.
        chosen_pixel: The (x, y) that the user picked in the output, if any.
    """

    source: Sample
    note: str
    sides: tuple[ResizeResult, ResizeResult]
    difference: ImageDifference
    display: DisplaySettings
    gain: float
    chosen_pixel: tuple[int, int] | None
    chosen_channel: int | None

    @property
    def pixel(self) -> tuple[int, int]:
        """The (row, column) to inspect: by default, where the two differ most."""
        return self.chosen_pixel[::-1] if self.chosen_pixel else self.difference.where

    @property
    def channel(self) -> int:
        most_different = int(self.difference.image[:, self.pixel[0], self.pixel[1]].argmax())
        return most_different if self.chosen_channel is None else self.chosen_channel

    @property
    def size(self) -> tuple[int, int]:
        height, width = self.sides[0].output.size
        return height, width


def overall_range(sample: Sample) -> tuple[float, float]:
    """One black and one white for all channels."""
    ends = torch.cat(
        [torch.as_tensor(level, dtype=torch.float64).cpu().flatten() for level in sample.value_range]
    )
    return float(ends.min()), float(ends.max())
