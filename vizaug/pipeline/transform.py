"""The base of every transform: how it is called, and the two kinds that it can be."""

import dataclasses
import os
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any, ClassVar, Self, overload

from torch import Tensor

from vizaug.core.collate import SampleBatch
from vizaug.core.devices import check_working_dtype
from vizaug.core.errors import InputError, StepError
from vizaug.core.move import Move
from vizaug.core.mps_lock import locked_on_mps
from vizaug.core.sample import Sample
from vizaug.core.seeds import Dice, Seed
from vizaug.core.tensors import Array, as_tensor
from vizaug.pipeline.batch import Batch, InplaceBatch
from vizaug.pipeline.controls import StepKey
from vizaug.pipeline.inputs import (
    stack_labels,
    stack_states,
    state_from_tensor,
    states_from_batch,
    states_from_labelled_batch,
    states_from_samples,
)
from vizaug.pipeline.keypoint_flip import is_mirror, swap_keypoints
from vizaug.pipeline.soft_labels import soften_remaining_labels
from vizaug.pipeline.state import SampleState, Scene, map_batches, queue_moves, resample_pending, to_samples
from vizaug.pipeline.trace import Drawn, Run, Tracer


@dataclass(frozen=True, repr=False)
class Transform:
    """A frozen declaration that can be called on an image, a pair, a `Sample` or a batch.

    Every call takes `seed` (an int, a `torch.Generator`, or None for torch's global generator) and `index`,
    the sample's number under that seed. Inputs are never modified.
    """

    _has_side_effects: ClassVar[bool] = False  # it writes somewhere, so no recipe may hold it

    _: KW_ONLY
    key: Annotated[str | None, StepKey("Names the step's random draws, and the step in messages.")] = None

    @overload
    def __call__(self, x: Sample, y: None = None, *, seed: Seed = None, index: int = 0) -> Sample: ...
    @overload
    def __call__(self, x: Array, y: None = None, *, seed: Seed = None, index: int = 0) -> Tensor: ...
    @overload
    def __call__(self, x: Array, y: Array, *, seed: Seed = None, index: int = 0) -> tuple[Tensor, Tensor]: ...
    @locked_on_mps
    def __call__(
        self, x: Sample | Array, y: Array | None = None, *, seed: Seed = None, index: int = 0
    ) -> Sample | Tensor | tuple[Tensor, Tensor]:
        """Transforms a Sample, or an (H, W), (C, H, W) or (C, D1, D2, D3) image and its mask `y`."""
        if isinstance(x, Sample):
            return self._transform_samples([x], y, seed, index)[0]
        if isinstance(x, SampleBatch):
            raise InputError("This is a batch of Samples. Pass it to .batch().")
        image, mask = as_tensor(x, "image"), None if y is None else as_tensor(y, "mask")
        state = state_from_tensor(image, mask, seed, index)
        given = state.batch
        self._run_to_end([state])
        if state.batch is not given:
            images, masks = state.batch.to_user_layout()
            image, mask = images[0], None if masks is None else masks[0]
        return image if mask is None else (image, mask)

    @overload
    def batch(
        self, xs: SampleBatch, ys: None = None, *, seed: Seed = None, index: int = 0
    ) -> SampleBatch: ...
    @overload
    def batch(
        self, xs: Sequence[Sample], ys: None = None, *, seed: Seed = None, index: int = 0
    ) -> list[Sample]: ...
    @overload
    def batch(self, xs: Array, ys: None = None, *, seed: Seed = None, index: int = 0) -> Tensor: ...
    @overload
    def batch(self, xs: Array, ys: Array, *, seed: Seed = None, index: int = 0) -> tuple[Tensor, Tensor]: ...
    @locked_on_mps
    def batch(
        self,
        xs: SampleBatch | Sequence[Sample] | Array,
        ys: Array | None = None,
        *,
        seed: Seed = None,
        index: int = 0,
    ) -> SampleBatch | list[Sample] | Tensor | tuple[Tensor, Tensor]:
        """Transforms stacked tensors, or Samples of any sizes, each with its own draws.

        Result i is what a single call gives with `index + i`. `ys` are masks, or else the pictures' classes
        as (B,) ids or (B, classes) weights. `MixUp` and `CutMix` return those as weights.
        """
        if isinstance(xs, SampleBatch):
            return SampleBatch(self._transform_samples(list(xs), ys, seed, index))
        if isinstance(xs, Sequence):
            return self._transform_samples(xs, ys, seed, index)
        images = as_tensor(xs, "batch of images")
        masks = None if ys is None else as_tensor(ys, "masks or labels")
        if masks is not None and masks.ndim < 3:  # too few axes for masks
            states = self._run_to_end(states_from_labelled_batch(images, masks, seed, index))
            return stack_states(states).to_user_layout()[0], stack_labels(states)
        states = states_from_batch(images, masks, seed, index)
        images, masks = stack_states(self._run_to_end(states)).to_user_layout()
        return images if masks is None else (images, masks)

    @locked_on_mps
    def run(
        self,
        sample: Sample,
        *,
        seed: Seed = None,
        index: int = 0,
        keep_steps: bool = False,
        partners: Sequence[Sample] = (),
    ) -> Run:
        """Transforms a Sample and tells what each step did; with `keep_steps`, also what it gave.

        `partners` follow it in its batch, for the steps that mix samples.
        """
        state, *_ = states = states_from_samples([sample, *partners], seed, index)
        state.tracer = tracer = Tracer(state.size, keep_steps)
        self._run_to_end(states)
        return Run(sample, state.sample(), tuple(tracer.steps), tracer.warp(), state.seed, state.index)

    def replace(self, **changes: Any) -> Self:
        """A copy with some arguments changed. It keeps its key, and so its draws."""
        return dataclasses.replace(self, **changes)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a recipe file for `load_recipe` and the app. An earlier file stays whole if this fails."""
        from vizaug.io.writing import write_atomically
        from vizaug.recipes.json_format import encode_recipe

        write_atomically(path, encode_recipe(self).encode())

    def to_code(self, target: str = "vizaug") -> str:
        """Python source that defines `transform` in "vizaug", "torchvision", "albumentations" or "monai".

        Comments mark each step as exact, approximate or unsupported.
        """
        from vizaug.interop.exporting import export_code

        return export_code(self, target).source

    def draw(self, dice: Dice, scene: Scene) -> Drawn:
        """This step's random parameters for one sample."""
        return {}

    def _transform_samples(
        self, samples: Sequence[Sample], masks: Array | None, seed: Seed, index: int
    ) -> list[Sample]:
        if masks is not None:
            raise InputError("A Sample carries its own mask. Pass Sample(image, mask), or two tensors.")
        return to_samples(self._run_to_end(states_from_samples(samples, seed, index)))

    def _run_to_end(self, states: list[SampleState]) -> list[SampleState]:
        self._run_as_root(states)
        resample_pending(states)
        if len(states) > 1:
            soften_remaining_labels(states)
        return states

    def _run_as_root(self, states: list[SampleState]) -> None:
        """Runs as the outermost step, with the key that it would have alone in a Compose."""
        self._draw_and_apply(states, self.key or f"{type(self).__name__}-1")

    def _probability(self) -> float:
        return getattr(self, "p", 1.0)

    def _draw_and_apply(self, states: Sequence[SampleState], key: str) -> None:
        gate = self._probability()
        try:
            drawn = {}
            for state in states:
                dice = Dice(state.seed, state.index, key)
                if gate == 1 or dice.chance("p", gate):
                    check_working_dtype(state.batch.device, state.batch.dtype)
                    drawn[state] = self.draw(dice, state)
            self._apply_with_skipped(states, drawn, key)
            for state in states:
                if state.tracer is not None:
                    self._record_trace(state, state.tracer, key, drawn.get(state))
        except StepError:
            raise
        except InputError as error:
            raise StepError(key or type(self).__name__, str(error)) from None

    def _apply_with_skipped(
        self, states: Sequence[SampleState], drawn: dict[SampleState, Drawn], key: str
    ) -> None:
        """For the few steps that also need the lanes whose gate stayed shut."""
        if drawn:
            self._apply_batch(drawn, key)

    def _apply_batch(self, drawn: dict[SampleState, Drawn], key: str) -> None:
        """Does the step's work in the lanes that passed its gate."""
        raise NotImplementedError

    def _record_trace(self, state: SampleState, tracer: Tracer, key: str, drawn: Drawn | None) -> None:
        tracer.record(key, self, drawn, state)


