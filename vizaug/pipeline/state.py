"""One sample's progress through a pipeline, and the functions that advance many such states at once.

Steps call `queue_moves` and `queue_ops`, and `run_pending` hands what is queued to a backend. A step that
works in torch calls `map_batches`, and `to_samples` makes the results. Those first group their states into as
few batches as their shapes allow, so skipped steps and mixed sizes need no special code.

An extra image has a state of its own, which shares its sample's stages and draws. Other extras only move, so
they go through the finished stages when `resample_extras` asks for them.
"""

import copy
import math
import warnings
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import Any, Protocol

import torch
from torch import Tensor

from vizaug.backends.plan import PixelOp, Plan
from vizaug.backends.select import compiled_runner
from vizaug.backends.warp_plan import align_moves
from vizaug.core.errors import InputError
from vizaug.core.extra import Extra, naming_extra, refuse_extras
from vizaug.core.move import Move
from vizaug.core.nodata import nan_to_nodata
from vizaug.core.sample import Sample
from vizaug.core.transfer import TransferBuffers
from vizaug.core.warp import Warp
from vizaug.pipeline.batch import Batch, PlannedChange
from vizaug.pipeline.grouping import gather_batches, prepare_batches
from vizaug.pipeline.padding_ids import find_unused_id, rewrite_ignore_ids, zero_is_a_real_class
from vizaug.pipeline.stage import EMPTY_STAGE, FusedStage, PaddingSpec, check_move, warp_of_stages
from vizaug.pipeline.trace import Tracer
from vizaug.pipeline.warp_extras import ExtraWarp, padding_value, warp_extras
from vizaug.pipeline.warp_objects import transform_objects

_LOOKS_CHANNELS_LAST = "Shape ({}, {}, {}) is read as (C, H, W). If it is (H, W, C), use permute(2, 0, 1)."


class Scene(Protocol):
    """A sample as a step's `draw` sees it: after all earlier steps.

    Example:
        >>> from vizaug.plugins import Pixelwise
        >>> class PrintSize(Pixelwise):
        ...     def draw(self, dice, scene):
        ...         print(scene.channels, scene.size)
        ...         return {}
        ...     def apply(self, batch, drawn):
        ...         return batch
        >>> _ = va.Compose([va.CenterCrop(4), PrintSize()])(torch.rand(3, 8, 8))
        3 (4, 4)
    """

    @property
    def size(self) -> tuple[int, ...]:
        """The spatial size in pixels: (H, W) or (D1, D2, D3)."""

    @property
    def spacing(self) -> tuple[float, ...]:
        """The voxel size along each spatial axis, in the units of the sample's affine. Ones without it."""

    @property
    def channels(self) -> int:
        """The number of image channels."""

    def boxes(self) -> Tensor | None:
        """The (N, 4) boxes as x0, y0, x1, y1 in pixels, (N, 6) in a volume, or None."""

    def sample(self) -> Sample:
        """The whole sample. This costs a resample, and reading its values blocks on a GPU."""


