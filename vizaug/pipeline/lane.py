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
from vizaug.core.tensors import as_dtype, as_signed, can_hold_id
from vizaug.core.uploads import Parcels
from vizaug.core.warp import Warp
from vizaug.ops.routes import plan
from vizaug.pipeline.batch import Batch
from vizaug.pipeline.gathering import gathered, gatherings
from vizaug.pipeline.objects import carried
from vizaug.pipeline.padding_ids import free_id, zero_is_a_real_class
from vizaug.pipeline.stage import EMPTY_STAGE, Padding, Stage, check_move
from vizaug.pipeline.trace import Tracer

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


class Lane:
    """A sample's place in a batch and its waiting geometry."""

    def __init__(self, batch: Batch, row: int, origin: Sample | None, seed: int, index: int) -> None:
        self.batch = batch
        self.row = row
        self.size = batch.size  # after the waiting geometry
        self.seed = seed
        self.index = index
        self.tracer: Tracer | None = None
        self.mask_fill: int | None = None  # of the innermost Compose that has one
        self.fills: tuple[int, ...] = ()  # every `mask_fill` met so far, and any id chosen for padding
        self.mixed_classes = 0  # how many weights its label has, once a mixing step has made them
        self.origin = origin  # everything but the pixels, as it was before `_done`; None for bare tensors
        self._bare_label: int | Tensor | None = None
        self._done: tuple[Stage, ...] = ()
        self._waiting = EMPTY_STAGE

    @property
    def ignore(self) -> int | None:
        return None if self.origin is None else self.origin.ignore

    @property
    def flip_idx(self) -> tuple[int, ...] | None:
        return None if self.origin is None or self.origin.flip_idx is None else tuple(self.origin.flip_idx)

    @property
    def label(self) -> int | Tensor | None:
        """The picture's class or class weights, which bare tensors may have too."""
        return self._bare_label if self.origin is None else self.origin.label

    @label.setter
    def label(self, label: int | Tensor | None) -> None:
        if self.origin is None:
            self._bare_label = label
        else:
            self.origin = self.origin._with(label=label)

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
        if self.origin is None or self.origin.affine is None or len(self.size) != 3:
            return None
        return self._warp(self.origin)._affine_of_output(self.origin.affine)

    def boxes(self) -> Tensor | None:
        if self.origin is None or self.origin.boxes is None:
            return None
        stages = [stage for stage in (*self._done, self._waiting) if stage.moves]
        (changed,) = carried([self.origin._with(keypoints=None, affine=None)], [stages])
        boxes: Tensor = changed.get("boxes", self.origin.boxes)
        return boxes

    def _warp(self, origin: Sample) -> Warp:
        return Warp(
            origin.size, tuple(move for stage in (*self._done, self._waiting) for move in stage.moves)
        )

    def fork(self) -> "Lane":
        """A copy that can go its own way, untraced."""
        lane = copy.copy(self)
        lane.tracer = None
        return lane

    def restart(self, labels: Sample) -> None:
        """Carries on with the objects and label of `labels`, which lie on the lane's resampled pixels."""
        assert not self._waiting.moves
        if self.origin is not None:
            self.origin, self._done = labels._with(ignore=self.ignore), ()

    def sample(self) -> Sample:
        """The sample as it stands. Waiting geometry is resampled aside, so looking changes no result."""
        return samples_of([self])[0]

    def padding_id(self) -> int:
        """The mask's value in padding. Where 0 would be a real class, this gives the sample an ignore id."""
        mask = self.batch.mask
        if self.batch.has_unnamed_planes:
            return 0
        if self.mask_fill is not None:
            return self.mask_fill
        if ignored := self._voids():
            return ignored[-1]
        if mask is None or self.origin is None or not zero_is_a_real_class(self.origin.classes):
            return 0
        # One-hot planes are all zero in padding, so they need not hold the id.
        self.fills += (free_id(self.origin.classes, torch.int64 if self.batch.planes else mask.dtype),)
        return self.fills[-1]

    def _voids(self) -> list[int]:
        """The sample's ignore id, then each fill so far that is no class. The last is the ignore id now."""
        own = [] if self.ignore is None else [self.ignore]
        # Without a class list a fill may well be a class, and must not merge with pixels that are ignored.
        classes = self.batch.planes or (self.origin and self.origin.classes) or range(255 if own else 1)
        return own + [fill for fill in self.fills if fill not in classes]

    def _forget_geometry(self) -> None:
        if self.origin is not None:
            if self.origin.object_count:
                raise InputError("Boxes, keypoints and outlines cannot follow this step. Remove them first.")
            self.origin = self.origin._with(affine=None, boxes=None, keypoints=None)
        self._done, self.size = (), self.batch.size
        if self.tracer is not None:
            self.tracer.lose_track()


