"""`Instances`: the tuple in `Sample.instances`, whose masks take the image's size only when they are read."""

import functools
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, SupportsIndex

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from vizaug.core.instance_mask import InstanceMask, MaskCrop

# One object's shape: a mask of the image's size, polygons of (x, y) corners, or None.
Outline = Tensor | Sequence[Tensor] | None
StoredOutline = InstanceMask | Sequence[Tensor] | None


class Instances(tuple[Any, ...]):
    """Each object's `Outline`. Indexing and iterating make full-size masks, so the library reads `stored`.

    It is a tuple because `torch.stack` takes no other sequence.
    """

    __slots__ = ()

    def __new__(cls, outlines: Iterable[Outline | InstanceMask] = ()) -> "Instances":
        if isinstance(outlines, Instances):
            return outlines
        stored = (InstanceMask.from_dense(each) if isinstance(each, Tensor) else each for each in outlines)
        return super().__new__(cls, stored)

    @property
    def stored(self) -> tuple[StoredOutline, ...]:
        return tuple(super().__iter__())

    def map_masks(self, change: Callable[[Tensor], Tensor]) -> "Instances":
        """Applies `change`, such as a copy to a device, to the pixels of all masks at once."""
        masks = {row: each for row, each in enumerate(self.stored) if isinstance(each, InstanceMask)}
        outlines = list(self.stored)
        for packed in _pack(masks):
            for row, mask in _unpack(packed._replace(values=change(packed.values))):
                outlines[row] = mask
        return Instances(outlines)

    def __reduce__(self) -> tuple[Any, ...]:
        outlines = {row: each for row, each in enumerate(self.stored) if each}
        rest = [None if row in outlines else each for row, each in enumerate(self.stored)]
        return _unpickle, (rest, _pack(outlines))

    def __getitem__(self, index: Any) -> Any:
        item = super().__getitem__(index)
        return Instances(item) if isinstance(index, slice) else _expand(item)

    def __iter__(self) -> Iterator[Outline]:
        return map(_expand, super().__iter__())

    def __add__(self, other: tuple[Any, ...]) -> "Instances":
        return Instances(self.stored + Instances(other).stored)

    def __radd__(self, other: tuple[Any, ...]) -> "Instances":
        return Instances(other) + self

    def __mul__(self, count: SupportsIndex) -> "Instances":
        return Instances(self.stored * count)

    __rmul__ = __mul__


class _Packed(NamedTuple):
    """Outlines of one dtype and device, as one flat tensor."""

    values: Tensor
    # By row: a mask's size, or None for polygons; then the start and shape of each crop or polygon.
    layout: dict[int, tuple[tuple[int, ...] | None, list[tuple[tuple[int, ...], tuple[int, ...]]]]]

    def __reduce__(self) -> tuple[Any, ...]:
        if not self.values.is_cpu:
            return _Packed, tuple(self)
        # As an array, since sending a tensor to another process takes a file descriptor.
        return _from_bytes, (self.values.detach().view(torch.uint8).numpy(), self.values.dtype, self.layout)


def _from_bytes(data: NDArray[np.uint8], dtype: torch.dtype, layout: Any) -> _Packed:
    values = torch.from_numpy(data).view(dtype) if len(data) else torch.empty(0, dtype=dtype)
    return _Packed(values, layout)


def _expand(outline: StoredOutline) -> Outline:
    return outline.to_dense() if isinstance(outline, InstanceMask) else outline


def _pack(outlines: Mapping[int, InstanceMask | Sequence[Tensor]]) -> list[_Packed]:
    tensors: defaultdict[tuple[torch.dtype, torch.device], list[Tensor]] = defaultdict(list)
    layouts: defaultdict[tuple[torch.dtype, torch.device], dict[int, Any]] = defaultdict(dict)
    for row, outline in outlines.items():
        if isinstance(outline, InstanceMask):
            key, size, parts = (outline.dtype, outline.device), outline.size, outline.crops
        else:
            dtype = functools.reduce(torch.promote_types, (polygon.dtype for polygon in outline))
            key, size = (dtype, outline[0].device), None
            parts = tuple(MaskCrop((), polygon) for polygon in outline)
        tensors[key] += (pixels.flatten() for _, pixels in parts)
        layouts[key][row] = size, [(start, tuple(pixels.shape)) for start, pixels in parts]
    return [
        _Packed(torch.cat(tensors[dtype, device] or [torch.empty(0, dtype=dtype, device=device)]), layout)
        for (dtype, device), layout in layouts.items()
    ]


def _unpack(packed: _Packed) -> Iterator[tuple[int, StoredOutline]]:
    values, layout = packed
    lengths = [math.prod(shape) for _, parts in layout.values() for _, shape in parts]
    pieces = iter(values.split_with_sizes(lengths))
    for row, (size, parts) in layout.items():
        crops = tuple(MaskCrop(start, next(pieces).view(shape)) for start, shape in parts)
        if size is None:
            yield row, tuple(polygon for _, polygon in crops)
        else:
            yield row, InstanceMask(size, values.dtype, values.device, crops)


def _unpickle(outlines: list[StoredOutline], packs: Sequence[_Packed]) -> Instances:
    for packed in packs:
        for row, outline in _unpack(packed):
            outlines[row] = outline
    return Instances(outlines)
