"""Steps that give the image another dtype or range. None of them rescales the mask."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import KW_ONLY, InitVar
from functools import lru_cache
from typing import Annotated, ClassVar

import torch
from torch import Tensor

from vizaug.backends.operations import channel_statistics
from vizaug.backends.plan import Clamp, ColourMatrix, PixelOp, ToUnit
from vizaug.core.devices import check_dtype_support
from vizaug.core.sample import RangeBound
from vizaug.core.tensors import default_range, working_dtype
from vizaug.core.transfer import cached_constant
from vizaug.core.value_range import DefaultRange
from vizaug.ops.colour import nan_min_max
from vizaug.pipeline.batch import Batch, PlannedChange
from vizaug.pipeline.controls import Chance, Flag, Numbers
from vizaug.pipeline.registry import transform
from vizaug.pipeline.trace import Drawn
from vizaug.pipeline.transform import Pixelwise
from vizaug.transforms.arguments import DTYPES, Floats, as_tuple, broadcast_to_channels, dtype_choice
from vizaug.transforms.pixels import float_dtype


@transform("Normalise", example={"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)})
class Normalize(Pixelwise):
    """Subtracts a mean and divides by a standard deviation, into float32. Integers are first scaled to 0..1.

    Args:
        mean: The mean: one number, or one for each channel.
        std: The standard deviation, likewise.
        inplace: Accepted as in torchvision, but ignored: no step changes its input.

    Example:
        >>> va.Normalize(mean=0.5, std=0.5)(torch.tensor([[0, 255]]).byte())
        tensor([[-1.,  1.]])
    """

    mean: Annotated[Floats, Numbers(step=0.001)]
    std: Annotated[Floats, Numbers(low=0, above_low=True, step=0.001)]
    inplace: InitVar[bool] = False
    _: KW_ONLY
    p: Chance = 1.0

    def _plan_change(self, batch: Batch, drawn: Sequence[Drawn]) -> PlannedChange:
        if not batch.dtype.is_floating_point:
            batch.levels()  # integers are scaled by their range, so it must be known
        # Computing the constants costs as much as normalising a small image, so cache them if possible.
        prepare = _normalize_constants if isinstance(batch.black, Tensor) else _cached_constants
        shape = (*batch.stored.shape[:2], *(1,) * (batch.stored.ndim - 2))
        op, black, white = prepare(
            self.mean, self.std, batch.black, batch.white, shape, batch.dtype, batch.device
        )
        return PlannedChange([op], batch._replace(dtype=torch.float32, black=black, white=white))


@transform("Normalise", example={"min_range": 0, "max_range": 1})
class RangeNormalize(Pixelwise):
    """Maps the image's smallest and largest values, or fixed ones, to a range. Nothing is clipped.

    Each bound is one number, or one for each channel, which implies `per_channel`. A constant image becomes
    `min_range`. Integers become float32.

    Args:
        min_range: What the smallest value becomes.
        max_range: What the largest value becomes.
        fixed_min: Used in place of the smallest value.
        fixed_max: Used in place of the largest value.
        per_channel: Use each channel's extremes, instead of the whole image's.

    Example:
        >>> va.RangeNormalize(0, 1)(torch.tensor([[10, 20, 50]]))
        tensor([[0.0000, 0.2500, 1.0000]])
    """

    min_range: Annotated[Floats, Numbers()]
    max_range: Annotated[Floats, Numbers()]
    fixed_min: Annotated[Floats | None, Numbers(optional=True)] = None
    fixed_max: Annotated[Floats | None, Numbers(optional=True)] = None
    _: KW_ONLY
    per_channel: Annotated[bool, Flag()] = False
    p: Chance = 1.0

    def __post_init__(self) -> None:
        lows, highs = as_tuple(self.min_range), as_tuple(self.max_range)
        if any(low == high for low, high in zip(lows * len(highs), highs * len(lows), strict=True)):
            raise ValueError("`min_range` and `max_range` must differ.")

    def apply(self, batch: Batch, drawn: Sequence[Drawn]) -> Batch:
        bounds = (self.min_range, self.max_range, self.fixed_min, self.fixed_max)
        by_channel = self.per_channel or any(
            len(as_tuple(bound)) > 1 for bound in bounds if bound is not None
        )
        values = batch.values()
        axes = tuple(range(2 if by_channel else 1, values.ndim))
        bottom, top = _channel_tensors(batch, min_range=self.min_range, max_range=self.max_range)
        low, high = nan_min_max(values, axes)
        if self.fixed_min is not None:
            (low,) = _channel_tensors(batch, fixed_min=self.fixed_min)
        if self.fixed_max is not None:
            (high,) = _channel_tensors(batch, fixed_max=self.fixed_max)
        flat = high == low
        unit = (values - low) / torch.where(flat, math.inf, high - low)
        result = torch.lerp(bottom, top, unit).to(float_dtype(batch))
        if len(as_tuple(self.min_range)) == len(as_tuple(self.max_range)) == 1:
            return batch.with_images(result, as_tuple(self.min_range)[0], as_tuple(self.max_range)[0])
        return batch.with_images(result, bottom, top)


@transform("Normalise")
class StdNormalize(Pixelwise):
    """Gives each channel of each image mean 0 and standard deviation 1.

    The variance divides by N - 1. A constant channel becomes 0. Integers become float32.

    Example:
        >>> va.StdNormalize()(torch.tensor([[10, 20, 30]]))
        tensor([[-1.,  0.,  1.]])
    """

    _plan_reads_pixels: ClassVar[bool] = True
    _: KW_ONLY
    p: Chance = 1.0

    def _plan_change(self, batch: Batch, drawn: Sequence[Drawn]) -> PlannedChange:
        first, offset, scale = channel_statistics(batch.stored, batch.dtype)
        gain, spatial = 1 / scale, (..., *(None,) * len(batch.size))
        # The first pixel is subtracted on its own, so that values far from 0 keep their precision.
        ops = [ColourMatrix(((1.0,),), -first), ColourMatrix(gain, -offset * gain)]
        mean, gain = (first + offset)[spatial], gain[spatial]
        if isinstance(batch.black, Tensor):
            mean, gain = torch.as_tensor(mean), torch.as_tensor(gain)
        black, white = (batch.black - mean) * gain, (batch.white - mean) * gain
        output = batch.with_images(
            batch.stored, torch.as_tensor(black), torch.as_tensor(white), batch.range_checks
        )
        return PlannedChange(ops, output._replace(dtype=float_dtype(batch)))


@transform("Normalise")
class TypeCast(Pixelwise):
    """Casts to another dtype without rescaling: 255 stays 255, and so does the value range.

    Args:
        dtype: The image's new dtype, or its name.
        mask_dtype: The mask's new dtype. By default it is unchanged.

    Example:
        >>> va.TypeCast(torch.float32)(torch.tensor([[0, 255]]).byte())
        tensor([[  0., 255.]])
    """

    dtype: Annotated[str | torch.dtype, dtype_choice()] = "float"
    mask_dtype: Annotated[str | torch.dtype | None, dtype_choice(optional=True)] = None
    _: KW_ONLY
    p: Chance = 1.0

    def apply(self, batch: Batch, drawn: Sequence[Drawn]) -> Batch:
        dtype = DTYPES[str(self.dtype)]
        check_dtype_support(batch.device, dtype)
        batch = _cast(batch, dtype)
        if batch.mask is None or self.mask_dtype is None:
            return batch
        check_dtype_support(batch.device, DTYPES[str(self.mask_dtype)])
        mask = batch.mask.to(DTYPES[str(self.mask_dtype)])
        # Checked only on the CPU, since reading the result would synchronise a GPU.
        is_checked = mask.is_cpu and not batch.mask.is_floating_point()
        if is_checked and not torch.equal(mask.double(), batch.mask.double()):
            warnings.warn(
                f"The mask has ids that {self.mask_dtype} cannot hold, and they have changed.", stacklevel=1
            )
        return batch._replace(mask=mask)


@transform("Normalise", example={"dtype": "float32", "scale": True})
class ToDtype(Pixelwise):
    """Converts the image to another dtype. With `scale`, its value range becomes that of the new dtype.

    That range is 0..1 for floats, and 0 to the largest value for integers. Scaled integers are rounded, and
    never wrap around.

    Args:
        dtype: The image's new dtype, or its name.
        scale: Rescale the values. Floats that stay floats are never rescaled.

    Example:
        >>> va.ToDtype(torch.float32, scale=True)(torch.tensor([[0, 51, 255]]).byte())
        tensor([[0.0000, 0.2000, 1.0000]])
    """

    dtype: Annotated[str | torch.dtype, dtype_choice()]
    scale: Annotated[bool, Flag()] = False
    _: KW_ONLY
    p: Chance = 1.0

    def _plan_change(self, batch: Batch, drawn: Sequence[Drawn]) -> PlannedChange | None:
        dtype = DTYPES[str(self.dtype)]
        check_dtype_support(batch.device, dtype)
        stays_float = dtype.is_floating_point and batch.dtype.is_floating_point
        if not self.scale or dtype == batch.dtype or stays_float:
            return None
        check_dtype_support(batch.device, working_dtype(dtype))
        (low, high), white = batch.levels(), default_range(dtype)[1]
        ops: list[PixelOp] = [ToUnit(low, high)]
        if not dtype.is_floating_point:
            ops += [ColourMatrix(((white,),)), Clamp(0, white, rounds=True)]
        return PlannedChange(ops, batch._replace(dtype=dtype, black=0.0, white=white, range_checks=()))

    def apply(self, batch: Batch, drawn: Sequence[Drawn]) -> Batch:
        if (change := self._plan_change(batch, drawn)) is None:
            return _cast(batch, DTYPES[str(self.dtype)])
        scaled = change.run_in_torch(batch)
        return scaled._replace(stored=scaled.images())


def _cast(batch: Batch, dtype: torch.dtype) -> Batch:
    images = batch.images().to(dtype)
    if batch.dtype != torch.uint8 and not dtype.is_floating_point:
        levels = batch.value_range()
        # Floats that are cast to integers without scaling cannot really have the range 0..1.
        if isinstance(levels, DefaultRange) or (not isinstance(levels[0], Tensor) and levels == (0, 1)):
            return batch.with_default_range(images)
    return batch._replace(stored=images, dtype=dtype)


@torch.inference_mode(False)  # so that a later call may save the cached tensors for backward
def _normalize_constants(
    mean: Floats,
    std: Floats,
    black: RangeBound,
    white: RangeBound,
    shape: tuple[int, ...],
    dtype: torch.dtype,
    device: torch.device,
) -> tuple[ColourMatrix, Tensor, Tensor]:
    """The op, and the new black and white."""
    rows = [broadcast_to_channels("mean", mean, shape[1]), broadcast_to_channels("std", std, shape[1])]
    centre, scale = cached_constant(rows, device, working_dtype(dtype)).view(2, *shape[1:])
    if not dtype.is_floating_point:
        centre, scale = centre * (white - black) + black, scale * (white - black)
    gain = scale.reciprocal()
    gains, offsets = gain.reshape(-1, shape[1]), (-centre * gain).reshape(-1, shape[1])
    op = ColourMatrix(gains.numpy(), offsets.numpy()) if gains.is_cpu else ColourMatrix(gains, offsets)
    return op, ((black - centre) * gain).expand(shape), ((white - centre) * gain).expand(shape)


_cached_constants = lru_cache(maxsize=64)(_normalize_constants)


def _channel_tensors(batch: Batch, **arguments: Floats) -> tuple[Tensor, ...]:
    """Each argument as a tensor that broadcasts along the channels."""
    rows = [broadcast_to_channels(name, stored, batch.channels) for name, stored in arguments.items()]
    table = cached_constant(rows, batch.device, working_dtype(batch.dtype))
    return table.view(*table.shape, *(1,) * len(batch.size)).unbind()
