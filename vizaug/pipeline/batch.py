"""The pixels of samples that are alike, stacked."""

import math
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from vizaug.core.sample import RangeBound
from vizaug.core.tensors import default_range, upload, view_as_dtype, view_as_signed, working_dtype
from vizaug.core.transfer import TransferBuffer
from vizaug.core.value_range import DefaultRange, RangeCheck


class Batch(NamedTuple):
    """What a step's `apply` gets and returns. The step must not modify its tensors in place."""

    stored: Tensor  # (B, C, *size). Between steps an integer image may wait here as whole floats
    dtype: torch.dtype  # the images' real dtype
    mask: Tensor | None  # (B, K, *size), with K = 1 for plain ids
    black: RangeBound  # a number, or (B, C, 1, 1, ...)
    white: RangeBound
    planes: tuple[int, ...] | None = None  # the class of each mask plane, once one-hot
    plain_tensors: bool = False  # the caller gave tensors, not Samples
    image_has_channels: bool = True  # whether the caller's image has its channel axis
    mask_has_channels: bool = False  # likewise the mask
    alpha: bool = False  # the last channel is opacity
    range_checks: tuple[RangeCheck, ...] = ()  # black and white are only a default until these have passed

    @classmethod
    def of(cls, images: Tensor, masks: Tensor | None, *, plain_tensors: bool) -> "Batch":
        """Stacked images and masks, shaped as the caller has them, in their dtype's default range."""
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
        """Whether the caller made the mask one-hot. Bare integer planes may just as well each hold ids."""
        if self.mask is None or self.planes is not None or self.mask.shape[1] == 1:
            return False
        return not self.plain_tensors or self.mask.is_floating_point() or self.mask.dtype == torch.bool

    def images(self) -> Tensor:
        """(B, C, *size) in the images' own dtype."""
        if self.stored.dtype == self.dtype:
            return self.stored
        # The CPU takes floats to bytes one by one, but in vectors by way of int16.
        return (self.stored.short() if self.dtype == torch.uint8 and self.stored.is_cpu else self.stored).to(
            self.dtype
        )

    def values(self) -> Tensor:
        """(B, C, *size) as floats, unscaled."""
        return self.stored.to(working_dtype(self.dtype), memory_format=torch.contiguous_format)

    def _out_buffer(self, values: Tensor) -> Tensor | None:
        """`values()` as the `out` of an operation on them, or None if they must stay as they are."""
        return None if values is self.stored or not self._is_plain_integers() else values

    def _is_plain_integers(self) -> bool:
        return not self.dtype.is_floating_point and not isinstance(self.black, Tensor)

    def levels(self, needs_white: bool = True) -> tuple[RangeBound, RangeBound]:
        """Black and white for a step to work with. Refuses images whose range is not known."""
        for check in self.range_checks:
            check.require(needs_white)
        return self.black, self.white

    def value_range(self) -> tuple[RangeBound, RangeBound]:
        """The first sample's black and white, as a Sample holds them."""
        is_plain = isinstance(self.black, float) and isinstance(self.white, float)
        is_default = is_plain and (self.black, self.white) == default_range(self.dtype)
        # A default that no step has needed stays unchecked, since checking reads the whole input.
        is_unchecked = is_default and not any(check.has_read_values for check in self.range_checks)
        if self.range_checks and (is_unchecked or not all(check.passes() for check in self.range_checks)):
            return DefaultRange(*default_range(self.dtype))
        if isinstance(self.black, Tensor) and isinstance(self.white, Tensor):
            return self.black[0].flatten(), self.white[0].flatten()
        return self.black, self.white

    def to_output_dtype(self) -> "Batch":
        """With images in their own dtype, and levels that share no memory with a remembered constant."""
        black, white = self.black, self.white
        if isinstance(black, Tensor) and isinstance(white, Tensor):
            black, white = torch.stack([black, white]).unbind()
        return self._replace(stored=self.images(), black=black, white=white)

    def per_sample(self, rows: Sequence[Sequence[float]]) -> tuple[Tensor, ...]:
        """Uploads a row of numbers for each sample, and gives each column as (B, 1, 1, ...)."""
        table = upload(rows, self.stored.device, working_dtype(self.dtype))
        return table.view(len(rows), -1, *(1,) * (self.stored.ndim - 1)).unbind(1)

    def with_values(self, values: Tensor, *, in_range: bool = False) -> "Batch":
        """New pixels, in the same dtype and range. `values` is a float tensor that the step made.

        An integer image is rounded, and held to what its dtype can store unless it is known to be `in_range`.
        """
        if self.dtype.is_floating_point:
            values = values.to(self.dtype)
        elif values.is_floating_point():
            in_range = in_range and self.dtype.itemsize < 8  # a double rounds the top of 64 bits upwards
            values = (values if in_range else values.clamp_(*default_range(self.dtype))).round_()
        return self._replace(stored=values)

    def recoloured(
        self, change: Callable[[Tensor, float], Tensor], *, clip: bool = True, needs_white: bool = True
    ) -> "Batch":
        """Runs `change(values, white)`, which sees black as 0 and returns a new tensor, then clips once.

        A value that lies beyond a range such as a CT's is not lost: it keeps its distance from that range.
        A change that only multiplies, and is not clipped, has no `needs_white`.
        """
        black, white = self.levels(needs_white or clip)
        is_plain = isinstance(black, float) and isinstance(white, float)
        if not clip or not is_plain or (black, white) == default_range(self.dtype):
            return self._recoloured(change, clip)
        values = self.values()
        within = values.clamp(*sorted([float(black), float(white)]))
        beyond = (values - within).nan_to_num_(0.0, math.inf, -math.inf)
        return self.with_values(self._replace(stored=within)._recoloured(change, clip).values() + beyond)

    def _recoloured(self, change: Callable[[Tensor, float], Tensor], clip: bool) -> "Batch":
        black, white = self.black, self.white
        if isinstance(black, float) and isinstance(white, float) and black == 0 < white:
            values = change(self.values(), white)
            fits = clip and white <= default_range(self.dtype)[1]
            return self.with_values(values.clamp_(0, white) if clip else values, in_range=fits)
        unit = change((self.values() - black) / (white - black), 1.0)
        return self.with_values((unit.clamp_(0, 1) if clip else unit) * (white - black) + black)

    def with_images(
        self, images: Tensor, black: RangeBound, white: RangeBound, checks: tuple[RangeCheck, ...] = ()
    ) -> "Batch":
        """New pixels with a dtype and a range of their own. Tensor levels broadcast against the images.

        A range that is worked out from the old one is no surer than that, and keeps its `checks`.
        """
        if isinstance(black, Tensor) and isinstance(white, Tensor):
            shape = (*images.shape[:2], *(1,) * (images.ndim - 2))
            if black.shape != shape or black.requires_grad:
                black, white = black.detach().expand(shape), white.detach().expand(shape)
        return self._replace(stored=images, dtype=images.dtype, black=black, white=white, range_checks=checks)

    def with_default_range(self, images: Tensor) -> "Batch":
        """New pixels whose range nobody has given."""
        return self.with_images(images, *default_range(images.dtype), (RangeCheck(images),))

    def to_user_layout(self) -> tuple[Tensor, Tensor | None]:
        """Images and masks with the axes that the caller sees, behind the batch axis."""
        images = self.images() if self.image_has_channels else self.images()[:, 0]
        return images, self.mask if self.mask is None or self.mask_has_channels else self.mask[:, 0]

    def from_user_layout(self, images: Tensor, masks: Tensor | None) -> "Batch":
        """The way back from `to_user_layout`, for steps that rearrange axes."""
        batch = Batch.of(images, masks, plain_tensors=self.plain_tensors)
        if batch.mask is not None and batch.mask.shape[1] == len(self.planes or ()):
            batch = batch._replace(planes=self.planes)
        black, white = self.black, self.white
        if isinstance(black, Tensor) and isinstance(white, Tensor):
            if self.channels != batch.channels:  # the channels are others now, so one range must cover all
                black, white = black.amin(1), white.amax(1)
            shape = (self.count, -1, *(1,) * len(batch.size))
            black, white = black.reshape(shape), white.reshape(shape)
        batch = batch._replace(alpha=self.alpha and self.channels == batch.channels)
        return batch.with_images(batch.stored, black, white, self.range_checks)

    def batch_key(self) -> Hashable:
        """Batches of one kind can be joined."""
        mask = None if self.mask is None else (self.mask.shape[1:], self.mask.dtype)
        levels = None if isinstance(self.black, Tensor) else (self.black, self.white)
        layout = (
            self.planes,
            self.plain_tensors,
            self.image_has_channels,
            self.mask_has_channels,
            self.alpha,
        )
        return self.stored.shape[1:], self.device, self.dtype, mask, levels, bool(self.range_checks), layout

    def row(self, row: int) -> "Batch":
        """A view of one sample."""
        if self.stored.shape[0] == 1:
            return self
        return self._combined([self], lambda tensors: tensors[0][row : row + 1])

    @classmethod
    def join(cls, parts: Sequence["Batch"]) -> "Batch":
        if len(parts) == 1:
            return parts[0]
        if len({part.stored.dtype for part in parts}) > 1:
            parts = [part._replace(stored=part.values()) for part in parts]
        checks = tuple(dict.fromkeys(check for part in parts for check in part.range_checks))
        return cls._combined(parts, torch.cat)._replace(range_checks=checks)

    @staticmethod
    def _combined(parts: Sequence["Batch"], combine: Callable[[list[Tensor]], Tensor]) -> "Batch":
        changes = {}
        for field in ("stored", "mask", "black", "white"):
            tensors = [getattr(part, field) for part in parts]
            if isinstance(tensors[0], Tensor):
                changes[field] = view_as_dtype(
                    combine([view_as_signed(each) for each in tensors]), tensors[0].dtype
                )
        return parts[0]._replace(**changes)  # type: ignore[arg-type]


def prepare_row_select(rows: list[int], count: int, transfer: TransferBuffer) -> Callable[[Batch], Batch]:
    """Takes these rows from a batch of `count`."""
    if len(rows) == 1:
        return lambda batch: batch.row(rows[0])
    if rows == list(range(count)):
        return lambda batch: batch
    index = transfer.add(rows, torch.int64)
    return lambda batch: Batch._combined([batch], lambda tensors: tensors[0].index_select(0, index()))


class InplaceBatch(Batch):
    """A batch that nothing reads after the step that gets it. New memory costs more than most arithmetic."""

    __slots__ = ()

    def _out_buffer(self, values: Tensor) -> Tensor | None:
        # Floats that stand for integers are the pipeline's own. Other pixels may be the caller's.
        return values if self._is_plain_integers() and values.is_contiguous() else None