class SampleState:
    """One sample in a running pipeline: its pixels, as a `row` of a `batch`, and what is queued for them."""

    # Defaults of the class, so that a sample without extras pays nothing for them. Replace, never modify.
    extra_images: Mapping[str, "SampleState"] = MappingProxyType({})
    extras: Mapping[str, Extra] = MappingProxyType({})  # values, flow and ids
    _extra_stages: tuple[FusedStage, ...] = ()  # which the image has gone through, and `extras` have not
    first_frame: "SampleState | None" = None  # in a clip, the state whose draws this one takes
    has_nodata = False  # NaN in its pixels is missing data, and becomes `Sample.nodata` at the end

    def __init__(self, batch: Batch, row: int, base_sample: Sample | None, seed: int, index: int) -> None:
        self.batch = batch
        self.row = row
        self.size = batch.size  # once the queued moves are applied
        self.seed = seed
        self.index = index
        self.tracer: Tracer | None = None
        self.mask_fill: int | None = None  # of the innermost Compose that has one
        self.mask_fills: tuple[int, ...] = ()  # every `mask_fill` met so far, and any id chosen for padding
        self.soft_label_size = 0  # how many weights its label has, once a mixing step has made them
        # The labels and metadata. Its objects have not gone through `_applied` yet. None for plain tensors.
        self.base_sample = base_sample
        self._tensor_label: int | Tensor | None = None
        self._applied: tuple[FusedStage, ...] = ()  # already resampled
        self._pending = EMPTY_STAGE  # queued
        self._ops: list[PixelOp] = []  # queued after that

    @property
    def ignore(self) -> int | None:
        return None if self.base_sample is None else self.base_sample.ignore

    @property
    def flip_idx(self) -> tuple[int, ...] | None:
        order = None if self.base_sample is None else self.base_sample.flip_idx
        return None if order is None else tuple(order)

    @property
    def label(self) -> int | Tensor | None:
        """The image's class id or class weights. Plain tensors can have one too."""
        return self._tensor_label if self.base_sample is None else self.base_sample.label

    @label.setter
    def label(self, label: int | Tensor | None) -> None:
        if self.base_sample is None:
            self._tensor_label = label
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
        boxes_only = self.base_sample._replace_unchecked(keypoints=None, affine=None)
        (changed,) = transform_objects([boxes_only], [stages])
        boxes: Tensor = changed.get("boxes", self.base_sample.boxes)
        return boxes

    def _warp(self, base_sample: Sample) -> Warp:
        return warp_of_stages(base_sample.size, (*self._applied, self._pending))

    def clone(self) -> "SampleState":
        """An independent copy that is not traced."""
        state = copy.copy(self)
        state.tracer, state._ops = None, list(self._ops)
        if self.extra_images:
            state.extra_images = {name: image.clone() for name, image in self.extra_images.items()}
        return state

    def replace_labels(self, labels: Sample) -> None:
        """Continues with the objects and label of `labels`, which must match the current pixels."""
        assert not self._pending.moves
        if self.base_sample is not None:
            self.base_sample, self._applied = labels._replace_unchecked(ignore=self.ignore), ()

    def sample(self) -> Sample:
        """The sample so far. What is queued runs on a copy, so that looking changes no result."""
        return to_samples([self])[0]

    def padding_id(self) -> int:
        """The mask's value in padding. If 0 is a real class, an unused id becomes the ignore id."""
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
        dtype = torch.int64 if self.batch.planes else mask.dtype
        self.mask_fills += (find_unused_id(self.base_sample.classes, dtype),)
        return self.mask_fills[-1]

    def extra_fill(self, extra: Extra, padding_id: int) -> float:
        """An extra's value where the mask takes `padding_id`."""
        # One-hot planes take 0, which says nothing about ids.
        ignored = self.ignore_ids() if self.batch.has_unnamed_planes else ()
        return padding_value(extra, ignored[-1] if ignored else padding_id)

    def ignore_ids(self) -> list[int]:
        """The sample's ignore id, then each mask fill that is not a class. The output ignores the last."""
        ids = [] if self.ignore is None else [self.ignore]
        classes = self.batch.planes or (None if self.base_sample is None else self.base_sample.classes)
        # Without a class list, a fill may be a class, and must not be merged with the ignored pixels.
        return ids + [fill for fill in self.mask_fills if fill not in (classes or range(255 if ids else 1))]

    def uses_cpu_backend(self, *, only_moves: bool = False) -> bool:
        """Whether the CPU backend can run what is queued, and unless `only_moves`, further ops too."""
        batch, stage = self.batch, self._pending
        if self._ops or not batch.stored.is_cpu or (stage.moves and stage.moves[0].convention):
            return bool(self._ops)
        only_copies = only_moves and (stage.filter is None or stage.filter[0] == "nearest")
        return compiled_runner(batch.stored, batch.mask, None if only_copies else batch.dtype) is not None

    def _finish_stage(self, batch: Batch, row: int) -> None:
        self.batch, self.row, self._ops = batch, row, []
        if self._pending.moves:
            if self.extras:
                self._extra_stages += (self._pending,)
            self._applied, self._pending = (*self._applied, self._pending), EMPTY_STAGE

    def _extra_images_have_same_queue(self) -> bool:
        """Whether the extra images have the same moves queued as the image, and nothing after them."""
        return all(image._pending is self._pending and not image._ops for image in self.extra_images.values())

    def _forget_geometry(self) -> None:
        """Call this when pixels have moved in a way that no `Move` describes."""
        refuse_extras(self.extras)
        if self.base_sample is not None:
            if self.base_sample.object_count:
                raise InputError("Boxes, keypoints and outlines cannot follow this step. Remove them first.")
            self.base_sample = self.base_sample._replace_unchecked(affine=None, boxes=None, keypoints=None)
        self._applied, self.size = (), self.batch.size
        if self.tracer is not None:
            self.tracer.invalidate_warp()


