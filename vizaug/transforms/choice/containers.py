"""Steps that hold other steps and decide which of them run. They nest, and their geometry still fuses."""

import bisect
import itertools
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any

from vizaug.core.seeds import Dice
from vizaug.pipeline.compose import StepsControl, as_steps
from vizaug.pipeline.controls import Chance, Number, Numbers
from vizaug.pipeline.registry import transform
from vizaug.pipeline.state import SampleState, Scene
from vizaug.pipeline.trace import Drawn
from vizaug.pipeline.transform import Transform

StepList = Annotated[Sequence[Transform | Callable[..., Any]], StepsControl()]
_WEIGHTS = Numbers(low=0, optional=True)


@transform("Choice", example={"transforms": ()})
class RandomApply(Transform):
    """Runs all of its steps, or none of them.

    Args:
        transforms: The steps.

    Example:
        >>> step = va.RandomApply([va.RandomHorizontalFlip(p=1), va.Pad((1, 3))], p=0.5)
        >>> [step(torch.tensor([[1, 2]]), seed=seed).tolist() for seed in range(3)]
        [[[0, 2, 1]], [[1, 2]], [[0, 2, 1]]]
    """

    transforms: StepList
    p: Chance = 0.5

    def _apply_batch(self, drawn: dict[SampleState, Drawn], key: str) -> None:
        for step in as_steps(self.transforms):
            step._draw_and_apply(list(drawn), f"{key}/{step.key}")


@dataclass(frozen=True, eq=False)
class ChanceOrWeights(Number):
    """A probability. It also accepts a list, since torchvision's RandomChoice calls its weights `p`."""

    def stored_type(self, declared: Any) -> Any:
        return float | tuple[float, ...]

    def coerce(self, value: Any) -> Any:
        return 1.0 if value is None else value if isinstance(value, int | float) else _WEIGHTS.coerce(value)

    def check(self, value: Any) -> Any:
        return _WEIGHTS.check(value) if isinstance(value, tuple) else super().check(value)


@transform("Choice", example={"transforms": ()})
class RandomChoice(Transform):
    """Runs one of its steps, picked at random, like Albumentations' OneOf.

    Args:
        transforms: The steps.
        p: The probability that any step runs. A list is taken as `weights`, as in torchvision.
        weights: Each step's relative probability. By default all are equal.

    Example:
        >>> step = va.RandomChoice([va.CenterCrop(2), va.CenterCrop(4)], weights=[1, 3])
        >>> [len(step(torch.zeros(8, 8), seed=seed)) for seed in range(6)]
        [4, 4, 4, 2, 4, 4]
    """

    transforms: StepList
    p: Annotated[float | Sequence[float] | None, ChanceOrWeights(low=0, high=1)] = 1.0
    _: KW_ONLY
    weights: Annotated[Sequence[float] | None, _WEIGHTS] = None

    def __post_init__(self) -> None:
        if isinstance(self.p, tuple):
            vars(self).update(weights=self.p, p=1.0)
        if self.weights is not None and (len(self.weights) != len(self.transforms) or not any(self.weights)):
            raise ValueError(
                f"Give one weight for each of the {len(self.transforms)} steps, and not all zero."
            )

    def draw(self, dice: Dice, scene: Scene) -> Drawn:
        steps = as_steps(self.transforms)
        if not steps:
            return {}
        bounds = list(itertools.accumulate(self.weights or [1.0] * len(steps)))
        return {"chosen": steps[bisect.bisect(bounds, dice.unit("chosen") * bounds[-1])].key}

    def _apply_batch(self, drawn: dict[SampleState, Drawn], key: str) -> None:
        _run_chosen(self.transforms, {state: params.get("chosen") for state, params in drawn.items()}, key)


@transform("Choice", example={"transforms": ()})
class RandomOrder(Transform):
    """Runs all of its steps in a random order. A step's random values do not depend on its position.

    Args:
        transforms: The steps.

    Example:
        >>> step = va.RandomOrder([va.RandomInvert(), va.RandomGamma()])
        >>> step.run(va.Sample(torch.rand(3, 8, 8)), seed=0).steps[-1].drawn
        {'order': ('RandomInvert-1', 'RandomGamma-1')}
    """

    transforms: StepList
    _: KW_ONLY
    p: Chance = 1.0

    def draw(self, dice: Dice, scene: Scene) -> Drawn:
        keys = (str(step.key) for step in as_steps(self.transforms))
        return {"order": tuple(sorted(keys, key=lambda key: dice.bits(f"place of {key}")))}

    def _apply_batch(self, drawn: dict[SampleState, Drawn], key: str) -> None:
        for position in range(len(self.transforms)):
            _run_chosen(
                self.transforms, {state: params["order"][position] for state, params in drawn.items()}, key
            )


def _run_chosen(steps: Sequence[object], chosen: dict[SampleState, str | None], key: str) -> None:
    """Runs each step once, on all the samples that chose it."""
    for step in as_steps(steps):
        if states := [state for state, choice in chosen.items() if choice == step.key]:
            step._draw_and_apply(states, f"{key}/{step.key}")
