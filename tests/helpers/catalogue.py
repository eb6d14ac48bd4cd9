"""Every registered transform as test cases, built from its declaration.

A new transform is swept without an edit. One that cannot take any picture gets a line in traits.py.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import pytest
import torch
from support import PICTURE, VOLUME, make_sample, needs_cuda
from traits import TRAITS, Traits

import vizaug as va
import vizaug.transforms  # registers them
from vizaug.pipeline.controls import Choice, Flag, Size
from vizaug.pipeline.registry import TransformSpec, registered_transforms

# The examples suit photographs; the tests' pictures are this many times smaller.
_SHRINK = 5


@dataclass(frozen=True)
class Case:
    """A transform's example, with at most one choice or flag changed."""

    declaration: TransformSpec
    change: Mapping[str, Any] = field(default_factory=dict)

    @property
    def traits(self) -> Traits:
        return TRAITS.get(self.declaration.name, Traits())

    @property
    def size(self) -> tuple[int, ...]:
        return PICTURE if 2 in self.traits.ranks else VOLUME

    @property
    def takes_p(self) -> bool:
        return any(argument.name == "p" for argument in self.declaration.arguments)

    @property
    def reads_on_host(self) -> bool:
        host = self.traits.host
        return getattr(self.step(), host) if isinstance(host, str) else host

    def step(self, p: float = 1.0, **changes: Any) -> va.Transform:
        arguments = dict(self.declaration.example)
        for argument in self.declaration.arguments:
            if isinstance(argument.control, Size) and argument.name in arguments:
                sides = torch.tensor(arguments[argument.name])
                if sides.max() > min(PICTURE):
                    arguments[argument.name] = (sides // _SHRINK).clamp(min=1).tolist()
        gate = {"p": p} if self.takes_p else {}
        return self.declaration.cls(
            **{**arguments, **self.traits.arguments, **self.change, **gate, **changes}
        )

    def sample(self, size: tuple[int, ...] | None = None, **options: Any) -> va.Sample:
        return make_sample(size or self.size, objects=self.traits.objects, **options)

    def __str__(self) -> str:
        return ",".join([self.declaration.name, *(f"{name}={value}" for name, value in self.change.items())])


def _variants(example: Case) -> Iterator[Case]:
    step = example.step()
    for argument in example.declaration.arguments:
        control = argument.control
        options = (
            control.options if isinstance(control, Choice) else (False, True) * isinstance(control, Flag)
        )
        for option in options:
            if option != getattr(step, argument.name):
                yield Case(example.declaration, {argument.name: option})


EXAMPLES = [
    Case(declaration)
    for _, declaration in sorted(registered_transforms().items())
    if declaration.cls.__module__.startswith("vizaug.")
]
VARIANTS = [case for example in EXAMPLES for case in (example, *_variants(example))]


def sweep(cases, where=lambda case: True):
    """Parametrises a test's `case` with the cases that `where` accepts."""
    chosen = [pytest.param(case, id=str(case), marks=_marks(case)) for case in cases if where(case)]
    assert chosen, "pytest would skip a test that has no cases"
    return pytest.mark.parametrize("case", chosen)


def _marks(case: Case) -> list[pytest.MarkDecorator]:
    """`make quick` runs each transform's example, but not its variants."""
    return [needs_cuda] * case.traits.cuda + [pytest.mark.slow] * bool(case.change)
