"""The base classes of all transforms. `pipe(x)` starts here.

A call wraps its input in `SampleState`s, runs `_draw_and_apply` on them (a `Compose` passes that on to its
steps), runs what is still queued, and unwraps the result.
"""

import dataclasses
import os
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any, ClassVar, Self, overload

from torch import Tensor

from vizaug.backends.select import COMPILED_DTYPES
from vizaug.core.devices import check_working_dtype
from vizaug.core.eager import runs_eagerly
from vizaug.core.errors import InputError, StepError
from vizaug.core.extra import naming_extra
from vizaug.core.memory import explains_out_of_memory
from vizaug.core.move import Move
from vizaug.core.mps_lock import locked_on_mps
from vizaug.core.sample import Sample, SampleBatch
from vizaug.core.seeds import Dice, Seed
from vizaug.core.signatures import plain_signature
from vizaug.core.tensors import Array, as_tensor
from vizaug.pipeline import inputs, late_imports
from vizaug.pipeline.batch import Batch, PlannedChange
from vizaug.pipeline.controls import StepKey
from vizaug.pipeline.keypoint_flip import swap_mirrored_keypoints
from vizaug.pipeline.soft_labels import soften_remaining_labels
from vizaug.pipeline.state import (
    SampleState,
    Scene,
    extra_images_by_name,
    map_batches,
    queue_moves,
    queue_ops,
    run_pending,
    to_samples,
)
from vizaug.pipeline.trace import Drawn, Run, Tracer


