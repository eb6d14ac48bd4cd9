"""Runs a `Plan` on one sample."""

import functools
import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from vizaug.backends.cpu.grid import WarpInput, warp_grid
from vizaug.backends.cpu.image import Array, Image
from vizaug.backends.cpu.pixel_ops import apply_ops, channel_moments
from vizaug.backends.cpu.separable import warp_separable
from vizaug.backends.plan import Plan
from vizaug.backends.warp_plan import GridWarp, WarpPlan
from vizaug.core.tensors import channel_minima

_NUMPY = {torch.uint8: np.uint8, torch.uint16: np.uint16, torch.int16: np.int16, torch.float32: np.float32}
# For each item size, the dtype that stands in for all others where pixels are only copied.
_BITS = {1: torch.uint8, 2: torch.uint16, 4: torch.float32, 8: torch.int64}


def run(plan: Plan, images: Tensor, masks: Tensor | None) -> tuple[Tensor, Tensor | None]:
    """`images` and `masks` are (1, C, *size), and `plan` has one row, and a resample or an op."""
    rank, image = images.ndim - 2, _as_image(images)
    if plan.resample is not None:
        warp, interpolation, antialias, fill, mask_fill = plan.resample
        colour = _as_fill(tuple(fill or channel_minima(images)[0].tolist()), images.dtype, image.shape[0])
        if masks is None:
            (image,) = _warp(warp, [(image, interpolation, antialias, colour)])
        else:
            ids = _as_fill(tuple(mask_fill), masks.dtype, masks.shape[1])
            image, mask = _warp(
                warp, [(image, interpolation, antialias, colour), (_as_image(masks), "nearest", False, ids)]
            )
            masks = _as_tensor(mask, rank, masks.dtype)
    if plan.ops:
        image = apply_ops(image, plan.ops, _NUMPY[plan.output_dtype])
    return _as_tensor(image, rank, plan.output_dtype), masks


def first_mean_std(images: Tensor) -> Sequence[Array]:
    """As `ops.colour.first_mean_std`, for one sample."""
    image = Image.from_tensor(images)
    firsts = [float(image.data[channel * image.strides[0]]) for channel in range(image.shape[0])]
    firsts = [first if math.isfinite(first) else 0 for first in firsts]
    # Twice, since squares about a centre far from the mean would lose the variance's precision.
    counts, totals, _ = channel_moments(image, np.array(firsts, np.float32)).T
    centres = (firsts + totals / (counts := np.maximum(counts, 1))).astype(np.float32)
    _, totals, squares = channel_moments(image, centres).T
    variances = (squares - totals * totals / counts) / np.maximum(counts - 1, 1)
    rows = [firsts, centres + totals / counts - firsts, np.sqrt(np.where(variances > 0, variances, 1))]
    return list(np.array(rows, np.float32)[:, None])


def _warp(warp: WarpPlan, inputs: Sequence[WarpInput]) -> list[Image]:
    if isinstance(warp, GridWarp):
        return warp_grid(warp, inputs)
    return [
        warp_separable(image.permute(warp.order), interpolation, antialias, fill, warp.axes[0])
        for image, interpolation, antialias, fill in inputs
    ]


def _as_image(tensor: Tensor) -> Image:
    return Image.from_tensor(tensor if tensor.dtype in _NUMPY else tensor.view(_BITS[tensor.dtype.itemsize]))


def _as_tensor(image: Image, rank: int, dtype: torch.dtype) -> Tensor:
    tensor = image.to_tensor(rank)
    return tensor if dtype in _NUMPY else tensor.view(dtype)


@functools.lru_cache(maxsize=64)
def _as_fill(values: tuple[float, ...], dtype: torch.dtype, channels: int) -> Array:
    """A value for each channel, as `_as_image` would see it."""
    row = torch.tensor(values * (channels // len(values)), dtype=dtype, device="cpu")
    return _as_image(row.view(1, 1, -1)).data
