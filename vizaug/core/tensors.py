"""Helpers for dtypes, and for converting arrays to tensors."""

import math
from functools import cache, lru_cache

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.autograd.forward_ad import unpack_dual

from vizaug.core.errors import InputError

Array = Tensor | NDArray[np.generic]

_CPU = torch.device("cpu")
_NUMPY_FLOATS = {torch.float32: np.float32, torch.float64: np.float64}
_SIGNED_DTYPES = {torch.uint16: torch.int16, torch.uint32: torch.int32, torch.uint64: torch.int64}


def as_tensor(value: object, what: str) -> Tensor:
    """A plain tensor from a tensor or NumPy array, sharing memory if possible. `what` names it in errors."""
    if isinstance(value, Tensor):
        # Subclasses such as torchvision's tv_tensors rewrap results, at a cost on every operation.
        return value if type(value) is Tensor else value.as_subclass(Tensor)
    if not isinstance(value, np.ndarray):
        raise InputError(
            f"The {what} must be a torch tensor or a NumPy array, not {type(value).__name__}. "
            "vizaug.read_image() reads a picture file as a tensor."
        )
    if value.dtype.kind not in "buif":
        raise InputError(f"The {what} must hold real numbers, but its dtype is {value.dtype}.")
    odd_strides = any(stride < 0 or stride % value.itemsize for stride in value.strides)
    if odd_strides or not (value.flags.writeable and value.dtype.isnative):
        value = np.array(value, dtype=value.dtype.newbyteorder("="), order="C")
    return torch.from_numpy(value)


def as_numbers(value: object, what: str, dtype: torch.dtype | None = None) -> Tensor:
    """`value` as a tensor of `dtype`; by default, of floats."""
    if isinstance(value, Tensor):
        tensor = as_tensor(value, what)
        is_ready = tensor.dtype == dtype if dtype else tensor.is_floating_point()
        return tensor if is_ready else tensor.to(dtype or torch.float32)
    try:
        return torch.tensor(value, dtype=dtype or torch.float32)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"`{what}` must be a regular array of numbers ({error}).") from None


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


@cache
def default_range(dtype: torch.dtype) -> tuple[float, float]:
    """Black and white of a dtype: an integer type's limits, else 0 and 1."""
    if dtype.is_floating_point or dtype == torch.bool:
        return 0.0, 1.0
    limits = torch.iinfo(dtype)
    white = float(limits.max)  # for 64 bits this rounds up, to a value that would overflow
    return float(limits.min), white if white <= limits.max else math.nextafter(white, 0)


@lru_cache(maxsize=256)
def can_hold(dtype: torch.dtype, value: float) -> bool:
    if dtype.is_floating_point:
        return abs(value) <= torch.finfo(dtype).max
    low, high = (0, 1) if dtype == torch.bool else (torch.iinfo(dtype).min, torch.iinfo(dtype).max)
    return low <= value <= high and value == int(value)


def can_hold_id(dtype: torch.dtype, class_id: int) -> bool:
    """Stricter than `can_hold`: a float dtype must hold the id without rounding it."""
    if not can_hold(dtype, class_id):
        return False
    return not dtype.is_floating_point or torch.tensor(float(class_id), dtype=dtype).item() == class_id


@cache
def working_dtype(dtype: torch.dtype) -> torch.dtype:
    """The float type to compute in: the smallest that loses none of this dtype's values."""
    return torch.float32 if dtype.itemsize <= 2 or dtype == torch.float32 else torch.float64


def carries_gradient(tensor: Tensor) -> bool:
    """Whether autograd follows the tensor, in reverse or in forward mode."""
    return tensor.requires_grad or (tensor.is_floating_point() and unpack_dual(tensor).tangent is not None)


def view_as_signed(tensor: Tensor) -> Tensor:
    """Views uint16, uint32 and uint64 as signed, since torch cannot index or compare them."""
    signed = _SIGNED_DTYPES.get(tensor.dtype)
    return tensor if signed is None else tensor.view(signed)


def view_as_dtype(signed: Tensor, dtype: torch.dtype) -> Tensor:
    """Undoes `view_as_signed`."""
    return signed if signed.dtype == dtype else signed.view(dtype)


def upload(values: object, device: torch.device, dtype: torch.dtype = torch.float32) -> Tensor:
    """CPU numbers as a tensor on `device`, without blocking on the work that is queued there."""
    numpy_dtype = _NUMPY_FLOATS.get(dtype)  # NumPy reads lists several times faster
    if numpy_dtype is None or isinstance(values, Tensor):
        tensor = torch.as_tensor(values, dtype=dtype)
    else:
        tensor = torch.from_numpy(np.asarray(values, dtype=numpy_dtype))
    if device == _CPU:
        return tensor
    if device.type == "cuda" and tensor.is_cpu:  # only a copy from pinned memory is sure not to block
        return tensor.contiguous().pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def round_to_dtype(values: Tensor, dtype: torch.dtype, *, in_range: bool = False) -> Tensor:
    """Clamps and rounds, in place, floats that stand for images of an integer `dtype`. Others stay."""
    if dtype.is_floating_point or not values.is_floating_point():
        return values
    fits = in_range and dtype.itemsize < 8  # float64 rounds the largest 64-bit values upwards
    return (values if fits else values.clamp_(*default_range(dtype))).round_()


def channel_minima(images: Tensor) -> Tensor:
    """The (B, C) least values of (B, C, *size) images."""
    comparable = images if view_as_signed(images) is images else images.to(working_dtype(images.dtype))
    return comparable.amin(tuple(range(2, images.ndim)))
