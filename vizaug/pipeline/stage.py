"""Fusion: a stage's consecutive moves are collected here, and then applied as a single resample.

That is faster than one resample for each step, and blurs the image only once. `state` decides when a stage
runs, and a backend computes its pixels.
"""

import math
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

from torch import Tensor

from vizaug.backends.operations import resample_images
from vizaug.backends.plan import Plan, Resample
from vizaug.backends.torch import prepare
from vizaug.backends.warp_plan import AlignedMoves, plan_warp
from vizaug.core.borders import Border
from vizaug.core.errors import InputError, format_size
from vizaug.core.limits import check_allocation
from vizaug.core.move import Interpolation, Move
from vizaug.core.tensors import can_hold, can_hold_id, dtype_name
from vizaug.core.transfer import TransferBuffer
from vizaug.core.warp import Warp
from vizaug.ops.resizing.conventions import ResizeMethod, get_resize_method
from vizaug.pipeline.batch import Batch
from vizaug.resizing.functions import resize_with_method

# Twice the pixels along each of two axes, with some slack for rounded sizes.
_LOSSY_AREA_FACTOR = 3.9


class PaddingSpec(NamedTuple):
    """What lies beyond the image. An empty `fill` stands for each channel's minimum."""

    border: Border
    fill: tuple[float, ...]
    mask_fill: int


class FusedStage(NamedTuple):
    """Consecutive moves with the same filter and padding. Those are None until a move needs them."""

    moves: tuple[Move, ...] = ()
    filter: tuple[Interpolation, bool] | None = None  # interpolation and antialiasing
    padding: PaddingSpec | None = None

    @property
    def interpolates(self) -> bool:
        return any(move.interpolation not in (None, "nearest") for move in self.moves)

    def try_append(self, move: Move, padding: PaddingSpec | None) -> "FusedStage | None":
        """The stage with one more move, or None if that move cannot be fused with it."""
        if move.convention:
            return None if self.moves else LibraryResizeStage((move,))
        filter = move.interpolation and (move.interpolation, move.antialias)
        if filter and self.filter and (filter != self.filter or _undoes_a_shrink(self.moves, move)):
            return None
        if padding and self.padding and padding != self.padding:
            return None
        return FusedStage((*self.moves, move), self.filter or filter, self.padding or padding)

    def batch_key(self) -> Hashable:
        return self.filter, self.padding, self.moves[-1].size

    def plan_resample(self, like: Batch, samples: Sequence[AlignedMoves]) -> Resample:
        """For a batch like `like`, whose samples have stages with this one's key, and these moves."""
        interpolation, antialias = self.filter or ("nearest", False)
        _, fill, mask_fill = self.padding or ("constant", (0.0,), 0)
        ids = (mask_fill,) if like.planes is None else [int(plane == mask_fill) for plane in like.planes]
        return Resample(plan_warp(samples), interpolation, antialias, fill, ids)

    def prepare_resample(
        self, like: Batch, samples: Sequence[AlignedMoves], transfer: TransferBuffer
    ) -> Callable[[Batch], Batch]:
        """Returns a function that runs `plan_resample` in the torch backend."""
        plan = Plan(self.plan_resample(like, samples), (), like.dtype, like.dtype)
        run = prepare(plan, transfer, with_masks=like.mask is not None)

        def resample(batch: Batch) -> Batch:
            images, masks = run(batch.stored, batch.mask)
            return batch._replace(stored=images, mask=masks)

        return resample

    def resample_masks(self, masks: Tensor, chains: Sequence[Sequence[Move]], fill: float = 0) -> Tensor:
        """Resamples (B, N, *size) masks, from exactly the pixels that the class mask reads."""
        return resample_images(masks, chains, fill=fill)


class LibraryResizeStage(FusedStage):
    """One resize that reproduces another library's pixels. Fusing it would change them."""

    __slots__ = ()

    def try_append(self, move: Move, padding: PaddingSpec | None) -> None:
        return None

    def batch_key(self) -> Hashable:
        return self.moves[0].convention, self.moves[0].size

    def prepare_resample(
        self, like: Batch, samples: Sequence[AlignedMoves], transfer: TransferBuffer
    ) -> Callable[[Batch], Batch]:
        (method, size), chains = self._method_and_size(), [sample.moves for sample in samples]

        def resample(batch: Batch) -> Batch:
            batch = batch.with_values(resize_with_method(batch.images(), size, method))
            return (
                batch if batch.mask is None else batch._replace(mask=self.resample_masks(batch.mask, chains))
            )

        return resample

    def resample_masks(self, masks: Tensor, chains: Sequence[Sequence[Move]], fill: float = 0) -> Tensor:
        method, size = self._method_and_size()
        if method.rule:  # nearest: read the same pixels as the image, however the library breaks ties
            return resize_with_method(masks, size, method)
        return super().resample_masks(masks, chains, fill)

    def _method_and_size(self) -> tuple[ResizeMethod, tuple[int, ...]]:
        (move,) = self.moves
        assert move.convention is not None
        return get_resize_method(*move.convention), move.size


EMPTY_STAGE = FusedStage()


def warp_of_stages(source_size: tuple[int, ...], stages: Sequence[FusedStage]) -> Warp:
    return Warp(source_size, tuple(move for stage in stages for move in stage.moves))


def check_move(move: Move, padding: PaddingSpec | None, batch: Batch, size: tuple[int, ...]) -> None:
    """Raises now, while the error can name the step, for anything that would fail in the resample."""
    if move.source_size != size:  # the CPU's kernels trust it
        raise InputError(
            f"A Move starts from a size of {format_size(move.source_size)}, but the image's is "
            f"{format_size(size)} here. Pass it the `size` that `moves` gets, or that of the Move before it."
        )
    if batch.mask is not None and batch.mask.shape[2:] != batch.stored.shape[2:]:
        raise InputError(
            f"The mask's size is {format_size(tuple(batch.mask.shape[2:]))} here, but the image's is "
            f"{format_size(batch.size)}. Check the steps that add or swap axes."
        )
    if move.interpolation == "bicubic" and len(move.size) != 2:
        raise InputError('"bicubic" interpolation is for 2D images. Use "bilinear" on a volume.')
    if move.size != move.source_size and (pixels := math.prod(move.size)) > math.prod(move.source_size):
        check_allocation(4 * batch.channels * pixels, f"An output of {format_size(move.size)}")
    if padding is not None:
        _check_padding(padding, batch)


def check_mask_fill(mask_fill: int, batch: Batch) -> None:
    if batch.mask is not None and batch.planes is None and not can_hold_id(batch.mask.dtype, mask_fill):
        raise InputError(
            f"A {dtype_name(batch.mask.dtype)} mask cannot hold the fill {mask_fill}. "
            "Choose another `mask_fill`, or give the mask a wider dtype."
        )


def _undoes_a_shrink(moves: Sequence[Move], move: Move) -> bool:
    """Whether `move` enlarges what `moves` shrank. Fusing them would keep detail that was meant to go."""
    if move.area_scale() < _LOSSY_AREA_FACTOR:
        return False
    return math.prod(earlier.area_scale() for earlier in moves) <= 1 / _LOSSY_AREA_FACTOR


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
