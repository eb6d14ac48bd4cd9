"""Steps that drop or refit bounding boxes."""

from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import Annotated, cast

import torch
from torch import Tensor

from vizaug.core.instance_mask import InstanceMask
from vizaug.core.instances import StoredOutline
from vizaug.core.seeds import Dice
from vizaug.core.tensors import upload, working_dtype
from vizaug.core.warp import Warp
from vizaug.core.warp_boxes import unclipped_boxes
from vizaug.pipeline.controls import Chance, Number
from vizaug.pipeline.edit_objects import select_objects
from vizaug.pipeline.registry import transform
from vizaug.pipeline.state import SampleState, Scene, run_pending
from vizaug.pipeline.tight_boxes import fit_boxes_to_masks
from vizaug.pipeline.trace import Drawn
from vizaug.pipeline.transform import Transform

_SLACK = 1e-4  # more than float32 rounds a corner by


@transform("Labels")
class SanitizeBoundingBoxes(Transform):
    """Drops the objects whose boxes have become too small, with their labels, keypoints and outlines.

    An oriented box is also measured along its own sides, and only its own area counts as visible or not.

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
        assert isinstance(scene, SampleState)
        sample = scene.base_sample
        if sample is None or sample.boxes is None or not sample.object_count:
            return {"dropped": ()}
        if sample.oriented_boxes is None:
            kept = self._keeps_upright(scene)
        else:
            kept = self._keeps_oriented(scene, sample.oriented_boxes, sample.boxes, scene._warp(sample))
        return {"dropped": tuple((~kept).nonzero().flatten().tolist())}

    def _keeps_upright(self, state: SampleState) -> Tensor:
        low, high = cast("Tensor", state.boxes()).chunk(2, dim=1)
        kept = self._keeps_shape(high - low)
        if self.min_visibility or self.min_outline_visibility:
            visible, unclipped = _box_areas(state)
            kept &= visible >= (self._min_visibilities(state, visible.device) - 1e-6) * unclipped
        return kept

    def _keeps_oriented(self, state: SampleState, corners: Tensor, boxes: Tensor, warp: Warp) -> Tensor:
        warped, upright = (table.cpu() for table in warp._oriented_boxes_to_output(corners, boxes))
        shares = warp._visible_shares(corners, boxes)
        # The mean of opposite sides. The slack keeps a box that is just at a limit, however it is rotated.
        sides = (warped.roll(1, 1) - warped).norm(dim=2).view(-1, 2, 2).mean(1) + _SLACK
        low, high = upright.chunk(2, dim=1)
        kept = self._keeps_shape(sides) & (high - low + _SLACK >= self.min_size).all(1)
        kept &= (shares + _SLACK) * sides.prod(1) >= self.min_area
        return kept & (shares + _SLACK >= self._min_visibilities(state, shares.device))

    def _keeps_shape(self, sides: Tensor) -> Tensor:
        kept = (sides >= self.min_size).all(1) & (sides.prod(1) >= self.min_area)
        if self.max_aspect_ratio is not None:
            kept &= sides.amax(1) <= self.max_aspect_ratio * sides.amin(1)
        return kept

    def _min_visibilities(self, state: SampleState, device: torch.device) -> float | Tensor:
        """The fraction of each object's box that must be visible."""
        outlines = state.base_sample._outlines if state.base_sample else None
        if self.min_outline_visibility is None or not outlines:
            return self.min_visibility
        with_outline = self.min_outline_visibility
        return upload(
            [self.min_visibility if outline is None else with_outline for outline in outlines], device
        )

    def _apply_batch(self, drawn: dict[SampleState, Drawn], key: str) -> None:
        for state, params in drawn.items():
            if state.base_sample is not None and params["dropped"]:
                kept = sorted(set(range(state.base_sample.object_count)) - set(params["dropped"]))
                state.base_sample = select_objects(state.base_sample, kept)


@transform("Labels")
class FitBoundingBoxes(Transform):
    """Fits each box to its object's outline, where it has one, even if no step has rotated or cut it.

    Boxes that enclose `oriented_boxes` stay as they are.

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
            if (base := state.base_sample) and base.instances and base.boxes is not None
            if base.oriented_boxes is None
        ]
        run_pending(states)
        for state in states:
            sample = state.sample()
            assert sample.boxes is not None
            fitted = _fit_boxes(sample._outlines, sample.boxes)
            # A box that a crop or a paste has emptied must not be restored from its outline.
            low, high = sample.boxes.chunk(2, dim=1)
            state.replace_labels(
                sample._replace_unchecked(boxes=fitted.where((high > low).all(1, keepdim=True), sample.boxes))
            )


def _box_areas(state: SampleState) -> tuple[Tensor, Tensor]:
    """The areas of the transformed boxes, with and without clipping to the canvas. Outlines are ignored."""
    assert state.base_sample is not None
    assert state.base_sample.boxes is not None
    boxes, warp = state.base_sample.boxes, state._warp(state.base_sample)
    low, high = warp._boxes_to_output(boxes).chunk(2, dim=1)
    start, stop = unclipped_boxes(boxes.to(working_dtype(boxes.dtype)), warp._chain).chunk(2, dim=1)
    return (high - low).prod(1), (stop - start).prod(1)


def _fit_boxes(outlines: Sequence[StoredOutline], boxes: Tensor) -> Tensor:
    """The box around each outline, zeros if that is empty, and the given box if there is none."""
    fitted, masks = list(boxes.unbind()), {}
    for row, outline in enumerate(outlines):
        if isinstance(outline, InstanceMask):
            masks[row] = outline
        elif outline is not None:
            corners = torch.cat(list(outline)) if outline else torch.zeros(1, 2)
            fitted[row] = torch.cat([corners.amin(0), corners.amax(0)]).to(boxes)
    if masks:
        canvases = upload([(0,) * len(mask.size) + mask.size[::-1] for mask in masks.values()], boxes.device)
        tight = fit_boxes_to_masks(canvases, list(masks.values()))
        low, high = tight.chunk(2, dim=1)
        for row, box in zip(masks, (tight * (high > low).all(1, keepdim=True)).to(boxes), strict=True):
            fitted[row] = box
    return torch.stack(fitted)
