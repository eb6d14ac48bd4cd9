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
    name: str
    colour: str
    method: ResizeMethod
    output: Sample
    rows: Taps
    columns: Taps

    @property
    def title(self) -> str:
        return f"{self.letter}: {self.name}"


@dataclass(frozen=True, eq=False)
class ResizeComparison:
    """Two resizes, called sides A and B, and what the user inspects in them.

    Attributes:
        note: Says so if the source is only a part of the open picture.
        gain: The factor by which the difference is amplified.
        pixel: The (row, column) of the inspected output pixel, in `channel`.
        is_chosen: The user picked that pixel; otherwise it is where the two differ most.
    """

    source: Sample
    note: str
    sides: tuple[ResizeResult, ResizeResult]
    difference: ImageDifference
    gain: float
    pixel: tuple[int, int]
    channel: int
    is_chosen: bool
    display: DisplaySettings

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