def to_samples(states: Sequence[SampleState]) -> list[Sample]:
    """Each state as a Sample. The number of GPU kernels does not grow with the number of states."""
    states = [
        state.clone() if state._pending.moves or state._ops or state.extra_images else state
        for state in states
    ]
    run_pending(states)
    bases: dict[SampleState, Sample] = {}
    pixels: dict[SampleState, dict[str, Any]] = {}
    for batch, members in gather_batches(states, lambda state: (id(state.batch), *state.ignore_ids())):
        moves = (move for state in members for stage in state._applied for move in stage.moves)
        if any(move.interpolation == "bicubic" for move in moves):
            # Bicubic overshoots 0..1, so a later call could not infer the range. Infer it from the input now.
            for check in batch.range_checks:
                check.passes()
        batch, ignore = _merge_ignore_ids(batch.to_output_dtype(), members[0].ignore_ids())
        for state, (image, mask, value_range) in zip(members, batch.unbind(), strict=True):
            bases[state] = _labels_on(state.base_sample or Sample(image), image.device)
            pixels[state] = {
                "image": image,
                "mask": mask,
                "value_range": value_range,
                "planes": batch.planes,
                "alpha": batch.alpha,
            }
            if ignore is not None:
                pixels[state]["ignore"] = ignore
    if with_extras := [state for state in states if state.extras or state.extra_images]:
        for state, extras in zip(with_extras, _finish_extras(with_extras), strict=True):
            pixels[state]["extras"] = extras
    objects = transform_objects(
        [bases[state] for state in states],
        [state._applied for state in states],
        masks_together=len(states) > 1 and batches_resampling(states[0].batch.stored),
    )
    samples = []
    for state, fields in zip(states, objects, strict=True):
        sample = bases[state]._replace_unchecked(**pixels[state], **fields)
        samples.append(nan_to_nodata(sample._replace_unchecked(nodata=None)) if state.has_nodata else sample)
    return samples


def _finish_extras(states: Sequence[SampleState]) -> list[dict[str, Extra]]:
    """Each state's extras of all kinds, in the order in which its Sample had them."""
    resample_extras(states)
    images = iter(to_samples([image for state in states for image in state.extra_images.values()]))
    results = []
    for state in states:
        assert state.base_sample is not None
        extras = dict(state.base_sample.extras)
        for name, image in zip(state.extra_images, images, strict=False):
            extras[name] = extras[name]._replace_unchecked(data=image.image, value_range=image.value_range)
        for name, extra in state.extras.items():
            extras[name] = extra
            if extra.kind == "ids" and extra.ignore is None and extra.data.dtype != torch.bool:
                ignore_ids = [int(padding_value(extra, ignore_id)) for ignore_id in state.ignore_ids()]
                ids, ignore = rewrite_ignore_ids(extra.data, ignore_ids)
                extras[name] = extra._replace_unchecked(data=ids, ignore=ignore)
        results.append(extras)
    return results


def resample_extras(states: Sequence[SampleState]) -> None:
    """Runs what is queued, and brings each state's `extras` onto its image's grid and device."""
    run_pending(states)
    for state in states:
        if any(extra.data.device != state.batch.device for extra in state.extras.values()):
            state.extras = {
                name: extra._replace_unchecked(data=extra.data.to(state.batch.device))
                for name, extra in state.extras.items()
            }
    while states := [state for state in states if state._extra_stages]:
        warps = []
        for state in states:
            stage, state._extra_stages = state._extra_stages[0], state._extra_stages[1:]
            mask_fill = stage.padding.mask_fill if stage.padding else 0
            warps += [
                ExtraWarp(extra, stage, state.extra_fill(extra, mask_fill)) for extra in state.extras.values()
            ]
        warped = iter(warp_extras(warps, together=batches_resampling(states[0].batch.stored)))
        for state in states:
            state.extras = dict(zip(state.extras, warped, strict=False))


def extra_images_by_name(states: Iterable[SampleState]) -> dict[str, dict[SampleState, SampleState]]:
    """For each name: the states of the extra images, each with that of its sample."""
    groups: dict[str, dict[SampleState, SampleState]] = {}
    for state in states:
        for name, image in state.extra_images.items():
            groups.setdefault(name, {})[image] = state
    return groups


def queue_moves(moves: Mapping[SampleState, Sequence[Move]]) -> None:
    """Queues each sample's moves. If one cannot be fused with those queued, they are resampled first."""
    blocked = {}
    for state, new_moves in moves.items():
        size = state.size
        if size[-1] in (3, 4) and len(size) == 2 and min(state.channels, size[0]) > 16:
            warnings.warn(_LOOKS_CHANNELS_LAST.format(state.channels, *size), stacklevel=1)
        for position, move in enumerate(new_moves):
            padding = None
            if move.fill is not None:
                padding = PaddingSpec(
                    move.border, move.fill, state.padding_id() if move.border == "constant" else 0
                )
            check_move(move, padding, state.batch, state.size)
            stage = None if state._ops else state._pending.try_append(move, padding)
            if stage is None or (state.extra_images and not state._extra_images_have_same_queue()):
                blocked[state] = new_moves[position:]
                break
            if state.extra_images:
                for name, image in state.extra_images.items():
                    with naming_extra(name):
                        check_move(move, padding, image.batch, image.size)
                    image._pending, image.size = stage, move.size
            state._pending, state.size = stage, move.size
            if state.tracer is not None:
                state.tracer.moves.append(move)
    if blocked:
        run_pending(blocked)
        queue_moves(blocked)


