"""The checks that the patch functions share."""

import math
import operator
from collections.abc import Sequence

import torch
from torch import Tensor

from vizaug.core.errors import InputError, format_size
from vizaug.core.limits import check_allocation
from vizaug.core.tensors import Array, as_tensor, can_hold, dtype_name
from vizaug.core.text import pluralise

SizeLike = int | Sequence[int]
# Positions in array order, rows before columns: a tensor, an array or nested lists.
Positions = Array | Sequence[object]

_ADDRESS_BYTES = 8


def as_batch(value: object, what: str) -> Tensor:
    batch = as_tensor(value, what)
    if not 3 <= batch.ndim <= 5 or 0 in batch.shape[1:]:
        raise InputError(
            f"The {what} must be (B, C, *spatial) with 1, 2 or 3 spatial axes, none of them empty, but is "
            f"{tuple(batch.shape)}. One image becomes a batch with image[None]."
        )
    return batch


def as_size(value: SizeLike, rank: int, name: str, least: int = 1) -> tuple[int, ...]:
    """A whole number for each of `rank` axes. A lone number stands for all of them."""
    plain = value.tolist() if hasattr(value, "tolist") else value
    try:
        sides = tuple(map(operator.index, plain if isinstance(plain, Sequence) else [plain] * rank))
    except TypeError:
        raise InputError(f"`{name}` must hold whole numbers, but is {value!r}.") from None
    if len(sides) != rank:
        raise InputError(f"`{name}` must have one entry for each of {rank} axes, but is {sides}.")
    if any(side < least for side in sides):
        raise InputError(f"Every entry of `{name}` must be at least {least}, but it is {sides}.")
    return sides


def as_positions(value: object, name: str, batch: Tensor, rank: int, *, whole: bool) -> Tensor:
    """(B, K, rank) positions on the batch's device, as int64 if they must be `whole`, else as float32."""
    try:
        positions = torch.as_tensor(value)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"`{name}` must be a regular array of numbers ({error}).") from None
    if positions.ndim != 3 or positions.shape[::2] != (len(batch), rank):
        raise InputError(
            f"`{name}` must be (B, K, n) = ({len(batch)}, K, {rank}) for a batch of {len(batch)} with {rank} "
            f"spatial axes, but is {tuple(positions.shape)}. Batches are channels first."
        )
    if positions.is_complex() or positions.dtype == torch.bool or (whole and positions.is_floating_point()):
        wanted = "integers" if whole else "real numbers"
        raise InputError(f"`{name}` must hold {wanted}, but its dtype is {dtype_name(positions.dtype)}.")
    positions = positions.detach().to(torch.int64 if whole else torch.float32)
    return positions.to(batch.device, non_blocking=batch.is_cuda)


def check_fill(fill: float, dtype: torch.dtype) -> None:
    if not isinstance(fill, int | float) or not (
        can_hold(dtype, fill) or (dtype.is_floating_point and not math.isfinite(fill))
    ):
        raise InputError(f"`fill` must be one number that {dtype_name(dtype)} can hold, not {fill!r}.")


def check_patch_memory(count: int, size: tuple[int, ...], batch: Tensor) -> None:
    """Raises if `count` patches of a (B, C, ...) batch, or their indices, exceed the memory limit."""
    bytes_per_pixel = max(batch.shape[1] * batch.dtype.itemsize, _ADDRESS_BYTES)
    what = f"The memory for {pluralise(count, 'patch')} of {format_size(size)}"
    check_allocation(max(count, 1) * math.prod(size) * bytes_per_pixel, what)
