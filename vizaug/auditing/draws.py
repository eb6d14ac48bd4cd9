"""One run of a pipeline, on the user's data or on a probe, as the checks see it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import Any

import numpy as np
from torch import Tensor

from vizaug.auditing.adapters.base import RunRecord, StepRecord
from vizaug.auditing.probes import Probes
from vizaug.auditing.sample_stats import (
    SMALL_SUBSAMPLE,
    as_array,
    class_id_mask,
    subsample,
    subsample_slices,
    tensors_equal,
    value_counts,
)
from vizaug.auditing.source_map import SourceMap
from vizaug.core.sample import Sample


class InputKind(Enum):
    """The input of a draw: the user's data, or the probe of this name (see `Probes` and `target_probes`)."""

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
    EXTRAS = auto()
    BARS = auto()


@dataclass(eq=False)
class Draw:
    """One run with one seed. Reading `steps` may cost a slower second run, so checks look at `last` first."""

    kind: InputKind
    probes: Probes
    seed: int
    trace: RunRecord
    probe_params: Any = None  # what the probe was built with
    _original: "Draw | None" = None

    def __post_init__(self) -> None:
        self.stats = self.probes.stats
        self.inspect_steps = self.kind is not InputKind.DATA  # look at every step, even if the result is fine
        self._source_maps: dict[Tensor, SourceMap | None] = {}

    def repeat(self, kind: InputKind, trace: RunRecord, probe_params: Any = None) -> "Draw":
        """The draw for a run of a probe with this draw's sample and seed."""
        return Draw(kind, self.probes, self.seed, trace, probe_params, self.data_draw)

    @property
    def data_draw(self) -> "Draw":
        """The draw on the user's data that this one repeats, or else this one."""
        return self._original or self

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
        """The steps that ran. Only vizaug reports them; for others, the steps that changed something."""
        if self.trace.ran is not None:
            return self.trace.ran
        return frozenset(step.name for step in self.steps if changes_values_or_dtype(step))

    @cached_property
    def step_effects(self) -> frozenset[tuple[Any, ...]]:
        """(step name, *effect) for each step. A step may convert in every draw, but warp only in a few."""
        if self.trace.ran is not None:
            return frozenset((name,) for name in self.trace.ran)
        return frozenset((step.name, *effect) for step in self.steps if any(effect := _describe_effect(step)))

    @cached_property
    def active_steps(self) -> frozenset[str | None]:
        """Like `applied_steps`, but judged from a few pixels, and without steps that only convert."""
        return frozenset(effect[0] for effect in self.step_effects)

    def source_map(self, sample: Sample) -> SourceMap | None:
        """Where a step's or the output's pixels came from. None unless its mask still holds coordinates."""
        if sample.mask is None:
            return None
        if sample.mask not in self._source_maps:
            self._source_maps[sample.mask] = self.probes.coordinates.read(sample)
        return self._source_maps[sample.mask]

    def step_maps(self) -> Iterator[tuple[StepRecord, SourceMap]]:
        """Each step with its source map, up to the first whose pixels cannot be traced."""
        source_map = None
        for step in self.steps:
            decoded = self.source_map(step.after)
            # A step that leaves the image or the mask unchanged, such as one-hot encoding, moves no pixel.
            is_unmoved = step.keeps_image or step.keeps_mask
            source_map = decoded or (source_map or self.source_map(step.before) if is_unmoved else None)
            if source_map is None or source_map.flat_index.shape != step.after.size:
                return
            yield step, source_map

    @cached_property
    def output_map(self) -> SourceMap | None:
        if self.trace.failure is not None:
            return None
        if (source_map := self.source_map(self.last)) is not None:
            return source_map
        maps = [source_map for _, source_map in self.step_maps()]
        return maps[-1] if maps and len(maps) == len(self.steps) else None

    @cached_property
    def matches_data_draw(self) -> bool:
        """Whether this probe gave the data draw's image. A crop that is placed by the mask may not."""
        real, probe = self.data_draw.last, self.last
        return real.size == probe.size and np.array_equal(subsample(real), subsample(probe), equal_nan=True)

    def blame(self, is_bad: Callable[[Sample], object]) -> StepRecord | None:
        """The first step from which every result was bad. `is_bad` returns None if it cannot tell."""
        culprit = None
        for step in reversed(self.steps):
            verdict = is_bad(step.after)
            if verdict:
                culprit = step
            elif verdict is not None:
                break
        return culprit


def changes_values(step: StepRecord) -> bool:
    """Whether any pixel or label changed its value, whatever its dtype."""
    fields = ("image", "mask", "boxes", "box_labels", "keypoints", "oriented_boxes")
    pairs = [(getattr(step.before, field), getattr(step.after, field)) for field in fields]
    return not all(tensors_equal(*pair) for pair in pairs) or _changes_extras(step)


def _changes_extras(step: StepRecord) -> bool:
    old, new = step.before.extras, step.after.extras
    return old.keys() != new.keys() or not all(
        np.array_equal(as_array(old[name].data), as_array(new[name].data), equal_nan=True) for name in old
    )


def changes_values_or_dtype(step: StepRecord) -> bool:
    before, after = (
        (sample.image.dtype, None if sample.mask is None else sample.mask.dtype)
        for sample in (step.before, step.after)
    )
    return before != after or changes_values(step)


def _describe_effect(step: StepRecord) -> tuple[bool, ...]:
    """(image changed, mask changed, mask has new ids), judged from a subsample."""
    before, after = step.before, step.after
    values = subsample(before, SMALL_SUBSAMPLE), subsample(after, SMALL_SUBSAMPLE)
    changes_image = not np.array_equal(*values, equal_nan=True)
    if before.mask is after.mask:
        return changes_image, False, False
    old, new = (
        None if (ids := class_id_mask(sample)) is None else ids[subsample_slices(ids.shape)]
        for sample in (before, after)
    )
    if old is None or new is None or np.array_equal(old, new):
        return changes_image, False, False
    return changes_image, True, not value_counts(new).keys() <= value_counts(old).keys()
