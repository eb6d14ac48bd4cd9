"""The median filter, as a network of elementwise minima and maxima. Those are vectorised; sorting is not."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, reduce
from typing import NamedTuple

import torch
from torch import Tensor

from vizaug.ops.chunking import map_row_chunks
from vizaug.ops.filters import crop_view, reflect_pad


class _Comparator(NamedTuple):
    pick: Callable[[Tensor, Tensor], Tensor]
    reads: tuple[int, int]
    writes: int
    frees: tuple[int, ...] = ()  # the wires that no later step reads


def median_filter(images: Tensor, lengths: Sequence[int]) -> Tensor:
    """The median of a window with these odd lengths around each value, mirrored at the edges."""
    # A network holds a copy of its strip for each place in the window, so a GPU takes strips too.
    padded = reflect_pad(images, lengths)
    return map_row_chunks(lambda strip: _medians(strip, lengths), padded, overlap=lengths[0] - 1, always=True)


def _medians(padded: Tensor, lengths: Sequence[int]) -> Tensor:
    size = [side - length + 1 for side, length in zip(padded.shape[2:], lengths, strict=True)]
    height = lengths[0]
    lines = [crop_view(padded, start, size[1:]) for start in itertools.product(*map(range, lengths[1:]))]
    width = len(lines)
    if height == 1:
        return _ranked(lines, 1, [width // 2])[0]
    # Windows above each other share their lines, so each line is sorted once.
    lines = _ranked(lines, 1, range(width))
    # Two such windows differ in one line each. The rest are merged once for both, in pairs that others share.
    count = (size[0] + 1) // 2
    pairs = _ranked(
        [line[:, :, first : first + 2 * count + height - 3 : 2] for first in (1, 2) for line in lines],
        width,
        range(2 * width),
    )
    middle = height * width // 2
    runs = [pair.narrow(2, shift, count) for shift in range(height // 2) for pair in pairs]
    shared = _ranked(runs, 2 * width, range(middle - width, middle + 1))  # no other rank can be the median
    result = torch.empty_like(lines[0][:, :, : size[0]])
    for parity, own in enumerate((0, height)):
        rows = len(range(parity, size[0], 2))
        line = [each[:, :, own : own + 2 * rows : 2] for each in lines]
        result[:, :, parity::2] = _middle([each[:, :, :rows] for each in shared], line)
    return result


def _middle(longer: list[Tensor], shorter: list[Tensor]) -> Tensor:
    """The median of two runs in order, of which the first has one value more."""
    return reduce(torch.minimum, map(torch.maximum, longer, reversed(shorter)), longer[-1])


def _ranked(values: list[Tensor], run: int, ranks: Iterable[int]) -> list[Tensor]:
    """Elementwise, the values of these ranks. Every `run` of the values is in order already."""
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

    def ordered(first: int, second: int) -> list[int]:
        low = count + len(steps)
        steps.extend(
            [
                _Comparator(torch.minimum, (first, second), low),
                _Comparator(torch.maximum, (first, second), low + 1),
            ]
        )
        return [low, low + 1]

    def merged(left: list[int], right: list[int]) -> list[int]:
        if not left or not right:
            return left + right
        if len(left) == len(right) == 1:
            return ordered(left[0], right[0])
        even, odd = merged(left[::2], right[::2]), merged(left[1::2], right[1::2])
        middle = [wire for pair in zip(odd, even[1:], strict=False) for wire in ordered(*pair)]
        return [even[0], *middle, *odd[len(even) - 1 :], *even[len(odd) + 1 :]]

    def in_order(wires: list[int]) -> list[int]:
        half = len(wires) // run // 2 * run
        return merged(in_order(wires[:half]), in_order(wires[half:])) if half else wires

    wires = in_order(list(range(count)))
    outputs = [wires[rank] for rank in ranks]
    needed, kept = set(outputs), []
    for step in reversed(steps):
        if step.writes in needed:
            kept.append(step._replace(frees=tuple(set(step.reads) - needed)))
            needed.update(step.reads)
    return kept[::-1], outputs
