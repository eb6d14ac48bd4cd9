"""Shrinks a large image together with its mask and objects."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from vizaug.core.errors import format_size
from vizaug.core.extra import Extra
from vizaug.core.instance_mask import InstanceMask, MaskCrop
from vizaug.core.instances import StoredOutline
from vizaug.core.nodata import nan_to_nodata, nodata_to_nan
from vizaug.core.tensors import working_dtype
from vizaug.io.loading import LoadResult
from vizaug.io.masks import RawMask

Plane = TypeVar("Plane", Tensor, np.ndarray[Any, Any])


def downscale_sample(loaded: LoadResult, max_pixels: int) -> LoadResult:
    """Keeps the aspect ratio and adds a note. Volumes and small images are returned unchanged."""
    size = _fit_size(loaded.sample.size, max_pixels)
    if size == loaded.sample.size:
        return loaded
    sample = nodata_to_nan(loaded.sample)
    scale = torch.tensor([size[1] / sample.size[1], size[0] / sample.size[0]])
    kept = _nearest_indices(sample.size, size)

    def scale_outline(instance: StoredOutline) -> StoredOutline:
        if isinstance(instance, InstanceMask):
            return instance.with_crops((_resize_crop(crop, kept) for crop in instance.crops), size)
        return None if instance is None else [polygon * scale for polygon in instance]

    small = sample.replace(
        image=_resize_bilinear(sample.image, size),
        mask=None if sample.mask is None else _resize_nearest(sample.mask, size),
        boxes=None if sample.boxes is None else sample.boxes * scale.repeat(2),
        oriented_boxes=None if sample.oriented_boxes is None else sample.oriented_boxes * scale,
        extras={name: _resize_extra(extra, size, scale) for name, extra in sample.extras.items()},
        keypoints=None if sample.keypoints is None else sample.keypoints * torch.cat([scale, torch.ones(1)]),
        instances=None
        if sample.instances is None
        else [scale_outline(instance) for instance in sample._outlines],
    )
    small = small if loaded.sample.nodata is None else nan_to_nodata(small)
    labels = " with its labels" if sample.mask is not None or sample.object_count else ""
    sizes = f"from {format_size(sample.size)} to {format_size(size)}"
    notice = f"Shrunk{labels} {sizes} to keep this server quick."
    return replace(loaded, sample=small, notes=(*loaded.notes, notice), downscale_note=notice)


def downscale_mask(mask: RawMask, max_pixels: int) -> RawMask:
    """Keeps the same pixels as `downscale_sample` does of a sample's mask."""
    size = _fit_size(mask.values.shape, max_pixels)
    return mask if size == mask.values.shape else replace(mask, values=_resize_nearest(mask.values, size))


def _fit_size(size: tuple[int, ...], max_pixels: int) -> tuple[int, ...]:
    if len(size) != 2 or math.prod(size) <= max_pixels:
        return size
    factor = math.sqrt(max_pixels / math.prod(size))
    return tuple(min(max(int(side * factor), 1), max_pixels) for side in size)


def _resize_bilinear(image: Tensor, size: tuple[int, ...]) -> Tensor:
    if image.dtype == torch.uint8:
        return functional.interpolate(image[None], size, mode="bilinear", antialias=True)[0]
    floats = image[None].to(working_dtype(image.dtype))
    small = functional.interpolate(floats, size, mode="bilinear", antialias=True)[0]
    return (small if image.is_floating_point() else small.round()).to(image.dtype)


def _resize_nearest(plane: Plane, size: tuple[int, ...]) -> Plane:
    if isinstance(plane, Tensor):  # torch cannot index every dtype
        return torch.from_numpy(_resize_nearest(plane.numpy(), size))
    rows, columns = _nearest_indices(plane.shape, size)
    resized: np.ndarray = plane.take(rows, 0).take(columns, 1)
    return resized


def _resize_extra(extra: Extra, size: tuple[int, ...], scale: Tensor) -> Extra:
    if extra.kind == "image":
        return replace(extra, data=_resize_bilinear(extra.data, size))
    rows, columns = _nearest_indices(extra.data.shape[-2:], size)
    data = torch.from_numpy(extra.data.numpy().take(rows, -2).take(columns, -1))
    return replace(extra, data=data * scale[:, None, None] if extra.kind == "flow" else data)


def _resize_crop(crop: MaskCrop, kept: Sequence[np.ndarray]) -> MaskCrop:
    pixels, start = crop.pixels.numpy(), []
    for axis, indices in enumerate(kept):
        first, stop = indices.searchsorted([crop.start[axis], crop.stop[axis]]).tolist()
        pixels = pixels.take(indices[first:stop] - crop.start[axis], axis)
        start.append(first)
    return MaskCrop(tuple(start), torch.from_numpy(pixels))


def _nearest_indices(old_size: Sequence[int], size: Sequence[int]) -> list[np.ndarray]:
    """The rows and the columns that are kept."""
    return [(2 * np.arange(new) + 1) * old // (2 * new) for old, new in zip(old_size, size, strict=True)]