@plain_signature
@dataclass(frozen=True, repr=False)
class Transform:
    """The base of every transform: an immutable step that takes an image, a pair or a `Sample`.

    Inputs are never modified. `batch` transforms many samples, and `run` also reports what each step did.

    Args:
        key: Names the step in messages and traces, and seeds its random values. By default its class name
            and occurrence, such as "RandomFlip-1".

    Example:
        >>> va.RandomHorizontalFlip(p=1)(torch.tensor([[1, 2, 3]]))
        tensor([[3, 2, 1]])
    """

    _has_side_effects: ClassVar[bool] = False  # such as writing files, so a recipe may not contain it
    _mixes_samples: ClassVar[bool] = False

    _: KW_ONLY
    key: Annotated[str | None, StepKey()] = None

    @overload
    def __call__(self, x: Sample, y: None = None, *, seed: Seed = None, index: int = 0) -> Sample: ...
    @overload
    def __call__(self, x: Array, y: None = None, *, seed: Seed = None, index: int = 0) -> Tensor: ...
    @overload
    def __call__(self, x: Array, y: Array, *, seed: Seed = None, index: int = 0) -> tuple[Tensor, Tensor]: ...
    @runs_eagerly
    @explains_out_of_memory
    @locked_on_mps
    def __call__(
        self, x: Sample | Array, y: Array | None = None, *, seed: Seed = None, index: int = 0
    ) -> Sample | Tensor | tuple[Tensor, Tensor]:
        """Transforms one sample.

        Args:
            x: A `Sample`, or an (H, W), (C, H, W) or (C, D1, D2, D3) image. Never a batch.
            y: The mask, if `x` is an image.
            seed: An int or a `torch.Generator`. By default one is taken from torch's global generator.
            index: The sample's number. Each pair of `seed` and `index` gives other random values.

        Returns:
            A `Sample`, an image or `(image, mask)`, matching the input.
        """
        if isinstance(x, Sample):
            return self._transform_samples([x], y, seed, index)[0]
        if isinstance(x, SampleBatch):
            raise InputError("This is a batch of Samples. Pass it to .batch().")
        image, mask = as_tensor(x, "image"), None if y is None else as_tensor(y, "mask")
        state = inputs.state_from_tensor(image, mask, seed, index)
        input_batch = state.batch
        self._run_to_end([state])
        if state.batch is not input_batch:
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
    @runs_eagerly
    @explains_out_of_memory
    @locked_on_mps
    def batch(
        self,
        xs: SampleBatch | Sequence[Sample] | Array,
        ys: Array | None = None,
        *,
        seed: Seed = None,
        index: int = 0,
    ) -> SampleBatch | list[Sample] | Tensor | tuple[Tensor, Tensor]:
        """Transforms many samples, each with its own random values.

        Args:
            xs: A (B, C, *size) tensor, or a list or `SampleBatch` of Samples of any sizes.
            ys: With a tensor: its masks, or its class labels as (B,) ids or (B, classes) weights.
                `MixUp` and `CutMix` return labels as float32 weights.
            seed: As in a single call.
            index: The first sample's number. Result i equals a single call with `index + i`, unless a step
                mixes samples.

        Returns:
            The same kind of value as the input. Stacked tensors must all end at one size.
        """
        if isinstance(xs, SampleBatch):
            return SampleBatch(self._transform_samples(list(xs), ys, seed, index))
        if isinstance(xs, Sequence):
            return self._transform_samples(xs, ys, seed, index)
        images = as_tensor(xs, "batch of images")
        masks = None if ys is None else as_tensor(ys, "masks or labels")
        if masks is not None and masks.ndim < 3:  # too few axes for masks
            states = self._run_to_end(inputs.states_from_labelled_batch(images, masks, seed, index))
            return inputs.stack_states(states).to_user_layout()[0], inputs.stack_labels(states)
        states = inputs.states_from_batch(images, masks, seed, index)
        images, masks = inputs.stack_states(self._run_to_end(states)).to_user_layout()
        return images if masks is None else (images, masks)

    @runs_eagerly
    @explains_out_of_memory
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
        """Transforms a Sample, and returns a `Run` that tells what each step did.

        Args:
            sample: The input.
            seed: As in a single call.
            index: As in a single call.
            keep_steps: Also keep the sample after each step, as `run.steps[i].output`.
            partners: The other samples of its batch, for steps that mix samples.
        """
        state, *_ = states = inputs.states_from_samples([sample, *partners], seed, index)
        state.tracer = tracer = Tracer(state.size, keep_steps)
        self._run_to_end(states)
        return Run(sample, state.sample(), tuple(tracer.steps), tracer.warp(), state.seed, state.index)

    def replace(self, **changes: Any) -> Self:
        """A validated copy with some arguments changed. It keeps its key, and so its random values."""
        return dataclasses.replace(self, **changes)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a JSON recipe for `load_recipe` and the app. On failure, a file at `path` is unchanged."""
        late_imports.save_recipe(self, path)

    def to_code(self, target: str = "vizaug", sample: Sample | None = None) -> str:
        """Python source that defines `transform`. Comments mark steps as exact, approximate or unsupported.

        Args:
            target: The library to write for: "vizaug", "torchvision", "albumentations" or "monai".
            sample: One like your data. The code then carries its extras and oriented boxes, or says why not.
        """
        return str(late_imports.export_code(self, target, sample).source)

    def draw(self, dice: Dice, scene: Scene) -> Drawn:
        """Samples this step's random parameters for one sample, as a dict of plain Python values.

        Args:
            dice: The source of random values.
            scene: The sample as this step finds it.
        """
        return {}

    def _transform_samples(
        self, samples: Sequence[Sample], masks: Array | None, seed: Seed, index: int
    ) -> list[Sample]:
        if masks is not None:
            raise InputError("A Sample carries its own mask. Pass Sample(image, mask), or two tensors.")
        return to_samples(self._run_to_end(inputs.states_from_samples(samples, seed, index)))

    def _run_to_end(self, states: list[SampleState]) -> list[SampleState]:
        self._run_as_root(states)
        run_pending(states)
        if len(states) > 1:
            soften_remaining_labels(states)
        return states

    def _run_as_root(self, states: list[SampleState]) -> None:
        """Runs as the outermost step, with the key that it would have alone in a Compose."""
        self._draw_and_apply(states, self.key or f"{type(self).__name__}-1")

    def _probability(self) -> float:
        return getattr(self, "p", 1.0)

    def _draw_and_apply(self, states: Sequence[SampleState], key: str) -> None:
        """Runs this step: decides by `p` which samples it applies to, draws for those, and applies."""
        probability = self._probability()
        try:
            drawn: dict[SampleState, Drawn] = {}
            for state in states:
                dice = Dice(state.seed, state.index, key)
                if probability == 1 or dice.chance("p", probability):
                    check_working_dtype(state.batch.stored, state.batch.dtype)
                    drawn[state] = drawn[state.first_frame] if state.first_frame else self.draw(dice, state)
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
        """Overridden by the few steps that also need the samples that `p` skipped."""
        if drawn:
            self._apply_batch(drawn, key)

    def _apply_batch(self, drawn: dict[SampleState, Drawn], key: str) -> None:
        """Applies the step to the samples that `p` selected, which are the keys of `drawn`."""
        raise NotImplementedError(
            "Subclass vizaug.plugins.Geometric with `moves`, or Pixelwise with `apply`."
        )

    def _record_trace(self, state: SampleState, tracer: Tracer, key: str, drawn: Drawn | None) -> None:
        tracer.record(key, self, drawn, state.size, state.sample)


@plain_signature
class Geometric(Transform):
    """The base of steps that move pixels. A subclass defines `draw` and `moves`, and touches no tensor.

    Neighbouring geometric steps share one resample. Masks, boxes, keypoints and outlines follow the image.

    Example:
        >>> from vizaug.plugins import Geometric, Move
        >>> class TopRow(Geometric):
        ...     def moves(self, drawn, size):
        ...         return [Move.window(size, start=(0, 0), size=(1, size[-1]))]
        >>> TopRow()(torch.tensor([[1, 2], [3, 4]]))
        tensor([[1, 2]])
    """

    def moves(self, drawn: Drawn, size: tuple[int, ...]) -> Sequence[Move]:
        """One sample's `Move`s, in order, from what `draw` returned and the sample's spatial `size`."""
        raise NotImplementedError

    def _apply_batch(self, drawn: dict[SampleState, Drawn], key: str) -> None:
        moves = {state: self.moves(params, state.size) for state, params in drawn.items()}
        queue_moves(moves)
        self._flip_keypoints(moves)

    def _flip_keypoints(self, moves: Mapping[SampleState, Sequence[Move]]) -> None:
        swap_mirrored_keypoints(moves)


@plain_signature
class Pixelwise(Transform):
    """The base of steps that change pixel values. A subclass defines `draw` and `apply`.

    Example:
        >>> from vizaug.plugins import Pixelwise
        >>> class Invert(Pixelwise):
        ...     def apply(self, batch, drawn):
        ...         return batch.recoloured(lambda values, white: white - values)
        >>> Invert()(torch.tensor([[0, 55]], dtype=torch.uint8))
        tensor([[255, 200]], dtype=torch.uint8)
    """

    # Without this, `_plan_change` may get pixels that earlier steps have not changed yet.
    _plan_reads_pixels: ClassVar[bool] = False
    _is_planned: ClassVar[bool] = False
    # The draw names channels, so an extra image with another number of them needs a draw of its own.
    _draws_channels: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        # A subclass that only overrides `apply` must not be bypassed by the plan of its base.
        owner = next(base for base in cls.__mro__ if {"apply", "_plan_change"} & vars(base).keys())
        cls._is_planned = owner is not Pixelwise and "_plan_change" in vars(owner)

    def apply(self, batch: Batch, drawn: Sequence[Drawn]) -> Batch:
        """Returns a changed copy of `batch`. `drawn[i]` is what `draw` returned for its sample i."""
        if (change := self._plan_change(batch, drawn)) is None:
            raise NotImplementedError
        return change.run_in_torch(batch)

    def _plan_change(self, batch: Batch, drawn: Sequence[Drawn]) -> PlannedChange | None:
        """In place of `apply`: the change as data, or None if it needs `apply` after all."""
        return None

    def _batch_key(self, drawn: Drawn) -> Hashable:
        """Samples share a call of `apply` only if this is equal for them."""
        return None

    def _apply_batch(self, drawn: dict[SampleState, Drawn], key: str) -> None:
        self._change_images(drawn)
        for state in drawn:
            if state.extra_images:
                self._change_extra_images(drawn, key)
                break

    def _change_extra_images(self, drawn: dict[SampleState, Drawn], key: str) -> None:
        for name, owners in extra_images_by_name(drawn).items():
            with naming_extra(name):
                shared = {}
                for image, state in owners.items():
                    check_working_dtype(image.batch.stored, image.batch.dtype)
                    shared[image] = drawn[state]
                    if self._draws_channels and image.channels != state.channels:
                        shared[image] = self.draw(Dice(state.seed, state.index, key), image)
                self._change_images(shared)

    def _change_images(self, drawn: dict[SampleState, Drawn]) -> None:
        if self._plan_reads_pixels:
            run_pending(drawn)
        others = []
        for state, params in drawn.items():
            change = (
                self._is_planned
                and state.uses_cpu_backend()
                and self._plan_change(state.batch.row(state.row), [params])
            )
            if change and (change.output is None or change.output.dtype in COMPILED_DTYPES):
                queue_ops(state, change)
            else:
                others.append(state)
        if others:
            map_batches(
                others,
                lambda batch, states: self.apply(batch, [drawn[state] for state in states]),
                lambda state: self._batch_key(drawn[state]),
            )


class MixingTransform(Transform):
    """A step whose result for one sample depends on the others in its batch."""

    _mixes_samples = True

    def _mix(self, states: Sequence[SampleState], drawn: dict[SampleState, Drawn]) -> None:
        """Changes the samples in `drawn`. Any of `states` may be mixed into them."""
        raise NotImplementedError

    def _apply_with_skipped(
        self, states: Sequence[SampleState], drawn: dict[SampleState, Drawn], key: str
    ) -> None:
        if self._probability() == 0:
            return
        if not states or states[-1].first_frame is None:
            self._mix(states, drawn)
            return
        for state, params in drawn.items():  # a clip is one sample, so each frame is mixed with itself
            self._mix([state], {state: params})
