"""A regular grid of overlapping patches, and the stitching that undoes it."""

import math
from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor

from vizaug.core.errors import InputError, format_size
from vizaug.core.limits import check_allocation
from vizaug.core.memory import explains_out_of_memory
from vizaug.core.mps_lock import locked_on_mps
from vizaug.core.signatures import plain_signature
from vizaug.core.tensors import Array, as_tensor, dtype_name, view_as_dtype, view_as_signed, working_dtype
from vizaug.ops.gather import window_indices
from vizaug.patches import validation
from vizaug.patches.extraction import extract_patches
from vizaug.patches.validation import Positions, SizeLike, as_batch, as_positions, as_size

Blend = Literal["center", "mean", "gaussian"]

_SIGMAS_PER_SIDE = 8


@plain_signature
def grid_offsets(shape: Sequence[int], size: SizeLike, overlap: SizeLike = 0) -> Tensor:
    """The top left corners of a regular grid of patches that covers an image.

    The last patch of an axis ends at the image's edge, and so may overlap more. A patch overhangs only along
    an axis that is shorter than it.

    Args:
        shape: The image's 1, 2 or 3 spatial sides, in pixels.
        size: A patch's sides, or one number for all.
        overlap: The pixels that neighbours share along each axis, or one number for all.

    Returns:
        (K, n) int64, row by row.

    Example:
        >>> va.grid_offsets((4, 10), 4).tolist()
        [[0, 0], [0, 4], [0, 6]]
    """
    counts, steps, lasts = _grid_layout(shape, size, overlap)
    count = math.prod(counts)
    check_allocation(8 * len(counts) * count, f"The memory for a grid of {count:,} patches")
    starts = [
        (torch.arange(n) * step).clamp(max=last) for n, step, last in zip(counts, steps, lasts, strict=True)
    ]
    return torch.stack(torch.meshgrid(*starts, indexing="ij"), dim=-1).flatten(0, -2)


@plain_signature
@explains_out_of_memory
@locked_on_mps
def grid_patches(x: Array, size: SizeLike, overlap: SizeLike = 0, fill: float = 0) -> tuple[Tensor, Tensor]:
    """Cuts a batch into the patches of `grid_offsets`. Gradients reach `x`.

    Args:
        x: (B, C, *spatial) with 1, 2 or 3 spatial axes.
        size: A patch's sides in pixels, or one number for all.
        overlap: The pixels that neighbours share.
        fill: The value outside an image that is smaller than a patch.

    Returns:
        The (B, K, C, *size) patches, and their (B, K, n) offsets for `stitch_patches`.

    Example:
        >>> va.grid_patches(torch.rand(1, 3, 8, 8), 4)[0].shape
        torch.Size([1, 4, 3, 4, 4])
    """
    images = as_batch(x, "batch to cut patches from")
    shape = images.shape[2:]
    sides = as_size(size, len(shape), "size")
    validation.check_patch_memory(
        len(images) * math.prod(_grid_layout(shape, sides, overlap)[0]), sides, images
    )
    offsets = grid_offsets(shape, sides, overlap).to(images.device, non_blocking=images.is_cuda)
    offsets = offsets.expand(len(images), -1, -1)
    return extract_patches(images, offsets, sides, fill), offsets


@plain_signature
@explains_out_of_memory
@locked_on_mps
def stitch_patches(
    patches: Array, offsets: Positions, shape: SizeLike, blend: Blend = "center", fill: float = 0
) -> Tensor:
    """Puts patches back together, and drops what overhangs. Gradients reach the patches.

    Args:
        patches: (B, K, C, *size).
        offsets: Their (B, K, n) top left corners, rows before columns.
        shape: The result's spatial sides, in pixels.
        blend: How overlaps are resolved. "center" takes the patch in which the pixel is farthest from the
            border: exact, and right for class ids. "mean" averages floats. "gaussian" weights them with σ an
            eighth of the patch's side, which hides the seams between a model's outputs.
        fill: The value where there is no patch.

    Returns:
        (B, C, *shape).

    Example:
        >>> x = torch.rand(1, 3, 10, 10)
        >>> torch.equal(va.stitch_patches(*va.grid_patches(x, 4, overlap=1), (10, 10)), x)
        True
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
    validation.check_fill(fill, parts.dtype)
    pixels = math.prod(sides)
    depth = max(8, channels * (parts.dtype if blend == "center" else working_dtype(parts.dtype)).itemsize)
    check_allocation(count * pixels * depth, f"The memory for stitching {format_size(sides)} pixels")
    validation.check_patch_memory(count * k, tuple(size), parts[:, 0])

    strides = [math.prod(sides[axis + 1 :]) for axis in range(len(sides))]
    indices, outside = window_indices(starts, size, sides, strides)
    indices = indices.masked_fill_(outside, pixels).flatten(1)  # all overhang goes to one extra pixel
    values = view_as_signed(parts).transpose(1, 2).flatten(2)
    if blend == "center":
        stitched, covered = _stitch_by_centre(values, indices, size, pixels)
    else:
        stitched, covered = _stitch_by_mean(
            values, indices, _blend_weights(size, blend, values).repeat(k), pixels
        )
    filler = view_as_signed(torch.tensor(fill, dtype=parts.dtype)).item()
    stitched = stitched.masked_fill(~covered[:, None], filler).reshape(count, channels, *sides)
    return view_as_dtype(stitched, parts.dtype)


def _grid_layout(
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


def _stitch_by_centre(values: Tensor, indices: Tensor, size: list[int], pixels: int) -> tuple[Tensor, Tensor]:
    """Takes each pixel from the patch whose border is farthest from it. The last one wins a tie."""
    total = indices.shape[1]
    depth = indices.new_ones(())
    for side in size:
        along = torch.arange(side, device=indices.device)
        depth = depth[..., None] * torch.minimum(along + 1, side - along)
    # depth * total + position: the maximum picks the deepest candidate, and its remainder says which.
    ranks = depth.flatten().repeat(total // depth.numel()) * total + torch.arange(total, device=depth.device)
    best = indices.new_full((len(indices), pixels + 1), -1)
    best = best.scatter_reduce_(1, indices, ranks.expand_as(indices), "amax")[:, :-1]
    return values.gather(2, (best % total)[:, None].expand(-1, values.shape[1], -1)), best >= 0


def _stitch_by_mean(values: Tensor, indices: Tensor, weights: Tensor, pixels: int) -> tuple[Tensor, Tensor]:
    count, channels, _ = values.shape
    sums = weights.new_zeros((count, channels, pixels + 1))
    sums = sums.scatter_add_(2, indices[:, None].expand_as(values), values * weights)[..., :-1]
    totals = weights.new_zeros((count, pixels + 1))
    totals = totals.scatter_add_(1, indices, weights.expand_as(indices))[:, :-1]
    covered = totals > 0
    return (sums / totals.masked_fill(~covered, 1)[:, None]).to(values.dtype), covered


def _blend_weights(size: list[int], blend: Blend, values: Tensor) -> Tensor:
    """One patch's weights, flat."""
    weights = values.new_ones((), dtype=working_dtype(values.dtype))
    for side in size:
        along = (torch.arange(side, device=values.device, dtype=weights.dtype) + 0.5) / side - 0.5
        bell = torch.exp(-0.5 * (along * _SIGMAS_PER_SIDE) ** 2)
        weights = weights[..., None] * (bell if blend == "gaussian" else torch.ones_like(bell))
    return weights.flatten()