class Geometric(Transform):
    """A step that only describes coordinates. Its neighbours of this kind share one resample with it."""

    def moves(self, drawn: Drawn, size: tuple[int, ...]) -> Sequence[Move]:
        """The geometry for one sample of this spatial size."""
        raise NotImplementedError

    def _apply_batch(self, drawn: dict[SampleState, Drawn], key: str) -> None:
        moves = {state: self.moves(own, state.size) for state, own in drawn.items()}
        queue_moves(moves)
        self._flip_keypoints(moves)

    def _flip_keypoints(self, moves: Mapping[SampleState, Sequence[Move]]) -> None:
        """In a mirror image, a left eye is a right eye."""
        swap_keypoints(
            {state: state.flip_idx for state in moves if state.flip_idx and is_mirror(moves[state])}
        )


class Pixelwise(Transform):
    """A step that works on the pixels of a whole batch at once."""

    _overwrites_batch: ClassVar[bool] = (
        False  # so `map_batches` may work in its batch's memory: see `Batch._room`
    )

    def apply(self, batch: Batch, drawn: Sequence[Drawn]) -> Batch:
        """The changed batch. `drawn` has each sample's parameters."""
        raise NotImplementedError

    def _batch_key(self, drawn: Drawn) -> Hashable:
        """Samples share a call of `map_batches` only if this is equal for them."""
        return None

    def _apply_batch(self, drawn: dict[SampleState, Drawn], key: str) -> None:
        def change(batch: Batch, states: list[SampleState]) -> Batch:
            own = [drawn[state] for state in states]
            return (
                Batch(*self.apply(InplaceBatch(*batch), own))
                if self._overwrites_batch
                else self.apply(batch, own)
            )

        map_batches(list(drawn), change, lambda state: self._batch_key(drawn[state]))


class MixingTransform(Transform):
    """A step whose result for one sample depends on the others in its batch."""

    def _mix(self, states: Sequence[SampleState], drawn: dict[SampleState, Drawn]) -> None:
        """Changes the lanes that passed the gate. All of `states` may serve as partners."""
        raise NotImplementedError

    def _apply_with_skipped(
        self, states: Sequence[SampleState], drawn: dict[SampleState, Drawn], key: str
    ) -> None:
        if self._probability() > 0:
            self._mix(states, drawn)
