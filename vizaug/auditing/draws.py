"""One run of a pipeline, on the user's data or on a probe, as the checks see it."""

from collections.abc import Callable, Iterator
from enum import Enum, auto
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from vizaug.auditing.adapters.base import Step, Trace
from vizaug.auditing.facts import FEW, Array, as_array, counted, glance, id_map, sparse
from vizaug.auditing.origins import Origins
from vizaug.auditing.probes import Probes
from vizaug.core.sample import Sample


class Kind(Enum):
    """What went in: the data, or the probe of this name."""

    DATA = auto()
    TRACED = auto()
    BLOBS = auto()
    PLAIN = auto()
    FLAT = auto()
    RAMP = auto()
    COLOURS = auto()
    STRIPES = auto()
    MARKS = auto()
    DISCS = auto()


class Draw:
    """Asking for `steps` can cost far more than the run did, so checks first look at the result."""

    def __init__(
        self,
        kind: Kind,
        probes: Probes,
        seed: int,
        trace: Trace,
        design: Any = None,
        real: "Draw | None" = None,
    ) -> None:
        self.kind = kind
        self.probes = probes
        self.facts = probes.facts
        self.seed = seed
        self.trace = trace
        self.design = design  # what the probe was built with
        self._real = real
        self.is_close = kind is not Kind.DATA  # whether to look at each step even if the result is fine
        self._origins: dict[Tensor, Origins | None] = {}

    @property
    def real(self) -> "Draw":
        """The draw on the user's data that a probe repeats; of such a draw, itself."""
        return self._real or self

    @property
    def source(self) -> Sample:
        return self.trace.source

    @property
    def last(self) -> Sample:
        return self.trace.last

    @property
    def steps(self) -> tuple[Step, ...]:
        return self.trace.steps

    @cached_property
    def acting(self) -> frozenset[str | None]:
        """The steps that ran, where the pipeline tells; else those that changed something."""
        if self.trace.ran is not None:
            return self.trace.ran
        return frozenset(step.name for step in self.steps if changes(step))

    @cached_property
    def ways(self) -> frozenset[tuple[Any, ...]]:
        """How the steps acted. One step may convert in every draw, but warp only in a few."""
        if self.trace.ran is not None:
            return frozenset((name,) for name in self.trace.ran)
        return frozenset((step.name, *way) for step in self.steps if any(way := _way(step)))

    @cached_property
    def active_steps(self) -> frozenset[str | None]:
        """Like `acting`, but judged from a few pixels, and without steps that only convert."""
        return frozenset(way[0] for way in self.ways)

    def origins(self, sample: Sample) -> Origins | None:
        """Where the pixels of one of its samples came from, if the probe's mask still tells."""
        if sample.mask is None:
            return None
        if sample.mask not in self._origins:
            self._origins[sample.mask] = self.probes.coordinates.read(sample)
        return self._origins[sample.mask]

    def located_steps(self) -> Iterator[tuple[Step, Origins]]:
        """The steps for as long as their pixels can be traced."""
        origins = None
        for step in self.steps:
            found = self.origins(step.after)
            # Making planes of the mask, or other ids, moves nothing; nor does a step that leaves it alone.
            stays = same(step.before.image, step.after.image) or same(step.before.mask, step.after.mask)
            origins = found or (origins or self.origins(step.before) if stays else None)
            if origins is None or origins.flat.shape != step.after.size:
                return
            yield step, origins

    @cached_property
    def located(self) -> Origins | None:
        """Where the output's pixels came from."""
        if self.trace.failure is not None:
            return None
        if (origins := self.origins(self.last)) is not None:
            return origins
        found = [origins for _, origins in self.located_steps()]
        return found[-1] if found and len(found) == len(self.steps) else None

    @cached_property
    def is_faithful(self) -> bool:
        """Whether the traced probe went as the real sample did. A sampler that reads the mask may not."""
        real = self.real.last
        return real.size == self.last.size and np.array_equal(glance(real), glance(self.last), equal_nan=True)

    def culprit(self, is_bad: Callable[[Sample], object]) -> Step | None:
        """The step since which every result was bad. None stands for a result that does not tell."""
        culprit = None
        for step in reversed(self.steps):
            verdict = is_bad(step.after)
            if verdict:
                culprit = step
            elif verdict is not None:
                break
        return culprit


def same(first: Tensor | None, second: Tensor | None) -> bool:
    if first is None or second is None or first is second:
        return first is second
    if first.shape != second.shape:
        return False
    if first.dtype != second.dtype:
        # The middle row nearly always tells, and spares converting the rest.
        middle = tuple(side // 2 for side in first.shape[:-1]) if first.numel() else ()
        return all(torch.equal(first[part].double(), second[part].double()) for part in (middle, ()))
    return np.array_equal(as_array(first), as_array(second))  # several times as fast as torch.equal


def alters(step: Step) -> bool:
    """Whether any value is another, in whichever type."""
    fields = ("image", "mask", "boxes", "box_labels", "keypoints")
    return not all(same(getattr(step.before, field), getattr(step.after, field)) for field in fields)


def changes(step: Step) -> bool:
    before, after = (
        (each.image.dtype, None if each.mask is None else each.mask.dtype)
        for each in (step.before, step.after)
    )
    return before != after or alters(step)


def _differ(first: Array, second: Array) -> bool:
    return first.shape != second.shape or bool(
        ((first != second) & ~(np.isnan(first) & np.isnan(second))).any()
    )


def _way(step: Step) -> tuple[bool, ...]:
    """Whether it changed the image, whether the mask, and whether that has new ids; from a few pixels."""
    before, after = step.before, step.after
    repaints = _differ(glance(before, FEW), glance(after, FEW))
    if before.mask is after.mask:
        return repaints, False, False
    old, new = (None if (ids := id_map(each)) is None else ids[sparse(ids.shape)] for each in (before, after))
    if old is None or new is None or np.array_equal(old, new):
        return repaints, False, False
    return repaints, True, not counted(new).keys() <= counted(old).keys()
