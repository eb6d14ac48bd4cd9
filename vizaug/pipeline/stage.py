"""Fused geometry: moves wait in a stage, and are resampled together."""

import math
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from vizaug.core.borders import Border
from vizaug.core.errors import InputError, format_size
from vizaug.core.limits import check_allocation
from vizaug.core.move import Interpolation, Move
from vizaug.core.tensors import can_hold, can_hold_id, dtype_name, view_as_signed
from vizaug.core.transfer import TransferBuffer
from vizaug.ops.resample import prepare_resampler
from vizaug.ops.resample_plan import GridPlan, SeparablePlan
from vizaug.ops.resizing.conventions import get_resize_method
from vizaug.ops.resizing.functions import resize_with_method
from vizaug.pipeline.batch import Batch

# Twice the pixels along each of two axes, less rounding.
_LOSSY = 3.9


class PaddingSpec(NamedTuple):
    border: Border
    fill: tuple[float, ...]
    mask_fill: int


class FusedStage(NamedTuple):
    """Neighbouring moves that agree on how to resample. None means that no move has cared yet."""

    moves: tuple[Move, ...] = ()
    filter: tuple[Interpolation, bool] | None = None  # interpolation and antialiasing
    padding: PaddingSpec | None = None

    def try_append(self, move: Move, padding: PaddingSpec | None) -> "FusedStage | None":
        """The stage with one more move, or None if they disagree."""
        moves, own_filter, own_padding = self
        if move.convention:
            return None if moves else LibraryResizeStage((move,))
        filter = move.interpolation and (move.interpolation, move.antialias)
        if (filter and own_filter and filter != own_filter) or (
            padding and own_padding and padding != own_padding
        ):
            return None
        if filter and own_filter and _undoes_a_shrink(moves, move):
            return None
        return FusedStage((*moves, move), own_filter or filter, own_padding or padding)

    def batch_key(self) -> Hashable:
        return self.filter, self.padding, self.moves[-1].size

    def prepare_resample(
        self, like: Batch, plans: Sequence[SeparablePlan | GridPlan], transfer: TransferBuffer
    ) -> Callable[[Batch], Batch]:
        """Runs a batch of the kind of `like` along each sample's own route, with this filter and padding."""
        interpolation, antialias = self.filter or ("nearest", False)
        _, fill, mask_fill = self.padding or ("constant", (0.0,), 0)
        reading = prepare_resampler(plans, transfer, like.dtype)
        read_images = reading(like.dtype, interpolation, antialias)
        read_masks = None if like.mask is None else reading(like.mask.dtype, "nearest", False)

        def resample(batch: Batch) -> Batch:
            images = read_images(batch.stored, fill or _least_values(batch))
            batch = batch.with_values(images, in_range=interpolation != "bicubic")
            if batch.mask is None or read_masks is None:
                return batch
            ids = (
                (mask_fill,) if batch.planes is None else [int(plane == mask_fill) for plane in batch.planes]
            )
            return batch._replace(mask=read_masks(batch.mask, ids))

        return resample

    def outlines(self, masks: Tensor, plans: Sequence[SeparablePlan | GridPlan]) -> Tensor:
        """(B, N, *size) object masks, from the very pixels that the class masks take."""
        return prepare_resampler(plans, TransferBuffer(masks.device), torch.float32)(
            masks.dtype, "nearest", False
        )(masks, (0,))


class LibraryResizeStage(FusedStage):
    """One resize in another library's convention, which fusing would change."""

    __slots__ = ()

    def try_append(self, move: Move, padding: PaddingSpec | None) -> None:
        return None

    def batch_key(self) -> Hashable:
        return self.moves[0].convention, self.moves[0].size

    def prepare_resample(
        self, like: Batch, plans: Sequence[SeparablePlan | GridPlan], transfer: TransferBuffer
    ) -> Callable[[Batch], Batch]:
        (move,) = self.moves
        assert move.convention is not None
        method = get_resize_method(*move.convention)

        def resample(batch: Batch) -> Batch:
            batch = batch.with_values(resize_with_method(batch.images(), move.size, method))
            return batch if batch.mask is None else batch._replace(mask=self.outlines(batch.mask, plans))

        return resample

    def outlines(self, masks: Tensor, plans: Sequence[SeparablePlan | GridPlan]) -> Tensor:
        (move,) = self.moves
        assert move.convention is not None
        method = get_resize_method(*move.convention)
        if method.rule:  # the image's very pixels, even where the library's rounding breaks a tie
            return resize_with_method(masks, move.size, method)
        return super().outlines(masks, plans)


EMPTY_STAGE = FusedStage()


def check_move(move: Move, padding: PaddingSpec | None, batch: Batch) -> None:
    """Refuses now, while the step is known, whatever would fail when its stage is resampled."""
    if batch.mask is not None and batch.mask.shape[2:] != batch.stored.shape[2:]:
        raise InputError(
            f"The mask's size is {format_size(tuple(batch.mask.shape[2:]))} here, but the image's is "
            f"{format_size(batch.size)}. Check the steps that add or swap axes."
        )
    if move.interpolation == "bicubic" and len(move.size) != 2:
        raise InputError('"bicubic" interpolation is for pictures. Use "bilinear" on a volume.')
    if (pixels := math.prod(move.size)) > math.prod(move.source_size):
        check_allocation(4 * batch.channels * pixels, f"An output of {format_size(move.size)}")
    if padding is not None:
        _check_padding(padding, batch)


def check_mask_fill(mask_fill: int, batch: Batch) -> None:
    if batch.mask is not None and batch.planes is None and not can_hold_id(batch.mask.dtype, mask_fill):
        raise InputError(
            f"A {dtype_name(batch.mask.dtype)} mask cannot hold the fill {mask_fill}. "
            "Choose another `mask_fill`, or give the mask a wider dtype."
        )


def _least_values(batch: Batch) -> Tensor:
    comparable = batch.stored if view_as_signed(batch.stored) is batch.stored else batch.values()
    return comparable.amin(tuple(range(2, comparable.ndim)))


def _undoes_a_shrink(moves: Sequence[Move], move: Move) -> bool:
    """Whether `move` enlarges what `moves` shrank. Fused, the detail that was lost would come back."""
    return math.prod(earlier.area_scale() for earlier in moves) <= 1 / _LOSSY and move.area_scale() >= _LOSSY


def _check_padding(padding: PaddingSpec, batch: Batch) -> None:
    if len(padding.fill) not in (0, 1, batch.channels):
        raise InputError(
            f"`fill` has {len(padding.fill)} values, but the image has {batch.channels} channels. "
            "Give one value, or one for each channel."
        )
    for value in padding.fill:
        if not can_hold(batch.dtype, value):
            raise InputError(
                f"A {dtype_name(batch.dtype)} image cannot hold the fill {value:g}. "
                "`fill` is in the image's own values."
            )
    check_mask_fill(padding.mask_fill, batch)
