"""One sample on its way through a pipeline, and the work that lanes do together.

A lane's pixels are a row of some batch. Before any work, the lanes that take part are gathered into as few
batches as their shapes allow, so gates and differing sizes need no code of their own.
"""

import copy
import math
import warnings
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, Protocol

import torch
from torch import Tensor

from vizaug.core.errors import InputError
from vizaug.core.move import Move
from vizaug.core.sample import Sample
from vizaug.core.tensors import can_hold_id, view_as_dtype, view_as_signed
from vizaug.core.transfer import TransferBuffers
from vizaug.core.warp import Warp
from vizaug.ops.resample_plan import plan_resample
from vizaug.pipeline.batch import Batch
from vizaug.pipeline.grouping import gather_batches, prepare_batches
from vizaug.pipeline.padding_ids import find_unused_id, zero_is_a_real_class
from vizaug.pipeline.stage import EMPTY_STAGE, FusedStage, PaddingSpec, check_move
from vizaug.pipeline.trace import Tracer
from vizaug.pipeline.warp_objects import transform_objects

_LOOKS_CHANNELS_LAST = "Shape ({}, {}, {}) is read as (C, H, W). If it is (H, W, C), use permute(2, 0, 1)."


class Scene(Protocol):
    """What a step may know about a sample when it draws."""

    @property
    def size(self) -> tuple[int, ...]:
        """The spatial size so far."""

    @property
    def spacing(self) -> tuple[float, ...]:
        """The world's length of a step along each spatial axis so far; ones without an affine."""

    @property
    def channels(self) -> int:
        """How many channels the image has."""

    def boxes(self) -> Tensor | None:
        """The objects' boxes so far."""

    def sample(self) -> Sample:
        """The sample so far. Looking at its values waits for the device, so few steps should."""


