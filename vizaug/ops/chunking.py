"""Runs a filter on a few rows at a time, to keep its temporary tensors small."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

_STRIP = 2**18  # tensor elements of one sample in a chunk


def map_row_chunks(
    work: Callable[[Tensor], Tensor],
    images: Tensor,
    *,
    overlap: int = 0,
    finer: int = 1,
    always: bool = False,
) -> Tensor:
    """`work(images)`, where each row of the result reads only that row and the next `overlap` rows.

    On the CPU, allocating a large temporary can cost more than the arithmetic, while small ones are reused.
    `finer` divides the chunk size, for work with many temporaries. Other devices are not chunked, unless
    `always` asks for it to save memory.
    """
    side = images.shape[2] - overlap
    count = min(round(math.prod(images.shape[1:]) * finer / _STRIP), side // max(2 * overlap, 1))
    if count <= 1 or not (always or images.is_cpu):
        return work(images)
    rows = math.ceil(side / count)
    chunks = [work(images[:, :, start : start + rows + overlap]) for start in range(0, side, rows)]
    return torch.cat(chunks, 2)
