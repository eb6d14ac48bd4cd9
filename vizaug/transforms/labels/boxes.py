"""Steps that look at the objects' boxes."""

import itertools
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any

import numpy as np
import torch
from torch import Tensor

from vizaug.core.errors import InputError
from vizaug.core.move import Move
from vizaug.core.sample import Outline
from vizaug.core.seeds import Dice
from vizaug.core.tensors import upload, working_dtype
from vizaug.core.transfer import cached_constant
from vizaug.pipeline.controls import Chance, Number, Numbers
from vizaug.pipeline.edit_objects import select_objects
from vizaug.pipeline.registry import transform
from vizaug.pipeline.state import SampleState, Scene, resample_pending
from vizaug.pipeline.trace import Drawn
from vizaug.pipeline.transform import Geometric, Transform
from vizaug.transforms.arguments import Floats, as_tuple, crop_from_drawn, require_2d

# torchvision tries for ever, which hangs on objects that no allowed window can hold.
_ROUNDS = 20
_SSD_OVERLAPS = (0.0, 0.1, 0.3, 0.5, 0.7, 0.9, 1.0)


@dataclass(frozen=True, eq=False)
class IoUThresholds(Numbers):
    """None stands for SSD's own, as in torchvision."""

    def coerce(self, value: Any) -> Any:
        return super().coerce(_SSD_OVERLAPS if value is None else value)


@transform("Labels")
class SanitizeBoundingBoxes(Transform):
    """Drops the objects whose boxes have become too small, with their labels, keypoints and outlines.

    Args:
        min_size: A box's minimum side, in pixels.
        min_area: Its minimum area, in square pixels.
        min_visibility: The minimum fraction of its area that crops and shifts must have left.
        min_outline_visibility: Replaces `min_visibility` for objects with an outline.
        max_aspect_ratio: The maximum ratio of its longest side to its shortest.

    Example:
        >>> sample = va.Sample(torch.rand(3, 64, 64), boxes=[[0, 0, 2, 30], [20, 20, 40, 40]])
        >>> va.SanitizeBoundingBoxes(min_size=4)(sample).boxes
        tensor([[20., 20., 40., 40.]])
    """

    min_size: Annotated[float, Number(low=0, slider=(0, 64), step=1, unit="px")] = 1.0
    min_area: Annotated[float, Number(low=0, slider=(0, 4096), step=1)] = 1.0
    _: KW_ONLY
    min_visibility: Annotated[float, Number(low=0, high=1)] = 0.0
    min_outline_visibility: Annotated[float | None, Number(low=0, high=1, optional=True, advanced=True)] = (
        None
    )
    max_aspect_ratio: Annotated[
        float | None, Number(low=1, slider=(1, 200), step=1, optional=True, advanced=True)
    ] = None
    p: Chance = 1.0

    def draw(self, dice: Dice, scene: Scene) -> Drawn:
        boxes = scene.boxes()
        if boxes is None:
            return {"dropped": ()}
        low, high = boxes.chunk(2, dim=1)
        sides = high - low
        kept = (sides >= self.min_size).all(1) & (sides.prod(1) >= self.min_area)
        if self.max_aspect_ratio is not None:
            kept &= sides.amax(1) <= self.max_aspect_ratio * sides.amin(1)
        if self.min_visibility or self.min_outline_visibility:
            assert isinstance(scene, SampleState)
            shown, uncut = _areas(scene)
            kept &= shown >= (self._least_shares(scene, shown.device) - 1e-6) * uncut
        return {"dropped": tuple((~kept).nonzero().flatten().tolist())}

    def _least_shares(self, state: SampleState, device: torch.device) -> float | Tensor:
        """How much of each object's box must show."""
        outlines = state.base_sample.instances if state.base_sample else None
        if self.min_outline_visibility is None or not outlines:
            return self.min_visibility
        shares = [self.min_visibility if each is None else self.min_outline_visibility for each in outlines]
        return upload(shares, device)

    def _apply_batch(self, drawn: dict[SampleState, Drawn], key: str) -> None:
        for state, own in drawn.items():
            if state.base_sample is not None and own["dropped"]:
                kept = sorted(set(range(state.base_sample.object_count)) - set(own["dropped"]))
                state.base_sample = select_objects(state.base_sample, kept)