class SampleState:
    """A sample's place in a batch and its waiting geometry."""

    def __init__(self, batch: Batch, row: int, base_sample: Sample | None, seed: int, index: int) -> None:
        self.batch = batch
        self.row = row
        self.size = batch.size  # after the waiting geometry
        self.seed = seed
        self.index = index
        self.tracer: Tracer | None = None
        self.mask_fill: int | None = None  # of the innermost Compose that has one
        self.mask_fills: tuple[int, ...] = ()  # every `mask_fill` met so far, and any id chosen for padding
        self.soft_label_size = 0  # how many weights its label has, once a mixing step has made them
        self.base_sample = (
            base_sample  # everything but the pixels, as it was before `_applied`; None for bare tensors
        )
        self._bare_label: int | Tensor | None = None
        self._applied: tuple[FusedStage, ...] = ()
        self._pending = EMPTY_STAGE

    @property
    def ignore(self) -> int | None:
        return None if self.base_sample is None else self.base_sample.ignore

    @property
    def flip_idx(self) -> tuple[int, ...] | None:
        return (
            None
            if self.base_sample is None or self.base_sample.flip_idx is None
            else tuple(self.base_sample.flip_idx)
        )

    @property
    def label(self) -> int | Tensor | None:
        """The picture's class or class weights, which bare tensors may have too."""
        return self._bare_label if self.base_sample is None else self.base_sample.label

    @label.setter
    def label(self, label: int | Tensor | None) -> None:
        if self.base_sample is None:
            self._bare_label = label
        else:
            self.base_sample = self.base_sample._replace_unchecked(label=label)

    @property
    def channels(self) -> int:
        return self.batch.channels

    @property
    def spacing(self) -> tuple[float, ...]:
        affine = self.affine()
        if affine is None:
            return (1.0,) * len(self.size)
        spacing = tuple(affine[:3, :3].norm(dim=0).tolist())
        if not all(0 < step < math.inf for step in spacing):
            raise InputError(f"The volume's spacing is {spacing}, but must be above 0. Correct its `affine`.")
        return spacing

    def affine(self) -> Tensor | None:
        if self.base_sample is None or self.base_sample.affine is None or len(self.size) != 3:
            return None
        return self._warp(self.base_sample)._output_affine(self.base_sample.affine)

    def boxes(self) -> Tensor | None:
        if self.base_sample is None or self.base_sample.boxes is None:
            return None
        stages = [stage for stage in (*self._applied, self._pending) if stage.moves]
        (changed,) = transform_objects(
            [self.base_sample._replace_unchecked(keypoints=None, affine=None)], [stages]
        )
        boxes: Tensor = changed.get("boxes", self.base_sample.boxes)
        return boxes

    def _warp(self, base_sample: Sample) -> Warp:
        return Warp(
            base_sample.size, tuple(move for stage in (*self._applied, self._pending) for move in stage.moves)
        )

    def clone(self) -> "SampleState":
        """A copy that can go its own way, untraced."""
        state = copy.copy(self)
        state.tracer = None
        return state

    def replace_labels(self, labels: Sample) -> None:
        """Carries on with the objects and label of `labels`, which lie on the lane's resampled pixels."""
        assert not self._pending.moves
        if self.base_sample is not None:
            self.base_sample, self._applied = labels._replace_unchecked(ignore=self.ignore), ()

    def sample(self) -> Sample:
        """The sample as it stands. Waiting geometry is resampled aside, so looking changes no result."""
        return to_samples([self])[0]

    def padding_id(self) -> int:
        """The mask's value in padding. Where 0 would be a real class, this gives the sample an ignore id."""
        mask = self.batch.mask
        if self.batch.has_unnamed_planes:
            return 0
        if self.mask_fill is not None:
            return self.mask_fill
        if ignored := self.ignore_ids():
            return ignored[-1]
        if mask is None or self.base_sample is None or not zero_is_a_real_class(self.base_sample.classes):
            return 0
        # One-hot planes are all zero in padding, so they need not hold the id.
        self.mask_fills += (
            find_unused_id(self.base_sample.classes, torch.int64 if self.batch.planes else mask.dtype),
        )
        return self.mask_fills[-1]

    def ignore_ids(self) -> list[int]:
        """The sample's ignore id, then each fill so far that is no class. The last is the ignore id now."""
        own = [] if self.ignore is None else [self.ignore]
        # Without a class list a fill may well be a class, and must not merge with pixels that are ignored.
        classes = (
            self.batch.planes or (self.base_sample and self.base_sample.classes) or range(255 if own else 1)
        )
        return own + [fill for fill in self.mask_fills if fill not in classes]

    def _forget_geometry(self) -> None:
        if self.base_sample is not None:
            if self.base_sample.object_count:
                raise InputError("Boxes, keypoints and outlines cannot follow this step. Remove them first.")
            self.base_sample = self.base_sample._replace_unchecked(affine=None, boxes=None, keypoints=None)
        self._applied, self.size = (), self.batch.size
        if self.tracer is not None:
            self.tracer.invalidate_warp()


def to_samples(states: Sequence[SampleState]) -> list[Sample]:
    """`SampleState.sample` of each, in launches that do not grow with their number."""
    states = [state.clone() if state._pending.moves else state for state in states]
    resample_pending(states)
    origins: dict[SampleState, Sample] = {}
    pixels: dict[SampleState, dict[str, Any]] = {}
    for batch, members in gather_batches(states, lambda state: (id(state.batch), *state.ignore_ids())):
        if any(
            move.interpolation == "bicubic"
            for state in members
            for stage in state._applied
            for move in stage.moves
        ):
            for check in batch.range_checks:  # it overshoots, so a later call could not judge the output
                check.passes()
        batch, ignore = _with_one_ignore(batch.to_output_dtype(), members[0].ignore_ids())
        for row, state in enumerate(members):
            own = batch.row(row)
            image = own.stored[0]
            mask = None if own.mask is None else own.mask[0] if own.mask_has_channels else own.mask[0, 0]
            base_sample = state.base_sample or Sample(image)
            origins[state] = (
                base_sample
                if base_sample.image.device == image.device
                else _labels_on(base_sample, image.device)
            )
            pixels[state] = {
                "image": image,
                "mask": mask,
                "value_range": own.value_range(),
                "planes": own.planes,
                "alpha": own.alpha,
            }
            if ignore is not None:
                pixels[state]["ignore"] = ignore
    objects = transform_objects(
        [origins[state] for state in states],
        [state._applied for state in states],
        masks_together=len(states) > 1 and batches_resampling(states[0].batch.device),
    )
    return [
        origins[state]._replace_unchecked(**pixels[state], **own)
        for state, own in zip(states, objects, strict=True)
    ]


