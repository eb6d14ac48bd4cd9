"""Reads samples as NumPy arrays, and caches the statistics that checks and probes share."""

import math
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from vizaug.core.sample import Sample

Array = NDArray[Any]

# The usual values of a loss's `ignore_index`.
COMMON_IGNORE_IDS = (255, -1, -100, 65535)
_SUBSAMPLE = 128**2  # pixels
SMALL_SUBSAMPLE = 48**2  # pixels, for measurements that are repeated at every step


def on_cpu(sample: Sample) -> Sample:
    return sample if sample.image.is_cpu else sample.to("cpu")


def as_array(tensor: Tensor) -> Array:
    return (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).detach().numpy()


def subsample_slices(size: tuple[int, ...], max_pixels: int = _SUBSAMPLE) -> tuple[slice, ...]:
    """Slices for a regular subset of the pixels. The stride is odd, so that it cannot skip even patterns."""
    step = math.ceil((math.prod(size) / max_pixels) ** (1 / len(size))) | 1
    return (slice(None, None, step),) * len(size)


def centre_slices(size: tuple[int, ...], width: int) -> tuple[slice, ...]:
    return tuple(slice(max(0, side - width) // 2, (side + width) // 2) for side in size)


def tensors_equal(first: Tensor | None, second: Tensor | None) -> bool:
    """Compares values, whatever their dtypes."""
    if first is None or second is None or first is second:
        return first is second
    if first.shape != second.shape:
        return False
    if first.dtype != second.dtype:
        # The middle row nearly always shows a difference, which saves converting the rest.
        middle = tuple(side // 2 for side in first.shape[:-1]) if first.numel() else ()
        return all(torch.equal(first[part].double(), second[part].double()) for part in (middle, ()))
    return np.array_equal(as_array(first), as_array(second))  # several times as fast as torch.equal


def without_alpha(sample: Sample) -> Tensor:
    """Colour steps leave alpha alone, so it would hide what they do to the other channels."""
    return sample.image[:-1] if sample.alpha and len(sample.image) > 1 else sample.image


def subsample(sample: Sample, max_pixels: int = _SUBSAMPLE) -> Array:
    """(C, N) floats: the image's values on a regular subset of its pixels, without alpha."""
    values = as_array(without_alpha(sample)[(slice(None), *subsample_slices(sample.size, max_pixels))])
    return values.astype(np.float32, order="C").reshape(len(values), -1)


def class_id_mask(sample: Sample) -> Array | None:
    """The mask as an array of ids. None if there is none, or if it has a plane for each class."""
    mask = sample.mask
    if mask is None or sample.planes is not None or mask.numel() != math.prod(sample.size):
        return None
    return as_array(mask.byte() if mask.dtype == torch.bool else mask).reshape(sample.size)


def value_counts(ids: Array) -> dict[float, int]:
    if ids.dtype == np.uint8:
        counts = np.bincount(ids.ravel())
        return {int(value): int(counts[value]) for value in counts.nonzero()[0]}
    # A mask has far fewer runs of one value than pixels, so the runs are what is sorted.
    flat = ids.ravel()
    starts = np.flatnonzero(np.append(True, flat[1:] != flat[:-1]))
    values, value_of_run = np.unique(flat[starts], return_inverse=True)
    counts = np.bincount(value_of_run, np.diff(starts, append=len(flat))).astype(np.int64)
    return dict(zip(values.tolist(), counts.tolist(), strict=True))


class SampleStats:
    """One of the user's samples, its index in the data, and cached statistics."""

    def __init__(self, sample: Sample, index: int = 0) -> None:
        self.sample = on_cpu(sample)
        self.index = index

    @cached_property
    def counts(self) -> dict[int, int]:
        """The pixel count of each id. Empty unless the mask holds ids."""
        ids = class_id_mask(self.sample)
        counts = {} if ids is None else value_counts(ids)
        if not all(float(value).is_integer() for value in counts):
            return {}
        return {int(value): count for value, count in counts.items()}

    @cached_property
    def classes(self) -> tuple[int, ...]:
        """The sorted ids of real classes, without ignore ids. Empty unless the mask holds ids."""
        if not self.counts:
            return ()
        named, present = set(self.sample.classes), set(self.counts)
        # In a mask of only 0 and 255, the 255 is the foreground.
        ignore_ids = set(COMMON_IGNORE_IDS) - named if named or len(present) > 2 else set()
        return tuple(sorted((named | present) - ignore_ids - {self.sample.ignore}))

    @cached_property
    def values(self) -> Array:
        return subsample(self.sample)

    @cached_property
    def limits(self) -> tuple[float, float]:
        """The lowest and highest value that a probe should take: 0 and 255 for uint8."""
        if self.sample.image.dtype == torch.uint8:
            return 0.0, 255.0
        finite = self.values[np.isfinite(self.values)]
        if finite.size and finite.max() > finite.min():
            return float(finite.min()), float(finite.max())
        black, white = (float(torch.as_tensor(end).float().mean()) for end in self.sample.value_range)
        return max(black, 0.0), white

    def class_name(self, class_id: float) -> str:
        name = self.sample.classes.get(int(class_id))
        return f"class {class_id:g}" + (f" ({name})" if name and name != f"{class_id:g}" else "")