@transform("Labels")
class FitBoundingBoxes(Transform):
    """Fits each box to its object's outline, where it has one, even if no step has rotated or cut it.

    Example:
        >>> sample = va.Sample(torch.rand(3, 4, 6), boxes=[[0, 0, 6, 4]], instances=[torch.eye(4, 6).bool()])
        >>> va.FitBoundingBoxes()(sample).boxes
        tensor([[0., 0., 4., 4.]])
    """

    _: KW_ONLY
    p: Chance = 1.0

    def _apply_batch(self, drawn: dict[SampleState, Drawn], key: str) -> None:
        states = [
            state
            for state in drawn
            if state.base_sample and state.base_sample.instances and state.base_sample.boxes is not None
        ]
        resample_pending(states)
        for state in states:
            sample = state.sample()
            assert sample.boxes is not None
            rows = zip(sample.instances or (), sample.boxes, strict=True)
            fitted = torch.stack([_around(outline, box) for outline, box in rows])
            # A box that a crop or a paste has emptied must not return with its outline.
            low, high = sample.boxes.chunk(2, dim=1)
            state.replace_labels(
                sample._replace_unchecked(boxes=fitted.where((high > low).all(1, keepdim=True), sample.boxes))
            )


@transform("Crop and pad", example={"sampler_options": (0.0, 0.1)})
class RandomIoUCrop(Geometric):
    """Crops a window that holds some boxes' centres and overlaps one of them enough, as in SSD.

    A box whose centre is left out loses its area; `SanitizeBoundingBoxes` then drops it. An image without
    objects, or for which no window is found, stays whole.

    Args:
        min_scale: The window's minimum fraction of each side.
        max_scale: Its maximum fraction.
        min_aspect_ratio: Its minimum width over height.
        max_aspect_ratio: Its maximum width over height.
        sampler_options: The minimum overlaps (IoU) to choose from; 1 leaves the image whole.
        trials: The number of windows tried for each overlap.

    Example:
        >>> sample = va.Sample(torch.rand(3, 64, 64), boxes=[[10, 10, 40, 40]])
        >>> va.RandomIoUCrop(sampler_options=[0.5])(sample, seed=0).size
        (28, 41)
    """

    min_scale: Annotated[float, Number(low=0.01, high=1)] = 0.3
    max_scale: Annotated[float, Number(low=0.01, high=1)] = 1.0
    min_aspect_ratio: Annotated[float, Number(low=0, slider=(0.1, 1))] = 0.5
    max_aspect_ratio: Annotated[float, Number(low=0, slider=(1, 5))] = 2.0
    sampler_options: Annotated[Floats | None, IoUThresholds(low=0, advanced=True)] = _SSD_OVERLAPS
    trials: Annotated[int, Number(low=1, high=1000, whole=True, advanced=True)] = 40

    def draw(self, dice: Dice, scene: Scene) -> Drawn:
        height, width = require_2d(scene.size)
        if scene.boxes() is None:
            raise InputError("This step needs boxes. Pass a Sample that has them, or use RandomResizedCrop.")
        options, ends = as_tuple(self.sampler_options), box_corners(scene)
        for attempt in range(_ROUNDS if len(ends) else 0):
            least = options[dice.integer(f"overlap {attempt}", 0, len(options) - 1)]
            if least >= 1:
                break
            if window := self._window(dice.bits(f"windows {attempt}"), ends, (width, height), least):
                return window
        return {"top": 0, "left": 0, "height": height, "width": width}

    def _window(self, seed: int, ends: np.ndarray, extent: tuple[int, int], least: float) -> Drawn | None:
        """The first of `trials` windows that will do."""
        units = np.random.PCG64(seed).random_raw((self.trials, 2, 2)) / 2**64
        sides = np.floor((self.min_scale + (self.max_scale - self.min_scale) * units[:, 0]) * extent).clip(
            min=1
        )
        low = np.floor((extent - sides) * units[:, 1])[:, None]
        high = low + sides[:, None]
        centres = ends.mean(1)
        held = ((low < centres) & (centres < high)).all(-1)
        shared = (np.minimum(high, ends[:, 1]) - np.maximum(low, ends[:, 0])).clip(min=0).prod(-1)
        overlaps = shared / (sides.prod(-1)[:, None] + (ends[:, 1] - ends[:, 0]).prod(-1) - shared)
        ratios = sides[:, 0] / sides[:, 1]
        shaped = (self.min_aspect_ratio <= ratios) & (ratios <= self.max_aspect_ratio)
        for trial in np.flatnonzero(shaped & (held & (overlaps >= least)).any(1))[:1]:
            (left, top), (width, height) = (
                low[trial, 0].astype(int).tolist(),
                sides[trial].astype(int).tolist(),
            )
            return {"top": top, "left": left, "height": height, "width": width}
        return None

    def moves(self, drawn: Drawn, size: tuple[int, ...]) -> Sequence[Move]:
        return [crop_from_drawn(drawn, size)]

    def _apply_batch(self, drawn: dict[SampleState, Drawn], key: str) -> None:
        for state, own in drawn.items():
            boxes = state.boxes()
            assert boxes is not None
            assert state.base_sample is not None
            assert state.base_sample.boxes is not None
            start, extent = upload([[own["left"], own["top"]], [own["width"], own["height"]]], boxes.device)
            within = (boxes[:, :2] + boxes[:, 2:]) / 2 - start
            held = ((within > 0) & (within < extent)).all(1)
            state.base_sample = state.base_sample._replace_unchecked(
                boxes=state.base_sample.boxes * held[:, None]
            )
        super()._apply_batch(drawn, key)


