"""What the checks share: they watch draws, keep the worst, and word it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor

from vizaug.auditing.adapters.base import Adapter, Step
from vizaug.auditing.draws import Draw, Kind
from vizaug.auditing.facts import Array, as_array, glance, without_alpha
from vizaug.auditing.findings import Exhibit, Finding, Severity
from vizaug.auditing.fixes import fix_for
from vizaug.auditing.repairs import repair_for
from vizaug.core.sample import Sample
from vizaug.core.tensors import dtype_name
from vizaug.core.wording import counted

NO_MASK = "The data has no masks, and the pipeline gets no boxes or keypoints."
NO_IDS = "The data has no masks of class ids."
REFUSED = "The pipeline does not run on this check's probe."
ONE_COLOUR = "The picture has one colour, so it has no range to compare."
NO_COORDINATES = "A mask of coordinates does not survive the pipeline, so its pixels cannot be traced."


class Case(NamedTuple):
    """A step at its worst. It keeps pictures, not the whole draw."""

    size: float
    step: Step
    sample_index: int
    sample_name: str
    seed: int
    kind: Kind
    detail: Any = None

    @classmethod
    def of(cls, size: float, draw: Draw, step: Step, detail: Any = None) -> "Case":
        facts = draw.facts
        return cls(size, step, facts.index, facts.sample.name, draw.seed, draw.kind, detail)

    def pictures(self, marked: Array | Tensor | None = None, *, masks: bool = True) -> tuple[Exhibit, ...]:
        """Before and after the step."""
        name = self.step.name or "the pipeline"
        before, after = (shown(each, masks) for each in (self.step.before, self.step.after))
        what = "Before" if self.kind in (Kind.DATA, Kind.TRACED, Kind.PLAIN) else "A probe, before"
        pixels = None if marked is None else torch.as_tensor(marked).reshape(after.size)
        return Exhibit(f"{what} {name}", before), Exhibit(f"After {name}", after, pixels)


class Tally:
    """For each step, a size from every draw that measured one, and the case of the largest."""

    def __init__(self) -> None:
        self._sizes: dict[str | None, list[float]] = {}
        self._worst: dict[str | None, Case] = {}

    def add(self, size: float, draw: Draw, step: Step, detail: Any = None) -> None:
        self.count(size, step.name)
        if step.name not in self._worst or size > self._worst[step.name].size:
            self._worst[step.name] = Case.of(size, draw, step, detail)

    def count(self, size: float, name: str | None) -> None:
        """A size alone, for a step that has its case."""
        self._sizes.setdefault(name, []).append(size)

    @property
    def steps(self) -> list[str | None]:
        return list(self._sizes)

    def __contains__(self, name: str | None) -> bool:
        return name in self._sizes

    def __iter__(self) -> Iterator[tuple[Case, Array]]:
        return ((self._worst[name], np.array(sizes)) for name, sizes in self._sizes.items())


class Check:
    """Watches draws. It says of each whether it could `measure` it or had to `miss` it.

    It passes only if every step that acted was also measured, and no sign of a fault is left unconfirmed.
    """

    name: ClassVar[str]
    watches: ClassVar[tuple[Kind, ...]]
    needs_coordinates: ClassVar[bool] = False  # it takes the mask's word for where the pixels went
    least_measured: ClassVar[float] = 0.0  # the share of a step's draws, where one is not enough

    def __init__(self, adapter: Adapter) -> None:
        self.adapter = adapter
        self.why_not = REFUSED
        self.applies = False  # the data has what it looks at
        self.measured_draws = 0
        self.measured: Counter[str | None] = Counter()  # draws, by the steps that acted in them
        self._missed: Counter[str | None] = Counter()

    def see(self, draw: Draw) -> None:
        raise NotImplementedError

    def findings(self) -> Iterable[Finding]:
        raise NotImplementedError

    def suspects(self) -> Iterable[str | None]:
        """The steps that showed the fault, if only in too few draws for a finding."""
        return ()

    def measure(self, draw: Draw, steps: Iterable[str | None] | None = None) -> None:
        """The fault would have shown in this draw, in these steps or in all that acted."""
        self.applies = True
        self.measured_draws += 1
        self.measured.update(draw.real.active_steps if steps is None else steps)

    def miss(self, draw: Draw, why: str, steps: Iterable[str | None] | None = None) -> None:
        """The fault would not have shown."""
        self.applies, self.why_not = True, why
        self._missed.update(draw.real.active_steps if steps is None else steps)

    def doubts(self) -> dict[str | None, str]:
        """The steps that it cannot clear, each with the reason."""
        found = {}
        for name in sorted(self._missed, key=self.place):
            measured, draws = self.measured[name], self.measured[name] + self._missed[name]
            if measured < max(1, self.least_measured * draws):
                found[name] = (
                    f"{name or 'The pipeline'} could be measured in {measured or 'none'} of the "
                    f"{counted(draws, 'draw')} that tried. {self.why_not}"
                )
        for name in self.suspects():
            found[name] = (
                f"{name or 'The pipeline'} seemed to have this fault, but in too few draws to be sure."
            )
        return found

    def doubt(self) -> str | None:
        """Why it has not passed, though it has no findings."""
        return next(iter(self.doubts().values()), None) if self.measured_draws else self.why_not

    def place(self, name: str | None) -> int:
        return self.adapter.steps.index(name) if name in self.adapter.steps else -1

    def finding(
        self,
        severity: Severity,
        case: Case,
        message: str,
        evidence: Sequence[Exhibit],
        fault: str = "",
        **terms: Any,
    ) -> Finding:
        """`fault` picks among a check's fixes, and `terms` fill them in."""
        key = f"{self.name} {fault}".strip()
        return Finding(
            self.name,
            severity=severity,
            step=case.step.name,
            message=message,
            fix=fix_for(key, self.adapter.library, terms),
            sample_index=case.sample_index,
            sample_name=case.sample_name,
            seed=case.seed,
            _evidence=tuple(evidence),
            _repair=repair_for(key, self.adapter, case.step, terms),
        )


def shown(sample: Sample, masks: bool = True) -> Sample:
    """`sample` with a value range that displays it, whatever a pipeline has made of its values."""
    sample = sample if masks else sample._with(mask=None, planes=None)
    if not sample.image.is_floating_point() or isinstance(sample.value_range[0], Tensor):
        return sample
    low, high = extremes(glance(sample))
    black, white = (float(level) for level in sample.value_range)
    slack = 0.25 * abs(white - black)
    fits = min(black, white) - slack <= low and high <= max(black, white) + slack
    return sample if fits else sample._with(value_range=(low, high if high > low else low + 1))


def extremes(values: Array) -> tuple[float, float]:
    finite = values[np.isfinite(values)]
    return (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)


def value_limits(sample: Sample) -> tuple[float, float]:
    """The lowest and the highest of all its values, for a message. A subset of the pixels would miss them."""
    return extremes(as_array(without_alpha(sample)))


def value_span(sample: Sample) -> str:
    """Such as "uint8 values from 3 to 250"."""
    low, high = value_limits(sample)
    return f"{dtype_name(sample.image.dtype)} values from {low:.4g} to {high:.5g}"


def widest_range(values: Array) -> float:
    """Among the channels of (C, N) values."""
    return max(high - low for low, high in map(extremes, values))


def of_draws(count: int, total: int) -> str:
    return f"in {count} of {total} draws" if total > 1 else "in this draw"
