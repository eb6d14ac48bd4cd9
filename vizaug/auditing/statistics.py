"""The statistics of a report: the data before and after the pipeline, over all draws."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from torch import Tensor


class ClassShareChange(NamedTuple):
    name: str
    before: float  # of the mask's pixels, as a mean over draws
    after: float


class ObjectSizeBin(NamedTuple):
    """Objects of about one size in the source, counted once for each draw."""

    label: str  # such as "8–16 px", of the square with the same area
    seen: int
    lost: int


class ValueHistogram(NamedTuple):
    edges: Tensor  # (bins + 1,), in the image's own values
    shares: Tensor  # (channels, bins); each row sums to 1


class WorstDraw(NamedTuple):
    sample_index: int
    sample_name: str
    seed: int
    why: str


@dataclass(frozen=True, eq=False)
class AuditStatistics:
    """Each field is empty or None where the data cannot show it."""

    classes: Mapping[int, ClassShareChange] = field(default_factory=dict)
    objects: tuple[ObjectSizeBin, ...] = ()
    padding: float | None = None  # the mean share of the output that shows no source
    values_before: ValueHistogram | None = None
    values_after: ValueHistogram | None = None
    coverage: Tensor | None = None  # (rows, columns) over the source: the share of draws that show each cell
    worst: tuple[WorstDraw, ...] = ()
    # The number of traced draws behind `objects` and `padding`.
    object_draws: int = 0
    padding_draws: int = 0
