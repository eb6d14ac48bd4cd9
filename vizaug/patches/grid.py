"""A regular grid of overlapping patches, and the stitching that undoes it."""

import math
from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor

from vizaug.core.errors import InputError, format_size
from vizaug.core.limits import check_allocation
from vizaug.core.mps_lock import locked_on_mps
from vizaug.core.tensors import Array, as_tensor, dtype_name, view_as_dtype, view_as_signed, working_dtype
from vizaug.ops.gather import window_indices
from vizaug.patches.extraction import extract_patches
from vizaug.patches.validation import (
    Positions,
    SizeLike,
    as_batch,
    as_positions,
    as_size,
    check_fill,
    check_patch_memory,
)

Blend = Literal["center", "mean", "gaussian"]

_SIGMAS_A_SIDE = 8


def grid_offsets(shape: Sequence[int], size: SizeLike, overlap: SizeLike = 0) -> Tensor:
    """The (K, n) int64 first corners of patches that cover `shape`, row by row.

    Neighbours share `overlap` pixels. The last patch of an axis ends at the picture's edge, and so may share
    more. A patch overhangs only along an axis that is shorter than it.
    """
    counts, steps, lasts = _layout(shape, size, overlap)
    count = math.prod(counts)
    check_allocation(8 * len(counts) * count, f"The memory for a grid of {count:,} patches")
    starts = [
        (torch.arange(n) * step).clamp(max=last) for n, step, last in zip(counts, steps, lasts, strict=True)
    ]
    return torch.stack(torch.meshgrid(*starts, indexing="ij"), dim=-1).flatten(0, -2)


@locked_on_mps
def grid_patches(x: Array, size: SizeLike, overlap: SizeLike = 0, fill: float = 0) -> tuple[Tensor, Tensor]:
    """Cuts a (B, C, *spatial) batch along `grid_offsets`: (B, K, C, *size) patches and (B, K, n) corners."""
    images = as_batch(x, "batch to cut patches from")
    shape = images.shape[2:]
    sides = as_size(size, len(shape), "size")
    check_patch_memory(len(images) * math.prod(_layout(shape, sides, overlap)[0]), sides, images)
    offsets = grid_offsets(shape, sides, overlap).to(images.device, non_blocking=images.is_cuda)
    offsets = offsets.expand(len(images), -1, -1)
    return extract_patches(images, offsets, sides, fill), offsets


@locked_on_mps
def stitch_patches(
    patches: Array, offsets: Positions, shape: SizeLike, blend: Blend = "center", fill: float = 0
) -> Tensor:
    """Puts (B, K, C, *size) patches back at their (B, K, n) `offsets`, as a (B, C, *shape) batch.

    What overhangs is dropped, and what no patch covers is `fill`. Gradients reach the patches.

    Args:
        blend: What a pixel of several patches becomes. "center" takes it from the one in which it lies
            deepest: exact, and right for class ids. "mean" averages them. "gaussian" weights them by a bell
            whose σ is an eighth of the patch's side, which hides the seams between a model's outputs.
    """
    parts = as_tensor(patches, "patches")
    if not 4 <= parts.ndim <= 6 or 0 in parts.shape[1:]:
        raise InputError(f"The patches must be (B, K, C, *size) and not empty, but are {tuple(parts.shape)}.")
    count, k, channels, *size = parts.shape
    sides = as_size(shape, len(size), "shape")
    starts = as_positions(offsets, "offsets", parts, len(size), whole=True)
    if starts.shape[1] != k:
        raise InputError(
            f"Each patch needs an offset, but there are {k} patches and {starts.shape[1]} offsets."
        )
    _check_blend(blend, parts.dtype)
    check_fill(fill, parts.dtype)
    pixels = math.prod(sides)
    depth = max(8, channels * (parts.dtype if blend == "center" else working_dtype(parts.dtype)).itemsize)
    check_allocation(count * pixels * depth, f"The memory for stitching {format_size(sides)} pixels")
    check_patch_memory(count * k, tuple(size), parts[:, 0])

    strides = [math.prod(sides[axis + 1 :]) for axis in range(len(sides))]
    addresses, outside = window_indices(starts, size, sides, strides)
    addresses = addresses.masked_fill_(outside, pixels).flatten(1)  # one spare pixel takes all overhang
    values = view_as_signed(parts).transpose(1, 2).flatten(2)
    if blend == "center":
        stitched, covered = _deepest(values, addresses, size, pixels)
    else:
        stitched, covered = _averaged(values, addresses, _weights(size, blend, values).repeat(k), pixels)
    filler = view_as_signed(torch.tensor(fill, dtype=parts.dtype)).item()
    stitched = stitched.masked_fill(~covered[:, None], filler).reshape(count, channels, *sides)
    return view_as_dtype(stitched, parts.dtype)


