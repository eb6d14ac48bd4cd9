"""`Compose`, which gives each of its steps a unique key and runs them in order on the same states."""

import copy
import itertools
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any, cast, overload

import torch
from torch import Tensor

from vizaug.core.eager import runs_eagerly
from vizaug.core.memory import explains_out_of_memory
from vizaug.core.mps_lock import locked_on_mps
from vizaug.core.sample import Sample
from vizaug.core.seeds import Seed
from vizaug.core.tensors import Array, as_tensor, default_range
from vizaug.core.value_range import DefaultRange, RangeCheck
from vizaug.pipeline.clips import states_from_clip
from vizaug.pipeline.controls import Chance, Control, Number, Numbers
from vizaug.pipeline.grouping import group_by
from vizaug.pipeline.inputs import stack_states
from vizaug.pipeline.lambda_step import Lambda
from vizaug.pipeline.padding_ids import find_unused_id, zero_is_a_real_class
from vizaug.pipeline.registry import transform
from vizaug.pipeline.stage import check_mask_fill
from vizaug.pipeline.state import SampleState
from vizaug.pipeline.trace import Drawn, Tracer
from vizaug.pipeline.transform import Transform


@dataclass(frozen=True, eq=False)
class StepsControl(Control):
    """Validates a list of steps, and stores it as a tuple of Transforms with unique keys."""

    def stored_type(self, declared: Any) -> Any:
        return Any

    def check(self, value: Any) -> Any:
        if not isinstance(value, Iterable) or isinstance(value, str):
            raise ValueError("must be a list of steps")
        return _with_unique_keys([_as_step(entry) for entry in value])


@transform("Structure", example={"transforms": ()}, offered=False)
class Compose(Transform):
    """Applies steps in order. Neighbouring geometric steps are fused into one resample.

    A step without a key gets its class name and its occurrence, such as "RandomFlip-1". Any other callable
    can be a step too: it is called as `f(x)`, or as `f(x, y)` if there is a mask.

    Args:
        transforms: The steps, in order.
        mask_fill: The mask's value in padding. By default the sample's ignore id; without one, 0 if that is
            the background, else a free id. One that is not a class becomes the output's ignore id.
        value_range: The values of black and white in plain tensors, and in Samples that were given no range.

    Example:
        >>> pipe = va.Compose([va.RandomHorizontalFlip(p=1), va.Pad((1, 4))], mask_fill=255)
        >>> image, mask = pipe(torch.rand(3, 1, 2), torch.tensor([[1, 2]]), seed=7)
        >>> mask
        tensor([[255,   2,   1, 255]])
    """

    transforms: Annotated[Sequence[Transform | Callable[..., Any]], StepsControl()]
    mask_fill: Annotated[int | None, Number(whole=True, optional=True)] = None
    _: KW_ONLY
    value_range: Annotated[
        Sequence[float] | None,
        Numbers(lengths=(2,), parts=("black", "white"), step=1, optional=True, advanced=True),
    ] = None
    p: Chance = 1.0

    def __post_init__(self) -> None:
        if self.value_range is not None and self.value_range[0] == self.value_range[1]:
            raise ValueError("`value_range` must hold two different numbers.")

    @overload
    def clip(self, frames: Array, masks: None = None, *, seed: Seed = None, index: int = 0) -> Tensor: ...
    @overload
    def clip(
        self, frames: Array, masks: Array, *, seed: Seed = None, index: int = 0
    ) -> tuple[Tensor, Tensor]: ...
    @runs_eagerly
    @explains_out_of_memory
    @locked_on_mps
    def clip(
        self, frames: Array, masks: Array | None = None, *, seed: Seed = None, index: int = 0
    ) -> Tensor | tuple[Tensor, Tensor]:
        """Transforms the frames of a video, all with the random values that the first would get alone.

        Args:
            frames: A (T, C, H, W) tensor, or (T, C, D1, D2, D3) for a series of volumes.
            masks: A mask for each frame, as (T, H, W) ids or (T, K, H, W) planes.
            seed: As in a single call.
            index: As in a single call.

        Returns:
            The frames, or `(frames, masks)`.

        Example:
            >>> pipe = va.Compose([va.RandomCrop(4)])
            >>> frames = pipe.clip(torch.rand(3, 8, 8).expand(5, 3, 8, 8), seed=7)
            >>> frames.shape, torch.equal(frames[0], frames[4])
            (torch.Size([5, 3, 4, 4]), True)
        """
        ids = None if masks is None else as_tensor(masks, "masks")
        states = states_from_clip(as_tensor(frames, "clip"), ids, seed, index)
        images, ids = stack_states(self._run_to_end(states)).to_user_layout()
        return images if ids is None else (images, ids)

    def _run_as_root(self, states: list[SampleState]) -> None:
        self._draw_and_apply(states, "")  # the outermost Compose adds no prefix to its steps' keys

    def _apply_with_skipped(
        self, states: Sequence[SampleState], drawn: dict[SampleState, Drawn], key: str
    ) -> None:
        if self.value_range is not None:  # it describes the input, even if `p` skips the steps
            set_value_range(states, *self.value_range)
        super()._apply_with_skipped(states, drawn, key)

    def _apply_batch(self, drawn: dict[SampleState, Drawn], key: str) -> None:
        states = list(drawn)
        outer_fills = [state.mask_fill for state in states]
        if self.mask_fill is not None:
            for state in states:
                state.mask_fill = self.mask_fill
                state.mask_fills += (self.mask_fill,)
        for step in as_steps(self.transforms):
            step._draw_and_apply(states, f"{key}/{step.key}" if key else str(step.key))
        for state, mask_fill in zip(states, outer_fills, strict=True):
            state.mask_fill = mask_fill
            if self.mask_fill is not None:  # checked last, since a step may have widened the mask's dtype
                check_mask_fill(self.mask_fill, state.batch)

    def _record_trace(self, state: SampleState, tracer: Tracer, key: str, drawn: Drawn | None) -> None:
        if drawn is None:  # only when skipped: otherwise its steps have recorded themselves
            tracer.record(key or "Compose", self, None, state.size, state.sample)


