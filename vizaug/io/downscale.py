"""A large picture made small, together with its mask and its objects."""

import math
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from vizaug.core.errors import format_size
from vizaug.core.sample import Outline
from vizaug.core.tensors import working_dtype
from vizaug.io.loading import LoadResult
from vizaug.io.masks import RawMask

Plane = TypeVar("Plane", Tensor, np.ndarray[Any, Any])


def downscale_sample(loaded: LoadResult, max_pixels: int) -> LoadResult:
    """With its shape kept, and a notice. Volumes and smaller pictures stay as they are."""
    sample = loaded.sample
    size = _fitting_size(sample.size, max_pixels)
    if size == sample.size:
        return loaded
    scale = torch.tensor([size[1] / sample.size[1], size[0] / sample.size[0]])

    def outline(own: Outline) -> Outline:
        if isinstance(own, Tensor):
            return _nearest(own, size)
        return None if own is None else [polygon * scale for polygon in own]

    small = sample.replace(
        image=_smoothly(sample.image, size),
        mask=None if sample.mask is None else _nearest(sample.mask, size),
        boxes=None if sample.boxes is None else sample.boxes * scale.repeat(2),
        keypoints=None if sample.keypoints is None else sample.keypoints * torch.cat([scale, torch.ones(1)]),
        instances=None if sample.instances is None else [outline(own) for own in sample.instances],
    )
    labels = " with its labels" if sample.mask is not None or sample.object_count else ""
    notice = (
        f"Shrunk{labels} from {format_size(sample.size)} to {format_size(size)} to keep this server quick."
    )
    return replace(loaded, sample=small, notes=(*loaded.notes, notice), downscale_note=notice)


def downscale_mask(mask: RawMask, max_pixels: int) -> RawMask:
    """The very pixels that `downscale_sample` keeps of a sample's mask."""
    size = _fitting_size(mask.values.shape, max_pixels)
    return mask if size == mask.values.shape else replace(mask, values=_nearest(mask.values, size))


def _fitting_size(size: tuple[int, ...], max_pixels: int) -> tuple[int, ...]:
    if len(size) != 2 or math.prod(size) <= max_pixels:
        return size
    factor = math.sqrt(max_pixels / math.prod(size))
    return tuple(min(max(int(side * factor), 1), max_pixels) for side in size)


def _smoothly(image: Tensor, size: tuple[int, ...]) -> Tensor:
    if image.dtype == torch.uint8:
        return functional.interpolate(image[None], size, mode="bilinear", antialias=True)[0]
    floats = image[None].to(working_dtype(image.dtype))
    small = functional.interpolate(floats, size, mode="bilinear", antialias=True)[0]
    return (small if image.is_floating_point() else small.round()).to(image.dtype)


def _nearest(plane: Plane, size: tuple[int, ...]) -> Plane:
    if isinstance(plane, Tensor):  # torch cannot index every dtype
        return torch.from_numpy(_nearest(plane.numpy(), size))
    rows, columns = (
        (2 * np.arange(new) + 1) * old // (2 * new) for old, new in zip(plane.shape, size, strict=True)
    )
    picked: np.ndarray = plane.take(rows, 0).take(columns, 1)
    return picked
