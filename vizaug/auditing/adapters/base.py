"""What every kind of pipeline looks like to the checks."""

import sysconfig
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import ClassVar, NamedTuple

import torch

from vizaug.auditing.adapters.randomness import Generators
from vizaug.core.sample import Sample
from vizaug.core.warp import Warp

_LONGEST_REASON = 400
_INSTALLED = (*map(sysconfig.get_path, ("stdlib", "purelib", "platlib")), Path(__file__).parents[2])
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
    """What a pipeline raised and where: the innermost line of the user's code, or else of any."""
    lines = _lines(error)
    place = next(iter(_users(lines) or lines), None)
    return f"It raised {described(error)}" + (f" ({place[0]}, line {place[1]})" if place else "")


def users_line(error: BaseException | None) -> str:
    """Such as " (train.py, line 12)". Empty if the error passed through none of the user's code."""
    lines = [] if error is None else _users(_lines(error))
    return f" ({lines[0][0]}, line {lines[0][1]})" if lines else ""


def _lines(error: BaseException) -> list[tuple[str, int]]:
    """Files and line numbers, the innermost first."""
    return [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)][::-1]


def _users(lines: list[tuple[str, int]]) -> list[tuple[str, int]]:
    def is_installed(name: str) -> bool:
        return name.startswith("<frozen") or any(Path(name).is_relative_to(each) for each in _INSTALLED)

    return [(name, line) for name, line in lines if not is_installed(name)]


def described(error: BaseException) -> str:
    text = " ".join(str(error).split())
    if len(text) > _LONGEST_REASON:
        text = text[:_LONGEST_REASON] + "…"
    return f"{type(error).__name__}: {text}" if text else type(error).__name__
