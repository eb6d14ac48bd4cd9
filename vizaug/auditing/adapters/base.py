"""What every kind of pipeline looks like to the checks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple

import torch

from vizaug.auditing.adapters.rng_state import RandomGenerators
from vizaug.auditing.adapters.tracebacks import error_location
from vizaug.core.sample import Sample
from vizaug.core.warp import Warp

_LONGEST_REASON = 400
PIPELINE_ERRORS = (Exception, SystemExit)  # a step's `sys.exit()` would end the audit, perhaps as a success


class StepRecord(NamedTuple):
    """What one step got and gave. A pipeline without steps is one step without a name."""

    name: str | None
    before: Sample
    after: Sample
    converts: bool = False  # it changed the type or layout that holds the pixels
    mixes: bool = False  # it brings in other samples


class RunFailure(NamedTuple):
    step: str | None
    reason: str
    size_mismatch: bool = False  # nothing raised, but the mask no longer has the image's size


@dataclass(frozen=True, eq=False)
class RunRecord:
    """One run. After a failure, `steps` and `last` go as far as it got."""

    source: Sample  # as the pipeline got it
    last: Sample
    find_steps: Callable[[], tuple[StepRecord, ...]]  # may cost another run, and a slower one
    failure: RunFailure | None = None
    skipped: frozenset[str] = frozenset()  # steps whose result was unusable until a later one mended it
    # Only our own steps tell these.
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

    @property
    def output(self) -> Sample | None:
        return None if self.failure else self.last


class Adapter:
    """Runs one pipeline in its own calling convention."""

    library: ClassVar[str]
    steps: tuple[str, ...] = ()
    generators: RandomGenerators | None = None  # None if the seed alone decides

    def trace(self, sample: Sample, seed: int, partners: Sequence[Sample] = ()) -> RunRecord:
        """The same seed gives the same trace, and every generator is left as it was."""
        if self.generators is None:
            return self.run(sample, seed, partners)
        with self.generators.temporary_seed(seed):
            return self.run(sample, seed, partners)

    def run(self, sample: Sample, seed: int | None, partners: Sequence[Sample] = ()) -> RunRecord:
        """Runs with the generators as they stand, as a training job does."""
        raise NotImplementedError

    def probe(self, sample: Sample, seed: int, partners: Sequence[Sample] = ()) -> RunRecord:
        """`trace` for made-up input, which some steps may refuse."""
        return self.trace(sample, seed, partners)

    def step(self, name: str | None) -> object:
        """The step of this name, or None."""
        return None

    def probability(self, name: str) -> float:
        """How often the step says that it runs."""
        step = self.step(name)
        gate = getattr(step, "p", getattr(step, "prob", 1.0))
        return float(gate) if isinstance(gate, int | float) else 1.0

    def single_step(self, name: str) -> "Adapter":
        """This step as a pipeline of its own."""
        raise NotImplementedError

    def uses_rng(self, sample: Sample) -> bool:
        """Whether a run takes random numbers."""
        assert self.generators is not None
        with self.generators.temporary_seed(0):
            before = self.generators.digest(), torch.get_rng_state().tolist()
            self.run(sample, 0)
            return before != (self.generators.digest(), torch.get_rng_state().tolist())

    def converts_raw_input(self) -> bool:
        """Whether it changes the form of a picture as it comes from a file, which no probe has."""
        return False

    def unsupported_reason(self, objects: str) -> str | None:
        """Why it cannot be given "boxes" or "keypoints", if so."""
        return None


def describe_failure(error: BaseException) -> str:
    return f"It raised {describe_error(error)}{error_location(error)}"


def describe_error(error: BaseException) -> str:
    text = " ".join(str(error).split())
    if len(text) > _LONGEST_REASON:
        text = text[:_LONGEST_REASON] + "…"
    return f"{type(error).__name__}: {text}" if text else type(error).__name__
