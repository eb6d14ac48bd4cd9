"""Chooses a random pixel of a class, for `RandomClassCrop`."""

import math
from collections.abc import Mapping
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray

from vizaug.core.errors import InputError
from vizaug.core.sample import Sample
from vizaug.core.seeds import Dice


class ClassPixelSampler:
    """Samples pixels of a mask by class. A class's pixels are counted on the CPU, on first use."""

    def __init__(self, sample: Sample) -> None:
        if sample.mask is None:
            raise InputError("Centring on a class needs a mask, but there is none. Pass one with the image.")
        mask = sample.mask.detach().cpu()
        self.size = sample.size
        self._ignore = sample.ignore
        self._mask = (mask.float() if mask.dtype == torch.bfloat16 else mask).numpy()
        self._planes = sample.planes
        if self._planes is None and mask.ndim > len(self.size):
            if len(mask) == 1:
                self._mask = self._mask[0]
            else:
                self._planes = tuple(range(len(mask)))
        self._totals: dict[int, NDArray[np.int64]] = {}

    @cached_property
    def foreground(self) -> list[int]:
        """The ids that occur, other than 0 and the ignored one. One-hot planes all count as occurring."""
        if self._planes is not None:
            ids = list(self._planes)
        else:
            flat = self._mask.reshape(-1)
            # Sorting only the first pixel of each run is many times faster.
            values = np.unique(np.append(flat[1:][flat[1:] != flat[:-1]], flat[:1])).tolist()
            ids = [int(value) for value in values if float(value).is_integer()]
        return [class_id for class_id in ids if class_id not in (0, self._ignore)]

    def draw(self, dice: Dice, weights: Mapping[int, float]) -> tuple[int, tuple[int, ...]] | None:
        """A class by weight, among those that occur, and any one of its pixels. None if none occurs."""

        # Sorting by exponential times with the weights as rates is weighted sampling without replacement.
        # So classes are counted only until one occurs, and changing one weight changes few results.
        def arrival_time(class_id: int) -> float:
            return -math.log(1 - dice.unit(f"class {class_id}")) / weights[class_id]

        for class_id in sorted((id_ for id_, weight in weights.items() if weight > 0), key=arrival_time):
            totals = self._running_totals(class_id)
            if totals[-1]:
                nth = dice.integer("pixel", 0, int(totals[-1]) - 1)
                line = int(totals.searchsorted(nth, side="right"))
                row = tuple(map(int, np.unravel_index(line, self.size[:-1])))
                return class_id, (*row, int(self._is_class(class_id, row).nonzero()[0][nth - totals[line]]))
        return None

    def _running_totals(self, class_id: int) -> NDArray[np.int64]:
        """How many of the class's pixels lie in each row and those before it."""
        if class_id not in self._totals:
            counts = self._is_class(class_id, ()).view(np.uint8).sum(-1, dtype=np.uint32)
            self._totals[class_id] = counts.cumsum(dtype=np.int64)
        return self._totals[class_id]

    def _is_class(self, class_id: int, row: tuple[int, ...]) -> NDArray[np.bool_]:
        if self._planes is None:
            return np.asarray(self._mask[row] == class_id)
        if class_id not in self._planes:
            return np.zeros(self.size[len(row) :], dtype=np.bool_)
        return np.asarray(self._mask[self._planes.index(class_id)][row] > 0)
