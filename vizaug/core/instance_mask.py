"""One object's mask, stored as the pixels within its bounding box."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from vizaug.core.tensors import view_as_dtype, view_as_signed


class MaskCrop(NamedTuple):
    """A part of a mask, and the index of its first pixel in the image: (top, left) in 2D."""

    start: tuple[int, ...]
    pixels: Tensor

    @property
    def stop(self) -> tuple[int, ...]:
        return tuple(first + side for first, side in zip(self.start, self.pixels.shape, strict=True))

    @property
    def slices(self) -> tuple[slice, ...]:
        return tuple(map(slice, self.start, self.stop))


@dataclass(frozen=True, eq=False, slots=True)
class InstanceMask:
    """A mask of `size` that is zero outside its `crops`.

    Most have one crop. An empty mask has none, and a reflecting border adds one for each mirror image. On a
    GPU, where finding the bounding box would block, crops may be larger than needed and may overlap.
    """

    size: tuple[int, ...]
    dtype: torch.dtype
    device: torch.device
    crops: tuple[MaskCrop, ...]

    @classmethod
    def from_dense(cls, mask: Tensor) -> "InstanceMask":
        return cls.from_crops(tuple(mask.shape), mask.dtype, mask.device, [MaskCrop((0,) * mask.ndim, mask)])

    @classmethod
    def from_crops(
        cls, size: tuple[int, ...], dtype: torch.dtype, device: torch.device, crops: Iterable[MaskCrop]
    ) -> "InstanceMask":
        """The union of `crops`. On the CPU they are trimmed, and joined if they touch."""
        if device.type != "cpu":
            return cls(size, dtype, device, tuple(crops))
        parts = [part for crop in crops if (part := trim_crop(crop)) is not None]
        return cls(size, dtype, device, tuple(_join_touching(parts)))

    def with_crops(self, crops: Iterable[MaskCrop], size: tuple[int, ...] | None = None) -> "InstanceMask":
        return self.from_crops(size or self.size, self.dtype, self.device, crops)

    def to_dense(self) -> Tensor:
        """The mask at the image's size."""
        if len(self.crops) == 1 and self.crops[0].pixels.shape == self.size:
            return self.crops[0].pixels
        canvas = torch.zeros(self.size, dtype=self.dtype, device=self.device)
        return _paste(self.crops, MaskCrop((0,) * len(self.size), canvas)).pixels

    def bool_crops(self) -> tuple[MaskCrop, ...]:
        """The crops as bool on the CPU. None is empty, and no two touch."""
        crops = (MaskCrop(start, pixels.bool().cpu()) for start, pixels in self.crops)
        return self.from_crops(self.size, torch.bool, torch.device("cpu"), crops).crops

    @classmethod
    def __torch_function__(
        cls, func: Callable[..., Any], types: object, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        """For `torch.stack(sample.instances)`, which reads the tuple's items without its `__getitem__`."""

        def dense(value: object) -> object:
            if isinstance(value, tuple | list):
                return tuple(map(dense, value))
            return value.to_dense() if isinstance(value, cls) else value

        return func(*map(dense, args), **{name: dense(value) for name, value in (kwargs or {}).items()})


def trim_crop(crop: MaskCrop) -> MaskCrop | None:
    """A crop on the CPU, cut to the bounding box of its nonzero pixels. None if it has none."""
    if crop.pixels.requires_grad:  # its zeros have gradients too
        return crop
    filled, window = crop.pixels.bool().numpy(), []
    for axis in range(filled.ndim):
        used = np.flatnonzero(filled.any(tuple(other for other in range(filled.ndim) if other != axis)))
        if not len(used):
            return None
        window.append(slice(int(used[0]), int(used[-1]) + 1))
        filled = filled[*(slice(None),) * axis, window[-1]]
    pixels = crop.pixels if filled.shape == crop.pixels.shape else crop.pixels[*window]
    if pixels.untyped_storage().nbytes() > pixels.nbytes:  # a view would keep the larger tensor alive
        pixels = pixels.clone(memory_format=torch.contiguous_format)
    return MaskCrop(tuple(first + cut.start for first, cut in zip(crop.start, window, strict=True)), pixels)


def _join_touching(crops: list[MaskCrop]) -> list[MaskCrop]:
    while len(crops) > 1:
        starts, stops = np.array([(crop.start, crop.stop) for crop in crops]).swapaxes(0, 1)
        reaches = (starts[:, None] <= stops).all(-1)
        groups = defaultdict(list)
        for row, first_touched in enumerate((reaches & reaches.T).argmax(1).tolist()):
            groups[first_touched].append(row)
        if len(groups) == len(crops):
            break
        joined = [crops[rows[0]] for rows in groups.values() if len(rows) == 1]
        for rows in groups.values():
            if len(rows) > 1:
                start, stop = starts[rows].min(0), stops[rows].max(0)
                canvas = MaskCrop(tuple(start.tolist()), crops[0].pixels.new_zeros((stop - start).tolist()))
                joined.append(_paste((crops[row] for row in rows), canvas))
        crops = joined
    return crops


def _paste(crops: Iterable[MaskCrop], canvas: MaskCrop) -> MaskCrop:
    """Copies the nonzero pixels of `crops` into a canvas of zeros."""
    target = view_as_signed(canvas.pixels)
    for count, (start, pixels) in enumerate(crops):
        offset = tuple(first - origin for first, origin in zip(start, canvas.start, strict=True))
        window, values = MaskCrop(offset, pixels).slices, view_as_signed(pixels)
        target[window] = values.where(values.bool(), target[window]) if count else values
    return MaskCrop(canvas.start, view_as_dtype(target, canvas.pixels.dtype))
