"""What a run leaves behind."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from vizaug.core.move import Move
from vizaug.core.sample import Sample
from vizaug.core.warp import Warp

if TYPE_CHECKING:
    from vizaug.pipeline.state import Scene
    from vizaug.pipeline.transform import Transform

# A step's random parameters for one sample, as plain Python values.
Drawn = Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class StepTrace:
    """What one step did to one sample.

    Attributes:
        key: The step's key, after those of the steps that it is nested in, joined by "/".
        applied: False if its gate `p` kept it from running.
        drawn: The parameters that it drew.
        warp: Its own geometry, from its output to its input; None if it has none.
        size: The spatial size after it.
        output: The sample after it, if the run was asked to `keep_steps`.
    """

    key: str
    step: "Transform"
    applied: bool
    drawn: Drawn
    warp: Warp | None
    size: tuple[int, ...]
    output: Sample | None


@dataclass(frozen=True, eq=False)
class Run:
    """One sample's way through a pipeline. The same `seed` and `index` give it again.

    Attributes:
        warp: All geometry, from the output to the source. None if a step rearranged the sample in a way
            that is no warp, such as taking a slice of a volume.
    """

    source: Sample
    output: Sample
    steps: tuple[StepTrace, ...]
    warp: Warp | None
    seed: int
    index: int

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        """In a notebook, a run shows its panels."""
        from vizaug.render.notebook import run_mimebundle

        return run_mimebundle(self)


class Tracer:
    """Writes down what happens to one sample. Only `Transform.run` pays for one."""

    def __init__(self, source_size: tuple[int, ...], keep_steps: bool) -> None:
        self.steps: list[StepTrace] = []
        self.moves: list[Move] = []
        self._source_size: tuple[int, ...] | None = source_size
        self._keep_steps = keep_steps
        self._recorded_moves = 0

    def record(self, key: str, step: "Transform", drawn: Drawn | None, scene: "Scene") -> None:
        """Notes a step that has just run, or whose gate kept it from drawing."""
        moves = tuple(self.moves[self._recorded_moves :])
        self._recorded_moves = len(self.moves)
        warp = Warp(moves[0].source_size, moves) if moves else None
        output = scene.sample() if self._keep_steps else None
        self.steps.append(StepTrace(key, step, drawn is not None, drawn or {}, warp, scene.size, output))

    def invalidate_warp(self) -> None:
        """Pixels changed place in a way that is no warp."""
        self._source_size = None

    def warp(self) -> Warp | None:
        return None if self._source_size is None else Warp(self._source_size, tuple(self.moves))
