"""What the checks and probes need to know of a sample."""

import math
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from vizaug.core.sample import Sample

Array = NDArray[Any]

# What losses are usually told to ignore.
COMMON_IGNORE_IDS = (255, -1, -100, 65535)
_GLANCE = 128**2
SMALL_SUBSAMPLE = 48**2  # pixels, for a glance that is taken at every step


def as_array(tensor: Tensor) -> Array:
    return (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).detach().numpy()


def subsample_slices(size: tuple[int, ...], most: int = _GLANCE) -> tuple[slice, ...]:
    """An index for a regular subset of about `most` pixels. Its step is odd, so as to meet even patterns."""
    step = math.ceil((math.prod(size) / most) ** (1 / len(size))) | 1
    return (slice(None, None, step),) * len(size)


def without_alpha(sample: Sample) -> Tensor:
    """Colour steps leave alpha alone, so it would hide what they do to the other channels."""
    return sample.image[:-1] if sample.alpha and len(sample.image) > 1 else sample.image


def subsample(sample: Sample, most: int = _GLANCE) -> Array:
    """(C, N) floats: the image's values on a regular subset of its pixels, without alpha."""
    values = as_array(without_alpha(sample)[(slice(None), *subsample_slices(sample.size, most))])
    return values.astype(np.float32, order="C").reshape(len(values), -1)


def saturated_fraction(values: Array) -> float:
    """Of (C, N) values, the share that are their channel's lowest or highest."""
    return float(np.mean((values == values.min(1, keepdims=True)) | (values == values.max(1, keepdims=True))))


def class_id_mask(sample: Sample) -> Array | None:
    """Its mask, if that is one plane."""
    mask = sample.mask
    if mask is None or sample.planes is not None or mask.numel() != math.prod(sample.size):
        return None
    return as_array(mask.byte() if mask.dtype == torch.bool else mask).reshape(sample.size)


def value_counts(ids: Array) -> dict[float, int]:
    """How often each value occurs."""
    if ids.dtype == np.uint8:
        counts = np.bincount(ids.ravel())
        return {int(value): int(counts[value]) for value in counts.nonzero()[0]}
    # A mask has far fewer runs of one value than pixels, so the runs are what is sorted.
    flat = ids.ravel()
    starts = np.flatnonzero(np.append(True, flat[1:] != flat[:-1]))
    values, which = np.unique(flat[starts], return_inverse=True)
    counts = np.bincount(which, np.diff(starts, append=len(flat))).astype(np.int64)
    return dict(zip(values.tolist(), counts.tolist(), strict=True))


class SampleStats:
    """One sample of the user's, and its place in the data."""

    def __init__(self, index: int, sample: Sample) -> None:
        self.index = index
        self.sample = sample

    @cached_property
    def counts(self) -> dict[int, int]:
        """The pixels of each id; empty unless the mask holds ids."""
        ids = class_id_mask(self.sample)
        counts = {} if ids is None else value_counts(ids)
        if not all(float(value).is_integer() for value in counts):
            return {}
        return {int(value): count for value, count in counts.items()}

    @cached_property
    def classes(self) -> tuple[int, ...]:
        """The ids that stand for something, ascending; empty unless the mask holds ids."""
        if not self.counts:
            return ()
        named, found = set(self.sample.classes), set(self.counts)
        # Beside 0 alone, 255 is a binary mask's foreground.
        voids = set(COMMON_IGNORE_IDS) - named if named or len(found) > 2 else set()
        return tuple(sorted((named | found) - voids - {self.sample.ignore}))

    @cached_property
    def values(self) -> Array:
        return subsample(self.sample)

    @cached_property
    def limits(self) -> tuple[float, float]:
        """The values that such data spans: for 8 bits, all."""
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
