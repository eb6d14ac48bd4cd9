"""The output pixels whose way back to the source leaves some canvas, and so are fill.

Comparisons and `where` are several times slower on the CPU than arithmetic, so "outside" is a float here.
"""

import math
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from vizaug.core.move import EPSILON, Matrix
from vizaug.core.transfer import TransferBuffer

# Sampling only the box around what shows pays for padding it afterwards, up to this share of the output.
_WORTHWHILE_BOX = 0.85


class FillMask:
    """What some canvases, each of which spans 0..1, cut off from an output of `size`.

    `maps` are (B, rank + 1, rank + 1) affine maps from the output to canvases. Those show in one span of each
    row, which the host works out. Any other canvas needs a position for every pixel, and goes to `cut`.

    Attributes:
        box: The pixels that need sampling, in array order. It holds all that shows.
    """

    def __init__(
        self, size: tuple[int, ...], maps: Sequence[Matrix], transfer: TransferBuffer, dtype: torch.dtype
    ) -> None:
        self._size, self._device, self._dtype = size, transfer.device, dtype
        spans = _spans(maps, size) if maps else None
        self.box = [slice(0, side) for side in size] if spans is None else _box(*spans, size)
        self._rows = None
        if spans is not None:
            first, stop = (ends[:, None, *self.box[:-1], None] for ends in spans)
            self._rows = transfer.add(np.array([first + stop, stop - first]) / 2, dtype)
        self._weights: Tensor | None = None  # (B, 1, *box): 1 outside, else 0

    def start(self) -> list[Tensor]:
        """Begins the device's work, and gives the box's centres along each coordinate, which broadcast."""
        centres = [
            torch.arange(part.start + 0.5, part.stop, device=self._device, dtype=self._dtype).view(
                -1, *(1,) * coordinate
            )
            for coordinate, part in enumerate(self.box[::-1])
        ]
        if self._rows is not None:
            middles, reaches = self._rows().unbind()
            self._weights = (centres[0] - middles).abs_().ge_(reaches)
        return centres

    def cut(self, unit: Tensor) -> None:
        """Adds a canvas, by the (B, rank, *box) positions of the centres on it. They are overwritten."""
        beyond, *others = unit.floor_().abs_().chunk(len(self._size), dim=1)
        for other in others if self._weights is None else (*others, self._weights):
            beyond += other
        self._weights = beyond.clamp_(max=1)

    def fill(self, sampled: Tensor, colours: Tensor, *, is_finite: bool) -> Tensor:
        """The whole output, from what was `sampled` in the box and (B or 1, C) `colours`. May overwrite."""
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


def _spans(maps: Sequence[Matrix], size: tuple[int, ...]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The first pixel that shows in each row and the one after the last, as (B, *size[:-1])."""
    # Each coordinate of each canvas has to lie between two edges.
    coordinates = np.concatenate([matrices[:, :-1] for matrices in maps], axis=1)
    slopes, *others, starts = coordinates.transpose(2, 0, 1)[..., *(None,) * (len(size) - 1)]
    # Its value at the first centre of each row. A centre on an edge goes to the later pixel.
    starts = starts + (0.5 * slopes + EPSILON)
    for coordinate, (slope, side) in enumerate(zip(others, size[-2::-1], strict=True)):
        starts = starts + slope * np.arange(0.5, side).reshape(-1, *(1,) * coordinate)
    slopes = np.where(slopes == 0, EPSILON**3, slopes)
    at_zero, at_one = -starts / slopes, (1 - starts) / slopes
    first = np.ceil(np.minimum(np.minimum(at_zero, at_one).max(1, initial=0), size[-1]))
    stop = np.ceil(np.maximum(at_zero, at_one).min(1, initial=size[-1]))
    return first, np.maximum(first, stop)


def _box(first: NDArray[np.float64], stop: NDArray[np.float64], size: tuple[int, ...]) -> list[slice]:
    """The pixels to sample, in array order."""
    if (stop - first).sum() <= _WORTHWHILE_BOX * first.size * size[-1]:
        shows = stop > first
        if not shows.any():  # any pixel will do
            return [slice(0, 1)] * len(size)
        ends = [(rows.min(), rows.max() + 1) for rows in shows.nonzero()[1:]]
        ends.append((first[shows].min(), stop[shows].max()))
        if math.prod(high - low for low, high in ends) <= _WORTHWHILE_BOX * math.prod(size):
            return [slice(int(low), int(high)) for low, high in ends]
    return [slice(0, side) for side in size]