def _layout(
    shape: Sequence[int], size: SizeLike, overlap: SizeLike
) -> tuple[list[int], list[int], list[int]]:
    """For each axis: the number of patches, the step between them, and the last start."""
    if not isinstance(shape, Sequence) or not 1 <= len(shape) <= 3:
        raise InputError(f"`shape` must be a picture's 1, 2 or 3 spatial sides, not {shape!r}.")
    sides = as_size(size, len(shape), "size")
    shared = as_size(overlap, len(shape), "overlap", least=0)
    steps = [side - pixels for side, pixels in zip(sides, shared, strict=True)]
    if min(steps) < 1:
        raise InputError(
            f"The overlap is {format_size(shared)}, but the patch is only {format_size(sides)}. "
            "Make the overlap smaller than the patch."
        )
    extents = as_size(shape, len(shape), "shape")
    lasts = [max(extent - side, 0) for extent, side in zip(extents, sides, strict=True)]
    return [-(-last // step) + 1 for last, step in zip(lasts, steps, strict=True)], steps, lasts


def _check_blend(blend: str, dtype: torch.dtype) -> None:
    if blend not in ("center", "mean", "gaussian"):
        raise InputError(f'`blend` must be "center", "mean" or "gaussian", not {blend!r}.')
    if blend != "center" and not dtype.is_floating_point:
        raise InputError(
            f'Blending {dtype_name(dtype)} patches would invent values. Use "center", or convert to float.'
        )


def _deepest(values: Tensor, addresses: Tensor, size: list[int], pixels: int) -> tuple[Tensor, Tensor]:
    """Each pixel from the patch whose border is farthest, and of those from the last."""
    total = addresses.shape[1]
    depth = addresses.new_ones(())
    for side in size:
        along = torch.arange(side, device=addresses.device)
        depth = depth[..., None] * torch.minimum(along + 1, side - along)
    # One integer orders the candidates and, as a remainder, names the winner.
    ranks = depth.flatten().repeat(total // depth.numel()) * total + torch.arange(total, device=depth.device)
    best = addresses.new_full((len(addresses), pixels + 1), -1)
    best = best.scatter_reduce_(1, addresses, ranks.expand_as(addresses), "amax")[:, :-1]
    return values.gather(2, (best % total)[:, None].expand(-1, values.shape[1], -1)), best >= 0


def _averaged(values: Tensor, addresses: Tensor, weights: Tensor, pixels: int) -> tuple[Tensor, Tensor]:
    count, channels, _ = values.shape
    sums = weights.new_zeros((count, channels, pixels + 1))
    sums = sums.scatter_add_(2, addresses[:, None].expand_as(values), values * weights)[..., :-1]
    totals = weights.new_zeros((count, pixels + 1))
    totals = totals.scatter_add_(1, addresses, weights.expand_as(addresses))[:, :-1]
    covered = totals > 0
    return (sums / totals.masked_fill(~covered, 1)[:, None]).to(values.dtype), covered


def _weights(size: list[int], blend: Blend, values: Tensor) -> Tensor:
    """One patch's weights, flat."""
    weights = values.new_ones((), dtype=working_dtype(values.dtype))
    for side in size:
        along = (torch.arange(side, device=values.device, dtype=weights.dtype) + 0.5) / side - 0.5
        bell = torch.exp(-0.5 * (along * _SIGMAS_A_SIDE) ** 2)
        weights = weights[..., None] * (bell if blend == "gaussian" else torch.ones_like(bell))
    return weights.flatten()
