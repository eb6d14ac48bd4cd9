"""What every kind of pipeline looks like to the checks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple

import torch

from vizaug.auditing.adapters.randomness import Generators
from vizaug.auditing.adapters.tracebacks import raised_at
from vizaug.core.sample import Sample
from vizaug.core.warp import Warp

_LONGEST_REASON = 400
RAISED = (Exception, SystemExit)  # a step's `sys.exit()` would end the audit, perhaps as a success


class Step(NamedTuple):
    """What one step got and gave. A pipeline without steps is one step without a name."""

    name: str | None
    before: Sample
    after: Sample
    converts: bool = False  # it changed the type or layout that holds the pixels
    mixes: bool = False  # it brings in other samples


class Failure(NamedTuple):
    step: str | None
    reason: str
    sizes_differ: bool = False  # nothing raised, but the mask no longer has the image's size


@dataclass(frozen=True, eq=False)
class Trace:
    """One run. After a failure, `steps` and `last` go as far as it got."""

    source: Sample  # as the pipeline got it
    last: Sample
    find_steps: Callable[[], tuple[Step, ...]]  # may cost another run, and a slower one
    failure: Failure | None = None
    skipped: frozenset[str] = frozenset()  # steps whose result was unusable until a later one mended it
    # Only our own steps tell these.
    warp: Warp | None = None
    ran: frozenset[str] | None = None

    @classmethod
    def of(cls, source: Sample, steps: Sequence[Step], failure: Failure | None = None) -> "Trace":
        return cls(source, steps[-1].after if steps else source, lambda: tuple(steps), failure)

    @cached_property
    def steps(self) -> tuple[Step, ...]:
        return self.find_steps()

    @property
    def output(self) -> Sample | None:
        return None if self.failure else self.last


class Adapter:
    """Runs one pipeline in its own calling convention."""

    library: ClassVar[str]
    steps: tuple[str, ...] = ()
    generators: Generators | None = None  # None if the seed alone decides

    def trace(self, sample: Sample, seed: int, partners: Sequence[Sample] = ()) -> Trace:
        """The same seed gives the same trace, and every generator is left as it was."""
        if self.generators is None:
            return self.run(sample, seed, partners)
        with self.generators.seeded(seed):
            return self.run(sample, seed, partners)

    def run(self, sample: Sample, seed: int | None, partners: Sequence[Sample] = ()) -> Trace:
        """Runs with the generators as they stand, as a training job does."""
        raise NotImplementedError

    def probe(self, sample: Sample, seed: int, partners: Sequence[Sample] = ()) -> Trace:
        """`trace` for made-up input, which some steps may refuse."""
        return self.trace(sample, seed, partners)

    def step(self, name: str | None) -> object:
        """The step of this name, or None."""
        return None

    def chance(self, name: str) -> float:
        """How often the step says that it runs."""
        step = self.step(name)
        gate = getattr(step, "p", getattr(step, "prob", 1.0))
        return float(gate) if isinstance(gate, int | float) else 1.0

    def alone(self, name: str) -> "Adapter":
        """This step as a pipeline of its own."""
        raise NotImplementedError

    def draws(self, sample: Sample) -> bool:
        """Whether a run takes random numbers."""
        assert self.generators is not None
        with self.generators.seeded(0):
            before = self.generators.digest(), torch.get_rng_state().tolist()
            self.run(sample, 0)
            return before != (self.generators.digest(), torch.get_rng_state().tolist())

    def unwraps(self) -> bool:
        """Whether it changes the form of a picture as it comes from a file, which no probe has."""
        return False

    def refuses(self, objects: str) -> str | None:
        """Why it cannot be given "boxes" or "keypoints", if so."""
        return None


def raised(error: BaseException) -> str:
    return f"It raised {described(error)}{raised_at(error)}"


def described(error: BaseException) -> str:
    text = " ".join(str(error).split())
    if len(text) > _LONGEST_REASON:
        text = text[:_LONGEST_REASON] + "…"
    return f"{type(error).__name__}: {text}" if text else type(error).__name__
