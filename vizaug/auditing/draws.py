"""One run of a pipeline, on the user's data or on a probe, as the checks see it."""

from collections.abc import Callable, Iterator
from enum import Enum, auto
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from vizaug.auditing.adapters.base import RunRecord, StepRecord
from vizaug.auditing.probes import Probes
from vizaug.auditing.sample_stats import (
    SMALL_SUBSAMPLE,
    Array,
    as_array,
    class_id_mask,
    subsample,
    subsample_slices,
    value_counts,
)
from vizaug.auditing.source_map import SourceMap
from vizaug.core.sample import Sample


class InputKind(Enum):
    """What went in: the data, or the probe of this name."""

    DATA = auto()
    TRACED = auto()
    BLOBS = auto()
    SINGLE_CLASS = auto()
    CONSTANT = auto()
    RAMP = auto()
    COLOURS = auto()
    STRIPES = auto()
    MARKS = auto()
    DISCS = auto()


class Draw:
    """Asking for `steps` can cost far more than the run did, so checks first look at the result."""

    def __init__(
        self,
        kind: InputKind,
        probes: Probes,
        seed: int,
        trace: RunRecord,
        probe_params: Any = None,
        data_draw: "Draw | None" = None,
    ) -> None:
        self.kind = kind
        self.probes = probes
        self.stats = probes.stats
        self.seed = seed
        self.trace = trace
        self.probe_params = probe_params  # what the probe was built with
        self._real = data_draw
        self.inspect_steps = (
            kind is not InputKind.DATA
        )  # whether to look at each step even if the result is fine
        self._origins: dict[Tensor, SourceMap | None] = {}

    @property
    def data_draw(self) -> "Draw":
        """The draw on the user's data that a probe repeats; of such a draw, itself."""
        return self._real or self

    @property
    def source(self) -> Sample:
        return self.trace.source

    @property
    def last(self) -> Sample:
        return self.trace.last

    @property
    def steps(self) -> tuple[StepRecord, ...]:
        return self.trace.steps

    @cached_property
    def applied_steps(self) -> frozenset[str | None]:
        """The steps that ran, where the pipeline tells; else those that changed something."""
        if self.trace.ran is not None:
            return self.trace.ran
        return frozenset(step.name for step in self.steps if changes_values_or_dtype(step))

    @cached_property
    def step_effects(self) -> frozenset[tuple[Any, ...]]:
        """How the steps acted. One step may convert in every draw, but warp only in a few."""
        if self.trace.ran is not None:
            return frozenset((name,) for name in self.trace.ran)
        return frozenset((step.name, *way) for step in self.steps if any(way := _way(step)))

    @cached_property
    def active_steps(self) -> frozenset[str | None]:
        """Like `applied_steps`, but judged from a few pixels, and without steps that only convert."""
        return frozenset(way[0] for way in self.step_effects)

    def source_map(self, sample: Sample) -> SourceMap | None:
        """Where the pixels of one of its samples came from, if the probe's mask still tells."""
        if sample.mask is None:
            return None
        if sample.mask not in self._origins:
            self._origins[sample.mask] = self.probes.coordinates.read(sample)
        return self._origins[sample.mask]

    def step_maps(self) -> Iterator[tuple[StepRecord, SourceMap]]:
        """The steps for as long as their pixels can be traced."""
        source_map = None
        for step in self.steps:
            found = self.source_map(step.after)
            # Making planes of the mask, or other ids, moves nothing; nor does a step that leaves it alone.
            stays = tensors_equal(step.before.image, step.after.image) or tensors_equal(
                step.before.mask, step.after.mask
            )
            source_map = found or (source_map or self.source_map(step.before) if stays else None)
            if source_map is None or source_map.flat.shape != step.after.size:
                return
            yield step, source_map

    @cached_property
    def output_map(self) -> SourceMap | None:
        """Where the output's pixels came from."""
        if self.trace.failure is not None:
            return None
        if (source_map := self.source_map(self.last)) is not None:
            return source_map
        found = [source_map for _, source_map in self.step_maps()]
        return found[-1] if found and len(found) == len(self.steps) else None

    @cached_property
    def matches_data_draw(self) -> bool:
        """Whether the traced probe went as the real sample did. A sampler that reads the mask may not."""
        data_draw = self.data_draw.last
        return data_draw.size == self.last.size and np.array_equal(
            subsample(data_draw), subsample(self.last), equal_nan=True
        )

    def blame(self, is_bad: Callable[[Sample], object]) -> StepRecord | None:
        """The step since which every result was bad. None stands for a result that does not tell."""
        blame = None
        for step in reversed(self.steps):
            verdict = is_bad(step.after)
            if verdict:
                blame = step
            elif verdict is not None:
                break
        return blame


def tensors_equal(first: Tensor | None, second: Tensor | None) -> bool:
    if first is None or second is None or first is second:
        return first is second
    if first.shape != second.shape:
        return False
    if first.dtype != second.dtype:
        # The middle row nearly always tells, and spares converting the rest.
        middle = tuple(side // 2 for side in first.shape[:-1]) if first.numel() else ()
        return all(torch.equal(first[part].double(), second[part].double()) for part in (middle, ()))
    return np.array_equal(as_array(first), as_array(second))  # several times as fast as torch.equal


def changes_values(step: StepRecord) -> bool:
    """Whether any value is another, in whichever type."""
    fields = ("image", "mask", "boxes", "box_labels", "keypoints")
    return not all(tensors_equal(getattr(step.before, field), getattr(step.after, field)) for field in fields)


def changes_values_or_dtype(step: StepRecord) -> bool:
    before, after = (
        (each.image.dtype, None if each.mask is None else each.mask.dtype)
        for each in (step.before, step.after)
    )
    return before != after or changes_values(step)


def _differ(first: Array, second: Array) -> bool:
    return first.shape != second.shape or bool(
        ((first != second) & ~(np.isnan(first) & np.isnan(second))).any()
    )


def _way(step: StepRecord) -> tuple[bool, ...]:
    """Whether it changed the image, whether the mask, and whether that has new ids; from a few pixels."""
    before, after = step.before, step.after
    repaints = _differ(subsample(before, SMALL_SUBSAMPLE), subsample(after, SMALL_SUBSAMPLE))
    if before.mask is after.mask:
        return repaints, False, False
    old, new = (
        None if (ids := class_id_mask(each)) is None else ids[subsample_slices(ids.shape)]
        for each in (before, after)
    )
    if old is None or new is None or np.array_equal(old, new):
        return repaints, False, False
    return repaints, True, not value_counts(new).keys() <= value_counts(old).keys()