def queue_moves(moves: Mapping[SampleState, Sequence[Move]]) -> None:
    """Adds each lane's moves to its stage. A stage that disagrees with a move is resampled first."""
    blocked = {}
    for state, own in moves.items():
        if (
            state.size[-1] in (3, 4)
            and len(state.size) == 2
            and min(state.batch.channels, state.size[0]) > 16
        ):
            warnings.warn(_LOOKS_CHANNELS_LAST.format(state.batch.channels, *state.size), stacklevel=1)
        for position, move in enumerate(own):
            mask_fill = state.padding_id() if move.fill is not None and move.border == "constant" else 0
            padding = None if move.fill is None else PaddingSpec(move.border, move.fill, mask_fill)
            check_move(move, padding, state.batch)
            stage = state._pending.try_append(move, padding)
            if stage is None:
                blocked[state] = own[position:]
                break
            state._pending, state.size = stage, move.size
            if state.tracer is not None:
                state.tracer.moves.append(move)
    if blocked:
        resample_pending(blocked)
        queue_moves(blocked)


def resample_pending(states: Iterable[SampleState]) -> None:
    """Runs the geometry that waits in these lanes."""
    plans = {}
    for state in states:
        if state._pending.moves:
            plans[state] = plan_resample(state._pending.moves)
    if not plans:
        return

    def batch_key(state: SampleState) -> Hashable:
        return (
            (state._pending.batch_key(), plans[state].batch_key)
            if batches_resampling(state.batch.device)
            else state
        )

    # Every group's tables first, so that they go up together.
    transfers, jobs = TransferBuffers(), []
    for gather, members in prepare_batches(list(plans), batch_key, transfers):
        stage, like = members[0]._pending, members[0].batch
        jobs.append(
            (
                gather,
                members,
                stage.prepare_resample(like, [plans[state] for state in members], transfers[like.device]),
            )
        )
    while jobs:  # each is let go when done, with its position for every pixel
        gather, members, run = jobs.pop()
        result = run(gather())
        for row, state in enumerate(members):
            state.batch, state.row = result, row
            state._applied, state._pending = (*state._applied, state._pending), EMPTY_STAGE


def batches_resampling(device: torch.device) -> bool:
    """The CPU is faster sample by sample: it then reads each footprint alone, and in cache."""
    return device.type != "cpu"


def map_batches(
    states: Sequence[SampleState],
    change: Callable[[Batch, list[SampleState]], Batch],
    batch_key: Callable[[SampleState], Hashable] = lambda state: None,
    *,
    moves_pixels: bool = False,
) -> None:
    """Replaces these lanes' pixels by `change(batch, its lanes)`. It `moves_pixels` if pixels change place."""
    resample_pending(states)
    for batch, members in gather_batches(states, batch_key):
        result = change(batch, members)
        for row, state in enumerate(members):
            state.batch, state.row = result, row
            if moves_pixels or result.stored.shape[2:] != state.size:
                state._forget_geometry()


def _with_one_ignore(batch: Batch, voids: list[int]) -> tuple[Batch, int | None]:
    """The newest ignore id takes over the pixels of the earlier ones."""
    mask = batch.mask
    if mask is None or not voids:
        return batch, None
    if batch.planes is not None or batch.has_unnamed_planes:
        return batch, voids[-1]
    voids = [void for void in voids if can_hold_id(mask.dtype, void)]
    for void in set(voids) - set(voids[-1:]):
        old, new = view_as_signed(torch.tensor([void, voids[-1]], dtype=mask.dtype)).tolist()
        mask = view_as_dtype(view_as_signed(mask).masked_fill(view_as_signed(mask) == old, new), mask.dtype)
    return batch._replace(mask=mask), voids[-1] if voids else None


def _labels_on(sample: Sample, device: torch.device) -> Sample:
    """`sample` with all but its image and mask on `device`."""
    stand_in = torch.empty((0, *sample.size))
    return sample._replace_unchecked(image=stand_in, mask=None).to(device)
