"""The record that `Transform.run` keeps of each step. A plain call keeps none."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from torch import Tensor

from vizaug.core.errors import InputError
from vizaug.core.memory import explains_out_of_memory
from vizaug.core.move import Move
from vizaug.core.mps_lock import locked_on_mps
from vizaug.core.sample import Sample
from vizaug.core.signatures import plain_signature
from vizaug.core.tensors import Array, as_tensor
from vizaug.core.warp import Warp
from vizaug.pipeline import late_imports
from vizaug.pipeline.inverse import invert_warp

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
    _swapped_classes: Mapping[int, int] | None = field(default=None, repr=False)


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

    @explains_out_of_memory
    @locked_on_mps
    def invert(
        self, prediction: Array, *, fill: float = 0, swap_classes: bool = True
    ) -> tuple[Tensor, Tensor]:
        """Brings a prediction for the output back onto the source's grid, as test-time augmentation needs.

        Floats are interpolated linearly, and integers and bools take the nearest pixel. Flips, quarter
        turns, crops and pads are undone exactly. Values are only moved, so vectors are not rotated.

        Args:
            prediction: (..., *size): logits or ids, after any batch and channel axes. If its size is not the
                output's, it is taken to cover the output at another stride.
            fill: The value of source pixels that the output does not show.
            swap_classes: Undo a flip's `swap_classes`, in the ids or in the channels of logits.

        Returns:
            The (..., *source size) prediction in its own dtype, and a bool (*source size) tensor of the
            pixels that the output shows.

        Raises:
            InputError: If a step mixed samples, or moved pixels in a way that no `Warp` describes.

        Example:
            >>> pipe = va.Compose([va.CenterCrop((1, 2)), va.RandomHorizontalFlip(p=1)])
            >>> pipe.run(va.Sample(torch.rand(3, 1, 4))).invert(torch.tensor([[5, 6]]))
            (tensor([[0, 6, 5, 0]]), tensor([[False,  True,  True, False]]))
        """
        for trace in self.steps:
            if trace.applied and trace.step._mixes_samples:
                raise InputError(
                    f"This run has no inverse, since {trace.key} mixes several samples. "
                    "Leave that step out of the pipeline that you predict with."
                )
        if self.warp is None:
            raise InputError(
                "This run has no inverse, since a function of your own or a step that slices or rearranges "
                "axes moved its pixels in an unknown way. Apply that to the image before the pipeline."
            )
        swaps = [trace._swapped_classes for trace in self.steps if swap_classes and trace._swapped_classes]
        return invert_warp(self.warp, as_tensor(prediction, "prediction"), fill, swaps)

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        return dict(late_imports.run_mimebundle(self))


class Tracer:
    """Collects one sample's `StepTrace`s and moves while the pipeline runs."""

    def __init__(self, source_size: tuple[int, ...], keep_steps: bool) -> None:
        self.steps: list[StepTrace] = []
        self.moves: list[Move] = []
        self.swapped_classes: Mapping[int, int] | None = None  # by the step that is running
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
        swapped, self.swapped_classes = self.swapped_classes, None
        self.steps.append(StepTrace(key, step, drawn is not None, drawn or {}, warp, size, output, swapped))

    def invalidate_warp(self) -> None:
        """Call this when pixels have moved in a way that no `Warp` describes."""
        self._source_size = None

    def warp(self) -> Warp | None:
        return None if self._source_size is None else Warp(self._source_size, tuple(self.moves))