def samples_of(lanes: Sequence[Lane]) -> list[Sample]:
    """`Lane.sample` of each, in launches that do not grow with their number."""
    lanes = [lane.fork() if lane._waiting.moves else lane for lane in lanes]
    resample(lanes)
    origins: dict[Lane, Sample] = {}
    pixels: dict[Lane, dict[str, Any]] = {}
    for batch, members in gathered(lanes, lambda lane: (id(lane.batch), *lane._voids())):
        if any(
            move.interpolation == "bicubic"
            for lane in members
            for stage in lane._done
            for move in stage.moves
        ):
            for check in batch.range_checks:  # it overshoots, so a later call could not judge the output
                check.passes()
        batch, ignore = _with_one_ignore(batch.for_caller(), members[0]._voids())
        for row, lane in enumerate(members):
            own = batch.row(row)
            image = own.stored[0]
            mask = None if own.mask is None else own.mask[0] if own.mask_axis else own.mask[0, 0]
            origin = lane.origin or Sample(image)
            origins[lane] = (
                origin if origin.image.device == image.device else _labels_on(origin, image.device)
            )
            pixels[lane] = {
                "image": image,
                "mask": mask,
                "value_range": own.value_range(),
                "planes": own.planes,
                "alpha": own.alpha,
            }
            if ignore is not None:
                pixels[lane]["ignore"] = ignore
    objects = carried(
        [origins[lane] for lane in lanes],
        [lane._done for lane in lanes],
        masks_together=len(lanes) > 1 and resamples_together(lanes[0].batch.device),
    )
    return [origins[lane]._with(**pixels[lane], **own) for lane, own in zip(lanes, objects, strict=True)]


def add_moves(moves: Mapping[Lane, Sequence[Move]]) -> None:
    """Adds each lane's moves to its stage. A stage that disagrees with a move is resampled first."""
    blocked = {}
    for lane, own in moves.items():
        if lane.size[-1] in (3, 4) and len(lane.size) == 2 and min(lane.batch.channels, lane.size[0]) > 16:
            warnings.warn(_LOOKS_CHANNELS_LAST.format(lane.batch.channels, *lane.size), stacklevel=1)
        for position, move in enumerate(own):
            mask_fill = lane.padding_id() if move.fill is not None and move.border == "constant" else 0
            padding = None if move.fill is None else Padding(move.border, move.fill, mask_fill)
            check_move(move, padding, lane.batch)
            stage = lane._waiting.joined(move, padding)
            if stage is None:
                blocked[lane] = own[position:]
                break
            lane._waiting, lane.size = stage, move.size
            if lane.tracer is not None:
                lane.tracer.moves.append(move)
    if blocked:
        resample(blocked)
        add_moves(blocked)


def resample(lanes: Iterable[Lane]) -> None:
    """Runs the geometry that waits in these lanes."""
    routes = {}
    for lane in lanes:
        if lane._waiting.moves:
            routes[lane] = plan(lane._waiting.moves)
    if not routes:
        return

    def kind(lane: Lane) -> Hashable:
        return (lane._waiting.kind(), routes[lane].kind) if resamples_together(lane.batch.device) else lane

    # Every group's tables first, so that they go up together.
    parcels, jobs = Parcels(), []
    for gather, members in gatherings(list(routes), kind, parcels):
        stage, like = members[0]._waiting, members[0].batch
        jobs.append(
            (
                gather,
                members,
                stage.resampling(like, [routes[lane] for lane in members], parcels[like.device]),
            )
        )
    while jobs:  # each is let go when done, with its position for every pixel
        gather, members, run = jobs.pop()
        result = run(gather())
        for row, lane in enumerate(members):
            lane.batch, lane.row = result, row
            lane._done, lane._waiting = (*lane._done, lane._waiting), EMPTY_STAGE


def resamples_together(device: torch.device) -> bool:
    """The CPU is faster sample by sample: it then reads each footprint alone, and in cache."""
    return device.type != "cpu"


def apply(
    lanes: Sequence[Lane],
    change: Callable[[Batch, list[Lane]], Batch],
    kind: Callable[[Lane], Hashable] = lambda lane: None,
    *,
    rearranges: bool = False,
) -> None:
    """Replaces these lanes' pixels by `change(batch, its lanes)`. It `rearranges` if pixels change place."""
    resample(lanes)
    for batch, members in gathered(lanes, kind):
        result = change(batch, members)
        for row, lane in enumerate(members):
            lane.batch, lane.row = result, row
            if rearranges or result.stored.shape[2:] != lane.size:
                lane._forget_geometry()


def _with_one_ignore(batch: Batch, voids: list[int]) -> tuple[Batch, int | None]:
    """The newest ignore id takes over the pixels of the earlier ones."""
    mask = batch.mask
    if mask is None or not voids:
        return batch, None
    if batch.planes is not None or batch.has_unnamed_planes:
        return batch, voids[-1]
    voids = [void for void in voids if can_hold_id(mask.dtype, void)]
    for void in set(voids) - set(voids[-1:]):
        old, new = as_signed(torch.tensor([void, voids[-1]], dtype=mask.dtype)).tolist()
        mask = as_dtype(as_signed(mask).masked_fill(as_signed(mask) == old, new), mask.dtype)
    return batch._replace(mask=mask), voids[-1] if voids else None


def _labels_on(sample: Sample, device: torch.device) -> Sample:
    """`sample` with all but its image and mask on `device`."""
    stand_in = torch.empty((0, *sample.size))
    return sample._with(image=stand_in, mask=None).to(device)
