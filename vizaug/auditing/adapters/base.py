"""The adapter interface, and the record of a run that every adapter returns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple

import torch

from vizaug.auditing.adapters.rng_state import RandomGenerators
from vizaug.auditing.adapters.tracebacks import error_location
from vizaug.auditing.sample_stats import tensors_equal
from vizaug.core.memory import out_of_memory_message
from vizaug.core.sample import Sample
from vizaug.core.warp import Warp

_MAX_ERROR_LENGTH = 400  # characters
PIPELINE_ERRORS = (Exception, SystemExit)  # a step's `sys.exit()` would end the audit, perhaps as a success


class StepRecord(NamedTuple):
    """One step's input and output. A function counts as a single step whose name is None."""

    name: str | None
    before: Sample
    after: Sample
    converts: bool = False  # it changed the container (tensor, array, PIL image) or the axis order
    mixes: bool = False  # it brings in other samples

    @property
    def keeps_image(self) -> bool:
        return tensors_equal(self.before.image, self.after.image)

    @property
    def keeps_mask(self) -> bool:
        return tensors_equal(self.before.mask, self.after.mask)


class RunFailure(NamedTuple):
    step: str | None
    reason: str
    size_mismatch: bool = False  # nothing raised, but the mask no longer has the image's size


@dataclass(frozen=True, eq=False)
class RunRecord:
    """One run of a pipeline. After a failure, `steps` and `last` reach up to the last usable result."""

    source: Sample  # as the pipeline got it
    last: Sample
    find_steps: Callable[[], tuple[StepRecord, ...]]  # may cost another run, and a slower one
    failure: RunFailure | None = None
    skipped: frozenset[str] = frozenset()  # steps whose output was unusable until a later step fixed it
    # Only vizaug pipelines report the overall warp, and which steps ran.
    warp: Warp | None = None
    ran: frozenset[str] | None = None

    @classmethod
    def from_steps(
        cls, source: Sample, steps: Sequence[StepRecord], failure: RunFailure | None = None
    ) -> "RunRecord":
        return cls(source, steps[-1].after if steps else source, lambda: tuple(steps), failure)

    @cached_property
    def steps(self) -> tuple[StepRecord, ...]:
        return self.find_steps()

    def counterpart(self, sample: Sample, other: "RunRecord") -> Sample | None:
        """What the `other` run had at the point where this one had `sample`."""
        if sample is self.last:
            return other.last
        pairs = zip(self.steps, other.steps, strict=False)
        return next((other_step.after for step, other_step in pairs if step.after is sample), None)


class Adapter:
    """Runs one pipeline in its library's calling convention."""

    library: ClassVar[str]
    steps: tuple[str, ...] = ()
    generators: RandomGenerators | None = None  # None if the seed alone decides

    def trace(self, sample: Sample, seed: int, partners: Sequence[Sample] = ()) -> RunRecord:
        """Runs with all generators seeded, and restores them afterwards."""
        if self.generators is None:
            return self.run(sample, seed, partners)
        with self.generators.temporary_seed(seed):
            return self.run(sample, seed, partners)

    def run(self, sample: Sample, seed: int | None, partners: Sequence[Sample] = ()) -> RunRecord:
        """Runs without seeding any generator, as a training job does."""
        raise NotImplementedError

    def probe(self, sample: Sample, seed: int, partners: Sequence[Sample] = ()) -> RunRecord:
        """Like `trace`, for a synthetic sample, which some steps may refuse."""
        return self.trace(sample, seed, partners)

    def step(self, name: str | None) -> object:
        return None

    def describe(self) -> dict[str, str]:
        """The pipeline's own arguments under "", and each step's under its name."""
        raise NotImplementedError

    def probability(self, name: str) -> float:
        """The step's `p` or `prob`, or else 1."""
        step = self.step(name)
        value = getattr(step, "p", getattr(step, "prob", 1.0))
        return float(value) if isinstance(value, int | float) else 1.0

    def single_step(self, name: str) -> "Adapter":
        """This step as a pipeline of its own."""
        raise NotImplementedError

    def uses_rng(self, sample: Sample) -> bool:
        assert self.generators is not None
        with self.generators.temporary_seed(0):
            before = self.generators.digest(), torch.get_rng_state().tolist()
            self.run(sample, 0)
            return before != (self.generators.digest(), torch.get_rng_state().tolist())

    def converts_raw_input(self) -> bool:
        """Whether it converts freshly loaded input, such as a PIL image, which a probe never is."""
        return False

    def unsupported_reason(self, objects: str) -> str | None:
        """Why it cannot be given "boxes", "oriented boxes", "keypoints" or all "extras", if so."""
        return None


def describe_failure(error: BaseException) -> str:
    if message := out_of_memory_message(error):
        return message
    return f"It raised {describe_error(error)}{error_location(error)}"


def describe_error(error: BaseException) -> str:
    text = " ".join(str(error).split())
    if len(text) > _MAX_ERROR_LENGTH:
        text = text[:_MAX_ERROR_LENGTH] + "…"
    return f"{type(error).__name__}: {text}" if text else type(error).__name__