def queue_ops(state: SampleState, change: PlannedChange) -> None:
    """Queues changes of value for the CPU backend, which fuses them. A new dtype or range ends the stage."""
    state._ops += change.ops
    if change.output is not None:
        _run_compiled(state, change.output)
    # A step without ops still parts the moves before it from those after it, as in the torch backend.
    # A traced step runs at once, so that an error, such as the app's time limit, can name it.
    elif not change.ops or state.tracer is not None:
        run_pending([state])


def run_pending(states: Iterable[SampleState]) -> None:
    """Applies all that is queued to the pixels. The torch backend takes like samples at once."""
    aligned, queue = {}, list(states)
    for state in queue:
        if state.extra_images:
            queue += state.extra_images.values()
        if state._ops or (state._pending.moves and state.uses_cpu_backend(only_moves=True)):
            _run_compiled(state)
        elif state._pending.moves:
            aligned[state] = align_moves(state._pending.moves)
    if not aligned:
        return

    is_batched = batches_resampling(next(iter(aligned)).batch.stored)

    def batch_key(state: SampleState) -> Hashable:
        return (state._pending.batch_key(), aligned[state].batch_key()) if is_batched else state

    # All groups are prepared before any runs, so that their tables reach the GPU in one copy.
    transfers, jobs = TransferBuffers(), []
    for gather, members in prepare_batches(list(aligned), batch_key, transfers):
        stage, like = members[0]._pending, members[0].batch
        resample = stage.prepare_resample(like, [aligned[state] for state in members], transfers[like.device])
        jobs.append((gather, members, resample))
    while jobs:  # popping frees each job's sampling grid as soon as it is done
        gather, members, resample = jobs.pop()
        result = resample(gather())
        for row, state in enumerate(members):
            state._finish_stage(result, row)


def _run_compiled(state: SampleState, output: Batch | None = None) -> None:
    batch, stage = state.batch.row(state.row), state._pending
    run, output = compiled_runner(batch.stored, batch.mask, None), output or batch
    assert run is not None
    resample = stage.plan_resample(batch, [align_moves(stage.moves)]) if stage.moves else None
    images, masks = run(Plan(resample, state._ops, batch.dtype, output.dtype), batch.images(), batch.mask)
    state._finish_stage(output._replace(stored=images, mask=masks), 0)


def batches_resampling(images: Tensor) -> bool:
    """Whether the torch backend takes whole batches. The CPU is faster one by one, within its cache."""
    return not images.is_cpu


def map_batches(
    states: Sequence[SampleState],
    change: Callable[[Batch, list[SampleState]], Batch],
    batch_key: Callable[[SampleState], Hashable] = lambda state: None,
    *,
    moves_pixels: bool = False,
) -> None:
    """Runs what is queued, then replaces each group's pixels by `change(batch, its states)`.

    Set `moves_pixels` if `change` rearranges pixels, so that objects can no longer follow them.
    """
    run_pending(states)
    for batch, members in gather_batches(states, batch_key):
        result = change(batch, members)
        size = result.size
        for row, state in enumerate(members):
            state.batch, state.row = result, row
            if moves_pixels or size != state.size:
                state._forget_geometry()


def _merge_ignore_ids(batch: Batch, ignore_ids: list[int]) -> tuple[Batch, int | None]:
    """Rewrites the mask's earlier ignore ids as the last one, which it also returns."""
    mask = batch.mask
    if mask is None or not ignore_ids:
        return batch, None
    if batch.planes is not None or batch.has_unnamed_planes:
        return batch, ignore_ids[-1]
    mask, ignore = rewrite_ignore_ids(mask, ignore_ids)
    return batch._replace(mask=mask), ignore


def _labels_on(sample: Sample, device: torch.device) -> Sample:
    """`sample` with its labels on `device`. Its pixels will be replaced, so are not copied."""
    if sample.image.device == device:
        return sample
    stand_in = torch.empty((0, *sample.size))
    return sample._replace_unchecked(image=stand_in, mask=None, extras={}).to(device)
