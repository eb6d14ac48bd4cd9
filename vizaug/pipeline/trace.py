"""The record that `Transform.run` keeps of each step. A plain call keeps none."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from vizaug.core.move import Move
from vizaug.core.sample import Sample
from vizaug.core.signatures import plain_signature
from vizaug.core.warp import Warp
from vizaug.pipeline import late_imports

# A step's random parameters for one sample, as plain Python values.
Drawn = Mapping[str, Any]


@plain_signature
@dataclass(frozen=True, eq=False)
class StepTrace:
    """What one step did to one sample: an entry of `Run.steps`.

    Attributes:
        key: The step's key. A nested step has a path, such as "RandomChoice-1/RandomFlip-1".
        step: The `Transform` itself.
        applied: False if it was skipped because of its probability `p`.
        drawn: Its random parameters, by name.
        warp: Its geometry alone, from its output to its input. None if it has none.
        size: The spatial size after it, in pixels.
        output: The sample after it, if `run` was called with `keep_steps=True`.

    Example:
        >>> (step,) = va.CenterCrop(4).run(va.Sample(torch.rand(3, 8, 8))).steps
        >>> step.key, step.applied, step.size
        ('CenterCrop-1', True, (4, 4))
    """

    key: str
    step: Any  # a Transform, whose module imports this one
    applied: bool
    drawn: Drawn
    warp: Warp | None
    size: tuple[int, ...]
    output: Sample | None


@plain_signature
@dataclass(frozen=True, eq=False)
class Run:
    """The result of `Transform.run`: one sample's output, and what each step did. A notebook draws it.

    Attributes:
        source: The input Sample.
        output: The transformed Sample.
        steps: A `StepTrace` for each step. A nested step comes before the step that holds it.
        warp: All geometry, from the output to the source. None if a step moved pixels in a way that no
            `Warp` describes, such as taking a slice of a volume.
        seed: The integer seed that was used. With `index`, it repeats this run.
        index: The sample's number under that seed.

    Example:
        >>> run = va.Compose([va.RandomFlip(), va.Resize(4)]).run(va.Sample(torch.rand(3, 8, 8)), seed=7)
        >>> [step.key for step in run.steps], run.output.size
        (['RandomFlip-1', 'Resize-1'], (4, 4))
    """

    source: Sample
    output: Sample
    steps: tuple[StepTrace, ...]
    warp: Warp | None
    seed: int
    index: int

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        return dict(late_imports.run_mimebundle(self))


class Tracer:
    """Collects one sample's `StepTrace`s and moves while the pipeline runs."""

    def __init__(self, source_size: tuple[int, ...], keep_steps: bool) -> None:
        self.steps: list[StepTrace] = []
        self.moves: list[Move] = []
        self._source_size: tuple[int, ...] | None = source_size
        self._keep_steps = keep_steps
        self._recorded_moves = 0

    def record(
        self, key: str, step: object, drawn: Drawn | None, size: tuple[int, ...], sample: Callable[[], Sample]
    ) -> None:
        """Records a step that has just run, or was skipped if `drawn` is None. `sample()` is its output."""
        moves = tuple(self.moves[self._recorded_moves :])
        self._recorded_moves = len(self.moves)
        warp = Warp(moves[0].source_size, moves) if moves else None
        output = sample() if self._keep_steps else None
        self.steps.append(StepTrace(key, step, drawn is not None, drawn or {}, warp, size, output))

    def invalidate_warp(self) -> None:
        """Call this when pixels have moved in a way that no `Warp` describes."""
        self._source_size = None

    def warp(self) -> Warp | None:
        return None if self._source_size is None else Warp(self._source_size, tuple(self.moves))
