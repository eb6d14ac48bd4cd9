"""The pixels of `MedianBlur`, by a sorting network: min and max are vectorised, and `sort` is not."""

import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, reduce
from typing import NamedTuple

import torch
from torch import Tensor

from vizaug.ops.filters import crop_view, reflect_pad

_STRIP = 2**18  # values of one sample that are filtered at a time


class _Comparator(NamedTuple):
    """One operation of the network. Its inputs and output are "wires": numbered tensors."""

    pick: Callable[[Tensor, Tensor], Tensor]
    reads: tuple[int, int]
    writes: int
    frees: tuple[int, ...] = ()  # the wires that no later step reads


def median_filter(images: Tensor, lengths: Sequence[int]) -> Tensor:
    """The median of a window with these odd lengths around each value, mirrored at the edges."""
    padded, height, overlap = reflect_pad(images, lengths), images.shape[2], lengths[0] - 1
    # The network holds a copy of the image for each position in the window, so it takes a strip at a time.
    count = min(round(math.prod(padded.shape[1:]) / _STRIP), height // max(2 * overlap, 1))
    if count <= 1:
        return _medians(padded, lengths)
    rows = math.ceil(height / count)
    strips = (padded[:, :, start : start + rows + overlap] for start in range(0, height, rows))
    return torch.cat([_medians(strip, lengths) for strip in strips], 2)


def _medians(padded: Tensor, lengths: Sequence[int]) -> Tensor:
    size = [side - length + 1 for side, length in zip(padded.shape[2:], lengths, strict=True)]
    height = lengths[0]
    lines = [crop_view(padded, start, size[1:]) for start in itertools.product(*map(range, lengths[1:]))]
    width = len(lines)
    if height == 1:
        return _select_ranks(lines, 1, [width // 2])[0]
    # Vertically neighbouring windows share rows, so each row of a window is sorted only once.
    lines = _select_ranks(lines, 1, range(width))
    # Two such windows share all rows but one. The shared rows are merged once for both, two at a time.
    count = (size[0] + 1) // 2
    pairs = _select_ranks(
        [line[:, :, first : first + 2 * count + height - 3 : 2] for first in (1, 2) for line in lines],
        width,
        range(2 * width),
    )
    middle = height * width // 2
    runs = [pair.narrow(2, shift, count) for shift in range(height // 2) for pair in pairs]
    # No other rank can be the median.
    shared = _select_ranks(runs, 2 * width, range(middle - width, middle + 1))
    result = torch.empty_like(lines[0][:, :, : size[0]])
    for parity, extra_row in enumerate((0, height)):
        rows = len(range(parity, size[0], 2))
        line = [values[:, :, extra_row : extra_row + 2 * rows : 2] for values in lines]
        result[:, :, parity::2] = _median_of_runs([values[:, :, :rows] for values in shared], line)
    return result


def _median_of_runs(longer: list[Tensor], shorter: list[Tensor]) -> Tensor:
    """The median of two sorted runs, of which the first has one more value."""
    return reduce(torch.minimum, map(torch.maximum, longer, reversed(shorter)), longer[-1])


def _select_ranks(values: list[Tensor], run: int, ranks: Iterable[int]) -> list[Tensor]:
    """Elementwise, the values of these ranks. `values` is already sorted in runs of length `run`."""
    steps, outputs = _network(len(values), run, tuple(ranks))
    wires = dict(enumerate(values))
    for pick, (first, second), result, frees in steps:
        wires[result] = pick(wires[first], wires[second])
        for wire in frees:
            del wires[wire]
    return [wires[wire] for wire in outputs]


@lru_cache(maxsize=64)
def _network(count: int, run: int, ranks: tuple[int, ...]) -> tuple[list[_Comparator], list[int]]:
    """Batcher's odd-even merge sort, without the steps that these ranks do not need."""
    steps: list[_Comparator] = []

    def compare(first: int, second: int) -> list[int]:
        low = count + len(steps)
        steps.append(_Comparator(torch.minimum, (first, second), low))
        steps.append(_Comparator(torch.maximum, (first, second), low + 1))
        return [low, low + 1]

    def merge(left: list[int], right: list[int]) -> list[int]:
        if not left or not right:
            return left + right
        if len(left) == len(right) == 1:
            return compare(left[0], right[0])
        even, odd = merge(left[::2], right[::2]), merge(left[1::2], right[1::2])
        middle = [wire for pair in zip(odd, even[1:], strict=False) for wire in compare(*pair)]
        return [even[0], *middle, *odd[len(even) - 1 :], *even[len(odd) + 1 :]]

    def sort(wires: list[int]) -> list[int]:
        half = len(wires) // run // 2 * run
        return merge(sort(wires[:half]), sort(wires[half:])) if half else wires

    wires = sort(list(range(count)))
    outputs = [wires[rank] for rank in ranks]
    needed, kept = set(outputs), []
    for step in reversed(steps):
        if step.writes in needed:
            kept.append(step._replace(frees=tuple(set(step.reads) - needed)))
            needed.update(step.reads)
    return kept[::-1], outputs