def box_corners(scene: Scene) -> np.ndarray:
    """The (N, 2, 2) low and high (x, y) of a picture's boxes that have an area, on the host."""
    boxes = scene.boxes()
    if boxes is None:
        return np.zeros((0, 2, 2))
    ends: np.ndarray = boxes.detach().cpu().double().numpy().reshape(-1, 2, 2)
    return ends[np.flatnonzero((ends[:, 1] > ends[:, 0]).all(1))]


def _areas(state: SampleState) -> tuple[Tensor, Tensor]:
    """The warped boxes' areas, and what they would be had no canvas cut them. Neither follows an outline."""
    assert state.base_sample is not None
    assert state.base_sample.boxes is not None
    boxes = state.base_sample.boxes
    low, high = boxes.to(working_dtype(boxes.dtype))[:, None].chunk(2, dim=-1)
    shares = list(itertools.product((0, 0.5, 1), repeat=len(state.size)))
    points = low + (high - low) * cached_constant(shares, low.device, low.dtype)
    warp = state._warp(state.base_sample)
    for move in warp._moves:
        points = move.to_output(points)
    low, high = warp._boxes_to_output(boxes).chunk(2, dim=1)
    return (high - low).prod(1), (points.amax(1) - points.amin(1)).prod(1)


def _around(outline: Outline, box: Tensor) -> Tensor:
    if outline is None:
        return box
    if not isinstance(outline, Tensor):
        corners = torch.cat(list(outline)) if outline else torch.zeros(1, 2)
        return torch.cat([corners.amin(0), corners.amax(0)]).to(box)
    filled = outline.bool()
    ends = []
    for axis in reversed(range(filled.ndim)):
        used = filled.movedim(axis, 0).flatten(1).any(1).byte()
        ends.append(torch.stack([used.argmax(), len(used) - used.flip(0).argmax()]))
    return (torch.stack(ends, dim=1).flatten() * filled.any()).to(box)
