"""`Batch`: where the pixels are while a pipeline runs, and what a `Pixelwise` step works on."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import partial
from typing import NamedTuple, TypeVar, cast

import torch
from torch import Tensor

from vizaug.backends.plan import AddExcess, Clamp, FromUnit, PixelOp, Plan, SplitExcess, ToUnit
from vizaug.backends.torch import prepare
from vizaug.backends.torch.pixel_ops import prepare_ops
from vizaug.core.sample import RangeBound
from vizaug.core.signatures import plain_signature
from vizaug.core.tensors import (
    default_range,
    round_to_dtype,
    upload,
    view_as_dtype,
    view_as_signed,
    working_dtype,
)
from vizaug.core.transfer import TransferBuffer
from vizaug.core.value_range import DefaultRange, RangeCheck

T = TypeVar("T")


@plain_signature
class Batch(NamedTuple):
    """Stacked images of one shape, with their masks and value range: what `Pixelwise.apply` gets and returns.

    Never modify its tensors in place. Read them with `values()`, and return `with_values(...)` or
    `recoloured(...)`.

    Attributes:
        stored: (B, C, *size). Between steps, an integer image may be held here as rounded floats.
        dtype: The images' real dtype.
        mask: (B, K, *size), with K = 1 for class ids, or None.
        black: The value of black: a number, or a (B, C, 1, 1, ...) tensor. Read it with `levels()`.
        white: Likewise for white.
        planes: The class id of each mask plane, if the mask is one-hot.
        plain_tensors: The caller passed tensors, not Samples.
        image_has_channels: The caller's image has a channel axis.
        mask_has_channels: The caller's mask has one.
        alpha: The last channel is opacity.
        range_checks: Until these pass, `black` and `white` are only the dtype's default.

    Example:
        >>> from vizaug.plugins import Batch
        >>> batch = Batch.of(torch.tensor([[[10, 200]]], dtype=torch.uint8), None, plain_tensors=True)
        >>> batch.recoloured(lambda values, white: values * 2).images()
        tensor([[[[ 20, 255]]]], dtype=torch.uint8)
    """

    stored: Tensor
    dtype: torch.dtype
    mask: Tensor | None
    black: RangeBound
    white: RangeBound
    planes: tuple[int, ...] | None = None
    plain_tensors: bool = False
    image_has_channels: bool = True
    mask_has_channels: bool = False
    alpha: bool = False
    range_checks: tuple[RangeCheck, ...] = ()

    @classmethod
    def of(cls, images: Tensor, masks: Tensor | None, *, plain_tensors: bool) -> "Batch":
        """Wraps stacked images and masks, with or without channel axes, in their dtype's default range."""
        image_has_channels = images.ndim > 3
        images = images if image_has_channels else images[:, None]
        mask_has_channels = masks is not None and masks.ndim >= images.ndim
        masks = masks if masks is None or mask_has_channels else masks[:, None]
        black, white = default_range(images.dtype)
        layout = (None, plain_tensors, image_has_channels, mask_has_channels)
        return cls(images, images.dtype, masks, black, white, *layout, range_checks=(RangeCheck(images),))

    @property
    def count(self) -> int:  # type: ignore[override]
        return self.stored.shape[0]

    @property
    def channels(self) -> int:
        return self.stored.shape[1]

    @property
    def size(self) -> tuple[int, ...]:
        return tuple(self.stored.shape[2:])

    @property
    def device(self) -> torch.device:
        return self.stored.device

    @property
    def has_unnamed_planes(self) -> bool:
        """Whether the mask came one-hot, without `planes`. Plain integer planes count as masks of ids."""
        if self.mask is None or self.planes is not None or self.mask.shape[1] == 1:
            return False
        return not self.plain_tensors or self.mask.is_floating_point() or self.mask.dtype == torch.bool

    def images(self) -> Tensor:
        """The (B, C, *size) images in their real dtype."""
        return self.stored if self.stored.dtype == self.dtype else self.stored.to(self.dtype)

    def values(self) -> Tensor:
        """The (B, C, *size) images as floats, unscaled: uint8 gives 0.0 to 255.0."""
        return self.stored.to(working_dtype(self.dtype), memory_format=torch.contiguous_format)

    def levels(self, needs_white: bool = True) -> tuple[RangeBound, RangeBound]:
        """Black and white. Raises if the range is unknown; without `needs_white`, only if black is."""
        for check in self.range_checks:
            check.require(needs_white)
        return self.black, self.white

    def value_range(self) -> tuple[RangeBound, RangeBound]:
        """The first sample's black and white, as a Sample holds them."""
        is_plain = isinstance(self.black, float) and isinstance(self.white, float)
        is_default = is_plain and (self.black, self.white) == default_range(self.dtype)
        # Checking a default range reads the whole input, so one that no step needed stays unchecked.
        is_unchecked = is_default and not any(check.has_read_values for check in self.range_checks)
        if self.range_checks and (is_unchecked or not all(check.passes() for check in self.range_checks)):
            return DefaultRange(*default_range(self.dtype))
        if isinstance(self.black, Tensor) and isinstance(self.white, Tensor):
            return self.black[0].flatten(), self.white[0].flatten()
        return self.black, self.white

    def unbind(self) -> Iterable[tuple[Tensor, Tensor | None, tuple[RangeBound, RangeBound]]]:
        """Each sample's image, mask and value range, as a Sample holds them."""
        count, value_range = self.count, self.value_range()
        masks: Iterable[Tensor | None] = [None] * count
        ranges: Iterable[tuple[RangeBound, RangeBound]] = [value_range] * count
        if self.mask is not None:
            masks = _rows(self.mask if self.mask_has_channels else self.mask[:, 0])
        if count > 1 and isinstance(self.black, Tensor) and isinstance(value_range[0], Tensor):
            ranges = zip(
                _rows(self.black.flatten(1)), _rows(cast("Tensor", self.white).flatten(1)), strict=True
            )
        return zip(_rows(self.stored), masks, ranges, strict=True)

    def to_output_dtype(self) -> "Batch":
        """Ready to return: images in their real dtype, and a range that aliases no cached constant."""
        black, white = self.black, self.white
        if isinstance(black, Tensor) and isinstance(white, Tensor):
            black, white = torch.stack([black, white]).unbind()
        return self._replace(stored=self.images(), black=black, white=white)

    def per_sample(self, rows: Sequence[Sequence[float]]) -> tuple[Tensor, ...]:
        """Turns `rows`, a list of numbers for each sample, into one (B, 1, 1, ...) tensor per column.

        Each call is one copy to the device, so pass all parameters at once.
        """
        table = upload(rows, self.stored.device, working_dtype(self.dtype))
        return table.view(len(rows), -1, *(1,) * (self.stored.ndim - 1)).unbind(1)

    def with_values(self, values: Tensor, *, in_range: bool = False) -> "Batch":
        """A batch with new pixels, in the same dtype and range.

        Args:
            values: (B, C, *size) floats that the step made. For an integer dtype they are rounded in place.
            in_range: They are known to fit the dtype, so need no clamping.
        """
        if self.dtype.is_floating_point:
            return self._replace(stored=values.to(self.dtype))
        return self._replace(stored=round_to_dtype(values, self.dtype, in_range=in_range))

    def recoloured(
        self, change: Callable[[Tensor, float], Tensor], *, clip: bool = True, needs_white: bool = True
    ) -> "Batch":
        """A batch with its colours changed. Raises if the images' value range is unknown.

        Args:
            change: Takes (B, C, *size) floats in which black is 0, and the value of white. Returns a new
                tensor.
            clip: Clip the result to the range. A value that was already beyond an explicit range, as in a
                CT, keeps its distance from it.
            needs_white: False if `change` only multiplies. Without `clip`, only black must then be known.
        """

        def changed_copy(values: Tensor, white: float) -> Tensor:
            result = change(values, white)
            return result.clone() if result is values else result  # since it is then clipped in place

        ops = self.within_range(lambda white: [partial(changed_copy, white=white)], clip, needs_white)
        apply_ops = prepare_ops(ops, self.dtype, working_dtype(self.dtype), TransferBuffer(self.device))
        values = apply_ops(self.stored)
        return self._replace(stored=values.to(self.dtype) if self.dtype.is_floating_point else values)

    def within_range(
        self, change: Callable[[float], Sequence[T]], clip: bool = True, needs_white: bool = True
    ) -> list[T | PixelOp]:
        """The ops of `recoloured`. `change` takes white, and returns ops that take black as 0."""
        black, white = self.levels(needs_white or clip)
        limits, is_integer = default_range(self.dtype), not self.dtype.is_floating_point
        ops: list[T | PixelOp]
        if isinstance(white, float) and black == 0 < white:
            if clip and white == limits[1] and limits[0] == 0:
                return [*change(white), Clamp(0, white, rounds=is_integer)]
            ops = [*change(white), *[Clamp(0, white)] * clip]
        else:
            ops = [ToUnit(black, white), *change(1.0), *[Clamp(0, 1)] * clip, FromUnit(black, white)]
        if clip and isinstance(black, float) and isinstance(white, float) and (black, white) != limits:
            ops = [SplitExcess(min(black, white), max(black, white)), *ops, AddExcess()]
        return self.rounded(ops)

    def rounded(self, ops: Sequence[T]) -> list[T | PixelOp]:
        """`ops`, and for an integer image one more that rounds the result to its dtype."""
        return (
            [*ops] if self.dtype.is_floating_point else [*ops, Clamp(*default_range(self.dtype), rounds=True)]
        )

    def with_images(
        self, images: Tensor, black: RangeBound, white: RangeBound, checks: tuple[RangeCheck, ...] = ()
    ) -> "Batch":
        """A batch with a new dtype and range. Tensors for `black` and `white` broadcast to the images.

        If the new range was computed from the old one, pass on the old `range_checks` as `checks`.
        """
        if isinstance(black, Tensor) and isinstance(white, Tensor):
            shape = (*images.shape[:2], *(1,) * (images.ndim - 2))
            if black.shape != shape or black.requires_grad:
                black, white = black.detach().expand(shape), white.detach().expand(shape)
        return self._replace(stored=images, dtype=images.dtype, black=black, white=white, range_checks=checks)

    def with_default_range(self, images: Tensor) -> "Batch":
        """A batch with new pixels, whose range is assumed to be their dtype's default."""
        return self.with_images(images, *default_range(images.dtype), (RangeCheck(images),))

    def to_user_layout(self) -> tuple[Tensor, Tensor | None]:
        """Images and masks with a channel axis only where the caller's had one."""
        images = self.images() if self.image_has_channels else self.images()[:, 0]
        return images, self.mask if self.mask is None or self.mask_has_channels else self.mask[:, 0]

    def from_user_layout(self, images: Tensor, masks: Tensor | None) -> "Batch":
        """The inverse of `to_user_layout`, for steps that rearrange axes."""
        batch = Batch.of(images, masks, plain_tensors=self.plain_tensors)
        if batch.mask is not None and batch.mask.shape[1] == len(self.planes or ()):
            batch = batch._replace(planes=self.planes)
        black, white = self.black, self.white
        if isinstance(black, Tensor) and isinstance(white, Tensor):
            if self.channels != batch.channels:  # the channels changed, so one range must cover them all
                black, white = black.amin(1), white.amax(1)
            shape = (self.count, -1, *(1,) * len(batch.size))
            black, white = black.reshape(shape), white.reshape(shape)
        batch = batch._replace(alpha=self.alpha and self.channels == batch.channels)
        return batch.with_images(batch.stored, black, white, self.range_checks)

    def batch_key(self) -> Hashable:
        """Batches with equal keys can be joined."""
        mask = None if self.mask is None else (self.mask.shape[1:], self.mask.dtype)
        levels = None if isinstance(self.black, Tensor) else (self.black, self.white)
        axes = self.plain_tensors, self.image_has_channels, self.mask_has_channels
        meaning = self.planes, self.alpha, bool(self.range_checks)
        return self.stored.shape[1:], self.device, self.dtype, mask, levels, axes, meaning

    def row(self, row: int) -> "Batch":
        """A view of one sample."""
        if self.stored.shape[0] == 1:
            return self
        return self._combine_tensors([self], lambda tensors: tensors[0][row : row + 1])

    @classmethod
    def join(cls, parts: Sequence["Batch"]) -> "Batch":
        if len(parts) == 1:
            return parts[0]
        if len({part.stored.dtype for part in parts}) > 1:
            parts = [part._replace(stored=part.values()) for part in parts]
        checks = tuple(dict.fromkeys(check for part in parts for check in part.range_checks))
        return cls._combine_tensors(parts, torch.cat)._replace(range_checks=checks)

    @staticmethod
    def _combine_tensors(parts: Sequence["Batch"], combine: Callable[[list[Tensor]], Tensor]) -> "Batch":
        changes = {}
        for field in ("stored", "mask", "black", "white"):
            tensors = [getattr(part, field) for part in parts]
            if isinstance(tensors[0], Tensor):
                combined = combine([view_as_signed(tensor) for tensor in tensors])
                changes[field] = view_as_dtype(combined, tensors[0].dtype)
        return parts[0]._replace(**changes)  # type: ignore[arg-type]


class PlannedChange(NamedTuple):
    """What a step does to a batch's values, as data that either backend can run."""

    ops: Sequence[PixelOp]
    output: Batch | None = None  # the batch with its new dtype and range, if the step changes those

    def run_in_torch(self, batch: Batch) -> Batch:
        output = self.output or batch
        run = prepare(
            Plan(None, self.ops, batch.dtype, output.dtype), TransferBuffer(batch.device), with_masks=False
        )
        return output._replace(stored=run(batch.stored, None)[0])


def _rows(tensor: Tensor) -> Sequence[Tensor]:
    # Not `unbind`, whose results autograd forbids changing in place.
    return [tensor[row] for row in range(len(tensor))]


def prepare_row_select(rows: list[int], count: int, transfer: TransferBuffer) -> Callable[[Batch], Batch]:
    """Returns a function that selects `rows` from a batch of `count` samples."""
    if len(rows) == 1:
        return lambda batch: batch.row(rows[0])
    if rows == list(range(count)):
        return lambda batch: batch
    index = transfer.add(rows, torch.int64)
    return lambda batch: Batch._combine_tensors([batch], lambda tensors: tensors[0].index_select(0, index()))