def with_sample_defaults(pipeline: Compose, sample: Sample) -> Compose:
    """`pipeline` with the value range and padding id of `sample`, for use on its plain tensors."""
    changes: dict[str, Any] = {}
    value_range = sample.value_range
    if not isinstance(value_range, DefaultRange) and not isinstance(value_range[0], torch.Tensor):
        # A range that the tensor implies is not stored, so that the recipe suits uint8 and floats alike.
        is_implied = value_range == default_range(sample.image.dtype) and RangeCheck(sample.image).passes()
        if not is_implied:
            changes["value_range"] = value_range
    if pipeline.mask_fill is None and sample.mask is not None:
        if sample.ignore is not None:
            changes["mask_fill"] = sample.ignore
        elif zero_is_a_real_class(sample.classes):
            changes["mask_fill"] = find_unused_id(sample.classes, sample.mask.dtype)
    return pipeline.replace(**changes) if changes else pipeline


def as_steps(stored: Sequence[object]) -> Sequence[Transform]:
    """Casts a `StepsControl` argument to its stored type."""
    return cast("Sequence[Transform]", stored)


def set_value_range(states: Sequence[SampleState], black: float, white: float) -> None:
    """Sets the range of images that only have their dtype's default. Any other range is kept."""
    states = [*states, *(image for state in states for image in state.extra_images.values())]
    for group in group_by(states, lambda state: id(state.batch)):
        batch = group[0].batch
        # uint8 images ignore 0..1 and ranges beyond 0..255, which are meant for other dtypes in the data.
        suits = batch.dtype != torch.uint8 or (min(black, white) >= 0 and 1 < max(black, white) <= 255)
        if suits and isinstance(batch.value_range(), DefaultRange):
            batch = batch._replace(black=black, white=white, range_checks=())
            for state in group:
                state.batch = batch


def _as_step(entry: object) -> Transform:
    if isinstance(entry, Transform):
        return entry
    if isinstance(entry, type):
        raise ValueError(f"{entry.__name__} is a class. Write {entry.__name__}() to make a step of it.")
    if not callable(entry):
        raise ValueError("must hold only transforms and functions")
    return Lambda(entry)


def _with_unique_keys(steps: list[Transform]) -> tuple[Transform, ...]:
    explicit = {step.key for step in steps}
    used: set[str] = set()
    keyed: list[Transform] = []
    for step in steps:
        name = type(step).__name__
        key = step.key
        # Default keys may repeat when the steps of two pipelines are joined. Those are renumbered.
        if key in used and not re.fullmatch(rf"{re.escape(name)}-\d+", str(key)):
            raise ValueError(f"must not have two steps with the key {key!r}")
        if key is None or key in used:
            occurrence = 1 + sum(type(earlier).__name__ == name for earlier in keyed)
            candidates = (f"{name}-{number}" for number in itertools.count(occurrence))
            key = next(candidate for candidate in candidates if candidate not in explicit | used)
            step = copy.copy(step)
            object.__setattr__(step, "key", key)
        used.add(key)
        keyed.append(step)
    return tuple(keyed)
