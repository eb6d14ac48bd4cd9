"""For `resample_grid`: finds the output pixels that fall outside the source or a crop, and fills them.

The mask is float, since comparisons and `where` are several times slower on the CPU than arithmetic.
"""

import math
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from vizaug.core.move import EPSILON, Matrix
from vizaug.core.transfer import TransferBuffer

# Sampling only the visible bounding box, then padding it, is faster up to this fraction of the output.
_MAX_BOX_FRACTION = 0.85


class FillMask:
    """The pixels of an output of `size` that lie outside any canvas of a warp. Each canvas spans 0..1.

    `maps` are (B, rank + 1, rank + 1) affine maps from the output to such canvases. Those leave one visible
    span in each row, which is computed on the CPU. Any other canvas is added with `cut`.

    Attributes:
        box: Slices in array order that contain every visible pixel. Only these need sampling.
    """

    def __init__(
        self, size: tuple[int, ...], maps: Sequence[Matrix], transfer: TransferBuffer, dtype: torch.dtype
    ) -> None:
        self._size, self._device, self._dtype = size, transfer.device, dtype
        spans = _visible_spans(maps, size) if maps else None
        self.box = [slice(0, side) for side in size] if spans is None else _visible_box(*spans, size)
        self._rows = None
        if spans is not None:
            first, stop = (ends[:, None, *self.box[:-1], None] for ends in spans)
            self._rows = transfer.add(np.array([first + stop, stop - first]) / 2, dtype)
        self._weights: Tensor | None = None  # (B, 1, *box): 1 outside, else 0

    def start(self) -> list[Tensor]:
        """Builds the mask on the device. Returns the box's pixel centres, one tensor per coordinate."""
        centres = []
        for coordinate, part in enumerate(self.box[::-1]):
            line = torch.arange(part.start + 0.5, part.stop, device=self._device, dtype=self._dtype)
            centres.append(line.view(-1, *(1,) * coordinate))
        if self._rows is not None:
            middles, half_widths = self._rows().unbind()
            self._weights = (centres[0] - middles).abs_().ge_(half_widths)
        return centres

    def cut(self, unit: Tensor) -> None:
        """Also marks the pixels whose (B, rank, *box) positions lie outside 0..1. Overwrites `unit`."""
        beyond, *others = unit.floor_().abs_().chunk(len(self._size), dim=1)
        for other in others if self._weights is None else (*others, self._weights):
            beyond += other
        self._weights = beyond.clamp_(max=1)

    def fill(self, sampled: Tensor, colours: Tensor, *, is_finite: bool) -> Tensor:
        """The full output, from the box's `sampled` pixels (overwritten) and (B or 1, C) `colours`."""
        if self._weights is None:
            return sampled
        colours = colours.view(*colours.shape, *(1,) * len(self._size))
        if is_finite and sampled.dtype == self._weights.dtype:  # arithmetic would let a NaN into the fill
            sampled = sampled.lerp_(colours, self._weights)
        else:
            sampled = torch.where(self._weights.bool(), colours, sampled)
        if sampled.shape[2:] == self._size:
            return sampled
        whole = sampled.new_empty((*sampled.shape[:2], *self._size)).copy_(colours)
        whole[:, :, *self.box] = sampled
        return whole


def _visible_spans(
    maps: Sequence[Matrix], size: tuple[int, ...]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The start and stop of the visible pixels in each row, both (B, *size[:-1])."""
    # A pixel is visible if every coordinate on every canvas lies within 0..1.
    coordinates = np.concatenate([matrices[:, :-1] for matrices in maps], axis=1)
    slopes, *others, starts = coordinates.transpose(2, 0, 1)[..., *(None,) * (len(size) - 1)]
    # Those coordinates at each row's first centre. EPSILON sends a centre on an edge to the later pixel.
    starts = starts + (0.5 * slopes + EPSILON)
    for coordinate, (slope, side) in enumerate(zip(others, size[-2::-1], strict=True)):
        starts = starts + slope * np.arange(0.5, side).reshape(-1, *(1,) * coordinate)
    slopes = np.where(slopes == 0, EPSILON**3, slopes)
    at_zero, at_one = -starts / slopes, (1 - starts) / slopes
    first = np.ceil(np.minimum(np.minimum(at_zero, at_one).max(1, initial=0), size[-1]))
    stop = np.ceil(np.maximum(at_zero, at_one).min(1, initial=size[-1]))
    return first, np.maximum(first, stop)


def _visible_box(first: NDArray[np.float64], stop: NDArray[np.float64], size: tuple[int, ...]) -> list[slice]:
    """The bounding box of the spans in array order, or the whole output if that saves too little."""
    if (stop - first).sum() <= _MAX_BOX_FRACTION * first.size * size[-1]:
        is_visible = stop > first
        if not is_visible.any():  # any pixel will do
            return [slice(0, 1)] * len(size)
        ends = [(rows.min(), rows.max() + 1) for rows in is_visible.nonzero()[1:]]
        ends.append((first[is_visible].min(), stop[is_visible].max()))
        if math.prod(high - low for low, high in ends) <= _MAX_BOX_FRACTION * math.prod(size):
            return [slice(int(low), int(high)) for low, high in ends]
    return [slice(0, side) for side in size]
